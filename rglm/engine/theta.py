"""The negative binomial's theta, by maximum likelihood, in turns with the coefficients.

The two are orthogonal in the expected information (Lawless, 1987), so a few turns are enough.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.estimate import EXACT_ROWS, Estimate, estimate
from rglm.engine.likelihood import Likelihood
from rglm.engine.starts import GIVEN_START
from rglm.engine.stopping import EXACT, R_EPSILON, ROUGH, Control
from rglm.engine.warm import WARM_START
from rglm.families import Distribution, Link, NegativeBinomial
from rglm.threads import few_blas_threads

MAX_TURNS = 100  # between theta and the coefficients; under ten is usual
MAX_NEWTON_STEPS = 100  # for theta in one turn: enough to cross any range, a factor of e at a time
MAX_LOG_STEP = 1.0  # far from its peak, the likelihood is not near a quadratic in log theta
QUICK_TURN = 0.1  # cheap turns go on while each leaves less than this share of λ²
CLOSE = 1000  # times the tolerance squared: a cheap turn usually cuts λ² by about this factor

# Tolerances for theta, in standard errors, at R's epsilon
PRINTED_DIGITS = 1e-7  # on small data, where every digit is compared with R's
IMMATERIAL = 1e-3  # on large data
FINEST = 1e-9  # the rounding of the score allows no less, whatever the epsilon
PATIENT_TURNS = 20  # after so many, what is left is rounding, and IMMATERIAL is enough

OTHER_THETAS = (0.1, 1.0, 10.0, 100.0, 1000.0)  # a peak is wider than a factor of ten
POISSON_LIMIT = 1e6  # past this many times the mean, theta cannot be told from infinity
LARGE_THETA = 1e3  # a search that ends past this may be on its way to the limit
TIE = 1e-6  # log-likelihoods that differ by less are equal, given the fits' tolerance
# Theta is less well determined than the coefficients, so its sample is five times as large.
LEAST_ROWS = 10_000
LEAST_ROWS_PER_COEFFICIENT = 100

FitAt = Callable[[Design, Distribution, Control, Array | None], Estimate]  # a given theta


def estimate_theta(
    design: Design,
    link: Link,
    control: Control,
    start: Array | None = None,
    fit_at: FitAt = estimate,
) -> Estimate:
    """The fit at the best theta. With no overdispersion, that is the Poisson limit."""
    with few_blas_threads(len(design.layout.others), design.count):
        return _alternate(design, link, control, start, fit_at)


def _alternate(
    design: Design, link: Link, control: Control, start: Array | None, fit_at: FitAt
) -> Estimate:
    small = control.follows_r(design.count)
    tolerance = PRINTED_DIGITS if small else IMMATERIAL
    tolerance = max(tolerance * control.epsilon / R_EPSILON, FINEST)
    # On small data the printed digits need the coefficients as exact as theta.
    exact = replace(control, epsilon=control.epsilon * EXACT) if small else control

    fit = _from_sample(design, link) if start is None and not small else None
    if fit:
        theta, beta, route = _theta(fit), fit.beta, [WARM_START]
    else:
        # This fit is only a start, so where R's steps would cost time it need not take them.
        quick = replace(control, like_r=False) if design.count > EXACT_ROWS else control
        fit = fit_at(design, NegativeBinomial(math.inf, link), quick, start)
        design, beta, route = fit.design, fit.beta, list(fit.route)
        theta = _by_moments(design, link, beta)
        if theta == math.inf and control is not ROUGH:
            best = _best_of_grid(fit, control, fit_at)
            design, theta, beta = best.design, _theta(best), best.beta
            route.append("grid of theta")

    route.append("alternation with theta")
    if fit_at is estimate and fit.converged and not fit.family.has_boundary:
        beta, theta = _approach(design, link, beta, theta, tolerance)
    for turn in range(MAX_TURNS):
        new_theta, error = _best_theta(design, link, beta, theta, tolerance)
        limit = tolerance if turn < PATIENT_TURNS else IMMATERIAL
        settled = turn > 0 and (new_theta == theta or abs(new_theta - theta) < limit * error)
        if small or not settled:  # on large data, a last fit would change nothing that matters
            theta = new_theta
            family = NegativeBinomial(theta, link)
            fit = fit_at(design, family, control if settled else exact, beta)
            design, beta = fit.design, fit.beta
            route += [name for name in fit.route if name not in route and name != GIVEN_START]
        if settled:
            break
    converged = bool(fit.converged and settled)
    return replace(fit, converged=converged, theta_error=error, route=tuple(route))


@np.errstate(all="ignore")
def _approach(
    design: Design, link: Link, beta: Array, theta: float, tolerance: float
) -> tuple[Array, float]:
    """Come close cheaply: theta takes turns with single steps, which all use the first X′WX.

    This goes on only while it is fast. The full turns that follow decide whether it has arrived.
    """
    best, information, decrement = (beta, theta), None, math.inf
    while theta < math.inf:
        iterate = Likelihood(design, NegativeBinomial(theta, link)).at(beta, information)
        if math.isnan(iterate.deviance) or not iterate.newton_decrement < QUICK_TURN * decrement:
            break
        best, information, decrement = (beta, theta), iterate.information, iterate.newton_decrement
        if decrement < CLOSE * tolerance**2:
            return beta + iterate.step, theta
        beta = beta + iterate.step
        theta, _ = _best_theta(design, link, beta, theta, math.inf)
    return best


def _theta(fit: Estimate) -> float:
    assert isinstance(fit.family, NegativeBinomial) and fit.family.theta
    return fit.family.theta


def _from_sample(design: Design, link: Link) -> Estimate | None:
    """A sample's fit, if it can serve as a start."""
    sample = design.sample(max(LEAST_ROWS, LEAST_ROWS_PER_COEFFICIENT * design.width))
    if sample is None:
        return None
    rough = estimate_theta(sample, link, ROUGH)
    same_coordinates = rough.design is sample
    healthy = rough.converged and same_coordinates and not rough.on_boundary
    return rough if healthy and _theta(rough) < math.inf else None


