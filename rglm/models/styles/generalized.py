"""R's conventions for `glm`, from which those of every other class depart."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.families import Distribution, Gamma, Gaussian, Link, NegativeBinomial
from rglm.models.absorption import dropped_rows
from rglm.models.tails import chi_square, f_test
from rglm.printing.console import Vector
from rglm.printing.document import Part
from rglm.printing.grids import LEGEND, coefficient_grid, has_stars
from rglm.printing.numbers import format_number, format_numbers, signif
from rglm.printing.table import Table

if TYPE_CHECKING:
    from rglm.models.fitted import Fitted

Columns = dict[str, Array | Sequence[float] | Sequence[str]]


class Deviances(NamedTuple):
    """A sequence of nested models. The first has no change, so NaN in its place.

    Attributes:
        df_left: Each one's residual degrees of freedom.
        left: Its deviance.
        df: The fall in the first from the model before.
        change: The fall in the second.
        scores: Rao's statistics, if they were asked for.
    """

    df_left: Array
    left: Array
    df: Array
    change: Array
    scores: list[float]


class Panels(NamedTuple):
    """The residuals and labels of the diagnostic panels."""

    residuals: str
    signed_quantiles: bool
    fitted_label: str
    residual_label: str
    standardised_label: str


class Style:
    """A verb computes the numbers, and asks the fit's style how R would choose and show them."""

    function = "glm"
    with_random = "glmer"  # the fitter to use for a formula with random terms, if it is not this
    without_random = ""  # and for one without
    arguments: tuple[str, ...] = ()  # of the fitter, beyond the options and those of the family
    residuals = "deviance"  # the default type
    cluster_type = "HC0"
    default_plot = "diagnostics"
    shown_residuals = ""  # the kind whose quartiles the summary has
    has_likelihood = True  # whether any of its results rests on one
    shows_pseudo_r_squared = False
    means_mode = ""  # that of emmeans, if it is not the link or else the response
    panels = Panels(
        "pearson", False, "Predicted values", "Pearson residuals", "Std. Pearson resid."
    )
    side_by_side: tuple[str, ...] = ("N", "deviance", "aic")
    hypothesis_test = "Chisq"
    marginal_tests: tuple[str, ...] = ("Chisq", "LRT", "LR", "F")  # the first is the default
    marginal_title = "Analysis of Deviance Table"
    anova_type = 1  # the default
    single_term_p_value = "Pr(>Chi)"  # its heading in drop1 and add1
    tests_intercept = False  # in a table of type III
    intervals_are_exact = False  # whether `confint` gives t intervals in place of profiles
    comparison_title = "Analysis of Deviance Table"
    comparison_columns = ("Resid. Df", "Resid. Dev", "Df", "Deviance")

    def function_for(self, family: Distribution) -> str:
        """The fitter that takes the same formula with another family."""
        return family.style

    # Statistics

    def robust_df(self, fit: Fitted) -> float:
        """The degrees of freedom that go with a covariance other than the model's own."""
        return math.inf

    def means_df(self, fit: Fitted) -> float:
        """Those of marginal means."""
        return fit.df_residual if isinstance(fit.family, Gaussian | Gamma) else math.inf

    def observations(self, fit: Fitted) -> int:
        """What `nobs` gives."""
        return fit.design.count

    def sample_size(self, fit: Fitted) -> float:
        """The n of BIC."""
        return fit.design.count

    def selection_aic(self, fit: Fitted, k: float) -> float:
        """As R's `extractAIC`, which does not count theta."""
        if fit.mixed:
            return fit.criterion(k)
        dispersion = 2 if fit.family.estimates_dispersion else 0
        return k * fit.rank - 2 * fit.measures.log_likelihood + dispersion

    def studentises(self, fit: Fitted) -> bool:
        """Whether `rstudent` divides by the residual spread without the row."""
        return fit.family.estimates_dispersion or isinstance(fit.family, NegativeBinomial)

    def error_sum(self, fit: Fitted) -> tuple[float, str]:
        """The sum of squares for the F tests of a marginal table, and its line in the heading."""
        pearson = fit.sum_rows(lambda row: np.sum(row.pearson_residuals**2))
        return pearson, "\nError estimate based on Pearson residuals \n"

    # Tables

    def mean_column(self, fit: Fitted, link: Link) -> str:
        """What emmeans calls a mean on the scale of the response."""
        if fit.family.mean_is_probability and fit.family.attains_bounds:
            return "prob"
        return "rate" if fit.family.variance_is_mean and link.name == "log" else "response"

    def glance_columns(self, fit: Fitted) -> dict[str, float]:
        """The first columns of `glance`."""
        return {} if fit.mixed else {"null_deviance": fit.null_deviance, "df_null": fit.df_null}

    def hypothesis_columns(self, fit: Fitted, df: int, statistic: float | None) -> Columns:
        """Those of a Wald test before its statistic, which is given if it is the model's own."""
        return {"Res.Df": [fit.df_residual + df, fit.df_residual], "Df": [np.nan, df]}

    def single_term_columns(self, df: Array, change: Array, deviance: Array) -> Columns:
        """The columns of `drop1` and `add1` before AIC."""
        return {"Df": df, "Deviance": deviance}

    def statistic_column(self, fit: Fitted, test: str, values: Array) -> Columns:
        """Their column for a likelihood ratio or a score."""
        if fit.deviance_scale == 1:
            return {"Rao score" if test == "Rao" else "LRT": values}
        return {"scaled Rao sc." if test == "Rao" else "scaled dev.": values}

    def test_columns(self, fit: Fitted, test: str, models: Deviances) -> Columns:
        """The columns that a test adds to a table of changes in deviance."""
        if test == "F":
            df = fit.covariance("model").df
            value, p = f_test(models.change, models.df, fit.dispersion, df)
            return {"F": value, "Pr(>F)": p}
        if test == "Rao":
            p = chi_square(np.array(models.scores) / fit.dispersion, models.df)
            return {"Rao": models.scores, "Pr(>Chi)": p}
        if test == "Chisq":
            return {"Pr(>Chi)": chi_square(models.change / fit.deviance_scale, models.df)}
        return {}

    def sequential_table(self, fit: Fitted, test: str, models: Deviances) -> Table:
        """The terms added in order."""
        columns: Columns = {"Df": models.df, "Deviance": models.change}
        columns |= {"Resid. Df": models.df_left, "Resid. Dev": models.left}
        heading = (
            f"Analysis of Deviance Table\n\nModel: {fit.family.name}, link: {fit.family.link.name}"
            f"\n\nResponse: {fit.response}\n\nTerms added sequentially (first to last)\n\n"
        )
        labels = ["NULL", *fit.recipe.formula.sequence]
        return Table.of(columns | self.test_columns(fit, test, models), labels, heading)

    def likelihood_ratio_table(self, fits: Sequence[Fitted], test: str) -> Table | None:
        """Several fits compared, if this class has a layout of its own for that test."""
        return None

    # The fit and its summary

    def heading(self, fit: Fitted) -> str:
        """What names the model above a table of its terms."""
        return f"\nCall:\n{fit.call}\n"

    def call_arguments(self, family: Distribution) -> tuple[dict[str, str], dict[str, str]]:
        """What the printed call says of the family: before the data, and after the rows."""
        return {"family": repr(family)}, {}

    def public_table(self, table: pd.DataFrame) -> pd.DataFrame:
        """The `coefficients` of a summary, from its estimates, errors and tests."""
        return table

    def fit_parts(self, fit: Fitted) -> list[Part]:
        """What printing the fit shows."""
        null, residual, aic = (
            format_number(signif(x, 4)) for x in (fit.null_deviance, fit.deviance, fit.aic)
        )
        footer = (
            f"\nDegrees of Freedom: {fit.df_null} Total (i.e. Null);  {fit.df_residual} Residual\n"
            f"{deleted(fit)}Null Deviance:\t    {null} \nResidual Deviance: {residual} \tAIC: {aic}"
        )
        return [f"\nCall:  {fit.call}\n", *coefficient_vector(fit), footer]

    def summary_parts(
        self, fit: Fitted, table: pd.DataFrame, dispersion: float, robust: bool
    ) -> list[Part]:
        """What printing its summary shows, given the table of coefficients."""
        deviances = _aligned(format_numbers([fit.null_deviance, fit.deviance], 5, "NaN"))
        df = _aligned([str(fit.df_null), str(fit.df_residual)])
        footer = (
            f"\n(Dispersion parameter for {fit.family.name} family taken to be "
            f"{format_number(dispersion, missing='NaN')})\n\n"
            f"    Null deviance: {deviances[0]}  on {df[0]}  degrees of freedom\n"
            f"Residual deviance: {deviances[1]}  on {df[1]}  degrees of freedom\n{deleted(fit)}"
            f"AIC: {format_number(fit.aic, 5)}\n\nNumber of Fisher Scoring iterations: {fit.iter}\n"
        )
        return [self.heading(fit), *coefficient_table(fit, table), footer]


def coefficient_vector(fit: Fitted) -> list[Part]:
    """The coefficients under their names."""
    names = list(fit.parameters.names)
    if not names:
        return ["No coefficients\n"]
    return ["Coefficients:", Vector(names, format_numbers(fit.measures.limits, 4), 2)]


def coefficient_table(fit: Fitted, table: pd.DataFrame) -> list[Part]:
    """The table of a summary, with its title and legend."""
    if table.empty:
        return ["No Coefficients"]
    title, grid = "Coefficients:", coefficient_grid(table)
    if aliased := np.delete(fit.parameters.are_parametric, fit.parameters.kept).sum():
        title += f" ({aliased} not defined because of singularities)"
    return [title, grid, LEGEND] if has_stars(grid) else [title, grid]


def deleted(fit: Fitted) -> str:
    """R's line about incomplete rows, if there were any, and the like for absorbed factors."""
    others = dropped_rows(fit.absorbed) if fit.absorbed else ""
    if not fit.dropped:
        return others
    noun = "observation" if fit.dropped == 1 else "observations"
    return f"  ({fit.dropped} {noun} deleted due to missingness)\n{others}"


def _aligned(cells: list[str]) -> list[str]:
    return [cell.rjust(max(map(len, cells))) for cell in cells]
