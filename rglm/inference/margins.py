"""Average slopes and comparisons on the scale of the response."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from rglm.errors import GLMError, choice
from rglm.formula.labels import label
from rglm.formula.values import numeric
from rglm.inference.predictors import Predictor, counterfactual, describe, known, term_names
from rglm.models.estimand import Estimand
from rglm.models.fitted import Fitted
from rglm.models.vcov_argument import VcovArgument, carried_note
from rglm.printing.grids import margins_grid
from rglm.printing.table import Table
from rglm.progress import progress


def avg_slopes(
    fit: Fitted,
    variables: str | Sequence[str] | None = None,
    vcov: VcovArgument = None,
    level: float = 0.95,
) -> Table:
    """The average change in the mean per unit of each predictor. R: `marginaleffects::avg_slopes`.

    A factor, a logical or a 0/1 variable gives the differences from its first level. The average
    is over the rows used, each counted once.

    Examples:
        >>> table = avg_slopes(glm("am ~ wt", mtcars, Binomial()))
        >>> table[["estimate", "std_error"]].round(4).values.tolist()
        [[-0.3698, 0.043]]
    """
    return _margins(fit, variables, "slope", vcov, level)


def avg_comparisons(
    fit: Fitted,
    variable: str | Sequence[str] | None = None,
    comparison: Literal["difference", "ratio"] = "difference",
    vcov: VcovArgument = None,
    level: float = 0.95,
) -> Table:
    """Compare mean predictions, as for a risk difference. R: `marginaleffects::avg_comparisons`.

    Every row is given each level in turn, or has a number raised by one. `comparison` is
    "difference" or "ratio". Unlike in R, a ratio is tested against 1.

    Examples:
        >>> fit = glm("breaks ~ wool + tension", warpbreaks, Poisson())
        >>> round(float(avg_comparisons(fit, "wool", "ratio")["estimate"].iloc[0]), 4)
        0.8138
    """
    return _margins(
        fit, variable, choice("comparison", comparison, ("difference", "ratio")), vcov, level
    )


def _margins(
    fit: Fitted, variables: str | Sequence[str] | None, kind: str, vcov: VcovArgument, level: float
) -> Table:
    names = term_names(fit)
    asked = [variables] if isinstance(variables, str) else variables or names
    if not asked:
        raise GLMError("The model has no predictors.")
    chosen = sorted({known(name, names) for name in asked}, key=str.casefold)
    labels, estimands = [], []
    groups = fit.family.classes or [""]
    with fit.data.unedited():
        for predictor in progress("margins", describe(fit, chosen).values(), "predictor"):
            for contrast, estimand in _contrasts(fit, predictor, kind):
                labels += [(predictor.name, group, contrast) for group in groups]
                estimands.append(estimand)
    covariance = fit.covariance(vcov)
    wald = Estimand.joined(estimands).wald(covariance)._replace(df=math.inf)
    columns: dict[str, Any] = dict(zip(("term", "group", "contrast"), zip(*labels)))
    if not fit.family.classes:
        del columns["group"]
    numbers = (wald.estimate, wald.error, *wald.test(float(kind == "ratio")), *wald.interval(level))
    columns |= zip(
        ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"), numbers
    )
    footer = f"\nType: response\n{carried_note(fit, covariance)}".rstrip()
    return Table.of(columns, footer=footer, rounding=margins_grid)


def _contrasts(fit: Fitted, predictor: Predictor, kind: str) -> Iterator[tuple[str, Estimand]]:
    """Each contrast, with its label."""
    at = partial(counterfactual, fit, predictor)

    def compared(high: Estimand, low: Estimand) -> Estimand:
        return high / low if kind == "ratio" else high - low

    if np.isnan(predictor.mean) or predictor.values == [0, 1]:
        first, *others = predictor.values
        low = at(_always(first))
        for value in others:
            form = "mean({}) / mean({})" if kind == "ratio" else "{} - {}"
            yield form.format(label(value), label(first)), compared(at(_always(value)), low)
    elif kind == "slope":
        h = 1e-5 * predictor.spread
        yield "dY/dX", (at(lambda x: numeric(x) + h) - at(lambda x: numeric(x) - h)) / (2 * h)
    else:
        yield "+1", compared(at(lambda x: numeric(x) + 1), at(numeric))


def _always(value: Any) -> Any:
    return lambda _: value
