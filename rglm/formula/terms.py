"""A formula as its variables and terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rglm.families import FormulaPart
from rglm.formula.absorbed import Group, name_of
from rglm.formula.random import RandomTerm, as_factors
from rglm.formula.smooth.syntax import SmoothTerm
from rglm.formula.syntax import Node, parse
from rglm.formula.trees import is_operation, sides_of

MAX_COEFFICIENTS = 10_000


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
        texts = [f"({v.text})" if is_operation(v) else v.text for v in self.variables]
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
        return sides_of(parse(self.text))[1].text

    @property
    def has_thresholds(self) -> bool:
        return any(part.by_threshold for part in self.parts)

    def written_out(self, random: Sequence[str] | None = None) -> str:
        """The right side as a plain sum of terms, with its own random ones or with these."""
        random = [bar.text for bar in self.bars] if random is None else random
        right = " + ".join([*self.sources, *random, *(x.text for x in self.offsets)]) or "1"
        return right if self.intercept else f"{right} - 1"


def part_key(number: int) -> frozenset[str]:
    """What sets the terms of one part off from the same terms in another."""
    return frozenset([f"| {number}"])
