"""Rate and odds ratios, laid out for a report."""

from typing import Any

import numpy as np

from rglm.errors import GLMError
from rglm.inference.intervals import IntervalMethod
from rglm.models.fitted import Fitted
from rglm.models.vcov_argument import VcovArgument, carried_note
from rglm.printing.grids import ratios_grid
from rglm.printing.table import Table
from rglm.report.tidy import tidy


def ratios(
    fit: Fitted,
    level: float = 0.95,
    vcov: VcovArgument = None,
    method: IntervalMethod | None = None,
) -> Table:
    """Exponentiated coefficients, with each factor's reference level as a row of its own.

    For a log link these are rate, risk or mean ratios, and for a logit link odds ratios. `vcov` and
    `method` are those of `confint`. R: `gtsummary::tbl_regression(exponentiate = TRUE)`.

    Examples:
        >>> ratios(glm("breaks ~ wool", warpbreaks, Poisson()))
        Ratios of means, with 95% intervals
         term level ratio conf_low conf_high p_value
         wool A     1.000
         wool B     0.814    0.735     0.900  <0.001
    """
    link, expansion = fit.family.link, fit.recipe.expansion
    if not link.ratio:
        raise GLMError(
            f"Coefficients are logarithms of ratios under a log or logit link, not under "
            f'{link.name}. See avg_comparisons(fit, comparison="ratio").'
        )
    table = tidy(fit, True, True, vcov, level, method)
    numbers = table[["estimate", "conf_low", "conf_high", "p_value"]].to_numpy()
    rows: list[tuple[Any, ...]] = []
    for group, own in zip(fit.parameters.groups or [""], np.split(numbers, fit.design.copies)):
        for i, term in enumerate(expansion.terms):
            levels = [
                ":".join(filter(None, (p.suffixes[j] for p, j in zip(term.parts, x))))
                for x in term.choices()
            ]
            values = dict(zip(levels, own[expansion.assign == i]))
            coding = term.parts[0].coding if len(term.parts) == 1 else None
            if coding and coding.indicated is not None:
                levels = list(expansion.variables[term.parts[0].variable].levels)
            reference = (1.0, np.nan, np.nan, np.nan)
            rows += [
                (group, term.label, x, *values.get(x, reference))
                for x in levels
                if term.parts and not term.owner
            ]
    if not rows:
        raise GLMError("The model has no terms, so no ratios.")
    columns = dict(
        zip(("y_level", "term", "level", "ratio", "conf_low", "conf_high", "p_value"), zip(*rows))
    )
    if not fit.family.classes:
        del columns["y_level"]
    return Table.of(
        columns,
        heading=f"{link.ratio.heading}, with {100 * level:g}% intervals",
        footer=carried_note(fit, fit.covariance()) if vcov is None else "",
        rounding=ratios_grid,
    )
