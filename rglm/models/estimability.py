"""The directions in which the data leave a fit's coefficients open: aliased ones, and infinite."""

from collections.abc import Callable

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.rows import Source
from rglm.engine.absorbed.result import Absorbed
from rglm.errors import SeparationWarning, listing, warn
from rglm.families.targets import Target
from rglm.models.measures import Measures
from rglm.models.thresholds import crossing_rows

BREACH = 1e-6  # of the columns' spread: a smaller breach of a dependency among them is noise
ROUNDING = 1e-12  # of their size, which is what counts for times and other large numbers
VANISHING = 1e-6  # a slope in η that is zero in the limit
CANCELLED = 1e-5  # of its parts: a sum of infinite estimates this small is finite


def unsettled(measures: Measures, weights: Array) -> Array:
    """`Estimand.unsettled` for m combinations of the P coefficients, of shape (m, P)."""
    result, drift = np.zeros((len(weights), 3)), measures.drift
    result[:, 0] = breaches(measures, weights)
    if size := np.abs(weights).max(axis=0, initial=0) @ np.abs(drift):
        result[:, 1] = weights @ drift / (CANCELLED * size)
        result[:, 2] = weights @ measures.heading
    return result


def breaches(measures: Measures, weights: Array) -> Array:
    """How far each of those combinations is from estimable, in units of what is only noise."""
    if (breach := _breach(measures)) is None:
        return np.zeros(len(weights))
    by_predictor = weights.reshape(len(weights), -1, len(breach)) @ breach
    return by_predictor @ np.random.default_rng(0).uniform(1, 2, by_predictor.shape[1])


def rows_that_move(
    measures: Measures, new: bool, target: Target | None = None
) -> Callable[[Block], Array]:
    """For a block of all columns: which rows break an alias, and which rest on an infinity.

    A `target` of several parts may have a finite limit, as the mean has when theta is infinite.
    """
    expansion, breach = measures.estimate.design.expansion, _breach(measures) if new else None
    absorbed = measures.estimate.absorbed if new else None
    factors, open_effects = (absorbed.factors, absorbed.open_effects) if absorbed else (None, None)
    breach = absorbed.open_slopes if absorbed else breach
    width = len(expansion.assign)
    drift = measures.drift.reshape(measures.estimate.design.copies, width)
    probes = np.vstack([np.zeros(width) if breach is None else breach, drift])
    # Columns far from zero, such as times, cancel to rounding error that is large in itself.
    limits = 1 + ROUNDING * np.abs(probes) @ np.abs(measures.column_means)
    beta = np.nan_to_num(measures.parameters.from_engine(measures.estimate.beta))

    def of_block(block: Block) -> Array:
        changes = block.times(probes).reshape(len(probes), expansion.predictors, block.size)
        if factors and open_effects is not None:
            changes[0] += factors.levels.spread(open_effects, factors.of_block(block))
        moved = np.abs(changes).max(axis=1) > limits[:, None]
        if target and expansion.predictors > 1 and not expansion.has_thresholds:
            slopes = target.on_scale(block.predictor(beta))[1]
            change = np.abs((slopes * changes[1]).sum(axis=1)).max(axis=0)
            moved[1] &= ~(change < VANISHING * np.abs(changes[1]).max(axis=0))
        return np.array([moved[0], moved[1:].any(axis=0)])

    return of_block


def warn_of_unsettled_rows(measures: Measures, source: Source, new: bool, target: Target) -> None:
    """Count the rows that rest on an infinite estimate, and the new ones that break an alias."""
    design = measures.estimate.design
    if new and (count := crossing_rows(design.on(source), measures.estimate.beta)):
        warn(
            f"The thresholds cross in {count:,} of the new rows, whose nominal terms lie beyond "
            "the data. The model gives them no probabilities, and so no class."
        )
    if new and (absorbed := measures.estimate.absorbed):
        _warn_of_open_effects(measures, source, absorbed)
        return
    if not (measures.infinite or (new and design.basis.null is not None)):
        return
    moved = rows_that_move(measures, new, target)
    aliased, infinite = Design(source, design.expansion).total(lambda x: moved(x).sum(axis=1))
    rows = "of the new rows" if new else "rows"
    if aliased:
        warn(
            f"The fit has aliased coefficients, and the predictions for {aliased:,} {rows} "
            "depend on them. As in R they are taken as zero, which is arbitrary."
        )
    if infinite:
        warn(
            f"The predictions for {infinite:,} {rows} rest on infinite estimates "
            f"({listing(measures.infinite)}). They show only where the iteration stopped on its "
            "way to a limit, and their errors and intervals mean nothing.",
            SeparationWarning,
        )


def _warn_of_open_effects(measures: Measures, source: Source, absorbed: Absorbed) -> None:
    if absorbed.open_effects is None:
        return
    moved, design = (
        rows_that_move(measures, True),
        Design(source, measures.estimate.design.expansion),
    )
    unsettled = design.total(lambda block: moved(block)[0].sum())
    if unsettled:
        warn(
            f"The predictions for {unsettled:,} of the new rows are arbitrary: they combine levels "
            "that the data do not connect, or depend on an aliased coefficient."
        )


def _breach(measures: Measures) -> Array | None:
    """A random blend of the dependencies among the columns, each in units of its tolerance."""
    null, spreads = measures.estimate.design.basis.null, measures.column_spreads
    if null is None or spreads is None:
        return None
    sizes = BREACH * spreads + ROUNDING * np.abs(measures.column_means)
    tolerances = np.maximum(np.abs(null) @ sizes, 1e-100)  # any value breaks a column of zeros
    return np.random.default_rng(0).uniform(1, 2, len(null)) / tolerances @ null
