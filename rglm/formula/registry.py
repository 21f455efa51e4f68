"""The table of functions that a formula may call, and what a function may ask of its caller."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

from rglm.arrays import add
from rglm.formula.syntax import Call
from rglm.formula.values import Factor

F = TypeVar("F", bound=Callable[..., Any])


class Context(Protocol):
    """Given to a function whose first parameter is named `call`."""

    node: Call
    args: list[Any]  # as written

    def learn(
        self, summarise: Callable[[Any], Any], merge: Callable[..., Any] | None = add, of: int = 0
    ) -> Any:
        """Summarise argument number `of` over the whole training column, and remember it.

        On new rows this returns what was remembered, so a function written once serves for
        fitting, for `predict` and for partitions. `merge` joins the summaries of two partitions;
        None means that they cannot be joined. Summaries are plain numbers, text and lists.
        """

    def seen(self, x: Factor, of: int = 0) -> Factor:
        """A factor made from argument number `of`, without levels that the fit never saw."""

    def mixes_rows(self) -> None:
        """Say that the result takes values from other rows, which new rows and partitions lack."""


class Function(NamedTuple):
    apply: Callable[..., Any]
    takes_context: bool
    parameters: tuple[str, ...]  # those that an unnamed argument can fill
    summary: bool  # whether it reduces a whole vector, and so gives no value per row
    replaceable: bool  # whether a function of the caller's under this name is used instead

    def keys(self, node: Call) -> list[str | None]:
        """The parameter that each argument fills. As in R, names are matched before positions."""
        named = [key and key.replace(".", "_") for key in node.keywords]
        gaps = (name for name in self.parameters if name not in named)
        return [key or next(gaps, None) for key in named]


FUNCTIONS: dict[str, Function] = {}


def function(*names: str, summary: bool = False, replaceable: bool = False) -> Callable[[F], F]:
    """Make a function callable from formulas. R's `na.rm` reaches it as `na_rm`.

    A `replaceable` one is of the kind that users write for themselves under the same name.
    """

    def register(apply: F) -> F:
        signature = inspect.signature(apply).parameters.values()
        parameters = tuple(p.name for p in signature if p.kind is p.POSITIONAL_OR_KEYWORD)
        context = parameters[:1] == ("call",)
        entry = Function(apply, context, parameters[context:], summary, replaceable)
        FUNCTIONS.update(dict.fromkeys(names, entry))
        return apply

    return register


def look_up(name: str) -> Function | None:
    """The table's function of this name, however its package is written."""
    return FUNCTIONS.get(name.rpartition("::")[2].replace("numpy.", "np."))