def _by_moments(design: Design, link: Link, beta: Array) -> float:
    """theta from the variance in excess of a Poisson fit's, or infinity if there is none.

    The excess is the score for 1/theta at zero (Dean and Lawless, 1989), so its sign says which
    way the likelihood rises.
    """

    def sums(block: Block) -> Array:
        mu = link.inverse(block.predictor(beta))
        return block.weighted_sum(np.array([(block.y - mu) ** 2 - block.y, mu * mu, block.y]))

    excess, squared_means, events = design.total(sums)
    return float(squared_means / excess) if excess > 0 and events else math.inf


def finite_or_limit(
    plain: Estimate,
    family: Distribution,
    fit: Callable[[Distribution], Estimate],
    criterion: Callable[[Estimate], float],
) -> Estimate:
    """A richer model than a plain one, whose criterion may be least at an infinite theta."""
    found = fit(family) if _theta(plain) < math.inf else None
    if found and _theta(found) < LARGE_THETA:
        return found
    limit = replace(fit(NegativeBinomial(math.inf, family.link)), theta_error=math.nan)
    return found if found and criterion(found) < criterion(limit) - TIE else limit


def _best_of_grid(poisson: Estimate, control: Control, fit_at: FitAt) -> Estimate:
    """The Poisson limit is a peak of the likelihood here, but a finite theta may be higher."""
    quick, link = replace(control, like_r=False, trace=False), poisson.family.link
    others = [fit_at(poisson.design, NegativeBinomial(k, link), quick, None) for k in OTHER_THETAS]
    return max([poisson, *others], key=_merit)


def _merit(fit: Estimate) -> float:
    """The log-likelihood, less enough to give a tie to the Poisson model."""
    family, beta = fit.family, fit.beta

    def of_block(block: Block) -> float:
        return family.log_likelihood(block.y, block.predictor(beta), block.prior, 1, None).sum()

    log_likelihood = fit.design.total(of_block)
    return log_likelihood if _theta(fit) == math.inf else log_likelihood - TIE


def _best_theta(
    design: Design, link: Link, beta: Array, theta: float, tolerance: float
) -> tuple[float, float]:
    """Newton's method on log theta at fixed means. Returns theta and its standard error."""
    for _ in range(MAX_NEWTON_STEPS):
        if theta == math.inf:
            break
        score, information, mean = _theta_derivatives(design, NegativeBinomial(theta, link), beta)
        curvature = theta * information - score  # in log theta, both this and the score gain theta
        if curvature > 0:
            log_step = max(-MAX_LOG_STEP, min(MAX_LOG_STEP, score / curvature))
        else:
            log_step = math.copysign(MAX_LOG_STEP, score)
        theta *= math.exp(log_step)
        # The error that a Newton step leaves is about the square of that step.
        if information > 0 and log_step**2 * theta * math.sqrt(information) < tolerance:
            return theta, information**-0.5
        if theta > POISSON_LIMIT * max(mean, 1):
            theta = math.inf
    return theta, math.nan


def _theta_derivatives(
    design: Design, family: NegativeBinomial, beta: Array
) -> tuple[float, float, float]:
    """The score and the observed information for theta, and the average fitted mean."""

    def sums(block: Block) -> Array:
        mu = family.link.inverse(block.predictor(beta))
        return block.weighted_sum(np.array([*family.theta_derivatives(block.y, mu), mu]))

    score, information, mean_sum = map(float, design.total(sums))
    return score, information, mean_sum / design.count
