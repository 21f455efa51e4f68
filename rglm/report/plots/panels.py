"""R's diagnostic panels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.diagnostics.influence import Influence, model_df, on_influence
from rglm.errors import GLMError, choice
from rglm.models.fitted import Fitted
from rglm.models.working import on_blocks
from rglm.report.plots.canvas import (
    ACCENT,
    FAINT,
    INK,
    canvas,
    cloud,
    name_extremes,
    normal_scores,
    quartile_line,
    smoother,
    thinned,
)
from rglm.report.plots.mixed_panels import OF_RESIDUALS, mixed_diagnostics

TITLES = OF_RESIDUALS | {4: "Cook's distance", 5: "Residuals vs Leverage"}


def diagnostics(fit: Fitted, which: Sequence[int] | None = None, seed: Any = None) -> Any:
    fit.require_rows(in_memory=True)
    if fit.mixed:
        return mixed_diagnostics(fit, which, 0 if seed is None else seed)
    if seed is not None:
        raise GLMError("seed is for the panels of a mixed model. These draw nothing at random.")
    numbers = [choice("A panel's number", number, TITLES) for number in which or (1, 2, 3, 5)]
    style = fit.style.panels

    def measures(x: Influence) -> Array:
        pearson = x.row.pearson_residuals
        standard, deviance = x.standardised(pearson), x.standardised(x.row.deviance_residuals)
        first = getattr(x.row, f"{style.residuals}_residuals")
        return np.array([x.row.eta, first, standard, deviance, x.hat, x.cooks])

    table = fit.design.on(fit.design.source.derive(lambda rows: rows.unpadded())).per_row(
        on_blocks(fit.estimate, on_influence(fit, "This plot", measures)), list("abcdef")
    )
    table = table[np.isfinite(table).all(axis=1)]  # as in R, without rows of leverage 1
    if len(table) < 2:
        raise GLMError("The fit has no residual variation to plot.")
    eta, residual, standard, deviance, hat, cooks = table.to_numpy().T
    along, pearson, signed = style.fitted_label, style.standardised_label, style.signed_quantiles

    def scatter(ax: Any, x: Array, y: Array, size: Array, labels: tuple[str, str]) -> None:
        cloud(ax, x, y)
        smoother(ax, x, y)
        ax.set(xlabel=labels[0], ylabel=labels[1])
        name_extremes(ax, table.index, x, y, size)

    figure, axes = canvas(len(numbers))
    for ax, number in zip(axes, numbers):
        ax.set_title(TITLES[number])
        if number in (1, 5):
            ax.axhline(0, color=FAINT, linestyle=":", linewidth=1)
        if number == 1:
            scatter(
                ax,
                eta,
                residual,
                np.abs(residual),
                (along, style.residual_label),
            )
        elif number == 2:
            values = deviance if signed else np.abs(deviance)
            name_extremes(ax, table.index, _quantiles(ax, values, signed), values, np.abs(values))
        elif number == 3:
            scatter(ax, eta, np.sqrt(np.abs(standard)), np.abs(standard), (along, f"√|{pearson}|"))
        elif number == 4:
            rows, shown = np.arange(1, len(cooks) + 1), np.argsort(-cooks)[:5000]
            ax.vlines(rows[shown], 0, cooks[shown], color=INK, linewidth=0.8)
            ax.set(xlabel="Obs. number", ylabel="Cook's distance")
            name_extremes(ax, table.index, rows, cooks, cooks)
        else:
            scatter(ax, hat, standard, cooks, ("Leverage", pearson))
            _cooks_contours(ax, model_df(fit), hat.max())
    return figure


def _quantiles(ax: Any, values: Array, signed: bool) -> Array:
    """A normal plot, or for absolute values a half-normal one. Returns each row's place in it."""
    n, order = len(values), np.argsort(values)
    expected, shown = normal_scores(n, signed), thinned(n)
    cloud(ax, expected[shown], values[order[shown]])
    quartile_line(ax, expected, values)
    ax.set(
        xlabel="Theoretical quantiles",
        ylabel="Standardized residuals" if signed else "|Std. deviance resid.|",
    )
    return expected[np.argsort(order)]


def _cooks_contours(ax: Any, rank: float, most: float) -> None:
    ax.set(xlim=(0, 1.08 * most or 1), ylim=ax.get_ylim())
    hat = np.linspace(most / 100, min(1.08 * most, 0.999), 100)
    for level in (0.5, 1) if most else ():
        reach = np.sqrt(level * rank * (1 - hat) / hat)
        ax.plot(hat, reach, hat, -reach, color=ACCENT, linestyle="--", linewidth=0.7, alpha=0.6)
        if reach[-1] < ax.get_ylim()[1]:
            ax.annotate(
                f"Cook's {level:g}",
                (hat[-1], reach[-1]),
                ha="right",
                va="bottom",
                fontsize=7,
                color=ACCENT,
            )
