"""Evaluates expressions in a table. Only the function table and the caller's functions run."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rglm.arrays import Array, add
from rglm.errors import FormulaError, GLMError
from rglm.formula.callers import Trial, UserCall, plain
from rglm.formula.counterparts import explain_unknown
from rglm.formula.data import Data
from rglm.formula.factors import as_factor
from rglm.formula.operators import apply_operator
from rglm.formula.partitions import Partitions
from rglm.formula.registry import FUNCTIONS, Pass, look_up
from rglm.formula.syntax import EMPTY, Call, Chain, Literal, Name, Node
from rglm.formula.types import ColumnType
from rglm.formula.unseen import settle_unseen
from rglm.formula.values import Factor, entries, missing, take

CONSTANTS = {"pi": math.pi, "np.pi": math.pi, "T": True, "F": False}
CONSTANTS |= {"np.inf": math.inf, "np.e": math.e, "np.nan": math.nan, "NaN": math.nan}
FAILURES = (TypeError, ValueError, ArithmeticError, LookupError, AttributeError)


@dataclass
class Memory:
    """All that an expression needs, beyond the rows, to mean the same on any rows."""

    # Values and columns are known by their name, or by the text of the expression that the
    # caller's variables settled, such as mean(ages) or residuals(fit).
    constants: dict[str, Any] = field(default_factory=dict)  # the caller's values
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)  # and functions
    types: dict[str, ColumnType] = field(default_factory=dict)
    learned: dict[str, list[Any]] = field(default_factory=dict)  # by the text of the call
    mixed: dict[str, int] = field(default_factory=dict)  # calls that mix rows: their checksums
    empty: dict[str, Any] = field(default_factory=dict)  # a caller's function's result for no rows
    unseen: str = "error"  # the policy for a new level

    def key(self, node: Node) -> str | None:
        """What a node is looked up by; None if it is computed."""
        if isinstance(node, Name):
            return node.name
        if node.text in self.constants:
            return node.text
        if node.text in self.types and isinstance(node, Call):  # but log(x) is not `log(x)`
            return node.text if node.function == "[" or not look_up(node.function) else None
        return None

    def walk(self, node: Node) -> Iterator[Node]:
        """The nodes that evaluation visits."""
        yield node
        if self.key(node) is None:
            for child in node.children:
                yield from self.walk(child)

    def columns(self, node: Node) -> list[str]:
        """The columns that an expression has read."""
        keys = filter(None, map(self.key, self.walk(node)))
        return [key for key in dict.fromkeys(keys) if key in self.types]


class Scope:
    """Evaluates expressions in one table, adding to a memory what it does not yet hold."""

    def __init__(self, data: Data, memory: Memory) -> None:
        self.data, self.memory = data, memory
        self.undefined: dict[str, Array] = {}  # rows at which a call gave NaN from numbers

    def evaluate(self, node: Node) -> Any:
        """The value of an expression."""
        if (key := self.memory.key(node)) is not None:
            return self._look_up(key)
        if isinstance(node, Literal):
            return node.value
        if isinstance(node, Call) and not (
            look_up(node.function) or node.function in self.memory.functions
        ):
            raise FormulaError(explain_unknown(node.function, FUNCTIONS))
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
            for symbol, child, operand in zip(node.operators, node.args[1:], args[1:]):
                if symbol == "%in%" and self.memory.columns(child):
                    self.mix_rows(node, [operand])
                if symbol in ("<", ">", "<=", ">="):
                    value, operand = self._ranked(value), self._ranked(operand)
                value = apply_operator(symbol, value, operand)
            return value
        assert isinstance(node, Call)
        known = look_up(node.function)
        if known is None or node.function in self.memory.functions:
            return self._call_users(node, args)
        keys = known.keys(node)
        given = [i for i, child in enumerate(node.args) if child is not EMPTY]
        positional = [args[i] for i in given if keys[i] is None]
        named = {str(keys[i]): args[i] for i in given if keys[i]}
        known.check(len(positional), named)
        order = [i for i in given if keys[i] in (None, *known.parameters[:1])]
        context = [_Context(self, node, args, order)] if known.takes_context else []
        value = known.apply(*context, *positional, **named)
        if known.summary:  # it is the same for any rows, so its arguments are not needed again
            self.memory.constants[node.text] = value
        return value

    def _ranked(self, x: Any) -> Any:
        """A level that the fit never saw has no place in an ordered factor."""
        if isinstance(x, Factor) and x.kind == "ordered":
            return settle_unseen(x, x.source or "The factor", self.memory.unseen)
        return x

    def is_per_row(self, node: Node, value: Any) -> bool:
        """Whether a value comes from the columns, and has an entry for each row."""
        has_rows = np.shape(entries(value))[-1:] == self.data.index.shape
        return has_rows and bool(self.memory.columns(node))

    def mix_rows(self, node: Node, args: Sequence[Any]) -> None:
        """Allow a call that takes values from other rows only on the fitted columns."""
        if self.data.part or isinstance(self.data, Partitions):
            raise FormulaError(
                f"{node.text} depends on other rows, so it would differ between partitions. "
                "Compute it as a column first."
            )
        checksum = 0
        for array in (entries(x) for x in args if np.ndim(entries(x))):
            checksum = zlib.crc32(np.ascontiguousarray(array, float).data, checksum)
        if self.memory.mixed.setdefault(node.text, checksum) != checksum:
            raise FormulaError(
                f"{node.text} depends on other rows, so it would mean something else for new ones. "
                "Compute it as a column, and fit again."
            )

    def _user_call(self, node: Call, args: list[Any]) -> UserCall:
        given = [i for i, child in enumerate(node.args) if child is not EMPTY]
        return UserCall(
            self.memory.functions[node.function],
            [key and key.replace(".", "_") for key in (node.keywords[i] for i in given)],
            [plain(args[i]) for i in given],
            [self.is_per_row(node.args[i], args[i]) for i in given],
        )

    def _call_users(self, node: Call, args: list[Any]) -> Any:
        """The first call also tries whether the function works row by row."""
        data, memory, call = self.data, self.memory, self._user_call(node, args)
        if not any(call.per_row):
            return _adopted(data, call.result(), node)
        if node.text in memory.mixed:
            self.mix_rows(node, args)
        if isinstance(data, Partitions) and node.text not in memory.empty:
            self._try_on_partitions(node)
        if not len(data.index):  # many functions need rows
            return memory.empty.get(node.text, np.zeros(0))
        result = call.result()
        value = _adopted(data, result, node)
        if node.text not in memory.empty:
            if not call.trial(result).is_row_by_row():
                self.mix_rows(node, args)
            memory.empty[node.text] = _without_rows(value)
        return value

    def _try_on_partitions(self, node: Call) -> None:
        memory = self.memory

        def on_part(part: Data) -> Trial | None:
            if not len(part.index):
                return None
            scope = Scope(part, memory)
            call = scope._user_call(node, [scope.evaluate(child) for child in node.args])
            return call.trial(call.result())

        def merge(a: Trial | None, b: Trial | None) -> Trial | None:
            return a.pooled(b) if a and b else a or b

        if trial := self.data.reduce(on_part, merge, node.names()):
            if not trial.is_row_by_row():
                self.mix_rows(node, [])
            memory.empty[node.text] = _without_rows(_adopted(Data({}), trial.call.result(), node))


def _adopted(data: Data, result: Any, node: Node) -> Any:
    value = data.adopt(result, node.text)
    return value.cleaned() if isinstance(value, Factor) else value


def _without_rows(value: Any) -> Any:
    return take(as_factor(value) if isinstance(value, str) else value, np.zeros(0, int))


@dataclass
class _Context:
    """One call of a function that learns: see `registry.Context`."""

    scope: Scope
    node: Call
    args: list[Any]
    order: list[int]  # of the arguments that hold data: the first, or all of `...`
    asked: int = 0

    def learn(
        self, summarise: Callable[[Any], Any], merge: Callable[..., Any] = add, of: int = 0
    ) -> Any:
        return self.learn_in_passes(summarise, lambda over_parts: over_parts(summarise, merge), of)

    def learn_in_passes(
        self, summarise: Callable[[Any], Any], search: Callable[[Pass], Any], of: int = 0
    ) -> Any:
        data, memory = self.scope.data, self.scope.memory
        learned = memory.learned.setdefault(self.node.text, [])
        if self.asked == len(learned):
            argument, value = self.node.args[self.order[of]], self.args[self.order[of]]
            if not (isinstance(data, Partitions) and memory.columns(argument)):
                learned.append(summarise(_without_blank_rows(value, data)))
            else:

                def over_parts(of_part: Callable[[Any], Any], merge: Callable[..., Any]) -> Any:
                    def on_part(part: Data) -> Any:
                        return of_part(Scope(part, memory).evaluate(argument))

                    return data.reduce(on_part, merge, argument.names())

                learned.append(search(over_parts))
        self.asked += 1
        return learned[self.asked - 1]

    def seen(self, x: Factor, of: int = 0) -> Factor:
        name = x.source or self.node.args[self.order[of]].text
        return settle_unseen(x, name, self.scope.memory.unseen)

    def mixes_rows(self) -> None:
        first = self.order[0]
        if self.scope.is_per_row(self.node.args[first], self.args[first]):
            self.scope.mix_rows(self.node, self.args)


def _without_blank_rows(value: Any, data: Data) -> Any:
    if isinstance(value, np.ndarray) and value.shape == data.index.shape and missing(value).any():
        return value[~data.blank_rows()]
    return value
