"""When the iteration stops, and when a pass may reuse the information matrix.

D is the deviance, φ the dispersion and λ² the Newton decrement. λ²/φ is the squared length of the
next step, in standard errors. The contraction of a step is the ratio of λ² after it to λ² before.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rglm.arrays import TINY
from rglm.engine.likelihood import Iterate, Likelihood
from rglm.printing.numbers import format_number

R_EPSILON = 1e-8  # R's default. The limits in standard errors here shrink with a smaller epsilon.
R_DEVIANCE_FLOOR = 0.1  # R adds this to |D| in its relative test, so that a perfect fit can stop
R_ROWS = 100_000  # up to here, take R's start and R's steps, for R's last printed digit
EXACT = 1e-4  # times epsilon, for a fit that must be right to every printed digit

# Limits on the next step
FINAL_STEP = 0.002  # standard errors: where R stops short of this, its answer is visibly wrong
UNCHECKED_STEP = 0.01  # standard errors: taking such a step leaves an error near its square
SETTLED_ETA = 0.1  # in any row. One on its way to a bound under a log link moves by 1.

# Limits on λ²
ROUNDING = 1e-29  # times Σ βⱼ²(X′WX)ⱼⱼ: the step changes only the last digit that β can hold
STALLED = 1e-9  # times φ: a Newton step this small would shrink, were it not rounding error
IMPERCEPTIBLE = 1e-24  # times φ: a row that still moves has no weight left, and never settles
SURELY_SETTLED = 0.01  # times the tolerance for D: a step that promised so little is within it
PROBABLY_CLOSE = 8e-6  # times pφ: then a step of 3.5 times the typical size is UNCHECKED_STEP

# The tolerance for D is at most the sum of these, which matters only if φ is tiny.
DISPERSION_TOLERANCE = 1e6  # times epsilon · φ: by default, a step of 0.1 standard errors
RELATIVE_TOLERANCE = 1e-8  # times |D|, which leaves room for the rounding of a long sum

FAST_CONTRACTION = 0.01  # an old information matrix serves while each step gains a digit of β
NO_CANCELLATION = 0.9999  # if λ² is less than this share of D, D − λ² keeps twelve digits


@dataclass(frozen=True)
class Control:
    """What the user may set.

    Attributes:
        epsilon: The tolerance for the relative change in deviance.
        maxit: The most iterations.
        trace: Whether to print each iteration's deviance.
        like_r: Whether to take R's steps wherever the data is small enough.
    """

    epsilon: float = R_EPSILON
    maxit: int = 200
    trace: bool = False
    like_r: bool = True

    def follows_r(self, rows: int) -> bool:
        """Whether a fit to so many rows takes R's start and R's steps."""
        return self.like_r and rows <= R_ROWS


ROUGH = Control(epsilon=1e-6, maxit=40, like_r=False)  # for a sample, whose fit is only a start


@dataclass(frozen=True)
class StoppingRule(ABC):
    """A likelihood to maximise, and how to tell when that is done."""

    likelihood: Likelihood
    control: Control

    @abstractmethod
    def is_met(self, current: Iterate, proposed: Iterate) -> bool:
        """Whether to stop at `proposed`, which is one full step from `current`."""

    @abstractmethod
    def reuses_information(self, previous: Iterate, current: Iterate) -> bool:
        """Whether the pass after `current` skips X′WX. At the first step the two are the same."""

    def is_close(self, iterate: Iterate) -> bool:
        """Whether an iterate is good enough, judged by itself."""
        return False

    @property
    def steps_on_reused_information(self) -> bool:
        """Whether a pass that skipped X′WX may lead to a step, or must be repeated first."""
        return True

    def for_newton(self) -> Self:
        """The same rule, with the observed information in place of the expected."""
        return replace(self, likelihood=replace(self.likelihood, observed=True))

    def report(self, iteration: int, iterate: Iterate) -> None:
        """Print the deviance, if the user asked for a trace."""
        if self.control.trace:
            print(f"Deviance = {format_number(iterate.deviance)} Iterations - {iteration}")

    def deviance_tolerance(self, iterate: Iterate) -> float:
        """The change in D below which R stops."""
        return self.control.epsilon * (abs(iterate.deviance) + R_DEVIANCE_FLOOR)

    def step_is_within(self, iterate: Iterate, errors: float) -> bool:
        """Whether the next step moves no coefficient by so many standard errors."""
        limit = (errors * self.control.epsilon / R_EPSILON) ** 2 * iterate.dispersion
        if iterate.newton_decrement <= limit:  # which bounds them all, and needs no inverse
            return True
        return bool((iterate.step**2 <= limit * iterate.information.variances).all())

    def step_is_rounding(self, current: Iterate, proposed: Iterate) -> bool:
        """Whether the next step is rounding error: too small to change β, or tiny and stalled."""
        if not math.isfinite(proposed.deviance):
            return False
        decrement = proposed.newton_decrement
        if decrement <= ROUNDING * float(proposed.information.diagonal @ np.square(proposed.beta)):
            return True
        is_newton = self.likelihood.observed or self.likelihood.family.canonical
        return is_newton and current.newton_decrement <= decrement < STALLED * proposed.dispersion


@dataclass(frozen=True)
class DecrementRule(StoppingRule):
    """Stop when λ² is below a tolerance (Boyd and Vandenberghe, 2004, section 9.5).

    That is enough where only the least deviance is wanted, which is then about D − λ².
    """

    tolerance: float

    def is_met(self, current: Iterate, proposed: Iterate) -> bool:
        return self.is_close(proposed) or self.step_is_rounding(current, proposed)

    def is_close(self, iterate: Iterate) -> bool:
        return iterate.newton_decrement <= self.tolerance and math.isfinite(iterate.deviance)

    def reuses_information(self, previous: Iterate, current: Iterate) -> bool:
        if previous is current:
            return True
        return current.newton_decrement < FAST_CONTRACTION * previous.newton_decrement


class DevianceRule(StoppingRule):
    """Stop as R does, when D has stopped changing, but only if the next step is small too."""

    def is_met(self, current: Iterate, proposed: Iterate) -> bool:
        if self._deviance_is_settled(current, proposed):
            return self.step_is_within(proposed, FINAL_STEP) or self.step_is_rounding(
                current, proposed
            )
        # D may be all rounding error, as in a perfect fit. Then two such steps in a row decide.
        return self.step_is_rounding(current, proposed) and self.step_is_rounding(current, current)

    def _deviance_is_settled(self, current: Iterate, proposed: Iterate) -> bool:
        tolerance = self.deviance_tolerance(proposed)
        if not self.likelihood.family.linear:  # R's floor must not swamp a tiny dispersion
            tolerance = min(
                tolerance,
                DISPERSION_TOLERANCE * self.control.epsilon * proposed.dispersion
                + RELATIVE_TOLERANCE * abs(proposed.deviance),
            )
        if abs(current.deviance - proposed.deviance) < tolerance:
            return True
        # With huge counts D is noisier than the tolerance, but λ² is not.
        return not current.means_only and current.newton_decrement < SURELY_SETTLED * tolerance

    def reuses_information(self, previous: Iterate, current: Iterate) -> bool:
        """R's errors come from the weights of its last solve, so the last pass needs none."""
        if self.likelihood.family.linear:
            return True
        tolerance = self.deviance_tolerance(current)
        return not current.means_only and current.newton_decrement < tolerance

    @property
    def steps_on_reused_information(self) -> bool:
        """To be R's, a step needs the information at its own start. In least squares any is."""
        return self.likelihood.family.linear


