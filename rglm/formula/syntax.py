"""Reads R expressions into trees that carry R's own spelling of them. Nothing here runs code."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NoReturn

from rglm.errors import FormulaError
from rglm.formula.labels import LONG
from rglm.printing.numbers import format_number

MAX_NESTING = 100
MAX_DEPTH = 220  # operators deepen the tree too; this keeps every walk of it within the stack

TOKEN = re.compile(
    r"""\s*(?:\#[^\n]*\s*)*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)L?
      | (?P<name>(?:[^\W\d]|\.)[\w.]*(?:::[\w.]+)?(?:\$[\w.]+)?)
      | `(?P<quoted>(?:[^`\\]|\\.)+)`
      | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<symbol>%[^%\s]*%|\*\*|[<>=!]=|&&|\|\||[-+*/^:<>!&|~=,()\[\]])
      | (?P<end>\Z) | (?P<stray>.))""",
    re.VERBOSE | re.DOTALL,
)
LEVELS = ["~", "| ||", "& &&", "!", "== != < > <= >=", "+ -", "* /", "%", ":", "sign", "^"]
PRECEDENCE = {op: rank for rank, level in enumerate(LEVELS, 1) for op in level.split()}
UNSPACED = {"/", "^", ":", "%%", "%/%"}
KEYWORDS = {"TRUE": True, "FALSE": False, "NULL": None, "NA": float("nan"), "Inf": float("inf")}
PYTHON_KEYWORDS = {"True": "TRUE", "False": "FALSE", "None": "NULL"}
RESERVED = {*KEYWORDS, *PYTHON_KEYWORDS, "if", "else", "for", "in", "while", "repeat", "function"}
RESERVED |= {"next", "break", "NaN"}
CONTRASTS = ("treatment", "sum", "helmert", "poly", "SAS")
HINTS = {
    "and": " Write & for 'and'.",
    "or": " Write | for 'or'.",
    "in": " Write x %in% c(...).",
    "=": " To compare, write ==.",
    ":": " For all rows or columns, leave the place empty, as in X[, 1].",
}


@dataclass(frozen=True, eq=False)
class Node:
    """An expression. `text` is R's spelling of it, and identifies it."""

    text: str

    @property
    def children(self) -> tuple[Node, ...]:
        return getattr(self, "args", ())

    def walk(self) -> Iterator[Node]:
        """This node and all below it, in reading order."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)

    def names(self) -> list[str]:
        """The variables that the expression mentions."""
        return list(dict.fromkeys(node.name for node in self.walk() if isinstance(node, Name)))

    def __reduce__(self) -> tuple[Any, ...]:
        return parse, (self.text,)


@dataclass(frozen=True, eq=False)
class Name(Node):
    name: str


@dataclass(frozen=True, eq=False)
class Literal(Node):
    value: Any


@dataclass(frozen=True, eq=False)
class Call(Node):
    """A function call. A bracket, a sign or `!` is a call of that symbol."""

    function: str
    args: tuple[Node, ...]
    keywords: tuple[str | None, ...]


@dataclass(frozen=True, eq=False)
class Chain(Node):
    """Operands joined left to right by operators of one precedence: flat, however long."""

    operators: tuple[str, ...]
    args: tuple[Node, ...]


EMPTY = Literal("", None)  # an argument left out, as the rows are in X[, 1]


def quote(name: str) -> str:
    """A name as R writes it: in backticks unless it is syntactic."""
    if re.fullmatch(r"(?:[^\W\d_]|\.(?!\d))[\w.]*", name) and name not in RESERVED:
        return name
    return "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


@lru_cache(maxsize=512)
def parse(text: str) -> Node:
    """Read one R expression."""
    reader = _Reader(text)
    node = reader.expression()
    reader.expect("")
    return node


def wrap(text: str, cutoff: int = 60) -> list[str]:
    """Break long code where R does: at the first comma or operator past the cutoff."""
    pieces = re.findall(
        r'(?:`[^`]*`|"[^"]*"|.)+?(?:, | [-+*&|~] | [<>=!]= | [<>] | %in% |$)', text, re.S
    )
    lines = [""]
    for piece in pieces:
        if len(lines[-1]) > cutoff:
            lines.append("    ")
        lines[-1] += piece
    return lines


