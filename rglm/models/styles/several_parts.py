"""The conventions of MASS for `polr`, of pscl for `hurdle` and `zeroinfl`, and of betareg."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rglm.families import Distribution
from rglm.families.beta import Beta
from rglm.families.zeros import TwoPart
from rglm.models.styles.generalized import Style, coefficient_table, deleted
from rglm.models.styles.likelihood_ratios import MultinomialStyle
from rglm.models.styles.mixed import random_block
from rglm.printing.console import Grid, Vector
from rglm.printing.document import Part
from rglm.printing.grids import LEGEND, coefficient_grid, frame_grid, has_stars
from rglm.printing.numbers import format_number, format_numbers, signif
from rglm.printing.table import Frame

if TYPE_CHECKING:
    from rglm.models.fitted import Fitted


def _deleted(fit: Fitted) -> str:
    """The line on missing values, unless the block of random effects has it."""
    return "" if fit.mixed else deleted(fit).lstrip()


class OrdinalStyle(MultinomialStyle):
    function, with_random = "polr", ""
    models = "ordinal regression models"
    means_mode = "latent"

    def means_df(self, fit: Fitted) -> float:
        return math.inf

    def observations(self, fit: Fitted) -> int:
        """The weights count them."""
        return round(fit.measures.total_weight)

    def call_arguments(self, family: Distribution) -> tuple[dict[str, str], dict[str, str]]:
        method = family.arguments()["method"]
        return {}, {} if method == "logistic" else {"method": repr(method)}

    def public_table(self, table: pd.DataFrame) -> pd.DataFrame:
        return Frame(table.iloc[:, :3].set_axis(["Value", "Std. Error", "t value"], axis=1))

    def fit_parts(self, fit: Fitted) -> list[Part]:
        values, is_slope = (
            pd.Series(fit.measures.limits, fit.parameters.names),
            fit.parameters.are_coefficients,
        )
        slopes, zeta = (
            Vector(list(x.index), format_numbers(x, 7))
            for x in (values[is_slope], values[~is_slope])
        )
        return self._laid_out(fit, slopes if is_slope.any() else None, zeta)

    def summary_parts(
        self, fit: Fitted, table: pd.DataFrame, dispersion: float, robust: bool
    ) -> list[Part]:
        own, is_slope = self.public_table(table), fit.parameters.are_coefficients
        cells = np.reshape(format_numbers(own[~is_slope].to_numpy().T.round(4).ravel(), 7), (3, -1))
        size = max(map(len, cells.ravel()))
        columns = [
            [name.ljust(size), *(x.rjust(size).ljust(len(name)) for x in column)]
            for name, column in zip(own, cells)
        ]
        zeta = Grid(list(own.index[~is_slope]), [x[0] for x in columns], [x[1:] for x in columns])
        parts = self._laid_out(fit, frame_grid(own[is_slope], 4) if is_slope.any() else None, zeta)
        return (
            [*parts, "\nz tests:", *coefficient_table(fit, table[is_slope])[1:]]
            if is_slope.any()
            else parts
        )

    def _laid_out(self, fit: Fitted, slopes: Part | None, zeta: Part) -> list[Part]:
        deviance, aic = (format_number(x) for x in (fit.deviance, fit.aic))
        return [
            f"Call:\n{fit.call}\n",
            *random_block(fit),
            *(["Coefficients:", slopes] if slopes else ["No coefficients"]),
            "\nIntercepts:",
            zeta,
            f"\nResidual Deviance: {deviance} \nAIC: {aic} \n{_deleted(fit)}".rstrip("\n"),
        ]


class PartsStyle(Style):
    """A table for each part of the formula, under the quartiles of the residuals."""

    with_random = ""
    default_plot = "effects"
    side_by_side = ("N", "ll", "aic")

    def titles(self, fit: Fitted) -> list[str]:
        raise NotImplementedError

    def call_arguments(self, family: Distribution) -> tuple[dict[str, str], dict[str, str]]:
        defaults = type(family)().arguments()
        return {}, {
            name: repr(x) for name, x in family.arguments().items() if x != defaults.get(name)
        }

    def by_part(self, fit: Fitted, table: pd.DataFrame) -> list[pd.DataFrame]:
        """The rows of each, without its prefix. An auxiliary parameter goes with the first."""
        owners, tables = fit.recipe.expansion.owners, []
        for k, part in enumerate(fit.family.parts[:2]):
            own = table[(owners == 1) == k]
            tables.append(own.set_axis([name.removeprefix(part.prefix) for name in own.index]))
        return tables

    def vectors(self, fit: Fitted) -> list[Part]:
        values = pd.DataFrame(
            {"value": fit.measures.limits, "shown": fit.parameters.are_coefficients},
            fit.parameters.names,
        )
        parts: list[Part] = [f"\nCall:\n{fit.call}"]
        for title, own in zip(self.titles(fit), self.by_part(fit, values)):
            own = own.loc[own["shown"], "value"]
            parts += [
                "\n" + title,
                Vector(list(own.index), format_numbers(own, 4), 2) if len(own) else "None",
            ]
        return parts + ["", *random_block(fit)[:-1]] * bool(fit.mixed)

    def tables(self, fit: Fitted, table: pd.DataFrame, gap: str = "\n") -> list[Part]:
        parts: list[Part] = [f"\nCall:\n{fit.call}\n"]
        _, labels, values = fit.measures.residual_summary
        if values:
            parts += [
                f"{self.residuals.capitalize()} residuals:",
                Vector(labels, format_numbers(np.round(values, 4), 7)),
                "",
            ]
        parts += random_block(fit)
        grids = [coefficient_grid(own) for own in self.by_part(fit, table)]
        for title, grid, before in zip(self.titles(fit), grids, ["", gap]):
            parts += [before + title, grid]
        return parts + [LEGEND + " "] * any(map(has_stars, grids))

    def likelihood_line(self, fit: Fitted) -> str:
        value = format_number(signif(fit.measures.log_likelihood, 4)).rjust(5)
        return f"{_deleted(fit)}Log-likelihood: {value} on {fit.n_parameters} Df"


class ZeroInflatedStyle(PartsStyle):
    function = "zeroinfl"
    residuals = shown_residuals = "pearson"
    count, zero, theta = "", "Zero-inflation", "Theta"

    def titles(self, fit: Fitted) -> list[str]:
        assert isinstance(fit.family, TwoPart)
        return [
            f"Count model coefficients ({self.count}{fit.family.dist} with log link):",
            f"{self.zero} model coefficients (binomial with {fit.family.zero_link.name} link):",
        ]

    def _theta_line(self, fit: Fitted, name: str) -> list[Part]:
        if not fit.parameters.has_auxiliary:
            return []
        return [f"{name} = {format_number(round(fit.theta, 4) or fit.theta)} "]

    def fit_parts(self, fit: Fitted) -> list[Part]:
        parts = self.vectors(fit)
        return [*parts[:3], *self._theta_line(fit, "Theta"), *parts[3:], ""]

    def summary_parts(
        self, fit: Fitted, table: pd.DataFrame, dispersion: float, robust: bool
    ) -> list[Part]:
        tables = self.tables(fit, table, gap="\n" * (not self.count))
        return [*tables, "", *self._theta_line(fit, self.theta), self.likelihood_line(fit)]


class HurdleStyle(ZeroInflatedStyle):
    function = "hurdle"
    count, zero, theta = "truncated ", "Zero hurdle", "Theta: count"


class BetaStyle(PartsStyle):
    function = "betareg"
    residuals = shown_residuals = "quantile"
    shows_pseudo_r_squared = True

    def titles(self, fit: Fitted) -> list[str]:
        assert isinstance(fit.family, Beta)
        return [
            f"Coefficients (mean model with {fit.family.link.name} link):",
            f"Phi coefficients (precision model with {fit.family.link_phi} link):",
        ]

    def glance_columns(self, fit: Fitted) -> dict[str, float]:
        if fit.mixed:
            return {}
        return {"pseudo_r_squared": fit.pseudo_r_squared, "df_null": fit.df_null}

    def fit_parts(self, fit: Fitted) -> list[Part]:
        return [*self.vectors(fit), ""]

    def summary_parts(
        self, fit: Fitted, table: pd.DataFrame, dispersion: float, robust: bool
    ) -> list[Part]:
        share, given = fit.pseudo_r_squared, ", with the fitted random effects" * bool(fit.mixed)
        return [
            *self.tables(fit, table),
            "\nType of estimator: ML (maximum likelihood)",
            self.likelihood_line(fit),
            *[f"Pseudo R-squared: {format_number(signif(share, 4))}{given}"] * math.isfinite(share),
        ]
