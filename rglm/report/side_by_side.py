"""The plug-in protocol of maketables, whose `ETable([fit1, fit2])` sets models side by side."""

from typing import Any

import pandas as pd

from rglm.models.model import Model
from rglm.report.summary import summary
from rglm.report.tidy import glance

STATISTICS = {"N": "nobs", "ll": "loglik", "aic": "AIC", "bic": "BIC", "deviance": "deviance"}
STATISTICS |= {"r2": "r_squared", "adj_r2": "adj_r_squared", "rmse": "sigma"}


class SideBySide(Model):
    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        table = summary(self).coefficients.set_axis(["b", "se", "t", "p"], axis=1)
        return table.iloc[self._kept].rename(index={"(Intercept)": "Intercept"})

    @property
    def __maketables_depvar__(self) -> str:
        return self._response

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        return ["N", "r2"] if self._is_lm else ["N", "deviance", "aic"]

    def __maketables_stat__(self, key: str) -> Any:
        row = glance(self).dropna(axis=1)
        return row[STATISTICS[key]].item() if STATISTICS.get(key) in row else None
