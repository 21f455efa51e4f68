"""Decides which estimates are infinite.

A direction d separates if, along it, every row's observed classes keep the highest linear
predictor, and some row gains. A binary or count response is the case of two classes: a zero has
seen only the lower one. A coefficient is infinite when it is non-zero in such a direction.

A fit usually proves its own finiteness. Where it does not, `overlap.py` leaves few candidate
directions, and non-negative least squares on a few rows at a time settles those.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.likelihood import Iterate, Likelihood
from rglm.engine.overlap import seen_classes, unmoved
from rglm.engine.stopping import MOVING
from rglm.families import Family, Multinomial
from rglm.families.multinomial import with_reference

ZERO = 1e-9  # in standardised coordinates
MAX_ROUNDS = 200
NEGLIGIBLE = 1e-6  # a mean this close to a limit, as a share of the response's distance, is on it

Seen = Callable[[Block], Array]  # for each class and row, whether the class was observed


class Separation(NamedTuple):
    span: Array  # its orthonormal columns span the separating directions, times `scale`
    scale: Array  # of each coordinate
    direction: Array  # one along which every separable row gains

    def infinite(self, design: Design) -> Array:
        """Which coefficients of the kept columns are infinite."""
        unit = np.diag(1 / self.scale[: design.width])
        reach = np.linalg.norm(design.basis.coefficients(unit), axis=0)
        directions = (self.span.T / self.scale).reshape(-1, design.outputs, design.width)
        moved = np.linalg.norm(design.basis.coefficients(directions), axis=0)
        return (moved > 1e-7 * reach).ravel()


def find(likelihood: Likelihood, point: Iterate, movement: float) -> Separation | None:
    """The separating directions, if any, given where a fit stopped and how far its rows still move.

    Under separation some move for ever: by 1 a step under a log or logit link, or less under
    others.
    """
    design, family = likelihood.design, likelihood.family
    limit = MOVING if family.canonical or family.link.name == "log" else 1e-3
    if not can_separate(family) or (movement < limit and point.information.well_conditioned):
        return None
    return separate(design, observed(family), _candidates(design, unmoved(design, family, point)))


def find_at_limits(design: Design, family: Family, beta: Array) -> Separation | None:
    """The directions that carry means to a limit of the link, in a family that allows any response.

    A Gaussian mean under the log link falls to zero where the responses average zero or less.
    Single responses cannot tell that, so a row also counts if its fitted mean has got there.
    """
    low, high = link_limits(family)
    if low == high:  # under the inverse link a mean passes through zero, to the other branch
        return None

    def seen(block: Block) -> Array:
        mu = family.link.inverse(block.predictor(beta))
        at_low = (block.y <= low) | (mu - low < NEGLIGIBLE * (block.y - low))
        at_high = (block.y >= high) | (high - mu < NEGLIGIBLE * (high - block.y))
        return ~np.array([at_high, at_low])

    return separate(design, seen, _candidates(design, None))


def link_limits(family: Family) -> tuple[float, float]:
    """The means at η = −∞ and η = ∞."""
    with np.errstate(all="ignore"):
        low, high = family.link.inverse(np.array([-math.inf, math.inf]))
    return float(low), float(high)


def link_restricts(family: Family) -> bool:
    """Whether the family allows any mean, but its link reaches some only at an infinite η."""
    if family.bounds[0] > -math.inf or family.linear:
        return False
    return math.isfinite(link_limits(family)[0])


def nears_limit(design: Design, family: Family, beta: Array) -> bool:
    """Whether some row's mean has all but stopped answering to η, as it does near a limit."""

    def slopes(block: Block) -> Array:
        slope = np.abs(family.link.derivative(block.predictor(beta)))
        return np.array([-slope.min(initial=np.inf), slope.max(initial=0)])

    least, most = np.abs(design.total(slopes, np.maximum))
    return not least > math.sqrt(NEGLIGIBLE) * most


def observed(family: Family) -> Seen:
    """The classes that each row's response shows."""
    return lambda block: seen_classes(family, block.y)


def _candidates(design: Design, directions: Array | None) -> Separation:
    """The span of some directions, or of all, with each column scaled to a mean square of 1."""
    squares = design.gram(lambda block: None).diagonal() / design.count
    scale = np.tile(np.sqrt(squares), design.outputs)
    span = np.eye(len(scale)) if directions is None else np.linalg.qr((directions * scale).T).Q
    return Separation(span, scale, np.zeros(len(scale)))


def can_separate(family: Family) -> bool:
    """Whether a response can lie on a bound that only an infinite η reaches."""
    pairs = zip(family.bounds, family.edges)
    return family.attains_bounds and any(math.isfinite(b) and math.isinf(e) for b, e in pairs)


