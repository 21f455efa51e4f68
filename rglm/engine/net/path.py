"""Solutions for a falling sequence of λ, each started from the last (Friedman and others, 2010).

With W the total prior weight, each minimises

    D(β)/2W + λ Σ fⱼ [α |sⱼβⱼ| + (1 − α)(sⱼβⱼ)²/2c]

where fⱼ is a column's penalty factor, and sⱼ its standard deviation or 1. As in glmnet, c is the
standard deviation of the response in least squares, and otherwise 1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.engine.estimate import estimate
from rglm.engine.net.columns import Columns
from rglm.engine.net.loss import Loss, predictors_of
from rglm.engine.net.newton import Search
from rglm.engine.net.penalty import Penalty
from rglm.engine.stopping import Control
from rglm.errors import DataError
from rglm.families import Distribution
from rglm.threads import single_threaded_blas

# These are glmnet's, so that the default path is the same.
LEAST_ALPHA = 1e-3  # no λ makes a ridge's coefficients zero, so its path starts as if α were this
LONG_RATIO, WIDE_RATIO = 1e-4, 1e-2  # of the last λ to the first, by the shape of the data
LEAST_LAMBDAS = 5  # before a path may end early
SATURATED = 0.999  # the share of the deviance explained at which it does
LEAST_GAIN = 1e-5  # and the gain in that share below which it does

SHARE_OF_LAMBDA = 1e-5  # an excess must also be small beside a tiny λ
FINEST = 1e-13  # of a typical score: rounding allows no smaller excess
LAST_DIGITS = 8  # nor one that is worth fewer units in the last place of η
NO_LOSS = 1e-7  # a separated start leaves less, if every response is at the same bound


class Net(NamedTuple):
    """A penalty, but for its strength λ.

    Attributes:
        alpha: The lasso's share.
        factors: f, of shape (p,). It is zero for an intercept, and infinite to leave a column out.
        standardize: Whether s is each column's standard deviation.
    """

    alpha: float
    factors: Array
    standardize: bool


@dataclass(frozen=True, eq=False)
class Solutions:
    """Those at m values of λ.

    Attributes:
        lambdas: In falling order.
        coefficients: Of the model matrix as it is: of shape (m, p), or for K classes (m, K, p).
        deviances: Of shape (m,).
        null_deviance: That with only the intercept and the offset.
        failed_at: The λ at which no solution was found, which ended the path.
        is_separated: Whether some estimate that has no penalty is infinite.
    """

    lambdas: Array
    coefficients: Array
    deviances: Array
    null_deviance: float
    failed_at: float | None = None
    is_separated: bool = False


class Problem:
    """The rows and a penalty, with the fit of the columns that have none."""

    @single_threaded_blas()
    def __init__(self, design: Design, family: Distribution, net: Net, control: Control) -> None:
        self.family, self.net, self.control = family, net, control
        count, self._start_is_infinite = predictors_of(family), False
        columns = Columns.of(Design(design.source, design.expansion, outputs=count))
        self.design, self.total_weight = columns.design, columns.total_weight
        loss = Loss(self.design, family, self.total_weight)

        is_usable = (columns.sizes > 0) & np.isfinite(net.factors)
        scales = (columns.spreads if net.standardize else 1.0) * is_usable
        factors = np.where(is_usable, net.factors, 0)
        self.weights = np.tile(factors * scales, count)  # fs
        self.sizes = np.tile(np.where(is_usable, columns.sizes, np.inf), count)

        start = self._start([0] * design.expansion.intercept)
        if not math.isfinite((null := loss.at(start)).loss):
            start = self._start(_free_terms(design, net))
        self.search = Search(loss, start)
        self.null_loss = null.loss
        self.typical_score, self.rounding = loss.typical(start)
        self._check_start()
        spread = math.sqrt(2 * null.loss) if family.linear else 1.0
        ridge = (1 - net.alpha) * self.weights * np.tile(scales, count) / spread
        self.penalty = Penalty(net.alpha * self.weights, ridge)

    def _start(self, terms: list[int]) -> Array:
        """The plain fit of some terms, in the coordinates of the path."""
        beta = np.zeros((predictors_of(self.family), self.design.width))
        if terms:
            expansion = self.design.expansion
            design = Design(
                self.design.source, expansion.select(terms), outputs=self.family.outputs
            )
            found = estimate(design, self.family, Control(epsilon=1e-12, like_r=False))
            self._start_is_infinite = not found.converged or found.on_boundary
            basis, own = found.design.basis, np.flatnonzero(np.isin(expansion.assign, terms))
            values = basis.coefficients(found.beta.reshape(self.family.outputs, -1))
            beta[-len(values) :, own[basis.kept(len(own))]] = values
        return self.design.basis.coordinates(beta).ravel()

    def _check_start(self) -> None:
        if not math.isfinite(self.search.point.loss):
            raise DataError(
                f"With every penalised coefficient at zero, the {self.family.link.name} link "
                "gives no valid mean. Give the formula an intercept."
            )
        is_at_bound = self._start_is_infinite and self.search.point.loss < NO_LOSS
        if is_at_bound or self.typical_score <= LAST_DIGITS * self.rounding:
            raise DataError(
                "The response does not vary, so there is nothing for a path to explain."
            )

    @single_threaded_blas()
    def default_path(self, count: int, ratio: float | None) -> Solutions:
        """From the least λ at which every penalised coefficient is zero, until little is gained."""
        is_separated = self._fit_free()
        is_penalised = self.weights > 0
        pulls = np.abs(self.search.point.score[is_penalised])
        if not (pulls > self._tolerance(math.inf)[is_penalised]).any():
            raise DataError(
                "No penalised column would enter at any lambda, since each is constant or explains "
                "nothing more. So there is no default path: give lambda_."
            )
        largest = (pulls / self.weights[is_penalised]).max() / max(self.net.alpha, LEAST_ALPHA)
        is_wide = self.design.count < self.design.width - self.design.expansion.intercept
        ratio = ratio or (WIDE_RATIO if is_wide else LONG_RATIO)
        return self._follow(largest * np.geomspace(1, ratio, count), is_separated, True)

    @single_threaded_blas()
    def path(self, lambdas: Array, near: Array | None = None) -> Solutions:
        """At these λ, in falling order. `near` has coefficients to start from."""
        if near is None:
            return self._follow(lambdas, self._fit_free())
        self.search = Search(self.search.loss, self.design.basis.coordinates(near).ravel())
        return self._follow(lambdas, False)

    def _fit_free(self) -> bool:
        """Fit the columns that have no penalty, and say whether they separate the responses."""
        tolerance = np.where(self.weights > 0, np.inf, self._tolerance(math.inf) / 100)
        self.search.solve(self.penalty, tolerance, self.control.maxit)
        return self.search.is_unsettled(self.penalty, tolerance)

    def _tolerance(self, strength: float) -> Array:
        """For each coefficient's excess, so that no unit of a column or of the response matters."""
        wanted = min(
            self.control.epsilon * self.typical_score, SHARE_OF_LAMBDA * strength or np.inf
        )
        return self.sizes * max(wanted, FINEST * self.typical_score, LAST_DIGITS * self.rounding)

    def _follow(self, lambdas: Array, is_separated: bool, may_end: bool = False) -> Solutions:
        search, betas, losses, failed_at = self.search, [], [], None
        for strength in map(float, lambdas):
            penalty, tolerance = self.penalty.times(strength), self._tolerance(strength)
            if not search.solve(penalty, tolerance, self.control.maxit):
                failed_at = strength
                break
            betas.append(search.point.beta)
            losses.append(max(search.point.loss, 0) if self.family.linear else search.point.loss)
            if self.control.trace:
                deviance = 2 * self.total_weight * losses[-1]
                print(f"Lambda = {strength:.7g} Deviance = {deviance:.7g} Passes - {search.passes}")
            if not strength:
                is_separated = search.is_unsettled(penalty, tolerance)
            if may_end and _has_levelled_off(self.family, 1 - np.array(losses) / self.null_loss):
                break
        return Solutions(
            lambdas[: len(betas)],
            self._coefficients(np.reshape(betas, (len(betas), *self.design.shape))),
            2 * self.total_weight * np.array(losses),
            2 * self.total_weight * self.null_loss,
            failed_at,
            is_separated,
        )

    def _coefficients(self, betas: Array) -> Array:
        """Those of the plain columns. Across classes, one that has no penalty sums to zero."""
        values = self.design.basis.coefficients(betas)
        if values.ndim == 2:
            return values
        # With an even number of classes the lasso is the same for any shift between the middle
        # two coefficients. As in glmnet, the answer is the one halfway.
        middle = np.median(values, axis=1, keepdims=True) if self.net.alpha == 1 else 0
        is_free = self.weights[: self.design.width] == 0
        return values - np.where(is_free, values.mean(axis=1, keepdims=True), middle)


def _free_terms(design: Design, net: Net) -> list[int]:
    """The numbers of the terms that have no penalty on any column."""
    return np.flatnonzero(np.bincount(design.expansion.assign, net.factors > 0) == 0).tolist()


def _has_levelled_off(family: Distribution, explained: Sequence[float] | Array) -> bool:
    """Whether a default path ends here. The rules differ by family, as glmnet's paths do."""
    if len(explained) < LEAST_LAMBDAS:
        return False
    last = explained[-1]
    if family.linear:
        return last > SATURATED or last - explained[-2] < LEAST_GAIN * last
    if family.variance_is_mean and not family.estimates_dispersion:
        return last > SATURATED or last - explained[-LEAST_LAMBDAS] < 10 * LEAST_GAIN * last
    return last > SATURATED or last - explained[-2] < LEAST_GAIN
