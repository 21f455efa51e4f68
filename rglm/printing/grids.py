"""How R rounds each kind of table: coefficients, analyses of deviance, and plain frames."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.printing.console import Grid, pad, width
from rglm.printing.numbers import (
    format_number,
    format_numbers,
    format_p_values,
    signif,
    stars,
    zap_small,
)

LEGEND = "---\nSignif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1"
ROUNDED = ("estimate", "std_error", "statistic", "conf_low", "conf_high")  # but not a predictor


def coefficient_grid(table: pd.DataFrame, digits: int = 4) -> Grid:
    """Estimates, errors and any df with common decimals, then a statistic and its p-value."""
    values = table.to_numpy(float)
    columns = [*_together(values[:, :-2], digits), _rounded(values[:, -2], digits - 1, digits)]
    columns.append(format_p_values(values[:, -1], digits - 1))
    for i in np.flatnonzero(np.isfinite(values[:, 0])):  # undefined, not aliased or infinite
        for column in columns:
            column[i] = column[i].replace(" NA", "NA").replace("NA", "NaN")
    return _with_stars(table, columns, values[:, -1])


def wald_grid(table: pd.DataFrame) -> Grid:
    """Degrees of freedom, a statistic and its p-value, with no stars."""
    grid, count = coefficient_grid(table), len(table.columns)
    columns = list(grid.columns[:count])
    if count == 3:  # whole degrees of freedom, which R does not pad with decimals
        columns[0] = format_numbers(table.iloc[:, 0].to_numpy(), 4)
    return Grid(grid.labels, grid.headers[:count], columns)


def estimate_grid(table: pd.DataFrame, digits: int = 5) -> Grid:
    """Estimates, errors and interval ends, as car prints them."""
    values = table.to_numpy(float)
    columns = [*_together(values[:, :-1], digits), _rounded(values[:, -1], digits - 1, digits)]
    return _with_stars(table, columns, np.array([]))


def anova_grid(table: pd.DataFrame, digits: int = 5) -> Grid:
    """Each column rounded for its role, and missing cells left blank."""
    columns, p = [], np.array([])
    for name, values in zip(table.columns, table.to_numpy(float).T):
        if name.startswith("Pr("):
            p = values
            columns.append(format_p_values(values, digits - 1, ""))
        elif name in ("F", "Chisq", "F value"):
            cells = _rounded(values, digits - 1, digits, "")
            columns.append([cell.rjust(2) for cell in cells])  # R makes room for "NA"
        else:
            shown = values if name.endswith(("Df", "npar")) else zap_small(values, digits)
            columns.append(format_numbers(shown, digits, ""))
    return _with_stars(table, columns, p)


def frame_grid(table: pd.DataFrame, digits: int = 7, missing: str = "NA") -> Grid:
    """Each column in its own format, as R prints a data frame or a matrix."""
    columns = [
        format_numbers(column, digits, missing)
        if pd.api.types.is_numeric_dtype(column)
        else [str(cell).removesuffix(" 00:00:00") for cell in column]
        for _, column in table.items()
    ]
    return Grid([str(label) for label in table.index], list(map(str, table.columns)), columns)


def means_grid(table: pd.DataFrame, numbers: Collection[str] = ()) -> Grid:
    """Means or contrasts rounded to suit their errors, as in emmeans. `numbers` align right."""
    estimate, error = table.iloc[:, table.columns.get_loc("SE") - 1], table["SE"]
    with np.errstate(all="ignore"):
        needed = np.log10((estimate.abs() + 2 * error) / (4 * error))
    digits = int(np.clip(np.nan_to_num(np.round(1.51 + needed.max())), 3, 7))
    headers, columns = [], []
    for name, values in table.items():
        if name in numbers:
            cells = _texts(values)
        elif not pd.api.types.is_numeric_dtype(values):
            name, *cells = left_aligned([name, *_texts(values)])
        elif name == "p.value":
            cells = ["<0.0001" if p < 1e-4 else f"{p:.4f}".replace("nan", "NA") for p in values]
        elif name.endswith(".ratio") and name != "odds.ratio":
            cells = ["NA" if math.isnan(x) else f"{x:.3f}" for x in values]
        elif name == "SE":
            cells = format_numbers([signif(x, 3) for x in values], digits)
        else:
            cells = format_numbers(values, digits, "nonEst" if name == estimate.name else "NA")
        headers.append(name)
        columns.append(cells)
    return Grid([""] * len(table), headers, columns)


def ratios_grid(table: pd.DataFrame) -> Grid:
    """As `margins_grid`, with common decimals, and blanks beside a reference level."""
    grid = margins_grid(table)
    rows = []
    for row in table[["ratio", "conf_low", "conf_high"]].to_numpy():
        gap = np.abs(row[np.isfinite(row)] - 1).max(initial=0)  # as small as a number's unit is
        places = max(3, 1 - math.floor(math.log10(gap))) if 1e-12 < gap < 0.002 else 3
        cells = [f"{x:.{places}f}" if 0.01 <= x < 1e4 else f"{x:.3g}" for x in row]
        rows.append([cell.replace("nan", "").replace("inf", "Inf") for cell in cells])
    columns = [list(column) for column in zip(*rows)]
    columns[0] = [cell or "NA" for cell in columns[0]]
    others = list(grid.columns[:-4])
    for j, (_, totals) in enumerate(table.iloc[:, :-4].items()):
        if pd.api.types.is_numeric_dtype(totals):
            is_whole = np.allclose(totals, totals.round(), rtol=1e-9, equal_nan=True)
            places = 0 if is_whole or totals.min() >= 100 else 1 if totals.min() >= 1 else 3
            others[j] = [f"{x:.{places}f}".replace("nan", "") for x in totals]
    return Grid(grid.labels, grid.headers, [*others, *columns, grid.columns[-1]])


def margins_grid(table: pd.DataFrame) -> Grid:
    """A table with broom's column names, to three digits and with no row labels."""
    headers, columns = [], []
    for name, values in table.items():
        if not pd.api.types.is_numeric_dtype(values):
            name, *cells = left_aligned([name, *_texts(values)])
        elif name == "p_value":
            cells = ["<0.001" if p < 0.001 else f"{p:.3f}".replace("nan", "") for p in values]
        else:
            cells = format_numbers(values, 3 if name in ROUNDED else 7)
        headers.append(name)
        columns.append(cells)
    return Grid([""] * len(table), headers, columns)


