"""Parts of an additive model that a prediction sets to zero.

Each term concerned is multiplied by one more variable, which is 0 in the rows where it is left out
and 1 elsewhere. The coefficients are unchanged, so errors and averages need no code of their own.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.rows import Rows
from rglm.formula.expansion import Expansion, Part, Term, Variable


@dataclass(frozen=True, eq=False)
class Omissions:
    """What is left out.

    Attributes:
        whole: The fit's terms.
        labels: Those of the terms, and of the single curves, that are zero in every row.
        allows_new_levels: Whether a random effect is zero at a level that the fit never saw.
    """

    whole: Expansion
    labels: frozenset[str]
    allows_new_levels: bool = False

    @cached_property
    def terms(self) -> list[int]:
        """The numbers of those that are left out altogether."""
        return [
            i
            for i, term in enumerate(self.whole.terms)
            if self.labels.issuperset(term.curves or [term.label])
        ]

    @cached_property
    def rest(self) -> Expansion:
        """The other terms."""
        return self.whole.select(i for i in range(len(self.whole.terms)) if i not in self.terms)

    @cached_property
    def open_factors(self) -> list[int]:
        """The variables that may have new levels: the factors that only random effects use."""
        only_random = set(self.rest.used) - set(without_random(self.rest).used)
        factors = sorted(i for i in only_random if self.whole.variables[i].levels)
        return factors if self.allows_new_levels else []

    @cached_property
    def _switched(self) -> list[int]:
        """The numbers of the terms that are zero in any row."""
        return [
            i
            for i, term in enumerate(self.whole.terms)
            if i in self.terms or self.labels.intersection(term.curves) or self._open_in(term)
        ]

    def _open_in(self, term: Term) -> list[int]:
        return [part.variable for part in term.parts if part.variable in self.open_factors]

    @cached_property
    def _unswitched(self) -> Expansion:
        """The terms, reading a copy of each open factor in which new levels are the first."""
        variables = self.whole.variables
        copy = {i: len(variables) + j for j, i in enumerate(self.open_factors)}

        def moved(part: Part) -> Part:
            return part._replace(variable=copy.get(part.variable, part.variable))

        terms = (replace(term, parts=tuple(map(moved, term.parts))) for term in self.whole.terms)
        return Expansion((*variables, *(variables[i] for i in copy)), tuple(terms))

    @cached_property
    def expansion(self) -> Expansion:
        """The terms with their switches."""
        variables, terms = list(self._unswitched.variables), list(self._unswitched.terms)
        for i in self._switched:
            switch = Part(len(variables), ("",), None)
            terms[i] = replace(terms[i], parts=(*terms[i].parts, switch))
            variables.append(Variable(f"has {terms[i].label}"))
        return Expansion(tuple(variables), tuple(terms))

    def applied(self, rows: Rows) -> Rows:
        """The rows with every variable of that expansion."""
        assert rows.data
        size, values = len(rows.data.index), list(rows.values[: len(self.whole.variables)])
        for i in self.whole.select(self.terms).used:
            if values[i] is None:
                values[i] = _placeholder(self.whole.variables[i], size)
        copies = [np.maximum(values[i], 0) for i in self.open_factors]
        switches = [self._switch(i, values, size) for i in self._switched]
        return replace(rows, values=(*values, *copies, *switches))

    def _switch(self, number: int, values: list[Array], size: int) -> Array:
        term, is_on = self.whole.terms[number], np.full(size, number not in self.terms)
        for i in self._open_in(term):
            is_on &= values[i] >= 0
        if number not in self.terms and self.labels.intersection(term.curves):
            by = term.parts[-1]
            assert by.coding and by.coding.indicated is not None
            levels = by.coding.indicated[[curve in self.labels for curve in term.curves]]
            is_on &= ~np.isin(values[by.variable], levels)
        return is_on.astype(float)

    def variance_of_new_levels(self, block: Block, spreads: Array) -> Array:
        """What their unknown effects add in each row, of shape (m, n).

        Each of the m rows of `spreads` has a standard deviation, or zero, for every coefficient.
        """
        total = np.zeros((len(spreads), block.size))
        for i, term in enumerate(self.whole.terms):
            if i not in self.terms and (factors := self._open_in(term)):
                is_new = np.any([block.take(block.rows.values[j]) < 0 for j in factors], axis=0)
                own = Design(block.rows, self._unswitched.select([i])).beside(block)
                is_kept = [curve not in self.labels for curve in term.curves]
                is_kept = np.repeat(is_kept, term.width // len(term.curves)).tolist()
                total += is_new * own.times(spreads[:, self.whole.assign == i] * is_kept) ** 2
        return total


def without_random(expansion: Expansion) -> Expansion:
    """The terms that are not random effects."""
    return expansion.select(i for i, term in enumerate(expansion.terms) if not term.is_random)


def _placeholder(variable: Variable, size: int) -> Array:
    if variable.levels:
        return np.zeros(size, np.int8)
    return np.zeros(size if len(variable.suffixes) == 1 else (len(variable.suffixes), size))
