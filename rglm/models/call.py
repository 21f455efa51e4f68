"""What the user asked for: enough to print the call, and to fit it again with changes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rglm.engine.stopping import Control
from rglm.errors import GLMError, caller, choice
from rglm.families import Binomial, Distribution, Poisson
from rglm.formula.data import Data
from rglm.formula.syntax import Node, parse, wrap

PER_ROW = ("weights", "offset", "subset")


@dataclass(frozen=True, eq=False)
class ModelCall:
    function: str  # glm, lm, glm_nb or multinom
    formula: str
    data: Data
    family: Distribution
    weights: Any = None
    offset: Any = None
    subset: Any = None
    na_action: str = "omit"
    contrasts: Mapping[str, Any] | None = None
    start: Any = None
    method: str = "ml"
    epsilon: float = Control.epsilon
    maxit: int = Control.maxit
    trace: bool = False
    names: dict[str, str] = field(default_factory=dict)  # the caller's names for the arguments
    captured: dict[str, Any] = field(default_factory=dict)  # the caller's variables and functions
    contrasts_checked: bool = False  # once they are, a later formula may leave their factors out
    text: str = ""  # of a loaded fit, whose arguments are gone

    def __post_init__(self) -> None:
        choice("na_action", self.na_action, ("omit", "exclude", "fail"))
        if choice("method", self.method, ("ml", "firth")) == "firth" and not (
            isinstance(self.family, Binomial | Poisson) and self.family.canonical
        ):
            raise GLMError(
                "method='firth' is for Binomial with the logit link and Poisson with the log "
                f"link, not for {self.family!r}."
            )
        if not (isinstance(self.epsilon, int | float) and self.epsilon > 0):
            raise GLMError(f"epsilon must be a positive number, not {self.epsilon!r}.")
        if not (isinstance(self.maxit, int | np.integer) and self.maxit > 0):
            raise GLMError(f"maxit must be a positive whole number, not {self.maxit!r}.")
        if not isinstance(self.contrasts, Mapping | None):
            raise GLMError('contrasts must be a dict, such as {"clinic": "contr.sum"}.')

    @property
    def control(self) -> Control:
        return Control(self.epsilon, self.maxit, self.trace, self.method == "firth")

    def node(self, argument: str) -> Node | None:
        """The expression for weights, offset or subset. An array gets a name of its own."""
        given = getattr(self, argument)
        if given is None:
            return None
        return parse(given if isinstance(given, str) else f"`({argument})`")

    def __str__(self) -> str:
        if self.text:
            return self.text
        shown = {"formula": parse(self.formula).text}
        if self.function == "glm":
            shown["family"] = repr(self.family)
        shown["data"] = self.names.get("data", "data")
        for argument in PER_ROW:
            if node := self.node(argument):
                is_text = isinstance(getattr(self, argument), str)
                shown[argument] = node.text if is_text else self.names.get(argument, "<array>")
        if self.function == "glm_nb" and self.family.link.name != "log":
            shown["link"] = repr(self.family.link)
        for argument, default in (("na_action", "omit"), ("method", "ml"), ("contrasts", None)):
            if (value := getattr(self, argument)) != default:
                shown[argument] = " ".join(repr(value).split())
        arguments = ", ".join(f"{name} = {text}" for name, text in shown.items())
        return "\n".join(wrap(f"{self.function}({arguments})"))


def caller_namespaces() -> Iterator[Mapping[str, Any]]:
    """The user's locals, those around a comprehension or an inner function, and globals."""
    frame = caller()[0]
    yield frame.f_locals
    while frame.f_back and any(x is frame.f_code for x in frame.f_back.f_code.co_consts):
        frame = frame.f_back
        yield frame.f_locals
    yield frame.f_globals


def caller_names(arguments: Mapping[str, Any]) -> dict[str, str]:
    """What the user calls each of these objects, for printing the call."""
    wanted = {id(value): argument for argument, value in arguments.items() if value is not None}
    found: dict[str, str] = {}
    for namespace in caller_namespaces():
        for name, value in list(namespace.items()):
            if id(value) in wanted and name.isidentifier() and name[0] != "_":
                found.setdefault(wanted[id(value)], name)
        if "data" in found:
            break
    return found
