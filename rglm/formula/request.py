"""The expressions that a model evaluates, and what they need from the caller."""

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import pandas as pd

from rglm.formula.data import Data
from rglm.formula.registry import look_up
from rglm.formula.syntax import Call, Node


@dataclass(frozen=True, eq=False)
class Request:
    """A row is dropped if any of these but the subset is missing in it."""

    variables: tuple[Node, ...]
    offsets: tuple[Node, ...] = ()
    response: Node | None = None
    weights: Node | None = None
    subset: Node | None = None

    @cached_property
    def nodes(self) -> list[Node]:
        """All but the subset."""
        return list(filter(None, (self.response, self.weights, *self.variables, *self.offsets)))

    @cached_property
    def names(self) -> list[str]:
        """The variables mentioned anywhere."""
        roots = filter(None, (*self.nodes, self.subset))
        return list(dict.fromkeys(name for root in roots for name in root.names()))

    @cached_property
    def functions(self) -> list[str]:
        """The functions called that are not in rglm's table."""
        nodes = (node for root in filter(None, (*self.nodes, self.subset)) for node in root.walk())
        return [x.function for x in nodes if isinstance(x, Call) and not look_up(x.function)]

    def capture(
        self, data: Data, namespaces: Callable[[], Iterable[Mapping[str, Any]]]
    ) -> dict[str, Any]:
        """Copy from the caller the variables and functions that are used, and no others."""
        wanted = {name: False for name in self.names if name not in data}
        wanted |= dict.fromkeys(self.functions, True)
        found = {}
        for namespace in namespaces() if wanted else ():
            for name, called in wanted.items():
                value = namespace.get(name)
                owner, _, column = name.partition("$")
                if value is None and isinstance(namespace.get(owner), pd.DataFrame | dict):
                    value = namespace[owner].get(column)
                if name not in found and (callable(value) if called else _is_value(value)):
                    found[name] = value if called else copy_of(value)
        return found


def copy_of(value: Any) -> Any:
    """A value that the caller's later edits cannot reach."""
    return value.copy() if hasattr(value, "copy") else value


def _is_value(value: Any) -> bool:
    plain = isinstance(value, str | int | float | list | tuple | range | Set | date | timedelta)
    return plain or (hasattr(value, "__array__") and not callable(value))
