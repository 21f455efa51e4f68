"""Decides which estimates are infinite (Albert and Anderson, 1984).

A direction d separates if, along it, every row's observed classes keep the highest linear
predictor, and some other class falls behind. A binary or count response is the case of two
classes: a zero shows only the lower one. A coefficient is infinite if some such d moves it.

So each row and class gives a linear constraint a′d ≥ 0, and a′d is its margin. A fit usually proves
its own finiteness. Where it does not, `overlap.py` leaves few candidate directions, and the
constraints are added a few at a time, the worst first, until one direction meets them all.
That is slow with many candidates, so then the fit's own next step is the first direction to try.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
lazy from scipy.optimize import nnls

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.layout import diagonal_of
from rglm.engine.likelihood import Iterate, Likelihood
from rglm.engine.overlap import Candidates, all_directions, candidate_directions
from rglm.engine.stopping import SETTLED_ETA
from rglm.families import Distribution
from rglm.families.family import with_reference

# Sizes in standardised coordinates, where columns have a mean square of 1 and directions length 1.
ZERO = 1e-9  # a direction that changes a row by less does not move it
NONZERO_SHARE = 1e-7  # of a coefficient's scale: well above ZERO, which mapping back can amplify
RANK_TOLERANCE = 1e-11  # constraints that cancel to this are dependent; well below ZERO
POSITIVE_MARGIN = 1e-13  # a smaller margin may be only the rounding of x′d
CLEAR_MARGIN = 1e-6  # asked of a direction that is only a guess, and so need not be the widest
SUPPORT_SHARE = 1e-6  # of the largest multiplier: a smaller one may be only the solver's rounding

# A separated row's η moves by 1 a step under exponential tails, but by about 1/η under probit's.
SETTLED_ETA_IN_THIN_TAILS = 1e-3
SATURATED = 1e-9  # a mean this near its bound adds less to the deviance than a fit's tolerance
AT_LIMIT = 1e-6  # a mean this near a limit, as a share of the response's distance, is on it
FLAT_SLOPE = math.sqrt(AT_LIMIT)  # a slope dμ/dη with this share of the steepest may be near one

FEW_DIRECTIONS = 100  # among so few candidates, the widest margin costs less than the fit did
LEAN = 0.1  # a change in η of about the size that a step gives a separated row

MAX_ROUNDS = 200  # of adding constraints, each a pass; a handful is usual
LEAST_BATCH = 200  # constraints added in a round, since a pass costs more than solving for them
BATCH_PER_DIRECTION = 4  # and more with each candidate, since a solution rests on one for each
SHORTLIST = 20  # batches' worth are sorted; sorting a whole block would cost more than the pass
KEY_DECIMALS = 11  # copies of a constraint have keys that agree to so many places
SHUFFLE = 1e6  # the sine of this times a key puts keys in a repeatable random order
NNLS_ITERATIONS = 50  # for each row or column: degenerate systems exceed SciPy's usual 3

# For a block, an array of shape (K + 1, n): whether each row shows each class.
ObservedClasses = Callable[[Block], Array]


class Separation(NamedTuple):
    """The separating directions, in the engine's coordinates.

    Attributes:
        span: Of shape (Kp, m). Its orthonormal columns span the directions, each times `scale`.
            It may be a sparse array, since each level with no events has a column.
        scale: The root mean square of each coordinate's column, of shape (Kp,).
        direction: One direction that gives a positive margin wherever any does, of shape (Kp,).
    """

    span: Any
    scale: Array
    direction: Array

    def infinite(self, design: Design) -> Array:
        """Which coefficients of the kept columns are infinite."""
        basis = design.basis.of_blocks
        if basis.shift is None and basis.whitening is None:  # each is its own coordinate
            return np.sqrt((self.span**2).sum(axis=1)) > NONZERO_SHARE
        standard_steps = np.diag(1 / self.scale[: design.width])
        coefficient_scale = np.linalg.norm(design.basis.coefficients(standard_steps), axis=0)
        directions = (dense(self.span).T / self.scale).reshape(-1, design.copies, design.width)
        change = np.linalg.norm(design.basis.coefficients(directions), axis=0)
        return (change > NONZERO_SHARE * coefficient_scale).ravel()


class _Constraints(NamedTuple):
    """Some m constraints a′d ≥ 0.

    Attributes:
        margins: a′d for the present direction, of shape (m,).
        keys: a′r for a random candidate direction r. Constraints with equal keys are, almost
            surely, the same on all candidates, and one with a key of zero binds none.
        normals: Each a, of shape (m, Kp).
    """

    margins: Array
    keys: Array
    normals: Array


def dense(span: Any) -> Array:
    """A span in full."""
    return span.toarray() if sparse.issparse(span) else span


# Responses on a bound of the mean


def can_separate(family: Distribution) -> bool:
    """Whether a response can lie on a bound that only an infinite η reaches."""
    return family.attains_bounds and any(
        math.isfinite(bound) and math.isinf(edge)
        for bound, edge in zip(family.bounds, family.edges)
    )


def proves_finite(family: Distribution, iterate: Iterate, eta_change: float) -> bool:
    """Whether a step that changes η so little rules out separation, under which some never rest."""
    limit = SETTLED_ETA if family.link.exponential_tails else SETTLED_ETA_IN_THIN_TAILS
    return eta_change < limit and iterate.information.well_conditioned


def find(likelihood: Likelihood, iterate: Iterate) -> Separation | None:
    """The separating directions, if any, given where a fit stopped."""
    design, family = likelihood.design, likelihood.family
    if not iterate.own_information:  # a step on older weights is too short to show what separates
        iterate = likelihood.at(iterate.beta)
    candidates = _standardised(design, candidate_directions(design, family, iterate))
    if candidates.span.shape[1] > FEW_DIRECTIONS:
        candidates = candidates._replace(direction=first_guess(design, family, iterate))
    return narrow(design, observed_classes(family), candidates)


def first_guess(design: Design, family: Distribution, iterate: Iterate) -> Array:
    """The next step, which pushes each separated row on while the others have come to rest.

    A level with no events, beside a reference level with none, could tend to either infinity.
    So the coefficient of a level with only one outcome is made to lean towards that outcome.
    """

    def sums(block: Block) -> tuple[Array, Array]:
        observed = family.observed_classes(block.y)
        always = observed & (observed.sum(axis=0) == 1)
        pull = (1.0 * always - ~observed)[1:]
        pull = pull[0] if design.outputs == 1 else pull
        return block.transposed(pull).ravel(), block.transposed(np.ones(pull.shape)).ravel()

    pulls, rows = design.total(sums)
    step = np.where(np.isfinite(iterate.step), iterate.step, 0)
    sides = np.sign(pulls) * (np.abs(pulls) == rows)
    return np.where(sides != 0, sides * np.maximum(sides * step, LEAN), step)


def observed_classes(family: Distribution) -> ObservedClasses:
    """The classes that each row's response shows."""
    return lambda block: family.observed_classes(block.y)


