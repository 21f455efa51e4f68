"""Cross-validation: each fold of a fit's rows, predicted by a fit to the others."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.design.rows import Rows
from rglm.errors import DataError, GLMError, SeparationWarning, warn
from rglm.formula.values import missing
from rglm.models.clusters import cluster_keys
from rglm.models.estimability import rows_that_move
from rglm.models.extras import Extra, read_extra
from rglm.models.fitted import Fitted
from rglm.progress import progress

MAX_FOLDS = 10_000


class Outcomes(NamedTuple):
    """Responses and their weights, each from the row whose number is in `which`."""

    which: Array
    y: Array
    weights: Array

    @classmethod
    def of(cls, rows: Rows) -> Outcomes:
        """One for each row."""
        weights = np.ones(rows.count) if rows.weights is None else rows.take(rows.weights)
        return cls(np.arange(rows.count), rows.take(rows.y), weights)

    def by_class(self) -> Outcomes:
        """From shares of trials, one for each class that a row had, weighted by its count."""
        y = self.y
        if y.ndim == 1 and (y.dtype.kind != "f" or not y @ (1 - y)):
            return self
        shares = y if y.ndim > 1 else np.array([1 - y, y])
        rows, classes = np.nonzero(shares.T)
        return Outcomes(self.which[rows], classes, self.weights[rows] * shares[classes, rows])

    def take(self, which: Array) -> Outcomes:
        return Outcomes(self.which[which], self.y[..., which], self.weights[which])


class Folds(NamedTuple):
    """A fit's outcomes, in folds.

    Attributes:
        numbers: That of each one's fold.
        are_random: Whether each fold is a sample of the whole.
        splits_trials: Whether a row's trials go to different folds.
        by_trial: Whether each fold stands for leaving out any one of its like trials.
    """

    outcomes: Outcomes
    numbers: Array
    are_random: bool = False
    splits_trials: bool = False
    by_trial: bool = False

    @classmethod
    def of(cls, fit: Fitted, cv: Any, seed: Any) -> Folds:
        """The arguments are those of `performance`."""
        rows: Any = fit.design.source
        is_loo = isinstance(cv, str) and cv == "loo" and cv not in rows.data
        if not is_loo and (isinstance(cv, str) or not np.isscalar(cv)):
            labels = fold_labels(read_extra(rows, cv, "cv"), rows)
            return cls(Outcomes.of(rows), pd.factorize(labels)[0])
        trials = _whole_trials(fit, rows)
        outcomes = trials or Outcomes.of(rows)
        count = len(outcomes.which)
        if is_loo:
            return cls(outcomes, np.arange(count), False, bool(trials), bool(trials))
        most = min(int(trials.weights.sum()) if trials else count, MAX_FOLDS)
        if not (pd.api.types.is_integer(cv) and 2 <= cv <= most):
            raise GLMError(f"cv must be a number of folds from 2 to {most:,}, not {cv!r}.")
        if not trials:
            return cls(outcomes, random_folds(count, cv, seed), True)
        counts = _generator(seed).multinomial(trials.weights.astype(np.int64), np.full(cv, 1 / cv))
        which, numbers = np.nonzero(counts)
        outcomes = trials.take(which)._replace(weights=counts[which, numbers].astype(float))
        return cls(outcomes, np.unique(numbers, return_inverse=True)[1], True, True)

    @property
    def size(self) -> int:
        """The number of folds."""
        return int(self.numbers.max()) + 1

    def predictors(self, fit: Fitted) -> Array:
        """η for each outcome, of shape (K, n). It is NaN where the other folds cannot tell."""
        if not 2 <= self.size <= MAX_FOLDS:
            raise GLMError(f"cv takes from 2 to {MAX_FOLDS:,} folds, and this has {self.size:,}.")
        model = replace(fit.model, control=replace(fit.model.control, like_r=False))
        if fit.call.family.estimates_theta:
            model = replace(model, distribution=fit.call.family)
        start = np.nan_to_num(fit.parameters.from_engine(fit.estimate.beta))
        rows, expansion, unfinished = self._rows(fit), fit.recipe.expansion, 0
        eta = np.zeros((fit.design.outputs, rows.count))
        for fold in progress("cv", range(self.size), "fold"):
            inside = self.numbers == fold
            test, train = rows.where(np.flatnonzero(inside)), rows.where(np.flatnonzero(~inside))
            if self.by_trial:
                train = replace(rows, weights=self.outcomes.weights - inside).with_positive_weight()
            if fit.family.is_ordered:
                _refuse_lost_class(fit.family.classes, train)
            design = Design(train, expansion, outputs=fit.design.outputs)
            found = replace(model, design=design).fit(start if fit.converged else None)
            if (
                part := found.mixed or found.absorbed
            ):  # the whole fit's effects have seen these rows
                test = part.effects.added_to(test)
            own = found.design.on(test).predictors(found.beta)
            if found.rank < fit.rank:
                moved = rows_that_move(replace(fit.measures, estimate=found, rows=train), True)
                own[..., Design(test, expansion).array(moved)[0]] = np.nan
            eta[:, inside] = own
            unfinished += not found.converged
        if unfinished:
            warn(
                f"In {unfinished} of {self.size} folds the fit is separated or did not converge, "
                "so some predictions are at their limits. Merge rare levels, or use more folds.",
                SeparationWarning,
            )
        return eta

    def of_new_levels(self, fit: Fitted) -> Array:
        """Whether each outcome has a level of some grouping factor that the other folds lack."""
        rows, is_new = self._rows(fit), np.zeros(len(self.numbers), bool)
        for grouping in fit.mixed.groupings if fit.mixed else ():
            codes = grouping.codes(rows)
            if self.by_trial:
                is_new |= np.bincount(codes, self.outcomes.weights)[codes] == 1
            else:
                is_new |= (
                    pd.Series(self.numbers).groupby(codes).transform("nunique").eq(1).to_numpy()
                )
        return is_new

    def _rows(self, fit: Fitted) -> Rows:
        """One for each outcome."""
        rows: Any = fit.design.source
        if not self.splits_trials:
            return rows
        which, y, weights = self.outcomes
        rows = rows.where(which)
        values, offset = tuple(map(rows.take, rows.values)), rows.take(rows.offset)
        return Rows(None, rows.count, values, y, weights, offset)


def _refuse_lost_class(classes: list[str], train: Rows) -> None:
    """Only the rows of a middle class keep its thresholds from crossing."""
    counts = np.bincount(train.take(train.y).astype(int), minlength=len(classes))
    if lost := [name for name, count in zip(classes[1:-1], counts[1:-1]) if not count]:
        raise GLMError(
            f"Every row of the class {lost[0]!r} is in one fold, so the other folds cannot fit its "
            "thresholds. Merge it with a class beside it, or choose folds that divide its rows."
        )


def _whole_trials(fit: Fitted, rows: Rows) -> Outcomes | None:
    """The counts of each row's outcomes, if its trials are independent and whole in number."""
    family = fit.family
    if rows.weights is None or not family.weights_are_counts or family.estimates_dispersion:
        return None
    trials = Outcomes.of(rows).by_class()
    whole = np.rint(trials.weights)
    return trials._replace(weights=whole) if np.allclose(whole, trials.weights) else None


def _generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(0 if seed is None else seed)
    except (TypeError, ValueError) as error:
        raise GLMError(f"seed must be a whole number from 0, not {seed!r}.") from error


def random_folds(rows: int, folds: int, seed: Any) -> Array:
    """Each row's, from 0. Their sizes differ by at most one."""
    return _generator(seed).permutation(rows) % folds


def fold_labels(column: Extra, rows: Rows, portable: bool = False) -> Array:
    """Each row's fold, from a column. If `portable`, they compare across partitions."""
    assert rows.data
    value = column.read(rows.data)
    if (gaps := rows.take(missing(value))).any():
        raise DataError(f"The fold {column.label} is missing in {rows.name(gaps.argmax())}.")
    return rows.take(cluster_keys(value, portable))
