"""Fitting again with changes."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack, cast

from rglm.errors import GLMError
from rglm.families.names import FamilyArgument, LinkArgument, as_family, with_arguments
from rglm.formula.capture import capture
from rglm.formula.editing import updated, with_nominal
from rglm.formula.partitions import as_data
from rglm.formula.syntax import parse
from rglm.models.call import ModelCall, caller_namespaces, held, names_of_tables, smoothness_of
from rglm.models.fitted import Fitted
from rglm.models.options import PER_ROW, Options, RowOptions, with_defaults
from rglm.models.styles import STYLES


def update[F: Fitted](
    fit: F,
    formula: str | None = None,
    *,
    data: Any = None,
    family: FamilyArgument | None = None,
    link: LinkArgument | None = None,
    dist: str | None = None,
    link_phi: str | None = None,
    method: str | None = None,
    nominal: str | None = ".",
    reml: bool | None = None,
    n_agq: int | None = None,
    select: bool | None = None,
    knots: Mapping[str, Any] | None = None,
    **changes: Unpack[RowOptions],
) -> F:
    """Fit again with a changed formula or changed arguments. R: `update`.

    In the formula, a dot stands for what was there before, and ". ~ . | . + x" changes a second
    part. What is not given stays as it was. The arguments from `link` to `knots` are for
    a fit whose fitter has them. `nominal=None` removes the nominal terms.

    Examples:
        >>> update(lm("mpg ~ wt", mtcars), ". ~ . + hp", subset="cyl > 4").formula
        'mpg ~ wt + hp'
    """
    fit.require_rows()
    call = fit.call
    distribution = call.family if family is None else as_family(family)
    smoothness = call.smoothness
    if smoothness:
        method = method or ("REML" if smoothness.reml else "ML")
        smoothness = smoothness_of(method, smoothness.select if select is None else select)
        method = None
    own = {"link": link, "dist": dist, "link_phi": link_phi, "method": method}
    given = cast(Options, changes)
    if method is not None and "method" not in distribution.fitter_arguments:
        given = cast(Options, {**changes, "method": own.pop("method")})
    distribution = with_arguments(distribution, {k: v for k, v in own.items() if v is not None})
    if nominal != ".":
        if not distribution.is_ordered:
            raise GLMError("There is no argument 'nominal' for this fit. It is polr's.")
        formula = with_nominal(formula or ". ~ .", "1" if nominal is None else nominal)
    style = call.style
    if family is not None:
        style = STYLES[(STYLES["glmer"] if fit.mixed else style).function_for(distribution)]
    for name, value in {"reml": reml, "n_agq": n_agq, "select": select, "knots": knots}.items():
        if value is not None and name not in style.arguments:
            raise GLMError(f"There is no argument {name!r} for this fit.")
    nodes = call.n_agq if "n_agq" in style.arguments else 1
    options = with_defaults(held(given), call.options)
    is_other_model = formula is not None or distribution.parts != call.family.parts
    if is_other_model and "start" not in changes:
        options["start"] = None
    new = fit.recipe.formula if formula is None else updated(fit.recipe.formula, formula)
    if knots is None:  # those of a smooth that is dropped go with it
        smoothed = {x.text for smooth in new.smooths or () for x in smooth.covariates}
        knots = {name: x for name, x in call.knots.items() if name in smoothed}
    return fit.from_call(
        replace(
            with_new_inputs(call, formula, data, given),
            formula=new.text,
            family=distribution,
            style=style,
            reml=call.reml and style is call.style if reml is None else reml,
            n_agq=nodes if n_agq is None else n_agq,
            smoothness=smoothness,
            knots=copy.deepcopy(knots),
            options=options,
        )
    )


def with_new_inputs(call: ModelCall, formula: str | None, data: Any, changes: Options) -> ModelCall:
    """What the changes mention is looked up afresh; the rest keeps the values that the fit had."""
    replaced = {*changes, *([] if data is None else ["data"])}
    table = call.data if data is None else as_data(data)
    texts = [formula, *(changes.get(name) for name in PER_ROW)]
    mentioned = [parse(text) for text in texts if isinstance(text, str)]
    captured = capture(mentioned, table, [*caller_namespaces()]) if mentioned else {}
    return replace(
        call,
        data=table,
        names={k: v for k, v in call.names.items() if k not in replaced}
        | names_of_tables(data, changes),
        captured=call.captured | captured,
        contrasts_checked=call.contrasts_checked and "contrasts" not in changes,
    )
