"""The minimum at one penalty, by the proximal Newton method (Lee, Sun and Saunders, 2014)."""

import numpy as np

from rglm.arrays import Array
from rglm.engine.net.active_set import minimise
from rglm.engine.net.loss import Loss, Point
from rglm.engine.net.penalty import Penalty

INNER = 0.1  # of the tolerance, for each quadratic
FORCING = 1e-3  # or of the excess, since the quadratic is itself no closer to the loss
SLOW = 0.1  # a step that leaves more of the excess than this calls for a new curvature
MAX_HALVINGS = 30
FLAT = 1e-9  # a change in the loss below this share of it is better judged from the scores
UNSETTLED = 0.1  # a step that moves an η this far from a solution is on its way to infinity


class Search:
    """Goes from each solution to the next, and keeps its curvature for as long as that serves.

    Attributes:
        point: Where it stands.
        passes: How many points it has evaluated.
    """

    def __init__(self, loss: Loss, start: Array) -> None:
        self.loss, self.point, self.passes = loss, loss.at(start), 1
        self._renew()

    def solve(self, penalty: Penalty, tolerance: Array, maxit: int) -> bool:
        """Move until every excess is within its tolerance, and say whether that was reached."""
        before = np.inf
        for _ in range(maxit):
            worst = self._worst(penalty, tolerance)
            if worst <= 1:
                return True
            if worst > SLOW * before and not self.is_fresh:
                self._renew()
            if not self._step(penalty, max(INNER, FORCING * worst) * tolerance):
                if self.is_fresh:
                    return False
                self._renew()
            before = worst
        return self._worst(penalty, tolerance) <= 1

    def is_unsettled(self, penalty: Penalty, tolerance: Array) -> bool:
        """Whether the loss is flat here only because some estimates are heading for infinity."""
        if self.loss.family.linear:
            return False
        self._renew()
        beta, _, score = self.point
        active = np.flatnonzero((beta != 0) & np.isfinite(tolerance))
        step = np.zeros(len(beta))
        if len(active):
            solve = self.curvature.solver(active, penalty.ridge[active])
            step[active] = solve(penalty.excess(beta, score)[active])
        return self.loss.family.attains_bounds and self.loss.largest_eta_change(step) > UNSETTLED

    def _worst(self, penalty: Penalty, tolerance: Array) -> float:
        return (np.abs(penalty.excess(self.point.beta, self.point.score)) / tolerance).max()

    def _renew(self) -> None:
        self.curvature, self.is_fresh = self.loss.curvature(self.point.beta), True

    def _step(self, penalty: Penalty, tolerance: Array) -> bool:
        """Towards the minimum of the quadratic approximation, if that lowers the objective."""
        old = self.point
        beta, score = minimise(self.curvature, penalty, old.beta, old.score, tolerance)
        if (beta == old.beta).all():
            return False
        if self.loss.family.linear:  # the approximation is exact, so no pass is needed
            self.point = Point(beta, old.loss - (old.score + score) @ (beta - old.beta) / 2, score)
            return True
        for _ in range(MAX_HALVINGS if self.is_fresh else 1):
            new = self.loss.at(beta)
            self.passes += 1
            if _change(old, new) + penalty.change(old.beta, beta) < 0:
                self.curvature = self.curvature.corrected(beta - old.beta, old.score - new.score)
                self.point, self.is_fresh = new, False
                return True
            beta = (old.beta + beta) / 2
        return False


def _change(old: Point, new: Point) -> float:
    """That of the loss. Near a solution it is lost in rounding, but the trapezoid rule is not."""
    if abs(new.loss - old.loss) < FLAT * abs(old.loss):
        return float(-(old.score + new.score) @ (new.beta - old.beta) / 2)
    return new.loss - old.loss
