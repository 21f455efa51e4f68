"""Printed results as paragraphs and grids, rendered as text, HTML, Markdown or LaTeX."""

import html
import re
from collections.abc import Callable, Sequence

lazy from tabulate import tabulate

from rglm.printing.console import Grid, Vector

Part = str | Grid | Vector

NOTEBOOK_ROWS = 100
SHOWN_ROWS = 25  # at each end of a table that has more

LATEX = {c: "\\" + c for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line break, a bracket or a star would be read as its option
    "*": "{*}",
    "`": r"\textasciigrave{}",
    "‘": "`",
    "’": "'",
    "χ": r"$\chi$",
    "²": "$^2$",
}


class Printable:
    """A result that lists its parts once, and gets every rendering from them."""

    def _parts(self) -> Sequence[Part]:
        raise NotImplementedError

    def _parts_for_readers(self) -> Sequence[Part]:
        """The parts as they go into a page or a paper."""
        return self._parts()

    def __repr__(self) -> str:
        return "\n".join(map(str, self._parts()))

    def __str__(self) -> str:
        return repr(self)

    def _repr_html_(self) -> str:
        """A notebook shows the two ends of a long table, and `to_html` all of it."""
        return _html([short for part in self._parts_for_readers() for short in _shortened(part)])

    def to_html(self) -> str:
        """HTML that sets no colours, so that it follows the page's light or dark theme."""
        return _html(self._parts_for_readers())

    def to_markdown(self) -> str:
        """Markdown, with pipe tables."""
        return _render(self._parts_for_readers(), "pipe", escape_markdown, "  \n".join)

    def to_latex(self) -> str:
        """LaTeX that needs no package."""

        def paragraph(lines: list[str]) -> str:
            return "\\noindent " + " \\\\\n".join(lines)

        return _render(self._parts_for_readers(), "latex_raw", _escape_latex, paragraph)


def _shortened(part: Part) -> list[Part]:
    grid = part.grid() if isinstance(part, Vector) else part
    if not isinstance(grid, Grid):
        return [part]
    if isinstance(part, Vector) and len(part.names) > NOTEBOOK_ROWS:
        grid = Grid(part.names, ["Value"], [part.cells])
    if (count := len(grid.labels)) <= NOTEBOOK_ROWS:
        return [grid]

    def ends(cells: Sequence[str]) -> list[str]:
        return [*cells[:SHOWN_ROWS], "…" * any(cells), *cells[-SHOWN_ROWS:]]

    note = f"{count - 2 * SHOWN_ROWS:,} of {count:,} rows are not shown; print() shows all."
    return [Grid(ends(grid.labels), grid.headers, list(map(ends, grid.columns))), note]


def _html(parts: Sequence[Part]) -> str:
    def paragraph(lines: list[str]) -> str:
        return '<p style="white-space: pre-wrap">' + "<br>".join(lines) + "</p>"

    body = _render(parts, "unsafehtml", _escape_html, paragraph)
    # The classes stop Jupyter's MathJax from reading $...$ in a label as mathematics.
    return f'<div class="rglm tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def _escape_html(text: str) -> str:
    return html.escape(text, quote=False)


def escape_markdown(text: str) -> str:
    """Text that Markdown shows as it is, in a table's cell too."""
    return re.sub(r"([\\`*_\[\]<>|$~&#])", r"\\\1", text)


def _escape_latex(text: str) -> str:
    return text.translate(str.maketrans(LATEX))


def _alignment(header: str, cells: Sequence[str]) -> str:
    """As on the console, where labels are padded on their right, and numbers on their left."""
    is_padded = any(text.endswith(" ") for text in (header, *cells))
    has_numbers = any(re.match(r"[-< ]*(\d|Inf|NA|$)", cell) for cell in cells)
    return "right" if header and has_numbers and not is_padded else "left"


def _render(
    parts: Sequence[Part],
    style: str,
    escape: Callable[[str], str],
    paragraph: Callable[[list[str]], str],
) -> str:
    def cells(texts: Sequence[str]) -> list[str]:
        return [escape(" ".join(text.split())) for text in texts]

    pieces = []
    for part in parts:
        part = part.grid() if isinstance(part, Vector) else part
        if isinstance(part, Grid):
            labelled = any(part.labels)
            rows = list(zip(*map(cells, [part.labels] * labelled + list(part.columns))))
            headers = cells([""] * labelled + list(part.headers))
            aligned = ["left"] * labelled + list(map(_alignment, part.headers, part.columns))
            pieces.append(
                tabulate(rows, headers, style, disable_numparse=True, colalign=rows and aligned)
            )
            continue
        for block in part.split("\n\n"):
            if lines := cells([x for x in block.splitlines() if x.strip() not in ("", "---")]):
                pieces.append(paragraph(lines))
    return "\n\n".join(pieces)
