"""Dropping and adding single terms, and stepwise selection."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from rglm.design.design import Design
from rglm.errors import FormulaError, GLMError, choice, listing
from rglm.formula.syntax import wrap
from rglm.formula.terms import Formula
from rglm.inference.refit import Refit, Submodels
from rglm.inference.tests import chi_square, chosen_test, f_test
from rglm.models.call import ModelCall
from rglm.models.model import Model
from rglm.models.prepare import prepare
from rglm.printing.numbers import format_number
from rglm.printing.table import Table
from rglm.progress import progress

M = TypeVar("M", bound=Model)
Key = frozenset[str]


def drop1(fit: Model, scope: Any = None, test: Any = None, k: float = 2) -> Table:
    """Refit without each term that no other contains. R: `drop1`.

    `scope` has the terms to try, as formula text, a list or a fit. `test` is "Chisq", "F" or "Rao".

    Examples:
        >>> table = drop1(glm("breaks ~ wool + tension", warpbreaks, Poisson()), test="Chisq")
        >>> table["LRT"].round(3).to_dict()
        {'<none>': nan, 'wool': 16.039, 'tension': 70.942}
    """
    keys = fit._recipe.formula.keys
    if scope is None:
        return _deletions(fit, _droppable(keys), test, k)
    wanted = _scope(fit, scope)
    if unknown := [x for x, key in zip(wanted.labels, wanted.keys) if key not in keys]:
        raise FormulaError(f"scope has {listing(unknown)}, which is not among the model's terms.")
    return _deletions(fit, wanted.keys, test, k)


def add1(fit: Model, scope: Any, test: Any = None, k: float = 2) -> Table:
    """Refit with each term of `scope` whose lower-order terms are in the model. R: `add1`.

    Examples:
        >>> table = add1(lm("mpg ~ wt", mtcars), "~ . + hp + qsec")
        >>> table["AIC"].round(2).to_dict()
        {'<none>': 73.22, 'hp': 63.84, 'qsec': 63.91}
    """
    upper = _scope(fit, scope)
    if not (keys := _addable(fit._recipe.formula.keys, upper.keys)):
        raise FormulaError(f"scope has no term that can be added to {fit.formula}.")
    return _additions(fit, _call_for(fit, scope), upper, keys, test, k)


def step(
    fit: M,
    scope: Any = None,
    direction: str | None = None,
    k: float = 2,
    trace: Any = True,
    steps: int = 1000,
) -> M:
    """Choose a model by AIC, one term at a time, respecting marginality. R: `step`.

    Args:
        fit: The model to start from.
        scope: The largest model, as formula text or a fit, or `{"lower": ..., "upper": ...}`.
        direction: "both", "backward" or "forward". The default is "both" if there is a scope.
        k: The penalty per parameter; `np.log(nobs(fit))` gives BIC.
        trace: Whether to print each step, as R does.
        steps: The most steps to take.

    Examples:
        >>> step(lm("mpg ~ wt + hp + disp", mtcars), trace=False).formula
        'mpg ~ wt + hp'
    """
    direction = direction or ("backward" if scope is None else "both")
    choice("direction", direction, ("both", "backward", "forward"))
    if not np.isfinite(_aic(fit, k)):
        cause = "a Firth fit" if fit._call.method == "firth" else f"this {fit.family.name} fit"
        raise GLMError(f"step needs a finite AIC, which {cause} lacks. Use drop1() with a test.")
    limits = scope if isinstance(scope, Mapping) else {"upper": scope}
    for name in limits:
        choice("A key of scope", name, ("lower", "upper"))
    upper = _scope(fit, limits.get("upper") or "~ .")
    lower = _scope(fit, limits.get("lower") or "~ 1").keys
    if not set(lower) <= set(fit._recipe.formula.keys) <= set(upper.keys):
        raise FormulaError(
            "The model must have every term of the lower scope, and none beyond the upper."
        )

    def show(title: str) -> None:
        if trace:
            formula = "\n".join(wrap(fit.formula))
            print(f"{title}:  AIC={format_number(round(_aic(fit, k), 2))}\n{formula}\n")

    show("Start")
    for _ in progress("step", range(steps)):
        formula, call = fit._recipe.formula, _call_for(fit, limits.get("upper"))
        drops = [
            key for key in _droppable(formula.keys) if key not in lower and direction != "forward"
        ]
        adds = _addable(formula.keys, upper.keys) if direction != "backward" else []
        if not drops and not adds:
            break
        table = _deletions(fit, drops, None, k)
        table.index = ["<none>", *("- " + label for label in table.index[1:])]
        if (idle := table.index[table["Df"] == 0]).size:  # a wholly aliased term goes first
            change = idle[-1]
        else:
            if adds:
                more = _additions(fit, call, upper, adds, None, k).iloc[1:].rename("+ {}".format)
                table = pd.concat([table, more])
            table = table[table["Df"] != 0].sort_values("AIC", kind="stable")
            if trace:
                print(Table.of(table))
            if (change := table.index[0]) == "<none>":
                break
        if change[0] == "-":
            text = formula.minus(formula.keys[formula.labels.index(change[2:])]).text
        else:
            text = formula.plus(upper, [upper.keys[upper.labels.index(change[2:])]]).text
        before, fit = fit, fit._fit(replace(call, formula=text, start=None))
        _same_rows(before, fit._design.count, change[2:])
        show("\nStep")
        if _aic(fit, k) >= _aic(before, k) + 1e-7:
            break
    return fit


def _scope(fit: Model, scope: Any) -> Formula:
    if isinstance(scope, Model):
        scope = scope._recipe.formula.right_side
    elif not isinstance(scope, str | Iterable) or not all(isinstance(x, str) for x in scope):
        raise GLMError(f"scope must be formula text, a list of terms or a fit, not {scope!r}.")
    return fit._recipe.formula.updated(scope if isinstance(scope, str) else " + ".join(scope))


def _call_for(fit: Model, scope: Any) -> ModelCall:
    """The fit's call, which also knows the caller's variables that a fit given as scope used."""
    theirs = scope._call.captured if isinstance(scope, Model) else {}
    return replace(fit._call, captured=theirs | fit._call.captured)


def _droppable(keys: list[Key]) -> list[Key]:
    return [key for key in keys if not any(key < other for other in keys)]


def _addable(present: Collection[Key], upper: list[Key]) -> list[Key]:
    absent = [key for key in upper if key not in present]
    return [key for key in absent if not any(other < key for other in absent)]


def _same_rows(fit: Model, count: int, what: str) -> None:
    if count != fit._design.count:
        raise GLMError(
            f"Missing values in {what} change the rows used, from {fit._design.count:,} to "
            f"{count:,}, so the models cannot be compared. Drop those rows from the data first."
        )


def _deletions(fit: Model, keys: list[Key], test: Any, k: float) -> Table:
    test = chosen_test(test, "none")
    models, terms = Submodels.of(fit, test == "Rao"), fit._recipe.expansion.terms
    number = {term.key: i for i, term in enumerate(terms)}
    changed = {terms[number[key]].label: models.everything - {number[key]} for key in keys}
    return _single_terms(models, models.everything, changed, test, k, "deletions")


def _additions(
    fit: Model, call: ModelCall, upper: Formula, keys: list[Key], test: Any, k: float
) -> Table:
    fit._refuse_loaded()
    test, formula = chosen_test(test, "none"), fit._recipe.formula
    new = {key: label for key, label in zip(upper.keys, upper.labels) if key in keys}
    wider = prepare(call, formula.plus(upper, keys))
    _same_rows(fit, wider.weighted.count, listing(new.values()))
    design = Design(wider.weighted, wider.recipe.expansion, outputs=fit.family.outputs)
    number = {term.key: i for i, term in enumerate(design.expansion.terms)}
    base = frozenset(i for key, i in number.items() if key not in new)
    models = Submodels(fit, design, test == "Rao")
    if fit._call.method != "firth":
        models.known[base] = Refit(fit.deviance, fit.rank, fit._estimate)
    changed = {label: base | {number[key]} for key, label in new.items()}
    return _single_terms(models, base, changed, test, k, "additions")


def _single_terms(
    models: Submodels, base: Any, changed: dict[str, Any], test: str, k: float, kind: str
) -> Table:
    """R's table of one model and its neighbours."""
    fit, sign = models.fit, 1 if kind == "deletions" else -1
    with fit._call.data.unedited():
        fits = [models[terms] for terms in progress(kind, [base, *changed.values()], "fit")]
    deviance, rank = np.array([(x.deviance, x.rank) for x in fits], float).T
    deviance[rank == rank[0]] = deviance[0]  # the same model, but for rounding
    n, blank = fit._design.count, np.append(np.nan, np.zeros(len(changed)))
    df, change = (
        sign * (rank[0] - rank) + blank,
        np.maximum(sign * (deviance - deviance[0]), 0) + blank,
    )
    with np.errstate(all="ignore"):
        misfit = fit.family.scaled_deviance(deviance, n, fit.dispersion)
        aic = _aic(fit, k) + misfit - misfit[0] + k * (rank - rank[0])
        ratio = np.maximum(sign * (misfit - misfit[0]), 0) + blank
    columns = {"Df": df} | (
        {"Sum of Sq": change, "RSS": deviance} if fit._is_lm else {"Deviance": deviance}
    )
    if not np.isnan(aic[0]):
        columns["AIC"] = aic
    scaled = fit.dispersion != 1
    if test == "F":  # the error is that of the larger model
        error, df_error = fit.deviance, fit.df_residual
        if sign < 0:
            error, df_error = error - change, df_error - df
        with np.errstate(all="ignore"):
            columns["F value"], columns["Pr(>F)"] = f_test(change, df, error / df_error, df_error)
    elif test != "none":
        name = "scaled dev." if scaled else "LRT"
        if test == "Rao":
            pairs = [sorted((base, terms), key=len) for terms in changed.values()]
            ratio = (
                np.array([np.nan, *(models.score_test(*pair) for pair in pairs)]) / fit.dispersion
            )
            name = "scaled Rao sc." if scaled else "Rao score"
        columns |= ({} if fit._is_lm else {name: ratio}) | {"Pr(>Chi)": chi_square(ratio, df)}
    heading = "\n".join([f"Single term {kind}\n\nModel:", *wrap(fit.formula)])
    return Table.of(columns, ["<none>", *changed], heading)


def _aic(fit: Model, k: float) -> float:
    """As R's `extractAIC`, which leaves out constants for `lm`, and theta."""
    if fit._call.method == "firth":
        return np.nan
    if fit._is_lm:
        with np.errstate(divide="ignore"):
            return fit._design.count * np.log(fit.deviance / fit._design.count) + k * fit.rank
    return k * fit.rank - 2 * fit._log_likelihood + 2 * fit.family.estimates_dispersion
