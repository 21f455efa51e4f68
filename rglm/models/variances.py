"""A mixed model's variances and correlations, in lme4's order and under its names."""

import math
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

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


def components(fit: "Fitted") -> list[Component]:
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
    if rows and fit.family.estimates_dispersion:
        rows.append(Component("Residual", None, None, fit.dispersion, fit.sigma))
    return rows


def variance_frame(fit: "Fitted") -> pd.DataFrame:
    return pd.DataFrame(components(fit)).loc[:, :"sdcor"].astype({"var1": object, "var2": object})
