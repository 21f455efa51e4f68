"""Dropping and adding single terms, and stepwise selection."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from rglm.errors import FormulaError, GLMError, choice, listing
from rglm.formula.editing import updated, with_terms, without_term
from rglm.formula.syntax import wrap
from rglm.formula.terms import Formula
from rglm.inference.likelihoods import likelihood_test, noting_refit
from rglm.inference.nested import noting_covariance
from rglm.inference.satterthwaite import f_table
from rglm.models.call import ModelCall
from rglm.models.fitted import Fitted
from rglm.models.options import with_defaults
from rglm.models.prepare import prepare
from rglm.models.refits import Refits
from rglm.models.tails import TestArgument, chi_square, chosen_test, f_test
from rglm.printing.numbers import format_number
from rglm.printing.table import Table
from rglm.progress import progress

Scope = str | Iterable[str] | Fitted  # formula text, terms, or a fit that has them
Key = frozenset[str]
Terms = frozenset[int]
ONLY_FIXED = "scope is for fixed terms. For random ones, see ranova and anova."
FOR_SMOOTHS = (
    "anova(fit) tests each term, update(fit, select=True) lets smooths shrink to nothing, and "
    "anova or AIC compares two fits."
)


def drop1(
    fit: Fitted, scope: Scope | None = None, test: TestArgument = None, k: float = 2
) -> Table:
    """Refit without each term that no other contains. R: `drop1`.

    `scope` has the terms to try, as formula text, a list or a fit. `test` is "Chisq", "F" or "Rao".
    As in lmerTest, an `lmer` has Satterthwaite's F tests by default; "Chisq" refits it by ML.

    Examples:
        >>> table = drop1(glm("breaks ~ wool + tension", warpbreaks, Poisson()), test="Chisq")
        >>> table["LRT"].round(3).to_dict()
        {'<none>': nan, 'wool': 16.039, 'tension': 70.942}
    """
    fit.require_no_smoothing("drop1", FOR_SMOOTHS)
    own = fit.recipe.formula.keys
    keys = _droppable(own) if scope is None else (wanted := _scope(fit, scope)).keys
    if unknown := [wanted.labels[i] for i, key in enumerate(keys) if key not in own]:
        raise FormulaError(f"scope has {listing(unknown)}, which is not among the model's terms.")
    if scope is not None and wanted.bars and not keys:
        raise FormulaError(ONLY_FIXED)
    if test in (None, "F") and fit.covariance().has_own_degrees:
        if k != 2:
            raise GLMError('k is for AIC, which a table of F tests lacks. Give test="Chisq".')
        numbers = [i for i, term in enumerate(fit.recipe.expansion.terms) if term.key in keys]
        title = "Single term deletions using Satterthwaite's method:\n\nModel:"
        return f_table(fit, numbers, 3, "\n".join([title, *wrap(fit.formula)]))
    return noting_refit(_deletions(fit.by_maximum_likelihood(), keys, test, k), fit)


def add1(fit: Fitted, scope: Scope, test: TestArgument = None, k: float = 2) -> Table:
    """Refit with each term of `scope` whose lower-order terms are in the model. R: `add1`.

    Examples:
        >>> table = add1(lm("mpg ~ wt", mtcars), "~ . + hp + qsec")
        >>> table["AIC"].round(2).to_dict()
        {'<none>': 73.22, 'hp': 63.84, 'qsec': 63.91}
    """
    fit.require_no_smoothing("add1", FOR_SMOOTHS)
    upper = _scope(fit, scope)
    if not (keys := _addable(fit.recipe.formula.keys, upper.keys)):
        raise FormulaError(f"scope has no term that can be added to {fit.formula}.")
    refit = fit.by_maximum_likelihood()
    return noting_refit(_additions(refit, _call_for(refit, scope), upper, keys, test, k), fit)


def step[M: Fitted](
    fit: M,
    scope: Scope | Mapping[str, Scope] | None = None,
    direction: Literal["both", "backward", "forward"] | None = None,
    k: float = 2,
    trace: bool | int = True,
    steps: int = 1000,
) -> M:
    """Choose a model by AIC, one term at a time, respecting marginality. R: `step`.

    A mixed model keeps its random terms. One by REML is searched by ML, and refitted at the end.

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
    fit.require_no_smoothing("step", FOR_SMOOTHS)
    direction = direction or ("backward" if scope is None else "both")
    choice("direction", direction, ("both", "backward", "forward"))
    reml, fit = fit.call.reml, fit.by_maximum_likelihood()
    if not np.isfinite(_aic(fit, k)):
        penalty = fit.model.penalty
        cause = f"a {penalty.name} fit" if penalty else f"this {fit.family.name} fit"
        raise GLMError(f"step needs a finite AIC, which {cause} lacks. Use drop1() with a test.")
    limits = scope if isinstance(scope, Mapping) else {"upper": scope}
    for name in limits:
        choice("A key of scope", name, ("lower", "upper"))
    upper = _scope(fit, limits.get("upper") or "~ .")
    lower = _scope(fit, least).keys if (least := limits.get("lower")) else []
    if not set(lower) <= set(fit.recipe.formula.keys) <= set(upper.keys):
        raise FormulaError(
            "The model must have every term of the lower scope, and none beyond the upper."
        )

    def show(title: str) -> None:
        if trace:
            formula = "\n".join(wrap(fit.formula))
            print(f"{title}:  AIC={format_number(round(_aic(fit, k), 2))}\n{formula}\n")

    show("Start")
    for _ in progress("step", range(steps)):
        formula, call = fit.recipe.formula, _call_for(fit, limits.get("upper"))
        drops = [
            key for key in _droppable(formula.keys) if key not in lower and direction != "forward"
        ]
        adds = _addable(formula.keys, upper.keys) if direction != "backward" else []
        if not drops and not adds:
            break
        table, moves = _moves(fit, call, upper, drops, adds, k)
        if idle := [i for i, df in enumerate(table.iloc[:, 0]) if df == 0 and i <= len(drops)]:
            best = idle[-1]  # a wholly aliased term goes first
        else:
            order = [
                i
                for i in np.argsort(table["AIC"].to_numpy(), kind="stable")
                if table.iloc[:, 0].iloc[i] != 0
            ]
            if trace:
                print(Table.of(table.iloc[order]))
            if (best := order[0]) == 0:
                break
        label, changed = moves[best - 1]
        options = with_defaults({"start": None}, call.options)
        before, fit = fit, fit.from_call(replace(call, formula=changed().text, options=options))
        _same_rows(before, _complete(fit), label)
        if fit.design.count != before.design.count:
            raise GLMError(
                f"{label} changes which rows are separated, so the models cannot be compared. Fit "
                "to data.loc[fitted(fit).index] first."
            )
        show("\nStep")
        if _aic(fit, k) >= _aic(before, k) + 1e-7:
            break
    return fit.from_call(replace(fit.call, reml=True)) if reml else fit


