"""The fit of a distribution with several linear predictors: its starts, its peaks and its limits.

Such a likelihood need not be concave, and the responses alone do not show whether its maximum is
finite. So a fit that has not come to rest goes on until the deviance is flat to rounding. A
direction that then has no curvature is one in which the estimate is infinite.
"""

import math
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy import linalg

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.information import Information
from rglm.engine.irls import Run, damped_newton, irls
from rglm.engine.likelihood import Iterate, Likelihood
from rglm.engine.maximum import Solution, solution_of
from rglm.engine.separation import Separation
from rglm.engine.starts import GIVEN_START, IllConditioned
from rglm.engine.steep import steep_starts
from rglm.engine.stopping import ROUGH, Control, DecrementRule, LookaheadRule
from rglm.engine.strategies import NEARBY_MAXIT
from rglm.engine.warm import LEAST_ROWS, WARM_START
from rglm.errors import DataError, GLMError
from rglm.families.composite import Composite, Shift

ROWS_PER_COEFFICIENT = 100  # in a sample: a rare class or part needs more than a plain GLM does
SAME_PEAK = 1.0  # two estimates whose distance in squared standard errors is less
SAME_HEIGHT = 1e-6  # in deviance: a higher one is kept, however near
SHORT_CLIMB, ROUGHLY_THERE = 12, 0.05  # iterations, and a Newton decrement
MOVING = 0.02  # of η in a step. On the way to a limit it moves by 1, or in thin tails by 0.04.
FLAT = 1e-11  # a Newton decrement, by when the curvature towards a limit is as small
TAIL = 100  # how many times that a row's curvature can be, in a thin tail
FLAT_AT_MOST = 1e-4  # a curvature along a direction that moves η by 1: its error is over 100
NO_SHARE = 1e-4  # of such a direction: less is only what remains of the curvature


def highest_peak(
    likelihood: Likelihood, control: Control, given: Array | None, check_rank: bool
) -> Solution:
    """Climb from each start, and keep the best."""
    peaks = _peaks(likelihood, control, given, check_rank)
    steep = _most_promising(likelihood, steep_starts(likelihood, peaks))
    peaks = _with_peaks_from(peaks, steep, likelihood, control)
    best = min(peaks, key=lambda peak: peak.deviance)
    if not best.converged:
        _refuse_if_unbounded(likelihood, best.beta)
    if len(peaks) > 1:
        best = best._replace(route=(*best.route, f"the best of {len(peaks)} peaks"))
    return best


def _most_promising(likelihood: Likelihood, starts: list[Array]) -> list[tuple[Iterate, str]]:
    """Where the best of many short climbs ends. Most of a whole one is spent on the last digits."""
    rule = DecrementRule(likelihood, ROUGH, ROUGHLY_THERE)
    ends = [
        irls(rule, x, SHORT_CLIMB, damped=True).iterate for x, _ in _valid(likelihood, starts, "")
    ]
    ends.sort(key=lambda end: end.deviance)
    return _valid(likelihood, [end.beta for end in ends[:1]], "steep start")


def _refuse_if_unbounded(likelihood: Likelihood, beta: Array) -> None:
    family = likelihood.family
    assert isinstance(family, Composite)

    def first(block: Block) -> str:
        rows = np.flatnonzero(family.is_unbounded(block.predictor(beta)))
        return block.rows.name(block.start + rows[0]) if rows.size else ""

    if row := likelihood.design.total(first, merge=max):
        raise DataError(
            f"The likelihood has no maximum: the model can fit {row} exactly with an infinite "
            "precision, as in a level with one row or one value. Merge or drop such levels, or "
            "simplify the part after the bar."
        )


def _peaks(
    likelihood: Likelihood, control: Control, given: Array | None, check_rank: bool
) -> list[Solution]:
    family = likelihood.family
    assert isinstance(family, Composite)
    starts = [] if given is None else _valid(likelihood, [given], GIVEN_START)
    if not starts or family.has_several_peaks:
        if warm := _valid(likelihood, _from_sample(likelihood), WARM_START):
            starts += warm
        else:
            guessed = guesses(likelihood, check_rank)
            starts += _valid(likelihood, guessed, "start at guesses", family.has_several_peaks)
    elif check_rank:
        _information(likelihood.design, family, check_rank)
    if not starts:
        raise GLMError(
            f"rglm found no coefficients at which the {family.name} likelihood is defined. "
            "Give some with start=, add an intercept, or choose another link."
        )
    return _with_peaks_from([], starts, likelihood, control)


def _with_peaks_from(
    known: list[Solution],
    starts: list[tuple[Iterate, str]],
    likelihood: Likelihood,
    control: Control,
) -> list[Solution]:
    """Those that are known, and any others to which the starts lead."""
    peaks = list(known)
    for start, name in starts:
        peak = _climb(likelihood, control, start, name)
        same = [x for x in peaks if _distance(x, peak) < SAME_PEAK and x.converged]
        if not any(x.deviance < peak.deviance + SAME_HEIGHT for x in same):
            is_hopeless = any(x.deviance < peak.deviance - SAME_PEAK for x in peaks)
            peaks.append(peak if is_hopeless else _settled(likelihood, control, peak))
    return peaks


def _valid(
    likelihood: Likelihood, starts: list[Array], name: str, every: bool = True
) -> list[tuple[Iterate, str]]:
    """Those at which the likelihood is defined, or only the first of them."""
    iterates = (likelihood.at(beta) for beta in starts)
    valid = ((x, name) for x in iterates if not math.isnan(x.deviance))
    return list(valid if every else islice(valid, 1))


