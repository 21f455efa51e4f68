# R's shares of variance, inflation factors and leverages for mixed models. From the project's root:
#   Rscript tests/reference/mixed_measures.R
suppressPackageStartupMessages({ library(lme4); library(glmmTMB); library(ordinal); library(performance) })
bundled <- function(name) read.csv(file.path("rglm/datasets", paste0(name, ".csv")))
sleep <- transform(bundled("sleepstudy"), Subject = factor(Subject), w = 1 + Days %% 3,
                   grade = ordered(findInterval(Reaction, c(260, 300, 340))), slow = 1 * (Reaction > 300))
cbpp <- transform(bundled("cbpp"), row = seq_along(herd))
epil <- bundled("epil")
tight <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
cases <- "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"
fits <- list(
  slopes = lmer(Reaction ~ Days + (Days | Subject), sleep, control = tight),
  weighted = lmer(Reaction ~ Days + (1 | Subject), sleep, weights = w, control = tight),
  crossed = lmer(log(y + 1) ~ lbase + trt + lage + (1 | subject) + (1 | period), epil, control = tight),
  probit = glmmTMB(slow ~ Days + (1 | Subject), sleep, binomial("probit")),
  trials = glmmTMB(as.formula(cases), cbpp, binomial),
  level_per_row = glmmTMB(as.formula(paste(cases, "+ (1 | row)")), cbpp, binomial),
  poisson = glmmTMB(y ~ lbase * trt + lage + (1 | subject), epil, poisson),
  sqrt = glmmTMB(y ~ lbase + (1 | subject), epil, poisson("sqrt")),
  negbin = glmmTMB(y ~ lbase + (1 | subject), epil, nbinom2),
  gamma = glmmTMB(I(y + 1) ~ lbase + (1 | subject), epil, Gamma("log")),
  ordinal = clmm(grade ~ Days + (1 | Subject), data = sleep)
)
shares <- function(fit) {
  r2 <- r2_nakagawa(fit)
  unname(c(icc(fit)$ICC_adjusted, r2$R2_marginal, r2$R2_conditional))
}
results <- list(
  versions = c(R.version.string, paste("performance", packageVersion("performance"))),
  shares = lapply(fits, shares),
  vif = list(
    crossed = unname(car::vif(fits$crossed)),
    poisson = unname(diag(solve(cov2cor(vcov(fits$poisson)$cond[-1, -1]))))
  ),
  hat = lapply(fits[c("slopes", "weighted", "crossed")], function(fit) unname(hatvalues(fit)))
)
writeLines(jsonlite::toJSON(results, digits = 7), "tests/reference/mixed_measures.json")
