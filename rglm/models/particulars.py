"""The attributes that R gives to only one class of fit. Any other fit says that it lacks them."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from rglm.design.rows import Floats
lazy from rglm.models.fitted import Fitted

# mypy: disable-error-code="misc"
# (Each `self` is a `Fitted`, of which this class is a base.)


class FStatistic(NamedTuple):
    value: float
    numdf: int
    dendf: int


class Particulars:
    """A part of `Fitted`."""

    @property
    def r_squared(self: Fitted) -> float:
        """The share of the variation that a least-squares fit explains."""
        if not self.is_least_squares:
            raise AttributeError("Only a least-squares fit, as from lm(), has this.")
        if self.df_null == self.df_residual:
            return 0.0
        return 1 - self.deviance / self.null_deviance if self.null_deviance else math.nan

    @property
    def adj_r_squared(self: Fitted) -> float:
        """R², adjusted for the number of coefficients; for an additive model, of any family."""
        if (share := self.measures.residual_share) is not None:
            return 1 - share * (self.design.count - 1) / self.df_residual
        return 1 - (1 - self.r_squared) * self.df_null / (self.df_residual or math.nan)

    @property
    def pseudo_r_squared(self: Fitted) -> float:
        """A beta regression's squared correlation of its predictor with the linked response."""
        if (share := self.measures.pseudo_r_squared) is None:
            raise AttributeError("Only a beta regression has this.")
        return share

    @property
    def fstatistic(self: Fitted) -> FStatistic:
        """The F test of a least-squares fit against the null model, under constant variance."""
        df = self.df_null - self.df_residual
        with np.errstate(all="ignore"):
            explained = np.float64(self.r_squared * self.null_deviance) / df
            return FStatistic(float(explained / self.dispersion), df, self.df_residual)

    @property
    def theta(self: Fitted) -> float:
        """The negative binomial's size parameter."""
        if self.parameters.has_auxiliary:
            return math.exp(self.measures.limits[-1])
        if (theta := getattr(self.family, "theta", None)) is None:
            raise AttributeError("Only a negative binomial fit has theta.")
        return float(theta)

    @property
    def se_theta(self: Fitted) -> float:
        """The standard error of an estimated theta."""
        if self.parameters.has_auxiliary:
            return self.theta * self.coefficient_estimand().wald(self.covariance()).error[-1]
        if self.estimate.theta_error is None:
            raise AttributeError("Only a negative binomial fit that estimates theta has se_theta.")
        return self.estimate.theta_error

    @property
    def zeta(self: Fitted) -> Floats:
        """An ordinal fit's thresholds, and then each nominal term's shifts of them."""
        if not self.family.is_ordered:
            raise AttributeError("Only an ordinal fit has zeta.")
        values = pd.Series(self.parameters.from_engine(self.estimate.beta), self.parameters.names)
        return values[~self.parameters.are_coefficients]
