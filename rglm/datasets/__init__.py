"""Small classic datasets, with R's level order and their credit.

They come from R packages under the GPL, whose text is in `COPYING` here. rglm's code has the MIT
licence, and uses none of them.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from rglm.errors import choice

__all__ = ["credit", "load", "names"]
FOLDER = Path(__file__).parent


def names() -> list[str]:
    """The names of the bundled datasets. R: `data()`.

    Examples:
        >>> "NMES1988" in datasets.names()
        True
    """
    return list(_index())


def load(name: str) -> pd.DataFrame:
    """A fresh copy of a dataset, with its factors as categoricals. R: `data(name)`.

    Examples:
        >>> list(datasets.load("warpbreaks")["tension"].cat.categories)
        ['L', 'M', 'H']
    """
    entry = _entry(name)
    factors = dict(entry["factors"])
    types = {
        column: pd.CategoricalDtype(x["levels"], x["ordered"]) for column, x in factors.items()
    }
    return pd.read_csv(FOLDER / f"{name}.csv", dtype=types, index_col=entry.get("index"))


def credit(name: str) -> str:
    """What a dataset holds, whose it is, and its licence. R: `?name`.

    Examples:
        >>> datasets.credit("quine")
        "Days absent ... Aitkin (1978); from R's package MASS (licence: GPL-2 or GPL-3)."
    """
    return _entry(name)["credit"]


def _entry(name: str) -> Any:
    return _index()[choice("The dataset", name, _index())]


@cache
def _index() -> Any:
    return json.loads((FOLDER / "index.json").read_text("utf-8"))
