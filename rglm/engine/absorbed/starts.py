"""Where a fit with absorbed factors starts."""

import math
from functools import partial

import numpy as np

from rglm.arrays import TINY, Array
from rglm.design.block import Block
from rglm.engine.absorbed.columns import AbsorbingBlock, AbsorbingDesign
from rglm.engine.absorbed.likelihood import AbsorbingInformation, AbsorbingLikelihood
from rglm.engine.likelihood import Iterate
from rglm.engine.starts import mean_start
from rglm.families import Distribution


def first_iterate(
    likelihood: AbsorbingLikelihood, beta: Array | None, slopes: Array | None
) -> Iterate:
    """The first that is valid of an earlier β, the user's slopes, the responses and their mean."""
    design, family = likelihood.design, likelihood.family
    if beta is not None and not math.isnan((first := likelihood.at(beta)).deviance):
        return first
    if family.attains_bounds:
        starting = partial(_halfway, family, _group_means(design))
        first = likelihood.from_predictors(starting, with_score=True)
    else:
        first = likelihood.from_means()
    if math.isnan(first.deviance):
        return mean_start(likelihood)
    if slopes is None:
        return first
    assert isinstance(first.information, AbsorbingInformation)
    own, effects = np.split(first.step, [design.width])
    effects = effects + first.information.centres @ (own - slopes)
    return first_iterate(likelihood, np.append(slopes, effects), None)


def _group_means(design: AbsorbingDesign) -> Array:
    """The mean response in each level of the largest factor."""

    def sums(block: Block) -> Array:
        assert isinstance(block, AbsorbingBlock)
        both = block.weighted(block.y), block.weights
        return np.array([np.bincount(block.codes[0], x, block.levels.sizes[0]) for x in both])

    responses, weights = design.total(sums)
    return responses / (weights + TINY)


def _halfway(family: Distribution, means: Array, block: Block) -> Array:
    """η between each response and its group's mean. Unlike R's start, that is free of units."""
    assert isinstance(block, AbsorbingBlock)
    return family.eta_at_mean((block.y + means[block.codes[0]]) / 2)
