# Run by net.py, with the data's file, the family, alpha, and 1 to cross-validate.
suppressPackageStartupMessages(library(glmnet))
args <- commandArgs(trailingOnly = TRUE)
d <- read.csv(args[1], stringsAsFactors = TRUE)
is_factor <- vapply(d, is.factor, TRUE)
build <- if (max(vapply(d, nlevels, 1)) > 100) sparse.model.matrix else model.matrix
x <- if (any(is_factor)) build(y ~ ., d)[, -1] else as.matrix(d[-1])
fitter <- if (args[4] == "1") function(...) cv.glmnet(...)$glmnet.fit else glmnet
invisible(glmnet(x[1:50, 1:3], rnorm(50)))  # the first call loads code
seconds <- system.time(fit <- fitter(x, d$y, family = args[2], alpha = as.numeric(args[3])))[["elapsed"]]
cat(seconds, length(fit$lambda), tail(fit$dev.ratio, 1))
