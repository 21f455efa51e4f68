"""The conventions of MASS for `glm.nb` and of nnet for `multinom`, which compare fits alike."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import GLMError
from rglm.families import Distribution
from rglm.models.styles.generalized import Columns, Style, coefficient_table
from rglm.models.tails import chi_square, differences
from rglm.printing.document import Part
from rglm.printing.grids import frame_grid
from rglm.printing.numbers import format_number
from rglm.printing.table import Table

if TYPE_CHECKING:
    from rglm.models.fitted import Fitted


class NegativeBinomialStyle(Style):
    function, with_random = "glm_nb", "glmer_nb"

    def likelihood_ratio_table(self, fits: Sequence[Fitted], test: str) -> Table:
        if test not in ("Chisq", "none"):
            raise GLMError("Fits that each estimate theta are compared by test='Chisq' only.")
        fits, twice = _by_size(fits)
        columns: Columns = {"theta": [fit.theta for fit in fits]}
        columns |= {"Resid. df": [fit.df_residual for fit in fits], "   2 x log-lik.": twice}
        return _table(fits, twice, columns, "Negative Binomial Models", "   df")

    def call_arguments(self, family: Distribution) -> tuple[dict[str, str], dict[str, str]]:
        return {}, {} if family.link.name == "log" else {"link": repr(family.link)}

    def summary_parts(
        self, fit: Fitted, table: pd.DataFrame, dispersion: float, robust: bool
    ) -> list[Part]:
        *parts, footer = super().summary_parts(fit, table, dispersion, robust)
        places = max(2 - math.floor(math.log10(fit.se_theta)), 0) if fit.se_theta > 0 else 0
        theta, error = (_fixed(x, places) for x in (fit.theta, fit.se_theta))
        return [
            *parts,
            f"{footer}\n\n              Theta:  {theta} \n          Std. Err.:  {error} \n\n"
            f" 2 x log-likelihood:  {_fixed(2 * fit.measures.log_likelihood, places, 3)} ",
        ]


class MultinomialStyle(Style):
    function = "multinom"
    models = "Multinomial Models"
    residuals = "response"
    default_plot = "effects"

    def means_df(self, fit: Fitted) -> float:
        return fit.rank

    def sample_size(self, fit: Fitted) -> float:
        """The weights count the observations."""
        return fit.measures.total_weight

    def likelihood_ratio_table(self, fits: Sequence[Fitted], test: str) -> Table | None:
        if test != "Chisq":
            return None
        fits, twice = _by_size(fits)
        columns: Columns = {"Resid. df": [fit.df_residual for fit in fits], "Resid. Dev": -twice}
        return _table(fits, twice, columns, self.models, "   Df")

    def call_arguments(self, family: Distribution) -> tuple[dict[str, str], dict[str, str]]:
        return {}, {}

    def fit_parts(self, fit: Fitted) -> list[Part]:
        return [
            f"Call:\n{fit.call}\n\nCoefficients:",
            frame_grid(fit.shaped(fit.measures.limits)),
            f"\nResidual Deviance: {format_number(fit.deviance)} \nAIC: {format_number(fit.aic)} ",
        ]

    def summary_parts(
        self, fit: Fitted, table: pd.DataFrame, dispersion: float, robust: bool
    ) -> list[Part]:
        *estimates, footer = self.fit_parts(fit)
        errors = frame_grid(fit.shaped(table["Std. Error"].to_numpy()))
        tests = coefficient_table(fit, table)[1:]
        return [*estimates, "\nStd. Errors:", errors, footer, "\nz tests:", *tests]


def _by_size(fits: Sequence[Fitted]) -> tuple[list[Fitted], Array]:
    """The fits from the smallest up, and twice their log-likelihoods."""
    fits = sorted(fits, key=lambda fit: -fit.df_residual)
    return fits, np.array([2 * fit.measures.log_likelihood for fit in fits])


def _table(fits: Sequence[Fitted], twice: Array, own: Columns, kind: str, df_name: str) -> Table:
    df, change = differences([fit.df_residual for fit in fits]), differences(-twice)
    columns: Columns = {"Model": [fit.recipe.formula.right_side for fit in fits], **own}
    columns["Test"] = ["", *(f"{i} vs {i + 1}" for i in range(1, len(fits)))]
    columns |= {df_name: df, "LR stat.": change, "Pr(Chi)": chi_square(change, df)}
    heading = f"Likelihood ratio tests of {kind}\n\nResponse: {fits[0].response}"
    numbers = [str(i + 1) for i in range(len(fits))]
    return Table.of(columns, numbers, heading, rounding=partial(frame_grid, missing=""))


def _fixed(value: float, places: int, rounded: int | None = None) -> str:
    """At least so many decimals, after rounding."""
    text = format_number(round(value, places if rounded is None else rounded))
    if math.isfinite(value) and len(text.partition(".")[2]) < places:
        return f"{round(value, rounded or places):.{places}f}"
    return text
