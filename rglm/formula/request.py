"""The expressions that a model evaluates."""

from dataclasses import dataclass
from functools import cached_property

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
    settings: tuple[Node, ...] = ()  # constants, such as the k of a smooth

    @cached_property
    def nodes(self) -> list[Node]:
        """All but the subset."""
        return list(filter(None, (self.response, self.weights, *self.variables, *self.offsets)))

    @cached_property
    def roots(self) -> list[Node]:
        """All, with the subset and the settings."""
        return list(filter(None, (*self.nodes, self.subset, *self.settings)))

    @cached_property
    def names(self) -> list[str]:
        """The variables mentioned anywhere."""
        return list(dict.fromkeys(name for root in self.roots for name in root.names()))

    @cached_property
    def functions(self) -> list[str]:
        """The functions called that may be the caller's own."""
        calls = (x.function for root in self.roots for x in root.walk() if isinstance(x, Call))
        return [name for name in calls if not (known := look_up(name)) or known.replaceable]
