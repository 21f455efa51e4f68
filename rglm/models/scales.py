"""A transformed response, such as log(y + 0.5), and the way back to the response itself."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from rglm.arrays import Array
from rglm.families.links import LINKS, MEAN_RATIO, ODDS_RATIO, Link, Ratio
from rglm.families.targets import Scale
from rglm.formula.data import Data
from rglm.formula.functions import ELEMENTWISE
from rglm.formula.scope import Memory, Scope
from rglm.formula.syntax import Call, Chain, Name, Node
from rglm.formula.values import numeric
from rglm.models.fitted import Fitted

QUARTER_TURN = math.pi / 2
KEEP_THE_UNITS = ("abs", "floor", "ceiling", "trunc", "np.clip", "np.ceil", "np.rint")


class Undo(NamedTuple):
    """The inverse of one step of a transform. It holds no lambda, so that tables can be pickled.

    Attributes:
        slope: Its derivative.
        limits: The range of the step, within which the inverse is monotone.
        ratio: What it turns a difference into, if that is a ratio.
        factor: If it is linear, its slope. If it gives ratios, their logarithm per unit.
    """

    apply: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    limits: tuple[float, float] = (-math.inf, math.inf)
    ratio: Ratio | None = None
    factor: float = 0.0

    @property
    def is_linear(self) -> bool:
        return bool(self.factor) and not self.ratio


def _linear(factor: float, shift: float = 0.0) -> Undo:
    return Undo(
        partial(_affine, factor, shift), partial(np.full_like, fill_value=factor), factor=factor
    )


def _exponential(base: float) -> Undo:
    rate, apply = math.log(base), partial(np.power, base)
    return Undo(apply, partial(_times, rate, apply), ratio=MEAN_RATIO, factor=rate)


def _power(power: float, floor: float = 0.0) -> Undo:
    slope = partial(_times, power, partial(_raised, power - 1))
    return Undo(partial(_raised, power), slope, (floor, math.inf))


def _affine(factor: float, shift: float, z: Array) -> Array:
    return factor * z + shift


def _raised(power: float, z: Array) -> Array:
    return z**power


def _times(factor: float, function: Callable[[Array], Array], z: Array) -> Array:
    return factor * function(z)


def _inverse_square(function: Callable[[Array], Array], z: Array) -> Array:
    return function(z) ** -2


UNDO = {
    "log": _exponential(math.e),
    "log2": _exponential(2),
    "log10": _exponential(10),
    "log1p": Undo(np.expm1, np.exp),
    "sqrt": _power(2),
    "cbrt": _power(3, -math.inf),
    "exp": Undo(np.log, np.reciprocal, (0, math.inf)),
    "asin": Undo(np.sin, np.cos, (-QUARTER_TURN, QUARTER_TURN)),
    "atan": Undo(np.tan, partial(_inverse_square, np.cos), (-QUARTER_TURN, QUARTER_TURN)),
    "asinh": Undo(np.sinh, np.cosh),
    "atanh": Undo(np.tanh, partial(_inverse_square, np.cosh)),
    "qlogis": Undo(special.expit, LINKS["logit"].derivative, ratio=ODDS_RATIO, factor=1),
    "qnorm": Undo(special.ndtr, LINKS["probit"].derivative),
    "-": _linear(-1),
}


class Transform(Link):
    """Undoes some steps in turn, from the outermost.

    Attributes:
        of: The expression that is left.
    """

    def __init__(self, name: str, of: str, steps: list[Undo]) -> None:
        self.name, self.of, self.steps = name, of, steps
        first, *others = (i for i, step in enumerate(steps) if not step.is_linear)
        ratio, inner = steps[first].ratio, steps[first + 1 :]
        rescales = ratio is MEAN_RATIO and not any(
            step.apply(np.zeros(1)) for step in inner if step.is_linear
        )
        if ratio and not others and (rescales or not inner):
            per_unit = math.prod(step.factor for step in steps[: first + 1])
            scale = name if ratio is MEAN_RATIO else ratio.scale
            self.ratio = ratio._replace(scale=scale, per_unit=per_unit)

    def after(self, link: Link) -> Transform:
        """The same, once a model's link has been undone."""
        if link.is_identity:
            return self
        first = Undo(link.inverse, link.derivative)
        return Transform(f"{self.name}[{link.name}]", self.of, [first, *self.steps])

    def inverse(self, eta: Array) -> Array:
        return self.mean_and_slope(eta)[0]

    def derivative(self, eta: Array) -> Array:
        return self.mean_and_slope(eta)[1]

    @np.errstate(all="ignore")
    def mean_and_slope(self, eta: Array) -> tuple[Array, Array]:
        value, slope = np.asarray(eta, float), np.ones_like(eta, float)
        for step in self.steps:
            value = value.clip(*step.limits)
            value, slope = step.apply(value), slope * step.slope(value)
        return value, slope


