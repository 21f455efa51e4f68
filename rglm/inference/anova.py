"""Analysis of deviance for the terms of one fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from rglm.design.design import Design
from rglm.errors import GLMError, choice
from rglm.formula.contrasts import Contrast
from rglm.formula.expansion import expand
from rglm.inference.nested import compare, default_test, test_columns
from rglm.inference.refit import Submodels
from rglm.inference.tests import chi_square, chosen_test, differences, f_test
from rglm.models.model import Model
from rglm.printing.table import Table
from rglm.progress import progress


def anova(fit: Model, *others: Model, test: Any = None, type: int = 1) -> Table:
    """An analysis of deviance, or of variance for `lm`. R: `anova`, `car::Anova`.

    Args:
        fit: A fitted model.
        *others: Models nested with it, fitted to the same rows, to compare it with.
        test: "Chisq" (or "LRT"), "F", "Rao" or "none". The default is R's.
        type: 1 adds the terms in order. 2 tests each after all others that do not contain it.
            3 tests each after all others, and unlike R always with sum-to-zero contrasts.

    The terms of a negative binomial fit are tested at its theta; to re-estimate theta, compare
    two fits. The deviances of a Firth fit are penalised.

    Examples:
        >>> anova(glm("breaks ~ wool * tension", warpbreaks, Poisson()), type=2)
        Analysis of Deviance Table (Type II tests)
        <BLANKLINE>
        Response: breaks
                     LR Chisq Df Pr(>Chisq)
        wool           16.039  1  6.206e-05 ***
        tension        70.942  2  3.938e-16 ***
        wool:tension   28.087  2  7.962e-07 ***
        ---
        Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    kind = choice("type", {"I": 1, "II": 2, "III": 3}.get(type, type), (1, 2, 3))  # type: ignore[call-overload]
    if others:
        if kind != 1:
            raise GLMError("type=2 and type=3 test the terms of one fit, and take no other fits.")
        return compare([fit, *others], test)
    with fit._call.data.unedited():
        if kind == 1:
            return _sequential(fit, chosen_test(test, default_test(fit)))
        allowed = ("F",) if fit._is_lm else ("Chisq", "LRT", "LR", "F")
        return _marginal(fit, kind, chosen_test(test, allowed[0], allowed))


def _sequential(fit: Model, test: str) -> Table:
    models, expansion = Submodels.of(fit, test == "Rao"), fit._recipe.expansion
    sizes = range(expansion.intercept, len(expansion.terms) + 1)
    fits = [models[range(size)] for size in progress("anova", sizes, "fit")]
    labels, response = fit._recipe.formula.labels, f"Response: {fit._response}"
    deviances = np.array([x.deviance for x in fits])
    df_left = np.array([fit.df_residual + fit.rank - x.rank for x in fits])
    df = differences(df_left)
    change = np.maximum(differences(deviances), 0) * (df > 0)
    if fit._is_lm:
        shown = df > 0
        value, p = f_test(change[shown], df[shown], fit.dispersion, fit.df_residual)
        df, squares = np.append(df[shown], fit.df_residual), np.append(change[shown], fit.deviance)
        with np.errstate(all="ignore"):
            columns = {"Df": df, "Sum Sq": squares, "Mean Sq": squares / df}
        columns |= {"F value": np.append(value, np.nan), "Pr(>F)": np.append(p, np.nan)}
        rows = [label for label, kept in zip(labels, shown[1:]) if kept]
        return Table.of(columns, [*rows, "Residuals"], f"Analysis of Variance Table\n\n{response}")
    scores = [np.nan]
    if test == "Rao":
        scores += [models.score_test(range(size - 1), range(size)) for size in sizes[1:]]
    columns = {"Df": df, "Deviance": change, "Resid. Df": df_left, "Resid. Dev": deviances}
    heading = (
        f"Analysis of Deviance Table\n\nModel: {fit.family.name}, link: {fit.family.link.name}\n\n"
        f"{response}\n\nTerms added sequentially (first to last)\n\n"
    )
    return Table.of(
        columns | test_columns(fit, test, change, df, scores), ["NULL", *labels], heading
    )


def _marginal(fit: Model, kind: int, test: str) -> Table:
    models = Submodels.of(fit) if kind == 2 else _with_sum_contrasts(fit)
    terms = models.design.expansion.terms
    tested = [i for i, term in enumerate(terms) if term.parts or (kind == 3 and fit._is_lm)]
    df, change = np.zeros((2, len(tested)))
    for row, i in enumerate(progress("anova", tested, "term")):
        above = {j for j, other in enumerate(terms) if kind == 2 and terms[i].key < other.key}
        larger, smaller = models[models.everything - above], models[models.everything - above - {i}]
        df[row] = larger.rank - smaller.rank
        change[row] = max(smaller.deviance - larger.deviance, 0) if df[row] else np.nan
    labels = [terms[i].label for i in tested]
    title = "Anova Table" if fit._is_lm else "Analysis of Deviance Table"
    heading = f"{title} (Type {'I' * kind} tests)\n\nResponse: {fit._response}"
    if test != "F":
        value = change / fit.dispersion
        return Table.of(
            {"LR Chisq": value, "Df": df, "Pr(>Chisq)": chi_square(value, df)}, labels, heading
        )
    error = fit.deviance
    if not fit._is_lm:
        error = fit._total(lambda row: np.sum(row.pearson_residuals**2))
        heading += "\nError estimate based on Pearson residuals \n"
    value, p = f_test(change, df, error / (fit.df_residual or np.nan), fit.df_residual)
    columns = {"Sum Sq": [*change, error], "Df": [*df, fit.df_residual]}
    columns |= {"F value": [*value, np.nan], "Pr(>F)": [*p, np.nan]}
    return Table.of(columns, [*labels, "Residuals"], heading)


def _with_sum_contrasts(fit: Model) -> Submodels:
    """Dropping a term's columns tests its main effect only if factors within others sum to zero."""
    formula = fit._recipe.formula
    crossed = {i for term in formula.terms if len(term) > 1 or fit._is_lm for i in term}
    variables = tuple(
        v._replace(contrast=Contrast("sum")) if v.contrast and i in crossed and _is_full(v) else v
        for i, v in enumerate(fit._recipe.variables)
    )
    if variables == fit._recipe.variables:
        return Submodels.of(fit)
    design = Design(fit._design.source, expand(formula, variables), outputs=fit.family.outputs)
    # The parent's estimate is no start here: a column's name may now mean another column.
    return Submodels(replace(fit, _estimate=replace(fit._estimate, converged=False)), design)


def _is_full(variable: Any) -> bool:
    """Whether a contrast has all the columns that its levels allow."""
    contrast, full = variable.contrast, len(variable.levels) - 1
    return (contrast.columns or len(contrast.suffixes) or full) >= full