def far_along(design: Design, family: Distribution, beta: Array, direction: Array) -> Array:
    """Move β along a separating direction until the rows that it separates fit almost exactly."""
    target = family.saturating_eta(SATURATED)

    def distance(block: Block) -> float:
        observed = family.observed_classes(block.y)
        present = _margins(observed, block.predictor(beta.reshape(design.shape)))
        rate = _margins(observed, block.times(direction.reshape(design.shape)))
        return np.max((target - present) / rate, where=rate > ZERO, initial=0)

    return beta + design.total(distance, max) * direction


# Means at a limit of the link, in a family that allows any response


def link_restricts(family: Distribution) -> bool:
    """Whether the family allows any mean, but its link reaches some only at an infinite η."""
    if family.bounds[0] > -math.inf or family.linear:
        return False
    low, _ = _link_limits(family)
    return math.isfinite(low)


def nears_limit(design: Design, family: Distribution, beta: Array) -> bool:
    """Whether some row's mean has all but stopped answering to η, as it does near a limit."""

    def extremes(block: Block) -> tuple[float, float]:
        slope = np.abs(family.link.derivative(block.predictor(beta)))
        return slope.min(initial=np.inf), slope.max(initial=0)

    def merge(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
        return np.minimum(a[0], b[0]), np.maximum(a[1], b[1])

    flattest, steepest = design.total(extremes, merge)
    return not flattest > FLAT_SLOPE * steepest


def find_at_limits(design: Design, family: Distribution, beta: Array) -> Separation | None:
    """The directions that carry means to a limit of the link, if any.

    A Gaussian mean under the log link falls to zero where the responses average zero or less.
    Single responses cannot tell that, so a row also counts if its fitted mean has got there.
    """
    low, high = _link_limits(family)
    if low == high:  # under the inverse link a mean passes through zero, to the other branch
        return None

    def observed(block: Block) -> Array:
        mu = family.link.inverse(block.predictor(beta))
        at_low = (block.y <= low) | (mu - low < AT_LIMIT * (block.y - low))
        at_high = (block.y >= high) | (high - mu < AT_LIMIT * (high - block.y))
        return np.array([~at_high, ~at_low])

    return narrow(design, observed, _standardised(design, all_directions(design)))


def _link_limits(family: Distribution) -> tuple[float, float]:
    """The means at η = −∞ and η = ∞."""
    with np.errstate(all="ignore"):
        low, high = family.link.inverse(np.array([-math.inf, math.inf]))
    return float(low), float(high)


# The search


def _standardised(design: Design, candidates: Candidates) -> Separation:
    """The span of some candidates, with no direction as yet."""
    squares = diagonal_of(design.assemble(design.total(lambda block: block.cross(None))))
    scale = np.tile(np.sqrt(squares / design.count), design.outputs)
    axes = sparse.eye_array(len(scale), format="csc")[:, candidates.axes]
    others = np.linalg.qr((candidates.combinations * scale).T).Q
    return Separation(sparse.hstack([axes, sparse.csc_array(others)]), scale, np.zeros(len(scale)))


def narrow(design: Design, observed: ObservedClasses, candidates: Separation) -> Separation | None:
    """Narrow candidates down to the directions that separate all rows; None if there are none."""
    span, scale = candidates.span, candidates.scale
    direction = span @ (span.T @ (candidates.direction * scale))
    direction /= np.linalg.norm(direction) or 1
    normals = np.empty((0, len(scale)))
    for _ in range(MAX_ROUNDS):
        if not (dimension := span.shape[1]):
            return None
        probe = span @ np.random.default_rng(0).normal(size=dimension)
        batch = LEAST_BATCH + BATCH_PER_DIRECTION * dimension
        least = POSITIVE_MARGIN if len(normals) else CLEAR_MARGIN
        unmet = _unmet(design, observed, direction / scale, probe / scale, batch, least)
        if not len(unmet):
            break
        normals = np.vstack([normals, unmet / scale])
        span, direction = _widest_margin(normals, dense(span))
    return Separation(span, scale, direction / scale) if span.shape[1] else None


def _margins(observed: Array, eta: Array) -> Array:
    """How far each class is behind its row's lowest observed class, of shape (K + 1, n)."""
    eta = with_reference(eta)
    beyond_reach = ~observed * 1e300  # so that the minimum skips them, with no mask
    return (eta + beyond_reach).min(axis=0) - eta


def _unmet(
    design: Design,
    observed_in: ObservedClasses,
    direction: Array,
    probe: Array,
    batch: int,
    least: float,
) -> Array:
    """The normals of the worst constraints that bind some candidate and lack the least margin."""
    direction, probe = direction.reshape(design.shape), probe.reshape(design.shape)
    indicators = np.eye(design.outputs + 1)[:, 1:]  # of each class's predictor; the first has none

    def of_block(block: Block) -> _Constraints:
        observed = observed_in(block)
        margins = _margins(observed, block.times(direction))
        # Each row's lowest observed class has a margin of zero, so look for a second one.
        rows = np.flatnonzero((margins < least).sum(axis=0) > 1)
        margins, observed = margins[:, rows], observed[:, rows]
        lowest = (observed & (margins == 0)).argmax(axis=0)
        probed = with_reference(block.times(probe)[..., rows])
        keys = probed[lowest, np.arange(len(rows))] - probed

        classes, places = np.nonzero((margins < least) & (np.abs(keys) > ZERO))
        chosen = _worst(margins[classes, places], keys[classes, places], batch)
        classes, places = classes[chosen], places[chosen]
        # A normal is x in the lowest observed class's coefficients, and −x in the other class's.
        signs = indicators[lowest[places]] - indicators[classes]
        normals = signs[:, :, None] * block.matrix(rows[places]).T[:, None, :]
        return _Constraints(
            margins[classes, places], keys[classes, places], normals.reshape(-1, probe.size)
        )

    def merge(a: _Constraints, b: _Constraints) -> _Constraints:
        margins, keys, normals = (np.concatenate(pair) for pair in zip(a, b))
        chosen = _worst(margins, keys, batch)
        return _Constraints(margins[chosen], keys[chosen], normals[chosen])

    return design.total(of_block, merge).normals


def _worst(margins: Array, keys: Array, batch: int) -> Array:
    """The positions of a batch of distinct constraints, those of lowest margin first."""
    most = SHORTLIST * batch
    if margins.size > most and margins.any():
        shortlist = np.argpartition(margins, most)[:most]
    else:
        shortlist = np.arange(len(keys))
    _, first_copies = np.unique(keys[shortlist].round(KEY_DECIMALS), return_index=True)
    distinct = shortlist[first_copies]
    # Among equal margins take keys from all over, not only the lowest.
    order = np.lexsort((np.sin(SHUFFLE * keys[distinct]), margins[distinct]))
    return distinct[order[:batch]]


def _widest_margin(normals: Array, span: Array) -> tuple[Array, Array]:
    """The part of `span` that the constraints leave free, and its direction of widest margin.

    That direction leads to the point of the normals' convex hull that is nearest the origin,
    which non-negative least squares finds (Lawson and Hanson, 1974). If the point is the origin,
    the normals that make it up cancel, so no separating direction moves any of them.
    """
    projected = normals / np.linalg.norm(normals, axis=1, keepdims=True) @ span
    while span.size:
        lengths = np.linalg.norm(projected, axis=1)
        binding = lengths > RANK_TOLERANCE
        if not binding.any():
            break
        projected = projected[binding]
        unit = projected / lengths[binding, None]

        # Ask for multiples of the normals that add up to 0, with multipliers that add up to 1.
        system = np.vstack([unit.T, np.ones(len(unit))])
        target = np.zeros(len(system))
        target[-1] = 1
        multipliers, _ = nnls(system, target, maxiter=NNLS_ITERATIONS * max(system.shape))
        if np.linalg.norm(multipliers @ unit) > RANK_TOLERANCE:
            # Solving for equal margins is more accurate than that sum, whose terms nearly cancel.
            support = unit[multipliers > 0]
            direction = span @ np.linalg.lstsq(support, np.ones(len(support)))[0]
            return span, direction / np.linalg.norm(direction)

        cancelling = unit[multipliers > SUPPORT_SHARE * multipliers.max()]
        free = linalg.null_space(cancelling, rcond=RANK_TOLERANCE)
        span, projected = span @ free, projected @ free
    return span, np.zeros(len(span))
