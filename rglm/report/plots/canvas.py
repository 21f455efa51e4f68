"""What all the pictures share."""

import math
from typing import Any

import numpy as np

from rglm.arrays import Array

INK, ACCENT, FAINT = "#1f4e79", "#c0392b", "0.55"
MAX_POINTS = 5000  # beyond this, points are shown by their density


def canvas(panels: int, width: float = 4.6, height: float = 3.7) -> tuple[Any, list[Any]]:
    """A figure with its panels in rows."""
    from matplotlib import pyplot

    columns = min(panels, 2 if panels <= 4 else 3)
    rows = math.ceil(panels / columns)
    figure = pyplot.figure(figsize=(width * columns, height * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, i + 1) for i in range(panels)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def cloud(ax: Any, x: Array, y: Array) -> None:
    """Points, or their density if there are many."""
    if len(x) <= MAX_POINTS:
        ax.scatter(x, y, s=14, facecolors="none", edgecolors=INK, linewidths=0.7, alpha=0.8)
        return
    from matplotlib import colors

    shades = colors.LinearSegmentedColormap.from_list("", ["#a9c4de", "#0b2239"])
    ax.hexbin(x, y, gridsize=70, bins="log", mincnt=1, cmap=shades, linewidths=0.1)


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
