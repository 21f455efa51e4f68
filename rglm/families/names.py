"""The built-in families by name: for `family="poisson"`, and for saved files."""

import re
from typing import Any

from rglm import families
from rglm.errors import GLMError, choice
from rglm.families import Distribution, Link, Tweedie
from rglm.families.beta import Beta
from rglm.families.links import LINKS
from rglm.families.ordinal import Ordinal
from rglm.families.zeros import Hurdle, ZeroInflated

FamilyArgument = Distribution | type[Distribution] | str
LinkArgument = str | Link
BUILT_IN: dict[str, type[Distribution]] = {
    name.lower(): getattr(families, name)
    for name in families.__all__
    if name not in ("Distribution", "Family", "FormulaPart", "Link")
}
OF_FITTERS = {kind.__name__.lower(): kind for kind in (Beta, Hurdle, Ordinal, ZeroInflated)}
_NEGATIVE_BINOMIAL = "Write NegativeBinomial() to estimate theta, or NegativeBinomial(2) to fix it."
IN_PLACE_OF = {  # names that mgcv and other packages have
    **dict.fromkeys(["nb", "negbin", "nbinom2"], _NEGATIVE_BINOMIAL),
    "tw": "Write Tweedie(var_power=1.5): the power is not estimated.",
    "betar": "Use QuasiBinomial(), or betareg() for a model with no smooths.",
}


def as_family(family: FamilyArgument) -> Distribution:
    """A family from an instance, a class, or R's name for it."""
    if isinstance(family, str):
        name, bracket, arguments = family.strip().partition("(")
        key = name.strip().lower().replace(".", "").replace("_", "")
        if key in IN_PLACE_OF:
            raise GLMError(f"rglm has no family {key!r}. {IN_PLACE_OF[key]}")
        family = BUILT_IN[choice("family", key, BUILT_IN)]
        if bracket:
            raise GLMError(
                "As text, family is only a name. For its options, write it without the quotes: "
                f"family={family.__name__}({_in_python(arguments)}"
            )
    if family is Tweedie:
        raise GLMError("The Tweedie family needs its power: write Tweedie(var_power=1.5).")
    if isinstance(family, type) and issubclass(family, Distribution):
        return family()
    if not isinstance(family, Distribution):
        raise GLMError(f"family must be one of rglm's, such as Poisson(), not {family!r}.")
    return family


def with_arguments(family: Distribution, changes: dict[str, Any]) -> Distribution:
    """The family with other values for some of the arguments that its fitter hands to it."""
    if unknown := [name for name in changes if name not in family.fitter_arguments]:
        hint = " Give it within family=." * (unknown == ["link"] and not family.fitter_arguments)
        raise GLMError(f"There is no argument {unknown[0]!r} for this fit.{hint}")
    if not changes:
        return family
    kept = {k: v for k, v in family.arguments().items() if k in family.fitter_arguments}
    if kept.get("link") == family.link.name:  # which may be one of the user's own
        kept["link"] = family.link
    return type(family)(**kept | changes)


def describe_family(family: Distribution) -> dict[str, Any]:
    """A built-in family as plain data, from which `rebuild_family` makes it again."""
    name = type(family).__name__
    if (BUILT_IN | OF_FITTERS).get(name.lower()) is not type(family):
        raise GLMError(f"The model uses your own family {name}, which a file cannot hold.")
    record = {"name": name, "arguments": family.arguments()}
    is_named = "link" in family.arguments()
    if is_named and family.link is not LINKS.get(family.link.name):
        link = f"{type(family.link).__name__} ({family.link.name})"
        raise GLMError(f"The model uses your own link {link}, which a file cannot hold.")
    return record


def rebuild_family(record: dict[str, Any]) -> Distribution:
    return (BUILT_IN | OF_FITTERS)[record["name"].lower()](**record["arguments"])


def _in_python(arguments: str) -> str:
    """R's arguments as Python's: var_power for var.power, and a link's name in quotes."""
    arguments = re.sub(r"(\w)\.(?=\w+\s*=)", r"\1_", arguments)
    arguments = re.sub(r"(^|=)\s*([A-Za-z]\w*)\s*(?=[,)])", r"\1'\2'", arguments)
    return re.sub(r"\s*=\s*", "=", arguments)
