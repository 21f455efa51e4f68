"""A fit's coefficients: their names, and the map between them and the engine's coordinates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.families import FormulaPart


@dataclass(frozen=True, eq=False)
class Parameters:
    """P coefficients, of which p are not aliased and so have a coordinate in the engine.

    Attributes:
        design: The fitted design.
        groups: The names of the predictors that share its columns, if each is a class.
        parts: Those of the formula.
    """

    design: Design
    groups: list[str]
    parts: tuple[FormulaPart, ...] = ()

    @property
    def has_auxiliary(self) -> bool:
        """Whether the last is one that no formula gives terms to, such as log theta."""
        return any(part.is_auxiliary for part in self.parts)

    @cached_property
    def in_covariance(self) -> Array:
        """Which of them `vcov` shows: as in pscl, all but an auxiliary one such as log theta."""
        auxiliary = [k for k, part in enumerate(self.parts) if part.is_auxiliary]
        return np.tile(~np.isin(self.design.expansion.owners, auxiliary), self.design.copies)

    @cached_property
    def are_coefficients(self) -> Array:
        """Which of them `coef` shows: of those, all but the thresholds."""
        is_copied = np.array([bool(term.copies) for term in self.design.expansion.terms], bool)
        return self.in_covariance & ~is_copied[self.terms]

    @cached_property
    def are_parametric(self) -> Array:
        """Which of them are not those of a smooth, and so mean something alone."""
        return np.array([not term.curves for term in self.design.expansion.terms], bool)[self.terms]

    @cached_property
    def names(self) -> pd.Index:
        """Each one's name: that of its column, after any class and a colon."""
        columns = self.design.expansion.names
        if not self.groups:
            return columns
        return pd.Index([f"{group}:{name}" for group in self.groups for name in columns])

    @cached_property
    def terms(self) -> Array:
        """The number of each one's term."""
        return np.tile(self.design.expansion.assign, self.design.copies)

    @cached_property
    def kept(self) -> Array:
        """The positions of those that are not aliased, of shape (p,)."""
        width, copies = len(self.design.expansion.assign), self.design.copies
        kept = self.design.basis.kept(width)
        return kept if copies == 1 else (width * np.arange(copies)[:, None] + kept).ravel()

    def padded(self, values: Array) -> Array:
        """From p values along the last axis to P, with NaN for the aliased."""
        if not self.design.basis.aliased:
            return values
        full = np.full((*values.shape[:-1], len(self.names)), np.nan)
        full[..., self.kept] = values
        return full

    def from_engine(self, coordinates: Array) -> Array:
        """Coefficients along the last axis, from the engine's coordinates."""
        shaped = coordinates.reshape(*coordinates.shape[:-1], *self.design.shape)
        return self.padded(self.design.basis.coefficients(shaped).reshape(coordinates.shape))

    def matrix_from_engine(self, matrix: Array) -> Array:
        """The P × P covariance of the coefficients, from the p × p one of the coordinates."""
        return self.from_engine(self.from_engine(matrix).T)

    def gradients(self, weights: Array) -> Array:
        """From m combinations of the coefficients, (m, P), the same of the coordinates: (m, p)."""
        count, copies = len(weights), self.design.copies
        shaped = weights.reshape(count, copies, len(self.design.expansion.assign))
        return self.design.basis.columns(shaped).reshape(count, len(self.kept))

    def gradient(self, position: int) -> Array:
        """One coefficient as a combination of the coordinates."""
        return self.gradients(np.eye(1, len(self.names), position))[0]
