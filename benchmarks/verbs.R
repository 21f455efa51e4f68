# Times R's verbs for verbs.py: Rscript verbs.R DATA.csv VERBS.json. Prints one line of JSON.
suppressPackageStartupMessages({ library(car); library(sandwich); library(emmeans); library(marginaleffects); library(lmtest) })
args <- commandArgs(TRUE)
d <- read.csv(args[1], stringsAsFactors = TRUE)
fit <- glm(y ~ x0 + x1 + x2 + f0 + f1, poisson, d)
small <- update(fit, . ~ . - f1)
resample <- d[sample(nrow(d), replace = TRUE), ]  # one turn of a bootstrap
linear <- lm(formula(fit), d)
binary <- update(fit, I(y > 0) ~ ., family = binomial)
validated <- function(fit, d) {  # the AUC, Brier score and calibration that performance() gives
  eta <- predict(fit, d)
  y <- as.numeric(d$y > 0)
  list(pROC::ci.auc(y, eta, quiet = TRUE), mean((y - plogis(eta))^2),
       glm(y ~ offset(eta), binomial), glm(y ~ eta, binomial))
}
seconds <- lapply(jsonlite::read_json(args[2]), function(code) {
  job <- str2lang(code)
  times <- c()
  while (length(times) < 100 && sum(times) < 1) {
    start <- Sys.time()
    suppressMessages(eval(job))
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  min(times)
})
cat(jsonlite::toJSON(seconds, digits = NA, auto_unbox = TRUE), "\n")
