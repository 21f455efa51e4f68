"""Pictures of a fit's coefficients, and of its ratios."""

from itertools import groupby
from typing import Any

import numpy as np

from rglm.errors import GLMError
from rglm.inference.intervals import Combination, IntervalMethod, Intervals
from rglm.inference.margins import Names
from rglm.models.fitted import Fitted
from rglm.models.vcov_argument import VcovArgument
from rglm.report.plots.intervals import Row, intervals
from rglm.report.ratios import chosen_terms, ratio_name, ratios


def forest(
    fit: Fitted,
    level: float = 0.95,
    vcov: VcovArgument = None,
    method: IntervalMethod = "wald",
    terms: Names = None,
) -> Any:
    """The coefficients, without the intercept unless that is all."""
    every, parameters = fit.recipe.expansion.terms, fit.parameters
    chosen = chosen_terms(fit, _parametric(fit, terms)) or range(len(every))
    positions = np.flatnonzero(np.isin(parameters.terms, chosen)).tolist()
    if not positions:
        raise GLMError("The fit has no coefficients to plot.")
    names, way = parameters.names[positions], Intervals.of(fit, level, method, vcov)
    wald, ends = way.for_combinations([Combination(x, {j: 1.0}) for x, j in zip(names, positions)])
    rows = [Row(name, (x, low, high)) for name, x, (low, high) in zip(names, wald.estimate, ends)]
    return intervals(rows, _caption("Estimate", way), 0)


def forest_of_ratios(
    fit: Fitted,
    level: float = 0.95,
    vcov: VcovArgument = None,
    method: IntervalMethod | None = None,
    terms: Names = None,
) -> Any:
    """The table of `ratios`, with a heading over each factor and each class."""
    terms = _parametric(fit, terms)
    lines, rows = ratios(fit, level, vcov, method, terms=terms).to_dict("records"), []
    for (outcome, term), group in groupby(lines, lambda x: (x.get("y_level"), x["term"])):
        own, title = list(group), f"{outcome}: {term}" if outcome else term
        rows += [Row(title, None)] * (len(own) > 1)
        for line in own:
            label = line["level"] if len(own) > 1 else f"{title} {line['level']}".strip()
            numbers = line["ratio"], line["conf_low"], line["conf_high"]
            is_reference = line["ratio"] == 1 and np.isnan(line["conf_low"])
            rows.append(Row(label, numbers, is_reference, is_bold=len(own) == 1))
    return intervals(
        rows, _caption(ratio_name(fit), Intervals.of(fit, level, method, vcov)), 1, True
    )


def _parametric(fit: Fitted, terms: Names) -> Names:
    """Of a gam's terms, those that are not smooths, whose coefficients mean nothing alone."""
    if not fit.recipe.expansion.smooths:
        return terms
    every = fit.recipe.expansion.terms
    plain = [every[i].label for i in chosen_terms(fit, terms) if not every[i].curves]
    if not plain:
        raise GLMError("This plot is of terms that are not smooths. plot(fit) draws a smooth.")
    return plain


def _caption(quantity: str, way: Intervals) -> str:
    errors = f"\n(errors from {way.covariance.label})" * bool(way.covariance.label)
    return f"{quantity}, with {100 * way.level:g}% {way.name} interval{errors}"
