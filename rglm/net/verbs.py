"""The verbs that have a meaning for a path. Each takes `s`, the values of λ to answer at."""

from dataclasses import fields, replace
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.basics import accessors
from rglm.basics import residuals as plain_residuals
from rglm.basics.update import with_new_inputs
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.rows import NoRows
from rglm.diagnostics import performance as plain_performance
from rglm.engine.net.loss import against_reference
from rglm.errors import GLMError, choice
from rglm.families.names import FamilyArgument, as_family
from rglm.formula.editing import updated
from rglm.formula.partitions import as_data
from rglm.formula.unseen import Policy
from rglm.models.call import held
from rglm.models.options import Options, with_defaults
from rglm.net.fitted import FittedPath
from rglm.net.settings import Folding, Settings, refuse_absent
from rglm.printing.table import Frame, Table

PredictionType = Literal["link", "response", "probs", "class"]


def coef(fit: FittedPath, s: Any = None) -> Any:
    """The coefficients at `s`, on the scale of the data. R: `coef.glmnet`.

    One λ gives a Series, or for a multinomial fit a frame with a row for each class. Several give
    a frame with a column for each λ.

    Examples:
        >>> coef(glmnet("mpg ~ wt + qsec + drat", mtcars), s=2).round(3).to_dict()
        {'(Intercept)': 30.604, 'wt': -3.268, 'qsec': 0.0, 'drat': 0.0}
    """
    lambdas, is_one = fit.chosen(s)
    values, names, classes = fit.at(lambdas), fit.recipe.expansion.names.copy(), fit.family.classes
    if is_one:
        return pd.DataFrame(values[0], classes, names) if classes else pd.Series(values[0], names)
    index = pd.MultiIndex.from_product([classes, names]) if classes else names
    return pd.DataFrame(values.reshape(len(lambdas), -1).T, index, pd.Index(lambdas, name="lambda"))


def predict(
    fit: FittedPath,
    newdata: Any = None,
    type: PredictionType | None = None,
    *,
    s: Any = None,
    unseen: Policy = "error",
) -> Any:
    """Predict at `s`, for new rows or those of the fit. R: `predict.glmnet`.

    `type` is "link" (the default), "response", or for a binomial or multinomial fit "class".
    Several λ give a column each. `newdata` and `unseen` are as for any fit.

    Examples:
        >>> fit = glmnet("am ~ wt + hp", mtcars, Binomial())
        >>> predict(fit, {"wt": [3], "hp": [120]}, "response", s=0.05).round(2).tolist()
        [0.42]
    """
    family, (lambdas, is_one) = fit.family, fit.chosen(s)
    kinds = ["link", "response", *["probs"] * family.has_classes]
    kind = choice("type", type or "link", kinds + ["class"] * family.weights_are_counts)
    if choice("unseen", unseen, ("error", "nan", "reference")) != "error" and newdata is None:
        raise GLMError("unseen is for new rows, and no newdata was given.")
    rows = fit.rows if newdata is None else fit.recipe.new_source(newdata, unseen)
    betas = fit.at(lambdas)

    def at_one(block: Block, beta: Array) -> Array:
        eta = block.predictor(beta)
        if kind == "link":
            return eta
        mu = family.mean(against_reference(eta))
        if kind != "class":
            return mu
        mu = mu if family.has_classes else np.array([1 - mu, mu])
        return np.where(np.isnan(mu[0]), np.nan, mu.argmax(axis=0))

    def of_block(block: Block) -> Array:
        values = [at_one(block, beta) for beta in betas]
        return values[0] if is_one else np.vstack(values)

    classes = family.classes if kind != "class" else []
    names: Any = classes or None
    if not is_one:
        names = pd.Index(lambdas, name="lambda")
        names = pd.MultiIndex.from_product([names, classes]) if classes else names
    values = Design(rows, fit.recipe.expansion).per_row(of_block, names)
    return (
        _as_classes(values, fit.recipe.classes)
        if kind == "class" and fit.recipe.classes
        else values
    )