def _from_sample(likelihood: Likelihood) -> list[Array]:
    """A sample's peaks, if its highest is finite. The design then has full rank too."""
    design = likelihood.design
    sample = design.sample(max(LEAST_ROWS, ROWS_PER_COEFFICIENT * design.width))
    if sample is None:
        return []
    try:
        peaks = _peaks(replace(likelihood, design=sample), ROUGH, None, check_rank=True)
    except IllConditioned, GLMError:
        return []
    finite = [x for x in peaks if x.converged and not x.separation]
    is_healthy = finite and min(x.deviance for x in finite) == min(x.deviance for x in peaks)
    return [x.beta for x in finite] if is_healthy else []


def _information(design: Design, family: Composite, check_rank: bool) -> Information:
    """X′WX for the weights of the guesses, which also shows whether the design has full rank."""
    information = Information(
        design.gram(lambda block: block.weighted(block.diagonal(family.guess(block.y)[1])))
    )
    if check_rank and not information.well_conditioned:
        raise IllConditioned
    return information


def guesses(likelihood: Likelihood, check_rank: bool) -> list[Array]:
    """For each of the family's starts, the coefficients that come nearest to its predictors."""
    design, family = likelihood.design, likelihood.family
    assert isinstance(family, Composite)
    information = _information(design, family, check_rank)

    def nearest(shifts: list[Shift]) -> list[Array]:
        def right_sides(block: Block) -> list[Array]:
            eta, weights = family.guess(block.y)
            offset, weights = 0 if block.offset is None else block.offset, block.weighted(weights)
            targets = (x.scale[:, None] * eta + x.shift[:, None] - offset for x in shifts)
            return [block.transposed(weights * target) for target in targets]

        return list(map(information.solve, design.total(right_sides)))

    (first,) = nearest([Shift.by(*np.zeros(family.outputs))])

    def moments(block: Block) -> tuple[Array, float]:
        values = family.moments(block.y, block.predictor(first))
        return block.weighted_sum(values.astype(float)), block.prior.sum()

    return nearest(family.starts(np.divide(*design.total(moments))))


def _climb(likelihood: Likelihood, control: Control, start: Iterate, name: str) -> Solution:
    """Halved steps on the family's own weights, and then if those are slow, on the observed."""
    rule, is_newton = LookaheadRule(likelihood, control), likelihood.family.canonical
    route: tuple[str, ...] = (name, "damped Newton" if is_newton else "damped Fisher scoring")
    run = Run(rule, start, start, 1, converged=True)
    if not rule.is_close(start):
        maxit = control.maxit if is_newton else min(control.maxit, NEARBY_MAXIT)
        run = irls(rule, start, maxit, damped=True)
    if not (run.converged or is_newton or run.iterations == control.maxit):
        newton = damped_newton(rule, run.iterate.beta, control.maxit - run.iterations)
        run = newton._replace(iterations=run.iterations + newton.iterations)
        route += ("damped Newton",)
    return solution_of(likelihood, run, route)


def _distance(a: Solution, b: Solution) -> float:
    gap = a.beta - b.beta
    return abs(float(gap @ (a.for_errors.information.stored @ gap))) + abs(a.deviance - b.deviance)


def _settled(likelihood: Likelihood, control: Control, peak: Solution) -> Solution:
    """The same peak, or if some η still moves, the limit that it moves to."""
    design = likelihood.design
    assert isinstance(likelihood.family, Composite)
    is_cut_short = peak.iterations >= control.maxit and control.maxit < Control.maxit
    if not likelihood.family.limits or is_cut_short:
        return peak
    if likelihood.largest_eta_change(peak.last) < MOVING:
        return peak
    weight = design.total(lambda block: block.prior.sum()) / design.count
    rule = DecrementRule(likelihood, replace(control, trace=False), FLAT * weight)
    run = irls(rule, likelihood.at(peak.last.beta), Control.maxit, damped=True)
    last = likelihood.at(run.iterate.beta)
    if not np.isfinite(last.information.matrix).all():
        return peak
    least = min(
        TAIL * design.count * max(last.newton_decrement, FLAT * weight), FLAT_AT_MOST * weight
    )
    return Solution(
        last.beta,
        last.deviance,
        last,
        last,
        peak.iterations + run.iterations,
        peak.converged or run.converged,
        (*peak.route, "search for limits"),
        separation=flat_directions(design, last.information.matrix, last.beta, least),
    )


def flat_directions(
    design: Design, information: Array, beta: Array, least: float
) -> Separation | None:
    """Those that move η by 1 with less than this curvature."""
    gram = design.gram(lambda block: None) / design.count
    scale = np.sqrt(gram.diagonal())
    units = np.outer(scale, scale)
    curvatures, directions = linalg.eigh(information / units, gram / units)
    flat = directions[:, np.abs(curvatures) < least]
    if not flat.size:
        return None
    # η has come a long way along them. In β an intercept could hide that, beside a column's origin.
    travelled = flat @ (flat.T @ (gram @ beta / scale))
    flat = np.linalg.qr(flat).Q
    flat[np.linalg.norm(flat, axis=1) < NO_SHARE] = 0
    span = np.linalg.qr(flat).Q
    direction = span @ (span.T @ travelled)
    return Separation(span, scale, direction / np.linalg.norm(direction) / scale)
