"""Marginal means and their contrasts, with their intervals."""

from typing import Any

import numpy as np

from rglm.formula.labels import label
from rglm.inference.means import Means
from rglm.printing.readers import HEADINGS
from rglm.report.plots.canvas import as_text
from rglm.report.plots.intervals import Row, intervals


def draw_means(means: Means) -> Any:
    """One row for each estimate, under a heading for each group."""
    estimate, _, _, low, high = means.numbers().values()
    texts = {
        name: np.array([f"{x:.4g}" if isinstance(x, float) else label(x) for x in column], object)
        for name, column in means.labels.items()
    }
    own = [name for name in texts if name not in means.by]
    rows = []
    for members in means.members(means.by):
        if means.by:
            rows.append(Row(", ".join(f"{x} = {texts[x][members[0]]}" for x in means.by), None))
        for i in members:
            rows.append(Row(", ".join(texts[x][i] for x in own), (estimate[i], low[i], high[i])))

    link, view = means.estimand.scale.link, means.view
    quantity = HEADINGS.get(means.name, means.name)
    if means.name.endswith(".trend"):
        quantity = f"Slope in {means.name.removesuffix('.trend')}"
    elif quantity == "Mean":
        quantity = means.response
    if scale := means.stranded or link.name * (not (link.is_identity or view.transforms_back)):
        quantity += f" on the {scale} scale"
    method = "" if view.adjust == "none" else " simultaneous"
    caption = f"{quantity}, with {100 * view.level:g}%{method} intervals"
    are_ratios = means.are_contrasts and means.is_transformed_back
    null = float(are_ratios or view.null) if means.are_contrasts else None
    figure = intervals(rows, caption, null, logarithmic=are_ratios)
    if not means.are_contrasts and own != ["1"]:
        figure.axes[0].set_ylabel(", ".join(own))
    return as_text(figure)
