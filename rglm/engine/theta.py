"""The negative binomial's theta, by maximum likelihood, in turns with the coefficients."""

import math
from dataclasses import replace

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.estimate import Estimate, estimate
from rglm.engine.stopping import R_EPSILON, ROUGH, Control
from rglm.families import Link, NegativeBinomial

MAX_TURNS = 100
OTHER_THETAS = (0.1, 1.0, 10.0, 100.0, 1000.0)
POISSON = 1e6  # past this many times the mean, theta cannot be told from infinity


def estimate_theta(
    design: Design, link: Link, control: Control, start: Array | None = None
) -> Estimate:
    """The fit at the best theta. With no overdispersion, that is the Poisson limit."""
    small = control.follows_r(design.count)
    errors = max((1e-7 if small else 1e-3) * control.epsilon / R_EPSILON, 1e-9)
    fit = _from_sample(design, link) if start is None and not small else None
    if fit is None:
        fit = estimate(design, NegativeBinomial(math.inf, link), control, start)
        design = fit.design
    theta, beta = _theta(fit), fit.beta
    if theta == math.inf:
        theta = _by_moments(design, link, beta)
    if theta == math.inf and control is not ROUGH:
        # The likelihood rises towards the Poisson limit here, but may have a higher peak elsewhere.
        quick = replace(control, like_r=False, trace=False)
        others = [estimate(design, NegativeBinomial(k, link), quick) for k in OTHER_THETAS]
        best_fit = max([fit, *others], key=_log_likelihood)
        design, theta, beta = best_fit.design, _theta(best_fit), best_fit.beta

    # On small data the printed digits need the coefficients as exact as theta.
    exact = replace(control, epsilon=control.epsilon * (1e-4 if small else 1))
    for turn in range(MAX_TURNS):
        best, error = _best_theta(design, link, beta, theta, errors)
        limit = errors if turn < 20 else 1e-3  # by then, what is left is rounding
        settled = bool(turn) and (best == theta or abs(best - theta) < limit * error)
        if small or not settled:
            theta = best
            fit = estimate(
                design, NegativeBinomial(theta, link), control if settled else exact, beta
            )
            design, beta = fit.design, fit.beta
        if settled:
            break
    return replace(fit, converged=fit.converged and settled, theta_error=error)


def _theta(fit: Estimate) -> float:
    assert isinstance(fit.family, NegativeBinomial) and fit.family.theta
    return fit.family.theta


def _log_likelihood(fit: Estimate) -> float:
    family, beta = fit.family, fit.beta
    total = fit.design.total(
        lambda b: family.log_likelihood(b.y, b.predictor(beta), b.prior, 1, None).sum()
    )
    return total if _theta(fit) == math.inf else total - 1e-6  # a tie goes to the simpler model


def _from_sample(design: Design, link: Link) -> Estimate | None:
    """A sample's fit, if it can serve as a start."""
    sample = design.sample(max(10_000, 100 * design.width))
    if sample is None:
        return None
    rough = estimate_theta(sample, link, ROUGH)
    healthy = rough.converged and rough.design is sample and not rough.on_boundary
    return rough if healthy and _theta(rough) < math.inf else None


def _by_moments(design: Design, link: Link, beta: Array) -> float:
    """theta from the variance in excess of a Poisson fit's, or infinity if there is none.

    The excess is the score for 1/theta at zero, so its sign says which way the likelihood rises.
    """

    def sums(block: Block) -> Array:
        mu = link.inverse(block.predictor(beta))
        return block.total(np.array([(block.y - mu) ** 2 - block.y, mu * mu, block.y]))

    excess, squares, events = design.total(sums)
    return float(squares / excess) if excess > 0 and events else math.inf


def _best_theta(
    design: Design, link: Link, beta: Array, theta: float, errors: float
) -> tuple[float, float]:
    """Newton's method on log theta at fixed means. Returns theta and its standard error."""
    for _ in range(MAX_TURNS):
        if theta == math.inf:
            break
        family = NegativeBinomial(theta, link)

        def sums(block: Block, family: NegativeBinomial = family) -> Array:
            mu = link.inverse(block.predictor(beta))
            return block.total(np.array([*family.theta_derivatives(block.y, mu), mu]))

        score, information, total = map(float, design.total(sums))
        curvature = theta * information - score
        step = max(-1.0, min(1.0, score / curvature)) if curvature > 0 else math.copysign(1, score)
        theta *= math.exp(step)
        # Newton's error is about the square of its step.
        if information > 0 and step**2 * theta * math.sqrt(information) < errors:
            return theta, information**-0.5
        if theta > POISSON * max(total / design.count, 1):
            theta = math.inf
    return theta, math.nan