def _moves(
    fit: Fitted, call: ModelCall, upper: Formula, drops: list[Key], adds: list[Key], k: float
) -> tuple[pd.DataFrame, list[tuple[str, Callable[[], Formula]]]]:
    """The table of one step, and for each row after the first its term and its new formula."""
    formula, table = fit.recipe.formula, _deletions(fit, drops, None, k)
    moves = [
        (label, partial(without_term, formula, key)) for label, key in zip(table.index[1:], drops)
    ]
    table.index = ["<none>", *("- " + label for label, _ in moves)]
    if adds and not (table.iloc[:, 0] == 0).any():
        more = _additions(fit, call, upper, adds, None, k).iloc[1:]
        moves += [
            (x, partial(with_terms, formula, upper, [key])) for x, key in zip(more.index, adds)
        ]
        table = pd.concat([table, more.rename("+ {}".format)])
    return table, list(moves)


def _scope(fit: Fitted, scope: Scope) -> Formula:
    if isinstance(scope, Fitted):
        scope = scope.recipe.formula.right_side
    elif not isinstance(scope, str | Iterable) or not all(isinstance(x, str) for x in scope):
        raise GLMError(f"scope must be formula text, a list of terms or a fit, not {scope!r}.")
    wanted = updated(fit.recipe.formula, scope if isinstance(scope, str) else " + ".join(scope))
    if not {x.text for x in wanted.bars} <= {x.text for x in fit.recipe.formula.bars}:
        raise FormulaError(ONLY_FIXED)
    if not set(wanted.sequence) - set(wanted.labels) <= set(fit.recipe.formula.sequence):
        raise FormulaError("scope is for terms. For other absorbed factors, give anova two fits.")
    return wanted


def _call_for(fit: Fitted, scope: Scope | None) -> ModelCall:
    """The fit's call, which also knows the caller's variables that a fit given as scope used."""
    theirs = scope.call.captured if isinstance(scope, Fitted) else {}
    return replace(fit.call, captured=theirs | fit.call.captured)


