"""A test that a sample is normal, by its skewness and kurtosis."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.diagnostics.findings import p_clause

LEAST_SIZE = 8
SAMPLES = 4000  # that are simulated, for the distribution of the statistic
# Larger samples take the distribution at this size, whose tail is a little longer than theirs.
MAX_SIZE = 400
# In large data a test finds departures too small to matter.
MAX_SKEWNESS = 0.5
MAX_KURTOSIS = 1.0


def powers(values: Array) -> Array:
    """The powers from 0 to 4, along a new first axis."""
    squares = values * values
    return np.array([np.ones(values.shape), values, squares, squares * values, squares * squares])


class Shape(NamedTuple):
    """A sample's size, skewness and excess kurtosis."""

    size: float
    skewness: float
    kurtosis: float

    @classmethod
    def of(cls, sums: Array) -> Shape:
        """From the sums of its `powers`. They lose digits unless its mean is near zero."""
        mean, second, third, fourth = sums[1:] / sums[0]
        variance = second - mean**2
        skew = third - 3 * mean * second + 2 * mean**3
        tails = fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4
        return cls(sums[0], skew / variance**1.5, tails / variance**2 - 3)

    @property
    def departures(self) -> Array:
        """From normality. The kurtosis is inverted, so that short tails show as long ones do."""
        return np.transpose(
            np.sqrt(self.size) * np.array([self.skewness, 1 / (self.kurtosis + 3) - 1 / 3])
        )

    @property
    def p_value(self) -> float:
        """The share of normal samples that depart further. A χ² limit would be far off."""
        simulated = _simulated(int(min(self.size, MAX_SIZE)))
        every = np.vstack([self.departures, simulated]) - simulated.mean(axis=0)
        distances = every**2 @ (1 / simulated.var(axis=0))
        return float(np.mean(distances >= distances[0]))

    @property
    def matters(self) -> bool:
        return bool(abs(self.skewness) > MAX_SKEWNESS or abs(self.kurtosis) > MAX_KURTOSIS)

    def words(self, tests: int = 1) -> str:
        """`tests` is the number of samples of which this is the worst."""
        p = tests * self.p_value
        clause = p_clause(min(p, 1))
        clause = clause.replace("=", "<") if self.p_value < 1 / SAMPLES else clause
        return f"skewness {self.skewness:.2f} and excess kurtosis {self.kurtosis:.2f}, {clause}"


@lru_cache(64)
def _simulated(size: int) -> Array:
    rng = np.random.default_rng(size)
    sums = sum(powers(rng.standard_normal(SAMPLES)) for _ in range(size))
    return Shape.of(np.asarray(sums)).departures
