# Times each job in the JSON file args[2], and prints the seconds as JSON.
seconds <- sapply(jsonlite::read_json(args[2]), function(code) {
  job <- str2lang(code)
  times <- c()
  while (length(times) < 100 && sum(times) < 1) {
    start <- Sys.time()
    suppressMessages(suppressWarnings(eval(job, globalenv())))
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  min(times)
})
cat(jsonlite::toJSON(seconds, digits = NA), "\n")
