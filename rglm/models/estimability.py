"""Finds the predictions and hypotheses that the data do not settle."""

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.rows import Source
from rglm.errors import GLMError, SeparationWarning, listing, warn
from rglm.models.model import Model

BREACH = 1e-6  # of the columns' spread: a smaller breach of a dependency among them is noise
ROUNDING = 1e-12  # of their size, which is what counts for times and other large numbers
CANCELLED = 1e-5  # of its parts: a sum of infinite estimates this small is finite


def warn_of_unsettled_rows(fit: Model, source: Source, new: bool) -> None:
    """Count the rows that rest on an infinite estimate, and the new ones that break an alias."""
    breach = _breach(fit) if new else None
    if breach is None and not fit.infinite:
        return
    width = len(fit._recipe.expansion.assign)
    drift = fit._drift.reshape(-1, width)
    probes = np.vstack([np.zeros(width) if breach is None else breach, drift])
    # Columns far from zero, such as times, cancel to rounding error that is large in itself.
    limits = 1 + ROUNDING * np.abs(probes) @ np.abs(fit._column_means)

    def counts(block: Block) -> Array:
        moved = np.abs(block.times(probes)) > limits[:, None]
        return np.array([moved[0].sum(), moved[1:].any(axis=0).sum()])

    aliased, infinite = Design(source, fit._recipe.expansion).total(counts)
    rows = "of the new rows" if new else "rows"
    if aliased:
        warn(
            f"The fit has aliased coefficients, and the predictions for {aliased:,} {rows} "
            "depend on them. As in R they are taken as zero, which is arbitrary."
        )
    if infinite:
        warn(
            f"The predictions for {infinite:,} {rows} rest on infinite estimates "
            f"({listing(fit.infinite)}). They show only where the iteration stopped on its way to "
            "a limit, and their errors and intervals mean nothing.",
            SeparationWarning,
        )


def _breach(fit: Model) -> Array | None:
    """A random blend of the dependencies among the columns, each in units of its tolerance."""
    null = fit._design.basis.null
    if null is None or fit._column_spreads is None:
        return None
    sizes = BREACH * fit._column_spreads + ROUNDING * np.abs(fit._column_means)
    tolerances = np.maximum(np.abs(null) @ sizes, 1e-100)  # any value breaks a column of zeros
    return np.random.default_rng(0).uniform(1, 2, len(null)) / tolerances @ null


def refuse_infinite(fit: Model, gradients: Array, what: str) -> None:
    """Refuse functions of the coefficients that an infinite estimate moves."""
    moved = np.abs(gradients @ fit._drift) > CANCELLED * np.abs(gradients) @ np.abs(fit._drift)
    if moved.any():
        raise GLMError(
            f"{what} rests on infinite estimates ({listing(fit.infinite)}), which have no Wald "
            "error or test. Compare fits with anova(), or use confint()."
        )
