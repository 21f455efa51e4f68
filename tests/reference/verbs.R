# R's results for what the conformance corpus lacks. From the project's root:
#   Rscript tests/reference/verbs.R
# Each line pairs R code with Python code. The data are the bundled datasets.
source("tests/conformance/generate.R")
suppressPackageStartupMessages({ library(marginaleffects); library(logistf) })
data(NMES1988, MurderRates, package = "AER")
NMES1988$health <- factor(NMES1988$health, c("average", "poor", "excellent"))
birthwt$race <- factor(birthwt$race, labels = c("white", "black", "other"))

cases <- character()
fitted_as <- function(r, python) { fit <<- suppressWarnings(eval(substitute(r), globalenv())); model <<- python }
same <- function(r, python, rtol = 1e-6) {
  expect <- expectation(suppressMessages(suppressWarnings(r)))
  cases <<- c(cases, json(list(model = model, python = python, rtol = rtol, expect = expect)))
}
prints <- function(r, python) same(shown(r), python)
columns <- function(x, ...) unname(as.matrix(as.data.frame(x)[c(...)]))
margins <- function(r, python, rtol = 1e-4) {
  same(columns(r, "estimate", "std.error", "conf.low"), paste0(python, "[['estimate', 'std_error', 'conf_low']]"), rtol)
}
ratios <- function(..., python) {  # on the log scale; the error of a ratio is the ratio times that of its log
  r <- avg_comparisons(fit, ..., comparison = "lnratioavg")
  same(unname(cbind(exp(r$estimate), exp(r$estimate) * r$std.error, exp(r$conf.low), exp(r$conf.high), r$p.value)),
       paste0(python, "[['estimate', 'std_error', 'conf_low', 'conf_high', 'p_value']]"), 5e-4)
}
means <- function(r, python, rtol = 1e-5) {
  same(ends(r), paste0("np.asarray(", python, ".select_dtypes('number'))[:, [0, 1, -2, -1]]"), rtol)
}
traced <- function(r, python) {
  same(structure(paste(capture.output(invisible(r)), collapse = "\n"), class = "shown"), sprintf("printed(lambda: %s)", python))
}

fitted_as(glm(visits ~ age + chronic + health + C(region), poisson, NMES1988),
          "glm('visits ~ age + chronic + health + C(region)', NMES1988, Poisson())")
prints(summary(fit), "summary(fit)")
prints(summary(update(fit, family = quasipoisson)), "summary(update(fit, family=QuasiPoisson()))")
prints(summary(fit, dispersion = 2), "summary(fit, dispersion=2)")
same(vcovHC(fit, "HC4"), "vcov_hc(fit, 'HC4')")
same(vcovCL(fit, NMES1988[c("school", "region", "gender")]), "vcov_cl(fit, ['school', 'region', 'gender'])")
same(lmtest::coefci(fit, vcov. = vcovHC(fit)), "confint(fit, vcov='HC3')")

fitted_as(glm.nb(Days ~ Eth + Age, quine), "glm_nb('Days ~ Eth + Age', quine)")
prints(summary(fit), "summary(fit)")
prints(fit, "fit")
prints(anova(fit), "anova(fit)")
prints(anova(update(fit, . ~ Eth), fit), "anova(update(fit, '. ~ Eth'), fit)")
prints(drop1(fit, test = "Chisq"), "drop1(fit, test='Chisq')")
prints(Anova(fit), "anova(fit, type=2)")
same(confint(fit), "confint(fit)", 2e-3)
same(vcovHC(fit), "vcov_hc(fit)", 1e-4)
same(top(cbind(hatvalues(fit), cooks.distance(fit), rstudent(fit), dffits(fit))) |> unname(),
     "np.c_[hatvalues(fit), cooks_distance(fit), rstudent(fit), dffits(fit)][:8]", 1e-4)
