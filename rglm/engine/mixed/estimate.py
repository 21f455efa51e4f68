"""The whole fit of a mixed model, which goes on from the fit without its random effects.

That one has chosen the coordinates, dropped the aliased columns and found any separation, which
random effects with a finite variance neither cause nor cure.
"""

import math
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.random import Effects
from rglm.engine.descent import TOLERANCE, Minimum, minimise, with_zeros
from rglm.engine.estimate import Estimate
from rglm.engine.information import Information
from rglm.engine.likelihood import Likelihood
from rglm.engine.mixed.covariances import Covariances
from rglm.engine.mixed.laplace import Laplace
from rglm.engine.mixed.linear import Linear
from rglm.engine.mixed.response import RowState
from rglm.engine.mixed.result import Mixed, Random, has_lost_rank
from rglm.engine.mixed.rows import MixedDesign
from rglm.engine.mixed.starts import lowest, starts
from rglm.engine.mixed.structure import Factored, block_diagonal, congruent
from rglm.engine.peaks import FLAT_AT_MOST, TAIL, flat_directions
from rglm.engine.stopping import Control
from rglm.engine.theta import finite_or_limit
from rglm.errors import DataError
from rglm.families import Distribution
from rglm.families.composite import Composite

OWN_SHARE = 1e-3  # of a flat direction: with less in θ, it leads to a limit of β
CONFOUNDED = 1e-4  # an eigenvalue of the Hessian in θ, scaled to a unit diagonal
# Of the deviance that doubling each response would give. A sum of squares keeps twice the digits.
NO_RESIDUALS = {True: 1e-28, False: 1e-14}
EXACT_FIT = 1e-11  # of the residual variance without random effects: less is rounding


@np.errstate(all="ignore")  # a wild step is judged by its criterion
def estimate_mixed(
    plain: Estimate, family: Distribution, random: Random, control: Control
) -> Estimate:
    """Maximise the marginal likelihood. `family` is as it was before the plain fit."""
    mixed = MixedDesign(plain.design, random.groupings)
    if family.linear:
        _refuse_too_many_effects(mixed)
    if family.estimates_dispersion:
        refuse_exact_fit(plain)
    with mixed.blas_threads():
        if family.linear:
            return _linear(plain, mixed, random, control)
        fit = partial(_by_laplace, plain, mixed, random, control)
        if family.estimates_theta:
            return finite_or_limit(plain, family, fit, attrgetter("deviance"))
        return fit(family)


def _linear(plain: Estimate, mixed: MixedDesign, random: Random, control: Control) -> Estimate:
    criterion = Linear.of(mixed, plain, random.reml)
    whitening, triangle = criterion.whitening, np.linalg.inv(criterion.whitening)
    minimum = minimise(criterion, criterion.at(criterion.start()), control)
    point = with_zeros(criterion, minimum, slice(None))
    solved = point.state
    if solved.variance * criterion.size < EXACT_FIT * plain.deviance:
        raise DataError(
            "The random effects fit every response exactly, so the residual variance is zero and "
            "the likelihood has no maximum. Is the response constant within each group?"
        )
    sensitivities = whitening @ _sensitivities(minimum, criterion.size) @ whitening.T
    scaled = _Scaled(solved.root, solved.factored, solved.u, solved.variance)
    random_part = _random_part(mixed, criterion.covariances, random, minimum, scaled)
    return _completed(
        replace(
            plain,
            beta=plain.beta + whitening @ solved.beta,
            deviance=float(point.value),
            information=Information(triangle.T @ solved.information @ triangle),
            mixed=replace(
                random_part, dispersion=float(solved.variance), sensitivities=sensitivities
            ),
        ),
        minimum,
        "REML" if random.reml else "maximum likelihood",
    )


def refuse_exact_fit(plain: Estimate) -> None:
    family = plain.family
    size = plain.design.total(lambda x: x.weighted_sum(family.deviance_at_mean(2 * x.y, x.y)))
    if not plain.deviance > NO_RESIDUALS[family.linear] * size:
        raise DataError("The fixed effects fit every response exactly, so no variance is left.")


def _refuse_too_many_effects(mixed: MixedDesign) -> None:
    for grouping in mixed.groupings:
        if (effects := max(grouping.widths) * grouping.count) >= mixed.design.count:
            raise DataError(
                f"{grouping.name} has {effects:,} random effects in {grouping.count:,} levels, but "
                f"there are only {mixed.design.count:,} rows. They cannot be told apart from the "
                "residuals. Leave out a slope, or group the rows more coarsely."
            )


