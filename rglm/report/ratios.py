"""Rate, risk and odds ratios, laid out for a report."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array, add
from rglm.design.rows import NoRows, Rows
from rglm.errors import GLMError, listing, suggestion
from rglm.formula.expansion import Expansion, Term
from rglm.formula.syntax import Call, Name, Node
from rglm.inference.intervals import Combination, IntervalMethod, Intervals
from rglm.inference.predictors import listed
from rglm.inference.recoding import recoding, with_contrast
from rglm.models.fitted import Fitted
from rglm.models.scales import transform_of
from rglm.models.vcov_argument import VcovArgument
from rglm.printing.grids import ratios_grid
from rglm.printing.readers import Wording
from rglm.printing.table import Frame, Table

BASES = ("poly", "polym", "ns", "bs")
UNLABELLED = ("poly", "sum", "helmert")  # contrasts whose columns are not levels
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
        column: The one whose coefficient is its logarithm. A reference level has none.
        code: The number of its level, if it is one of a factor.
    """

    term: Term
    level: str
    column: int | None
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
    has its rows, events and exposure, and `.base` is what the ratios multiply. Under polynomial,
    sum or Helmert contrasts, levels are compared with the first. A curve's columns get no ratio,
    and nor do a smooth's.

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
    others = [i for i in chosen if not _gives_ratios(fit, expansion.terms[i])]
    chosen = [i for i in chosen if i not in others]
    variables = enumerate(fit.recipe.variables)
    unlabelled = [i for i, x in variables if x.contrast and x.contrast.name in UNLABELLED]
    plain = with_contrast(fit, "treatment", unlabelled)
    change = recoding(expansion, plain)
    curves = [plain.terms[i].label for i in chosen if _is_curve(fit, plain, i)]
    lines = [x for i in chosen if plain.terms[i].label not in curves for x in _lines(plain, i)]
    if not lines:
        cause = f"{listing(curves)} are curves. See plot(fit, 'effects')" if curves else ""
        cause = cause or ("no term gives one" if others else "the model has no terms")
        raise GLMError(f"There are no ratios: {cause}.")
    groups, width = fit.parameters.groups or [""], len(expansion.assign)

    def estimates(own: list[_Line]) -> Array:
        """A row of `NUMBERS` for each class and line."""
        asked = []
        for k, (term, name, column, _) in product(range(len(groups)), own):
            if column is not None:
                row = slice(*change.indptr[column : column + 2])
                weights = dict(zip(k * width + change.indices[row], change.data[row]))
                asked.append(Combination(term.label + name, weights))
        wald, ends = intervals.for_combinations(asked)
        numbers = np.tile([1, *[np.nan] * 3], (len(groups) * len(own), 1))
        with np.errstate(over="ignore"):
            found = np.column_stack([np.exp(wald.estimate), np.exp(ends), wald.test()[1]])
        numbers[[line.column is not None for line in own] * len(groups)] = found
        return numbers

    columns: dict[str, Any] = {"y_level": np.repeat(groups, len(lines))} if groups[0] else {}
    columns["term"] = [line.term.label for line in lines] * len(groups)
    columns["level"] = [line.level for line in lines] * len(groups)
    has_base = expansion.intercept and not fit.recipe.formula.sides
    # The base is asked for with the rest, since intervals share their passes over the rows.
    numbers = estimates([*lines, _Line(plain.terms[0], "", 0)] if has_base else lines)
    of_lines, of_base = np.split(numbers.reshape(len(groups), -1, len(NUMBERS)), [len(lines)], 1)
    columns |= _totals(fit, lines) | dict(zip(NUMBERS, np.concatenate(of_lines).T))
    base = np.concatenate(of_base)[:, :3]
    notes = [*_notes(fit, kind, base, curves, lines), *_notes_on_parts(fit, lines, others)]
    plural = kind.replace("ratio", "ratios").replace("Ratio", "Ratios")
    table = RatioTable.of(
        columns,
        heading=f"{plural}, with {100 * level:g}% intervals",
        footer="\n".join(["", *notes, intervals.description]),
        rounding=ratios_grid,
        wording=Wording(level, headings={"ratio": kind}),
    )
    table.base = Frame(
        base, fit.parameters.groups[: len(base)] or None, ["estimate", *NUMBERS[1:3]]
    )
    return table


