"""The quantities of a fit in one block of rows, each computed when first used."""

from collections.abc import Callable

import numpy as np

from rglm.arrays import TINY, Array
from rglm.design.block import Block
from rglm.engine.estimate import Estimate
from rglm.engine.likelihood import working_weights
from rglm.errors import GLMError
from rglm.families import Distribution
from rglm.models.tails import normal_quantile

FULL_LEVERAGE = 1 - 1e-11  # above this it is 1 but for rounding


class Working:
    """One block of a fit's rows.

    Rows of zero weight get zero for every weighted quantity, even at an invalid mean.

    Attributes:
        block: The rows, with their `prior` weights and the products of the model matrix.
        y: Their responses.
        eta: Their linear predictors.
    """

    def __init__(
        self, block: Block, family: Distribution, beta: Array, information_at: Array | None
    ) -> None:
        self.block, self.family, self.y = block, family, block.y
        self.eta, self._information_at = block.predictor(beta), information_at
        self._current = information_at is not None and np.array_equal(beta, information_at)
        self._terms: tuple[Array, Array, Array] | None = None

    @property
    def mu(self) -> Array:
        return self.family.mean(self.eta)

    def _term(self, i: int) -> Array:
        self._terms = self._terms or self.family.working(self.y, self.eta)
        return self._terms[i]

    def _counted(self, values: Array) -> Array:
        return values if self.block.weights is None else np.where(self.block.weights > 0, values, 0)

    @property
    def weights(self) -> Array:
        """The working weights of the last least-squares solve, which R uses from then on."""
        if self._current:
            return self._counted(self.block.weighted(self._term(2)))
        return self._counted(working_weights(self.block, self.family, self._information_at))

    @property
    def scores(self) -> Array:
        """Each row's contribution to the score, per unit of its covariates."""
        if self._current or self.eta.ndim > 1:
            return self._counted(self.block.weighted(self._term(1)))
        return self._counted(self.weights * self.working_residuals)

    @property
    def working_residuals(self) -> Array:
        if self.eta.ndim > 1:
            raise GLMError("Working residuals need one linear predictor, and this fit has several.")
        return self._term(1) / (self._term(2) + TINY)

    @property
    def response_residuals(self) -> Array:
        return self.family.as_mean(self.y) - self.mu

    @property
    def pearson_residuals(self) -> Array:
        variance = self.family.response_variance(self.eta)
        return self._counted(
            self.response_residuals * np.sqrt(self.block.prior / (variance + TINY))
        )

    @property
    def deviance_residuals(self) -> Array:
        size = np.sqrt(np.maximum(self.block.weighted(self._term(0)), 0))
        return self._counted(np.copysign(size, self.y - self.mu))

    @property
    def quantile_residuals(self) -> Array:
        """Those of a continuous response with no dispersion, which need no random draw."""
        chance = self.family.distribution_function(self.y, self.eta, 1.0)
        return normal_quantile(chance)

    def leverages(self, tables: list[Array], of_levels: Callable[[Block], Array] | None) -> Array:
        """The diagonal of the hat matrix, given `Layout.tabulate` of the unscaled covariance.

        `of_levels` is `Measures.level_variances`.
        """
        variances = self.block.quadratic(tables)
        hat = self.weights * (variances + of_levels(self.block) if of_levels else variances)
        return np.where(hat > FULL_LEVERAGE, 1.0, hat)


def on_blocks[T](found: Estimate, function: Callable[[Working], T]) -> Callable[[Block], T]:
    """A function of a fit's rows as one of a design's blocks."""
    # This may travel to Dask's workers, so it holds nothing of the design.
    family, shape = found.family, found.design.shape
    beta = found.beta.reshape(shape)
    earlier = None if found.information_at is None else found.information_at.reshape(shape)
    return lambda block: function(Working(block, family, beta, earlier))
