# R's results for the verbs of additive models. From the project's root:
#   Rscript tests/reference/additive_verbs.R
suppressPackageStartupMessages({library(mgcv); library(emmeans); library(marginaleffects)})
options(marginaleffects_safe = FALSE)
set.seed(16)
n <- 200
d <- data.frame(
  x = round(runif(n), 3), z = round(runif(n), 3), v = round(rnorm(n), 2), w = sample(3, n, TRUE),
  f = factor(sample(c("a", "b", "c"), n, TRUE, 3:1)), g = factor(sprintf("g%02d", sample(12, n, TRUE)))
)
eta <- with(d, sin(2 * pi * x) * (1 + (f == "b") / 2) + 3 * (z - 0.5)^2 + 0.2 * (f == "b") +
  0.1 * v + rnorm(12, 0, 0.4)[g])
d$y <- round(eta + rnorm(n, 0, 0.6), 3)
d$count <- rpois(n, exp(0.7 + eta / 2))
d$spread <- rnbinom(n, 3, mu = exp(1.2 + eta / 2))
new <- data.frame(x = c(-0.3, 0.4, 1.2), z = c(0.5, 1.4, 0.1), v = -1:1, w = 1:3,
                  f = factor(c("a", "b", "c")), g = factor(c("g01", "g05", "g12"), levels(d$g)))

plain <- function(x, columns = TRUE) unname(as.matrix(as.data.frame(x)[columns]))
reml <- function(formula, family) gam(as.formula(formula), family, d, method = "REML")
results_of <- function(response, family) {
  fit <- reml(paste(response, "~ f * v + s(x, by = f) + s(z) + s(g, bs = 're') + offset(log(w) / 9)"), family())
  small <- reml(paste(response, "~ f + s(x)"), family())
  large <- reml(paste(response, "~ f + s(x) + s(z) + s(g, bs = 're')"), family())
  terms <- predict(fit, new, "terms", se.fit = TRUE)
  at <- function(...) plain(lapply(predict(fit, new, se.fit = TRUE, ...), c))
  compared <- anova(small, large, test = if (large$scale.estimated) "F" else "Chisq")
  means <- function(x) plain(x, 2:4)
  margins <- function(x) plain(x, c("estimate", "std.error"))
  list(
    labels = colnames(terms$fit), terms = plain(terms$fit), term_errors = plain(terms$se.fit),
    whole = at(type = "response"), typical = at(exclude = "s(g)"),
    excluded = at(exclude = c("s(x):fb", "s(z)", "f:v")),
    wald = plain(anova(fit)$pTerms.table), compared = plain(compared),
    residuals = sapply(c("deviance", "pearson", "working", "response"), function(x) residuals(large, x)[1:5]),
    means = means(emmeans(large, "f", data = d)),
    trends = means(emtrends(large, "f", "x", data = d, delta.var = 1e-7)),
    slopes = margins(avg_slopes(large, variables = "x", newdata = d, eps = 1e-5)),
    comparisons = margins(avg_comparisons(large, variables = "f", newdata = d))
  )
}
results <- list(
  version = R.version.string, data = as.list(d), new = as.list(new),
  gaussian = results_of("y", gaussian), poisson = results_of("count", poisson),
  quasipoisson = results_of("spread", quasipoisson), negbin = results_of("spread", nb)
)
json <- jsonlite::toJSON(results, digits = 9, auto_unbox = TRUE, na = "null")
writeLines(json, "tests/reference/additive_verbs.json")