def ratio_name(fit: Fitted) -> str:
    """What an exponentiated coefficient is called, if it is a ratio."""
    family, link = fit.family, fit.family.link
    if len(family.parts) > 1 and not family.is_ordered and (link.ratio or family.ratio_of_part(1)):
        return "Ratio"  # of something else in each part
    if not link.ratio:
        raise GLMError(
            f"Coefficients are logarithms of ratios under a log or logit link, not under "
            f'{link.name}. See avg_comparisons(fit, comparison="ratio").'
        )
    return link.ratio.name or fit.family.ratio_of_means


def _gives_ratios(fit: Fitted, term: Term) -> bool:
    if any(x.copies and x.label == term.label for x in fit.recipe.expansion.terms):
        return False  # it has a slope for each threshold
    return not fit.recipe.formula.sides or bool(fit.family.ratio_of_part(term.owner))


def chosen_terms(fit: Fitted, asked: Any) -> list[int]:
    """The numbers of those with one of these labels or variables, or of all but the intercepts."""
    terms = {i: term for i, term in enumerate(fit.recipe.expansion.terms) if term.parts}
    if asked is None:
        return list(terms)
    nodes, labels = fit.recipe.formula.variables, [term.label for term in terms.values()]
    names = {
        i: [x for p in term.parts for x in nodes[p.variable].names()] for i, term in terms.items()
    }
    found = []
    for name in listed(asked):
        own = [i for i in terms if terms[i].label == name] or [i for i in terms if name in names[i]]
        if not own:
            raise GLMError(
                f"There is no term {name!r}.{suggestion(name, labels)} "
                f"The fit has {listing(labels)}."
            )
        found += own
    return list(dict.fromkeys(found))


def _is_curve(fit: Fitted, expansion: Expansion, number: int) -> bool:
    """Whether a term's columns mean something only together with others."""
    nodes, variables = fit.recipe.formula.variables, expansion.variables
    numbers = [nodes[i] for i in _parametric_variables(fit) if not variables[i].levels]

    def is_curved(i: int) -> bool:
        if contrast := variables[i].contrast:
            return contrast.name == "poly"
        alike = [x for x in numbers if x.names() == nodes[i].names()]
        calls = (x.function.rpartition("::")[2] for x in nodes[i].walk() if isinstance(x, Call))
        return any(x in BASES for x in calls) or (len(alike) > 1 and any(map(_is_power, alike)))

    term = expansion.terms[number]
    return bool(term.curves) or any(is_curved(part.variable) for part in term.parts)


def _parametric_variables(fit: Fitted) -> set[int]:
    terms = fit.recipe.expansion.terms
    return {part.variable for term in terms if not term.curves for part in term.parts}


def _is_power(node: Node) -> bool:
    """As I(x^2), I(x * x) and np.square(x) are."""
    names = [x.name for x in node.walk() if isinstance(x, Name)]
    has_power = any(text in node.text for text in ("^", "np.power(", "np.square("))
    return has_power or (
        "*" in node.text and len(names) > len(set(names)) and "(" not in node.text[2:]
    )


def _lines(expansion: Expansion, number: int) -> list[_Line]:
    term, columns = expansion.terms[number], np.flatnonzero(expansion.assign == number).tolist()
    (variable, _, coding), *others = term.parts
    if coding and coding.indicated is not None and not others:
        own = dict(zip(coding.indicated.tolist(), columns))
        levels = expansion.variables[variable].levels
        return [_Line(term, level, own.get(i), i) for i, level in enumerate(levels)]
    names = (filter(None, (p.suffixes[j] for p, j in zip(term.parts, x))) for x in term.choices())
    return [_Line(term, ":".join(name), j) for name, j in zip(names, columns)]


