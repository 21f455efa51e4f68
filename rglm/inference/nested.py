"""Analysis of deviance for several nested fits."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.errors import GLMError
from rglm.formula.syntax import wrap
from rglm.models.fitted import Fitted
from rglm.models.refits import deviance_within, rao
from rglm.models.same_rows import refuse_different_rows
from rglm.models.styles import Columns, Deviances
from rglm.models.tails import TestArgument, chosen_test, differences
from rglm.printing.table import Table


def compare(fits: Sequence[Fitted], test: TestArgument) -> Table:
    """Test each fit against the one before it."""
    _check_comparable(fits)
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
    listed = (f"Model {i}: " + "\n".join(wrap(fit.formula)) for i, fit in enumerate(fits, 1))
    return Table.of(
        columns | style.test_columns(largest, name, models),
        [str(i + 1) for i in range(len(fits))],
        "\n".join([style.comparison_title, "", *listed]),
    )


def default_test(fit: Fitted) -> str:
    """F where the dispersion is estimated, as in R."""
    return "F" if fit.family.estimates_dispersion else "Chisq"


def noting_covariance(table: Table, fits: Sequence[Fitted]) -> Table:
    """Say so under a table of refits, if a fit carries a covariance that the table cannot use."""
    if carried := next((fit.carried for fit in fits if fit.carried), None):
        table.footer = (
            f"These compare deviances, and so take no account of {carried.label}.\n"
            "For a Wald test that does, see linear_hypothesis()."
        )
    return table


def _check_comparable(fits: Sequence[Fitted]) -> None:
    if not all(isinstance(fit, Fitted) for fit in fits):
        raise GLMError('anova compares fitted models. Give a test by name: test="Chisq".')
    first = fits[0]
    for fit in fits[1:]:
        pair = (first, fit)
        families = list(map(_estimation, pair))
        if families[0] != families[1]:
            raise GLMError(
                f"The fits have different families, {' and '.join(families)}, so their deviances "
                "cannot be compared. Use AIC()."
            )
        refuse_different_rows(pair)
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

    def of_block(block: Block) -> Array:
        y = block.y if block.y.ndim == 1 else np.arange(len(block.y)) @ block.y
        return block.weighted_sum(np.array([np.ones(block.size), np.abs(y), y * y, block.prior]))

    return fit.design.total(of_block)