same(coef(step(update(fit, . ~ . + Sex + Lrn), trace = 0)), "coef(step(update(fit, '. ~ . + Sex + Lrn'), trace=0))", 1e-4)
means(emmeans(fit, "Age", type = "response"), "emmeans(fit, 'Age', type='response')", 1e-4)
fitted_as(glm.nb(visits ~ chronic + health + school, NMES1988), "glm_nb('visits ~ chronic + health + school', NMES1988)")
prints(summary(fit), "summary(fit)")

# By default multinom stops in the fifth digit, so it is run to convergence.
fitted_as(multinom(partic ~ hincome + children, Womenlf, trace = FALSE, reltol = 1e-16, abstol = 0, maxit = 5000, Hess = TRUE),
          "multinom('partic ~ hincome + children', Womenlf)")
prints(Anova(fit), "anova(fit, type=2)")
prints(anova(update(fit, . ~ children), fit), "anova(update(fit, '. ~ children'), fit)")
same(vcov(fit), "vcov(fit)", 1e-5)
same(c(AIC(fit), BIC(fit)), "[AIC(fit), BIC(fit)]")
same(unname(top(residuals(fit))), "np.asarray(residuals(fit))[:8]", 1e-5)
margins(avg_slopes(fit), "avg_slopes(fit)", 1e-3)
means(emmeans(fit, "children", by = "partic"), "emmeans(fit, 'children')")
same(columns(predictions(fit, newdata = Womenlf[1:3, ]), "std.error") |> matrix(3),
     "np.asarray(predict(fit, Womenlf[:3], 'probs', se_fit=True)['se_fit'])", 1e-4)
fitted_as(multinom(Sat ~ Infl + Cont, housing, Freq, trace = FALSE, reltol = 1e-16, abstol = 0, maxit = 5000),
          "multinom('Sat ~ Infl + Cont', housing, weights='Freq')")
prints(fit, "fit")
prints(summary(fit), "summary(fit)")
same(c(AIC(fit), BIC(fit)), "[AIC(fit), BIC(fit)]")

fitted_as(glm(low ~ age + log(lwt) * smoke + race + factor(pmin(ftv, 2)), binomial, birthwt),
          "glm('low ~ age + log(lwt) * smoke + race + factor(pmin(ftv, 2))', birthwt, Binomial())")
margins(avg_slopes(fit, variables = c("age", "lwt", "race", "smoke")), "avg_slopes(fit, ['age', 'lwt', 'race', 'smoke'])", 1e-3)
margins(avg_comparisons(fit, variables = "race"), "avg_comparisons(fit, 'race')")
margins(avg_comparisons(fit, variables = "age"), "avg_comparisons(fit, 'age')")
ratios(variables = "smoke", vcov = "HC3", python = "avg_comparisons(fit, 'smoke', 'ratio', vcov='HC3')")
ratios(variables = "race", python = "avg_comparisons(fit, 'race', 'ratio')")
ratios(variables = list(age = c(20, 30)), by = "race", python = "avg_comparisons(fit, {'age': [20, 30]}, 'ratio', by='race')")
for (span in c("sd", "2sd", "iqr", "minmax"))
  margins(avg_comparisons(fit, variables = list(lwt = span)), sprintf("avg_comparisons(fit, {'lwt': '%s'})", span))
margins(avg_comparisons(fit, variables = list(race = "sequential")), "avg_comparisons(fit, {'race': 'sequential'})")
margins(avg_comparisons(fit, variables = list(age = -5), wts = "lwt"), "avg_comparisons(fit, {'age': -5}, wts='lwt')")
for (slope in c("eyex", "eydx", "dyex"))
  margins(avg_slopes(fit, variables = "lwt", slope = slope, by = "smoke"), sprintf("avg_slopes(fit, 'lwt', slope='%s', by='smoke')", slope), 1e-3)
