"""Formula functions that make and change factors."""

import math
from dataclasses import replace
from decimal import Decimal
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import listing
from rglm.formula.contrasts import Contrast, as_contrast, completed
from rglm.formula.labels import LONG, clean, collate, label, labels_of
from rglm.formula.registry import Context, function
from rglm.formula.summaries import count_missing
from rglm.formula.values import Factor, Time, from_labels, logical, missing, numeric

MAX_LEVELS = 1_000_000
FLOAT_DIGITS = 15  # a float tells labels of this length apart, and sorts far quicker


def as_factor(x: Any) -> Factor:
    """Any vector as a factor with the levels that it shows here."""
    if isinstance(x, Factor):
        return x
    if isinstance(x, bool):
        return logical(x)
    if isinstance(x, str):
        return Factor(np.array(0), (x,), "text")
    values = x.on_clock() if isinstance(x, Time) else np.asarray(x)
    codes, distinct = pd.factorize(np.ravel(values), sort=True)
    if isinstance(x, Time):
        distinct = pd.to_datetime(distinct, unit="s")
    result = from_labels(codes.reshape(values.shape), labels_of(distinct), "factor")
    if (
        len(result.levels) < len(distinct)
        and distinct.dtype.kind == "f"
        and np.abs(distinct).max() > LONG
    ):
        raise ValueError(
            "its numbers are too long for floats, so different ones would be one level. Read "
            'such identifiers as text or as "Int64"'
        )
    return result


def spelled_as(written: Factor, column: Factor) -> Factor:
    """Labels from a formula or the caller, tidied as those of the data are."""
    if written.source or column.verbatim:
        return written
    # Python and R spell logicals differently, and Dask may have turned either into the other.
    other = {"True": "TRUE", "False": "FALSE", "TRUE": "True", "FALSE": "False"}
    known = set(column.levels)
    levels = [other[x] if x not in known and other.get(x) in known else x for x in written.levels]
    respelled = (
        written
        if tuple(levels) == written.levels
        else from_labels(written.codes, levels, written.kind)
    )
    return respelled.cleaned()


def _level(written: Any, x: Factor) -> str:
    """The level of `x` that a formula names."""
    name = label(written)
    return name if name in x.levels else clean(name)


def _with_training_levels(call: Context, x: Any, of: int = 0) -> Factor:
    """`x` as a factor whose levels are those that occur anywhere in the training column."""
    here = as_factor(x)

    def occurring(x: Any) -> list[str]:
        return sorted((here if x is given else as_factor(x)).occurring())

    def merge(a: list[str], b: list[str]) -> list[str]:
        return list(dict.fromkeys(a + b))

    given = x
    seen = call.learn(occurring, merge, of)
    if not isinstance(x, Factor):
        number: Any = float if max(map(len, seen), default=0) <= FLOAT_DIGITS else Decimal
        levels = sorted(seen) if isinstance(x, Time) else sorted(seen, key=number)
    elif x.kind == "text":
        levels = collate(seen)
    else:
        levels = sorted(seen, key={level: i for i, level in enumerate(x.levels)}.__getitem__)
    kind = "ordered" if here.kind == "ordered" else "factor"
    return here.recode(levels, keep_others=True, kind=kind, value_label="")


@function("factor", "droplevels")
def factor(
    call: Context,
    x: Any,
    levels: Any = None,
    labels: Any = None,
    exclude: Any = math.nan,
    ordered: bool | None = None,
) -> Factor:
    if levels is None:
        result = _with_training_levels(call, x)
    else:
        result = as_factor(x)
        wanted = spelled_as(as_factor(levels), result).labels()
        if isinstance(x, Factor) and x.kind == "logical":
            wanted = [{"0": "FALSE", "1": "TRUE"}.get(level, level) for level in wanted]
        if len(set(wanted)) < len(wanted):
            raise ValueError("a level is given twice")
        result = result.recode(wanted)
    excluded = as_factor(np.zeros(0) if exclude is None else exclude)
    if unwanted := set(spelled_as(excluded, result).labels()):
        known = [level for level in _known(result) if level not in unwanted]
        new = [level for level in result.levels[len(_known(result)) :] if level not in unwanted]
        result = replace(result.recode(known + new), unseen=len(new))
    if not missing(excluded).any():  # as in R, a missing value is a level unless it is excluded
        has_gaps = count_missing(call) if levels is None else missing(as_factor(levels)).any()
        result = _with_gaps_as_level(result, missing(as_factor(x))) if has_gaps else result
    if labels is not None:
        result = _relabelled(call.seen(result), labels)
    is_ordered = result.kind == "ordered" if ordered is None else ordered
    kind = "ordered" if is_ordered else "factor"
    return replace(result, kind=kind, contrast=None, value_label="")


@function("addNA", replaceable=True)
def add_na(call: Context, x: Any, ifany: bool = False) -> Factor:
    result = as_factor_(call, x)
    if ifany and not count_missing(call):
        return result
    return _with_gaps_as_level(result, missing(result))


