# Prints R's values for the docstring examples: Rscript tests/reference/examples.R
suppressPackageStartupMessages({
  library(MASS); library(nnet); library(car); library(sandwich); library(emmeans); library(marginaleffects)
})
loglog <- structure(class = "link-glm", list(
  linkfun = \(mu) -log(-log(mu)), linkinv = \(eta) pmax(exp(-exp(-eta)), 1e-16),
  mu.eta = \(eta) pmax(exp(-eta - exp(-eta)), 1e-16), valideta = \(eta) TRUE, name = "loglog"))
line <- lm(mpg ~ wt, mtcars)
logit <- glm(am ~ wt, binomial, mtcars)
breaks <- glm(breaks ~ wool * tension, poisson, warpbreaks)
additive <- glm(breaks ~ wool + tension, poisson, warpbreaks)
probit <- glm(cbind(Menarche, Total - Menarche) ~ Age, binomial("probit"), menarche)
examples <- expression(
  deviance(glm(mpg ~ wt, gaussian("log"), mtcars)), deviance(glm(mpg ~ wt, Gamma("log"), mtcars)),
  deviance(glm(mpg ~ wt, inverse.gaussian("log"), mtcars)), deviance(glm(am ~ wt, binomial(loglog), mtcars)),
  deviance(glm(Days ~ Eth + Age, negative.binomial(1.5), quine)), deviance(probit), AIC(breaks), deviance(breaks),
  summary(glm(Days ~ Eth + Age, statmod::tweedie(1.5, 0), quine))$dispersion,
  summary(update(breaks, family = quasipoisson))$dispersion, summary(update(probit, family = quasibinomial))$dispersion,
  deviance(multinom(Sat ~ Infl + Cont, housing, Freq, trace = FALSE)), glm.nb(Days ~ Eth + Age, quine)[c("theta", "SE.theta")],
  summary(line), anova(line), vcov(line), logLik(line), AIC(line), BIC(line), fitted(line)[1], predict(line, list(wt = 3)),
  vcovHC(line, "HC1"), vcovCL(line, mtcars$cyl), which.max(cooks.distance(line)), max(rstandard(line)), max(rstudent(line)),
  max(dffits(line)), max(dfbeta(line)[, 2]), max(dfbetas(line)[, 2]), vif(lm(mpg ~ wt + hp, mtcars)),
  add1(line, ~ . + hp + qsec), formula(step(lm(mpg ~ wt + hp + disp, mtcars), trace = 0)),
  linearHypothesis(lm(mpg ~ wt + qsec + drat, mtcars), "wt = qsec"), deltaMethod(probit, "-(Intercept)/Age"),
  coef(summary(logit)), confint(logit), avg_slopes(logit)[c("estimate", "std.error")] |> as.data.frame(),
  predictions(logit, newdata = data.frame(wt = c(2.5, 3.5))), predict(logit, list(wt = c(2.5, 3.5)), "response", TRUE)$se.fit,
  coef(additive), fitted(additive)[1], drop1(additive, test = "Chisq"), Anova(breaks), AER::dispersiontest(breaks),
  avg_comparisons(additive, variables = "wool", comparison = "ratio")$estimate,
  exp(cbind(coef(one <- update(additive, . ~ wool)), confint(one))),
  (means <- emmeans(lm(breaks ~ wool + tension, warpbreaks), "tension")), pairs(means),
  sqrt(c(0, 1, 100) %*% sandwich::vcovHC(lm(mpg ~ wt + hp, mtcars)) %*% c(0, 1, 100)))
for (example in examples) {
  cat(">", deparse1(example), "\n")
  print(suppressMessages(eval(example)))
}
