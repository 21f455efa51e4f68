"""Average predictions, comparisons and slopes, on the scale of the response."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, Literal, NamedTuple, cast, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rglm.design.rows import Rows, Tangent
from rglm.errors import GLMError, choice
from rglm.families.targets import LOG_SCALE, Logarithm, Scale
from rglm.formula.values import numeric
from rglm.inference.changes import (
    comparisons,
    has_levels,
    requested,
    setting,
    values_to_predict_at,
)
from rglm.inference.population import Population
from rglm.inference.predictors import Predictor, listed, names_in, term_names
from rglm.models.averages import refuse_too_many
from rglm.models.estimand import Estimand, critical_value
from rglm.models.fitted import Fitted
from rglm.models.recipe import Recipe
from rglm.models.scales import transform_of
from rglm.models.vcov_argument import VcovArgument, errors_note
from rglm.printing.grids import margins_grid
from rglm.printing.readers import Wording
from rglm.printing.table import Table, with_users_columns
from rglm.progress import progress

type Names = str | Iterable[str] | None
type Variables = Names | Mapping[str, Any]
type Weights = str | ArrayLike | bool | None
Slope = Literal["dydx", "eyex", "eydx", "dyex"]
Comparison = Literal["difference", "ratio", "oddsratio", "lnratio", "lnor"]
FORMS = {
    "difference": "{} - {}",
    "ratio": "mean({}) / mean({})",
    "oddsratio": "odds({}) / odds({})",
    "lnratio": "ln(mean({}) / mean({}))",
    "lnor": "ln(odds({}) / odds({}))",
}
OF_ODDS = ("oddsratio", "lnor")
NUMBERS = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")
NOT_ESTIMABLE = "NA marks what the data cannot tell, as when it needs a cell that has no rows."


class Margins(NamedTuple):
    """Some estimates, with a row of labels for each, and what their table must say of them."""

    labels: pd.DataFrame
    estimand: Estimand
    notes: list[str]


def avg_predictions(
    fit: Fitted,
    variables: Variables = None,
    vcov: VcovArgument = None,
    level: float = 0.95,
    *,
    by: Names = None,
    newdata: Any = None,
    wts: Weights = None,
    type: str = "response",
    re_form: str | None = None,
    allow_new_levels: bool = False,
) -> Table:
    """Mean predictions, as for standardised risks. R: `marginaleffects::avg_predictions`.

    Args:
        fit: A fitted model.
        variables: Predictors that every row is given each value of in turn: a name, names, or a
            dict of values such as `{"age": [30, 60]}`. The default is the rows as they are.
        vcov: A covariance matrix, a name such as "HC3", or clusters such as "~ id".
        level: The coverage of the intervals.
        by: Columns, or expressions in them, within whose observed values to average.
        newdata: The rows to average over, in place of the fit's.
        wts: The rows' weights: text, an array, True for the prior weights or False for none. By
            default a binomial or multinomial row counts by its trials, and any other once.
        type: What is averaged: a `type` of `predict`.
        re_form: The random effects to include, as in `predict`. By default each row has its
            groups' fitted ones, which the errors take as known. "~0" sets them all to zero.
        allow_new_levels: Whether a new level of a grouping factor gets effects of zero.

    Examples:
        >>> fit = glm("low ~ smoke + age", birthwt, Binomial())
        >>> avg_predictions(fit, "smoke")["estimate"].round(3).tolist()
        [0.254, 0.402]
    """
    critical_value(level)
    variables = variables if isinstance(variables, Mapping | None) else listed(variables)
    by = [name for name in listed(by) if name not in list(variables or ())]
    population = Population.of(fit, newdata, wts, by, type, re_form, allow_new_levels)
    asked = [] if variables is None else requested(population, variables)
    values = [(x, values_to_predict_at(fit, x, how)) for x, how in asked]
    return _table(population, [predictions(population, values)], vcov, level, "Prediction")


def predictions(population: Population, values: list[tuple[Predictor, list[Any]]]) -> Margins:
    """The mean at each combination of these predictors' values. The first varies slowest."""
    fit, predictors = population.fit, [predictor for predictor, _ in values]
    count = math.prod(len(own) for _, own in values)
    refuse_too_many(count * population.size, len(fit.parameters.names))
    cells = list(product(*(own for _, own in values)))
    changes = [setting({p.name: p.column([x]) for p, x in zip(predictors, cell)}) for cell in cells]
    means = population.means(changes, " and ".join(p.name for p in predictors))
    shown = {p.name: p.shown(column) for p, column in zip(predictors, zip(*cells))}
    return Margins(
        _labels(pd.DataFrame(shown, range(count)), population, own=False),
        means,
        _of_transform(fit, "Predictions are of"),
    )


