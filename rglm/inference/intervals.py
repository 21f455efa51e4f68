"""Confidence intervals for coefficients."""

import math
from collections.abc import Iterable
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from rglm.errors import GLMError, choice, listing, suggestion
from rglm.models.estimand import critical_value, interval_labels
from rglm.models.fitted import Fitted
from rglm.models.profile import Profile
from rglm.models.vcov_argument import VcovArgument
from rglm.printing.table import Frame, also_of_tables
from rglm.progress import progress

IntervalMethod = Literal["profile", "wald"]


@also_of_tables
def confint(
    fit: Fitted,
    parm: str | int | Iterable[str | int] | None = None,
    level: float = 0.95,
    method: IntervalMethod | None = None,
    vcov: VcovArgument = None,
) -> pd.DataFrame:
    """Confidence intervals for coefficients. R: `confint`, `confint.default`.

    Args:
        fit: A fitted model.
        parm: A coefficient's name or position, or a list of them. The default is all.
        level: The coverage.
        method: "profile" (the default, unless the errors are robust) solves for the values at
            which the profile likelihood has fallen by its limit. An end may be infinite under
            separation, and the likelihood has the fit's penalty. "wald" is symmetric.
        vcov: A covariance matrix, or a name such as "HC3", for Wald intervals.

    Examples:
        >>> confint(glm("am ~ wt", mtcars, Binomial())).round(2)
                     2.5 %  97.5 %
        (Intercept)   5.21   23.63
        wt           -7.70   -1.83
    """
    covariance = fit.covariance(vcov)
    default: IntervalMethod = "wald" if covariance.label else "profile"
    method = choice("method", method or default, get_args(IntervalMethod))
    if method == "profile" and covariance.label:
        raise GLMError(
            f"A profile interval uses the likelihood, not vcov ({covariance.label}). "
            'Ask for method="wald", or give vcov="model".'
        )
    wanted, wald = _positions(fit, parm), fit.coefficient_estimand().wald(covariance)
    if not covariance.label and not (fit.style.intervals_are_exact and method == "profile"):
        wald = wald._replace(df=math.inf)  # as in R's confint.default
    ends = np.column_stack(wald.interval(level))[wanted]
    if method == "profile" and not fit.family.linear:  # least squares has a quadratic profile
        with fit.data.unedited():
            profile = Profile(fit, critical_value(level))
            for row, j in enumerate(progress("confint", wanted, "coefficient")):
                if np.isfinite(wald.error[j]) or np.isinf(wald.estimate[j]):
                    ends[row] = profile.end(j, -1), profile.end(j, 1)
    return Frame(ends, fit.parameters.names[wanted], interval_labels(level))


def _positions(fit: Fitted, parm: Any) -> list[int]:
    names = list(fit.parameters.names)
    if parm is None:
        return list(range(len(names)))
    positions: list[Any] = []
    for given in [parm] if np.isscalar(parm) else parm:
        if given not in (names if isinstance(given, str) else range(len(names))):
            raise GLMError(
                f"There is no coefficient {given!r}.{suggestion(given, names)} "
                f"The fit has {listing(names)}."
            )
        positions.append(names.index(given) if isinstance(given, str) else given)
    return positions
