"""The whole fit: a start, the iteration, and the safeguards around it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine import boundary, rank, separation
from rglm.engine.firth import Penalised
from rglm.engine.information import Information
from rglm.engine.irls import Path, irls
from rglm.engine.likelihood import Likelihood, Point, start_predictor
from rglm.engine.separation import Separation
from rglm.engine.starts import mean_start
from rglm.engine.stopping import ROUGH, Control, LikeR, Shortcut
from rglm.families import Family

R_MAXIT = 25
EXACT_ROWS = 20_000  # up to here, a fit with no steps of R to follow goes on to every printed digit
SHORTCUT_MAXIT = 8  # from a warm start, Fisher scoring that needs more is slower than Newton


@dataclass(frozen=True, eq=False)
class Estimate:
    design: Design  # in the coordinates that the fit used
    family: Family
    beta: Array
    deviance: float
    information: Information  # expected, from the working weights at `weighted_at`
    weighted_at: Array | None  # R's are those of its last solve; None for its starting means
    iterations: int
    converged: bool
    on_boundary: bool = False
    separation: Separation | None = None
    penalty: float = 0.0  # Firth's, added to the deviance
    theta_error: float | None = None


class Start(NamedTuple):
    point: Point
    decided: bool = False  # whether it is already known which estimates are infinite
    separation: Separation | None = None
    rate: float = 1.0  # how much its first step should cut the gain


class _IllConditioned(Exception):
    """X′WX is singular, or too nearly so to be trusted."""


@np.errstate(all="ignore")  # a wild step is judged by its deviance
def estimate(
    design: Design, family: Family, control: Control, start: Array | None = None
) -> Estimate:
    """Maximise the likelihood. `start` has a coefficient for each column of the design."""
    try:
        found = _maximise(design, family, control, start, check=True)
    except _IllConditioned:
        given, design = design, rank.condition(design)
        if start is not None:
            full = np.zeros((design.outputs, len(design.expansion.assign)))
            kept = given.basis.kept(full.shape[1])
            full[:, kept] = given.basis.coefficients(start.reshape(design.outputs, -1))
            start = design.basis.working(design.basis.absorb(full)).ravel()
        found = _maximise(design, family, control, start, check=False)
    settled = found.converged and not (found.separation or found.on_boundary)
    if settled and design.outputs == 1 and not found.information.well_conditioned:
        return _reweighted(found, control)
    return found


def _maximise(
    design: Design, family: Family, control: Control, given: Array | None, check: bool
) -> Estimate:
    likelihood = (Penalised if control.firth else Likelihood)(design, family)
    if control.firth or design.outputs > 1:  # R has no steps to follow here
        exact = control.like_r and design.count <= EXACT_ROWS
        control = replace(control, epsilon=control.epsilon * (1e-4 if exact else 1), like_r=False)
    like_r = control.follows_r(design.count)
    start = _start(likelihood, control, given, check)
    if control.rough and start.decided and not start.separation:
        point = start.point  # one Newton step leaves less error than the sample has anyway
        if point.fresh and point.gain < 30 * len(point.beta) * point.dispersion:
            return Estimate(
                design,
                family,
                point.beta + point.step,
                point.deviance,
                point.information,
                None,
                1,
                True,
            )
    path, on_boundary = _iterate(likelihood, start, control, like_r)
    found = start.separation
    undecided = separation.can_separate(family) and not (start.decided or control.firth)
    if undecided and not separation.proves_finite(design, family, path.point):
        found = separation.separate(
            design, family, separation.candidates(design, family, path.point)
        )

    point, solved = path.point, path.last
    beta, deviance, penalty = point.beta, point.deviance, 0.0
    if not like_r and path.converged and not on_boundary:
        beta, deviance, solved = beta + point.step, max(deviance - point.gain, 0.0), point
    if control.firth:
        solved = Likelihood(design, family).at(beta)
        deviance, penalty = solved.deviance, -solved.information.log_determinant
    return Estimate(
        design,
        family,
        beta,
        deviance,
        solved.information,
        None if solved.provisional else solved.beta,
        path.iterations if design.width else 0,
        path.converged and not found,
        on_boundary,
        found,
        penalty,
    )


def _iterate(
    likelihood: Likelihood, start: Start, control: Control, like_r: bool
) -> tuple[Path, bool]:
    """Fisher scoring; if that fails, damped Newton steps. Also says if the end is on a boundary."""
    here, bounded = start.point, boundary.has_boundary(likelihood.family)
    rule = LikeR(likelihood, control) if like_r else Shortcut(likelihood, control, 0, start.rate)
    if not like_r and rule.is_close(here):
        path = Path(here, here, 1, True)
    else:
        patience = R_MAXIT if like_r or here.provisional else SHORTCUT_MAXIT
        path = irls(likelihood, here, rule, min(control.maxit, patience), damped=False)
    if path.converged and not (bounded and boundary.nears_boundary(likelihood, path.point)):
        return path, False
    if path.iterations == control.maxit and not path.point.provisional:
        return path._replace(point=likelihood.at(path.point.beta)), False

    newton, here = replace(likelihood, observed=True), path.point
    try:
        fallback = mean_start(newton)
    except ValueError:
        if here.provisional:
            raise
    else:  # near the edge, a barrier needs a start that is well inside
        here = (
            fallback if here.provisional or bounded or fallback.deviance < here.deviance else here
        )
    spent, beta = path.iterations, here.beta
    if bounded:
        inside, on_boundary = boundary.follow_barrier(likelihood, beta, control)
        if on_boundary:
            return inside._replace(iterations=spent + inside.iterations), True
        if path.converged:
            return path, False
        beta = inside.point.beta
    rule = (LikeR if like_r else Shortcut)(newton, control)
    path = irls(newton, newton.at(beta), rule, max(control.maxit - spent, 1))
    expected = path.point if likelihood.family.canonical else likelihood.at(path.point.beta)
    if not expected.fresh:
        expected = likelihood.at(path.point.beta)
    # Keep Newton's last step, which is the better one, with the expected information.
    point = path.point._replace(information=expected.information)
    return Path(point, expected, spent + path.iterations, path.converged), False


def _start(likelihood: Likelihood, control: Control, given: Array | None, check: bool) -> Start:
    """The given coefficients; on large data a fit to a sample; or else R's start."""
    design = likelihood.design
    start = None if given is None else Start(likelihood.at(given))
    if start is None and not control.follows_r(design.count):
        start = _warm_start(likelihood, control)
        if start and math.isfinite(start.point.deviance):
            return start
    if start is None or math.isnan(start.point.deviance):
        start = Start(likelihood.from_response())
    if math.isnan(start.point.deviance):  # such as zeros under a Gaussian log link
        if check and not Information(design.gram(lambda block: None)).well_conditioned:
            raise _IllConditioned
        return Start(mean_start(likelihood))
    if check and not start.point.information.well_conditioned:
        raise _IllConditioned
    return start


