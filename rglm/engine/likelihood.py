"""One pass over the data: the deviance, the score and the information at given coefficients.

Notation, throughout the engine: there are n rows, p columns and K linear predictors. K is 1 in a
plain GLM. Each row has a linear predictor η = x′β + offset, a score u = ∂ℓ/∂η and a
working weight w = −E ∂²ℓ/∂η², all at unit dispersion (Nelder and Wedderburn, 1972).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import TINY, Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.information import Information, factored
from rglm.families import Distribution
from rglm.families.composite import Composite

# A central difference over this share of the scale of η leaves about eight correct digits.
DIFFERENCE_STEP = 1e-4
# With no end of η's range nearby, that scale is 1 + |η| / this, so that a huge η still moves.
LARGE_ETA = 100


class Iterate(NamedTuple):
    """Coefficients, and all that a step from them needs. Vectors run predictor after predictor.

    Attributes:
        beta: β, of shape (Kp,).
        deviance: D(β), with any penalty or barrier. NaN if some mean is outside its range.
        dispersion: A rough φ, enough to compare a step with a standard error.
        score: X′u, of shape (Kp,).
        information: X′WX, of shape (Kp, Kp).
        step: s = (X′WX)⁻¹X′u.
        newton_decrement: λ² = s′X′u, the fall in deviance that the step would give if D were
            quadratic. Boyd and Vandenberghe (2004) give the name to its root.
        own_information: Whether X′WX was computed at β, rather than reused from elsewhere.
        means_only: Whether this is a start from means, which no coefficients give. Then β is
            zero, the step leads to the first coefficients, and D is not one to improve on.
    """

    beta: Array
    deviance: float
    dispersion: float
    score: Array
    information: Information
    step: Array
    newton_decrement: float
    own_information: bool
    means_only: bool = False


# What a pass adds up over blocks: the deviance, Pearson's χ² (infinite where it is not needed),
# X′u, and the parts of X′WX unless that is reused.
_Sums = tuple[float, float, Array, list[Array] | None]


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The deviance as a function of β.

    Attributes:
        design: X, with the responses, prior weights and offsets.
        family: The distribution and the link.
        observed: Whether W is the observed information, for Newton's method, rather than the
            expected, for Fisher scoring. They are the same under a canonical link.
        constraints: C, of shape (m, Kp). No step changes Cβ.
        barrier: τ. Each row's log-likelihood gains τ log(distance of η from an end of its range).
    """

    design: Design
    family: Distribution
    observed: bool = False
    constraints: Array | None = None
    barrier: float = 0.0
    penalised = False
    # Under unit working weights the information is the same at every β, so the first is kept.
    _constant: list[Information] = field(default_factory=list, init=False)

    def at(self, beta: Array, reuse: Information | None = None) -> Iterate:
        """Evaluate at β. A pass that reuses an information matrix is several times cheaper."""
        family, barrier, shaped = self.family, self.barrier, beta.reshape(self.design.shape)
        low, high = family.eta_range
        eta_is_bounded = low > -math.inf or high < math.inf
        needs_pearson = family.estimates_dispersion and not family.linear
        needs_observed = self.observed and not family.canonical and reuse is None
        needs_cross, unit_weights = reuse is None and not self._constant, self._has_unit_weights

        def sums(block: Block) -> _Sums:
            y, eta = block.y, block.predictor(shaped)
            deviance, score, weight = family.working(y, eta)
            valid = not eta_is_bounded or ((low < eta) & (eta < high)).all()
            pearson = (
                block.weighted_sum(score * score / (weight + TINY)) if needs_pearson else math.inf
            )
            if needs_observed and eta.ndim > 1:
                weight = family.observed_weights(eta, score, weight)
            elif needs_observed:
                weight = _observed_weight(family, y, eta)
            if barrier:
                for edge in filter(math.isfinite, (low, high)):
                    barrier_score = barrier / (eta - edge)
                    deviance = deviance - 2 * barrier * np.log(np.abs(eta - edge))
                    score = score + barrier_score
                    weight = weight + barrier_score * barrier_score / barrier
            return (
                block.weighted_sum(deviance) if valid else math.nan,
                pearson,
                block.transposed(block.weighted(score)),
                _cross(block, weight, unit_weights) if needs_cross else None,
            )

        iterate = self._from_sums(beta, self.design.total(sums), reuse)
        if needs_observed and not iterate.information.definite:
            # The likelihood is not concave here, so Newton's step might lead downhill.
            return replace(self, observed=False).at(beta)
        return iterate

    def penalty(self, unpenalised: Iterate) -> float:
        """What a penalised likelihood adds to the deviance of this iterate."""
        return 0.0

    def from_means(self, common_mean: Array | None = None) -> Iterate:
        """A start from means close to the responses, as in R, or from one mean for all rows.

        The step is the weighted regression on X of the working response η + u/w, less the offset.
        For a common mean it is that of η alone, which keeps the fitted means close to it.
        """
        starting = partial(_starting_eta, family=self.family, common_mean=common_mean)
        return self.from_predictors(starting, with_score=common_mean is None)

    def from_predictors(self, starting: Callable[[Block], Array], with_score: bool) -> Iterate:
        """The same from any η, which no coefficients need give."""
        family, unit_weights = self.family, self._has_unit_weights

        def sums(block: Block) -> _Sums:
            eta = starting(block)
            deviance, score, weight = family.working(block.y, eta)
            if block.offset is not None:
                eta = eta - block.offset
            target = weight * eta if weight.ndim == 1 else np.einsum("klm,lm->km", weight, eta)
            if with_score:
                target = target + score
            right_side = block.transposed(block.weighted(target))
            return (
                block.weighted_sum(deviance),
                math.inf,
                right_side,
                _cross(block, weight, unit_weights),
            )

        zero = np.zeros(math.prod(self.design.shape))
        iterate = self._from_sums(zero, self.design.total(sums), None, from_means=True)
        return iterate._replace(means_only=True)

    def largest_eta_change(self, iterate: Iterate) -> float:
        """The most that the next step changes any row's η."""
        step = iterate.step.reshape(self.design.shape)
        return self.design.total(lambda block: np.abs(block.times(step)).max(initial=0), np.maximum)

    def factor(
        self, cross: list[Any], score: Array, deviance: float, from_means: bool
    ) -> Information:
        """The information from a pass's sums. The rest is for a solver that is not exact."""
        information = factored(self.design.assemble(cross))
        if self._has_unit_weights:
            self._constant[:] = [information]
        return information

    @property
    def _has_unit_weights(self) -> bool:
        is_expected = self.family.canonical or not self.observed
        return self.family.unit_weights and is_expected and not self.barrier

    def _from_sums(
        self, beta: Array, sums: _Sums, reuse: Information | None, from_means: bool = False
    ) -> Iterate:
        deviance, pearson, score, cross = sums
        score = score.ravel()
        dispersion = 1.0
        if self.family.estimates_dispersion:
            # Either sum can be swamped by a few extreme rows, so take the smaller.
            df_residual = max(self.design.count - len(beta), 1)
            dispersion = min(abs(deviance), pearson) / df_residual
        if cross is not None:
            information = self.factor(cross, score, deviance, from_means)
        elif self._constant:
            reuse, information = None, self._constant[0]
        else:
            assert reuse
            information = reuse
        if cross is not None and not information.definite and isinstance(self.family, Composite):
            information = information.turned_uphill()
        return self.with_step(beta, float(deviance), dispersion, score, information, reuse is None)

    def with_step(
        self,
        beta: Array,
        deviance: float,
        dispersion: float,
        score: Array,
        information: Information,
        own_information: bool,
    ) -> Iterate:
        """Complete an iterate by solving for its step."""
        step = information.solve(score)
        if self.constraints is not None and np.isfinite(step).all():
            # Lagrange multipliers take out the part of the step that would change Cβ.
            normals = information.solve(self.constraints.T)
            multipliers = Information(self.constraints @ normals).solve(self.constraints @ step)
            step = step - normals @ multipliers
        decrement = float(step @ score)
        if not math.isfinite(decrement) and np.isfinite([*score, *information.diagonal]).all():
            # The weights have underflowed, so there is no curvature: use steepest ascent.
            step, decrement = score, float(score @ score)
        if not math.isfinite(deviance + decrement):
            deviance = math.nan
        return Iterate(
            beta, deviance, dispersion, score, information, step, decrement, own_information
        )


