"""Iteratively reweighted least squares: the one loop that fits every model."""

import math
from typing import NamedTuple

from rglm.engine.likelihood import Iterate, Likelihood
from rglm.engine.stopping import Rule

MAX_HALVINGS = 60


class Path(NamedTuple):
    """Where an iteration ended."""

    point: Iterate
    last: Iterate  # the point before, from which the last step was taken
    iterations: int
    converged: bool


def irls(
    likelihood: Likelihood, here: Iterate, rule: Rule, maxit: int, damped: bool = True
) -> Path:
    """Repeat β ← β + (X′WX)⁻¹X′u until the rule is met.

    A step that is invalid or raises the deviance is halved if `damped`, or else ends the path.
    """
    last = here
    for iteration in range(1, maxit + 1):
        reuse = here.information if rule.reuses(last, here) else None
        there = likelihood.at(here.beta + here.step, reuse)
        rule.report(iteration, there)
        if _no_worse(here, there, 1e-5 * (abs(here.deviance) + 0.1)) and rule.is_met(here, there):
            return Path(there, here, iteration, True)

        halvings = 0
        while not _no_worse(here, there, 1e-10 * abs(here.deviance)):
            if not damped or (halvings := halvings + 1) > MAX_HALVINGS:
                return Path(here, last, iteration, False)
            there = likelihood.at(here.beta + here.step / 2**halvings, here.information)

        if not there.own_information and (halvings or not rule.steps_from_stale):
            there = likelihood.at(there.beta)
        last, here = here, there
    return Path(here, last, maxit, False)


def _no_worse(here: Iterate, there: Iterate, rounding: float) -> bool:
    """Whether the new deviance is valid and no higher. R's start has none to compare with."""
    return there.deviance <= (math.inf if here.means_only else here.deviance + rounding)
