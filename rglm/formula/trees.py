"""Takes a formula's tree apart, and fills in its dots."""

from collections.abc import Sequence

from rglm.errors import FormulaError
from rglm.formula.syntax import Call, Chain, Name, Node, parse


def sides_of(node: Node) -> tuple[Node | None, Node]:
    """What is before the tilde, if anything, and what is after it."""
    match node:
        case Chain(operators=("~",), args=(left, right)):
            return left, right
        case Call(function="~", args=(right,)):
            return None, right
    raise FormulaError(f'A formula has one ~, as in "y ~ x", but this is {node.text!r}.')


def calls(node: Node, function: str) -> bool:
    """Whether this is a call of that function, with or without its package."""
    return isinstance(node, Call) and node.function.rpartition("::")[2] == function


def is_operation(node: Node) -> bool:
    """Whether this needs brackets to stand in a term."""
    return isinstance(node, Chain) or calls(node, "!")


def fill_dots(node: Node, text: str) -> str:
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
        filled = fill_dots(child, text)
        bound = calls(node, "-") or (signs and not (signs[i] == "+" and signs[-1] in "+-"))
        if child.text == "." and bound and isinstance(parse(text), Chain):
            filled = f"({filled})"
        pieces += [after, filled]
    return rest + "".join(reversed(pieces))
