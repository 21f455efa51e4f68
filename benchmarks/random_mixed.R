# Fits the models of random_mixed.py: Rscript random_mixed.R STEM ...
# Reads STEM.json and STEM.csv, and writes STEM.r.json.
suppressWarnings(suppressPackageStartupMessages({ library(lme4); library(glmmTMB) }))
SECONDS <- 15  # for one fit

labelled <- function(x, prefix) setNames(x, paste0(prefix, names(x), recycle0 = TRUE))
errors <- function(v) tryCatch(sqrt(diag(as.matrix(v))), error = function(e) numeric())

# Each fitter returns a function that reads the fit, so that the time is the fit's alone.
with_lmer <- function(model, d, tight) {
  control <- if (tight) lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10, maxfun = 1e5)) else lmerControl()
  fit <- lmer(as.formula(model$first), d, REML = model$options$reml, weights = w, control = control)
  function() list(loglik = c(logLik(fit)), coef = fixef(fit), errors = errors(vcov(fit)), blocks = VarCorr(fit),
                  regular = !isSingular(fit, 1e-2))
}

with_tmb <- function(model, d, tight) {
  counts <- if (identical(model$options$dist, "negbin")) "nbinom2" else "poisson"
  family <- switch(model$kind, negbin = "nbinom2", gamma = "Gamma", betareg = "beta_family",
                   zeroinfl = counts, hurdle = paste0("truncated_", counts), model$kind)
  args <- list(as.formula(model$first), d, match.fun(family)(model$link), weights = d$w)
  part <- if (model$kind == "betareg") "dispformula" else "ziformula"
  if (nzchar(model$second)) args[[part]] <- as.formula(paste("~", model$second))
  if (tight) {
    args$control <- glmmTMBControl(list(iter.max = 1000, eval.max = 1500, rel.tol = 1e-13, sing.tol = 1e-20))
    if (model$bounded) {  # the default start, zero, is outside such a model
      args$start <- do.call(glmmTMB, c(args, doFit = FALSE))$parameters[c("beta", "theta")]
      args$start$theta[] <- -1
      trials <- if (is.null(d$failures)) 1 else d$y + d$failures
      args$start$beta[1] <- args[[3]]$linkfun(mean(d$y / trials))
    }
  }
  fit <- do.call(glmmTMB, args)
  function() {
    b <- fixef(fit)
    first <- if (length(b$zi)) "count_" else ""
    zero <- if (model$kind == "hurdle") -b$zi else b$zi  # pscl's hurdle models the chance of a count
    list(loglik = -fit$fit$objective, coef = c(labelled(b$cond, first), labelled(zero, "zero_"), labelled(b$disp, "(phi)_")),
         errors = labelled(errors(vcov(fit)$cond), first), blocks = VarCorr(fit)$cond,
         regular = isTRUE(fit$sdr$pdHess && max(diag(fit$sdr$cov.fixed)) < 100))
  }
}

with_clmm <- function(model, d, tight) {  # its own tolerances are enough, and tighter ones make it stop
  d$y <- ordered(d$y)
  fit <- do.call(ordinal::clmm, list(as.formula(model$first), data = d, weights = d$w, link = model$link))
  function() {
    se <- errors(vcov(fit))
    list(loglik = fit$logLik, coef = coef(fit), errors = se[intersect(names(se), names(fit$beta))],
         blocks = ordinal::VarCorr(fit), regular = length(se) > 0)
  }
}

# The tight fit sees predictors of unit spread. Its results are put back in the data's units.
attempt <- function(model, d, tight) {
  setTimeLimit(elapsed = SECONDS)
  on.exit(setTimeLimit())
  units <- sapply(d[c("x1", "x2", "x3")], function(x) if (tight) sd(x) else 1)
  d[names(units)] <- Map(`/`, d[names(units)], units)
  unit <- function(names) { u <- unname(units[sub(".*_", "", names)]); replace(u, is.na(u), 1) }
  fitter <- switch(model$kind, reml = , ml = with_lmer, polr = with_clmm, with_tmb)
  seconds <- system.time(read <- fitter(model, d, tight), gcFirst = FALSE)[["elapsed"]]
  fit <- read()
  if (model$kind == "reml") fit$loglik <- fit$loglik - sum(log(unit(names(fit$coef))))
  blocks <- lapply(seq_along(fit$blocks), function(k) {
    v <- fit$blocks[[k]]
    list(group = names(fit$blocks)[k], columns = I(colnames(v)), covariance = matrix(v, nrow(v)) / tcrossprod(unit(colnames(v))))
  })
  smallest <- min(sapply(fit$blocks, function(v) min(eigen(v, TRUE)$values)))
  list(loglik = fit$loglik, coef = as.list(fit$coef / unit(names(fit$coef))), errors = as.list(fit$errors / unit(names(fit$errors))),
       blocks = blocks, interior = fit$regular && smallest > 1e-4, seconds = seconds)
}

source("random_models.R")
for (stem in commandArgs(TRUE)) {
  model <- jsonlite::read_json(paste0(stem, ".json"))
  d <- read.csv(paste0(stem, ".csv"), stringsAsFactors = TRUE)
  results <- lapply(c(tight = TRUE, default = FALSE), \(tight) caught(attempt(model, d, tight)))
  jsonlite::write_json(results, paste0(stem, ".r.json"), digits = I(17), auto_unbox = TRUE, na = "null")
}
