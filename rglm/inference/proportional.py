"""Tests that an ordinal model's slopes are the same at every threshold."""

import numpy as np

from rglm.errors import GLMError, listing
from rglm.formula.editing import updated
from rglm.formula.terms import Formula
from rglm.inference.nested import noting_covariance
from rglm.models.fitted import Fitted
from rglm.models.prepare import prepare
from rglm.models.tails import chi_square
from rglm.models.thresholds import crossing_rows, score_within
from rglm.printing.table import Table
from rglm.progress import progress


def nominal_test(fit: Fitted) -> Table:
    """Each term's likelihood ratio for a slope per threshold. R: `ordinal::nominal_test`.

    Under the logistic method, that tests proportional odds.

    Examples:
        >>> fit = polr("Sat ~ Infl + Type + Cont", housing, weights="Freq")
        >>> nominal_test(fit)["LRT"].round(3).tolist()[1:]
        [1.106, 5.734, 2.445]
    """
    if not fit.family.is_ordered:
        raise GLMError(f"nominal_test is for a fit of polr(), and this is {fit.family.name}.")
    fit.require_rows()
    fit.call.require_data()
    location, rows, crossed = fit.recipe.formula.sides[0], [(fit.rank, fit.deviance)], []
    for label, source in progress(
        "nominal_test", list(zip(location.labels, location.sources)), "term"
    ):
        found = prepare(fit.call, _freeing(fit, [source])).model.fit()
        is_valid = not crossing_rows(found.design, found.beta)
        rows.append((len(found.beta), found.deviance if is_valid else np.nan))
        crossed += [label] * (not is_valid)
    ranks, deviances = np.array(rows).T
    df, change = ranks - fit.rank, np.maximum(fit.deviance - deviances, 0)
    df[0] = change[0] = np.nan
    sizes = ranks + fit.n_parameters - fit.rank  # with any variances
    columns = {"Df": df, "logLik": -deviances / 2, "AIC": deviances + 2 * sizes, "LRT": change}
    columns["Pr(>Chi)"] = chi_square(change, df)
    heading = f"Tests of nominal effects\n\nformula: {fit.formula}"
    footer = f"With {listing(crossed)} freed, the thresholds cross, so there is no test."
    table = Table.of(columns, ["<none>", *location.labels], heading, footer * bool(crossed))
    return noting_covariance(table, [fit])


def proportional_score(fit: Fitted) -> tuple[float, int]:
    """The score statistic for freeing all the slopes at once, which needs no fit, and its df."""
    wider = prepare(fit.call, _freeing(fit, fit.recipe.formula.sides[0].sources)).model
    return score_within(fit.estimate, wider.design)


def _freeing(fit: Fitted, terms: list[str]) -> Formula:
    return updated(fit.recipe.formula, " + ".join([". ~ . | .", *terms]))
