"""Responses beside their predictions: in the fit's own rows, in new ones, or out of fold."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.rows import Rows
from rglm.diagnostics.folds import Folds, Outcomes
from rglm.errors import DataError, GLMError, listing, warn
from rglm.formula.frame import evaluate_frame
from rglm.formula.partitions import as_data
from rglm.formula.values import Factor
from rglm.models.census import take_census
from rglm.models.estimability import warn_of_unsettled_rows
from rglm.models.extras import read_extra
from rglm.models.fitted import Fitted
from rglm.models.recipe import response_arrays
from rglm.models.row_weights import NoWeights, own_weights, weighted_by

LEAST_FOLD = 10  # outcomes, to rank within it
OWN_EFFECTS = (
    "The predictions include random effects that were fitted to these same rows,\n"
    "which flatters them much more if the groups are small."
)
TIE = 1e-12  # of a prediction: equal rows can differ by this much, by the order of a sum


@dataclass(frozen=True, eq=False)
class Scored:
    """Some n outcomes of positive weight, from rows in memory.

    Attributes:
        eta: Their linear predictors.
        origin: In words, where they and their predictions come from.
        notes: What a reader must know of that.
        folds: Those of a cross-validation.
    """

    fit: Fitted
    source: Rows
    outcomes: Outcomes
    eta: Array
    origin: str
    notes: tuple[str, ...] = ()
    folds: Folds | None = None

    @classmethod
    def of(
        cls, fit: Fitted, newdata: Any = None, cv: Any = None, weights: Any = None, seed: Any = None
    ) -> Scored:
        """The arguments are those of `performance`."""
        if newdata is not None and cv is not None:
            raise GLMError("Give newdata or cv, not both: cv splits the fit's own rows.")
        if weights is not None and newdata is None:
            raise GLMError("weights are those of new rows, and no newdata was given.")
        if seed is not None and not pd.api.types.is_integer(cv):
            raise GLMError("seed is for random folds, as with cv=10.")
        if newdata is None:
            fit.require_rows(in_memory=True)
        if cv is not None:
            return _out_of_fold(fit, Folds.of(fit, cv, seed))
        rows: Any = fit.design.source if newdata is None else _new_rows(fit, newdata, weights)
        scored = partial(
            cls, fit, rows, Outcomes.of(rows), fit.design.on(rows).predictors(fit.estimate.beta)
        )
        if newdata is None:
            return scored(f"the {rows.count:,} rows of the fit", (OWN_EFFECTS,) * bool(fit.mixed))
        warn_of_unsettled_rows(fit.measures, rows, True, fit.family.targets["response"])
        lost = len(rows.data.index) - rows.count
        notes = [f"{lost:,} rows with a missing value or no weight are left out."] * bool(lost)
        if fit.mixed:
            is_new = np.any([x.codes(rows) < 0 for x in fit.mixed.groupings], axis=0)
            notes.append(_on_levels(int(is_new.sum()), rows.count))
        return scored(f"{rows.count:,} new rows", tuple(notes))

    @cached_property
    def rows(self) -> Rows:
        """The row of each outcome."""
        return self.source.where(self.outcomes.which)

    @cached_property
    def y(self) -> Array:
        """The responses, or the numbers of their classes."""
        y = self.outcomes.y
        return y if self.fit.family.has_classes else np.asarray(y, float)

    @cached_property
    def deviances(self) -> Array:
        return self.fit.family.deviance(self.y, self.eta)

    @cached_property
    def mu(self) -> Array:
        with np.errstate(all="ignore"):
            return self.fit.family.mean(self.eta)

    @property
    def weights(self) -> Array:
        return self.outcomes.weights

    @cached_property
    def offset(self) -> Array | None:
        return self.rows.take(self.rows.offset)

    @cached_property
    def exposure(self) -> Array:
        """Each row's weight, times whatever a logarithmic offset says that it was exposed to."""
        if self.offset is None or not self.fit.family.offset_is_exposure:
            return self.weights
        return self.weights * np.exp(np.atleast_2d(self.offset)[0])

    def trials(self) -> Scored:
        """With each class of a row of trials as an outcome of its own, weighted by its count."""
        family, outcomes = self.fit.family, self.outcomes
        if not family.weights_are_counts:
            return self
        own, y, counts = outcomes._replace(which=np.arange(len(outcomes.which))).by_class()
        if family.estimates_dispersion:  # the trials are worth fewer, and the weights have no unit
            with np.errstate(all="ignore"):
                squares = (
                    self.weights * (self.y - self.mu) ** 2 / family.response_variance(self.eta)
                )
            counts = counts / (np.nanmean(squares[squares < np.inf]) or 1)
        folds = self.folds and self.folds._replace(numbers=self.folds.numbers[own])
        outcomes = Outcomes(outcomes.which[own], y, counts)
        return replace(self, outcomes=outcomes, eta=self.eta[..., own], folds=folds)

    def comparable(self) -> list[Scored]:
        """The parts within which to rank: random folds, if they are large enough, or else all.

        A fold with many events leaves few to its own fit. So across folds, the higher outcomes
        tend to get the lower predictions.
        """
        folds = self.folds
        if not (folds and folds.are_random and self._size >= LEAST_FOLD * folds.size):
            return [self]
        members = (np.flatnonzero(folds.numbers == k) for k in np.unique(folds.numbers))
        return [
            replace(self, outcomes=self.outcomes.take(x), eta=self.eta[..., x], folds=None)
            for x in members
        ]

    @property
    def _size(self) -> float:
        return self.weights.sum() if self.folds and self.folds.splits_trials else len(self.weights)

    @cached_property
    def ranks(self) -> Array:
        """From 0, in the order of the predictions per unit of exposure. Ties share one."""
        rate = self.mu * (self.weights / self.exposure)
        order = np.argsort(rate)
        ordered, ranks = rate[order], np.zeros(len(rate), int)
        ranks[order[1:]] = np.cumsum(np.diff(ordered) > TIE * np.abs(ordered[1:]))
        return ranks

    def by_rank(self, values: Array) -> Array:
        """The sum of some values at each rank."""
        return np.bincount(self.ranks, values)


