# The datasets and models of this set. generate.R defines dataset(), case() and the checks.

dataset(MASS::housing, "Madsen, 1976")
dataset(ordinal::wine, "Randall, 1989")
dataset(pscl::bioChemists, "Long, 1990")
dataset(betareg::GasolineYield, "Prater, 1956")
dataset(betareg::FoodExpenditure, "Griffiths, Hill and Judge, 1993")
dataset(MASS::epil, "Thall and Vail, 1990")
dataset(MASS::birthwt, "Hosmer and Lemeshow, 1989", transform(d, race = factor(race, labels = c("white", "black", "other")), smoke = factor(smoke, labels = c("no", "yes"))))
dataset(datasets::warpbreaks, "Tippett, 1950")
dataset(lme4::sleepstudy, "Belenky and others, 2003")
dataset(lme4::Penicillin, "Davies and Goldsmith, 1972")
dataset(lme4::Pastes, "Davies and Goldsmith, 1972")
dataset(lme4::Dyestuff2, "Box and Tiao, 1973")
dataset(MASS::oats, "Yates, 1935")
dataset(lme4::cbpp, "Lesnoff and others, 2004")
dataset(lme4::grouseticks, "Elston and others, 2001")
dataset(MASS::bacteria, "Leach, 2000")
dataset(glmmTMB::Salamanders, "Price and others, 2016")
dataset(MASS::mcycle, "Silverman, 1985")
dataset(datasets::airquality, "Chambers, Cleveland, Kleiner and Tukey, 1983", na.omit(d))
dataset(MASS::Pima.tr, "Smith and others, 1988")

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

# Linear mixed models
case("sleep", "lmer", "sleepstudy", "Lmer(Reaction ~ Days + (Days | Subject), d)", "lmer('Reaction ~ Days + (Days | Subject)', d)", "LMER type3 all_profile layout cond_sd cond_labels ranova", ranef = "Subject", compare = ". ~ Days + (1 | Subject)",
     by_level = "Subject", nested = ". ~ Days + (1 | Subject)",
     value = c("bare(predict(fit, data.frame(Days = c(2, 5, 7), Subject = c('308', 'new', '372')), allow.new.levels = TRUE))",
               "predict(fit, pd.DataFrame({'Days': [2, 5, 7], 'Subject': ['308', 'new', '372']}), allow_new_levels=True)"))
case("sleep_uncorrelated", "lmer", "sleepstudy", "Lmer(Reaction ~ Days + (Days || Subject), d, REML = FALSE)", "lmer('Reaction ~ Days + (Days || Subject)', d, reml=False)", "LMER aic groups ranova")
case("penicillin", "lmer", "Penicillin", "Lmer(diameter ~ 1 + (1 | plate) + (1 | sample), d)", "lmer('diameter ~ 1 + (1 | plate) + (1 | sample)', d)", "LMER layout", ranef = "plate")
case("pastes", "lmer", "Pastes", "Lmer(strength ~ (1 | batch/cask), d)", "lmer('strength ~ (1 | batch/cask)', d)", "LMER groups ranova", ranef = "batch", ranef = "cask:batch")
case("dyestuff_singular", "lmer", "Dyestuff2", "Lmer(Yield ~ 1 + (1 | Batch), d)", "lmer('Yield ~ 1 + (1 | Batch)', d)", "fixef loglik singular")
case("oats", "lmer", "oats", "Lmer(Y ~ V * N + (1 | B/V), d[-(1:5), ])", "lmer('Y ~ V * N + (1 | B/V)', d.iloc[5:])", "LMER type3 drop_f", f_tests = "1", f_tests = "2",
     means = c("emmeans(fit, ~ V)", "emmeans(fit, 'V')"), means = c("pairs(emmeans(fit, ~ N))", "pairs(emmeans(fit, 'N'))"),
     means_df = c("emmeans(fit, ~ V)", "emmeans(fit, 'V')"), means_df = c("pairs(emmeans(fit, ~ N))", "pairs(emmeans(fit, 'N'))"))