def avg_comparisons(
    fit: Fitted,
    variables: Variables = None,
    comparison: Comparison = "difference",
    vcov: VcovArgument = None,
    level: float = 0.95,
    *,
    by: Names = None,
    newdata: Any = None,
    wts: Weights = None,
    type: str = "response",
    re_form: str | None = None,
    allow_new_levels: bool = False,
) -> Table:
    """Compare mean predictions, as for a risk difference. R: `marginaleffects::avg_comparisons`.

    Every row is given each level in turn, or has a number raised by one. A dict as `variables` asks
    for something else: two values; for a factor "pairwise", "revpairwise" or "sequential"; for a
    number a step, or "sd", "2sd", "iqr" or "minmax".

    `comparison` is "difference", "ratio" or "oddsratio" of the two means, or the logarithm of those
    last: "lnratio" or "lnor". A ratio is tested against 1, with its interval on the log scale. The
    other arguments are those of `avg_predictions`.

    Examples:
        >>> fit = glm("breaks ~ wool + tension", warpbreaks, Poisson())
        >>> round(float(avg_comparisons(fit, "wool", "ratio")["estimate"].iloc[0]), 4)
        0.8138
    """
    critical_value(level)
    # In R, these are of each row's predictions unless the name ends in avg.
    comparison = choice("comparison", cast(Comparison, str(comparison).removesuffix("avg")), FORMS)
    rows = newdata, wts, listed(by), type, re_form, allow_new_levels
    population = Population.of(fit, *rows, for_changes=comparison == "difference")
    parts = [
        _unless_only_random(fit, x, _compared(population, x, how, comparison))
        for x, how in _in_order(population, variables)
    ]
    kind = "Odds ratio" if comparison in OF_ODDS else fit.family.ratio_of_means
    kind = f"Log {kind.lower()}" if comparison.startswith("ln") else kind
    kind = "Difference" if comparison == "difference" else kind
    return _table(population, parts, vcov, level, kind)


def avg_slopes(
    fit: Fitted,
    variables: Variables = None,
    vcov: VcovArgument = None,
    level: float = 0.95,
    *,
    slope: Slope = "dydx",
    by: Names = None,
    newdata: Any = None,
    wts: Weights = None,
    type: str = "response",
    re_form: str | None = None,
    allow_new_levels: bool = False,
) -> Table:
    """The average change in the mean per unit of each predictor. R: `marginaleffects::avg_slopes`.

    `slope` may be an elasticity, "eyex", or a semi-elasticity, "eydx" or "dyex". What has no slope
    is compared as by `avg_comparisons`: a factor, a 0/1 variable, or a number that enters only
    through steps. The other arguments are those of `avg_predictions`.

    Examples:
        >>> table = avg_slopes(glm("am ~ wt", mtcars, Binomial()))
        >>> table[["estimate", "std_error"]].round(4).values.tolist()
        [[-0.3698, 0.043]]
    """
    critical_value(level)
    choice("slope", slope, get_args(Slope))
    if slope[0] == "e" and (transform := transform_of(fit)):
        raise GLMError(
            f"slope={slope!r} would give relative changes in {fit.response}, not in "
            f'{transform.of}. For a logged response, slope="dyex" is the elasticity.'
        )
    rows = newdata, wts, listed(by), type, re_form, allow_new_levels
    population = Population.of(fit, *rows, for_changes=slope.startswith("dy"))
    parts = []
    for predictor, how in _in_order(population, variables):
        part = None if has_levels(predictor) else _slopes(population, predictor, slope)
        if part and how is not None:
            raise GLMError(f"A slope takes no values of {predictor.name}. See avg_comparisons.")
        if part is None:
            part = _compared(population, predictor, how, "difference")
            part.notes.extend(
                ["Comparisons are differences, not elasticities."] * (slope != "dydx")
            )
        parts.append(_unless_only_random(fit, predictor, part))
    return _table(population, parts, vcov, level, "Estimate")


