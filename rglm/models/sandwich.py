"""The meat of sandwich covariances, from each row's score."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from rglm.arrays import Array
from rglm.design.design import Design, OnBlock
from rglm.design.layout import Bordered
from rglm.design.rows import Rows
from rglm.engine.estimate import Estimate
from rglm.errors import DataError, GLMError
from rglm.models.cluster_leverages import POWERS, leverage_adjusted
from rglm.models.clusters import cluster_keys
from rglm.models.covariance import Meat, ModelBased, Sandwich
from rglm.models.extras import Extra
from rglm.models.working import Working, on_blocks

HCType = Literal["HC0", "HC1", "HC2", "HC3", "HC4"]
HC_TYPES: tuple[HCType, ...] = get_args(HCType)
ClusterType = Literal["HC0", "HC1", "HC2", "HC3", "CR3"]
ROUNDING = 1e-12  # of the model's own variance: scores that cancel leave less than this
MAX_HC4_POWER = 4  # Cribari-Neto's (2004)
GROUP_ENTRIES = 2**22  # of a block's sums by cluster, 32 MB: each row can be a cluster


def sandwich(
    found: Estimate, meat: Meat, df: float, label: str, is_definite: bool = True
) -> Sandwich:
    """The covariance of an estimate that has this meat."""
    dispersion = found.deviance / found.design.count if found.family.loss_is_deviance else 1
    rounding = ModelBased(found.information, ROUNDING * dispersion, df=df)
    return Sandwich(
        found.information, meat, df=df, label=label, is_definite=is_definite, rounding=rounding
    )


def heteroskedastic(found: Estimate, type: str, of_levels: OnBlock[Array] | None = None) -> Meat:
    """Σ ωᵢuᵢ²xᵢxᵢ′, with the weights ω of MacKinnon and White (1985).

    From HC2 on, absorbed factors need `of_levels`, which is `Measures.level_variances`.
    """
    tables = None
    design, n, rank = found.design, found.design.count, found.rank
    if type not in ("HC0", "HC1"):
        tables = design.layout.tabulate(found.information.inverse_entries)
    correction = n / _df_residual(found) if type == "HC1" else 1

    def sums(row: Working) -> list[Array]:
        u = row.scores
        squares = correction * row.block.outer(u)
        if tables:
            hat = row.leverages(tables, of_levels)
            if hat.max(initial=0) == 1:
                raise GLMError(
                    f"{type} is undefined here: a row has leverage 1, as when a level occurs only "
                    "once. Use HC0 or HC1."
                )
            power = {"HC2": 1, "HC3": 2}.get(type) or np.minimum(MAX_HC4_POWER, n * hat / rank)
            squares /= (1 - hat) ** power
        return row.block.cross(squares)

    return Meat(design.assemble(design.total(on_blocks(found, sums))))


def clustered(found: Estimate, clusterings: list[list[Extra]], type: str) -> Meat:
    """The squares of the clusters' total scores (Liang and Zeger, 1986).

    With several clusterings, it adds each and takes away what their intersections count twice
    (Cameron, Gelbach and Miller, 2011).
    """
    layout = found.design.layout
    correction = (found.design.count - 1) / _df_residual(found) if type == "HC1" else 1
    corners, borders, across = [], [], []
    for size in range(1, len(clusterings) + 1):
        for chosen in combinations(clusterings, size):
            columns = [column for clustering in chosen for column in clustering]
            if type in POWERS:
                corner, count = leverage_adjusted(found, _by_cluster(found, columns), type)
                squares = _Squares(count, corner * (count - 1) / count, np.zeros(0), [])
            else:
                squares = _squares_by_cluster(found, columns)
            if squares.clusters < 2:
                name = ":".join(column.label for column in columns)
                raise DataError(f"The cluster {name} has only one value in the rows used.")
            sign = 1 if size % 2 else -1
            factor = sign * correction * squares.clusters / (squares.clusters - 1)
            corners.append(factor * squares.corner)
            borders.append(factor * squares.border)
            across += [(factor, sums) for sums in squares.eliminated]
    corner = np.sum(corners, axis=0)
    if type in POWERS or not _eliminates(found):
        return Meat(corner)
    assert layout.diagonal
    others, levels = layout.others, layout.diagonal.columns
    rows = np.empty((len(others), layout.width))
    rows[:, others], rows[:, levels] = corner, np.sum(borders, axis=0)
    return Meat(Bordered(rows, others, levels, np.zeros(len(levels))), across)


def _df_residual(found: Estimate) -> float:
    return found.design.count - found.rank / found.design.copies or np.nan


def _eliminates(found: Estimate) -> bool:
    return isinstance(found.information.stored, Bordered)


class _Totals(NamedTuple):
    """The total scores of g clusters: dense (g, q), and sparse for an eliminated factor."""

    labels: pd.Index
    dense: Array
    eliminated: sparse.csr_array

    def where(self, which: Array) -> _Totals:
        return _Totals(self.labels[which], self.dense[which], self.eliminated[which])

    def plus(self, other: _Totals) -> _Totals:
        """Two sets of clusters together, with those that are in both added up."""
        codes, labels = self.labels.append(other.labels).factorize()
        entries = np.ones(len(codes)), (codes, np.arange(len(codes)))
        adding = sparse.csr_array(entries, (len(labels), len(codes)))
        eliminated = sparse.vstack([self.eliminated, other.eliminated], "csr")
        return _Totals(labels, adding @ np.vstack([self.dense, other.dense]), adding @ eliminated)


class _Squares(NamedTuple):
    """T′T for the totals T of some whole clusters, in the parts of `Meat`."""

    clusters: int
    corner: Array
    border: Array
    eliminated: list[sparse.csr_array]

    @classmethod
    def of(cls, totals: _Totals) -> _Squares:
        _, dense, eliminated = totals
        return cls(len(dense), dense.T @ dense, (eliminated.T @ dense).T, [eliminated])

    def plus(self, other: _Squares) -> _Squares:
        return _Squares._make(mine + theirs for mine, theirs in zip(self, other))  # type: ignore[operator]


def _by_cluster(found: Estimate, columns: list[Extra]) -> Design:
    """The design with its rows sorted by cluster."""
    in_memory = found.design.in_memory

    def by_cluster(rows: Rows) -> Rows:
        assert rows.data
        keys = []
        for name, _, read in columns:
            keys.append(rows.take(cluster_keys(read(rows.data), not in_memory)))
            if (gaps := pd.isna(keys[-1])).any():
                raise DataError(f"The cluster {name} is missing in {rows.name(gaps.argmax())}.")
        codes, labels = _numbered(keys, in_memory)
        order = np.argsort(codes, kind="stable")
        return replace(rows.where(order), groups=(codes[order], labels))

    names = [name for column in columns for name in column.columns]
    return found.design.on(found.design.source.derive(by_cluster, names=names))


def _squares_by_cluster(found: Estimate, columns: list[Extra]) -> _Squares:
    in_memory, eliminates = found.design.in_memory, _eliminates(found)

    def sums(row: Working) -> tuple[_Squares, _Totals]:
        """The squares of the clusters that end in this block, and the totals of the others."""
        block = row.block
        assert block.rows.groups
        codes, labels = block.rows.groups
        distinct, first = np.unique(codes[block.start : block.stop], return_index=True)
        if eliminates:
            totals = _Totals(labels[distinct], *block.grouped_apart(row.scores, first))
        else:
            dense = block.grouped_by_predictor(row.scores, first)
            totals = _Totals(labels[distinct], dense, sparse.csr_array((len(first), 0)))
        # In memory, only a block's first and last clusters can go on in another block.
        whole = np.zeros(len(distinct), bool)
        whole[1:-1] = in_memory
        return _Squares.of(totals.where(whole)), totals.where(~whole)

    design = _by_cluster(found, columns)
    dense_columns = len(design.layout.others) if eliminates else len(found.beta)
    design.block_rows = min(design.block_rows, GROUP_ENTRIES // max(dense_columns, 1))
    squares, rest = design.total(
        on_blocks(found, sums), lambda a, b: (a[0].plus(b[0]), a[1].plus(b[1]))
    )
    return squares.plus(_Squares.of(rest))


def _numbered(keys: Sequence[Array], in_memory: bool) -> tuple[Array, pd.Index]:
    """A code for each combination of keys, and for each a label that other partitions share."""
    if not in_memory and len(keys) > 1:
        return pd.MultiIndex.from_arrays(keys).factorize()
    codes, labels = pd.factorize(keys[0])
    for key in keys[1:]:
        own, distinct = pd.factorize(key)
        codes, labels = pd.factorize(codes * len(distinct) + own)
    return codes, pd.Index(labels)
