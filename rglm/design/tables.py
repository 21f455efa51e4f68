"""Finds dense columns that are stored side by side, as pandas often stores floats.

One call then copies them all into a block. With a call for each, threads keep taking turns.
"""

from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.layout import Layout
from rglm.design.rows import Rows


class Table(NamedTuple):
    """Neighbouring rows of one matrix, which are neighbouring dense columns.

    Attributes:
        matrix: It has a column for each row of the data.
        row: The first of them in the matrix.
        place: The first of them among the dense columns.
        width: Their number.
    """

    matrix: Array
    row: int
    place: int
    width: int = 1

    @property
    def values(self) -> Array:
        return self.matrix[self.row : self.row + self.width]

    @property
    def places(self) -> slice:
        return slice(self.place, self.place + self.width)

    def is_followed_by(self, other: Table) -> bool:
        following = self.row + self.width, self.place + self.width
        return other.matrix is self.matrix and (other.row, other.place) == following


def tables_of(rows: Rows, layout: Layout) -> list[Table]:
    """Those that these rows have."""
    tables: list[Table] = []
    for place, pieces in enumerate(layout.dense):
        if len(pieces) != 1 or pieces[0].coding:
            continue
        column = pieces[0].of(rows.values[pieces[0].variable])
        if (row := _row_in_base(column)) is None:
            continue
        tables.append(Table(np.asarray(column.base), row, place))
        if len(tables) > 1 and tables[-2].is_followed_by(tables[-1]):
            tables[-2:] = [tables[-2]._replace(width=tables[-2].width + 1)]
    return tables


def _row_in_base(column: Array) -> int | None:
    """Which row of a matrix of floats this is, if it is a view of one."""
    base = column.base
    if type(base) is not np.ndarray or base.shape[1:] != column.shape:
        return None
    if not all(x.dtype == float and x.flags.c_contiguous for x in (base, column)):
        return None
    row, rest = divmod(column.ctypes.data - base.ctypes.data, column.nbytes)
    return None if rest else row
