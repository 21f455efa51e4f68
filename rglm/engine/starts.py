"""Where an iteration starts when there is no sample to start from."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.information import Information
from rglm.engine.likelihood import Iterate, Likelihood
from rglm.engine.separation import Separation
from rglm.errors import GLMError
from rglm.families import Family


class Start(NamedTuple):
    point: Iterate
    decided: bool = False  # whether it is already known which estimates are infinite
    separation: Separation | None = None
    rate: float = 1.0  # how much its first step should cut the gain


class IllConditioned(Exception):
    """X′WX is singular, or too nearly so to be trusted."""


def cold_start(likelihood: Likelihood, given: Array | None, check: bool) -> Start:
    """The first that is valid of the given coefficients, R's start and the mean response.

    The first X′WX doubles as the test of rank, so a healthy design pays nothing for that.
    """
    point = None if given is None else likelihood.at(given)
    if point is None or math.isnan(point.deviance):
        point = likelihood.from_means()
    valid = not math.isnan(point.deviance)  # it is not for zeros under a Gaussian log link
    information = (
        point.information if valid else Information(likelihood.design.gram(lambda block: None))
    )
    if check and not information.well_conditioned:
        raise IllConditioned
    return Start(point if valid else mean_start(likelihood))


def mean_response(design: Design, family: Family) -> Any:
    """The weighted mean of the response; for several classes, each one's share."""

    def sums(block: Block) -> tuple[Any, float]:
        return block.total(family.as_mean(block.y)), block.prior.sum()

    total, weight = design.total(sums)
    return total / weight


def mean_start(likelihood: Likelihood) -> Iterate:
    """The coefficients that come closest to giving every row the mean response."""
    design, family = likelihood.design, likelihood.family
    mean = mean_response(design, family)
    with np.errstate(all="ignore"):
        eta, (low, high) = family.link.link(mean), family.eta_range
        if not np.all((low < eta) & (eta < high)):  # such as when all responses are zero
            size = design.total(lambda block: np.abs(block.y).max(initial=0), max)
            mean = np.clip(mean, 0.01 * (size or 1), 0.99 * family.bounds[1])
    point = likelihood.at(likelihood.from_means(mean).step)
    if np.isnan(point.deviance) and design.expansion.intercept and design.outputs == 1:
        # An offset has pushed some rows out of range: let the intercept allow for the worst.
        for sign in (1, -1):
            worst = sign * design.total(partial(_greatest_offset, sign), max)
            beta = np.zeros(design.width)
            beta[0] = family.link.link(mean) - worst
            if not np.isnan((point := likelihood.at(design.basis.working(beta))).deviance):
                break
    if np.isnan(point.deviance):
        raise GLMError(
            f"rglm found no coefficients that keep every mean within the range of the "
            f"{family.name} family under the {family.link.name} link. Give some with start=, "
            "add an intercept, or choose another link."
        )
    return point


def _greatest_offset(sign: int, block: Block) -> float:
    return 0.0 if block.offset is None else np.max(sign * block.offset, initial=-np.inf)
