"""Spots numbers and dates that a reader of files has left as labels."""

import re
from collections.abc import Sequence

from rglm.errors import DataError
from rglm.formula.dates import looks_like_date

NUMBER = re.compile(
    r"\s*[-+−(]?\s*[$€£¥]?\s*[-+−]?"
    r"(?:\d{1,3}(?:[,.'\s]\d{3})+(?:[.,]\d+)?|\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
    r"\s*[%$€£¥]?\)?\s*"
)
# What people and programs write for no value, without its case, spaces and punctuation.
NO_VALUE = re.compile(
    "|na|nan|nat|null|nil|nd|nr|ns|nk|dk|dkna|miss|missing|blank|empty|unk|unknown|tbd|pending"
    "|(dont|donot|doesnt)know|unsure|refused|declined|skipped|prefernottosay"
    "|no(answer|response|data)"
    "|not(known|sure|applicable|available|recorded|reported|stated|asked|answered|done|measured)"
    "|err|error|value|div0|ref|num|name"
)
MOST = 0.8  # the share of its labels that shows what a column was meant to hold
MAX_CODES = 10  # so few numbers may well be the names of groups, such as "0", "1", "2+"
MAX_WAVES = 3  # and so few dates those of a study's visits


def marks_no_value(text: str) -> bool:
    """Whether a label stands for a missing value, as ".", "n/a" and Stata's ".a" do."""
    letters = re.sub(r"[^\w+]|_", "", text.casefold())
    return bool(NO_VALUE.fullmatch(letters) or re.fullmatch(r"\.[a-z]", text))


def refuse_numbers_as_text(name: str, labels: Sequence[str]) -> None:
    """Refuse labels that are almost surely numbers which failed to parse."""
    numbers = [x for x in labels if NUMBER.fullmatch(x)]
    if len(numbers) < 2 and not any("," in x for x in numbers):
        return
    others = [x for x in labels if not NUMBER.fullmatch(x)]
    culprits = others if all(map(marks_no_value, others)) else []
    if not culprits and len(numbers) > MOST * len(labels):
        culprits = [x for x in numbers if "," in x]
        if not culprits and len(labels) > MAX_CODES:
            odd = [x for x in numbers if not x.isdigit()]
            culprits = others + sorted(odd, key=lambda x: bool(re.fullmatch(r"-?\d*\.?\d+", x)))
    if culprits:
        raise DataError(
            f"Column {name!r} is text but looks like numbers, with values such as {culprits[0]!r}. "
            "Convert it: read the file with decimal=, thousands= or na_values=, or strip any "
            f"symbols and use pd.to_numeric(). If its values are categories, write factor({name})."
        )


def refuse_dates_as_text(name: str, labels: Sequence[str]) -> None:
    """Refuse labels that are dates, if there are more than a study has visits."""
    if len(labels) <= MAX_WAVES:
        return
    sample = labels[:: 1 + len(labels) // 200]  # enough to tell the share
    dates = [
        x for x in sample if x[:1].isalnum() and any(map(str.isdigit, x)) and looks_like_date(x)
    ]
    if len(dates) > MAX_WAVES and len(dates) > MOST * sum(not marks_no_value(x) for x in sample):
        raise DataError(
            f"Column {name!r} is text but looks like dates, such as {dates[0]!r}. Write "
            f"as.Date({name}), or convert it with pd.to_datetime(). If each date is a category, "
            f"write factor({name})."
        )


def refuse_partly_labelled(name: str, example: str) -> None:
    """Refuse numbers of which only some have a value label, as pandas reads them from Stata."""
    raise DataError(
        f"Column {name!r} has categories that are numbers, beside labels such as {example!r}. If "
        f"they are meant as categories, write factor({name}). If it is a number from Stata with "
        "some value labels, read the file with convert_categoricals=False."
    )
