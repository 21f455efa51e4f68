"""How s(), te() and ti() are written, and the variables that such a term multiplies."""

import json
from dataclasses import dataclass
from functools import cached_property

from rglm.errors import FormulaError
from rglm.formula.random import RandomTerm
from rglm.formula.syntax import Call, Literal, Node, parse

FUNCTIONS = ("s", "te", "ti")
OPTIONS = ("k", "bs", "by")


@dataclass(frozen=True, eq=False)
class SmoothTerm:
    """Columns with a penalty.

    Attributes:
        source: The term as it was written.
        function: "s", "te" or "ti"; or "re" for random effects, whose columns are a plain product.
        covariates: What it is a function of.
        options: The expressions for k, bs and by, where they were given.
    """

    source: str
    function: str
    covariates: tuple[Node, ...]
    options: dict[str, Node]

    @property
    def is_random(self) -> bool:
        return self.function == "re"

    @cached_property
    def label(self) -> str:
        """mgcv's, without any `by`."""
        names = (
            x.text.removeprefix("as.factor(")[:-1] if _is_group(x) else x.text
            for x in self.covariates
        )
        return f"{'s' if self.is_random else self.function}({','.join(names)})"

    @cached_property
    def basis(self) -> Node:
        """The variable that holds its basis functions: see `learned.py`."""
        arguments = [
            json.dumps(self.source, ensure_ascii=False),
            *(x.text for x in self.covariates),
        ]
        return parse(f".basis({', '.join(arguments)})")

    @property
    def by(self) -> Node | None:
        return self.options.get("by")

    @property
    def factors(self) -> list[Node]:
        """The variables whose product its columns are."""
        return [*(self.covariates if self.is_random else [self.basis]), *filter(None, [self.by])]


def _is_group(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "as.factor"


def is_smooth(node: Node) -> bool:
    return isinstance(node, Call) and node.function.removeprefix("mgcv::") in FUNCTIONS


def read_smooth(node: Node) -> SmoothTerm:
    assert isinstance(node, Call)
    options = {key: x for key, x in zip(node.keywords, node.args) if key}
    covariates = tuple(x for key, x in zip(node.keywords, node.args) if not key)
    if unknown := [key for key in options if key not in OPTIONS]:
        raise FormulaError(f"In {node.text}, rglm has no {unknown[0]!r}: it takes k, bs and by.")
    if not covariates or not all(x.names() for x in covariates):
        raise FormulaError(f"{node.text} needs variables first, and k by name, as in s(x, k = 20).")
    if len({x.text for x in covariates}) < len(covariates):
        raise FormulaError(f"{node.text} has a variable twice.")
    function, basis = node.function.removeprefix("mgcv::"), options.get("bs")
    if function == "s" and isinstance(basis, Literal) and basis.value == "re":
        if "k" in options:
            raise FormulaError(f"{node.text} has a column for each level, so it takes no k.")
        function = "re"
    return SmoothTerm(node.text, function, covariates, options)


def as_smooths(term: RandomTerm) -> list[SmoothTerm]:
    """A random term as one with a penalty for each of its columns."""
    own = term.columns
    slopes = [()] * own.intercept + [tuple(own.variables[i] for i in x) for x in own.terms]
    if term.is_correlated and len(slopes) > 1:
        raise FormulaError(
            f"In a gam, random effects are independent, so {term.text()} cannot have its "
            f"correlations. Write {term.text().replace('|', '||')}, or use glmer() with ns()."
        )
    independent = RandomTerm(own, term.group, True)
    return [
        SmoothTerm(
            independent.text("0 + " + ":".join(x.text for x in slope) if slope else "1"),
            "re",
            (*term.factors, *slope),
            {},
        )
        for slope in slopes
    ]
