# Times R for smooths.py: Rscript smooths.R DATA.csv JOBS.json. Prints the seconds as JSON.
suppressPackageStartupMessages(library(mgcv))
args <- commandArgs(TRUE)
d <- read.csv(args[1], stringsAsFactors = TRUE)
invisible(bam(normal ~ s(x0), data = d[1:100, ], discrete = TRUE))  # so that no job loads code
source("jobs.R")
