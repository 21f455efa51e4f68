"""Turns any table into the model's rows, in the way that the training data fixed."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.absorbed import Factors
from rglm.design.random import Effects, Grouping
from rglm.design.rows import PartitionedRows, Rows, Source, Tangent
from rglm.errors import DataError, warn
from rglm.families import Distribution
from rglm.families.ordinal import thresholds
from rglm.formula.data import Data
from rglm.formula.derivatives import derivative
from rglm.formula.expansion import Expansion, Variable, expand
from rglm.formula.frame import Frame, evaluate_frame
from rglm.formula.partitions import Partitions, as_data
from rglm.formula.request import Request
from rglm.formula.scope import Memory
from rglm.formula.syntax import Node
from rglm.formula.terms import Formula
from rglm.formula.unseen import settle_unseen
from rglm.formula.values import Factor, entries, length, numeric, take
from rglm.models.groupings import absorbed_groupings, groupings_of
from rglm.models.omissions import Omissions, without_random

FOR_NEW_LEVELS = (
    "In predict, augment or a margin, give allow_new_levels=True to set its random effects to "
    'zero, or re_form="~0" to leave them all out.'
)
FOR_NEW_GROUPS = 'An absorbed factor has no effect for it. Give predict unseen="nan" for such rows.'


@dataclass(frozen=True, eq=False)
class Recipe:
    formula: Formula
    request: Request
    memory: Memory
    variables: tuple[Variable, ...]
    classes: tuple[str, ...] = ()  # the levels of a categorical response
    combinations: Mapping[str, Array] = field(default_factory=dict)  # see `Grouping`
    effects: Effects | None = (
        None  # the random or absorbed ones that its rows carry, once they are known
    )
    allows_new_levels: bool = False  # of a grouping factor
    omissions: Omissions | None = None  # the terms of an additive model that its rows leave out

    @cached_property
    def groupings(self) -> tuple[Grouping, ...]:
        """The factors of the random terms."""
        formula = self.formula
        return groupings_of(formula.random, formula.positions, self.variables, self.combinations)

    @cached_property
    def absorbed(self) -> Factors | None:
        """The factors after the bar, if there are any."""
        if not self.formula.absorbed:
            return None
        return Factors(absorbed_groupings(self.formula, self.variables, self.combinations))

    @cached_property
    def used(self) -> list[int]:
        """The numbers of the variables that a prediction needs."""
        groupings = self.effects.groupings if self.effects else ()
        terms = self.omissions.rest if self.omissions else self.expansion
        return sorted({*terms.used, *(i for x in groupings for i in x.used)})

    @cached_property
    def fixed(self) -> Expansion:
        """The terms, without any that are an additive model's random effects."""
        return without_random(self.expansion)

    @property
    def has_random_smooths(self) -> bool:
        """Whether there are any of those."""
        return any(term.is_random for term in self.expansion.terms)

    @cached_property
    def expansion(self) -> Expansion:
        return self.expanded(self.variables)

    def expanded(self, variables: tuple[Variable, ...]) -> Expansion:
        """The terms, with the variables coded as these are."""
        return expand(
            self.formula, variables, thresholds(self.classes) * self.formula.has_thresholds
        )

    @property
    def has_trials(self) -> bool:
        """Whether the response gives each row's number of trials."""
        return getattr(self.request.response, "function", "") == "cbind"

    @property
    def has_weights(self) -> bool:
        """Whether the rows have prior weights, given or from their trials."""
        return self.has_trials or self.request.weights is not None

    def training_rows(self, frame: Frame, family: Distribution, pad: bool) -> Rows:
        """The rows of the fit. With `pad`, per-row results also show the incomplete ones."""
        y, weights, trials = response_arrays(frame, self.request, family, self.classes)
        shown = frame.chosen if pad else frame.rows
        used = [*{*self.expansion.used, *self.formula.groups, *self.formula.random_slopes}]
        return self._rows(
            frame, used, y=y, weights=weights, trials=trials, shown=shown, is_padded=pad
        )

    def partition_rows(self, part: Data, family: Distribution, pad: bool) -> Rows:
        """The rows of the fit in one partition."""
        return self.training_rows(evaluate_frame(self.request, part, self.memory), family, pad)

    def new_rows(self, data: Data, terms: Expansion | None = None) -> Rows:
        """Rows to predict at. Given `terms`, only their variables are needed, and no offset."""
        request = self._predictors(terms.used) if terms else self.for_prediction
        frame = evaluate_frame(request, data, self.memory)
        rows = self._with_omissions(self._rows(frame, terms.used if terms else self.used))
        return rows if terms else self._with_effects(rows, frame)

    def _with_omissions(self, rows: Rows) -> Rows:
        return self.omissions.applied(rows) if self.omissions else rows

    def _with_effects(self, rows: Rows, frame: Frame) -> Rows:
        if not self.effects:
            return rows
        for grouping in () if self.allows_new_levels else self.effects.groupings:
            is_new = grouping.codes(rows) < 0
            if self.memory.unseen == "nan":
                rows = rows.where(np.flatnonzero(~is_new))
            elif is_new.any():
                factors = (frame.values[self.variables[i].label] for i in grouping.factors)
                labels = (x.levels[rows.take(x.codes)[is_new.argmax()]] for x in factors)
                label = grouping.separator.join(labels)
                raise _new_level(grouping.name, label, self.for_new_levels)
        if self.formula.absorbed:
            rows = _without_dropped_groups(rows, self.effects)
        return self.effects.added_to(rows)

    @property
    def for_new_levels(self) -> str:
        """What to do about a level of a grouping factor that the fit never saw."""
        return FOR_NEW_GROUPS if self.formula.absorbed else FOR_NEW_LEVELS

    def new_source(self, newdata: Any, unseen: str = "error") -> Source:
        """Rows to predict at, from a table of any kind."""
        data, names = as_data(newdata), self.for_prediction.names
        if "(offset)" in names:
            raise DataError(
                "The offset was given as an array, so it is unknown for new rows. Fit with it as "
                'text, such as offset="log(exposure)", and put that column in the new data.'
            )
        self._require_groups(data)
        recipe = self.with_policy(unseen)
        if isinstance(data, Partitions):
            return PartitionedRows(data, 2**62, recipe.new_rows, tuple(names))
        return recipe.new_rows(data)

    def _require_groups(self, data: Data) -> None:
        groupings = self.effects.groupings if self.effects else ()
        factors = [*(i for x in groupings for i in x.factors), *self._random_factors]
        nodes = (self.formula.variables[i] for i in factors)
        if lacking := [x for node in nodes for x in self.memory.columns(node) if x not in data]:
            cause = 'random effects need. Give re_form="~0" to leave them out'
            cause = "absorbed factors need" if self.formula.absorbed else cause
            raise DataError(f"The data has no column {lacking[0]!r}, which the {cause}.")

    @cached_property
    def _random_factors(self) -> list[int]:
        """The factors that a prediction needs only for an additive model's random effects."""
        if not self.has_random_smooths:
            return []
        return [i for i in self.used if self.variables[i].levels and i not in self.fixed.used]

    def with_policy(self, unseen: str) -> Recipe:
        """The same, with this policy for a level that the fit never saw."""
        if unseen == self.memory.unseen:
            return self
        return replace(self, memory=replace(self.memory, unseen=unseen))

    def changed(self, rows: Rows, columns: Mapping[str, Any]) -> Rows:
        """The rows with other values in some columns: one value for all, or one for each row.

        Only what depends on those is computed again. Rows in which it is missing are left out.
        """
        assert rows.data
        size, values = len(rows.data.index), list(rows.values)
        constant = {name: x for name, x in columns.items() if length(x) == 1}
        moved = self.moved_by(columns)
        # A variable of the constants alone has the same value in every row.
        nodes = self.formula.variables
        same = [i for i in moved if constant.keys() >= set(self.memory.columns(nodes[i]))]
        if same:
            one = self._some(Data(pd.DataFrame(index=[0])).with_columns(constant), None, same, ())
            if not one.count:
                return rows.where(np.zeros(0, int))
            for i in same:
                values[i] = np.repeat(one.values[i], size, axis=-1)
        others = [i for i in moved if i not in same]
        offsets = self.request.offsets if self._uses(self.request.offsets, columns) else ()
        if others or offsets:
            repeated = {name: take(x, np.zeros(size, int)) for name, x in constant.items()}
            data = rows.data.with_columns({**columns, **repeated})
            new = self._some(data, rows.used, others, offsets)
            for i in others:
                values[i] = new.values[i]
            offset = new.offset if offsets else rows.offset
            rows = replace(rows, used=new.used, count=new.count, offset=offset)
        return self._with_omissions(replace(rows, values=tuple(values)))

    def with_tangent(self, rows: Rows, name: str, spread: float, offset: bool = True) -> Rows:
        """The rows with their derivatives in a column, whose values have about this spread."""

        def slopes(node: Node) -> Array:
            assert rows.data
            if not self._uses([node], [name]):
                return np.zeros(len(rows.data.index))
            return derivative(node, name, rows.data, self.memory, rows.used, spread)

        moved = [i for i in self.moved_by([name]) if rows.values[i] is not None]
        values = {
            i: slopes(self.formula.variables[i]) for i in moved if not self.variables[i].levels
        }
        moves_offset = offset and self._uses(self.request.offsets, [name])
        total = self.total_offset(slopes) if moves_offset else None
        return replace(rows, tangent=Tangent(values, total, spread))

    def moved_by(self, names: Collection[str]) -> list[int]:
        """The numbers of the terms' variables that depend on any of these columns."""
        return [i for i in self.used if self._uses([self.formula.variables[i]], names)]

    def _uses(self, nodes: Collection[Node], names: Collection[str]) -> bool:
        return any(name in names for node in nodes for name in self.memory.columns(node))

    def _some(
        self, data: Data, within: Array | None, variables: list[int], offsets: tuple[Node, ...]
    ) -> Rows:
        request = Request(tuple(self.formula.variables[i] for i in variables), offsets)
        return self._rows(evaluate_frame(request, data, self.memory, within), variables)

    @cached_property
    def for_prediction(self) -> Request:
        """What new rows must supply."""
        return Request(self._predictors(self.used).variables, self.request.offsets)

    def _predictors(self, used: list[int]) -> Request:
        return Request(tuple(self.formula.variables[i] for i in used))

    def total_offset(self, value: Callable[[Node], Array]) -> Array:
        """The sum of the offsets; with several parts, one for each. An argument is the first's."""
        sides = self.formula.sides or (self.formula,)
        nodes = [list(side.offsets) for side in sides]
        nodes[0] += self.request.offsets[len(self.formula.offsets) :]
        totals = [reduce(np.add, map(value, own)) if own else 0.0 for own in nodes]
        if len(sides) == 1 or self.formula.has_thresholds:
            return np.asarray(totals[0])
        return np.array(np.broadcast_arrays(*totals))

    def _offset(self, frame: Frame) -> Array | None:
        offsets = self.request.offsets
        if not offsets or any(node.text not in frame.values for node in offsets):
            return None
        return self.total_offset(lambda node: numeric(frame.values[node.text]))

    def _rows(self, frame: Frame, variables: list[int], **response: Any) -> Rows:
        values: list[Any] = [None] * len(self.variables)
        policy, used = self.memory.unseen, frame.rows
        for i in variables:
            variable = self.variables[i]
            value = frame.values[variable.label]
            if isinstance(value, Factor) and i in self._random_factors:
                if self.omissions and i in self.omissions.open_factors:
                    values[i] = value.recode(variable.levels).codes
                    continue
                self._refuse_new_levels(value, i, frame.rows)
            values[i] = _encode(value, variable, policy, frame.rows)
            if policy == "nan" and variable.contrast and (values[i] < 0).any():
                used = (
                    np.flatnonzero(values[i] >= 0) if used is None else used[values[i][used] >= 0]
                )
        return Rows(
            frame.data,
            frame.count(used),
            tuple(values),
            offset=self._offset(frame),
            used=used,
            **response,
        )

    def _refuse_new_levels(self, value: Factor, number: int, rows: Array | None) -> None:
        """A random effect has no reference level to stand in for a new one."""
        levels = self.variables[number].levels
        if self.memory.unseen == "nan" or value.levels == levels:
            return
        if new := sorted(value.occurring(rows).difference(levels)):
            name = ":".join(self.memory.columns(self.formula.variables[number]))
            raise _new_level(name, new[0])


