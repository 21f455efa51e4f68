"""The text of a level: how a value is written, tidied and sorted."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache, wraps
from typing import Any, cast

import numpy as np
import pandas as pd

from rglm.printing.numbers import format_number

LONG = 2**53  # past this, floats cannot tell neighbouring integers apart
PUNCTUATION = "\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"  # in the order of an English locale
ASCII_BLANKS = " \t\n\r\f\v\0"  # fixed-width exports pad with NUL
SEPARATORS = "\x1c\x1d\x1e\x1f"  # which Python counts as blanks too
BLANK = r"[\s\0\u200b\ufeff]"
UNSEEN_ENDS = re.compile(f"^{BLANK}+|(?<!{BLANK}){BLANK}+$")
SORTED_AS = {ord(c): i + 1 for i, c in enumerate(PUNCTUATION)}
SORTED_AS |= str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe"})  # type: ignore[arg-type]
FEW_LABELS = 200  # what is found from up to so many is cached, since each refit meets them again


def cached_if_few[F: Callable[..., Any]](function: F) -> F:
    """Cache a function whose first argument is labels, but never keep a long list of them alive."""
    cached = lru_cache(maxsize=256)(function)

    @wraps(function)
    def either(labels: tuple[str, ...], *others: Any) -> Any:
        return (cached if len(labels) <= FEW_LABELS else function)(labels, *others)

    return cast(F, either)


def clean(text: str) -> str:
    """A label without what no reader can see: outer spaces, and the choice of Unicode form."""
    if text.isascii():
        return text.strip(ASCII_BLANKS)
    return unicodedata.normalize("NFC", UNSEEN_ENDS.sub("", text))


def are_bare(labels: Iterable[str]) -> bool:
    """Whether all are ASCII with no blanks. One look at them together spares a million calls."""
    text = "".join(labels)
    return text.isascii() and not any(blank in text for blank in ASCII_BLANKS + SEPARATORS)


def collate(labels: Iterable[str]) -> list[str]:
    """Distinct labels in an English locale's order: punctuation, digits, then a, A, á, b."""

    def key(text: str) -> str:
        letters = folded = text.casefold()
        if not text.isascii():
            folded = unicodedata.normalize("NFD", folded).translate({0x300: 0x301, 0x301: 0x300})
            letters = "".join(
                c if c.isalnum() or c.isascii() else "~"
                for c in folded
                if not unicodedata.combining(c)
            )
        return f"{letters.translate(SORTED_AS)}\0{folded}\0{text.swapcase()}"

    return sorted(dict.fromkeys(labels), key=key)


def labels_of(values: Any) -> list[str]:
    """Those of an array or an index."""
    if values.dtype.kind == "f" and ((np.rint(values) == values) & (np.abs(values) <= LONG)).all():
        values = values.astype(np.int64)
    if values.dtype.kind in "iu":
        return list(map(str, values.tolist()))
    if isinstance(values.dtype, pd.StringDtype):
        return listed(values)
    return list(map(label, np.asarray(values) if values.dtype == np.float32 else values.tolist()))


def listed(values: Any) -> list[Any]:
    """`tolist` of an index or an array, which for text in Arrow would go by way of NumPy."""
    array = getattr(values, "array", values)
    if isinstance(array, pd.arrays.ArrowStringArray):
        text = array.__arrow_array__()
        if len(text) <= FEW_LABELS and not text.null_count:
            return text.to_pylist()
    return values.tolist()


def label(value: Any) -> str:
    """A value as R's `as.character` writes it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        whole = (
            float(value).is_integer() and abs(float(value)) <= LONG
        )  # in full, as for R's integers
        return str(int(value)) if whole else format_number(float(str(value)), 15)
    return str(value).removesuffix(" 00:00:00")
