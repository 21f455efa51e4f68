"""Pictures of how well the fitted distribution matches the responses."""

from typing import Any

import numpy as np
from scipy import special

from rglm.arrays import Array
from rglm.basics.residuals import residuals
from rglm.errors import GLMError
from rglm.models.conditional import at_drawn_effects
from rglm.models.estimand import critical_value
from rglm.models.fitted import Fitted
from rglm.models.working import on_blocks
from rglm.report.plots.canvas import ACCENT, FAINT, PALE, canvas, cloud, thinned
from rglm.report.plots.mixed_panels import DRAWN

MAX_BARS = 60
MAX_GROUPS = 4000


def _by_mean(fit: Fitted) -> Array:
    """The fitted means in order, then their responses, weights and linear predictors."""
    fit.require_rows(in_memory=True)
    (fit,) = at_drawn_effects(fit)
    rows = fit.design.array(
        on_blocks(fit.estimate, lambda row: np.vstack([row.mu, row.y, row.block.prior, row.eta]))
    )
    return rows[:, np.argsort(rows[0])]


def _title(fit: Fitted, text: str) -> str:
    return f"{text}\n{DRAWN}" if fit.mixed else text


def rootogram(fit: Fitted) -> Any:
    """Observed frequencies hang from the expected ones, so a good fit ends each bar at zero."""
    if not fit.family.is_count:
        raise GLMError(f"A rootogram needs counts, as in a Poisson fit, not {fit.family.name}.")
    _, y, weights, *eta = _by_mean(fit)
    low, high = np.floor(np.quantile(y, [0, 0.995]))
    width = np.ceil((high - low + 1) / MAX_BARS)
    edges = np.arange(low, high + width + 1, width)
    observed = np.histogram(y, edges - 0.5, weights=weights)[0]
    chunks = np.array_split(np.arange(len(y)), len(y) // MAX_GROUPS + 1)
    predictors = np.array(eta)
    if len(eta) == 1:  # rows of nearly equal mean then share one distribution
        groups = np.linspace(0, len(y), min(len(y), MAX_GROUPS), endpoint=False).astype(int)
        sums, weights = (np.add.reduceat(x, groups) for x in (weights * eta[0], weights))
        predictors, chunks = sums / weights, [np.arange(len(groups))]
    below = sum(
        fit.family.distribution_function(edges[:, None] - 1, predictors[..., i], 1.0) @ weights[i]
        for i in chunks
    )
    expected = np.sqrt(np.maximum(np.diff(below), 0))
    centres = edges[:-1] + (width - 1) / 2
    figure, (ax,) = canvas(1, 6.4, 4.2)
    ax.use_sticky_edges = False
    ax.bar(centres, -np.sqrt(observed), 0.9 * width, expected, color=PALE, label="observed")
    ax.plot(centres, expected, "o-", color=ACCENT, markersize=3, linewidth=1.2, label="expected")
    ax.axhline(0, color="0.2", linewidth=0.8)
    ax.set(title=_title(fit, "Hanging rootogram"), xlabel=fit.response, ylabel="√frequency")
    ax.legend(frameon=False)
    return figure


def quantile_residuals(fit: Fitted, level: float = 0.95, seed: Any = 0) -> Any:
    """A normal plot, with the band that holds each order statistic under the model."""
    fit.require_rows(in_memory=True)
    (fit,) = at_drawn_effects(fit, seed=seed)
    values = np.sort(residuals(fit, "quantile", seed).dropna())
    n, tail = len(values), special.ndtr(-critical_value(level))
    ranks = thinned(n) + 1
    expected = special.ndtri((ranks - 0.5) / n)
    band = special.ndtri(special.betaincinv(ranks, n + 1 - ranks, [[tail], [1 - tail]]))
    figure, (ax,) = canvas(1, 5, 4.6)
    ax.fill_between(
        expected, *band, color=ACCENT, alpha=0.2, linewidth=0, label=f"{100 * level:g}% envelope"
    )
    ax.axline((0, 0), slope=1, color=FAINT, linestyle=":")
    cloud(ax, expected, values[ranks - 1])
    ax.set(
        title=_title(fit, "Q-Q plot of quantile residuals"),
        xlabel="Normal quantiles",
        ylabel="Quantile residuals",
    )
    ax.legend(frameon=False, loc="upper left")
    return figure
