"""The rows that a margin averages over: their weights, their groups, and changed copies of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from rglm.arrays import Array
from rglm.basics.random import conditional
from rglm.design.rows import Rows, Source
from rglm.errors import DataError, choice, warn
from rglm.families.targets import Target
from rglm.inference.groups import Groups
from rglm.models.averages import refuse_too_many
from rglm.models.estimand import Estimand
from rglm.models.extras import Extra, read_extra
from rglm.models.fitted import Fitted
from rglm.models.recipe import FOR_NEW_LEVELS, Recipe
from rglm.models.row_weights import NoWeights, own_weights, weighted_by

Change = Callable[[Rows], Mapping[str, Any]]  # from some rows, the columns that it gives them


class _RowsLost(Exception):
    """Some change leaves a row without a prediction."""


@dataclass(frozen=True, eq=False)
class Population:
    """Some rows of positive weight.

    Attributes:
        type: What is predicted for them, as in `predict`.
        groups: Those within which they are averaged.
        note: What a table says of their weights.
        recipe: The fit's, with the random effects that the rows carry.
    """

    fit: Fitted
    source: Source
    type: str
    groups: Groups
    note: str
    recipe: Recipe

    @classmethod
    def of(
        cls,
        fit: Fitted,
        newdata: Any = None,
        wts: Any = None,
        by: Sequence[str] = (),
        type: str = "response",
        re_form: str | None = None,
        allow_new_levels: bool = False,
        for_changes: bool = False,
    ) -> Population:
        """The fit's rows or new ones. By default they count by their trials, if they have any.

        If they are only `for_changes` in the mean, absorbed effects cancel on the link's scale.
        """
        if not (for_changes and (type == "link" or fit.family.link.is_identity)):
            advice = 'Ask for differences or slopes with type="link", or'
            fit.require_written_out("An average prediction", advice)
        choice("type", type, [name for name, x in fit.family.targets.items() if not x.picks_label])
        fit, recipe = conditional(fit, re_form, allow_new_levels)
        if newdata is None:
            fit.require_rows()
        source = fit.design.source if newdata is None else recipe.new_source(newdata)
        if re_form is not None:
            source = source.derive(partial(replace, effects=recipe.effects))
        source, note = _weighted(fit, source, wts, newdata is not None)
        if newdata is not None or wts is not None:
            source = source.derive(Rows.with_positive_weight)
            if not _count(source):
                raise DataError("No row has every predictor and a positive weight to average by.")
        if not all(isinstance(name, str) for name in by):
            raise DataError("by takes the names of columns, or expressions in them, as text.")
        columns = [read_extra(source, name, "by") for name in dict.fromkeys(by)]
        source = source.derive(_same, names=[name for x in columns for name in x.columns])
        return cls(fit, source, type, Groups.of(source, columns), note, recipe)

    @property
    def target(self) -> Target:
        return self.fit.family.targets[self.type]

    @property
    def note_on_effects(self) -> str:
        """What a table says of any random effects."""
        if not self.fit.has_random_effects:
            return ""
        recipe = self.recipe
        terms = (recipe.omissions.rest if recipe.omissions else recipe.expansion).terms
        if labels := [term.label for term in terms if term.is_random]:
            return f"Conditional on the fitted random effects of {' and '.join(labels)}."
        if not self.recipe.effects:
            return "Random effects are zero, as in a typical group."
        names = " and ".join(x.name for x in self.recipe.effects.groupings)
        return (
            f"Conditional on the fitted random effects of {names}, whose uncertainty the errors "
            "leave out."
        )

    def means(self, changes: Sequence[Change], what: str) -> Estimand:
        """The mean prediction after each change, in each group. All are over the same rows."""
        refuse_too_many(len(changes) * self.size, len(self.fit.parameters.names))
        recipe = self.recipe.with_policy("nan")
        variants = partial(_variants, recipe, changes, what)
        try:
            return self._average(self.target, self.source, variants)
        except _RowsLost:
            source = self.source.derive(partial(_common, recipe, changes, what))
        before, after = _count(self.source), _count(source)
        cause = "a term is undefined or has a level that the fit never saw"
        if not after:
            raise DataError(
                f"With {what} changed, no row has a prediction at every value: {cause}."
            )
        warn(
            f"With {what} changed, {before - after:,} of {before:,} rows have no prediction: "
            f"{cause}. Every average for it leaves them out."
        )
        return self._average(self.target, source, variants)

    def slopes(self, target: Target, with_tangent: Callable[[Rows], Rows]) -> Estimand:
        """The mean slope in each group."""
        refuse_too_many(self.size, len(self.fit.parameters.names))
        return self._average(target, self.source, lambda rows: [with_tangent(rows)])

    @property
    def size(self) -> int:
        """The number of values that one change gives."""
        return self.groups.count * (len(self.target.labels) or 1)

    def _average(self, target: Target, source: Source, variants: Any) -> Estimand:
        with self.fit.data.unedited():
            return self.fit.average(target, self.groups.sorted(source), variants, self.groups.count)


def _weighted(fit: Fitted, source: Source, wts: Any, is_new: bool) -> tuple[Source, str]:
    counted = fit.family.weights_are_counts
    if wts is False or (wts is None and not counted):
        return source.derive(lambda rows: replace(rows, weights=None)), ""
    if wts is not None and wts is not True:
        weights = read_extra(source, wts, "wts")
        return weighted_by(source, weights), f"Rows are weighted by {weights.label}."
    if not fit.recipe.has_weights:
        return source, ""
    own: Extra | None = None
    try:
        own = own_weights(fit.recipe, fit.family, source) if is_new else None
    except NoWeights:
        if wts:
            raise
        return source, "Each new row counts once, since it has no trials or frequency."
    note = "Rows count by their trials or frequencies." if counted else "Rows have prior weights."
    return weighted_by(source, own) if own else source, note


def _changed(recipe: Recipe, rows: Rows, change: Change, what: str) -> Rows:
    try:
        changed = recipe.changed(rows, change(rows))
    except DataError as error:
        cause = str(error).partition(". ")[0]  # without its advice, which is for a fit
        raise DataError(f"With {what} changed, {cause}. Choose other values.") from error
    for grouping in recipe.effects.groupings if recipe.effects else ():
        is_moved = any(changed.values[i] is not rows.values[i] for i in grouping.factors)
        if is_moved and not recipe.allows_new_levels and (grouping.codes(changed) < 0).any():
            raise DataError(
                f"With {what} changed, {grouping.name} has a level that the fit never saw. "
                + FOR_NEW_LEVELS
            )
    return changed


def _variants(recipe: Recipe, changes: Sequence[Change], what: str, rows: Rows) -> Iterator[Rows]:
    for change in changes:
        variant = _changed(recipe, rows, change, what)
        if variant.count < rows.count:
            raise _RowsLost
        yield variant


def _common(recipe: Recipe, changes: Sequence[Change], what: str, rows: Rows) -> Rows:
    """The rows that have a prediction after every change."""
    for change in changes:
        used: Array | None = _changed(recipe, rows, change, what).used
        rows = rows if used is None else replace(rows, used=used, count=len(used))
    return rows


def _count(source: Source) -> int:
    return source.reduce(lambda rows: rows.count, int.__add__)


def _same(rows: Rows) -> Rows:
    return rows