margins(avg_predictions(fit, variables = "age", type = "response"), "avg_predictions(fit, 'age')")
margins(avg_predictions(fit, by = c("race", "smoke"), type = "response"), "avg_predictions(fit, by=['race', 'smoke'])")
fitted_as(glm(low ~ age + lwt * smoke + race, binomial, birthwt), "glm('low ~ age + lwt * smoke + race', birthwt, Binomial())")
prints(emmeans(fit, "race", type = "response"), "emmeans(fit, 'race', type='response')")
prints(emmeans(fit, ~ race | smoke), "emmeans(fit, '~ race | smoke')")
prints(pairs(emmeans(fit, "race", type = "response"), adjust = "holm"), "emmeans(fit, 'race', type='response').pairs('holm')")
prints(pairs(emmeans(fit, "race"), adjust = "none"), "emmeans(fit, 'race').pairs('none')")
means(emmeans(fit, c("lwt", "smoke"), at = list(lwt = c(100, 150)), vcov. = vcovHC(fit)),
      "emmeans(fit, ['lwt', 'smoke'], at={'lwt': [100, 150]}, vcov='HC3')")
same(c(pROC::ci.auc(birthwt$low[-(1:40)], predict(fit, birthwt[-(1:40), ]), conf.level = 0.9, quiet = TRUE))[c(2, 1, 3)],
     "performance(fit, birthwt[40:], level=0.9).loc['AUC']")
same(boot::cv.glm(birthwt, fit)$delta[1], "performance(fit, cv='loo').loc['Brier', 'estimate']", 1e-5)
held_out <- transform(birthwt[-(1:40), ], eta = predict(fit, birthwt[-(1:40), ]))
wald <- function(x, j) unname(c(coef(x)[j], confint.default(x)[j, ]))
same(rbind(wald(glm(low ~ offset(eta), binomial, held_out), 1), wald(glm(low ~ eta, binomial, held_out), 2)),
     "np.asarray(performance(fit, birthwt[40:]).loc[['Calibration intercept', 'Calibration slope']])", 1e-3)
traced(step(fit, ~ . + ht + ui), "step(fit, '~ . + ht + ui')")
same(unname(unlist(broom::glance(fit))), "glance(fit).iloc[0]")
same(columns(broom::augment(fit), ".fitted", ".resid", ".hat", ".sigma", ".cooksd", ".std.resid"), "np.asarray(augment(fit).iloc[:, -6:])")
same(unname(top(predict(fit, type = "terms", se.fit = TRUE)$se.fit)), "np.asarray(predict(fit, type='terms', se_fit=True)['se_fit'])[:8]")
prints(add1(fit, ~ . + ht + ui, test = "Rao"), "add1(fit, '~ . + ht + ui', test='Rao')")
prints(vif(fit), "vif(fit)")

fitted_as(glm(breaks ~ wool * tension, poisson, warpbreaks), "glm('breaks ~ wool * tension', warpbreaks, Poisson())")
prints(Anova(fit, test.statistic = "F"), "anova(fit, type=2, test='F')")
prints(Anova(update(fit, contrasts = list(wool = "contr.sum", tension = "contr.sum")), type = 3), "anova(fit, type=3)")
prints(linearHypothesis(fit, c("woolB = 0", "2*tensionM - tensionH = 1"), vcov. = vcovHC(fit)),
       "linear_hypothesis(fit, ['woolB = 0', '2*tensionM - tensionH = 1'], vcov='HC3')")
prints(pairs(emmeans(fit, "tension", by = "wool", type = "response")), "emmeans(fit, 'tension', by='wool', type='response').pairs()")
prints(pairs(emmeans(fit, c("wool", "tension")), adjust = "bonferroni"), "emmeans(fit, ['wool', 'tension']).pairs('bonferroni')")
prints(AER::dispersiontest(fit), "str(dispersion_test(fit)).replace(fit.formula, 'fit')")

