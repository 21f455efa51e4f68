"""The rank of absorbed factors, the dropping of their groups, and the solver for their effects."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from rglm import GLMError
from rglm.arrays import distinct_columns
from rglm.design.absorbed import Levels
from rglm.engine.absorbed import rank, solver
from rglm.engine.absorbed.cells import Cells
from rglm.engine.absorbed.solver import LevelSystem


def numbered(codes):
    codes = np.array(codes)
    return codes, Levels(tuple(int(own.max()) + 1 for own in codes))


def indicators(codes, levels):
    return np.hstack([np.eye(size)[own] for own, size in zip(codes, levels.sizes)])


@st.composite
def factors(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    sizes = draw(st.lists(st.integers(1, 25), min_size=1, max_size=5))
    rows = draw(st.integers(1, 80))
    return numbered([rng.integers(size, size=rows) for size in sizes])


@given(factors())
def test_the_null_space_is_that_of_the_indicator_columns(case):
    null, z = rank.null_space(*case), indicators(*case)
    assert null.dimension == z.shape[1] - np.linalg.matrix_rank(z)
    assert_allclose(z @ null.vector, 0, atol=1e-7)
    other = np.random.default_rng(0).integers(case[1].sizes, size=(20, len(case[0]))).T
    for row in indicators(other, case[1]):
        is_estimable = np.linalg.matrix_rank(np.vstack([z, row])) == np.linalg.matrix_rank(z)
        assert is_estimable == (abs(row @ null.vector) < 1e-6)


def three_way(countries, years):
    i, j, t = np.indices((countries, countries, years)).reshape(3, -1)
    return [i * years + t, j * years + t, i * countries + j]


def age_period_cohort(size):
    age, period = np.random.default_rng(0).integers(size, size=(2, 30 * size))
    return [age, period, np.unique(period - age, return_inverse=True)[1]]


@pytest.mark.parametrize(
    ("codes", "dimension"),
    [
        (three_way(40, 12), 2 * 40 + 12 - 1),
        (age_period_cohort(2000), 3),
        (np.random.default_rng(0).integers(3000, size=(3, 60_000)), 2),
        ([np.arange(40_000) // 2, (np.arange(40_000) + 1) // 2], 1),
        ([np.arange(9000) // 3, np.arange(9000) // 30, np.arange(9000) % 3], 300 + 1),
    ],
    ids=["gravity", "age, period and cohort", "three at random", "a chain", "nested"],
)
def test_large_designs_have_the_dependencies_that_theory_gives(codes, dimension):
    assert rank.null_space(*numbered(codes)).dimension == dimension


def test_too_many_hidden_dependencies_are_refused(monkeypatch):
    i, j = np.indices((4, 4)).reshape(2, -1)
    copies = [np.add.outer(7 * np.arange(10), x).ravel() for x in (i, j, i + j)]
    codes, levels = numbered(copies)
    z = indicators(codes, levels)
    assert rank.null_space(codes, levels).dimension == z.shape[1] - np.linalg.matrix_rank(z)
    monkeypatch.setattr(rank, "MAX_PROBE_ENTRIES", 1000)
    with pytest.raises(GLMError, match="degrees of freedom cannot be counted"):
        rank.null_space(codes, levels)


@given(factors(), st.integers(0, 2**32))
def test_dropping_stops_where_no_group_is_fitted_perfectly(case, seed):
    codes, levels = case
    y = np.random.default_rng(seed).integers(2, size=codes.shape[1])
    z, expected = indicators(codes, levels), np.ones(len(y), bool)
    for _ in y:
        rows, events = expected @ z, (expected * y) @ z
        expected &= z @ ((events == 0) | (events == rows)) == 0
    cells = Cells(codes, np.array([1 + 0 * y, 1 - y, y]))
    assert (cells.informative(levels) == expected).all()
    together = cells.distinct().informative(levels)
    assert (together[distinct_columns(codes)[0]] == expected).all()


def solved(codes, levels):
    """The largest error in the fitted values, for a response that the levels give exactly."""
    rng = np.random.default_rng(1)
    w, effects = rng.uniform(0.1, 3, codes.shape[1]), rng.normal(size=levels.count).cumsum()
    pairs = combinations(zip(codes, levels.sizes), 2)
    tables = [sparse.coo_array((w, (i, j)), (m, n)) for (i, m), (j, n) in pairs]
    y = levels.spread(effects, codes)
    b = np.column_stack([levels.sums(w * y, codes)] * 2)
    x, _ = LevelSystem(levels, levels.sums(w, codes), tables).solve(b, 0 * b, np.zeros(2))
    return np.abs(levels.spread(x[:, 1], codes) - y).max() / np.abs(y).max()


def chain(links):
    first = np.arange(2 * links) // 2
    return [first, first + np.arange(2 * links) % 2]


def band(rows):
    rng = np.random.default_rng(0)
    first = rng.integers(rows // 10, size=rows)
    return [first, first // 2 + rng.integers(6, size=rows), rng.integers(5, size=rows)]


def core_with_a_tail(size):
    core = np.random.default_rng(0).integers(size, size=(2, 10 * size))
    return np.hstack([core, np.array(chain(size)) + size - 1])


@pytest.mark.parametrize("codes", [chain(20_000), band(100_000), core_with_a_tail(3000)])
def test_poorly_connected_levels_need_few_iterations(codes, monkeypatch):
    monkeypatch.setattr(solver, "MAX_ITERATIONS", 100)
    assert solved(*numbered(codes)) < 1e-6


def test_a_solver_that_runs_out_says_so(monkeypatch):
    monkeypatch.setattr(solver, "MAX_ITERATIONS", 1)
    with pytest.raises(GLMError, match="poorly connected"):
        solved(*numbered(core_with_a_tail(3000)))
