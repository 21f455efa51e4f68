"""Fitting again with changes."""

from dataclasses import replace
from typing import Any, TypeVar, Unpack

from rglm.errors import GLMError
from rglm.families.names import FamilyArgument, LinkArgument, as_family
from rglm.formula.capture import capture
from rglm.formula.partitions import as_data
from rglm.formula.syntax import parse
from rglm.models.call import caller_namespaces, held, names_of_tables
from rglm.models.fitted import Fitted
from rglm.models.options import PER_ROW, Options, with_defaults
from rglm.models.styles import STYLES

F = TypeVar("F", bound=Fitted)


def update(
    fit: F,
    formula: str | None = None,
    *,
    data: Any = None,
    family: FamilyArgument | None = None,
    link: LinkArgument | None = None,
    **changes: Unpack[Options],
) -> F:
    """Fit again with a changed formula or changed arguments. R: `update`.

    In the formula, a dot stands for what was there before. What is not given stays as it was.
    `link` is for a fit that estimates theta.

    Examples:
        >>> update(lm("mpg ~ wt", mtcars), ". ~ . + hp", subset="cyl > 4").formula
        'mpg ~ wt + hp'
    """
    fit.require_rows()
    call = fit.call
    if link is not None:
        if family is not None or not call.family.estimates_theta:
            raise GLMError("There is no argument 'link' for this fit. Give it within family=.")
        family = type(call.family)(link=link)
    distribution = call.family if family is None else as_family(family)
    options = with_defaults(held(changes), call.options)
    if formula is not None and "start" not in changes:
        options["start"] = None
    replaced = {*changes, *([] if data is None else ["data"])}
    table = call.data if data is None else as_data(data)
    # What the changes mention is looked up afresh; the rest keeps the values that the fit had.
    texts = [formula, *(changes.get(name) for name in PER_ROW)]
    mentioned = [parse(text) for text in texts if isinstance(text, str)]
    return fit.from_call(
        replace(
            call,
            formula=fit.formula if formula is None else fit.recipe.formula.updated(formula).text,
            data=table,
            family=distribution,
            style=call.style if family is None else STYLES[distribution.style],
            options=options,
            names={k: v for k, v in call.names.items() if k not in replaced}
            | names_of_tables(data, changes),
            captured=call.captured | capture(mentioned, table, [*caller_namespaces()]),
            contrasts_checked=call.contrasts_checked and "contrasts" not in changes,
        )
    )
