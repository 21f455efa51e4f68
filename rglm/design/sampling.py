"""A small, weighted sample of the rows that keeps every rare level and rare event."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.rows import Rows, Source

STRIDE = 8  # an eighth of the rows costs about one pass to fit, and saves several
MAX_ROWS = 250_000  # a start from so many is close enough, and they fit in any memory
RUNS = 500  # of neighbouring rows, which memory gives far faster than single ones
# Rows or events in the sample. With fewer than the first, a level's estimate is rough, and with
# fewer than the last it may be infinite.
RARE_LEVELS = (30, 8, 2)
RARE_EVENT = 16  # rows for each event. Rarer events hold nearly all the information.
OFTEN = 0.25  # if fewer responses are at a bound, a level that has enough rows has others too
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

    rare = _rare_rows(
        rows, sample, levels, rows.count / all_rows, MAX_RARE * max(sample.count, run)
    )
    if rare is None or not rare.any():
        return sample
    chosen = rare.copy()
    chosen[picked] = True
    which = np.flatnonzero(chosen)
    sample = rows.where(which)
    # A rare row is `stride` times as likely to be here as another, so it weighs that much less.
    share = np.where(rare[which], 1 / stride, 1.0)
    return replace(sample, share=share if sample.share is None else share * sample.share)


def _rare_rows(
    rows: Rows, sample: Rows, levels: Sequence[int], share: float, most: int
) -> Array | None:
    """Which rows to keep for being rare, if at most so many. `rows` are a share of all."""
    counts, outcomes = _level_counts(sample, levels), _outcomes(sample, levels)
    for kinds, few in product((outcomes, []), RARE_LEVELS):
        rare = _in_scarce_levels(rows, counts, few * share)
        for outcome in kinds:
            rare |= outcome.scarce(rows, few * share)
        if np.count_nonzero(rare) <= most:
            return rare
    return None


class _Outcome(NamedTuple):
    """The responses that are not at one bound of their range. A level with none is separated.

    Attributes:
        bound: 0 or 1.
        share: Theirs in the sample.
        counts: Their `_level_counts` there.
    """

    bound: int
    share: float
    counts: dict[int, Array]

    def scarce(self, rows: Rows, few: float) -> Array:
        """Which rows have them, and are scarce in the whole sample or in their level."""
        if self.share < 1 / RARE_EVENT:
            return rows.take(rows.y) != self.bound
        found = _in_scarce_levels(rows, self.counts, few)
        return found & (rows.take(rows.y) != self.bound) if found.any() else found


def _outcomes(sample: Rows, levels: Sequence[int]) -> list[_Outcome]:
    """Those of a response that is often 0, or often 1 and never more."""
    y, found = sample.take(sample.y), []
    for bound in range(1 + (y.max(initial=0) <= 1)) if y.ndim == 1 else ():
        others = np.flatnonzero(y != bound)
        if len(others) < (1 - OFTEN) * len(y):
            counts = _level_counts(sample.where(others), levels)
            found.append(_Outcome(bound, len(others) / len(y), counts))
    return found


def _level_counts(rows: Rows, levels: Sequence[int]) -> dict[int, Array]:
    """The rows at each level, for each variable that is a factor."""
    return {
        i: np.bincount(rows.take(rows.values[i]), minlength=n) for i, n in enumerate(levels) if n
    }


def _in_scarce_levels(rows: Rows, counts: dict[int, Array], few: float) -> Array:
    """Which rows have a level whose count is under `few`."""
    found = np.zeros(rows.count, bool)
    for i, own in counts.items():
        if own.min() < few:
            found |= (own < few).take(rows.take(rows.values[i]))
    return found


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
