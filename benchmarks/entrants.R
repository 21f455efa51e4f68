# R entrants. For each line of JSON that race.py sends, this prints one with the result.
library(splines)
fixest::setFixest_nthreads(parallel::detectCores())

read_frame <- function(w, folder) {
  d <- as.data.frame(lapply(setNames(nm = names(w$columns)), function(name) {
    x <- readBin(file.path(folder, name), "double", w$rows)
    labels <- w$columns[[name]]
    if (length(labels)) structure(as.integer(x) + 1L, levels = labels, class = "factor") else x
  }))
  if (w$storage == "text") for (name in grep("^f", names(d))) d[[name]] <- as.character(d[[name]])
  d
}

# The estimate of x0 and its standard error.
first <- function(fit, estimates = coef(fit), covariance = vcov(fit), name = "x0") {
  c(estimates[[name]], sqrt(covariance[name, name]))
}

# fixest refuses a NULL offset, so its arguments come as a list.
absorbing <- function(name, family, given, where) {
  fitter <- switch(name, gaussian = fixest::feols, negbin = fixest::fenegbin, fixest::feglm)
  if (identical(fitter, fixest::feglm)) given$family <- family
  do.call(fitter, c(given, vcov = "iid"), envir = where)
}

glm_job <- function(entrant, w, d) {
  offset <- if (w$exposure) " + offset(log_exposure)" else ""
  f <- as.formula(paste0(w$formula, offset))
  family <- switch(w$family, gamma = Gamma("log"), inverse.gaussian = inverse.gaussian("log"),
                   tweedie = statmod::tweedie(1.5, 0), binomial = binomial(w$link %||% "logit"),
                   negbin = , multinomial = NULL, get(w$family)())
  used <- function() if (w$subset) d[d$w > 1, ] else if (w$missing) d[!is.na(d$x1), ] else d
  prior <- if (w$weighted) d$w
  x0 <- function(fit) as.numeric(unlist(lapply(coef(summary(fit))["x0", 1:2], as.character)))
  too_wide <- sum(lengths(w$columns)) > 500  # the dense model matrix and its copies exceed 24 GiB

  switch(entrant,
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
      fit <- if (w$family == "negbin") fastglm::fastglm_nb(x, d$y, offset = d$log_exposure, method = 2)
        else fastglm::fastglm(x, d$y, family, weights = prior, offset = d$log_exposure, method = 2, firth = w$firth)
      c(fit$coefficients[2], fit$se[2])
    },
    # fixest absorbs the factors, so it reports no coefficients for them: a smaller job.
    fixest = if (w$family != "multinomial" && !w$firth) {
      absorbed <- as.formula(w$absorbed_formula)
      function() {
        d <- used()
        given <- Filter(length, list(absorbed, quote(d), weights = prior, offset = d$log_exposure))
        first(absorbing(w$family, family, given, environment()))
      }
    })
}

# The rivals of models.py.
model_job <- function(entrant, w, d) {
  f <- as.formula(w$formula)
  if (w$kind == "polr") d$y <- as.ordered(d$y)
  function() switch(entrant,
    clm = first(ordinal::clm(f, data = d)),
    polr = first(MASS::polr(f, d, Hess = TRUE)),
    pscl = first(pscl::zeroinfl(f, d, dist = w$family), name = "count_x0"),
    betareg = first(betareg::betareg(f, d)),
    lme4 = {
      fit <- if (w$kind == "lmer") lme4::lmer(f, d) else lme4::glmer(f, d, w$family)
      first(fit, lme4::fixef(fit))
    },
    glmmTMB = {
      fit <- glmmTMB::glmmTMB(f, d, w$family)
      first(fit, glmmTMB::fixef(fit)$cond, vcov(fit)$cond)
    },
    gam = first(mgcv::gam(f, w$family, d, method = "REML")),
    bam = first(mgcv::bam(f, w$family, d, discrete = TRUE, nthreads = parallel::detectCores())),
    fixest = first(absorbing(w$family, w$family, list(f, quote(d)), environment())),
    glmnet = {
      build <- if (sum(unlist(w$levels)) > 100) Matrix::sparse.model.matrix else model.matrix
      lambda <- exp(seq(log(0.1), log(0.0005), length.out = 40))
      path <- glmnet::glmnet(build(f, d)[, -1], d$y, w$family, lambda = lambda)
      c(path$beta["x0", ncol(path$beta)], w$rows^-0.5)
    })
}

# It repeats a job by the same rule as `best_time` in race.py.
answer <- function(request) {
  w <- jsonlite::fromJSON(file.path(request$folder, "workload.json"))
  d <- read_frame(w, request$folder)
  job <- (if (is.null(w$kind)) glm_job else model_job)(request$entrant, w, d)
  if (is.null(job)) return(NULL)
  seconds <- c()
  while (length(seconds) < 2 || (length(seconds) < 200 && sum(seconds[-1]) < request$budget)) {
    if (w$rows > 50000) gc()
    start <- Sys.time()
    found <- job()
    seconds <- c(seconds, as.numeric(Sys.time() - start, units = "secs"))
    if (seconds[1] > request$hopeless) break
  }
  list(seconds = min(seconds), answer = unname(found))
}

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  result <- tryCatch(answer(jsonlite::fromJSON(line)), error = function(e) list(error = conditionMessage(e)))
  cat("\nresult", jsonlite::toJSON(result, digits = NA, auto_unbox = TRUE, null = "null"), "\n")
  flush(stdout())
}
