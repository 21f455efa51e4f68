"""The columns of the model matrix, with R's names and coding, described but not built."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import DataError
from rglm.formula.contrasts import Coding, Contrast, coding
from rglm.formula.terms import MAX_COEFFICIENTS, Formula, part_key

INTERCEPT = "(Intercept)"


class Variable(NamedTuple):
    """What a fit knows of one of its formula's variables."""

    label: str
    levels: tuple[str, ...] = ()  # of a factor
    contrast: Contrast | None = None
    suffixes: tuple[str, ...] = ("",)  # of a numeric variable's columns
    penalties: tuple[tuple[float, ...], ...] = ()  # of a smooth's basis: a weight for each column

    @property
    def reference(self) -> int:
        """The position of a factor's reference level: the first, unless its contrast says."""
        assert self.contrast
        return self.contrast.reference(self.levels)


class Part(NamedTuple):
    """One variable's share in a term."""

    variable: int
    suffixes: tuple[str, ...]
    coding: Coding | None


@dataclass(frozen=True, eq=False)
class Term:
    """Every product of one column from each part. The first part varies fastest."""

    label: str
    parts: tuple[Part, ...]
    key: frozenset[str] = frozenset()
    owner: int = 0  # the number of its linear predictor, where each has terms of its own
    prefix: str = ""  # which that puts before the names of its columns
    copies: tuple[str, ...] = ()  # the thresholds, if each column has a coefficient for each
    curves: tuple[str, ...] = ()  # if it has a penalty: a label for each level of any `by`
    is_random: bool = False  # whether that is the one of random effects

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(part.suffixes) for part in self.parts)

    @cached_property
    def width(self) -> int:
        return math.prod(self.shape) * (len(self.copies) or 1)

    def choices(self) -> Iterator[tuple[int, ...]]:
        """For each column, which column of each part it takes."""
        return (choice[::-1] for choice in product(*map(range, self.shape[::-1])))


class Smooth(NamedTuple):
    """Columns that have smoothing parameters of their own.

    Attributes:
        term: The number of the term that they are in.
        curve: Their place in it, by the level of any factor in `by`.
        penalties: The weight of each penalty on each of them, of shape (m, columns).
    """

    label: str
    term: int
    curve: int
    columns: slice
    penalties: Array
    is_random: bool


