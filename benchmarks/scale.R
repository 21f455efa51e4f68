# Times biglm::bigglm on the frame that scale.py exports: Rscript scale.R FOLDER. Prints JSON.
# The frame is already in memory, so this leaves out the reading that rglm's time includes.
folder <- commandArgs(TRUE)[1]
w <- jsonlite::fromJSON(file.path(folder, "workload.json"))
d <- as.data.frame(lapply(setNames(nm = names(w$columns)), function(name) {
  x <- readBin(file.path(folder, name), "double", w$rows)
  if (length(w$columns[[name]])) structure(as.integer(x) + 1L, levels = w$columns[[name]], class = "factor") else x
}))
f <- as.formula(paste(w$formula, "+ offset(log_exposure)"))
seconds <- system.time(fit <- biglm::bigglm(f, d, poisson(), chunksize = 1e5, maxit = 25))[["elapsed"]]
cat(jsonlite::toJSON(list(seconds = seconds, x0 = coef(fit)[["x0"]]), digits = NA, auto_unbox = TRUE), "\n")
