"""The search for the least criterion of an additive model.

Most of it takes no pass: it is done on the quadratic that one pass gives (Gu, 1992). The exact
criterion then needs only a few steps.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.engine.descent import Minimum, Point, descend, minimise, with_zeros
from rglm.engine.information import Information
from rglm.engine.mixed.response import Response
from rglm.engine.smooth.criterion import Exact, Quadratic, Working
from rglm.engine.stopping import Control
from rglm.errors import GLMError
from rglm.families import Distribution

ROUGH, ROUGH_STEPS = 1e-3, 30  # a promised fall, and the steps, for a start
MAX_REWEIGHTINGS = 8  # of the start
SETTLED = 1.0  # a step's squared length in standard errors, after which the weights hardly move
CANCELS = 1e-4  # a share of a sum of squares: with less left, its quadratic is taken afresh
SHRINKINGS = 8  # of θ, each to a quarter, until the criterion is defined
MANY_ROWS = 20_000  # from here the weights move too little to change the Hessian
UNCHECKED = 1e-3  # a promised fall. Such a step leaves an error near its square.
MAX_SCANNED = 400  # coefficients. With more, other minima are not looked for.
SCAN = 10  # values of each θ at which to look
WITHIN_REACH = 2.0  # in the criterion: a dip that is no higher may yet be the lowest
SAME_DIP = 0.1  # a squared distance in standard errors
GAIN = 1e-6


def lowest(
    design: Design, family: Distribution, working: Working, extras: Array, control: Control
) -> Minimum:
    """From a criterion about the fit with no penalised columns. `extras` has any log theta."""
    first = working
    working, point = _reweighted(design, Response.at(family, extras), working)
    if family.linear:
        return _among_rivals(working, point, control)
    exact = Exact(design, family, first)
    if design.count >= MANY_ROWS and not extras.size:
        best = _among_rivals(working, point, replace(control, trace=False))
        if finished := _corrected(exact, best):
            return finished
    for shrinking in range(SHRINKINGS):
        near = (
            point
            if not shrinking
            else point._replace(state=point.state._replace(quadratic=first.quadratic))
        )
        start = exact.at(np.append(point.x / 4**shrinking, extras), near, ROUGH)
        if not math.isnan(start.value):
            return _among_rivals(exact, start, control)
    raise beyond_range(family)


def beyond_range(family: Distribution) -> GLMError:
    """Laplace's approximation needs a mode that is inside the range of the means."""
    return GLMError(
        f"Under the {family.link.name} link, the smooths take some means to the end of their "
        "range. Choose another link, or plain terms."
    )


def _reweighted(design: Design, response: Response, working: Working) -> tuple[Working, Point]:
    """Choose θ for the working response, and take the next at the mode, while that helps."""
    theta, own = _starts(working, 0.5), working.penalties.penalised
    for turns_left in range(MAX_REWEIGHTINGS, -1, -1):
        before = working.quadratic
        # Far from the mode, a quadratic of the deviance itself can fall below zero.
        rough = replace(working, quadratic=before._replace(deviance=before.pearson))
        point = rough.at(theta)
        if math.isnan(point.value):
            raise GLMError("The model fits every response exactly, so no smoothness can be chosen.")
        point = descend(rough, point, None, ROUGH, ROUGH_STEPS)[0]
        mode, theta = point.state, point.x
        if response.family.linear:
            is_settled = mode.penalised > CANCELS * before.deviance
        else:
            change = mode.beta - before.beta
            is_settled = change @ before.gram @ change < SETTLED * mode.dispersion
        if is_settled or not turns_left:
            break
        after = Quadratic.at(design, response, mode.beta, observed=False)
        old = before.deviance + np.sum((before.beta / mode.scales)[own] ** 2)
        if not after.deviance + mode.c[own] @ mode.c[own] <= old:
            break  # the step overshot, and the exact criterion shortens such steps
        working = replace(working, quadratic=after)
    settled = working.at(theta)
    return working, point if math.isnan(settled.value) else settled


def _starts(working: Working, share: float) -> Array:
    """The θ that would leave about this share of each smooth's coefficients free."""
    halfway = working.penalties.halfway(working.quadratic.gram.diagonal())
    return np.array([x[int(share * (len(x) - 1))] if x.size else 1.0 for x in halfway])


def _corrected(exact: Exact, best: Minimum) -> Minimum | None:
    """With many rows, the exact minimum is one short step from that of the working criterion."""
    point = exact.at(best.point.x, best.point, ROUGH)
    step = -Information(best.hessian).solve(point.gradient) * (point.x != 0)
    promised = -step @ point.gradient / 2
    if not (best.converged and promised < UNCHECKED):
        return None
    last = exact.about(point).at(point.x + step)
    return best._replace(point=last._replace(value=point.value - promised))


def _among_rivals(criterion: Working | Exact, start: Point, control: Control) -> Minimum:
    """A smooth can have one minimum as a line and another as a curve, so look for others."""
    best, count = minimise(criterion, start, control), len(start.state.slopes)
    if len(start.state.c) <= MAX_SCANNED:
        working = criterion if isinstance(criterion, Working) else criterion.about(best.point)
        for theta in _rivals(working, best):
            start = criterion.at(np.append(theta, best.point.x[count:]), best.point, ROUGH)
            if not math.isnan(start.value):
                rival = minimise(criterion, start, replace(control, trace=False))
                if rival.converged and rival.point.value < best.point.value - GAIN:
                    best = rival
    return best._replace(point=with_zeros(criterion, best, slice(count)))


def _rivals(working: Working, best: Minimum) -> Iterator[Array]:
    """Other low minima of the working criterion: from near lines, and from dips along each θ."""
    count = len(best.point.state.slopes)
    theta, hessian = np.abs(best.point.x[:count]), best.hessian[:count, :count]
    found, least = [theta], working.value(working.mode(theta, working.quadratic))[0]
    starts = [_starts(working, 0.0), *(x for j in range(count) for x in _dips(working, theta, j))]
    for point in map(working.at, starts if count else []):
        if not math.isnan(point.value):
            point = descend(working, point, None, ROUGH, ROUGH_STEPS)[0]
            gaps = np.abs(point.x) - found
            is_new = (
                np.einsum("ij,jk,ik->i", gaps, np.diag(hessian.diagonal()), gaps) > SAME_DIP
            ).all()
            if is_new and point.value < least + WITHIN_REACH / 4:
                found.append(np.abs(point.x))
                yield point.x


def _dips(working: Working, theta: Array, j: int) -> list[Array]:
    """The points along one θ that are lower than their neighbours, but for the point itself."""
    quadratic = working.quadratic
    halfway = working.penalties.halfway(quadratic.gram.diagonal())[j]
    if not halfway.size:
        return []
    grid = np.geomspace(halfway[0], 4 * halfway[-1], SCAN - 1)
    grid = np.sort([theta[j], *grid, *[0.0] * bool(theta[j] > halfway[0] / 100)])
    places = [np.where(np.arange(len(theta)) == j, x, theta) for x in grid]
    values = np.array([working.value(working.mode(x, quadratic))[0] for x in places])
    padded, here = np.r_[np.inf, values, np.inf], int(np.searchsorted(grid, theta[j]))
    is_dip = (values < padded[:-2]) & (values < padded[2:]) & (values < values[here] + WITHIN_REACH)
    return [x for i, x in enumerate(places) if is_dip[i] and i != here]
