# glmnet's paths, coefficients, printed tables and cross-validation. From the project's root:
#   Rscript tests/reference/net.R
suppressPackageStartupMessages(library(glmnet))
TIGHT <- list(thresh = 1e-20, maxit = 1e7, epsnr = 1e-14, mxitnr = 500)
glmnet.control(epsnr = 1e-14, mxitnr = 500)
set.seed(1)
n <- 120
d <- data.frame(x = round(rnorm(n), 3), z = round(runif(n, 10, 30), 2), u = round(rexp(n), 3), one = 1,
                a = sample(c("p", "q", "r", "s"), n, TRUE), w = sample(1:4, n, TRUE),
                o = round(rnorm(n, 0, 0.3), 2), fold = rep(1:4, length = n))
eta <- with(d, 0.6 * x - 0.05 * (z - 20) + 0.5 * (a == "q") - 0.4 * (a == "s"))
classes <- function(k) LETTERS[max.col(outer(eta, seq(-1.5, 1.5, length = k)) - log(matrix(rexp(n * k), n)))]
d <- transform(d, real = round(5 + 3 * rnorm(n, eta), 3), binary = rbinom(n, 1, plogis(eta)), hits = rbinom(n, 6, plogis(eta)),
               count = rpois(n, exp(eta + 0.5)), positive = round(rgamma(n, 4, 4 / exp(eta)), 3), kind = classes(3), four = classes(4))
wide <- data.frame(matrix(round(rnorm(25 * 220), 1), 25))
wide$real <- with(wide, round(X1 - X2 + X3 + rnorm(25), 2))
wide$binary <- as.integer(wide$real > 0)

