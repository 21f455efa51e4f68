"""Decides what each of the caller's values is: a column of the data, or a constant.

A vector that has a value per row is matched to the rows. One that is used whole, as a set or inside
a summary, is not: `site %in% sites` needs every member, whatever the index of `sites`.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.errors import DataError, FormulaError
from rglm.formula.data import Data
from rglm.formula.labels import clean, label
from rglm.formula.registry import look_up
from rglm.formula.scope import Memory, Scope
from rglm.formula.syntax import Call, Chain, Name, Node
from rglm.formula.types import ColumnType
from rglm.formula.values import Matrix, entries

WHOLE_PARAMETERS = {"knots", "Boundary_knots", "breaks", "levels", "labels", "exclude", "contr"}


def bind(
    roots: Sequence[Node],
    data: Data,
    variables: Mapping[str, Any],
    arrays: Mapping[str, Any] | None = None,
) -> tuple[Data, Memory]:
    """The data with the caller's vectors as more columns, and a memory that holds the rest.

    `arrays` are arguments such as the weights, which are columns even if their length is wrong.
    """
    arrays = arrays or {}
    captured = {**variables, **arrays}
    memory = Memory(functions={name: x for name, x in captured.items() if callable(x)})
    columns: dict[str, Any] = {}

    def visit(node: Node, whole: bool, parent: Node | None) -> None:
        key = node.name if isinstance(node, Name) else node.text
        leaves = list(_leaves(node, captured))
        if not any(leaf in captured and leaf not in data for leaf in leaves):
            return
        if (whole or (_is_summary(node) and key not in captured)) and not any(
            leaf in data for leaf in leaves
        ):
            memory.constants[key] = constant(node, captured)
        elif key in captured:
            is_indexed = (
                isinstance(parent, Call) and parent.function == "[" and parent.args[0] is node
            )
            value = _named(captured[key], data) if is_indexed else None
            value = value or data.adopt(captured[key], key, per_row=key in arrays)
            is_column = np.shape(entries(value))[-1:] == data.index.shape or key in arrays
            (columns if is_column else memory.constants)[key] = value
        else:
            for child, is_whole in zip(node.children, _used_whole(node)):
                visit(child, is_whole, node)

    for root in roots if captured else ():
        visit(root, False, None)
    for key, value in columns.items():
        if key in memory.constants:
            raise FormulaError(f"{key} is used both row by row and as a whole. Make it a column.")
        memory.types[key] = ColumnType.of(value)
    return data.with_columns(columns) if columns else data, memory


def constant(node: Node, captured: Mapping[str, Any]) -> Any:
    """The value of an expression in the caller's variables alone, each taken whole."""
    nothing, memory = bind([], Data({}), captured)
    for key in _leaves(node, captured):
        if hasattr(captured.get(key), "dask"):
            raise DataError(f"{key} is lazy. Give its values, from .compute().")
        if key in captured and not callable(captured[key]):
            memory.constants[key] = nothing.adopt(captured[key], key)
    return Scope(nothing, memory).evaluate(node)


def _leaves(node: Node, captured: Mapping[str, Any]) -> Iterator[str]:
    """The names in an expression, and the parts of it that were captured as they stand."""
    if isinstance(node, Name):
        yield node.name
    elif isinstance(node, Call) and node.text in captured:
        yield node.text
    else:
        for child in node.children:
            yield from _leaves(child, captured)


def _is_summary(node: Node) -> bool:
    """Whether a node takes something from a whole vector, as mean(x) and x[1] do."""
    if not isinstance(node, Call):
        return False
    if node.function == "[":
        return len(node.args) == 2 and isinstance(getattr(node.args[1], "value", None), float)
    known = look_up(node.function)
    return known is not None and known.summary


def _used_whole(node: Node) -> list[bool]:
    """For each operand or argument, whether it is a set of values that belong to no row."""
    if isinstance(node, Chain):
        return [False, *(operator == "%in%" for operator in node.operators)]
    assert isinstance(node, Call)
    known = look_up(node.function)
    keys = known.keys(node) if known else [None] * len(node.args)
    return [key in WHOLE_PARAMETERS or node.function == "c" for key in keys]


def _named(vector: Any, data: Data) -> Matrix | None:
    """A dict or a Series of numbers to look up in, as one row with names: R's named vector."""
    if isinstance(vector, dict):
        vector = pd.Series(vector)
    if not isinstance(vector, pd.Series) or vector.dtype.kind not in "fiu":
        return None
    if isinstance(vector.index, pd.RangeIndex) or data.index.isin(vector.index).all():
        return None
    names = tuple(clean(label(name)) for name in vector.index)
    return Matrix(vector.to_numpy(float, na_value=np.nan)[:, None], names)
