"""The rows that a fit proves no direction can separate.

By Stiemke's theorem, rows admit no separating direction exactly when positive multiples of their
constraints add up to zero. The residuals after one more Newton step are such multiples, as long as
that step changes none of their signs.
"""

import math
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.information import Information
from rglm.engine.likelihood import Iterate
from rglm.engine.rank import dependencies
from rglm.families import Family, Multinomial
from rglm.families.multinomial import shares, with_reference

FAINT = 1e-7  # a residual too small to vouch for its row


def seen_classes(family: Family, y: Array) -> Array:
    """For each class and row, whether the class was observed."""
    if isinstance(family, Multinomial):
        return shares(y, family.outputs + 1) > 0
    seen = np.ones((2, len(y)), bool)
    for bound, edge in zip(family.bounds, family.edges):
        if math.isinf(edge):
            seen[int(edge < 0)] &= y != bound
    return seen


def unmoved(design: Design, family: Family, point: Iterate) -> Array | None:
    """The directions that leave alone the rows which the fit proves to overlap, or None."""
    beta, steps = point.beta.reshape(design.shape), [point.step.reshape(design.shape)]

    def sums(block: Block) -> tuple[Array, Any]:
        score, weight, _ = _vouched(block, family, beta, steps)
        return block.transposed(score).ravel(), block.cross(weight)

    def squares(v: Array) -> float:
        def of_block(block: Block) -> float:
            _, weight, kept = _vouched(block, family, beta, steps)
            moved = with_reference(block.times(shaped))
            spread = np.max(moved, 0, where=kept, initial=-np.inf) - np.min(
                moved, 0, where=kept, initial=np.inf
            )
            return (np.trace(weight) if weight.ndim > 1 else weight) @ spread**2

        shaped = v.reshape(shape)
        return design.total(of_block)

    def dropped_by_last(block: Block) -> int:
        before, after = (_vouched(block, family, beta, s)[2] for s in (steps[:-1], steps))
        return int(np.sum(before != after))

    shape = design.shape
    for _ in range(8):
        score, cross = design.total(sums)
        gram = np.asarray(design.assemble(cross))
        if (found := dependencies(gram, squares)) is None:
            return None
        kept, step = np.delete(np.arange(len(gram)), found[0]), np.zeros(len(gram))
        step[kept] = Information(gram[np.ix_(kept, kept)]).solve(score[kept])
        steps.append(step.reshape(shape))
        if not design.total(dropped_by_last):
            return found[1]
    return None


def _vouched(block: Block, family: Family, beta: Array, steps: list[Array]) -> tuple[Array, ...]:
    """The score and weights without the unobserved classes that a step would push far down.

    Also returns which classes of each row remain.
    """
    _, score, weight = family.working(block.y, block.predictor(beta))
    single, seen = score.ndim == 1, seen_classes(family, block.y)
    score, weight = (score[None], weight[None, None]) if single else (score, weight)
    # Give the reference class its place: residuals, and the ties between classes, sum to zero.
    score = np.vstack([-score.sum(axis=0), score])
    ties = np.zeros((len(score), *score.shape))
    ties[1:, 1:] = -weight * (1 - np.eye(len(weight)))[:, :, None]
    ties[0, 1:] = ties[1:, 0] = weight.sum(axis=0)
    kept, stiffness = seen | (np.abs(score) > FAINT), ties.sum(axis=0)
    for step in steps:
        moved = with_reference(block.times(step))
        lag = np.max(moved, axis=0, where=kept, initial=-np.inf) - moved
        kept &= seen | (stiffness * lag < np.abs(score) / 2)
    score, ties = score * kept, ties * (kept[:, None] & kept)
    score[seen.argmax(axis=0), np.arange(block.size)] -= score.sum(axis=0)
    weight = np.eye(len(ties))[:, :, None] * ties.sum(axis=0) - ties
    score, weight = (score[1], weight[1, 1]) if single else (score[1:], weight[1:, 1:])
    return block.weighted(score), block.weighted(weight), kept
