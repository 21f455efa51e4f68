# Writes the bundled datasets. From the project's root: Rscript tests/reference/datasets.R
index <- list()
# As each package's DESCRIPTION has it. R's own packages have R's licence.
licences <- c(AER = "GPL-2 or GPL-3", MASS = "GPL-2 or GPL-3", datasets = "GPL-2 or GPL-3",
              carData = "GPL-2 or later", faraway = "GPL, any version", lme4 = "GPL-2 or later")
bundle <- function(package, name, about, authors, change = identity, index_name = NULL, from = name) {
  found <- new.env()
  data(list = from, package = package, envir = found)
  d <- change(found[[from]])
  factors <- lapply(Filter(is.factor, d), \(x) list(levels = I(levels(x)), ordered = is.ordered(x)))
  if (!is.null(index_name)) d <- cbind(setNames(data.frame(rownames(d)), index_name), d)
  write.csv(d, file.path("rglm/datasets", paste0(name, ".csv")), row.names = FALSE, quote = FALSE)
  index[[name]] <<- c(
    list(credit = sprintf("%s. %s; from R's package %s (licence: %s).", about, authors, package, licences[[package]]),
         factors = factors),
    if (!is.null(index_name)) list(index = index_name))
}

# In R a contrasts attribute makes "average" the baseline. Here the order of the levels does.
bundle("AER", "NMES1988", "Doctor visits by 4,406 older Americans", "Deb and Trivedi (1997)",
       \(d) transform(d, health = factor(health, c("average", "poor", "excellent"))))
bundle("AER", "MurderRates", "Murder rates and executions in 44 US states", "McManus (1985)")
bundle("AER", "Fatalities", "Traffic deaths in 48 US states, 1982 to 1988", "Ruhm (1996)",
       \(d) d[c("state", "year", "fatal", "pop", "beertax", "drinkage", "unemp", "income")])
bundle("datasets", "mtcars", "Fuel use and design of 32 cars", "Henderson and Velleman (1981)", index_name = "model")
bundle("datasets", "warpbreaks", "Breaks in yarn during weaving", "Tippett (1950)")
bundle("datasets", "ToothGrowth", "Tooth growth in guinea pigs given vitamin C", "Crampton (1947)")
bundle("datasets", "airquality", "Daily ozone and weather in New York, May to September 1973",
       "Chambers, Cleveland, Kleiner and Tukey (1983)")
bundle("MASS", "mcycle", "Acceleration of the head in a simulated motorcycle crash", "Silverman (1985)")
bundle("MASS", "Pima", "Diabetes in 532 Pima women, in a training and a test sample", "Smith and others (1988)",
       \(d) rbind(cbind(d, sample = "train"), cbind(MASS::Pima.te, sample = "test")), from = "Pima.tr")
bundle("MASS", "birthwt", "Low birth weight and its risk factors", "Hosmer and Lemeshow (1989)",
       \(d) transform(d, race = factor(race, labels = c("white", "black", "other"))))
bundle("MASS", "housing", "Satisfaction with housing in Copenhagen", "Madsen (1976)")
bundle("MASS", "Insurance", "Car insurance claims and policyholders", "Baxter, Coutts and Ross (1980)")
bundle("MASS", "menarche", "Age at menarche in Warsaw", "Milicer and Szczotka (1966)")
bundle("MASS", "quine", "Days absent from school in New South Wales", "Aitkin (1978)")
bundle("MASS", "epil", "Seizures of 59 people with epilepsy, at four visits of a trial", "Thall and Vail (1990)")
bundle("lme4", "cbpp", "Pleuropneumonia in 15 herds of Ethiopian cattle", "Lesnoff and others (2004)")
bundle("lme4", "sleepstudy", "Reaction times of 18 people over ten days of little sleep", "Belenky and others (2003)")
bundle("carData", "Womenlf", "Canadian women's work outside the home",
       "Institute for Social Research, York University (1977)")
bundle("faraway", "motorins", "Swedish motor insurance payments in 1977", "Hallin and Ingenbleek (1983)",
       \(d) d[names(d) != "perd"])
writeLines(jsonlite::toJSON(index, auto_unbox = TRUE, pretty = TRUE), "rglm/datasets/index.json")
