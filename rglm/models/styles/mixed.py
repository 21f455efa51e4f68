"""The conventions of lme4 for `glmer`, and of lmerTest for `lmer`."""

import math
import textwrap
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.families import Distribution
from rglm.families.composite import Composite
from rglm.models.styles.generalized import (
    Columns,
    Panels,
    Style,
    coefficient_table,
    coefficient_vector,
    deleted,
)
from rglm.models.variances import variance_frame
from rglm.printing.console import WIDTH, Vector
from rglm.printing.document import Part
from rglm.printing.numbers import format_number, format_numbers, zap_small
from rglm.printing.variances import correlation_grid, variance_grid

if TYPE_CHECKING:
    from rglm.models.fitted import Fitted

MAX_CORRELATED = 12  # coefficients whose correlations a summary shows


class MixedStyle(Style):
    function, with_random, without_random = "glmer", "", "glm"
    arguments: tuple[str, ...] = ("n_agq",)
    shown_residuals = "pearson"
    single_term_p_value = "Pr(Chi)"
    side_by_side = ("N", "ll", "aic")
    marginal_tests: tuple[str, ...] = ("Chisq", "LRT", "LR")

    def function_for(self, family: Distribution) -> str:
        if isinstance(family, Composite):
            return family.style
        return "lmer" if family.linear else "glmer_nb" if family.estimates_theta else "glmer"

    def means_df(self, fit: Fitted) -> float:
        return math.inf

    def glance_columns(self, fit: Fitted) -> dict[str, float]:
        return {"sigma": fit.sigma}

    def hypothesis_columns(self, fit: Fitted, df: int, statistic: float | None) -> Columns:
        return {"Df": [np.nan, df]}

    def single_term_columns(self, df: Array, change: Array, deviance: Array) -> Columns:
        return {"npar": df}

    def statistic_column(self, fit: Fitted, test: str, values: Array) -> Columns:
        return {"LRT": values}

    def title(self, fit: Fitted, is_summary: bool) -> str:
        method = "Laplace Approximation"
        if fit.call.n_agq > 1:
            method = f"Adaptive Gauss-Hermite Quadrature, nAGQ = {fit.call.n_agq}"
        text = f"Generalized linear mixed model fit by maximum likelihood ({method}) [glmerMod]"
        wrapped = textwrap.fill(text, WIDTH - 2, subsequent_indent="  ", break_on_hyphens=False)
        return f"{wrapped}\n Family: {fit.family.name}  ( {fit.family.link.name} )"

    def _heading(self, fit: Fitted, is_summary: bool) -> str:
        given = fit.call.shown
        names = [x for x in ("formula", "data", "weights", "offset", "subset") if x in given]
        lines = [f"{name.capitalize():>7}: {given[name]}" for name in names]
        return "\n".join([self.title(fit, is_summary), *lines])

    def _criteria(self, fit: Fitted, places: int) -> Part:
        if fit.call.reml:
            shown = round(fit.estimate.deviance, places)
            return f"REML criterion at convergence: {format_number(shown)}"
        values = (
            fit.aic,
            fit.criterion(math.log(fit.design.count)),
            -fit.estimate.deviance / 2,
            fit.estimate.deviance,
        )
        cells = [*(f"{x:.{places}f}" for x in values), str(fit.df_residual)]
        return Vector(["AIC", "BIC", "logLik", "-2*log(L)", "df.resid"], cells)

    def fit_parts(self, fit: Fitted) -> list[Part]:
        fixed = ["Fixed Effects:", *coefficient_vector(fit)[1:]] if fit.rank else [NO_FIXED]
        random = random_block(fit, variances=False)[:-1]
        return [self._heading(fit, False), self._criteria(fit, 4), *random, *fixed]

    def summary_parts(
        self, fit: Fitted, table: pd.DataFrame, dispersion: float, robust: bool
    ) -> list[Part]:
        parts: list[Part] = [self._heading(fit, True) + "\n", self._criteria(fit, 1), ""]
        _, labels, values = fit.measures.residual_summary
        if values:
            scaled = format_numbers(zap_small(np.divide(values, fit.sigma), 5), 4)
            parts += ["Scaled residuals: ", Vector(labels, scaled), ""]
        parts += random_block(fit)
        if table.empty:
            return [*parts, NO_FIXED]
        title, *rest = coefficient_table(fit, table)
        parts += [str(title).replace("Coefficients", "Fixed effects"), *rest]
        shown = np.flatnonzero(np.isfinite(table["Std. Error"]))
        if 1 < len(shown) <= MAX_CORRELATED and not robust:
            covariance = fit.parameters.matrix_from_engine(fit.covariance().matrix)
            grid = correlation_grid(list(table.index[shown]), covariance[np.ix_(shown, shown)])
            parts += ["\nCorrelation of Fixed Effects:", grid]
        return parts


class NegativeBinomialMixedStyle(MixedStyle):
    function, without_random = "glmer_nb", "glm_nb"

    def call_arguments(self, family: Distribution) -> tuple[dict[str, str], dict[str, str]]:
        return {}, {} if family.link.name == "log" else {"link": repr(family.link)}


class LinearMixedStyle(MixedStyle):
    function, without_random = "lmer", "lm"
    arguments = ("reml",)
    residuals = "response"
    anova_type = 3
    panels = Panels("response", True, "Fitted values", "Residuals", "Scaled residuals")

    def call_arguments(self, family: Distribution) -> tuple[dict[str, str], dict[str, str]]:
        return {}, {}

    def title(self, fit: Fitted, is_summary: bool) -> str:
        start = f"Linear mixed model fit by {'REML' if fit.call.reml else 'maximum likelihood '}"
        if not is_summary:
            return f"{start} ['lmerModLmerTest']"
        text = f"{start}. t-tests use Satterthwaite's method [lmerModLmerTest]"
        return text.replace("[", "[\n") if fit.call.reml else text.replace(" method", "\n  method")


NO_FIXED = "No fixed effect coefficients"


def random_block(fit: Fitted, variances: bool = True) -> list[Part]:
    """The table of any random effects, the numbers of rows and levels, and a blank line."""
    if not fit.mixed:
        return []
    groups = "; ".join(f"{x.name}, {x.count}" for x in fit.mixed.groupings)
    sizes = f"Number of obs: {fit.design.count}, groups:  {groups}\n{deleted(fit)}".rstrip()
    return ["Random effects:", variance_grid(variance_frame(fit), 4, variances), sizes, ""]