fitted_as(glm(breaks ~ wool * tension, poisson, warpbreaks[-(1:7), ]), "glm('breaks ~ wool * tension', warpbreaks[7:], Poisson())")
rates <- suppressMessages(emmeans(fit, ~ tension, type = "response"))
of_rates <- function(r, python) prints(r, sub("@", "emmeans(fit, 'tension', type='response')", python))
of_rates(confint(pairs(rates)), "confint(pairs(@))")
of_rates(summary(rates, infer = TRUE), "summary(@, infer=True)")
of_rates(summary(rates, infer = c(FALSE, TRUE), null = 3), "summary(@, infer=(False, True), null=3)")
of_rates(summary(pairs(rates), type = "link"), "summary(pairs(@), type='link')")
of_rates(summary(contrast(rates), infer = TRUE), "summary(contrast(@), infer=True)")
of_rates(contrast(rates, "del.eff"), "contrast(@, 'del.eff')")
of_rates(confint(contrast(rates, "poly", adjust = "scheffe"), level = 0.9), "confint(contrast(@, 'poly', adjust='scheffe'), level=0.9)")
of_rates(contrast(rates, list(all = c(1, 1, 1) / 3)), "contrast(@, {'all': [1/3] * 3})")
of_rates(contrast(rates, "trt.vs.ctrl", ref = 2, adjust = "sidak"), "contrast(@, 'trt.vs.ctrl', ref='M', adjust='sidak')")
of_rates(contrast(rates, "trt.vs.ctrlk", reverse = TRUE, adjust = "hochberg"), "contrast(@, 'trt.vs.ctrlk', reverse=True, adjust='hochberg')")
of_rates(contrast(rates, "consec", adjust = "BY"), "contrast(@, 'consec', adjust='BY')")
of_rates(confint(rates, adjust = "sidak"), "confint(@, adjust='sidak')")
of_rates(pairs(regrid(rates)), "pairs(regrid(@))")
prints(emmeans(fit, pairwise ~ tension | wool), "emmeans(fit, 'pairwise ~ tension | wool')")
prints(pairs(emmeans(fit, ~ tension | wool), by = NULL), "pairs(emmeans(fit, '~ tension | wool'), by=[])")
prints(pairs(emmeans(fit, ~ tension * wool), simple = "wool"), "pairs(emmeans(fit, '~ tension * wool'), simple='wool')")
prints(contrast(emmeans(fit, ~ tension * wool, type = "response"), interaction = c("consec", "pairwise")),
       "contrast(emmeans(fit, '~ tension * wool', type='response'), interaction=['consec', 'pairwise'])")
prints(contrast(emmeans(fit, ~ tension * wool), interaction = c("poly", "trt.vs.ctrl")),
       "contrast(emmeans(fit, '~ tension * wool'), interaction=['poly', 'trt.vs.ctrl'])")
prints(pairs(pairs(emmeans(fit, ~ wool | tension)), by = NULL), "pairs(pairs(emmeans(fit, '~ wool | tension')), by=[])")
means(emmeans(fit, ~ wool, regrid = "response"), "emmeans(fit, 'wool', mode='response')")
prints(pairs(emmeans(update(fit, family = poisson("sqrt")), ~ tension | wool)), "pairs(emmeans(update(fit, family=Poisson('sqrt')), '~ tension | wool'))")
fitted_as(glm(Days ~ Eth * Sex + Age * Sex + Lrn * Eth, poisson, quine), "glm('Days ~ Eth * Sex + Age * Sex + Lrn * Eth', quine, Poisson())")
for (weights in c("proportional", "outer", "cells", "flat"))
  means(emmeans(fit, ~ Age | Lrn, weights = weights), sprintf("emmeans(fit, '~ Age | Lrn', weights='%s')", weights))