def working_weights(block: Block, family: Distribution, beta: Array | None) -> Array:
    """The prior weights times w, at β, or for None at R's starting means."""
    eta = _starting_eta(block, family) if beta is None else block.predictor(beta)
    _, _, weight = family.working(block.y, eta)
    return block.weighted(weight)


def _starting_eta(block: Block, family: Distribution, common_mean: Array | None = None) -> Array:
    """η at R's starting means, or at one mean for all rows."""
    if common_mean is not None:
        return family.eta_at_mean(np.multiply.outer(common_mean, np.ones(block.size)))
    trials = block.weights if block.rows.trials is None else block.floats(block.rows.trials)
    return family.starting_eta(block.y, 1.0 if trials is None else trials)


def _cross(block: Block, weight: Array, is_one: bool) -> list[Array]:
    """The parts of X′WX. A working weight that is known to be 1 saves a multiplication."""
    return block.cross(block.weights if is_one else block.weighted(weight))


def _observed_weight(family: Distribution, y: Array, eta: Array) -> Array:
    """−∂²ℓ/∂η², by a central difference of the score, so that a family need not supply it."""
    edges = [edge for edge in (*family.edges, family.link.floor) if math.isfinite(edge)]
    if edges:  # stay well inside the range of η
        scale = np.min([np.abs(eta - edge) for edge in edges], axis=0)
    else:
        scale = 1 + np.abs(eta) / LARGE_ETA
    below, above = eta - DIFFERENCE_STEP * scale, eta + DIFFERENCE_STEP * scale
    _, score_below, _ = family.working(y, below)
    _, score_above, _ = family.working(y, above)
    return (score_below - score_above) / (above - below)
