"""What a fit finds of its absorbed factors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rglm.arrays import Array
from rglm.design.absorbed import Factors
from rglm.design.random import Effects
from rglm.design.rows import Rows


@dataclass(frozen=True, eq=False)
class Absorbed:
    """The effects of L levels.

    Attributes:
        factors: The factors, which number the levels.
        values: α, of shape (L,). It is NaN for a level whose rows were all dropped.
        rank: That of their indicator columns, in the rows kept.
        dropped: The number of rows whose groups are fitted perfectly.
        separated: That of further rows which the predictors fit perfectly.
        separating: The positions of the columns that became aliased without those.
        open_slopes: With `open_effects`, a random direction in which the data leave the estimates
            open. A new row's η is estimable if that moves it by less than 1. Of shape (P,).
        open_effects: Of shape (L,). Both are None if every row's is.
        filters: Each says which rows to keep, of those that the last one kept.
    """

    factors: Factors
    values: Array
    rank: int
    dropped: int = 0
    separated: int = 0
    separating: tuple[int, ...] = ()
    open_slopes: Array | None = None
    open_effects: Array | None = None
    filters: tuple[Callable[[Rows], Array], ...] = ()

    @property
    def effects(self) -> Effects:
        """As rows carry them."""
        return self.factors.effects(self.values)

    @property
    def all_dropped(self) -> int:
        return self.dropped + self.separated

    @property
    def kept_levels(self) -> list[int]:
        """How many each factor has, in the formula's order."""
        return [int(np.isfinite(own).sum()) for own in self.factors.apart(self.values)]

    @property
    def unidentified(self) -> int:
        """How many constraints the effects need, beyond a reference in each later factor."""
        return sum(self.kept_levels) - self.rank - (len(self.kept_levels) - 1)