def _on_levels(new: int, count: int) -> str:
    """How a mixed model predicted so many rows, of which some have a level that it has not seen."""
    if not new:
        return "Each row is of known groups, and is predicted with their random effects."
    subject = "Each row has" if new == count else f"{new:,} of the rows have"
    return (
        f"{subject} a new level, whose random effects are taken as zero.\n"
        "That is a typical group, and under most links not the mean over groups.\n"
        "Known levels have their own effects."
    )


def _new_rows(fit: Fitted, newdata: Any, weights: Any) -> Rows:
    recipe, data = replace(fit.recipe, allows_new_levels=True), as_data(newdata)
    source = recipe.new_source(data)
    if not isinstance(source, Rows):
        data.to_pandas()  # which refuses
    assert isinstance(source, Rows) and recipe.request.response
    request = replace(recipe.request, weights=None, subset=None, variables=(), offsets=())
    frame = evaluate_frame(request, data, recipe.memory, source.used)
    response = frame.values[recipe.request.response.text]
    if isinstance(response, Factor) and recipe.classes:
        if unseen := response.occurring(frame.rows) - set(recipe.classes):
            raise DataError(
                f"The response {fit.response} has the value {listing(sorted(unseen))}, which the "
                f"fit never saw. Its classes are {listing(recipe.classes)}."
            )
    elif recipe.classes and not recipe.has_trials:
        raise DataError(f"The response {fit.response} held labels in the fit, but not here.")
    take_census(frame, request, fit.family)  # which refuses a response out of range
    y, trials, _ = response_arrays(frame, request, fit.family, recipe.classes)
    rows: Any = replace(source, y=y, weights=trials, used=frame.rows, count=frame.count(frame.rows))
    if weights is not None:
        rows = weighted_by(rows, read_extra(rows, weights, "weights"))
        rows = rows if trials is None else replace(rows, weights=rows.weights * trials)
    elif recipe.request.weights:
        try:
            rows = weighted_by(rows, own_weights(recipe, fit.family, rows))
        except NoWeights as error:
            raise DataError(
                f"The fit has weights, so give those of the new rows, or weights=1. {error}"
            ) from error
    if not (rows := rows.with_positive_weight()).count:
        raise DataError("No new row has the response, every predictor and a positive weight.")
    return rows


def _out_of_fold(fit: Fitted, folds: Folds) -> Scored:
    rows: Any = fit.design.source
    with fit.data.unedited():
        eta = folds.predictors(fit)
    known, notes = np.flatnonzero(~np.isnan(eta[0])), []
    outcomes = folds.outcomes.take(known)
    count = len(np.unique(outcomes.which))
    if len(known) < eta.shape[1]:
        cause = "since the other folds lack their level or cell"
        if not count:
            raise GLMError(f"No row can be predicted, {cause}.")
        notes.append(f"{eta.shape[1] - len(known):,} rows are left out, {cause}.")
        warn(notes[0])
    if rows.weights is not None and not folds.splits_trials:
        notes.append("Each row lies in one fold, whatever its weight.")
    if fit.mixed:
        new = len(np.unique(outcomes.which[folds.of_new_levels(fit)[known]]))
        notes.append(_on_levels(new, count))
        notes += ["To hold out whole groups, give their column as cv."] * (new < count)
    how = "leaving out each trial" if folds.by_trial else f"{folds.size:,}-fold cross-validation"
    eta = eta[:, known] if len(eta) > 1 else eta[0, known]
    return Scored(
        fit,
        rows,
        outcomes,
        eta,
        f"{count:,} rows, by {how}",
        tuple(notes),
        folds._replace(numbers=folds.numbers[known]),
    )
