"""Every product of a design equals that of a model matrix which NumPy builds in full."""

import tracemalloc
from functools import reduce
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rglm import lm
from rglm.design.basis import Basis
from rglm.design.design import Design
from rglm.design.layout import Bordered
from rglm.design.rows import Rows
from rglm.design.tables import tables_of
from rglm.engine.information import BorderedInformation, factored

ROWS = 900
LEVELS = {"a": 3, "b": 5, "g": 12, "h": 40, "id": 210}


def frame(seed):
    """Two numbers, and factors in which every level occurs."""
    rng = np.random.default_rng(seed)
    columns = {name: rng.normal(1, 1, ROWS) for name in ("x", "z", "y")}
    for name, count in LEVELS.items():
        columns[name] = pd.Categorical(rng.permutation(np.arange(ROWS) % count))
    order = rng.permutation(ROWS)  # so that every cell of g and h occurs too
    columns["g"], columns["h"] = pd.Categorical(order // 40 % 12), pd.Categorical(order % 40)
    return pd.DataFrame(columns)


def columns_of(data, piece):
    """`x` is a number, `g` treatment contrasts, `g*` every indicator and `g+` sum contrasts."""
    name = piece.rstrip("*+")
    if name == "1":
        return np.ones((ROWS, 1))
    if name not in LEVELS:
        return data[[name]].to_numpy()
    indicators = np.eye(LEVELS[name])[data[name].cat.codes]
    if piece.endswith("+"):
        return indicators[:, :-1] - indicators[:, -1:]
    return indicators if piece.endswith("*") else indicators[:, 1:]


def model_matrix(data, terms):
    def interact(faster, slower):
        return (slower[:, :, None] * faster[:, None, :]).reshape(ROWS, -1)

    pieces = ([columns_of(data, piece) for piece in term.split(":")] for term in terms.split())
    return np.hstack([reduce(interact, own) for own in pieces])


class Case(NamedTuple):
    formula: str
    terms: str  # the same columns, for `model_matrix`
    coded: int  # the number of coded sets that the layout should have
    diagonal: bool = False
    aliased: tuple[int, ...] = ()
    centred: tuple[int, ...] = ()
    whitened: bool = False


CASES = {
    "dense": Case("x * a + z", "1 x a z x:a", 0),
    "coded": Case("x + h", "1 x h", 1),
    "only coded": Case("0 + h", "h*", 1),
    "sum contrasts": Case("x + C(h, sum)", "1 x h+", 1),
    "two codes": Case("x + g + h", "1 x g h", 2),
    "merged": Case("x + a * b + g", "1 x a b g a:b", 1),
    "multiplied": Case("x * h + z:h", "1 x h x:h h*:z", 3),
    "multiplied, two codes": Case("h + x:z:g", "1 h x:z:g*", 2),
    "diagonal": Case("x + id + g + z:g", "1 x id g g*:z", 3, diagonal=True),
    "only diagonal": Case("0 + id", "id*", 1, diagonal=True),
    "diagonal interaction": Case("x + g * h", "1 x g h g:h", 2, diagonal=True),
    "aliased": Case("x + z + g + h", "1 x z g h", 2, aliased=(1, 5, 20, 52)),
    "aliased diagonal": Case("x + id", "1 x id", 1, diagonal=True, aliased=(7, 100)),
    "centred": Case("x + h + z", "1 x h z", 1, centred=(1, 41)),
    "whitened": Case("x + h", "1 x h", 0, whitened=True),
    "all three": Case("x + z + h", "1 x z h", 0, aliased=(1, 9), centred=(1,), whitened=True),
}


def build(case, seed, block_rows, outputs=1):
    """A design, and its matrix in full in the same coordinates."""
    data, rng = frame(seed), np.random.default_rng(seed)
    x = np.delete(model_matrix(data, case.terms), case.aliased, axis=1)
    width, shift, whitening = x.shape[1], None, None
    if case.centred:
        shift = np.zeros(width)
        shift[list(case.centred)] = rng.normal(size=len(case.centred))
        x = x - shift
    if case.whitened:
        whitening = np.eye(width) + np.triu(rng.normal(size=(width, width))) / width
        x = x @ whitening
    plain = lm(f"y ~ {case.formula}", data).design
    basis = Basis(frozenset(case.aliased), None, shift, whitening)
    with mock.patch("rglm.design.design.BLOCK_ROWS", block_rows):
        design = Design(plain.source, plain.expansion, basis, outputs)
    assert (len(design.layout.coded), bool(design.layout.diagonal)) == (case.coded, case.diagonal)
    return design, x, rng


def rows(block, array):
    return array[..., block.start : block.stop]


def close(got, expected):
    assert np.shape(got) == np.shape(expected)
    assert_allclose(got, expected, rtol=1e-8, atol=1e-9)


def for_all_layouts(test):
    test = given(seed=st.integers(0, 10**6), block_rows=st.integers(150, 1200))(test)
    test = settings(max_examples=4)(test)
    return pytest.mark.parametrize("case", CASES.values(), ids=CASES)(test)


@for_all_layouts
def test_the_matrix_and_its_products_with_vectors(case, seed, block_rows):
    design, x, rng = build(case, seed, block_rows)
    close(design.array(lambda block: block.matrix()), x.T)
    for predictors in [(), (3,)]:
        beta = rng.normal(size=(*predictors, design.width))
        u = rng.normal(size=(*predictors, ROWS))
        close(design.array(lambda block, beta=beta: block.times(beta)), beta @ x.T)
        close(design.total(lambda block, u=u: block.transposed(rows(block, u))), u @ x)


@for_all_layouts
def test_the_cross_product(case, seed, block_rows):
    design, x, rng = build(case, seed, block_rows)
    close(design.gram(lambda block: None), x.T @ x)
    for w in (rng.uniform(size=ROWS), rng.normal(size=ROWS)):  # observed weights can be negative
        close(design.gram(lambda block, w=w: rows(block, w)), x.T * w @ x)


@for_all_layouts
def test_the_cross_product_with_sparse_sums_by_cell(case, seed, block_rows):
    design, x, rng = build(case, seed, block_rows)
    w = rng.normal(size=ROWS)
    with mock.patch.multiple("rglm.design.block", SPARSE_COLUMNS=1, SPARSE_ENTRIES=0):
        close(design.gram(lambda block: rows(block, w)), x.T * w @ x)


@for_all_layouts
def test_the_cross_product_of_several_linear_predictors(case, seed, block_rows):
    design, x, rng = build(case, seed, block_rows, outputs=2)
    w = rng.normal(size=(2, 2, ROWS))
    w[1, 0] = w[0, 1]
    expected = np.block([[x.T * w[k, j] @ x for j in range(2)] for k in range(2)])
    close(design.gram(lambda block: rows(block, w)), expected)


@for_all_layouts
def test_sums_within_runs_of_rows(case, seed, block_rows):
    design, x, rng = build(case, seed, block_rows)
    u = rng.normal(size=ROWS)

    def check(block):
        first = np.unique([0, *np.random.default_rng(seed).integers(block.size, size=20)])
        runs = np.split(rows(block, x.T * u).T, first[1:])
        close(block.grouped(rows(block, u), first), [run.sum(axis=0) for run in runs])
        return block.size

    assert design.total(check) == ROWS


@for_all_layouts
def test_the_quadratic_form_of_each_row(case, seed, block_rows):
    design, x, rng = build(case, seed, block_rows)
    a = rng.normal(size=(design.width, design.width))
    tables = design.layout.tabulate(a + a.T)
    close(design.array(lambda block: block.quadratic(tables)), (x @ (a + a.T) * x).sum(axis=1))


@for_all_layouts
def test_the_factored_information(case, seed, block_rows):
    design, x, rng = build(case, seed, block_rows)
    w = rng.uniform(0.5, 2, ROWS)
    matrix = design.assemble(design.total(lambda block: block.cross(rows(block, w))))
    information, full = factored(matrix), x.T * w @ x
    assert isinstance(matrix, Bordered) == isinstance(information, BorderedInformation)
    assert isinstance(matrix, Bordered) == case.diagonal
    assert information.well_conditioned

    inverse = np.linalg.inv(full)
    for b in (rng.normal(size=design.width), rng.normal(size=(design.width, 3))):
        close(information.solve(b), inverse @ b)
    close(information.diagonal, full.diagonal())
    close(information.inverse, inverse)
    close(information.variances, inverse.diagonal())
    close(information.log_determinant, np.linalg.slogdet(full).logabsdet)
    close(information.scaled(3).matrix, 3 * full)


@given(st.integers(0, 10**6), st.sampled_from([11, 12, 25, 39, 40, 60]), st.booleans())
def test_the_cross_product_of_many_dense_columns(seed, width, negative):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(ROWS, width))).add_prefix("x").assign(y=0.0)
    x, w = np.c_[np.ones(ROWS), data.iloc[:, :-1]], rng.uniform(-1 if negative else 0, 1, ROWS)
    design = lm("y ~ .", data).design
    close(design.gram(lambda block: rows(block, w)), x.T * w @ x)


