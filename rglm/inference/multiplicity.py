"""P-values and intervals that hold for a whole family of m estimates at once.

Tukey's and Dunnett's methods need the chance that the largest of m correlated |t| passes a value.
For normal estimates that is found on a grid, as a multiple of the chance for one. It is then
averaged over the estimated standard deviation.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import special
lazy from scipy.interpolate import CubicSpline
lazy from scipy.optimize import brentq
lazy from scipy.stats import qmc

from rglm.arrays import TINY, Array, PerRow
from rglm.errors import GLMError, choice
from rglm.models.estimand import critical_value, two_sided

STEPWISE = ("holm", "hochberg", "fdr", "BY")  # which have no intervals of their own
ADJUSTMENTS = ("tukey", "dunnett", "mvt", "scheffe", "sidak", "bonferroni", *STEPWISE, "none")
SIZES = np.linspace(0, 12, 241)  # of |z|. Past 12 the multiple is as good as constant.
MAX_CORRELATED = 200  # estimates in one family of Dunnett's
MAX_SHARED = 0.999  # of a variance: the quadrature's step shrinks with the root of the rest
SINGULAR = 1e-10  # an eigenvalue of their correlations that is only rounding
DIRECTIONS = 2**15  # which gives a p-value to about 0.2% of itself
DF_DECIMALS = 5  # to which the degrees of freedom of a balanced design agree

Tail = Callable[[Array], Array]


def adjustment(name: str) -> str:
    """The name of a method, from any of R's for it."""
    names = {"BH": "fdr", "dunnettx": "dunnett"}
    spelled = name.lower() if isinstance(name, str) and name.lower() in ADJUSTMENTS else name
    return names.get(spelled := choice("adjust", spelled, (*ADJUSTMENTS, *names)), spelled)


@dataclass(frozen=True, eq=False)
class Family:
    """Estimates that are judged together.

    Attributes:
        size: m. It must not depend on the responses, so it counts an infinite estimate too.
        df: The degrees of freedom of all, or of each, which is then judged by its own.
        covariance: Gives the covariance of those that have an error.
    """

    method: str
    size: int
    df: PerRow
    covariance: Callable[[], Array] | None = None

    def p_values(self, statistics: Array) -> Array:
        """The adjusted two-sided p-values."""
        return self._p_values(statistics, self.df)

    @np.errstate(all="ignore")
    def _p_values(self, statistics: Array, df: PerRow) -> Array:
        p, m = two_sided(statistics, df), self.size
        if self.method == "none" or m < 2 or np.isnan(p).all():
            return p
        if self.method in STEPWISE:
            return _stepwise(p, m, self.method)
        if self.method == "bonferroni":
            return np.minimum(m * p, 1)
        if self.method == "sidak":
            return -np.expm1(m * np.log1p(-p))
        if self.method == "scheffe":
            if np.all(df == math.inf):
                return special.chdtrc(self.rank, statistics**2)
            return special.fdtrc(self.rank, df, statistics**2 / self.rank)
        sizes = np.abs(statistics)
        if not isinstance(df, np.ndarray):
            return np.minimum(p * _mean_multiple(self._multiple, sizes, df), 1)
        for i in np.flatnonzero(~np.isnan(p)):
            p[i] *= _mean_multiple(self._multiple, sizes[[i]], df[i])[0]
        return np.minimum(p, 1)

    def critical_value(self, level: float) -> PerRow:
        """How many standard errors each interval reaches, so that all hold with this chance."""
        if not isinstance(self.df, np.ndarray):
            return self._critical_value(level, self.df)
        distinct, which = np.unique(self.df.round(DF_DECIMALS), return_inverse=True)
        return np.take([self._critical_value(level, float(df)) for df in distinct], which)

    def _critical_value(self, level: float, df: float) -> float:
        single = critical_value(level, df)
        if self.method == "none" or self.size < 2 or math.isnan(single):
            return single
        widest = critical_value(1 - (1 - level) / self.size, df)
        if self.method in ("bonferroni", *STEPWISE):
            return widest

        def excess(t: float) -> float:
            return float(self._p_values(np.array([t]), df)[0]) - (1 - level)

        return brentq(excess, single / 2, 2 * widest * math.sqrt(self.size), xtol=1e-10)

    def describe(self, of_intervals: bool) -> str:
        """As in emmeans's notes."""
        if self.method == "tukey":
            return f"tukey method for comparing a family of {_means_with(self.size):.3g} estimates"
        if self.method == "scheffe":
            return f"scheffe method with rank {self.rank}"
        name = "bonferroni" if of_intervals and self.method in STEPWISE else self.method
        return f"{name} method for {self.size} {'estimates' if of_intervals else 'tests'}"

    @cached_property
    def _correlation(self) -> Array:
        assert self.covariance
        covariance = self.covariance()
        errors = np.sqrt(covariance.diagonal())
        return covariance / errors / errors[:, None]

    @cached_property
    def rank(self) -> int:
        """The dimension of the space that they span."""
        return max(int((np.linalg.eigvalsh(self._correlation) > SINGULAR).sum()), 1)

    @cached_property
    def _multiple(self) -> Tail:
        if self.method == "tukey":
            return _range_multiple(self.size)
        if self.size > MAX_CORRELATED:
            raise GLMError(
                f'adjust="{self.method}" takes at most {MAX_CORRELATED} comparisons, and this has '
                f'{self.size:,}. Use adjust="sidak", which is a little wider.'
            )
        correlation = np.eye(self.size)  # one with no error counts as independent
        known = len(self._correlation)
        correlation[:known, :known] = self._correlation
        return _largest_multiple(correlation)


