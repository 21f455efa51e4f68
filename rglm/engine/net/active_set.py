"""The minimum of a quadratic plus the penalty, by an active set (Osborne and others, 2000).

While no coefficient changes sign the lasso is linear, so one solve finds the minimum among those
that are active. Those that reach zero on the way leave, and those whose score is too large enter.
"""

import numpy as np

from rglm.arrays import Array
from rglm.engine.net.curvature import Curvature
from rglm.engine.net.penalty import Penalty

MAX_ROUNDS = 2000  # each lowers the objective, and a handful is usual
# Many that enter at once explain the same thing, and must leave again. So the active set grows by
# at most this many, or this share.
LEAST_ENTERING, ENTERING_SHARE = 20, 0.5
SHARES = 0.5 ** np.arange(12)  # of a step, at which to try stopping all that have reached zero
MAX_REFINEMENTS = 4  # whole steps on one set, which mend rounding error while they can


def minimise(
    curvature: Curvature, penalty: Penalty, beta: Array, score: Array, tolerance: Array
) -> tuple[Array, Array]:
    """The minimum of the quadratic that has this score at β, and its score there.

    Each coefficient's excess ends within its tolerance. An infinite one keeps it from entering.
    """
    is_free, is_cut_short, refinements = (penalty.lasso == 0) & np.isfinite(tolerance), False, 0
    for _ in range(MAX_ROUNDS):
        excess = penalty.excess(beta, score)
        urgency = np.abs(excess) / tolerance
        if not urgency.max() > 1 or refinements > MAX_REFINEMENTS:
            break
        active = (beta != 0) | is_free
        if not is_cut_short:  # or else a coefficient could leave and enter by turns
            active[_entering(urgency * ~active, int(np.count_nonzero(active)))] = True
        step = _step(curvature, penalty, beta, excess, active)
        new, is_cut_short = _along(curvature, penalty, beta, score, step)
        refinements = 0 if np.count_nonzero((new == 0) != (beta == 0)) else refinements + 1
        beta, score = new, score - curvature.times(new - beta)
    return beta, score


def _entering(urgency: Array, active: int) -> Array:
    """The most urgent. Equal columns enter together, so that their order does not matter."""
    most = max(LEAST_ENTERING, int(ENTERING_SHARE * active))
    urgent = urgency > 1
    if np.count_nonzero(urgent) <= most:
        return urgent
    return urgent & (urgency >= np.partition(urgency, -most)[-most] * (1 - 1e-9))


def _step(
    curvature: Curvature, penalty: Penalty, beta: Array, excess: Array, active: Array
) -> Array:
    """Newton's step among the active, without any that would enter against its own score."""
    while True:
        step, positions = np.zeros(len(beta)), active.nonzero()[0]
        if len(positions):
            solve = curvature.solver(positions, penalty.ridge[positions])
            step[positions] = solve(excess[positions])
        against = (beta == 0) & (penalty.lasso > 0) & (step * excess < 0)
        if not np.count_nonzero(against):
            return step
        active = active & ~against


def _along(
    curvature: Curvature, penalty: Penalty, beta: Array, score: Array, step: Array
) -> tuple[Array, bool]:
    """Where to go along a step, and whether a coefficient that reached zero cut it short."""
    crosses = (penalty.lasso > 0) & (beta * (beta + step) < 0)
    if not np.count_nonzero(crosses):
        return beta + step, False
    reaches_zero = np.full(len(beta), np.inf)
    reaches_zero[crosses] = -beta[crosses] / step[crosses]

    def at(share: float) -> Array:
        return np.where(reaches_zero <= share, 0, beta + share * step)

    first = reaches_zero.min()
    for share in SHARES[first < SHARES] if np.count_nonzero(crosses) > 1 else ():
        move = at(share) - beta
        if move @ (curvature.times(move) / 2 - score) + penalty.change(beta, at(share)) < 0:
            return at(share), True
    return at(first), True  # up to here the objective can only fall