TERMS <- "x * a + z + u"
printed <- function(x) paste(capture.output(print(x)), collapse = "\n")
flat <- function(x) unname(if (is.list(x)) do.call(rbind, lapply(x, as.matrix)) else as.matrix(x))
fit_with <- function(fitter, y, terms, data, ...) {
  x <- model.matrix(as.formula(paste("~", terms)), data)[, -1]
  fitter(x, eval(str2lang(y), data), ..., control = TIGHT)
}
path <- function(python, y, ..., terms = TERMS, data = d) {
  fit <- fit_with(glmnet, y, terms, data, ...)
  steps <- unique(pmin(c(3, 15, 30), length(fit$lambda)))
  fit$call <- quote(glmnet())
  list(python = python, lambdas = I(fit$lambda), steps = I(steps), coef = flat(coef(fit))[, steps, drop = FALSE],
       dev_ratio = I(fit$dev.ratio), null_deviance = fit$nulldev, printed = printed(fit))
}
# R interpolates between each fold's own values of lambda, unless it is given those of the whole.
cv <- function(python, y, ..., foldid = d$fold, type.measure = "default") {
  lambda <- fit_with(glmnet, y, TERMS, d, ...)$lambda
  fit <- fit_with(cv.glmnet, y, TERMS, d, ..., foldid = foldid, lambda = lambda, type.measure = type.measure)
  fit$call <- quote(cv.glmnet())
  list(python = python, cvm = unname(fit$cvm), cvsd = unname(fit$cvsd), chosen = c(fit$lambda.min, fit$lambda.1se), printed = printed(fit))
}
on <- function(y, rest = "", terms = TERMS, data = "d") sprintf("'%s ~ %s', %s, %s", y, terms, data, rest)
WIDE <- ". - real - binary"
paths <- list(
  lasso = path(on("real"), "real"),
  ridge = path(on("real", "alpha=0"), "real", alpha = 0),
  weighted_net = path(on("real", "alpha=0.4, weights='w', offset='o'"), "real", alpha = 0.4, weights = d$w, offset = d$o),
  unstandardised = path(on("real", "alpha=0.5, standardize=False"), "real", alpha = 0.5, standardize = FALSE),
  no_intercept = path(on("real", "alpha=0.5", "0 + x + z + u"), "real", alpha = 0.5, intercept = FALSE, terms = "x + z + u"),
  factors = path(on("real", "alpha=0.7, penalty_factor={'z': 0, 'a': 3, 'u': np.inf}"), "real", alpha = 0.7, penalty.factor = c(1, 3, 3, 3, 0, Inf, 1, 1, 1)),
  constant = path(on("real", "penalty_factor=[1, 5, 2]", "x + one + z"), "real", penalty.factor = c(1, 5, 2), terms = "x + one + z"),
  short = path(on("real", "nlambda=8, lambda_min_ratio=0.05"), "real", nlambda = 8, lambda.min.ratio = 0.05),
  binomial = path(on("binary", "Binomial"), "binary", family = "binomial"),
  binomial_ridge = path(on("binary", "Binomial, 0"), "binary", family = "binomial", alpha = 0),
  binomial_no_intercept = path(on("binary", "Binomial", "0 + x + z + u"), "binary", family = "binomial", intercept = FALSE, terms = "x + z + u"),
  trials = path(on("cbind(hits, 6 - hits)", "Binomial, 0.5, weights='w', offset='o'"), "cbind(6 - hits, hits)", family = "binomial", alpha = 0.5, weights = d$w, offset = d$o),
  poisson = path(on("count", "Poisson, weights='w', offset='o'"), "count", family = "poisson", weights = d$w, offset = d$o),
  quasipoisson = path(on("count", "QuasiPoisson"), "count", family = quasipoisson()),
  probit = path(on("binary", "Binomial('probit'), 0.5"), "binary", family = binomial("probit"), alpha = 0.5),
  gamma = path(on("positive", "Gamma('log'), 0.8"), "positive", family = Gamma("log"), alpha = 0.8),
  negative_binomial = path(on("count", "NegativeBinomial(3)"), "count", family = MASS::negative.binomial(3)),
  multinomial = path(on("kind", "Multinomial"), "kind", family = "multinomial"),
  four_classes = path(on("four", "Multinomial, 0.5, weights='w'"), "four", family = "multinomial", alpha = 0.5, weights = d$w),
  four_classes_lasso = path(on("four", "Multinomial"), "four", family = "multinomial"),
  wide = path(on("real", "", WIDE, "wide"), "real", terms = WIDE, data = wide),
  wide_binomial = path(on("binary", "Binomial, 0.1", WIDE, "wide"), "binary", family = "binomial", alpha = 0.1, terms = WIDE, data = wide)
)
curves <- list(
  mse = cv(on("real", "foldid='fold'"), "real"),
  weighted_mae = cv(on("real", "alpha=0.5, weights='w', offset='o', foldid='fold', type_measure='mae'"), "real", alpha = 0.5, weights = d$w, offset = d$o, type.measure = "mae"),
  small_folds = cv(on("real", "foldid=np.arange(120) % 60"), "real", foldid = rep(1:60, 2)),
  binomial = cv(on("binary", "Binomial, foldid='fold'"), "binary", family = "binomial"),
  trials = cv(on("cbind(hits, 6 - hits)", "Binomial, foldid='fold'"), "cbind(6 - hits, hits)", family = "binomial"),
  brier = cv(on("binary", "Binomial, foldid='fold', type_measure='mse'"), "binary", family = "binomial", type.measure = "mse"),
  class = cv(on("binary", "Binomial, foldid='fold', type_measure='class'"), "binary", family = "binomial", type.measure = "class"),
  auc = cv(on("binary", "Binomial, foldid='fold', type_measure='auc'"), "binary", family = "binomial", type.measure = "auc"),
  poisson = cv(on("count", "Poisson, offset='o', foldid='fold'"), "count", family = "poisson", offset = d$o),
  gamma = cv(on("positive", "Gamma('log'), foldid='fold'"), "positive", family = Gamma("log")),
  multinomial = cv(on("kind", "Multinomial, foldid='fold', lambda_min_ratio=0.02"), "kind", family = "multinomial", lambda.min.ratio = 0.02),
  classes = cv(on("kind", "Multinomial, foldid='fold', type_measure='class', lambda_min_ratio=0.02"), "kind", family = "multinomial", lambda.min.ratio = 0.02, type.measure = "class")
)
# For the committed file in tests/saved
saved <- glmnet(model.matrix(~ log(wt) + factor(cyl) + hp, mtcars)[, -1], mtcars$am, "binomial", alpha = 0.5, lambda = c(0.1, 0.03, 0.01), control = TIGHT)
results <- list(version = as.character(packageVersion("glmnet")), d = d, wide = wide, paths = paths, curves = curves,
                saved = unname(predict(saved, cbind(log(c(2.5, 3.5)), 1:0, 0:1, c(110, 200)), type = "response")))
writeLines(jsonlite::toJSON(results, digits = I(9), auto_unbox = TRUE, dataframe = "columns"), "tests/reference/net.json")
