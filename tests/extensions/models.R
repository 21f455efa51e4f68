# The datasets and models of this set. generate.R defines dataset(), case() and the checks.

dataset(MASS::housing, "Madsen, 1976")
dataset(ordinal::wine, "Randall, 1989")
dataset(pscl::bioChemists, "Long, 1990")
dataset(betareg::GasolineYield, "Prater, 1956")
dataset(betareg::FoodExpenditure, "Griffiths, Hill and Judge, 1993")
dataset(MASS::epil, "Thall and Vail, 1990")
dataset(MASS::birthwt, "Hosmer and Lemeshow, 1989", transform(d, race = factor(race, labels = c("white", "black", "other")), smoke = factor(smoke, labels = c("no", "yes"))))
dataset(datasets::warpbreaks, "Tippett, 1950")

# Ordered responses
case("housing", "ordinal", "housing", "Polr(Sat ~ Infl + Type + Cont, d, weights = Freq)", "polr('Sat ~ Infl + Type + Cont', d, weights='Freq')", "POLR",
     predict = "probs", nominal = "ordinal::clm(Sat ~ Infl + Type + Cont, data = d, weights = Freq)", lrtest = ". ~ . - Type",
     means = c("emmeans(fit, ~ Infl)", "emmeans(fit, 'Infl')"),
     margins = c("avg_slopes(fit, variables = 'Cont', wts = 'Freq')", "avg_slopes(fit, 'Cont')"))
case("wine_probit", "ordinal", "wine", "Polr(rating ~ temp * contact, d, method = 'probit')", "polr('rating ~ temp * contact', d, method='probit')", "coef zeta polr_table loglik classes profile layout", predict = "probs")
case("wine_cloglog", "ordinal", "wine", "Polr(rating ~ temp + contact, d, method = 'cloglog')", "polr('rating ~ temp + contact', d, method='cloglog')", "coef zeta loglik", predict = "probs")
case("wine_partial", "ordinal", "wine", "ordinal::clm(rating ~ temp, nominal = ~ contact, data = d)", "polr('rating ~ temp', d, nominal='~ contact')", "loglik")

# Excess zeros
case("articles_hurdle", "zeros", "bioChemists", "Hurdle(art ~ ., d, dist = 'negbin')", "hurdle('art ~ .', d, dist='negbin')", "ZEROS theta",
     predict = "response", predict = "count", predict = "zero")
case("articles_hurdle_slopes", "zeros", "bioChemists", "Hurdle(art ~ ., d)", "hurdle('art ~ .', d)", "loglik", margins = c("avg_slopes(fit)", "avg_slopes(fit)"))
case("articles_hurdle_poisson", "zeros", "bioChemists", "Hurdle(art ~ fem + kid5 + offset(log(phd)) | ment, d, link = 'probit')", "hurdle('art ~ fem + kid5 + offset(log(phd)) | ment', d, link='probit')", "ZEROS sandwich", predict = "response")
case("articles_zinb", "zeros", "bioChemists", "Zeroinfl(art ~ fem + mar + kid5 + ment | ment, d, dist = 'negbin')", "zeroinfl('art ~ fem + mar + kid5 + ment | ment', d, dist='negbin')", "ZEROS theta",
     predict = "response", predict = "zero", value = c("bare(predict(fit, d[1:4, ], type = 'prob')[, 1:5])", "predict(fit, d.iloc[:4], type='prob').to_numpy()[:, :5]"),
     value = c("numbers(emmeans(fit, ~ fem))[, 1:2]", "emmeans(fit, 'fem')[['emmean', 'SE']].to_numpy()"))
case("articles_zip", "zeros", "bioChemists", "Zeroinfl(art ~ fem + kid5 + ment | 1, d)", "zeroinfl('art ~ fem + kid5 + ment | 1', d)", "ZEROS sandwich",
     value = c("lrtest(Zeroinfl(art ~ fem + ment | 1, d), fit)$Chisq[2]", "lrtest(update(fit, '. ~ . - kid5'), fit)['Chisq'].iloc[1]"))

# Proportions
case("gasoline", "beta", "GasolineYield", "betareg(yield ~ batch + temp, d)", "betareg('`yield` ~ batch + temp', d)", "BETA layout", predict = "response", predict = "variance")
case("gasoline_precision", "beta", "GasolineYield", "betareg(yield ~ batch + temp | temp, d, link = 'loglog')", "betareg('yield ~ batch + temp | temp', d, link='loglog')", "BETA", predict = "precision")
case("food", "beta", "FoodExpenditure", "betareg(I(food/income) ~ income + persons | persons, d)", "betareg('I(food/income) ~ income + persons | persons', d)", "BETA layout sandwich", margins = c("avg_slopes(fit)", "avg_slopes(fit)"))

