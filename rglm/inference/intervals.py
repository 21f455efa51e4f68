"""Confidence intervals for coefficients."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import GLMError, choice, listing, suggestion
from rglm.models.covariance import Covariance
from rglm.models.estimand import Wald, critical_value, interval_labels
from rglm.models.fitted import Fitted
from rglm.models.profile import Profile
from rglm.models.vcov_argument import VcovArgument
from rglm.printing.table import Frame, also_of_tables
from rglm.progress import progress

IntervalMethod = Literal["profile", "wald"]


class Combination(NamedTuple):
    """A named weighted sum of coefficients, which go by their positions."""

    name: str
    weights: dict[int, float]


class Intervals(NamedTuple):
    """A way to make intervals for a fit."""

    fit: Fitted
    level: float
    method: IntervalMethod
    covariance: Covariance

    @classmethod
    def of(
        cls, fit: Fitted, level: float, method: IntervalMethod | None, vcov: VcovArgument
    ) -> "Intervals":
        """The arguments are those of `confint`."""
        covariance = fit.covariance(vcov)
        default: IntervalMethod = "wald" if covariance.label else "profile"
        method = choice("method", method or default, get_args(IntervalMethod))
        if method == "profile" and covariance.label:
            raise GLMError(
                f"A profile interval uses the likelihood, not vcov ({covariance.label}). "
                'Ask for method="wald", or give vcov="model".'
            )
        return cls(fit, level, method, covariance)

    @property
    def name(self) -> str:
        """In words. Least squares has a quadratic profile."""
        is_profiled = self.method == "profile" and not self.fit.family.linear
        return "profile likelihood" if is_profiled else "Wald"

    @property
    def description(self) -> str:
        """A sentence on them, and on the tests that go with them."""
        letter = "z" if self.covariance.df == math.inf else "t"
        errors = f", with errors from {self.covariance.label}" * bool(self.covariance.label)
        return f"{self.name.capitalize()} intervals and Wald {letter} tests{errors}."

    def for_combinations(self, combinations: Sequence[Combination]) -> tuple[Wald, Array]:
        """Their estimates and errors, and a row with the ends of each one's interval."""
        fit, covariance = self.fit, self.covariance
        # Most are single coefficients, whose errors need no p × p array.
        each = fit.coefficient_estimand().wald(covariance)
        first = [next(iter(x.weights)) for x in combinations]
        wald = each._replace(estimate=each.estimate[first], error=each.error[first])
        for i, combination in enumerate(combinations):
            if list(combination.weights.values()) != [1]:
                (value,), (error,), *_ = fit.combination(self._dense(combination)).wald(covariance)
                wald.estimate[i], wald.error[i] = value, error

        is_exact = fit.style.intervals_are_exact and self.method == "profile"
        df = wald.df if covariance.label or is_exact else math.inf  # as in R's confint.default
        ends = np.column_stack(wald._replace(df=df).interval(self.level))
        if self.name != "Wald":
            with fit.data.unedited():
                profile = Profile(fit, critical_value(self.level))
                for i, own in enumerate(progress("confint", combinations, "coefficient")):
                    if np.isfinite(wald.error[i]) or np.isinf(wald.estimate[i]):
                        ends[i] = profile.ends(
                            self._dense(own), own.name, np.isinf(wald.estimate[i])
                        )
        return wald, ends

    def _dense(self, combination: Combination) -> Array:
        weights = np.zeros(len(self.fit.parameters.names))
        weights[list(combination.weights)] = list(combination.weights.values())
        return weights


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
    intervals, wanted = Intervals.of(fit, level, method, vcov), _positions(fit, parm)
    names = fit.parameters.names[wanted]
    _, ends = intervals.for_combinations([Combination(x, {j: 1.0}) for x, j in zip(names, wanted)])
    return Frame(ends, names, interval_labels(level))


def _positions(fit: Fitted, parm: Any) -> list[int]:
    names = list(fit.parameters.names)
    if parm is None:
        return np.flatnonzero(fit.parameters.are_coefficients).tolist()
    positions: list[Any] = []
    for given in [parm] if np.isscalar(parm) else parm:
        if given not in (names if isinstance(given, str) else range(len(names))):
            raise GLMError(
                f"There is no coefficient {given!r}.{suggestion(given, names)} "
                f"The fit has {listing(names)}."
            )
        positions.append(names.index(given) if isinstance(given, str) else given)
    return positions