def _droppable(keys: list[Key]) -> list[Key]:
    return [key for key in keys if not any(key < other for other in keys)]


def _addable(present: Collection[Key], upper: list[Key]) -> list[Key]:
    absent = [key for key in upper if key not in present]
    return [key for key in absent if not any(other < key for other in absent)]


def _complete(fit: Fitted) -> int:
    """The number of its rows, with any that absorbing dropped."""
    return fit.design.count + (fit.absorbed.all_dropped if fit.absorbed else 0)


def _same_rows(fit: Fitted, count: int, what: str) -> None:
    if count != _complete(fit):
        raise GLMError(
            f"Missing values in {what} change the rows used, from {_complete(fit):,} to "
            f"{count:,}, so the models cannot be compared. Drop those rows from the data first."
        )


def _deletions(fit: Fitted, keys: list[Key], test: TestArgument, k: float) -> Table:
    name = (likelihood_test if fit.mixed else chosen_test)(test, "none")
    models, terms = Refits.within(fit, name == "Rao"), fit.recipe.expansion.terms
    number = {term.key: i for i, term in enumerate(terms)}
    changed = {terms[number[key]].label: models.everything - {number[key]} for key in keys}
    return _single_terms(models, models.everything, changed, name, k, "deletions")


def _additions(
    fit: Fitted, call: ModelCall, upper: Formula, keys: list[Key], test: TestArgument, k: float
) -> Table:
    fit.require_rows()
    call.require_data()
    name = (likelihood_test if fit.mixed else chosen_test)(test, "none")
    new = {key: label for key, label in zip(upper.keys, upper.labels) if key in keys}
    wider = prepare(call, with_terms(fit.recipe.formula, upper, keys)).model
    design = wider.design
    _same_rows(fit, design.count, listing(new.values()))
    number = {term.key: i for i, term in enumerate(design.expansion.terms)}
    base = frozenset(i for key, i in number.items() if key not in new)
    changed = {label: base | {number[key]} for key, label in new.items()}
    models = Refits.around(fit, wider, base, name == "Rao")
    return _single_terms(models, base, changed, name, k, "additions")


def _single_terms(
    models: Refits, base: Terms, changed: dict[str, Terms], test: str, k: float, kind: str
) -> Table:
    """R's table of one model and its neighbours."""
    fit, sign = models.fit, 1 if kind == "deletions" else -1
    fits = [models[terms] for terms in progress(kind, [base, *changed.values()], "fit")]
    deviance, rank = np.array([(x.deviance, x.rank) for x in fits], float).T
    deviance[rank == rank[0]] = deviance[0]  # the same model, but for rounding
    n, blank = fit.design.count, np.append(np.nan, np.zeros(len(changed)))
    df, change = (
        sign * (rank[0] - rank) + blank,
        np.maximum(sign * (deviance - deviance[0]), 0) + blank,
    )
    with np.errstate(all="ignore"):
        misfit = deviance if fit.mixed else fit.family.scaled_deviance(deviance, n, fit.dispersion)
        aic = _aic(fit, k) + misfit - misfit[0] + k * (rank - rank[0])
        ratio = np.maximum(sign * (misfit - misfit[0]), 0) + blank
    columns = fit.style.single_term_columns(df, change, deviance)
    if not np.isnan(aic[0]):
        columns["AIC"] = aic
    if test == "F":  # the error is that of the larger model
        error, df_error = fit.deviance, np.float64(fit.df_residual)
        if sign < 0:
            error, df_error = error - change, df_error - df
        with np.errstate(all="ignore"):
            columns["F value"], columns["Pr(>F)"] = f_test(change, df, error / df_error, df_error)
    elif test != "none":
        if test == "Rao":
            pairs = [sorted((base, terms), key=len) for terms in changed.values()]
            ratio = (
                np.array([np.nan, *(models.score_test(*pair) for pair in pairs)]) / fit.dispersion
            )
        columns |= fit.style.statistic_column(fit, test, ratio) | {
            fit.style.single_term_p_value: chi_square(ratio, df)
        }
    heading = "\n".join([f"Single term {kind}\n\nModel:", *wrap(fit.formula)])
    return noting_covariance(Table.of(columns, ["<none>", *changed], heading), [fit])


def _aic(fit: Fitted, k: float) -> float:
    """A penalised fit has none, since its estimate does not maximise the likelihood."""
    return np.nan if fit.model.penalty else fit.style.selection_aic(fit, k)