def _warm_start(likelihood: Likelihood, control: Control) -> Start | None:
    """Start from the fit to a sample. If that is finite and of full rank, so is the whole fit."""
    design, family = likelihood.design, likelihood.family
    size = math.prod(design.shape)
    sample = design.sample(max(2000, 20 * size))
    if sample is None:
        return None
    try:
        rough = _maximise(sample, family, replace(ROUGH, firth=control.firth), None, True)
    except (_IllConditioned, ValueError):
        return None
    if rough.separation:
        found = separation.separate(design, family, rough.separation)
        if not found:
            return None
        same = found.span.shape == rough.separation.span.shape and found.span.shape[1] < size
        beta = rough.beta if same else mean_start(likelihood).beta
        return Start(
            likelihood.at(separation.far_along(design, family, beta, found.direction)), True, found
        )
    if not rough.converged or rough.on_boundary:
        return None
    rate = size / sample.count
    if family.linear or control.rough or rate > 0.002:
        return Start(likelihood.at(rough.beta), True)
    growth = _effective(design) / _effective(sample)
    return Start(likelihood.at(rough.beta, rough.information.scaled(growth)), True, None, rate)


def _effective(design: Design) -> float:
    share = getattr(design.source, "share", None)
    return design.count if share is None else float(share.sum())


def _reweighted(found: Estimate, control: Control) -> Estimate:
    """Polish a fit whose working weights are so uneven that X′WX has lost digits."""
    old, family = found.design, found.family
    design = rank.whiten(old, lambda block, at=found.beta: working_weights(block, family, at))  # type: ignore[misc]
    beta = design.basis.working(old.basis.coefficients(found.beta))
    polished = _maximise(design, family, replace(control, trace=False), beta, check=False)
    return replace(polished, iterations=found.iterations)


def working_weights(block: Block, family: Family, beta: Array | None) -> Array:
    """The weights of the least-squares solve at β, or at R's starting means."""
    eta = start_predictor(block, family) if beta is None else block.predictor(beta)
    return block.weighted(family.working(block.y, eta)[2])
