# R's results for the models and verbs beyond plain GLMs. From the project's root:
#   Rscript tests/extensions/generate.R
# models.R calls dataset() and case(). The output has the form of ../conformance.
here <- "tests/extensions"
source("tests/conformance/generate.R")
suppressWarnings(suppressPackageStartupMessages({ library(marginaleffects); library(lmtest) }))

errors <- function(v) I(unname(sqrt(diag(as.matrix(v)))))
bare <- function(x) if (is.null(dim(x))) I(unname(c(x))) else unname(as.matrix(x))
numbers <- function(x) { x <- as.data.frame(as.list(summary(x))); unname(as.matrix(Filter(is.numeric, x[names(x) != "df"]))) }
by_size <- function(x) unname(as.matrix(as.data.frame(x)[order(x$estimate), c("estimate", "std.error")]))

# key | R | Python | rtol. `@` is the check's argument, and `@@` the same in Python.
CHECKS <- r"---(
means       | numbers(@)                                  | (@@).select_dtypes('number').drop(columns='df').to_numpy() | 2e-3
margins     | by_size(@)                                  | (@@).sort_values('estimate')[['estimate', 'std_error']].to_numpy() | 3e-3
value       | @                                           | @@                                             | 2e-3
)---"
BUNDLES <- c()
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
