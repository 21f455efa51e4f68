"""Each smooth of an additive model, on the scale of the linear predictor. R: `plot.gam`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib import ticker
lazy from scipy import ndimage

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.design.rows import NoRows
from rglm.diagnostics.curves import Curve, curves_of, with_covariates
from rglm.errors import GLMError, listing, suggestion
from rglm.formula.syntax import Call, Name, Node
from rglm.inference.margins import Names
from rglm.inference.predictors import as_times, listed, names_in
from rglm.models.covariance import Covariance
from rglm.models.estimand import critical_value
from rglm.models.fitted import Fitted
from rglm.models.vcov_argument import VcovArgument
from rglm.report.plots.canvas import (
    FAINT,
    INK,
    MAX_PANELS,
    canvas,
    cloud,
    date_axis,
    normal_scores,
    quartile_line,
    rug,
    thinned,
)
from rglm.report.plots.coverage import Coverage, occupied

POINTS = 200  # on a curve
SIDE = 61  # points along each side of a map
SLICES = {1: (), 2: (), 3: (3,), 4: (2, 2)}  # of each covariate after the second, by their number
LOG_BASES = {"log": math.e, "log2": 2.0, "log10": 10.0}
NO_ROWS = "A loaded fit has no rows, so nothing shows where the data were"


def smooths(
    fit: Fitted,
    terms: Names = None,
    residuals: bool = False,
    level: float = 0.95,
    vcov: VcovArgument = None,
    too_far: float = 0.1,
) -> Any:
    """A panel for each smooth, and for each slice of one with over two covariates."""
    curves = _chosen(fit, terms)
    reach, covariance = critical_value(level), fit.covariance(vcov)
    if not (isinstance(too_far, int | float) and too_far > 0):
        raise GLMError(f"too_far must be a positive share of a map's side, not {too_far!r}.")
    is_loaded = isinstance(fit.rows, NoRows)
    design = with_covariates(fit) if residuals or not is_loaded else None
    counts = [1 if x.term.is_random else math.prod(SLICES[len(x.places)]) for x in curves]
    if not 0 < sum(counts) <= MAX_PANELS:
        raise GLMError(
            f"This draws from 1 to {MAX_PANELS} panels, not {sum(counts)}. Choose with terms=."
        )
    figure, axes = canvas(sum(counts))
    on_one_scale = []
    for curve, count, stop in zip(curves, counts, np.cumsum(counts)):
        own = axes[stop - count : stop]
        if curve.term.is_random:
            _effects(own[0], curve)
            continue
        coverage = Coverage.of(fit, design, curve)
        if len(curve.places) > 1:
            _maps(own, fit, curve, coverage, _near(design, curve, coverage, too_far))
            continue
        _curve(own[0], fit, curve, coverage, covariance, reach, residuals)
        on_one_scale += own * (not curve.is_slope)  # a slope is in units of its own
    limits = [ax.get_ylim() for ax in on_one_scale]
    for ax in on_one_scale:
        ax.set_ylim(np.min(limits), np.max(limits))
    if is_loaded:
        figure.supxlabel(NO_ROWS, fontsize=9, color="0.3")
    return figure


def _chosen(fit: Fitted, terms: Names) -> list[Curve]:
    curves = curves_of(fit, 'The plot "smooths"', 'See plot(fit, "effects").')
    if terms is not None:
        curves = list(dict.fromkeys(x for name in listed(terms) for x in _named(fit, curves, name)))
    for curve in curves:
        if np.isinf(fit.measures.limits[curve.smooth.columns]).any():
            raise GLMError(
                f"{curve.label} is infinite, because of separation. See check(fit), or choose "
                "other smooths with terms=."
            )
    return curves


def _named(fit: Fitted, curves: list[Curve], name: Any) -> list[Curve]:
    """By a smooth's label, its term with or without the options, or a column that it uses."""

    def names(x: Curve) -> list[str]:
        whole = fit.recipe.expansion.terms[x.smooth.term].label
        return [x.label, whole, x.term.label, x.term.source, *names_in(fit, x.term.covariates)]

    text = str(name).replace(" ", "")
    if found := [x for x in curves if text in (own.replace(" ", "") for own in names(x))]:
        return found
    labels = [x.label for x in curves]
    raise GLMError(
        f"{name!r} is not among the smooths, {listing(labels)}.{suggestion(name, labels)} For "
        'other terms, see plot(fit, "effects").'
    )


def _caption(curve: Curve) -> str:
    """mgcv's, which has the degrees of freedom as a last argument."""
    plain = curve.term.label
    return f"{plain[:-1]},{round(curve.edf, 2) + 0:g}){curve.label.removeprefix(plain)}"


class Axis(NamedTuple):
    """How a covariate is shown: a logarithm in its column's own units, and a date as a date."""

    label: str
    place: Callable[[Array], Array] = np.asarray
    is_log: bool = False
    is_date: bool = False

    @classmethod
    def of(cls, fit: Fitted, node: Node) -> Axis:
        if isinstance(node, Call) and node.function in LOG_BASES and len(node.args) == 1:
            base = LOG_BASES[node.function]
            return cls(node.args[0].text, lambda x: base**x, is_log=True)
        if not isinstance(node, Name):
            return cls(node.text)
        (name,) = node.names()
        kind = fit.recipe.memory.types.get(name)
        if not kind or kind.kind != "time" or kind.time(np.zeros(1)).is_duration:
            return cls(name)
        return cls(
            name, lambda x: as_times(kind.time(x)).tz_localize(None).to_numpy(), is_date=True
        )

    def mark(self, ax: Any, side: str) -> None:
        """Label the side "x" or "y" of a panel."""
        own = getattr(ax, f"{side}axis")
        own.set_label_text(self.label + " (log scale)" * self.is_log)
        if self.is_date:
            date_axis(ax, side)
        elif side == "x":  # where labels stand side by side
            ax.locator_params(side, nbins=6)
        if self.is_log:
            ax.set(**{f"{side}scale": "log"})
            low, high = own.get_data_interval()
            # Round numbers, as many as the span has room for.
            steps = (1, 2, 5) if high < 1000 * low else (1,)
            few = high < 10 * low
            own.set_major_locator(ticker.MaxNLocator(5) if few else ticker.LogLocator(subs=steps))
            own.set(major_formatter="{x:,g}", minor_formatter=ticker.NullFormatter())


