"""How well each λ predicts held-out rows. Each fold is standardised and solved by itself."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.rows import Rows, Source
from rglm.diagnostics.folds import MAX_FOLDS, Outcomes, fold_labels, random_folds
from rglm.diagnostics.performance import auc
from rglm.diagnostics.scored import Scored
from rglm.engine.net.loss import against_reference
from rglm.engine.net.path import Net, Problem
from rglm.errors import ConvergenceWarning, DataError, GLMError, SeparationWarning, warn
from rglm.families import Distribution
from rglm.models.extras import read_extra
from rglm.models.fitted import Fitted
from rglm.net.settings import Folding
from rglm.progress import progress

LEAST_CHANCE = 1e-5  # as in glmnet, so that one confident mistake does not decide the choice
LEAST_FOLD = 3  # rows on average. With fewer, the error is from the rows and not from the folds.
NAMES = {
    "mse": "Mean-Squared Error",
    "mae": "Mean Absolute Error",
    "class": "Misclassification Error",
    "auc": "AUC",
}
OWN_DEVIANCES = ("binomial", "poisson", "multinomial")  # which glmnet names, if they are canonical


class Curve(NamedTuple):
    """A measure's name, and at each λ its mean and standard error: NaN where a fold failed."""

    name: str
    means: Array
    errors: Array

    @property
    def _losses(self) -> Array:
        return -self.means if self.name == NAMES["auc"] else self.means

    @property
    def best(self) -> int:
        """The position of the first λ with the best mean."""
        return int(np.nanargmin(self._losses))

    @property
    def simplest(self) -> int:
        """That of the first within one standard error of it."""
        return int(np.argmax(self._losses <= self._losses[self.best] + self.errors[self.best]))


def cross_validate(fit: Fitted, lambdas: Array, net: Net, folding: Folding) -> Curve:
    """`fit` is the path at any λ, and gives the rows."""
    family, control, measure = fit.family, fit.model.control, _measure(fit, folding.type_measure)
    folds, separated = list(_folds(fit.design.source, folding)), 0
    # For each fold and λ: the weight, and the weighted sums of the measure and of its square.
    sums = np.full((len(folds), len(lambdas), 3), np.nan)
    for own, (label, train, test) in zip(sums, progress("cv", folds, "fold")):
        try:
            found = Problem(fit.design.on(train()), family, net, control).path(lambdas)
        except DataError as error:
            raise DataError(f"Without fold {label}: {error} Use other folds.") from error
        held_out, betas = fit.design.on(test()), list(map(against_reference, found.coefficients))
        if measure == "auc":
            own[: len(betas)] = np.reshape([_auc(fit, held_out, x) for x in betas], (-1, 3))
        else:
            own[: len(betas)] = held_out.total(partial(_sums, family, measure, betas))
        separated += found.is_separated
    if separated:
        warn(
            f"In {separated} of {len(folds)} folds, the other rows lack a class or are separated "
            "by columns that have no penalty. So some predictions are at their limits.",
            SeparationWarning,
        )
    by_row = measure != "auc" and fit.design.count < LEAST_FOLD * len(folds)
    means, errors = _mean_and_error(sums, fit.design.count if by_row else None)
    if lost := np.count_nonzero(np.isnan(means)):
        message = (
            f"At {lost} of the {len(lambdas)} values of lambda, some fold has no solution or "
            "predicts a mean that is not valid."
        )
        if lost == len(lambdas):
            raise GLMError(f"{message} Try the family's default link.")
        warn(f"{message} Those values are not chosen.", ConvergenceWarning)
    return Curve(_name(family, measure), means, errors)


def _measure(fit: Fitted, asked: str) -> str:
    family = fit.family
    if asked in ("class", "auc") and not family.weights_are_counts:
        raise GLMError(f"type_measure={asked!r} is for classes, not for the {family.name} family.")
    if asked == "auc":
        if family.has_classes:
            raise GLMError("type_measure='auc' is for the Binomial family. Use 'class'.")
        fit.require_rows(in_memory=True)  # ranks are not a sum
    return "deviance" if asked == "default" else asked


def _name(family: Distribution, measure: str) -> str:
    if measure != "deviance" or family.linear:
        return NAMES.get(measure, NAMES["mse"])
    is_own = family.canonical and family.name in OWN_DEVIANCES
    return f"{family.name.capitalize() if is_own else 'GLM'} Deviance"


