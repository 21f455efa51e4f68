# R's results for the models and verbs beyond plain GLMs. From the project's root:
#   Rscript tests/extensions/generate.R
# models.R calls dataset() and case(). The output has the form of ../conformance.
here <- "tests/extensions"
source("tests/conformance/generate.R")
suppressWarnings(suppressPackageStartupMessages({
  library(pscl); library(betareg); library(lme4); library(glmmTMB); library(marginaleffects); library(lmtest)
}))
emm_options(lmer.df = "satterthwaite")
options(marginaleffects_safe = FALSE)  # or it warns that its errors are those of the fixed effects
HARMLESS <- paste0(HARMLESS, "|NA/NaN function evaluation")

# R's optimisers stop early by default, so models.R calls these.
Polr <- function(...) tightened(match.call(), quote(MASS::polr), Hess = TRUE, control = list(reltol = 1e-15, maxit = 5000))
Hurdle <- function(...) tightened(match.call(), quote(pscl::hurdle), reltol = 1e-15)
Zeroinfl <- function(...) tightened(match.call(), quote(pscl::zeroinfl), reltol = 1e-15)
Lmer <- function(...) tightened(match.call(), quote(lmerTest::lmer), control = quote(lmerControl("bobyqa", optCtrl = list(rhoend = 1e-11))))
Glmer <- function(...) tightened(match.call(), quote(lme4::glmer), control = quote(glmerControl("bobyqa", tolPwrss = 1e-13, optCtrl = list(rhoend = 1e-10, maxfun = 1e5), check.conv.grad = "ignore", check.conv.hess = "ignore")))
TMB <- function(...) {
  control <- quote(glmmTMBControl(list(rel.tol = 1e-14, sing.tol = 1e-20), conv_check = "skip"))
  fit <- tightened(match.call(), quote(glmmTMB::glmmTMB), control = control)
  stopifnot(fit$sdr$pdHess, with(fit$sdr, gradient.fixed %*% cov.fixed %*% c(gradient.fixed)) < 1e-9)
  if (family(fit)$link %in% c("sqrt", "inverse", "identity")) stopifnot(predict(fit) > 0)
  fit
}
Gam <- function(...) {
  control <- quote(list(epsilon = 1e-11, newton = list(conv.tol = 1e-9)))
  fit <- tightened(match.call(), quote(mgcv::gam), method = "REML", control = control)
  stopifnot(fit$converged, abs(fit$outer.info$grad) < 1e-4)
  fit
}
tightened <- function(call, fitter, ...) {
  call[[1]] <- fitter
  for (k in setdiff(...names(), names(call))) call[[k]] <- list(...)[[k]]
  eval(call, parent.frame(2))
}

errors <- function(v) I(unname(sqrt(diag(as.matrix(v)))))
with_df <- function(fit) c(logLik(fit), attr(logLik(fit), "df"))
bare <- function(x) if (is.null(dim(x))) I(unname(c(x))) else unname(as.matrix(x))
numbers <- function(x) { x <- as.data.frame(as.list(summary(x))); unname(as.matrix(Filter(is.numeric, x[names(x) != "df"]))) }
by_size <- function(x) unname(as.matrix(as.data.frame(x)[order(x$estimate), c("estimate", "std.error")]))
sd_cor <- function(v) I(unname(unlist(lapply(v, \(x) c(attr(x, "stddev"), attr(x, "correlation")[lower.tri(x)])))))
with_sd <- function(fit) { x <- as.data.frame(ranef(fit)); x[c(1:3, nrow(x) - 2:0), ] }
# Past one node, lme4 measures a binomial likelihood from that of the saturated model.
saturated <- function(y, trials) sum(dbinom(y, trials, y / trials, log = TRUE))
layout <- function(x) {  # the lines about R's optimiser, and the data's name, are not asked of rglm
  text <- capture.output(print(x))
  structure(paste(text[!grepl("^Number of iterations|^Control:|^glmerControl|^ +maxfun|^ +Data:", text)], collapse = "\n"), class = "layout")
}
plain_expectation <- expectation
expectation <- function(x) if (inherits(x, "layout")) list(layout = unclass(x)) else plain_expectation(x)

