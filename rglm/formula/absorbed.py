"""The factors after a formula's bar, as in y ~ x | firm + industry^year."""

from rglm.errors import FormulaError
from rglm.formula.syntax import Call, Chain, Literal, Node

MAX_FACTORS = 20  # the work of a pass grows with the square of their number

Group = tuple[Node, ...]  # the variables whose combinations are a factor's levels


def name_of(group: Group) -> str:
    """As fixest writes it."""
    return "^".join(f"({x.text})" if isinstance(x, Chain) else x.text for x in group)


def at_bar(right: Node) -> tuple[Node, Node | None]:
    """A right side's terms, and what follows its bar, if it has one."""
    if not (isinstance(right, Chain) and set(right.operators) == {"|"}):
        return right, None
    if len(right.args) > 2:
        raise FormulaError(
            f"{right.text} has more than one bar. Join the factors to absorb by +, as in "
            "y ~ x | firm + year. rglm has no instrumental variables."
        )
    return right.args[0], right.args[1]


def read_groups(node: Node) -> tuple[Group, ...]:
    """Each factor once, in order. As in fixest, 0 stands for none."""
    groups: dict[frozenset[str], Group] = {}

    def visit(node: Node, is_added: bool) -> None:
        match node:
            case Chain(operators=("+" | "-", *_)):
                for sign, operand in zip(("+", *node.operators), node.args):
                    visit(operand, is_added == (sign == "+"))
            case Call(function="(", args=(Chain(operators=("+" | "-", *_)) as inner,)):
                visit(inner, is_added)
            case Literal(value=0):
                pass
            case _:
                own = {x.text: x for x in _combined(node)}
                if is_added:
                    groups.setdefault(frozenset(own), tuple(own.values()))
                else:
                    groups.pop(frozenset(own), None)

    visit(node, True)
    if len(groups) > MAX_FACTORS:
        raise FormulaError(f"{len(groups)} factors follow the bar, and at most {MAX_FACTORS} may.")
    return tuple(groups.values())


def _combined(node: Node) -> list[Node]:
    match node:
        case Chain(operators=("^" | ":", *_)):
            return [x for operand in node.args for x in _combined(operand)]
        case Call(function="(", args=(inner,)):
            return _combined(inner)
        case Call(function="[", args=(factor, slope)):
            raise FormulaError(
                f"rglm absorbs intercepts, but not slopes such as {node.text}. Write "
                f"factor({factor.text}):{slope.text} before the bar."
            )
        case (
            Literal()
            | Call(function="offset" | "-")
            | Chain(operators=("*" | "/" | "|" | "||", *_))
        ):
            raise FormulaError(
                f"{node.text} cannot follow the bar, which is for factors to absorb. Join them by "
                "+, or by ^ for their combinations, as in y ~ x | firm + industry^year."
            )
    if "." in node.names():
        raise FormulaError("A dot cannot follow the bar. Name the factors to absorb.")
    return [node]
