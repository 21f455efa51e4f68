"""Finds aliased columns, left to right as R does, and coordinates in which X′WX is accurate.

Forming X′X squares the condition number of X (Golub and Van Loan, 2013). So X′X only proposes
which columns are aliased, and the rows confirm it. Where X′X cannot tell, a QR decomposition does.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from rglm.arrays import Array, upper_triangle
from rglm.design.basis import PLAIN, Basis
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.layout import Bordered, diagonal_of, selected
from rglm.engine.information import MAX_INFLATION, eliminate, factored

ALIASED = 1e-10  # earlier columns leave less than this share of an aliased column's norm
ROUNDING = 2e-15  # or no more than this share of their raw norms, which storing floats can leave
NEARLY_CONSTANT = 1e4 * ROUNDING  # centring that leaves less of a norm leaves under four digits
CANCELLED = 1e-9  # a smaller share of a dependency is taken for rounding, if the rows agree
PANEL_COLUMNS = 64  # eliminated together, so that most of the work is one matrix product
QR_ROWS = 2048  # decomposed together: few enough to stay in the cache

# From the responses, whether each row informs each predictor; None if all do.
Informs = Callable[[Array], Array | None]


class Dependencies(NamedTuple):
    """The m columns of X that are combinations of earlier ones.

    Attributes:
        columns: Their positions, of shape (m,).
        null: Of shape (m, p). Each row v has Xv = 0, and a 1 in the place of its own column.
    """

    columns: Array
    null: Array


def condition(design: Design, informs: Informs = lambda y: None) -> Design:
    """The design without aliased columns, in the simplest coordinates that are well conditioned.

    The test ignores weights, but counts for each predictor only the rows that inform it. It tries
    X′X, then X′X of centred columns, and then QR.
    """
    if design.expansion.has_thresholds:
        return design.rebased(condition(Design(design.source, design.expansion.untied)).basis)

    def counted(block: Block) -> list[Array]:
        mask = informs(block.y)
        return block.cross(None if mask is None else block.diagonal(1.0 * mask))

    trial, expansion = design.rebased(PLAIN), design.expansion
    gram = trial.assemble(trial.total(counted))
    raw_norms = np.sqrt(diagonal_of(gram))
    if basis := _from_gram(trial, gram, raw_norms, informs):
        return design.rebased(basis)
    if intercepts := np.flatnonzero(np.isin(expansion.assign, expansion.intercepts)).tolist():
        means = (np.asarray(gram)[intercepts] / diagonal_of(gram)[intercepts, None]).sum(axis=0)
        shift = means * _numeric_columns(design)
        trial = design.rebased(Basis(shift=shift, intercepts=tuple(intercepts)))
        if basis := _from_gram(trial, trial.assemble(trial.total(counted)), raw_norms, informs):
            return design.rebased(basis)
    return design.rebased(from_qr(trial, raw_norms, informs))


def whiten(design: Design, weight: Callable[[Block], Array]) -> Design | None:
    """The design in coordinates that make X′WX the identity, or None if that is singular."""
    triangle = _tall_skinny_qr(design, weight)
    if not triangle.diagonal().all():
        return None
    whitening = _inverse(triangle)
    if design.basis.whitening is not None:
        whitening = design.basis.whitening @ whitening
    return design.rebased(replace(design.basis, whitening=whitening))


def dependencies(
    gram: Array | Bordered, squared_norm: Callable[[Array], float]
) -> Dependencies | None:
    """The dependent columns of X, or None if X′X cannot tell.

    `gram` is X′X, and `squared_norm(v)` computes |Xv|² from the rows.
    """
    if isinstance(gram, Bordered):
        found = _diagonal_first(gram)
        if _is_confirmed(found, gram, squared_norm):
            return found
        gram = np.asarray(gram)  # in its own order, no entry has to be judged to be zero
    found = _left_to_right(gram, gram.diagonal())
    return found if _is_confirmed(found, gram, squared_norm) else None


def _is_confirmed(
    found: Dependencies, gram: Array | Bordered, squared_norm: Callable[[Array], float]
) -> bool:
    """Whether the other columns are well conditioned, and each combination is zero in the rows."""
    squares = diagonal_of(gram)
    kept = np.delete(np.arange(len(squares)), found.columns)
    if not factored(selected(gram, kept)).well_conditioned:
        return False
    # One random blend of the null vectors tests them all in one pass (Freivalds, 1977).
    norms = np.sqrt(squares[found.columns])
    blend = np.random.default_rng(0).uniform(1, 2, len(norms))
    blend /= np.where(norms > 0, norms, np.inf)  # a column of zeros needs no test
    return not blend.any() or squared_norm(blend @ found.null) < ALIASED**2 * len(norms)


def _numeric_columns(design: Design) -> Array:
    """Which columns can be centred: not the intercept, nor any that may be held as codes."""
    numeric_terms = [
        bool(term.parts) and not any(part.coding for part in term.parts)
        for term in design.expansion.terms
    ]
    return np.array(numeric_terms)[design.expansion.assign]


def _left_to_right(gram: Array, squares: Array) -> Dependencies:
    """The columns that a blocked Cholesky elimination skips, as earlier ones nearly explain them.

    What is left of each is compared with `squares`, its squared norm before any elimination.
    """
    remainder, kept = gram.copy(), np.zeros(len(gram), bool)
    for start in range(0, len(gram), PANEL_COLUMNS):
        stop = start + PANEL_COLUMNS
        panel = remainder[start:stop, start:]
        for i, row in enumerate(panel):
            column = start + i
            row -= panel[:i, i] @ panel[:i]
            kept[column] = row[i] > squares[column] / MAX_INFLATION
            row *= row[i] ** -0.5 if kept[column] else 0.0
        beyond = panel[:, PANEL_COLUMNS:]
        remainder[stop:, stop:] -= beyond.T @ beyond
    dependent, root = np.flatnonzero(~kept), np.triu(remainder)[kept]
    null = np.zeros((len(dependent), len(gram)))
    null[np.arange(len(dependent)), dependent] = 1
    if kept.any():  # regress each on the kept columns to its left alone
        slopes = linalg.solve_triangular(root[:, kept], root[:, dependent], check_finite=False)
        null[:, kept] = -slopes.T
    return Dependencies(dependent, null)


def _diagonal_first(gram: Bordered) -> Dependencies:
    """The same columns, from the Schur complement of the diagonal block.

    That order gives the right dependencies, but blames other columns for them than R's does.
    """
    squares = diagonal_of(gram)
    empty, occurring = np.flatnonzero(squares == 0), np.flatnonzero(squares)
    gram, norms = gram.select(occurring), np.sqrt(squares[occurring])
    _, slopes, complement = eliminate(gram)
    among_others = _left_to_right(complement, squares[occurring[gram.others]]).null
    spanning = np.empty((len(among_others), len(occurring)))
    spanning[:, gram.others], spanning[:, gram.columns] = among_others, -among_others @ slopes
    last, reduced = _echelon(spanning * norms)

    columns = np.union1d(empty, occurring[last])
    null = np.zeros((len(columns), len(squares)))
    null[columns.searchsorted(empty), empty] = 1
    own = np.ix_(columns.searchsorted(occurring[last]), occurring)
    null[own] = reduced * norms[last, None] / norms
    return Dependencies(columns, null)


def _echelon(vectors: Array) -> tuple[Array, Array]:
    """Where each row ends, and the rows, after Gauss–Jordan elimination from the right.

    Each then ends in a 1 where all others have 0. A column of X depends on earlier ones exactly
    when some null vector ends at it.
    """
    vectors = np.asfortranarray(vectors / np.abs(vectors).max(axis=1, keepdims=True, initial=0))
    vectors[np.abs(vectors) < CANCELLED] = 0
    last = np.full(len(vectors), -1)
    for j in np.flatnonzero(vectors.any(axis=0))[::-1]:
        candidates = np.abs(vectors[:, j]) * (last < 0)
        if not candidates.any():
            continue
        i = candidates.argmax()
        pivot, last[i] = vectors[i] / vectors[i, j], j
        # Dependencies among factors are sparse, so few entries change.
        rows, columns = np.flatnonzero(vectors[:, j]), np.flatnonzero(pivot)
        taken = np.outer(vectors[rows, j], pivot[columns])
        left = vectors[rows[:, None], columns] - taken
        vectors[rows[:, None], columns] = left * (np.abs(left) > CANCELLED * np.abs(taken))
        vectors[i] = pivot
    return last[last >= 0], vectors[last >= 0]


def _from_gram(
    design: Design, gram: Array | Bordered, raw_norms: Array, informs: Informs
) -> Basis | None:
    """The design's basis without its aliased columns, or None if X′X cannot find those."""
    norms = np.sqrt(diagonal_of(gram))
    if ((norms > 0) & (norms < NEARLY_CONSTANT * raw_norms)).any():
        return None

    def squared_norm(v: Array) -> float:
        return design.total(lambda block: np.sum(block.times(v) ** 2 * _counts(informs, block)))

    found = dependencies(gram, squared_norm)
    return None if found is None else _without(design.basis, found)


