"""Wald statistics: normal or t tests and intervals, for coefficients and functions of them."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from rglm.arrays import Array
from rglm.errors import GLMError
from rglm.models.covariance import covariance, errors_from, standard_errors
from rglm.models.model import Model
from rglm.printing.numbers import format_number


class Wald(NamedTuple):
    estimate: Array
    error: Array
    df: float = math.inf

    @property
    def letter(self) -> str:
        return "z" if self.df == math.inf else "t"

    def test(self, null: float = 0.0) -> tuple[Array, Array]:
        """The statistic and its two-sided p-value."""
        with np.errstate(all="ignore"):
            statistic = (self.estimate - null) / self.error
        tail = -np.abs(statistic)
        return statistic, 2 * (
            special.ndtr(tail) if self.df == math.inf else special.stdtr(self.df, tail)
        )

    def interval(self, level: float) -> tuple[Array, Array]:
        reach = critical_value(level, self.df) * self.error
        return self.estimate - reach, self.estimate + reach


def critical_value(level: float, df: float = math.inf) -> float:
    """The quantile that leaves a share `level` of a normal or t distribution in the middle."""
    if not (isinstance(level, int | float) and 0 < level < 1):
        raise GLMError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    share = (1 + level) / 2
    return float(special.ndtri(share) if df == math.inf else special.stdtrit(df, share))


def interval_labels(level: float) -> list[str]:
    """R's names for the ends of an interval, such as 2.5 % and 97.5 %."""
    return [f"{format_number(100 * share)} %" for share in ((1 - level) / 2, (1 + level) / 2)]


def reference_df(fit: Model, vcov: Any = None) -> float:
    """t where the dispersion is estimated. With `vcov`, as in `coeftest`, only for lm."""
    uses_t = fit.family.estimates_dispersion if vcov is None else fit._is_lm
    return fit.df_residual if uses_t else math.inf


def coefficient_tests(fit: Model, vcov: Any = None, dispersion: float | None = None) -> Wald:
    """Every coefficient with its standard error. An infinite estimate has none."""
    df = reference_df(fit, vcov) if dispersion is None else math.inf
    errors = standard_errors(fit, vcov, dispersion)
    if fit._infinite:
        errors = np.where(np.isinf(fit._limits), np.nan, errors)
    return Wald(fit._limits.copy(), errors, df)


def delta(
    fit: Model, estimate: Array, jacobian: Array, vcov: Any = None, df: float = math.inf
) -> Wald:
    """The delta method. `jacobian` has a row per estimate, in the engine's coordinates."""
    variances = np.einsum("ij,ij->i", jacobian @ covariance(fit, vcov), jacobian)
    return Wald(estimate, errors_from(variances, vcov), df)


def engine_gradient(fit: Model, gradient: Array) -> Array:
    """Gradients with respect to all coefficients, as gradients in the engine's coordinates."""
    shaped = gradient.reshape(len(gradient), fit.family.outputs, -1)
    return fit._design.basis.columns(shaped).reshape(len(gradient), -1)
