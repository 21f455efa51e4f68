"""The covariance V of a fit's p coordinates, with its degrees of freedom.

Verbs need only products with V, and its entries where the information is not zero. With a factor of
thousands of levels those are far smaller than V, which is formed only if the user asks for it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from rglm.arrays import Array, PerRow
from rglm.design.layout import Bordered, diagonal_of
from rglm.engine.information import BorderedInformation, Information
from rglm.errors import GLMError, warn

MAX_SAVED_ENTRIES = 5_000_000  # about 150 MB of JSON
WHY_NEGATIVE = (
    "Clustering in several ways subtracts the covariance of their intersection, which can be too "
    "much where one way has few clusters. Cluster in one way, or enter the other as a factor."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Covariance:
    """The interface of every kind.

    Attributes:
        df: The degrees of freedom of its t tests; infinite for z tests.
        label: What it is, in words; empty for the model's own.
        is_definite: Whether only rounding can make a variance negative.
        rounding: A variance smaller in size than this covariance gives is zero but for rounding.
    """

    df: float
    label: str = ""
    is_definite: bool = True
    rounding: Covariance | None = None
    has_own_degrees = False  # whether each estimate has its own, in place of `df`

    def times(self, b: Array) -> Array:
        """Vb, for b of shape (p, m)."""
        return self.matrix @ b

    @property
    def matrix(self) -> Array:
        """V in full."""
        raise NotImplementedError

    @property
    def entries(self) -> Array | Bordered:
        """V wherever the information can differ from zero."""
        return self.matrix

    @property
    def diagonal(self) -> Array:
        """The variance of each coordinate."""
        return diagonal_of(self.entries)

    def of(self, jacobian: Array) -> Array:
        """JVJ′, the covariance of m functions whose Jacobian J has the shape (m, p)."""
        return jacobian @ self.times(jacobian.T)

    def variances(self, jacobian: Array) -> Array:
        """The diagonal of that."""
        return np.einsum("ij,ji->i", jacobian, self.times(jacobian.T))

    def degrees(self, variances: Callable[[Covariance], Array]) -> PerRow:
        """Those of freedom of some estimates, given their variances under any covariance."""
        return self.df

    def summarised(self) -> Covariance:
        """The same, holding nothing of single clusters."""
        return self

    def errors(self, variances: Array) -> Array:
        """Standard errors from variances that this covariance gave."""
        if self.is_definite:
            return np.sqrt(np.maximum(variances, 0))
        if (variances < 0).any():
            warn(f"vcov gives some negative variances, whose errors are NaN. {WHY_NEGATIVE}")
        return np.sqrt(np.where(variances < 0, np.nan, variances))


@dataclass(frozen=True, eq=False)
class ModelBased(Covariance):
    """φA⁻¹, for the dispersion φ and the information A."""

    information: Information
    dispersion: float

    def times(self, b: Array) -> Array:
        return self.dispersion * self.information.solve(b)

    @property
    def matrix(self) -> Array:
        return self.dispersion * self.information.inverse

    @property
    def entries(self) -> Array | Bordered:
        entries = self.information.inverse_entries
        return entries.scaled(self.dispersion) if isinstance(entries, Bordered) else self.matrix

    @property
    def diagonal(self) -> Array:
        return self.dispersion * self.information.variances


@dataclass(frozen=True, eq=False)
class Satterthwaite(ModelBased):
    """A linear mixed model's, under which each estimate has its own degrees of freedom.

    They are those of the χ² that has the mean and the variance of the estimate's squared error
    (Satterthwaite, 1946; Giesbrecht and Burns, 1985). See `Mixed.sensitivities`.
    """

    sensitivities: Array
    has_own_degrees = True

    @np.errstate(invalid="ignore")
    def degrees(self, variances: Callable[[Covariance], Array]) -> PerRow:
        spread = sum(variances(Given(x, df=self.df)) ** 2 for x in self.sensitivities)
        return 2 * variances(self) ** 2 / spread


@dataclass(frozen=True, eq=False)
class Given(Covariance):
    """A matrix of the user's."""

    values: Array

    @property
    def matrix(self) -> Array:
        return self.values


@dataclass(frozen=True, eq=False)
class Meat:
    """M, the covariance of the score, of shape (p, p).

    Attributes:
        main: M, but for the part below.
        across: Clusters tie the levels of an eliminated factor together. That block of M is the sum
            of cG′G over these pairs (c, G), where G has a sparse row for each cluster.
        among_levels: Or else it is this sparse matrix, which may be far larger.
    """

    main: Array | Bordered
    across: list[tuple[float, sparse.csr_array]] = field(default_factory=list)
    among_levels: sparse.csr_array | None = None

    def summarised(self) -> Meat:
        """The same, with the clusters' sums multiplied out."""
        if not self.across:
            return self
        levels = self.across[0][1].shape[1]
        entries = sum(float(np.sum(np.diff(sums.indptr) ** 2.0)) for _, sums in self.across)
        if min(entries, levels**2) > MAX_SAVED_ENTRIES:
            raise GLMError(
                "The clusters cross so many levels that their covariance is too large to save. "
                "Save update(fit, vcov=None), and keep the table of tidy(fit)."
            )
        among = sum(factor * (sums.T @ sums) for factor, sums in self.across)
        return Meat(self.main, [], sparse.csr_array(among))

    def times(self, b: Array) -> Array:
        """Mb, for b of shape (p, m)."""
        product = self.main @ b
        if isinstance(self.main, Bordered):
            for factor, sums in self.across:
                product[self.main.columns] += factor * (sums.T @ (sums @ b[self.main.columns]))
            if self.among_levels is not None:
                product[self.main.columns] += self.among_levels @ b[self.main.columns]
        return product

    @property
    def eliminated_diagonal(self) -> Array:
        """The diagonal of the eliminated factor's block."""
        assert isinstance(self.main, Bordered)
        if self.among_levels is not None:
            return self.main.diagonal + self.among_levels.diagonal()
        return sum((c * sums.power(2).sum(axis=0) for c, sums in self.across), self.main.diagonal)


@dataclass(frozen=True, eq=False)
class Sandwich(Covariance):
    """A⁻¹MA⁻¹ (Huber, 1967; White, 1980)."""

    information: Information
    meat: Meat

    def summarised(self) -> Covariance:
        return replace(self, meat=self.meat.summarised())

    def times(self, b: Array) -> Array:
        return self.information.solve(self.meat.times(self.information.solve(b)))

    @property
    def matrix(self) -> Array:
        return self.information.solve(self.meat.times(self.information.inverse))

    @cached_property
    def entries(self) -> Array | Bordered:
        bread = self.information
        if not isinstance(bread, BorderedInformation):
            return self.matrix
        # Column j of A⁻¹ is Llⱼ + eⱼ/dⱼ, where lⱼ is row j of L, and dⱼ a level's pivot.
        others, columns = bread.bordered.others, bread.bordered.columns
        low_rank, meat_low_rank = bread.low_rank, self.meat.times(bread.low_rank)
        own = low_rank[columns]
        variances = np.einsum("ij,ij->i", own @ (low_rank.T @ meat_low_rank), own)
        variances += 2 * np.einsum("ij,ij->i", own, meat_low_rank[columns]) / bread.pivots
        variances += self.meat.eliminated_diagonal / bread.pivots / bread.pivots
        rows = bread.solve(meat_low_rank @ low_rank[others].T).T
        return Bordered(rows, others, columns, variances)
