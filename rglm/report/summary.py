"""A fit and its summary, printed as R prints them."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from rglm.errors import GLMError
from rglm.models.model import Model
from rglm.models.wald import coefficient_tests
from rglm.printing.console import Vector
from rglm.printing.document import Part, Printable
from rglm.printing.grids import LEGEND, coefficient_grid, frame_grid, has_stars
from rglm.printing.numbers import format_number, format_numbers, format_p_values, signif, zap_small
from rglm.printing.table import Frame

SHARED = {"deviance", "null_deviance", "df_residual", "df_null", "aic", "iter", "family", "formula"}
SHARED |= {"r_squared", "adj_r_squared", "sigma", "fstatistic", "theta", "se_theta"}


def summary(fit: Model, dispersion: float | None = None, vcov: Any = None) -> "Summary":
    """The table of coefficients and the measures of fit. R: `summary`, `lmtest::coeftest`.

    It prints as in R, and `.coefficients` is the table as a DataFrame.

    Args:
        fit: A fitted model.
        dispersion: A known dispersion to use in place of the fit's.
        vcov: A covariance matrix, or a name such as "HC3", to take the errors from.

    Examples:
        >>> summary(glm("am ~ wt", mtcars, Binomial())).coefficients.round(4)
                     Estimate  Std. Error  z value  Pr(>|z|)
        (Intercept)   12.0404      4.5097   2.6699    0.0076
        wt            -4.0240      1.4364  -2.8014    0.0051
    """
    if dispersion is not None and (vcov is not None or not dispersion > 0):
        raise GLMError("dispersion must be a positive number, and cannot be given with vcov.")
    wald = coefficient_tests(fit, vcov, dispersion)
    labels = ["Estimate", "Std. Error", f"{wald.letter} value", f"Pr(>|{wald.letter}|)"]
    table = Frame(np.column_stack([*wald[:2], *wald.test()]), fit._names.copy(), labels)
    errors = "" if vcov is None else vcov if isinstance(vcov, str) else "the covariance supplied"
    return Summary(fit, table, fit.dispersion if dispersion is None else dispersion, errors)


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Printable):
    """What `summary` returns. It also has the fit's measures, such as `aic` and `r_squared`."""

    _fit: Model
    coefficients: pd.DataFrame
    dispersion: float
    _errors: str

    def __getattr__(self, name: str) -> Any:
        if name not in SHARED:
            raise AttributeError(f"A summary has no attribute {name!r}.")
        return getattr(self._fit, name)

    def _parts(self) -> Sequence[Part]:
        fit = self._fit
        if fit._classes:
            errors = pd.DataFrame(fit.coefficients)
            errors[:] = self.coefficients["Std. Error"].to_numpy().reshape(errors.shape)
            parts = [*_multinomial(fit, errors), "\nz tests:", *self._table()[1:]]
        elif fit._is_lm:
            parts = [f"\nCall:\n{fit._call}\n", *_residuals(fit), *self._table(), self._lm_footer()]
        else:
            parts = [f"\nCall:\n{fit._call}\n", *self._table(), self._glm_footer()]
        notes = [f"Standard errors are from {self._errors}."] * bool(self._errors)
        notes += [
            "Estimates are Firth's; the deviance and AIC are not penalised."
        ] * fit._call.control.firth
        return [*parts, *_notes(fit, notes)]

    def _table(self) -> list[Part]:
        fit = self._fit
        if self.coefficients.empty:
            return ["No Coefficients"]
        aliased = len(fit._names) - fit.rank
        grid = coefficient_grid(self.coefficients)
        title = "Coefficients:" + f" ({aliased} not defined because of singularities)" * bool(
            aliased
        )
        return [title, grid, *[LEGEND] * has_stars(grid)]

    def _glm_footer(self) -> str:
        fit = self._fit
        deviances = _aligned(format_numbers([fit.null_deviance, fit.deviance], 5, "NaN"))
        df = _aligned([str(fit.df_null), str(fit.df_residual)])
        text = (
            f"\n(Dispersion parameter for {fit.family.name} family taken to be "
            f"{format_number(self.dispersion, missing='NaN')})\n\n"
            f"    Null deviance: {deviances[0]}  on {df[0]}  degrees of freedom\n"
            f"Residual deviance: {deviances[1]}  on {df[1]}  degrees of freedom\n{_deleted(fit)}"
            f"AIC: {format_number(fit.aic, 5)}\n\nNumber of Fisher Scoring iterations: {fit.iter}\n"
        )
        if fit._estimate.theta_error is None:
            return text
        places = max(2 - math.floor(math.log10(fit.se_theta)), 0) if fit.se_theta > 0 else 0
        theta, error = (_fixed(x, places) for x in (fit.theta, fit.se_theta))
        return (
            f"{text}\n\n              Theta:  {theta} \n          Std. Err.:  {error} \n\n"
            f" 2 x log-likelihood:  {_fixed(2 * fit._log_likelihood, places, 3)} "
        )

    def _lm_footer(self) -> str:
        fit = self._fit
        sigma = format_number(signif(fit.sigma, 4), missing="NaN")
        text = f"\nResidual standard error: {sigma} on {fit.df_residual} degrees of freedom\n"
        text += _deleted(fit)
        value, df, df_error = fit.fstatistic
        if df:
            text += f"Multiple R-squared:  {_short(fit.r_squared)},\t"
            text += f"Adjusted R-squared:  {_short(fit.adj_r_squared)} \n"
        if df and not self._errors:  # this F test would ignore the covariance supplied
            p = format_p_values([special.fdtrc(df, df_error, value)], 4)[0]
            text += f"F-statistic: {_short(value)} on {df} and {df_error} DF,  p-value: {p}\n"
        return text


