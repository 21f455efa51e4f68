# R entrants. Usage: Rscript entrants.R ENTRANT FOLDER. Prints one line of JSON.
args <- commandArgs(TRUE)
w <- jsonlite::fromJSON(file.path(args[2], "workload.json"))
d <- as.data.frame(lapply(setNames(nm = names(w$columns)), function(name) {
  x <- readBin(file.path(args[2], name), "double", w$rows)
  labels <- w$columns[[name]]
  if (length(labels)) structure(as.integer(x) + 1L, levels = labels, class = "factor") else x
}))
if (w$storage == "text") for (name in grep("^f", names(d))) d[[name]] <- as.character(d[[name]])
library(splines)
offset <- if (w$exposure) " + offset(log_exposure)" else ""
f <- as.formula(paste0(w$formula, offset))
family <- switch(w$family, gamma = Gamma("log"), inverse.gaussian = inverse.gaussian("log"),
                 tweedie = statmod::tweedie(1.5, 0), binomial = binomial(w$link %||% "logit"),
                 negbin = , multinomial = NULL, get(w$family)())
used <- function() if (w$subset) d[d$w > 1, ] else if (w$missing) d[!is.na(d$x1), ] else d
prior <- if (w$weighted) d$w
x0 <- function(fit) as.numeric(unlist(lapply(coef(summary(fit))["x0", 1:2], as.character)))
too_wide <- sum(lengths(w$columns)) > 500  # the dense model matrix and its copies exceed 24 GiB

job <- switch(args[1],
  R = if (too_wide || w$firth) NULL else switch(w$family,
    negbin = function() x0(MASS::glm.nb(f, d)),
    multinomial = function() {
      s <- summary(nnet::multinom(f, d, trace = FALSE, maxit = 1000))
      c(s$coefficients["b", "x0"], s$standard.errors["b", "x0"])
    },
    function() x0(glm(f, family, used(), weights = prior))),
  speedglm = if (!is.null(family) && !w$firth) function() x0(speedglm::speedglm(f, used(), family, weights = prior, sparse = too_wide)),
  fastglm = if (!too_wide && w$family != "multinomial") function() {
    d <- used()
    x <- model.matrix(f, d)
    fit <- if (w$family == "negbin") fastglm::fastglm_nb(x, d$y, method = 2)
      else fastglm::fastglm(x, d$y, family, weights = prior, offset = d$log_exposure, method = 2, firth = w$firth)
    c(fit$coefficients[2], fit$se[2])
  },
  # fixest absorbs the factors, so it reports no coefficients for them: a smaller job.
  fixest = if (w$family != "multinomial" && !(nzchar(w$extra) || w$weighted || w$subset || w$firth)) {
    fixest::setFixest_nthreads(parallel::detectCores())
    absorbed <- as.formula(sub(" + f0", " | f0", w$formula, fixed = TRUE))
    function() {
      fit <- switch(w$family,
        gaussian = fixest::feols(absorbed, d, vcov = "iid"),
        negbin = fixest::fenegbin(absorbed, d, vcov = "iid"),
        if (w$exposure) fixest::feglm(absorbed, d, family, offset = ~log_exposure, vcov = "iid")
        else fixest::feglm(absorbed, d, family, vcov = "iid"))
      c(coef(fit)[["x0"]], fixest::se(fit)[["x0"]])
    }
  })

if (is.null(job)) { cat("null\n"); quit() }
seconds <- c()
while (length(seconds) < 2 || (length(seconds) < 200 && sum(seconds[-1]) < 2)) {
  if (w$rows > 50000) gc()
  start <- Sys.time()
  answer <- job()
  seconds <- c(seconds, as.numeric(Sys.time() - start, units = "secs"))
}
cat(jsonlite::toJSON(list(seconds = min(seconds), answer = unname(answer)), digits = NA, auto_unbox = TRUE), "\n")
