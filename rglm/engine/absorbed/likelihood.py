"""Newton's step in the slopes and the effects together, solved only as exactly as it need be.

With H = Z′WZ, the centres Γ = H⁻Z′WX give X̃ = X − ZΓ, and so the slopes' information X̃′WX̃. Each
iteration improves the last one's Γ. Its tolerance falls with the size of the step, which keeps the
convergence quadratic (Dembo and others, 1982).
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rglm.arrays import TINY, Array
from rglm.design.absorbed import Levels
from rglm.engine.absorbed.columns import AbsorbingDesign, Sums
from rglm.engine.absorbed.solver import ROUNDING, LevelSystem
from rglm.engine.information import MAX_INFLATION, Information
from rglm.engine.likelihood import Likelihood
from rglm.engine.starts import IllConditioned
from rglm.engine.stopping import R_ROWS
from rglm.families import Distribution

# The shares of its energy that a solution may leave
LOOSEST = 1e-3
# In the last pass. A row's influence has the root of this as its error, and a variance far less.
PRINTED_DIGITS, IMMATERIAL = 1e-17, 1e-12  # on small data, and on large
LONGEST_STEP = 2.0  # of one level's effect. Newton's method for a logit diverges from further off.


@dataclass
class Progress:
    """What one solution hands on to the next.

    Attributes:
        centres: Γ, of shape (L, p).
        energies: The part of each column's energy that the factors and the other columns leave.
        is_slow: See `LevelSystem`.
    """

    centres: Array | None = None
    energies: Array | None = None
    is_slow: bool = False


class AbsorbingInformation(Information):
    """[X Z]′W[X Z], by its blocks.

    Attributes:
        centres: Γ.
        within: X̃′WX̃.
        is_exact: Whether Γ and the step are as exact as the results need.
        is_solved: Whether they are numbers. If not, the likelihood is not concave, or not finite.
    """

    def __init__(
        self,
        sums: Sums,
        levels: Levels,
        score: Array,
        deviance: float,
        tolerance: float,
        progress: Progress,
    ) -> None:
        width, border = len(sums.corner), sums.border
        self.diagonal = np.append(sums.corner.diagonal(), sums.diagonal)
        self.is_exact = tolerance <= IMMATERIAL
        self._score, self._tolerance, self._least = score, tolerance, ROUNDING * abs(deviance)
        self._system = system = LevelSystem(levels, sums.diagonal, sums.tables, progress.is_slow)

        right = np.column_stack([border, score[width:]])
        if not math.isfinite(deviance) or (sums.diagonal < 0).any():
            right *= np.nan  # the step will be refused, so it is not worth solving for
        start, energies = np.zeros(right.shape), system.energy(right)
        if progress.centres is None:
            first = slice(system.first)
            energies[:-1] = sums.corner.diagonal() - system.reciprocals[first] @ border[first] ** 2
        else:
            start[:, :-1], energies[:-1] = progress.centres, progress.energies
        least = np.append(ROUNDING * sums.corner.diagonal(), self._least)
        solved, left = system.solve(right, start, np.maximum(tolerance * energies, least))

        self.centres, self._of_score = solved[:, :-1], solved[:, -1]
        # This is X̃′WX̃ for any Γ, so its error is the square of that of Γ.
        within = sums.corner - self.centres.T @ (border + left[:, :-1])
        self.within = Information((within + within.T) / 2)
        self.is_solved = bool(np.isfinite(solved).all())
        self.definite = sums.is_positive or (self.is_solved and self.within.definite)
        if self.definite and self.is_solved and np.isfinite(self.within.variances).all():
            progress.centres, progress.energies = self.centres, 1 / self.within.variances
            progress.is_slow = system.is_slow

    def solve(self, b: Array) -> Array:
        if b.ndim > 1:
            return np.column_stack([self.solve(column) for column in b.T])
        own, others = np.split(b, [self.centres.shape[1]])
        effects = self._of_score
        if b is not self._score:
            right, effects = others[:, None], np.zeros(len(others))
            if right.any():  # a constraint on the slopes has nothing here
                limits = np.maximum(self._tolerance * self._system.energy(right), self._least)
                effects = self._system.solve(right, 0 * right, limits)[0][:, 0]
        slopes = self.within.solve(own - others @ self.centres)
        return np.append(slopes, effects - self.centres @ slopes)

    @property
    def has_lost_digits(self) -> bool:
        """Whether the factors and the other columns explain nearly all of some column."""
        inflation = self.within.variances * self.diagonal[: self.centres.shape[1]]
        return not (self.within.definite and inflation.max(initial=0) < MAX_INFLATION)


@dataclass(frozen=True, eq=False)
class AbsorbingLikelihood(Likelihood):
    """The deviance as a function of the slopes and the effects.

    Attributes:
        final_share: A step that promises less than this share of the deviance is solved exactly.
        checks_rank: Whether to raise `IllConditioned` for a column that may be aliased.
    """

    design: AbsorbingDesign
    final_share: float = 1.0
    checks_rank: bool = False
    progress: Progress = field(default_factory=Progress)

    def factor(
        self, cross: list[Any], score: Array, deviance: float, from_means: bool
    ) -> AbsorbingInformation:
        sums, pulls = self.design.sums(cross), np.abs(score[self.design.width :])
        if has_no_units(self.family) and not from_means:
            sums = sums._replace(diagonal=np.maximum(sums.diagonal, pulls / LONGEST_STEP))
        diagonal = np.append(sums.corner.diagonal(), sums.diagonal)
        share = float(score @ (score / (diagonal + TINY))) / (abs(deviance) + TINY)
        is_last = self.family.linear or share <= self.final_share
        exact = PRINTED_DIGITS if self.design.count <= R_ROWS else IMMATERIAL
        tolerance = exact if is_last else min(LOOSEST, share)
        levels = self.design.factors.levels
        information = AbsorbingInformation(sums, levels, score, deviance, tolerance, self.progress)
        is_solved = information.definite and information.is_solved
        if self.checks_rank and is_solved and information.has_lost_digits:
            raise IllConditioned
        return information


def has_no_units(family: Distribution) -> bool:
    """Whether η is a logarithm or the like, so that a step of 1 means the same in any data."""
    return family.eta_range == (-math.inf, math.inf) and not family.link.is_identity
