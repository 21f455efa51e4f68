"""The conventions of mgcv for `gam`."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rglm.families import Distribution
from rglm.models.smooth_tests import smooth_table
from rglm.models.styles.generalized import Style, coefficient_table, deleted
from rglm.printing.document import Part
from rglm.printing.grids import LEGEND, coefficient_grid, has_stars
from rglm.printing.numbers import format_number, format_numbers, signif

if TYPE_CHECKING:
    from rglm.models.fitted import Fitted

PER_LINE = 7  # of the smooths' degrees of freedom, in print


class AdditiveStyle(Style):
    function, with_random = "gam", ""
    arguments = ("method", "select", "knots")
    side_by_side = ("N", "adj_r2", "aic")

    def function_for(self, family: Distribution) -> str:
        return self.function

    def means_df(self, fit: Fitted) -> float:
        return fit.df_residual

    def glance_columns(self, fit: Fitted) -> dict[str, float]:
        shares = {"adj_r_squared": fit.adj_r_squared, "deviance_explained": _explained(fit)}
        return {"df": fit.design.count - fit.df_residual} | shares

    def heading(self, fit: Fitted) -> str:
        name, link = fit.family.name, fit.family.link.name
        if fit.call.family.estimates_theta or fit.estimate.theta_error is not None:
            name = f"Negative Binomial({format_number(round(fit.theta, 3))})"
        return f"\nFamily: {name} \nLink function: {link} \n\nFormula:\n{fit.formula}\n"

    def fit_parts(self, fit: Fitted) -> list[Part]:
        assert fit.smoothing
        edf, total = fit.parameters.padded(fit.smoothing.edf), fit.smoothing.edf.sum()
        each = [round(float(np.nansum(edf[x.columns])), 4) for x in fit.recipe.expansion.smooths]
        cells = format_numbers(each, 3)
        cells = [cell.rjust(max(map(len, cells))) for cell in cells]
        lines = (" ".join(cells[i : i + PER_LINE]) for i in range(0, len(cells), PER_LINE))
        df = "Estimated degrees of freedom:\n" + "\n".join(lines) + "  total = "
        df = df if each else "Total model degrees of freedom "
        score = f"{_method(fit)} score: {format_number(fit.smoothing.criterion)}     "
        return [self.heading(fit), f"{df}{format_number(round(total, 2))} \n", score]

    def summary_parts(
        self, fit: Fitted, table: pd.DataFrame, dispersion: float, robust: bool
    ) -> list[Part]:
        assert fit.smoothing
        parts: list[Part] = [self.heading(fit)]
        if len(table):
            title, *rest = coefficient_table(fit, table)
            parts += [str(title).replace("Coefficients", "Parametric coefficients"), *rest, ""]
        if fit.recipe.expansion.smooths:
            grid = coefficient_grid(smooth_table(fit))
            parts += [
                "Approximate significance of smooth terms:",
                grid,
                *[LEGEND] * has_stars(grid),
                "",
            ]
        share, criterion = f"{fit.adj_r_squared:5.3g}", signif(fit.smoothing.criterion, 5)
        return [
            *parts,
            f"R-sq.(adj) =  {share}   Deviance explained = {100 * _explained(fit):4.3g}%\n"
            f"-{_method(fit)} = {criterion:6.5g}  Scale est. = {dispersion:<8.5g}  "
            f"n = {fit.design.count}\n{deleted(fit)}".rstrip("\n"),
        ]


def _method(fit: Fitted) -> str:
    return "REML" if fit.smoothing and fit.smoothing.method.reml else "ML"


def _explained(fit: Fitted) -> float:
    return 1 - fit.deviance / fit.null_deviance if fit.null_deviance else math.nan
