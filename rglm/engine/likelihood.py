"""One pass over the data: the deviance, the score and the information at given coefficients."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.information import Information, factored
from rglm.families import Family
from rglm.families.family import TINY


class Point(NamedTuple):
    """Coefficients, and what a step from them needs. Vectors are flat, class after class."""

    beta: Array
    deviance: float  # NaN where a mean is outside the family's range
    dispersion: float  # roughly: enough to judge a step against a standard error
    score: Array
    information: Information
    step: Array
    gain: float  # the fall in deviance that the step promises
    fresh: bool  # whether the information was computed here
    provisional: bool = False  # R's start, which has means but no coefficients yet


@dataclass(frozen=True, eq=False)
class Likelihood:
    design: Design
    family: Family
    observed: bool = False  # Newton's method, in place of Fisher scoring
    fixed: Array | None = None  # rows are combinations of the coefficients that no step changes
    barrier: float = 0.0  # the strength of the one that `boundary.py` describes
    penalised = False

    def at(self, beta: Array, reuse: Information | None = None) -> Point:
        """Evaluate at β. A pass that reuses an information matrix is several times cheaper."""
        family, barrier, shaped = self.family, self.barrier, beta.reshape(self.design.shape)
        low, high = family.eta_range
        bounded = low > -math.inf or high < math.inf
        scaled = family.estimates_dispersion and not family.linear
        observed, wanted = self.observed and not family.canonical, reuse is None

        def sums(block: Block) -> tuple[Any, ...]:
            y, eta = block.y, block.predictor(shaped)
            deviance, score, weight = family.working(y, eta)
            valid = not bounded or ((low < eta) & (eta < high)).all()
            pearson = block.total(score * score / (weight + TINY)) if scaled else math.inf
            if observed and wanted:
                weight = _observed_weight(family, y, eta)
            for edge in filter(math.isfinite, (low, high)) if barrier else ():
                push = barrier / (eta - edge)
                deviance = deviance - 2 * barrier * np.log(np.abs(eta - edge))
                score, weight = score + push, weight + push * push / barrier
            products = _products(block, family, score, weight if wanted else None)
            return block.total(deviance) if valid else math.nan, pearson, *products

        point = self._point(beta, self.design.total(sums), reuse)
        if observed and wanted and not point.information.definite:  # not concave here
            return replace(self, observed=False).at(beta)
        return point

    def from_response(self, mean: Any = None) -> Point:
        """R's start: regress the working response at means close to y, or at one common mean."""
        family = self.family

        def sums(block: Block) -> tuple[Any, ...]:
            eta = start_predictor(block, family, mean)
            deviance, score, weight = family.working(block.y, eta)
            eta = eta if block.offset is None else eta - block.offset
            pull = weight * eta if weight.ndim == 1 else np.einsum("klm,lm->km", weight, eta)
            products = _products(block, family, pull + score if mean is None else pull, weight)
            return block.total(deviance), math.inf, *products

        point = self._point(np.zeros(math.prod(self.design.shape)), self.design.total(sums), None)
        return point._replace(provisional=True)

    def movement(self, point: Point) -> float:
        """The most that the next step changes any row's η."""
        step = point.step.reshape(self.design.shape)
        return self.design.total(lambda block: np.abs(block.times(step)).max(initial=0), np.maximum)

    def _point(self, beta: Array, sums: tuple[Any, ...], reuse: Information | None) -> Point:
        deviance, pearson, score, cross = sums
        dispersion = 1.0
        if self.family.estimates_dispersion:  # either sum can be swamped by a few extreme rows
            dispersion = min(abs(deviance), pearson) / max(self.design.count - len(beta), 1)
        information = reuse or factored(self.design.assemble(cross))
        return self.point(beta, float(deviance), dispersion, score.ravel(), information, not reuse)

    def point(
        self,
        beta: Array,
        deviance: float,
        dispersion: float,
        score: Array,
        information: Information,
        fresh: bool,
    ) -> Point:
        """Solve for the step."""
        step = information.solve(score)
        if self.fixed is not None and np.isfinite(step).all():
            shifts = information.solve(self.fixed.T)
            step = step - shifts @ Information(self.fixed @ shifts).solve(self.fixed @ step)
        gain = float(step @ score)
        if not math.isfinite(gain) and np.isfinite([*score, *information.diagonal]).all():
            step, gain = score, float(score @ score)  # no curvature is left: go straight uphill
        deviance = deviance if math.isfinite(deviance + gain) else math.nan
        return Point(beta, deviance, dispersion, score, information, step, gain, fresh)


def start_predictor(block: Block, family: Family, mean: Any = None) -> Array:
    """η at R's starting means, or at one mean for all rows."""
    if mean is not None:
        return family.link.link(np.multiply.outer(mean, np.ones(block.size)))
    size = block.weights if block.rows.trials is None else block.floats(block.rows.trials)
    return family.link.link(family.start(block.y, 1.0 if size is None else size))


def working_weights(block: Block, family: Family, beta: Array | None) -> Array:
    """The weights of the least-squares solve at β, or at R's starting means."""
    eta = start_predictor(block, family) if beta is None else block.predictor(beta)
    return block.weighted(family.working(block.y, eta)[2])


def _products(block: Block, family: Family, score: Array, weight: Any) -> tuple[Array, Any]:
    """X′u and, if there are weights, the parts of X′WX."""
    cross = None
    if weight is not None:
        cross = block.cross(block.weights if family.linear else block.weighted(weight))
    return block.transposed(block.weighted(score)), cross


def _observed_weight(family: Family, y: Array, eta: Array) -> Array:
    """−∂²ℓ/∂η², by differencing the score, so that a family need not supply it."""
    finite = [edge for edge in (*family.edges, family.link.floor) if math.isfinite(edge)]
    room = (
        np.min([np.abs(eta - edge) for edge in finite], axis=0) if finite else 1 + np.abs(eta) / 100
    )
    below, above = eta - 1e-4 * room, eta + 1e-4 * room
    return (family.working(y, below)[1] - family.working(y, above)[1]) / (above - below)
