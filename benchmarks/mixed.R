# Times R for mixed.py: Rscript mixed.R DATA.csv JOBS.json LINEAR LOGIT. Prints the seconds as JSON.
suppressWarnings(suppressPackageStartupMessages({
  library(glmmTMB); library(lmerTest); library(emmeans); library(marginaleffects)
}))
emm_options(lmer.df = "satterthwaite", lmerTest.limit = Inf)
args <- commandArgs(TRUE)
d <- read.csv(args[1], stringsAsFactors = TRUE)
linear <- eval(bquote(lmer(.(str2lang(args[3])), d)))
logit <- eval(bquote(glmer(.(str2lang(args[4])), d, binomial)))
source("jobs.R")
