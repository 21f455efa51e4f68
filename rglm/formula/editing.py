"""Changes to a formula. Each is written as text, and read again."""

from collections.abc import Collection, Sequence
from itertools import zip_longest

from rglm.errors import FormulaError
from rglm.formula.absorbed import at_bar, name_of
from rglm.formula.reading import between_bars, read_absorbing, read_formula
from rglm.formula.syntax import Node, parse
from rglm.formula.terms import Formula
from rglm.formula.trees import fill_dots, sides_of


def with_terms(formula: Formula, other: Formula, keys: Collection[frozenset[str]]) -> Formula:
    """The formula with some terms of another at the end."""
    added: list[list[str]] = [[] for _ in _free_sides(formula)]
    for key, owner, source in zip(other.keys, other.owners, other.sources):
        if key in keys:
            added[owner].append(source)
    return updated(formula, ". ~ " + " | ".join(" + ".join([".", *more]) for more in added))


def without_term(formula: Formula, key: frozenset[str]) -> Formula:
    """The formula without one of its terms."""
    i, changes = formula.keys.index(key), ["."] * len(_free_sides(formula))
    changes[formula.owners[i]] = f". - {formula.sources[i]}"
    return updated(formula, ". ~ " + " | ".join(changes))


def updated(formula: Formula, change: str) -> Formula:
    """As R's `update.formula`: a dot stands for what the formula has in its place.

    A part that the change leaves out stays as it is, or follows the first if it did before.
    """
    left, right = sides_of(parse(change if "~" in change else "~" + change))
    old = formula.response.text if formula.response else ""
    response = fill_dots(left, old) if left else old
    is_additive = formula.smooths is not None
    if not (formula.sides or is_additive) and (formula.absorbed or at_bar(right)[1]):
        return _absorbing(formula, response, *at_bar(right))
    changes, rights = between_bars(right, formula.parts), []
    sides = _free_sides(formula)[: max(formula.written, len(changes))]
    for side, new in zip_longest(sides, changes):
        filled = side.right_side if new is None else fill_dots(new, side.right_side)
        rights.append(read_formula(f"{response} ~ {filled}", is_additive=is_additive).written_out())
    while len(rights) > formula.written and rights[-1] == formula.parts[len(rights) - 1].default:
        rights.pop()
    return read_formula(f"{response} ~ {' | '.join(rights)}", (), formula.parts, is_additive)


def _absorbing(formula: Formula, response: str, terms: Node, factors: Node | None) -> Formula:
    """`updated`, where either side has absorbed factors."""
    own = " + ".join(map(name_of, formula.absorbed)) or "0"
    plain = read_formula(f"{response} ~ {fill_dots(terms, formula.written_out())}")
    text = f"{response} ~ {plain.written_out()} | {fill_dots(factors, own) if factors else own}"
    return read_absorbing(text, ())


def with_random(formula: Formula, terms: Sequence[str]) -> Formula:
    """The formula with other random terms, or none. Its other parts stay as they are."""
    first = formula.sides[0] if formula.sides else formula
    return updated(formula, f". ~ {first.written_out(terms)}")


def _free_sides(formula: Formula) -> list[Formula]:
    """Those that can have terms."""
    free = [x for x, part in zip(formula.sides, formula.parts) if not part.is_auxiliary]
    return free or [formula]


def with_nominal(text: str, nominal: str | None) -> str:
    """An ordinal model's formula, with its nominal terms after a bar."""
    if nominal is None:
        return text
    if not isinstance(nominal, str) or (nominal.partition("~")[0].strip() and "~" in nominal):
        raise FormulaError(f'nominal must be terms as text, such as "~ x", not {nominal!r}.')
    return f"{text} | {nominal.rpartition('~')[2]}"
