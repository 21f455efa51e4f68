# Fits the models of random_smooths.py: Rscript random_smooths.R STEM ...
# Reads STEM.json and STEM.csv, and writes STEM.r.json.
suppressWarnings(suppressPackageStartupMessages(library(mgcv)))
SECONDS <- 10  # for one fit
TIGHT <- list(epsilon = 1e-11, newton = list(conv.tol = 1e-9))

attempt <- function(model, d, control) {
  setTimeLimit(elapsed = SECONDS)
  on.exit(setTimeLimit())
  call <- str2lang(model$r)
  call$control <- control
  seconds <- system.time(fit <- eval(call), gcFirst = FALSE)[["elapsed"]]
  smooths <- summary(fit)$s.table
  list(seconds = seconds, criterion = unname(fit$gcv.ubre), convergence = fit$outer.info$conv,
       labels = I(rownames(smooths)), edf = I(unname(smooths[, 1])), ref_df = I(unname(smooths[, 2])),
       statistic = I(unname(smooths[, 3])), p = I(unname(smooths[, 4])), sp = I(unname(fit$sp)),
       dispersion = fit$sig2, criterion_scale = fit$reml.scale, deviance = deviance(fit),
       theta = if (model$kind == "nb") fit$family$getTheta(TRUE) else NA,
       aic_df = attr(logLik(fit), "df"), aic = AIC(fit), fitted = I(unname(c(fitted(fit)))),
       errors = I(unname(c(predict(fit, se.fit = TRUE)$se.fit))))
}

invisible(gam(mpg ~ s(wt), data = mtcars, method = "REML"))  # so that no timed fit loads code
source("random_models.R")
for (stem in commandArgs(TRUE)) {
  model <- jsonlite::read_json(paste0(stem, ".json"))
  d <- read.csv(paste0(stem, ".csv"), stringsAsFactors = TRUE)
  d$o <- ordered(d$o)
  results <- lapply(list(tight = TIGHT, default = list()), \(control) caught(attempt(model, d, control)))
  jsonlite::write_json(results, paste0(stem, ".r.json"), digits = I(15), auto_unbox = TRUE, na = "null", null = "null")
}
