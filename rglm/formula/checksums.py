"""Cheap summaries of columns, by which a fit notices that its data has changed."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.formula.values import Factor, entries, numeric

LANES = 8191  # a prime, so that no period in the data falls in step with it
ROUNDING = 1e-10  # sums may differ by this share when rows arrive in another order

Moments = dict[tuple[str, str], float]  # by pair of columns; "" is the column of ones


def checksum(array: Array) -> int:
    """Changes with any entry or their order. It reads each once, as fast as memory allows."""
    bits = array.view(f"u{array.itemsize}")
    whole = max(len(bits) // LANES - 1, 0) * LANES
    sums = bits[:whole].reshape(-1, LANES).sum(axis=0, dtype=bits.dtype) if whole else bits[:0]
    return zlib.crc32(np.ascontiguousarray(bits[whole:]).data, zlib.crc32(sums.data))


def moments(columns: Mapping[str, Any], rows: int) -> Moments:
    """Sums that change with the rows but not with their order, and that add across partitions.

    Each column's product with the first shows one that was shuffled apart from the others.
    """
    result: Moments = {("", ""): rows}
    first: tuple[str, Array] | None = None
    for name, value in columns.items():
        x = _numbers(value)
        if not np.isfinite(square := float(np.einsum("i,i", x, x))):
            x = np.nan_to_num(x, nan=np.pi, posinf=np.e, neginf=-np.e).clip(-1e100, 1e100)
            square = float(np.einsum("i,i", x, x))
        result["", name], result[name, name] = float(x.sum()), square
        if first:
            result[first[0], name] = float(np.einsum("i,i", first[1], x))
        first = first or (name, x)
    return result


def add_moments(a: Moments, b: Moments) -> Moments:
    return {pair: a[pair] + b[pair] for pair in a}


def differing(before: Moments, now: Moments) -> list[str]:
    """The columns whose moments differ by more than rounding."""
    return list(
        dict.fromkeys(
            b
            for (a, b), value in now.items()
            if abs(before.get((a, b), value) - value) > ROUNDING * (now[a, a] * now[b, b]) ** 0.5
        )
    )


def _numbers(value: Any) -> Array:
    if isinstance(value, Factor):
        hashes = [zlib.crc32(level.encode("utf-8", "replace")) / 2**32 for level in value.levels]
        return value.spread(hashes, np.nan)
    return numeric(entries(value))
