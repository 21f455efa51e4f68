"""A column of labelled estimates, each with its interval: a forest plot."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib import ticker

from rglm.errors import GLMError
from rglm.report.plots.canvas import FAINT, INK, canvas

MAX_ROWS = 2400  # each keeps its label, and matplotlib draws no taller figure


class Row(NamedTuple):
    """A label with an estimate and the ends of its interval, or with None a heading."""

    label: str
    numbers: tuple[float, float, float] | None
    is_reference: bool = False
    is_bold: bool = False


def intervals(
    rows: Sequence[Row], caption: str, null: float | None, logarithmic: bool = False
) -> Any:
    """An interval that has no end runs to the edge, and ends in an arrow."""
    if len(rows) > MAX_ROWS:
        raise GLMError(f"This draws at most {MAX_ROWS} rows, not {len(rows):,}. Choose fewer.")
    longest = max(len(row.label) for row in rows)
    figure, (ax,) = canvas(1, 5.4 + 0.08 * min(longest, 100), 1.1 + 0.26 * len(rows))
    places = np.arange(len(rows))
    value, low, high = np.array([row.numbers or (np.nan,) * 3 for row in rows], float).T
    if logarithmic:
        ax.set_xscale("log")
    floor = 0 if logarithmic else -np.inf
    is_reference = np.array([row.is_reference for row in rows])
    shown, has_ends = (
        (value > floor) & (value < np.inf),
        ~np.isnan(low + 0 * places) & ~np.isnan(high),
    )
    ax.plot(
        value[shown & ~is_reference], places[shown & ~is_reference], "s", color=INK, markersize=4
    )
    ax.plot(
        value[is_reference], places[is_reference], "s", color=INK, markersize=4, fillstyle="none"
    )
    if null is not None:
        ax.axvline(null, color=FAINT, linestyle=":")
    ends = np.append(low, high)
    finite = ends[(ends > floor) & (ends < np.inf)]
    ax.update_datalim(np.column_stack([finite, 0 * finite]))
    ax.autoscale_view()
    left, right = ax.set_xlim(ax.get_xlim())
    ax.hlines(places[has_ends], *np.clip([low[has_ends], high[has_ends]], left, right), color=INK)
    for edge, marker, beyond in (
        (left, "<", np.fmin(low, value) <= floor),
        (right, ">", np.fmax(high, value) == np.inf),
    ):
        if beyond.any():
            ax.plot([edge] * beyond.sum(), places[beyond], marker, color=INK, clip_on=False)

    ax.set_yticks(places, [row.label for row in rows], parse_math=False)
    for tick, row in zip(ax.yaxis.get_major_ticks(), rows):
        tick.label1.set_fontweight("bold" if row.is_bold or row.numbers is None else "normal")
        tick.tick1line.set_visible(row.numbers is not None)
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel=caption)
    if logarithmic:
        _plain_ticks(ax.xaxis, right / left)
    return figure


def _plain_ticks(axis: Any, span: float) -> None:
    """Numbers such as 0.5 and 2 on a logarithmic axis, however short."""
    wide = ticker.LogLocator(subs=(1, 2, 5) if span < 1000 else (1,))
    axis.set(major_locator=wide if span > 8 else ticker.MaxNLocator(7, steps=[1, 2, 5, 10]))
    axis.set(major_formatter="{x:g}", minor_locator=ticker.NullLocator())
