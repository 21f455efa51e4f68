"""The least that a model must remember to predict. What else it saw may identify people."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from rglm.formula.data import Data
from rglm.formula.labels import clean
from rglm.formula.registry import look_up
from rglm.formula.scope import Memory, Scope
from rglm.formula.syntax import EMPTY, Call, Chain, Node
from rglm.formula.values import Factor, Time, entries, take
from rglm.models.recipe import Recipe

Labels = frozenset[str] | None  # those of a value's labels that must be known; None for all
BY_NAME: Labels = frozenset()  # a comparison such as == needs to know none beforehand

KEEP_LABELS = {"I", "(", "as.factor", "addNA", "C", "relevel"}
MAKE_FACTORS = {"factor", "droplevels", "ordered", "as.ordered"}
USE_POSITIONS = {"as.numeric", "as.double", "as.integer", "unclass", "[", "rep"}


def minimal_memory(recipe: Recipe, roots: list[Node]) -> Memory:
    """What these expressions need: no idle label, and no vector that is only summarised."""
    trimming = _Trimming(recipe.memory)
    levels = {variable.label: variable.levels for variable in recipe.variables}
    for root in roots:
        trimming.visit(root, frozenset(levels.get(root.text, ())))
    return trimming.result()


class _Trimming:
    """Passes down each expression which labels matter, from its result to its columns."""

    def __init__(self, memory: Memory) -> None:
        self.memory, self.kept = memory, Memory()
        self.wanted: dict[str, list[Labels]] = defaultdict(list)  # by column, or by call

    def result(self) -> Memory:
        for key, uses in self.wanted.items():
            wanted = None if None in uses else frozenset().union(*filter(None, uses))
            if key in self.memory.types:
                self.kept.types[key] = _trimmed_type(self.memory.types[key], wanted)
            else:
                self.kept.learned[key] = [_only(x, wanted) for x in self.memory.learned[key]]
        return self.kept

    def visit(self, node: Node, wanted: Labels, is_set: bool = False) -> None:
        memory, key = self.memory, self.memory.key(node)
        keys = [memory.key(x) for x in memory.walk(node)]
        if any(x in memory.constants for x in keys) and not memory.columns(node):
            value = self.evaluate(node)
            self.kept.constants[key or node.text] = _compact(value, is_set)
        elif key is not None:
            if key in memory.types:
                self.wanted[key].append(wanted)
        elif isinstance(node, Call):
            self.visit_call(node, wanted)
        elif isinstance(node, Chain):
            ranks = not {"<", ">", "<=", ">="}.isdisjoint(node.operators)
            for operator, child in zip(("", *node.operators), node.args):
                self.visit(child, None if ranks else BY_NAME, operator == "%in%")
        for name in ("mixed", "empty"):
            if node.text in getattr(memory, name):
                getattr(self.kept, name)[node.text] = getattr(memory, name)[node.text]

    def visit_call(self, node: Call, wanted: Labels) -> None:
        memory, known = self.memory, look_up(node.function)
        if node.function in memory.functions or known is None:
            self.kept.functions[node.function] = memory.functions[node.function]
            for child in node.args:
                self.visit(child, BY_NAME)
            return
        name, keys = node.function.rpartition("::")[2], known.keys(node)
        wanted = self.wanted_of_arguments(
            name, {key: x for key, x in zip(keys, node.args) if x is not EMPTY}, wanted
        )
        if learned := memory.learned.get(node.text):
            is_factor = name in KEEP_LABELS | MAKE_FACTORS | {"interaction"}
            self.wanted[node.text].append(wanted if is_factor else None)
            if is_factor and wanted is None:  # the factor has only the labels that occurred
                wanted = frozenset(x for answer in learned if _is_labels(answer) for x in answer)
        for key, child in zip(keys, node.args):
            self.visit(child, wanted if key in (None, "x", "rows") else BY_NAME)

    def wanted_of_arguments(
        self, name: str, args: dict[str | None, Node], wanted: Labels
    ) -> Labels:
        if name in USE_POSITIONS:
            return None
        if name in MAKE_FACTORS:
            return BY_NAME if "levels" in args else None if "labels" in args else wanted
        if name == "interaction":
            sep = self.evaluate(args["sep"]) if "sep" in args else "."
            return _pieces(wanted, sep) if wanted and sep else None
        if name not in KEEP_LABELS:
            return BY_NAME
        if wanted is None or not (reference := args.get("ref") or args.get("base")):
            return wanted
        level = None if self.memory.columns(reference) else self.evaluate(reference)
        return wanted | {level, clean(level)} if isinstance(level, str) else None

    def evaluate(self, node: Node) -> Any:
        return Scope(Data({}), self.memory).evaluate(node)


def _pieces(cells: frozenset[str], sep: str) -> frozenset[str]:
    """Every label that the names of these cells could have been joined from."""
    split = [cell.split(sep) for cell in cells]
    return frozenset(
        sep.join(parts[i:j]) for parts in split for j in range(len(parts) + 1) for i in range(j)
    )


def _is_labels(answer: Any) -> bool:
    return isinstance(answer, list | tuple) and all(isinstance(x, str) for x in answer)


def _only(answer: Any, wanted: Labels) -> Any:
    return (
        [x for x in answer if x in wanted] if wanted is not None and _is_labels(answer) else answer
    )


def _trimmed_type(column: Any, wanted: Labels) -> Any:
    if column.kind == "text":  # which has no order to remember
        return column._replace(levels=())
    if column.kind == "logical":
        return column
    return column._replace(levels=tuple(_only(column.levels, wanted)))


def _compact(value: Any, is_set: bool) -> Any:
    """A constant without unused levels, and a set without its order and repeats."""
    if is_set and isinstance(value, np.ndarray | Factor | Time) and np.ndim(entries(value)) == 1:
        value = take(value, np.unique(entries(value), return_index=True)[1])
    if isinstance(value, Factor) and value.kind != "logical":
        used = set(value.labels())
        value = replace(value.recode([x for x in value.levels if x in used]), source="")
    return value
