"""The random effects in order, each with its interval: a caterpillar plot."""

from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.basics.random import random_part
from rglm.errors import GLMError, choice
from rglm.inference.margins import Names
from rglm.inference.predictors import listed
from rglm.models.estimand import critical_value
from rglm.models.fitted import Fitted
from rglm.report.plots.canvas import FAINT, INK, PALE, canvas, thinned

MAX_NAMED = 60  # levels that each get a label. Of more, only the extremes do.
MAX_DRAWN = 400  # about as many intervals as a panel has room to keep apart
MAX_LABEL = 40  # characters


def caterpillar(fit: Fitted, level: float = 0.95, groups: Names = None) -> Any:
    """A panel for each factor and column, sorted by itself. R: `lattice::dotplot(ranef(fit))`."""
    if fit.smoothing:
        raise GLMError("A gam's random effects are among its smooths, which plot(fit) draws.")
    mixed, reach = random_part(fit, 'The plot "ranef"'), critical_value(level)
    names = [x.name for x in mixed.groupings]
    chosen = names if groups is None else [choice("groups", x, names) for x in listed(groups)]
    if not chosen:
        raise GLMError("groups must name at least one grouping factor.")
    panels = [
        (grouping, *own)
        for grouping, modes, errors in zip(mixed.groupings, mixed.effects.values, mixed.errors)
        if grouping.name in chosen
        for own in zip(grouping.expansion.names, modes, errors)
    ]
    named = [x.labels for x, *_ in panels if x.count <= MAX_NAMED]
    longest = min(max((len(label) for x in named for label in x), default=0), MAX_LABEL)
    height = max(3.7, 1.1 + 0.14 * max(map(len, named), default=0))
    figure, axes = canvas(len(panels), 4.2 + 0.07 * longest, height)
    for ax, (grouping, column, modes, errors) in zip(axes, panels):
        order = np.argsort(modes, kind="stable")
        ax.axvline(0, color=FAINT, linestyle=":")
        draw = _each_level if grouping.count <= MAX_NAMED else _by_rank
        draw(ax, modes[order], reach * errors[order], grouping.labels[order], grouping.name)
        ax.set_title(f"{column} by {grouping.name}" + "\n(its variance is 0)" * (not errors.any()))
        ax.set_xlabel(f"Random effect, with {100 * level:g}% interval")
    return figure


def _each_level(ax: Any, modes: Array, reaches: Array, labels: Any, name: str) -> None:
    places = np.arange(len(modes))
    ax.hlines(places, modes - reaches, modes + reaches, color=INK, linewidth=1)
    ax.plot(modes, places, "o", color=INK, markersize=3.5)
    short = [x if len(x) <= MAX_LABEL else x[: MAX_LABEL - 1] + "…" for x in labels]
    ax.set_yticks(places, short, parse_math=False, fontsize=8)
    ax.set(ylim=(-0.7, len(modes) - 0.3), ylabel=name)


def _by_rank(ax: Any, modes: Array, reaches: Array, labels: Any, name: str) -> None:
    count = len(modes)
    ranks = np.arange(1, count + 1)
    spaced = np.unique(np.linspace(0, count - 1, MAX_DRAWN).round().astype(int))
    ends = modes[spaced] - reaches[spaced], modes[spaced] + reaches[spaced]
    ax.hlines(ranks[spaced], *ends, color=PALE, linewidth=0.6)
    shown = thinned(count)
    ax.plot(modes[shown], ranks[shown], "o", color=INK, markersize=1.5)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    some = f"\n(intervals for {len(spaced)} of them)" * (len(spaced) < count)
    ax.set_ylabel(f"Rank among {count:,} levels of {name}{some}")
    ax.margins(y=0.06)
    for end, lift in ((0, -7), (count - 1, 7)):
        ax.annotate(
            labels[end][:MAX_LABEL],
            (modes[end], ranks[end]),
            (0, lift),
            textcoords="offset points",
            ha="left" if lift < 0 else "right",
            va="center",
            fontsize=8,
        )
