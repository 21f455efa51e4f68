"""One look at the model frame before fitting: its size, its levels, and whether it is valid."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.errors import DataError
from rglm.families import Distribution
from rglm.families.composite import Composite
from rglm.formula.frame import Frame
from rglm.formula.request import Request
from rglm.formula.values import Factor, Matrix, entries, numeric
from rglm.models.recipe import response_arrays

SMALLEST, LARGEST = 1e-150, 1e150  # beyond these sizes, a float cannot hold a sum of squares


class Census(NamedTuple):
    chosen: int  # rows in the subset
    complete: int
    weighted: int  # complete rows of positive weight
    gaps: dict[str, int]
    levels: dict[str, set[str]]  # of each factor, those in the complete rows
    sizes: dict[str, float]  # of each predictor's largest value: exact only if that is extreme
    fractional: bool  # whether a response that should count something does not
    extremes: tuple[float, float] = (np.inf, -np.inf)  # of the response, if the family asks

    def merge(self, other: Census) -> Census:
        return Census(
            self.chosen + other.chosen,
            self.complete + other.complete,
            self.weighted + other.weighted,
            Counter(self.gaps) + Counter(other.gaps),
            self.levels | {x: seen | self.levels.get(x, set()) for x, seen in other.levels.items()},
            {x: max(size, other.sizes[x]) for x, size in self.sizes.items()},
            self.fractional or other.fractional,
            (min(self.extremes[0], other.extremes[0]), max(self.extremes[1], other.extremes[1])),
        )


def take_census(frame: Frame, request: Request, family: Distribution) -> Census:
    """Count the frame's rows and levels, and refuse a response or weights out of range."""
    assert request.response
    name, rows = request.response.text, frame.rows
    levels = {text: x.occurring(rows) for text, x in frame.values.items() if isinstance(x, Factor)}
    response, complete = frame.values[name], frame.count(rows)

    def used(array: Array) -> Array:
        return array if rows is None else array.take(rows, axis=-1)

    def refuse(bad: Array, what: str, values: Array, rule: str) -> None:
        if np.count_nonzero(bad):
            at = int(bad.argmax())
            row = frame.data.row(at if rows is None else rows[at])
            raise DataError(f"{what} is {values[at]:g} in {row}, but {rule}.")

    for node in filter(None, (request.weights, *request.offsets)):
        if numeric(frame.values[node.text]).ndim != 1:
            raise DataError(f"{node.text} must be one column.")
    if request.weights:
        given = used(numeric(frame.values[request.weights.text]))
        refuse(given < 0, f"The weight {request.weights.text}", given, "weights cannot be negative")
    if isinstance(response, Matrix):
        least = used(response.values).min(axis=0) if family.attains_bounds else np.zeros(0)
        refuse(least < 0, f"A count in {name}", least, "counts cannot be negative")

    categorical = is_categorical(response, family)
    y, weights, trials = response_arrays(
        frame, request, family, response.levels if categorical else ()
    )
    y, weights = used(y), None if weights is None else used(weights)
    if not categorical:
        outside = family.outside(y) if weights is None else family.outside(y) & (weights > 0)
        rule = f"the {family.name} family needs values {family.describe_range()}"
        refuse(outside, f"The response {name}", y, rule)
    counts = family.counts(y, weights if trials is None else used(trials))
    fractional = counts is not None and counts.dtype.kind == "f" and _fractional(counts)
    weighted = complete if weights is None else int(np.count_nonzero(weights > 0))
    sizes = {node.text: _size(frame, node.text) for node in request.variables}
    chosen = frame.count(frame.chosen)
    census = Census(chosen, complete, weighted, frame.gaps, levels, sizes, fractional)
    if not isinstance(family, Composite):
        return census
    y = y if weights is None else y[weights > 0]
    if categorical:  # a class that has no weight has no thresholds
        levels[name] = {response.levels[j] for j in np.flatnonzero(np.bincount(y))}
    return census._replace(
        extremes=(np.min(1.0 * y, initial=np.inf), np.max(1.0 * y, initial=-np.inf))
    )


def is_categorical(response: Any, family: Distribution) -> bool:
    """Whether the response is a factor that the family reads as classes."""
    if not isinstance(response, Factor):
        return False
    if family.has_classes:
        return True
    return response.kind != "logical" and family.mean_is_probability and family.attains_bounds


def _size(frame: Frame, text: str) -> float:
    value = frame.values[text]
    if isinstance(value, Factor) or SMALLEST < frame.squares[text] < LARGEST:
        return 1.0
    used = entries(value) if frame.rows is None else entries(value)[..., frame.rows]
    return float(np.abs(used).max(initial=0))


def _fractional(counts: Array) -> bool:
    whole = np.rint(counts)
    return bool(np.count_nonzero(whole != counts) and np.abs(whole - counts).max() > 1e-3)
