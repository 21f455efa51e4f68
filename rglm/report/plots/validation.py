"""Pictures of how well a fit predicts. Each chooses its `rows` as `performance` does."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from rglm.arrays import Array
from rglm.diagnostics.performance import auc, log_odds
from rglm.diagnostics.scored import Scored
from rglm.errors import GLMError
from rglm.formula.data import Data
from rglm.formula.labels import label
from rglm.formula.scope import Memory, Scope
from rglm.formula.syntax import parse
from rglm.formula.values import Factor
from rglm.inference.groups import Groups
from rglm.models.auxiliary import regress
from rglm.models.estimand import Wald, critical_value
from rglm.models.extras import read_extra
from rglm.models.fitted import Fitted
from rglm.report.plots.canvas import ACCENT, FAINT, INK, PALE, canvas, name_levels, thinned

SPLINE = parse("ns(x, df = 3)")
LEAST_PREDICTIONS = 10  # distinct ones, for a curve through them
MAX_VALUES = 25  # of a number, for a point at each
MAX_LEVELS = 200


def _binary(fit: Fitted, what: str, rows: dict[str, Any]) -> Scored:
    if fit.family.has_classes or not fit.family.weights_are_counts:
        raise GLMError(f"{what} needs a binomial outcome, not {fit.family.name}.")
    return Scored.of(fit, **rows)


def _one_mean(fit: Fitted, what: str, rows: dict[str, Any]) -> Scored:
    if fit.family.has_classes:
        raise GLMError(
            f"{what} needs one mean in a row, and this {fit.family.name} fit has several."
        )
    return Scored.of(fit, **rows)


def _where(scored: Scored) -> str:
    effects = ",\nwith the random effects of known levels" * bool(scored.fit.mixed)
    return f"in {scored.origin}{effects}"


def roc(fit: Fitted, level: float = 0.95, **rows: Any) -> Any:
    """The shares of successes and of failures above each threshold."""
    trials = _binary(fit, "An ROC curve", rows).trials()
    counts = np.array([trials.by_rank(trials.weights * x) for x in (1 - trials.y, trials.y)])
    if not counts.any(axis=1).all():
        raise GLMError("An ROC curve needs both outcomes, and these rows have only one.")
    shares = np.cumsum(np.c_[[0, 0], counts[:, ::-1]], axis=1) / counts.sum(axis=1)[:, None]
    value, low, high = auc(trials).with_interval(level)
    figure, (ax,) = canvas(1, 4.8, 4.8)
    name = f"AUC {value:.3f} ({100 * level:g}% CI {low:.3f} to {high:.3f})"
    ax.plot(*shares[:, thinned(shares.shape[1])], color=INK, label=name)
    ax.plot([0, 1], [0, 1], color=FAINT, linestyle=":")
    ax.set(xlabel="1 − specificity", ylabel="Sensitivity", aspect="equal")
    ax.set_title(f"ROC curve\n{_where(trials)}", fontsize=10)
    ax.legend(frameon=False, loc="lower right")
    return figure


def calibration(fit: Fitted, level: float = 0.95, **rows: Any) -> Any:
    """The observed share of successes against the predicted one: smoothed, and in groups."""
    scored, tail = _binary(fit, "A calibration plot", rows), special.ndtr(-critical_value(level))
    w = scored.weights
    groups = _equal_shares(scored.ranks, w, int(np.clip(np.sqrt(w.sum()) / 2, 3, 10)))
    size, predicted, observed = (np.bincount(groups, w * x) for x in (1, scored.mu, scored.y))
    ends = special.betaincinv(
        observed + 0.5, size - observed + 0.5, [[tail], [1 - tail]]
    )  # Jeffreys
    figure, (ax,) = canvas(1, 5, 4.8)
    ax.vlines(predicted / size, *ends, color=INK, linewidth=1)
    ax.plot(predicted / size, observed / size, "o", color=INK, markersize=4, label="groups of rows")
    if (curve := _smoothed(scored, level)) is not None:
        ax.fill_between(curve[0], *curve[2:], color=ACCENT, alpha=0.15, linewidth=0)
        ax.plot(*curve[:2], color=ACCENT, label="spline")
    top = min(1.0, max(ax.get_xlim()[1], ax.get_ylim()[1]))
    ax.plot([0, top], [0, top], color=FAINT, linestyle=":", label="ideal")
    counts, edges = np.histogram(scored.mu, 50, (0, top), weights=w)
    ax.stairs(
        0.08 * top * counts / max(counts.max(), 1e-300), edges, fill=True, color=PALE, zorder=0
    )
    ax.set(xlim=(0, top), ylim=(0, top), aspect="equal", xlabel="Predicted probability")
    ax.set_ylabel(f"Observed share, with {100 * level:g}% interval")
    ax.set_title(f"Calibration\n{_where(scored)}", fontsize=10)
    ax.legend(frameon=False, loc="upper left")
    return figure


def _smoothed(scored: Scored, level: float) -> Array | None:
    """Along the predictions: a logistic spline in their log odds, and the ends of its band."""
    x = log_odds(scored)
    if scored.ranks.max() < LEAST_PREDICTIONS - 1 or not np.isfinite(x).all():
        return None
    low, high = np.quantile(x, [0.005, 0.995])
    grid, memory = np.linspace(low, high, 100), Memory()
    try:
        own, along = (Scope(Data({"x": z}), memory).evaluate(SPLINE).values for z in (x, grid))
    except GLMError:  # the predictions are too tied for knots
        return None
    beta, covariance = regress(scored.fit.family, scored.y, scored.weights, None, own)
    if np.isnan(beta).any():
        return None
    columns = np.vstack([np.ones(len(grid)), along])
    wald = Wald(beta @ columns, np.sqrt((covariance @ columns * columns).sum(axis=0)))
    return special.expit([grid, wald.estimate, *wald.interval(level)])


def lift(fit: Fitted, bins: int = 10, level: float = 0.95, **rows: Any) -> Any:
    """Actual and expected means in bands of equal exposure, from the lowest predictions up."""
    scored = _one_mean(fit, "A lift chart", rows)
    groups = _equal_shares(scored.ranks, scored.exposure, bins)
    figure, ax = _actual_and_expected(scored, groups, level, "Lift", in_order=True)
    name_levels(ax, [str(i + 1) for i in range(groups.max() + 1)])
    ax.set_xlabel("Band of predictions, from the lowest")
    return figure


def actual(
    fit: Fitted, by: str | None = None, bins: int | None = None, level: float = 0.95, **rows: Any
) -> Any:
    """Actual and expected means at each level of a column, or in bands of its values."""
    if by is None:
        raise GLMError('Name the column to plot along, as in by="age".')
    scored = _one_mean(fit, "A plot of actual against expected", rows)
    assert scored.rows.data
    column = read_extra(scored.rows, by, "by")
    found = Groups.of(scored.rows, [column])
    groups, values = found.numbers(scored.rows), found.table.iloc[:, 0]
    is_factor, known = isinstance(column.read(scored.rows.data), Factor), values.notna().to_numpy()
    if is_factor and (bins is not None or found.count > MAX_LEVELS):
        raise GLMError(
            f"{by} has {found.count:,} levels. This takes {MAX_LEVELS}, and bins only numbers."
        )
    first = last = np.arange(found.count)
    if not is_factor and (bins is not None or found.count > MAX_VALUES):
        shares = np.bincount(groups, scored.exposure)[known]
        bands = _equal_shares(np.arange(known.sum()), shares, 10 if bins is None else bins)
        bands = np.append(bands, [bands.max() + 1] * (not known.all())).astype(int)
        groups, first = bands[groups], np.unique(bands, return_index=True)[1]
        last = np.append(first[1:], found.count) - 1
    text = _short if len(first) < found.count else _in_full
    ends = ([text(x) for x in values.iloc[side]] for side in (first, last))
    figure, ax = _actual_and_expected(
        scored, groups, level, "Actual and expected", not is_factor and known.all()
    )
    name_levels(ax, [low if low == high else f"{low} to {high}" for low, high in zip(*ends)])
    ax.set_xlabel(column.label)
    return figure


def _in_full(value: Any) -> str:
    return "NA" if pd.isna(value) else label(value)


def _short(value: Any) -> str:
    if isinstance(value, float) and not np.isnan(value):
        return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"
    return _in_full(value)


def _equal_shares(ranks: Array, weights: Array, count: int) -> Array:
    """Each row's band, from 0, where the bands have about equal weight and ties stay together."""
    if not (isinstance(count, int) and 1 <= count <= MAX_LEVELS):
        raise GLMError(f"bins must be a whole number from 1 to {MAX_LEVELS}, not {count!r}.")
    totals = np.bincount(ranks, weights)
    middles = (np.cumsum(totals) - totals / 2) / totals.sum()
    return np.unique((count * middles).astype(int), return_inverse=True)[1][ranks]


