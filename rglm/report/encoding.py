"""The values of a model as strict JSON, and back."""

import math
from datetime import timedelta, timezone, tzinfo
from typing import Any

import numpy as np

from rglm.errors import GLMError
from rglm.formula.values import Factor, Matrix, Time, is_long


def encode(value: Any) -> Any:
    """Strict JSON. What it lacks becomes an object with one key, which starts with a backtick."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray) and is_long(value):
        return {"`integers": encode([value.shape, value.ravel().tolist()])}
    if isinstance(value, np.ndarray):
        entries = value.ravel().tolist()
        return {
            "`array": [
                value.shape,
                value.dtype.kind != "f",
                entries if np.isfinite(value).all() else encode(entries),
            ]
        }
    if isinstance(value, Factor):
        return {"`factor": encode([value.codes, value.levels, value.kind])}
    if isinstance(value, Time):
        return {"`time": encode([value.seconds, value.unit, value.zone, value.is_duration])}
    if isinstance(value, tzinfo):
        return _zone(value)
    if isinstance(value, Matrix):
        return {"`matrix": encode([value.values, value.names])}
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"`float": str(value)}
    if not isinstance(value, str | int | float | None):
        raise GLMError(f"The model uses a value that a file cannot hold: {value!r}.")
    return value


def decode(value: Any) -> Any:
    """The value that `encode` was given, with tuples for lists."""
    match value:
        case {"`array": [shape, whole, entries]}:
            return np.array(decode(entries), int if whole else float).reshape(shape)
        case {"`integers": [shape, entries]}:
            return np.array(decode(entries), object).reshape(shape)
        case {"`factor": fields}:
            return Factor(*decode(fields))
        case {"`time": fields}:
            return Time(*decode(fields))
        case {"`matrix": fields}:
            return Matrix(*decode(fields))
        case {"`offset": seconds}:
            return timezone(timedelta(seconds=seconds))
        case {"`float": text}:
            return float(text)
        case dict():
            return {key: decode(item) for key, item in value.items()}
        case list():
            return tuple(map(decode, value))
    return value


def _zone(zone: tzinfo) -> Any:
    """A fixed offset as that, since its name may be anything. Any other zone by its IANA name."""
    if (offset := zone.utcoffset(None)) is not None:
        return {"`offset": offset.total_seconds()}
    # zoneinfo, pytz and dateutil each keep the name in a place of their own.
    _, found, from_file = getattr(zone, "_filename", "").partition("zoneinfo/")
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or (found and from_file)
    if not name:
        raise GLMError(
            f"The time zone {zone!r} has no name that a file can hold. Convert the column with "
            ".dt.tz_convert('Europe/Paris') or the like, and fit again."
        )
    return name
