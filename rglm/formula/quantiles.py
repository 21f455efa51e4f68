"""Exact quantiles of a column that is read in parts, by radix selection.

Each pass counts the values by the leading bits of their keys, using as many bits as a table of
bounded size allows. The next pass looks only inside the bins that hold a wanted rank. Tied values
share a bin to the last bit, so ties save passes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.formula.registry import Pass

MAX_BINS = 2**16  # a table of 1 MB, with which 100 million distinct values take two or three passes
BINS_PER_RANK = 256  # and more for very many quantiles, so that each pass settles eight more bits
MAGNITUDE = 2**63 - 1  # a float's bits, but for its sign


class _Tally(NamedTuple):
    """How many keys fall in each bin. A bin is a key without its last `shift` bits."""

    bins: Array
    counts: Array
    shift: int


def quantiles_in_passes(over_parts: Pass, numbers: Callable[[Any], Array], shares: Any) -> Any:
    """`np.quantile` of the `numbers` of all parts together, to the last bit."""
    shares = np.asarray(shares, float)
    np.quantile([0.0], shares)  # which refuses bad shares before the long wait
    most = max(MAX_BINS, BINS_PER_RANK * 2 * shares.size)
    merge = partial(_merged, most)
    tally = over_parts(partial(_tally, most, numbers, None), merge)
    count = int(tally.counts.sum())
    if not count:
        return np.quantile([], shares)

    below, fractions = np.divmod((count - 1) * shares.ravel(), 1)
    ranks = np.minimum([below, below + 1], count - 1).astype(np.int64)
    places = tally.counts.cumsum().searchsorted(ranks, "right")
    while tally.shift:
        wanted = np.unique(places)
        skipped = tally.counts.copy()
        skipped[wanted] = 0
        ranks -= skipped.cumsum()[places]  # now among the values of the wanted bins alone
        within = _Tally(tally.bins[wanted], tally.counts[wanted], tally.shift)
        tally = over_parts(partial(_tally, most, numbers, within), merge)
        places = tally.counts.cumsum().searchsorted(ranks, "right")
    neighbours = _flipped(tally.bins[places]).view(float).T
    return np.reshape(list(map(np.quantile, neighbours, fractions)), shares.shape)


def _flipped(bits: Array) -> Array:
    """From the bits of floats, integer keys that sort as the floats do; and the reverse."""
    return np.where(bits < 0, bits ^ MAGNITUDE, bits)


def _tally(most: int, numbers: Callable[[Any], Array], within: _Tally | None, part: Any) -> _Tally:
    keys = _flipped(np.ascontiguousarray(numbers(part), float).view(np.int64))
    if within is not None:
        keys = keys[np.isin(keys >> within.shift, within.bins)]
    return _coarsened(most, np.sort(keys), np.ones(len(keys), np.int64), 0)


def _merged(most: int, a: _Tally, b: _Tally) -> _Tally:
    shift = max(a.shift, b.shift)
    bins = np.concatenate([x.bins >> (shift - x.shift) for x in (a, b)])
    order = np.argsort(bins, kind="stable")
    return _coarsened(most, bins[order], np.append(a.counts, b.counts)[order], shift)


def _coarsened(most: int, bins: Array, counts: Array, shift: int) -> _Tally:
    """Join sorted bins that are equal, after dropping the fewest bits that leave at most `most`."""
    if not len(bins):
        return _Tally(bins, counts, shift)
    if len(bins) > most:
        # Two neighbours stay apart while the highest bit in which they differ is kept.
        differences = (bins[1:] ^ bins[:-1]).view(np.uint64)
        dropped = int(np.partition(differences, -most)[-most]).bit_length()
        bins, shift = bins >> dropped, shift + dropped
    firsts = np.flatnonzero(np.append(True, bins[1:] != bins[:-1]))
    return _Tally(bins[firsts], np.add.reduceat(counts, firsts), shift)
