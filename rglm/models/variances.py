"""The variances and correlations of random effects, in lme4's order and under its names."""

import math
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array

if TYPE_CHECKING:
    from rglm.models.fitted import Fitted


class Component(NamedTuple):
    """One row of `var_corr`.

    Attributes:
        place: The number of its correlated set, and then of its one or two columns there. It is
            empty for the residuals.
    """

    grp: str
    var1: str | None
    var2: str | None
    vcov: float
    sdcor: float
    factor: str = ""
    place: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        """As in `confint`."""
        if not self.place:
            return "sigma"
        return (
            f"cor_{self.var2}.{self.var1}|{self.factor}"
            if self.var2
            else f"sd_{self.var1}|{self.factor}"
        )

    @property
    def term(self) -> str:
        """As in `tidy`."""
        return f"cor__{self.var1}.{self.var2}" if self.var2 else f"sd__{self.var1 or 'Observation'}"


def components(fit: Fitted) -> list[Component]:
    """For each set its standard deviations and then its correlations; last, any residual's."""
    rows: list[Component] = []
    for k, own in enumerate(fit.mixed.sets if fit.mixed else ()):
        names, covariance = own.names, own.covariance
        for i, name in enumerate(names):
            variance = covariance[i, i]
            rows.append(
                Component(own.group, name, None, variance, math.sqrt(variance), own.factor, (k, i))
            )
        for i, j in combinations(range(len(names)), 2):
            numbers = covariance[i, j], own.correlation[i, j]
            rows.append(Component(own.group, names[i], names[j], *numbers, own.factor, (k, i, j)))
    return _with_residual(fit, rows)


def _with_residual(fit: Fitted, rows: list[Component]) -> list[Component]:
    if rows and fit.family.estimates_dispersion:
        return [*rows, Component("Residual", None, None, fit.dispersion, fit.sigma)]
    return rows


def random_spreads(fit: Fitted) -> Array:
    """For each coefficient that is a random effect, its standard deviation; for the rest, zero."""
    assert fit.smoothing
    precisions = fit.parameters.padded(fit.smoothing.precisions)
    spreads = np.zeros(len(precisions))
    for smooth in fit.recipe.expansion.smooths:
        if smooth.is_random:
            spreads[smooth.columns] = np.sqrt(fit.dispersion / precisions[smooth.columns])
    return np.nan_to_num(spreads)


def _of_random_smooths(fit: Fitted) -> list[Component]:
    """An additive model's, each under the label that it has in the summary."""
    expansion, spreads, rows = fit.recipe.expansion, random_spreads(fit), []
    for smooth in filter(lambda x: x.is_random, expansion.smooths):
        variables = (expansion.variables[x.variable] for x in expansion.terms[smooth.term].parts)
        column = ":".join(x.label for x in variables if not x.levels) or "(Intercept)"
        spread = float(spreads[smooth.columns].max())
        rows.append(Component(smooth.label, column, None, spread**2, spread))
    return _with_residual(fit, rows)


def variance_frame(fit: Fitted) -> pd.DataFrame:
    rows = _of_random_smooths(fit) if fit.smoothing else components(fit)
    return pd.DataFrame(rows).loc[:, :"sdcor"].astype({"var1": object, "var2": object})