case("sleep_weighted", "lmer", "sleepstudy", "Lmer(Reaction ~ Days + offset(10 * sqrt(Days)) + (Days | Subject), transform(d, w = 2 / (Days + 1)), weights = w)",
     "lmer('Reaction ~ Days + offset(10 * sqrt(Days)) + (Days | Subject)', d.assign(w=2 / (d.Days + 1)), weights='w')", "LMER cond_sd")
case("sleep_halves", "lmer", "sleepstudy", "Lmer(Reaction ~ Days + (0 + half | Subject), transform(d, half = ifelse(Days < 5, 'early', 'late')))",
     "lmer('Reaction ~ Days + (0 + half | Subject)', d.assign(half=np.where(d.Days < 5, 'early', 'late')))", "lmer_table lmer_sd loglik", ranef = "Subject", by_level = "Subject")
case("oats_plots", "lmer", "oats", "Lmer(Y ~ N + (1 | B:V), d[-(1:5), ])", "lmer('Y ~ N + (1 | B:V)', d.iloc[5:])", "lmer_table lmer_sd loglik groups", ranef = "B:V")
case("salamanders_crossed", "lmer", "Salamanders", "Lmer(log(count + 1) ~ mined + (1 | sample) + (1 | site) + (1 | spp), d)",
     "lmer('log(count + 1) ~ mined + (1 | sample) + (1 | site) + (1 | spp)', d)", "lmer_table lmer_sd loglik fitted groups cond_sd cond_labels",
     value = c("bare(predict(fit, transform(d[1:4, ], site = 'new'), allow.new.levels = TRUE))", "predict(fit, d.iloc[:4].assign(site='new'), allow_new_levels=True)"))
case("salamanders_nested_slopes", "lmer", "Salamanders", "Lmer(log(count + 1) ~ DOY + (DOY | site/spp), d)", "lmer('log(count + 1) ~ DOY + (DOY | site/spp)', d)", "fixef lmer_sd loglik fitted singular")
case("epil_unbalanced", "lmer", "epil", "Lmer(log(y + 1) ~ trt * factor(period) + trt * lbase + (1 | subject), d[-(1:50), ])",
     "lmer('log(y + 1) ~ trt * factor(period) + trt * lbase + (1 | subject)', d.iloc[50:])", "loglik drop_f", f_tests = "1", f_tests = "2", f_tests = "3")

# Generalized mixed models. glmmTMB gives the exact Laplace fit; glmer gives the layout and quadrature.
case("cbpp", "glmer", "cbpp", "Glmer(cbind(incidence, size - incidence) ~ period + (1 | herd), d, binomial)", "glmer('cbind(incidence, size - incidence) ~ period + (1 | herd)', d, Binomial())",
     "fixef errors lmer_sd tmb_loglik fitted population all_profile layout cond_sd drop_chisq", ranef = "herd", compare = ". ~ . - period",
     by_level = "herd", nested = ". ~ . - period",
     value = c("bare(predict(fit, data.frame(period = c('1', '3'), herd = c('7', 'new')), type = 'response', allow.new.levels = TRUE))",
               "predict(fit, pd.DataFrame({'period': ['1', '3'], 'herd': ['7', 'new']}), type='response', allow_new_levels=True)"),
     means = c("emmeans(fit, ~ period, type = 'response')", "emmeans(fit, 'period', type='response')"))
