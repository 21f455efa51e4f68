"""How a factor's levels become columns."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from formulaic.transforms import ContrastsRegistry
from scipy import sparse

from rglm.arrays import Array
from rglm.errors import DataError, choice
from rglm.formula.registry import function
from rglm.formula.syntax import CONTRASTS
from rglm.formula.values import Matrix

MAX_ORDERED_LEVELS = 95  # as in R: higher polynomials cannot be computed accurately


class Contrast(NamedTuple):
    """A choice of coding, before the levels are known."""

    name: str  # one of CONTRASTS, "matrix", or "indicators" for a column per level
    base: str | None = None
    columns: int = 0  # how many to keep; 0 for all
    matrix: tuple[tuple[float, ...], ...] = ()
    suffixes: tuple[str, ...] = ()

    def reference(self, levels: tuple[str, ...]) -> int:
        """The position of the level that the others are compared with."""
        if self.base in levels:
            return levels.index(self.base)
        zeros = [i for i, row in enumerate(self.matrix) if not any(row)]
        return len(levels) - 1 if self.name == "SAS" else zeros[0] if zeros else 0


@dataclass(frozen=True, eq=False)
class Coding:
    """A levels × columns matrix. One of indicators is stored as the level of each column."""

    suffixes: tuple[str, ...]
    levels: int
    indicated: Array | None = None
    dense: Array | None = None

    def column(self, j: int, codes: Array) -> Array:
        """Column j for rows with these codes."""
        if self.indicated is not None:
            return codes == int(self.indicated[j])
        assert self.dense is not None
        return self.dense[:, j].take(codes)

    def matrix(self) -> Any:
        """The whole matrix, sparse."""
        if self.indicated is None:
            return sparse.csr_array(self.dense)
        width = len(self.indicated)
        entries = np.ones(width), (self.indicated, np.arange(width))
        return sparse.csr_array(entries, shape=(self.levels, width))


def as_contrast(given: Any) -> Contrast:
    """A contrast from R's name for it, or from a matrix with a row per level."""
    if isinstance(given, Contrast):
        return given
    if isinstance(given, str):
        names = [f"contr.{name}" for name in CONTRASTS]
        return Contrast(choice("A contrast", "contr." + given.removeprefix("contr."), names)[6:])
    names = getattr(given, "names", getattr(given, "columns", ()))
    try:
        values = given.values.T if isinstance(given, Matrix) else np.array(given, float)
        values = np.asarray_chkfinite(values).reshape(len(values), -1)
    except (TypeError, ValueError) as error:
        raise DataError(f"A contrast is a name or a matrix of numbers, not {given!r}.") from error
    suffixes = tuple(map(str, names if len(names) else range(1, values.shape[1] + 1)))
    return Contrast("matrix", matrix=tuple(map(tuple, values.tolist())), suffixes=suffixes)


def completed(contrast: Contrast) -> Contrast:
    """Fill out a matrix with too few columns by orthogonal ones, as R's `C` does."""
    levels, given = len(contrast.matrix), len(contrast.suffixes)
    if given >= levels - 1:
        return contrast
    basis = np.linalg.qr(np.c_[np.ones(levels), contrast.matrix], "complete").Q
    return as_contrast(np.c_[contrast.matrix, basis[:, given + 1 :]])


@lru_cache(maxsize=256)
def coding(variable: str, levels: tuple[str, ...], contrast: Contrast) -> Coding:
    """The coding of a variable's levels under a contrast."""
    count, keep = len(levels), slice(contrast.columns or None)
    if contrast.name in ("indicators", "treatment", "SAS"):
        base = -1 if contrast.name == "indicators" else contrast.reference(levels)
        indicated = np.flatnonzero(np.arange(count) != base)[keep]
        return Coding(tuple(levels[i] for i in indicated), count, indicated=indicated)
    if contrast.name == "matrix":
        if len(contrast.matrix) != count:
            raise DataError(
                f"The contrast matrix for {variable} has {len(contrast.matrix)} rows, "
                f"but the factor has {count} levels in the rows used."
            )
        return Coding(contrast.suffixes[keep], count, dense=np.array(contrast.matrix)[:, keep])
    suffixes = [str(j) for j in range(1, count)]
    if contrast.name == "poly":
        if count > MAX_ORDERED_LEVELS:
            raise DataError(
                f"{variable} has {count} ordered levels, too many for polynomial contrasts. "
                f"Write factor({variable}, ordered = FALSE)."
            )
        suffixes = [".L", ".Q", ".C", *(f"^{j}" for j in range(4, count))][: count - 1]
    matrix = getattr(ContrastsRegistry, contrast.name)().get_coding_matrix(list(range(count)))
    return Coding(tuple(suffixes[keep]), count, dense=np.asarray(matrix, float)[:, keep])


def _register(name: str) -> None:
    @function(f"contr.{name}")
    def matrix(n: float, base: float = 1) -> Matrix:
        if not 2 <= n <= 1000:
            raise ValueError("n must be from 2 to 1,000")
        numbers = tuple(str(i + 1) for i in range(int(n)))
        made = coding("", numbers, Contrast(name, str(int(base)) if name == "treatment" else None))
        return Matrix(made.matrix().toarray().T, made.suffixes)


for _name in CONTRASTS:
    _register(_name)
