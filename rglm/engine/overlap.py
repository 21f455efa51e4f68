"""Uses a fit to prove that most rows overlap, which leaves few directions that could separate.

`separation.py` defines the constraints that a separating direction must meet. By Stiemke's (1915)
theorem, no direction meets a set of them with any to spare exactly when positive multiples of them
add up to zero. After a Newton step s, the linearised scores u − WXs satisfy X′(u − WXs) = 0. So
they are such multiples, for the rows where the step leaves their signs alone.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.layout import diagonal_of, selected
from rglm.engine.information import factored
from rglm.engine.likelihood import Iterate
from rglm.engine.rank import dependencies
from rglm.families import Distribution
from rglm.families.family import with_reference

LEAST_SCORE = 1e-7  # the sign of a smaller score could be lost in the rounding of X′u
MAX_SHRINKAGE = 0.5  # a step may take this share of a score, which keeps well clear of its sign
MAX_ROUNDS = 8  # each takes up to three passes; after so many, a search of all directions is due


class Candidates(NamedTuple):
    """What spans the directions that move no overlapping row.

    Attributes:
        axes: The coordinates that move none by themselves, as that of a level with no events.
        combinations: Of shape (m, Kp): the other directions, which are zero in those.
    """

    axes: Array
    combinations: Array


class _Overlapping(NamedTuple):
    """The part of a block's likelihood that is still thought to overlap.

    Attributes:
        score: u times the prior weights, of shape (n,) or (K, n), from the retained classes alone.
        weight: w likewise, of shape (n,) or (K, K, n).
        retained: Of shape (K + 1, n): which classes of each row those are.
    """

    score: Array
    weight: Array
    retained: Array


def candidate_directions(design: Design, family: Distribution, iterate: Iterate) -> Candidates:
    """The directions that move no overlapping row, or all directions if the proof fails.

    Drop each class whose score the step would come near to reversing, and solve for the step of
    what remains. When a step drops nothing more, what remains overlaps.
    """
    shape = design.shape
    beta, steps = iterate.beta.reshape(shape), [iterate.step.reshape(shape)]

    def sums(block: Block) -> tuple[Array, list[Array]]:
        score, weight, _ = _overlapping(block, family, beta, steps)
        return block.transposed(score).ravel(), block.cross(weight)

    def squared_norm(used: Array, part: Array) -> float:
        """The weighted sum of squares of how far a direction moves retained classes apart."""
        direction = np.zeros(beta.size)
        direction[used] = part

        def of_block(block: Block) -> float:
            _, weight, retained = _overlapping(block, family, beta, steps)
            change = with_reference(block.times(direction.reshape(shape)))
            highest = np.max(change, axis=0, where=retained, initial=-np.inf)
            lowest = np.min(change, axis=0, where=retained, initial=np.inf)
            row_weight = np.trace(weight) if weight.ndim > 1 else weight
            return row_weight @ (highest - lowest) ** 2

        return design.total(of_block)

    def dropped_by_last_step(block: Block) -> int:
        before = _overlapping(block, family, beta, steps[:-1]).retained
        after = _overlapping(block, family, beta, steps).retained
        return int(np.sum(before != after))

    for _ in range(MAX_ROUNDS):
        score, cross = design.total(sums)
        gram = design.assemble(cross)
        squares = diagonal_of(gram)
        axes, used = np.flatnonzero(squares == 0), np.flatnonzero(squares)
        found = dependencies(selected(gram, used), partial(squared_norm, used))
        if found is None:
            break
        independent = np.delete(used, found.columns)
        step = np.zeros(len(score))
        step[independent] = factored(selected(gram, independent)).solve(score[independent])
        steps.append(step.reshape(shape))
        if not design.total(dropped_by_last_step):
            combinations = np.zeros((len(found.null), beta.size))
            combinations[:, used] = found.null
            return Candidates(axes, combinations)
    return all_directions(design)


def all_directions(design: Design) -> Candidates:
    """The candidates where no row is known to overlap."""
    size = math.prod(design.shape)
    return Candidates(np.arange(size), np.zeros((0, size)))


def _overlapping(
    block: Block, family: Distribution, beta: Array, steps: list[Array]
) -> _Overlapping:
    """The score and weight without the unobserved classes that any of the steps pushes far down."""
    _, score, weight = family.working(block.y, block.predictor(beta))
    observed = family.observed_classes(block.y)
    one_predictor = score.ndim == 1
    if one_predictor:
        score, weight = score[None], weight[None, None]
    score, coupling = _among_all_classes(score, weight)

    curvature = coupling.sum(axis=0)
    retained = observed | (np.abs(score) > LEAST_SCORE)
    for step in steps:
        change = with_reference(block.times(step))
        lag = np.max(change, axis=0, where=retained, initial=-np.inf) - change
        retained &= observed | (curvature * lag < MAX_SHRINKAGE * np.abs(score))

    # A row's scores must still sum to zero, so its first observed class makes up the difference.
    score = score * retained
    score[observed.argmax(axis=0), np.arange(block.size)] -= score.sum(axis=0)
    coupling = coupling * (retained[:, None] & retained)
    weight = np.eye(len(coupling))[:, :, None] * coupling.sum(axis=0) - coupling

    score, weight = (score[1], weight[1, 1]) if one_predictor else (score[1:], weight[1:, 1:])
    return _Overlapping(block.weighted(score), block.weighted(weight), retained)


def _among_all_classes(score: Array, weight: Array) -> tuple[Array, Array]:
    """Give the reference class its place, in which scores and each row of weights sum to zero.

    Returns the scores, of shape (K + 1, n), and the coupling of each two classes, of shape
    (K + 1, K + 1, n). That is minus their weight, μₖμₗ in a multinomial model, and 0 if k = l.
    """
    score = np.vstack([-score.sum(axis=0), score])
    coupling = np.zeros((len(score), *score.shape))
    off_diagonal = 1 - np.eye(len(weight))
    coupling[1:, 1:] = -weight * off_diagonal[:, :, None]
    coupling[0, 1:] = coupling[1:, 0] = weight.sum(axis=0)
    return score, coupling
