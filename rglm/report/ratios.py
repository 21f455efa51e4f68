"""Rate, risk and odds ratios, laid out for a report."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array, add
from rglm.design.rows import NoRows, Rows
from rglm.errors import GLMError, listing, suggestion
from rglm.formula.expansion import Term
from rglm.formula.syntax import Call, Name, Node
from rglm.inference.intervals import Combination, IntervalMethod, Intervals
from rglm.inference.predictors import listed
from rglm.models.fitted import Fitted
from rglm.models.scales import transform_of
from rglm.models.vcov_argument import VcovArgument
from rglm.printing.grids import ratios_grid
from rglm.printing.readers import Wording
from rglm.printing.table import Frame, Table

BASES = ("poly", "polym", "ns", "bs")
NUMBERS = ["ratio", "conf_low", "conf_high", "p_value"]


class RatioTable(Table):
    """What `ratios` returns.

    Attributes:
        base: The rate, risk or odds that the ratios multiply, with its interval: a row, or one for
            each class. A model with no intercept has none.
    """

    _metadata: ClassVar[list[str]] = [*Table._metadata, "base"]
    base: pd.DataFrame


class _Line(NamedTuple):
    """One ratio.

    Attributes:
        weights: Those of some columns in its logarithm. A reference level has none.
        code: The number of its level, if it is one of a factor.
    """

    term: Term
    level: str
    weights: dict[int, float]
    code: int | None = None


def ratios(
    fit: Fitted,
    level: float = 0.95,
    vcov: VcovArgument = None,
    method: IntervalMethod | None = None,
    *,
    terms: str | Iterable[str] | None = None,
) -> RatioTable:
    """Exponentiated coefficients, by level. R: `gtsummary::tbl_regression(exponentiate = TRUE)`.

    For a log link these are rate, risk or mean ratios, and for a logit link odds ratios. Each level
    has its rows, events and exposure, and `.base` is what the ratios multiply. An ordered factor's
    levels are compared with its first. The columns of a spline or a polynomial get no ratio.

    `vcov` and `method` are those of `confint`. `terms` chooses some, by label or by variable.

    Examples:
        >>> ratios(glm("breaks ~ wool", warpbreaks, Poisson()))
        Rate ratios, with 95% intervals
         term level rows events ratio conf_low conf_high p_value
         wool A       27    838 1.000
         wool B       27    682 0.814    0.735     0.900  <0.001
        <BLANKLINE>
        Base rate: 31.04 (28.98 to 33.19)
        Profile likelihood intervals and Wald z tests.
    """
    kind, intervals = ratio_name(fit), Intervals.of(fit, level, method, vcov)
    expansion, chosen = fit.recipe.expansion, chosen_terms(fit, terms)
    curves = [term.label for term in chosen if _is_curve(fit, term)]
    lines = [line for term in chosen if term.label not in curves for line in _lines(fit, term)]
    if not lines:
        cause = f"{listing(curves)} are curves. See plot(fit, 'effects')" if curves else ""
        raise GLMError(f"There are no ratios: {cause or 'the model has no terms'}.")
    groups, width = fit.parameters.groups or [""], len(expansion.assign)

    def estimates(own: list[_Line]) -> Array:
        """A row of `NUMBERS` for each class and line."""
        asked = [
            Combination(
                line.term.label + line.level, {k * width + j: x for j, x in line.weights.items()}
            )
            for k in range(len(groups))
            for line in own
        ]
        numbers, has_weights = (
            np.tile([0, *[np.nan] * 3], (len(asked), 1)),
            [bool(x.weights) for x in asked],
        )
        wald, ends = intervals.for_combinations([x for x in asked if x.weights])
        numbers[has_weights] = np.column_stack([wald.estimate, ends, wald.test()[1]])
        with np.errstate(over="ignore"):
            return np.column_stack([np.exp(numbers[:, :3]), numbers[:, 3]])

    columns: dict[str, Any] = (
        {"y_level": np.repeat(groups, len(lines))} if fit.family.classes else {}
    )
    columns["term"] = [line.term.label for line in lines] * len(groups)
    columns["level"] = [line.level for line in lines] * len(groups)
    columns |= _totals(fit, lines) | dict(zip(NUMBERS, estimates(lines).T))
    base = estimates([_base(fit)])[:, :3] if expansion.intercept else np.zeros((0, 3))
    plural = kind.replace("ratio", "ratios").replace("Ratio", "Ratios")
    table = RatioTable.of(
        columns,
        heading=f"{plural}, with {100 * level:g}% intervals",
        footer="\n".join(["", *_notes(fit, kind, base, curves), intervals.description]),
        rounding=ratios_grid,
        wording=Wording(level, headings={"ratio": kind}),
    )
    table.base = Frame(
        base, fit.parameters.groups[: len(base)] or None, ["estimate", *NUMBERS[1:3]]
    )
    return table


def ratio_name(fit: Fitted) -> str:
    """What an exponentiated coefficient is called, if it is a ratio."""
    link = fit.family.link
    if not link.ratio:
        raise GLMError(
            f"Coefficients are logarithms of ratios under a log or logit link, not under "
            f'{link.name}. See avg_comparisons(fit, comparison="ratio").'
        )
    return link.ratio.name or fit.family.ratio_of_means


def chosen_terms(fit: Fitted, asked: Any) -> list[Term]:
    """Those with one of these labels or variables, in that order; or all but the intercepts."""
    terms = [term for term in fit.recipe.expansion.terms if term.parts]
    if asked is None:
        return terms
    nodes, found = fit.recipe.formula.variables, []
    for name in listed(asked):
        own = [x for x in terms if x.label == name]
        own = own or [x for x in terms if any(name in nodes[p.variable].names() for p in x.parts)]
        if not own:
            labels = [term.label for term in terms]
            raise GLMError(
                f"There is no term {name!r}.{suggestion(name, labels)} "
                f"The fit has {listing(labels)}."
            )
        found += own
    return list(dict.fromkeys(found))


def _is_ordered(fit: Fitted, variable: int) -> bool:
    contrast = fit.recipe.variables[variable].contrast
    return contrast is not None and contrast.name == "poly"


def _is_curve(fit: Fitted, term: Term) -> bool:
    """Whether its columns mean something only together with others."""
    expansion, nodes = fit.recipe.expansion, fit.recipe.formula.variables
    crossed = {p.variable for x in expansion.terms if len(x.parts) > 1 for p in x.parts}
    numbers = [nodes[i] for i in expansion.used if not fit.recipe.variables[i].levels]
    for part in term.parts:
        node = nodes[part.variable]
        if part.coding:
            if (
                _is_ordered(fit, part.variable)
                and part.coding.dense is not None
                and part.variable in crossed
            ):
                return True
            continue
        alike = [x for x in numbers if x.names() == node.names()]
        calls = (x.function.rpartition("::")[2] for x in node.walk() if isinstance(x, Call))
        if any(name in BASES for name in calls) or (len(alike) > 1 and any(map(_is_power, alike))):
            return True
    return False


def _is_power(node: Node) -> bool:
    """As I(x^2), I(x * x) and np.square(x) are."""
    names = [x.name for x in node.walk() if isinstance(x, Name)]
    has_power = any(text in node.text for text in ("^", "np.power(", "np.square("))
    return has_power or (
        "*" in node.text and len(names) > len(set(names)) and "(" not in node.text[2:]
    )


def _columns(fit: Fitted, term: Term) -> list[int]:
    expansion = fit.recipe.expansion
    return np.flatnonzero(expansion.assign == expansion.terms.index(term)).tolist()


def _lines(fit: Fitted, term: Term) -> list[_Line]:
    columns, (first, *others) = _columns(fit, term), term.parts
    levels, coding = fit.recipe.variables[first.variable].levels, first.coding
    if coding and not others and coding.indicated is not None:
        own = dict(zip(coding.indicated.tolist(), columns))
        return [_Line(term, x, {own[i]: 1.0} if i in own else {}, i) for i, x in enumerate(levels)]
    if coding and not others and coding.dense is not None and _is_ordered(fit, first.variable):
        rises = coding.dense - coding.dense[0]
        return [
            _Line(term, x, dict(zip(columns, row)) if i else {}, i)
            for i, (x, row) in enumerate(zip(levels, rises))
        ]
    names = (filter(None, (p.suffixes[j] for p, j in zip(term.parts, x))) for x in term.choices())
    return [_Line(term, ":".join(name), {j: 1.0}) for name, j in zip(names, columns)]


def _base(fit: Fitted) -> _Line:
    """The intercept, with each ordered factor moved to its first level."""
    intercept, *terms = fit.recipe.expansion.terms
    weights = {0: 1.0}
    for term in (x for x in terms if len(x.parts) == 1 and not x.owner and not _is_curve(fit, x)):
        variable, _, coding = term.parts[0]
        if coding and coding.dense is not None and _is_ordered(fit, variable):
            weights |= zip(_columns(fit, term), coding.dense[0])
    return _Line(intercept, "", weights)


def _totals(fit: Fitted, lines: list[_Line]) -> dict[str, Array]:
    """The rows, events and exposure of each line that is a level. A saved fit has lost them."""
    family, recipe = fit.family, fit.recipe
    factors = [line.term.parts[0].variable for line in lines if line.code == 0]
    if isinstance(fit.rows, NoRows) or not factors:
        return {}
    sizes = {i: len(recipe.variables[i].levels) for i in factors}
    is_rate = family.offset_is_exposure and bool(recipe.request.offsets)

    def of_rows(rows: Rows) -> list[Array]:
        weights = np.ones(rows.count) if rows.weights is None else rows.take(rows.weights)
        exposure = (
            weights * np.exp(np.atleast_2d(rows.take(rows.offset))[0]) if is_rate else weights
        )
        values = [None, exposure, *weights * np.atleast_2d(family.as_mean(rows.take(rows.y)))]
        codes = {i: rows.take(rows.values[i]).astype(np.intp) for i in sizes}
        return [np.array([np.bincount(codes[i], x, sizes[i]) for x in values]) for i in sizes]

    totals = dict(zip(sizes, fit.design.source.reduce(of_rows, add)))
    table = np.full((2 + (len(family.classes) or 1), len(lines)), np.nan)
    for j, line in enumerate(lines):
        if line.code is not None:
            table[:, j] = totals[line.term.parts[0].variable][:, line.code]
    copies = fit.design.copies
    columns = {"rows": np.tile(table[0], copies)}
    if family.weights_are_counts or family.is_count or family.variance_is_mean:
        columns["events"] = table[-copies:].ravel()
    if is_rate or recipe.has_weights:
        name = "exposure" if is_rate or family.attains_bounds else "weight"
        columns["trials" if family.weights_are_counts else name] = np.tile(table[1], copies)
    return columns


def _notes(fit: Fitted, kind: str, base: Array, curves: list[str]) -> Iterator[str]:
    name = {"Ratio": "mean"}.get(word := kind.split()[0], word.lower())
    per_unit = " per unit of exposure" * (
        fit.family.offset_is_exposure and bool(fit.recipe.request.offsets)
    )
    has_numbers = any(not fit.recipe.variables[i].levels for i in fit.recipe.expansion.used)
    where = ", with every numeric term at zero" * has_numbers
    for group, (value, low, high) in zip(fit.parameters.groups or [""], base):
        of = f" of {group} against {fit.family.classes[0]}" if group else ""
        yield f"Base {name}{of}{per_unit}{where}: {value:.4g} ({low:.4g} to {high:.4g})"
    if not len(base):
        yield f"With no intercept, a factor that has no reference level shows each level's {name}."
    if curves:
        yield f"Left out as curves, and at zero in the base: {', '.join(curves)}."
    if transform_of(fit):
        yield f"These are of {fit.response}, as it is written."
