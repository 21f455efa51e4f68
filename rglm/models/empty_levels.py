"""Drops the levels of a model's factors that occur only in groups which absorbing will drop.

R drops the levels that no row has. Left in, an empty reference would shift every other contrast.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from rglm.arrays import Array, add
from rglm.design.rows import Rows, Source
from rglm.engine.absorbed.cells import without_perfect_groups
from rglm.families import Distribution
from rglm.formula.expansion import Variable
from rglm.models.recipe import Recipe


def without_empty_levels(
    recipe: Recipe, rows: Source, weighted: Source, family: Distribution
) -> tuple[Recipe, Source, Source]:
    """The recipe, all complete rows, and those of positive weight."""
    variables = list(recipe.variables)
    sizes = {
        i: len(variables[i].levels)
        for i in recipe.expansion.used
        if i not in recipe.formula.groups and _can_lose_levels(variables[i])
    }
    if not (recipe.absorbed and sizes):
        return recipe, rows, weighted
    kept = without_perfect_groups(weighted, recipe.absorbed, family).source
    if kept is weighted:
        return recipe, rows, weighted

    def counts(rows: Rows) -> list[Array]:
        return [np.bincount(rows.take(rows.values[i]), None, size) for i, size in sizes.items()]

    tables = {}
    for i, occurs in zip(sizes, map(np.flatnonzero, kept.reduce(counts, add))):
        if 2 <= len(occurs) < sizes[i]:
            variables[i] = variables[i]._replace(
                levels=tuple(variables[i].levels[j] for j in occurs)
            )
            tables[i] = np.zeros(sizes[i], int)  # any code serves in a row that will be dropped
            tables[i][occurs] = np.arange(len(occurs))
    recode = partial(_recoded, tables)
    return replace(recipe, variables=tuple(variables)), rows.derive(recode), weighted.derive(recode)


def _can_lose_levels(variable: Variable) -> bool:
    """A contrast of the user's own has a row for each level."""
    return len(variable.levels) > 2 and not (variable.contrast and variable.contrast.matrix)


def _recoded(tables: dict[int, Array], rows: Rows) -> Rows:
    values = (tables[i][x] if i in tables else x for i, x in enumerate(rows.values))
    return replace(rows, values=tuple(values))
