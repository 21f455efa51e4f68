"""What a fit must compute from its rows. Each is computed on demand, and a saved fit holds all."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.layout import diagonal_of
from rglm.design.random import without_effects
from rglm.design.rows import Rows, Source
from rglm.engine.absorbed.variances import MAX_LEVELS, LevelVariances
from rglm.engine.estimate import Estimate, estimate
from rglm.engine.starts import mean_response
from rglm.engine.stopping import Control
from rglm.errors import GLMError
from rglm.families import Distribution, Family
from rglm.models import separated
from rglm.models.explained import Explained, explained
from rglm.models.parameters import Parameters
from rglm.models.working import Working, on_blocks

CONSTANT = 1e-13  # of a sum of squares: if centring leaves less, that is rounding
FEW_RESIDUALS = 5  # with no more degrees of freedom, R lists the residuals and not their quartiles


@dataclass(frozen=True, eq=False)
class Measures:
    """The measures of one fit.

    Attributes:
        estimate: The fit's.
        rows: All complete rows, those of zero weight too.
        control: For the fit of the null model.
        has_offset: Whether that model needs a fit.
        shown_residuals: The kind that the fit's summary lists, if any.
        shows_pseudo_r_squared: Whether it has that.
    """

    estimate: Estimate
    rows: Source
    control: Control
    has_offset: bool
    shown_residuals: str
    shows_pseudo_r_squared: bool

    def all(self) -> dict[str, Any]:
        """Every measure, by name."""
        return {name: getattr(self, name) for name in NAMES}

    def remember(self, values: dict[str, Any]) -> None:
        """Take these values, in place of the rows that would give them."""
        vars(self).update({name: values[name] for name in NAMES if name in values})

    # Goodness of fit

    @cached_property
    def null_deviance(self) -> float:
        """The deviance with only the intercepts and the offsets."""
        design, family = self.estimate.design, self.estimate.family
        if self.estimate.mixed:  # whose random terms have no one counterpart there
            return math.nan
        null = Design(design.source, design.expansion.null, outputs=design.outputs)
        if absorbed := self.estimate.absorbed:  # whose factors stand in for the intercept
            null = Design(
                null.source.derive(without_effects), absorbed.factors.written[0].expansion
            )
        if not null.width:
            return empty_deviance(null, family)
        if self.has_offset or not isinstance(family, Family):
            return estimate(null, family, replace(self.control, trace=False, like_r=False)).deviance
        mean = mean_response(null, family)[..., None]
        return float(null.total(lambda b: b.weighted_sum(family.unit_deviance(b.y, mean))))

    @cached_property
    def conditional_deviance(self) -> float | None:
        """A generalized mixed model's sum of squared deviance residuals, given its effects."""
        found = self.estimate
        if not (found.mixed and isinstance(found.family, Family)) or found.family.linear:
            return None
        squares = on_blocks(found, lambda row: np.sum(row.deviance_residuals**2))
        return float(found.design.total(squares))

    @cached_property
    def dispersion(self) -> float:
        """1, or Pearson's χ² over the residual degrees of freedom."""
        found = self.estimate
        if found.mixed:
            return found.mixed.dispersion
        if found.smoothing:
            return found.smoothing.dispersion
        df_residual = found.design.count - found.rank
        if not found.family.estimates_dispersion:
            return 1.0
        if not df_residual:
            return math.nan
        if found.family.linear:
            return found.deviance / df_residual
        like_r = self.control.follows_r(found.design.count) and not found.family.unit_weights

        def squares(row: Working) -> float:
            if like_r:  # which pairs the final residuals with the weights of its last solve
                return row.weights.dot(row.working_residuals**2)
            return np.square(row.pearson_residuals).sum()

        return float(found.design.total(on_blocks(found, squares))) / df_residual

    @cached_property
    def total_weight(self) -> float:
        return float(self.estimate.design.total(lambda block: block.prior.sum()))

    @cached_property
    def log_likelihood(self) -> float:
        design, family = self.estimate.design, self.estimate.family
        if self.estimate.mixed:
            return -self.estimate.deviance / 2
        if not family.has_likelihood:
            return math.nan
        beta, dispersion = self.estimate.beta.reshape(design.shape), 1.0
        if family.estimates_dispersion:
            size = family.likelihood_size(design.count, self.total_weight)
            dispersion = self.estimate.deviance / size
            if dispersion <= 0:
                return math.inf

        def of_block(block: Block) -> float:
            eta, trials = block.predictor(beta), block.floats(block.rows.trials)
            return family.log_likelihood(block.y, eta, block.prior, dispersion, trials).sum()

        return float(design.total(of_block))

    @cached_property
    def residual_summary(self) -> tuple[bool, list[str], list[float]]:
        """Whether the weights vary; then the residuals' quartiles, or the few that there are."""
        design, rows = self.estimate.design, self.estimate.design.source
        if not (self.shown_residuals and isinstance(rows, Rows) and isinstance(self.rows, Rows)):
            return False, [], []  # quartiles need every row in one place
        weighted = rows.weights is not None and bool(np.ptp(self.rows.take(rows.weights)))
        values = design.array(
            on_blocks(self.estimate, attrgetter(f"{self.shown_residuals}_residuals"))
        )
        if design.count - self.estimate.rank > FEW_RESIDUALS:
            quartiles = np.quantile(values, [0, 0.25, 0.5, 0.75, 1]).tolist()
            return weighted, ["Min", "1Q", "Median", "3Q", "Max"], quartiles
        assert rows.data
        return weighted, [str(x) for x in rows.take(rows.data.index.to_numpy())], values.tolist()

    @cached_property
    def pseudo_r_squared(self) -> float | None:
        """The squared correlation between the first predictor and the response on its scale."""
        if not self.shows_pseudo_r_squared:
            return None

        def sums(row: Working) -> Array:
            columns = np.array([np.ones(len(row.y)), row.eta[0], row.family.link.link(row.y)])
            return row.block.weighted(columns) @ columns.T

        raw = self.estimate.design.total(on_blocks(self.estimate, sums))
        (own, both), (_, other) = raw[1:, 1:] - np.outer(raw[0, 1:], raw[0, 1:]) / raw[0, 0]
        return float(both**2 / own / other) if own > CONSTANT * raw[1, 1] else math.nan

    @cached_property
    def residual_share(self) -> float | None:
        """An additive model's variance of the weighted residuals, over that of the responses."""
        if not self.estimate.smoothing:
            return None
        mean = mean_response(self.estimate.design, self.estimate.family)

        def sums(row: Working) -> Array:
            both = np.array([row.response_residuals, row.y - mean]) * np.sqrt(row.block.prior)
            return np.array([both.sum(axis=1), (both * both).sum(axis=1)])

        totals, squares = self.estimate.design.total(on_blocks(self.estimate, sums))
        own, whole = squares - totals**2 / self.estimate.design.count
        return float(own / whole) if whole else math.nan

    @cached_property
    def variance_shares(self) -> tuple[float, ...] | None:
        """A mixed model's, in the order of `Explained`. For counts they take another fit."""
        return tuple(explained(self.estimate, self.control)) if self.estimate.mixed else None

    @property
    def explained(self) -> dict[str, float]:
        """The same by name, or nothing."""
        return dict(zip(Explained._fields, self.variance_shares or ()))

    # Absorbed factors

    @cached_property
    def within_r_squared(self) -> float | None:
        """The share that least squares explains of what the absorbed factors leave."""
        design, family, absorbed = (
            self.estimate.design,
            self.estimate.family,
            self.estimate.absorbed,
        )
        if not (absorbed and family.linear and design.width):
            return None
        beta, information = self.estimate.beta, self.estimate.information
        explained = float(beta @ information.matrix @ beta)
        return explained / (explained + self.estimate.deviance or math.nan)

    @property
    def has_level_variances(self) -> bool:
        """Whether the next is within its limit."""
        absorbed = self.estimate.absorbed
        return not absorbed or sum(absorbed.factors.levels.sizes[1:]) <= MAX_LEVELS

    @cached_property
    def level_variances(self) -> LevelVariances | None:
        """What any absorbed effects add to the variance of a row's η, at unit dispersion."""
        if not self.has_level_variances:
            raise GLMError(
                "Leverages, HC2 to HC4 and the errors of predictions need the absorbed factors, "
                f"other than the largest, to have at most {MAX_LEVELS:,} levels in all. For robust "
                'errors use "HC1", or cluster them.'
            )
        return LevelVariances.of(self.estimate) if self.estimate.absorbed else None

    # The columns of the model matrix, unweighted

    @cached_property
    def column_means(self) -> Array:
        design = Design(self.rows, self.estimate.design.expansion)
        return design.total(lambda block: block.transposed(np.ones(block.size))) / design.count

    @cached_property
    def column_spreads(self) -> Array | None:
        """Their standard deviations, which only a fit with aliased columns needs."""
        if self.estimate.design.basis.null is None:
            return None
        design = Design(self.rows, self.estimate.design.expansion)
        squares = diagonal_of(design.assemble(design.total(lambda block: block.cross(None))))
        squares = squares / np.abs(design.expansion.loadings).sum(axis=0)  # shared ones count once
        return np.sqrt(np.maximum(squares / design.count - self.column_means**2, 0))

    # Infinite estimates

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(
            self.estimate.design, self.estimate.family.groups, self.estimate.family.parts
        )

    @cached_property
    def infinite(self) -> tuple[str, ...]:
        """The names of the coefficients that are infinite."""
        return tuple(self.parameters.names[self.drift != 0]) if self.estimate.separation else ()

    @cached_property
    def drift(self) -> Array:
        """For every coefficient, its part in a separating direction: see `separated.drift`."""
        found, drift = self.estimate, np.zeros(len(self.parameters.names))
        if found.separation:
            drift[self.parameters.kept] = separated.drift(found.design, found.separation)
        return drift

    @cached_property
    def heading(self) -> Array:
        """The same for the direction that gives the signs of the limits: `separated.heading`."""
        found, heading = self.estimate, np.zeros(len(self.parameters.names))
        if found.separation:
            kept = self.parameters.kept
            heading[kept] = separated.heading(found.design, found.separation, found.beta)
        return heading

    @property
    def limits(self) -> Array:
        """Every coefficient as it is tabled: NaN if aliased, and ±inf if infinite."""
        values = self.parameters.from_engine(self.estimate.beta)
        if not self.infinite:
            return values
        return np.where(self.drift != 0, np.copysign(np.inf, self.heading), values)

    @cached_property
    def empty_levels(self) -> tuple[str, ...]:
        """In words, the levels that lack an outcome."""
        found = self.estimate
        if not found.separation:
            return ()
        return separated.empty_levels(found.design, found.family, found.separation.direction)


NAMES = (
    *("null_deviance", "dispersion", "total_weight", "log_likelihood", "residual_summary"),
    *("column_means", "column_spreads", "infinite", "drift", "heading", "empty_levels"),
    *("pseudo_r_squared", "variance_shares", "conditional_deviance", "residual_share"),
)


def empty_deviance(design: Design, family: Distribution) -> float:
    """The deviance when η is the offset alone, which may be infinite or undefined."""
    zero = np.zeros(design.shape)
    return float(design.total(lambda b: b.weighted_sum(family.working(b.y, b.predictor(zero))[0])))
