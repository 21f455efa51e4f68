"""The whole fit of an additive model, which goes on from the fit of its unpenalised columns.

That one chooses their coordinates, drops those that are aliased and finds any separation. A column
with a penalty is always identified, and always finite.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from rglm.arrays import TINY, Array
from rglm.design.basis import PLAIN, Basis
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.descent import Minimum
from rglm.engine.estimate import Estimate
from rglm.engine.information import Information
from rglm.engine.likelihood import Likelihood
from rglm.engine.mixed.estimate import refuse_exact_fit
from rglm.engine.mixed.response import Response
from rglm.engine.separation import Separation, dense
from rglm.engine.smooth.criterion import Mode, Quadratic, Working, solved
from rglm.engine.smooth.dispersion import Dispersion, fletcher
from rglm.engine.smooth.penalties import Penalties, penalty_weights
from rglm.engine.smooth.result import Smoothing, Smoothness
from rglm.engine.smooth.search import beyond_range, lowest
from rglm.engine.starts import mean_start
from rglm.engine.stopping import Control
from rglm.engine.theta import finite_or_limit
from rglm.errors import DataError, GLMError
from rglm.families import Distribution, Family
from rglm.threads import few_blas_threads

MISFIT = 5  # times the deviance: a larger Pearson's χ² comes from a few rows
LEAST_CURVATURE = 0.1  # in log λ, of minus the log-likelihood: a vague prior for a flat direction
UNMOVED = 1e-8  # per row, of a last step's squared length in standard errors: η moves by its root


@np.errstate(all="ignore")  # a wild step is judged by its criterion
def estimate_additive(
    design: Design,
    family: Distribution,
    method: Smoothness,
    control: Control,
    fit_plain: Callable[[Design, Array], Estimate],
) -> Estimate:
    """`fit_plain` fits a design of some of the columns, which it is told."""
    weights = penalty_weights(design.expansion, method.select)
    free = np.flatnonzero(~weights.any(axis=0))
    plain = fit_plain(Design(design.source, design.expansion.leading(free)), free)
    plain = _widened(replace(plain, beta=_start(plain)), design, free)
    penalties = Penalties(weights[:, plain.design.basis.kept(weights.shape[1])])
    if design.count <= np.count_nonzero(~penalties.penalised):
        raise DataError(
            f"The model has as many unpenalised coefficients as its {design.count} rows."
        )
    if len(weights) and family.estimates_dispersion and not family.mean_is_probability:
        refuse_exact_fit(plain)

    def fit(family: Distribution) -> Estimate:
        assert isinstance(family, Family)
        with few_blas_threads(plain.design.width):
            return _fit(plain, family, penalties, method, control)

    if not family.estimates_theta:
        return fit(family)
    return finite_or_limit(
        plain, family, fit, lambda x: 2 * x.smoothing.criterion if x.smoothing else 0
    )


def _start(plain: Estimate) -> Array:
    """Its coefficients, or if those misfit some rows grossly, ones that give every row the mean.

    A straight line can miss a far-out row so badly that its working response swamps all others.
    """
    if plain.family.linear:
        return plain.beta

    def pearson(block: Block) -> float:
        _, score, weight = plain.family.working(block.y, block.predictor(plain.beta))
        return block.weighted_sum(score * score / (weight + TINY))

    if plain.design.total(pearson) > MISFIT * plain.deviance:
        with suppress(GLMError):
            return mean_start(Likelihood(plain.design, plain.family)).beta
    return plain.beta


def _widened(plain: Estimate, design: Design, free: Array) -> Estimate:
    """The fit of some columns as one of all, in coordinates that leave the others as they are."""
    own, width = plain.design.basis, len(design.expansion.assign)
    aliased = frozenset(free[sorted(own.aliased)].tolist())
    kept = Basis(aliased).kept(width)
    places = kept.searchsorted(free[own.kept(len(free))])

    def spread(values: Array, fill: float = 0.0) -> Array:
        full = np.full((len(kept), *values.shape[1:]), fill)
        full[places] = values
        return full

    null = whitening = None
    if own.null is not None:
        null = np.zeros((len(own.null), width))
        null[:, free] = own.null
    if own.whitening is not None:
        whitening = np.eye(len(kept))
        whitening[np.ix_(places, places)] = own.whitening
    shift = None if own.shift is None else spread(own.shift)
    basis = PLAIN if own is PLAIN else Basis(aliased, null, shift, whitening)
    found = plain.separation
    separation = found and Separation(
        spread(dense(found.span)), spread(found.scale, 1.0), spread(found.direction)
    )
    return replace(
        plain, design=design.rebased(basis), beta=spread(plain.beta), separation=separation
    )


def _fit(
    plain: Estimate, family: Family, penalties: Penalties, method: Smoothness, control: Control
) -> Estimate:
    design, count = plain.design, len(penalties.weights)
    extras = np.log([2 * plain.family.arguments()["theta"]] if family.estimates_theta else [])
    dispersion = Dispersion.of(design, family, method.reml * int(np.sum(~penalties.penalised)))
    first = Quadratic.at(design, Response.at(family, extras), plain.beta, observed=False)
    working = Working(first, penalties, dispersion, method.reml)
    minimum = lowest(design, family, working, extras, control)
    point = minimum.point
    mode, fitted = point.state, Response.at(family, point.x[count:]).family
    assert isinstance(fitted, Family)

    # What is reported has the expected weights, as in a GLM.
    last, change = mode.quadratic, mode.beta - mode.quadratic.beta
    has_moved = (
        not family.linear and change @ last.gram @ change > UNMOVED * design.count * mode.dispersion
    )
    if has_moved or not family.canonical:
        last = Quadratic.at(design, Response(fitted), mode.beta, observed=False)
    deviance, saturated = design.total(lambda block: _deviances(block, fitted, mode))
    if not math.isfinite(deviance):
        raise beyond_range(family)
    precisions = penalties.penalised / mode.scales**2
    information = Information(last.gram + np.diag(precisions))
    kept = information.inverse @ last.gram
    edf = np.where(penalties.penalised, kept.diagonal(), 1)
    test_df = np.where(penalties.penalised, 2 * edf - np.einsum("ij,ji->i", kept, kept), 1)
    reported = 1.0
    if family.estimates_dispersion:
        reported = fletcher(design, fitted, mode.beta, design.count - edf.sum())

    value = point.value
    if math.isfinite(saturated) and not family.estimates_theta:  # whose loss holds it already
        value += saturated - dispersion.normaliser(mode.dispersion)
    if method.reml and design.basis.whitening is not None:
        value -= 2 * np.log(np.abs(design.basis.whitening.diagonal())).sum()
    more = _df_of_theta(minimum, point.x[:count], mode, last.gram, reported)
    smoothing = Smoothing(
        method,
        float(value / 2),
        np.abs(point.x[:count]),
        precisions,
        last.gram,
        edf,
        test_df,
        float(min(edf.sum() + more, test_df.sum())),
        reported,
    )
    theta_error = None
    if family.estimates_theta:
        theta_error = math.exp(point.x[-1]) * math.sqrt(
            2 * Information(minimum.hessian).variances[-1]
        )
    return replace(
        plain,
        family=fitted,
        beta=mode.beta,
        deviance=float(deviance),
        information=information,
        information_at=mode.beta,
        iterations=minimum.iterations,
        converged=minimum.converged and not plain.separation,
        on_boundary=False,
        penalty=0.0,
        theta_error=theta_error,
        route=(*plain.route, "smoothness by " + ("REML" if method.reml else "ML")),
        smoothing=smoothing,
    )


def _deviances(block: Block, family: Family, mode: Mode) -> Array:
    """The deviance, and −2 times the saturated log-likelihood: NaN if there is none."""
    eta, trials = block.predictor(mode.beta), block.floats(block.rows.trials)
    deviance, likelihood = block.weighted_sum(family.deviance(block.y, eta)), math.nan
    if family.has_likelihood and family.estimates_dispersion:
        own = family.row_dispersion(mode.dispersion, block.prior)
        likelihood = family.log_density(block.y, family.mean(eta), own).sum()
    elif family.has_likelihood:
        likelihood = family.log_likelihood(block.y, eta, block.prior, 1.0, trials).sum()
    return np.array([deviance, -2 * likelihood - deviance / mode.dispersion])


def _df_of_theta(
    minimum: Minimum,
    theta: Array,
    mode: Mode,
    gram: Array,
    dispersion: float,
) -> float:
    """What the error of θ adds to the degrees of freedom (Wood, Pya and Säfken, 2016).

    It moves the mode, and it changes the covariance about the mode.
    """
    count = len(theta)
    if not count:
        return 0.0
    variances = 2 * Information(minimum.hessian).inverse[:count, :count]
    moves = mode.scales[:, None] * solved(mode.root, (mode.slopes * mode.c).T)
    of_mode = np.sum(moves.T @ gram @ moves * variances) / dispersion

    halves = theta / 2  # ∂θ/∂ log λ, but for its sign
    curvature = minimum.hessian[:count, :count] * halves * halves[:, None] / 2
    in_logs = np.linalg.inv(curvature + LEAST_CURVATURE * np.eye(count))
    among = _changes_of_root(mode, gram, mode.slopes * halves[:, None])
    return float(of_mode + np.sum(among * in_logs))


def _changes_of_root(mode: Mode, gram: Array, shares: Array) -> Array:
    """tr(Dⱼ′X′WXDₖ), where Dⱼ is the derivative in log λⱼ of the inverse of H's Cholesky factor R.

    It is −R⁻¹ times the upper half of R⁻ᵀ(∂H)R⁻¹, and `shares` has the diagonal of each ∂H. This
    depends a little on the basis and its order, so it is near mgcv's but not the same. The free
    coefficients come last, as in each of its smooths. Their block is halved whole, so that their
    coding cannot matter.
    """
    is_free = np.asarray(~mode.slopes.any(axis=0))
    order, count = np.argsort(is_free, kind="stable"), np.count_nonzero(~is_free)
    scaled = (gram * mode.scales * mode.scales[:, None])[np.ix_(order, order)]
    inverse_root = lapack.dtrtri(Information(scaled + np.diag(~is_free[order])).root)[0]
    kept = np.eye(len(order)) - inverse_root[:count].T @ inverse_root[:count]  # R⁻ᵀX′WXR⁻¹
    upper = np.triu(np.ones(scaled.shape)) - np.eye(len(order)) / 2
    upper[count:, count:] = 1 / 2
    halves = np.array(
        [
            upper * (inverse_root[x != 0].T * x[x != 0] @ inverse_root[x != 0])
            for x in shares[:, order]
        ]
    )
    return np.array([np.tensordot(halves, kept @ half) for half in halves])
