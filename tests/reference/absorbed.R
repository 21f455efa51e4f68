# fixest's results for absorbed factors. From the project's root:
#   Rscript tests/reference/absorbed.R
# The data are Eurostat's, as Laurent Bergé's package fixest has them.
library(fixest)
setFixest_notes(FALSE)
data(trade)
write.csv(trade, xzfile("tests/reference/trade.csv.xz", compression = 9), row.names = FALSE)

# With these, fixest's corrections are those of the fit written out.
counted <- ssc(K.fixef = "full", K.exact = TRUE, G.df = "conventional")
plain <- ssc(K.adj = FALSE, G.df = "conventional")
case <- function(family, formula) {
  f <- as.formula(formula)
  fit <- switch(family,
    lm = feols(f, trade, fixef.tol = 1e-11),
    negbin = fenegbin(f, trade, fixef.tol = 1e-7),
    feglm(f, trade, switch(family, gamma = Gamma("log"), family), fixef.tol = 1e-9, glm.tol = 1e-12,
          glm.iter = 60))
  own <- if (family == "lm") counted else plain
  slopes <- setdiff(names(coef(fit)), ".theta")
  errors <- function(vcov) I(unname(se(fit, vcov = vcov, ssc = own)[slopes]))
  result <- list(family = family, formula = formula, nobs = nobs(fit), names = I(slopes),
                 estimates = I(unname(coef(fit)[slopes])), first = unname(head(fitted(fit))))
  if (family == "negbin") return(c(result, theta = unname(fit$theta), loglik = c(logLik(fit))))
  if (family %in% c("lm", "poisson")) result$errors <- errors("iid")
  if (family %in% c("lm", "poisson")) result$clustered <- errors(~ Origin + Product)
  if (family == "lm") result$within <- unname(r2(fit, "wr2"))
  if (!grepl("^", formula, fixed = TRUE)) result$years <- unname(diff(fixef(fit, fixef.tol = 1e-11)$Year))
  c(result, deviance = deviance(fit))
}
cases <- list(
  case("poisson", "Euros ~ log(dist_km) | Origin + Destination + Product + Year"),
  case("poisson", "Euros ~ log(dist_km) | Origin^Year + Destination^Year + Product"),
  case("poisson", "Euros ~ log(dist_km):I(Year - 2007) | Origin^Year + Destination^Year + Origin^Destination"),
  case("lm", "log(Euros) ~ log(dist_km) + I(dist_km/1000) | Origin + Destination + Product + Year"),
  case("lm", "log(Euros) ~ log(dist_km) | Origin^Year + Destination^Year"),
  # Here the factors together separate some rows, which fixest keeps.
  case("binomial", "I(Euros > 1e7) ~ log(dist_km) | Origin^Product + Destination^Product"),
  case("gamma", "Euros ~ log(dist_km) | Origin + Destination + Year"),
  case("negbin", "round(Euros/1e6) ~ log(dist_km) | Origin + Destination + Product"))
jsonlite::write_json(list(versions = c(R.version.string, format(packageVersion("fixest"))), cases = cases),
                     "tests/reference/absorbed.json", digits = I(12), auto_unbox = TRUE, pretty = TRUE)
