"""Draws from a fitted model, and refits to them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.design.random import Effects
from rglm.design.rows import Rows
from rglm.errors import GLMError
from rglm.models.fitted import Fitted
from rglm.models.working import Working, on_blocks


def changes_of_effects(
    fit: Fitted, rng: np.random.Generator, kept: Effects | None
) -> Effects | None:
    """What turns the fit's random effects into new draws, but for those that are `kept`."""
    if not fit.mixed:
        return None
    held = {x.name: x.expansion.names for x in (kept.groupings if kept else ())}
    changes = []
    for grouping, root, old in zip(fit.mixed.groupings, fit.mixed.roots, fit.mixed.effects.values):
        is_kept = grouping.expansion.names.isin(held.get(grouping.name, []))
        if any(0 < is_kept[own].sum() < len(is_kept[own]) for own in grouping.sets):
            raise GLMError("re_form must keep whole random terms, whose columns are correlated.")
        changes.append((root @ rng.standard_normal(old.shape) - old) * ~is_kept[:, None])
    return Effects(fit.mixed.groupings, tuple(changes))


def draw(
    row: Working, rng: np.random.Generator, dispersion: Any, change: Effects | Array | None
) -> Array:
    """One response for each row of a block, as the family has it.

    `change` is in a mixed model's random effects, or in an additive model's coordinates.
    """
    block, family, eta = row.block, row.family, row.eta
    if change is not None:
        if isinstance(change, Effects):
            eta = block.shifted(eta, change.at(block.rows, block.start, block.stop))
        else:
            eta = eta + block.times(change)
        low, high = family.eta_range
        if not ((low < eta) & (eta < high)).all():
            raise GLMError(
                f"Under the {family.link.name} link, some new random effects take a mean beyond "
                "its range, so none can be drawn. Keep the fitted ones, with re_form=None."
            )
    return family.draw(rng, eta, dispersion)


def row_dispersions(fit: Fitted) -> Callable[[Working], Any]:
    """The dispersion of each row of a block. A weight divides it, unless it counts rows."""
    counts_rows = bool(fit.mixed) and fit.family.estimates_dispersion and not _are_precisions(fit)
    return partial(_row_dispersion, fit.dispersion, counts_rows)


def _row_dispersion(dispersion: float, counts_rows: bool, row: Working) -> Any:
    weights = np.where(row.block.prior > 0, row.block.prior, 1)
    return dispersion if counts_rows else row.family.row_dispersion(dispersion, weights)


def _are_precisions(fit: Fitted) -> bool:
    """Whether the likelihood has its size from the number of rows, not from their weights."""
    return bool(fit.family.likelihood_size(0, 1) == 0)


def refits_to_draws[M: Fitted](
    fit: M, count: int, seed: Any, kept: Effects | None
) -> Iterator[M | None]:
    """The parametric bootstrap. None stands for a fit that failed."""
    fit.require_rows(in_memory=True)
    source, rng = fit.design.source, np.random.default_rng(seed)
    assert isinstance(source, Rows) and isinstance(fit.rows, Rows)
    _refuse_frequencies(fit, source)
    call = replace(fit.call, is_simulated=True)
    for _ in range(count):
        change = changes_of_effects(fit, rng, kept)
        y = np.array(source.y, source.y.dtype if fit.family.has_classes else float)

        def of_block(row: Working, change: Effects | None = change) -> Array:
            return draw(row, rng, row_dispersions(fit)(row), change)

        y[slice(None) if source.used is None else source.used] = fit.design.whole(
            on_blocks(fit.estimate, of_block)
        )
        with_y = partial(replace, y=y)
        model = replace(fit.model, design=fit.design.on(with_y(source)))
        try:
            found = model.fit()
        except GLMError:
            yield None
            continue
        refit = fit.of(call, fit.recipe, found, with_y(fit.rows), fit.dropped)
        yield refit if found.converged or found.separation else None


def _refuse_frequencies(fit: Fitted, rows: Rows) -> None:
    """A row that stands for several needs a draw for each, unless they add up as trials do."""
    family, weights = fit.family, rows.take(rows.weights)
    if weights is None or _are_precisions(fit):
        return
    is_binomial = family.weights_are_counts and not family.has_classes
    own = (1 if not is_binomial else weights) if rows.trials is None else rows.take(rows.trials)
    if (weights != own).any():
        raise GLMError(
            "The weights count rows, and one draw cannot stand for several. Write the rows out, as "
            "with data.loc[data.index.repeat(weights)], and fit again."
        )
