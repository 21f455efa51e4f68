# The results of a fit, or its error, with the warnings that it gave.
caught <- function(fit) {
  warned <- character()
  result <- tryCatch(
    withCallingHandlers(suppressMessages(fit), warning = function(w) {
      warned <<- union(warned, conditionMessage(w))
      invokeRestart("muffleWarning")
    }),
    error = function(e) list(error = conditionMessage(e)))
  c(result, list(warnings = I(warned)))
}
