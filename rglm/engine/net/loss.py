"""Half the mean deviance as a function of β, with its score and curvature."""

import math
from collections.abc import Callable
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array, add
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.rows import Rows
from rglm.engine.net.curvature import Curvature, Gram, Wide
from rglm.engine.net.sparse import SparseGram, is_sparse, sparse_cross
from rglm.families import Distribution
from rglm.threads import in_order, workers

KEPT_ENTRIES = 2**23  # 64 MB. A path makes a hundred passes, so it pays to keep more than a fit.
WIDE_COLUMNS = 200  # with fewer, X′WX is cheap however few the rows are
LEAST_WEIGHT = 0.05  # of the expected one. Under some links an observed weight can be negative.


class Point(NamedTuple):
    """Flat coefficients, with the loss and its downhill gradient. An invalid mean gives NaN."""

    beta: Array
    loss: float
    score: Array


def predictors_of(family: Distribution) -> int:
    """K. Every class has its own, so that the penalty favours none as the reference."""
    return len(family.classes) if family.has_classes else 1


def against_reference(eta: Array) -> Array:
    """Those K predictors, or their coefficients, as the family takes them."""
    return eta if eta.ndim == 1 else eta[1] - eta[0] if len(eta) == 2 else eta[1:] - eta[0]


def working(family: Distribution, y: Array, eta: Array) -> tuple[Array, Array]:
    """Each row's deviance and score, per unit of prior weight."""
    deviance, score, _ = family.working(y, against_reference(eta))
    if eta.ndim > 1:  # the scores of all classes sum to zero
        score = np.vstack([-np.atleast_2d(score).sum(axis=0), score])
    return deviance, score


def working_weights(family: Distribution, y: Array, eta: Array) -> Array:
    """The observed weights, for Newton's method, but kept positive so that H has a minimum."""
    if eta.ndim > 1:
        mu = family.mean(against_reference(eta))
        rest = (1 - np.eye(len(mu))) @ mu  # 1 − μ would lose a small remainder
        return np.where(np.eye(len(mu), dtype=bool)[:, :, None], mu * rest, -mu[:, None] * mu)
    _, score, expected = family.working(y, eta)
    if family.canonical:
        return expected
    observed = family.observed_weights(eta, score, expected)
    return np.maximum(observed, LEAST_WEIGHT * expected)


class Loss:
    """D(β) / 2W, for rows whose prior weights add up to W."""

    def __init__(self, design: Design, family: Distribution, total_weight: float) -> None:
        self.design, self.family, self.total_weight = design, family, total_weight
        layout = design.layout
        self.is_sparse = is_sparse(layout, design.outputs)
        has_few_rows = len(layout.others) > max(design.count, WIDE_COLUMNS)
        self.is_wide = design.in_memory and has_few_rows and not self.is_sparse
        entries = design.count * (len(layout.dense) + len(layout.coded))
        self._blocks: list[Block] | None = None
        if design.in_memory and (entries <= KEPT_ENTRIES or self.is_wide):
            self._blocks = _blocks(design)

    def total[T](self, function: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        """One pass, as `Design.total` makes it."""
        if self._blocks is None:
            return self.design.total(function, merge)
        quiet = np.errstate(all="ignore")(function)
        if len(self._blocks) == 1:
            return quiet(self._blocks[0])
        return reduce(merge, in_order(quiet, self._blocks, workers()))

    def at(self, beta: Array) -> Point:
        """One pass."""
        shaped = beta.reshape(self.design.shape)
        deviance, score = self.total(partial(_deviance_and_score, self.family, shaped))
        loss = deviance / (2 * self.total_weight) if np.isfinite(score).all() else math.nan
        return Point(beta, float(loss), score.ravel() / self.total_weight)

    def curvature(self, beta: Array) -> Curvature:
        """X′WX / W at β, from a pass that costs several times as much."""
        weights = partial(_weights, self.family, beta.reshape(self.design.shape), self.total_weight)
        if self.is_sparse:
            is_dense = np.isin(np.arange(self.design.width), self.design.layout.dense_columns)
            matrix = self.total(lambda block: sparse_cross(block, weights(block)))
            return SparseGram(matrix, np.tile(is_dense, self.design.outputs))
        if self.is_wide:
            return Wide(self._matrix, self.total(weights, lambda *x: np.concatenate(x, axis=-1)))
        return Gram(self.design.assemble(self.total(lambda block: block.cross(weights(block)))))

    def largest_eta_change(self, step: Array) -> float:
        """The most that a step changes any row's η."""
        shaped = step.reshape(self.design.shape)
        return self.total(lambda block: np.abs(block.times(shaped)).max(initial=0), np.maximum)

    def typical(self, beta: Array) -> tuple[float, float]:
        """The root mean square of the rows' scores, and of what η's last digit is worth in them."""
        family, shaped = self.family, beta.reshape(self.design.shape)

        def squares(block: Block) -> Array:
            eta = against_reference(block.predictor(shaped))
            _, score, weight = family.working(block.y, eta)
            worth = weight * eta if eta.ndim == 1 else eta
            return np.array([block.weighted_sum(x**2).sum() for x in (score, worth)])

        score, worth = np.sqrt(self.total(squares) / self.total_weight)
        return score, worth * np.finfo(float).eps

    @cached_property
    def _matrix(self) -> Array:
        assert self._blocks
        parts = [block.matrix() for block in self._blocks]
        return parts[0] if len(parts) == 1 else np.hstack(parts)


def _blocks(design: Design) -> list[Block]:
    """They are made on this thread, since memory that others free is not reused by the next fit."""
    assert isinstance(design.source, Rows)
    count = math.ceil(design.count / design.block_rows)
    ends = np.linspace(0, design.count, 1 + count + (count > 1) * count % 2).astype(int).tolist()
    return [Block(design.source, *own, design.layout, design.basis) for own in pairwise(ends)]


def _deviance_and_score(family: Distribution, beta: Array, block: Block) -> tuple[float, Array]:
    eta, (low, high) = block.predictor(beta), family.eta_range
    deviance, score = working(family, block.y, eta)
    is_valid = (low, high) == (-math.inf, math.inf) or ((low < eta) & (eta < high)).all()
    total = block.weighted_sum(deviance) if is_valid else math.nan
    return total, block.transposed(block.weighted(score))


def _weights(family: Distribution, beta: Array, total_weight: float, block: Block) -> Array:
    return block.weighted(working_weights(family, block.y, block.predictor(beta))) / total_weight
