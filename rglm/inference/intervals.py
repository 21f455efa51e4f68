"""Confidence intervals for coefficients."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.basics.random import random_part
from rglm.errors import GLMError, choice, listing, suggestion, warn
from rglm.inference.bootstrap import boot_mer
from rglm.models.covariance import Covariance
from rglm.models.estimand import Wald, critical_value, interval_labels
from rglm.models.fitted import Fitted
from rglm.models.mixed_profile import MixedProfile
from rglm.models.profile import Profile, Wanted
from rglm.models.variances import Component, components
from rglm.models.vcov_argument import VcovArgument
from rglm.printing.table import Frame, also_of_tables
from rglm.progress import progress

IntervalMethod = Literal["profile", "wald"]
BOOTSTRAP_SIZE = 500  # as in lme4
OUTWARDS: tuple[Literal["lower"], Literal["higher"]] = ("lower", "higher")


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
    ) -> Intervals:
        """The arguments are those of `confint`."""
        covariance = fit.covariance(vcov)
        default: IntervalMethod = "wald" if covariance.label or fit.smoothing else "profile"
        method = choice("method", method or default, get_args(IntervalMethod))
        if method == "profile":
            fit.require_no_smoothing("A profile interval", 'Ask for method="wald".')
        if method == "profile" and covariance.label:
            raise GLMError(
                f"A profile interval uses the likelihood, not vcov ({covariance.label}). "
                'Ask for method="wald", or give vcov="model".'
            )
        return cls(fit, level, method, covariance)

    @property
    def name(self) -> str:
        """In words. Least squares has a quadratic profile."""
        is_profiled = self.method == "profile" and not self.fit.is_least_squares
        return "profile likelihood" if is_profiled else "Wald"

    @property
    def description(self) -> str:
        """A sentence on them, and on the tests that go with them."""
        letter = "t" if self.covariance.has_own_degrees or self.covariance.df < math.inf else "z"
        errors = f", with errors from {self.covariance.label}" * bool(self.covariance.label)
        return f"{self.name.capitalize()} intervals and Wald {letter} tests{errors}."

    def for_combinations(self, combinations: Sequence[Combination]) -> tuple[Wald, Array]:
        """Their estimates and errors, and a row with the ends of each one's interval."""
        fit, covariance = self.fit, self.covariance
        # Most are single coefficients, whose errors need no p × p array.
        each = fit.coefficient_estimand().wald(covariance)
        first = [next(iter(x.weights)) for x in combinations]
        wald = each._replace(estimate=each.estimate[first], error=each.error[first])
        degrees = np.broadcast_to(each.df, each.error.shape)[first]
        for i, combination in enumerate(combinations):
            if list(combination.weights.values()) != [1]:
                own = fit.combination(self._dense(combination)).wald(covariance)
                wald.estimate[i], wald.error[i] = own.estimate[0], own.error[0]
                degrees[i] = np.ravel(own.df)[0]
        if covariance.has_own_degrees:
            wald = wald._replace(df=degrees)

        is_exact = fit.style.intervals_are_exact and self.method == "profile"
        is_t = covariance.label or covariance.has_own_degrees or is_exact or fit.smoothing
        df = wald.df if is_t else math.inf  # as in R's confint.default
        ends = np.column_stack(wald._replace(df=df).interval(self.level))
        if self.name != "Wald":
            is_infinite = np.isinf(wald.estimate)
            places = np.flatnonzero(np.isfinite(wald.error) | is_infinite).tolist()
            wanted = (
                Wanted(self._dense(combinations[i]), combinations[i].name, is_infinite[i])
                for i in places
            )
            with fit.data.unedited():
                found = self._profiled(wanted)
                for i in progress("confint", places, "coefficient"):
                    ends[i] = next(found)
        return wald, ends

    def _profiled(self, wanted: Iterable[Wanted]) -> Iterator[list[float]]:
        critical = critical_value(self.level)
        if self.fit.mixed:
            return starmap(MixedProfile(self.fit, critical).ends, wanted)
        return Profile(self.fit, critical).each(wanted)

    def for_variances(self, wanted: Sequence[Component]) -> list[list[float]]:
        """The ends for standard deviations and correlations, which have no Wald interval."""
        if self.method == "wald" or not wanted:
            return [[math.nan] * 2] * len(wanted)
        with self.fit.data.unedited():
            profile = MixedProfile(self.fit, critical_value(self.level))
            return [profile.of_component(x) for x in progress("confint", wanted, "variance")]

    def _dense(self, combination: Combination) -> Array:
        weights = np.zeros(len(self.fit.parameters.names))
        weights[list(combination.weights)] = list(combination.weights.values())
        return weights