def _of_transform(fit: Fitted, words: str) -> list[str]:
    return [f"{words} {fit.response}."] * bool(transform_of(fit))


def _unless_only_random(fit: Fitted, predictor: Predictor, part: Margins) -> Margins:
    """A change that only random effects make has no error, since the errors take them as known."""
    fixed = term_names(fit) + names_in(fit, fit.recipe.request.offsets)
    if not fit.mixed or predictor.name in fixed:  # a gam's errors include its random effects'
        return part
    note = f"{predictor.name} is only in a random term, so its estimates have no error."
    return Margins(part.labels, part.estimand.without_errors(), [*part.notes, note])


def _in_order(population: Population, variables: Variables) -> Any:
    asked = sorted(requested(population, variables), key=lambda item: item[0].name.casefold())
    return progress("margins", asked, "predictor")


@np.errstate(all="ignore")
def _compared(population: Population, predictor: Predictor, how: Any, comparison: str) -> Margins:
    fit, name, size = population.fit, predictor.name, population.size
    asked, notes = comparisons(fit, predictor, how), _of_transform(fit, "Differences are in")
    refuse_too_many(len(asked.pairs) * size, len(fit.parameters.names))
    means = population.means(asked.changes, name)
    if comparison != "difference":
        if transform := transform_of(fit):
            notes = [f"Ratios are of means of {fit.response}, transformed back to {transform.of}."]
            means = means.on(Scale(transform)).mapped_back()
        if comparison in OF_ODDS:
            if not ((means.value >= 0) & (means.value <= 1)).all():
                raise GLMError("Odds need means between 0 and 1.")
            means = means.mapped(means.value / (1 - means.value), (1 - means.value) ** -2)
    low, high = (
        means[np.add.outer(size * np.array(side), np.arange(size)).ravel()]
        for side in zip(*asked.pairs)
    )
    estimand = high - low if comparison == "difference" else _log_ratio(high, low, name)
    labels = pd.DataFrame({"term": name, "contrast": asked.labels(FORMS[comparison])})
    notes += [predictor.unit] * bool(asked.step)
    scale = LOG_SCALE if comparison in ("ratio", "oddsratio") else Scale()
    return Margins(_labels(labels, population), estimand.on(scale), notes)


def _log_ratio(high: Estimand, low: Estimand, name: str) -> Estimand:
    ratio = high / low
    if (ratio.limit < 0).any():
        raise GLMError(
            f"The mean prediction changes its sign with {name}, so a ratio means nothing. "
            "Compare by differences."
        )
    return ratio.mapped(np.log(ratio.value), 1 / ratio.value)


