"""Optima on the edge of the valid means, as when a log-binomial model fits a risk of 1.

A barrier adds τ·log(distance to the edge) to each row's likelihood. The ordinary iteration then
follows the optimum as τ falls to zero.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.engine.irls import Path, irls
from rglm.engine.likelihood import Iterate, Likelihood
from rglm.engine.stopping import Control, Rule
from rglm.families import Family

STRENGTHS = 10.0 ** -np.arange(2, 10)


def nears_boundary(likelihood: Likelihood, point: Iterate) -> bool:
    """Whether the next step still changes some row's distance to the edge appreciably."""
    family = likelihood.family

    def relative(block: Block) -> float:
        room = _room(block, family, point.beta)
        return np.max(np.abs(block.times(point.step)) / np.maximum(room, 0), initial=0)

    return not likelihood.design.total(relative, np.maximum) < 1e-3


def follow_barrier(likelihood: Likelihood, start: Iterate, control: Control) -> tuple[Path, bool]:
    """The optimum over valid means, under the last barrier, and whether it lies on the edge."""
    family, quiet = likelihood.family, replace(control, trace=False)
    beta, information, iterations, rooms = start.beta, None, 0, []
    for tau in STRENGTHS * start.dispersion:
        inside = replace(likelihood, observed=True, barrier=tau)
        # The previous information makes the first step the tangent to the path of optima.
        rule = Rule(inside, quiet, tau / 100)
        path = irls(inside, inside.at(beta, information), rule, control.maxit)
        point, iterations = inside.at(path.point.beta), iterations + path.iterations
        beta, information = point.beta, point.information
        rooms.append(likelihood.design.total(partial(_least_room, family, beta), min))
    return Path(point, point, iterations, path.converged), rooms[-1] < 0.8 * rooms[-2]


def _least_room(family: Family, beta: Array, block: Block) -> float:
    return _room(block, family, beta).min(initial=np.inf)


def _room(block: Block, family: Family, beta: Array) -> Array:
    eta, (low, high) = block.predictor(beta), family.eta_range
    return np.minimum(eta - low, high - eta)
