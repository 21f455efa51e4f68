# R's results for the verbs of mixed models, on unbalanced data. From the project's root:
#   Rscript tests/reference/mixed_verbs.R
suppressPackageStartupMessages({
  library(lmerTest); library(glmmTMB); library(ordinal); library(emmeans); library(marginaleffects)
})
options(marginaleffects_safe = FALSE)
emm_options(lmer.df = "satterthwaite", msg.interaction = FALSE)
set.seed(15)
n <- 200
d <- data.frame(
  g = sprintf("g%02d", sample(20, n, TRUE)), h = paste0("h", sample(7, n, TRUE)),
  f = sample(c("a", "b", "c"), n, TRUE, 3:1), x = round(rnorm(n), 2), z = round(runif(n, 1, 3), 2),
  w = sample(3, n, TRUE)
)
id <- as.integer(factor(d$g))
d$top <- paste0("t", (id - 1) %/% 4)
d$arm <- c("p", "q", "r")[id %% 3 + 1]
eta <- with(d, 0.4 * x + 0.3 * (f == "b") + rnorm(20, 0, 0.6)[id] + rnorm(20, 0, 0.4)[id] * x +
  rnorm(7, 0, 0.4)[factor(h)] + rnorm(5, 0, 0.5)[factor(top)])
d$y <- round(3 + eta + rnorm(20, 0, 0.5)[id] * (d$z - 2) + rnorm(n, 0, 0.6), 3)
d$count <- rpois(n, exp(0.5 + eta))
d$spread <- rnbinom(n, 2, mu = exp(0.7 + eta))
d$inflated <- rpois(n, exp(1.2 + eta)) * rbinom(n, 1, 0.7)
d$share <- round(rbeta(n, 12 * plogis(eta), 12 * plogis(-eta)), 4) * 0.998 + 0.001
d$grade <- findInterval(1.5 * eta + rlogis(n), c(-1, 0.3, 1.5))
d$x2 <- 2 * d$x

exact <- lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10))
linear <- function(formula, ...) {
  do.call("lmer", list(as.formula(formula), quote(d), control = quote(exact), ...))
}
plain <- function(x, columns = TRUE) unname(as.matrix(as.data.frame(x)[columns]))
margin <- function(x) plain(x, c("estimate", "std.error"))

tables <- function(fit) lapply(1:3, function(type) {
  table <- anova(fit, type = type)
  list(rows = I(rownames(table)), values = plain(table))
})
anovas <- list(
  crossed = tables(linear("y ~ f * arm + x + (x | g)")),
  slopes = tables(linear("y ~ f * x + arm + (1 | g) + (1 | h)")),
  weights = tables(linear("y ~ f * arm + (1 | g)", weights = d$w)),
  ml = tables(linear("y ~ poly(x, 2) + arm + (1 | top/g)", REML = FALSE)),
  origin = tables(linear("y ~ 0 + arm + x + (1 | g)")),
  aliased = tables(linear("y ~ x + x2 + arm + (1 | g)")),
  empty = tables(linear("y ~ f * arm + (1 | g)", subset = !(d$f == "c" & d$arm == "r")))
)

fit <- linear("y ~ f + arm + x + (x + z | g)")
means <- emmeans(fit, "arm")
adjusted <- sapply(c("none", "tukey", "sidak", "bonferroni", "scheffe", "holm"), function(adjust) {
  plain(summary(pairs(means), infer = TRUE, adjust = adjust), -1)
}, simplify = FALSE)
joint <- contest(fit, rbind(c(0, 1, 0, 0, 0, 0), c(0, 0, 0, 1, -1, 0)), rhs = c(0.1, 0))
margins <- list(
  slopes = margin(avg_slopes(fit, variables = "x")),
  typical = margin(avg_slopes(fit, variables = "x", re.form = NA)),
  only_random = avg_slopes(fit, variables = "z", vcov = FALSE)$estimate,
  by_group = margin(avg_predictions(fit, by = "g")),
  comparisons = margin(avg_comparisons(fit, variables = c("f", "x")))
)

counts <- glmmTMB(count ~ f + x + (x | g), d, poisson)
count_margins <- list(
  slopes = avg_slopes(counts, variables = "x", vcov = FALSE)$estimate,
  predictions = avg_predictions(counts, variables = "f", vcov = FALSE)$estimate,
  typical = margin(avg_predictions(counts, variables = "f", re.form = NA)),
  means = plain(emmeans(counts, "f", type = "response"), -c(1, 4)),
  wald = plain(car::Anova(counts), "Chisq"),
  drop1 = plain(drop1(counts, test = "Chisq"), c("AIC", "LRT"))
)

# lme4 puts each set's parameters in the order of its Cholesky factor, so they go by name.
profiled <- function(formula) {
  ends <- suppressWarnings(confint(linear(formula), signames = FALSE, quiet = TRUE, devtol = 1e-6))
  list(formula = formula, rows = rownames(ends), values = plain(ends))
}
profiles <- lapply(
  c("y ~ x + (x | g)", "y ~ x + (1 | top/g)", "y ~ x + (1 | g) + (1 | h)", "y ~ x + (x || g)"),
  profiled
)
roots <- function(fit, parm) plain(confint(fit, parm, method = "uniroot"), 1:2)
parts <- list(
  negbin = glmmTMB(spread ~ x + (1 | g), d, nbinom2),
  zeroinfl = glmmTMB(inflated ~ x + (1 | g), d, poisson, ziformula = ~1),
  betareg = glmmTMB(share ~ x + (1 | g), d, beta_family)
)
part_profiles <- lapply(parts, function(x) rbind(roots(x, "theta_"), roots(x, 2)))
ordered <- clmm2(factor(grade) ~ x, random = factor(g), data = d, Hess = TRUE)
part_profiles$polr <- unname(confint(profile(ordered, range = c(0.2, 1.4), nSteps = 60, trace = 0)))

tests <- ranova(linear("y ~ x + (x + z | g) + (1 | h)"))
results <- list(
  version = R.version.string, data = as.list(d), anova = anovas, adjusted = adjusted,
  means = plain(means, -1), trends = plain(emtrends(linear("y ~ arm * x + (x | g)"), "arm", "x"), -1),
  joint = plain(joint, 3:6), margins = margins, counts = count_margins, profiles = profiles,
  part_profiles = part_profiles, ranova = list(rows = rownames(tests), values = plain(tests))
)
json <- jsonlite::toJSON(results, digits = 9, auto_unbox = TRUE, na = "null")
writeLines(json, "tests/reference/mixed_verbs.json")
