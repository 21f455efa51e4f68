"""Average predictions along each term."""

from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.rows import Rows
from rglm.errors import GLMError
from rglm.formula.values import Factor, numeric
from rglm.inference.margins import Names, Weights, predictions
from rglm.inference.population import Population
from rglm.inference.predictors import Predictor, describe, known, listed, names_in, term_names
from rglm.models.conditional import with_effects
from rglm.models.fitted import Fitted
from rglm.models.scales import scale_of_means, transform_of
from rglm.models.vcov_argument import VcovArgument
from rglm.report.plots.canvas import (
    FAINT,
    INK,
    MAX_PANELS,
    canvas,
    date_axis,
    legend,
    name_levels,
    rug,
)

MAX_SHOWN = 1000  # observations in a panel
WIDTH = 0.6  # that the marks at one level take up
POINTS = 40  # on a curve
COLOURS = 10  # in matplotlib's cycle
MARKS = (("o", "-"), ("s", "--"), ("^", ":"), ("D", "-."), ("v", (0, (8, 2))), ("x", (0, (1, 4))))


def effects(
    fit: Fitted,
    variables: Names = None,
    level: float = 0.95,
    vcov: VcovArgument = None,
    wts: Weights = None,
    observations: bool = False,
) -> Any:
    """Mean predictions over the data, along each term that no other contains."""
    if observations and fit.family.has_classes:
        raise GLMError("A class has no place on a scale of probability: leave out observations=.")
    covariance = fit.covariance(vcov)
    if fit.mixed:  # only then do the bands hold all the uncertainty of the lines
        fit.require_rows()
        fit = with_effects(fit, None)
    groups = _outermost_terms(fit, variables)
    names = list(dict.fromkeys(name for group in groups for name in group))
    predictors, population = describe(fit, names), Population.of(fit, wts=wts)
    seen = _sample(fit, list(predictors.values()))
    transform, classes = transform_of(fit), fit.family.targets["response"].labels
    scale = fit.family.targets["response"].scale
    panels = []
    for group in groups:
        along, *others = sorted(
            (predictors[name] for name in group), key=lambda p: -len(p.values) or -np.inf
        )
        values = [*((p, p.values or _three_values(p)) for p in others), (along, _grid(along))]
        means = predictions(population, values).estimand
        with np.errstate(all="ignore"):  # a band made on the link's scale stays within range
            eta = scale.link.link(means.value)
            means = means.mapped(eta, 1 / scale.link.derivative(eta)).on(scale_of_means(fit, scale))
        numbers = means.wald(covariance)._replace(df=np.inf).mapped_back(level)
        shape = (4, -1, len(_grid(along)), len(classes) or 1)
        lines: Array = numbers.reshape(shape).transpose(1, 3, 0, 2)
        keys = [p.labels(own) for p, own in values[:-1]] + [list(classes)] * bool(classes)
        title = ", ".join([p.name for p in others] + [fit.response] * bool(classes))
        panels.append((along, others, lines.reshape(-1, *lines.shape[2:]), keys, title))

    figure, axes = canvas(len(groups), share_y=True)
    if fit.mixed:
        figure.supxlabel("At random effects of zero", fontsize=9, color="0.3")
    response = transform.of if transform else fit.response
    caption = f"Mean {response}" if not transform else f"{response}, transformed back"
    for ax, (along, others, lines, keys, title) in zip(axes, panels):
        handles = _draw_lines(ax, along, lines, min(len(classes) or COLOURS, COLOURS))
        if keys:
            legend(ax, handles, list(map(", ".join, pd.MultiIndex.from_product(keys))), title)
        y = transform.inverse(seen[-1]) if transform else seen[-1]
        _draw_data(ax, along, others, dict(zip(names, seen)), y if observations else None)
        ax.set_xlabel(along.name)
        if ax.get_subplotspec().is_first_col():
            ax.set_ylabel("Probability" if fit.family.weights_are_counts else caption)
    return figure


