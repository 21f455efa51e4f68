"""Pictures of what a model says: effects and coefficients."""

from typing import Any

import numpy as np
import pandas as pd

from rglm.errors import GLMError
from rglm.formula.labels import label
from rglm.inference.emmeans import emmeans
from rglm.inference.predictors import Predictor, describe, known, names_in, term_names
from rglm.models.fitted import Fitted
from rglm.models.scales import transform_of
from rglm.models.vcov_argument import VcovArgument
from rglm.report.plots.canvas import FAINT, INK, canvas
from rglm.report.ratios import ratios
from rglm.report.tidy import tidy

MAX_PANELS = 24
MAX_LABELS = 60


def effects(
    fit: Fitted, variables: Any = None, level: float = 0.95, vcov: VcovArgument = None
) -> Any:
    """Marginal means along each term that no other contains, on the scale of the response."""
    formula, names = fit.recipe.formula, term_names(fit)
    groups = [names_in(fit, [formula.variables[i] for i in term]) for term in formula.terms]
    groups = list(
        {frozenset(x): x for x in groups if not any(set(x) < set(y) for y in groups)}.values()
    )
    if variables is not None:
        asked = {known(name, names) for name in np.atleast_1d(variables).tolist()}
        groups = [group for group in groups if asked & set(group)]
    if not 0 < len(groups) <= MAX_PANELS:
        raise GLMError(
            f"This draws from 1 to {MAX_PANELS} terms, not {len(groups)}. Choose with variables=."
        )
    predictors = describe(fit, names)
    figure, axes = canvas(len(groups))
    for ax, group in zip(axes, groups):
        along, *others = sorted((predictors[name] for name in group), key=lambda p: bool(p.values))
        at = {p.name: _values(p, 50 if p is along else 3) for p in (along, *others) if not p.values}
        by = [p.name for p in others]
        table = pd.DataFrame(emmeans(fit, [along.name], by, at, "response", level, vcov))
        _draw_effect(ax, table, along, list(table.columns[1:-5]))
        ax.set(
            xlabel=along.name,
            ylabel="Probability" if fit.family.mean_is_probability else f"Mean {_shown(fit)}",
        )
    return figure


def _shown(fit: Fitted) -> str:
    """The response, without any transform that the means undo."""
    transform = transform_of(fit)
    return transform.of if transform else fit.response


def _values(predictor: Predictor, count: int) -> Any:
    if count > 3:
        return np.linspace(predictor.low, predictor.high, count)
    values = predictor.mean + predictor.spread * np.array([-1, 0, 1])
    return np.unique([float(f"{x:.3g}") for x in values]).clip(predictor.low, predictor.high)


def _draw_effect(ax: Any, table: pd.DataFrame, along: Predictor, by: list[str]) -> None:
    lines = list(table.groupby(by, sort=False, observed=True)) if by else [((), table)]
    handles = []
    for i, (_, rows) in enumerate(lines):
        mean, _, _, low, high = rows.iloc[:, -5:].to_numpy(float).T
        colour = f"C{i}" if by else INK
        if along.values:
            x = np.arange(len(mean)) + 0.4 * (i - (len(lines) - 1) / 2) / len(lines)
            ax.vlines(x, low, high, color=colour)
            handles += ax.plot(x, mean, "o", color=colour, markersize=4)
        else:
            x = rows[along.name].to_numpy()
            ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
            handles += ax.plot(x, mean, color=colour)
    if along.values:
        texts = [label(value) for value in along.values]
        every, crowded = 1 + len(texts) // 25, sum(map(len, texts)) > 36
        ax.set_xticks(range(0, len(texts), every), texts[::every], rotation=90 * crowded)
        ax.set_xlim(-0.5, len(texts) - 0.5)
    if 1 < len(lines) <= 12:
        legend = ax.legend(
            handles, ["?"] * len(lines), title=", ".join(by), frameon=False, fontsize=8
        )
        for text, (key, _) in zip(legend.get_texts(), lines):  # matplotlib hides labels such as _a
            text.set_text(", ".join(map(label, key)))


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
    ax.set_yticks(rows[::every], list(names)[::every])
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
