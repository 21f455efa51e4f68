"""The whole fit: choose coordinates, find a start, and maximise."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rglm.arrays import Array
from rglm.design.absorbed import CentredDesign
from rglm.design.basis import Basis
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine import rank
from rglm.engine.absorbed.result import Absorbed
from rglm.engine.information import Information
from rglm.engine.likelihood import Likelihood, working_weights
from rglm.engine.maximum import maximise
from rglm.engine.mixed.result import Mixed
from rglm.engine.peaks import highest_peak
from rglm.engine.separation import Separation
from rglm.engine.smooth.result import Smoothing
from rglm.engine.starts import GIVEN_START, IllConditioned, cold_start
from rglm.engine.stopping import EXACT, Control
from rglm.engine.warm import warm_start
from rglm.families import Distribution
from rglm.families.composite import Composite
from rglm.threads import few_blas_threads

EXACT_ROWS = 20_000  # up to here, a fit with no steps of R to follow goes on to every printed digit


@dataclass(frozen=True, eq=False)
class Estimate:
    """What the engine finds, for p kept columns and K linear predictors.

    Attributes:
        design: The design in the coordinates that the fit used; see its `basis`.
        family: The family, with theta if that was estimated.
        beta: The estimate in those coordinates, of shape (Kp,).
        deviance: Its deviance, without any penalty.
        information: The expected information at unit dispersion, of shape (Kp, Kp).
        information_at: The coefficients whose working weights gave that information. R's are those
            of its last solve, not the estimate. None stands for R's starting means.
        iterations: The number of steps.
        converged: Whether the estimate is a maximum, and finite.
        on_boundary: Whether some η is at an end of its range.
        separation: The directions in which the estimate is infinite, if any.
        penalty: What the fit minimised, less the deviance: Firth's penalty, for one.
        theta_error: The standard error of the negative binomial's theta, if that was estimated.
        route: The names of what the fit did, in order.
        mixed: The random effects, if there are any. The deviance is then −2ℓ.
        smoothing: The penalties of an additive model. The information then includes them.
        absorbed: Any absorbed factors. The design is then centred within them.
    """

    design: Design
    family: Distribution
    beta: Array
    deviance: float
    information: Information
    information_at: Array | None
    iterations: int
    converged: bool
    on_boundary: bool = False
    separation: Separation | None = None
    penalty: float = 0.0
    theta_error: float | None = None
    route: tuple[str, ...] = ()
    mixed: Mixed | None = None
    smoothing: Smoothing | None = None
    absorbed: Absorbed | None = None

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased, with those of any absorbed factors."""
        return self.design.copies * self.design.width + (self.absorbed.rank if self.absorbed else 0)

    @property
    def with_effects(self) -> Array:
        """β, and then the effects of any absorbed factors that go with its centred columns."""
        if not (self.absorbed and isinstance(self.design, CentredDesign)):
            return self.beta
        effects = np.nan_to_num(self.absorbed.values) + self.design.centres @ self.beta
        return np.append(self.beta, effects)


@np.errstate(all="ignore")  # a wild step is judged by its deviance
def estimate(
    design: Design,
    family: Distribution,
    control: Control,
    start: Array | None = None,
    objective: type[Likelihood] = Likelihood,
) -> Estimate:
    """Maximise the likelihood, or a penalised one. `start` is in the design's coordinates."""
    if objective.penalised or design.outputs > 1:  # R's glm fits neither
        if control.like_r and design.count <= EXACT_ROWS:
            control = replace(control, epsilon=control.epsilon * EXACT)
        control = replace(control, like_r=False)
    with few_blas_threads(len(design.layout.others) * design.copies, design.count):
        return _conditioned_fit(design, family, control, start, objective)


def _conditioned_fit(
    design: Design,
    family: Distribution,
    control: Control,
    start: Array | None,
    objective: type[Likelihood],
) -> Estimate:
    """The fit in the simplest coordinates that keep its digits."""
    try:
        found = _fit(objective(design, family), control, start, check_rank=True)
    except IllConditioned:
        conditioned = rank.condition(design, family.informs)
        start = None if start is None else _rebased(start, design, conditioned)
        found = _fit(objective(conditioned, family), control, start, check_rank=False)
        found = replace(found, route=_conditioning(conditioned.basis) + found.route)

    interior = found.converged and not found.on_boundary
    if interior and design.outputs == 1 and not found.information.well_conditioned:
        return _refine(found, control, objective)
    return found


def _refine(found: Estimate, control: Control, objective: type[Likelihood]) -> Estimate:
    """Fit again where it is the working weights that are so uneven that X′WX has lost digits."""
    weight = partial(working_weights, family=found.family, beta=found.beta)
    whitened = rank.whiten(found.design, weight)
    if whitened is None:  # weights have underflowed, so nothing shows that this is the maximum
        return replace(found, converged=False)
    start, quiet = _rebased(found.beta, found.design, whitened), replace(control, trace=False)
    refined = _fit(objective(whitened, found.family), quiet, start, check_rank=False)
    more = [name for name in refined.route if name != GIVEN_START]
    route = (*found.route, "weighted QR whitening", *more)
    return replace(refined, iterations=found.iterations, route=route)


def _fit(
    likelihood: Likelihood, control: Control, given: Array | None, check_rank: bool
) -> Estimate:
    """The fit in the design's own coordinates."""
    design, family = likelihood.design, likelihood.family
    if isinstance(family, Composite):
        solution = highest_peak(likelihood, control, given, check_rank)
    else:
        start = None
        if given is None and not control.follows_r(design.count):
            start = warm_start(likelihood)
        solution = maximise(likelihood, start or cold_start(likelihood, given, check_rank), control)

    for_errors, deviance, penalty = solution.for_errors, solution.deviance, 0.0
    if likelihood.penalised:
        for_errors = Likelihood(design, family).at(solution.beta)
        deviance, penalty = for_errors.deviance, likelihood.penalty(for_errors)
    elif not (family.loss_is_deviance or isinstance(family, Composite)):
        deviance = total_deviance(design, family, solution.beta)
        penalty = solution.deviance - deviance
    return Estimate(
        design,
        family,
        solution.beta,
        deviance,
        for_errors.information,
        information_at=None if for_errors.means_only and design.width else for_errors.beta,
        iterations=solution.iterations if design.width else 0,
        converged=solution.converged and not solution.separation,
        on_boundary=solution.on_boundary,
        separation=solution.separation,
        penalty=penalty,
        route=solution.route,
    )


def _conditioning(basis: Basis) -> tuple[str, ...]:
    """The names of the changes of coordinates that a basis makes."""
    basis = basis.of_blocks
    changes = {
        "aliased columns dropped": bool(basis.aliased),
        "centring": basis.shift is not None,
        "QR whitening": basis.whitening is not None,
    }
    return tuple(name for name, made in changes.items() if made)


def total_deviance(design: Design, family: Distribution, beta: Array) -> float:
    """The deviance that is reported, which need not be the loss that was minimised."""

    def of_block(block: Block) -> float:
        return block.weighted_sum(family.deviance(block.y, block.predictor(beta.reshape(shape))))

    shape = design.shape
    return float(design.total(of_block))


def _rebased(beta: Array, old: Design, new: Design) -> Array:
    """The same linear predictors in other coordinates."""
    columns = len(old.expansion.assign)
    coefficients = np.zeros((old.copies, columns))
    coefficients[:, old.basis.kept(columns)] = old.basis.coefficients(beta.reshape(old.copies, -1))
    return new.basis.coordinates(new.basis.absorb(coefficients)).ravel()
