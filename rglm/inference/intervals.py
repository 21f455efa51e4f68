"""Confidence intervals for coefficients."""

import math
from typing import Any

import numpy as np
import pandas as pd

from rglm.errors import GLMError, choice, listing, suggestion
from rglm.inference.profile import Profile
from rglm.models.model import Model
from rglm.models.wald import coefficient_tests, critical_value, interval_labels
from rglm.printing.table import Frame
from rglm.progress import progress


def confint(
    fit: Model, parm: Any = None, level: float = 0.95, method: str | None = None, vcov: Any = None
) -> pd.DataFrame:
    """Confidence intervals for coefficients. R: `confint`, `confint.default`.

    Args:
        fit: A fitted model.
        parm: A coefficient's name or position, or a list of them. The default is all.
        level: The coverage.
        method: "profile" (the default) solves for the values at which the profile likelihood has
            fallen by its limit. An end may be infinite under separation, and a Firth fit's
            likelihood is penalised. "wald" is symmetric, from the standard error.
        vcov: A covariance matrix, or a name such as "HC3", for Wald intervals.

    Examples:
        >>> confint(glm("am ~ wt", mtcars, Binomial())).round(2)
                     2.5 %  97.5 %
        (Intercept)   5.21   23.63
        wt           -7.70   -1.83
    """
    method = choice(
        "method", method or ("profile" if vcov is None else "wald"), ("profile", "wald")
    )
    if method == "profile" and vcov is not None:
        raise GLMError('A profile interval uses the likelihood, not vcov. Ask for method="wald".')
    wanted, wald = _positions(fit, parm), coefficient_tests(fit, vcov)
    if vcov is None and not (fit._is_lm and method == "profile"):
        wald = wald._replace(df=math.inf)
    ends = np.column_stack(wald.interval(level))[wanted]
    if method == "profile" and not fit.family.linear:  # least squares has a quadratic profile
        with fit._call.data.unedited():
            profile = Profile(fit, critical_value(level))
            for row, j in enumerate(progress("confint", wanted, "coefficient")):
                if np.isfinite(wald.error[j]) or np.isinf(wald.estimate[j]):
                    ends[row] = profile.end(j, -1), profile.end(j, 1)
    return Frame(ends, fit._names[wanted], interval_labels(level))


def _positions(fit: Model, parm: Any) -> list[int]:
    names = list(fit._names)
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
