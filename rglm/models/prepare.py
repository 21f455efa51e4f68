"""From a call to an unfitted model: evaluate the formula, check the data, and make its rows."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.design.design import Design
from rglm.design.rows import PartitionedRows, Rows, Source
from rglm.errors import DataError, FormulaError, GLMError, warn
from rglm.families import Family
from rglm.families.composite import Composite
from rglm.formula.binding import bind
from rglm.formula.capture import capture
from rglm.formula.data import Data
from rglm.formula.frame import Frame, evaluate_frame
from rglm.formula.identifiers import refuse_identifiers
from rglm.formula.partitions import Partitions
from rglm.formula.random import as_written
from rglm.formula.reading import read_formula
from rglm.formula.request import Request
from rglm.formula.scope import Memory
from rglm.formula.syntax import Name, Node, parse
from rglm.formula.terms import Formula
from rglm.models.call import ModelCall, caller_namespaces
from rglm.models.census import LARGEST, SMALLEST, Census, take_census
from rglm.models.empty_levels import without_empty_levels
from rglm.models.groupings import occurring_combinations
from rglm.models.levels import check_ordered, describe_variables, response_classes, with_classes
from rglm.models.model import Model
from rglm.models.options import PER_ROW
from rglm.models.recipe import Recipe
from rglm.models.smooth_bases import learn_bases, with_penalties


class Prepared(NamedTuple):
    """A model that is ready to fit.

    Attributes:
        call: With the caller's variables captured.
        rows: All complete rows. The model has those of positive weight.
        dropped: The number of incomplete ones.
    """

    call: ModelCall
    recipe: Recipe
    model: Model
    rows: Source
    dropped: int


def prepare(call: ModelCall, formula: Formula | None = None) -> Prepared:
    """Evaluate a call's formula, or another one in its place."""
    is_additive = call.smoothness is not None
    if is_additive and (call.family.has_classes or not isinstance(call.family, Family)):
        raise GLMError(f"gam takes a family with one linear predictor, not the {call.family.name}.")
    formula = formula or read_formula(call.formula, call.data.keys, call.family.parts, is_additive)
    family = call.family
    _check_absorbed(call, formula)
    _check_random_terms(call, formula)
    request = _request(formula, *map(call.node, PER_ROW), family.has_classes, family.is_ordered)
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
        refuse_identifiers(formula, request, data)
        frame = evaluate_frame(request, data, memory)
        census = take_census(frame, request, family)
        data.watch()
    _check_rows(call, census, frame)

    if is_additive:
        learn_bases(formula, request, frame, memory, call.knots)
        frame = evaluate_frame(request, data, memory)

    variables = with_penalties(formula, describe_variables(formula, frame, census, call), memory)
    if call.options["contrasts"]:
        call = replace(call, contrasts_checked=True)
    classes = response_classes(formula, request, frame, census, family)
    recipe = Recipe(formula, request, memory, variables, classes)
    if family.is_ordered:
        check_ordered(formula, frame, memory, classes)
    if family.has_classes:
        family = with_classes(family, classes, recipe)
    if isinstance(family, Composite):
        assert formula.response
        least, greatest = census.extremes
        family = family.for_data(formula.written, least, greatest, formula.response.text)
    pad = call.options["na_action"] == "exclude"
    rows: Source
    if isinstance(data, Partitions):
        encode = partial(recipe.partition_rows, family=family, pad=pad)
        rows = PartitionedRows(data, census.complete, encode, tuple(request.names))
    else:
        rows = recipe.training_rows(frame, family, pad)
    weighted: Source = (
        rows
        if census.weighted == census.complete
        else rows.derive(Rows.with_positive_weight, census.weighted)
    )
    if combinations := occurring_combinations(formula, rows):
        recipe = replace(recipe, combinations=combinations)
    if formula.absorbed:
        recipe, rows, weighted = without_empty_levels(recipe, rows, weighted, family)
    design = Design(weighted, recipe.expansion, outputs=family.outputs)
    model = Model(
        design,
        family,
        call.penalty,
        call.control,
        random=call.random(recipe),
        smoothness=call.smoothness,
        absorbed=recipe.absorbed,
    )
    return Prepared(call, recipe, model, rows, census.chosen - census.complete)


def _check_absorbed(call: ModelCall, formula: Formula) -> None:
    if not formula.absorbed:
        return
    if formula.random or call.style.without_random:
        raise FormulaError(
            f"{formula.text} has a bar outside brackets, but a mixed model absorbs no factors. "
            "Write a random term as in y ~ x + (1 | g), and a fixed one as factor(g)."
        )
    if call.family.has_classes or not isinstance(call.family, Family):
        raise FormulaError(
            f"The {call.family.name} model absorbs no factors. Write them as terms, with no bar."
        )
    if call.penalty:
        raise GLMError(
            f"method={call.options['method']!r} cannot absorb factors, since its penalty involves "
            "every effect. Write them as terms, with no bar."
        )


