"""Sandwich covariances, from each row's score and the inverse information."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.rows import Rows
from rglm.errors import DataError, GLMError, choice
from rglm.models.clusters import cluster_keys, read_clusters
from rglm.models.extras import Extra
from rglm.models.model import Model
from rglm.models.working import Working

HC_TYPES = ("HC0", "HC1", "HC2", "HC3", "HC4")


def heteroskedastic(fit: Model, type: str) -> Array:
    """The HC covariance, in the engine's coordinates."""
    choice("The type of robust covariance", type, HC_TYPES)
    n, rank, bread = fit._design.count, fit.rank, fit._estimate.information.inverse
    tables = None
    if type not in ("HC0", "HC1"):
        fit._refuse_classes(type, "a row has no single leverage. Use HC0 or HC1")
        tables = fit._design.layout.tabulate(bread)

    def meat(row: Working) -> Any:
        u = row.scores
        squares = u * u if u.ndim == 1 else u[:, None] * u
        if tables:
            hat = row.leverages(tables)
            if hat.max(initial=0) == 1:
                raise GLMError(
                    f"{type} is undefined here: a row has leverage 1, as when a level occurs only "
                    "once. Use HC0 or HC1."
                )
            power = {"HC2": 1, "HC3": 2}.get(type) or np.minimum(4, n * hat / rank)
            squares /= (1 - hat) ** power
        return row.block.cross(squares)

    correction = n / (n - rank / fit.family.outputs or np.nan) if type == "HC1" else 1
    return correction * bread @ np.asarray(fit._design.assemble(fit._total(meat))) @ bread


def clustered(fit: Model, cluster: Any, type: str | None) -> Array:
    """The clustered covariance, in the engine's coordinates."""
    type = choice("The type of clustered covariance", type or "HC" + "01"[fit._is_lm], HC_TYPES[:2])
    fit._refuse_loaded()
    clusterings = read_clusters(fit, cluster)
    meat: Any = 0
    # With several clusterings, add each and take away what their intersections count twice.
    for size in range(1, len(clusterings) + 1):
        for chosen in combinations(clusterings, size):
            columns = [column for clustering in chosen for column in clustering]
            own, groups = _cluster_meat(fit, columns)
            if groups < 2:
                name = ":".join(column.label for column in columns)
                raise DataError(f"The cluster {name} has only one value in the rows used.")
            meat = meat - (-1) ** size * own * groups / (groups - 1)
    n, bread = fit._design.count, fit._estimate.information.inverse
    correction = (n - 1) / (n - fit.rank / fit.family.outputs or np.nan) if type == "HC1" else 1
    return correction * bread @ meat @ bread


def _cluster_meat(fit: Model, columns: list[Extra]) -> tuple[Array, int]:
    """The sum over clusters of the square of each one's total score, and their number."""
    in_memory = fit._design.in_memory

    def by_cluster(rows: Rows) -> Rows:
        """The rows sorted by cluster, with each one's cluster as one more variable."""
        assert rows.data
        keys = []
        for name, _, read in columns:
            keys.append(rows.take(cluster_keys(read(rows.data), not in_memory)))
            if (gaps := pd.isna(keys[-1])).any():
                position = rows.take(np.arange(len(rows.data.index)))[gaps.argmax()]
                raise DataError(f"The cluster {name} is missing in {rows.data.row(position)}.")
        codes, labels = pd.factorize(keys[0]) if len(keys) == 1 else _joint(keys, in_memory)
        order = np.argsort(codes, kind="stable")
        return replace(rows.where(order), values=(*rows.values, (codes[order], labels)))

    def sums(row: Working) -> tuple[Any, int, dict[Any, Array]]:
        block = row.block
        codes, labels = block.rows.values[-1]
        distinct, first = np.unique(codes[block.start : block.stop], return_index=True)
        totals = np.hstack([block.grouped(u, first) for u in np.atleast_2d(row.scores)])
        # In memory, only a block's first and last clusters can go on in another block.
        closed = np.zeros(len(distinct), bool)
        closed[1:-1] = in_memory
        open_sums = dict(zip(labels[distinct[~closed]], totals[~closed]))
        return totals[closed].T @ totals[closed], int(closed.sum()), open_sums

    def merge(a: Any, b: Any) -> tuple[Any, int, dict[Any, Array]]:
        return (
            a[0] + b[0],
            a[1] + b[1],
            a[2] | {key: x + a[2].get(key, 0) for key, x in b[2].items()},
        )

    names = [name for column in columns for name in column.columns]
    source = fit._design.source.derive(by_cluster, names=names)
    design = fit._design.on(source)
    design.block_rows = min(design.block_rows, 2**22 // max(fit.rank, 1))  # a row can be a cluster
    meat, count, rest = design.total(fit._on_block(sums), merge)
    totals = np.array(list(rest.values()))
    return meat + totals.T @ totals, count + len(totals)


def _joint(keys: Sequence[Array], in_memory: bool) -> tuple[Array, Any]:
    if not in_memory:
        return pd.MultiIndex.from_arrays(keys).factorize()
    codes: Any = 0
    for key in keys:
        own, labels = pd.factorize(key)
        codes, labels = pd.factorize(codes * len(labels) + own)
    return codes, labels
