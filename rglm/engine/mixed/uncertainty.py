"""The error of a linear predictor that includes random effects (Booth and Hobert, 1998).

With a = Λ′z, a row's part z′b has the variance a′H⁻¹a if β is known. The modes also move with β,
by −H⁻¹Λ′Z′WX. The variance parameters are taken as known.

The rows to predict join the fit's own with no weight, so that H⁻¹ comes for their cells too. A
level that the fit never saw then keeps the whole variance of its factor.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.random import Effects, Grouping
from rglm.design.rows import Rows
from rglm.engine.estimate import Estimate
from rglm.engine.mixed.response import Response, RowState
from rglm.engine.mixed.rows import MixedDesign, refuse_large_corner
from rglm.engine.mixed.structure import Crossed, Structure, block_diagonal, structure_of, times


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """That of z′b in each of m rows.

    Attributes:
        variances: Given β, of shape (m,).
        places: Where each row's effects are in a flat vector, of shape (q, m).
        loadings: a, of shape (q, m).
        moves: H⁻¹Λ′Z′WX, of shape (p, Q).
    """

    variances: Array
    places: Array
    loadings: Array
    moves: Array

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, found: Estimate, rows: Rows, effects: Effects) -> Uncertainty:
        """For rows in memory that carry some or all of a fit's effects."""
        assert found.mixed
        groupings = found.mixed.groupings
        mixed, known = MixedDesign(found.design, groupings), found.design.count
        extra = math.log(found.mixed.dispersion) if found.family.estimates_dispersion else None
        none = np.zeros((sum(mixed.structure.widths), mixed.structure.cells))
        response = Response(found.family, extra)
        view = partial(RowState, response=response, beta=found.beta, effects=none)
        state = mixed.seen(view).total(lambda rows: rows)
        part = state.part

        # Nested new levels may be within different others, so each row gets one of its own.
        fresh = np.arange(rows.count) * (not isinstance(mixed.structure, Crossed))
        included = {x.name for x in effects.groupings}
        given = [x.codes(rows) if x.name in included else None for x in groupings]
        new = _completed(given, mixed.structure, fresh)
        counts = [max(x.count, own.max(initial=0) + 1) for x, own in zip(groupings, new)]
        codes = [np.append(*both) for both in zip(part.codes, new)]
        structure, cells = structure_of(mixed.structure.widths, counts, codes)
        refuse_large_corner(structure, groupings)
        part.cells, part.count, part.counts = cells[:known], structure.cells, counts

        root = block_diagonal(found.mixed.roots)
        whitened = np.linalg.solve(block_diagonal(mixed.whitenings), root)
        factored = structure.factor(whitened, part.cross(state.w))
        moves = factored.solve(structure.rotated(whitened.T, state.pulls))
        columns = [_included(x, effects, rows) for x in groupings]
        loadings, own = root.T @ np.vstack(columns), cells[known:]
        variances = (loadings * times(factored.inverse_by_cell()[..., own], loadings)).sum(axis=0)
        return cls(variances, structure.spread(np.arange(structure.size))[:, own], loadings, moves)

    def added_to(self, among: Array, block: Block, covariance: Array) -> Array:
        """A block's covariances of η, of shape (K, K, n), from those of Xβ and that of β."""
        rows, outputs = slice(block.start, block.stop), len(among)
        slopes = np.einsum(
            "pqn,qn->pn", self.moves[:, self.places[:, rows]], self.loadings[:, rows]
        )
        pulled = covariance @ slopes
        columns = block.times(np.eye(len(slopes))).reshape(len(slopes), outputs, block.size)
        shared = -np.einsum("pkn,pn->kn", columns, pulled)
        shift = block.shifted(np.zeros(shared.shape), np.ones(block.size))
        own = self.variances[rows] + (slopes * pulled).sum(axis=0)
        return among + shift[:, None] * (shared + own * shift) + shared[:, None] * shift


def _included(grouping: Grouping, effects: Effects, rows: Rows) -> Array:
    """Z′ for a factor, with zeros for the columns whose effects are left out."""
    columns = np.zeros((grouping.width, rows.count))
    for own in (x for x in effects.groupings if x.name == grouping.name):
        places = grouping.expansion.names.get_indexer(own.expansion.names)
        columns[places] = own.columns(rows, 0, rows.count)
    return columns


def _completed(given: list[Array | None], structure: Structure, fresh: Array) -> list[Array]:
    """Each row's level of every factor, where a new one, or one that is left out, gets a number."""
    codes: list[Array] = []
    for f, (own, count) in enumerate(zip(given, structure.counts)):
        if own is None:
            own = np.full(len(fresh), -1)
            if f and not isinstance(structure, Crossed):  # a known level stays within its own
                within = np.full(structure.counts[f - 1] + len(fresh), -1)
                inner = structure.levels[f - 1]
                within[slice(structure.cells) if inner is None else inner] = structure.levels[f]
                own = within[codes[-1]]
        codes.append(np.where(own < 0, count + fresh, own))
    return codes
