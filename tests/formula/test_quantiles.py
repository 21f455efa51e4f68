"""Quantiles of a column in parts are NumPy's to the last bit, in few passes and bounded tables."""

from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rglm.formula.quantiles import MAX_BINS, quantiles_in_passes

SIZE = 300_000
COLUMNS = {
    "normal": (lambda rng: rng.normal(size=SIZE), 2),
    "sorted": (lambda rng: np.sort(rng.exponential(size=SIZE)), 2),
    "few values": (lambda rng: rng.poisson(2, SIZE) - 2.0, 1),
    "half zeros": (lambda rng: rng.normal(size=SIZE) * rng.integers(0, 2, SIZE), 2),
    "every magnitude": (lambda rng: rng.normal(size=SIZE) * 10 ** rng.uniform(-320, 300, SIZE), 2),
    "neighbouring floats": (lambda rng: 1 + rng.permutation(SIZE) * 2.0**-52, 2),
    "a tight cluster": (lambda rng: 1 + rng.normal(size=SIZE) * rng.choice([1e-9, 1], SIZE), 3),
    "one value": (lambda rng: rng.normal(size=1), 1),
}


@pytest.mark.parametrize("shares", [0.5, np.linspace(0, 1, 8), np.linspace(1, 0, 301)])
@pytest.mark.parametrize("name", COLUMNS)
def test_quantiles_are_exact_in_few_passes(name, shares):
    draw, most_passes = COLUMNS[name]
    column, sizes = draw(np.random.default_rng(0)), []
    parts = np.split(column, [0, 10, 100_000, 250_000])

    def over_parts(summarise, merge):
        tallies = [summarise(part) for part in parts]
        total = reduce(merge, tallies)
        sizes.append(max(len(x.bins) for x in (*tallies, total)))
        return total

    found = quantiles_in_passes(over_parts, np.asarray, shares)
    assert_array_equal(found, np.quantile(column, shares), strict=True)
    assert len(sizes) <= most_passes
    assert max(sizes) <= max(MAX_BINS, 512 * np.size(shares))
