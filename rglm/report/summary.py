"""A fit and its summary, printed as R prints them."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rglm.errors import GLMError
from rglm.models.absorption import levels_line
from rglm.models.covariance import ModelBased
from rglm.models.fitted import Fitted
from rglm.models.smooth_tests import smooth_table
from rglm.models.vcov_argument import VcovArgument
from rglm.printing.console import WIDTH
from rglm.printing.document import Part, Printable
from rglm.printing.table import Frame, also_of_tables

SHARED = {"deviance", "null_deviance", "df_residual", "df_null", "aic", "iter", "family", "formula"}
SHARED |= {"r_squared", "adj_r_squared", "sigma", "fstatistic", "theta", "se_theta"}
SHARED |= {"zeta", "pseudo_r_squared"}


@also_of_tables
def summary(fit: Fitted, dispersion: float | None = None, vcov: VcovArgument = None) -> Summary:
    """The table of coefficients and the measures of fit. R: `summary`, `lmtest::coeftest`.

    It prints as in R, and `.coefficients` is the table as a DataFrame. For a `gam` that has the
    parametric terms, and `.smooths` has the rest.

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
    covariance = fit.covariance(vcov)
    if dispersion is not None:
        fit.require_independence("A known dispersion")
        fit.require_no_smoothing("A known dispersion", "To estimate it, use a quasi family.")
        if covariance.label or not dispersion > 0:
            raise GLMError(
                "dispersion must be a positive number, and cannot be given with vcov. "
                'If the fit carries one, give vcov="model".'
            )
        covariance = ModelBased(fit.estimate.information, dispersion, df=math.inf)
    wald = fit.coefficient_estimand().wald(covariance)
    labels = ["Estimate", "Std. Error", f"{wald.letter} value", f"Pr(>|{wald.letter}|)"]
    table = Frame(np.column_stack([*wald[:2], *wald.test()]), fit.parameters.names.copy(), labels)
    if fit.smoothing:
        table = table[fit.parameters.are_parametric]
    if covariance.has_own_degrees:
        table.insert(2, "df", wald.df)
    return Summary(
        fit, table, fit.style.public_table(table), dispersion or fit.dispersion, covariance.label
    )


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Printable):
    """What `summary` returns. It also has the fit's measures, such as `aic` and `r_squared`."""

    _fit: Fitted
    _table: pd.DataFrame
    coefficients: pd.DataFrame
    dispersion: float
    _errors: str

    @property
    def smooths(self) -> pd.DataFrame:
        """An additive model's table of its smooths' degrees of freedom and tests."""
        return smooth_table(self._fit)

    def __getattr__(self, name: str) -> Any:
        if name not in SHARED:
            raise AttributeError(f"A summary has no attribute {name!r}.")
        return getattr(self._fit, name)

    def _parts(self) -> Sequence[Part]:
        fit, errors = self._fit, self._errors
        parts = fit.style.summary_parts(fit, self._table, self.dispersion, bool(errors))
        notes = [f"Standard errors are from {errors}."] if errors else []
        if errors and fit.recipe.expansion.smooths:
            notes.append("The tests of the smooths use the model's own covariance.")
        if penalty := fit.model.penalty:
            notes.append(penalty.note)
        return [*parts, *_notes(fit, notes)]


def fit_parts(fit: Fitted) -> list[Part]:
    """What printing a fit shows."""
    return [*fit.style.fit_parts(fit), *_notes(fit, [])]


def _notes(fit: Fitted, notes: list[str]) -> list[Part]:
    if fit.absorbed:
        notes = [levels_line(fit.absorbed), *notes]
    notes = notes + [message for message, _ in fit.problems]
    return [
        "\n" + textwrap.fill(note, WIDTH, break_long_words=False, break_on_hyphens=False)
        for note in notes
    ]
