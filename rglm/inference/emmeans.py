"""Reads the arguments of `emmeans` and `emtrends`, and takes the means over their grid."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.basics.excluding import excluding
from rglm.errors import GLMError, choice, listing, warn
from rglm.families.targets import Predictors, Scale
from rglm.formula.data import Data
from rglm.formula.reading import read_formula
from rglm.formula.scope import Scope
from rglm.formula.syntax import Node, parse, quote
from rglm.inference.contrasts import METHODS
from rglm.inference.grid import ReferenceGrid
from rglm.inference.means import TYPICAL, Means, View
from rglm.inference.predictors import (
    FACTOR_FUNCTIONS,
    Predictor,
    all_names,
    describe,
    known,
    listed,
    names_in,
    term_names,
)
from rglm.inference.weighting import Weighting
from rglm.models.estimand import Estimand, critical_value
from rglm.models.fitted import Fitted
from rglm.models.scales import scale_of_means, transform_of, untransformable
from rglm.models.vcov_argument import VcovArgument, errors_note


class Specs(NamedTuple):
    """The predictors that get means, those within which they are compared, and any contrasts.

    Attributes:
        terms: For each predictor that was named by a factor made of it, that factor's label.
    """

    names: list[str]
    by: list[str]
    method: str
    terms: dict[str, str]


class GridOptions(NamedTuple):
    at: Mapping[str, Any] | None
    weights: Any
    offset: float | None
    mode: str | None
    nesting: bool


def read_specs(fit: Fitted, specs: Any, by: Any) -> Specs:
    """From names, or from text such as "pairwise ~ a * b | c"."""
    factors = {
        x.label: names_in(fit, [node])
        for i, (x, node) in enumerate(zip(fit.recipe.variables, fit.recipe.formula.variables))
        if x.levels and i in fit.recipe.fixed.used
    }
    terms = {label: own[0] for label, own in factors.items() if len(own) == 1}
    columns = all_names(fit) + [fit.response] * bool(fit.family.classes)
    allowed, method, by = list(dict.fromkeys([*columns, *terms])), "", listed(by)
    if isinstance(specs, str) and specs not in allowed:
        method, _, text = specs.rpartition("~")
        text, _, given = text.partition("|")
        specs, given_by = _split(text, allowed), _split(given, allowed)
        if by and given_by and by != given_by:
            raise GLMError(f"specs has | {given.strip()}, and by has {listing(by)}. Give one.")
        by = by or given_by
        if method := method.strip():
            choice("The left side of specs", method, METHODS)
    asked = {known(x, allowed): x if x in columns else terms[x] for x in listed(specs) + by}
    by = list(dict.fromkeys(asked[x] for x in by))
    names = list(dict.fromkeys(x for x in asked.values() if x not in by))
    return Specs(names, by, method, {name: x for x, name in asked.items() if x != name})


def _split(text: str, allowed: list[str]) -> list[str]:
    """The variables in some terms. A column's name needs no backticks."""
    plain = [x.strip() for x in re.split(r"[*+:]", text) if x.strip() not in ("", "1")]
    if set(plain) <= set(allowed) or not re.search(r"[(`]", text):
        return plain
    return [getattr(node, "name", node.text) for node in read_formula("~" + text).variables]


