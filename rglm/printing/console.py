"""Cells of text laid out as on R's console, which wraps wide tables into panels."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

WIDTH = 80


@dataclass(frozen=True)
class Grid:
    """A table whose numbers are already text: row labels, headers, and a list per column."""

    labels: Sequence[str]
    headers: Sequence[str]
    columns: Sequence[Sequence[str]]

    def select(self, rows: Iterable[int]) -> Grid:
        """Some of the rows."""
        columns = [[column[i] for i in rows] for column in [self.labels, *self.columns]]
        return Grid(columns[0], self.headers, columns[1:])

    def __str__(self) -> str:
        margin = max(map(width, self.labels), default=0)
        start = [pad(label, margin, left=True) for label in ["", *self.labels]]
        panels, used = [list(start)], margin
        for header, column in zip(self.headers, self.columns):
            cells = [header, *column]
            size = max(map(width, cells)) + 1
            if used + size >= WIDTH and used > margin:
                panels.append(list(start))
                used = margin
            panels[-1] = [line + pad(cell, size) for line, cell in zip(panels[-1], cells)]
            used += size
        return "\n".join(line for panel in panels for line in panel)


@dataclass(frozen=True)
class Vector:
    """Names above their values, all in cells of one width."""

    names: Sequence[str]
    cells: Sequence[str]
    gap: int = 1

    def grid(self) -> Grid:
        return Grid([""], self.names, [[cell] for cell in self.cells])

    def __str__(self) -> str:
        size = max(map(width, [*self.names, *self.cells]))
        per_line = max(1, WIDTH // (size + self.gap))
        return "\n".join(
            "".join(pad(cell, size) + " " * self.gap for cell in row[start : start + per_line])
            for start in range(0, len(self.names), per_line)
            for row in (self.names, self.cells)
        )


def width(text: str) -> int:
    """The columns that text takes on a terminal."""
    if text.isascii():
        return len(text)
    visible = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)


def pad(text: str, size: int, left: bool = False) -> str:
    """Fill with spaces to a width, aligning right unless `left`."""
    fill = " " * (size - width(text))
    return text + fill if left else fill + text