def _counts(informs: Informs, block: Block) -> Array:
    mask = informs(block.y)
    return np.ones(block.size) if mask is None else 1.0 * mask


def from_qr(design: Design, raw_norms: Array, informs: Informs) -> Basis:
    """A basis of orthonormal columns, found by deleting aliased ones from R one at a time."""
    triangle = _tall_skinny_qr(design, partial(_counts, informs))
    norms = np.linalg.norm(triangle, axis=0)
    kept, dependent, null = list(range(design.width)), [], []
    while kept:
        j = _first_dependent(triangle, norms[kept], raw_norms[kept])
        if j is None:
            break
        combination = np.zeros(design.width)
        combination[kept[:j]] = -linalg.solve_triangular(triangle[:j, :j], triangle[:j, j])
        combination[kept[j]] = 1
        dependent.append(kept.pop(j))
        null.append(combination)
        triangle = upper_triangle(np.delete(triangle, j, axis=1))
    basis = _without(design.basis, Dependencies(np.array(dependent, int), np.array(null)))
    return replace(basis, whitening=_inverse(triangle))


def _first_dependent(triangle: Array, norms: Array, raw_norms: Array) -> int | None:
    """The first column whose pivot, the norm of what earlier columns leave of it, is negligible."""
    pivots = np.abs(triangle.diagonal())
    negligible = np.flatnonzero(pivots <= ALIASED * norms)
    first = int(negligible[0]) if negligible.size else None
    # Column j of R⁻¹, times its pivot, is the combination that leaves that pivot. So this is the
    # rounding error of the combination, as a share of the pivot.
    error = ROUNDING * (raw_norms[:first] @ np.abs(_inverse(triangle[:first, :first])))
    only_rounding = np.flatnonzero(error >= 1)
    return int(only_rounding[0]) if only_rounding.size else first


