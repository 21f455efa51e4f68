# Times fixest for absorbed.py: Rscript absorbed.R DATA.csv JOBS.json. Prints the seconds as JSON.
library(fixest)
setFixest_nthreads(parallel::detectCores())
args <- commandArgs(TRUE)
d <- as.data.frame(data.table::fread(args[1]))
invisible(fepois(carb ~ wt | cyl, mtcars))  # so that no job loads code
source("jobs.R")
