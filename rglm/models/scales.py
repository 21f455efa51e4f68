"""The scale on which marginal means are computed: the link, after any transform of the response."""

import math
from typing import Any

from rglm.arrays import Array
from rglm.families.links import LINKS, Link
from rglm.formula.syntax import Call, Chain, Literal, Name
from rglm.models.fitted import Fitted

# Each transform as a link of (y + shift), times a factor.
TRANSFORMS = {
    "log": ("log", 0.0, 1.0),
    "log1p": ("log", 1.0, 1.0),
    "log2": ("log", 0.0, math.log(2)),
    "log10": ("log", 0.0, math.log(10)),
    "sqrt": ("sqrt", 0.0, 1.0),
}


class _Transformed(Link):
    """Undoes the model's link, then the transform."""

    def __init__(self, name: str, first: Link, transform: str, shift: float) -> None:
        own, extra, self.factor = TRANSFORMS[transform]
        self.name, self.first, self.second, self.shift = name, first, LINKS[own], shift + extra
        self.floor = self.second.floor if first.is_identity else first.floor
        self.ratio = self.second.ratio if name == "log" else None

    def inverse(self, eta: Array) -> Array:
        return self.second.inverse(self.factor * self.first.inverse(eta)) - self.shift

    def derivative(self, eta: Array) -> Array:
        mu, slope = self.first.mean_and_slope(eta)
        return self.second.derivative(self.factor * mu) * self.factor * slope


def scale_of_means(fit: Fitted) -> Link:
    """As in emmeans, a response such as `log(y)` or `sqrt(y + 0.5)` is transformed back too."""
    link = fit.family.link if fit.has_leverages else LINKS["identity"]
    response: Any = fit.recipe.formula.response
    transform = response.function.removeprefix("np.") if isinstance(response, Call) else ""
    if transform not in TRANSFORMS:
        return link
    match response.args:
        case (Chain(operators=("+",), args=(Name(), Literal(value=shift))),):
            name = f"{transform}(mu + {shift:g})"
        case (_,):
            name, shift = transform, 0.0
        case _:
            return link
    name = name if link.is_identity else f"{name}[{link.name}]"
    return _Transformed(name, link, transform, float(shift))
