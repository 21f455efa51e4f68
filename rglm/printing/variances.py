"""lme4's tables of variances, and of the correlations among the fixed effects."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.printing.console import Grid
from rglm.printing.grids import left_aligned
from rglm.printing.numbers import format_numbers


def variance_grid(table: pd.DataFrame, digits: int = 5, variances: bool = False) -> Grid:
    """From the columns of `var_corr`: a row for each effect, with its correlations beside it."""
    own, pairs = table[table["var2"].isna()], table[table["var2"].notna()]
    groups = own["grp"].mask(own["grp"].duplicated(), "")
    columns = [["Groups", *groups], ["Name", *own["var1"].fillna("")]]
    if variances:
        columns.append(["Variance", *_right(format_numbers(own["vcov"], digits))])
    columns.append(["Std.Dev.", *_right(format_numbers(own["sdcor"], digits))])
    beside = [
        pairs.loc[(pairs["grp"] == group) & (pairs["var2"] == name), "sdcor"].tolist()
        for group, name in zip(own["grp"], own["var1"])
    ]
    cells = iter(_right([_fixed(x, digits - 2) for row in beside for x in row]))
    if len(pairs):
        columns.append(["Corr", *("".join(next(cells) + " " for _ in row) for row in beside)])
    columns = [left_aligned(column) for column in columns]
    return Grid([""] * len(own), [x[0] for x in columns], [x[1:] for x in columns])


def correlation_grid(names: Sequence[str], covariance: Array) -> Grid:
    """The lower triangle, under shortened names."""
    errors = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(errors, errors)
    columns = [
        left_aligned([name, *[""] * j, *(_fixed(x, 3).rjust(6) for x in correlation[j + 1 :, j])])
        for j, name in enumerate(abbreviated(names, 6)[:-1])
    ]
    return Grid(abbreviated(names, 11)[1:], [x[0] for x in columns], [x[1:] for x in columns])


def abbreviated(names: Sequence[str], length: int) -> list[str]:
    """As R's `abbreviate` is documented: names that would then be the same get more letters."""
    short = [_shortened(name, length) for name in names]
    for longer in range(length + 1, max(map(len, names)) + 1):
        counts = Counter(short)
        short = [x if counts[x] < 2 else _shortened(name, longer) for x, name in zip(short, names)]
    return short


def _shortened(name: str, length: int) -> str:
    """Letters go from the end: small vowels, small letters, then any. Each word keeps its first."""
    if len(name) <= length:
        return name
    for kind in (r"[aeiou](?!\S)", "[aeiou]", r"[a-z](?!\S)", "[a-z]", r"\S"):
        for match in reversed(list(re.finditer(rf"(?<=\S){kind}", name))):
            if len(name.replace(" ", "")) > length:
                name = name[: match.start()] + name[match.end() :]
    while len(name) > length and " " in name:
        name = "".join(name.rsplit(" ", 1))
    return name


def _fixed(value: float, places: int) -> str:
    return "NaN" if np.isnan(value) else f"{round(value, places) + 0:.{places}f}"


def _right(cells: list[str]) -> list[str]:
    return [cell.rjust(max(map(len, cells))) for cell in cells]
