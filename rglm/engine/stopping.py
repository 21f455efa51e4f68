"""When the iteration stops, and when a pass may skip the information matrix."""

import math
from dataclasses import dataclass

import numpy as np

from rglm.engine.likelihood import Iterate, Likelihood
from rglm.printing.numbers import format_number

R_EPSILON = 1e-8
R_ROWS = 100_000  # up to here, take R's start and R's steps, for R's last printed digit
SETTLED_ETA = 0.1  # of η in one step. A row on its way to a bound under a log link moves by 1.
FAST = 0.01  # an old information matrix serves while each step cuts the gain by this factor


@dataclass(frozen=True)
class Control:
    """What the user may set."""

    epsilon: float = R_EPSILON
    maxit: int = 200
    trace: bool = False
    firth: bool = False
    like_r: bool = True  # take R's steps wherever the data is small enough

    def follows_r(self, rows: int) -> bool:
        return self.like_r and rows <= R_ROWS


ROUGH = Control(epsilon=1e-6, maxit=40, like_r=False)  # for a sample, whose fit is only a start


@dataclass(frozen=True)
class Rule:
    """Stop when a step promises less than `tolerance`: enough where only the deviance is wanted."""

    likelihood: Likelihood
    control: Control
    tolerance: float = 0.0
    steps_from_stale = True

    def is_met(self, here: Iterate, there: Iterate) -> bool:
        return self.is_close(there) or self.at_noise(here, there)

    def is_close(self, point: Iterate) -> bool:
        return point.newton_decrement <= self.tolerance and math.isfinite(point.deviance)

    def reuses(self, last: Iterate, here: Iterate) -> bool:
        """Whether the pass after `here` skips the information."""
        return last is here or here.newton_decrement < FAST * last.newton_decrement

    def report(self, iteration: int, point: Iterate) -> None:
        if self.control.trace:
            print(f"Deviance = {format_number(point.deviance)} Iterations - {iteration}")

    def deviance_tolerance(self, point: Iterate) -> float:
        return self.control.epsilon * (abs(point.deviance) + 0.1)

    def within(self, point: Iterate, errors: float) -> bool:
        """Whether the next step moves no coefficient by so many standard errors.

        The limit is for R's epsilon, and shrinks with a smaller one.
        """
        limit = (errors * self.control.epsilon / R_EPSILON) ** 2 * point.dispersion
        return point.newton_decrement <= limit or bool(
            (point.step**2 <= limit * point.information.variances).all()
        )

    def at_noise(self, here: Iterate, there: Iterate) -> bool:
        """Whether steps have shrunk to rounding error, or are tiny and shrink no further."""
        rounding = 1e-29 * float(there.information.diagonal @ np.square(there.beta))
        newton = self.likelihood.observed or self.likelihood.family.canonical
        stalled = (
            newton and here.newton_decrement <= there.newton_decrement < 1e-9 * there.dispersion
        )
        return (there.newton_decrement <= rounding or stalled) and math.isfinite(there.deviance)


class LikeR(Rule):
    """Stop when R does, unless the next step would still exceed 0.002 standard errors."""

    @property
    def steps_from_stale(self) -> bool:  # type: ignore[override]
        return self.likelihood.family.linear

    def is_met(self, here: Iterate, there: Iterate) -> bool:
        tolerance = self.deviance_tolerance(there)
        if not self.likelihood.family.linear:  # R's 0.1 must not swamp a tiny dispersion
            tolerance = min(
                tolerance,
                1e6 * self.control.epsilon * there.dispersion + 1e-8 * abs(there.deviance),
            )
        # With huge counts the deviance is noisier than the tolerance, but the gain is not.
        settled = abs(here.deviance - there.deviance) < tolerance or (
            not here.means_only and here.newton_decrement < tolerance / 100
        )
        if settled and self.within(there, 0.002):
            return True
        return self.at_noise(here, there) and (settled or self.at_noise(here, here))

    def reuses(self, last: Iterate, here: Iterate) -> bool:
        probably_last = not here.means_only and here.newton_decrement < self.deviance_tolerance(
            here
        )
        return probably_last or self.likelihood.family.linear


class Still(LikeR):
    """As R, but only once no row's η is still moving."""

    def is_met(self, here: Iterate, there: Iterate) -> bool:
        if not super().is_met(here, there):
            return False
        return (
            self.likelihood.largest_eta_change(there) < SETTLED_ETA
            or there.newton_decrement < 1e-24 * there.dispersion
        )


@dataclass(frozen=True)
class Shortcut(Rule):
    """Stop one pass early: when the step still to take is so small that it needs no checking."""

    first_rate: float = 1.0  # how much the first step is expected to cut the gain

    def is_met(self, here: Iterate, there: Iterate) -> bool:
        return self.is_close(there) or (there.own_information and self.at_noise(here, there))

    def is_close(self, point: Iterate) -> bool:
        if not point.own_information or point.means_only or math.isnan(point.deviance):
            return False
        if self.likelihood.family.linear and point.newton_decrement < 0.9999 * point.deviance:
            return self.control.epsilon >= R_EPSILON  # one step is exact, unless it cancels
        return point.newton_decrement < self.deviance_tolerance(point) and self.within(point, 0.01)

    def reuses(self, last: Iterate, here: Iterate) -> bool:
        rate = (
            self.first_rate
            if last is here
            else here.newton_decrement / max(last.newton_decrement, 1e-300)
        )
        enough = 8e-6 * len(here.beta) * (self.control.epsilon / R_EPSILON) ** 2
        probably_last = here.newton_decrement * rate < enough * here.dispersion
        worthwhile = rate < FAST and self.likelihood.design.in_memory
        return worthwhile and not probably_last and not last.means_only
