"""From text to a `Formula`, with its terms in R's order."""

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

from rglm.errors import FormulaError
from rglm.families import FormulaPart
from rglm.formula.absorbed import at_bar, name_of, read_groups
from rglm.formula.algebra import Algebra
from rglm.formula.random import RandomTerm, as_factors, bar_within, in_nested_order
from rglm.formula.smooth.syntax import as_smooths, is_smooth, read_smooth
from rglm.formula.syntax import Chain, Node, parse, quote
from rglm.formula.terms import Formula
from rglm.formula.trees import calls, fill_dots, sides_of


def read_formula(
    text: str,
    columns: Collection[str] = (),
    parts: tuple[FormulaPart, ...] = (),
    is_additive: bool = False,
) -> Formula:
    """Read a formula. `columns` are what a dot stands for, and `parts` what bars may separate.

    With one part, a bar leads to absorbed factors. If it `is_additive`, s(x) is a smooth, and so
    is a random term.
    """
    if not isinstance(text, str):
        raise FormulaError(f'The formula must be text, such as "y ~ x", not {type(text).__name__}.')
    columns = tuple(columns) if _has_dot(text) else ()
    if is_additive:
        return _with_smooths(_read(text, columns))
    if len(parts) > 1:
        return _read_parts(text, columns, parts)
    return read_absorbing(text, columns) if parts else _read(text, columns)


@lru_cache(maxsize=512)
def read_absorbing(text: str, columns: tuple[str, ...]) -> Formula:
    """A formula of one part, which may have factors after a bar."""
    response, right = sides_of(parse(text))
    terms, factors = at_bar(right)
    if factors is None:
        return _read(text, columns)
    others = tuple(name for name in columns if name not in factors.names())
    plain = _read(f"{response.text if response else ''} ~ {terms.text}", others)
    if not (groups := read_groups(factors)):
        return plain
    more = (node for group in groups for node in as_factors(group))
    return replace(
        plain,
        text=f"{plain.text} | {' + '.join(map(name_of, groups))}",
        variables=tuple({x.text: x for x in (*plain.variables, *more)}.values()),
        intercept=True,
        absorbed=groups,
    )


@lru_cache(maxsize=128)
def _read_parts(text: str, columns: tuple[str, ...], parts: tuple[FormulaPart, ...]) -> Formula:
    response, right = sides_of(parse(text))
    left = f"{response.text} ~ " if response else "~"
    sides = [_read(left + node.text, columns) for node in between_bars(right, parts)]
    written = len(sides)
    if misplaced := [bar.text for side in sides[1:] for bar in side.bars]:
        raise FormulaError(
            f"Only the {parts[0].name} part, before the first bar, may have a random term such as "
            f"{misplaced[0]}."
        )
    fixed = sides[0].written_out([]) if sides[0].bars else sides[0].right_side
    for part in parts[written:]:
        sides.append(_read(left + fill_dots(parse(part.default), fixed), columns))
    variables = {node.text: node for side in sides for node in side.variables}
    position = {name: i for i, name in enumerate(variables)}
    return Formula(
        text=left + " | ".join(side.right_side for side in sides[:written]),
        response=response,
        variables=tuple(variables.values()),
        terms=tuple(
            tuple(position[side.variables[i].text] for i in term)
            for side in sides
            for term in side.terms
        ),
        offsets=tuple({node.text: node for side in sides for node in side.offsets}.values()),
        intercept=sides[0].intercept,
        parts=parts,
        sides=tuple(sides),
        written=written,
        bars=sides[0].bars,
        random=sides[0].random,
    )


def between_bars(right: Node, parts: tuple[FormulaPart, ...]) -> tuple[Node, ...]:
    """A right side's text for each of the parts that it mentions."""
    if len(parts) < 2 or not (isinstance(right, Chain) and right.operators[0] == "|"):
        return (right,)
    names = [part.name for part in parts if not part.is_auxiliary]
    if len(right.args) > len(names):
        raise FormulaError(
            f"The formula has {len(right.args)} parts between bars, but the model has "
            f"{len(names)}: {' | '.join(names)}."
        )
    return right.args


@lru_cache(maxsize=512)
def _has_dot(text: str) -> bool:
    return "." in parse(text).names()


