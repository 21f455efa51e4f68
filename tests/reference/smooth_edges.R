# mgcv's results for awkward additive models. From the project's root:
#   Rscript tests/reference/smooth_edges.R
suppressPackageStartupMessages(library(mgcv))
tight <- gam.control(epsilon = 1e-10, newton = list(conv.tol = 1e-9))
reml <- function(formula, data) gam(as.formula(formula), data = data, method = "REML", control = tight)

# One value of z lies far from the others. mgcv warns that it leaves that margin as it is.
set.seed(1)
gap <- data.frame(x = round(runif(120), 3), z = c(round(runif(119), 3), 5))
gap$y <- with(gap, round(sin(5 * x) * (1 + sin(4 * pmin(z, 1))) + rnorm(120, 0, 0.3), 3))
products <- c("y ~ te(x, z, bs = 'tp', k = c(5, 6))", "y ~ s(x) + s(z) + ti(x, z, bs = 'tp', k = c(5, 6))")
gap_fits <- sapply(products, simplify = FALSE, function(formula) {
  fit <- suppressWarnings(reml(formula, gap))
  list(criterion = c(fit$gcv.ubre), edf = sum(fit$edf))
})

# Koenker's statistic is n times the R² of the squared residuals.
koenker <- function(fit, columns) {
  squares <- lm(residuals(fit, "pearson")^2 ~ columns)
  c(nobs(squares) * summary(squares)$r.squared, squares$rank - 1)
}
air <- na.omit(read.csv("rglm/datasets/airquality.csv"))
air$day <- factor(air$Day)
fit <- gam(Ozone ~ Solar.R + s(Temp) + s(day, bs = "re"), data = air, weights = 1 + Day %% 3,
           method = "REML", control = tight)
variance <- list(own = koenker(fit, model.matrix(fit)[, 1:11]), wind = koenker(fit, air$Wind))

results <- list(versions = c(R.version.string, format(packageVersion("mgcv"))), gap = gap,
                gap_fits = gap_fits, variance = variance)
jsonlite::write_json(results, "tests/reference/smooth_edges.json", digits = I(9), auto_unbox = TRUE,
                     dataframe = "columns")