@dataclass(frozen=True, eq=False)
class Expansion:
    """The terms of a model. An intercept is the term with no parts, and comes first.

    Where linear predictors have terms of their own, those of each follow those of the last.
    """

    variables: tuple[Variable, ...]
    terms: tuple[Term, ...]
    predictors: int = 1  # how many have terms of their own, or how many thresholds there are
    has_thresholds: bool = False
    absorbs: bool = False  # whether absorbed factors take the place of the intercept

    @property
    def has_constant(self) -> bool:
        """Whether the first linear predictor has an intercept, or what stands in for one."""
        return self.intercept or self.absorbs

    @cached_property
    def intercept(self) -> bool:
        """Whether the first linear predictor has one."""
        return bool(self.terms) and not self.terms[0].parts and not self.terms[0].owner

    @cached_property
    def intercepts(self) -> list[int]:
        """The numbers of the terms that are intercepts."""
        return [i for i, term in enumerate(self.terms) if not term.parts]

    @cached_property
    def owners(self) -> Array:
        """The number of the linear predictor that each column belongs to."""
        return np.array([term.owner for term in self.terms], int)[self.assign]

    @cached_property
    def names(self) -> pd.Index:
        """R's name for each column."""
        labels = [variable.label for variable in self.variables]
        names = []
        for term in self.terms:
            for curve in term.curves:
                names += [f"{curve}.{j + 1}" for j in range(term.width // len(term.curves))]
            for choice in () if term.curves else term.choices():
                pieces = (labels[p.variable] + p.suffixes[j] for p, j in zip(term.parts, choice))
                name = term.prefix + ":".join(pieces) if term.parts else term.label
                names += [f"{x}.{name}" if term.parts else x for x in term.copies] or [name]
        return pd.Index(names, dtype=str)

    @cached_property
    def loadings(self) -> Array:
        """Of shape (K, P): what multiplies each coefficient and its column, in each predictor."""
        if not self.has_thresholds:
            return 1.0 * (self.owners == np.arange(self.predictors)[:, None])
        count = self.predictors
        own = -np.tile(np.eye(count), np.count_nonzero(self.owners) // count)
        return np.hstack([np.ones((count, np.count_nonzero(self.owners == 0))), own])

    @cached_property
    def untied(self) -> Expansion:
        """An ordinal model's plain columns: those that are copied, once each, and then the rest."""
        terms = sorted(self.terms, key=lambda term: -term.owner)
        return Expansion(self.variables, tuple(replace(x, owner=0, copies=()) for x in terms))

    @cached_property
    def assign(self) -> Array:
        """The number of the term that each column belongs to."""
        return np.repeat(np.arange(len(self.terms)), [term.width for term in self.terms])

    @cached_property
    def used(self) -> list[int]:
        """The variables that some term has."""
        return sorted({part.variable for term in self.terms for part in term.parts})

    @cached_property
    def null(self) -> Expansion:
        """Only the intercepts."""
        return self.select(self.intercepts)

    @cached_property
    def smooths(self) -> list[Smooth]:
        """Those of its terms, in order."""
        smooths = []
        for i, term in enumerate(self.terms):
            for k, label in enumerate(term.curves):
                width = term.width // len(term.curves)
                start = int(self.assign.searchsorted(i)) + k * width
                own = np.array(self.variables[term.parts[0].variable].penalties or [[1.0] * width])
                smooths.append(
                    Smooth(label, i, k, slice(start, start + width), own, term.is_random)
                )
        return smooths

    def leading(self, columns: Array) -> Expansion:
        """Only these columns: all that have no penalty, or of each smooth only its first few."""
        terms = []
        for term, count in zip(
            self.terms, np.bincount(self.assign[columns], None, len(self.terms))
        ):
            if term.curves and count:
                first, *others = term.parts
                first = first._replace(suffixes=first.suffixes[: count // len(term.curves)])
                term = Term(term.label, (first, *others), term.key)
            terms += [term] * bool(count)
        return replace(self, terms=tuple(terms))

    def select(self, terms: Iterable[int]) -> Expansion:
        """Some of the terms, coded as they are here."""
        return replace(self, terms=tuple(self.terms[i] for i in terms))


@lru_cache(maxsize=128)
def expand(
    formula: Formula, variables: tuple[Variable, ...], thresholds: tuple[str, ...] = ()
) -> Expansion:
    """Code each term by R's rule, and refuse a model with too many coefficients."""
    if not formula.sides:
        plain = _coded(formula, formula.parametric, variables, 0)
        if formula.absorbed:
            return Expansion(variables, tuple(plain[1:]), absorbs=True)
        return Expansion(variables, _within_limit(plain + _penalised(formula, variables)))
    terms: list[Term] = []
    for k, (part, side) in enumerate(zip(formula.parts, formula.sides)):
        members = [term for term, owner in zip(formula.terms, formula.owners) if owner == k]
        side = replace(side, intercept=True) if thresholds else side  # which stand in for it
        for term in _coded(side, members, variables, sum(term.width for term in terms)):
            label = (
                k >= formula.written and not term.parts and part.alone
            ) or part.prefix + term.label
            copies = thresholds if part.by_threshold else ()
            if term.parts or copies or not thresholds:
                terms.append(
                    Term(label, term.parts, term.key | part_key(k), k, part.prefix, copies)
                )
    count = len(thresholds or formula.sides)
    return Expansion(variables, _within_limit(terms), count, bool(thresholds))


def _within_limit(terms: list[Term]) -> tuple[Term, ...]:
    if sum(term.width for term in terms) > MAX_COEFFICIENTS:
        widest = max(terms, key=lambda term: term.width)
        raise too_wide(widest.label, f"{widest.width:,}")
    return tuple(terms)


def _penalised(formula: Formula, variables: tuple[Variable, ...]) -> list[Term]:
    """The smooths. A factor has a column for each level, but an ordered `by` none for its first."""
    terms, first = [], len(formula.parametric)
    for i, smooth in enumerate(formula.smooths or (), first):
        members = formula.terms[i]
        contrasts = [variables[j].contrast and Contrast("indicators") for j in members]
        if smooth.by and variables[members[-1]].contrast == Contrast("poly"):
            contrasts[-1] = Contrast("treatment")
        parts, label = (
            tuple(map(_part, [variables] * len(members), members, contrasts)),
            formula.labels[i],
        )
        curves = tuple(label + x for x in parts[-1].suffixes) if smooth.by else (label,)
        terms.append(Term(label, parts, formula.keys[i], curves=curves, is_random=smooth.is_random))
    return terms


def expand_within(
    columns: Formula, position: Mapping[str, int], variables: tuple[Variable, ...]
) -> list[Term]:
    """The terms before a random term's bar, given each variable's place in the whole formula."""
    members = [tuple(position[columns.variables[i].text] for i in term) for term in columns.terms]
    return _coded(columns, members, variables, 0)


def _coded(
    formula: Formula,
    products: Sequence[tuple[int, ...]],
    variables: tuple[Variable, ...],
    before: int,
) -> list[Term]:
    """The terms of one linear predictor, which follow so many columns of the others."""
    terms = [Term(INTERCEPT, ())] if formula.intercept else []
    earlier: set[frozenset[int]] = {frozenset()}
    spans_constant, total = formula.intercept, before + len(terms)
    for label, key, members in zip(formula.labels, formula.keys, products):
        contrasts: list[Contrast | None] = []
        for i in members:
            contrast = variables[i].contrast
            if contrast:
                # A factor needs a column per level unless an earlier term covers its margin.
                margin = frozenset(members) - {i}
                covered = margin in earlier or any(margin <= other for other in earlier)
                if not (covered and spans_constant):
                    contrast = Contrast("indicators")
                spans_constant = True
            contrasts.append(contrast)
        width = math.prod(_width(variables[i], c) for i, c in zip(members, contrasts))
        if (total := total + width) > MAX_COEFFICIENTS:
            width, label = max([(width, label), *((term.width, term.label) for term in terms)])
            raise too_wide(label, f"{width:,}")
        terms.append(
            Term(label, tuple(map(_part, [variables] * len(members), members, contrasts)), key)
        )
        earlier.add(frozenset(members))
    return terms


def _width(variable: Variable, contrast: Contrast | None) -> int:
    if contrast is None:
        return len(variable.suffixes)
    return contrast.columns or len(variable.levels) - (contrast.name != "indicators")


def _part(variables: tuple[Variable, ...], i: int, contrast: Contrast | None) -> Part:
    made = contrast and coding(variables[i].label, variables[i].levels, contrast)
    return Part(i, made.suffixes if made else variables[i].suffixes, made or None)


def too_wide(term: str, width: str) -> DataError:
    """The refusal of a model past the limit, which names its widest term."""
    return DataError(
        f"The model has more than {MAX_COEFFICIENTS:,} coefficients, the limit. The term "
        f"{term} alone has {width}: is it an identifier, or numbers stored as text? To allow for "
        "so many levels, absorb the factor after a bar, as in y ~ x | firm + year, or make it a "
        "random effect, (1 | firm)."
    )