def _curve(
    ax: Any,
    fit: Fitted,
    curve: Curve,
    coverage: Coverage,
    covariance: Covariance,
    reach: float,
    residuals: bool,
) -> None:
    low, high = coverage.ends[0]
    axis, x = Axis.of(fit, curve.term.covariates[0]), np.linspace(low, high, POINTS)
    columns, weights = curve.columns(x[None]), np.zeros((POINTS, len(fit.parameters.names)))
    weights[:, curve.smooth.columns] = columns.T
    values = curve.beta @ columns
    half = reach * covariance.errors(covariance.variances(fit.parameters.gradients(weights)))
    ax.plot(axis.place(x), values, color=INK)
    ax.fill_between(axis.place(x), values - half, values + half, color=INK, alpha=0.2, linewidth=0)
    ax.axhline(0, color=FAINT, linestyle=":", linewidth=1)
    if coverage.x.size:
        places = axis.place(coverage.x[0])
        rug(ax, places)
        if residuals and not curve.is_slope:  # which is not on the residuals' scale
            partial = curve.beta @ curve.columns(coverage.x) + coverage.residuals
            ax.scatter(places, partial, s=9, color=FAINT, alpha=0.5, linewidths=0, zorder=0)
    axis.mark(ax, "x")
    ax.set_ylabel(_caption(curve))


def _grid(coverage: Coverage) -> tuple[list[Array], list[Array]]:
    """For each covariate, the points at which a map is drawn, and the edges of their cells."""
    points, edges = [], []
    for low, high in coverage.ends[:2]:
        points.append(np.linspace(low, high, SIDE))
        half = (high - low) / (SIDE - 1) / 2
        edges.append(np.linspace(low - half, high + half, SIDE + 1))
    for (low, high), count in zip(coverage.ends[2:], SLICES[len(coverage.ends)]):
        edges.append(np.linspace(low, high, count + 1))
        points.append((edges[-1][1:] + edges[-1][:-1]) / 2)
    return points, edges


def _near(design: Design | None, curve: Curve, coverage: Coverage, too_far: float) -> Array:
    """Whether each point of the grid is close to a row of its own slice."""
    points, edges = _grid(coverage)
    if design is None:
        return np.ones([len(x) for x in points], bool)
    near = occupied(design, curve, edges)
    for index in np.ndindex(near.shape[2:]):
        if (own := near[..., *index]).any():
            own[:] = ndimage.distance_transform_edt(~own) <= too_far * (SIDE - 1)
    return near


def _maps(axes: list[Any], fit: Fitted, curve: Curve, coverage: Coverage, near: Array) -> None:
    """Contours in the first two covariates, at the middle of each slice of any others."""
    points, edges = _grid(coverage)
    across, up, *others = (Axis.of(fit, node) for node in curve.term.covariates)
    every = np.reshape(np.meshgrid(*points, indexing="ij"), (len(points), -1))
    values = np.ma.array((curve.beta @ curve.columns(every)).reshape(near.shape), mask=~near)
    most = np.abs(values.filled(0)).max() or 1.0
    levels = ticker.MaxNLocator(14, symmetric=True).tick_values(-most, most)
    slices = np.transpose([np.digitize(x, own[1:-1]) for x, own in zip(coverage.x, edges)])[:, 2:]
    for ax, index in zip(axes, np.ndindex(near.shape[2:])):
        surface = across.place(points[0]), up.place(points[1]), values[..., *index].T
        ax.contourf(*surface, levels, cmap="RdBu_r", alpha=0.65)
        lines = ax.contour(*surface, levels, colors="0.2", linewidths=0.6)
        if coverage.x.size:
            x = coverage.x[:, (slices == index).all(axis=1)]
            ax.scatter(across.place(x[0]), up.place(x[1]), s=3, color="0.1", alpha=0.4, lw=0)
        across.mark(ax, "x")
        up.mark(ax, "y")
        ax.clabel(lines, fontsize=7, fmt="%g")
        held = map(_held, others, (own[i] for own, i in zip(points[2:], index)))
        ax.set_title(_caption(curve) + f"\nat {', '.join(held)}" * bool(others))


def _held(axis: Axis, value: float) -> str:
    (shown,) = axis.place(np.array([value]))
    text = np.datetime_as_string(shown, "m") if axis.is_date else f"{shown:.4g}"
    return f"{axis.label} = {text}"


def _effects(ax: Any, curve: Curve) -> None:
    """A normal plot of random effects."""
    values, shown = np.sort(curve.beta), thinned(len(curve.beta))
    expected = normal_scores(len(values))
    cloud(ax, expected[shown], values[shown])
    if len(values) > 1:
        quartile_line(ax, expected, values)
    ax.set(title=_caption(curve), xlabel="Normal quantiles", ylabel="Random effects")