class _Reader:
    """Precedence climbing over R's operators."""

    def __init__(self, source: str) -> None:
        self.source, self.at, self.nesting, self.depth = source, 0, 0, 0
        self.tokens = [
            (kind, match[kind].replace("**", "^") if kind == "symbol" else match[kind], start)
            for match in TOKEN.finditer(source)
            for kind in [str(match.lastgroup)]
            for start in [match.start(kind)]
        ]

    @property
    def symbol(self) -> str | None:
        kind, text, _ = self.tokens[self.at]
        return text if kind in ("symbol", "end") else None

    def fail(self, problem: str | None = None) -> NoReturn:
        kind, text, position = self.tokens[self.at]
        if problem is None:
            problem = "it ends too soon." if kind == "end" else f"unexpected {text!r}."
            if kind in ("name", "number") and text not in HINTS:
                problem += " Put a name that holds spaces or symbols in `backticks`."
        start = max(0, position - 60)
        shown = re.sub(r"\s", " ", self.source[start : position + 30])
        pointer = " " * (position - start) + "^"
        raise FormulaError(
            f"Cannot read the formula: {problem}{HINTS.get(text, '')}\n{shown}\n{pointer}"
        )

    def expect(self, symbol: str) -> None:
        if self.symbol != symbol:
            self.fail()
        self.at += 1

    def precedence(self) -> int:
        symbol = self.symbol or ""
        return 0 if symbol == "!" else PRECEDENCE.get("%" if symbol[:1] == "%" else symbol, 0)

    def expression(self, above: int = 0) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH or self.nesting > MAX_NESTING:
            self.fail(f"it is nested more than {MAX_NESTING} deep.")
        node = self.operand()
        while (level := self.precedence()) > above:
            operators, operands, text = [], [node], [node.text]
            while self.precedence() == level:
                operators.append(operator := str(self.symbol))
                self.at += 1
                operands.append(self.expression(level - (operator == "^")))
                text += [operator if operator in UNSPACED else f" {operator} ", operands[-1].text]
            node = Chain("".join(text), tuple(operators), tuple(operands))
        self.depth -= 1
        return node

    def operand(self) -> Node:
        node, depth = self.unindexed(), self.depth
        while self.symbol == "[":
            self.at += 1
            if (depth := depth + 1) > MAX_DEPTH:
                self.fail(f"it is nested more than {MAX_NESTING} deep.")
            node = self.indexed(node)
        return node

    def indexed(self, vector: Node) -> Call:
        """`x[i]`, `x[[i]]` or `X[i, j]`, after the first bracket."""
        if self.symbol == "[":
            self.at += 1
            index = self.expression()
            self.expect("]")
            self.expect("]")
            return Call(f"{vector.text}[[{index.text}]]", "[", (vector, index), (None, None))
        args, keywords, listed = self.arguments("]")
        text = f"{vector.text}[{listed}]"
        if keywords == (None, None) and EMPTY not in args:
            # Columns first: of a caller's table, only those are copied.
            rows, columns = args
            inner = f"{vector.text}[, {columns.text}]"
            vector, args = Call(inner, "[", (vector, EMPTY, columns), (None,) * 3), (rows, EMPTY)
        return Call(text, "[", (vector, *args), (None, *keywords))

    def unindexed(self) -> Node:
        kind, text, _ = self.tokens[self.at]
        if kind in ("end", "stray") or (kind == "symbol" and text not in tuple("([+-!~")):
            self.fail()
        self.at += 1
        if kind == "number":
            value = float(text)
            if text.isdigit() and LONG <= value < math.inf:  # an identifier keeps every digit
                return Literal(text.lstrip("0"), int(text.lstrip("0")))
            shown = format_number(value, 15)
            return Literal(shown if float(shown) == value else repr(value), value)
        if kind == "string":
            string = _unescape(text[1:-1])
            return Literal('"' + re.sub(r'(["\\])', r"\\\1", string) + '"', string)
        if kind == "quoted":
            return Name(quote(_unescape(text)), _unescape(text))
        if kind == "name":
            if self.symbol == "(":
                self.at += 1
                return self.call(text, ")")
            word = PYTHON_KEYWORDS.get(text, text)
            if word in KEYWORDS:
                return Literal(word, KEYWORDS[word])
            return Name(text if "$" in text else quote(text), text)
        if text == "[":  # a Python list
            return self.call("c", "]")
        self.nesting += text == "("
        inner = self.expression({"(": 0}.get(text, PRECEDENCE["sign" if text in "+-(" else text]))
        if text != "(":
            return Call(text + inner.text, text, (inner,), (None,))
        self.expect(")")
        self.nesting -= 1
        return Call(f"({inner.text})", "(", (inner,), (None,))

    def call(self, function: str, close: str) -> Call:
        args, keywords, listed = self.arguments(close)
        if function == "C" and len(args) > 1 and args[1].text.removeprefix("contr.") in CONTRASTS:
            args = (args[0], Literal(args[1].text, args[1].text), *args[2:])  # as in C(f, sum)
        return Call(f"{function}({listed})", function, args, keywords)

    def arguments(self, close: str) -> tuple[tuple[Node, ...], tuple[str | None, ...], str]:
        """Up to a closing bracket: the arguments, their names, and R's spelling of them."""
        self.nesting += 1
        args: list[Node] = []
        keywords: list[str | None] = []
        while self.symbol != close:
            if args:
                self.expect(",")
            kind, word, _ = self.tokens[self.at]
            named = kind in ("name", "quoted") and self.tokens[self.at + 1][:2] == ("symbol", "=")
            self.at += 2 * named
            keywords.append(_unescape(word) if named else None)
            args.append(EMPTY if self.symbol in (",", close) else self.expression())
        self.at += 1
        self.nesting -= 1
        listed = (f"{quote(k)} = {a.text}" if k else a.text for k, a in zip(keywords, args))
        return tuple(args), tuple(keywords), ", ".join(listed)


def _unescape(text: str) -> str:
    """A backslash stays before a character that needs none, as in the pattern '\\d'."""
    plain = {"n": "\n", "t": "\t"} | {c: c for c in "\\'\"`"}
    return re.sub(r"\\(.)", lambda m: plain.get(m[1], m[0]), text, flags=re.S)