def _without_dropped_groups(rows: Rows, effects: Effects) -> Rows:
    is_dropped = np.isnan(effects.at(rows, 0, rows.count))
    if not is_dropped.any():
        return rows
    warn(
        f"{is_dropped.sum():,} of the new rows are in groups that were dropped as fitted "
        "perfectly. Those have no effect, so the rows have no prediction."
    )
    return rows.where(np.flatnonzero(~is_dropped))


def _new_level(name: str, label: str, advice: str = FOR_NEW_LEVELS) -> DataError:
    return DataError(f"{name} has the level {label!r}, which the fit never saw. {advice}")


def _encode(value: Any, variable: Variable, unseen: str, rows: Array | None) -> Array:
    if not isinstance(value, Factor):
        return value.astype(np.int8) if variable.levels else entries(value)  # with no rows, no type
    if not variable.contrast:  # a grouping factor, whose new levels are settled with its effects
        return value.recode(variable.levels).codes
    if value.levels != variable.levels:
        value = value.recode(variable.levels, keep_others=True)
        value = settle_unseen(value, variable.label, unseen, rows, variable.reference)
    return value.codes


@np.errstate(all="ignore")  # rows that are not used may hold anything
def response_arrays(
    frame: Frame, request: Request, family: Distribution, classes: tuple[str, ...]
) -> tuple[Array, Array | None, Array | None]:
    """The response as the family takes it, the prior weights and any numbers of trials."""
    assert request.response
    y = frame.values[request.response.text]
    if isinstance(y, Factor) and classes:
        codes = y.recode(classes).codes
        y = codes if family.has_classes else codes > 0
    elif not isinstance(y, np.ndarray):
        y = numeric(y)
    weights = numeric(frame.values[request.weights.text]) if request.weights else None
    return family.prepare(y, weights)
