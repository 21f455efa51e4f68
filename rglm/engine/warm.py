"""On large data, start from a fit to a sample.

If that fit is finite and of full rank, so is the whole one, so the sample also decides both.
"""

import math
from dataclasses import replace

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.engine import separation
from rglm.engine.information import Information
from rglm.engine.likelihood import Iterate, Likelihood
from rglm.engine.maximum import maximise
from rglm.engine.separation import Separation
from rglm.engine.starts import IllConditioned, Start, cold_start, mean_start
from rglm.engine.stopping import ROUGH
from rglm.errors import GLMError

LEAST_ROWS = 2000  # a pass over a smaller sample costs no less, since calls outweigh arithmetic
LEAST_ROWS_PER_COEFFICIENT = 20  # the fit to a smaller sample is too rough to save a pass
# The fit to an eighth of the rows has λ² near 7pφ. With less than this times pφ, all is as usual.
ORDINARY_DECREMENT = 30
# A step on a sample's information contracts λ² by about its coefficients per row. Below this,
# that is as good as a step on the information of all rows.
REUSABLE_CONTRACTION = 0.005
# Below this, two such steps arrive. Otherwise the second is Newton's, unless X′WX is costly.
TWICE_REUSABLE = 0.0002
COSTLY_COLUMNS = 12  # dense ones. With so many, X′WX costs more than the rest of a pass.
WARM_START = "warm start"


def warm_start(likelihood: Likelihood) -> Start | None:
    """A start from a sample, which itself starts from a smaller one. None if that is no help."""
    design, family = likelihood.design, likelihood.family
    coefficients = math.prod(design.shape)
    least = max(LEAST_ROWS, LEAST_ROWS_PER_COEFFICIENT * coefficients)
    sample = design.sample(least)
    if sample is None:
        return None
    if family.linear:  # one step is exact from any start, so the smaller sample will do
        sample = sample.sample(least) or sample
    on_sample = replace(likelihood, design=sample)
    try:
        start = warm_start(on_sample) or cold_start(on_sample, None, True)
        if _one_step_is_enough(start):
            beta, information = start.iterate.beta + start.iterate.step, start.iterate.information
        else:
            solution = maximise(on_sample, start, ROUGH)
            beta, information = solution.beta, solution.for_errors.information
            if solution.separation and separation.can_separate(family):
                return _separated_start(likelihood, beta, solution.separation)
            if not solution.converged or solution.on_boundary or solution.separation:
                return None
    except IllConditioned, GLMError:
        return None

    # Under unit weights one X′WX serves every pass. Where rows must be read, it costs little.
    saves_time = design.in_memory and not family.unit_weights
    contraction = coefficients / sample.count
    if saves_time and contraction < REUSABLE_CONTRACTION:
        iterate = _on_sample_information(likelihood, on_sample, beta, information)
        is_costly = len(design.layout.dense) * design.outputs >= COSTLY_COLUMNS
        if contraction > TWICE_REUSABLE and not is_costly:
            contraction = 1.0
    else:
        iterate, contraction = likelihood.at(beta), 1.0
    if math.isnan(iterate.deviance):
        return None
    return Start(iterate, (WARM_START,), separation_is_known=True, contraction=contraction)


def _on_sample_information(
    likelihood: Likelihood, on_sample: Likelihood, beta: Array, information: Information
) -> Iterate:
    """A pass with no X′WX, whose step uses the sample's information halfway along that step.

    The weights change along a step, most where events are few. Those at its midpoint allow for
    that, which makes the step better than Newton's for the price of one pass over the sample.
    """
    scale = _effective_rows(likelihood.design) / _effective_rows(on_sample.design)
    first = likelihood.at(beta, information.scaled(scale))
    halfway = on_sample.at(beta + first.step / 2)
    if math.isnan(first.deviance + halfway.deviance):
        return first
    better = halfway.information.scaled(scale)
    return likelihood.with_step(beta, first.deviance, first.dispersion, first.score, better, False)


def _one_step_is_enough(start: Start) -> bool:
    """Whether one step from a smaller sample's fit leaves less error than the sample has anyway."""
    if not start.separation_is_known or start.separation:
        return False
    iterate = start.iterate
    return iterate.newton_decrement < ORDINARY_DECREMENT * len(iterate.beta) * iterate.dispersion


def _separated_start(likelihood: Likelihood, beta: Array, in_sample: Separation) -> Start | None:
    """If all rows are separated too, start far enough along the direction to be nearly done."""
    design, family = likelihood.design, likelihood.family
    found = separation.narrow(design, separation.observed_classes(family), in_sample)
    if not found:
        return None
    dimension, sample_dimension = found.span.shape[1], in_sample.span.shape[1]
    if dimension < sample_dimension or sample_dimension == len(beta):
        beta = mean_start(likelihood).beta  # the sample's estimate is wild in other directions
    iterate = likelihood.at(separation.far_along(design, family, beta, found.direction))
    if math.isnan(iterate.deviance):
        return None
    route = (WARM_START, "search for separation")
    return Start(iterate, route, separation_is_known=True, separation=found)


def _effective_rows(design: Design) -> float:
    """The number of rows, where one that a sample kept for being rare counts for its share."""
    share = getattr(design.source, "share", None)
    return design.count if share is None else float(share.sum())