def _actual_and_expected(
    scored: Scored, groups: Array, level: float, title: str, in_order: bool
) -> tuple[Any, Any]:
    """The interval of an actual mean is from the variance that the model gives it."""
    fit, w = scored.fit, scored.weights
    variances = fit.dispersion * fit.family.response_variance(scored.eta)
    exposure = np.bincount(groups, scored.exposure)
    observed, expected, variance = (
        np.bincount(groups, w * x) for x in (scored.y, scored.mu, variances)
    )
    wald = Wald(observed / exposure, np.sqrt(np.abs(variance)) / exposure)
    figure, (ax,) = canvas(1, float(np.clip(0.22 * len(exposure), 6.4, 45)), 4.6)
    x = np.arange(len(exposure))
    ax.vlines(x, *np.clip(wald.interval(level), *fit.family.bounds), color=INK, linewidth=1)
    ax.plot(
        x,
        wald.estimate,
        "o",
        color=INK,
        markersize=4,
        label=f"actual, with {100 * level:g}% interval{' given the effects' * bool(fit.mixed)}",
    )
    ax.plot(
        x,
        expected / exposure,
        "D-" if in_order else "D",
        color=ACCENT,
        markersize=4,
        fillstyle="none",
        linewidth=1,
        label="expected",
    )
    is_rate = scored.exposure is not scored.weights
    mean = "Share of successes" if fit.family.weights_are_counts else f"Mean {fit.response}"
    low, high = ax.get_ylim()
    ax.set_ylim(low - 0.2 * (high - low), high)  # room for the bars
    ax.set_yticks([y for y in ax.get_yticks() if max(low, fit.family.bounds[0]) <= y <= high])
    heights, on_floor = 0.15 * exposure / exposure.max(), ax.get_xaxis_transform()
    ax.bar(
        x,
        heights,
        color=PALE,
        transform=on_floor,
        label="exposure" if is_rate else "share of the data",
    )
    ax.set_ylabel(f"{fit.response} per unit of exposure" if is_rate else mean)
    ax.set_title(f"{title}\n{_where(scored)}", fontsize=10)
    figure.legend(frameon=False, loc="outside lower center", ncols=3)
    return figure, ax
