"""Counts with a model of their own for the zeros (Mullahy, 1986; Lambert, 1992).

The linear predictors are the log of the count part's mean μ, that of a probability p, and for a
negative binomial count part the log of θ. In a hurdle model p is the chance of a positive count. In
a zero-inflated one it is the chance of a zero that the count part has no say in.
"""

import copy
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, NamedTuple, Self, get_args

import numpy as np
from scipy import special

from rglm.arrays import Array, PerRow
from rglm.errors import DataError, GLMError, choice
from rglm.families.composite import Composite, Limit, Shift
from rglm.families.counts import on_counts
from rglm.families.distribution import FormulaPart
from rglm.families.links import LINKS, Link
from rglm.families.stirling import log1p_less_x, remainders
from rglm.families.targets import Positive, Predictors, Scale, Target

CountDistribution = Literal["poisson", "negbin", "geometric"]
ZERO_LINKS = ("logit", "probit", "cloglog", "loglog", "cauchit")
MAX_COUNT = 1000  # that gets a column of its own among the probabilities
LIMIT_ETA = 150.0  # whose exponential can still be raised to the fourth power
POISSON_THETA = 1e30  # at which each formula for the negative binomial is Poisson's

COUNT_LIMITS = (
    Limit(0, -1, "the count part's mean falls to zero"),
    Limit(2, -1, "", "theta falls to zero, which makes the counts a logarithmic series"),
    Limit(2, 1, "", "theta is infinite", 'With no overdispersion, dist="poisson" fits as well.'),
)


class Logarithm(NamedTuple):
    """That of a probability in each row, with its gradient (K, n) and Hessian (K, K, n) in η."""

    value: Array
    gradient: Array
    hessian: Array

    @classmethod
    def zeros(cls, eta: Array) -> Logarithm:
        return cls(np.zeros(eta.shape[1]), np.zeros(eta.shape), np.zeros((len(eta), *eta.shape)))


