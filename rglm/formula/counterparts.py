"""What to say of a function that a formula calls, and that does not exist here."""

import difflib
from collections.abc import Iterable

COLUMN = "Compute it as a column first, as with {}."
ADVICE = {
    "rcs lsp bSpline nsk cr cc": "For a natural cubic spline write ns(x, df = 4), or else bs().",
    "s te ti": "A smooth is a term of its own, in gam(). In any other model, write ns(x, df = 4).",
    "t2 lo pspline ps sx": "For a smooth, use gam() with s(x) or te(x, z).",
    "pol": "Write poly(x, 2, raw = TRUE).",
    "Error": (
        "rglm has no Error() strata. Enter the subject as a factor, as in y ~ factor(subject) + a, "
        "which tests what varies within subjects, or cluster the errors with vcov_cl()."
    ),
    "strata strat catg i cat": "To give each value a coefficient, write factor(x).",
    "cluster frailty": "Leave it out, and cluster the errors with vcov_cl(fit, 'id').",
    "Surv": "rglm has no survival models. For rates, use Poisson() with offset(log(time)).",
    "lag lead L l f shift": COLUMN.format('data["x"].shift(), within groups for a panel'),
    "d D": COLUMN.format('data["x"].diff(), within groups for a panel'),
    "cumsum cumprod cummax cummin rank": COLUMN.format("the pandas method of that name"),
    "ave tapply": COLUMN.format('data.groupby("g")["x"].transform("mean")'),
    "format strftime year month day wday yday quarter quarters julian": COLUMN.format(
        'data["day"].dt.year'
    ),
    "strptime as.POSIXct ymd dmy mdy": "Write as.Date(x), with a format if it needs one.",
    "sub gsub strsplit sprintf startsWith endsWith": COLUMN.format('data["x"].str'),
    "logit": "Write qlogis(p).",
    "expit invlogit ilogit": "Write plogis(x).",
    "ln logb": "Write log(x), or log(x, base).",
    "center centre": "Write scale(x, scale = FALSE).",
    "standardize": "Write scale(x).",
    "Q": "Put the column's name in `backticks`.",
    "Treatment Sum fct_relevel": "Write relevel(f, 'a') or C(f, contr.sum).",
    "if_else case_when recode": "Write ifelse(test, yes, no).",
    "cut2 ntile findInterval": "Write cut(x, quantile(x, 0:4/4), include.lowest = TRUE).",
    "nrow NROW": "Write length(x), for any column x.",
    "weights": "Give it as the fitter's weights= argument.",
    "residuals resid fitted predict coef": "It needs a fitted model among your variables.",
}
# R has these too. They are no slips of the finger, though some are spelled much like rglm's.
OTHERS = (
    "all any apply as.array as.vector as.data.frame besselI beta choose cor cospi cov digamma "
    "dnorm dlogis exists factorial grep is.factor is.finite is.nan is.null is.numeric "
    "is.ordered lapply lbeta levels lfactorial mad match matrix nlevels order pexp pgamma "
    "ppois prod pt qgamma qt rbind reorder rev rexp rgamma rlogis rnorm rowMeans rowSums "
    "runif sample sapply seq_along seq_len signif sinpi sort sweep table tanpi trigamma "
    "trimws unique unlist weighted.mean xor contr.diff contr.sdif"
)


def explain_unknown(name: str, known: Iterable[str]) -> str:
    """A function of R gets its counterpart. Only a name that R lacks too is taken for a typo."""
    bare = name.rpartition("::")[2]
    problem = f"There is no function {name!r}, in rglm or where the model is fitted."
    for names, advice in ADVICE.items():
        if bare in names.split():
            return f"{problem} {advice}"
    if bare == name and bare not in OTHERS.split():
        plainly = {_plainly(x): x for x in known}
        near = [x for key, x in plainly.items() if sorted(key) == sorted(_plainly(name))]
        near += difflib.get_close_matches(name, plainly.values(), 1, cutoff=0.85)
        if near:
            return f"{problem} Did you mean {near[0]!r}?"
    return f"{problem} Compute it as a column first, or define a Python function of that name."


def _plainly(name: str) -> str:
    return name.casefold().replace("_", ".")
