"""Where the search for the least of Laplace's criterion starts, and which of its ends is kept."""

import math

import numpy as np

from rglm.arrays import Array
from rglm.engine.descent import STEPS_PER_HESSIAN, Minimum, Point, descend, minimise
from rglm.engine.estimate import Estimate
from rglm.engine.likelihood import Likelihood
from rglm.engine.mixed.laplace import Laplace, sums_by_cell
from rglm.engine.mixed.response import Response
from rglm.engine.peaks import guesses
from rglm.engine.stopping import Control
from rglm.errors import GLMError
from rglm.families.composite import Composite

LARGEST_SD = 2.0  # to start from, on the scale of a logarithm or of a logit
FIRST_TOLERANCE = 0.1  # for the first modes, which only start the search
SHRINKINGS = 12  # of the starting Λ, each to a quarter, until every mean is valid
ROUGHLY_THERE = 0.02  # a promised fall in −2ℓ, at which starts are compared
WITHIN_REACH = 0.5  # in −2ℓ: a start that is left no further behind may yet be the best
SAME_PEAK = 4.0  # two points whose distance in squared standard errors is less


def starts(laplace: Laplace, plain: Estimate) -> list[Point]:
    """The plain fit, and for several predictors the guesses from which that began.

    Without random effects such a fit is often at a limit, such as a theta of zero, that it would
    leave with them. There it has no slope to follow, so it makes no start.
    """
    family, betas = laplace.family, [plain.beta]
    if isinstance(family, Composite) and (plain.separation or family.has_several_peaks):
        betas = betas * (not plain.separation) + guesses(Likelihood(plain.design, family), False)
    extras = _extras(laplace, plain)
    if points := [point for beta in betas if (point := _valid_start(laplace, beta, extras))]:
        return points
    raise GLMError(
        f"Under the {family.link.name} link, the random effects take some means beyond their "
        "range however small their variance is. Choose a link that has no boundary, such as "
        f"{'logit' if family.mean_is_probability else 'log'}."
    )


def lowest(laplace: Laplace, points: list[Point], control: Control) -> Minimum:
    """The least minimum to which these lead. One that is proven beats any that is not."""
    if len(points) > 1:
        steps = min(STEPS_PER_HESSIAN, control.maxit)
        points = [descend(laplace, x, None, ROUGHLY_THERE, steps)[0] for x in points]
    first, *others = sorted(points, key=lambda point: point.value)
    best = minimise(laplace, first, control)
    for point in others:
        gap = point.x - best.point.x
        is_rival = point.value < best.point.value + WITHIN_REACH or not best.converged
        if is_rival and gap @ best.hessian @ gap > SAME_PEAK:
            rival = minimise(laplace, point, control)
            best = min(best, rival, key=lambda x: (not x.converged, x.point.value))
    return best


def _extras(laplace: Laplace, plain: Estimate) -> Array:
    family = laplace.family
    if family.estimates_theta:  # the random effects will explain some of the variance
        return np.log([2 * plain.family.arguments()["theta"]])
    if not family.estimates_dispersion:
        return np.zeros(0)
    weight = plain.design.total(lambda block: block.prior.sum())
    return np.log([plain.deviance / family.likelihood_size(plain.design.count, weight)])


def _valid_start(laplace: Laplace, beta: Array, extras: Array) -> Point | None:
    structure, family = laplace.mixed.structure, laplace.family
    none = np.zeros((sum(structure.widths), structure.cells))
    rows = laplace.rows_at(Response.at(family, extras), beta, none)
    _, scores, cross = rows.total(sums_by_cell)
    theta = laplace.covariances.start(structure, cross, structure.collect(scores))
    if family.link.ratio or family.mean_is_probability:
        theta = np.fmin(theta, LARGEST_SD)
    for _ in range(SHRINKINGS):
        point = laplace.at(np.concatenate([beta, extras, theta]), None, FIRST_TOLERANCE)
        if not math.isnan(point.value):
            return point
        theta = theta / 4
    return None
