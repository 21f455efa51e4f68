"""Evaluates expressions in a table. Only the function table and the caller's functions run."""

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rglm.arrays import Array, add
from rglm.errors import FormulaError, GLMError, suggestion
from rglm.formula.data import Data
from rglm.formula.operators import apply_operator
from rglm.formula.partitions import Partitions
from rglm.formula.registry import FUNCTIONS, look_up
from rglm.formula.syntax import Call, Chain, Literal, Name, Node
from rglm.formula.types import ColumnType
from rglm.formula.values import Factor, is_long, missing, numeric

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
        if name not in memory.types:
            memory.types[name] = ColumnType.of(value)
        if isinstance(value, np.ndarray) and memory.types[name].kind == "numeric":
            return value
        return memory.types[name].conform(value, name)

    def _apply(self, node: Node, args: list[Any]) -> Any:
        if isinstance(node, Chain):
            value = args[0]
            for symbol, operand in zip(node.operators, args[1:]):
                value = apply_operator(symbol, value, operand)
            return value
        assert isinstance(node, Call)
        known, keys = look_up(node.function), [k and k.replace(".", "_") for k in node.keywords]
        if known:  # as in R, names are matched first, and the other arguments fill the gaps
            gaps = (name for name in known.parameters if name not in keys)
            keys = [key or next(gaps, None) for key in keys]
        positional = [arg for key, arg in zip(keys, args) if key is None]
        named = {key: arg for key, arg in zip(keys, args) if key}
        if known:
            order = [i for i, key in enumerate(keys) if key in (None, *known.parameters[:1])]
            context = [_Context(self, node, args, order)] if known.takes_context else []
            return known.apply(*context, *positional, **named)
        if node.function in self.memory.functions:
            return self._call_users(node, positional, named)
        raise FormulaError(
            f"There is no function {node.function!r}, in rglm or where the model is fitted."
            + suggestion(node.function, FUNCTIONS)
        )

    def _call_users(self, node: Call, positional: list[Any], named: dict[str, Any]) -> Any:
        function, size = self.memory.functions[node.function], len(self.data.index)

        def on(rows: slice) -> Any:
            plain = {key: _plain(arg, size, rows) for key, arg in named.items()}
            return function(*(_plain(arg, size, rows) for arg in positional), **plain)

        if not size:  # a Dask frame's header, or an empty partition: many functions need rows
            with warnings.catch_warnings(action="ignore"), suppress(*FAILURES):
                return self.data.adopt(on(slice(None)), node.text)
            return np.zeros(0)
        result, middle = on(slice(None)), slice(size // 3, size - size // 3)
        if self.data.part and not _alike(
            on(middle), np.asarray(result)[middle] if np.ndim(result) else result
        ):
            raise FormulaError(
                f"{node.text} depends on other rows, so it would differ between partitions. "
                "Compute it as a column first."
            )
        return self.data.adopt(getattr(result, "values", result), node.text)


def _alike(a: Any, b: Any) -> bool:
    a, b = np.asarray(a), np.asarray(b)
    if a.dtype.kind == b.dtype.kind == "f" and a.shape == b.shape:
        return np.allclose(a, b, rtol=1e-12, atol=0, equal_nan=True)
    return np.array_equal(a.astype(str), b.astype(str))


@dataclass
class _Context:
    """One call of a function that learns: see `registry.Context`."""

    scope: Scope
    node: Call
    args: list[Any]
    order: list[int]  # of the arguments that hold data: the first, or all of `...`
    asked: int = 0

    def learn(
        self, summarise: Callable[[Any], Any], merge: Callable[..., Any] | None = add, of: int = 0
    ) -> Any:
        data, memory = self.scope.data, self.scope.memory
        learned = memory.learned.setdefault(self.node.text, [])
        if self.asked == len(learned):
            argument, value = self.node.args[self.order[of]], self.args[self.order[of]]
            if not (isinstance(data, Partitions) and any(x in data for x in argument.names())):
                learned.append(summarise(_without_blank_rows(value, data)))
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


def _plain(value: Any, size: int, rows: slice) -> Any:
    """A value as a caller's function expects it: its own copy of an array, or a scalar."""
    if isinstance(value, Factor) and value.kind != "logical":
        array = value.spread(np.array(value.levels, object), None)
    elif isinstance(value, str | int | float | None):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    else:
        array = np.array(value if is_long(value) else numeric(value)).T
    return array[rows] if array.shape[:1] == (size,) else array
