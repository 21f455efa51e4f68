"""Functions of the coefficients, with their errors, tests and intervals by the delta method.

Predictions, marginal means, margins, hypotheses and the coefficients themselves are all estimands,
so estimability, infinite estimates and the scale of an interval are each settled here.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from rglm.arrays import Array, PerRow
from rglm.errors import GLMError, warn
from rglm.families.targets import Scale
from rglm.models.covariance import Covariance
from rglm.models.parameters import Parameters
from rglm.printing.numbers import format_number

IDENTITY = Scale()
NO_VARIANCE = (
    "vcov gives some estimates no variance, so their errors are NaN. That happens when the model "
    "fits the total of each cluster or row behind them exactly, as when the clusters are a term."
)


class Wald(NamedTuple):
    """Estimates with standard errors, on a scale where they are near normal or t with `df`."""

    estimate: Array
    error: Array
    df: PerRow = math.inf
    scale: Scale = IDENTITY

    @property
    def letter(self) -> str:
        return "z" if _is_normal(self.df) else "t"

    def test(self, null: float = 0.0) -> tuple[Array, Array]:
        """The statistic and its two-sided p-value."""
        with np.errstate(all="ignore"):
            statistic = (self.estimate - null) / self.error
        return statistic, two_sided(statistic, self.df)

    def interval(self, level: float, critical: Array | None = None) -> tuple[Array, Array]:
        """The ends on this scale. `critical` is for intervals that hold together."""
        reach = (critical_value(level, self.df) if critical is None else critical) * self.error
        return self.estimate - reach, self.estimate + reach

    @np.errstate(all="ignore")
    def mapped_back(self, level: float, critical: Array | None = None) -> Array:
        """Along a first axis: the quantity itself, its error, and the ends of its interval."""
        link, (low, high) = self.scale
        ends = np.array(self.interval(level, critical))
        if link.is_identity and (low, high) == IDENTITY.limits:
            return np.array([self.estimate, self.error, *ends])
        value, slope = link.mean_and_slope(self.estimate)
        ends = link.inverse(ends.clip(np.fmin(self.estimate, low), np.fmax(self.estimate, high)))
        return np.array([value, self.error * np.abs(slope), ends.min(axis=0), ends.max(axis=0)])


@dataclass(frozen=True, eq=False)
class OfCoefficients:
    """The Jacobian of the coefficients themselves, which is close to the identity."""

    parameters: Parameters

    def variances(self, covariance: Covariance) -> Array:
        parameters, design = self.parameters, self.parameters.design
        if not design.basis.moves_only_the_intercept:
            return parameters.matrix_from_engine(covariance.matrix).diagonal()
        variances = parameters.padded(covariance.diagonal)
        if design.basis.shift is not None:  # which changes only the intercepts
            variances = variances.copy()
            for j in range(0, len(variances), len(design.expansion.assign)):
                variances[j] = covariance.variances(parameters.gradient(j)[None])[0]
        return variances


@dataclass(frozen=True, eq=False)
class OfRows:
    """The Jacobian of M values in each of n rows, taken through those rows' K predictors.

    Attributes:
        slopes: The derivatives in η, of shape (M, K, n).
        among: The covariance of each row's η, of shape (K, K, n).
    """

    slopes: Array
    among: Array

    def variances(self, covariance: Covariance) -> Array:
        pulled = np.einsum("mkn,kln->mln", self.slopes, self.among)
        return np.einsum("mln,mln->mn", pulled, self.slopes)


@dataclass(frozen=True, eq=False)
class Estimand:
    """Some m functions of the coefficients, at their estimate.

    With a Jacobian that is an array, estimands can be indexed, combined and mapped.

    Attributes:
        value: Of shape (m,), on `scale`.
        jacobian: Its derivatives in the engine's p coordinates, of shape (m, p); or an object that
            gives the variances without so large an array.
        scale: The scale of `value`, from which `Wald.mapped_back` returns.
        unsettled: Of shape (m, 3). How far each moves along a direction that the data leave open:
            first an aliased one, and then an infinite one. NaN marks a finite limit that has no
            error. The third column has the sign of an infinite limit.
        unit: For each, the size up to which such a move is only rounding.
    """

    value: Array
    jacobian: Array | OfCoefficients | OfRows
    scale: Scale = IDENTITY
    unsettled: Array | None = None
    unit: PerRow = 1.0

    def wald(self, covariance: Covariance) -> Wald:
        """An estimate that is not estimable is NaN. An infinite one has no error."""
        variances = self._variances(covariance)
        if covariance.rounding:
            lacking = np.abs(variances) < self._variances(covariance.rounding)
            if (lacking & self.is_estimable & self.is_finite).any():
                warn(NO_VARIANCE)
            variances = np.where(lacking, np.nan, variances)
        error = covariance.errors(variances)
        if self.unsettled is not None:
            error = np.where(self.is_estimable & self.is_finite, error, np.nan)
        is_by_row = isinstance(self.jacobian, OfRows)
        df = covariance.df if is_by_row else covariance.degrees(self._variances)
        return Wald(self.limit, error, df, self.scale)

    @property
    def limit(self) -> Array:
        """The value as it is tabled: NaN if it is not estimable, and ±inf if it is infinite."""
        if self.unsettled is None:
            return self.value
        _, drift, heading = self.unsettled.T
        value = np.where(np.abs(drift) > self.unit, np.copysign(np.inf, heading), self.value)
        return np.where(self.is_estimable, value, np.nan)

    def _variances(self, covariance: Covariance) -> Array:
        if isinstance(self.jacobian, np.ndarray):
            return covariance.variances(self.jacobian)
        return self.jacobian.variances(covariance)

    @property
    def is_estimable(self) -> Array:
        """Which do not depend on an aliased coefficient."""
        return self._settled(0)

    @property
    def is_finite(self) -> Array:
        """Which do not rest on an infinite estimate."""
        return self._settled(1)

    def _settled(self, kind: int) -> Array:
        if self.unsettled is None:
            return np.ones(self.value.shape, bool)
        return np.abs(self.unsettled[:, kind]) <= self.unit

    @property
    def columns(self) -> Array:
        """`unsettled` beside the Jacobian. Each operation below treats all of these alike."""
        assert isinstance(self.jacobian, np.ndarray)
        unsettled = np.zeros((len(self.value), 3)) if self.unsettled is None else self.unsettled
        return np.hstack([unsettled, self.jacobian])

    @property
    def units(self) -> Array:
        return np.broadcast_to(self.unit, self.value.shape)

    def with_columns(self, value: Array, columns: Array, unit: Array) -> Estimand:
        return Estimand(value, columns[:, 3:], self.scale, columns[:, :3], unit)

    def __getitem__(self, which: Array | list[int] | int) -> Estimand:
        which = np.atleast_1d(which)
        return self.with_columns(self.value[which], self.columns[which], self.units[which])

    def combined(self, weights: sparse.csr_array) -> Estimand:
        """A weighted sum for each row of weights. They are sparse so that 0 × NaN is nothing."""
        return self.with_columns(
            weights @ self.value, weights @ self.columns, abs(weights) @ self.units
        )

    def mapped(self, value: Array, slope: PerRow) -> Estimand:
        """A function of each, given its value and its derivative."""
        slope = np.broadcast_to(slope, value.shape)
        return self.with_columns(value, slope[:, None] * self.columns, np.abs(slope) * self.units)

    def __add__(self, other: Estimand) -> Estimand:
        value, columns = self.value + other.value, self.columns + other.columns
        return self.with_columns(value, columns, self.units + other.units)

    def __sub__(self, other: Estimand) -> Estimand:
        return self + other / -1

    def __truediv__(self, other: Estimand | float) -> Estimand:
        if not isinstance(other, Estimand):
            return self.mapped(self.value / other, 1 / other)
        ratio = self.value / other.value
        return self.mapped(ratio, 1 / other.value) + other.mapped(0 * ratio, -ratio / other.value)

    @np.errstate(all="ignore")
    def mapped_back(self) -> Estimand:
        """The quantities themselves, in place of their values on the scale."""
        link, infinite = self.scale.link, np.isinf(self.limit)
        value, slope = link.mean_and_slope(self.value)
        result = self.mapped(np.where(infinite, link.inverse(self.limit), value), slope)
        assert result.unsettled is not None
        result.unsettled[infinite, 1] = np.nan  # it is at its limit already
        return result.on(IDENTITY)

    def without_errors(self) -> Estimand:
        """The same values, marked as having none."""
        columns = self.columns
        columns[:, 1] = np.nan
        return self.with_columns(self.value, columns, self.units)

    def on(self, scale: Scale) -> Estimand:
        """The same values, taken to be on another scale."""
        return replace(self, scale=scale)

    @staticmethod
    def joined(parts: Sequence[Estimand]) -> Estimand:
        """Several on one scale, one after another."""
        value = np.concatenate([part.value for part in parts])
        columns = np.vstack([part.columns for part in parts])
        return parts[0].with_columns(value, columns, np.concatenate([part.units for part in parts]))


def _is_normal(df: PerRow) -> bool:
    return not isinstance(df, np.ndarray) and df == math.inf


def two_sided(statistic: Array, df: PerRow) -> Array:
    """The p-value of a z or t statistic."""
    tail = -np.abs(statistic)
    return 2 * (special.ndtr(tail) if _is_normal(df) else special.stdtr(df, tail))


def critical_value(level: float, df: PerRow = math.inf) -> Any:
    """The quantile that leaves a share `level` of a normal or t distribution in the middle."""
    if not (isinstance(level, int | float) and 0 < level < 1):
        raise GLMError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    share = (1 + level) / 2
    return float(special.ndtri(share)) if _is_normal(df) else special.stdtrit(df, share)


def interval_labels(level: float) -> list[str]:
    """R's names for the ends of an interval, such as 2.5 % and 97.5 %."""
    return [f"{format_number(100 * share)} %" for share in ((1 - level) / 2, (1 + level) / 2)]