def _folds(source: Any, folding: Folding) -> Iterator[tuple[Any, Callable, Callable]]:
    """Each fold's label, and what makes its training and held-out rows when they are needed."""
    columns: list[str] = []
    labels: Callable[[Rows], Array]
    if folding.foldid is not None:
        column = read_extra(source, folding.foldid, "foldid")
        labels, columns = partial(fold_labels, column, portable=True), column.columns
    elif not isinstance(source, Rows):
        raise DataError("On a Dask frame, give foldid: a column, or text such as 'id %% 10'.")
    elif folding.nfolds > source.count:
        raise GLMError(f"nfolds is {folding.nfolds:,}, but there are {source.count:,} rows.")
    else:
        numbers = 1 + random_folds(source.count, folding.nfolds, folding.seed)
        labels = lambda _: numbers  # noqa: E731
    source = source.derive(lambda rows: rows, None, columns)
    sizes = source.reduce(lambda rows: Counter(labels(rows).tolist()), Counter.__add__)
    if not 3 <= len(sizes) <= MAX_FOLDS:
        raise GLMError(f"There must be 3 to {MAX_FOLDS:,} folds, and foldid has {len(sizes):,}.")

    def part(label: Any, inside: bool) -> Source:
        count = sizes[label] if inside else source.count - sizes[label]
        return source.derive(partial(_where, labels, label, inside), count)

    for label in sorted(sizes):
        yield label, partial(part, label, False), partial(part, label, True)


def _where(labels: Callable[[Rows], Array], label: Any, inside: bool, rows: Rows) -> Rows:
    return rows.where(np.flatnonzero((labels(rows) == label) == inside))


def _sums(family: Distribution, measure: str, betas: list[Array], block: Block) -> Array:
    sums, weights = np.empty((len(betas), 3)), block.prior
    for own, beta in zip(sums, betas):
        errors = _errors(family, measure, block.y, block.predictor(beta))
        own[:] = weights.sum(), weights @ errors, weights @ errors**2
    return sums


def _errors(family: Any, measure: str, y: Array, eta: Array) -> Array:
    """Each row's. As in glmnet, those of a binary outcome add up over both of its classes."""
    mu, shares = family.mean(eta), family.as_mean(y)
    if measure == "deviance" and family.weights_are_counts:
        mu = mu.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
        return family.unit_deviance(y, mu) - family.unit_deviance(y, shares)
    if measure == "deviance":
        low, high = family.eta_range
        return np.where((low < eta) & (eta < high), family.deviance(y, eta), np.nan)
    if family.weights_are_counts and mu.ndim == 1:
        mu, shares = np.array([1 - mu, mu]), np.array([1 - y, y])
    if measure == "class":
        return 1 - np.take_along_axis(shares, mu.argmax(axis=0)[None], 0)[0]
    return np.atleast_2d(np.abs(shares - mu) ** (2 if measure == "mse" else 1)).sum(axis=0)


def _auc(fit: Fitted, held_out: Design, beta: Array) -> tuple[float, float, float]:
    """In the form of `_sums`. A fold with only one class has no AUC, and so no weight."""
    rows: Any = held_out.source
    scored = Scored(fit, rows, Outcomes.of(rows), held_out.predictors(beta), "")
    value, weight = auc(scored.trials()).estimate, scored.weights.sum()
    return (0, 0, 0) if np.isnan(value) else (weight, weight * value, weight * value**2)


def _mean_and_error(sums: Array, rows: int | None) -> tuple[Array, Array]:
    """From the spread between the folds, or else between so many rows."""
    weights, totals, squares = np.moveaxis(sums[sums[:, 0, 0] != 0], 2, 0)
    if len(weights) < 2:
        raise GLMError("The AUC needs two folds that each hold both classes. Use fewer folds.")
    with np.errstate(all="ignore"):
        total = weights.sum(axis=0)
        means = totals.sum(axis=0) / total
        if rows:
            variances = (squares.sum(axis=0) / total - means**2).clip(0) / (rows - 1)
        else:
            spread = (weights * (totals / weights - means) ** 2).sum(axis=0)
            variances = spread / total / (len(weights) - 1)
    return means, np.sqrt(variances)
