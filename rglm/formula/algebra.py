"""From a right side to its terms, through formulaic's term algebra."""

import math
from functools import reduce
from operator import mul

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.types import Factor, OrderedSet, Term

from rglm.errors import FormulaError
from rglm.formula.random import bar_within
from rglm.formula.syntax import Call, Chain, Literal, Node
from rglm.formula.terms import MAX_COEFFICIENTS

MAX_PRODUCTS = 40_000  # pairs of terms multiplied in one expansion, which bounds its time

ALGEBRA = {op.symbol: op for op in DefaultOperatorResolver().operators if op.arity == 2}
TERM_OPERATORS = {"+", "-", "*", "/", ":", "^", "%in%"}


class Algebra:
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