@given(st.integers(0, 10**6))
def test_a_basis_changes_no_linear_predictor(seed):
    rng = np.random.default_rng(seed)
    x = np.c_[np.ones(20), rng.normal(size=(20, 4))]
    x[:, 3] = 2 * x[:, 1] - x[:, 2]
    null, shift = np.array([[0, -2.0, 1, 1, 0]]), np.r_[0, rng.normal(size=3)]
    basis = Basis(frozenset({3}), null, shift, np.triu(rng.uniform(1, 2, (4, 4))))
    beta = rng.normal(size=(2, 5))
    gamma = basis.coordinates(basis.absorb(beta))
    close(gamma @ basis.columns(x).T, beta @ x.T)
    close(basis.coefficients(gamma), basis.absorb(beta))


@given(
    st.lists(
        st.sampled_from(["a", "b", "c", "d", "e", "log(e)", "a:b", "poly(d, 2)"]), unique=True
    ),
    st.sampled_from([None, "a > 0.3"]),
    st.sampled_from("CF"),
)
def test_columns_that_are_stored_together_are_copied_as_each_would_be(terms, subset, order):
    values = np.asarray(np.random.default_rng(0).uniform(size=(200, 6)), order=order)
    together = pd.DataFrame(values, columns=list("abycde"), copy=False)
    fit = lm("y ~ " + " + ".join(["1", *terms]), together, subset=subset)
    expected = fit.design.array(lambda block: block.matrix())
    with mock.patch("rglm.design.design.BLOCK_ROWS", 32):
        blocked = fit.design.rebased(fit.design.basis)
    assert np.array_equal(blocked.array(lambda block: block.matrix()), expected)


def test_neighbouring_floats_are_one_table():
    data = pd.DataFrame(np.random.default_rng(0).uniform(size=(200, 6)), columns=list("abycde"))
    design = lm("y ~ a + b + c + d + e", data).design
    tables = tables_of(design.source, design.layout)
    assert [table.places for table in tables] == [slice(1, 3), slice(3, 6)]


@pytest.mark.parametrize("shape", [(), (3,)])
def test_a_few_rows_of_a_strided_column_are_read_without_copying_it(shape):
    values = np.random.default_rng(0).normal(size=(200_000, *shape, 2))[..., 0].T
    some = Rows(None, 3, (values,), used=np.array([5, 70, 199_999]))
    tracemalloc.start()
    taken = some.take(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(taken, values[..., some.used])
    assert peak < values.nbytes / 10
