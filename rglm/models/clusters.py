"""Reads the `cluster` argument: each clustering is the combination of one or more columns."""

from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.rows import Source
from rglm.errors import DataError, FormulaError
from rglm.formula.data import Data
from rglm.formula.reading import read_formula
from rglm.formula.syntax import Call, Chain, Name, Node, parse, quote
from rglm.formula.values import Factor, numeric
from rglm.models.extras import Extra, from_expression, read_extra

MAX_CLUSTERINGS = 9  # each set of them takes a pass


def read_clusters(rows: Source, cluster: Any) -> list[list[Extra]]:
    """The clusterings that text, a vector, a frame or a list of these gives."""
    data = getattr(rows, "data", None)
    assert data
    if isinstance(cluster, pd.DataFrame):
        cluster = [column for _, column in cluster.items()]
    several = isinstance(cluster, list | tuple) and (
        len(cluster) <= min(MAX_CLUSTERINGS, rows.count - 1) or not all(map(np.isscalar, cluster))
    )
    clusterings = []
    for i, given in enumerate(cluster if several else [cluster]):
        if isinstance(given, str):
            clusterings += [
                [from_expression(x, data) for x in term] for term in _terms(given, data)
            ]
        else:
            label = f"cluster {i + 1}" if several else "cluster"
            clusterings.append([read_extra(rows, given, label)])
    if not 0 < len(clusterings) <= MAX_CLUSTERINGS:
        raise DataError(f"cluster must name from 1 to {MAX_CLUSTERINGS} columns.")
    return clusterings


def cluster_keys(value: Any, portable: bool = False) -> Array:
    """A value per row that is equal within a cluster. Across partitions, only labels are."""
    if isinstance(value, Factor):
        value = value.cleaned()
        levels = np.array(value.levels, object) if portable else np.arange(len(value.levels))
        return value.spread(levels, np.nan)
    return value if isinstance(value, np.ndarray) else numeric(value)


def _terms(text: str, data: Data) -> list[list[Node]]:
    """As the terms of a formula, never as arithmetic: a + b is two clusterings, and a:b one."""
    if text in data:
        return [[parse(quote(text))]]
    formula = read_formula("~" + _with_colons(parse(text.strip().removeprefix("~"))))
    used = {i for term in formula.terms for i in term}
    if len(used) < len(formula.variables) or formula.offsets or not formula.intercept:
        raise FormulaError(
            f"cluster is read as terms, in which {text!r} takes something away. For arithmetic, "
            f"write I({text.strip().removeprefix('~').strip()})."
        )
    return [[formula.variables[i] for i in term] for term in formula.terms]


def _with_colons(node: Node) -> str:
    """The text of terms with fixest's a^b written as a:b."""
    if isinstance(node, Call) and node.function == "(":
        return f"({_with_colons(node.args[0])})"
    if not isinstance(node, Chain) or not {"+", "*", ":", "/", "^"}.issuperset(node.operators):
        return node.text
    text = _with_colons(node.args[0])
    for operator, operand in zip(node.operators, node.args[1:]):
        combines = operator == "^" and any(isinstance(x, Name) for x in operand.walk())
        text += f" {':' if combines else operator} {_with_colons(operand)}"
    return text
