"""What is asked of a model's random part, and what a fit finds of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.random import Effects, Grouping

LOST_RANK = 1e-7  # of a set's largest singular value, with its columns scaled alike


class Random(NamedTuple):
    """The random part of a model.

    Attributes:
        groupings: Its factors, from the largest down.
        reml: Whether a linear model's variances maximise the restricted likelihood.
        nodes: The number of quadrature points; 1 is Laplace's approximation.
    """

    groupings: tuple[Grouping, ...]
    reml: bool = False
    nodes: int = 1


class Correlated(NamedTuple):
    """One set of effects that are correlated with each other, and with no others.

    Attributes:
        group: lme4's name for it: that of its factor, numbered after the first.
        factor: That of its factor.
        names: Those of its columns.
        root: A matrix whose product with its transpose is their covariance.
        is_singular: Whether that has less than full rank.
    """

    group: str
    factor: str
    names: list[str]
    root: Array
    is_singular: bool

    @property
    def covariance(self) -> Array:
        return self.root @ self.root.T

    @property
    def sd(self) -> Array:
        return np.linalg.norm(self.root, axis=1)

    @property
    def correlation(self) -> Array:
        """NaN beside a variance of zero."""
        with np.errstate(invalid="ignore"):
            return (self.covariance / np.outer(self.sd, self.sd)).clip(-1, 1)


@dataclass(frozen=True, eq=False)
class Mixed:
    """The fitted random part. Each tuple has an entry for each factor.

    Attributes:
        effects: The conditional modes b.
        errors: Their conditional standard deviations, of shape (q, J).
        roots: Λ in the units of the factor's own columns, so that b has the covariance ΛΛ′.
        singular: For each correlated set, whether its covariance has less than full rank.
        dispersion: φ, by the likelihood.
        spread: The root of the variance of z′b, averaged over the rows.
        is_identified: Whether the likelihood tells all the variance parameters apart.
        sensitivities: For a linear model, matrices Sₖ such that the variance c′Vc of a combination
            of β itself has the variance Σ (c′Sₖc)². Satterthwaite's degrees of freedom follow.
    """

    effects: Effects
    errors: tuple[Array, ...]
    roots: tuple[Array, ...]
    singular: tuple[bool, ...]
    dispersion: float
    reml: bool
    nodes: int
    spread: float
    is_identified: bool
    sensitivities: Array | None = None

    @property
    def groupings(self) -> tuple[Grouping, ...]:
        return self.effects.groupings

    @property
    def random(self) -> Random:
        return Random(self.groupings, self.reml, self.nodes)

    @property
    def count(self) -> int:
        """The number of variances and covariances."""
        return sum(q * (q + 1) // 2 for grouping in self.groupings for q in grouping.widths)

    @property
    def sets(self) -> list[Correlated]:
        singular = iter(self.singular)
        return [
            Correlated(
                x.name + f".{k}" * bool(k),
                x.name,
                x.expansion.names.tolist()[own],
                root[own, own],
                next(singular),
            )
            for x, root in zip(self.groupings, self.roots)
            for k, own in enumerate(x.sets)
        ]


def has_lost_rank(root: Array) -> bool:
    """Whether a set's Λ in whitened columns is singular."""
    values = np.abs(root.ravel()) if len(root) == 1 else np.linalg.svd(root, compute_uv=False)
    return bool(values[-1] <= LOST_RANK * values[0])
