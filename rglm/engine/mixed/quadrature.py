"""Adaptive Gauss–Hermite quadrature for one scalar term (Liu and Pierce, 1994).

Each level's integral is taken at the nodes û + zₖ/√H. Laplace's approximation is the case of one
node, so this gives only what more of them add to its value and gradient.
"""

import math
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import special

from rglm.arrays import Array, PerRow
from rglm.engine.mixed.response import RowState

if TYPE_CHECKING:
    from rglm.engine.mixed.laplace import Laplace, Modes


class Correction(NamedTuple):
    """What quadrature adds to −2ℓ.

    Attributes:
        value: That.
        gradient: Its derivatives in the parameters, at fixed û and H.
        slope_in_modes: Those in û.
        stretch: The factor by which it multiplies each level's derivative of log H.
    """

    value: float
    gradient: PerRow
    slope_in_modes: PerRow
    stretch: PerRow


NO_CORRECTION = Correction(0.0, 0.0, 0.0, 1.0)


@cache
def _rule(count: int) -> tuple[Array, Array]:
    """The nodes, and the logarithms of their weights against a flat measure."""
    nodes, weights = special.roots_hermitenorm(count)
    return nodes[:, None], (np.log(weights / math.sqrt(2 * math.pi)) + nodes**2 / 2)[:, None]


def correction(laplace: Laplace, modes: Modes) -> Correction:
    (nodes, log_weights), sd = _rule(laplace.nodes), modes.root.item()
    moves = nodes * np.sqrt(modes.factored.inverse[0])
    places = modes.u + moves

    def rows_at(u: Array):  # type: ignore[no-untyped-def]
        return laplace.rows_at(modes.response, modes.beta, sd * u[None])

    losses, scores = np.swapaxes([rows_at(u).total(_by_level) for u in places], 0, 1)
    at_mode = modes.rows.total(_by_level)[0] + modes.u**2
    is_valid = np.isfinite(losses + scores)  # a node may be beyond the range of the means
    heights = np.where(is_valid, log_weights + (at_mode - losses - places**2) / 2, -np.inf)
    totals = special.logsumexp(heights, axis=0)
    chances, scores = np.exp(heights - totals), np.where(is_valid, scores, 0)

    leading = -modes.rows.total(partial(_scores, np.ones(len(totals))))
    for u, chance in zip(places, chances):
        leading += rows_at(u).total(partial(_scores, chance))
    in_sd = (chances * scores * places).sum() - modes.scores[0] @ modes.u
    gaps = chances * (sd * scores - places)
    return Correction(
        -2 * totals.sum(),
        -2 * np.append(leading, in_sd),
        -2 * (gaps.sum(axis=0) - modes.gap),
        1 + (gaps * moves).sum(axis=0),
    )


def _by_level(rows: RowState) -> Array:
    part = rows.part
    return np.array([np.bincount(part.cells, rows.loss, part.count), part.transposed(rows.r)[0]])


def _scores(chances: Array, rows: RowState) -> Array:
    """Those of β and any extra parameter, with each level weighted by its chance of this node."""
    chance = chances[rows.part.cells]
    scores = rows.block.transposed(np.where(chance > 0, chance * rows.score, 0))
    if rows.response.extra is None:
        return scores
    return np.append(scores, np.where(chance > 0, chance * rows.extra_slopes.score, 0).sum())
