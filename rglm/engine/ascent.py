"""From a start to the maximum: Fisher scoring, and if that fails, damped Newton steps."""

from dataclasses import replace
from typing import NamedTuple

from rglm.arrays import Array
from rglm.engine import boundary
from rglm.engine.irls import Path, irls
from rglm.engine.likelihood import Likelihood, Point
from rglm.engine.starts import Start, mean_start
from rglm.engine.stopping import Control, LikeR, Rule, Shortcut
from rglm.errors import GLMError

R_MAXIT = 25
WARM_MAXIT = 8  # from a warm start, Fisher scoring that needs more is slower than Newton's method


class Summit(NamedTuple):
    """Where the ascent ended."""

    beta: Array
    deviance: float
    point: Point  # the last one evaluated, with the step that would come next
    solved: Point  # the one whose expected information gives the standard errors
    iterations: int
    converged: bool
    on_boundary: bool = False


def ascend(likelihood: Likelihood, start: Start, control: Control) -> Summit:
    """Take R's steps for as long as they work."""
    here, like_r = start.point, control.follows_r(likelihood.design.count)
    rule = LikeR(likelihood, control) if like_r else Shortcut(likelihood, control, 0, start.rate)
    if not like_r and rule.is_close(here):
        path = Path(here, here, 1, True)
    else:
        patience = R_MAXIT if like_r or here.provisional else WARM_MAXIT
        path = irls(likelihood, here, rule, min(control.maxit, patience), damped=False)

    bounded = boundary.has_boundary(likelihood.family)
    if path.converged and not (bounded and boundary.nears_boundary(likelihood, path.point)):
        return _summit(path, rule)
    if path.iterations == control.maxit and not path.point.provisional:
        return _summit(path, rule)

    beta = _restart(likelihood, path.point, bounded)
    if bounded:
        inside, on_boundary = boundary.follow_barrier(likelihood, beta, control)
        if on_boundary:
            inside = inside._replace(iterations=path.iterations + inside.iterations)
            return _summit(inside, None)._replace(on_boundary=True)
        if path.converged:
            return _summit(path, rule)
        beta = inside.point.beta
    return _by_newton(likelihood, beta, type(rule), control, path.iterations)


def _restart(likelihood: Likelihood, reached: Point, bounded: bool) -> Array:
    """The better of the point reached and the mean response. A barrier must start well inside."""
    try:
        level = mean_start(likelihood)
    except GLMError:
        if reached.provisional:
            raise
        return reached.beta
    better = reached.provisional or bounded or level.deviance < reached.deviance
    return level.beta if better else reached.beta


def _by_newton(
    likelihood: Likelihood, beta: Array, kind: type[Rule], control: Control, spent: int
) -> Summit:
    newton = replace(likelihood, observed=True)
    rule = kind(newton, control)
    path = irls(newton, newton.at(beta), rule, max(control.maxit - spent, 1))
    summit = _summit(path, rule)
    return summit._replace(solved=likelihood.at(summit.beta), iterations=spent + path.iterations)


def _summit(path: Path, rule: Rule | None) -> Summit:
    point = path.point
    if path.converged and isinstance(rule, Shortcut):  # its last step is still to be taken
        deviance = max(point.deviance - point.gain, 0.0)
        return Summit(point.beta + point.step, deviance, point, point, path.iterations, True)
    solved = path.last if path.last.fresh or rule is None else rule.likelihood.at(point.beta)
    return Summit(point.beta, point.deviance, point, solved, path.iterations, path.converged)
