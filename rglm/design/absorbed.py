"""Absorbed factors: their L indicator columns Z, and the columns X̃ = X − ZΓ centred within them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.design.basis import Basis
from rglm.design.block import Block
from rglm.design.design import Design, OnBlock
from rglm.design.random import Effects, Grouping
from rglm.design.rows import Rows, Source
from rglm.formula.expansion import Expansion

Codes = Sequence[Array] | Array  # for each factor, each row's level of it


@dataclass(frozen=True)
class Levels:
    """The numbering of the levels of several factors in one vector of length L."""

    sizes: tuple[int, ...]

    @cached_property
    def places(self) -> list[slice]:
        """Where each factor's levels are."""
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *self.sizes]).tolist())]

    @property
    def count(self) -> int:
        return sum(self.sizes)

    def numbered(self, codes: Codes) -> Array:
        """Codes as positions in that vector."""
        return np.array([own + place.start for own, place in zip(codes, self.places)])

    def spread(self, values: Array, codes: Codes) -> Array:
        """Zv: each row's total of its levels' values, which run along the first axis."""
        each = (values[place].take(own, 0, mode="clip") for own, place in zip(codes, self.places))
        total = next(each)
        for more in each:
            total += more
        return total

    def sums(self, values: Array | None, codes: Codes) -> Array:
        """Z′u: each level's total of its rows' values, or for None its number of rows."""
        return np.concatenate([np.bincount(x, values, size) for x, size in zip(codes, self.sizes)])


@dataclass(frozen=True, eq=False)
class Factors:
    """Those of a model. The engine takes the largest first, since it eliminates that one."""

    written: tuple[Grouping, ...]  # in the formula's order

    @cached_property
    def groupings(self) -> list[Grouping]:
        return sorted(self.written, key=lambda grouping: -grouping.count)

    @cached_property
    def levels(self) -> Levels:
        return Levels(tuple(grouping.count for grouping in self.groupings))

    def codes(self, rows: Rows, start: int = 0, stop: int | None = None) -> list[Array]:
        """Those of a run of rows."""
        return [grouping.codes(rows, start, stop) for grouping in self.groupings]

    def of_block(self, block: Block) -> list[Array]:
        return self.codes(block.rows, block.start, block.stop)

    def apart(self, values: Array) -> list[Array]:
        """A vector over all levels as one for each factor, in the formula's order."""
        return [values[self.levels.places[self.groupings.index(x)]] for x in self.written]

    def effects(self, values: Array) -> Effects:
        """The same, for rows to carry in their offset."""
        return Effects(self.written, tuple(own[None] for own in self.apart(values)))


class CentredBlock(Block):
    """Its products are those of X̃, but its η is that of X: centring only moves the effects."""

    def __init__(self, plain: Block, factors: Factors, centres: Array) -> None:
        vars(self).update({name: x for name, x in vars(plain).items() if name != "dense"})
        self.plain, self.factors, self.centres = plain, factors, centres

    @cached_property
    def dense(self) -> Array:  # type: ignore[override]
        centres = self.factors.levels.spread(self.centres, self.factors.of_block(self))
        return self.plain.dense - centres.T

    def predictor(self, beta: Array) -> Array:
        return self.plain.predictor(beta)


class CentredDesign(Design):
    """X̃, for the centres Γ of shape (L, p).

    Where Γ is the weighted regression of X on Z, the slopes are orthogonal to the effects. Then X̃
    alone gives their information and their scores (Frisch and Waugh, 1933; Lovell, 1963).
    """

    is_dense = True

    def __init__(
        self, source: Source, expansion: Expansion, basis: Basis, factors: Factors, centres: Array
    ) -> None:
        super().__init__(source, expansion, basis)
        self.factors, self.centres = factors, centres

    def __reduce__(self) -> tuple[Any, ...]:
        return CentredDesign, (self.source, self.expansion, self.basis, self.factors, self.centres)

    def on(self, source: Source) -> CentredDesign:
        if source is self.source:
            return self
        return CentredDesign(source, self.expansion, self.basis, self.factors, self.centres)

    def _sweep[T](
        self, function: OnBlock[T], collect: Callable[[Iterable[T]], T]
    ) -> Callable[[Rows], T]:
        return super()._sweep(partial(_centred, self.factors, self.centres, function), collect)


def _centred[T](factors: Factors, centres: Array, function: OnBlock[T], block: Block) -> T:
    return function(CentredBlock(block, factors, centres))


def only(source: Source, is_kept: Callable[[Rows], Array]) -> Source:
    """Some of the rows. Per-row results pad the others only if they pad incomplete rows."""
    change = partial(_only, is_kept)
    if isinstance(source, Rows):
        return change(source)
    return source.derive(change, source.reduce(lambda rows: change(rows).count, int.__add__))


def _only(is_kept: Callable[[Rows], Array], rows: Rows) -> Rows:
    kept = rows.where(np.flatnonzero(is_kept(rows)))
    return kept if rows.is_padded else replace(kept, shown=kept.used)
