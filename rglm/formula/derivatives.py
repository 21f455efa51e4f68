"""The derivative of an expression in one of its columns, accurate in every row.

No one step suits all rows: log(x) bends within 1e-8 of x = 1e-8, where a step that small would be
lost in rounding elsewhere. So each row's step shrinks until the differences on its two sides agree.
"""

from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import DataError
from rglm.formula.data import Data
from rglm.formula.scope import Memory, Scope
from rglm.formula.syntax import Name, Node
from rglm.formula.values import Factor, numeric, take

FIRST_STEP = 1e-5  # of the column's spread: near the cube root of the rounding error
SHRINK = 100
ROUNDS = 15  # enough for the logarithm of a value that is 1e-30 of the spread
LEAST_STEP = 1e-13  # of the value itself, so that the step does move it
AGREEMENT = 1e-3  # between the two sides. Their mean is then right to about its square.
ROUNDING = 1e-15


@np.errstate(all="ignore")
def derivative(
    node: Node, name: str, data: Data, memory: Memory, rows: Array | None, spread: float
) -> Array:
    """d node / d name in each of these rows, and zero in the others. Steps are left out.

    At a kink it is the mean of the two slopes, and at a jump the slope on the side that has one.
    """
    if isinstance(node, Name):
        return np.ones(len(data.index))
    rows = np.arange(len(data.index)) if rows is None else rows
    x = np.abs(numeric(take(Scope(data, memory).evaluate(Name(name, name)), rows)))
    step = np.maximum(FIRST_STEP * spread, 1000 * LEAST_STEP * x)
    sides, noise = _differences(node, name, data, memory, rows, step)
    result = np.zeros((*sides.shape[1:-1], len(data.index)))
    earlier = np.full_like(sides, np.nan)
    for attempt in range(1, ROUNDS + 1):
        slack = AGREEMENT * _size(sides) + noise
        # A side is good if it agrees with the other, or with itself at the last step.
        good = (_size(sides - sides[::-1]) <= slack) | (_size(sides - earlier) <= slack)
        good &= np.isfinite(slack)
        is_last = (step / SHRINK < LEAST_STEP * x) | (attempt == ROUNDS)
        good |= is_last & (_size(sides) < _size(earlier))  # it falls to zero, as for x² at 0
        count = good.sum(axis=0)
        if (failed := is_last & (count == 0)).any():
            raise DataError(
                f"{node.text} has no finite slope in {data.row(rows[failed.argmax()])}. "
                f"Compare two values of {name} instead, as avg_comparisons does."
            )
        total = np.where(good[0], sides[0], 0) + np.where(good[1], sides[1], 0)
        result[..., rows] = total / np.maximum(count, 1)
        if not (left := count == 0).any():
            break
        rows, x, step, earlier = rows[left], x[left], step[left] / SHRINK, sides[..., left]
        sides, noise = _differences(node, name, data, memory, rows, step)
    return result


def _size(sides: Array) -> Array:
    """For each side and row, the largest absolute value among an expression's columns."""
    return np.abs(sides) if sides.ndim == 2 else np.abs(sides).max(axis=1)


def _differences(
    node: Node, name: str, data: Data, memory: Memory, rows: Array, step: Array
) -> tuple[Array, Array]:
    """The difference quotients to the right and left, and how much of them may be rounding."""
    columns = {x: take(data.column(x), rows) for x in memory.columns(node)}
    data = Data(pd.DataFrame(index=range(len(rows)))).with_columns(columns)
    scope, type = _HeldSteps(data, memory), memory.types[name]
    x, value = numeric(scope.evaluate(Name(name, name))), numeric(scope.evaluate(node))
    sides = []
    for moved in (x + step, x - step):
        scope.data = data.with_columns({name: type.time(moved) if type.kind == "time" else moved})
        sides.append((numeric(scope.evaluate(node)) - value) / (moved - x))
    return np.array(sides), ROUNDING * _size(value[None])[0] / step


class _HeldSteps(Scope):
    """Keeps each condition and factor as it first was, so that no row crosses a threshold."""

    def __init__(self, data: Data, memory: Memory) -> None:
        super().__init__(data, memory)
        self.held: dict[str, Factor] = {}

    def evaluate(self, node: Node) -> Any:
        if node.text in self.held:
            return self.held[node.text]
        value = super().evaluate(node)
        if isinstance(value, Factor):
            self.held[node.text] = value
        return value
