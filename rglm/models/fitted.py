"""A fitted model, with all that a verb may use. `Fit` adds the verbs themselves as methods."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, NamedTuple, Self, TypeVar, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rglm.arrays import Array, add
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.rows import Labelled, Names, NoRows, Source
from rglm.engine.estimate import Estimate
from rglm.errors import GLMError, warn
from rglm.families import Distribution
from rglm.families.targets import Target
from rglm.formula.data import Data
from rglm.models import estimability
from rglm.models.averages import Variants, average
from rglm.models.call import ModelCall
from rglm.models.covariance import Covariance, ModelBased
from rglm.models.estimand import Estimand, OfCoefficients, OfRows, Wald
from rglm.models.measures import Measures
from rglm.models.model import Model
from rglm.models.parameters import Parameters
from rglm.models.prepare import prepare
from rglm.models.problems import problems
from rglm.models.recipe import Recipe
from rglm.models.styles import Style
from rglm.models.thresholds import crossing_rows
from rglm.models.vcov_argument import VcovArgument, covariance_for
from rglm.models.working import Working, on_blocks

# Coefficients and means are a Series, or a DataFrame where each class has its own.
Shape = TypeVar("Shape", bound="pd.Series[float] | pd.DataFrame", covariant=True)
T = TypeVar("T")


class FStatistic(NamedTuple):
    value: float
    numdf: int
    dendf: int


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Generic[Shape]):
    """A fit without its verbs: what a verb takes. It never changes. R has no equivalent.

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
        with call.data.counting_passes(call.control.trace), call.data.unedited():
            call, recipe, model, rows, dropped = prepare(call)
            fit = cls(call, recipe, model.fit(call.start_for(model.design)), rows, dropped)
            if count := crossing_rows(fit.design, fit.estimate.beta):
                raise GLMError(
                    f"With these nominal terms the thresholds cross in {count:,} rows, which gives "
                    "a class a negative probability, as when a level lacks that class. Merge "
                    "classes or levels, or free fewer terms."
                )
            if (vcov := call.options["vcov"]) not in (None, "model"):
                fit = replace(fit, carried=fit.covariance(vcov))
        for message, category in fit.problems:
            warn(message, category)
        return fit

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
        """The unfitted model, at any theta that was estimated."""
        control = replace(self.call.control, trace=False)
        return Model(self.design, self.family, self.call.penalty, control)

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
    def zeta(self) -> "pd.Series[float]":
        """An ordinal fit's thresholds, and then each nominal term's shifts of them."""
        if not self.family.is_ordered:
            raise AttributeError("Only an ordinal fit has zeta.")
        values = pd.Series(self.parameters.from_engine(self.estimate.beta), self.parameters.names)
        return values[~self.parameters.are_coefficients]

    @property
    def infinite(self) -> list[str]:
        """The coefficients whose estimates are infinite, because of separation.

        Tables show them as infinite. `coefficients` keeps the finite iterate that predictions use.
        """
        return list(self.measures.infinite)

    @property
    def theta(self) -> float:
        """The negative binomial's size parameter."""
        if self.parameters.has_auxiliary:
            return math.exp(self.measures.limits[-1])
        if (theta := getattr(self.family, "theta", None)) is None:
            raise AttributeError("Only a negative binomial fit has theta.")
        return float(theta)

    @property
    def se_theta(self) -> float:
        """The standard error of an estimated theta."""
        if self.parameters.has_auxiliary:
            return self.theta * self.coefficient_estimand().wald(self.covariance()).error[-1]
        if self.estimate.theta_error is None:
            raise AttributeError("Only a negative binomial fit that estimates theta has se_theta.")
        return self.estimate.theta_error

    # Size and convergence

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return len(self.estimate.beta)

    @property
    def n_parameters(self) -> int:
        """The rank, and one more for an estimated dispersion or theta."""
        has_theta = self.estimate.theta_error is not None
        return self.rank + int(self.family.estimates_dispersion or has_theta)

    @property
    def df_residual(self) -> int:
        """The rows of positive weight, less the rank."""
        return self.style.observations(self) * self.design.copies - self.rank

    @property
    def df_null(self) -> int:
        """The residual degrees of freedom of the model with only the intercept and offset."""
        intercepts = len(self.recipe.expansion.null.assign)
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
        """The residual deviance; for `lm`, the weighted residual sum of squares."""
        return self.estimate.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset."""
        return self.measures.null_deviance

    @property
    def dispersion(self) -> float:
        """1, or Pearson's χ² over the residual degrees of freedom."""
        return self.measures.dispersion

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
    def pseudo_r_squared(self) -> float:
        """A beta regression's squared correlation of its predictor with the linked response."""
        if (share := self.measures.pseudo_r_squared) is None:
            raise AttributeError("Only a beta regression has this.")
        return share

    @property
    def fstatistic(self) -> FStatistic:
        """The F test of a least-squares fit against the null model, under constant variance."""
        df = self.df_null - self.df_residual
        with np.errstate(all="ignore"):
            explained = np.float64(self.r_squared * self.null_deviance) / df
            return FStatistic(float(explained / self.dispersion), df, self.df_residual)

    # Covariances and estimands

    def covariance(self, vcov: VcovArgument = None) -> Covariance:
        """The covariance that a verb's `vcov` names. The default is the fit's own.

        Give it to an estimand's `wald`. Its entries are in the engine's coordinates, which are not
        always the coefficients: for their matrix, use the verb `vcov`.
        """
        if vcov is None and self.carried:
            return self.carried
        if vcov is None or (isinstance(vcov, str) and vcov == "model"):
            df = self.df_residual if self.family.estimates_dispersion else math.inf
            return ModelBased(self.estimate.information, self.dispersion, df=df)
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
        self, target: Target, design: Design, covariance: Covariance
    ) -> Callable[[Block], Wald]:
        """A function from each block of a design to its rows' targets, of shape (M, n)."""
        beta, outputs = self.estimate.beta.reshape(design.shape), design.outputs
        tables = design.tabulate(covariance.entries)
        covariance = replace(covariance, rounding=None)  # the tables hold nothing to compare with

        def of_block(block: Block) -> Wald:
            values, slopes = target.on_scale(block.predictor(beta))
            jacobian = OfRows(slopes, block.among(tables, outputs))
            return Estimand(values, jacobian, target.scale).wald(covariance)

        return of_block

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
    def per_row(self, function: Callable[[Working], Array]) -> "pd.Series[float]": ...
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

    def sum_rows(self, function: Callable[[Working], T], merge: Callable[[T, T], T] = add) -> T:
        """A function of each block of the rows of positive weight, added up. It works on Dask."""
        return self.design.total(on_blocks(self.estimate, function), merge)

    # What a fit can do

    @property
    def has_leverages(self) -> bool:
        """Whether each row has one linear predictor and one residual."""
        return self.design.outputs == 1 and not self.family.has_classes

    def require_leverages(self, verb: str, advice: str = "") -> None:
        """Refuse a verb that needs them."""
        if not self.has_leverages:
            raise GLMError(
                f"{verb} is not defined for this {self.family.name} fit: a row has several linear "
                f"predictors or residuals. {advice}".strip()
            )

    def require_rows(self, in_memory: bool = False) -> None:
        """Refuse a verb that needs the rows, if the fit was loaded or they are in partitions."""
        if isinstance(self.rows, NoRows):
            self.rows.refuse()
        if in_memory and not self.design.in_memory:
            self.data.to_pandas()  # which refuses
