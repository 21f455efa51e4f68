"""A small mixed fit does no needless work, and shares nothing that a user can change."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rglm import Binomial, glmer
from rglm.engine.mixed.covariances import GROWTH, Covariances
from rglm.engine.mixed.laplace import Laplace


def trial(seed=0):
    rng = np.random.default_rng(seed)
    g, x = rng.integers(40, size=1200), rng.normal(size=1200)
    y = rng.logistic(x / 2 + rng.normal(0, 0.7, 40)[g]) > 0
    return glmer("y ~ x + (1 | g)", pd.DataFrame({"y": y, "x": x, "g": g}), Binomial())


def counted(name):
    return mock.patch.object(Laplace, name, autospec=True, side_effect=getattr(Laplace, name))


@pytest.mark.parametrize("seed", range(3))
def test_a_step_finds_its_reach_once_and_a_parameter_is_nudged_once(seed):
    with counted("reach") as reach, counted("nudged") as nudged:
        fit = trial(seed)
    assert (reach.call_count, nudged.call_count) == (fit.estimate.iterations, 3)


def test_the_reach_of_a_parameter_follows_the_size_of_its_own_set():
    entries = np.array([0, 1, 1, 2]), np.array([0, 0, 1, 2])
    reach = Covariances([slice(0, 2), slice(2, 3)], entries).reach(np.array([1, 2, 2, 5.0]), 1)
    assert_allclose(reach, GROWTH * np.array([4, 4, 4, 6]))


def test_fits_with_the_same_levels_share_their_random_columns():
    first, second = (trial(seed).mixed.groupings[0] for seed in (0, 1))
    assert first.expansion is second.expansion


def test_editing_a_tidy_table_changes_no_later_one():
    fit = trial()
    table = fit.tidy()
    table.loc[0, ["effect", "group", "term"]] = "edited"
    assert "edited" not in fit.tidy().to_numpy()
