"""Results as plain DataFrames: a row per coefficient, per model, or per row of data."""

from functools import cache, lru_cache, partial
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from rglm.arrays import Array
from rglm.basics.accessors import BIC, nobs
from rglm.basics.excluding import Labels
from rglm.basics.predict import predict
from rglm.basics.residuals import residuals
from rglm.diagnostics.influence import Influence, on_influence
from rglm.errors import GLMError, warn
from rglm.families.targets import MeanTarget
from rglm.formula.partitions import as_data
from rglm.formula.unseen import Policy
from rglm.inference.intervals import IntervalMethod, confint
from rglm.models.fitted import Fitted
from rglm.models.smooth_tests import smooth_table
from rglm.models.variances import Component, components
from rglm.models.vcov_argument import VcovArgument
from rglm.printing.table import Frame, also_of_tables

NUMBERS = ("estimate", "std_error", "statistic", "p_value")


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
    *,
    parametric: bool = True,
) -> pd.DataFrame:
    """A row per coefficient, with its estimate, error and test. R: `broom::tidy`.

    `conf_int` adds `conf_low` and `conf_high` from `confint`, whose `method` is `conf_method`.
    `exponentiate` applies to the estimate and those, except of `(phi)` and `Log(theta)`. A
    multinomial fit has `y_level` first. As in broom.mixed, a mixed model has `effect` and `group`
    first, and its variances last.

    A `gam` has a row for each parametric coefficient. `parametric=False`, which is broom's default,
    gives one for each smooth instead, with `edf`, `ref_df`, `statistic` and `p_value`.

    Examples:
        >>> tidy(glm("am ~ wt", mtcars, Binomial())).round(3)
                  term  estimate  std_error  statistic  p_value
        0  (Intercept)    12.040      4.510      2.670    0.008
        1           wt    -4.024      1.436     -2.801    0.005
    """
    if not conf_int and (conf_method is not None or conf_level != 0.95):
        warn("conf_level and conf_method have no effect without conf_int=True.")
    if not parametric:
        return _tidy_smooths(fit, conf_int or exponentiate or vcov is not None)
    wald, terms = fit.coefficient_estimand().wald(fit.covariance(vcov)), fit.recipe.expansion.names
    scale = partial(_exp_of_coefficients, fit) if exponentiate else np.asarray
    numbers = dict(zip(NUMBERS, [scale(wald.estimate), wald.error, *wald.test()]))
    if isinstance(wald.df, np.ndarray):
        numbers |= {"df": wald.df, "p_value": numbers.pop("p_value")}
    labels, variances = {"term": terms}, components(fit)
    if classes := fit.parameters.groups:
        labels = {"y_level": pd.Index(classes).repeat(len(terms))}
        labels["term"] = terms.take(np.tile(np.arange(len(terms)), len(classes)))
    if conf_int:
        everything = range(len(variances) + len(wald.error))
        ends = confint(fit, everything, conf_level, conf_method, vcov).to_numpy()
        numbers["conf_low"], numbers["conf_high"] = scale(ends[len(variances) :].T)
    values = np.array(list(numbers.values()))
    if variances:
        more = np.full((len(values), len(variances)), np.nan)
        more[0] = [x.sdcor for x in variances]
        if conf_int:
            more[-2:] = ends[: len(variances)].T
        labels, values = _with_variances(terms.tolist(), variances), np.hstack([values, more])
    if fit.smoothing:
        labels, values = (
            {"term": terms[fit.parameters.are_parametric]},
            values[:, fit.parameters.are_parametric],
        )
    return _frame(labels, tuple(numbers), values)


def _exp_of_coefficients(fit: Fitted, values: Array) -> Array:
    """A parameter with a name of its own, such as (phi) or Log(theta), keeps its scale."""
    stands_alone = fit.parameters.names.isin([part.alone for part in fit.family.parts])
    return np.where(stands_alone, values, _exp(values))


def _tidy_smooths(fit: Fitted, asks_for_more: bool) -> pd.DataFrame:
    if not fit.smoothing:
        raise GLMError("parametric=False is for the smooths of a gam.")
    if asks_for_more:
        raise GLMError(
            "A smooth has no one estimate, so conf_int, exponentiate and vcov are for "
            'parametric=True. For its band, see predict(fit, type="terms", se_fit=True).'
        )
    table = smooth_table(fit).set_axis(["edf", "ref_df", *NUMBERS[2:]], axis=1)
    return table.reset_index(names="term")


def _with_variances(terms: list[str], variances: list[Component]) -> dict[str, pd.Index]:
    columns: dict[str, list[Any]] = {
        "effect": ["fixed"] * len(terms) + ["ran_pars"] * len(variances),
        "group": [None] * len(terms) + [x.grp for x in variances],
        "term": terms + [x.term for x in variances],
    }
    return {name: _text(tuple(x)) for name, x in columns.items()}