def marginal_means(
    fit: Fitted, specs: Specs, options: GridOptions, view: View, vcov: VcovArgument, var: str | None
) -> Means:
    """The means in each cell or, given `var`, their slopes in it."""
    fit.require_written_out("A marginal mean", 'See avg_comparisons(fit, type="link"), or')
    critical_value(view.level)
    if (
        options.mode is None
        and fit.style.means_mode
        and not (view.transforms_back or fit.response in specs.names + specs.by)
    ):
        options = options._replace(mode=fit.style.means_mode)
    trend = None if var is None else _trend(fit, var)
    typical = excluding(fit, re_form="~0") if fit.recipe.has_random_smooths else fit
    grid, nested = _grid(typical, specs, options, trend)
    if trend and grid.predictors[names_in(fit, [trend])[0]].is_factor:
        raise GLMError(f"var must be a number, and {var} is a factor. Compare its levels instead.")
    estimand, labels = _estimand(grid, options.mode)
    names = [x for x in grid.specs if x not in specs.by]
    cells, by, outcome = grid.labels(), specs.by, fit.response
    if outcome in specs.names + specs.by and not labels:
        raise GLMError(f"With mode={options.mode!r} there is no mean for each class of {outcome}.")
    if labels:
        names = specs.names + [x for x in names if x not in specs.names]
        by = by + [outcome] * (outcome not in names + by)
        rows, classes = np.divmod(np.arange(len(estimand.value)), len(labels))
        keys = {name: codes[rows] for name, codes in grid.shown.codes.items()} | {outcome: classes}
        order = np.lexsort([keys[name] for name in names + by])
        cells = cells.iloc[rows[order]].reset_index(drop=True)
        cells[outcome] = pd.Categorical.from_codes(classes[order], labels)
        cells, estimand = cells[names + by], estimand[order]
    if not names:
        cells.insert(0, "1", "overall")

    covariance, link = fit.covariance(vcov), estimand.scale.link
    heading = "prob" if len(labels) > 1 and options.mode not in ("latent", "link") else "emmean"
    heading = "mean.class" if options.mode == "mean.class" else heading
    headings = heading, fit.style.mean_column(fit, link)
    if trend:
        estimand, headings = estimand.on(Scale()), (f"{var}.trend",) * 2
    elif view.transforms_back and (part := untransformable(fit)):
        warn(f"rglm cannot undo {part}, so these are means of that, not of what is inside it.")
    transform = transform_of(fit)
    return Means(
        cells,
        by,
        estimand,
        covariance,
        None if covariance.has_own_degrees else fit.style.means_df(fit),
        headings,
        view,
        [x for x, values in grid.values.items() if x not in grid.specs and len(values) > 1],
        list(filter(None, [nested, *_notes(grid, options), errors_note(covariance)])),
        f"{transform.of}, transformed back"
        if transform and view.transforms_back
        else f"Mean {fit.response}",
        [name for name, x in grid.predictors.items() if x.is_factor and x.type.kind == "numeric"],
        has_random_effects=fit.has_random_effects,
    )


def _notes(grid: ReferenceGrid, options: GridOptions) -> Iterator[str]:
    """What emmeans leaves a reader to work out, or says only in passing."""
    fit, formula = grid.fit, grid.fit.recipe.formula
    if options.mode == "latent" and not fit.family.is_ordered:
        yield "Results are given on the clr (not the response) scale. "
    if options.mode == "link" and (name := _undoing_link(fit)) not in ("", "response"):
        yield f'Transformed back, the link gives predict\'s type="{name}". '
    if random := [term.label for term in fit.recipe.expansion.terms if term.is_random]:
        yield f"Random effects are set to zero: {', '.join(random)}. "
    if fit.has_random_effects and not _is_linear(fit, options.mode):
        yield TYPICAL
    if grid.trend:
        yield grid.predictors[names_in(fit, [grid.trend])[0]].unit
        return
    joint = (x for x in fit.recipe.fixed.terms if len(x.parts) > 1 or x.curves)
    terms = (names_in(fit, [formula.variables[part.variable] for part in x.parts]) for x in joint)
    chosen = {*grid.specs, *(options.at or ())}
    others = {x: None for term in terms if {*term} & {*grid.specs} for x in term if x not in chosen}
    if others:
        yield f"These interact with {', '.join(others)}, and so may hide what differs by that. "
    is_chosen = formula.offsets and set(names_in(fit, formula.offsets)) <= chosen
    if fit.recipe.request.offsets and options.offset is None and not is_chosen:
        aim = "For one unit of exposure" if fit.family.offset_is_exposure else "To leave it out"
        yield f"The offset is at a mean value. {aim}, give offset=0. "


def _is_linear(fit: Fitted, mode: str | None) -> bool:
    """Whether what is averaged is linear in η, so that random effects average out of it."""
    if mode in ("link", "latent"):
        return True
    return fit.has_one_predictor and (mode is None or fit.family.link.is_identity)


def _trend(fit: Fitted, var: str) -> Node:
    names = term_names(fit)
    node = parse(quote(var) if var in names else str(var))
    if len(used := node.names()) != 1:
        raise GLMError(f"var must be one predictor, or an expression in one, not {var!r}.")
    known(used[0], names)
    return node