def _stepwise(p: Array, m: int, method: str) -> Array:
    order, ranks = np.argsort(p), np.arange(1, len(p) + 1)
    scaled = p[order] * (m + 1 - ranks if method in ("holm", "hochberg") else m / ranks)
    if method == "BY":
        scaled *= (1 / np.arange(1, m + 1)).sum()
    if method == "holm":
        stepped = np.maximum.accumulate(scaled)
    else:
        stepped = np.fmin.accumulate(scaled[::-1])[::-1]
    return np.minimum(stepped, 1)[np.argsort(order)]


def _mean_multiple(multiple: Tail, t: Array, df: float) -> Array:
    """P(largest |T| > t) / P(|T| > t), by the trapezoid rule in the log of the variance."""
    if df == math.inf:
        return multiple(t)
    low, high = special.chdtri(df, [1 - 1e-15, 1e-15])
    squares = np.geomspace(low, high, 100 + int(500 / df))
    z = np.multiply.outer(np.minimum(t, 1e100), np.sqrt(squares / df))
    weights = special.softmax(df / 2 * np.log(squares) - squares / 2 + special.log_ndtr(-z), -1)
    return (weights * multiple(z)).sum(axis=-1)


def _as_multiple(tail: Array, m: int, sizes: Array = SIZES) -> Tail:
    """From P(largest |Z| > z) on a grid, a function that gives it as a multiple of P(|Z| > z)."""
    spline = CubicSpline(sizes, np.log(np.clip(tail / (2 * special.ndtr(-sizes)), 1, m)))
    return lambda z: np.exp(spline(np.minimum(z, SIZES[-1])))


def _means_with(pairs: int) -> float:
    return (1 + math.sqrt(1 + 8 * pairs)) / 2


@lru_cache(maxsize=32)
@np.errstate(all="ignore")
def _range_multiple(pairs: int) -> Tail:
    """For all pairs of independent means, by integrating over the largest mean."""
    means, width = _means_with(pairs), math.sqrt(2) * SIZES[:, None]
    z = width / 2 + 0.2 * np.arange(-50, 51)
    below = special.ndtr(z)
    beyond = -np.expm1((means - 1) * np.log1p(-np.minimum(special.ndtr(z - width) / below, 1)))
    density = means * np.exp(-z * z / 2) / math.sqrt(2 * math.pi) * below ** (means - 1)
    return _as_multiple((0.2 * density * beyond).sum(axis=1), pairs)


def _largest_multiple(correlation: Array) -> Tail:
    """For any correlations. It is exact if they are products λᵢλⱼ (Dunnett, 1955).

    They are so when independent means share one control, and always for two estimates.
    """
    loadings = _loadings(correlation)
    products = np.outer(loadings, loadings)
    np.fill_diagonal(products, 1)
    if np.abs(products - np.abs(correlation)).max() < 1e-8:
        return _as_multiple(_tail_given_one_factor(loadings), len(correlation))
    sizes = SIZES[::4]
    return _as_multiple(_tail_by_directions(correlation, sizes), len(correlation), sizes)


def _loadings(correlation: Array) -> Array:
    """|λ|, from λᵢ² = ρᵢⱼρᵢₖ/ρⱼₖ by least squares over all j and k."""
    off = correlation - np.eye(len(correlation))
    paths, own = ((off @ off) * off).sum(axis=1), (off * off).sum(axis=1)
    others = own.sum() - 2 * own
    shared = np.where(others > 1e-12, paths / (others + TINY), np.abs(off).max(axis=1))
    return np.sqrt(shared.clip(0, MAX_SHARED))


@np.errstate(divide="ignore")
def _tail_given_one_factor(loadings: Array) -> Array:
    """Given the part that they share, the estimates are independent. Integrate over that part."""
    rest = np.sqrt(1 - loadings**2)
    step = min(0.5, rest.min() / math.sqrt(math.log(len(rest)) + 1))
    shared = np.arange(step / 2, SIZES[-1] + 4, step)
    log_inside = np.zeros((len(SIZES), len(shared)))
    for loading, count in zip(*np.unique(loadings.round(10), return_counts=True)):
        centre, spread = loading * shared, math.sqrt(1 - loading**2)
        outside = sum(special.ndtr((x - SIZES[:, None]) / spread) for x in (centre, -centre))
        log_inside += count * np.log1p(-np.minimum(outside, 1))
    return -np.expm1(log_inside) @ (2 * step * np.exp(-(shared**2) / 2) / math.sqrt(2 * math.pi))


def _tail_by_directions(correlation: Array, sizes: Array) -> Array:
    """Along each direction, the distance that reaches z has a χ distribution (Deák, 1980).

    The same directions give the chance for one estimate, which is known, and so correct the result.
    """
    values, vectors = np.linalg.eigh(correlation)
    root = (vectors * np.sqrt(values.clip(0)))[:, values > SINGULAR][:, ::-1]
    rank = root.shape[1]
    lengths = np.abs(root @ _directions(rank))

    def tail(lengths: Array) -> Array:
        bins = (200 * lengths).astype(int)
        counts, totals = np.bincount(bins), np.bincount(bins, lengths)
        counts, centres = counts[totals > 0], totals[totals > 0] / counts[totals > 0]
        return special.chdtrc(rank, np.divide.outer(sizes, centres) ** 2) @ counts / len(lengths)

    return 2 * special.ndtr(-sizes) * tail(lengths.max(axis=0)) / (tail(lengths.ravel()) + TINY)


@lru_cache(maxsize=1)
def _directions(dimensions: int) -> Array:
    """Unit vectors spread evenly, and the same every time."""
    normal = special.ndtri(qmc.Sobol(dimensions, rng=0).random(DIRECTIONS).T + 2**-32)
    return np.ascontiguousarray(normal / np.linalg.norm(normal, axis=0))