case("bacteria_quadrature", "glmer", "bacteria", "Glmer(y ~ trt + I(week > 2) + (1 | ID), d, binomial, nAGQ = 25)", "glmer('y ~ trt + I(week > 2) + (1 | ID)', d, Binomial(), n_agq=25)", "fixef errors lmer_sd tmb_loglik")
case("bacteria_probit", "glmer", "bacteria", "TMB(y ~ trt + week + (1 | ID), d, binomial('probit'))", "glmer('y ~ trt + week + (1 | ID)', d, Binomial('probit'))", "TMB", tmb_fixef = "4", tmb_errors = "4")
case("ticks", "glmer", "grouseticks", "TMB(TICKS ~ YEAR + cHEIGHT + (1 | INDEX) + (1 | BROOD) + (1 | LOCATION), d, poisson)", "glmer('TICKS ~ YEAR + cHEIGHT + (1 | INDEX) + (1 | BROOD) + (1 | LOCATION)', d, Poisson())", "TMB", tmb_fixef = "4", tmb_errors = "4", tmb_ranef = "BROOD")
case("epil_slopes", "glmer", "epil", "TMB(y ~ lbase * trt + period + (period | subject), d, poisson)", "glmer('y ~ lbase * trt + period + (period | subject)', d, Poisson())", "TMB", tmb_fixef = "5", tmb_errors = "5")
case("salamanders_nb", "glmer", "Salamanders", "TMB(count ~ spp + mined + (1 | site), d, nbinom2)", "glmer_nb('count ~ spp + mined + (1 | site)', d)", "TMB tmb_theta", tmb_fixef = "8", tmb_errors = "8")
case("sleep_gamma", "glmer", "sleepstudy", "TMB(Reaction ~ Days + (1 | Subject), d, Gamma('log'))", "glmer('Reaction ~ Days + (1 | Subject)', d, Gamma('log'))", "TMB", tmb_fixef = "2", tmb_errors = "2")
case("salamanders_zip", "glmer", "Salamanders", "TMB(count ~ mined + (1 | site), d, poisson, ziformula = ~ mined)", "zeroinfl('count ~ mined + (1 | site) | mined', d)", "TMB", tmb_fixef = "4", tmb_errors = "2")
case("wine_judges", "glmer", "wine", "ordinal::clmm(rating ~ temp + contact + (1 | judge), data = d)", "polr('rating ~ temp + contact + (1 | judge)', d)", "clmm tmb_loglik", clmm_errors = "2")
case("wine_judges_probit", "glmer", "wine", "ordinal::clmm(rating ~ temp + contact + (1 | judge), data = d, link = 'probit')", "polr('rating ~ temp + contact + (1 | judge)', d, method='probit')", "clmm tmb_loglik", clmm_errors = "2")
HERDS <- "cbind(incidence, size - incidence) ~ period + (1 | herd)"
for (nodes in c(3, 9)) {
  case(paste0("cbpp_nodes_", nodes), "glmer", "cbpp", sprintf("Glmer(%s, d, binomial, nAGQ = %d)", HERDS, nodes), sprintf("glmer('%s', d, Binomial(), n_agq=%d)", HERDS, nodes),
       "fixef errors lmer_sd", agq_loglik = "d$incidence, d$size")
}
case("cbpp_cloglog", "glmer", "cbpp", sprintf("TMB(%s, d, binomial('cloglog'))", HERDS), sprintf("glmer('%s', d, Binomial('cloglog'))", HERDS), "TMB", tmb_fixef = "4", tmb_errors = "4", tmb_ranef = "herd")
case("cbpp_shares", "glmer", "cbpp", "Glmer(I(incidence / size) ~ period + (1 | herd), d, binomial, weights = size)", "glmer('I(incidence / size) ~ period + (1 | herd)', d, Binomial(), weights='size')", "fixef errors lmer_sd loglik")
case("epil_weighted", "glmer", "epil", "TMB(y ~ trt + V4 + offset(log(base)) + (1 | subject), d, poisson, weights = period)",
     "glmer('y ~ trt + V4 + offset(log(base)) + (1 | subject)', d, Poisson(), weights='period')", "TMB fitted", tmb_fixef = "3", tmb_errors = "3")
case("epil_margins", "glmer", "epil", "Glmer(y ~ lbase + trt + period + (period | subject), d, poisson)", "glmer('y ~ lbase + trt + period + (period | subject)', d, Poisson())", "fixef errors",
     margins = c("avg_slopes(fit, variables = c('lbase', 'period'))", "avg_slopes(fit, ['lbase', 'period'])"),
     margins = c("avg_comparisons(fit, variables = 'trt')", "avg_comparisons(fit, 'trt')"),
     margins = c("avg_comparisons(fit, variables = list(period = c(1, 4)))", "avg_comparisons(fit, {'period': [1, 4]})"))
case("salamanders_crossed_counts", "glmer", "Salamanders", "TMB(count ~ mined + (1 | site) + (1 | spp) + (1 | sample), d, poisson)",
     "glmer('count ~ mined + (1 | site) + (1 | spp) + (1 | sample)', d, Poisson())", "TMB", tmb_fixef = "2", tmb_errors = "2")