def _grid(
    fit: Fitted, specs: Specs, options: GridOptions, trend: Node | None
) -> tuple[ReferenceGrid, str]:
    """The grid, and a note of any nested factors."""
    recipe, names, offset = fit.recipe, all_names(fit), options.offset
    if not isinstance(options.at, Mapping | None):
        raise GLMError('at must be a dict of values, such as {"age": [30, 60]}.')
    at = {known(name, names): values for name, values in (options.at or {}).items()}
    if offset is not None:
        if not recipe.request.offsets:
            raise GLMError("offset stands in for the model's own offset, and it has none.")
        if not (pd.api.types.is_number(offset) and np.isfinite(offset)):
            raise GLMError("offset must be a finite number, such as 0.")
        if idle := [
            x for x in [*at, *specs.names, *specs.by] if x in names and x not in term_names(fit)
        ]:
            raise GLMError(f"{idle[0]} is only in the offset, which offset={offset} replaces.")
        names = term_names(fit)
    # As in R, a number inside factor(), cut() and the like is averaged over its distinct values.
    made = [i for i in recipe.fixed.used if recipe.variables[i].levels]
    inside = [recipe.formula.variables[i] for i in made if _is_factor(fit, i)]
    predictors = describe(fit, names, in_full={*names_in(fit, inside), *specs.terms} - set(at))
    for name, label in specs.terms.items():
        if not (predictors[name].is_factor or name in at):
            predictors[name] = _in_bands(fit, predictors[name], label)
    values = {name: x.values or [x.mean] for name, x in predictors.items()}
    values |= {name: list(dict.fromkeys(predictors[name].read(x))) for name, x in at.items()}

    weighting = Weighting(fit, predictors, values, options.nesting)
    parents, own = weighting.parents, [name for name in specs.names if name in names]
    by = [name for name in specs.by if name in names]
    outer = [x for name in own + by for x in parents.get(name, ()) if x not in own + by]
    own = list(dict.fromkeys(own + outer + by))
    tables = weighting.tables(own, options.weights)
    grid = ReferenceGrid(fit, predictors, values, own, weighting.shown(own), tables, offset, trend)
    nests = ", ".join(f"{x} %in% {'*'.join(outer)}" for x, outer in parents.items())
    return grid, nests and f"Nested factors are averaged within their own groups: {nests} "


def _in_bands(fit: Fitted, predictor: Predictor, label: str) -> Predictor:
    """A number with one value to stand for each level of the factor that is made of it."""
    recipe, name = fit.recipe, predictor.name
    i, *others = (j for j in recipe.moved_by([name]) if j in recipe.fixed.used)
    if others:
        raise GLMError(f"{name} is in more than {label}. Name it, and give its values in at=.")
    data = Data({}).with_columns({name: predictor.column(predictor.values)})
    bands = Scope(data, recipe.memory).evaluate(recipe.formula.variables[i])
    codes, first = np.unique(bands.codes, return_index=True)
    values, labels = [predictor.values[j] for j in first], tuple(bands.levels[j] for j in codes)
    return predictor._replace(values=values, bands=labels)


def _is_factor(fit: Fitted, variable: int) -> bool:
    """Whether a variable that has levels is more than a bare condition, such as I(x > 2)."""
    if fit.recipe.variables[variable].levels != ("FALSE", "TRUE"):
        return True
    nodes = fit.recipe.formula.variables[variable].walk()
    return any(getattr(node, "function", "") in FACTOR_FUNCTIONS for node in nodes)


def _estimand(grid: ReferenceGrid, mode: str | None) -> tuple[Estimand, tuple[str, ...]]:
    """The means on their scale, and the labels of those that each cell has, if it has several."""
    fit, outputs = grid.fit, grid.fit.design.outputs
    targets = {name: x for name, x in fit.family.targets.items() if not x.picks_label}
    modes = [*targets, *["prob", "latent"] * fit.family.has_classes]
    mode = choice("mode", mode or ("link" if fit.has_one_predictor else "response"), modes)
    if mode == "latent":
        weights, labels = fit.family.latent
        return grid.of_predictors(weights).on(Scale()), labels
    target, mean = targets.get(mode, targets["response"]), targets["response"]
    if mode != "link" or not isinstance(target, Predictors):
        scale = scale_of_means(fit, Scale()) if target is mean else Scale()
        return grid.of_target(target).on(scale), target.labels
    means = grid.of_predictors(np.eye(outputs)[list(target.which)])
    if not (name := _undoing_link(fit)):
        return means.on(Scale()), target.labels
    scale = targets[name].scale
    return means.on(scale_of_means(fit, scale) if name == "response" else scale), target.labels


def _undoing_link(fit: Fitted) -> str:
    """The type of prediction that is the inverse link of type="link", if there is one."""
    of_predictors = {k: x.which for k, x in fit.family.targets.items() if isinstance(x, Predictors)}
    own = of_predictors.pop("link", None)
    return next((name for name, which in of_predictors.items() if which == own), "")
