"""Formula functions for text. Each works on the distinct labels, not on every row."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.formula.factors import as_factor
from rglm.formula.registry import function
from rglm.formula.values import Factor, from_labels, logical, missing, numeric

POSIX_CLASSES = {
    **{"alpha": "A-Za-z", "digit": "0-9", "alnum": "A-Za-z0-9", "upper": "A-Z", "lower": "a-z"},
    **{"space": r"\s", "blank": r" \t", "punct": r"!-/:-@\[-`{-~"},
}


def _each_label(x: Any, change: Callable[[str], str]) -> Factor:
    text = as_factor(x)
    return from_labels(text.codes, [change(level) for level in text.levels])


@function("paste", replaceable=True)
def paste(*args: Any, sep: str = " ") -> Factor:
    """As in R, a missing value is written NA, so its row stays."""
    parts = [as_factor(x) for x in args]
    if not parts or not isinstance(sep, str):
        raise ValueError("it takes one or more vectors, and text as sep")
    codes, labels = parts[0].codes.astype(np.intp) + 1, ["NA", *parts[0].levels]
    for part in parts[1:]:
        own = ["NA", *part.levels]
        pairs = codes * len(own) + part.codes + 1
        numbers, distinct = pd.factorize(np.ravel(pairs))  # only the combinations that occur
        codes = numbers.reshape(np.shape(pairs))
        labels = [labels[pair // len(own)] + sep + own[pair % len(own)] for pair in distinct]
    return from_labels(codes, labels)


@function("paste0", replaceable=True)
def paste0(*args: Any) -> Factor:
    return paste(*args, sep="")


@function("substr", replaceable=True)
def substr(x: Any, start: Any, stop: Any) -> Factor:
    text = _with_known_positions(x)
    if not (np.ndim(start) or np.ndim(stop)):
        return _each_label(text, lambda label: _part(label, start, stop))
    rows = np.array(np.broadcast_arrays(text.codes, numeric(start), numeric(stop)))
    distinct, codes = np.unique(np.nan_to_num(rows), axis=1, return_inverse=True)
    labels = [_part((*text.levels, "")[int(code)], *ends) for code, *ends in distinct.T]
    return from_labels(np.where(missing(rows) | missing(text), -1, codes.ravel()), labels)


def _part(label: str, start: float, stop: float) -> str:
    return label[max(int(start), 1) - 1 : max(int(stop), 0)]


def _with_known_positions(x: Any) -> Factor:
    text = as_factor(x)
    if text.indented:
        raise ValueError(
            f"{text.indented!r} begins with a space, which may or may not be meant to count. Strip "
            "such spaces from the column, or put another character for them"
        )
    return text


@function("substring", replaceable=True)
def substring(text: Any, first: float, last: float = 1e6) -> Factor:
    return substr(text, first, last)


@function("tolower", replaceable=True)
def tolower(x: Any) -> Factor:
    return _each_label(x, str.lower)


@function("toupper", replaceable=True)
def toupper(x: Any) -> Factor:
    return _each_label(x, str.upper)


@function("nchar", replaceable=True)
def nchar(x: Any) -> Array:
    text = _with_known_positions(x)
    return text.spread([float(len(level)) for level in text.levels], np.nan)


@function("grepl", replaceable=True)
def grepl(
    pattern: str, x: Any, ignore_case: bool = False, perl: bool = False, fixed: bool = False
) -> Factor:
    """Python's patterns have all of Perl's common syntax, so `perl` needs no other engine."""
    if fixed:
        pattern = re.escape(pattern)
    else:
        pattern = re.sub(r"\[:(\w+):\]", lambda match: POSIX_CLASSES[match[1]], pattern)
        pattern = pattern if perl else re.sub(r"\\[<>]", r"\\b", pattern)
    try:
        compiled = re.compile(pattern, re.IGNORECASE if ignore_case else 0)
    except re.error as error:
        raise ValueError(f"its pattern is not valid: {error}") from error
    text = as_factor(x)
    return logical(text.spread([bool(compiled.search(level)) for level in text.levels], False))