def _with_gaps_as_level(x: Factor, gaps: Array) -> Factor:
    known = _known(x)
    x = x.recode([*known, "<NA>" if "NA" in known else "NA"], keep_others=True)
    return replace(x, codes=np.where(gaps, np.int32(len(known)), x.codes))


def _known(x: Factor) -> tuple[str, ...]:
    """The levels that the fit saw."""
    return x.levels[: len(x.levels) - x.unseen]


def _relabelled(x: Factor, labels: Any) -> Factor:
    names, known = as_factor(labels).labels(), len(x.levels)
    if len(names) == 1 < known:
        names = [f"{names[0]}{i + 1}" for i in range(known)]
    if len(names) != known:
        raise ValueError(f"there are {len(names)} labels for {known} levels")
    return replace(from_labels(x.codes, names, "factor"), kind=x.kind)


@function("as.factor")
def as_factor_(call: Context, x: Any) -> Factor:
    if isinstance(x, Factor) and x.kind in ("factor", "ordered"):
        return replace(x, value_label="")
    return _with_training_levels(call, x)


@function("ordered", "as.ordered")
def ordered(
    call: Context, x: Any, levels: Any = None, labels: Any = None, exclude: Any = math.nan
) -> Factor:
    return factor(call, x, levels, labels, exclude, ordered=True)


@function("as.character")
def as_character(x: Any) -> Factor:
    result = as_factor(x)
    return result.recode(collate(result.levels), kind="text", source="", value_label="")


@function("relevel")
def relevel(call: Context, x: Any, ref: Any) -> Factor:
    result = as_factor_(call, x)
    if result.kind == "ordered":
        raise ValueError("an ordered factor has no reference; use factor(x, ordered = FALSE)")
    levels = _known(result)
    if not isinstance(ref, str) and isinstance(x, Factor) and 1 <= ref <= len(levels):
        ref = levels[int(ref) - 1] if x.kind != "logical" else ref  # as in R, a position
    if (ref := _level(ref, result)) not in levels:
        raise ValueError(f"{ref!r} is not among the levels {listing(levels)}")
    first = dict.fromkeys([ref, *levels])
    return result.recode(list(first), keep_others=True)


@function("C")
def with_contrast(
    call: Context, x: Any, contr: Any = None, how_many: float | None = None, base: Any = None
) -> Factor:
    result = as_factor_(call, x)
    if contr is None and base is None and how_many is None:
        return result
    default = "poly" if result.kind == "ordered" else "treatment"
    contrast = as_contrast(default if contr is None else contr)
    if base is not None:
        known = _known(result)
        base = _level(base, result) if isinstance(base, str) else base
        if not (base in known if isinstance(base, str) else 1 <= base <= len(known)):
            raise ValueError(f"base must be one of the levels {listing(known)}, or its position")
        contrast = Contrast("treatment", base if isinstance(base, str) else known[int(base) - 1])
    limited = contrast._replace(columns=int(how_many or 0))
    return replace(result, contrast=limited if how_many else completed(contrast))


@function("interaction")
def interaction(call: Context, *args: Any, sep: str = ".", drop: bool = False) -> Factor:
    parts = [call.seen(_with_training_levels(call, x, i), i) for i, x in enumerate(args)]
    if not parts or math.prod(len(part.levels) for part in parts) > MAX_LEVELS:
        raise ValueError(f"an interaction has from 1 to {MAX_LEVELS:,} levels")
    codes, stride, gaps = np.zeros(1, int), 1, np.zeros(1, bool)
    for part in parts:
        codes, gaps = codes + stride * part.codes.astype(np.intp), gaps | (part.codes < 0)
        stride *= len(part.levels)
    cells = product(*(part.levels for part in parts[::-1]))
    return from_labels(np.where(gaps, -1, codes), [sep.join(c[::-1]) for c in cells], "factor")


def cut_at(x: Any, breaks: Any, labels: Any, lowest: bool, right: bool, digits: int) -> Any:
    """The interval that holds each number, labelled as R's `cut` does."""
    x, last = numeric(x), len(breaks) - 2
    codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
    if lowest:
        codes = np.where(x == breaks[0 if right else -1], 0 if right else last, codes)
    codes = np.where(codes > last, -1, codes)
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1)
    for figures in range(min(digits, 17), 18):
        ends = [f"{end + 0.0:.{figures}g}".replace("inf", "Inf") for end in breaks]
        if len(set(ends)) == len(ends):
            break
    if ends[0] == "-Inf" and ends[-1] == "Inf":
        ends[-1] = " Inf"
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in zip(ends, ends[1:])]  # noqa: RUF007
    if lowest:
        edge = 0 if right else last
        names[edge] = f"[{names[edge][1:-1]}]"
    result = Factor(codes, tuple(names))
    return result if labels is None else _relabelled(result, labels)