class PredictorRule(DevianceRule):
    """Stop as `DevianceRule` does, but only once no row's η is still moving."""

    def is_met(self, current: Iterate, proposed: Iterate) -> bool:
        if not super().is_met(current, proposed):
            return False
        if self.likelihood.largest_eta_change(proposed) < SETTLED_ETA:
            return True
        return proposed.newton_decrement < IMPERCEPTIBLE * proposed.dispersion


@dataclass(frozen=True)
class LookaheadRule(StoppingRule):
    """Stop one pass early: when the step still to take is so small that it needs no checking.

    Attributes:
        first_contraction: The contraction expected of the first step; 1 if it is not known.
    """

    first_contraction: float = 1.0

    def is_met(self, current: Iterate, proposed: Iterate) -> bool:
        if not proposed.own_information:  # the standard errors will come from it
            return False
        return self.is_close(proposed) or self.step_is_rounding(current, proposed)

    def is_close(self, iterate: Iterate) -> bool:
        if not iterate.own_information or iterate.means_only or math.isnan(iterate.deviance):
            return False
        decrement = iterate.newton_decrement
        if self.likelihood.family.linear and decrement < NO_CANCELLATION * iterate.deviance:
            return self.control.epsilon >= R_EPSILON  # one step is exact, but for rounding
        if not decrement < self.deviance_tolerance(iterate):
            return False
        return self.step_is_within(iterate, UNCHECKED_STEP)

    def reuses_information(self, previous: Iterate, current: Iterate) -> bool:
        """Reuse it while steps contract fast, but not in the pass that is likely to be the last."""
        if previous.means_only or not self.likelihood.design.in_memory:
            return False
        if previous is current:
            contraction = self.first_contraction
        elif current.own_information and not previous.own_information:
            return False  # a fresh matrix after an old one most likely arrives in one step
        else:
            contraction = current.newton_decrement / max(previous.newton_decrement, TINY)
        close = PROBABLY_CLOSE * len(current.beta) * (self.control.epsilon / R_EPSILON) ** 2
        probably_last = current.newton_decrement * contraction < close * current.dispersion
        return contraction < FAST_CONTRACTION and not probably_last

    def for_newton(self) -> Self:
        return replace(super().for_newton(), first_contraction=1.0)
