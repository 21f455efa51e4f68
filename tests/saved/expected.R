# R's results for the committed model files. From the project's root: Rscript tests/saved/expected.R
# The files themselves are never written again: they stand for what users have saved.
source("tests/conformance/generate.R")
birthwt$race <- factor(birthwt$race, labels = c("white", "black", "other"))
case <- function(file, data, fit, type = "response") {
  predicted <- unname(top(predict(fit, get(data)[1:8, ], type = type)))
  json(list(file = file, data = data, predictions = expectation(predicted), summary = expectation(shown(summary(fit)))))
}
knots <- c(100, 200)
writeLines(c("[", paste(collapse = ",\n", c(
  case("lm.json", "mtcars", lm(mpg ~ poly(wt, 2) + scale(qsec) + bs(hp, knots = knots) + C(factor(cyl), sum), mtcars)),
  case("poisson.json", "Insurance", glm(Claims ~ District + Group + Age, poisson, Insurance, offset = log(Holders))),
  case("binomial.json", "birthwt", glm(low ~ ns(age, 3) + cut(lwt, c(0, 120, Inf)) + relevel(race, "other") * I(smoke == 1),
                                       binomial("probit"), birthwt)),
  case("aliased.json", "quine", glm(Days ~ Age * Lrn, quasipoisson, quine)),
  case("negative_binomial.json", "quine", glm.nb(Days ~ Eth + Age, quine)),
  case("weighted.json", "mtcars", lm(mpg ~ wt, mtcars, weights = 1/hp)),
  case("multinomial.json", "housing", multinom(Sat ~ Infl + Cont, housing, Freq, trace = FALSE, reltol = 1e-16, abstol = 0,
                                               maxit = 5000), "probs"))), "]"), "tests/saved/expected.json")