# Means, margins, tests and validation
case("breaks", "means", "warpbreaks", "glm(breaks ~ wool * tension, poisson, d[-(1:7), ])", "glm('breaks ~ wool * tension', d.iloc[7:], Poisson())",
     means = c("confint(pairs(emmeans(fit, ~ tension | wool, type = 'response')))", "confint(pairs(emmeans(fit, '~ tension | wool', type='response')))"),
     means = c("pairs(emmeans(fit, ~ tension), reverse = TRUE)", "pairs(emmeans(fit, 'tension'), reverse=True)"),
     means = c("emmeans(fit, pairwise ~ tension)$contrasts", "emmeans(fit, 'pairwise ~ tension').contrasts"),
     means = c("contrast(emmeans(fit, ~ tension), 'poly')", "contrast(emmeans(fit, 'tension'), 'poly')"),
     means = c("contrast(emmeans(fit, ~ tension), 'trt.vs.ctrl', adjust = 'sidak')", "contrast(emmeans(fit, 'tension'), 'trt.vs.ctrl', adjust='sidak')"),
     means = c("contrast(emmeans(fit, ~ tension), 'eff')", "contrast(emmeans(fit, 'tension'), 'eff')"),
     means = c("contrast(emmeans(fit, ~ tension), list(ends = c(1, 0, -1), bend = c(1, -2, 1)))", "contrast(emmeans(fit, 'tension'), {'ends': [1, 0, -1], 'bend': [1, -2, 1]})"),
     means = c("contrast(emmeans(fit, ~ tension * wool), interaction = 'pairwise')", "contrast(emmeans(fit, '~ tension * wool'), interaction='pairwise')"),
     means = c("emmeans(fit, ~ wool, weights = 'proportional')", "emmeans(fit, 'wool', weights='proportional')"),
     means = c("emmeans(fit, ~ wool, weights = 'cells')", "emmeans(fit, 'wool', weights='cells')"))
case("weight_trends", "means", "birthwt", "lm(bwt ~ race * lwt + smoke + poly(age, 2), d)", "lm('bwt ~ race * lwt + smoke + poly(age, 2)', d)",
     means = c("emtrends(fit, ~ race, var = 'lwt')", "emtrends(fit, 'race', var='lwt')"),
     means = c("pairs(emtrends(fit, ~ race, var = 'lwt'))", "pairs(emtrends(fit, 'race', var='lwt'))"),
     means = c("confint(pairs(emmeans(fit, ~ race)))", "confint(pairs(emmeans(fit, 'race')))"),
     means = c("summary(pairs(emmeans(fit, ~ smoke)), infer = TRUE)", "summary(pairs(emmeans(fit, 'smoke')), infer=True)"))
case("low_weight", "margins", "birthwt", "glm(low ~ smoke * race + lwt + age, binomial, d)", "glm('low ~ smoke * race + lwt + age', d, Binomial())",
     margins = c("avg_comparisons(fit, variables = list(lwt = 10))", "avg_comparisons(fit, {'lwt': 10})"),
     margins = c("avg_comparisons(fit, variables = list(lwt = c(100, 150)))", "avg_comparisons(fit, variables={'lwt': [100, 150]})"),
     margins = c("avg_comparisons(fit, variables = list(race = 'pairwise'))", "avg_comparisons(fit, {'race': 'pairwise'})"),
     margins = c("avg_comparisons(fit, variables = 'smoke', by = 'race')", "avg_comparisons(fit, 'smoke', by='race')"),
     margins = c("avg_comparisons(fit, variables = 'smoke', newdata = subset(d, age > 25))", "avg_comparisons(fit, 'smoke', newdata=d[d.age > 25])"),
     margins = c("avg_slopes(fit, variables = 'lwt', wts = 'age')", "avg_slopes(fit, 'lwt', wts='age')"),
     margins = c("avg_slopes(fit, variables = 'lwt', slope = 'eyex')", "avg_slopes(fit, 'lwt', slope='eyex')"),
     margins = c("avg_predictions(fit, by = 'race', type = 'response')", "avg_predictions(fit, by='race')"),
     margins = c("avg_predictions(fit, variables = 'smoke', type = 'response')", "avg_predictions(fit, 'smoke')"),
     value = c("bare(as.data.frame(avg_comparisons(fit, variables = 'smoke', comparison = 'lnratioavg', transform = exp))[c('estimate', 'p.value', 'conf.low', 'conf.high')])",
               "avg_comparisons(fit, 'smoke', 'ratio')[['estimate', 'p_value', 'conf_low', 'conf_high']].to_numpy()"),
     value = c("bare(pROC::ci.auc(fit$y, fitted(fit), quiet = TRUE)[c(2, 1, 3)])", "performance(fit).loc['AUC', ['estimate', 'conf_low', 'conf_high']].to_numpy()"),
     value = c("mean((d$low[1:60] - predict(fit, d[1:60, ], 'response'))^2)", "performance(fit, d.iloc[:60]).loc['Brier', 'estimate']"),
     value = c("waldtest(update(fit, . ~ smoke + lwt), fit, vcov = vcovHC, test = 'Chisq')$Chisq[2]", "waldtest(update(fit, '. ~ smoke + lwt'), fit, vcov='HC3', test='Chisq')['Chisq'].iloc[1]"))
case("seizures", "margins", "epil", "glm(y ~ lbase + trt + lage + V4, poisson, d)", "glm('y ~ lbase + trt + lage + V4', d, Poisson())",
     value = c("bare(coeftest(fit, vcovCL(fit, ~ subject))[, 2])", "summary(fit, vcov='~ subject').coefficients.iloc[:, 1].to_numpy()"),
     value = c("errors(vcovCL(fit, ~ subject, type = 'HC3'))", "np.sqrt(np.diag(vcov_cl(fit, 'subject', type='HC3')))"),
     value = c("bare(Anova(fit, vcov. = vcovCL(fit, ~ subject), test.statistic = 'Wald')$Chisq)", "anova(fit, type=2, vcov='~ subject')['Chisq'].to_numpy()"),
     value = c("lrtest(fit, glm.nb(formula(fit), d))$Chisq[2]", "lrtest(fit, glm_nb(fit.formula, d))['Chisq'].iloc[1]"))