# glmmTMB starts at zero, which is outside these three models. Its Hessian needs estimates far from zero too.
case("epil_sqrt", "glmer", "epil", "TMB(y ~ lbase + trt + (1 | subject), d, poisson('sqrt'), start = list(beta = c(2.5, 1, 0)))", "glmer('y ~ lbase + trt + (1 | subject)', d, Poisson('sqrt'))", "TMB", tmb_fixef = "3", tmb_errors = "3")
case("sleep_gamma_inverse", "glmer", "sleepstudy", "TMB(I(Reaction / 1000) ~ Days + (1 | Subject), d, Gamma('inverse'), start = list(beta = c(4, 0), theta = -1, betadisp = 4))",
     "glmer('I(Reaction / 1000) ~ Days + (1 | Subject)', d, Gamma('inverse'))", "TMB", tmb_fixef = "2", tmb_errors = "2")
case("sleep_gamma_identity", "glmer", "sleepstudy", "TMB(Reaction ~ Days + (Days | Subject), d, Gamma('identity'), start = list(beta = c(250, 10), theta = c(3, 2, 0), betadisp = 4))",
     "glmer('Reaction ~ Days + (Days | Subject)', d, Gamma('identity'))", "TMB", tmb_fixef = "2", tmb_errors = "2")
case("salamanders_zinb", "glmer", "Salamanders", "TMB(count ~ mined + spp + (1 | site), d, nbinom2, ziformula = ~ mined + DOY)", "zeroinfl('count ~ mined + spp + (1 | site) | mined + DOY', d, dist='negbin')", "TMB tmb_theta", tmb_fixef = "11", tmb_errors = "8")
case("salamanders_hurdle", "glmer", "Salamanders", "TMB(count ~ mined + (1 | site), d, truncated_poisson, ziformula = ~ mined)", "hurdle('count ~ mined + (1 | site) | mined', d)", "TMB tmb_hurdle fitted", tmb_errors = "2")
case("epil_hurdle_negbin", "glmer", "epil", "TMB(y ~ lbase + trt + (1 | subject), d, truncated_nbinom2, ziformula = ~ lbase)", "hurdle('y ~ lbase + trt + (1 | subject) | lbase', d, dist='negbin')", "TMB tmb_hurdle tmb_theta", tmb_errors = "3")
case("gasoline_batches", "glmer", "GasolineYield", "TMB(yield ~ I(temp / 100) + (1 | batch), d, beta_family)", "betareg('yield ~ I(temp / 100) + (1 | batch)', d)", "TMB fitted", tmb_fixef = "2", tmb_errors = "2",
     value = c("sigma(fit)", "fixef(fit)['(phi)']"))

# Smooths
case("motorcycle", "gam", "mcycle", "Gam(accel ~ s(times, k = 20), data = d)", "gam('accel ~ s(times, k = 20)', d)", "GAM layout criterion gam_loglik gam_df",
     gam_new = c("data.frame(times = c(-5, 2.4, 30, 70))", "pd.DataFrame({'times': [-5, 2.4, 30, 70]})"))
case("ozone", "gam", "airquality", "Gam(Ozone ~ s(Temp, bs = 'cr') + s(Wind, bs = 'ps') + Solar.R, Gamma('log'), d)", "gam(\"Ozone ~ s(Temp, bs = 'cr') + s(Wind, bs = 'ps') + Solar.R\", d, Gamma('log'))", "GAM criterion smooth_p gam_loglik gam_df by_terms concurvity",
     gam_new = c("data.frame(Temp = c(45, 110), Wind = c(25, 0), Solar.R = 200)", "pd.DataFrame({'Temp': [45, 110], 'Wind': [25, 0], 'Solar.R': 200})"))
case("ozone_surface", "gam", "airquality", "Gam(log(Ozone) ~ te(Temp, Wind), data = d)", "gam('log(Ozone) ~ te(Temp, Wind)', d)", "edf fitted gam_se gam_fit criterion smooth_df gam_loglik gam_df",
     gam_new = c("data.frame(Temp = c(45, 110), Wind = c(10, 25))", "pd.DataFrame({'Temp': [45, 110], 'Wind': [10, 25]})"))
