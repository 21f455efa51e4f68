"""A fitted model, with all that a verb may use. `Fit` adds the verbs themselves as methods."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rglm.arrays import Array, add
from rglm.design.absorbed import only
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.random import Effects
from rglm.design.rows import Floats, Labelled, Names, NoRows, Rows, Source
from rglm.engine.absorbed.result import Absorbed
from rglm.engine.estimate import Estimate
from rglm.engine.mixed.result import Mixed
from rglm.engine.mixed.uncertainty import Uncertainty
from rglm.engine.smooth.result import Smoothing
from rglm.errors import GLMError, warn
from rglm.families import Distribution
from rglm.families.targets import Target
from rglm.formula.data import Data
from rglm.models import estimability
from rglm.models.abilities import Abilities
from rglm.models.averages import Variants, average
from rglm.models.call import ModelCall
from rglm.models.covariance import Covariance, ModelBased, Satterthwaite
from rglm.models.estimand import Estimand, OfCoefficients, OfRows, Wald
from rglm.models.measures import Measures
from rglm.models.model import Model
from rglm.models.parameters import Parameters
from rglm.models.particulars import Particulars
from rglm.models.prepare import prepare
from rglm.models.problems import problems
from rglm.models.recipe import Recipe
from rglm.models.styles import Style
from rglm.models.thresholds import refuse_crossing
from rglm.models.vcov_argument import VcovArgument, covariance_for
from rglm.models.working import Working, on_blocks


@dataclass(frozen=True, eq=False, repr=False)
class Fitted[Shape: Labelled](Abilities, Particulars):
    """A fit without its verbs: what a verb takes. It never changes. R has no equivalent.

    `Shape` is that of its coefficients and means: a Series, or a DataFrame where each class has its
    own.

    Attributes:
        call: What was asked for.
        recipe: How any table becomes the model's rows.
        estimate: What the engine found, in its own coordinates.
        rows: All complete rows, those of zero weight too.
        dropped: The number of rows left out for missing values.
        carried: A robust covariance that stands in for the model's own, if the call named one.

    Examples:
        >>> def pearson(fit):
        ...     return fit.sum_rows(lambda rows: np.sum(rows.pearson_residuals**2))
        >>> round(float(pearson(lm("mpg ~ wt", mtcars))), 2)
        278.32
    """

    call: ModelCall
    recipe: Recipe
    estimate: Estimate
    rows: Source
    dropped: int
    carried: Covariance | None = None

    @classmethod
    def from_call(cls, call: ModelCall) -> Self:
        """Prepare the model, fit it, and warn of any problem."""
        call.require_data()
        with call.data.counting_passes(call.control.trace), call.data.unedited():
            call, recipe, model, rows, dropped = prepare(call)
            fit = cls.of(call, recipe, model.fit(call.start_for(model.design)), rows, dropped)
            refuse_crossing(fit.design, fit.estimate.beta)
            if (vcov := call.options["vcov"]) not in (None, "model"):
                fit = replace(fit, carried=fit.covariance(vcov))
        for message, category in fit.problems:
            warn(message, category)
        return fit

    @classmethod
    def of(
        cls, call: ModelCall, recipe: Recipe, found: Estimate, rows: Source, dropped: int
    ) -> Self:
        """The fit with an estimate, whose effects then go with all rows, old and new."""
        if part := found.mixed or found.absorbed:
            recipe = replace(recipe, effects=part.effects)
            if not isinstance(rows, NoRows):
                for is_kept in found.absorbed.filters if found.absorbed else ():
                    rows = only(rows, is_kept)
                rows = rows.derive(part.effects.added_to)
        return cls(call, recipe, found, rows, dropped)

    def by_maximum_likelihood(self) -> Self:
        """The same model by ML, if this is by REML, whose criteria do not compare fixed effects."""
        if not self.call.reml:
            return self
        self.require_rows()
        fit = replace(self, call=replace(self.call, reml=False))
        with self.data.unedited():
            return self.of(fit.call, self.recipe, fit.model.fit(), self.rows, self.dropped)

    def with_effects_as_coefficients(self) -> Self:
        """For sums over its rows: the same fit, with any absorbed factors among its columns."""
        if not self.absorbed:
            return self
        objective, beta = self.model.objective(), self.estimate.with_effects
        found = replace(self.estimate, design=objective.design, beta=beta, information_at=beta)
        return replace(self, estimate=replace(found, information=objective.at(beta).information))

    # What was fitted

    @property
    def family(self) -> Distribution:
        """The family, with theta or the classes as the fit found them."""
        return self.estimate.family

    @property
    def formula(self) -> str:
        """The formula, with any dot written out."""
        return self.recipe.formula.text

    @property
    def response(self) -> str:
        """Its left side."""
        assert self.recipe.formula.response
        return self.recipe.formula.response.text

    @property
    def data(self) -> Data:
        """The table that was given."""
        return self.call.data

    @property
    def design(self) -> Design:
        """The rows of positive weight, in the engine's coordinates."""
        return self.estimate.design

    @property
    def model(self) -> Model:
        """The unfitted model. A plain one holds any theta that was estimated."""
        control = replace(self.call.control, trace=False)
        if not (self.mixed or self.smoothing):
            penalty, absorbed = self.call.penalty, self.recipe.absorbed
            return Model(self.design, self.family, penalty, control, absorbed=absorbed)
        family = self.call.family if self.call.family.estimates_theta else self.family
        random, smoothness = self.call.random(self.recipe), self.call.smoothness
        return Model(self.design, family, None, control, None, random, smoothness)

    @property
    def smoothing(self) -> Smoothing | None:
        """An additive model's penalties, criterion and effective degrees of freedom."""
        return self.estimate.smoothing

    @property
    def mixed(self) -> Mixed | None:
        """The random effects and their covariances, if the model has any."""
        return self.estimate.mixed

    @property
    def absorbed(self) -> Absorbed | None:
        """The effects of the factors after the formula's bar, if it has one."""
        return self.estimate.absorbed

    @property
    def style(self) -> Style:
        """The conventions of R for this class of fit."""
        return self.call.style

    @cached_property
    def measures(self) -> Measures:
        """What takes a pass over the rows, computed on demand."""
        has_offset, control = bool(self.recipe.request.offsets), self.call.control
        shown = self.style.shown_residuals, self.style.shows_pseudo_r_squared
        return Measures(self.estimate, self.rows, control, has_offset, *shown)

    # Coefficients

    @property
    def parameters(self) -> Parameters:
        """Their names and terms, and which are aliased."""
        return self.measures.parameters

    @property
    def coefficients(self) -> Shape:
        """A Series, with NaN where aliased; or for several classes, a row per other class."""
        return self.shaped(self.parameters.from_engine(self.estimate.beta))

    def shaped(self, values: Array) -> Shape:
        """A value per coefficient, labelled as `coefficients` is."""
        columns, groups = self.recipe.expansion.names.copy(), self.parameters.groups
        if groups:
            return pd.DataFrame(values.reshape(len(groups), -1), groups, columns, copy=True)
        if len(self.family.parts) > 1:
            shown = self.parameters.are_coefficients
            values, columns = values[shown], columns[shown]
        return pd.Series(values, columns, copy=True)

    @property
    def infinite(self) -> list[str]:
        """The coefficients whose estimates are infinite, because of separation.

        Tables show them as infinite. `coefficients` keeps the finite iterate that predictions use.
        """
        return list(self.measures.infinite)

    # Size and convergence

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased, with those of any absorbed factors."""
        return self.estimate.rank

    @property
    def n_parameters(self) -> int:
        """The rank, one for an estimated dispersion or theta, and those of any random effects.

        An additive model has its corrected degrees of freedom for the rank, so this is a fraction.
        """
        has_theta = self.estimate.theta_error is not None
        variances = self.mixed.count if self.mixed else 0
        rank: Any = self.smoothing.corrected_df if self.smoothing else self.rank
        return rank + int(self.family.estimates_dispersion or has_theta) + variances

    @property
    def df_residual(self) -> int:
        """The rows of positive weight, less the rank, or in a mixed model all parameters."""
        used: Any = self.n_parameters if self.mixed else self.rank
        if self.smoothing:  # its effective degrees of freedom, and so a fraction
            used = float(self.smoothing.edf.sum())
        return self.style.observations(self) * self.design.copies - used

    @property
    def df_null(self) -> int:
        """The residual degrees of freedom of the model with only the intercept and offset."""
        intercepts = len(self.recipe.expansion.null.assign) + bool(self.absorbed)
        return (self.style.observations(self) - intercepts) * self.design.copies

    @property
    def iter(self) -> int:
        """The number of iterations."""
        return self.estimate.iterations

    @property
    def converged(self) -> bool:
        """Whether the fit reached a maximum. A separated fit has none to reach."""
        return self.estimate.converged

    @property
    def boundary(self) -> bool:
        """Whether the maximum lies on the edge of the valid means."""
        return self.estimate.on_boundary

    @property
    def route(self) -> tuple[str, ...]:
        """The starts and strategies that the engine took, in order."""
        return self.estimate.route

    @property
    def problems(self) -> list[tuple[str, type[Warning]]]:
        """What the fit warned of, and its summary repeats."""
        return problems(self.measures)

    # Goodness of fit

    @property
    def deviance(self) -> float:
        """The residual deviance; for `lm`, the weighted residual sum of squares.

        As in lme4, a `glmer` has that at its random effects. Any other mixed model has −2ℓ.
        """
        conditional = self.measures.conditional_deviance if self.mixed else None
        return self.estimate.deviance if conditional is None else conditional

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset."""
        return self.measures.null_deviance

    @property
    def dispersion(self) -> float:
        """1, or Pearson's χ² over the residual degrees of freedom."""
        return self.measures.dispersion

    @property
    def deviance_scale(self) -> float:
        """What divides a change in deviance to give a likelihood ratio."""
        return 1.0 if self.mixed else self.dispersion

    @property
    def sigma(self) -> float:
        """The residual standard error: the root of the dispersion."""
        return math.sqrt(self.dispersion)

    def criterion(self, k: float) -> float:
        """−2ℓ, plus k for each parameter."""
        return k * self.n_parameters - 2 * self.measures.log_likelihood

    @property
    def aic(self) -> float:
        """Akaike's criterion; NaN for a family with no likelihood."""
        return self.criterion(2)

    # Covariances and estimands

    def covariance(self, vcov: VcovArgument = None) -> Covariance:
        """The covariance that a verb's `vcov` names. The default is the fit's own.

        Give it to an estimand's `wald`. Its entries are in the engine's coordinates, which are not
        always the coefficients: for their matrix, use the verb `vcov`.
        """
        if vcov is None and self.carried:
            return self.carried
        if vcov is None or (isinstance(vcov, str) and vcov == "model"):
            information = self.estimate.information
            if self.mixed and (slopes := self.mixed.sensitivities) is not None:
                return Satterthwaite(information, self.dispersion, slopes, df=math.inf)
            is_exact = self.family.estimates_dispersion and not self.mixed
            return ModelBased(
                information, self.dispersion, df=self.df_residual if is_exact else math.inf
            )
        return covariance_for(self, vcov)

    def coefficient_estimand(self) -> Estimand:
        """Every coefficient, as it is tabled."""
        values, unsettled = self.measures.limits.copy(), None
        if self.measures.infinite:
            unsettled = np.outer(np.where(np.isinf(values), 2 * np.sign(values), 0), [0, 1, 1])
        return Estimand(values, OfCoefficients(self.parameters), unsettled=unsettled)

    def combination(self, weights: ArrayLike) -> Estimand:
        """Linear combinations of the coefficients: `weights` has a row of them for each.

        Examples:
            >>> fit = lm("mpg ~ wt + hp", mtcars)
            >>> fit.combination([0, 1, 100]).wald(fit.covariance("HC3")).error.round(3)
            array([0.869])
        """
        weights, count = np.atleast_2d(np.asarray(weights, float)), len(self.parameters.names)
        if weights.shape[1:] != (count,):
            raise GLMError(f"weights needs {count} columns, but has the shape {weights.shape}.")
        jacobian = self.parameters.gradients(weights)
        unsettled = estimability.unsettled(self.measures, weights)
        return Estimand(jacobian @ self.estimate.beta, jacobian, unsettled=unsettled)

    def average(
        self, target: Target, rows: Source, variants: Variants | None = None, groups: int = 1
    ) -> Estimand:
        """The mean of a target over some rows, by their weights: one value for each of its labels.

        For example, `fit.average(fit.family.targets["response"], fit.rows)`. Rows sorted into
        `groups` give those values for each group. `variants` makes changed copies of the rows, as
        by `recipe.changed`, and all of that is then given for each copy.
        """
        return average(self.measures, target, rows, variants, groups)

    def evaluate(
        self, target: Target, design: Design, covariance: Covariance, effects: Effects | None = None
    ) -> Callable[[Block], Wald]:
        """A function from each block of a design to its rows' targets, of shape (M, n).

        Their errors include those of the random `effects` that the rows carry.
        """
        beta, outputs = self.estimate.beta.reshape(design.shape), design.outputs
        tables = design.tabulate(covariance.entries)
        covariance = replace(covariance, rounding=None)  # the tables hold nothing to compare with

        random = self._uncertainty(design.source, effects) if effects and self.mixed else None
        of_levels, dispersion = self._level_variances(covariance), self.dispersion

        def of_block(block: Block) -> Wald:
            values, slopes = target.on_scale(block.predictor(beta))
            among = block.among(tables, outputs)
            if random:
                among = random.added_to(among, block, covariance.matrix)
            if of_levels:
                among += dispersion * of_levels(block)
            return Estimand(values, OfRows(slopes, among), target.scale).wald(covariance)

        return of_block

    def _level_variances(self, covariance: Covariance) -> Callable[[Block], Array] | None:
        if self.absorbed:
            self.require_rows()
        if covariance.label:
            self.require_written_out(
                f"The error of a prediction from {covariance.label}", 'Give vcov="model", or'
            )
        return self.measures.level_variances

    def _uncertainty(self, rows: Source, effects: Effects) -> Uncertainty:
        if not (isinstance(rows, Rows) and self.design.in_memory):
            raise GLMError(
                "The error of a prediction that includes random effects needs the new rows and "
                'those of the fit in memory. Give re_form="~0" for that of a typical group.'
            )
        with self.data.unedited():
            return Uncertainty.of(self.estimate, rows, effects)

    # Rows

    @property
    def linear_predictors(self) -> Shape:
        """η for each row."""
        names = [predictor.name for predictor in self.model.predictors]
        return self.per_row(lambda row: row.eta, names if len(names) > 1 else None)

    @property
    def fitted_values(self) -> Shape:
        """μ for each row; for several classes, each one's probability."""
        return self.per_row(lambda row: row.mu, self.family.classes or None)

    @cached_property
    def complete_design(self) -> Design:
        """The design on all complete rows."""
        return self.design.on(self.rows)

    @overload
    def per_row(self, function: Callable[[Working], Array]) -> Floats: ...
    @overload
    def per_row(
        self, function: Callable[[Working], Array], names: Sequence[str]
    ) -> pd.DataFrame: ...
    @overload
    def per_row(self, function: Callable[[Working], Array], names: Names) -> Shape: ...
    def per_row(self, function: Callable[[Working], Array], names: Names = None) -> Labelled:
        """A function of each block, on the data's index: a Series, or with names a DataFrame.

        For n rows the function returns the shape (n,), or (len(names), n). On Dask this is lazy.
        """
        return self.complete_design.per_row(on_blocks(self.estimate, function), names)

    def sum_rows[T](self, function: Callable[[Working], T], merge: Callable[[T, T], T] = add) -> T:
        """A function of each block of the rows of positive weight, added up. It works on Dask."""
        return self.design.total(on_blocks(self.estimate, function), merge)
