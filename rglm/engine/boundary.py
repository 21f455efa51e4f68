"""Maxima on the boundary of the valid means, as when a log-binomial model fits a risk of 1.

A barrier adds τ log(distance of η from the boundary) to each row's log-likelihood. The maxima for
falling τ form the central path, which ends at the constrained maximum (Boyd and Vandenberghe,
2004, chapter 11).
"""

from dataclasses import replace

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.engine.irls import Run, damped_newton
from rglm.engine.likelihood import Iterate, Likelihood
from rglm.engine.stopping import Control, DecrementRule
from rglm.families import Distribution

BARRIERS = 10.0 ** -np.arange(2, 10)  # τ/φ. The last costs less deviance than R's tolerance.
PATH_TOLERANCE = 0.01  # for λ²/τ: so near the path, the next τ needs only a few steps
NEAR = 1e-3  # a step with this share of a row's distance to the boundary may be heading there
# A tenth of τ leaves a tenth of the distance to a boundary that binds, or its root if it only
# just does. Any other distance stays as it is.
STILL_APPROACHING = 0.8


def nears_boundary(likelihood: Likelihood, iterate: Iterate) -> bool:
    """Whether the next step still changes some row's distance to the boundary appreciably."""
    family = likelihood.family

    def largest_share(block: Block) -> float:
        distances = np.maximum(_distances(block, family, iterate.beta), 0)
        return np.max(np.abs(block.times(iterate.step)) / distances, initial=0)

    return not likelihood.design.total(largest_share, lambda a, b: np.maximum(a, b)) < NEAR


def follow_central_path(likelihood: Likelihood, start: Iterate, control: Control) -> Run:
    """The maximum under the weakest barrier, and whether it lies on the boundary."""
    quiet = replace(control, trace=False)
    beta, information, iterations, least_distances = start.beta, None, 0, []
    for tau in BARRIERS * start.dispersion:
        rule = DecrementRule(replace(likelihood, barrier=tau), quiet, PATH_TOLERANCE * tau)
        # With the information of the last τ, the first step follows the tangent to the path.
        run = damped_newton(rule, beta, control.maxit, information)
        iterate = run.rule.likelihood.at(run.iterate.beta)
        beta, information = iterate.beta, iterate.information
        iterations += run.iterations
        least_distances.append(_least_distance(likelihood, beta))
    on_boundary = least_distances[-1] < STILL_APPROACHING * least_distances[-2]
    return Run(run.rule, iterate, iterate, iterations, run.converged, on_boundary)


def _least_distance(likelihood: Likelihood, beta: Array) -> float:
    family = likelihood.family
    return likelihood.design.total(
        lambda block: _distances(block, family, beta).min(initial=np.inf), min
    )


def _distances(block: Block, family: Distribution, beta: Array) -> Array:
    """From each row's η to the nearer end of its range."""
    eta, (low, high) = block.predictor(beta), family.eta_range
    return np.minimum(eta - low, high - eta)
