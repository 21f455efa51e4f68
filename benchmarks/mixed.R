# Times R for mixed.py: Rscript mixed.R DATA.csv JOBS.json LINEAR LOGIT. Prints the seconds as JSON.
suppressWarnings(suppressPackageStartupMessages({
  library(glmmTMB); library(lmerTest); library(emmeans); library(marginaleffects)
}))
emm_options(lmer.df = "satterthwaite", lmerTest.limit = Inf)
args <- commandArgs(TRUE)
d <- read.csv(args[1], stringsAsFactors = TRUE)
linear <- eval(bquote(lmer(.(str2lang(args[3])), d)))
logit <- eval(bquote(glmer(.(str2lang(args[4])), d, binomial)))
seconds <- sapply(jsonlite::read_json(args[2]), function(code) {
  job <- str2lang(code)
  times <- c()
  while (length(times) < 100 && sum(times) < 1) {
    start <- Sys.time()
    suppressMessages(suppressWarnings(eval(job, globalenv())))
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  min(times)
})
cat(jsonlite::toJSON(seconds, digits = NA), "\n")