means(emmeans(fit, ~ Eth, weights = "proportional", at = list(Age = c("F2", "F0"))), "emmeans(fit, 'Eth', weights='proportional', at={'Age': ['F2', 'F0']})")
means(emmeans(fit, ~ Age | Lrn, weights = 1:4), "emmeans(fit, '~ Age | Lrn', weights=[1, 2, 3, 4])")
prints(contrast(emmeans(fit, ~ Age), "revpairwise"), "contrast(emmeans(fit, 'Age'), 'revpairwise')")
fitted_as(lm(mpg ~ factor(cyl) * wt + cut(hp, 3) + factor(carb > 2), mtcars), "lm('mpg ~ factor(cyl) * wt + cut(hp, 3) + factor(carb > 2)', mtcars)")
prints(emmeans(fit, "cyl"), "emmeans(fit, 'cyl')")
same(columns(emtrends(fit, ~ cyl, var = "log(wt)"), "log(wt).trend", "SE"), "emtrends(fit, 'cyl', 'log(wt)').iloc[:, 1:3]", 2e-3)
fitted_as(lm(mpg ~ factor(cyl) * wt, mtcars), "lm('mpg ~ factor(cyl) * wt', mtcars)")
prints(emtrends(fit, pairwise ~ cyl, var = "wt"), "emtrends(fit, 'pairwise ~ cyl', 'wt')")
prints(contrast(emmeans(lm(mpg ~ factor(carb), mtcars), "carb"), "poly"), "contrast(emmeans(lm('mpg ~ factor(carb)', mtcars), 'carb'), 'poly')")
prints(pairs(emmeans(lm(log10(breaks) ~ tension, warpbreaks), "tension", type = "response")), "pairs(emmeans(lm('log10(breaks) ~ tension', warpbreaks), 'tension', type='response'))")
for (formula in c("Days ~ young + Age + Sex", "Days ~ young/Age + Sex")) {
  fitted_as(lm(as.formula(formula), transform(quine, young = factor(Age == "F0"))), sprintf("lm('%s', quine.assign(young=quine.Age == 'F0'))", formula))
  for (specs in c("young", "Age", "Sex")) means(emmeans(fit, specs), sprintf("emmeans(fit, '%s')", specs))
}
fitted_as(lm(Days ~ Lrn/Age, quine), "lm('Days ~ Lrn/Age', quine)")
means(emmeans(fit, "Lrn"), "emmeans(fit, 'Lrn')")
fitted_as(multinom(Sat ~ Infl + Cont, housing, Freq, trace = FALSE, reltol = 1e-16, abstol = 0, maxit = 5000),
          "multinom('Sat ~ Infl + Cont', housing, weights='Freq')")
means(emmeans(fit, ~ Infl | Sat, mode = "latent"), "emmeans(fit, '~ Infl | Sat', mode='latent')", 1e-4)
means(emmeans(fit, ~ Sat | Cont, weights = "proportional"), "emmeans(fit, '~ Sat | Cont', weights='proportional')", 1e-4)

fitted_as(glm(Days ~ Eth * Age + Sex, poisson, quine), "glm('Days ~ Eth * Age + Sex', quine, Poisson())")
prints(lmtest::lrtest(fit), "lrtest(fit)")
prints(lmtest::lrtest(fit, "Sex", . ~ . - Eth:Age), "lrtest(fit, 'Sex', '. ~ . - Eth:Age')")
prints(lmtest::lrtest(fit, glm.nb(Days ~ Eth * Age + Sex, quine)), "lrtest(fit, glm_nb(fit.formula, quine))")
prints(lmtest::waldtest(fit), "waldtest(fit)")
prints(lmtest::waldtest(update(fit, . ~ Eth), update(fit, . ~ Eth + Age), fit, vcov = vcovHC, test = "Chisq"),
       "waldtest(update(fit, '. ~ Eth'), update(fit, '. ~ Eth + Age'), fit, vcov='HC3', test='Chisq')")
