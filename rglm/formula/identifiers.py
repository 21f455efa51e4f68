"""Spots an identifier used as a factor in the first rows, before a million labels are sorted."""

import numpy as np
import pandas as pd

from rglm.formula.data import Data
from rglm.formula.expansion import too_wide
from rglm.formula.frame import evaluate_frame
from rglm.formula.request import Request
from rglm.formula.scope import Memory
from rglm.formula.syntax import Call, Name, Node
from rglm.formula.terms import MAX_COEFFICIENTS, Formula
from rglm.formula.values import Factor, entries, missing, refuse_misread

HEAD = 5 * MAX_COEFFICIENTS


def refuse_identifiers(formula: Formula, request: Request, data: Data) -> None:
    """Refuse a factor that already has too many levels in the first rows that the fit would use."""
    if len(data.index) <= HEAD:
        return
    for i in sorted({i for term in formula.terms for i in term}):
        node = formula.variables[i]
        if not _looks_distinct(node, data):
            continue
        only, memory, head = Request((node,), subset=request.subset), Memory(), data.head(HEAD)
        if only.functions or not all(name in head for name in only.names) or _by_position(only):
            continue
        frame = evaluate_frame(only, head, memory)
        value = frame.values[node.text]
        if not isinstance(value, Factor) or memory.mixed or set(memory.learned) - {node.text}:
            continue  # a subset that summarises a column depends on all rows
        used = np.ones(HEAD, bool)
        for name in filter(head.__contains__, request.names):
            used &= ~missing(head.column(name))
        rows = np.flatnonzero(used) if frame.rows is None else frame.rows[used[frame.rows]]
        if len(value.occurring(rows)) > MAX_COEFFICIENTS:
            refuse_misread(value)
            raise too_wide(node.text, f"over {MAX_COEFFICIENTS:,}")


def _by_position(request: Request) -> bool:
    """Whether the subset may pick rows that the first ones do not include."""
    nodes = request.subset.walk() if request.subset else ()
    return any(getattr(x, "function", "") == "[" for x in nodes) or bool(
        request.subset and not request.subset.names()
    )


def _looks_distinct(node: Node, data: Data) -> bool:
    """A quick look at a text column, or at one that the formula makes a factor."""
    match node:
        case Name(name=name) | Call(function="factor" | "as.factor" | "C", args=(Name(name=name),)):
            if name not in data.keys or name in data.repeated:
                return False
        case _:
            return False
    if isinstance(node, Name) and name not in data.maybe_text:
        return False
    value = data.head(2 * MAX_COEFFICIENTS).column(name)
    if isinstance(value, Factor):
        return value.kind == "text" and len(value.levels) > MAX_COEFFICIENTS
    return isinstance(node, Call) and len(pd.unique(entries(value))) > MAX_COEFFICIENTS
