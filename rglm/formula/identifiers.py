"""Spots an identifier used as a factor in the first rows, before a million labels are sorted."""

import narwhals.stable.v2 as nw
import pandas as pd

from rglm.formula.data import Data
from rglm.formula.expansion import too_wide
from rglm.formula.frame import evaluate_frame
from rglm.formula.request import Request
from rglm.formula.scope import Memory
from rglm.formula.syntax import Call, Name, Node
from rglm.formula.terms import MAX_COEFFICIENTS, Formula
from rglm.formula.values import Factor, refuse_numbers_as_text

HEAD = 5 * MAX_COEFFICIENTS


def refuse_identifiers(formula: Formula, request: Request, data: Data) -> None:
    """Refuse a factor that already has too many levels in the first rows that the fit would use."""
    if len(data.index) <= HEAD:
        return
    for i in sorted({i for term in formula.terms for i in term}):
        node = formula.variables[i]
        if not _looks_distinct(node, data):
            continue
        rows = data.frame.head(HEAD)[[data.keys[x] for x in request.names if x in data.keys]]
        head = Data(rows.dropna() if isinstance(rows, pd.DataFrame) else rows.drop_nulls())
        only, memory = Request((node,), subset=request.subset), Memory()
        if only.functions or not all(name in head for name in only.names):
            continue
        frame = evaluate_frame(only, head, memory)
        value = frame.values[node.text]
        if not isinstance(value, Factor) or set(memory.learned) - {node.text}:
            continue  # a subset that summarises a column depends on all rows
        if len(value.occurring(frame.rows)) > MAX_COEFFICIENTS:
            refuse_numbers_as_text(value)
            raise too_wide(node.text, f"over {MAX_COEFFICIENTS:,}")


def _looks_distinct(node: Node, data: Data) -> bool:
    """A quick look at a text column, or at one that the formula makes a factor."""
    match node:
        case Name(name=name) | Call(function="factor" | "as.factor" | "C", args=(Name(name=name),)):
            if name not in data.keys or name in data.repeated:
                return False
        case _:
            return False
    column, made = data.frame[data.keys[name]], isinstance(node, Call)
    if not isinstance(column, pd.Series):
        is_factor = made or column.dtype == nw.String
        return is_factor and column.head(2 * MAX_COEFFICIENTS).n_unique() > MAX_COEFFICIENTS
    if not (made or column.dtype.kind in "OU"):
        return False
    head = column.iloc[: 2 * MAX_COEFFICIENTS]
    return (head.astype(str) if head.dtype == object else head).nunique() > MAX_COEFFICIENTS
