# R's coefficients for formulas as real scripts write them. From the project's root:
#   Rscript tests/reference/formulas.R
# Each formula is the same text in R and in rglm. `tests/formula/test_r_formulas.py` has the same variables.
library(splines)
d <- mtcars
d$name <- rownames(d)
d$make <- factor(sub(" .*", "", d$name))
d$size <- factor(d$cyl, labels = c("small", "medium", "large"))
d$day <- as.Date("2021-01-04") + d$hp
d$gappy <- ifelse(d$qsec > 19, NA, d$gear)
X <- unname(as.matrix(d[c("wt", "hp", "qsec")]))
first <- lm(mpg ~ wt, d)
counts <- glm(carb ~ wt, poisson, d)
partial <- lm(mpg ~ gappy, d, na.action = na.exclude)
rates <- c(large = 3, medium = 1.5, small = 2)
left_out <- c(3, 20, 31)
column <- "hp"
others <- c(100, 150, 335, 62, 93)

case <- function(formula, subset = NULL, weights = NULL) {
  call <- as.call(c(quote(lm), str2lang(formula), data = quote(d), lapply(c(subset = subset, weights = weights), str2lang)))
  fit <- suppressWarnings(eval(call, globalenv()))
  list(formula = formula, subset = subset, weights = weights, names = I(names(coef(fit))), coef = I(unname(coef(fit))), nobs = nobs(fit))
}
cases <- c(
  lapply(c(
    'd[["mpg"]] ~ d[["wt"]]', 'd[, 1] ~ d[, "wt"] + d[[4]]', "mpg ~ d[[column]] + d[, column]:wt",
    "mpg ~ as.matrix(d[, 5:7])", 'mpg ~ as.matrix(d[, c("wt", "hp")])', "mpg ~ X[, 1] + X[, -1]",
    "mpg ~ poly(wt, 2)[, 2]", "mpg[-1] ~ mpg[-32] + size[-1]", "mpg[am == 1] ~ wt[am == 1]",
    'd[d$am == 1, "mpg"] ~ X[d$am == 1, 2]', "mpg[c(TRUE, FALSE)] ~ wt[1:16]", "diff(mpg) ~ diff(wt)",
    "mpg ~ I(wt - wt[1])", "mpg ~ c(5, 1, 2)[size]", "mpg ~ rates[as.character(size)]", 'mpg ~ I(wt * rates["small"])',
    "mpg ~ C(ordered(gear), , 1)", "mpg ~ ns(wt, , 3)", "mpg ~ cut(hp, c(52, 100, 400), , TRUE)",
    "mpg ~ paste(size, am)", 'mpg ~ paste(am, vs, "x", sep = "-")', "mpg ~ paste0(gappy, am)",
    "mpg ~ addNA(gappy)", "mpg ~ addNA(factor(gappy > 3))", "mpg ~ addNA(size, ifany = TRUE)",
    "mpg ~ factor(gappy, exclude = NULL)", "mpg ~ factor(gear, exclude = 5)", 'mpg ~ factor(size, exclude = "small")',
    "mpg ~ factor(gappy, exclude = c(4, NA))", "mpg ~ factor(gappy, exclude = 4)",
    'mpg ~ factor(gappy, labels = c("a", "b", "c", "none"), exclude = NULL)',
    "mpg ~ unclass(size)", "mpg ~ unclass(day)", "mpg ~ rep(1:4, 8)", 'mpg ~ rep(c("b", "a"), each = 16)',
    "mpg ~ rep(1:3, c(10, 2, 20))", "mpg ~ rep(1:5, length.out = 32)", 'mpg ~ gl(2, 4, 32, c("u", "v"))',
    "mpg ~ I(wt/diff(range(wt)))", "mpg ~ ns(wt, 3, Boundary.knots = range(wt) + c(-1, 1))", "mpg ~ I(hp/IQR(hp))",
    "mpg ~ I(hp - range(others)[2])", "mpg ~ I(hp %in% others)", "mpg ~ I(wt * length(wt))",
    "mpg ~ substr(size, 1, 1)", "mpg ~ I(substring(name, 2, 3) == \"er\") + nchar(name)", "mpg ~ toupper(size)",
    'mpg ~ grepl("^M", name)', 'mpg ~ grepl("[[:digit:]]", name)', 'mpg ~ grepl("\\\\d{3}", name)',
    'mpg ~ grepl("merc", make, ignore.case = TRUE)', 'mpg ~ grepl("-", name, fixed = TRUE)',
    "mpg ~ weekdays(day)", "mpg ~ months(day, TRUE)", "mpg ~ I(day %in% c(as.Date(\"2021-04-24\"), max(day)))",
    "log(residuals(first)^2) ~ hp", "mpg ~ fitted(counts) + resid(first):hp", 'mpg ~ residuals(counts, type = "pearson")',
    "mpg ~ counts$residuals + first$fitted.values", "mpg ~ predict(counts)", "hp ~ residuals(partial)",
    'mpg ~ I(size %in% "small")', "mpg ~ scale(wt)[, 1]", "mpg ~ I(wt/max(wt, drat)) + I(hp - min(0, -hp))",
    "mpg ~ ordered(gappy, exclude = NULL)", "mpg ~ rep(1:3, len = 32)", "mpg ~ cut(wt, seq(1, 6, length = 3))",
    'mpg ~ I(substr(name, nchar(name), nchar(name)) == "0")', "mpg ~ months(day + 30)", 'mpg ~ I(day - 10 > "2021-06-01")',
    "mpg ~ I(hp * coef(first)[2])", "mpg ~ bs(hp, knots = c(150, 335))", "mpg ~ bs(hp, knots = c(52, 150))",
    "mpg ~ bs(hp, knots = c(335, 335), degree = 2)", "mpg ~ ns(hp, knots = c(52, 150))"
  ), case),
  lapply(c("-c(6, 16)", "1:20", "-1", "-(1:5)", "c(1:30, 1, 1, 2)", "-left_out", "which(wt < 4)", "-which(wt > 5)", "1:nrow(d) != 3",
           "abs(residuals(first)) < 4", "rep(c(TRUE, FALSE), 16)"), \(subset) case("mpg ~ wt", subset)),
  lapply(c("1/fitted(first)^2", "1/abs(first$residuals)", "c(1, 2, 3)[size]"), \(w) case("mpg ~ wt", NULL, w))
)
lines <- vapply(cases, \(x) jsonlite::toJSON(x, auto_unbox = TRUE, digits = 10, null = "null", na = "null"), "")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "tests/reference/formulas.json")
cat(length(cases), "results of", R.version.string, "\n")
