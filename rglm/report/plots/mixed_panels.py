"""A mixed model's diagnostic panels, at one draw of its random effects given the data.

Residuals from the conditional modes rise with the fitted values even if the model is true, and
those of a discrete response fall in bands. These are an independent normal sample.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.basics.residuals import residuals
from rglm.diagnostics.mixed import varying_columns
from rglm.errors import GLMError, choice
from rglm.models.conditional import at_drawn_effects
from rglm.models.fitted import Fitted
from rglm.report.plots.canvas import (
    FAINT,
    canvas,
    cloud,
    legend,
    name_extremes,
    normal_scores,
    smoother,
    thinned,
)

OF_RESIDUALS = {1: "Residuals vs Fitted", 2: "Q-Q Residuals", 3: "Scale-Location"}
TITLES = OF_RESIDUALS | {6: "Q-Q Random effects"}
DRAWN = "at a draw of the random effects, given the data"


def mixed_diagnostics(fit: Fitted, which: Sequence[int] | None, seed: Any) -> Any:
    if {4, 5} & set(which or ()):
        raise GLMError(
            "Panels 4 and 5 show Cook's distance, which a mixed model lacks, since its rows share "
            'random effects. It has the panels 1, 2, 3 and 6, and plot(fit, "ranef").'
        )
    numbers = [choice("A panel's number", number, TITLES) for number in which or TITLES]
    (drawn,) = at_drawn_effects(fit, seed=seed)
    values: Any = residuals(drawn, "quantile", seed)
    # The first predictor is the mean's, or an ordinal fit's latent scale but for a shift.
    along = drawn.per_row(lambda row: np.atleast_2d(row.eta)[0])
    known = values.notna().to_numpy()
    eta, z, index = along.to_numpy()[known], values.to_numpy()[known], values.index[known]
    is_linear = fit.family.linear
    label = "Scaled residuals" if is_linear else "Quantile residuals"

    figure, axes = canvas(len(numbers))
    figure.supxlabel(DRAWN.capitalize(), fontsize=9, color="0.3")
    for ax, number in zip(axes, numbers):
        if number == 6:
            _effects(ax, drawn)
        elif number == 2:
            _quantiles(ax, z, index, label)
        else:
            y = z if number == 1 else np.sqrt(np.abs(z))
            cloud(ax, eta, y)
            smoother(ax, eta, y)
            ax.set_xlabel("Fitted values" if is_linear else "Linear predictor")
            ax.set_ylabel(label if number == 1 else f"√|{label}|")
            name_extremes(ax, index, eta, y, np.abs(z))
        if number == 1:
            ax.axhline(0, color=FAINT, linestyle=":", linewidth=1)
        ax.set_title(TITLES[number])
    return figure


def _quantiles(ax: Any, z: Array, index: pd.Index, label: str) -> None:
    order, expected, shown = np.argsort(z), normal_scores(len(z)), thinned(len(z))
    cloud(ax, expected[shown], z[order[shown]])
    ax.axline((0, 0), slope=1, color=FAINT, linestyle=":")
    ax.set(xlabel="Theoretical quantiles", ylabel=label)
    name_extremes(ax, index[order], expected, z[order], np.abs(z[order]))


def _effects(ax: Any, drawn: Fitted) -> None:
    handles, labels = [], []
    for column in varying_columns(drawn):
        effects = column.values / column.sd
        shown = thinned(len(effects))
        points = normal_scores(len(effects))[shown], np.sort(effects)[shown]
        handles += ax.plot(*points, "o", markersize=3.5, fillstyle="none", markeredgewidth=0.7)
        labels.append(column.name)
    ax.axline((0, 0), slope=1, color=FAINT, linestyle=":")
    ax.set(xlabel="Theoretical quantiles", ylabel="Standardized random effects")
    if handles:
        legend(ax, handles, labels, "", inside=True)
    else:
        ax.text(0.05, 0.9, "Every variance is 0", transform=ax.transAxes)