@lru_cache(maxsize=512)
def _read(text: str, columns: tuple[str, ...]) -> Formula:
    response, right = sides_of(parse(text))
    if "." in right.names():
        taken = response.names() if response else []
        others = " + ".join(quote(name) for name in columns if name not in taken) or "1"
        right = parse(fill_dots(right, others))
    algebra = Algebra()
    expanded = algebra.expand(right)
    nodes = list(algebra.variables.values())
    terms = sorted((sorted(int(f.expr) for f in term.factors) for term in expanded), key=len)
    offsets = {i for i, node in enumerate(nodes) if calls(node, "offset")}
    # The response is no predictor of itself, though it may enter an interaction.
    own = [[i] for i, node in enumerate(nodes) if response and node.text == response.text]
    bars = {i for i, node in enumerate(nodes) if bar_within(node)}
    if within := [i for term in terms if len(term) > 1 for i in term if i in bars]:
        raise FormulaError(f"The random term {nodes[within[0]].text} cannot be in an interaction.")
    kept = [i for i in range(len(nodes)) if i not in offsets and i not in bars]
    position = {old: new for new, old in enumerate(kept)}
    written = tuple(nodes[i] for i in sorted(bars) if [i] in terms)
    random = tuple(term for node in written for term in _random_terms(node))
    more = (node for term in random for node in (*term.columns.variables, *term.factors))
    return Formula(
        text=f"{response.text} ~ {right.text}" if response else f"~{right.text}",
        response=response,
        variables=tuple({x.text: x for x in (*(nodes[i] for i in kept), *more)}.values()),
        terms=tuple(
            tuple(position[i] for i in term)
            for term in terms
            if term not in own and offsets.isdisjoint(term) and bars.isdisjoint(term)
        ),
        offsets=tuple(nodes[i] for i in sorted(offsets) if [i] in terms),
        intercept=algebra.intercept,
        bars=written,
        random=random,
    )


@lru_cache(maxsize=128)
def _with_smooths(plain: Formula) -> Formula:
    """The same formula with its smooths and its random terms as penalised terms, after the rest."""
    nodes, place = plain.variables, plain.text.find
    for term in plain.terms:
        if len(term) > 1 and (own := next((nodes[i] for i in term if is_smooth(nodes[i])), None)):
            raise FormulaError(
                f"{own.text} cannot be in an interaction. Write s(x, by = f) for a curve at each "
                "level of a factor, or te(x, z) for a surface."
            )
    written = [
        (place(x.text), [read_smooth(x)]) for term in plain.terms if is_smooth(x := nodes[term[0]])
    ]
    written += [(place(x.text), as_smooths(own)) for x in plain.bars for own in _random_terms(x)]
    in_order = (smooth for _, own in sorted(written, key=lambda pair: pair[0]) for smooth in own)
    smooths = tuple({smooth.source: smooth for smooth in in_order}.values())
    more = (node for smooth in smooths for node in (*smooth.covariates, *smooth.factors))
    variables = {x.text: x for x in (*nodes, *more) if not is_smooth(x)}
    position = {text: i for i, text in enumerate(variables)}
    products = [[nodes[i] for i in term] for term in plain.terms if not is_smooth(nodes[term[0]])]
    products += [smooth.factors for smooth in smooths]
    return replace(
        plain,
        variables=tuple(variables.values()),
        terms=tuple(tuple(position[node.text] for node in own) for own in products),
        bars=(),
        random=(),
        smooths=smooths,
    )


def _random_terms(node: Node) -> list[RandomTerm]:
    bar = bar_within(node)
    assert bar
    columns, groups = (_read(f"~{side.text}", ()) for side in bar.args)
    if any(x.bars or x.offsets for x in (columns, groups)):
        raise FormulaError(f"{node.text} cannot hold an offset, or another random term.")
    if not (columns.terms or columns.intercept) or not groups.terms:
        raise FormulaError(f"{node.text} needs terms before its bar, and a grouping factor after.")
    factors = [tuple(groups.variables[i] for i in term) for term in groups.terms]
    return [
        RandomTerm(columns, group, bar.operators == ("|",))
        for group in in_nested_order(factors, bar.args[1])
    ]
