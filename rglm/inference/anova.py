"""Analysis of deviance for the terms of one fit."""

from itertools import pairwise
from typing import Literal

import numpy as np

from rglm.design.design import Design
from rglm.errors import GLMError, choice
from rglm.formula.contrasts import Contrast
from rglm.formula.expansion import Variable, expand
from rglm.inference.nested import compare, default_test, noting_covariance
from rglm.models.fitted import Fitted
from rglm.models.refits import Refits
from rglm.models.styles import Deviances
from rglm.models.tails import TestArgument, chi_square, chosen_test, differences, f_test
from rglm.printing.table import Table
from rglm.progress import progress

KINDS = {1: 1, 2: 2, 3: 3, "I": 1, "II": 2, "III": 3}


def anova(
    fit: Fitted,
    *others: Fitted,
    test: TestArgument = None,
    type: Literal[1, 2, 3, "I", "II", "III"] = 1,
) -> Table:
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
    kind = KINDS[choice("type", type, KINDS)]
    if others:
        if kind != 1:
            raise GLMError("type=2 and type=3 test the terms of one fit, and take no other fits.")
        table = compare([fit, *others], test)
    elif kind == 1:
        table = _sequential(fit, chosen_test(test, default_test(fit)))
    else:
        allowed = fit.style.marginal_tests
        table = _marginal(fit, kind, chosen_test(test, allowed[0], allowed))
    return noting_covariance(table, [fit, *others])


def _sequential(fit: Fitted, test: str) -> Table:
    models, expansion = Refits.within(fit, test == "Rao"), fit.recipe.expansion
    added = [i for i, term in enumerate(expansion.terms) if term.parts]
    stages = [[*expansion.intercepts, *added[:size]] for size in range(len(added) + 1)]
    fits = [models[terms] for terms in progress("anova", stages, "fit")]
    deviances = np.array([x.deviance for x in fits])
    df_left = np.array([fit.df_residual + fit.rank - x.rank for x in fits])
    df = differences(df_left)
    change = np.maximum(differences(deviances), 0) * (df > 0)
    scores = [np.nan]
    if test == "Rao":
        scores += [models.score_test(smaller, larger) for smaller, larger in pairwise(stages)]
    return fit.style.sequential_table(fit, test, Deviances(df_left, deviances, df, change, scores))


def _marginal(fit: Fitted, kind: int, test: str) -> Table:
    models = Refits.within(fit) if kind == 2 else _with_sum_contrasts(fit)
    terms = models.design.expansion.terms
    tested = [
        i for i, term in enumerate(terms) if term.parts or (kind == 3 and fit.style.tests_intercept)
    ]
    df, change = np.zeros((2, len(tested)))
    for row, i in enumerate(progress("anova", tested, "term")):
        above = {j for j, other in enumerate(terms) if kind == 2 and terms[i].key < other.key}
        larger, smaller = models[models.everything - above], models[models.everything - above - {i}]
        df[row] = larger.rank - smaller.rank
        change[row] = max(smaller.deviance - larger.deviance, 0) if df[row] else np.nan
    labels = [terms[i].label for i in tested]
    heading = f"{fit.style.marginal_title} (Type {'I' * kind} tests)\n\nResponse: {fit.response}"
    if test != "F":
        value = change / fit.dispersion
        return Table.of(
            {"LR Chisq": value, "Df": df, "Pr(>Chisq)": chi_square(value, df)}, labels, heading
        )
    error, note = fit.style.error_sum(fit)
    value, p = f_test(change, df, error / (fit.df_residual or np.nan), fit.df_residual)
    columns = {"Sum Sq": [*change, error], "Df": [*df, fit.df_residual]}
    columns |= {"F value": [*value, np.nan], "Pr(>F)": [*p, np.nan]}
    return Table.of(columns, [*labels, "Residuals"], heading + note)


def _with_sum_contrasts(fit: Fitted) -> Refits:
    """Dropping a term's columns tests its main effect only if factors within others sum to zero."""
    formula = fit.recipe.formula
    crossed = {
        i for term in formula.terms if len(term) > 1 or fit.style.tests_intercept for i in term
    }
    variables = tuple(
        v._replace(contrast=Contrast("sum")) if v.contrast and i in crossed and _is_full(v) else v
        for i, v in enumerate(fit.recipe.variables)
    )
    if variables == fit.recipe.variables:
        return Refits.within(fit)
    design = Design(fit.design.source, expand(formula, variables), outputs=fit.family.outputs)
    return Refits(fit, design, recoded=True)


def _is_full(variable: Variable) -> bool:
    """Whether a contrast has all the columns that its levels allow."""
    contrast, full = variable.contrast, len(variable.levels) - 1
    assert contrast
    return (contrast.columns or len(contrast.suffixes) or full) >= full
