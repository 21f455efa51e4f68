"""Likelihood-ratio tests of a mixed model's random terms."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rglm.basics.random import random_part
from rglm.errors import ConvergenceWarning, warn
from rglm.formula.editing import with_random, without_term
from rglm.formula.random import RandomTerm
from rglm.formula.syntax import wrap
from rglm.models.fitted import Fitted
from rglm.models.reduced import with_random_terms
from rglm.models.tails import chi_square
from rglm.printing.table import Table
from rglm.progress import progress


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
    rows = [(fit.n_parameters, fit.estimate.deviance)]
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
    written = with_random(formula, [_written_apart(fit, x) for x in formula.random]).text
    heading = "ANOVA-like table for random-effects: Single term deletions\n\nModel:\n"
    return Table.of(columns, ["<none>", *reductions], heading + "\n".join(wrap(written)))


def _reductions(fit: Fitted) -> Iterator[tuple[str, list[str]]]:
    """The label of each row, and the random terms of its model."""
    terms = fit.recipe.formula.random
    for term in terms:
        others = [x.text() for x in terms if x is not term]
        for label, left in (_of_correlated if term.is_correlated else _of_separate)(fit, term):
            yield label, [term.text(left), *others] if left else others


def _of_correlated(fit: Fitted, term: RandomTerm) -> Iterator[tuple[str, str]]:
    """For each slope that no other contains, its label and what stays before the bar."""
    own = term.columns
    if not own.terms:
        yield term.text(), ""
    for key, label in zip(own.keys, own.labels):
        if any(key < other for other in own.keys):
            continue
        left = without_term(own, key)
        # An intercept is within (0 + f | g), but not within (0 + x | g) as lmerTest takes it to be.
        is_within = own.intercept or all(_are_factors(fit, term))
        is_taken = any(x.columns.intercept for x in _beside(fit, term))
        last = "1" if is_within and not is_taken else ""
        yield f"{label} in {term.text()}", left.right_side if left.terms else last


def _of_separate(fit: Fitted, term: RandomTerm) -> Iterator[tuple[str, str]]:
    """The same for a double bar, whose columns are labelled as terms of their own."""
    own, single = term.columns, replace(term, is_correlated=True)
    # Without the intercept or a margin, a factor would be coded by other columns.
    is_recoded = any(_are_factors(fit, term))
    if own.intercept and not (is_recoded and own.terms):
        yield single.text("1"), " + ".join(["0", *own.sources]) * bool(own.terms)
    for key, label, source in zip(own.keys, own.labels, own.sources):
        if not (is_recoded and any(key < other for other in own.keys)):
            left = without_term(own, key)
            shown = term.text() if is_recoded else single.text(f"0 + {source}")
            yield f"{label} in {shown}", left.right_side if left.terms or left.intercept else ""


def _are_factors(fit: Fitted, term: RandomTerm) -> list[bool]:
    """For each variable before the bar."""
    positions = fit.recipe.formula.positions
    return [bool(fit.recipe.variables[positions[x.text]].levels) for x in term.columns.variables]


def _beside(fit: Fitted, term: RandomTerm) -> list[RandomTerm]:
    """The other terms with the same grouping factor."""
    group = {node.text for node in term.group}
    terms = fit.recipe.formula.random
    return [x for x in terms if x is not term and {node.text for node in x.group} == group]


def _written_apart(fit: Fitted, term: RandomTerm) -> str:
    """As lme4 writes a double bar among numbers: a term for each column."""
    if term.is_correlated or any(_are_factors(fit, term)):
        return term.text()
    columns = ["1"] * term.columns.intercept + [f"0 + {x}" for x in term.columns.sources]
    return " + ".join(map(replace(term, is_correlated=True).text, columns))
