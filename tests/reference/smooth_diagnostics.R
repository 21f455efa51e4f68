# mgcv's pictures and diagnostics of additive models. Run it from the root of the repository.
library(mgcv)

air <- na.omit(read.csv("rglm/datasets/airquality.csv"))
air$late <- factor(air$Month > 7)
air$day <- factor(air$Day)
air$w <- 1 + air$Day %% 3
tight <- gam.control(epsilon = 1e-10, newton = list(conv.tol = 1e-9))
fit <- function(formula, family = gaussian, ...) {
  gam(formula, family, air, method = "REML", control = tight, ...)
}
fits <- list(
  curves = fit(log(Ozone) ~ Solar.R + s(Temp) + s(log(Wind), bs = "cr")),
  gamma = gam(Ozone ~ s(Temp) + s(Wind, bs = "ps"), Gamma("log"), air, w, method = "REML",
              control = tight),
  counts = fit(Ozone ~ late + s(Wind, by = late, k = 5) + s(day, bs = "re"), poisson),
  surface = fit(log(Ozone) ~ te(Temp, Wind, k = 4) + s(Day, by = Solar.R, k = 4))
)

drawn <- function(fit) {
  pdf(NULL)
  on.exit(dev.off())
  # `se` comes back as half the width of a 95% band.
  lapply(plot(fit, residuals = TRUE, n = 12, n2 = 10, too.far = 0), function(panel) {
    list(x = panel$x, y = panel$y, fit = c(panel$fit), se = c(panel$se), partial = panel$p.resid)
  })
}
results <- lapply(fits, function(fit) {
  list(
    panels = drawn(fit),
    concurvity = concurvity(fit),
    pairs = concurvity(fit, full = FALSE),
    k_check = k.check(fit, n.rep = 1)[, 1:3],
    hat = influence(fit),
    cooks = unname(cooks.distance(fit))
  )
})

# With no ties, the order of the rows cannot matter to the k-index.
set.seed(1)
untied <- data.frame(x = round(runif(150), 6), z = round(runif(150), 6), v = round(runif(150), 6))
untied$y <- round(sin(11 * untied$x) + untied$z * untied$v + rnorm(150, 0, 1.5), 4)
both <- gam(y ~ s(x, k = 4) + s(z, v, k = 8), data = untied, method = "REML")
results$untied <- list(data = untied, k_check = k.check(both, n.rep = 20000))
product <- gam(y ~ te(x, z, k = 3), data = untied, method = "REML")
results$untied$product <- k.check(product, n.rep = 20000)

folds <- air$Day %% 3
held_out <- numeric(nrow(air))
knots <- list(Wind = gam(Ozone ~ s(Wind, bs = "ps"), data = air)$smooth[[1]]$knots)
for (fold in 0:2) {
  own <- gam(Ozone ~ s(Wind, bs = "ps"), data = air[folds != fold, ], knots = knots, method = "REML")
  held_out[folds == fold] <- predict(own, air[folds == fold, ])
}
results$cv_rmse <- sqrt(mean((air$Ozone - held_out)^2))
results$versions <- c(R.version.string, format(packageVersion("mgcv")))
jsonlite::write_json(results, "tests/reference/smooth_diagnostics.json", digits = I(7), auto_unbox = TRUE,
                     na = "null", null = "null", dataframe = "columns")