# key | R | Python | rtol. `@` is the check's argument, and `@@` the same in Python.
# A comparison of additive models holds their corrected df, which depend a little on the basis.
# `all_profile` is of a second fit, since profiling a glmer overwrites what its ranef() reads.
# `tmb_hurdle` turns the zero part round: glmmTMB models the chance of a zero, and pscl that of a count.
# `smooth_p` stops at 0.001, since mgcv's tail areas have an absolute error near 1e-5.
# gam_df is loose because a part of it comes from a Cholesky factor, which depends on the basis.
# mgcv's own value changes with the order of the terms.
CHECKS <- r"---(
coef        | coef(fit)                                   | coef(fit)                                      | 2e-4
errors      | errors(vcov(fit))                           | np.sqrt(np.diag(vcov(fit)))                    | 2e-3
loglik      | with_df(fit)                                | [float(loglik(fit)), loglik(fit).df]           | 1e-7
aic         | AIC(fit)                                    | AIC(fit)                                       | 1e-6
layout      | layout(summary(fit))                        | str(summary(fit))                              | 0
predict     | top(predict(fit, d[1:8, ], type = "@"))     | predict(fit, d.iloc[:8], type='@')             | 2e-4
pearson     | top(residuals(fit, type = "pearson"))       | residuals(fit, type='pearson').iloc[:8]        | 1e-3
theta       | unname(fit$theta)                           | fit.theta                                      | 1e-3
sandwich    | errors(sandwich(fit))                       | np.sqrt(np.diag(vcov_hc(fit, 'HC0')))          | 2e-3
lrtest      | lrtest(update(fit, @), fit)$Chisq[2]        | lrtest(update(fit, '@'), fit)['Chisq'].iloc[1] | 1e-4
zeta        | fit$zeta                                    | fit.zeta                                       | 2e-4
polr_table  | coef(summary(fit))                          | summary(fit).coefficients                      | 2e-3
classes     | I(as.character(predict(fit, d[1:8, ])))     | predict(fit, d.iloc[:8])                       | 0
profile     | bare(confint(fit))                          | confint(fit).to_numpy()                        | 1e-2
type2       | bare(Anova(fit)[, 1])                       | anova(fit, type=2).iloc[:, 0].to_numpy()       | 1e-4
nominal     | bare(ordinal::nominal_test(@)$LRT[-1])      | nominal_test(fit)['LRT'].to_numpy()[1:]        | 1e-4
pseudo      | fit$pseudo.r.squared                        | fit.pseudo_r_squared                           | 1e-4
lmer_table  | coef(summary(fit))                          | summary(fit).coefficients                      | 1e-3
lmer_sd     | bare(as.data.frame(VarCorr(fit))$sdcor)     | var_corr(fit)['sdcor'].to_numpy()              | 1e-3
ranef       | head(ranef(fit)[["@"]], 8)                  | ranef(fit)['@'].iloc[:8]                       | 2e-3
fitted      | top(fitted(fit))                            | fitted(fit).iloc[:8]                           | 5e-4
population  | top(predict(fit, d[1:8, ], re.form = NA))   | predict(fit, d.iloc[:8], re_form='~0')         | 5e-4
type3       | as.matrix(anova(fit))                       | anova(fit)                                     | 2e-3
compare     | anova(update(fit, @), fit)$Chisq[2]         | anova(update(fit, '@'), fit)['Chisq'].iloc[1]  | 1e-4
all_profile | confint(update(fit), quiet = TRUE, signames = FALSE) | confint(fit)                                   | 1e-2
singular    | as.numeric(isSingular(fit))                 | float(is_singular(fit))                        | 0
fixef       | fixef(fit)                                  | fixef(fit)                                     | 1e-3
tmb_fixef   | bare(unlist(fixef(fit)[c("cond", "zi")]))   | np.asarray(fixef(fit))[:@]                     | 2e-3
tmb_errors  | errors(vcov(fit)$cond)                      | np.sqrt(np.diag(vcov(fit)))[:@]                | 3e-3
tmb_sd      | sd_cor(VarCorr(fit)$cond)                   | var_corr(fit).query('grp != "Residual"')['sdcor'].to_numpy() | 3e-3
tmb_loglik  | with_df(fit)                                | [float(loglik(fit)), loglik(fit).df]           | 2e-6
tmb_theta   | sigma(fit)                                  | fit.theta                                      | 3e-3
tmb_ranef   | head(ranef(fit)$cond[["@"]], 8)             | ranef(fit)['@'].iloc[:8]                       | 2e-3
clmm        | c(bare(fit$beta), bare(fit$alpha), sqrt(unlist(ordinal::VarCorr(fit), use.names = FALSE))) | [*fixef(fit), *fit.zeta, *var_corr(fit)['sdcor']] | 3e-3
tmb_hurdle  | bare(c(fixef(fit)$cond, -fixef(fit)$zi))    | np.asarray(fixef(fit))                         | 2e-3
by_level    | head(coef(fit)[["@"]], 4)                   | coef(fit)['@'].iloc[:4]                        | 2e-3
groups      | I(as.data.frame(VarCorr(fit))$grp)          | var_corr(fit)['grp']                           | 0
cond_sd     | top(with_sd(fit)[4:5])                      | ranef(fit, cond_sd=True).iloc[[0, 1, 2, -3, -2, -1], 3:] | 2e-3
cond_labels | I(do.call(paste, with_sd(fit)[1:3]))        | ranef(fit, cond_sd=True).iloc[[0, 1, 2, -3, -2, -1]][['grpvar', 'term', 'grp']].astype(str).agg(' '.join, axis=1) | 0
f_tests     | anova(fit, type = @)                        | anova(fit, type=@)                             | 2e-3
drop_f      | drop1(fit)                                  | drop1(fit)                                     | 2e-3
drop_chisq  | drop1(fit, test = "Chisq")                  | drop1(fit, test='Chisq')                       | 1e-4
ranova      | lmerTest::ranova(fit)                       | ranova(fit)                                    | 1e-4
nested      | top(anova(update(fit, @), fit))             | anova(update(fit, '@'), fit)                   | 1e-4
means_df    | bare(summary(@)$df)                         | (@@)['df'].to_numpy()                          | 2e-3
agq_loglik  | with_df(fit) + c(saturated(@), 0)           | [float(loglik(fit)), loglik(fit).df]           | 1e-7
clmm_errors | errors(vcov(fit)[names(fit$beta), names(fit$beta)]) | np.sqrt(np.diag(vcov(fit)))[:@]                | 3e-3
edf         | bare(c(summary(fit)$edf))                   | summary(fit).smooths['edf'].to_numpy()         | 5e-3
smooths     | summary(fit)$s.table[, 1:2, drop = FALSE]   | summary(fit).smooths.iloc[:, :2]               | 3e-2
statistic   | bare(summary(fit)$s.table[, 3])             | summary(fit).smooths.iloc[:, 2].to_numpy()     | 1e-1
parametric  | summary(fit)$p.table[, 1:2, drop = FALSE]   | summary(fit).coefficients.iloc[:, :2]          | 2e-3
gam_se      | with_se(predict(fit, d[1:8, ], se.fit = TRUE)) | predict(fit, d.iloc[:8], se_fit=True)[['fit', 'se_fit']] | 5e-3
gam_fit     | c(deviance(fit), fit$sig2)                  | [fit.deviance, fit.dispersion]                 | 1e-3
gam_aic     | AIC(fit)                                    | AIC(fit)                                       | 1e-3
criterion   | unname(fit$gcv.ubre)                        | fit.smoothing.criterion                        | 2e-7
smooth_df   | summary(fit)$s.table[, 1:2, drop = FALSE]   | summary(fit).smooths.iloc[:, :2]               | 2e-3
smooth_p    | bare(pmax(c(summary(fit)$s.pv), 1e-3))      | np.maximum(summary(fit).smooths.iloc[:, 3].to_numpy(), 1e-3) | 2e-2
gam_scale   | c(deviance(fit), fit$sig2, df.residual(fit)) | [fit.deviance, fit.dispersion, fit.df_residual] | 2e-4
gam_loglik  | c(logLik(fit))                              | float(loglik(fit))                             | 2e-3
gam_df      | attr(logLik(fit), "df")                     | loglik(fit).df                                 | 2e-2
gam_theta   | fit$family$getTheta(TRUE)                   | fit.theta                                      | 1e-3
gam_new     | with_se(predict(fit, @, se.fit = TRUE))     | predict(fit, @@, se_fit=True)[['fit', 'se_fit']] | 2e-3
by_terms    | top(predict(fit, d[1:3, ], type = "terms")) | predict(fit, d.iloc[:3], type='terms')         | 2e-3
gam_nested  | top(anova(update(fit, @), fit))             | anova(update(fit, '@'), fit)                   | 1e-2
concurvity  | mgcv::concurvity(fit)[1:2, ]                | concurvity(fit).iloc[:2]                       | 2e-3
means       | numbers(@)                                  | (@@).select_dtypes('number').drop(columns='df').to_numpy() | 2e-3
margins     | by_size(@)                                  | (@@).sort_values('estimate')[['estimate', 'std_error']].to_numpy() | 3e-3
value       | @                                           | @@                                             | 2e-3
)---"
BUNDLES <- c(
  POLR = "coef zeta polr_table loglik classes type2 profile layout",
  ZEROS = "coef errors loglik aic pearson layout",
  BETA = "coef errors loglik pseudo pearson",
  LMER = "lmer_table lmer_sd loglik fitted population singular",
  TMB = "tmb_sd tmb_loglik",
  GAM = "edf smooths statistic parametric fitted gam_se gam_fit gam_aic",
  SMOOTH = "criterion smooth_df smooth_p gam_scale")