def _check_random_terms(call: ModelCall, formula: Formula) -> None:
    style, family = call.style, call.family
    if not formula.random:
        if style.without_random:
            raise FormulaError(
                f"{formula.text} has no random term, such as (1 | g). Use {style.without_random}()."
            )
        return
    if not family.has_likelihood or (family.has_classes and not family.is_ordered):
        raise FormulaError(
            f"{formula.bars[0].text} is a random effect, which the {family.name} family cannot "
            "have. For overdispersion use glmer_nb(), or glmer() with a level for each row; for "
            'ordered classes, polr(). Or cluster the errors with vcov="~ id".'
        )
    if style.with_random:
        raise FormulaError(
            f"{formula.bars[0].text} is a random effect. Use {style.with_random}() in place of "
            f"{style.function}(). For a logical 'or', write I(a | b)."
        )
    if call.penalty:
        raise GLMError(f"A mixed model has no method={call.options['method']!r}.")


@lru_cache(maxsize=128)
def _request(
    formula: Formula,
    weights: Node | None,
    offset: Node | None,
    subset: Node | None,
    classes: bool,
    is_ordered: bool,
) -> Request:
    response = formula.response
    if response is None:
        raise FormulaError(f'The formula {formula.text} needs a response, as in "y ~ x".')
    offsets = (*formula.offsets, offset) if offset else formula.offsets
    if is_ordered and (formula.sides[1].offsets or response.text.startswith("cbind(")):
        raise FormulaError(
            "An ordinal model takes one class in each row, with any counts as weights, and an "
            "offset only among its own terms, not the nominal ones."
        )
    if classes and offsets and not is_ordered:
        raise FormulaError("A multinomial model takes no offset: it has several linear predictors.")
    if classes and not response.text.startswith("cbind("):
        response = parse(f"as.factor({response.text})")
    settings = (
        x for term in formula.smooths or () for key, x in term.options.items() if key != "by"
    )
    return Request(formula.variables, offsets, response, weights, subset, tuple(settings))


def _bind(call: ModelCall, request: Request) -> tuple[ModelCall, Data, Memory]:
    """Find what the data lacks among the caller's variables. Vectors join it as columns."""
    if not request.functions and all(name in call.data for name in request.names):
        return call, call.data, Memory()
    captured = capture(request.roots, call.data, [call.captured, *caller_namespaces()])
    if isinstance(request.subset, Name) and _holds_positions(captured.get(request.subset.name)):
        name = request.subset.text
        raise DataError(
            f"subset={name!r} is ambiguous: text counts positions from 1, and an array from 0. "
            f"Write subset={name} without quotes to count from 0, or 'c({name})' to count from 1."
        )
    data, memory = bind(request.roots, call.data, captured, call.arrays)
    return replace(call, captured=call.captured | captured), data, memory


def _holds_positions(value: Any) -> bool:
    return isinstance(value, np.ndarray | pd.Series | pd.Index) and value.dtype.kind in "iu"


def _check_rows(call: ModelCall, census: Census, frame: Frame) -> None:
    if census.gaps and (call.options["na_action"] == "fail" or not census.complete):
        worst = sorted(census.gaps.items(), key=lambda item: -item[1])
        gaps = ", ".join(
            f"{as_written(text)} ({count:,} of {census.chosen:,})" for text, count in worst[:5]
        )
        problem = "No rows are left" if not census.complete else "na_action is 'fail'"
        raise DataError(f"{problem}: values are missing in {gaps}.")
    if not census.weighted:
        cause = "every weight is zero" if census.complete else "the data has none"
        cause = "the subset selects none" if call.node("subset") and not census.chosen else cause
        raise DataError(f"No rows are left: {cause}.")
    for text, size in census.sizes.items():
        if size and not SMALLEST <= size <= LARGEST:
            raise DataError(
                f"The largest size of {text} is {size:.3g}, but it must be from {SMALLEST:g} to "
                f"{LARGEST:g}. Change its units, or if that value marks a gap, make it missing."
            )
    if census.fractional and call.style.has_likelihood:
        warn(
            f"The response has counts that are not whole numbers, so the {call.family.name} "
            "likelihood and its AIC do not apply. Use the quasi family, or for proportions give "
            "the numbers of trials as weights. With sampling weights, use robust errors too."
        )
