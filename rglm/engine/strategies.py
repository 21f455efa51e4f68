"""The ways to reach a maximum, in the order in which they are tried.

Each strategy takes over the run where the last one left it. It returns None if it is not needed.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.engine import boundary
from rglm.engine.irls import Run, damped_newton, irls
from rglm.engine.likelihood import Iterate, Likelihood
from rglm.engine.starts import mean_start
from rglm.engine.stopping import Control, DecrementRule
from rglm.errors import GLMError

R_MAXIT = 25  # R's default, so any fit that R completes takes the same steps here
NEARBY_MAXIT = 8  # from coefficients near the maximum, scoring that needs more loses to Newton
OVERSHOT = 10  # times the largest response
REFIT_MAXIT = 6  # likewise in a refit, whose steps start from a neighbour's information


class Strategy(NamedTuple):
    """A method, under the name by which a fit's route records it."""

    name: str
    attempt: Callable[[Run], Run | None]


def _fisher_scoring(run: Run) -> Run:
    """Full steps on the expected information, as R takes them, for as long as they work."""
    rule, start, control = run.rule, run.iterate, run.rule.control
    if rule.is_close(start):
        run = run._replace(iterations=1, converged=True)
    else:
        like_r = start.means_only or control.follows_r(rule.likelihood.design.count)
        maxit = min(control.maxit, R_MAXIT if like_r else NEARBY_MAXIT)
        run = irls(rule, start, maxit, damped=False)
    if run.iterations == control.maxit and not run.iterate.means_only:
        return run._replace(out_of_iterations=True)
    return run


def _damped_scoring(run: Run) -> Run:
    """A few halved steps with the information at hand. They do not count against the limit."""
    if not run.rule.is_close(run.iterate):
        run = irls(run.rule, run.iterate, REFIT_MAXIT, damped=True)
    return run._replace(iterations=0, converged=run.rule.is_close(run.iterate))


def _barrier(run: Run) -> Run | None:
    """If the maximum may lie on the boundary, approach it from well inside."""
    likelihood = run.rule.likelihood
    if not likelihood.family.has_boundary:
        return None
    if run.converged and not boundary.nears_boundary(likelihood, run.iterate):
        return None
    path = boundary.follow_central_path(likelihood, _mean_or_present(run), run.rule.control)
    if run.converged and not path.on_boundary:
        return run  # R's answer stands
    end = likelihood.at(path.iterate.beta)
    if not path.on_boundary:
        return run._replace(iterate=end)
    iterations = run.iterations + path.iterations
    return Run(run.rule, end, end, iterations, path.converged, on_boundary=True)


def _restart(run: Run) -> Run | None:
    """If scoring has ended somewhere worse than the mean response, or far out, go back to that."""
    if run.converged or run.rule.likelihood.family.has_boundary:  # the barrier began there
        return None
    mean = _mean_or_present(run)
    if run.iterate.means_only or mean.deviance < run.iterate.deviance or _has_overshot(run):
        return run._replace(iterate=mean)
    return None


def _has_overshot(run: Run) -> bool:
    """Whether some mean is far beyond every response, as a small level's can be on skewed data.

    A gamma deviance is then nearly linear in its η, so it returns by only 1 in each step.
    """
    design, family = run.rule.likelihood.design, run.rule.likelihood.family
    beta = run.iterate.beta.reshape(design.shape)

    def largest(block: Block) -> Array:
        values = family.mean(block.predictor(beta)), block.y
        return np.array([np.abs(x).max(initial=0) for x in values])

    mean, response = design.total(largest, lambda a, b: np.maximum(a, b))
    return bool(mean > OVERSHOT * response)


def _damped_newton(run: Run) -> Run | None:
    """Halved steps on the observed information, which converge where scoring overshoots."""
    if run.converged:
        return None
    remaining = max(run.rule.control.maxit - run.iterations, 1)
    newton = damped_newton(run.rule, run.iterate.beta, remaining)
    return newton._replace(iterations=run.iterations + newton.iterations)


def _mean_or_present(run: Run) -> Iterate:
    """The start at the mean response, or if that is not valid the run's own coefficients."""
    try:
        return mean_start(run.rule.likelihood)
    except GLMError:
        if run.iterate.means_only:
            raise
        return run.iterate


DAMPED_NEWTON = Strategy("damped Newton", _damped_newton)
FIT = (
    Strategy("Fisher scoring", _fisher_scoring),
    Strategy("barrier", _barrier),
    Strategy("restart at the mean", _restart),
    DAMPED_NEWTON,
)
REFIT = (Strategy("damped Fisher scoring", _damped_scoring), DAMPED_NEWTON)


def follow(strategies: Sequence[Strategy], run: Run) -> tuple[Run, tuple[str, ...]]:
    """Offer the run to each strategy in turn. Also returns the names of those that took it."""
    route: tuple[str, ...] = ()
    for name, attempt in strategies:
        if result := attempt(run):
            run, route = result, (*route, name)
        if run.on_boundary or run.out_of_iterations:
            break
    return run, route


def refit(likelihood: Likelihood, start: Iterate, tolerance: float) -> Iterate:
    """From a start nearby, an iterate within `tolerance` of the least deviance."""
    rule = DecrementRule(likelihood, Control(), tolerance)
    run, _ = follow(REFIT, Run(rule, start, start))
    return run.iterate