prints(Anova(fit, test.statistic = "Wald"), "anova(fit, type=2, test='Wald')")
prints(Anova(fit, test.statistic = "Wald", vcov. = vcovHC(fit)), "anova(fit, type=2, vcov='HC3')")
summing <- update(fit, contrasts = list(Eth = "contr.sum", Age = "contr.sum"))
same(as.matrix(Anova(summing, type = 3, test.statistic = "Wald", vcov. = vcovHC(summing)))[-1, ], "anova(fit, type=3, vcov='HC3')", 1e-5)
for (type in c("HC2", "HC3")) {
  same(vcovCL(fit, (1:146) %/% 4 %% 30, type), sprintf("vcov_cl(fit, np.arange(1, 147) // 4 %% 30, '%s')", type), 1e-5)
  same(vcovCL(fit, list(1:146 %% 5, 1:146 %% 7), type), sprintf("vcov_cl(fit, [np.arange(1, 147) %% 5, np.arange(1, 147) %% 7], '%s')", type), 1e-5)
}
same(unname(vcovCL(fit, ~ Lrn + Age, fix = TRUE)), "np.asarray(vcov_cl(fit, 'Lrn + Age', fix=True))", 1e-5)
fitted_as(lm(mpg ~ factor(cyl) * wt + hp, mtcars), "lm('mpg ~ factor(cyl) * wt + hp', mtcars)")
prints(Anova(fit, vcov. = vcovHC(fit)), "anova(fit, type=2, vcov='HC3')")
summing <- update(fit, contrasts = list(`factor(cyl)` = "contr.sum"))
prints(Anova(summing, type = 3, vcov. = vcovHC(summing)), "anova(fit, type=3, vcov='HC3')")
prints(lmtest::bptest(fit), "str(bptest(fit)).replace(fit.formula, 'fit')")
prints(lmtest::bptest(fit, ~ qsec + I(wt^2), FALSE, mtcars), "str(bptest(fit, '~ qsec + I(wt^2)', False)).replace(fit.formula, 'fit')")

fitted_as(glm(Claims ~ District + Age + offset(log(Holders)), poisson, Insurance),
          "glm('Claims ~ District + Age + offset(log(Holders))', Insurance, Poisson())")
means(emmeans(fit, "Age", type = "response"), "emmeans(fit, 'Age', type='response')")
means(emmeans(fit, "Age", at = list(Holders = 1)), "emmeans(fit, 'Age', at={'Holders': 1})")
means(emmeans(fit, "Age", type = "response", offset = log(100)), "emmeans(fit, 'Age', type='response', offset=np.log(100))")
margins(avg_comparisons(fit, variables = "District"), "avg_comparisons(fit, 'District')")
fitted_as(glm(Claims ~ District + Age, poisson, Insurance, offset = log(Holders)),
          "glm('Claims ~ District + Age', Insurance, Poisson(), offset='log(Holders)')")
means(emmeans(fit, "Age"), "emmeans(fit, 'Age')")
fitted_as(glm(Days ~ Age * Lrn, quasipoisson, quine), "glm('Days ~ Age * Lrn', quine, QuasiPoisson())")
means(emmeans(fit, c("Age", "Lrn")), "emmeans(fit, ['Age', 'Lrn'])")
same(lmtest::coeftest(fit, vcovHC(fit))[, ], "summary(fit, vcov='HC3').coefficients.dropna()")
same(top(dfbetas(fit)), "dfbetas(fit)[:8]")

