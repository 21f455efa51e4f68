# Times R's fitters for parts.py: Rscript parts.R DATA.csv JOBS.json. Prints their seconds as JSON.
suppressPackageStartupMessages({ library(MASS); library(ordinal); library(pscl); library(betareg) })
args <- commandArgs(TRUE)
d <- transform(read.csv(args[1], stringsAsFactors = TRUE), rating = ordered(rating))
source("jobs.R")
