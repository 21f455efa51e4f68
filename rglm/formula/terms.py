"""From a formula's tree to its terms, in R's order, through formulaic's term algebra."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from itertools import zip_longest
from operator import mul

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.types import Factor, OrderedSet, Term

from rglm.errors import FormulaError
from rglm.families import FormulaPart
from rglm.formula.absorbed import Group, at_bar, name_of, read_groups
from rglm.formula.random import RandomTerm, as_factors, bar_within, in_nested_order
from rglm.formula.smooth.syntax import SmoothTerm, as_smooths, is_smooth, read_smooth
from rglm.formula.syntax import Call, Chain, Literal, Name, Node, parse, quote

MAX_COEFFICIENTS = 10_000
MAX_PRODUCTS = 40_000  # pairs of terms multiplied in one expansion, which bounds its time

ALGEBRA = {op.symbol: op for op in DefaultOperatorResolver().operators if op.arity == 2}
TERM_OPERATORS = {"+", "-", "*", "/", ":", "^", "%in%"}


@dataclass(frozen=True, eq=False)
class Formula:
    """A model formula. Each term lists the variables that it multiplies, by position."""

    text: str  # with any `.` written out
    response: Node | None
    variables: tuple[Node, ...]  # in order of first mention, those of removed terms too
    terms: tuple[tuple[int, ...], ...]
    offsets: tuple[Node, ...]
    intercept: bool  # of the first part
    parts: tuple[FormulaPart, ...] = ()  # if there are several, between bars
    sides: tuple[Formula, ...] = ()  # each of those as a formula of its own
    written: int = 1  # how many of them the text has; the rest have their default terms
    bars: tuple[Node, ...] = ()  # the random terms of the first part, as they were written
    random: tuple[RandomTerm, ...] = ()  # the same, one for each grouping factor
    smooths: tuple[SmoothTerm, ...] | None = None  # the last of the terms; None if it may have none
    absorbed: tuple[Group, ...] = ()  # the factors after the bar, which stand in for the intercept

    @cached_property
    def owners(self) -> list[int]:
        """The number of the part that each term belongs to."""
        return [k for k, side in enumerate(self.sides or [self]) for _ in side.terms]

    @cached_property
    def labels(self) -> list[str]:
        """R's label for each term."""
        if self.sides:
            return [
                part.prefix + x for part, side in zip(self.parts, self.sides) for x in side.labels
            ]
        plain = [":".join(self.variables[i].text for i in term) for term in self.parametric]
        return plain + [x.label + (f":{x.by.text}" if x.by else "") for x in self.smooths or ()]

    @property
    def sequence(self) -> list[str]:
        """The same after the names of any absorbed factors, as a sequential table adds them."""
        return [*map(name_of, self.absorbed), *self.labels]

    @cached_property
    def keys(self) -> list[frozenset[str]]:
        """Each term as a set of variables, which is the same in any formula."""
        if self.sides:
            return [key | part_key(k) for k, side in enumerate(self.sides) for key in side.keys]
        plain = [frozenset(self.variables[i].text for i in term) for term in self.parametric]
        return plain + [frozenset([x.source]) for x in self.smooths or ()]

    @property
    def parametric(self) -> tuple[tuple[int, ...], ...]:
        """The terms that have no penalty."""
        return self.terms[: len(self.terms) - len(self.smooths or ())]

    @cached_property
    def sources(self) -> list[str]:
        """Each term as formula text. Unlike a label, this brackets a variable such as `x > 2`."""
        texts = [f"({v.text})" if _is_operation(v) else v.text for v in self.variables]
        if self.sides:
            return [source for side in self.sides for source in side.sources]
        plain = [":".join(texts[i] for i in term) for term in self.parametric]
        return plain + [x.source for x in self.smooths or ()]

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each variable's number, by its text."""
        return {node.text: i for i, node in enumerate(self.variables)}

    @cached_property
    def groups(self) -> set[int]:
        """The numbers of the variables after a bar: a random term's, or the absorbed ones."""
        groups = (*(term.group for term in self.random), *self.absorbed)
        return {self.positions[node.text] for group in groups for node in as_factors(group)}

    @cached_property
    def random_slopes(self) -> set[int]:
        """Those of the variables before one."""
        used = (x.columns.variables[i] for x in self.random for own in x.columns.terms for i in own)
        return {self.positions[node.text] for node in used}

    @property
    def right_side(self) -> str:
        """The text after the tilde."""
        return _sides(parse(self.text))[1].text

    def plus(self, other: Formula, keys: Collection[frozenset[str]]) -> Formula:
        """This formula with some terms of another at the end."""
        added: list[list[str]] = [[] for _ in self._free_sides]
        for key, owner, source in zip(other.keys, other.owners, other.sources):
            if key in keys:
                added[owner].append(source)
        return self.updated(". ~ " + " | ".join(" + ".join([".", *more]) for more in added))

    def minus(self, key: frozenset[str]) -> Formula:
        """This formula without one of its terms."""
        i, changes = self.keys.index(key), ["."] * len(self._free_sides)
        changes[self.owners[i]] = f". - {self.sources[i]}"
        return self.updated(". ~ " + " | ".join(changes))

    def updated(self, change: str) -> Formula:
        """As R's `update.formula`: a dot stands for what this formula has in its place.

        A part that the change leaves out stays as it is, or follows the first if it did before.
        """
        left, right = _sides(parse(change if "~" in change else "~" + change))
        old = self.response.text if self.response else ""
        response = _fill(left, old) if left else old
        is_additive = self.smooths is not None
        if not (self.sides or is_additive) and (self.absorbed or at_bar(right)[1]):
            return self._absorbing(response, *at_bar(right))
        changes, rights = _between_bars(right, self.parts), []
        for side, new in zip_longest(self._free_sides[: max(self.written, len(changes))], changes):
            filled = side.right_side if new is None else _fill(new, side.right_side)
            rights.append(
                read_formula(f"{response} ~ {filled}", is_additive=is_additive).written_out()
            )
        while len(rights) > self.written and rights[-1] == self.parts[len(rights) - 1].default:
            rights.pop()
        return read_formula(f"{response} ~ {' | '.join(rights)}", (), self.parts, is_additive)

    def _absorbing(self, response: str, terms: Node, factors: Node | None) -> Formula:
        """`updated`, where either side has absorbed factors."""
        own = " + ".join(map(name_of, self.absorbed)) or "0"
        plain = read_formula(f"{response} ~ {_fill(terms, self.written_out())}")
        text = f"{response} ~ {plain.written_out()} | {_fill(factors, own) if factors else own}"
        return _read_absorbing(text, ())

    @property
    def _free_sides(self) -> list[Formula]:
        """Those that can have terms."""
        return [x for x, part in zip(self.sides, self.parts) if not part.is_auxiliary] or [self]

    @property
    def has_thresholds(self) -> bool:
        return any(part.by_threshold for part in self.parts)

    def written_out(self, random: Sequence[str] | None = None) -> str:
        """The right side as a plain sum of terms, with its own random ones or with these."""
        random = [bar.text for bar in self.bars] if random is None else random
        right = " + ".join([*self.sources, *random, *(x.text for x in self.offsets)]) or "1"
        return right if self.intercept else f"{right} - 1"

    def with_random(self, terms: Sequence[str]) -> Formula:
        """This formula with other random terms, or none. Its other parts stay as they are."""
        first = self.sides[0] if self.sides else self
        return self.updated(f". ~ {first.written_out(terms)}")


