"""The table of functions that a formula may call, and what a function may ask of its caller."""

import inspect
from collections.abc import Callable, Iterable
from inspect import Parameter
from typing import Any, NamedTuple, Protocol

from rglm.arrays import add
from rglm.formula.syntax import Call
from rglm.formula.values import Factor

# One reading of a column in parts: given how to summarise a part, and how to merge two summaries.
Pass = Callable[[Callable[[Any], Any], Callable[..., Any]], Any]


class Context(Protocol):
    """Given to a function whose first parameter is named `call`."""

    node: Call
    args: list[Any]  # as written

    def learn(
        self, summarise: Callable[[Any], Any], merge: Callable[..., Any] = add, of: int = 0
    ) -> Any:
        """Summarise argument number `of` over the whole training column, and remember it.

        On new rows this returns what was remembered, so a function written once serves for
        fitting, for `predict` and for partitions. `merge` joins the summaries of two partitions.
        Summaries are plain numbers, text and lists.
        """

    def learn_in_passes(
        self, summarise: Callable[[Any], Any], search: Callable[[Pass], Any], of: int = 0
    ) -> Any:
        """The same where summaries do not join: on partitions, `search` makes its own passes."""

    def seen(self, x: Factor, of: int = 0) -> Factor:
        """A factor made from argument number `of`, without levels that the fit never saw."""

    def mixes_rows(self) -> None:
        """Say that the result takes values from other rows, which new rows and partitions lack."""


class Function(NamedTuple):
    apply: Callable[..., Any]
    takes_context: bool
    parameters: tuple[str, ...]  # those that an unnamed argument can fill
    options: tuple[str, ...] | None  # all that can be named; None if any name will do
    is_variadic: bool
    summary: bool  # whether it reduces a whole vector, and so gives no value per row
    replaceable: bool  # whether a function of the caller's under this name is used instead

    def keys(self, node: Call) -> list[str | None]:
        """The parameter that each argument fills.

        As in R, names are matched before positions, and the start of a name is enough.
        """
        named = [key and self._completed(key.replace(".", "_")) for key in node.keywords]
        gaps = (name for name in self.parameters if name not in named)
        return [key or next(gaps, None) for key in named]

    def _completed(self, key: str) -> str:
        longer = [name for name in self.options or () if name.startswith(key)]
        return longer[0] if len(longer) == 1 else key

    def check(self, unnamed: int, named: Iterable[str]) -> None:
        """Refuse arguments that have no parameter to fill."""
        if self.options is None:
            return
        unknown = [key for key in named if key not in self.options]
        if unknown or (unnamed and not self.is_variadic):
            given = f"argument {unknown[0]!r}" if unknown else "place for so many arguments"
            takes = f"takes {', '.join(self.options)}" if self.options else "takes no names"
            raise TypeError(f"in rglm it has no {given}, and {takes}".replace("_", "."))


FUNCTIONS: dict[str, Function] = {}


def function[F: Callable[..., Any]](
    *names: str, summary: bool = False, replaceable: bool = False
) -> Callable[[F], F]:
    """Make a function callable from formulas. R's `na.rm` reaches it as `na_rm`.

    A `replaceable` one is of the kind that users write for themselves under the same name.
    """

    def register(apply: F) -> F:
        signature = list(inspect.signature(apply).parameters.values())
        context = [p.name for p in signature[:1]] == ["call"]
        kinds = {p.name: p.kind for p in signature[context:]}
        parameters = tuple(
            x for x, kind in kinds.items() if kind is Parameter.POSITIONAL_OR_KEYWORD
        )
        keywords = tuple(x for x, kind in kinds.items() if kind is Parameter.KEYWORD_ONLY)
        options = None if Parameter.VAR_KEYWORD in kinds.values() else parameters + keywords
        is_variadic = Parameter.VAR_POSITIONAL in kinds.values()
        entry = Function(apply, context, parameters, options, is_variadic, summary, replaceable)
        FUNCTIONS.update(dict.fromkeys(names, entry))
        return apply

    return register


def look_up(name: str) -> Function | None:
    """The table's function of this name, however its package is written."""
    return FUNCTIONS.get(name.rpartition("::")[2].replace("numpy.", "np."))
