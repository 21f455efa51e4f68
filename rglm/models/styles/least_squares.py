"""R's conventions for `lm`, which speaks of sums of squares and tests by F."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from rglm.arrays import Array
from rglm.families import Distribution
from rglm.models.measures import FEW_RESIDUALS
from rglm.models.styles.generalized import (
    Columns,
    Deviances,
    Panels,
    Style,
    coefficient_table,
    coefficient_vector,
    deleted,
)
from rglm.models.tails import f_test
from rglm.printing.console import Vector
from rglm.printing.document import Part
from rglm.printing.numbers import format_number, format_numbers, format_p_values, signif, zap_small
from rglm.printing.table import Table

if TYPE_CHECKING:
    from rglm.models.fitted import Fitted


class LeastSquaresStyle(Style):
    function, with_random = "lm", "lmer"
    residuals = "response"
    cluster_type = "HC1"
    shown_residuals = "pearson"
    panels = Panels("response", True, "Fitted values", "Residuals", "Standardized residuals")
    side_by_side = ("N", "r2")
    hypothesis_test = "F"
    marginal_tests = ("F",)
    marginal_title = "Anova Table"
    tests_intercept = True
    intervals_are_exact = True
    comparison_title = "Analysis of Variance Table"
    comparison_columns = ("Res.Df", "RSS", "Df", "Sum of Sq")

    def robust_df(self, fit: Fitted) -> float:
        return fit.df_residual

    def selection_aic(self, fit: Fitted, k: float) -> float:
        """Without the constants of the likelihood."""
        with np.errstate(divide="ignore"):
            return fit.design.count * np.log(fit.deviance / fit.design.count) + k * fit.rank

    def error_sum(self, fit: Fitted) -> tuple[float, str]:
        return fit.deviance, ""

    def glance_columns(self, fit: Fitted) -> dict[str, float]:
        value, df, df_error = fit.fstatistic
        value = math.nan if fit.carried else value  # which it would ignore
        shares = {"r_squared": fit.r_squared, "adj_r_squared": fit.adj_r_squared}
        if (within := fit.measures.within_r_squared) is not None:
            shares["within_r_squared"] = within
        p = special.fdtrc(df, df_error, value)
        return shares | {"sigma": fit.sigma, "statistic": value, "p_value": p, "df": df}

    def hypothesis_columns(self, fit: Fitted, df: int, statistic: float | None) -> Columns:
        columns = super().hypothesis_columns(fit, df, statistic)
        if statistic is None:
            return columns
        squares = statistic * fit.dispersion
        return {
            "Res.Df": columns["Res.Df"],
            "RSS": [fit.deviance + squares, fit.deviance],
            "Df": columns["Df"],
            "Sum of Sq": [np.nan, squares],
        }

    def single_term_columns(self, df: Array, change: Array, deviance: Array) -> Columns:
        return {"Df": df, "Sum of Sq": change, "RSS": deviance}

    def statistic_column(self, fit: Fitted, test: str, values: Array) -> Columns:
        return {}

    def sequential_table(self, fit: Fitted, test: str, models: Deviances) -> Table:
        shown = models.df > 0
        value, p = f_test(models.change[shown], models.df[shown], fit.dispersion, fit.df_residual)
        df = np.append(models.df[shown], fit.df_residual)
        squares = np.append(models.change[shown], fit.deviance)
        with np.errstate(all="ignore"):
            columns = {"Df": df, "Sum Sq": squares, "Mean Sq": squares / df}
        columns |= {"F value": np.append(value, np.nan), "Pr(>F)": np.append(p, np.nan)}
        labels = [label for label, kept in zip(fit.recipe.formula.sequence, shown[1:]) if kept]
        heading = f"Analysis of Variance Table\n\nResponse: {fit.response}"
        return Table.of(columns, [*labels, "Residuals"], heading)

    def call_arguments(self, family: Distribution) -> tuple[dict[str, str], dict[str, str]]:
        return {}, {}

    def fit_parts(self, fit: Fitted) -> list[Part]:
        return [f"\nCall:\n{fit.call}\n", *coefficient_vector(fit), ""]

    def summary_parts(
        self, fit: Fitted, table: pd.DataFrame, dispersion: float, robust: bool
    ) -> list[Part]:
        sigma = format_number(signif(fit.sigma, 4), missing="NaN")
        footer = f"\nResidual standard error: {sigma} on {fit.df_residual} degrees of freedom\n"
        footer += deleted(fit)
        value, df, df_error = fit.fstatistic
        if df:
            footer += f"Multiple R-squared:  {_short(fit.r_squared)},\t"
            footer += f"Adjusted R-squared:  {_short(fit.adj_r_squared)} \n"
        if (within := fit.measures.within_r_squared) is not None:
            footer += f"Within R-squared:  {_short(within)}\n"
        if df and not robust:  # this F test would ignore a robust covariance
            p = format_p_values([special.fdtrc(df, df_error, value)], 4)[0]
            footer += f"F-statistic: {_short(value)} on {df} and {df_error} DF,  p-value: {p}\n"
        return [f"\nCall:\n{fit.call}\n", *_residuals(fit), *coefficient_table(fit, table), footer]


def _residuals(fit: Fitted) -> list[Part]:
    weighted, labels, values = fit.measures.residual_summary
    title = "Weighted Residuals:" if weighted else "Residuals:"
    if not fit.df_residual:
        return [f"{title}\nALL {fit.rank} residuals are 0: no residual degrees of freedom!\n"]
    if not values:
        return []
    shown = zap_small(values, 5) if fit.df_residual > FEW_RESIDUALS else values
    return [title, Vector(labels, format_numbers(shown, 4)), ""]


def _short(value: float) -> str:
    return f"{value:5.4g}" if math.isfinite(value) else format_number(value, missing="NaN").rjust(5)
