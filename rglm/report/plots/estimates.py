"""Pictures of what a model says: effects and coefficients."""

from typing import Any

import numpy as np
import pandas as pd

from rglm.models.fitted import Fitted
from rglm.models.vcov_argument import VcovArgument
from rglm.report.plots.canvas import FAINT, INK, canvas
from rglm.report.ratios import ratios
from rglm.report.tidy import tidy

MAX_LABELS = 60


def forest(fit: Fitted, level: float = 0.95, vcov: VcovArgument = None) -> Any:
    table = tidy(fit, True, False, vcov, level, "wald").assign(name=fit.parameters.names)
    terms = table[table["term"] != "(Intercept)"]
    table = terms if len(terms) else table
    return _forest(
        table["name"], table["estimate"], table, 0, f"Estimate, with {100 * level:g}% Wald interval"
    )


def forest_of_ratios(fit: Fitted, level: float = 0.95, vcov: VcovArgument = None) -> Any:
    table = pd.DataFrame(ratios(fit, level, vcov, "wald"))
    names = [" ".join(filter(None, row)) for row in table.iloc[:, :-4].to_numpy()]
    assert fit.family.link.ratio
    caption = f"{fit.family.link.ratio.heading}, with {100 * level:g}% Wald intervals"
    return _forest(names, table["ratio"], table, 1, caption)


def _forest(names: Any, values: pd.Series, table: pd.DataFrame, null: int, caption: str) -> Any:
    from matplotlib import ticker

    rows, every = np.arange(len(values)), 1 + len(values) // MAX_LABELS
    figure, (ax,) = canvas(1, 6.4, 1.2 + 0.26 * min(len(rows), MAX_LABELS))
    ax.axvline(null, color=FAINT, linestyle=":")
    # The ends for an infinite estimate would squeeze all the others into a point.
    ends = table[["conf_low", "conf_high"]].to_numpy()
    drawn = np.isfinite(ends).all(axis=1) & (ends[:, 0] > 0 if null else True)
    ax.hlines(rows[drawn], *ends[drawn].T, color=INK)
    ax.plot(values[drawn], rows[drawn], "s", color=INK, markersize=4)
    ax.plot(
        values[values == null], rows[values == null], "s", color=INK, markersize=4, fillstyle="none"
    )
    ax.set_yticks(rows[::every], list(names)[::every], parse_math=False)
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel=caption)
    if null:
        ax.set_xscale("log")
        low, high = ax.get_xlim()
        wide = ticker.LogLocator(subs=(1, 2, 5) if high / low < 1000 else (1,))
        ax.xaxis.set(
            major_locator=wide if high / low > 8 else ticker.MaxNLocator(7, steps=[1, 2, 5, 10])
        )
        ax.xaxis.set(major_formatter="{x:g}", minor_locator=ticker.NullLocator())
    return figure
