"""Finds aliased columns, left to right as R does, and coordinates in which X′WX is accurate."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import linalg

from rglm.arrays import Array, upper_triangle
from rglm.design.basis import PLAIN, Basis
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.information import MAX_INFLATION, Information

TOLERANCE = 1e-10  # a column is aliased if earlier ones leave less than this share of its spread
ROUNDING = 2e-15  # or no more than storing the columns as floats could have left
PANEL = 64


def condition(design: Design) -> Design:
    """The design without aliased columns, in the simplest coordinates that are well conditioned.

    The test is on unweighted rows. It tries X′X, then X′X of centred columns, and then QR.
    """
    plain = design.rebased(PLAIN)
    gram = plain.gram(lambda block: None)
    sizes = np.sqrt(gram.diagonal())
    if basis := _from_gram(plain, gram, sizes):
        return design.rebased(basis)
    if design.expansion.intercept:
        terms = design.expansion.terms
        numeric = np.array([bool(t.parts) and not any(p.coding for p in t.parts) for t in terms])
        plain = design.rebased(Basis(shift=gram[0] / gram[0, 0] * numeric[design.expansion.assign]))
        if basis := _from_gram(plain, plain.gram(lambda block: None), sizes):
            return design.rebased(basis)
    return design.rebased(_from_qr(plain, sizes))


def whiten(design: Design, weight: Callable[[Block], Array]) -> Design:
    """The design in coordinates that make X′WX the identity, for very uneven weights."""
    whitening = _inverse(_triangle(design, weight))
    if design.basis.whitening is not None:
        whitening = design.basis.whitening @ whitening
    return design.rebased(replace(design.basis, whitening=whitening))


def dependencies(gram: Array, squares: Callable[[Array], float]) -> tuple[Array, Array] | None:
    """The dependent columns, and for each a combination that vanishes; None if X′X cannot tell.

    X′X has half the digits of X, so it only proposes. `squares(v)` gives |Xv|² from the rows.
    """
    kept = _independent(gram)
    information, lost = Information(gram[np.ix_(kept, kept)]), np.flatnonzero(~kept)
    if not information.well_conditioned:
        return None
    null = np.zeros((len(lost), len(gram)))
    null[np.arange(len(lost)), lost] = 1
    if kept.any():  # regress each on the kept columns to its left alone
        root, earlier = information.root, np.flatnonzero(kept)[:, None] < lost
        effects = linalg.solve_triangular(root, gram[np.ix_(kept, lost)], trans="T")
        null[:, kept] = -linalg.solve_triangular(root, effects * earlier).T
    # One random blend of the combinations tests them all in one pass.
    sizes = np.sqrt(gram.diagonal()[lost])
    blend = np.random.default_rng(0).uniform(1, 2, len(lost)) / np.where(sizes > 0, sizes, np.inf)
    if blend.any() and not squares(blend @ null) < TOLERANCE**2 * len(lost):
        return None
    return lost, null


def _independent(gram: Array) -> Array:
    """Cholesky's elimination, skipping each column that earlier ones nearly explain."""
    rest, kept = gram.copy(), np.zeros(len(gram), bool)
    for start in range(0, len(gram), PANEL):
        panel = rest[start : start + PANEL, start:]
        for i, row in enumerate(panel):
            row -= panel[:i, i] @ panel[:i]
            kept[start + i] = row[i] > gram[start + i, start + i] / MAX_INFLATION
            row *= row[i] ** -0.5 if kept[start + i] else 0.0
        rest[start + PANEL :, start + PANEL :] -= panel[:, PANEL:].T @ panel[:, PANEL:]
    return kept


def _from_gram(design: Design, gram: Array, sizes: Array) -> Basis | None:
    spreads = np.sqrt(gram.diagonal())
    if ((spreads > 0) & (spreads < 1e4 * ROUNDING * sizes)).any():  # constant but for rounding
        return None
    found = dependencies(gram, lambda v: design.total(lambda block: np.sum(block.times(v) ** 2)))
    return found and _without(design.basis, *found)


def _from_qr(design: Design, sizes: Array) -> Basis:
    triangle = _triangle(design, lambda block: np.ones(block.size))
    spreads = np.linalg.norm(triangle, axis=0)
    kept, lost, null = list(range(design.width)), [], []
    while len(kept) and (j := _first_dependent(triangle, spreads[kept], sizes[kept])) is not None:
        combination = np.zeros(design.width)
        combination[kept[:j]] = -linalg.solve_triangular(triangle[:j, :j], triangle[:j, j])
        combination[kept[j]] = 1
        lost.append(kept.pop(j))
        null.append(combination)
        triangle = upper_triangle(np.delete(triangle, j, axis=1))
    basis = _without(design.basis, np.array(lost, int), np.array(null))
    return replace(basis, whitening=_inverse(triangle))


def _first_dependent(triangle: Array, spreads: Array, sizes: Array) -> int | None:
    pivots = np.abs(triangle.diagonal())
    small = np.flatnonzero(pivots <= TOLERANCE * spreads)
    end = small[0] if small.size else len(pivots)
    # Column j of the inverse, times its pivot, is the combination that leaves that pivot.
    inverse = _inverse(triangle[:end, :end])
    found = [*np.flatnonzero(ROUNDING * (sizes[:end] @ np.abs(inverse)) >= 1), *small]
    return int(found[0]) if found else None


def _without(basis: Basis, lost: Array, null: Array) -> Basis:
    if not len(lost):
        return replace(basis)
    shift = None if basis.shift is None else np.delete(basis.shift, lost)
    return Basis(frozenset(lost.tolist()), basis.coefficients(null), shift)


def _inverse(triangle: Array) -> Array:
    # In row order, as a loaded model holds it, so that products round in the same way.
    return np.ascontiguousarray(linalg.solve_triangular(triangle, np.eye(len(triangle))))


def _triangle(design: Design, weight: Callable[[Block], Array]) -> Array:
    """R of the QR decomposition of √W X. Two triangles stack into one, so this too is a sum."""
    width = design.width

    def stacked(*parts: Array) -> Array:
        return upper_triangle(np.vstack(parts))

    def of_block(block: Block) -> Array:
        triangle, roots = np.zeros((width, width)), np.sqrt(weight(block))
        step = max(2048, 2 * width)  # a few rows at a time stay in the cache
        for rows in (slice(i, i + step) for i in range(0, block.size, step)):
            triangle = stacked((block.matrix(rows) * roots[rows]).T, triangle)
        return triangle

    return design.total(of_block, stacked)