def _without(basis: Basis, found: Dependencies) -> Basis:
    if not len(found.columns):
        return replace(basis)  # a copy: PLAIN itself marks a design that needed no conditioning
    shift = None if basis.shift is None else np.delete(basis.shift, found.columns)
    intercepts = tuple(int(j - np.count_nonzero(found.columns < j)) for j in basis.intercepts)
    aliased = frozenset(found.columns.tolist())
    return Basis(aliased, basis.coefficients(found.null), shift, intercepts=intercepts)


def _inverse(triangle: Array) -> Array:
    # In row order, as a loaded model holds it, so that products round in the same way.
    return np.ascontiguousarray(linalg.solve_triangular(triangle, np.eye(len(triangle))))


def _tall_skinny_qr(design: Design, weight: Callable[[Block], Array]) -> Array:
    """R of the QR decomposition of √W X, in one pass (Demmel and others, 2012).

    R of two sets of rows is R of their two triangles, one above the other.
    """
    width = design.width

    def merge(upper: Array, lower: Array) -> Array:
        return upper_triangle(np.vstack([upper, lower]))

    def of_block(block: Block) -> Array:
        triangle, root_weight = np.zeros((width, width)), np.sqrt(weight(block))
        step = max(QR_ROWS, 2 * width)  # or carrying the triangle would be most of the work
        for start in range(0, block.size, step):
            rows = slice(start, start + step)
            columns, masks = block.matrix(rows), block.layout.masks
            # Each predictor with its own columns has its own rows.
            for mask, root in zip(masks, np.broadcast_to(root_weight, (len(masks), block.size))):
                triangle = merge((columns * root[rows]).T * mask, triangle)
        return triangle

    return design.total(of_block, merge)
