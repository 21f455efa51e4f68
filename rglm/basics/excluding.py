"""Reads `exclude`, `re_form` and `allow_new_levels` for an additive model."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from rglm.design.design import Design
from rglm.design.rows import NoRows, Source
from rglm.errors import FormulaError, GLMError, listing, suggestion
from rglm.formula.reading import read_formula
from rglm.models.fitted import Fitted
from rglm.models.omissions import Omissions

Labels = str | Iterable[str] | None

# The measures that say what is estimable, which leaving out a term does not change.
UNCHANGED = ("infinite", "drift", "heading", "column_spreads")


def excluding[M: Fitted](
    fit: M, exclude: Labels = None, re_form: str | None = None, allow_new_levels: bool = False
) -> M:
    """A fit to predict from, in whose rows some terms are zero. Take covariances from the other."""
    labels = _named(fit, exclude) | random_left_out(fit, re_form)
    if not (labels or allow_new_levels):
        return fit
    omissions = Omissions(fit.recipe.expansion, frozenset(labels), allow_new_levels)

    def switched(rows: Source) -> Source:
        return rows if isinstance(rows, NoRows) else rows.derive(omissions.applied)

    design = Design(switched(fit.design.source), omissions.expansion, fit.design.basis)
    reduced = replace(
        fit,
        recipe=replace(fit.recipe, omissions=omissions),
        estimate=replace(fit.estimate, design=design),
        rows=switched(fit.rows),
    )
    reduced.measures.remember(vars(fit.measures) | {x: getattr(fit.measures, x) for x in UNCHANGED})
    return reduced


def _named(fit: Fitted, exclude: Any) -> set[str]:
    """The label of a smooth with a factor in `by` stands for all its curves."""
    if exclude is None:
        return set()
    terms = [term for term in fit.recipe.expansion.terms if term.parts]
    meanings = {term.label: term.curves or (term.label,) for term in terms}
    meanings |= {x: (x,) for term in terms for x in term.curves}
    bare = {"".join(label.split()): own for label, own in meanings.items()}
    is_several = isinstance(exclude, Iterable) and not isinstance(exclude, str)
    labels: set[str] = set()
    for name in exclude if is_several else [exclude]:
        if not (own := meanings.get(str(name)) or bare.get("".join(str(name).split()))):
            raise GLMError(
                f"There is no term {name!r} to exclude.{suggestion(name, meanings)} "
                f"The fit has {listing(meanings)}."
            )
        labels.update(own)
    return labels


def random_left_out(fit: Fitted, re_form: str | None) -> set[str]:
    """The labels of the random effects that `re_form` does not name."""
    if re_form is None:
        return set()
    random = [term for term in fit.recipe.expansion.terms if term.is_random]
    wanted = read_formula(right_side(re_form), is_additive=True)
    sources = [x.source for x in fit.recipe.formula.smooths or () if x.is_random]
    is_random = not wanted.parametric and all(x.is_random for x in wanted.smooths or ())
    if not (is_random and set(wanted.labels) <= {term.label for term in random}):
        raise FormulaError(
            f're_form must be "~0", or some of the fit\'s random terms: {" + ".join(sources)}.'
        )
    return {x for term in random if term.label not in wanted.labels for x in term.curves}


def right_side(re_form: Any) -> str:
    """That argument as a formula with no response."""
    if not isinstance(re_form, str):
        raise GLMError(f're_form must be text, such as "~0" for R\'s NA, not {re_form!r}.')
    return "~0" if re_form.strip() == "NA" else "~" + re_form.rpartition("~")[2]
