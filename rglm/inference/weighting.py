"""Which cells a marginal mean averages over, and with what weights.

The answer is a list of tables over different predictors, whose weights multiply. With equal weights
and no nesting each predictor has its own, so that the whole grid need never be built.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import permutations
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from rglm.design.rows import Rows
from rglm.errors import GLMError, choice, listing
from rglm.formula.labels import label
from rglm.formula.values import Factor, numeric
from rglm.inference.cells import Cells
from rglm.inference.predictors import Predictor, names_in
from rglm.models.fitted import Fitted

Scheme = Literal["equal", "proportional", "outer", "cells", "flat"]
FEW_CELLS = 1000  # which usually show that two factors are crossed


@dataclass(frozen=True, eq=False)
class Weighting:
    """What the data shows of the combinations of a fit's factors.

    Attributes:
        values: Those of each predictor in the grid.
        seeks_nesting: Whether to look for factors that lie within others.
    """

    fit: Fitted
    predictors: Mapping[str, Predictor]
    values: Mapping[str, list[Any]]
    seeks_nesting: bool

    @cached_property
    def parents(self) -> dict[str, list[str]]:
        """For each nested factor, all that it lies within. Outer factors come first."""
        factors = [x for x in self._counted if self.predictors[x].is_factor or self._is_binary(x)]
        formula, kept = self.fit.recipe.formula, self.fit.parameters.kept
        terms = [
            set(names_in(self.fit, [formula.variables[part.variable] for part in term.parts]))
            for term in self.fit.recipe.fixed.terms
        ]
        is_full_rank = len(kept) == len(self.fit.parameters.names)
        # With its own term beside another's, a nested factor would leave an aliased column.
        if not self.seeks_nesting or (is_full_rank and all({x} in terms for x in factors)):
            return {}
        pairs = [(a, b) for a, b in permutations(factors, 2) if self._lies_within(a, b)]
        for a, b in permutations(factors, 2):
            with_a, with_b = ([term for term in terms if x in term] for x in (a, b))
            is_written_within = with_a and all(b in x for x in with_a) and with_a != with_b  # b/a
            if is_written_within and (b, a) not in pairs:
                pairs.append((a, b))
        parents = {a: {b for x, b in pairs if x == a} for a in factors}
        for a, b in permutations(factors, 2):
            parents[b] |= parents[a] - {b} if a in parents[b] else set()
        order = sorted((x for x in factors if parents[x]), key=lambda x: len(parents[x]))
        return {a: [b for b in factors if b in parents[a]] for a in order}

    def shown(self, specs: list[str]) -> Cells:
        """The cells of some predictors that have means. The first varies fastest."""
        margins = (table.margin(specs) for table in self._equal if table.codes.keys() & specs)
        return Cells.crossed(margins).margin(specs)

    def tables(self, specs: list[str], weights: Any) -> list[Cells]:
        """Tables whose weights sum to one in each cell of `specs`."""
        if not isinstance(weights, str):
            tables = self._given(specs, weights)
        elif choice("weights", weights, get_args(Scheme)) == "equal" or not self._counted:
            tables = self._equal
        else:
            tables = self._observed(specs, weights)
        return [table.given(specs) for table in tables]

    def _observed(self, specs: list[str], scheme: str) -> list[Cells]:
        """Weights from the data's counts. What they do not cover keeps equal ones."""
        counts = self._counts
        counted = [table for table in self._equal if table.codes.keys() <= counts.codes.keys()]
        tables = [table for table in self._equal if table not in counted]
        if scheme in ("cells", "flat"):
            return [*tables, counts if scheme == "cells" else counts.unweighted()]
        together: list[str] = []
        for table in counted:
            if table.codes.keys() <= set(specs):
                tables.append(table)
            elif scheme == "outer" or table.codes.keys() & specs:
                tables.append(counts.margin(list(table.codes)))
            else:
                together += table.codes
        return [*tables, counts.margin(together)]

    def _given(self, specs: list[str], weights: Any) -> list[Cells]:
        """The user's own, for the cells that are averaged over."""
        averaged = [x for x in self.values if x not in specs and len(self.values[x]) > 1]
        count = math.prod(len(self.values[x]) for x in averaged)
        if isinstance(weights, Mapping | pd.Series):
            labels = (
                self.predictors[averaged[0]].labels(self.values[averaged[0]]) if averaged else []
            )
            given = {label(key): x for key, x in weights.items()}
            if len(averaged) != 1 or set(given) != set(labels):
                raise GLMError("Labelled weights need one factor to average over, and its levels.")
            weights = [given[x] for x in labels]
        numbers = np.asarray(weights)
        if self.parents:
            raise GLMError("Numbers as weights do not suit nested factors. Give nesting=False.")
        is_valid = numbers.shape == (count,) and numbers.dtype.kind in "fiu"
        if not (is_valid and np.isfinite(numbers).all() and numbers.min() >= 0 < numbers.max()):
            raise GLMError(
                f"weights must be one of {listing(get_args(Scheme))}, or {count} numbers, none "
                f"negative: one for each combination of {listing(averaged)}, the first fastest."
            )
        cells = Cells.crossed(Cells.of(x, len(self.values[x])) for x in averaged)
        others = [table for table in self._equal if not table.codes.keys() & averaged]
        return [*others, replace(cells, weights=numbers.astype(float))]

    @cached_property
    def _nests(self) -> list[set[str]]:
        """The sets of factors that nesting ties together."""
        nests: list[set[str]] = []
        for child, parents in self.parents.items():
            own = {child, *parents}
            nests = [x for x in nests if not x & own] + [own.union(*(x for x in nests if x & own))]
        return nests

    @cached_property
    def _equal(self) -> list[Cells]:
        """Equal weights for the levels of each factor, within those of any that it lies in."""
        alone = {name: Cells.of(name, len(values)) for name, values in self.values.items()}
        tables = [x for name, x in alone.items() if not any(name in nest for nest in self._nests)]
        for nest in self._nests:
            table = Cells.crossed(x for name, x in alone.items() if name in nest - {*self.parents})
            for child in (x for x in self.parents if x in nest):
                parents = self.parents[child]
                table = table.joined(
                    self._counts.margin([*parents, child]).unweighted().given(parents)
                )
            tables.append(table)
        return tables

    @cached_property
    def _counted(self) -> list[str]:
        """The predictors whose values in the grid are among those that the data lists."""
        return [
            x
            for x, own in self.values.items()
            if set(own) <= set(self.predictors[x].values) and not self.predictors[x].bands
        ]

    def _is_binary(self, name: str) -> bool:
        return len(self.predictors[name].values) == 2

    @cached_property
    def _all_counts(self) -> Cells:
        """The total prior weight in each combination that occurs, coded by the data's values."""
        names = self._counted
        of_part = partial(_count, [self.predictors[name] for name in names])
        return self.fit.design.source.reduce(of_part, lambda a, b: a.appended(b).margin(names))

    @cached_property
    def _counts(self) -> Cells:
        """The same for the grid's values."""
        codes = {}
        for name, own in self._all_counts.codes.items():
            position = {value: i for i, value in enumerate(self.values[name])}
            codes[name] = np.array([position.get(x, -1) for x in self.predictors[name].values])[own]
        inside = np.flatnonzero(np.min(list(codes.values()), axis=0) >= 0)
        if not inside.size:
            raise GLMError("No row of the data has the combination of levels that at= gives.")
        return replace(self._all_counts, codes=codes).take(inside)

    def _lies_within(self, inner: str, outer: str) -> bool:
        """Whether each level of one factor occurs with only one level of a coarser one."""
        if len(self.predictors[inner].values) <= len(self.predictors[outer].values):
            return False
        counts = self._all_counts
        few = counts.take(np.arange(0, len(counts), 1 + len(counts) // FEW_CELLS))
        return all(len(x.margin([inner, outer])) == len(x.margin([inner])) for x in (few, counts))


def _count(predictors: list[Predictor], rows: Rows) -> Cells:
    codes, known = {}, np.ones(rows.count, bool)
    for predictor in predictors:
        column, values = predictor.observed(rows), predictor.values
        if isinstance(column, Factor):
            own = rows.take(column.recode(tuple(values)).codes)
        else:
            own = np.searchsorted(values, rows.take(numeric(column)))
        codes[predictor.name] = own
        known &= (own >= 0) & (own < len(values))
    weights = np.ones(rows.count) if rows.weights is None else rows.take(rows.weights)
    return Cells(codes, weights).take(np.flatnonzero(known)).margin(list(codes))