fitted_as(lm(log(breaks) ~ wool * tension, warpbreaks), "lm('log(breaks) ~ wool * tension', warpbreaks)")
prints(emmeans(fit, "tension", by = "wool", type = "response"), "emmeans(fit, 'tension', by='wool', type='response')")
prints(pairs(emmeans(fit, "tension")), "emmeans(fit, 'tension').pairs()")
prints(Anova(update(fit, contrasts = list(wool = "contr.sum", tension = "contr.sum")), type = 3), "anova(fit, type=3)")
fitted_as(lm(mpg ~ wt + qsec + drat + offset(hp/50), mtcars), "lm('mpg ~ wt + qsec + drat + offset(hp/50)', mtcars)")
prints(summary(fit), "summary(fit)")
prints(linearHypothesis(fit, "wt = qsec"), "linear_hypothesis(fit, 'wt = qsec')")
prints(deltaMethod(fit, "wt/qsec"), "delta_method(fit, 'wt/qsec')")
prints(anova(update(fit, . ~ . - qsec - drat), fit), "anova(update(fit, '. ~ . - qsec - drat'), fit)")
prints(drop1(fit, test = "Chisq"), "drop1(fit, test='Chisq')")
traced(step(fit, list(lower = ~ wt, upper = ~ .^2)), "step(fit, {'lower': '~ wt', 'upper': '~ .^2'})")
same(unname(unlist(broom::glance(fit))), "glance(fit).iloc[0]")
prints(summary(lm(mpg ~ wt, mtcars[1:5, ])), "summary(lm('mpg ~ wt', mtcars[:5]))")
prints(summary(lm(mpg ~ wt, mtcars[2:3, ])), "summary(lm('mpg ~ wt', mtcars[1:3]))")
prints(summary(lm(mpg ~ 0, mtcars)), "summary(lm('mpg ~ 0', mtcars))")
prints(summary(glm(mpg ~ 0, data = mtcars)), "summary(glm('mpg ~ 0', mtcars))")
prints(summary(lm(mpg ~ 1, mtcars)), "summary(lm('mpg ~ 1', mtcars))")
for (terms in c("ns(pmax(carb, 2), df = 4)", "bs(pmin(gear + wt, 7.2), df = 6)", "cut(wt - 3, c(-Inf, 0, 1, Inf))",
                "cut(hp, quantile(hp, 0:3/3), include.lowest = TRUE)", "C(factor(cyl), base = 2)", "C(ordered(gear), poly, 1)",
                "C(factor(cyl), contr.treatment(3, base = 3))", "C(factor(carb), cbind(c(1, -1, 0, 0, 0, 0)))",
                "poly(wt, 1) + log(hp, 2) + base::sqrt(disp) + I(hp%%3 - hp%/%7) + (gear > 3)",
                "cbind(wt, hp^2, z = qsec)", "relevel(factor(gear), ref = 2)", "factor(drat > 3.5, labels = c('lo', 'hi'))",
                "scale(wt, FALSE) + scale(hp, 100, 10) + I(qsec/sd(qsec) - median(drat))", "factor(round(wt/2, 1) %in% 1:2)",
                "interaction(am, vs, sep = '_') + cut(disp, 2, labels = FALSE)"))
  same(coef(lm(as.formula(paste("mpg ~", terms)), mtcars)), sprintf('coef(lm("mpg ~ %s", mtcars))', terms))
fitted_as(glm(mpg ~ wt + hp, Gamma("log"), mtcars), "glm('mpg ~ wt + hp', mtcars, Gamma('log'))")
same(top(statmod::qresid(fit)), "residuals(fit, 'quantile')[:8]", 1e-5)
margins(avg_slopes(fit), "avg_slopes(fit)", 1e-3)
fitted_as(glm(mpg ~ wt + hp, inverse.gaussian("log"), mtcars), "glm('mpg ~ wt + hp', mtcars, InverseGaussian('log'))")
same(top(qnorm(statmod::pinvgauss(fit$y, fitted(fit), dispersion = summary(fit)$dispersion))), "residuals(fit, 'quantile')[:8]", 1e-5)

for (response in c("log(breaks + 1)", "sqrt(breaks + 0.5)", "log10(breaks)", "log1p(breaks)"))
  means(emmeans(eval(str2lang(sprintf("lm(%s ~ wool + tension, warpbreaks)", response))), "tension", type = "response"),
        sprintf("emmeans(lm('%s ~ wool + tension', warpbreaks), 'tension', type='response')", response))
same(coef(glm(cbind(yes = carb, gear) ~ round(drat, 1) + cut(breaks = 2, wt), binomial, mtcars)),
     "coef(glm('cbind(yes = carb, gear) ~ round(drat, 1) + cut(breaks = 2, wt)', mtcars, Binomial()))")
