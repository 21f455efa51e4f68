"""The factorisation of H = I + Λ′Z′WZΛ, against the dense matrix."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rglm.engine.mixed import structure as module


def codes_of(kind, rng, rows):
    if kind == "nested":
        inner = rng.integers(24, size=rows)
        return [24, 8, 2], [inner, inner // 3, inner // 12]
    if kind == "clustered":  # crossed within each of ten clusters
        cluster = rng.integers(10, size=rows)
        return [80, 50, 10], [*(k * cluster + rng.integers(k, size=rows) for k in (8, 5)), cluster]
    counts = {"one": [7], "crossed": [9, 5, 3], "sparse": [300, 200]}[kind]
    return counts, [rng.integers(count, size=rows) for count in counts]


@pytest.mark.parametrize("kind", ["one", "nested", "crossed", "sparse", "clustered"])
@given(seed=st.integers(0, 10**6), widths=st.tuples(*[st.integers(1, 2)] * 3))
def test_solves_and_inverts_as_the_dense_matrix_does(kind, seed, widths):
    rng = np.random.default_rng(seed)
    counts, codes = codes_of(kind, rng, 60)
    widths = [1, 1] if kind == "sparse" else widths[: len(counts)]
    structure, _ = module.structure_of(widths, counts, codes)
    assert isinstance(structure, module.Crossed) == (kind not in ("one", "nested"))
    if kind == "clustered" and widths[1] == 2:
        assert len(structure.corner.members) > 1

    halves = rng.normal(size=(sum(widths), 2, structure.cells))
    cross = np.einsum("akn,bkn->abn", halves, halves)
    places = structure.spread(np.arange(structure.size))
    dense = np.eye(structure.size)
    np.add.at(dense, (places[:, None], places), cross)

    factored, b = structure.eliminate(cross), rng.normal(size=(2, structure.size))
    inverse = np.linalg.inv(dense)
    assert factored.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1])
    np.testing.assert_allclose(factored.solve(b), b @ inverse, atol=1e-10)
    np.testing.assert_allclose(factored.solve(b[0]), b[0] @ inverse, atol=1e-10)
    wanted = inverse[places[:, None], places]
    np.testing.assert_allclose(factored.inverse_by_cell(), wanted, atol=1e-10)
