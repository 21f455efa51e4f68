"""Fixes each factor's levels and contrast, and a categorical response's classes."""

import unicodedata
from collections import defaultdict

from rglm.errors import DataError, FormulaError, listing, suggestion, warn
from rglm.families import Distribution
from rglm.formula.contrasts import Contrast, as_contrast
from rglm.formula.expansion import Variable
from rglm.formula.frame import Frame
from rglm.formula.labels import are_bare, cached_if_few, collate
from rglm.formula.misread import marks_no_value, refuse_numbers_as_text
from rglm.formula.random import as_written
from rglm.formula.request import Request
from rglm.formula.scope import Memory, Scope
from rglm.formula.syntax import Name
from rglm.formula.terms import MAX_COEFFICIENTS, Formula
from rglm.formula.values import Factor, Matrix, refuse_misread
from rglm.models.call import ModelCall
from rglm.models.census import Census, is_categorical
from rglm.models.recipe import Recipe

MAX_CLASSES = 100


def describe_variables(
    formula: Formula, frame: Frame, census: Census, call: ModelCall
) -> tuple[Variable, ...]:
    used = {i for term in formula.terms for i in term} | formula.random_slopes
    variables, factors, contrasts = [], set[str](), call.options["contrasts"] or {}
    for i, node in enumerate(formula.variables):
        value, label = frame.values[node.text], node.text
        if label in census.levels and not isinstance(value, Factor):  # seen only in partitions
            value = Factor(value, (), "text")
        if i in used and isinstance(value, Factor):
            refuse_misread(value)
            keys = [label, getattr(node, "name", label), value.source]
            factors.update(keys)
            given = next((contrasts[key] for key in keys if key in contrasts), None)
            default = value.contrast or Contrast("poly" if value.kind == "ordered" else "treatment")
            contrast = default if given is None else as_contrast(given)
            variables.append(Variable(label, _levels(label, value, census), contrast))
        elif i in formula.groups:
            variables.append(Variable(label, _levels(label, value, census, is_group=True)))
        elif isinstance(value, Matrix):
            suffixes = tuple(
                value.names if any(value.names) else map(str, range(1, len(value.names) + 1))
            )
            variables.append(Variable(label, suffixes=suffixes))
        else:
            variables.append(Variable(label))
    for key in contrasts:
        if key not in factors and key not in frame.data and not call.contrasts_checked:
            raise FormulaError(
                f"contrasts names {key!r}, which is no factor.{suggestion(key, factors)}"
            )
        if key not in factors and key in frame.values and not isinstance(frame.values[key], Factor):
            raise FormulaError(f"contrasts names {key!r}, which is numeric. Write factor({key}).")
    return tuple(variables)


def _levels(label: str, value: Factor, census: Census, is_group: bool = False) -> tuple[str, ...]:
    """The levels in use, in the factor's order. As in R, a logical keeps both of its own."""
    if value.kind == "logical":
        return value.levels
    seen = census.levels[label]
    levels = tuple(filter(seen.__contains__, value.levels))
    if len(levels) < len(seen):  # made in the partitions, from their own values
        levels = tuple(collate(seen))
    if len(levels) < 2 and not is_group:
        raise DataError(
            f"{label} has only the level {listing(levels)} in the rows used, "
            "but a factor needs two. Leave it out of the model."
        )
    # An identifier in text may have lost its leading zeros.
    if groups := _alike(levels, is_group and bool(value.source)):
        name = as_written(label) if is_group else label
        warn(f"{name} has levels that differ only by case or the like: {groups}.")
    return levels


@cached_if_few
def _alike(levels: tuple[str, ...], ignores_zeros: bool) -> str:
    """In words, the first few groups of levels that were probably meant as one."""
    if are_bare(levels):  # the same, but quick enough for a million
        plain = [x.removesuffix(".").lower() for x in levels]
    else:
        plain = list(map(_plainly, levels))
    if ignores_zeros:
        plain = [x.lstrip("0") for x in plain]
    if len(set(plain)) == len(levels):
        return ""
    alike = defaultdict(list)
    for key, level in zip(plain, levels):
        alike[key].append(level)
    return "; ".join([listing(group) for group in alike.values() if len(group) > 1][:5])


def _plainly(level: str) -> str:
    """A level without case, doubled spaces, a final full stop, or the width of its letters."""
    return " ".join(unicodedata.normalize("NFKC", level).split()).removesuffix(".").casefold()


def response_classes(
    formula: Formula, request: Request, frame: Frame, census: Census, family: Distribution
) -> tuple[str, ...]:
    assert request.response
    response = frame.values[request.response.text]
    if is_categorical(response, family):
        name = request.response.text
        if len(seen := census.levels[name]) < 2 and response.kind != "logical":
            raise DataError(
                f"The response {formula.response and formula.response.text} has only the class "
                f"{listing(seen)} in the rows used."
            )
        classes = _levels(name, response, census)
        if isinstance(formula.response, Name) and (
            response.kind == "text" or any(map(marks_no_value, classes))
        ):  # a stray mark would be the reference class, or the only failure
            refuse_numbers_as_text(formula.response.name, classes)
        is_binary_column = isinstance(formula.response, Name) and not family.has_classes
        has_stray = is_binary_column and any(map(marks_no_value, classes))
        if len(classes) > 2 and (response.kind == "text" or has_stray):
            raise DataError(
                f"The response {name} has {len(classes)} values ({listing(classes)}), but "
                "a binary response has two. Make any stray value missing, or say what success is, "
                f"as in I({name} == {classes[-1]!r}). For several outcomes, see multinom()."
            )
        return classes
    if family.has_classes:
        names = response.names if isinstance(response, Matrix) else ("",)
        return tuple(name or str(i + 1) for i, name in enumerate(names))
    return ()


def check_ordered(formula: Formula, frame: Frame, memory: Memory, classes: tuple[str, ...]) -> None:
    """Refuse a response whose order is unknown, or that has too few classes for one."""
    assert formula.response
    name, response = formula.response.text, Scope(frame.data, memory).evaluate(formula.response)
    if isinstance(response, Factor) and response.kind == "text":
        raise DataError(
            f"The response {name} is text, so the order of {listing(classes)} is unknown. Give it "
            f"as a categorical column, or write factor({name}, levels = c(...)) from the lowest up."
        )
    if len(classes) < 3:
        raise DataError(
            f"The response {name} has only the classes {listing(classes)}. An ordinal model needs "
            "three; for two, use glm() with Binomial()."
        )
    if empty := [x for x in getattr(response, "levels", ()) if x not in classes]:
        warn(f"The response {name} is never {listing(empty)}, so the fit has no such class.")


def with_classes(family: Distribution, classes: tuple[str, ...], recipe: Recipe) -> Distribution:
    """The family for the classes that the response has, if they are within the limits."""
    count, formula = len(classes), recipe.formula
    copies = 1 if family.is_ordered else count - 1
    if not 2 <= count <= MAX_CLASSES or copies * len(recipe.expansion.assign) > MAX_COEFFICIENTS:
        raise DataError(
            f"The response of {formula.text} has {count:,} classes. The {family.name} model takes "
            f"from {2 + family.is_ordered} to {MAX_CLASSES}, and at most "
            f"{MAX_COEFFICIENTS:,} coefficients in all."
        )
    return family.for_classes(list(classes))
