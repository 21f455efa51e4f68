"""The derivatives of each row's log-likelihood that Laplace's approximation needs.

The random effects shift the first linear predictor by t = z′b, or for an ordered response all of
them. Along t a row has the score r = ∂ℓ/∂t and the observed weight w = −∂r/∂t. The approximation
holds w, so its gradient needs the derivatives of w too.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.engine.mixed.rows import Part
from rglm.families import Distribution, Family, NegativeBinomial

DIFFERENCE_STEP = 1e-4  # of the scale of η: a central difference then has eight correct digits


class Slopes(NamedTuple):
    """Each row's derivatives in its linear predictors, or in one more parameter.

    Attributes:
        score: Of ℓ.
        pull: Of −r.
        rise: Of w.
    """

    score: Array
    pull: Array
    rise: Array


@dataclass(frozen=True)
class Response:
    """A distribution, with the logarithm of any parameter that it has beside the coefficients."""

    family: Distribution
    extra: float | None = None  # that of the dispersion, or of the negative binomial's theta

    @classmethod
    def at(cls, family: Distribution, extras: Array) -> Response:
        if not extras.size:
            return cls(family)
        if family.estimates_theta:
            family = NegativeBinomial(math.exp(extras[0]), family.link)
        return cls(family, float(extras[0]))

    @property
    def dispersion(self) -> float:
        is_estimated = self.extra is not None and self.family.estimates_dispersion
        return math.exp(self.extra or 0) if is_estimated else 1.0


def has_exact_rise(family: Distribution) -> bool:
    """Under a canonical link w is a multiple of μ′, so its derivative needs no difference."""
    return isinstance(family, Family) and family.canonical


class Derivatives:
    """Those of a block's rows at given linear predictors, with their prior weights.

    Attributes:
        eta: Their linear predictors.
        loss: −2ℓ of each, less a term in y alone.
        score: ∂ℓ/∂η, in the shape of η.
        weights: −∂²ℓ/∂η², as the block's `cross` takes them.
        pull: −∂r/∂η, in the shape of η.
    """

    def __init__(self, block: Block, response: Response, eta: Array, observed: bool = True) -> None:
        """If not `observed`, the weights are the expected ones."""
        self.block, self.response, self.family, self.eta = block, response, response.family, eta
        self._observed = observed and not self.family.canonical
        self._deviance, self.score, self.weights = self._derivatives(self.eta)
        self.pull = self.block.weights_along_shift(self.weights)
        self.r, self.w = self.block.along_shift(self.score), self.block.along_shift(self.pull)

    def _derivatives(self, eta: Array) -> list[Array]:
        loss, score, weights = self.family.working(self.block.y, eta)
        if self._observed:
            weights = self.family.observed_weights(eta, score, weights)
        if self.block.weights is None and self.response.extra is None:
            return [loss, score, weights]
        scale = self.block.prior / self.response.dispersion
        return [loss * scale, score * scale, weights * scale]

    @property
    def loss(self) -> Array:
        family, (low, high), loss = self.family, self.family.eta_range, self._deviance
        if low > -math.inf or high < math.inf:
            loss = np.where((low < self.eta) & (self.eta < high), loss, np.nan)
        if self.response.extra is None:
            return loss
        assert isinstance(family, Family)
        return loss + family.normaliser(self.block.y, self.block.prior, self.response.dispersion)

    @cached_property
    def slopes(self) -> Slopes:
        """Those in η. The order of derivatives is free, so ∂w/∂η is the slope of `pull` in t."""
        block, link = self.block, self.family.link
        if has_exact_rise(self.family):
            return Slopes(self.score, self.pull, self.w * link.bend(self.eta))
        scale = np.ones(block.size)
        if self.eta.ndim == 1:  # stay well inside the range of η
            edges = [np.abs(self.eta - x) for x in self.family.eta_range if math.isfinite(x)]
            scale = np.min(edges, axis=0) if edges else scale * link.reach(self.eta)
        step = DIFFERENCE_STEP * scale
        above, below = (
            block.weights_along_shift(self._derivatives(block.shifted(self.eta, x))[2])
            for x in (step, -step)
        )
        return Slopes(self.score, self.pull, (above - below) / (2 * step))

    @cached_property
    def extra_slopes(self) -> Slopes:
        """Those in the extra parameter."""
        family, block = self.family, self.block
        assert isinstance(family, Family)
        if not isinstance(family, NegativeBinomial):  # ℓ, r and w are all divided by φ
            rest = family.normaliser_slope(block.prior, self.response.dispersion)
            return Slopes((self._deviance - rest) / 2, self.r, -self.w)
        theta, (mu, slope) = family.size, family.link.mean_and_slope(self.eta)
        share = mu / (mu + theta)  # −∂ log V/∂ log θ
        score = block.weighted(theta * family.theta_derivatives(block.y, mu)[0])
        rise = self.w * share - self.r * slope * (1 - share) / (mu + theta)
        return Slopes(score, -self.r * share, rise)

    @property
    def extra_information(self) -> float:
        """A rough one, for the extra parameter."""
        block, score = self.block, self.extra_slopes.score
        if self.family.estimates_dispersion:
            return self.family.likelihood_size(block.size, block.prior.sum()) / 2
        return float(score @ (score / block.prior))

    def log_likelihood(self) -> float:
        """The sum of ℓ, with every constant."""
        block, dispersion = self.block, self.response.dispersion
        trials = block.floats(block.rows.trials)
        return self.family.log_likelihood(block.y, self.eta, block.prior, dispersion, trials).sum()


class RowState(Derivatives):
    """The same for one part of a mixed model, at given coefficients and random effects."""

    def __init__(self, part: Part, response: Response, beta: Array, effects: Array) -> None:
        self.part, block = part, part.block
        super().__init__(block, response, block.shifted(block.predictor(beta), part.times(effects)))

    @property
    def pulls(self) -> Array:
        """−∂Z′r/∂β, of shape (p, Q)."""
        return self.part.by_effect(lambda z, *levels: self.block.by_level(self.pull * z, *levels))
