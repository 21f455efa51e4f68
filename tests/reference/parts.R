# R's results for a model with two linear predictors. From the project's root:
#   Rscript tests/reference/parts.R
suppressPackageStartupMessages({ library(betareg); library(emmeans); library(marginaleffects); library(sandwich) })
d <- transform(mtcars, share = mpg / 40, size = factor(cyl))
beta <- function(formula) betareg(formula, d, link.phi = "log", control = betareg.control(fstol = 1e-12))
fit <- beta(share ~ wt + size | am)
fall <- function(formula) 2 * c(logLik(fit) - logLik(beta(formula)))
plain <- function(x) unname(as.matrix(x))
results <- list(
  coef = unname(coef(fit)), vcov = plain(vcov(fit)), aic = AIC(fit),
  mean = unname(predict(fit)), precision = unname(predict(fit, type = "precision")),
  pearson = unname(residuals(fit, "pearson")), quantile = unname(residuals(fit, "quantile")),
  drop1 = c(fall(share ~ size | am), fall(share ~ wt | am), fall(share ~ wt + size | 1)),
  add1 = -c(fall(share ~ wt + size + hp | am), fall(share ~ wt + size | am + hp)),
  sandwich = plain(sandwich(fit)), clustered = plain(vcovCL(fit, d$carb, type = "HC0")),
  means = plain(as.data.frame(emmeans(fit, "size"))[c("emmean", "SE")]),
  slope = plain(as.data.frame(avg_slopes(fit, variables = "wt"))[c("estimate", "std.error")]),
  offset = unname(coef(beta(share ~ wt + offset(hp / 500) | am + offset(qsec / 20))))
)
writeLines(jsonlite::toJSON(results, digits = 10, auto_unbox = TRUE), "tests/reference/parts.json")