def separate(design: Design, seen: Seen, known: Separation) -> Separation | None:
    """Narrow candidates down to the directions that separate all rows; None if there are none."""
    span, scale = known.span, known.scale
    direction, constraints = span @ (span.T @ (known.direction * scale)), np.empty((0, len(scale)))
    for _ in range(MAX_ROUNDS):
        if not span.size:
            return None
        probe = span @ np.random.default_rng(0).normal(size=span.shape[1])
        more = _unsatisfied(design, seen, direction / scale, probe / scale, 200 + 4 * span.shape[1])
        if not len(more):
            break
        constraints = np.vstack([constraints, more / scale])
        span, direction = _widest(constraints, span)
    return Separation(span, scale, direction / scale) if span.size else None


def far_along(design: Design, family: Family, beta: Array, direction: Array) -> Array:
    """Move β along a separating direction until the rows that it separates fit almost exactly."""
    depth = 21.0 if isinstance(family, Multinomial) else _depth(family)
    shaped, along = beta.reshape(design.shape), direction.reshape(design.shape)

    def needed(block: Block) -> float:
        seen = seen_classes(family, block.y)
        now, rate = _margins(seen, block.predictor(shaped)), _margins(seen, block.times(along))
        return np.max((depth - now) / rate, where=rate > ZERO, initial=0)

    return beta + design.total(needed, max) * direction


def _depth(family: Family) -> float:
    low, high = family.bounds
    with np.errstate(all="ignore"):
        etas = np.abs(family.link.link(np.array([low + 1e-9, high - 1e-9])))
    return float(etas[np.isfinite(etas)].max())


def _margins(seen: Array, change: Array) -> Array:
    """How far each class falls behind the row's weakest observed class."""
    change = with_reference(change)
    return (change + ~seen * 1e300).min(axis=0) - change


def _unsatisfied(design: Design, seen_in: Seen, direction: Array, probe: Array, most: int) -> Array:
    """The worst distinct constraints that some candidate affects and `direction` does not clear."""
    along, across = direction.reshape(design.shape), probe.reshape(design.shape)
    outputs, size = design.outputs, len(direction)

    def best(margins: Array, keys: Array) -> Array:
        # Sorting all of a block's candidates would cost more than the pass itself.
        few = (
            np.argpartition(margins, 20 * most)[: 20 * most]
            if margins.size > 20 * most and margins.any()
            else np.arange(len(keys))
        )
        distinct = few[np.unique(keys[few].round(11), return_index=True)[1]]
        # Among equal margins take keys from all over, not only the lowest.
        return distinct[np.lexsort((np.sin(1e6 * keys[distinct]), margins[distinct]))[:most]]

    def of_block(block: Block) -> tuple[Array, Array, Array]:
        seen = seen_in(block)
        margins = _margins(seen, block.times(along))
        rows = np.flatnonzero((margins < 1e-13).sum(axis=0) > 1)  # the weakest class always is
        margins, seen = margins[:, rows], seen[:, rows]
        leader = (seen & (margins == 0)).argmax(axis=0)
        probed = with_reference(block.times(across)[..., rows])
        keys = probed[leader, np.arange(len(rows))] - probed
        classes, which = np.nonzero((margins < 1e-13) & (np.abs(keys) > ZERO))
        chosen = best(margins[classes, which], keys[classes, which])
        classes, which = classes[chosen], which[chosen]
        signs = (np.eye(outputs + 1)[leader[which]] - np.eye(outputs + 1)[classes])[:, 1:]
        constraints = signs[:, :, None] * block.matrix(rows[which]).T[:, None, :]
        return margins[classes, which], keys[classes, which], constraints.reshape(-1, size)

    def merge(a: Any, b: Any) -> tuple[Array, ...]:
        both = [np.concatenate(pair) for pair in zip(a, b)]
        chosen = best(both[0], both[1])
        return tuple(array[chosen] for array in both)

    return design.total(of_block, merge)[2]


def _widest(constraints: Array, span: Array) -> tuple[Array, Array]:
    """The directions in `span` that the constraints allow, and the one of widest margin."""
    from scipy.optimize import nnls

    rows = constraints / np.linalg.norm(constraints, axis=1, keepdims=True) @ span
    while span.size:
        sizes = np.linalg.norm(rows, axis=1)
        rows = rows[sizes > ZERO / 100]
        if not len(rows):
            break
        unit = rows / sizes[sizes > ZERO / 100, None]
        # The point of the constraints' convex hull that is nearest to the origin.
        system = np.vstack([unit.T, np.ones(len(unit))])
        shares = nnls(system, np.eye(len(system))[-1], maxiter=50 * max(system.shape))[0]
        if np.linalg.norm(shares @ unit) > 1e-11:
            support = unit[shares > 0]
            direction = span @ np.linalg.lstsq(support, np.ones(len(support)))[0]
            return span, direction / np.linalg.norm(direction)
        # These rows balance one another, so no separating direction moves any of them.
        free = linalg.null_space(unit[shares > 1e-6 * shares.max()], rcond=1e-11)
        span, rows = span @ free, rows @ free
    return span, np.zeros(len(span))
