"""Responses beside their predictions: in the fit's own rows, in new ones, or out of fold."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.design.rows import Rows
from rglm.errors import DataError, GLMError, SeparationWarning, listing, warn
from rglm.formula.frame import evaluate_frame
from rglm.formula.partitions import as_data
from rglm.formula.values import Factor, missing
from rglm.models.census import take_census
from rglm.models.clusters import cluster_keys
from rglm.models.estimability import rows_that_move, warn_of_unsettled_rows
from rglm.models.extras import read_extra
from rglm.models.fitted import Fitted
from rglm.models.recipe import response_arrays
from rglm.models.row_weights import NoWeights, own_weights, weighted_by
from rglm.progress import progress

MAX_FOLDS = 10_000
TIE = 1e-12  # of a prediction: equal rows can differ by this much, by the order of a sum


@dataclass(frozen=True, eq=False)
class Scored:
    """Some n rows in memory, of positive weight.

    Attributes:
        eta: Their linear predictors.
        origin: In words, where they and their predictions come from.
        notes: Which rows were left out.
    """

    fit: Fitted
    rows: Rows
    eta: Array
    origin: str
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, fit: Fitted, newdata: Any = None, cv: Any = None, weights: Any = None, seed: Any = None
    ) -> "Scored":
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
            return _out_of_fold(fit, _folds(fit, cv, seed))
        rows: Any = fit.design.source if newdata is None else _new_rows(fit, newdata, weights)
        eta = _predictors(fit.design.on(rows), fit.estimate.beta)
        if newdata is None:
            return cls(fit, rows, eta, f"the {rows.count:,} rows of the fit")
        warn_of_unsettled_rows(fit.measures, rows, new=True)
        lost = len(rows.data.index) - rows.count
        notes = [f"{lost:,} rows with a missing value or no weight are left out."] * bool(lost)
        return cls(fit, rows, eta, f"{rows.count:,} new rows", tuple(notes))

    @cached_property
    def y(self) -> Array:
        """The responses, or the numbers of their classes."""
        y = self.rows.take(self.rows.y)
        return y if self.fit.family.has_classes else np.asarray(y, float)

    @cached_property
    def deviances(self) -> Array:
        return self.fit.family.deviance(self.y, self.eta)

    @cached_property
    def mu(self) -> Array:
        with np.errstate(all="ignore"):
            return self.fit.family.mean(self.eta)

    @cached_property
    def weights(self) -> Array:
        rows = self.rows
        return np.ones(rows.count) if rows.weights is None else rows.take(rows.weights)

    @cached_property
    def offset(self) -> Array | None:
        return self.rows.take(self.rows.offset)

    @cached_property
    def exposure(self) -> Array:
        """Each row's weight, times whatever a logarithmic offset says that it was exposed to."""
        if self.offset is None or not self.fit.family.offset_is_exposure:
            return self.weights
        return self.weights * np.exp(np.atleast_2d(self.offset)[0])

    @property
    def _is_binary(self) -> bool:
        return self.y.ndim == 1 and not self.y @ (1 - self.y)

    def trials(self) -> "Scored":
        """With a row for each outcome that a row of trials had, weighted by its count."""
        if not self.fit.family.weights_are_counts or self.y.dtype.kind != "f" or self._is_binary:
            return self
        shares = self.y if self.y.ndim > 1 else np.array([1 - self.y, self.y])
        which, outcomes = np.nonzero(shares.T)
        counts, offset = self.weights[which] * shares[outcomes, which], self.offset
        offset = None if offset is None else offset[..., which]
        rows = Rows(None, len(which), (), outcomes, counts, offset)
        return replace(self, rows=rows, eta=self.eta[..., which])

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


def _new_rows(fit: Fitted, newdata: Any, weights: Any) -> Rows:
    recipe, data = fit.recipe, as_data(newdata)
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


def _folds(fit: Fitted, cv: Any, seed: Any) -> Array:
    """The number of each row's fold."""
    rows: Any = fit.design.source
    if isinstance(cv, str) and cv == "loo" and cv not in rows.data:
        folds = np.arange(rows.count)
    elif np.isscalar(cv) and not isinstance(cv, str):
        if not (pd.api.types.is_integer(cv) and 2 <= cv <= rows.count):  # type: ignore[operator]
            raise GLMError(f"cv must be a number of folds from 2 to {rows.count:,}, not {cv!r}.")
        folds = np.random.default_rng(0 if seed is None else seed).permutation(rows.count) % cv
    else:
        column = read_extra(rows, cv, "cv")
        if (gaps := rows.take(missing(value := column.read(rows.data)))).any():
            row = rows.data.row(rows.take(np.arange(len(rows.data.index)))[gaps.argmax()])
            raise DataError(f"The fold {column.label} is missing in {row}.")
        folds = pd.factorize(rows.take(cluster_keys(value)))[0]
    if not 2 <= folds.max() + 1 <= MAX_FOLDS:
        raise GLMError(f"cv takes from 2 to {MAX_FOLDS:,} folds, and this has {folds.max() + 1:,}.")
    return folds


def _out_of_fold(fit: Fitted, folds: Array) -> Scored:
    """Each fold is predicted by a fit to the others, on the same columns."""
    rows: Any = fit.design.source
    count, separated, expansion = folds.max() + 1, 0, fit.recipe.expansion
    model = replace(fit.model, control=replace(fit.model.control, like_r=False))
    if fit.call.family.estimates_theta:
        model = replace(model, distribution=fit.call.family)
    start = np.nan_to_num(fit.parameters.from_engine(fit.estimate.beta))
    eta = np.zeros((fit.design.outputs, rows.count))
    with fit.data.unedited():
        for fold in progress("cv", range(count), "fold"):
            inside = np.flatnonzero(folds == fold)
            train, test = rows.where(np.flatnonzero(folds != fold)), rows.where(inside)
            design = Design(train, expansion, outputs=fit.design.outputs)
            found = replace(model, design=design).fit(start if fit.converged else None)
            eta[:, inside] = _predictors(found.design.on(test), found.beta)
            separated += not found.converged
            if len(found.beta) < fit.rank:
                measures = replace(fit.measures, estimate=found, rows=train)
                aliased = Design(test, expansion).array(rows_that_move(measures, True))[0]
                eta[:, inside[aliased]] = np.nan
    if separated:
        warn(
            f"In {separated} of {count} folds the fit is separated or did not converge, so some "
            "predictions are at their limits. Merge rare levels, or use more folds.",
            SeparationWarning,
        )
    known, notes = np.flatnonzero(~np.isnan(eta[0])), []
    if len(known) < rows.count:
        cause = "since the other folds lack their level or cell"
        if not len(known):
            raise GLMError(f"No row can be predicted, {cause}.")
        notes.append(f"{rows.count - len(known):,} rows are left out, {cause}.")
        warn(notes[0])
    eta = eta[:, known] if len(eta) > 1 else eta[0, known]
    origin = f"{len(known):,} rows, by {count:,}-fold cross-validation"
    return Scored(fit, rows.where(known), eta, origin, tuple(notes))


def _predictors(design: Design, beta: Array) -> Array:
    return design.array(lambda block: block.predictor(beta.reshape(design.shape)))
