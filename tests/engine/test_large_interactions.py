"""A large interaction is eliminated as one factor is, and R's columns are the aliased ones."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from rglm import Poisson, SeparationWarning, glm, lm
from rglm.design.layout import Bordered
from rglm.engine import rank, separation
from rglm.engine.information import BorderedInformation, factored


def trade(rows=5000, missing=0.1, seed=0):
    """Counts by a, b, c and t, in which some cells never occur."""
    rng = np.random.default_rng(seed)
    a, b, c, t = (rng.integers(levels, size=rows) for levels in (8, 6, 40, 7))
    data = pd.DataFrame({"a": a, "b": b, "c": c}, dtype="category")
    data = data.assign(t=t, x=rng.normal(size=rows), y=rng.poisson(9, rows), by_cell=a * t / 7)
    return data[(rng.random((8, 6, 7)) >= missing)[a, b, t] & (rng.random((40, 7)) > 0.03)[c, t]]


def plain_design(fit):
    return fit.design.rebased(rank.PLAIN)


def aliased_from_the_left(x):
    """R's rule, by Gram–Schmidt."""
    basis, aliased = np.zeros((0, x.shape[1])), []
    for column in x:
        left = column - basis @ column @ basis
        left -= basis @ left @ basis
        aliased.append(np.linalg.norm(left) <= 1e-7 * np.linalg.norm(column))
        if not aliased[-1]:
            basis = np.vstack([basis, left / np.linalg.norm(left)])
    return np.array(aliased)


@pytest.mark.parametrize(
    "terms",
    [
        "x + a:b:factor(t) + c:factor(t)",
        "0 + x + a:b:factor(t) + c:factor(t)",
        "by_cell + x + a:b:factor(t)",
        "a:b:factor(t) + I(by_cell):a:b",
        "x + c * factor(t)",
        "a:factor(t) + c:factor(t) + a:c",
        "C(a, sum) + C(b, helmert) + interaction(a, b, t) + interaction(c, t)",
    ],
)
def test_aliased_columns_are_found_from_the_left_without_the_whole_matrix(terms):
    data = trade(3000)
    with mock.patch.object(Bordered, "__array__", side_effect=AssertionError):
        fit = lm(f"y ~ {terms}", data)
    assert isinstance(fit.estimate.information, BorderedInformation)
    x = plain_design(fit).array(lambda block: block.matrix())
    aliased, table = aliased_from_the_left(x), fit.tidy()
    assert aliased.any()
    assert list(table.estimate.isna()) == list(aliased)
    assert_allclose(fit.design.basis.null @ x, 0, atol=1e-9)
    x = x[~aliased]
    inverse = np.linalg.inv(x @ x.T)
    assert_allclose(table.estimate[~aliased], inverse @ x @ data.y, atol=1e-7)
    assert_allclose(table.std_error[~aliased] ** 2, fit.dispersion * inverse.diagonal(), rtol=1e-7)


def test_written_cells_are_the_model_of_interaction():
    data = trade()
    written = glm("y ~ x + a:b:factor(t) + c:factor(t)", data, Poisson())
    joined = glm("y ~ x + interaction(a, b, t) + interaction(c, t)", data, Poisson())
    assert written.df_residual == joined.df_residual
    assert_allclose(written.hatvalues(), joined.hatvalues(), rtol=1e-7)
    for vcov in (None, "HC1", "~ c"):
        rows = (fit.tidy(vcov=vcov).set_index("term").loc["x"] for fit in (written, joined))
        assert_allclose(*rows, rtol=1e-7)


def test_a_tiny_part_of_a_dependency_still_decides_which_column_is_aliased():
    data = trade().assign(z=lambda d: np.sin(d.x))
    table = lm("y ~ x + I(x + z / 1e5) + z + a:b:factor(t)", data).tidy().set_index("term")
    assert list(table.estimate.iloc[:4].isna()) == [False, False, False, True]


def test_a_sparse_border_gives_the_same_information():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers((18, 17, 30), size=(9000, 3)), columns=list("act"))
    fit = lm("y ~ a:t + c:t", data.astype("category").assign(y=rng.normal(size=9000)))
    information = fit.estimate.information
    assert sparse.issparse(information.slopes)
    dense, b = factored(information.matrix), rng.normal(size=(fit.rank, 2))
    assert_allclose(information.solve(b), dense.solve(b), atol=1e-8)
    assert_allclose(information.solve(b[:, 0]), dense.solve(b[:, 0]), atol=1e-8)
    assert_allclose(information.inverse, dense.inverse, atol=1e-8)
    assert_allclose(information.log_determinant, dense.log_determinant)


def test_tables_come_from_a_matrix_that_eliminates_another_term():
    design = lm("y ~ interaction(c, t) + a:b:factor(t)", trade()).design
    full, layout = design.gram(lambda block: None), design.layout
    columns = next(x.columns for x in layout.coded if x is not layout.diagonal)
    others = np.delete(np.arange(len(full)), columns)
    saved = Bordered(full[others], others, columns, full.diagonal()[columns])
    for got, expected in zip(layout.tabulate(saved), layout.tabulate(full)):
        assert_allclose(got, expected)


def test_a_reference_cell_of_zeros_leaves_one_direction_to_search():
    data = trade(missing=0)
    occurs = (data.a != 0) | (data.b != 0) | (data.t != 0)
    data = data.assign(y=np.random.default_rng(0).poisson(200 * occurs))
    search = mock.patch.object(separation, "narrow", wraps=separation.narrow)
    with search as narrow, pytest.warns(SeparationWarning):
        glm("y ~ x + interaction(a, b, t)", data, Poisson())
    assert narrow.call_args.args[2].span.shape[1] == 1