def _sensitivities(minimum: Minimum, size: int) -> Array:
    """The slopes of V along axes of θ and log σ² on which their estimates have unit variance."""
    covariance = minimum.point.state.summary
    moves = np.array([other.x - minimum.point.x for other in minimum.nudged])
    changes = np.array([other.state - covariance for other in minimum.nudged])
    root = Information(moves @ minimum.hessian @ moves.T / 2).root
    along_theta = np.tensordot(np.linalg.inv(root).T, changes, 1)
    return np.concatenate([along_theta, math.sqrt(2 / size) * covariance[None]])


def _by_laplace(
    plain: Estimate, mixed: MixedDesign, random: Random, control: Control, family: Distribution
) -> Estimate:
    extras, width = int(family.estimates_theta or family.estimates_dispersion), len(plain.beta)
    family = plain.family if isinstance(family, Composite) else family
    laplace = Laplace(mixed, family, Covariances.of(mixed.groupings), extras, random.nodes)
    minimum = lowest(laplace, starts(laplace, plain), control)
    point = with_zeros(laplace, minimum, slice(laplace.leading, None))
    modes, hessian = point.state, minimum.hessian / 2
    response = modes.response

    # The other parameters are estimated too, which leaves less information for β.
    between, others = hessian[:width, width:], Information(hessian[width:, width:])
    information = hessian[:width, :width] - between @ others.solve(between.T)
    theta_error = None
    if family.estimates_theta:
        theta_error = math.exp(point.x[width]) * math.sqrt(Information(hessian).variances[width])

    constant = -2 * modes.rows.total(RowState.log_likelihood) - modes.penalised + modes.u @ modes.u
    scaled = _Scaled(modes.root, modes.factored, modes.u + modes.step, 1.0)
    random_part = _random_part(mixed, laplace.covariances, random, minimum, scaled)
    found = _completed(
        replace(
            plain,
            family=response.family,
            beta=modes.beta,
            deviance=float(point.value + constant),
            information=Information(information * response.dispersion),
            theta_error=theta_error,
            mixed=replace(random_part, dispersion=response.dispersion),
        ),
        minimum,
        "Laplace's approximation" if random.nodes == 1 else "adaptive quadrature",
    )
    if not isinstance(family, Composite):
        return found
    # On the way to a limit the likelihood has no curvature left, with random effects or without.
    curvature = Likelihood(found.design, family).at(found.beta).information.matrix
    least = min(TAIL * found.design.count * TOLERANCE * control.epsilon, FLAT_AT_MOST)
    limit = flat_directions(found.design, curvature, found.beta, least)
    return replace(found, separation=limit, converged=minimum.converged and not limit)


class _Scaled(NamedTuple):
    """The modes u in the engine's coordinates, where the effects have the covariance φΛΛ′."""

    root: Array
    factored: Factored
    u: Array
    dispersion: float


def _random_part(
    mixed: MixedDesign, covariances: Covariances, random: Random, minimum: Minimum, found: _Scaled
) -> Mixed:
    structure, root = mixed.structure, block_diagonal(mixed.whitenings) @ found.root
    variances = found.dispersion * congruent(root.T, found.factored.inverse_by_cell()).diagonal().T
    # Every cell of a level has the same variances. One with no weight keeps those of the prior.
    cells = structure.collect(np.ones(variances.shape))
    prior = found.dispersion * (root**2).sum(axis=1).repeat(structure.counts_by_column)
    errors = np.sqrt(np.where(cells > 0, structure.collect(variances) / cells, prior))
    singular = tuple(has_lost_rank(found.root[own, own]) for own in covariances.sets)
    return Mixed(
        Effects(random.groupings, tuple(structure.split(structure.rotated(root, found.u)))),
        tuple(structure.split(errors)),
        tuple(math.sqrt(found.dispersion) * root[own, own] for own in structure.columns),
        singular,
        found.dispersion,
        random.reml,
        random.nodes,
        spread=float(np.linalg.norm(found.root)) * math.sqrt(found.dispersion),
        is_identified=any(singular) or _is_identified(minimum, covariances.count),
    )


def _is_identified(minimum: Minimum, count: int) -> bool:
    """Whether the criterion curves in each of the last so many parameters, and each combination."""
    flat, hessian = np.abs(minimum.flat), minimum.hessian[-count:, -count:]
    if (flat[:, -count:].max(axis=1) > OWN_SHARE * flat.max(axis=1)).any():
        return False
    sizes = np.sqrt(hessian.diagonal())
    return count == 1 or bool(np.linalg.eigvalsh(hessian / sizes / sizes[:, None])[0] > CONFOUNDED)


def _completed(found: Estimate, minimum: Minimum, method: str) -> Estimate:
    """With the random effects in the rows' offsets, so that every verb is conditional on them."""
    assert found.mixed
    return replace(
        found,
        design=found.design.on(found.design.source.derive(found.mixed.effects.added_to)),
        information_at=found.beta,
        iterations=minimum.iterations,
        converged=minimum.converged and not found.separation,
        on_boundary=False,
        penalty=0.0,
        route=(*found.route, method),
    )