def _totals(fit: Fitted, lines: list[_Line]) -> dict[str, Array]:
    """The rows, events and exposure of each line that is a level. A saved fit has lost them."""
    family, recipe = fit.family, fit.recipe
    factors = [line.term.parts[0].variable for line in lines if line.code == 0]
    if isinstance(fit.rows, NoRows) or not factors:
        return {}
    sizes = {i: len(recipe.variables[i].levels) for i in factors}
    first = (recipe.formula.sides or [recipe.formula])[0]
    in_others = set(recipe.formula.offsets) - set(first.offsets)
    is_rate = family.offset_is_exposure and bool(set(recipe.request.offsets) - in_others)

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
            if line.term.owner:  # whose ratios are not of the first part's events and exposure
                table[2 - is_rate :, j] = np.nan
    copies = fit.design.copies
    columns = {"rows": np.tile(table[0], copies)}
    has_trials = family.weights_are_counts and not family.is_ordered
    if has_trials or family.is_count or family.variance_is_mean:
        columns["events"] = table[-copies:].ravel()
    if is_rate or recipe.has_weights:
        is_exposure = is_rate or (family.attains_bounds and not recipe.formula.sides)
        name = "trials" if has_trials else "exposure" if is_exposure else "weight"
        columns[name] = np.tile(table[1], copies)
    return columns


def _notes(
    fit: Fitted, kind: str, base: Array, curves: list[str], lines: list[_Line]
) -> Iterator[str]:
    name = {"Ratio": "mean"}.get(word := kind.split()[0], word.lower())
    per_unit = " per unit of exposure" * (
        fit.family.offset_is_exposure and bool(fit.recipe.request.offsets)
    )
    has_numbers = any(not fit.recipe.variables[i].levels for i in _parametric_variables(fit))
    where = ", with every numeric term at zero" * has_numbers
    for group, (value, low, high) in zip(fit.parameters.groups or [""], base):
        of = f" of {group} against {fit.family.classes[0]}" if group else ""
        yield f"Base {name}{of}{per_unit}{where}: {value:.4g} ({low:.4g} to {high:.4g})"
    if fit.absorbed:
        yield f"These hold {' and '.join(x.name for x in fit.absorbed.factors.written)} fixed."
    elif not len(base) and not fit.recipe.formula.sides:
        yield f"With no intercept, a factor that has no reference level shows each level's {name}."
    terms = fit.recipe.expansion.terms
    if curves := [
        x for x in curves if not any(term.is_random and term.label == x for term in terms)
    ]:
        yield f"Left out as curves, and at zero in the base: {', '.join(curves)}."
    in_smooths = {x for term in fit.recipe.fixed.terms if term.curves for x in _names(fit, term)}
    if shared := {x.term.label: None for x in lines if in_smooths & _names(fit, x.term)}:
        yield f"Also in a smooth, which these leave out: {', '.join(shared)}."
    shown = {line.term.label: line.term.key for line in lines}
    if within := [x for x, key in shown.items() if any(key < term.key for term in terms)]:
        yield f"In an interaction, so at the reference or zero of the rest: {', '.join(within)}."
    if fit.has_random_effects:
        yield "These hold the random effects fixed" + ", and at zero in the base" * len(base) + "."
    if transform_of(fit):
        yield f"These are of {fit.response}, as it is written."


def _names(fit: Fitted, term: Term) -> set[str]:
    nodes = fit.recipe.formula.variables
    return {name for part in term.parts for name in nodes[part.variable].names()}


def _notes_on_parts(fit: Fitted, lines: list[_Line], left_out: list[int]) -> Iterator[str]:
    """What each part's ratios compare, where the formula has several."""
    family = fit.family
    if not fit.recipe.formula.sides:
        return
    for k in sorted({line.term.owner for line in lines}):
        yield f"In the {family.parts[k].name} part these are {family.ratio_of_part(k)}."
    if left_out:
        labels = ", ".join(dict.fromkeys(fit.recipe.expansion.terms[i].label for i in left_out))
        yield f"Left out, since they give no one ratio: {labels}."
