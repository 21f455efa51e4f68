"""What a separated fit says of its infinite estimates: their signs, and the levels behind them."""

import math

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.separation import ZERO, Separation
from rglm.errors import listing
from rglm.families import Distribution
from rglm.families.multinomial import with_reference
from rglm.formula.expansion import Expansion

MAX_NAMED = 8
# A row of typical size that a separating direction moves at all, it moves by more than this.
LEAST_MOVE = 1e-7
LIMIT_MOVE = 1e-4  # the same for a direction that was found by its lack of curvature


def drift(design: Design, separation: Separation) -> Array:
    """A random separating direction, for the kept coefficients.

    It is zero for the finite ones. A row's prediction rests on an infinite estimate if the row
    times this exceeds 1 in size.
    """
    weights = np.random.default_rng(0).uniform(1, 2, separation.span.shape[1])
    direction = (separation.span @ weights / separation.scale).reshape(design.shape)
    coefficients = design.basis.coefficients(direction).ravel()
    return np.where(separation.infinite(design), coefficients, 0) / LEAST_MOVE


def heading(design: Design, separation: Separation, beta: Array) -> Array:
    """For the kept coefficients, a direction whose signs say which infinity each tends to.

    Where either will do, a trace of the iterate decides.
    """
    along, iterate = (
        design.basis.coefficients(x.reshape(design.shape)).ravel()
        for x in (separation.direction, beta)
    )
    moves = np.abs(along) * separation.scale > LEAST_MOVE
    trace = LEAST_MOVE * iterate / (1 + np.abs(iterate * separation.scale).max())
    return np.where(moves, along, 0) + trace


def empty_levels(design: Design, family: Distribution, direction: Array) -> tuple[str, ...]:
    """In words, the levels and cells where a separating direction ends an outcome in every row."""
    variables = design.expansion.variables
    factors = (
        x.parts for x in design.expansion.terms if x.parts and all(p.coding for p in x.parts)
    )
    terms = list(dict.fromkeys(tuple(part.variable for part in parts) for parts in factors))
    limits = [x for x in getattr(family, "limits", ()) if x.predictor < design.outputs]
    shapes = [[len(variables[i].levels) for i in term] for term in terms]
    direction = direction.reshape(design.shape)

    def counts(block: Block) -> list[Array]:
        """For each term and cell: its rows, then for each outcome those in which it ends."""
        change = block.times(direction)
        if limits:  # whose direction is known less exactly
            reached = np.array([x.sign * change[x.predictor] > LIMIT_MOVE for x in limits])
        else:
            change = with_reference(change)
            reached = change.max(axis=0) - change > ZERO
        ends = np.vstack([np.ones(block.size), reached])
        tables = [ends.sum(axis=1)]
        for term, shape in zip(terms, shapes):
            cells = np.ravel_multi_index([block.take(block.rows.values[i]) for i in term], shape)
            tables.append(np.array([np.bincount(cells, row, math.prod(shape)) for row in ends]))
        return tables

    overall, *tables = design.total(counts)
    sentences = []
    for outcome, words in enumerate([x.words for x in limits] or _outcomes(family), 1):
        if limits and overall[outcome] == overall[0]:
            sentences.append(limits[outcome - 1].in_every_row)
            continue
        named: set[tuple[int, int]] = set()  # single levels, whose cells need no mention
        places = []
        for term, shape, table in zip(terms, shapes, tables):
            if limits and not _enters(design.expansion, term, limits[outcome - 1].predictor):
                continue
            empty = np.flatnonzero((table[outcome] == table[0]) & (table[0] > 0))
            cells = [
                x for x in zip(*np.unravel_index(empty, shape)) if named.isdisjoint(zip(term, x))
            ]
            if len(term) == 1:
                named.update((term[0], level) for (level,) in cells)
            if cells:
                name = ":".join(variables[i].label for i in term)
                labels = (":".join(variables[i].levels[k] for i, k in zip(term, x)) for x in cells)
                places.append(f"{name} is {listing(labels, MAX_NAMED)}")
        if places:
            sentences.append(f"{words} where {', or '.join(places[:MAX_NAMED])}")
    return tuple(sentences)


def _enters(expansion: Expansion, variables: tuple[int, ...], predictor: int) -> bool:
    """Whether a linear predictor has the term with these variables."""
    own = (x for x in expansion.terms if x.owner == predictor or expansion.has_thresholds)
    return any(tuple(part.variable for part in x.parts) == variables for x in own)


def _outcomes(family: Distribution) -> list[str]:
    """What it means that each class ends: first the reference, whose η is zero."""
    if family.classes:
        return [f"the class {name!r} never occurs" for name in family.classes]
    low, high = "there are no events", "there are only events"
    if not family.attains_bounds:
        low, high = "the mean falls to its lower limit", "the mean rises to its upper limit"
    return [high, low] if family.link.derivative(np.ones(1))[0] > 0 else [low, high]