def fit_parts(fit: Model) -> list[Part]:
    """What printing a fit shows."""
    if fit._classes:
        return [*_multinomial(fit), *_notes(fit, [])]
    shown: list[Part] = ["No coefficients\n"]
    if len(fit._names):
        shown = ["Coefficients:", Vector(list(fit._names), format_numbers(fit._limits, 4), 2)]
    if fit._is_lm:
        return [f"\nCall:\n{fit._call}\n", *shown, ""]
    null, residual, aic = (
        format_number(signif(x, 4)) for x in (fit.null_deviance, fit.deviance, fit.aic)
    )
    footer = (
        f"\nDegrees of Freedom: {fit.df_null} Total (i.e. Null);  {fit.df_residual} Residual\n"
        f"{_deleted(fit)}Null Deviance:\t    {null} \nResidual Deviance: {residual} \tAIC: {aic}"
    )
    return [f"\nCall:  {fit._call}\n", *shown, footer, *_notes(fit, [])]


def _multinomial(fit: Model, errors: pd.DataFrame | None = None) -> list[Part]:
    table = fit.coefficients
    table[:] = fit._limits.reshape(table.shape)
    parts: list[Part] = [f"Call:\n{fit._call}\n\nCoefficients:", frame_grid(table)]
    if errors is not None:
        parts += ["\nStd. Errors:", frame_grid(errors)]
    return [
        *parts,
        f"\nResidual Deviance: {format_number(fit.deviance)} \nAIC: {format_number(fit.aic)} ",
    ]


def _residuals(fit: Model) -> list[Part]:
    weighted, labels, values = fit._residual_summary
    title = "Weighted Residuals:" if weighted else "Residuals:"
    if not fit.df_residual:
        return [f"{title}\nALL {fit.rank} residuals are 0: no residual degrees of freedom!\n"]
    if not values:
        return []
    shown = zap_small(values, 5) if fit.df_residual > 5 else values
    return [title, Vector(labels, format_numbers(shown, 4)), ""]


def _notes(fit: Model, notes: list[str]) -> list[Part]:
    notes = notes + [message for message, _ in fit._problems]
    return [
        "\n" + textwrap.fill(note, 80, break_long_words=False, break_on_hyphens=False)
        for note in notes
    ]


def _deleted(fit: Model) -> str:
    count = fit._dropped
    return f"  ({count} observation{'s' * (count > 1)} deleted due to missingness)\n" * bool(count)


def _aligned(cells: list[str]) -> list[str]:
    return [cell.rjust(max(map(len, cells))) for cell in cells]


def _short(value: float) -> str:
    return f"{value:5.4g}" if math.isfinite(value) else format_number(value, missing="NaN").rjust(5)


def _fixed(value: float, places: int, rounded: int | None = None) -> str:
    """At least so many decimals, after rounding."""
    text = format_number(round(value, places if rounded is None else rounded))
    return (
        f"{round(value, rounded or places):.{places}f}"
        if math.isfinite(value) and len(text.partition(".")[2]) < places
        else text
    )