@lru_cache(maxsize=128)  # making three of these is a twentieth of a small mixed fit
def _text(labels: tuple[str | None, ...]) -> pd.Index:
    return pd.Index(labels, dtype="str")


def _frame(labels: dict[str, pd.Index], names: tuple[str, ...], numbers: Array) -> pd.DataFrame:
    # The usual constructor would take a fifth of the time of a whole small fit.
    blocks = [(x.array.copy(), np.array([j])) for j, x in enumerate(labels.values())]
    blocks.append((numbers, np.arange(len(labels), len(labels) + len(names))))
    rows = pd.RangeIndex.from_range(range(numbers.shape[1]))
    columns = _columns((*labels, *names)).view()
    table = create_dataframe_from_blocks(blocks, rows, columns)
    table.__class__ = Frame  # which adds only methods
    return table


@cache
def _columns(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


def _exp(values: Any) -> Any:
    with np.errstate(over="ignore"):
        return np.exp(values)


def glance(fit: Fitted) -> pd.DataFrame:
    """One row of measures of fit. R: `broom::glance`.

    A mixed model also has `icc`, `r_squared_marginal` and `r_squared_conditional` (R:
    `performance::icc`, `r2_nakagawa`). On the scale of the link, they are the random effects' share
    of the variance that the fixed effects leave, the fixed effects' share of all the variance, and
    that of both. They are NaN where the distribution has no variance on that scale, as for `hurdle`
    and `zeroinfl`. Unlike R, they count every random slope, a count's exposure, and trials that are
    given as weights; and a beta regression's variance is on the scale of its own link.

    Examples:
        >>> list(glance(glm("am ~ wt", mtcars, Binomial())).columns)
        ['null_deviance', 'df_null', 'loglik', 'AIC', 'BIC', 'deviance', 'df_residual', 'nobs']
    """
    row = fit.style.glance_columns(fit) | fit.measures.explained
    row |= {
        "loglik": fit.measures.log_likelihood,
        "AIC": fit.aic,
        "BIC": BIC(fit),
        "deviance": fit.deviance,
    }
    return Frame([row | {"df_residual": fit.df_residual, "nobs": nobs(fit)}])


def augment(
    fit: Fitted,
    newdata: Any = None,
    type: MeanTarget | None = None,
    *,
    unseen: Policy = "error",
    re_form: str | None = None,
    allow_new_levels: bool = False,
    exclude: Labels = None,
) -> pd.DataFrame:
    """The data beside each row's prediction and diagnostics. R: `broom::augment`.

    It adds `.fitted` (`predict` of this `type`), `.resid`, `.hat`, `.sigma`, `.cooksd` and
    `.std_resid`. New data gets only the first, and a multinomial fit its class and probabilities.
    A mixed model without classes gets `.resid`, and `.fixed`, which has no random effects. The
    keywords are those of `predict`, and leave `.resid` as it is.

    Examples:
        >>> list(augment(lm("mpg ~ wt", mtcars[["mpg", "wt"]])).columns)
        ['mpg', 'wt', '.fitted', '.resid', '.hat', '.sigma', '.cooksd', '.std_resid']
    """
    if newdata is None:
        fit.require_rows()
    data = getattr(fit.rows, "data", None) if newdata is None else as_data(newdata)
    assert data
    table = data.to_pandas()
    predicted: Any = partial(
        predict,
        fit,
        newdata,
        unseen=unseen,
        re_form=re_form,
        allow_new_levels=allow_new_levels,
        exclude=exclude,
    )
    added = [predicted(None if fit.family.classes else type).to_frame(".fitted")]
    if fit.family.classes:
        added.append(predicted("probs").add_prefix(".prob_"))
    elif newdata is None and fit.mixed:
        added.append(residuals(fit).to_frame(".resid"))
        added.append(predict(fit, type=type, re_form="~0").to_frame(".fixed"))
    elif newdata is None and not fit.measures.has_level_variances:
        added.append(residuals(fit).to_frame(".resid"))
    elif newdata is None and fit.has_leverages:
        of_kind = attrgetter(f"{fit.style.residuals}_residuals")

        def measures(x: Influence) -> Any:
            return np.array(
                [of_kind(x.row), x.hat, x.sigma, x.cooks, x.standardised(x.row.deviance_residuals)]
            )

        names = [".resid", ".hat", ".sigma", ".cooksd", ".std_resid"]
        added.append(fit.per_row(on_influence(fit, "augment", measures), names))
    shown = getattr(fit.rows, "shown", None) if newdata is None else None
    table = table if shown is None else table.iloc[shown]
    return table.assign(**{name: column.array for part in added for name, column in part.items()})
