"""The fitted model with its measures of fit. Those that need a pass are computed on demand."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.layout import Bordered
from rglm.design.rows import Rows
from rglm.engine.estimate import estimate
from rglm.engine.starts import mean_response
from rglm.families import Distribution, Family
from rglm.models.estimated import Estimated


class FStatistic(NamedTuple):
    value: float
    numdf: int
    dendf: int


@dataclass(frozen=True, eq=False, repr=False)
class Model(Estimated):
    """What every verb takes."""

    # Goodness of fit

    @property
    def deviance(self) -> float:
        """The residual deviance; for `lm`, the weighted residual sum of squares."""
        return self._estimate.deviance

    @cached_property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset."""
        family, intercept = self.family, self._recipe.formula.intercept
        null = Design(self._design.source, self._recipe.expansion.null, outputs=family.outputs)
        if not intercept:
            return empty_deviance(null, family)
        if self._recipe.request.offsets or not isinstance(family, Family):
            control = replace(self._call.control, trace=False, firth=False, like_r=False)
            return estimate(null, family, control).deviance
        mean = mean_response(null, family)[..., None]
        return float(null.total(lambda b: b.weighted_sum(family.unit_deviance(b.y, mean))))

    @cached_property
    def dispersion(self) -> float:
        """1, or Pearson's χ² over the residual degrees of freedom."""
        if not self.family.estimates_dispersion:
            return 1.0
        if not self.df_residual:
            return math.nan
        if self.family.linear:
            return self.deviance / self.df_residual
        # R pairs the final residuals with the weights of its last solve, so we do too.
        return (
            float(self._total(lambda row: row.weights @ row.working_residuals**2))
            / self.df_residual
        )

    @cached_property
    def _total_weight(self) -> float:
        return float(self._design.total(lambda block: block.prior.sum()))

    @cached_property
    def _log_likelihood(self) -> float:
        family, beta = self.family, self._beta
        if not family.has_likelihood:
            return math.nan
        dispersion = 1.0
        if family.estimates_dispersion:
            dispersion = self.deviance / family.likelihood_size(
                self._design.count, self._total_weight
            )
            if dispersion <= 0:
                return math.inf

        def of_block(block: Block) -> float:
            eta, trials = block.predictor(beta), block.floats(block.rows.trials)
            return family.log_likelihood(block.y, eta, block.prior, dispersion, trials).sum()

        return float(self._design.total(of_block))

    @property
    def _parameters(self) -> int:
        """The coefficients, and any estimated dispersion or theta."""
        return self.rank + (
            self.family.estimates_dispersion or self._estimate.theta_error is not None
        )

    @property
    def aic(self) -> float:
        """Akaike's criterion; NaN for a family with no likelihood."""
        return 2 * (self._parameters - self._log_likelihood)

    # Least-squares fits

    @property
    def r_squared(self) -> float:
        """The share of the variation that a least-squares fit explains."""
        if not self.family.linear:
            raise AttributeError("Only a least-squares fit, as from lm(), has this.")
        if self.df_null == self.df_residual:
            return 0.0
        return 1 - self.deviance / self.null_deviance if self.null_deviance else math.nan

    @property
    def adj_r_squared(self) -> float:
        """R², adjusted for the number of coefficients."""
        return 1 - (1 - self.r_squared) * self.df_null / (self.df_residual or math.nan)

    @property
    def sigma(self) -> float:
        """The residual standard error: the root of the dispersion."""
        return math.sqrt(self.dispersion)

    @property
    def fstatistic(self) -> FStatistic:
        """The F test of a least-squares fit against the null model."""
        df = self.df_null - self.df_residual
        with np.errstate(all="ignore"):
            explained = np.float64(self.r_squared * self.null_deviance) / df
            return FStatistic(float(explained / self.dispersion), df, self.df_residual)

    # For printing and prediction

    @cached_property
    def _column_means(self) -> Array:
        """The plain mean of each column of the model matrix."""
        design = Design(self._rows, self._recipe.expansion)
        return design.total(lambda block: block.transposed(np.ones(block.size))) / design.count

    @cached_property
    def _column_spreads(self) -> Array | None:
        """The plain standard deviation of each, which only a fit with aliased columns needs."""
        if self._design.basis.null is None:
            return None
        design = Design(self._rows, self._recipe.expansion)
        gram = design.assemble(design.total(lambda block: block.cross(None)))
        if isinstance(gram, Bordered):
            squares = np.empty(design.width)
            squares[gram.others] = gram.rows[:, gram.others].diagonal()
            squares[gram.columns] = gram.diagonal
        else:
            squares = gram.diagonal()
        return np.sqrt(np.maximum(squares / design.count - self._column_means**2, 0))

    @cached_property
    def _residual_summary(self) -> tuple[bool, list[str], list[float]]:
        """For `lm`: whether weights vary; then the residuals' quartiles, or the few there are."""
        rows = self._design.source
        if not (self._is_lm and isinstance(rows, Rows)):  # quartiles need every row in one place
            return False, [], []
        weighted = rows.weights is not None and bool(np.ptp(self._rows.take(rows.weights)))  # type: ignore[union-attr]
        values = self._design.array(self._on_block(lambda row: row.pearson_residuals))
        if self.df_residual > 5:
            return (
                weighted,
                ["Min", "1Q", "Median", "3Q", "Max"],
                np.quantile(values, np.arange(5) / 4).tolist(),
            )
        assert rows.data
        return weighted, [str(x) for x in rows.take(rows.data.index.to_numpy())], values.tolist()


def empty_deviance(design: Design, family: Distribution) -> float:
    """The deviance when η is the offset alone, which may be infinite or undefined."""
    zero = np.zeros(design.shape)
    return float(design.total(lambda b: b.weighted_sum(family.working(b.y, b.predictor(zero))[0])))