def part_key(number: int) -> frozenset[str]:
    """What sets the terms of one part off from the same terms in another."""
    return frozenset([f"| {number}"])


def with_nominal(text: str, nominal: str | None) -> str:
    """An ordinal model's formula, with its nominal terms after a bar."""
    if nominal is None:
        return text
    if not isinstance(nominal, str) or (nominal.partition("~")[0].strip() and "~" in nominal):
        raise FormulaError(f'nominal must be terms as text, such as "~ x", not {nominal!r}.')
    return f"{text} | {nominal.rpartition('~')[2]}"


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
    return _read_absorbing(text, columns) if parts else _read(text, columns)


@lru_cache(maxsize=512)
def _read_absorbing(text: str, columns: tuple[str, ...]) -> Formula:
    response, right = _sides(parse(text))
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
    response, right = _sides(parse(text))
    left = f"{response.text} ~ " if response else "~"
    sides = [_read(left + node.text, columns) for node in _between_bars(right, parts)]
    written = len(sides)
    if misplaced := [bar.text for side in sides[1:] for bar in side.bars]:
        raise FormulaError(
            f"Only the {parts[0].name} part, before the first bar, may have a random term such as "
            f"{misplaced[0]}."
        )
    fixed = sides[0].written_out([]) if sides[0].bars else sides[0].right_side
    for part in parts[written:]:
        sides.append(_read(left + _fill(parse(part.default), fixed), columns))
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


def _between_bars(right: Node, parts: tuple[FormulaPart, ...]) -> tuple[Node, ...]:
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
    response, right = _sides(parse(text))
    if "." in right.names():
        taken = response.names() if response else []
        others = " + ".join(quote(name) for name in columns if name not in taken) or "1"
        right = parse(_fill(right, others))
    algebra = _Algebra()
    expanded = algebra.expand(right)
    nodes = list(algebra.variables.values())
    terms = sorted((sorted(int(f.expr) for f in term.factors) for term in expanded), key=len)
    offsets = {i for i, node in enumerate(nodes) if _calls(node, "offset")}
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