def measures_grid(table: pd.DataFrame) -> Grid:
    """Each row in a format of its own, since its measure has its own units."""
    rows = []
    for row in table.to_numpy():
        size = np.abs(row[np.isfinite(row)]).max(initial=0)
        places = max(3 - math.ceil(math.log10(size)) + (size > 1), 0) if size else 3
        rows.append(format_numbers(row, 3) if places > 8 else [_fixed(x, places) for x in row])
    return Grid(list(table.index), list(table.columns), list(zip(*rows)))


def _fixed(value: float, places: int) -> str:
    return (
        f"{round(value, places) + 0:.{places}f}" if math.isfinite(value) else format_number(value)
    )


def _texts(values: pd.Series) -> list[str]:
    return values.astype(str).mask(values.isna(), "NA").tolist()


def left_aligned(cells: list[str]) -> list[str]:
    """Cells padded on their right to one width."""
    size = max(map(width, cells))
    return [pad(cell, size, left=True) for cell in cells]


def has_stars(grid: Grid) -> bool:
    """Whether the grid ends in a column of significance codes."""
    return bool(grid.headers) and grid.headers[-1] == ""


def _together(values: Array, digits: int) -> list[list[str]]:
    """Several columns in one format, which gives the smallest value its digits."""
    flat, n = values.T.ravel(), len(values)
    sizes = np.abs(flat[np.isfinite(flat) & (flat != 0)])
    leading = 1 + math.floor(math.log10(sizes.min())) if sizes.size else 1
    cells = _rounded(flat, max(1, digits - leading), digits)
    size = max(map(len, cells), default=0)
    return [
        [cell.rjust(size) for cell in cells[j * n : (j + 1) * n]] for j in range(values.shape[1])
    ]


def _rounded(values: Array, places: int, digits: int, missing: str = "NA") -> list[str]:
    return format_numbers([round(float(x), places) for x in values], digits, missing)


def _with_stars(table: pd.DataFrame, columns: Sequence[list[str]], p: Array) -> Grid:
    labels, headers = [str(label) for label in table.index], list(table.columns)
    if not (p < 0.1).any():
        return Grid(labels, headers, columns)
    codes = [stars(x) for x in p]
    size = max(map(len, codes))
    return Grid(labels, [*headers, ""], [*columns, [code.ljust(size) for code in codes]])
