"""The plug-in protocol of maketables, whose `ETable([fit1, fit2])` sets models side by side."""

import math

import numpy as np
import pandas as pd

from rglm.design.rows import NoRows
from rglm.models.fitted import Fitted
from rglm.models.variances import components
from rglm.printing.table import Frame
from rglm.report.tidy import glance

STATISTICS = {"N": "nobs", "ll": "loglik", "aic": "AIC", "bic": "BIC", "deviance": "deviance"}
STATISTICS |= {"r2": "r_squared", "adj_r2": "adj_r_squared", "r2_within": "within_r_squared"}
# maketables has no labels for these, and so shows their keys.
STATISTICS |= {"ICC": "icc", "Marginal R²": "r_squared_marginal"}
STATISTICS |= {"Conditional R²": "r_squared_conditional"}


def coefficient_table(fit: Fitted) -> pd.DataFrame:
    """The intervals are Wald's, to go with the errors and tests beside them."""
    wald = fit.coefficient_estimand().wald(fit.covariance())
    columns = dict(zip(["b", "se", "t", "p"], [wald.estimate, wald.error, *wald.test()]))
    for percent in (95, 90):
        columns |= zip([f"ci{percent}l", f"ci{percent}u"], wald.interval(percent / 100))
    table = Frame(columns, fit.parameters.names, dtype=float if len(wald.error) else object)
    kept = fit.parameters.kept
    return table.iloc[kept[fit.parameters.are_parametric[kept]]].rename(
        index={"(Intercept)": "Intercept"}
    )


def absorbed_factors(fit: Fitted) -> str | None:
    """maketables marks each in a row of its own."""
    return "+".join(x.name for x in fit.absorbed.factors.written) if fit.absorbed else None


def default_statistics(fit: Fitted) -> list[str]:
    icc = ["ICC"] * math.isfinite(fit.measures.explained.get("icc", math.nan))
    return [
        *_random_statistics(fit),
        *_smooth_statistics(fit),
        *icc,
        *fit.style.side_by_side,
        *(["se_type"] if fit.carried else []),
    ]


def statistic(fit: Fitted, key: str) -> float | str | None:
    if key == "se_type":
        return fit.covariance().label or "model-based"
    if key == "rmse":
        return _rmse(fit)
    if key in (own := _random_statistics(fit) | _smooth_statistics(fit)):
        return own[key]
    row = glance(fit).dropna(axis=1)
    return row[STATISTICS[key]].item() if STATISTICS.get(key) in row else None


def _random_statistics(fit: Fitted) -> dict[str, float]:
    """A mixed model's standard deviations and correlations, and its numbers of levels."""
    values = {}
    for x in components(fit):
        columns = ", ".join(filter(None, [x.var1, x.var2])).replace("(Intercept)", "Intercept")
        name = f"{x.factor}: {columns}" if x.place else "Residual"
        values[f"{'Cor' if x.var2 else 'SD'} ({name})"] = float(x.sdcor)
    return values | {f"Groups ({x.name})": x.count for x in fit.recipe.groupings}


def _smooth_statistics(fit: Fitted) -> dict[str, float]:
    """Each smooth's effective degrees of freedom, which stand in for its coefficients."""
    if not fit.smoothing:
        return {}
    edf = np.nan_to_num(fit.parameters.padded(fit.smoothing.edf))
    return {f"edf ({x.label})": float(edf[x.columns].sum()) for x in fit.recipe.expansion.smooths}


def _rmse(fit: Fitted) -> float | None:
    """The root of the weighted mean of the squared residuals, where sigma divides by their df."""
    if fit.is_least_squares:
        return math.sqrt(fit.deviance / fit.measures.total_weight)
    if fit.family.has_classes or isinstance(fit.rows, NoRows):
        return None
    squares = fit.sum_rows(lambda row: row.block.weighted_sum(row.response_residuals**2))
    return math.sqrt(squares / fit.measures.total_weight)
