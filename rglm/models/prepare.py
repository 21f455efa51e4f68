"""From a call to a design: evaluate the formula, check the data, and fix levels and coding."""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from rglm.design.rows import PartitionedRows, Rows, Source
from rglm.errors import DataError, FormulaError, listing, suggestion, warn
from rglm.families import Family, Multinomial
from rglm.formula.contrasts import Contrast, as_contrast
from rglm.formula.data import Data
from rglm.formula.expansion import Variable, too_wide
from rglm.formula.frame import Frame, evaluate_frame
from rglm.formula.partitions import Partitions
from rglm.formula.request import Request
from rglm.formula.scope import Memory
from rglm.formula.syntax import Call, Name, Node, parse
from rglm.formula.terms import MAX_COEFFICIENTS, Formula, read_formula
from rglm.formula.values import Factor, Matrix, collate, entries, refuse_numbers_as_text
from rglm.models.call import PER_ROW, ModelCall, caller_namespaces
from rglm.models.census import Census, is_categorical, take_census
from rglm.models.recipe import Recipe

MAX_CLASSES = 100


class Prepared(NamedTuple):
    call: ModelCall  # with the caller's variables captured
    recipe: Recipe
    family: Family
    rows: Source  # all complete rows
    weighted: Source  # those of positive weight
    dropped: int


def prepare(call: ModelCall, formula: Formula | None = None) -> Prepared:
    """Evaluate a call's formula, or another one in its place."""
    formula = formula or read_formula(call.formula, call.data.keys)
    family = call.family
    request = _request(formula, *map(call.node, PER_ROW), isinstance(family, Multinomial))
    call, data, memory = _bind(call, request)
    if isinstance(data, Partitions):
        memory.types.update(data.types(request.names))
        frame = evaluate_frame(request, data, memory)  # no rows, but transforms learn over all
        census = data.reduce(
            lambda part: take_census(evaluate_frame(request, part, memory), request, family),
            Census.merge,
            request.names,
        )
    else:
        _refuse_identifiers(formula, request, data)
        frame = evaluate_frame(request, data, memory)
        census = take_census(frame, request, family)
    _check_rows(call, census, frame)

    variables = _variables(formula, frame, census, call.contrasts or {})
    classes = _classes(request, frame, census, family)
    recipe = Recipe(formula, request, memory, variables, classes)
    columns = len(recipe.expansion.assign)
    if isinstance(family, Multinomial):
        family = _multinomial(classes, columns, formula)
    pad = call.na_action == "exclude"
    rows: Source
    if isinstance(data, Partitions):
        encode = partial(recipe.partition_rows, family=family, pad=pad)
        rows = PartitionedRows(data, census.complete, encode, tuple(request.names))
    else:
        rows = recipe.training_rows(frame, family, pad)
    weighted = (
        rows if census.weighted == census.complete else rows.derive(Rows.weighted, census.weighted)
    )
    return Prepared(call, recipe, family, rows, weighted, census.chosen - census.complete)


@lru_cache(maxsize=128)
def _request(
    formula: Formula, weights: Node | None, offset: Node | None, subset: Node | None, classes: bool
) -> Request:
    response = formula.response
    if response is None:
        raise FormulaError(f'The formula {formula.text} needs a response, as in "y ~ x".')
    offsets = (*formula.offsets, offset) if offset else formula.offsets
    if classes and offsets:
        raise FormulaError("A multinomial model takes no offset: it has several linear predictors.")
    if classes and not response.text.startswith("cbind("):
        response = parse(f"as.factor({response.text})")
    return Request(formula.variables, offsets, response, weights, subset)


def _bind(call: ModelCall, request: Request) -> tuple[ModelCall, Data, Memory]:
    """Find what the data lacks among the caller's variables. Vectors join it as columns."""
    data, memory = call.data, Memory()
    captured = request.capture(data, lambda: (call.captured, *caller_namespaces()))
    arrays = {f"({x})": getattr(call, x) for x in PER_ROW if f"({x})" in request.names}
    columns: dict[str, Any] = {}
    for name, value in (captured | arrays).items():
        if callable(value):
            memory.functions[name] = value
            continue
        value = data.adopt(value, name)
        is_column = np.shape(entries(value))[-1:] == data.index.shape or name in arrays
        (columns if is_column else memory.constants)[name] = value
    if captured:
        call = replace(call, captured=call.captured | captured)
    return call, data.with_columns(columns) if columns else data, memory


