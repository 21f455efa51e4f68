"""The tail of a weighted sum of χ²₁, against the cases that have a closed form."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rglm.models.quadratic_forms import upper_tail


@given(st.integers(1, 500), st.floats(1e-4, 10), st.sampled_from([np.inf, 1.5, 7, 1e5]))
def test_equal_weights_give_the_tails_of_chi_square_and_f(count, x, df):
    x *= count
    wanted = stats.chi2.sf(x, count) if df == np.inf else stats.f.sf(x / count, count, df)
    assert upper_tail(3 * x, np.full(count, 3.0), df) == pytest.approx(wanted, rel=1e-6, abs=1e-300)


@given(st.floats(1e-6, 0.9), st.floats(0.01, 200))
def test_two_pairs_of_weights_give_a_difference_of_exponentials(small, x):
    wanted = (np.exp(-x / 2) - small * np.exp(-x / 2 / small)) / (1 - small)
    assert upper_tail(x, np.array([1, 1, small, small])) == pytest.approx(wanted, rel=1e-6, abs=0)