@also_of_tables
def confint(
    fit: Fitted,
    parm: str | int | Iterable[str | int] | None = None,
    level: float = 0.95,
    method: IntervalMethod | Literal["boot"] | None = None,
    vcov: VcovArgument = None,
    *,
    nsim: int | None = None,
    seed: Any = None,
) -> pd.DataFrame:
    """Confidence intervals for coefficients. R: `confint`, `confint.default`.

    Args:
        fit: A fitted model.
        parm: A coefficient's name or position, or a list of them. The default is all. A mixed
            model's variances come first, under lme4's long names; "theta_" stands for all of
            those, and "beta_" for the fixed effects. A `gam` defaults to its parametric ones.
        level: The coverage.
        method: "profile" (the default, unless the errors are robust) solves for the values at
            which the profile likelihood has fallen by its limit. An end may be infinite under
            separation, and the likelihood has the fit's penalty. "wald" is symmetric. For a mixed
            model, "boot" gives percentiles of a parametric bootstrap. A `gam` has only "wald",
            with the degrees of freedom of its summary.
        vcov: A covariance matrix, or a name such as "HC3", for Wald intervals.
        nsim: The bootstrap's number of refits; 500 by default.
        seed: What makes its draws repeatable.

    Examples:
        >>> confint(glm("am ~ wt", mtcars, Binomial())).round(2)
                     2.5 %  97.5 %
        (Intercept)   5.21   23.63
        wt           -7.70   -1.83
    """
    variances = components(fit)
    names = [*(x.name for x in variances), *fit.parameters.names]
    wanted = _positions(fit, names, parm)
    if method == "boot":
        ends = _by_bootstrap(fit, level, vcov, nsim, seed)[wanted]
    elif nsim is not None or seed is not None:
        raise GLMError('nsim and seed are for method="boot".')
    else:
        intervals, first = Intervals.of(fit, level, method, vcov), len(variances)
        ends, is_fixed = np.empty((len(wanted), 2)), np.array(wanted, int) >= first
        if first:
            own = [variances[j] for j in wanted if j < first]
            ends[~is_fixed] = np.reshape(intervals.for_variances(own), (-1, 2))
        if fixed := [Combination(names[j], {j - first: 1.0}) for j in wanted if j >= first]:
            ends[is_fixed] = intervals.for_combinations(fixed)[1]
    return Frame(ends, pd.Index([names[j] for j in wanted], dtype=str), interval_labels(level))


def _by_bootstrap(
    fit: Fitted, level: float, vcov: VcovArgument, nsim: int | None, seed: Any
) -> Array:
    fit.require_no_smoothing("A bootstrap interval", 'Ask for method="wald".')
    random_part(fit, 'method="boot"')
    critical_value(level)  # which refuses a bad level before the long wait
    if vcov is not None:
        raise GLMError('vcov is for method="wald".')

    def estimates(refit: Fitted) -> Array:
        return np.append([x.sdcor for x in components(refit)], refit.measures.limits)

    draws = boot_mer(fit, estimates, BOOTSTRAP_SIZE if nsim is None else nsim, seed)
    shares = [(1 - level) / 2, (1 + level) / 2]
    # The nearest draw outside each share: one between two would be NaN beside an infinite estimate.
    ends = [draws.quantile(x, interpolation=way) for x, way in zip(shares, OUTWARDS)]
    is_infinite = np.isinf(estimates(fit))
    if is_infinite.any():
        warn(
            f"Every draw repeats an infinite estimate ({listing(fit.infinite)}), which so has no "
            'bootstrap interval. Use method="profile".'
        )
    return np.where(is_infinite[:, None], np.nan, np.column_stack(ends))


def _positions(fit: Fitted, names: list[str], parm: Any) -> list[int]:
    first = len(names) - len(fit.parameters.names)
    groups = {"theta_": list(range(first))}
    shown = fit.parameters.are_coefficients & fit.parameters.are_parametric
    groups["beta_"] = (first + np.flatnonzero(shown)).tolist()
    if parm is None:
        return groups["theta_"] + groups["beta_"]
    positions: list[Any] = []
    for given in [parm] if np.isscalar(parm) else parm:
        if first and given in groups:
            positions += groups[str(given)]
        elif given in (names if isinstance(given, str) else range(len(names))):
            positions.append(names.index(given) if isinstance(given, str) else given)
        else:
            raise GLMError(
                f"There is no coefficient {given!r}.{suggestion(given, names)} "
                f"The fit has {listing(names)}."
            )
    return positions
