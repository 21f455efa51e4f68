"""A small, weighted sample of the rows that keeps every rare level and rare event."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.design.rows import Rows, Source

STRIDE = 8  # an eighth of the rows costs about one pass to fit, and saves several
MAX_ROWS = 250_000  # a start from so many is close enough, and they fit in any memory
RUNS = 500  # of neighbouring rows, which memory gives far faster than single ones
RARE_LEVEL = 30  # rows or events in the sample. With fewer, a level's estimate may be wild.
RARE_EVENT = 16  # rows for each event. Rarer events hold nearly all the information.
COMMON_EVENT = 3  # rows for each event. With so many, a level that has enough rows has events too.
MAX_RARE = 2  # times the sample's size: keeping more rare rows would lose the saving


def sample_rows(source: Source, levels: Sequence[int], least: int) -> Rows | None:
    """About an eighth of the rows, in memory, or None if that is fewer than `least`.

    `levels` has each variable's number of levels, or 0 for numbers.
    """
    all_rows = source.count
    stride = max(STRIDE, math.ceil(all_rows / max(MAX_ROWS, least)))
    if all_rows // stride < least:
        return None
    if isinstance(source, Rows):
        return _sample(source, levels, stride, all_rows)
    return source.reduce(lambda rows: _compact(_sample(rows, levels, stride, all_rows)), _join)


def _sample(rows: Rows, levels: Sequence[int], stride: int, all_rows: int) -> Rows:
    """One in `stride` of some rows, which may be one partition of `all_rows`."""
    # One run from each stretch of rows, at a random place in it: sorted data is covered evenly,
    # and periodic data cannot fall in step with the sample.
    run = max(1, all_rows // (stride * RUNS))
    starts = np.arange(0, rows.count, run * stride)
    starts += run * np.random.default_rng(rows.count).integers(stride, size=len(starts))
    picked = (starts[:, None] + np.arange(run)).ravel()
    picked = picked[picked < rows.count]
    sample = rows.where(picked)

    few, most = RARE_LEVEL * rows.count / all_rows, MAX_RARE * max(sample.count, run)
    rare, events = (
        _in_scarce_levels(rows, sample, levels, few),
        _scarce_events(rows, sample, levels, few),
    )
    if np.count_nonzero(rare | events) <= most:
        rare |= events
    if not 0 < np.count_nonzero(rare) <= most:
        return sample
    chosen = rare.copy()
    chosen[picked] = True
    which = np.flatnonzero(chosen)
    sample = rows.where(which)
    # A rare row is `stride` times as likely to be here as another, so it weighs that much less.
    share = np.where(rare[which], 1 / stride, 1.0)
    return replace(sample, share=share if sample.share is None else share * sample.share)


def _in_scarce_levels(rows: Rows, counted: Rows, levels: Sequence[int], few: float) -> Array:
    """Which rows have a level that few of the `counted` rows have."""
    found = np.zeros(rows.count, bool)
    for codes, count in zip(rows.values, levels):
        if count:
            scarce = np.bincount(counted.take(codes), minlength=count) < few
            if scarce.any():
                found |= scarce.take(rows.take(codes))
    return found


def _scarce_events(rows: Rows, sample: Rows, levels: Sequence[int], few: float) -> Array:
    """Which rows are events, of a kind that is scarce in the sample or in one of its levels.

    An event is any response but the usual one, where most are 0 or most are 1.
    """
    for usual in (0, 1) if rows.y.ndim == 1 else ():
        seen = sample.where(np.flatnonzero(sample.take(rows.y) != usual))
        if seen.count < sample.count / RARE_EVENT:
            return rows.take(rows.y) != usual
        if seen.count < sample.count / COMMON_EVENT:
            found = _in_scarce_levels(rows, seen, levels, few)
            return found & (rows.take(rows.y) != usual) if found.any() else found
    return np.zeros(rows.count, bool)


def _compact(rows: Rows) -> Rows:
    """Only the rows in use, with nothing of their table, to travel from a worker."""
    return Rows(
        None,
        rows.count,
        tuple(map(rows.take, rows.values)),
        y=rows.take(rows.y),
        weights=rows.take(rows.weights),
        offset=rows.take(rows.offset),
        trials=rows.take(rows.trials),
        share=np.ones(rows.count) if rows.share is None else rows.share,
    )


def _join(a: Rows, b: Rows) -> Rows:
    """Two compact samples as one."""

    def both(x: Array | None, y: Array | None) -> Array | None:
        return None if x is None or y is None else np.concatenate([x, y], axis=-1)

    fields = ("y", "weights", "offset", "trials", "share")
    arrays: dict[str, Any] = {name: both(getattr(a, name), getattr(b, name)) for name in fields}
    return Rows(None, a.count + b.count, tuple(map(both, a.values, b.values)), **arrays)
