# Fits the models that random_fits.py lists: Rscript random_fits.R FOLDER
suppressPackageStartupMessages(library(splines))
options(width = 80)
icuSetCollate(locale = "en_US")
folder <- commandArgs(TRUE)[1]
shown <- function(x) tryCatch(paste(capture.output(print(x)), collapse = "\n"), error = \(e) NULL)
results <- lapply(jsonlite::read_json(file.path(folder, "cases.json")), function(case) {
  d <- read.csv(file.path(folder, case$data), na.strings = "")
  d$o <- factor(d$o, c("low", "mid", "high", "top"), ordered = TRUE)
  warned <- character()
  withCallingHandlers(tryCatch({
    fit <- eval(str2lang(case$r))
    list(names = I(as.character(names(coef(fit)))), coef = I(unname(coef(fit))), warned = I(warned),
         summary = shown(summary(fit)), print = shown(fit), anova = shown(anova(fit)),
         drop1 = shown(drop1(fit, test = case$test)))
  }, error = \(e) list(error = conditionMessage(e))),
  warning = function(w) { warned <<- c(warned, conditionMessage(w)); invokeRestart("muffleWarning") })
})
jsonlite::write_json(results, file.path(folder, "results.json"), auto_unbox = TRUE, digits = NA, na = "null", null = "null")