class _Algebra:
    """Expands a right-hand side. formulaic sees each variable only as its number."""

    def __init__(self) -> None:
        self.variables: dict[str, Node] = {}
        self.terms: dict[str, Term] = {}
        self.intercept = True
        self.products = 0

    def expand(self, node: Node, adding: bool = True) -> OrderedSet:
        match node:
            case Literal(value=value):
                if isinstance(value, str) or value not in (0, 1):
                    raise FormulaError(
                        f"{node.text} cannot be a term. Put arithmetic inside I(), and a "
                        "column's name in backticks."
                    )
                self.intercept = bool(value) == adding
                return OrderedSet()
            case Call(function="(" | "+", args=(inner,)) if not bar_within(node):
                return self.expand(inner, adding)
            case Call(function="-", args=(inner,)):
                self.expand(inner, not adding)
                return OrderedSet()
            case Chain(operators=("|" | "||", *_)):
                raise FormulaError(
                    f"{node.text} has a bar outside brackets. Write a random term as in "
                    "y ~ x + (1 | g). Only lm(), glm() and glm_nb() absorb factors, as in "
                    "y ~ x | g. For a logical 'or', write I(a | b)."
                )
            case Chain(operators=("+" | "-", *_)):
                return self.sum(node, adding)
            case Chain(operators=("^",), args=(base, exponent)):
                return self.power(self.expand(base, adding), exponent, node)
            case Chain() if TERM_OPERATORS.issuperset(node.operators):
                result = self.expand(node.args[0], adding)
                for operator, operand in zip(node.operators, node.args[1:]):
                    result = self.product(operator, result, self.expand(operand, adding), node)
                return result
        if node.text not in self.terms:
            self.terms[node.text] = Term([Factor(str(len(self.variables)))])
            self.variables[node.text] = node
        return OrderedSet([self.terms[node.text]])

    def sum(self, node: Chain, adding: bool) -> OrderedSet:
        terms: dict[Term, None] = {}  # in place, so that a long sum takes linear time
        for operator, operand in zip(("+", *node.operators), node.args):
            for term in self.expand(operand, adding == (operator == "+")):
                if operator == "+":
                    terms[term] = None
                else:
                    terms.pop(term, None)
            _within_limit(len(terms), node)
        return OrderedSet(terms)

    def product(self, operator: str, left: OrderedSet, right: OrderedSet, node: Node) -> OrderedSet:
        if not left:
            return left
        if operator == "%in%":
            operator, right = ":", OrderedSet([reduce(mul, right)] if right else left)
        self.products += len(right) * (1 if operator == "/" else len(left))
        if self.products > MAX_PRODUCTS:
            _within_limit(math.inf, node)
        result = ALGEBRA[operator].to_terms(left, right)
        _within_limit(len(result), node)
        return result

    def power(self, base: OrderedSet, exponent: Node, node: Node) -> OrderedSet:
        degree = exponent.value if isinstance(exponent, Literal) else None
        if not isinstance(degree, float) or degree < 1 or not degree.is_integer():
            raise FormulaError(
                f"In {node.text}, ^ crosses terms and needs a positive whole number. "
                f"For a power of a number, write I({node.text})."
            )
        result = base
        for _ in range(min(int(degree), len(base)) - 1):
            result = self.product(":", base, result, node)
        return result


def _within_limit(terms: float, node: Node) -> None:
    if terms > MAX_COEFFICIENTS:
        shown = node.text if len(node.text) < 80 else f"{node.text[:40]} ... {node.text[-30:]}"
        raise FormulaError(
            f"{shown} expands to too many terms: a model may have at most "
            f"{MAX_COEFFICIENTS:,} coefficients."
        )


def _sides(node: Node) -> tuple[Node | None, Node]:
    match node:
        case Chain(operators=("~",), args=(left, right)):
            return left, right
        case Call(function="~", args=(right,)):
            return None, right
    raise FormulaError(f'A formula has one ~, as in "y ~ x", but this is {node.text!r}.')


def _calls(node: Node, function: str) -> bool:
    return isinstance(node, Call) and node.function.rpartition("::")[2] == function


def _is_operation(node: Node) -> bool:
    return isinstance(node, Chain) or _calls(node, "!")


def _fill(node: Node, text: str) -> str:
    """Write `text` in place of each dot, in brackets where an operator binds to it."""
    if isinstance(node, Name) and node.name == ".":
        return text
    if "." not in node.names():
        return node.text
    pieces: list[str] = []
    rest = node.text
    signs: Sequence[str] = ("+", *node.operators) if isinstance(node, Chain) else ()
    for i, child in reversed(list(enumerate(node.children))):
        rest, _, after = rest.rpartition(child.text)
        filled = _fill(child, text)
        bound = _calls(node, "-") or (signs and not (signs[i] == "+" and signs[-1] in "+-"))
        if child.text == "." and bound and isinstance(parse(text), Chain):
            filled = f"({filled})"
        pieces += [after, filled]
    return rest + "".join(reversed(pieces))
