"""Analysis of deviance for the terms of one fit."""

from itertools import pairwise
from typing import Any, Literal

import numpy as np

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.errors import GLMError, choice, warn
from rglm.formula.expansion import Expansion
from rglm.inference.additive import compare_additive, term_tests
from rglm.inference.likelihoods import compare_likelihoods, likelihood_test, noting_refit
from rglm.inference.nested import compare, default_test, noting_covariance
from rglm.inference.recoding import recoding, with_contrast
from rglm.inference.satterthwaite import f_table
from rglm.inference.wald import NoWaldTest, estimable_part, joint_test
from rglm.models.covariance import Covariance
from rglm.models.fitted import Fitted
from rglm.models.refits import Refits
from rglm.models.styles import Deviances
from rglm.models.tails import TestArgument, chi_square, chosen_test, differences, f_test
from rglm.models.vcov_argument import VcovArgument
from rglm.printing.table import Table
from rglm.progress import progress

KINDS = {1: 1, 2: 2, 3: 3, "I": 1, "II": 2, "III": 3}


def anova(
    fit: Fitted,
    *others: Fitted,
    test: TestArgument | Literal["Wald"] = None,
    type: Literal[1, 2, 3, "I", "II", "III"] | None = None,
    vcov: VcovArgument = None,
) -> Table:
    """An analysis of deviance, or of variance for `lm`. R: `anova`, `car::Anova`.

    Args:
        fit: A fitted model.
        *others: Models nested with it, fitted to the same rows, to compare it with.
        test: "Chisq" (or "LRT"), "F", "Rao" or "none"; for types 2 and 3 also "Wald".
            The default is R's.
        type: 1 adds the terms in order, after any absorbed factors.
            2 tests each after all others that do not contain it.
            3 tests each after all others, and unlike R always with sum-to-zero contrasts.
            The default is 1, but 3 for `lmer`.
        vcov: For types 2 and 3, a covariance by which to make Wald tests. Those are also the
            default if the fit carries one; `test="LRT"` then compares deviances.

    The terms of a negative binomial fit are tested at its theta; to re-estimate theta, compare
    two fits. The deviances of a Firth fit are penalised.

    A mixed model's refits estimate theta and the variances again. An `lmer` has Satterthwaite's F
    tests, unless `test` names another. For types 2 and 3, any other mixed model has Wald tests
    unless `test` is "LRT". Mixed models are compared by their likelihoods, never by REML.

    A `gam` has mgcv's Wald tests of each term given the rest, as `.parametric` and `.smooths`.
    Types 2 and 3 test its parametric terms. Several fits are compared on mgcv's degrees of freedom,
    which allow for the choice of smoothness; those tests are approximate.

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
    kind = KINDS[choice("type", type or (1 if others else fit.style.anova_type), KINDS)]
    if others and kind == 1 and any(getattr(x, "smoothing", None) for x in (fit, *others)):
        if test != "Wald" and vcov is None:
            return compare_additive([fit, *others], test)
    elif fit.smoothing and not others:
        return _of_additive(fit, None if type is None else kind, test, fit.covariance(vcov))
    if (
        others
        and kind == 1
        and vcov is None
        and any(getattr(x, "mixed", None) for x in (fit, *others))
    ):
        return compare_likelihoods([fit, *others], test)
    if not others and test in (None, "F") and vcov is None and fit.covariance().has_own_degrees:
        title = f"Type {'I' * kind} Analysis of Variance Table with Satterthwaite's method"
        return f_table(fit, _tested(fit, kind), kind, title)
    is_marginal = kind != 1 and not others
    if (
        test == "Wald"
        or vcov is not None
        or ((fit.carried or fit.mixed) and is_marginal and test not in ("LRT", "LR"))
    ):
        if not is_marginal:
            raise GLMError(
                "Wald tests, and so vcov, are for type=2 or 3. To compare fits, see waldtest."
            )
        return _by_wald(fit, kind, test, fit.covariance(vcov))
    given = fit
    if fit.mixed:
        fit, test = fit.by_maximum_likelihood(), likelihood_test(test, "Chisq")
    if others:
        if kind != 1:
            raise GLMError("type=2 and type=3 test the terms of one fit, and take no other fits.")
        table = compare([fit, *others], test)
    elif kind == 1:
        table = _sequential(fit, chosen_test(test, default_test(fit)))
    else:
        allowed = fit.style.marginal_tests
        asked = None if fit.carried and test not in allowed else test  # for lm, the F test is that
        table = _marginal(fit, kind, chosen_test(asked, allowed[0], allowed))
    return noting_refit(noting_covariance(table, [fit, *others]), given)


def _of_additive(fit: Fitted, kind: int | None, test: Any, covariance: Covariance) -> Table:
    if kind is None:
        return term_tests(fit, test, covariance)
    if kind == 1:
        fit.require_no_smoothing("A sequential table", "Leave out type, or give anova two fits.")
    table = _by_wald(fit, kind, default_test(fit) if test in (None, "Wald") else test, covariance)
    note = "These are Wald tests of the parametric terms. For the smooths, leave out type."
    table.footer = f"{table.footer}\n{note}".lstrip()
    return table


def _sequential(fit: Fitted, test: str) -> Table:
    models, expansion = Refits.within(fit, test == "Rao"), fit.recipe.expansion
    added = [i for i, term in enumerate(expansion.terms) if term.parts]
    stages = [[*expansion.intercepts, *added[:size]] for size in range(len(added) + 1)]
    fits = [models[terms] for terms in progress("anova", stages, "fit")]
    fits = models.before_absorbing() + fits
    deviances = np.array([x.deviance for x in fits])
    df_left = np.array([fit.df_residual + fit.rank - x.rank for x in fits])
    df = differences(df_left)
    change = np.maximum(differences(deviances), 0) * (df > 0)
    scores = [np.nan]
    if test == "Rao":
        scores += [models.score_test(smaller, larger) for smaller, larger in pairwise(stages)]
    table = fit.style.sequential_table(fit, test, Deviances(df_left, deviances, df, change, scores))
    if fit.mixed:
        table.footer = "Every model has the random terms, and its deviance is -2 log(L)."
    return table


def _marginal(fit: Fitted, kind: int, test: str) -> Table:
    models = Refits.within(fit) if kind == 2 else _with_sum_contrasts(fit)
    terms = models.design.expansion.terms
    tested = _tested(fit, kind)
    df, change = np.zeros((2, len(tested)))
    for row, i in enumerate(progress("anova", tested, "term")):
        above = {j for j, other in enumerate(terms) if kind == 2 and terms[i].key < other.key}
        larger, smaller = models[models.everything - above], models[models.everything - above - {i}]
        df[row] = larger.rank - smaller.rank
        change[row] = max(smaller.deviance - larger.deviance, 0) if df[row] else np.nan
    labels = [terms[i].label for i in tested]
    heading = f"{fit.style.marginal_title} (Type {'I' * kind} tests)\n\nResponse: {fit.response}"
    if test != "F":
        value = change / fit.deviance_scale
        return Table.of(
            {"LR Chisq": value, "Df": df, "Pr(>Chisq)": chi_square(value, df)}, labels, heading
        )
    error, note = fit.style.error_sum(fit)
    value, p = f_test(change, df, error / (fit.df_residual or np.nan), fit.df_residual)
    columns = {"Sum Sq": [*change, error], "Df": [*df, fit.df_residual]}
    columns |= {"F value": [*value, np.nan], "Pr(>F)": [*p, np.nan]}
    return Table.of(columns, [*labels, "Residuals"], heading + note)


def _tested(fit: Fitted, kind: int) -> list[int]:
    terms = fit.recipe.expansion.terms
    with_intercept = kind == 3 and fit.style.tests_intercept
    return [i for i, x in enumerate(terms) if (x.parts or with_intercept) and not x.curves]


def _by_wald(fit: Fitted, kind: int, test: Any, covariance: Covariance) -> Table:
    """A test of type II is that of a term and all that contain it, less that of those alone."""
    default = fit.style.hypothesis_test
    if fit.mixed and test not in (None, "Wald", "Chisq"):
        raise GLMError(
            f'This table has no test={test!r}. Use "Wald" (or "Chisq"), or without vcov "LRT". '
            "Only an lmer with its own errors has F tests."
        )
    name = chosen_test(None if test == "Wald" else test, default, ("Chisq", "F"))
    expansion = fit.recipe.expansion
    summing = _summing_to_zero(fit) if kind == 3 else expansion
    change = recoding(expansion, summing)

    def hypothesis(terms: list[int]) -> Array:
        return estimable_part(fit, change[np.flatnonzero(np.isin(summing.assign, terms))].toarray())

    tested, terms = _tested(fit, kind), expansion.terms
    df, value = np.zeros(len(tested)), np.full(len(tested), np.nan)
    for row, i in enumerate(tested):
        above = [j for j, other in enumerate(terms) if kind == 2 and terms[i].key < other.key]
        both = hypothesis([i, *above]), hypothesis(above)
        df[row] = len(both[0]) - len(both[1])
        try:
            with_term, without = (joint_test(fit, x, covariance, "It") for x in both)
            value[row] = max(with_term - without, 0) if df[row] else np.nan
        except NoWaldTest as error:
            warn(f"{terms[i].label} is not tested. {error}")
    labels = [terms[i].label for i in tested]
    heading = f"Analysis of Deviance Table (Type {'I' * kind} tests)\n\nResponse: {fit.response}"
    columns: dict[str, Any] = {"Df": df, "Chisq": value, "Pr(>Chisq)": chi_square(value, df)}
    if name == "F":
        value, p = f_test(value, df, 1, fit.df_residual)
        columns = {"Df": [*df, fit.df_residual], "F": [*value, np.nan], "Pr(>F)": [*p, np.nan]}
        labels.append("Residuals")
    footer = f"Wald tests, with errors from {covariance.label}." if covariance.label else ""
    return Table.of(columns, labels, heading, footer)


def _with_sum_contrasts(fit: Fitted) -> Refits:
    summing = _summing_to_zero(fit)
    if summing is fit.recipe.expansion:
        return Refits.within(fit)
    return Refits(fit, Design(fit.design.source, summing, outputs=fit.family.outputs), recoded=True)


def _summing_to_zero(fit: Fitted) -> Expansion:
    """Dropping a term's columns tests its main effect only if factors within others sum to zero."""
    formula = fit.recipe.formula
    crossed = {
        i for term in formula.parametric if len(term) > 1 or fit.style.tests_intercept for i in term
    }
    return with_contrast(fit, "sum", crossed)