def scale_of_means(fit: Fitted, scale: Scale) -> Scale:
    """That of a mean, after which any transform of the response is undone too."""
    transform = transform_of(fit)
    return scale._replace(link=transform.after(scale.link)) if transform else scale


def scale_of_ratios(ratio: Ratio) -> Scale:
    """That of the differences which are logarithms of such ratios."""
    link = Transform(ratio.scale, "", [_exponential(math.exp(ratio.per_unit))])
    link.ratio = ratio
    return Scale(link)


def transform_of(fit: Fitted) -> Transform | None:
    """What the formula does to its response. A mere change of units, as in I(y/100), is none."""
    steps, core = _peeled(fit)
    if all(step.is_linear for step in steps):
        if not fit.response.startswith("scale(") or not steps:
            return None
        steps = [step._replace(factor=0.0) for step in steps]
    outer = _bare(fit.recipe.formula.response)
    is_simple = isinstance(outer, Call) and [_bare(x) for x in outer.args] == [core]
    name = _function(outer) if is_simple else _with_mu(outer, core)
    return Transform(name, core.text, steps)


def untransformable(fit: Fitted) -> str:
    """The part of the response that bends it in a way that cannot be undone here, if any."""
    _, core = _peeled(fit)
    name = getattr(core, "function", "")
    bends = name in ELEMENTWISE and name.removeprefix("np.") not in KEEP_THE_UNITS
    is_users = name in fit.recipe.memory.functions
    return core.text if (bends or is_users) and not fit.family.weights_are_counts else ""


def _peeled(fit: Fitted) -> tuple[list[Undo], Node]:
    node, memory, steps = _bare(fit.recipe.formula.response), fit.recipe.memory, []
    while (peeled := _outermost(node, memory)) is not None:
        steps += peeled[0]
        node = _bare(peeled[1])
    return steps, node


def _bare(node: Node | None) -> Node:
    assert node
    is_wrapped = isinstance(node, Call) and node.function in ("I", "(")
    return _bare(node.children[0]) if is_wrapped else node


def _function(node: Node) -> str:
    return getattr(node, "function", "").rpartition("::")[2].removeprefix("np.").replace("arc", "a")


def _with_mu(node: Node, core: Node) -> str:
    """The text as emmeans writes it, such as log(mu + 1)."""
    return re.sub(rf"(?<![\w.]){re.escape(core.text)}(?![\w.(])", "mu", node.text, count=1)


def _outermost(node: Node, memory: Memory) -> tuple[list[Undo], Node] | None:
    """How to undo what a node does to its only argument that varies by row, and that argument."""
    varying = [child for child in node.children if memory.columns(child)]
    if len(varying) != 1 or memory.key(node) is not None:
        return None
    inner, name = varying[0], _function(node)

    def at(*values: float) -> Array:
        """The node's values where its argument has these."""
        key = inner.name if isinstance(inner, Name) else inner.text
        known = replace(memory, constants=memory.constants | {key: np.array(values, float)})
        return numeric(Scope(Data({}), known).evaluate(node))

    if isinstance(node, Call) and node.function in memory.functions:
        return None
    if name in UNDO and len(node.children) == 1:
        return [UNDO[name]], inner
    if name == "log" and inner is node.children[0]:
        return [_exponential(math.exp(1 / at(math.e)[0]))], inner
    operators = getattr(node, "operators", ("",))
    before = ("", *operators)[node.children.index(inner)] if isinstance(node, Chain) else ""
    if (
        name == "scale"
        or {*operators} <= {"+", "-"}
        or ({*operators} <= {"*", "/"} and before != "/")
    ):
        zero, far = at(0, 1e8)  # far apart, so that a large shift does not blur the slope
        slope = (far - zero) / 1e8
        return [_linear(1 / slope, -zero / slope)], inner
    if before == "/" and {*operators} <= {"*", "/"}:
        return [_linear(1 / at(1)[0]), _power(-1)], inner
    if operators == ("^",) and not before:
        return [_power(1 / math.log2(at(2)[0]))], inner
    return None
