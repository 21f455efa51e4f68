"""The same model under other contrasts, without fitting it again."""

from collections.abc import Collection
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import sparse

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.design.rows import Rows
from rglm.formula.contrasts import Contrast
from rglm.formula.expansion import Expansion, Variable
from rglm.models.fitted import Fitted

ROUNDING = 1e-10  # in an entry of a recoding, which is a ratio of contrasts


def with_contrast(fit: Fitted, name: str, factors: Collection[int]) -> Expansion:
    """The fit's terms with some factors coded otherwise. One that lacks columns stays as it is."""
    recipe = fit.recipe
    nominal = {p.variable for term in recipe.expansion.terms if term.copies for p in term.parts}
    factors = set(factors) - nominal
    variables = tuple(
        v._replace(contrast=Contrast(name)) if i in factors and v.contrast and _is_full(v) else v
        for i, v in enumerate(recipe.variables)
    )
    if variables == recipe.variables:
        return recipe.expansion
    new = recipe.expanded(variables)
    # Which levels have a curve is a part of the model, and no matter of coding.
    terms = (old if old.curves else x for old, x in zip(recipe.expansion.terms, new.terms))
    return replace(new, terms=tuple(terms))


def _is_full(variable: Variable) -> bool:
    """Whether a contrast has all the columns that its levels allow."""
    contrast, full = variable.contrast, len(variable.levels) - 1
    assert contrast
    return (contrast.columns or len(contrast.suffixes) or full) >= full


def recoding(old: Expansion, new: Expansion) -> sparse.csr_array:
    """The matrix that turns the coefficients of one coding into those of the other."""
    result = sparse.eye_array(len(old.assign), format="lil")
    changed = {i for i, (a, b) in enumerate(zip(old.variables, new.variables)) if a != b}
    for k in range(old.predictors):
        own = {
            j: {p.variable for p in x.parts}
            for j, x in enumerate(old.terms)
            if x.owner == k and not x.curves
        }
        moved = [term for term in own.values() if term & changed]
        if not moved:
            continue
        # A term's columns mix with those of its margins, or else of whatever stands in for them.
        margins = [j for j, term in own.items() if any(term <= other for other in moved)]
        for terms in (margins, list(own)):
            before, after = _on_cells(old.select(terms), new.select(terms))
            if old.has_thresholds or old.absorbs:  # which take up any constant
                before, after = before - before.mean(axis=0), after - after.mean(axis=0)
            part = np.linalg.lstsq(after, before)[0]
            if np.allclose(after @ part, before):
                break
        columns = np.flatnonzero(np.isin(old.assign, terms))
        whole = np.rint(part)
        result[np.ix_(columns, columns)] = np.where(np.abs(part - whole) < ROUNDING, whole, part)
    return result.tocsr()


def _on_cells(old: Expansion, new: Expansion) -> list[Array]:
    """Both model matrices, on each term's cells. What holds there holds on any rows."""
    cells: list[dict[int, int]] = [{}]
    for term in old.terms:
        own = [part.variable for part in term.parts]
        sizes = [len(old.variables[i].levels or old.variables[i].suffixes) for i in own]
        cells += [dict(zip(own, cell)) for cell in product(*map(range, sizes))]
    values = []
    for i, variable in enumerate(old.variables):
        codes = np.array([cell.get(i, -1) for cell in cells])
        units = np.equal.outer(np.arange(len(variable.suffixes)), codes).astype(float)
        values.append(np.maximum(codes, 0) if variable.levels else units)
    rows = Rows(None, len(cells), tuple(values))
    return [Design(rows, x).array(lambda block: block.matrix()).T for x in (old, new)]
