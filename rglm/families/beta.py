"""The beta distribution by its mean μ and precision φ (Ferrari and Cribari-Neto, 2004).

Its shapes are a = μφ and b = (1 − μ)φ, and its variance is μ(1 − μ)/(1 + φ).
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from rglm.arrays import Array, PerRow
from rglm.errors import DataError, choice
from rglm.families.composite import Composite, Shift
from rglm.families.distribution import FormulaPart
from rglm.families.links import LINKS, Link
from rglm.families.stirling import HALF_LOG_2PI, remainders
from rglm.families.targets import Positive, Predictors, Scale, Target

MAX_PRECISION = 1e20  # beyond which the rounding of a mean shows in the density
EXACT_FIT = 1e-24  # of a variance: responses this near their means differ only by rounding


class Beta(Composite):
    """Proportions strictly between 0 and 1. R: `betareg::betareg`.

    As in R, the precision has the identity link if it has no formula part, and else the log.
    """

    name, style = "beta", "betareg"
    links = ("logit", "probit", "cloglog", "loglog", "cauchit", "log")
    fitter_arguments = ("link", "link_phi")
    bounds = (0.0, 1.0)
    eta_range = (-np.inf, np.inf)  # a mean out of range shows as a deviance of NaN
    canonical = False  # R's errors are from the expected information

    def __init__(self, link: str | Link | None = None, link_phi: str | None = None) -> None:
        super().__init__(link)
        self.link_phi = choice("link_phi", link_phi, (None, "identity", "log", "sqrt"))
        self.precision_link = LINKS[link_phi or "log"]
        alone = "(phi)" if link_phi in (None, "identity") else ""
        self.parts = (FormulaPart("mean"), FormulaPart("precision", "(phi)_", alone=alone))

    def for_data(self, parts: int, least: float, greatest: float, response: str) -> Self:
        if least == greatest:
            raise DataError(f"The response {response} is {least:g} in every row.")
        return type(self)(self.link, self.link_phi or ("identity" if parts == 1 else "log"))

    def describe_range(self) -> str:
        return "strictly between 0 and 1. With zeros or ones, use glm() and QuasiBinomial()"

    def arguments(self) -> dict[str, Any]:
        return {"link": self.link.name} | ({"link_phi": self.link_phi} if self.link_phi else {})

    def ratio_of_part(self, number: int) -> str:
        if number:
            return "ratios of precisions" * bool(self.precision_link.ratio)
        words = "ratios of the mean" + "'s odds" * (self.link is LINKS["logit"])
        return words * bool(self.link.ratio)

    # Fitting

    def guess(self, y: Array) -> tuple[Array, Array]:
        """A response near 0 or 1 has a wild η, so it weighs little."""
        eta = self.link.link(y)
        weights = self.link.derivative(eta) ** 2 / (y * (1 - y))
        return np.array([eta, 0 * y]), np.array([np.sqrt(weights), np.ones(len(y))])

    def moments(self, y: Array, eta: Array) -> Array:
        mu = self.link.inverse(eta[0]).clip(1e-9, 1 - 1e-9)
        return np.array([(y - mu) ** 2, mu * (1 - mu), y])

    def starts(self, means: Array) -> list[Shift]:
        """The later ones are flat and ever lower, for where the first has means out of range."""
        squares, most, mean = means
        if squares < EXACT_FIT * most:
            raise DataError("The model fits every response exactly, so the precision is infinite.")
        precision = float(self.precision_link.link(max(most / squares - 1, 0.5)))
        flat = ([self.link.link(mean / x), self.precision_link.link(2.0)] for x in (1, 10, 1e4))
        return [Shift.by(0, precision), *(Shift(np.zeros(2), np.array(x)) for x in flat)]

    def working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        log_mu, log_rest, rise, _ = self.link.tails(eta[0])
        mu, rest = np.exp(log_mu), np.exp(log_rest)
        phi, stretch = self.precision_link.mean_and_slope(eta[1])
        phi = np.where((eta[1] > self.precision_link.floor) & (phi < MAX_PRECISION), phi, np.nan)
        delta, first, second = remainders(np.array([mu * phi, rest * phi, phi]))
        log_y, log_others = np.log(y), np.log1p(-y)
        up, down = log_y - log_mu, log_others - log_rest
        closeness = mu * up + rest * down  # minus the divergence of y from μ
        log_density = phi * closeness + (np.log(phi) + log_mu + log_rest) / 2 - log_y - log_others
        log_density += delta[2] - delta[0] - delta[1] - HALF_LOG_2PI

        of_mu = phi * (up - down - first[0] + first[1]) + (rest - mu) / (2 * mu * rest)
        of_phi = closeness + 0.5 / phi + first[2] - mu * first[0] - rest * first[1]
        # Each trigamma function, less the 1/x that cancels between them.
        a, b = (0.5 / np.square(x * phi) + own for x, own in zip((mu, rest), second))
        slope, weights = mu * rise, np.empty((2, 2, len(y)))
        weights[0, 0] = (phi * phi * (a + b) + phi / (mu * rest)) * slope * slope
        weights[0, 1] = weights[1, 0] = phi * (mu * a - rest * b) * slope * stretch
        weights[1, 1] = mu * mu * a + rest * rest * b - 0.5 / (phi * phi) - second[2]
        weights[1, 1] *= stretch * stretch
        return -2 * log_density, np.array([of_mu * slope, of_phi * stretch]), weights

    def is_unbounded(self, eta: Array) -> Array:
        return self.precision_link.inverse(eta[1]) > MAX_PRECISION / 1e6

    def observed_weights(self, eta: Array, score: Array, expected: Array) -> Array:
        phi, stretch = self.precision_link.mean_and_slope(eta[1])
        weights = expected.copy()
        weights[0, 0] -= score[0] * self.link.bend(eta[0])
        weights[1, 1] -= score[1] * self.precision_link.bend(eta[1])
        weights[0, 1] = weights[1, 0] = expected[0, 1] - score[0] * stretch / phi
        return weights

    # What a fit predicts

    @cached_property
    def targets(self) -> Mapping[str, Target]:
        least = -np.inf if self.precision_link.ratio else 0.0
        return {
            "response": Predictors((0,), Scale(self.link, self.edges)),
            "link": Predictors((0,)),
            "precision": Predictors((1,), Scale(self.precision_link, (least, np.inf))),
            "variance": Positive(self._log_variance),
        }

    def _log_variance(self, eta: Array) -> tuple[Array, Array]:
        log_mu, log_rest, rise, fall = self.link.tails(eta[0])
        phi, stretch = self.precision_link.mean_and_slope(eta[1])
        return log_mu + log_rest - np.log1p(phi), np.array([rise - fall, -stretch / (1 + phi)])

    def response_variance(self, eta: Array) -> Array:
        return self.targets["variance"].value(eta)

    def _shapes(self, eta: Array) -> Array:
        return np.exp(self.link.tails(eta[0])[:2]) * self.precision_link.inverse(eta[1])

    def distribution_function(self, y: Array, eta: Array, dispersion: PerRow) -> Array:
        return special.betainc(*self._shapes(eta), y)

    def draw(self, rng: np.random.Generator, eta: Array, dispersion: PerRow) -> Array:
        return np.asarray(rng.beta(*self._shapes(eta)))