class TwoPart(Composite):
    """What the two models share: the count part, and the link of p."""

    links = ("log",)
    fitter_arguments = ("dist", "link")
    bounds = (0.0, np.inf)
    attains_bounds = discrete = is_count = True
    eta_range = (-np.inf, np.inf)
    odds_of: ClassVar[str]

    def __init__(self, dist: str = "poisson", link: str = "logit", largest: int = 0) -> None:
        """`largest` is set by the fit, from the response."""
        super().__init__()
        self.dist, self.largest = choice("dist", dist, get_args(CountDistribution)), largest
        self.zero_link = LINKS[choice("link", link, ZERO_LINKS)]
        self.parts = (FormulaPart("count", "count_"), FormulaPart("zero", "zero_", "."))
        if dist == "negbin":
            self.parts += (FormulaPart("theta", alone="Log(theta)", is_auxiliary=True),)

    def for_data(self, parts: int, least: float, greatest: float, response: str) -> Self:
        if least > 0:
            raise DataError(
                f"The response {response} has no zeros, so there is nothing for the zero part to "
                "fit. Use glm() with Poisson(), or glm_nb()."
            )
        if greatest == 0:
            raise DataError(f"The response {response} is 0 in every row.")
        own = copy.copy(self)
        own.largest = int(greatest)
        vars(own).pop("targets", None)
        return own

    def outside(self, y: Array) -> Array:
        return (y < 0) | (np.abs(y - np.rint(y)) > 1e-7 * np.maximum(y, 1))

    def describe_range(self) -> str:
        return "that are counts: whole numbers, 0 or more"

    def arguments(self) -> dict[str, Any]:
        arguments: dict[str, Any] = {"dist": self.dist, "link": self.zero_link.name}
        return arguments | ({"largest": self.largest} if self.largest else {})

    def ratio_of_part(self, number: int) -> str:
        if number:
            return f"odds ratios of {self.odds_of}" * (self.zero_link is LINKS["logit"])
        return "ratios of its mean"

    @property
    def remedies(self) -> Mapping[str, str]:  # type: ignore[override]
        if self.dist != "poisson":
            return {"excess zeros": "Try more terms in the zero part."}
        advice = 'Try update(fit, dist="negbin").'
        return {"overdispersion": advice, "excess zeros": advice}

    # The count part, as it is without the zero part

    def _theta(self, eta: Array) -> PerRow:
        if self.dist == "negbin":
            return _bounded_exp(eta[2])
        return 1.0 if self.dist == "geometric" else POISSON_THETA

    def _log_count(self, y: Array, eta: Array) -> Logarithm:
        """Of the chance of y."""
        mu, (value, gradient, hessian) = _bounded_exp(eta[0]), Logarithm.zeros(eta)
        value = y * eta[0].clip(-LIMIT_ETA, LIMIT_ETA) - on_counts(
            lambda k: special.gammaln(k + 1), y
        )
        if self.dist == "poisson":
            gradient[0], hessian[0, 0] = y - mu, -mu
            return Logarithm(value - mu, gradient, hessian)
        theta = self._theta(eta) + 0 * y
        total, share = theta + y, theta / (theta + mu)
        excess = (y - mu) / (theta + mu)
        log_ratio = np.where(excess > -0.5, np.log1p(excess), np.log(total / (theta + mu)))
        delta, first, second = _remainder_changes(theta, y)
        value += total * log_ratio - np.log1p(y / theta) / 2 - y + delta
        gradient[0], hessian[0, 0] = theta * excess, -total / (theta + mu) * mu * share
        if self.dist == "negbin":
            gradient[2] = theta * (log1p_less_x(excess, log_ratio) + first) + y / (2 * total)
            hessian[0, 2] = hessian[2, 0] = excess * mu * share
            hessian[2, 2] = theta * theta * (excess * excess / total + second) + gradient[2]
            hessian[2, 2] -= y / total * (theta + y / 2) / total
        return Logarithm(value, gradient, hessian)

    def _log_zero(self, eta: Array) -> Logarithm:
        """The same at y = 0, where it is simpler."""
        mu, (_, gradient, hessian) = _bounded_exp(eta[0]), Logarithm.zeros(eta)
        if self.dist == "poisson":
            gradient[0] = hessian[0, 0] = -mu
            return Logarithm(-mu, gradient, hessian)
        theta = self._theta(eta)
        log1p, share = np.log1p(mu / theta), mu / (theta + mu)
        gradient[0], hessian[0, 0] = -theta * share, -theta * share * theta / (theta + mu)
        if self.dist == "negbin":
            gradient[2] = theta * log1p_less_x(-share, -log1p)
            hessian[0, 2] = hessian[2, 0] = -theta * share * share
            hessian[2, 2] = gradient[2] + theta * share * share
        return Logarithm(-theta * log1p, gradient, hessian)

    def _count_above(self, y: Array, eta: Array) -> Array:
        """The chance of more than y, for y of 0 or more."""
        mu, theta = np.exp(eta[0]), self._theta(eta)
        if self.dist == "poisson":
            return special.pdtrc(y, mu)
        return special.betainc(y + 1, theta, mu / (mu + theta))

    # The whole distribution is the count part's above zero, times a factor

    def _log_factor(self, eta: Array) -> tuple[Array, Array]:
        """Its logarithm, and the gradient of that."""
        raise NotImplementedError

    def _log_mean(self, eta: Array) -> tuple[Array, Array]:
        value, gradient = self._log_factor(eta)
        gradient[0] += 1
        return value + eta[0], gradient

    def response_variance(self, eta: Array) -> Array:
        mean = self.mean(eta)
        return mean * (1 + np.exp(eta[0]) * (1 + 1 / self._theta(eta)) - mean)

    def distribution_function(self, y: Array, eta: Array, dispersion: PerRow) -> Array:
        above = np.exp(self._log_factor(eta)[0]) * self._count_above(np.maximum(y, 0), eta)
        return np.where(y < 0, 0.0, 1 - above)

    def draw(self, rng: np.random.Generator, eta: Array, dispersion: PerRow) -> Array:
        """By inversion, since a truncated count with a tiny mean would defeat rejection."""
        chance = rng.random(eta.shape[1]) * np.exp(-self._log_factor(eta)[0])
        low, high = np.full(len(chance), -1.0), np.zeros(len(chance))
        while (short := self._count_above(high, eta) > chance).any():
            low, high = np.where(short, high, low), np.where(short, 2 * high + 1, high)
        while (rows := np.flatnonzero(high - low > np.maximum(1, 1e-15 * high))).size:
            middle = (low[rows] + high[rows]) // 2
            short = self._count_above(middle, eta[:, rows]) > chance[rows]
            low[rows[short]], high[rows[~short]] = middle[short], middle[~short]
        return high

    @cached_property
    def targets(self) -> Mapping[str, Target]:
        labels = tuple(map(str, range(min(self.largest, MAX_COUNT) + 1)))
        return {
            "response": Positive(self._log_mean),
            "count": Predictors((0,), Scale(self.link)),
            "zero": self._zero_target,
            "prob": Positive(partial(self._log_chances, len(labels)), labels),
            "link": Predictors((0,)),
        }

    @property
    def _zero_target(self) -> Target:
        raise NotImplementedError

    def _log_chances(self, count: int, eta: Array) -> tuple[Array, Array]:
        if self.largest > MAX_COUNT:
            raise GLMError(f'type="prob" is for counts up to {MAX_COUNT:,}, not {self.largest:,}.')
        each = [self.working(np.full(eta.shape[1], float(y)), eta)[:2] for y in range(count)]
        return np.array([-loss / 2 for loss, _ in each]), np.array([score for _, score in each])

    # Starts

    def guess(self, y: Array) -> tuple[Array, Array]:
        """The count part from the positive counts. A little of the zeros keeps every level in."""
        eta, weights = super().guess(y)
        eta[0], weights[0] = np.log(y + 0.1), np.where(y > 0, np.sqrt(y), self.zero_weight)
        eta[1] = self.zero_link.link(0.5) + self.sign_of_zeros * np.where(y > 0, -1.5, 1.5)
        return eta, weights

    zero_weight: ClassVar[float]
    sign_of_zeros: ClassVar[int]  # whether p rises with them