case("diabetes", "gam", "Pima.tr", "Gam(type ~ s(age) + s(bmi) + glu, binomial, d)", "gam('type ~ s(age) + s(bmi) + glu', d, Binomial())", "GAM layout criterion smooth_p", gam_nested = ". ~ . - s(bmi)",
     # With a response named `type`, marginaleffects 0.32's average is not the mean of its own slopes.
     margins = c("avg_slopes(Gam(y ~ s(age) + s(bmi) + glu, binomial, transform(d, y = type, type = NULL)), variables = 'bmi')", "avg_slopes(fit, 'bmi')"))
case("salamanders_smooth", "gam", "Salamanders", "Gam(count ~ mined + s(DOY, by = mined, k = 6) + s(site, bs = 're'), poisson, d)", "gam(\"count ~ mined + s(DOY, by = mined, k = 6) + s(site, bs = 're')\", d, Poisson())", "edf parametric fitted gam_se gam_fit criterion smooth_df smooth_p gam_loglik gam_df by_terms",
     gam_new = c("d[1:4, ], exclude = 's(site)'", "d.iloc[:4], exclude=['s(site)']"))
# The formula is the same on both sides. `rest` is the other arguments, as c(R, Python).
additive <- function(name, data, formula, rest, checks = "", ...) {
  rest <- rep_len(rest, 2)
  case(name, "gam", data, sprintf("Gam(%s, data = %s)", formula, rest[1]), sprintf('gam("%s", %s)', formula, rest[2]), paste("SMOOTH", checks), ...)
}
additive("motorcycle_ml", "mcycle", "accel ~ s(times, bs = 'cr', k = 15)", c("d, method = 'ML', weights = 1 / times", "d, method='ML', weights=1 / d.times"), "gam_loglik gam_df layout")
additive("motorcycle_cyclic", "mcycle", "accel ~ s(times, bs = 'cc', k = 12)", c("d, knots = list(times = c(0, 60))", "d, knots={'times': [0, 60]}"),
         gam_new = c("data.frame(times = c(0, 20, 60, 80))", "pd.DataFrame({'times': [0, 20, 60, 80]})"))
additive("ozone_missing", "airquality", "log(Ozone) ~ factor(Month) + s(Temp) + s(Wind)",
         c("transform(d, Wind = replace(Wind, Day < 3, NA)), subset = Month > 5", "d.assign(Wind=d.Wind.mask(d.Day < 3)), subset='Month > 5'"), "parametric fitted gam_loglik gam_df", gam_nested = ". ~ . - s(Temp)")
additive("ozone_selected", "airquality", "log(Ozone) ~ s(Temp) + s(Wind, bs = 'cr') + s(Solar.R, bs = 'ps') + s(Day)", c("d, select = TRUE", "d, select=True"), "fitted")
additive("ozone_plate", "airquality", "log(Ozone) ~ s(Temp, Wind, k = 20) + s(Solar.R, bs = 'cc', k = 6)", "d", "gam_se")
additive("ozone_volume", "airquality", "log(Ozone) ~ s(Temp, Wind, Day, k = 25)", "d", "gam_se")
additive("ozone_interaction", "airquality", "log(Ozone) ~ s(Temp) + s(Wind) + ti(Temp, Wind, k = c(4, 5), bs = c('ps', 'tp'))", "d", "gam_se by_terms")
additive("ozone_varying", "airquality", "log(Ozone) ~ s(Temp, k = 6) + s(Wind, by = Solar.R, k = 6)", "d", "gam_se",
         margins = c("avg_slopes(fit, variables = c('Temp', 'Wind'))", "avg_slopes(fit, ['Temp', 'Wind'])"))
additive("ozone_inverse_gaussian", "airquality", "Ozone ~ s(Temp, k = 6) + s(Wind, k = 6)", c("d[d$Ozone > 5, ], family = inverse.gaussian('log')", "d[d.Ozone > 5], InverseGaussian('log')"), "gam_se gam_df",
         # mgcv's log-likelihood is not that at any dispersion. This is glm's, at the deviance over n.
         value = c("sum(statmod::dinvgauss(fit$y, fitted(fit), dispersion = deviance(fit) / nobs(fit), log = TRUE))", "float(loglik(fit))"))