def _as_classes(numbers: Any, classes: tuple[str, ...]) -> Any:
    if numbers.ndim == 1:
        return plain_residuals.as_labels(numbers, classes)
    if not isinstance(numbers, pd.DataFrame):
        return numbers.map_partitions(_as_classes, classes)
    columns = [plain_residuals.as_labels(column, classes) for _, column in numbers.items()]
    return pd.concat(columns, axis=1).set_axis(numbers.columns, axis=1)


def fitted(fit: FittedPath, s: Any = None) -> Any:
    """The fitted means at `s`. R: `predict.glmnet` of the type "response".

    Examples:
        >>> fitted(glmnet("mpg ~ wt + hp", mtcars), s=[1, 0.1]).shape
        (32, 2)
    """
    return predict(fit, type="response", s=s)


def residuals(fit: FittedPath, type: str | None = None, *, s: Any = None) -> Any:
    """Residuals at one λ: "deviance", "pearson", "working" or "response". R has no equivalent.

    Examples:
        >>> len(residuals(glmnet("mpg ~ wt + hp", mtcars), s=1))
        32
    """
    default = "response" if fit.family.has_classes else "deviance"
    kind: Any = choice("type", type or default, ("deviance", "pearson", "working", "response"))
    return plain_residuals.residuals(fit.single(s), kind)


def nobs(fit: FittedPath) -> int:
    """The number of rows used, not counting those of zero weight. R: `nobs`.

    Examples:
        >>> nobs(glmnet("mpg ~ wt + hp", mtcars))
        32
    """
    return fit.design.count


def model_matrix(fit: FittedPath) -> pd.DataFrame:
    """The model matrix of the rows used, before any standardising. R: `model.matrix`.

    Examples:
        >>> model_matrix(glmnet("mpg ~ wt + hp", mtcars)).shape
        (32, 3)
    """
    return accessors.model_matrix(fit.single(fit.lambdas[0]))


def tidy(
    fit: FittedPath, *, s: Any = None, return_zeros: bool = False, exponentiate: bool = False
) -> pd.DataFrame:
    """A row for each coefficient that is not zero, at each λ. R: `broom::tidy`.

    Without `s`, a cross-validated path has a row for each λ instead, with its measure and one
    standard error to each side.

    Examples:
        >>> tidy(glmnet("mpg ~ wt + qsec + drat", mtcars), s=2).round(3)
                  term  estimate  lambda
        0  (Intercept)    30.604     2.0
        1           wt    -3.268     2.0
    """
    if fit.curve and s is None:
        if return_zeros or exponentiate:
            raise GLMError(
                'return_zeros and exponentiate are for coefficients: give s="lambda_min".'
            )
        columns = {"lambda": fit.lambdas, "estimate": fit.cvm, "std_error": fit.cvsd}
        return Frame(columns | {"conf_low": fit.cvlo, "conf_high": fit.cvup, "nzero": fit.nzero})
    lambdas = fit.chosen(s)[0]
    values = fit.at(lambdas).reshape(len(lambdas), -1, fit.design.width).transpose(1, 2, 0)
    group, column, step = np.nonzero((values != 0) | return_zeros)
    estimates = values[group, column, step]
    table = {
        "y_level": pd.Index(fit.family.classes or [""])[group],
        "term": fit.recipe.expansion.names[column],
        "step": step + 1,
        "estimate": np.exp(estimates) if exponentiate else estimates,
        "lambda": lambdas[step],
        "dev_ratio": fit.dev_ratio[step] if s is None else None,
    }
    absent = ["y_level"] * (not fit.family.classes) + ["step", "dev_ratio"] * (s is not None)
    return Frame({name: x for name, x in table.items() if name not in absent})


def glance(fit: FittedPath) -> pd.DataFrame:
    """One row that describes the path. R: `broom::glance`.

    Examples:
        >>> list(glance(cv_glmnet("mpg ~ wt + hp", mtcars)).columns)
        ['lambda_min', 'lambda_1se', 'null_deviance', 'nobs']
    """
    chosen = {"lambda_min": fit.lambda_min, "lambda_1se": fit.lambda_1se} if fit.curve else {}
    return Frame([chosen | {"null_deviance": fit.null_deviance, "nobs": nobs(fit)}])


