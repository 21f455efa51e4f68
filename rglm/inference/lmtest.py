"""Likelihood-ratio and Wald tests of each fit against the one before it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from rglm.arrays import Array
from rglm.errors import GLMError, listing, suggestion
from rglm.formula.absorbed import name_of
from rglm.formula.editing import updated, without_term
from rglm.inference.likelihoods import notes_on_mixed, notes_on_theta, refuse_different_nodes
from rglm.inference.nested import listing_models, noting_covariance, refuse_different_responses
from rglm.inference.predictors import listed
from rglm.inference.satterthwaite import BY_SATTERTHWAITE, error_df
from rglm.inference.wald import estimable_part, joint_test, of_columns
from rglm.models.fitted import Fitted
from rglm.models.reduced import least_deviance
from rglm.models.tails import chi_square, chosen_test, differences, f_test
from rglm.models.vcov_argument import VcovArgument, errors_note
from rglm.printing.table import Table

type Other = Fitted | str | Sequence[str]


def lrtest(fit: Fitted, *others: Other) -> Table:
    """Likelihood-ratio tests of nested fits, whose families may differ. R: `lmtest::lrtest`.

    Each of `others` is a fit, a formula for `update`, or the terms to drop from the fit before it.
    With none, the fit is compared with its intercept and any random terms. Fits by REML are
    refitted by ML.

    Examples:
        >>> fit = glm("breaks ~ wool * tension", warpbreaks, Poisson())
        >>> round(float(lrtest(fit, "wool:tension")["Chisq"].iloc[1]), 3)
        28.087
    """
    for x in (fit, *others):
        if isinstance(x, Fitted):
            x.require_no_smoothing("lrtest", "Compare the fits with anova, or AIC.")
    given = _fits(fit, others)
    refuse_different_nodes(given)
    fits = [x.by_maximum_likelihood() for x in given]
    for x in fits:
        if not x.family.has_likelihood:
            raise GLMError(f"The {x.family.name} family has no likelihood. See anova or waldtest.")
        if x.call.penalty:
            raise GLMError(
                f"A {x.call.penalty.name} fit does not maximise its likelihood. See anova."
            )
    if len({x.family.discrete for x in fits}) > 1:
        raise GLMError("A density cannot be compared with the probability of a discrete response.")
    sizes, values = np.array([(x.n_parameters, x.measures.log_likelihood) for x in fits]).T
    if any(x.mixed for x in fits):
        values = np.array([-least_deviance(x.estimate) / 2 for x in fits])
    df, change = -differences(sizes), -2 * differences(values)
    if (worse := np.flatnonzero(np.sign(df) * change < -1e-6 * (1 + np.abs(values)))).size:
        raise GLMError(
            f"Of models {worse[0]} and {worse[0] + 1}, the one with more parameters has the lower "
            "likelihood, so they are not nested. Use AIC()."
        )
    columns = {"#Df": sizes, "LogLik": values, "Df": df, "Chisq": np.abs(change)}
    columns["Pr(>Chisq)"] = chi_square(np.abs(change), np.abs(df))
    table = noting_covariance(listing_models(columns, "Likelihood ratio test", fits), fits)
    table.footer += "".join("\n" + note for note in notes_on_theta(fits) + notes_on_mixed(given))
    return table


def waldtest(
    fit: Fitted,
    *others: Other,
    vcov: VcovArgument = None,
    test: Literal["F", "Chisq"] | None = None,
) -> Table:
    """Wald tests of nested fits, under any covariance. R: `lmtest::waldtest`.

    `others` are as in `lrtest`. Each test uses the larger fit of its pair, and that fit's `vcov`.
    As in R the default `test` is "F", but for a multinomial or mixed fit "Chisq". For an `lmer`,
    "F" has Satterthwaite's degrees of freedom. Fits by `gam` may differ only in parametric terms.

    Examples:
        >>> fit = lm("breaks ~ wool + tension", warpbreaks)
        >>> round(float(waldtest(fit, vcov="HC3")["F"].iloc[1]), 3)
        4.664
    """
    fits = _fits(fit, others)
    name = chosen_test(test, "F" if fit.has_leverages else "Chisq", ("F", "Chisq"))
    if len(fits) > 2 and not isinstance(vcov, str | None):
        raise GLMError('A matrix is the covariance of one fit. For several, name it, as in "HC3".')
    rows, notes, denominators = [(np.nan,) * 3], [], [np.nan]
    for first, second in pairwise(fits):
        small, large = sorted((first, second), key=lambda x: len(x.parameters.names))
        weights, covariance = _restriction(small, large), large.covariance(vcov)
        df = len(weights)
        value = joint_test(large, weights, covariance, "The test") if df else np.nan
        if name == "F":
            denominators.append(error_df(large, weights, covariance))
            value, p = map(float, f_test(value, df, 1, denominators[-1]))
        else:
            p = float(chi_square(value, df))
        rows.append((df if large is second else -df, value, p))
        notes.append(errors_note(covariance))
    columns: dict[str, Any] = {"Res.Df": [x.df_residual for x in fits]}
    if fit.mixed and name == "F":
        columns, notes = {"DenDF": denominators}, [BY_SATTERTHWAITE]
    table = listing_models(
        columns | dict(zip(("Df", name, f"Pr(>{name})"), zip(*rows))), "Wald test", fits
    )
    table.footer = "\n".join(filter(None, dict.fromkeys(notes)))
    return table


def _fits(fit: Fitted, others: Sequence[Other]) -> list[Fitted]:
    fits = [fit]
    for other in others or [fit.recipe.formula.labels]:
        fits.append(other if isinstance(other, Fitted) else _changed(fits[-1], other))
    refuse_different_responses(fits)
    return fits


def _changed(fit: Fitted, change: str | Sequence[str]) -> Fitted:
    old = new = fit.recipe.formula
    if isinstance(change, str) and "~" in change:
        new = updated(old, change)
    else:
        for term in listed(change):
            if term not in old.labels:
                raise GLMError(
                    f"There is no term {term!r}.{suggestion(term, old.labels)} "
                    f"The fit has {listing(old.labels)}."
                )
            new = without_term(new, old.keys[old.labels.index(term)])
    # A variable that a formula mentions only to remove it still keeps its incomplete rows out.
    gone = {x.text for x in old.variables} - {x.text for x in new.variables} if fit.dropped else ()
    fit.require_rows()
    terms, *factors = new.text.rpartition(" | ") if new.absorbed else [new.text]
    text = "".join([terms, *(f" - ({x})" for x in sorted(gone)), *factors])
    return fit.from_call(
        replace(fit.call, formula=text, options=fit.call.options | {"start": None})
    )


def _random_terms(fit: Fitted) -> set[tuple[frozenset[str], frozenset[str]]]:
    """Each correlated set's factors and columns, however the formula writes them."""
    sets = fit.mixed.sets if fit.mixed else []
    return {(frozenset(x.factor.split(":")), frozenset(x.names)) for x in sets}


