"""Tail areas for changes in deviance, with missing cells where R leaves them blank."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rglm.arrays import Array, PerRow
from rglm.errors import choice

TESTS = ("Chisq", "LRT", "F", "Rao", "none")
TestArgument = Literal["Chisq", "LRT", "LR", "F", "Rao", "none", False] | None


def chosen_test(test: TestArgument, default: str, allowed: tuple[str, ...] = TESTS) -> str:
    """R's name for a test, with LRT read as Chisq and False as none."""
    name = choice("test", default if test is None else test or "none", allowed)
    return "Chisq" if name == "LRT" else name


def chi_square(change: PerRow, df: PerRow) -> Array:
    """P-values of scaled changes in deviance. Both may be negative, if models shrink."""
    with np.errstate(all="ignore"):
        value = _rounded_up(np.asarray(change, float) * np.sign(df))
        return np.where(
            (np.asarray(df) == 0) | (value < 0), np.nan, special.chdtrc(np.abs(df), value)
        )


def f_test(change: PerRow, df: PerRow, scale: PerRow, df_scale: PerRow) -> tuple[Array, Array]:
    """F statistics and their p-values."""
    with np.errstate(all="ignore"):
        value = _rounded_up(np.asarray(change, float) / df / scale)
        value = np.where((np.asarray(df) == 0) | (value < 0), np.nan, value)
        if np.all(df_scale == math.inf):
            return value, special.chdtrc(np.abs(df), value * np.abs(df))
        return value, special.fdtrc(np.abs(df), df_scale, value)


def differences(values: ArrayLike) -> Array:
    """How much each value is below the one before it; the first has none."""
    values = np.asarray(values, float)
    return np.append(np.nan, values[:-1] - values[1:])


def _rounded_up(value: Array) -> Array:
    return np.where((value < 0) & (value > -1e-8), 0.0, value)


def normal_quantile(chance: Array) -> Array:
    """That of a chance which rounding may have made 0 or 1, kept finite."""
    return special.ndtri(chance.clip(1e-300, 1 - 1e-16))
