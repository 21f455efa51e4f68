"""What all the pictures share."""

import math
from typing import Any

import numpy as np
from scipy import special
lazy from matplotlib import colors, dates, pyplot

from rglm.arrays import Array
from rglm.errors import require
lazy from rglm.report.plots.figure import Figure

INK, ACCENT, FAINT, PALE = "#1f4e79", "#c0392b", "0.55", "#a9c4de"
MAX_KEYS = 12
MAX_PANELS = 24
MAX_POINTS = 5000  # beyond this, points are shown by their density


def canvas(
    panels: int, width: float = 4.6, height: float = 3.7, share_y: bool = False
) -> tuple[Any, list[Any]]:
    """A figure with its panels in rows."""
    require("matplotlib", "plot")
    columns = min(panels, 2 if panels in (2, 4) else 3)
    rows = math.ceil(panels / columns)
    size = (width * columns, height * rows)
    figure = pyplot.figure(figsize=size, layout="constrained", FigureClass=Figure)
    axes: list[Any] = []
    for i in range(panels):
        axes.append(
            figure.add_subplot(rows, columns, i + 1, sharey=axes[0] if share_y and i else None)
        )
        axes[-1].spines[["top", "right"]].set_visible(False)
        axes[-1].locator_params(axis="x", nbins=6)  # more would overlap, at six digits each
    return figure, axes


def as_text(figure: Any) -> Any:
    """The figure, with its names shown as they are, whatever dollars they hold.

    Any other text can still hold mathematics: that of numeric ticks, and what the user adds.
    """
    for ax in figure.axes:
        key = ax.get_legend()
        texts = [ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts]
        for text in texts + ([key.get_title(), *key.get_texts()] if key else []):
            if "$" in text.get_text():
                text.set_parse_math(False)
    return figure


def legend(
    ax: Any, handles: list[Any], labels: list[str], title: str, inside: bool = False
) -> None:
    """A key to some lines, above them or inside, unless they are too many to tell apart."""
    if len(handles) <= MAX_KEYS:
        columns = max(1, min(len(labels), 60 // (8 + max(map(len, labels)))))
        above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": columns}
        place = {"loc": "upper left"} if inside else above
        key = ax.legend(
            handles, ["?"] * len(handles), title=title, frameon=False, fontsize=8, **place
        )
        for text, label in zip(key.get_texts(), labels):  # matplotlib hides labels such as _a
            text.set_text(label)


def name_levels(ax: Any, labels: list[str]) -> None:
    """Put these at 0, 1, 2, ... along the horizontal axis."""
    inches = ax.figure.get_figwidth() / ax.get_gridspec().ncols
    every = 1 + int(len(labels) / (7 * inches))
    crowded = (2 + max(map(len, labels))) * len(labels) > 10 * inches
    places = range(0, len(labels), every)
    ax.set_xticks(places, labels[::every], rotation=90 * crowded, parse_math=False)
    ax.set_xlim(-0.5, len(labels) - 0.5)


def date_axis(ax: Any, side: str = "x") -> None:
    """Dates along one side, short enough not to overlap."""
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)
    axis = getattr(ax, f"{side}axis")
    axis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))


def cloud(ax: Any, x: Array, y: Array) -> None:
    """Points, or their density if there are many."""
    if len(x) <= MAX_POINTS:
        ax.scatter(x, y, s=14, facecolors="none", edgecolors=INK, linewidths=0.7, alpha=0.8)
        return
    shades = colors.LinearSegmentedColormap.from_list("", [PALE, "#0b2239"])
    ax.hexbin(x, y, gridsize=70, bins="log", mincnt=1, cmap=shades, linewidths=0.1)


def rug(ax: Any, places: Array) -> None:
    """A tick on the floor at each place."""
    on_floor = ax.get_xaxis_transform()
    ax.vlines(places, 0, 0.025, transform=on_floor, color="0.2", alpha=0.3, linewidth=0.6)


def quartile_line(ax: Any, expected: Array, values: Array) -> None:
    """The line through a quantile plot's quartiles. R: `qqline`."""
    quartiles = np.array([np.quantile(x, [0.25, 0.75]) for x in (expected, values)]).T
    ax.axline(*quartiles, color=FAINT, linestyle=":")


def name_extremes(ax: Any, index: Any, x: Array, y: Array, size: Array) -> None:
    """Label the three points of greatest size."""
    middle = np.mean(ax.get_xlim())
    top = np.argsort(-size)[:3]
    for i, lift in zip(top[np.argsort(y[top])], (-7, 0, 7)):  # apart, should they coincide
        side = 1 if x[i] < middle else -1
        name = ", ".join(map(str, np.atleast_1d(np.array(index[i], object))))[:30]
        place = {"textcoords": "offset points", "ha": "left" if side > 0 else "right"}
        ax.annotate(name, (x[i], y[i]), (4 * side, lift), va="center", fontsize=8, **place)


def normal_scores(count: int, signed: bool = True) -> Array:
    """Where a sorted normal sample is expected, or one of absolute values. R: `ppoints`."""
    margin = 3 / 8 if count <= 10 else 1 / 2
    shares = (np.arange(1, count + 1) - margin) / (count + 1 - 2 * margin)
    return special.ndtri(shares if signed else (1 + shares) / 2)


def thinned(count: int, most: int = 1500) -> Array:
    """Ranks that keep both tails whole, and enough of the middle to draw it."""
    tail = np.unique(np.geomspace(1, count, most // 2).astype(int) - 1)
    return np.unique(np.r_[tail, count - 1 - tail, np.linspace(0, count - 1, most).astype(int)])


def smoother(ax: Any, x: Array, y: Array) -> None:
    """A local linear fit with tricube weights over two thirds of the points, like R's lowess."""
    keep = np.random.default_rng(0).permutation(len(x))[:20_000]
    x, y = x[keep], y[keep]
    grid, curve = np.unique(np.quantile(x, np.linspace(0, 1, 50))), []
    for centre in grid:
        gap = x - centre
        reach = np.quantile(np.abs(gap), 2 / 3) * 1.0001 + 1e-300
        root = np.clip(1 - np.minimum(np.abs(gap) / reach, 1) ** 3, 0, 1) ** 1.5
        curve.append(
            np.linalg.lstsq(np.c_[root, root * np.clip(gap, -reach, reach) / reach], root * y)[0][0]
        )
    ax.plot(grid, curve, color=ACCENT, linewidth=1.3)
