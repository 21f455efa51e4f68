"""From a start to the maximum: Fisher scoring, and if that fails, damped Newton steps."""

from dataclasses import replace
from typing import NamedTuple

from rglm.arrays import Array
from rglm.engine import boundary, separation
from rglm.engine.irls import Path, irls
from rglm.engine.likelihood import Iterate, Likelihood
from rglm.engine.separation import Separation
from rglm.engine.starts import Start, mean_start
from rglm.engine.stopping import SETTLED_ETA, Control, LikeR, Rule, Shortcut, Still
from rglm.errors import GLMError

R_MAXIT = 25
WARM_MAXIT = 8  # from a warm start, Fisher scoring that needs more is slower than Newton's method


class Summit(NamedTuple):
    """Where the ascent ended."""

    beta: Array
    deviance: float
    point: Iterate  # the last one evaluated, with the step that would come next
    solved: Iterate  # the one whose expected information gives the standard errors
    iterations: int
    converged: bool
    on_boundary: bool = False
    separation: Separation | None = None


def ascend(likelihood: Likelihood, start: Start, control: Control) -> Summit:
    """Climb, then find out whether the deviance is flat because this is the top.

    If some row's η is still moving, either the data is separated or a far-out row hides the slope.
    """
    if start.separation and start.point.deviance < 1e-6:  # every row is separated, and fits
        point = start.point
        return Summit(point.beta, point.deviance, point, point, 1, False, False, start.separation)
    summit, design, family = (
        _climb(likelihood, start, control),
        likelihood.design,
        likelihood.family,
    )
    separable = separation.can_separate(family)
    restricted = separation.link_restricts(family)
    if (start.decided and not restricted) or likelihood.penalised or not (separable or restricted):
        return summit._replace(separation=start.separation)
    movement = likelihood.largest_eta_change(summit.point)
    doubtful = separable and not separation.proves_finite(family, summit.point, movement)
    if doubtful and (found := separation.find(likelihood, summit.point)):
        return summit._replace(separation=found)
    unsettled = movement > SETTLED_ETA or (
        restricted and separation.nears_limit(design, family, summit.beta)
    )
    if unsettled and summit.converged and not summit.on_boundary:
        summit = _by_newton(likelihood, summit.beta, Still, control, summit.iterations)
    if unsettled and restricted:
        found = separation.find_at_limits(design, family, summit.beta)
        settled = likelihood.largest_eta_change(summit.point) < SETTLED_ETA
        return summit._replace(separation=found, converged=summit.converged and settled)
    return summit


def _climb(likelihood: Likelihood, start: Start, control: Control) -> Summit:
    """Take R's steps for as long as they work."""
    here, like_r = start.point, control.follows_r(likelihood.design.count)
    rule = LikeR(likelihood, control) if like_r else Shortcut(likelihood, control, 0, start.rate)
    if not like_r and rule.is_close(here):
        path = Path(here, here, 1, True)
    else:
        patience = R_MAXIT if like_r or here.means_only else WARM_MAXIT
        path = irls(likelihood, here, rule, min(control.maxit, patience), damped=False)

    bounded = likelihood.family.has_boundary
    if path.converged and not (bounded and boundary.nears_boundary(likelihood, path.point)):
        return _summit(path, rule)
    if path.iterations == control.maxit and not path.point.means_only:
        return _summit(path, rule)

    here = _restart(likelihood, path.point, bounded)
    if bounded:
        inside, on_boundary = boundary.follow_barrier(likelihood, here, control)
        here = likelihood.at(inside.point.beta)
        if on_boundary:
            spent = path.iterations + inside.iterations
            return Summit(here.beta, here.deviance, here, here, spent, inside.converged, True)
        if path.converged:
            return _summit(path, rule)
    return _by_newton(likelihood, here.beta, type(rule), control, path.iterations)


def _restart(likelihood: Likelihood, reached: Iterate, bounded: bool) -> Iterate:
    """The better of the point reached and the mean response. A barrier must start well inside."""
    try:
        level = mean_start(likelihood)
    except GLMError:
        if reached.means_only:
            raise
        return reached
    return level if reached.means_only or bounded or level.deviance < reached.deviance else reached


def _by_newton(
    likelihood: Likelihood, beta: Array, kind: type[Rule], control: Control, spent: int
) -> Summit:
    newton = replace(likelihood, observed=True)
    rule = kind(newton, control)
    path = irls(newton, newton.at(beta), rule, max(control.maxit - spent, 1))
    summit = _summit(path, rule)
    return summit._replace(solved=likelihood.at(summit.beta), iterations=spent + path.iterations)


def _summit(path: Path, rule: Rule) -> Summit:
    point = path.point
    if path.converged and isinstance(rule, Shortcut):  # its last step is still to be taken
        deviance = point.deviance - point.newton_decrement
        if rule.likelihood.family.loss_is_deviance:  # then only rounding can make it negative
            deviance = max(deviance, 0.0)
        return Summit(point.beta + point.step, deviance, point, point, path.iterations, True)
    solved = path.last if path.last.own_information else rule.likelihood.at(point.beta)
    return Summit(point.beta, point.deviance, point, solved, path.iterations, path.converged)