def _outermost_terms(fit: Fitted, variables: Names) -> list[list[str]]:
    """The predictors of each term that no other contains."""
    formula = fit.recipe.formula
    groups = [names_in(fit, [formula.variables[i] for i in term]) for term in formula.terms]
    outer = {frozenset(x): x for x in groups if not any(set(x) < set(y) for y in groups)}
    groups = list(outer.values())
    if variables is not None:
        asked = {known(name, term_names(fit)) for name in listed(variables)}
        groups = [group for group in groups if asked & set(group)]
    if not 0 < len(groups) <= MAX_PANELS:
        raise GLMError(
            f"This draws from 1 to {MAX_PANELS} terms, not {len(groups)}. Choose with variables=."
        )
    return groups


def _grid(predictor: Predictor) -> list[Any]:
    return predictor.values or list(np.linspace(predictor.low, predictor.high, POINTS))


def _three_values(predictor: Predictor) -> list[float]:
    """Round values near the mean, and a standard deviation to each side."""
    values = predictor.mean + predictor.spread * np.array([-1, 0, 1])
    places = 1 - int(np.floor(np.log10(predictor.spread or 1)))
    places = min(places, 0) if predictor.type.kind == "time" else places
    return list(np.unique(values.round(places).clip(predictor.low, predictor.high)))


def _sample(fit: Fitted, predictors: list[Predictor]) -> Array:
    """For some rows spread through the data, each predictor's place on its axis, and then y."""
    every = 1 + fit.design.count // MAX_SHOWN

    def of_part(rows: Rows) -> Array:
        rows, columns = rows.where(np.arange(0, rows.count, every)), []
        for predictor in predictors:
            value = predictor.observed(rows)
            if isinstance(value, Factor):
                columns.append(rows.take(value.recode(tuple(predictor.values)).codes))
                continue
            x = rows.take(numeric(value))
            columns.append(np.searchsorted(predictor.values, x) if predictor.values else x)
        return np.array([*columns, np.atleast_2d(rows.take(rows.y))[0]], float)

    return fit.design.source.reduce(of_part, lambda a, b: np.hstack([a, b]))


def _draw_lines(ax: Any, along: Predictor, lines: Array, colours: int) -> list[Any]:
    """Each time that the colours start again, the marks change. So a class keeps its colour."""
    handles = []
    for i, (mean, _, low, high) in enumerate(lines):
        colour = f"C{i % colours}" if len(lines) > 1 else INK
        marker, dashes = MARKS[i // colours % len(MARKS)]
        if along.values:
            x = np.arange(len(mean)) + _dodge(i, len(lines))
            ax.vlines(x, low, high, color=colour)
            handles += ax.plot(x, mean, marker, color=colour, markersize=4)
        else:
            x = _positions(along, _grid(along))
            ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
            handles += ax.plot(x, mean, color=colour, linestyle=dashes)
    if along.values:
        name_levels(ax, along.labels(along.values))
    elif along.type.kind == "time" and x.dtype.kind == "M":
        date_axis(ax)
    return handles


def _positions(along: Predictor, values: Any) -> Array:
    """Dates as dates on their own clock, and durations as the numbers that the model sees."""
    shown = along.shown(values)
    if isinstance(shown, pd.DatetimeIndex):
        return shown.tz_localize(None).to_numpy()
    return np.asarray(values, float)


def _dodge(line: Any, lines: int) -> Any:
    """How far from its level a line's mark is drawn."""
    return WIDTH * (line - (lines - 1) / 2) / lines


def _draw_data(
    ax: Any, along: Predictor, others: list[Predictor], seen: dict[str, Array], y: Array | None
) -> None:
    """The observations, with the lines that they belong to; or else a rug of their places."""
    known = np.isfinite(seen[along.name])
    x, lines, colours = seen[along.name][known], np.zeros(known.sum(), int), [FAINT]
    if y is not None and others and all(p.values for p in others):
        sizes = [len(p.values) for p in others]
        lines = np.ravel_multi_index(
            [seen[p.name][known].astype(int) for p in others], sizes, "clip"
        )
        colours = [f"C{i}" for i in range(np.prod(sizes))]
    if along.values:
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(x))
        places = x + _dodge(lines + jitter, len(colours))
    else:
        places = _positions(along, x)
    if y is None:
        rug(ax, places)
    else:
        shades = [colours[i] for i in lines]
        ax.scatter(places, y[known], s=9, color=shades, alpha=0.35, linewidths=0, zorder=0)