additive("ozone_gamma_ml", "airquality", "Ozone ~ s(Temp) + s(Wind)", c("d, family = Gamma, method = 'ML', control = list(epsilon = 1e-9, newton = list(conv.tol = 1e-8))", "d, Gamma(), method='ML'"), "gam_se gam_loglik gam_df")
additive("diabetes_probit", "Pima.tr", "type ~ s(age, bs = 'cr') + s(ped, k = 6) + glu", c("d, family = binomial('probit')", "d, Binomial('probit')"), "parametric gam_loglik gam_df",
         gam_new = c("d[1:4, ], type = 'response'", "d.iloc[:4], type='response'"))
additive("cbpp_smooth", "cbpp", "cbind(incidence, size - incidence) ~ period + s(size, k = 5) + s(herd, bs = 're')", c("d, family = binomial('cloglog')", "d, Binomial('cloglog')"), "parametric gam_loglik gam_df")
additive("cbpp_quasi", "cbpp", "cbind(incidence, size - incidence) ~ period + s(herd, bs = 're')", c("d, family = quasibinomial", "d, QuasiBinomial()"), "parametric")
additive("seizures_quasi", "epil", "y ~ trt + s(lbase) + s(age, k = 5) + offset(log(period))", c("d, family = quasipoisson", "d, QuasiPoisson()"), "parametric gam_se")
additive("seizures_weighted", "epil", "y ~ trt + s(lbase, bs = 'ps')", c("d, family = poisson, weights = period, offset = lage", "d, Poisson(), weights='period', offset='lage'"), "parametric fitted gam_loglik gam_df")
additive("articles_nb", "bioChemists", "art ~ fem + s(ment) + s(phd, k = 5)", c("d, family = mgcv::nb()", "d, NegativeBinomial()"), "gam_theta parametric gam_se gam_loglik gam_df layout",
         value = c("numbers(emmeans(fit, ~ fem))[, 1:2]", "emmeans(fit, 'fem')[['emmean', 'SE']].to_numpy()"))
additive("articles_fixed_theta", "bioChemists", "art ~ fem + s(ment, bs = 'cr')", c("d, family = mgcv::negbin(2), method = 'ML'", "d, NegativeBinomial(2), method='ML'"), "parametric gam_loglik gam_df")
additive("weight_ordered", "birthwt", "bwt ~ smoke + s(age, k = 5) + s(age, by = smoke, k = 5)", c("transform(d, smoke = ordered(smoke))", "d.assign(smoke=d.smoke.cat.as_ordered())"), "parametric",
         means = c("emmeans(fit, ~ smoke, at = list(age = 30))", "emmeans(fit, 'smoke', at={'age': 30})"))
case("sleep_bars", "gam", "sleepstudy", "Gam(Reaction ~ Days + s(Subject, bs = 're') + s(Subject, Days, bs = 're'), data = d)", "gam('Reaction ~ Days + (Days || Subject)', d)", "criterion edf statistic parametric gam_scale gam_loglik gam_df")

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

# Penalised fits, on the columns of R's model matrix
NET <- "glmnet::glmnet(model.matrix(%s, d)[, -1], %s, %s, control = list(thresh = 1e-20, maxit = 1e7))"
case("diabetes_lasso", "penalty", "Pima.tr", sprintf(NET, "type ~ .", "d$type", "family = 'binomial'"), "glmnet('type ~ .', d, Binomial())",
     value = c("bare(fit$lambda[1:5])", "np.asarray(fit.lambdas)[:5]"), value = c("bare(coef(fit)[, 20])", "coef(fit, s=fit.lambdas[19]).to_numpy()"))
case("seizures_net", "penalty", "epil", sprintf(NET, "y ~ trt * lbase + lage + factor(period)", "d$y", "family = 'poisson', alpha = 0.5, lambda = 0.2"),
     "glmnet('y ~ trt * lbase + lage + factor(period)', d, Poisson(), alpha=0.5, lambda_=0.2)", value = c("bare(coef(fit)[, 1])", "coef(fit).to_numpy()"))
