"""Links: η = g(μ). None clamps its tails."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from rglm.arrays import Array, PerRow


class Ratio(NamedTuple):
    """What the exponential of a difference on a link's scale is, in the words of each table."""

    name: str  # empty if it is the family's ratio of means
    column: str
    scale: str
    per_unit: float = 1.0  # the logarithm of the ratio for a difference of one


MEAN_RATIO = Ratio("", "ratio", "log")
ODDS_RATIO = Ratio("Odds ratio", "odds.ratio", "log odds ratio")


class Link:
    """A link function. R: `make.link`.

    A link of your own needs a `name`, `link`, `inverse` and `derivative`.

    Examples:
        >>> class LogLog(Link):
        ...     name = "loglog"
        ...     def link(self, mu): return -np.log(-np.log(mu))
        ...     def inverse(self, eta): return np.exp(-np.exp(-eta))
        ...     def derivative(self, eta): return np.exp(-eta - np.exp(-eta))
        >>> round(glm("am ~ wt", mtcars, Binomial(LogLog())).deviance, 3)
        19.336
    """

    name: str
    floor = -math.inf  # the inverse is defined for η above this
    is_identity = False
    ratio: Ratio | None = None  # if differences in η are logarithms of ratios
    exponential_tails = False  # whether μ nears each of its finite limits as e^−|η| does

    def link(self, mu: PerRow) -> Array:
        """η = g(μ)."""
        raise NotImplementedError

    def inverse(self, eta: Array) -> Array:
        """μ = g⁻¹(η)."""
        raise NotImplementedError

    def derivative(self, eta: Array) -> Array:
        """dμ/dη."""
        raise NotImplementedError

    def mean_and_slope(self, eta: Array) -> tuple[Array, Array]:
        """μ and dμ/dη together, for links that share work between them."""
        return self.inverse(eta), self.derivative(eta)

    def bend(self, eta: Array) -> Array:
        """μ″/μ′, by a central difference unless a link overrides this."""
        step = 1e-5 * self.reach(eta)
        return (self.derivative(eta + step) - self.derivative(eta - step)) / (
            2 * step * self.derivative(eta)
        )

    def reach(self, eta: Array) -> PerRow:
        """Roughly how far η can move before dμ/dη changes much."""
        return 1.0

    def tails(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        """For a probability: log μ, log(1 − μ), μ′/μ and μ′/(1 − μ).

        These stay accurate where μ itself has rounded to 0 or 1, if a link overrides this.
        """
        mu, slope = self.mean_and_slope(eta)
        low, high = np.maximum(mu, 1e-300), np.maximum(1 - mu, 1e-300)
        return np.log(low), np.log(high), slope / low, slope / high

    def __repr__(self) -> str:
        return repr(self.name)


class Identity(Link):
    name = "identity"
    is_identity = True

    def link(self, mu: PerRow) -> Array:
        return np.asarray(mu, float)

    def inverse(self, eta: Array) -> Array:
        return eta

    def derivative(self, eta: Array) -> Array:
        return np.ones_like(eta)

    def bend(self, eta: Array) -> Array:
        return np.zeros_like(eta)


class Log(Link):
    name = "log"
    ratio = MEAN_RATIO
    exponential_tails = True

    def link(self, mu: PerRow) -> Array:
        return np.asarray(np.log(mu))

    def inverse(self, eta: Array) -> Array:
        return np.exp(eta)

    derivative = inverse

    def mean_and_slope(self, eta: Array) -> tuple[Array, Array]:
        mu = np.exp(eta)
        return mu, mu

    def bend(self, eta: Array) -> Array:
        return np.ones_like(eta)

    def tails(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        mu, rest = np.exp(eta), -np.expm1(eta)
        return eta, np.log(rest), np.ones_like(eta), mu / rest


class Power(Link):
    """η = μ to a power other than 0 or 1."""

    def __init__(self, power: float, name: str | None = None) -> None:
        self.power = power
        self.name = name or f"mu^{power:g}"
        self.floor = -math.inf if power == -1 else 0.0

    def link(self, mu: PerRow) -> Array:
        return np.asarray(mu, float) ** self.power

    def inverse(self, eta: Array) -> Array:
        return eta ** (1 / self.power)

    def derivative(self, eta: Array) -> Array:
        return self.mean_and_slope(eta)[1]

    def mean_and_slope(self, eta: Array) -> tuple[Array, Array]:
        mu = self.inverse(eta)
        return mu, mu / (self.power * eta)

    def bend(self, eta: Array) -> Array:
        return (1 / self.power - 1) / eta

    def reach(self, eta: Array) -> PerRow:
        return np.abs(eta)


class Logit(Link):
    name = "logit"
    ratio = ODDS_RATIO
    exponential_tails = True

    def link(self, mu: PerRow) -> Array:
        return special.logit(mu)

    def inverse(self, eta: Array) -> Array:
        return special.expit(eta)

    def derivative(self, eta: Array) -> Array:
        return special.expit(eta) * special.expit(-eta)

    def bend(self, eta: Array) -> Array:
        return -np.tanh(eta / 2)

    def tails(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        below = np.minimum(eta, 0.0)
        above = below - eta
        norm = np.log1p(np.exp(below + above))
        below -= norm
        above -= norm
        return below, above, np.exp(above), np.exp(below)


class Probit(Link):
    name = "probit"

    def link(self, mu: PerRow) -> Array:
        return special.ndtri(mu)

    def inverse(self, eta: Array) -> Array:
        return special.ndtr(eta)

    def derivative(self, eta: Array) -> Array:
        return np.exp(-0.5 * eta * eta) / math.sqrt(2 * math.pi)

    def bend(self, eta: Array) -> Array:
        return -eta

    def tails(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        # Mills's ratio gives the smaller tail without underflow, and that gives the larger.
        mills = math.sqrt(math.pi / 2) * special.erfcx(np.abs(eta) / math.sqrt(2))
        log_density = -0.5 * (eta * eta + math.log(2 * math.pi))
        density = np.exp(log_density)
        small = density * mills
        logs = np.log1p(-small), log_density + np.log(mills)
        hazards = density / (1 - small), 1 / mills
        up = eta > 0
        return (
            np.where(up, *logs),
            np.where(up, *logs[::-1]),
            np.where(up, *hazards),
            np.where(up, *hazards[::-1]),
        )


class CLogLog(Link):
    name = "cloglog"

    def link(self, mu: PerRow) -> Array:
        return np.log(-np.log1p(-np.asarray(mu)))

    def inverse(self, eta: Array) -> Array:
        return -np.expm1(-self._hazard(eta))

    def derivative(self, eta: Array) -> Array:
        return np.exp(eta - self._hazard(eta))

    def bend(self, eta: Array) -> Array:
        return 1 - self._hazard(eta)

    def tails(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        hazard = self._hazard(eta)
        ratio = hazard / -np.expm1(-hazard)  # e^η / μ, which tends to 1 in the lower tail
        log_mu = np.minimum(eta, 600.0) - np.log(ratio)
        return log_mu, -hazard, ratio * np.exp(-hazard), hazard

    @staticmethod
    def _hazard(eta: Array) -> Array:
        return np.exp(np.clip(eta, -600.0, 600.0))  # e^η, kept within what a float can hold


class LogLog(Link):
    """The mirror image of the complementary log-log link."""

    name = "loglog"
    mirror = CLogLog()

    def link(self, mu: PerRow) -> Array:
        return np.asarray(-np.log(-np.log(mu)))

    def inverse(self, eta: Array) -> Array:
        return np.exp(self.tails(eta)[0])

    def derivative(self, eta: Array) -> Array:
        return self.mirror.derivative(-eta)

    def bend(self, eta: Array) -> Array:
        return -self.mirror.bend(-eta)

    def tails(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        log_rest, log_mu, fall, rise = self.mirror.tails(-eta)
        return log_mu, log_rest, rise, fall


class Cauchit(Link):
    name = "cauchit"

    def link(self, mu: PerRow) -> Array:
        mu = np.asarray(mu)
        return np.where(mu % 1 == 0, (mu - 0.5) * np.inf, np.tan(np.pi * (mu - 0.5)))

    def inverse(self, eta: Array) -> Array:
        return np.arctan2(1.0, -eta) / np.pi

    def derivative(self, eta: Array) -> Array:
        return 1 / (np.pi * (1 + eta * eta))

    def bend(self, eta: Array) -> Array:
        return -2 * eta / (1 + eta * eta)

    def tails(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        mu, rest, slope = self.inverse(eta), self.inverse(-eta), self.derivative(eta)
        return np.log(mu), np.log(rest), slope / mu, slope / rest


LINKS: dict[str, Link] = {
    link.name: link
    for link in (
        *(Identity(), Log(), Logit(), Probit(), CLogLog(), LogLog(), Cauchit()),
        *(Power(-1, "inverse"), Power(0.5, "sqrt"), Power(-2, "1/mu^2")),
    )
}


def power_link(power: float) -> Link:
    """The link μ^power, where the power 0 stands for the logarithm."""
    return {0: LINKS["log"], 1: LINKS["identity"]}.get(power) or Power(power)  # type: ignore[call-overload]