same(anova(glm(am ~ 0 + wt, binomial, mtcars), test = "Rao"), "anova(glm('am ~ 0 + wt', mtcars, Binomial()), test='Rao')")
same(coef(step(glm(mpg ~ ., Gamma("log"), mtcars), trace = 0)), "coef(step(glm('mpg ~ .', mtcars, Gamma('log')), trace=0))")
fitted_as(lm(mpg ~ factor(cyl) + factor(gear) * factor(am), mtcars), "lm('mpg ~ factor(cyl) + factor(gear) * factor(am)', mtcars)")
prints(pairs(emmeans(fit, "cyl")), "emmeans(fit, 'cyl').pairs()")
same(vcovHC(fit, "HC1"), "vcov_hc(fit, 'HC1')")
same(vcovCL(fit, paste(mtcars$vs, mtcars$carb)), "vcov_cl(fit, '~ interaction(vs, carb)')")
fitted_as(lm(mpg ~ factor(cyl) * factor(gear), mtcars), "lm('mpg ~ factor(cyl) * factor(gear)', mtcars)")
means(pairs(emmeans(fit, "gear")), "emmeans(fit, 'gear').pairs()")
fitted_as(multinom(partic ~ hincome + children, Womenlf, trace = FALSE, reltol = 1e-16, maxit = 5000),
          "multinom('partic ~ hincome + children', Womenlf)")
means(pairs(emmeans(fit, "partic", by = "children"), adjust = "holm"), "emmeans(fit, 'partic', by='children').pairs('holm')", 1e-4)

fitted_as(lm(mpg ~ wt, mtcars, weights = 100/hp), "lm('mpg ~ wt', mtcars, weights='100/hp')")
intervals <- function(...) unname(predict(fit, mtcars[1:4, ], interval = "prediction", ...))
python <- "np.asarray(predict(fit, mtcars[:4], interval='prediction'%s)[['fit', 'lwr', 'upr']])"
same(intervals(weights = ~ 100/hp), sprintf(python, ""))
same(intervals(weights = ~ qsec), sprintf(python, ", weights='qsec'"))
same(intervals(weights = 1:4), sprintf(python, ", weights=[1, 2, 3, 4]"))
same(intervals(weights = 2), sprintf(python, ", weights=2"))
for (terms in c("carb + gear", "~ carb + gear", "carb * gear")) same(vcovCL(fit, ~ carb + gear), sprintf("vcov_cl(fit, '%s')", terms))
for (terms in c("carb:gear", "~ carb^gear")) same(vcovCL(fit, paste(mtcars$carb, mtcars$gear)), sprintf("vcov_cl(fit, '%s')", terms))
same(vcovCL(fit, list(paste(mtcars$cyl, mtcars$am, mtcars$vs), mtcars$carb)), "vcov_cl(fit, 'cyl^am^vs + carb')")
same(vcovCL(fit, mtcars$carb + mtcars$gear), "vcov_cl(fit, 'I(carb + gear)')")
same(vcovCL(fit, mtcars$hp %/% 50), "vcov_cl(fit, 'hp %/% 50')")

fitted_as(glm(Days ~ Eth + Age, quasi("log", "mu^2"), quine), "glm('Days ~ Eth + Age', quine, Quasi('log', 'mu^2'))")
prints(summary(fit), "summary(fit)")
prints(drop1(fit, test = "F"), "drop1(fit, test='F')")
same(unname(residuals(fit)), "np.asarray(residuals(fit))", 1e-5)

tight <- logistf.control(maxit = 1000, lconv = 1e-12, gconv = 1e-10, xconv = 1e-10)
fitted_as(logistf(I(executions > 0) ~ convictions + income + southern, MurderRates, control = tight,
                  plcontrol = logistpl.control(maxit = 1000, lconv = 1e-10, xconv = 1e-10)),
          "glm('I(executions > 0) ~ convictions + income + southern', MurderRates, Binomial(), method='firth')")
same(unname(cbind(fit$ci.lower, fit$ci.upper)), "np.asarray(confint(fit))", 1e-5)
same(I(unname(fit$prob[-1])), "drop1(fit, test='Chisq')['Pr(>Chi)'][1:]", 1e-5)
same(I(unname(fit$prob[4])), "anova(update(fit, '. ~ . - southern'), fit)['Pr(>Chi)'][1:]", 1e-5)

writeLines(c("[", paste(cases, collapse = ",\n"), "]"), "tests/reference/verbs.json")
cat(length(cases), "results of", R.version.string, "\n")
