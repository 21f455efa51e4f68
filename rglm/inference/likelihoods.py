"""Likelihood-ratio tests between mixed models, and of their random terms."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rglm.basics.accessors import BIC, names_of
from rglm.basics.random import random_part
from rglm.errors import ConvergenceWarning, GLMError, warn
from rglm.formula.syntax import wrap
from rglm.inference.nested import refuse_different_responses
from rglm.models.fitted import Fitted
from rglm.models.reduced import least_deviance, with_random_terms
from rglm.models.tails import chi_square, chosen_test, differences
from rglm.printing.table import Table
from rglm.progress import progress

ON_BOUNDARY = (
    "A variance of zero is on a boundary, so a test of one is conservative, by up to a half."
)
ROUNDING = 1e-6  # in −2ℓ


def likelihood_test(test: Any, default: str) -> Any:
    """The name of a test between mixed models, which have no residual sum of squares for F."""
    name = chosen_test(test, default, ("Chisq", "LRT", "LR", "none"))
    return "Chisq" if name == "LR" else name


def compare_likelihoods(fits: Sequence[Fitted], test: Any) -> Table:
    """lme4's table: the fits by their numbers of parameters, each tested against the last."""
    name = likelihood_test(test, "Chisq")
    if not all(isinstance(fit, Fitted) for fit in fits):
        raise GLMError('anova compares fitted models. Give a test by name: test="Chisq".')
    refuse_different_responses(fits)
    for fit in fits:
        if not fit.family.has_likelihood or fit.call.penalty:
            raise GLMError(f"The fit of {fit.formula} does not maximise a likelihood.")
    if len({(fit.family.discrete, fit.family.link.name) for fit in fits}) > 1:
        families = " and ".join(dict.fromkeys(repr(fit.call.family) for fit in fits))
        raise GLMError(f"Fits of {families} are not nested. Use AIC().")
    if len({fit.call.n_agq for fit in fits if fit.mixed}) > 1:
        raise GLMError("The fits differ in n_agq, so their likelihoods are not comparable.")

    named = sorted(zip(names_of(fits), fits), key=lambda pair: pair[1].n_parameters)
    refits = [fit.by_maximum_likelihood() for _, fit in named]
    sizes = np.array([fit.n_parameters for fit in refits])
    deviances = np.array([least_deviance(fit.estimate) for fit in refits])
    penalties = np.array([BIC(fit) + 2 * fit.measures.log_likelihood for fit in refits])
    change, df = np.maximum(differences(deviances), 0), -differences(sizes)
    columns = {"npar": sizes, "AIC": deviances + 2 * sizes, "BIC": deviances + penalties}
    columns |= {"logLik": -deviances / 2, "-2*log(L)": deviances, "Chisq": change, "Df": df}
    if name != "none":
        columns["Pr(>Chisq)"] = chi_square(change, df)
    listed = (f"{name}: " + "\n".join(wrap(fit.formula)) for name, fit in named)
    heading = "\n".join([f"Data: {fits[0].call.names.get('data', 'data')}", "Models:", *listed])
    notes = ["The fits by REML were refitted by ML."] * any(fit.call.reml for fit in fits)
    notes += [ON_BOUNDARY] * (len({fit.mixed.count if fit.mixed else 0 for fit in fits}) > 1)
    if (differences(deviances)[df > 0] < -ROUNDING * (1 + abs(deviances[0]))).any():
        notes.append("A larger model has the lower likelihood, so these are not nested: use AIC.")
    return Table.of(columns, [name for name, _ in named], heading, "\n".join(notes))


def ranova(fit: Fitted) -> Table:
    """Test each random slope, or term with none, by leaving it out. R: `lmerTest::ranova`.

    It takes any mixed model, and compares the fit's own criterion: REML, or the likelihood. A
    variance of zero is on a boundary, so the p-values are too large, by up to a factor of two.

    Examples:
        >>> table = ranova(lmer("Reaction ~ Days + (Days | Subject)", sleepstudy))
        >>> table["LRT"].round(2).to_dict()
        {'<none>': nan, 'Days in (Days | Subject)': 42.84}
    """
    random_part(fit, "ranova")
    fit.require_rows()
    formula, reductions = fit.recipe.formula, dict(_reductions(fit))
    rows = [(fit.n_parameters, fit.deviance)]
    with fit.data.unedited():
        for label, terms in progress("ranova", list(reductions.items()), "fit"):
            count, deviance, converged = with_random_terms(fit, terms)
            rows.append((count, deviance))
            if not converged:
                warn(f"The refit without {label} did not converge.", ConvergenceWarning)
    sizes, deviances = np.array(rows).T
    blank = np.append(math.nan, np.zeros(len(reductions)))
    change, df = np.maximum(deviances - deviances[0], 0) + blank, sizes[0] - sizes + blank
    columns = {"npar": sizes, "logLik": -deviances / 2, "AIC": deviances + 2 * sizes}
    columns |= {"LRT": change, "Df": df, "Pr(>Chisq)": chi_square(change, df)}
    written = formula.with_random([text for text, _ in _terms(fit)]).text
    heading = "ANOVA-like table for random-effects: Single term deletions\n\nModel:\n"
    return Table.of(columns, ["<none>", *reductions], heading + "\n".join(wrap(written)))


def _terms(fit: Fitted) -> list[tuple[str, list[tuple[str, str]]]]:
    """Each random term, with each label of a row that tests it and what then takes its place."""
    terms = []
    for term in fit.recipe.formula.random:
        own = term.columns
        if term.is_correlated:
            slopes = [key for key in own.keys if not any(key < other for other in own.keys)]
            rest = [own.minus(key) for key in slopes]
            changes = [
                (
                    f"{own.labels[own.keys.index(key)]} in {term.text()}",
                    term.text(left.right_side if left.terms else "1"),
                )
                for key, left in zip(slopes, rest)
            ]
            terms.append((term.text(), changes or [(term.text(), "")]))
            continue
        if own.intercept:
            intercept = replace(term, is_correlated=True).text("1")
            terms.append((intercept, [(intercept, "")]))
        for label, source in zip(own.labels, own.sources):
            text = term.text(f"0 + {source}").replace("||", "|")
            terms.append((text, [(f"{label} in {text}", "")]))
    return terms


def _reductions(fit: Fitted) -> Iterator[tuple[str, list[str]]]:
    terms = _terms(fit)
    for i, (_, changes) in enumerate(terms):
        for label, left in changes:
            yield (
                label,
                list(filter(None, [left, *(x for j, (x, _) in enumerate(terms) if j != i)])),
            )
