"""A mixed model with fewer random terms, or with none, on the same rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
lazy from scipy.optimize import minimize_scalar

from rglm.design.block import Block
from rglm.engine.estimate import Estimate
from rglm.engine.mixed.linear import Linear
from rglm.engine.mixed.rows import MixedDesign
from rglm.formula.reading import read_formula
from rglm.models.fitted import Fitted
from rglm.models.groupings import groupings_of


def with_random_terms(fit: Fitted, terms: Sequence[str]) -> tuple[int, float, bool]:
    """The number of parameters, the criterion by the fit's own method, and whether it converged."""
    model, recipe = fit.model, fit.recipe
    assert fit.mixed and model.random
    others = fit.n_parameters - fit.mixed.count
    if terms:
        random = read_formula("~" + " + ".join(terms)).random
        known = recipe.formula.positions, recipe.variables, recipe.combinations
        found = replace(
            model, random=model.random._replace(groupings=groupings_of(random, *known))
        ).fit()
        assert found.mixed
        return others + found.mixed.count, found.deviance, found.converged or bool(found.separation)
    plain = model.plain().fit()
    if not model.random.reml:
        return others, least_deviance(plain), True
    restricted = Linear.of(MixedDesign(plain.design, model.random.groupings), plain, reml=True)
    return others, restricted.at(np.zeros(fit.mixed.count)).value, True


def least_deviance(found: Estimate) -> float:
    """−2ℓ, with any dispersion at its maximum. A GLM's own likelihood has only a rough one."""
    design, family = found.design, found.family
    if found.mixed:
        return found.deviance
    beta = found.beta.reshape(design.shape)

    def at(log_dispersion: float) -> float:
        def of_block(block: Block) -> float:
            eta, trials = block.predictor(beta), block.floats(block.rows.trials)
            each = family.log_likelihood(
                block.y, eta, block.prior, math.exp(log_dispersion), trials
            )
            return each.sum()

        return -2 * float(design.total(of_block))

    if not family.estimates_dispersion:
        return at(0.0)
    size = family.likelihood_size(design.count, design.total(lambda block: block.prior.sum()))
    rough = math.log(found.deviance / size)
    return float(minimize_scalar(at, (rough - 0.01, rough)).fun)
