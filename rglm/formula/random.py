"""Terms such as (1 | g), whose coefficients vary at random by the levels of a grouping factor."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rglm.errors import FormulaError
from rglm.formula.syntax import Call, Chain, Node, parse

if TYPE_CHECKING:
    from rglm.formula.terms import Formula

BARS = ("|", "||")


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """One with a single grouping factor: (x | a/b) is two of these.

    Attributes:
        columns: What is before the bar, as a formula with no response.
        group: The variables whose combinations are the levels, as they were written.
        is_correlated: Whether the bar is single. If not, each column varies on its own.
    """

    columns: Formula
    group: tuple[Node, ...]
    is_correlated: bool

    @property
    def name(self) -> str:
        """That of its grouping factor."""
        return ":".join(node.text for node in self.group)

    @property
    def factors(self) -> list[Node]:
        """The variables of the group, each as a factor."""
        return as_factors(self.group)

    def text(self, columns: str = "") -> str:
        """The term, with its own columns or with others."""
        return f"({columns or self.columns.right_side} {BARS[not self.is_correlated]} {self.name})"


def as_factors(group: tuple[Node, ...]) -> list[Node]:
    """The variables of a group, each as a factor."""
    return [parse(f"as.factor({node.text})") for node in group]


def as_written(text: str) -> str:
    """A variable's text without the `as.factor` that a group or a response is given."""
    inner = getattr(node := parse(text), "args", ())
    return inner[0].text if getattr(node, "function", "") == "as.factor" and inner else text


def bar_within(node: Node) -> Chain | None:
    """What is in the brackets, if this is a random term."""
    match node:
        case Call(function="(", args=(Chain(operators=("|" | "||", *more)) as bar,)):
            if more:
                raise FormulaError(f"{node.text} has more than one bar. Write (x | a) + (x | b).")
            return bar
        case Call(function="us" | "diag" | "cs" | "ar1", args=(Chain(operators=("|",)), *_)):
            raise FormulaError(
                f"rglm has no {node.function}() for a random term. Write (x | g) for effects that "
                "are correlated, (x || g) for those that are not, and (1 | g/f) for equal ones."
            )
    return None


def in_nested_order(terms: list[tuple[Node, ...]], written: Node) -> list[tuple[Node, ...]]:
    """The groups as lme4 names them: a/b is b:a, and then a."""
    if isinstance(written, Chain) and "/" in written.operators:
        return [term[::-1] for term in terms[::-1]]
    return terms
