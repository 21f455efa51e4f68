"""Adjustments for several comparisons."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from rglm.inference.multiplicity import range_tail


@pytest.mark.parametrize("df", [1, 4, 50, 5000, np.inf])
@pytest.mark.parametrize(("q", "means"), [(0.3, 3), (3.5, 3), (5, 40), (7, 6)])
def test_the_studentized_range_matches_scipy(q, means, df):
    assert_allclose(range_tail(q, means, df), stats.studentized_range.sf(q, means, df), rtol=1e-5)
