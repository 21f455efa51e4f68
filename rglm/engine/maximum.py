"""From a start to the maximum, and then the check that it is one, and finite."""

from typing import NamedTuple

from rglm.arrays import Array
from rglm.engine import separation, strategies
from rglm.engine.irls import Run
from rglm.engine.likelihood import Iterate, Likelihood
from rglm.engine.separation import Separation
from rglm.engine.starts import Start
from rglm.engine.stopping import (
    SETTLED_ETA,
    Control,
    DevianceRule,
    LookaheadRule,
    PredictorRule,
    StoppingRule,
)

PERFECT_FIT = 1e-6  # a separated start with less deviance has separated every row


class Solution(NamedTuple):
    """The result of maximising one likelihood.

    Attributes:
        beta: The estimate, of shape (Kp,).
        deviance: Its deviance, with any penalty.
        last: The last iterate that was evaluated, with the step that would come next.
        for_errors: The iterate whose expected information gives the standard errors.
        iterations: The number of steps.
        converged: Whether the stopping rule was met.
        route: The names of what was done, in order.
        on_boundary: Whether some η is at an end of its range.
        separation: The directions in which the estimate is infinite, if any.
    """

    beta: Array
    deviance: float
    last: Iterate
    for_errors: Iterate
    iterations: int
    converged: bool
    route: tuple[str, ...]
    on_boundary: bool = False
    separation: Separation | None = None


def maximise(likelihood: Likelihood, start: Start, control: Control) -> Solution:
    """Follow the strategies, then find out whether the deviance is flat because it is least."""
    first, family = start.iterate, likelihood.family
    if start.separation and first.deviance < PERFECT_FIT:
        solution = Solution(first.beta, first.deviance, first, first, 1, False, start.route)
        return solution._replace(separation=start.separation)

    rule: StoppingRule
    if control.follows_r(likelihood.design.count):
        rule = DevianceRule(likelihood, control)
    else:
        rule = LookaheadRule(likelihood, control, start.contraction)
    run, route = strategies.follow(strategies.FIT, Run(rule, first, first))
    solution = solution_of(likelihood, run, start.route + route)

    if likelihood.penalised:  # the penalty keeps every estimate finite
        return solution
    if separation.link_restricts(family):
        return _check_limits(likelihood, solution, control)
    if start.separation:
        return solution._replace(separation=start.separation)
    if separation.can_separate(family) and not start.separation_is_known:
        return _check_separation(likelihood, solution, control)
    return solution


def _check_separation(likelihood: Likelihood, solution: Solution, control: Control) -> Solution:
    """If some row's η still moves, the data is separated, or a far-out row hides the slope."""
    eta_change = likelihood.largest_eta_change(solution.last)
    if not separation.proves_finite(likelihood.family, solution.last, eta_change):
        solution = solution._replace(route=(*solution.route, "search for separation"))
        if found := separation.find(likelihood, solution.last):
            return solution._replace(separation=found)
    return _settle(likelihood, solution, control) if eta_change > SETTLED_ETA else solution


def _check_limits(likelihood: Likelihood, solution: Solution, control: Control) -> Solution:
    """Where only the link bounds the mean, the responses cannot show separation, but a fit can."""
    design, family = likelihood.design, likelihood.family
    moving = likelihood.largest_eta_change(solution.last) > SETTLED_ETA
    if not (moving or separation.nears_limit(design, family, solution.beta)):
        return solution
    solution = _settle(likelihood, solution, control)
    found = separation.find_at_limits(design, family, solution.beta)
    settled = bool(likelihood.largest_eta_change(solution.last) < SETTLED_ETA)
    return solution._replace(
        separation=found,
        converged=solution.converged and settled,
        route=(*solution.route, "search for separation"),
    )


def _settle(likelihood: Likelihood, solution: Solution, control: Control) -> Solution:
    """Carry on from a flat deviance until no row's η moves."""
    if not solution.converged or solution.on_boundary:
        return solution
    resumed = solution.last._replace(beta=solution.beta)  # Newton's method evaluates it afresh
    run = Run(PredictorRule(likelihood, control), resumed, resumed, solution.iterations)
    run, route = strategies.follow([strategies.DAMPED_NEWTON], run)
    return solution_of(likelihood, run, solution.route + route)


def solution_of(likelihood: Likelihood, run: Run, route: tuple[str, ...]) -> Solution:
    """Where a run has ended."""
    last = run.iterate
    beta, deviance, for_errors = last.beta, last.deviance, run.previous
    if isinstance(run.rule, LookaheadRule) and run.converged and not run.on_boundary:
        # Its last step is still to be taken.
        beta, deviance, for_errors = beta + last.step, deviance - last.newton_decrement, last
        if likelihood.family.loss_is_deviance:  # then only rounding can make it negative
            deviance = max(deviance, 0.0)
    if run.rule.likelihood.observed or not for_errors.own_information:
        # In least squares X′WX is the same at any β, and R's steps began by forming it.
        is_known = likelihood.family.linear and isinstance(run.rule, DevianceRule)
        for_errors = last if is_known else likelihood.at(beta)
    return Solution(
        beta, deviance, last, for_errors, run.iterations, run.converged, route, run.on_boundary
    )
