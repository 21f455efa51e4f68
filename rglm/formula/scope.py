"""Evaluates expressions in a table. Only the function table and the caller's functions run."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array, add
from rglm.errors import FormulaError, GLMError, suggestion
from rglm.formula.columns import ColumnType
from rglm.formula.data import Data
from rglm.formula.operators import apply_operator
from rglm.formula.partitions import Partitions
from rglm.formula.registry import FUNCTIONS, look_up
from rglm.formula.syntax import Call, Chain, Literal, Name, Node
from rglm.formula.values import Factor, missing, numeric

CONSTANTS = {"pi": math.pi, "np.pi": math.pi, "T": True, "F": False}
CONSTANTS |= {"np.inf": math.inf, "np.e": math.e, "np.nan": math.nan, "NaN": math.nan}
FAILURES = (TypeError, ValueError, ArithmeticError, LookupError, AttributeError)


@dataclass
class Memory:
    """All that an expression needs, beyond the rows, to mean the same on any rows."""

    constants: dict[str, Any] = field(default_factory=dict)  # the caller's values
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)  # and functions
    types: dict[str, ColumnType] = field(default_factory=dict)
    learned: dict[str, list[Any]] = field(default_factory=dict)  # by the text of the call


class Scope:
    """Evaluates expressions in one table, adding to a memory what it does not yet hold."""

    def __init__(self, data: Data, memory: Memory) -> None:
        self.data, self.memory = data, memory
        self.undefined: dict[str, Array] = {}  # rows at which a call gave NaN from numbers

    def learn_types(self, names: Iterable[str]) -> None:
        """Find the levels and units of a Dask frame's columns, in one pass."""
        data, types = self.data, self.memory.types
        wanted = [x for x in dict.fromkeys(names) if x in data and x not in types]
        varied = [x for x in wanted if data.frame[data.keys[x]].dtype.kind not in "fiub"]
        if varied:
            found = data.reduce(
                lambda part: [ColumnType.of(part.column(name)) for name in varied],
                lambda a, b: list(map(ColumnType.merge, a, b)),
                varied,
            )
            types.update(zip(varied, found))

    def evaluate(self, node: Node) -> Any:
        """The value of an expression."""
        if isinstance(node, Name):
            return self._look_up(node.name)
        if isinstance(node, Literal):
            return node.value
        args = [self.evaluate(child) for child in node.children]
        flags: list[str] = []
        try:
            with np.errstate(all="ignore", invalid="call", call=lambda *_: flags.append("")):
                value = self._apply(node, args)
        except GLMError:
            raise
        except FAILURES as error:
            raise FormulaError(f"Cannot compute {node.text}: {error}.") from error
        # 0/0 is missing, as in R, but the logarithm of a negative number is a mistake.
        if flags and getattr(node, "operators", "^")[0] == "^" and isinstance(value, np.ndarray):
            given = [missing(arg) for arg in args if np.shape(arg) == value.shape]
            self.undefined[node.text] = missing(value) & ~np.any(given, axis=0)
        return value

    def _look_up(self, name: str) -> Any:
        memory = self.memory
        if name in memory.constants:
            return memory.constants[name]
        if name in CONSTANTS and name not in self.data and name not in memory.types:
            return CONSTANTS[name]
        value = self.data.column(name)
        if name in memory.types:
            return memory.types[name].conform(value, name)
        memory.types[name] = ColumnType.of(value)
        return replace(value, source=name) if isinstance(value, Factor) else value

    def _apply(self, node: Node, args: list[Any]) -> Any:
        if isinstance(node, Chain):
            value = args[0]
            for symbol, operand in zip(node.operators, args[1:]):
                value = apply_operator(symbol, value, operand)
            return value
        assert isinstance(node, Call)
        positional = [arg for key, arg in zip(node.keywords, args) if key is None]
        named = {key.replace(".", "_"): arg for key, arg in zip(node.keywords, args) if key}
        if known := look_up(node.function):
            context = [_Context(self, node, args)] if known.takes_context else []
            return known.apply(*context, *positional, **named)
        if node.function in self.memory.functions:
            return self._call_users(node, positional, named)
        raise FormulaError(
            f"There is no function {node.function!r}, in rglm or where the model is fitted."
            + suggestion(node.function, FUNCTIONS)
        )

    def _call_users(self, node: Call, positional: list[Any], named: dict[str, Any]) -> Any:
        function, size = self.memory.functions[node.function], len(self.data.index)

        def on(rows: int) -> Any:
            plain = {key: _plain(arg, size, rows) for key, arg in named.items()}
            return function(*(_plain(arg, size, rows) for arg in positional), **plain)

        result = on(size)
        if np.ndim(result) == 0:
            value = result.item() if isinstance(result, np.generic) else result
        else:
            value = self.data.adopt(getattr(result, "values", result), node.text)
        if self.data.part and size > 1:
            half = np.asarray(on(size // 2))
            whole = np.asarray(result)[: size // 2] if np.ndim(result) else result
            if not pd.DataFrame(np.atleast_1d(half)).equals(pd.DataFrame(np.atleast_1d(whole))):
                raise FormulaError(
                    f"{node.text} depends on other rows, so it would differ between partitions. "
                    "Compute it as a column first."
                )
        return value


@dataclass
class _Context:
    """One call of a function that learns: see `registry.Context`."""

    scope: Scope
    node: Call
    args: list[Any]
    asked: int = 0

    def learn(
        self, summarise: Callable[[Any], Any], merge: Callable[..., Any] | None = add, of: int = 0
    ) -> Any:
        data, memory = self.scope.data, self.scope.memory
        learned = memory.learned.setdefault(self.node.text, [])
        if self.asked == len(learned):
            argument = self.node.args[of]
            if not isinstance(data, Partitions):
                learned.append(summarise(_without_blank_rows(self.args[of], data)))
            elif merge is None:
                raise FormulaError(
                    f"{self.node.text} needs quantiles, which rglm does not compute over a Dask "
                    "frame. Give the values themselves, as in ns(x, knots = c(30, 50))."
                )
            else:

                def on_part(part: Data) -> Any:
                    return summarise(Scope(part, memory).evaluate(argument))

                learned.append(data.reduce(on_part, merge, argument.names()))
        self.asked += 1
        return learned[self.asked - 1]


def _without_blank_rows(value: Any, data: Data) -> Any:
    if isinstance(value, np.ndarray) and value.shape == data.index.shape and missing(value).any():
        return value[~data.blank_rows()]
    return value


def _plain(value: Any, size: int, rows: int) -> Any:
    """A value as a caller's function expects it: its own copy of an array, or a scalar."""
    if isinstance(value, Factor) and value.kind != "logical":
        array = value.spread(np.array(value.levels, object), None)
    elif isinstance(value, str | bool | float | None):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    else:
        array = np.array(numeric(value)).T
    return array[:rows] if array.shape[:1] == (size,) else array
