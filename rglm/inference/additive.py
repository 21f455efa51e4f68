"""mgcv's analyses of deviance: Wald tests of one additive model's terms, and several compared."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from rglm.errors import GLMError, warn
from rglm.inference.nested import check_comparable, default_test, listing_models
from rglm.inference.wald import NoWaldTest, estimable_part, joint_test, of_columns
from rglm.models.covariance import Covariance
from rglm.models.fitted import Fitted
from rglm.models.smooth_tests import smooth_table
from rglm.models.styles import Columns, Deviances
from rglm.models.tails import chosen_test, differences, f_test
from rglm.printing.document import Part
from rglm.printing.grids import wald_grid
from rglm.printing.table import Frame, Table

LEAST_DF = 0.5  # with a smaller change, a p-value mostly shows how the smoothness moved


class TermTests(Table):
    """A row for each parametric term, and then for each smooth.

    Attributes:
        parametric: The first as a table of their own, which is mgcv's `pTerms.table`.
        smooths: The second, which is its `s.table`.
    """

    _metadata: ClassVar[list[str]] = [*Table._metadata, "parametric", "smooths"]
    parametric: pd.DataFrame
    smooths: pd.DataFrame

    def _parts(self) -> Sequence[Part]:
        parts: list[Part] = [self.heading]
        if len(self.parametric):
            parts += ["Parametric Terms:", wald_grid(self.parametric), ""]
        if len(self.smooths):
            parts += ["Approximate significance of smooth terms:", wald_grid(self.smooths), ""]
        return [*parts, self.footer] if self.footer else parts[:-1] or parts


def term_tests(fit: Fitted, test: Any, covariance: Covariance) -> TermTests:
    """Each term given all the others, under the fit's own contrasts."""
    name, smooths = default_test(fit), smooth_table(fit)
    if test not in (None, "Wald", name):
        raise GLMError(
            f"The terms of this gam have Wald {name} tests, not test={test!r}. To compare "
            "deviances, give anova two fits."
        )
    expansion, rows = fit.recipe.expansion, {}
    for i, term in enumerate(expansion.terms):
        if term.parts and not term.curves:
            weights, value = estimable_part(fit, of_columns(expansion.assign == i)), math.nan
            df = len(weights)
            try:
                value = joint_test(fit, weights, covariance, "It") if df else math.nan
            except NoWaldTest as error:
                warn(f"{term.label} is not tested. {error}")
            ratio, p = f_test(value, df, 1, fit.covariance("model").df)
            rows[term.label] = [df, ratio if name == "F" else value, p]
    values = np.reshape(list(rows.values()), (-1, 3))
    table = TermTests.of(
        Frame(
            np.vstack([values[:, [0, 0, 1, 2]], smooths]), [*rows, *smooths.index], smooths.columns
        ),
        heading=fit.style.heading(fit),
        footer=f"Only the parametric terms use {covariance.label}." * bool(covariance.label),
    )
    table.parametric = Frame(values, list(rows), ["df", *smooths.columns[2:]])
    table.smooths = smooths
    return table


def compare_additive(fits: Sequence[Fitted], test: Any) -> Table:
    """Test each fit against the one before it. Some may have no smooths."""
    check_comparable(fits)
    if any(fit.mixed for fit in fits):
        raise GLMError(
            "A mixed model's likelihood averages over its random effects, and a gam's does not, so "
            "they cannot be compared. Fit both with gam(), which takes (1 | g)."
        )
    df_left = np.array([_df_left(fit) for fit in fits])
    largest, style = fits[int(df_left.argmin())], next(fit.style for fit in fits if fit.smoothing)
    name = chosen_test(test, default_test(largest), ("Chisq", "LRT", "F", "none"))
    # Deviances at different values of theta are not comparable, but likelihoods are.
    has_theta = largest.call.family.estimates_theta
    left = np.array([-2 * x.measures.log_likelihood if has_theta else x.deviance for x in fits])
    models = Deviances(df_left, left, differences(df_left), differences(left), [np.nan])
    columns: Columns = dict(zip(style.comparison_columns, models))
    columns |= style.test_columns(largest, name, models)
    table = listing_models(columns, style.comparison_title, fits)
    notes = ["With theta estimated, each deviance is -2 log(L)."] * has_theta
    if name != "none" and (np.abs(models.df) < LEAST_DF).any():
        notes.append("A test on almost no degrees of freedom is unreliable: see summary, or AIC.")
    elif name != "none" and len({frozenset(_random_labels(fit)) for fit in fits}) > 1:
        notes.append("For a random effect, the test in summary is the more reliable.")
    table.footer = "\n".join(notes)
    return table


def _df_left(fit: Fitted) -> float:
    """The residual degrees of freedom, less allowances for bias and for choosing the smoothness."""
    if not (smoothing := fit.smoothing):
        return fit.df_residual
    for_choosing = smoothing.corrected_df - smoothing.edf.sum()
    return float(fit.design.count - smoothing.test_df.sum() - for_choosing)


def _random_labels(fit: Fitted) -> list[str]:
    return [smooth.label for smooth in fit.recipe.expansion.smooths if smooth.is_random]