def augment(
    fit: FittedPath,
    newdata: Any = None,
    type: PredictionType | None = None,
    *,
    s: Any = None,
    unseen: Policy = "error",
) -> pd.DataFrame:
    """The data beside `.fitted` at one λ, and in the fit's own rows `.resid`. R: `broom::augment`.

    A multinomial fit has its class and probabilities instead.

    Examples:
        >>> list(augment(glmnet("mpg ~ wt + hp", mtcars), s=1).columns[-2:])
        ['.fitted', '.resid']
    """
    single: Any = fit.single(s)
    if newdata is None:
        single.require_rows()
    table = (single.rows.data if newdata is None else as_data(newdata)).to_pandas()
    if newdata is None and single.rows.shown is not None:
        table = table.iloc[single.rows.shown]
    at = {"s": single.strength, "unseen": unseen}
    if fit.family.has_classes:
        choice("type", type, (None, "class"))
        added = dict(predict(fit, newdata, "probs", **at).add_prefix(".prob_").items())
        added = {".fitted": predict(fit, newdata, "class", **at)} | added
    else:
        added = {".fitted": predict(fit, newdata, type, **at)}
        added |= {".resid": plain_residuals.residuals(single)} if newdata is None else {}
    return table.assign(**{name: column.array for name, column in added.items()})


def performance(
    fit: FittedPath,
    newdata: Any = None,
    cv: Any = None,
    *,
    s: Any = None,
    level: float = 0.95,
    weights: Any = None,
    seed: Any = None,
) -> Table:
    """The measures of `performance` at one λ, which `cv` keeps in each fold. R: `assess.glmnet`.

    Examples:
        >>> fit = glmnet("type ~ .", Pima[:300], Binomial())
        >>> round(float(performance(fit, Pima[300:], s=0.02).loc["AUC", "estimate"]), 2)
        0.87
    """
    single: Any = fit.single(s)
    table = plain_performance.performance(
        single, newdata, cv, level=level, weights=weights, seed=seed
    )
    table.footer += f"\nThe penalty is lambda = {single.strength:.4g}."
    if cv is not None and fit.curve:
        table.footer += " If these rows chose it, they flatter it a little."
    return table


def update[P: FittedPath](
    fit: P,
    formula: str | None = None,
    *,
    data: Any = None,
    family: FamilyArgument | None = None,
    **changes: Any,
) -> P:
    """Fit again with a changed formula, or any changed argument of its fitter. R: `update`.

    Examples:
        >>> update(glmnet("mpg ~ wt + hp", mtcars), ". ~ . + qsec", alpha=0, lambda_=1).df
        array([3])
    """
    if isinstance(fit.rows, NoRows):
        fit.rows.refuse()
    settings, folding = _changed(fit.settings, changes), fit.folding
    folding = folding and _changed(folding, changes)
    refuse_absent(changes)
    options = cast(Options, changes)
    call = replace(
        with_new_inputs(fit.call, formula, data, options),
        formula=fit.formula if formula is None else updated(fit.recipe.formula, formula).text,
        family=fit.call.family if family is None else as_family(family),
        options=with_defaults(held(options), fit.call.options),
    )
    return fit.from_call(call, settings, folding)


def _changed(old: Any, changes: dict[str, Any]) -> Any:
    """It takes its own arguments out of `changes`. A new one ends any old one that it excludes."""
    own = {x.name: changes.pop(x.name) for x in fields(old) if x.name in changes}
    rivals = {
        Settings: ({"lambda_"}, {"nlambda", "lambda_min_ratio"}),
        Folding: ({"foldid"}, {"nfolds", "seed"}),
    }[type(old)]
    given = {name for name, value in own.items() if value is not None}
    ended = [name for a, b in (rivals, rivals[::-1]) if a & given for name in b]
    return replace(old, **{name: getattr(type(old), name) for name in ended} | own)
