"""What the user asked for: enough to print the call, and to fit it again with changes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.engine.mixed.result import Random
from rglm.engine.smooth.result import Smoothness
from rglm.engine.stopping import Control
from rglm.errors import GLMError, caller, choice, is_users, listing
from rglm.families import Distribution
from rglm.formula.columns import true_copy
from rglm.formula.data import Data
from rglm.formula.syntax import Node, parse, wrap
from rglm.models.model import PENALTIES, Penalty
from rglm.models.options import DEFAULTS, PER_ROW, Options
from rglm.models.recipe import Recipe
from rglm.models.styles import Style

MAX_NODES = 100  # as in lme4


@dataclass(frozen=True, eq=False)
class ModelCall:
    """The arguments of a fitter.

    Attributes:
        style: That of the fitter.
        options: All of them, with their defaults.
        names: What the caller calls the data and any arrays.
        captured: The caller's variables and functions that the formula and options mention.
        contrasts_checked: Whether they were. A later formula may then leave their factors out.
        text: The printed call of a loaded fit, whose arguments are gone.
        printed: The same by argument, which is how a mixed model shows them.
        reml: Whether a linear mixed model is fitted by restricted maximum likelihood.
        n_agq: The number of quadrature points of any other.
        smoothness: How an additive model chooses it.
        knots: Those that were given for its smooths, by variable.
        is_simulated: Whether the fit is to drawn responses, in place of those in the data.
    """

    style: Style
    formula: str
    data: Data
    family: Distribution
    options: Options
    names: dict[str, str] = field(default_factory=dict)
    captured: dict[str, Any] = field(default_factory=dict)
    contrasts_checked: bool = False
    text: str = ""
    printed: dict[str, str] = field(default_factory=dict)
    reml: bool = False
    n_agq: int = 1
    smoothness: Smoothness | None = None
    knots: Mapping[str, Any] = field(default_factory=dict)
    is_simulated: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.knots, Mapping):
            raise GLMError('knots must be a dict, such as {"month": [0.5, 12.5]}.')
        if not isinstance(self.reml, bool | np.bool_):
            raise GLMError(f"reml must be True or False, not {self.reml!r}.")
        if not (isinstance(self.n_agq, int | np.integer) and 1 <= self.n_agq <= MAX_NODES):
            raise GLMError(
                f"n_agq must be a whole number from 1 to {MAX_NODES}, not {self.n_agq!r}."
            )
        if self.penalty and not self.penalty.suits(self.family):
            raise GLMError(
                f"method={self.options['method']!r} is for {self.penalty.needs}, "
                f"not for {self.family!r}."
            )

    @property
    def penalty(self) -> Penalty | None:
        return PENALTIES[self.options["method"]]

    @cached_property
    def control(self) -> Control:
        return Control(self.options["epsilon"], self.options["maxit"], self.options["trace"])

    def require_data(self) -> None:
        """Refuse to read a formula in the data again, if the fit is not to its responses."""
        if self.is_simulated:
            raise GLMError(
                "This would fit the data's own responses, not those that boot_mer drew. Use drop1 "
                "or ranova on the refit, or fit each column of simulate()."
            )

    def random(self, recipe: Recipe) -> Random | None:
        """The model's random part, if the formula has one."""
        if not recipe.formula.random:
            return None
        if self.n_agq > 1 and [x.width for x in recipe.groupings] != [1]:
            raise GLMError(
                "Quadrature, with n_agq above 1, is for one random term with one column, such as "
                "(1 | g). Use n_agq=1, which is Laplace's approximation."
            )
        return Random(recipe.groupings, self.reml, self.n_agq)

    def node(self, argument: Literal["weights", "offset", "subset"]) -> Node | None:
        """The expression for one of these. An array gets a name of its own."""
        given = self.options[argument]
        if given is None:
            return None
        return parse(given if isinstance(given, str) else f"`({argument})`")

    @property
    def arrays(self) -> dict[str, Any]:
        """Those that were given as arrays, by that name."""
        given = {f"({argument})": self.options[argument] for argument in PER_ROW}
        return {name: x for name, x in given.items() if not isinstance(x, str | None)}

    def start_for(self, design: Design) -> Array | None:
        """The starting coefficients that were given, flat."""
        given = self.options["start"]
        if given is None:
            return None
        names, size = design.expansion.names, design.copies * design.width
        try:
            if isinstance(given, pd.Series) and set(given.index) == set(names):
                given = given[names]
            values = np.array(given, float).ravel()
            if len(values) == size - 1 and self.family.parts[-1].is_auxiliary:
                values = np.append(values, 0)  # log theta, which coef() leaves out
            return np.nan_to_num(values.reshape(size))
        except (TypeError, ValueError) as error:
            raise GLMError(f"start must have {size} numbers, for {listing(names)}.") from error

    def __str__(self) -> str:
        if self.text:
            return self.text
        arguments = ", ".join(f"{name} = {text}" for name, text in self.shown.items())
        return "\n".join(wrap(f"{self.style.function}({arguments})"))

    @property
    def shown(self) -> dict[str, str]:
        """The arguments as they are printed."""
        if self.printed:
            return self.printed
        before, after = self.style.call_arguments(self.family)
        shown = {"formula": parse(self.formula).text, **before}
        shown["data"] = self.names.get("data", "data")
        for argument in PER_ROW:
            if node := self.node(argument):
                is_text = isinstance(self.options[argument], str)
                shown[argument] = node.text if is_text else self.names.get(argument, "<array>")
        shown |= after
        for option in ("na_action", "method", "contrasts", "vcov"):
            if self.options[option] != DEFAULTS[option]:
                shown[option] = " ".join(repr(self.options[option]).split())
        return shown


def held(options: Options) -> Options:
    """Options out of reach of the caller's later edits."""
    return cast(Options, {name: true_copy(value) for name, value in options.items()})


def names_of_tables(data: object, options: Options) -> dict[str, str]:
    """What the caller calls the data and the per-row options."""
    return caller_names({"data": data} | {name: options.get(name) for name in PER_ROW})


def caller_namespaces() -> Iterator[Mapping[str, Any]]:
    """The user's locals, those around a comprehension or an inner function, and globals."""
    frame = caller()[0]
    if not is_users(frame):  # as in a worker of scikit-learn's
        return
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


def smoothness_of(method: str, select: bool) -> Smoothness:
    """From the arguments of `gam`."""
    if method in ("GCV.Cp", "GACV.Cp", "fREML"):
        raise GLMError(f'rglm has no method={method!r}. Use "REML", which is also the more stable.')
    if not isinstance(select, bool | np.bool_):
        raise GLMError(f"select must be True or False, not {select!r}.")
    return Smoothness(choice("method", method, ("REML", "ML")) == "REML", bool(select))
