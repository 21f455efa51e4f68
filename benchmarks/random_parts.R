# Fits the models of random_parts.py: Rscript random_parts.R FOLDER. Writes FOLDER/r.json.
folder <- commandArgs(TRUE)[1]
options(try.outFile = nullfile())  # betareg prints the errors that it recovers from
estimates <- function(fit, coef = stats::coef(fit)) {
  list(loglik = c(logLik(fit)), coef = as.list(coef), theta = unname(fit$theta[1]))
}
# MASS and pscl stop early by default, so they are tightened. A fit that stops with an error is left out.
attempts <- function(model, d) {
  f <- as.formula(model$formula)
  o <- model$options
  counts <- function(fitter) estimates(fitter(f, d, weights = w, dist = o$dist, link = o$link, reltol = 1e-14))
  jobs <- switch(model$fitter,
    polr = list(
      clm = function() {
        nominal <- if (!is.null(o$nominal)) list(nominal = as.formula(o$nominal))
        fit <- do.call(ordinal::clm, c(list(f, data = d, weights = d$w, link = sub("logistic", "logit", o$method)), nominal))
        estimates(fit)
      },
      polr = function() {
        stopifnot(o$method != "cauchit", is.null(o$nominal))  # MASS cuts the Cauchy off at 100
        fit <- MASS::polr(f, d, weights = w, method = o$method, control = list(reltol = 1e-14, maxit = 2000))
        estimates(fit, c(coef(fit), fit$zeta))
      }),
    hurdle = list(hurdle = function() counts(pscl::hurdle)),
    zeroinfl = list(zeroinfl = function() counts(pscl::zeroinfl)),
    betareg = list(betareg = function() {
      fit <- betareg::betareg(f, d, weights = w, link = o$link, link.phi = o$link_phi)
      estimates(fit, unlist(fit$coefficients))
    }))
  Filter(Negate(is.null), lapply(jobs, function(job) tryCatch(suppressWarnings(job()), error = function(e) NULL)))
}
results <- lapply(jsonlite::read_json(file.path(folder, "models.json")), function(model) {
  d <- read.csv(file.path(folder, paste0(model$name, ".csv")), stringsAsFactors = TRUE)
  if (model$fitter == "polr") d$y <- ordered(d$y)
  attempts(model, d)
})
jsonlite::write_json(results, file.path(folder, "r.json"), digits = I(17), auto_unbox = TRUE, na = "null", null = "null")
