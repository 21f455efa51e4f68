"""From a formula's tree to its terms, in R's order, through formulaic's term algebra."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from operator import mul

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.types import Factor, OrderedSet, Term

from rglm.errors import FormulaError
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
    intercept: bool

    @cached_property
    def labels(self) -> list[str]:
        """R's label for each term."""
        return [":".join(self.variables[i].text for i in term) for term in self.terms]

    @cached_property
    def keys(self) -> list[frozenset[str]]:
        """Each term as a set of variables, which is the same in any formula."""
        return [frozenset(self.variables[i].text for i in term) for term in self.terms]

    @cached_property
    def sources(self) -> list[str]:
        """Each term as formula text. Unlike a label, this brackets a variable such as `x > 2`."""
        texts = [f"({v.text})" if _is_operation(v) else v.text for v in self.variables]
        return [":".join(texts[i] for i in term) for term in self.terms]

    def with_terms(self, terms: Iterable[str]) -> "Formula":
        """The same response, offsets and intercept, with other terms."""
        right = " + ".join([*terms, *(offset.text for offset in self.offsets)]) or "1"
        left = f"{self.response.text} " if self.response else ""
        return read_formula(f"{left}~ {right}{'' if self.intercept else ' - 1'}")

    def updated(self, change: str) -> "Formula":
        """As R's `update.formula`: a dot stands for what this formula has on that side."""
        old_left, old_right = _sides(parse(self.text))
        left, right = _sides(parse(change if "~" in change else "~" + change))
        old = old_left.text if old_left else ""
        response = _fill(left, old) if left else old
        new = read_formula(f"{response} ~ {_fill(right, old_right.text)}")
        return new.with_terms(new.sources)


def read_formula(text: str, columns: Collection[str] = ()) -> Formula:
    """Read a formula. `columns` are what a dot stands for."""
    if not isinstance(text, str):
        raise FormulaError(f'The formula must be text, such as "y ~ x", not {type(text).__name__}.')
    return _read(text, tuple(columns) if _has_dot(text) else ())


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
    kept = [i for i in range(len(nodes)) if i not in offsets]
    position = {old: new for new, old in enumerate(kept)}
    return Formula(
        text=f"{response.text} ~ {right.text}" if response else f"~{right.text}",
        response=response,
        variables=tuple(nodes[i] for i in kept),
        terms=tuple(
            tuple(position[i] for i in term)
            for term in terms
            if term not in own and offsets.isdisjoint(term)
        ),
        offsets=tuple(nodes[i] for i in sorted(offsets) if [i] in terms),
        intercept=algebra.intercept,
    )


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
            case Call(function="(" | "+", args=(inner,)):
                return self.expand(inner, adding)
            case Call(function="-", args=(inner,)):
                self.expand(inner, not adding)
                return OrderedSet()
            case Chain(operators=("|" | "||", *_)):
                raise FormulaError(
                    f"({node.text}) is a random effect, and rglm does not fit mixed models. "
                    "Use the group as a factor, or cluster the errors with vcov_cl(). "
                    "For a logical 'or', write I(a | b)."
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
