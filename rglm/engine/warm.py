"""On large data, start from a fit to a sample.

If that fit is finite and of full rank, so is the whole one, so the sample also decides both.
"""

import math
from dataclasses import replace

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.engine import separation
from rglm.engine.ascent import ascend
from rglm.engine.likelihood import Likelihood
from rglm.engine.separation import Separation
from rglm.engine.starts import IllConditioned, Start, cold_start, mean_start
from rglm.engine.stopping import ROUGH
from rglm.errors import GLMError

CLOSE = 0.002  # with fewer coefficients per row than this, a sample's information can be reused


def warm_start(likelihood: Likelihood, reuse: bool = True) -> Start | None:
    """A start from a sample, which itself starts from a smaller one. None if that is no help."""
    design, size = likelihood.design, math.prod(likelihood.design.shape)
    sample = design.sample(max(2000, 20 * size))
    if sample is None:
        return None
    smaller = replace(likelihood, design=sample)
    try:
        start = warm_start(smaller, reuse=False) or cold_start(smaller, None, check=True)
        point = start.point
        if (
            start.decided
            and not start.separation
            and point.newton_decrement < 30 * size * point.dispersion
        ):
            beta = point.beta + point.step  # one step leaves less error than the sample has anyway
        else:
            summit = ascend(smaller, start, ROUGH)
            beta, point = summit.beta, summit.solved
            if summit.separation and separation.can_separate(likelihood.family):
                return _separated(likelihood, beta, summit.separation)
            if not summit.converged or summit.on_boundary or summit.separation:
                return None
    except (IllConditioned, GLMError):
        return None

    rate, information = size / sample.count, None
    if reuse and design.in_memory and rate < CLOSE and not likelihood.family.linear:
        information = point.information.scaled(_size(design) / _size(sample))
    point = likelihood.at(beta, information)
    return (
        Start(point, True, None, rate if information else 1) if point.deviance < math.inf else None
    )


def _separated(likelihood: Likelihood, beta: Array, in_sample: Separation) -> Start | None:
    """If all rows are separated too, start far enough along the direction to be nearly done."""
    design, family = likelihood.design, likelihood.family
    found = separation.narrow(design, separation.observed_classes(family), in_sample)
    if not found:
        return None
    if not found.span.shape[1] == in_sample.span.shape[1] < len(beta):
        beta = mean_start(likelihood).beta  # the sample's estimate is wild in other directions
    point = likelihood.at(separation.far_along(design, family, beta, found.direction))
    return Start(point, True, found) if point.deviance < math.inf else None


def _size(design: Design) -> float:
    share = getattr(design.source, "share", None)
    return design.count if share is None else float(share.sum())
