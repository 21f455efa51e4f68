# R's results for the models and verbs beyond plain GLMs. From the project's root:
#   Rscript tests/extensions/generate.R
# models.R calls dataset() and case(). The output has the form of ../conformance.
here <- "tests/extensions"
source("tests/conformance/generate.R")
suppressWarnings(suppressPackageStartupMessages({ library(pscl); library(betareg); library(marginaleffects); library(lmtest) }))

# R's optimisers stop early by default, so models.R calls these.
Polr <- function(...) tightened(match.call(), quote(MASS::polr), Hess = TRUE, control = list(reltol = 1e-15, maxit = 5000))
Hurdle <- function(...) tightened(match.call(), quote(pscl::hurdle), reltol = 1e-15)
Zeroinfl <- function(...) tightened(match.call(), quote(pscl::zeroinfl), reltol = 1e-15)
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
layout <- function(x) {  # the line about R's optimiser is not asked of rglm
  text <- capture.output(print(x))
  structure(paste(text[!grepl("^Number of iterations", text)], collapse = "\n"), class = "layout")
}
plain_expectation <- expectation
expectation <- function(x) if (inherits(x, "layout")) list(layout = unclass(x)) else plain_expectation(x)

# key | R | Python | rtol. `@` is the check's argument, and `@@` the same in Python.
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
means       | numbers(@)                                  | (@@).select_dtypes('number').drop(columns='df').to_numpy() | 2e-3
margins     | by_size(@)                                  | (@@).sort_values('estimate')[['estimate', 'std_error']].to_numpy() | 3e-3
value       | @                                           | @@                                             | 2e-3
)---"
BUNDLES <- c(
  POLR = "coef zeta polr_table loglik classes type2 profile layout",
  ZEROS = "coef errors loglik aic pearson layout",
  BETA = "coef errors loglik pseudo pearson")
templates <- list()
for (line in strsplit(trimws(CHECKS), "\n")[[1]]) {
  x <- trimws(strsplit(line, " | ", fixed = TRUE)[[1]])
  templates[[x[1]]] <- list(r = x[2], py = x[3], rtol = as.numeric(x[4]))
}

# One model, as R and Python text. `checks` lists keys and bundles. Each named argument in `...`
# is a check with its argument: text, or c(R, Python) for `means`, `margins` and `value`.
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