templates <- list()
for (line in strsplit(trimws(CHECKS), "\n")[[1]]) {
  x <- trimws(strsplit(line, " | ", fixed = TRUE)[[1]])
  templates[[x[1]]] <- list(r = x[2], py = x[3], rtol = as.numeric(x[4]))
}

# One model, as R and Python text. `checks` lists keys and bundles. Each named argument in `...`
# is a check with its argument: text, or c(R, Python) for `means`, `means_df`, `margins`, `gam_new` and `value`.
case <- function(name, group, data, r, py, checks = "", ...) {
  env <- list2env(list(d = set$data[[data]]), parent = globalenv())
  assign("d", env$d, globalenv())  # some verbs look for the data from the top
  env$fit <- run(r, env)
  for (k in names(BUNDLES)) checks <- sub(k, BUNDLES[[k]], checks)
  keys <- strsplit(checks, " +")[[1]]
  todo <- c(setNames(as.list(rep("", length(keys))), keys), list(...))
  lines <- mapply(function(key, arg) {
    check <- templates[[key]] %||% stop("no check named ", key)
    python <- gsub("@", arg[1], gsub("@@", arg[length(arg)], check$py, fixed = TRUE), fixed = TRUE)
    result <- run(gsub("@", arg[1], check$r, fixed = TRUE), env)
    json(list(group = group, python = python, rtol = check$rtol, expect = expectation(result)))
  }, names(todo), todo)
  head <- sub("}$", "", json(list(name = name, data = data, python = py)))
  stopifnot(is.null(set$cases[[name]]))
  set$cases[[name]] <- sprintf('%s,"checks":[\n  %s\n]}', head, paste(lines, collapse = ",\n  "))
}

write_set(here)
