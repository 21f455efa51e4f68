"""Analysis of deviance for several nested fits."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from rglm.arrays import Array, add
from rglm.design.rows import Rows
from rglm.errors import GLMError
from rglm.formula.syntax import wrap
from rglm.models.fitted import Fitted
from rglm.models.refits import deviance_within, rao
from rglm.models.same_rows import refuse_different_rows, same_arrays
from rglm.models.styles import Columns, Deviances
from rglm.models.tails import TestArgument, chosen_test, differences
from rglm.printing.table import Table


def compare(fits: Sequence[Fitted], test: TestArgument) -> Table:
    """Test each fit against the one before it."""
    check_comparable(fits)
    largest = min(fits, key=lambda fit: fit.df_residual)
    style, name = largest.style, chosen_test(test, default_test(largest))
    if (table := style.likelihood_ratio_table(fits, name)) is not None:
        return table
    df_left = np.array([fit.df_residual for fit in fits])
    deviances, scores = np.array([deviance_within(fit, largest) for fit in fits]), [np.nan]
    for a, b in pairwise(fits) if name == "Rao" else ():
        null, alternative = sorted((a, b), key=lambda fit: fit.rank)
        scores.append(math.copysign(rao(a, null.estimate, alternative.estimate), b.rank - a.rank))
    models = Deviances(df_left, deviances, differences(df_left), differences(deviances), scores)
    columns: Columns = dict(zip(style.comparison_columns, models))
    return listing_models(
        columns | style.test_columns(largest, name, models), style.comparison_title, fits
    )


def listing_models(columns: Mapping[str, Any], title: str, fits: Sequence[Fitted]) -> Table:
    """A table with a numbered row for each fit, whose formulas are in its heading."""
    listed = (f"Model {i}: " + "\n".join(wrap(fit.formula)) for i, fit in enumerate(fits, 1))
    return Table.of(
        columns, [str(i + 1) for i in range(len(fits))], "\n".join([title, "", *listed])
    )


def default_test(fit: Fitted) -> str:
    """F where the dispersion is estimated, as in R."""
    return "F" if fit.family.estimates_dispersion else "Chisq"


def noting_covariance(table: Table, fits: Sequence[Fitted]) -> Table:
    """Say so under a table of refits, if a fit carries a covariance that the table cannot use."""
    if carried := next((fit.carried for fit in fits if fit.carried), None):
        table.footer = (
            f"These compare deviances, and so take no account of {carried.label}.\n"
            "For Wald tests that do, see anova(fit, type=2) and waldtest()."
        )
    return table


def check_comparable(fits: Sequence[Fitted]) -> None:
    """Refuse fits whose deviances are not on one scale."""
    if not all(isinstance(fit, Fitted) for fit in fits):
        raise GLMError('anova compares fitted models. Give a test by name: test="Chisq".')
    first = fits[0]
    for fit in fits[1:]:
        pair = (first, fit)
        families = list(map(_estimation, pair))
        if families[0] != families[1]:
            raise GLMError(
                f"The fits have different families, {' and '.join(families)}, so their deviances "
                "cannot be compared. Use AIC(), or lrtest() if one is a special case of the other."
            )
    refuse_different_responses(fits)


def refuse_different_responses(fits: Sequence[Fitted]) -> None:
    """Refuse fits that differ in their rows, responses or weights."""
    first = fits[0]
    for fit in fits[1:]:
        pair = (first, fit)
        refuse_different_rows(pair)
        if same_arrays(first, fit):
            continue
        if not np.allclose(_fingerprint(first), _fingerprint(fit), rtol=1e-10, atol=0):
            responses = [x.response for x in pair]
            if responses[0] != responses[1]:
                raise GLMError(f"The fits have different responses: {' and '.join(responses)}.")
            raise GLMError("The fits have different responses or weights in their rows.")


def _estimation(fit: Fitted) -> str:
    penalty = fit.model.penalty
    return f"{fit.call.family!r} by {penalty.name}" if penalty else repr(fit.call.family)


def _fingerprint(fit: Fitted) -> Array:
    """Sums that change with the response or the weights."""

    def of_rows(rows: Rows) -> Array:
        y = rows.take(rows.y).astype(float)
        y = y if y.ndim == 1 else np.arange(len(y)) @ y
        weights = np.ones(rows.count) if rows.weights is None else rows.take(rows.weights)
        return np.array([weights.sum(), weights @ np.abs(y), weights * y @ y, weights @ weights])

    return fit.design.source.reduce(of_rows, add)
