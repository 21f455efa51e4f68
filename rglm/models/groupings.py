"""From a formula's random terms or absorbed factors to groupings, once the data has been seen."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from rglm.arrays import Array, distinct_columns
from rglm.design.random import Grouping
from rglm.design.rows import Rows, Source
from rglm.errors import DataError, FormulaError, listing
from rglm.formula.absorbed import name_of
from rglm.formula.expansion import INTERCEPT, Expansion, Term, Variable, expand_within
from rglm.formula.random import RandomTerm, as_factors
from rglm.formula.terms import Formula

MAX_COLUMNS = 30  # of all random terms together: a cell's work grows with the cube of this


def groupings_of(
    random: Sequence[RandomTerm],
    position: Mapping[str, int],
    variables: tuple[Variable, ...],
    combinations: Mapping[str, Array],
) -> tuple[Grouping, ...]:
    """The factors, from the largest down. Terms with the same group share one."""
    groupings = []
    for terms in _by_group(random):
        expansion, widths = _columns(tuple(terms), tuple(position.items()), variables)
        name, factors = terms[0].name, tuple(position[x.text] for x in terms[0].factors)
        groupings.append(Grouping(name, factors, expansion, widths, combinations.get(name)))
        _check(groupings[-1])
    if (width := sum(x.width for x in groupings)) > MAX_COLUMNS:
        raise FormulaError(
            f"The random terms have {width:,} columns, and may have {MAX_COLUMNS}. For a factor f "
            "with many levels, write (1 | g) + (1 | g:f) in place of (f | g)."
        )
    return tuple(sorted(groupings, key=lambda grouping: -grouping.count))


@lru_cache(maxsize=128)  # as `expand` is, so that the names and the layout are made once
def _columns(
    terms: tuple[RandomTerm, ...],
    position: tuple[tuple[str, int], ...],
    variables: tuple[Variable, ...],
) -> tuple[Expansion, tuple[int, ...]]:
    """Those of one factor's terms, and how many each correlated set has."""
    columns, widths = [], list[int]()
    for term in terms:
        own = expand_within(term.columns, dict(position), variables)
        _refuse_independent_contrasts(term, own, variables)
        columns += own
        width = sum(x.width for x in own)
        widths += [width] if term.is_correlated else [1] * width
    return Expansion(variables, tuple(columns)), tuple(widths)


def absorbed_groupings(
    formula: Formula, variables: tuple[Variable, ...], combinations: Mapping[str, Array]
) -> tuple[Grouping, ...]:
    """The factors after the bar, in their order there."""
    intercept, groupings = Expansion(variables, (Term(INTERCEPT, ()),)), []
    for group in formula.absorbed:
        name, factors = name_of(group), tuple(formula.positions[x.text] for x in as_factors(group))
        groupings.append(Grouping(name, factors, intercept, (1,), combinations.get(name), "_"))
    return tuple(groupings)


def _by_group(random: Sequence[RandomTerm]) -> list[list[RandomTerm]]:
    groups: dict[frozenset[str], list[RandomTerm]] = {}
    for term in random:
        groups.setdefault(frozenset(node.text for node in term.group), []).append(term)
    return list(groups.values())


def _refuse_independent_contrasts(
    term: RandomTerm, own: list[Term], variables: tuple[Variable, ...]
) -> None:
    """Which contrasts are independent would depend on the coding, and lme4 fits another model."""
    parts = () if term.is_correlated else (part for x in own for part in x.parts)
    for part in parts:
        if len(part.suffixes) < len((factor := variables[part.variable]).levels):
            f, g = factor.label, term.name
            raise FormulaError(
                f"In {term.text()}, the model would depend on the reference level of {f}. Write "
                f"({f} | {g}), which is what lme4 fits; (1 | {g}/{f}) for one variance in all its "
                f"levels; (1 | {g}) + (0 + {f} || {g}) for one in each; or give it as numbers."
            )


def _check(grouping: Grouping) -> None:
    names = grouping.expansion.names
    if len(grouping.widths) > 1 and names.has_duplicates:
        raise FormulaError(
            f"{listing(names[names.duplicated()])} varies by {grouping.name} in two terms. A term "
            f"has an intercept unless it says not, as in (0 + x | {grouping.name})."
        )
    if grouping.count < 2:
        raise DataError(
            f"The grouping factor {grouping.name} has only the level {listing(grouping.labels)} in "
            "the rows used, so it shows no variance between levels. Leave its term out."
        )


def occurring_combinations(formula: Formula, source: Source) -> dict[str, Array]:
    """For each group of several factors, the combinations of their codes that the rows have."""

    def occurring(factors: Sequence[int]) -> Array:
        def of_rows(rows: Rows) -> Array:
            return _distinct(np.array([rows.take(rows.values[i]) for i in factors], np.intp))

        return source.reduce(of_rows, lambda a, b: _distinct(np.hstack([a, b])))

    groups = {term.name: term.group for term, *_ in _by_group(formula.random)}
    groups |= {name_of(group): group for group in formula.absorbed}
    return {
        name: occurring([formula.positions[x.text] for x in as_factors(group)])
        for name, group in groups.items()
        if len(group) > 1
    }


def _distinct(codes: Array) -> Array:
    """The distinct columns, in R's order of levels: the first factor varies slowest."""
    distinct = codes[:, distinct_columns(codes)[1]]
    return distinct[:, np.lexsort(distinct[::-1])]
