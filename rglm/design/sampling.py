"""A small, weighted sample of the rows that keeps every rare level and rare event."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.design.rows import Rows, Source

STRIDE = 8
MAX_ROWS = 250_000
RUNS = 500  # of neighbouring rows, which memory gives far faster than single ones
RARE = 30  # a level with fewer rows than this in the sample keeps all of its rows


def sample_rows(source: Source, levels: Sequence[int], least: int) -> Rows | None:
    """About an eighth of the rows, in memory, or None if that is fewer than `least`.

    `levels` has each variable's number of levels, or 0 for numbers.
    """
    total = source.count
    stride = max(STRIDE, math.ceil(total / max(MAX_ROWS, least)))
    if total // stride < least:
        return None
    if isinstance(source, Rows):
        return _sample(source, levels, stride, total)
    return source.reduce(lambda rows: _compact(_sample(rows, levels, stride, total)), _join)


def _sample(rows: Rows, levels: Sequence[int], stride: int, total: int) -> Rows:
    # One run from each stretch of rows, at a random place in it: sorted data is covered evenly,
    # and periodic data cannot fall in step with the sample.
    run = max(1, total // (stride * RUNS))
    starts = np.arange(0, rows.count, run * stride)
    starts += run * np.random.default_rng(rows.count).integers(stride, size=len(starts))
    picked = (starts[:, None] + np.arange(run)).ravel()
    picked = picked[picked < rows.count]
    sample = rows.where(picked)

    few = RARE * rows.count / total
    rare: Any = False
    for codes, count in zip(rows.values, levels):
        if count and (scarce := np.bincount(sample.take(codes), minlength=count) < few).any():
            rare = rare | scarce.take(rows.take(codes))
    if rows.y.ndim == 1:
        for common in (0, 1):
            if np.count_nonzero(sample.take(rows.y) != common) < sample.count / 50:
                rare = rare | (rows.take(rows.y) != common)
    if not 0 < np.count_nonzero(rare) <= 2 * max(sample.count, run):
        return sample
    chosen = rare.copy()
    chosen[picked] = True
    sample = rows.where(which := np.flatnonzero(chosen))
    share = np.where(rare[which], 1 / stride, 1.0)
    return replace(sample, share=share if sample.share is None else share * sample.share)


def _compact(rows: Rows) -> Rows:
    """Only the rows in use, with nothing of their table, to travel from a worker."""
    share = np.ones(rows.count) if rows.share is None else rows.share
    arrays = map(rows.take, (rows.y, rows.weights, rows.offset, rows.trials))
    return Rows(None, rows.count, tuple(map(rows.take, rows.values)), *arrays, share=share)  # type: ignore[misc]


def _join(a: Rows, b: Rows) -> Rows:
    def both(x: Array | None, y: Any) -> Any:
        return None if x is None else np.concatenate([x, y], axis=-1)

    fields = ("y", "weights", "offset", "trials", "share")
    arrays = {name: both(getattr(a, name), getattr(b, name)) for name in fields}
    return Rows(None, a.count + b.count, tuple(map(both, a.values, b.values)), **arrays)
