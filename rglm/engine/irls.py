"""Iteratively reweighted least squares (Nelder and Wedderburn, 1972): the loop of every fit."""

import math
from typing import NamedTuple

from rglm.arrays import Array
from rglm.engine.information import Information
from rglm.engine.likelihood import Iterate
from rglm.engine.stopping import R_DEVIANCE_FLOOR, StoppingRule

MAX_HALVINGS = 60  # by then a step is smaller than the rounding error of its first length
RISE_IN_A_STEP = 1e-10  # the share by which the deviance may rise, as a long sum can by rounding
RISE_AT_THE_END = 1e-5  # and more where the rule is met anyway: huge counts make it noisier


class Run(NamedTuple):
    """Where an iteration stands.

    Attributes:
        rule: The likelihood and the stopping rule that were last in use.
        iterate: The last one that was accepted.
        previous: The one before, from which the last step was taken.
        iterations: The number of steps so far.
        converged: Whether the rule was met.
        on_boundary: Whether the maximum was found to lie at an end of the range of η.
        out_of_iterations: Whether the user's limit forbids trying anything more.
    """

    rule: StoppingRule
    iterate: Iterate
    previous: Iterate
    iterations: int = 0
    converged: bool = False
    on_boundary: bool = False
    out_of_iterations: bool = False


def irls(rule: StoppingRule, start: Iterate, maxit: int, damped: bool) -> Run:
    """Repeat β ← β + (X′WX)⁻¹X′u until the rule is met.

    A step that is invalid or raises the deviance is halved if `damped` (Marschner, 2011), and
    otherwise ends the run.
    """
    likelihood = rule.likelihood
    previous = current = start
    for iteration in range(1, maxit + 1):
        reuse = current.information if rule.reuses_information(previous, current) else None
        proposed = likelihood.at(current.beta + current.step, reuse)
        rule.report(iteration, proposed)
        final_rise = RISE_AT_THE_END * (abs(current.deviance) + R_DEVIANCE_FLOOR)
        if _no_worse(current, proposed, final_rise) and rule.is_met(current, proposed):
            return Run(rule, proposed, current, iteration, converged=True)

        halvings = 0
        while not _no_worse(current, proposed, RISE_IN_A_STEP * abs(current.deviance)):
            halvings += 1
            if not damped or halvings > MAX_HALVINGS:
                return Run(rule, current, previous, iteration)
            proposed = likelihood.at(current.beta + current.step / 2**halvings, current.information)

        if not proposed.own_information and (halvings or not rule.steps_on_reused_information):
            proposed = likelihood.at(proposed.beta)
        previous, current = current, proposed
    return Run(rule, current, previous, maxit)


def damped_newton(
    rule: StoppingRule, beta: Array, maxit: int, first_information: Information | None = None
) -> Run:
    """The same loop on the observed information, with halved steps."""
    rule = rule.for_newton()
    return irls(rule, rule.likelihood.at(beta, first_information), maxit, damped=True)


def _no_worse(current: Iterate, proposed: Iterate, allowed_rise: float) -> bool:
    """Whether the new deviance is valid and no higher. A start from means has none to beat."""
    return proposed.deviance <= (
        math.inf if current.means_only else current.deviance + allowed_rise
    )