def _slopes(population: Population, predictor: Predictor, slope: str) -> Margins | None:
    """None if the predictor enters only through steps."""
    fit, name = population.fit, predictor.name
    moved = [fit.recipe.variables[i] for i in population.recipe.moved_by([name])]
    steps = [variable.label for variable in moved if variable.levels]
    in_offset = name in names_in(fit, fit.recipe.request.offsets)
    if len(steps) == len(moved) and not in_offset:
        return None
    if slope.endswith("ex") and predictor.unit:
        raise GLMError(f"{name} is a time, which has no zero, and so no relative change.")
    target = population.target
    with_tangent = partial(_with_tangent, population.recipe, predictor, slope.endswith("ex"))
    slopes = population.slopes(Logarithm(target) if slope[0] == "e" else target, with_tangent)
    if not (slopes.value.any() or slopes.columns[:, 3:].any()) and _is_flat(fit, predictor):
        return None
    labels = pd.DataFrame({"term": [name], "contrast": f"{slope[0]}Y/{slope[2]}X"})
    notes = [f"The slope of {name} leaves out the steps of {' and '.join(steps)}."] * bool(steps)
    notes += [*_of_transform(fit, "Slopes are of"), predictor.unit]
    notes += [f"The slope of {name} includes its part in the offset."] * in_offset
    return Margins(_labels(labels, population), slopes, notes)


def _is_flat(fit: Fitted, predictor: Predictor) -> bool:
    """Whether no variable has a slope in it, in any row of the fit."""
    recipe = fit.recipe

    def moves(rows: Rows) -> bool:
        tangent = recipe.with_tangent(rows, predictor.name, predictor.spread).tangent
        assert tangent
        return any(x.any() for x in tangent.values.values())

    return not fit.design.source.reduce(moves, max)


def _with_tangent(recipe: Recipe, predictor: Predictor, relative: bool, rows: Rows) -> Rows:
    rows = recipe.with_tangent(rows, predictor.name, predictor.spread)
    if not relative:
        return rows
    assert rows.tangent
    (values, offset, _), x = rows.tangent, numeric(predictor.observed(rows))
    x = np.nan_to_num(x)  # a term such as ifelse(is.na(x), 0, x) has no slope where x is missing
    values = {i: slopes * x for i, slopes in values.items()}
    return replace(rows, tangent=Tangent(values, None if offset is None else offset * x, 1.0))


def _labels(first: pd.DataFrame, population: Population, own: bool = True) -> pd.DataFrame:
    """Each row of `first`, for each group and class. Its columns are ours, or else the user's."""
    classes, groups = population.target.labels, population.groups.table
    i, j, k = np.indices((len(first), len(groups), len(classes) or 1)).reshape(3, -1)
    ours = {name: column.array.take(i) for name, column in first.items()}
    theirs = {name: column.array.take(j) for name, column in groups.items()}
    if not own:
        ours, theirs = {}, ours | theirs
    if classes:
        ours = {x: ours[x] for x in ours if x == "term"} | {"group": np.take(classes, k)} | ours
    return pd.DataFrame(with_users_columns(ours, theirs, NUMBERS), range(len(i)))


def _table(
    population: Population, parts: list[Margins], vcov: VcovArgument, level: float, kind: str
) -> Table:
    fit = population.fit
    estimand, covariance = Estimand.joined([x.estimand for x in parts]), fit.covariance(vcov)
    wald = estimand.wald(covariance)._replace(df=math.inf)
    estimate, error, low, high = wald.mapped_back(level)
    labels = pd.concat([x.labels for x in parts], ignore_index=True)
    columns = dict(labels.items()) | dict(zip(NUMBERS, (estimate, error, *wald.test(), low, high)))
    notes = dict.fromkeys(note for part in parts for note in part.notes)
    lines = [f"Type: {population.type}", population.note, population.note_on_effects, *notes]
    lines += [errors_note(covariance)]
    lines += [NOT_ESTIMABLE] * (not estimand.is_estimable.all())
    scale = "" if estimand.scale.link.is_identity else ", on the log scale"
    method = f"Wald intervals and z tests by the delta method{scale}."
    return Table.of(
        columns,
        footer="\n" + "\n".join(filter(None, lines)),
        rounding=margins_grid,
        wording=Wording(level, method, {"estimate": kind}),
    )