def _smooths(fit: Fitted) -> set[frozenset[str]]:
    return {term.key for term in fit.recipe.expansion.terms if term.curves}


def _restriction(small: Fitted, large: Fitted) -> Array:
    """What the smaller fit holds at zero in the larger."""
    if _random_terms(small) != _random_terms(large):
        raise GLMError(
            f"{small.formula} and {large.formula} differ in their random terms, which have no "
            "Wald test. See anova, or ranova."
        )
    if _smooths(small) != _smooths(large):
        raise GLMError(
            f"{small.formula} and {large.formula} differ in their smooths, whose penalty this test "
            "does not allow for. anova(fit) has a test for each smooth."
        )
    names, variables = large.recipe.expansion.names, {x.label: x for x in large.recipe.variables}
    own = [small.recipe.variables[i] for i in small.recipe.expansion.used]
    offsets = [{node.text for node in x.recipe.request.offsets} for x in (small, large)]
    absorbed = [{name_of(group) for group in x.recipe.formula.absorbed} for x in (small, large)]
    is_nested = (
        small.recipe.expansion.names.isin(names).all()
        and all(variables.get(x.label) == x for x in own)
        and offsets[0] == offsets[1]
        and absorbed[0] == absorbed[1]
        and repr(small.call.family) == repr(large.call.family)
    )
    if not is_nested:
        raise GLMError(
            f"{small.formula} is not {large.formula} with some terms left out, under the same "
            "family, coding, offset and absorbed factors. See linear_hypothesis, or anova."
        )
    return estimable_part(large, of_columns(~names.isin(small.recipe.expansion.names)))
