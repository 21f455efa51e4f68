"""Optima on the edge of the valid means, as when a log-binomial model fits a risk of 1.

Moving the responses that lie on a bound inwards by τ adds τ·log(distance to the edge) to the
likelihood. That is a barrier, so the ordinary iteration can follow the optimum as τ falls to zero.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.engine.irls import Path, irls
from rglm.engine.likelihood import Likelihood, Point
from rglm.engine.starts import mean_response
from rglm.engine.stopping import Control, Rule
from rglm.families import Family

INSETS = 10.0 ** -np.arange(2, 10)


def has_boundary(family: Family) -> bool:
    """Whether a finite η can put a mean on a bound that a response can reach."""
    return family.attains_bounds and any(map(math.isfinite, family.eta_range))


def nears_boundary(likelihood: Likelihood, point: Point) -> bool:
    """Whether the next step still changes some row's distance to the edge appreciably."""
    family = likelihood.family

    def relative(block: Block) -> float:
        room = _room(block, family, point.beta)
        return np.max(np.abs(block.times(point.step)) / np.maximum(room, 0), initial=0)

    return not likelihood.design.total(relative, np.maximum) < 1e-3


def barrier(likelihood: Likelihood, tau: float) -> Likelihood:
    """The likelihood with responses moved off their bounds, by τ on the response's scale."""
    family = likelihood.family
    (low, high), closed = family.bounds, list(map(math.isfinite, family.edges))
    tau *= 1.0 if high < math.inf else mean_response(likelihood.design, family) or 1.0
    return replace(likelihood, observed=True, inset=(low + tau * closed[0], high - tau * closed[1]))


def follow_barrier(likelihood: Likelihood, start: Array, control: Control) -> tuple[Path, bool]:
    """The optimum over valid means, and whether it lies on the edge."""
    family, quiet = likelihood.family, replace(control, trace=False)
    beta, information, iterations, rooms = start, None, 0, []
    for tau in INSETS:
        inside = barrier(likelihood, tau)
        # The previous information makes the first step the tangent to the path of optima.
        here = inside.at(beta, information)
        path = irls(inside, here, Rule(inside, quiet, tau * here.dispersion / 100), control.maxit)
        beta, iterations = path.point.beta, iterations + path.iterations
        information = inside.at(beta).information
        rooms.append(likelihood.design.total(partial(_least_room, family, beta), min))
    point = likelihood.at(beta)
    return Path(point, point, iterations, path.converged), rooms[-1] < 0.8 * rooms[-2]


def _least_room(family: Family, beta: Array, block: Block) -> float:
    return _room(block, family, beta).min(initial=np.inf)


def _room(block: Block, family: Family, beta: Array) -> Array:
    eta, (low, high) = block.predictor(beta), family.eta_range
    return np.minimum(eta - low, high - eta)
