"""Starting a call, and fitting one again with changes."""

from dataclasses import replace
from typing import Any, TypeVar

from rglm.errors import GLMError, suggestion
from rglm.families import NegativeBinomial, as_family
from rglm.formula.capture import capture
from rglm.formula.columns import true_copy
from rglm.formula.partitions import as_data
from rglm.formula.syntax import parse
from rglm.models.call import PER_ROW, ModelCall, caller_names, caller_namespaces
from rglm.models.model import Model

M = TypeVar("M", bound=Model)
OPTIONS = (
    "data",
    "family",
    *PER_ROW,
    "na_action",
    "contrasts",
    "start",
    "method",
    "epsilon",
    "maxit",
    "trace",
)


def update(fit: M, formula: str | None = None, **changes: Any) -> M:
    """Fit again with a changed formula or changed arguments. R: `update`.

    In the formula, a dot stands for what was there before.

    Examples:
        >>> update(lm("mpg ~ wt", mtcars), ". ~ . + hp", subset="cyl > 4").formula
        'mpg ~ wt + hp'
    """
    fit._refuse_loaded()
    call = fit._call
    text = fit.formula if formula is None else fit._recipe.formula.updated(formula).text
    if "link" in changes and call.function == "glm_nb":
        changes["family"] = NegativeBinomial(link=changes.pop("link"))
    fields = held(changes)
    fields["names"] = {k: v for k, v in call.names.items() if k not in changes} | fields["names"]
    if "family" in changes:
        fields["function"] = fields["family"].style
    if "contrasts" in changes:
        fields["contrasts_checked"] = False
    if formula is not None:
        fields.setdefault("start", None)
    # What the changes mention is looked up afresh; the rest keeps the values that the fit had.
    texts = [formula, *(changes.get(name) for name in PER_ROW)]
    mentioned = [parse(x) for x in texts if isinstance(x, str)]
    captured = call.captured | capture(
        mentioned, fields.get("data", call.data), [*caller_namespaces()]
    )
    return type(fit)._fit(replace(call, formula=text, captured=captured, **fields))


def held(arguments: dict[str, Any]) -> dict[str, Any]:
    """A user's arguments as fields of a `ModelCall`, out of reach of later edits."""
    for name in arguments:
        if name not in OPTIONS:
            raise GLMError(f"There is no argument {name!r}.{suggestion(name, OPTIONS)}")
    named = {name: arguments[name] for name in ("data", *PER_ROW) if name in arguments}
    fields = {
        name: value if name == "data" else true_copy(value) for name, value in arguments.items()
    }
    if "data" in fields:
        fields["data"] = as_data(fields["data"])
    if "family" in fields:
        fields["family"] = as_family(fields["family"])
    return fields | {"names": caller_names(named)}


def new_call(formula: str, arguments: dict[str, Any], least_squares: bool = False) -> ModelCall:
    """The call that `glm`, `lm`, `glm_nb` or `multinom` was given."""
    fields = held(arguments)
    return ModelCall("lm" if least_squares else fields["family"].style, formula, **fields)
