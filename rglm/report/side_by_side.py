"""The plug-in protocol of maketables, whose `ETable([fit1, fit2])` sets models side by side."""

import pandas as pd

from rglm.models.fitted import Fitted
from rglm.report.summary import summary
from rglm.report.tidy import glance

STATISTICS = {"N": "nobs", "ll": "loglik", "aic": "AIC", "bic": "BIC", "deviance": "deviance"}
STATISTICS |= {"r2": "r_squared", "adj_r2": "adj_r_squared", "rmse": "sigma"}


def coefficient_table(fit: Fitted) -> pd.DataFrame:
    table = summary(fit).coefficients.set_axis(["b", "se", "t", "p"], axis=1)
    return table.iloc[fit.parameters.kept].rename(index={"(Intercept)": "Intercept"})


def default_statistics(fit: Fitted) -> list[str]:
    return [*fit.style.side_by_side, *(["se_type"] if fit.carried else [])]


def statistic(fit: Fitted, key: str) -> float | str | None:
    if key == "se_type":
        return fit.covariance().label or None
    row = glance(fit).dropna(axis=1)
    return row[STATISTICS[key]].item() if STATISTICS.get(key) in row else None
