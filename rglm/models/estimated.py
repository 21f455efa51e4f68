"""Fits a call, and holds the result: its coefficients, its convergence, and access to its rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.design import Design, OnBlock
from rglm.design.rows import NoRows, Source
from rglm.engine.estimate import Estimate, estimate
from rglm.engine.theta import estimate_theta
from rglm.errors import ConvergenceWarning, GLMError, SeparationWarning, listing, warn
from rglm.families import Distribution, NegativeBinomial
from rglm.formula.data import Data
from rglm.formula.partitions import Partitions
from rglm.models import separated
from rglm.models.call import ModelCall
from rglm.models.prepare import prepare
from rglm.models.recipe import Recipe
from rglm.models.working import Working


@dataclass(frozen=True, eq=False, repr=False)
class Estimated:
    """It never changes. Names that start with an underscore are for rglm's own verbs."""

    _call: ModelCall
    _recipe: Recipe
    _estimate: Estimate
    _rows: Source  # all complete rows, those of zero weight too
    _dropped: int  # rows left out for missing values

    @classmethod
    def _fit(cls, call: ModelCall) -> Self:
        with call.data.counting_passes(call.trace), call.data.unedited():
            call, recipe, family, rows, weighted, dropped = prepare(call)
            design = Design(weighted, recipe.expansion, outputs=family.outputs)
            start = None if call.start is None else _start(call.start, design)
            if family.estimates_theta:
                found = estimate_theta(design, family.link, call.control, start)
            else:
                found = estimate(design, family, call.control, start)
        model = cls(call, recipe, found, rows, dropped)
        for message, category in model._problems:
            warn(message, category)
        return model

    # What was fitted

    @property
    def family(self) -> Distribution:
        """The family, with theta or the classes as the fit found them."""
        return self._estimate.family

    @property
    def formula(self) -> str:
        """The formula, with any dot written out."""
        return self._recipe.formula.text

    @property
    def data(self) -> Data:
        """The table that was given."""
        return self._call.data

    @property
    def recipe(self) -> Recipe:
        return self._recipe

    @property
    def _response(self) -> str:
        assert self._recipe.formula.response
        return self._recipe.formula.response.text

    @property
    def _is_lm(self) -> bool:
        return self._call.function == "lm"

    @property
    def _classes(self) -> list[str]:
        """The classes of a multinomial model; none for any other."""
        return self.family.classes

    @property
    def _design(self) -> Design:
        """The rows of positive weight, in the engine's coordinates."""
        return self._estimate.design

    # Coefficients

    @cached_property
    def _names(self) -> pd.Index:
        """Every coefficient's name; in a multinomial model `class:column`."""
        columns = self._recipe.expansion.names
        classes = self._classes[1:]
        return (
            pd.Index([f"{k}:{name}" for k in classes for name in columns]) if classes else columns
        )

    @cached_property
    def _kept(self) -> Array:
        """The positions among those names of the coefficients that are not aliased."""
        width = len(self._recipe.expansion.assign)
        kept = self._design.basis.kept(width)
        outputs = self._design.copies
        return kept if outputs == 1 else (width * np.arange(outputs)[:, None] + kept).ravel()

    @property
    def _beta(self) -> Array:
        """The estimate in the engine's coordinates, with a row per linear predictor if several."""
        return self._estimate.beta.reshape(self._design.shape)

    def _to_coefficients(self, working: Array) -> Array:
        """Map the last axis from the engine's coordinates to all coefficients, NaN if aliased."""
        design, lead = self._design, working.shape[:-1]
        kept = design.basis.coefficients(working.reshape(*lead, *design.shape)).reshape(
            working.shape
        )
        return self._padded(kept)

    def _padded(self, kept: Array) -> Array:
        if not self._design.basis.aliased:
            return kept
        full = np.full((*kept.shape[:-1], len(self._names)), np.nan)
        full[..., self._kept] = kept
        return full

    @property
    def coefficients(self) -> Any:
        """A Series, with NaN where aliased; for a multinomial fit, a row per other class."""
        values, columns = self._to_coefficients(self._estimate.beta), self._recipe.expansion.names
        if classes := self._classes[1:]:
            return pd.DataFrame(
                values.reshape(len(classes), -1), classes, columns.copy(), copy=True
            )
        return pd.Series(values, columns.copy(), copy=True)

    @cached_property
    def _drift(self) -> Array:
        """For every coefficient, its part in a separating direction: see `separated.drift`."""
        found, drift = self._estimate.separation, np.zeros(len(self._names))
        if found:
            drift[self._kept] = separated.drift(self._design, found)
        return drift

    @cached_property
    def _limits(self) -> Array:
        """Every coefficient as it is tabled: NaN if aliased, and ±inf if infinite."""
        found, beta = self._estimate.separation, self._estimate.beta
        values = self._to_coefficients(beta)
        if not found:
            return values
        signs = self._padded(separated.signs(self._design, found, beta))
        return np.where(self._drift != 0, signs * np.inf, values)

    @cached_property
    def _infinite(self) -> tuple[str, ...]:
        found = self._estimate.separation
        return tuple(self._names[self._kept[found.infinite(self._design)]]) if found else ()

    @cached_property
    def _empty_levels(self) -> tuple[str, ...]:
        found = self._estimate.separation
        if not found:
            return ()
        return separated.empty_levels(self._design, self.family, found.direction, self._classes)

    @property
    def infinite(self) -> list[str]:
        """The coefficients whose estimates are infinite, because of separation.

        Tables show them as infinite. `coefficients` keeps the finite iterate that predictions use.
        """
        return list(self._infinite)

    # Size and convergence

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return len(self._estimate.beta)

    @property
    def df_residual(self) -> int:
        """The rows of positive weight, less the rank."""
        return self._design.count * self._design.copies - self.rank

    @property
    def df_null(self) -> int:
        """The residual degrees of freedom of the model with only the intercept and offset."""
        return (self._design.count - len(self._recipe.expansion.intercepts)) * self._design.copies

    @property
    def iter(self) -> int:
        """The number of iterations."""
        return self._estimate.iterations

    @property
    def converged(self) -> bool:
        """Whether the fit reached a maximum. A separated fit has none to reach."""
        return self._estimate.converged

    @property
    def boundary(self) -> bool:
        """Whether the maximum lies on the edge of the valid means."""
        return self._estimate.on_boundary

    @property
    def _problems(self) -> list[tuple[str, type[Warning]]]:
        """What the fit warns of, and its summary repeats."""
        if self._infinite:
            causes = "; ".join(self._empty_levels)
            remedy = "Merge or drop the levels concerned" if causes else "Simplify the model"
            text = (
                f"Separation: {causes + '. So ' if causes else ''}the estimates of "
                f"{listing(self._infinite)} are infinite, and have no Wald test. {remedy}, or use "
                'method="firth" (logit and Poisson models).'
            )
            return [(text, SeparationWarning)]
        notes = []
        if not self.converged:
            notes.append(
                f"The fit did not converge in {self.iter} iterations. "
                "Try a larger maxit, or another link."
            )
        if self.boundary:
            notes.append(
                "The maximum lies on the boundary: some fitted means are at the limit of their "
                "range, so standard errors and Wald tests are unreliable."
            )
        if self._estimate.theta_error is not None and self.theta == math.inf:
            notes.append(
                "theta is infinite: there is no overdispersion, so this is the Poisson fit."
            )
        return [(note, ConvergenceWarning) for note in notes]

    # Negative binomial fits

    @property
    def theta(self) -> float:
        """The negative binomial's size parameter."""
        if not isinstance(self.family, NegativeBinomial) or self.family.theta is None:
            raise AttributeError("Only a negative binomial fit has theta.")
        return self.family.theta

    @property
    def se_theta(self) -> float:
        """The standard error of an estimated theta."""
        if self._estimate.theta_error is None:
            raise AttributeError("Only a negative binomial fit that estimates theta has se_theta.")
        return self._estimate.theta_error

    # Rows

    @property
    def linear_predictors(self) -> Any:
        """η for each row."""
        return self._per_row(
            lambda row: row.eta, self._classes[1:] if self.family.outputs > 1 else None
        )

    @property
    def fitted_values(self) -> Any:
        """μ for each row; for a multinomial fit, each class's probability."""
        return self._per_row(lambda row: row.mu, self._classes or None)

    @cached_property
    def _everywhere(self) -> Design:
        """The design on all complete rows."""
        return self._design.on(self._rows)

    def _on_block(self, function: Any) -> OnBlock:
        # This may travel to Dask's workers, so it holds nothing of the model itself.
        family, beta, information_at = self.family, self._beta, self._estimate.information_at
        earlier = None if information_at is None else information_at.reshape(beta.shape)
        return lambda block: function(Working(block, family, beta, earlier))

    def _per_row(self, function: Any, names: str | Sequence[str] | None = None) -> Any:
        """A function of `Working` for every row, labelled."""
        return self._everywhere.per_row(self._on_block(function), names)

    def _total(self, function: Any, **merge: Any) -> Any:
        """A function of `Working`, summed over the rows of positive weight."""
        return self._design.total(self._on_block(function), **merge)

    def _refuse_classes(self, verb: str, reason: str = "each row has several residuals") -> None:
        if self._classes:
            raise GLMError(f"{verb} has no meaning for a multinomial fit: {reason}.")

    def _refuse_loaded(self) -> None:
        if isinstance(self._rows, NoRows):
            self._rows.refuse()

    def _require_rows_in_memory(self) -> None:
        self._refuse_loaded()
        if isinstance(self._call.data, Partitions):
            self._call.data.to_pandas()  # which refuses


def _start(given: Any, design: Design) -> Array:
    size = math.prod(design.shape)
    try:
        if isinstance(given, pd.Series) and set(given.index) == set(design.expansion.names):
            given = given[design.expansion.names]
        return np.nan_to_num(np.array(given, float).reshape(size))
    except (TypeError, ValueError) as error:
        names = listing(design.expansion.names)
        raise GLMError(f"start must have {size} numbers, for {names}.") from error
