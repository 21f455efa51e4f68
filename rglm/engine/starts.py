"""Where an iteration starts when there is no sample to start from."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.information import Information
from rglm.engine.likelihood import Iterate, Likelihood
from rglm.engine.separation import Separation
from rglm.errors import GLMError
from rglm.families import Distribution

INSIDE = 0.01  # a mean response that is on a bound moves inside by this share of its scale
GIVEN_START = "given start"


class Start(NamedTuple):
    """The first iterate, and what was learned in finding it.

    Attributes:
        iterate: The first iterate.
        route: The names of what was done to find it.
        separation_is_known: Whether a sample has settled which estimates are infinite.
        separation: If so, the directions in which they are, if any.
        contraction: The factor by which the first step should cut the Newton decrement.
    """

    iterate: Iterate
    route: tuple[str, ...]
    separation_is_known: bool = False
    separation: Separation | None = None
    contraction: float = 1.0


class IllConditioned(Exception):
    """X′WX is singular, or too nearly so to be trusted."""


def cold_start(likelihood: Likelihood, given: Array | None, check_rank: bool) -> Start:
    """The first that is valid of the given coefficients, R's start and the mean response.

    The first X′WX doubles as the test of rank, so a healthy design pays nothing for that.
    """
    iterate, name = None if given is None else likelihood.at(given), GIVEN_START
    if iterate is None or math.isnan(iterate.deviance):
        iterate, name = likelihood.from_means(), "start at the responses"
    if not math.isnan(iterate.deviance):
        if check_rank and not iterate.information.well_conditioned:
            raise IllConditioned
        return Start(iterate, (name,))

    # R's start is not valid for zeros under a Gaussian log link, for one.
    if check_rank and not Information(likelihood.design.gram(lambda block: None)).well_conditioned:
        raise IllConditioned
    return Start(mean_start(likelihood), ("start at the mean",))


def mean_response(design: Design, family: Distribution) -> Array:
    """The mean of the response under the prior weights; for several classes, each one's share."""

    def sums(block: Block) -> tuple[Array, float]:
        return block.weighted_sum(family.as_mean(block.y)), block.prior.sum()

    response_sum, weight_sum = design.total(sums)
    return response_sum / weight_sum


def mean_start(likelihood: Likelihood) -> Iterate:
    """Valid coefficients that come close to giving every row the mean response."""
    family = likelihood.family
    for beta in _near_mean(likelihood, _valid_mean(likelihood.design, family)):
        iterate = likelihood.at(beta)
        if not math.isnan(iterate.deviance):
            return iterate
    raise GLMError(
        f"rglm found no coefficients that keep every mean within the range of the "
        f"{family.name} family under the {family.link.name} link. Give some with start=, "
        "add an intercept, or choose another link."
    )


@np.errstate(all="ignore")
def _valid_mean(design: Design, family: Distribution) -> Array:
    """The mean response, moved inside its range if need be, as when all responses are zero."""
    mean = mean_response(design, family)
    eta, (low, high) = family.link.link(mean), family.eta_range
    if np.all((low < eta) & (eta < high)):
        return mean
    largest = design.total(lambda block: np.abs(block.y).max(initial=0), max)
    return np.clip(mean, INSIDE * (largest or 1), (1 - INSIDE) * family.bounds[1])


def _near_mean(likelihood: Likelihood, mean: Array) -> Iterator[Array]:
    """Coefficients to try: the least-squares fit to the mean's η, then an intercept alone."""
    yield likelihood.from_means(mean).step

    # An offset has pushed some rows out of range. Give the mean to the row with the greatest
    # offset, which leaves all others below it, or else to the row with the least.
    design = likelihood.design
    if design.expansion.intercept and design.outputs == 1:
        for sign in (1, -1):
            beta = np.zeros(design.width)
            beta[0] = likelihood.family.link.link(mean) - _extreme_offset(design, sign)
            yield design.basis.coordinates(beta)


def _extreme_offset(design: Design, sign: int) -> float:
    """The greatest offset for a sign of 1, and the least for −1."""

    def greatest(block: Block) -> float:
        return 0.0 if block.offset is None else np.max(sign * block.offset, initial=-np.inf)

    return sign * design.total(greatest, max)