def _bounded_exp(eta: Array) -> Array:
    """A mean or a theta on its way to a limit, where a zero's likelihood must not overflow."""
    return np.exp(eta.clip(-LIMIT_ETA, LIMIT_ETA))


def _remainder_changes(theta: Array, y: Array) -> Array:
    """Stirling's remainders at theta + y, less those at theta, which is mostly one number."""

    def changes(size: Array, count: Array) -> Array:
        return remainders(size + count) - remainders(size + 0 * count)

    if theta.size and theta.shape == np.shape(y) and (theta == theta.flat[0]).all():
        return on_counts(partial(changes, theta.flat[0]), y)
    return changes(theta, y)


def _binary(link: Link, eta: Array) -> tuple[Logarithm, Logarithm]:
    """Of p, and of 1 − p, in their one predictor."""
    log_p, log_rest, rise, fall = link.tails(eta)
    bend = link.bend(eta)
    of_p = Logarithm(log_p, rise, rise * (bend - rise))
    return of_p, Logarithm(log_rest, -fall, -fall * (bend + fall))


class Hurdle(TwoPart):
    """A binary model for whether a count is positive, and one for it if so. R: `pscl::hurdle`."""

    name = style = "hurdle"
    odds_of, zero_weight, sign_of_zeros = "a positive count", 0.0, -1
    limits = (Limit(1, -1, "every count is zero"), Limit(1, 1, "no count is zero"), *COUNT_LIMITS)

    def informs(self, y: Array) -> Array:
        informs = np.tile(y > 0, (self.outputs, 1))
        informs[1] = True
        return informs

    def starts(self, means: Array) -> list[Shift]:
        return [Shift.by(*[-0.3, 0, 0][: self.outputs])]

    def working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        positive, zero = _binary(self.zero_link, eta[1])
        rows, (value, gradient, hessian) = np.flatnonzero(y), Logarithm.zeros(eta)
        value, gradient[1], hessian[1, 1] = (np.where(y > 0, *both) for both in zip(positive, zero))
        count, none = self._log_count(y[rows], eta[:, rows]), self._log_zero(eta[:, rows])
        odds = 1 / np.expm1(-none.value)  # of a zero in the count part, which truncation removes
        pull = odds * none.gradient
        value[rows] += count.value - np.log(-np.expm1(none.value))
        gradient[:, rows] += count.gradient + pull
        hessian[..., rows] += (
            count.hessian + odds * none.hessian + pull[:, None] * (pull + none.gradient)
        )
        return -2 * value, gradient, -hessian

    def _log_factor(self, eta: Array) -> tuple[Array, Array]:
        none, (log_p, _, rise, _) = self._log_zero(eta), self.zero_link.tails(eta[1])
        gradient = none.gradient / np.expm1(-none.value)
        gradient[1] = rise
        return log_p - np.log(-np.expm1(none.value)), gradient

    @property
    def _zero_target(self) -> Target:
        """As in pscl, it is that factor, so that its product with the count part is the mean."""
        return Positive(self._log_factor)

    def extra_variance(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        mu = np.exp(eta[0])
        score = np.where(y > 0, (y - mu) ** 2 - y + mu * mu / np.expm1(mu), 0)
        return weights * score, weights * score**2


class ZeroInflated(TwoPart):
    """A mixture of counts and certain zeros. R: `pscl::zeroinfl`."""

    name, style = "zero-inflated", "zeroinfl"
    odds_of, zero_weight, sign_of_zeros = "an excess zero", 0.01, 1
    has_several_peaks = inflates_zeros = True
    limits = (
        Limit(
            1,
            -1,
            "there are no excess zeros",
            "there are no excess zeros at all",
            "The count part alone fits as well: use glm() or glm_nb().",
        ),
        Limit(1, 1, "every count is an excess zero"),
        *COUNT_LIMITS,
    )

    def moments(self, y: Array, eta: Array) -> Array:
        return np.array([y == 0, y, np.exp(eta[0])])

    def starts(self, means: Array) -> list[Shift]:
        """The zero part explains all of the zeros, or half of them alike, or few."""
        zeros, mean, guessed = means
        starts = [Shift.by(0, 0, 0)]
        for share, theta in ((zeros / 2, 1.0), (zeros / 10, -1.0)):
            shift = [np.log(mean / guessed / (1 - share)), self.zero_link.link(share), theta]
            starts.append(Shift(np.array([1, 0, 0]), np.array(shift)))
        return [Shift(scale[: self.outputs], shift[: self.outputs]) for scale, shift in starts]

    def working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        certain, other = _binary(self.zero_link, eta[1])
        value, gradient, hessian = self._log_count(y, eta)
        value += other.value
        gradient[1], hessian[1, 1] = other.gradient, other.hessian

        # A zero has two sources, which the derivatives weigh by their posterior chances.
        rows = np.flatnonzero(y == 0)
        gap, total = gradient[:, rows], np.logaddexp(value[rows], certain.value[rows])
        counted, excess = np.exp(value[rows] - total), np.exp(certain.value[rows] - total)
        own, bends = counted * gap, counted * hessian[..., rows]
        own[1] += excess * certain.gradient[rows]
        bends[1, 1] += excess * certain.hessian[rows]
        gap[1] -= certain.gradient[rows]
        gap *= np.sqrt(counted * excess)
        value[rows], gradient[:, rows], hessian[..., rows] = total, own, bends + gap[:, None] * gap
        return -2 * value, gradient, -hessian

    def _log_factor(self, eta: Array) -> tuple[Array, Array]:
        (_, log_rest, _, fall), gradient = self.zero_link.tails(eta[1]), np.zeros(eta.shape)
        gradient[1] = -fall
        return log_rest, gradient

    @property
    def _zero_target(self) -> Target:
        return Predictors((1,), Scale(self.zero_link))

    def extra_variance(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        mu, (log_p, log_rest, *_) = np.exp(eta[0]), self.zero_link.tails(eta[1])
        score = ((y - mu) ** 2 - y) * np.where(y > 0, 1, special.expit(log_rest - mu - log_p))
        return weights * score, weights * score**2
