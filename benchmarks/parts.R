# Times R's fitters for parts.py: Rscript parts.R DATA.csv JOBS.json. Prints their seconds as JSON.
suppressPackageStartupMessages({ library(MASS); library(ordinal); library(pscl); library(betareg) })
args <- commandArgs(TRUE)
d <- transform(read.csv(args[1], stringsAsFactors = TRUE), rating = ordered(rating))
seconds <- sapply(jsonlite::read_json(args[2]), function(code) {
  job <- str2lang(code)
  times <- c()
  while (length(times) < 100 && sum(times) < 1) {
    start <- Sys.time()
    suppressWarnings(vcov(eval(job)))
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  min(times)
})
cat(jsonlite::toJSON(seconds, digits = NA))
