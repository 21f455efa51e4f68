"""Results as plain DataFrames: a row per coefficient, per model, or per row of data."""

from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.basics.accessors import BIC, nobs
from rglm.basics.predict import predict
from rglm.diagnostics.influence import Influence, on_influence
from rglm.errors import warn
from rglm.families.targets import MeanTarget
from rglm.formula.data import PANDAS_3
from rglm.formula.partitions import as_data
from rglm.formula.unseen import Policy
from rglm.inference.intervals import IntervalMethod, confint
from rglm.models.fitted import Fitted
from rglm.models.vcov_argument import VcovArgument
from rglm.printing.table import Frame, also_of_tables

COLUMNS = pd.Index(["term", "estimate", "std_error", "statistic", "p_value"])


def _tidy_table(table: pd.DataFrame) -> pd.DataFrame:
    """Such as that of `anova`, with its labels as a column."""
    return Frame(table).reset_index(names="term", drop=isinstance(table.index, pd.RangeIndex))


@partial(also_of_tables, otherwise=_tidy_table)
def tidy(
    fit: Fitted,
    conf_int: bool = False,
    exponentiate: bool = False,
    vcov: VcovArgument = None,
    conf_level: float = 0.95,
    conf_method: IntervalMethod | None = None,
) -> pd.DataFrame:
    """A row per coefficient, with its estimate, error and test. R: `broom::tidy`.

    `conf_int` adds `conf_low` and `conf_high` from `confint`, whose `method` is `conf_method`.
    `exponentiate` applies to the estimate and those. A multinomial fit has `y_level` first.

    Examples:
        >>> tidy(glm("am ~ wt", mtcars, Binomial())).round(3)
                  term  estimate  std_error  statistic  p_value
        0  (Intercept)    12.040      4.510      2.670    0.008
        1           wt    -4.024      1.436     -2.801    0.005
    """
    if not conf_int and (conf_method is not None or conf_level != 0.95):
        warn("conf_level and conf_method have no effect without conf_int=True.")
    wald, terms = fit.coefficient_estimand().wald(fit.covariance(vcov)), fit.recipe.expansion.names
    scale = _exp if exponentiate else np.asarray
    numbers = np.array([scale(wald.estimate), wald.error, *wald.test()])
    classes = fit.parameters.groups
    table = _frame(
        terms.take(np.tile(np.arange(len(terms)), len(classes))) if classes else terms, numbers
    )
    if classes:
        table.insert(0, "y_level", np.repeat(classes, len(terms)))
    if conf_int:
        ends = confint(fit, range(len(table)), level=conf_level, method=conf_method, vcov=vcov)
        table["conf_low"], table["conf_high"] = scale(ends.to_numpy().T)
    return table


def _frame(terms: pd.Index, numbers: Array) -> pd.DataFrame:
    if not PANDAS_3:
        return Frame(dict(zip(COLUMNS, [terms, *numbers])))
    # The usual constructor would take a fifth of the time of a whole small fit.
    from pandas.api.internals import create_dataframe_from_blocks

    blocks = [(terms.array.copy(), np.arange(1)), (numbers, np.arange(1, 5))]
    table = create_dataframe_from_blocks(blocks, pd.RangeIndex(len(terms)), COLUMNS.view())
    table.__class__ = Frame  # which adds only methods
    return table


def _exp(values: Any) -> Any:
    with np.errstate(over="ignore"):
        return np.exp(values)


def glance(fit: Fitted) -> pd.DataFrame:
    """One row of measures of fit. R: `broom::glance`.

    Examples:
        >>> list(glance(glm("am ~ wt", mtcars, Binomial())).columns)
        ['null_deviance', 'df_null', 'loglik', 'AIC', 'BIC', 'deviance', 'df_residual', 'nobs']
    """
    row = fit.style.glance_columns(fit)
    row |= {
        "loglik": fit.measures.log_likelihood,
        "AIC": fit.aic,
        "BIC": BIC(fit),
        "deviance": fit.deviance,
    }
    return Frame([row | {"df_residual": fit.df_residual, "nobs": nobs(fit)}])


def augment(
    fit: Fitted, newdata: Any = None, type: MeanTarget | None = None, *, unseen: Policy = "error"
) -> pd.DataFrame:
    """The data beside each row's prediction and diagnostics. R: `broom::augment`.

    It adds `.fitted` (`predict` of this `type`), `.resid`, `.hat`, `.sigma`, `.cooksd` and
    `.std_resid`. New data gets only the first, and a multinomial fit its class and probabilities.
    `unseen` is that of `predict`.

    Examples:
        >>> list(augment(lm("mpg ~ wt", mtcars[["mpg", "wt"]])).columns)
        ['mpg', 'wt', '.fitted', '.resid', '.hat', '.sigma', '.cooksd', '.std_resid']
    """
    if newdata is None:
        fit.require_rows()
    data = getattr(fit.rows, "data", None) if newdata is None else as_data(newdata)
    assert data
    table = data.to_pandas()
    added = [
        predict(fit, newdata, None if fit.family.classes else type, unseen=unseen).to_frame(
            ".fitted"
        )
    ]
    if fit.family.classes:
        added.append(predict(fit, newdata, "probs", unseen=unseen).add_prefix(".prob_"))
    elif newdata is None and fit.has_leverages:
        of_kind = attrgetter(f"{fit.style.residuals}_residuals")

        def measures(x: Influence) -> Any:
            residuals = of_kind(x.row)
            return np.array(
                [residuals, x.hat, x.sigma, x.cooks, x.standardised(x.row.deviance_residuals)]
            )

        names = [".resid", ".hat", ".sigma", ".cooksd", ".std_resid"]
        added.append(fit.per_row(on_influence(fit, "augment", measures), names))
    shown = getattr(fit.rows, "shown", None) if newdata is None else None
    table = table if shown is None else table.iloc[shown]
    return table.assign(**{name: column.array for part in added for name, column in part.items()})