def _refuse_identifiers(formula: Formula, request: Request, data: Data) -> None:
    """Spot a factor with too many levels in the first rows, before sorting a million of them."""
    if len(data.index) <= 5 * MAX_COEFFICIENTS:
        return
    for i in sorted({i for term in formula.terms for i in term}):
        node = inner = formula.variables[i]
        if isinstance(node, Call) and node.function in ("factor", "as.factor", "C"):
            inner = node.args[0] if len(node.args) == 1 else node
        if isinstance(inner, Name) and data.looks_distinct(
            inner.name, inner is not node, MAX_COEFFICIENTS
        ):
            head, only = (
                data.complete_head(request.names, 5 * MAX_COEFFICIENTS),
                Request((node,), subset=request.subset),
            )
            memory = Memory()
            if not all(name in head for name in only.names) or only.functions:
                continue
            frame = evaluate_frame(only, head, memory)
            value = frame.values[node.text]
            by_row = set(memory.learned) <= {node.text}  # or else the subset depends on all rows
            if (
                by_row
                and isinstance(value, Factor)
                and len(value.occurring(frame.rows)) > MAX_COEFFICIENTS
            ):
                refuse_numbers_as_text(value)
                raise too_wide(node.text, f"over {MAX_COEFFICIENTS:,}")


def _check_rows(call: ModelCall, census: Census, frame: Frame) -> None:
    if census.gaps and (call.na_action == "fail" or not census.complete):
        worst = sorted(census.gaps.items(), key=lambda item: -item[1])
        gaps = ", ".join(f"{text} ({count:,} of {census.chosen:,})" for text, count in worst[:5])
        problem = "No rows are left" if not census.complete else "na_action is 'fail'"
        raise DataError(f"{problem}: values are missing in {gaps}.")
    if not census.weighted:
        cause = "every weight is zero" if census.complete else "the data has none"
        cause = (
            "the subset selects none" if call.subset is not None and not census.chosen else cause
        )
        raise DataError(f"No rows are left: {cause}.")
    if census.fractional:
        warn(
            f"The response has counts that are not whole numbers, so the {call.family.name} "
            "likelihood and its AIC do not apply. Use the quasi family, or for proportions give "
            "the numbers of trials as weights."
        )


def _variables(
    formula: Formula, frame: Frame, census: Census, contrasts: Any
) -> tuple[Variable, ...]:
    used = {i for term in formula.terms for i in term}
    variables, factors = [], set[str]()
    for i, node in enumerate(formula.variables):
        value, label = frame.values[node.text], node.text
        if label in census.levels and not isinstance(value, Factor):  # seen only in partitions
            value = Factor(value, (), "text")
        if i in used and isinstance(value, Factor):
            keys = [label, getattr(node, "name", label), value.source]
            factors.update(keys)
            given = next((contrasts[key] for key in keys if key in contrasts), None)
            default = value.contrast or Contrast("poly" if value.kind == "ordered" else "treatment")
            contrast = default if given is None else as_contrast(given)
            variables.append(Variable(label, _levels(label, value, census), contrast))
        elif isinstance(value, Matrix):
            suffixes = tuple(
                value.names if any(value.names) else map(str, range(1, len(value.names) + 1))
            )
            variables.append(Variable(label, suffixes=suffixes))
        else:
            variables.append(Variable(label))
    for key in contrasts:
        if key not in factors and key not in frame.data:
            raise FormulaError(
                f"contrasts names {key!r}, which is no factor.{suggestion(key, factors)}"
            )
        if key not in factors and key in frame.values and not isinstance(frame.values[key], Factor):
            raise FormulaError(f"contrasts names {key!r}, which is numeric. Write factor({key}).")
    return tuple(variables)


def _levels(label: str, value: Factor, census: Census) -> tuple[str, ...]:
    """The levels in use, in the factor's order. As in R, a logical keeps both of its own."""
    if value.kind == "logical":
        return value.levels
    refuse_numbers_as_text(value)
    seen = census.levels[label]
    levels = [level for level in value.levels if level in seen]
    if len(levels) < len(seen):  # made in the partitions, from their own values
        levels = collate(seen)
    if len(levels) < 2:
        raise DataError(
            f"{label} has only the level {listing(levels)} in the rows used, "
            "but a factor needs two. Leave it out of the model."
        )
    if len(levels) <= MAX_COEFFICIENTS and len({x.strip().casefold() for x in levels}) < len(
        levels
    ):
        alike = defaultdict(list)
        for level in levels:
            alike[level.strip().casefold()].append(level)
        groups = "; ".join([listing(group) for group in alike.values() if len(group) > 1][:5])
        warn(f"{label} has levels that differ only by case or outer spaces, kept apart: {groups}.")
    return tuple(levels)


def _classes(request: Request, frame: Frame, census: Census, family: Family) -> tuple[str, ...]:
    assert request.response
    response = frame.values[request.response.text]
    if is_categorical(response, family):
        return _levels(request.response.text, response, census)
    if isinstance(family, Multinomial):
        names = response.names if isinstance(response, Matrix) else ("",)
        return tuple(name or str(i + 1) for i, name in enumerate(names))
    return ()


def _multinomial(classes: tuple[str, ...], columns: int, formula: Formula) -> Multinomial:
    count = len(classes)
    if not 2 <= count <= MAX_CLASSES or (count - 1) * columns > MAX_COEFFICIENTS:
        raise DataError(
            f"The response of {formula.text} has {count:,} classes. A multinomial model takes from "
            f"2 to {MAX_CLASSES}, and at most {MAX_COEFFICIENTS:,} coefficients in all."
        )
    return Multinomial(list(classes))
