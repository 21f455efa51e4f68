"""Settles each smooth's basis from the rows that the fit uses, as mgcv does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from rglm.arrays import Array, add
from rglm.errors import DataError, FormulaError, GLMError, listing, suggestion
from rglm.formula.data import Data
from rglm.formula.expansion import Variable
from rglm.formula.frame import Frame, evaluate_frame
from rglm.formula.partitions import Partitions
from rglm.formula.request import Request
from rglm.formula.scope import Memory, Scope
from rglm.formula.smooth import bases
from rglm.formula.smooth.bases import Basis, Functions
from rglm.formula.smooth.learned import Learned, diagonalised, summed
from rglm.formula.smooth.syntax import SmoothTerm
from rglm.formula.terms import Formula
from rglm.formula.values import Factor, Matrix, numeric, refuse_misread
from rglm.threads import single_threaded_blas

LEAST_SIZES = {"tp": 3, "cr": 3, "cc": 4, "ps": 4}
DEFAULT_SIZE, MARGIN_SIZE = 10, 5
THIN_PLATE_SIZES = (8, 27, 100)  # beyond the polynomials, for one, two and more variables
MAX_SIZE = 1000  # of one smooth: the work grows with its cube
MAX_VARIABLES = 4
MAX_CONDITION = 1e12  # of a matrix whose inverse is more than rounding


@single_threaded_blas()
def learn_bases(
    formula: Formula, request: Request, frame: Frame, memory: Memory, knots: Mapping[str, Any]
) -> None:
    """Put each basis in the memory, from which the formula's evaluation then takes it."""
    names = [
        x.text for term in formula.smooths or () if not term.is_random for x in term.covariates
    ]
    if unknown := [name for name in knots if name not in names]:
        raise GLMError(
            f"knots names {unknown[0]!r}, which no smooth has.{suggestion(unknown[0], names)}"
        )
    for term in formula.smooths or ():
        if term.is_random:
            _check_random(term, frame)
        else:
            _check_numeric(term, frame)
            memory.learned[term.basis.text] = [
                _Builder(term, request, frame, memory, knots).learned()
            ]


def with_penalties(
    formula: Formula, variables: tuple[Variable, ...], memory: Memory
) -> tuple[Variable, ...]:
    """The variables, where each basis has its penalties."""
    own = {x.basis.text for x in formula.smooths or () if not x.is_random}
    return tuple(
        x._replace(penalties=tuple(map(tuple, memory.learned[x.label][0]["penalties"].tolist())))
        if x.label in own
        else x
        for x in variables
    )


def _check_random(term: SmoothTerm, frame: Frame) -> None:
    if not any(isinstance(frame.values[x.text], Factor) for x in term.covariates):
        name = term.covariates[0].text
        raise DataError(
            f"In {term.source}, {name} is a number, which gives one random slope for all rows. "
            f'For an effect at each of its values, write s(factor({name}), bs = "re").'
        )


def _check_numeric(term: SmoothTerm, frame: Frame) -> None:
    for node in term.covariates:
        if isinstance(value := frame.values[node.text], Factor):
            refuse_misread(value)
            raise DataError(
                f"In {term.source}, {node.text} is a factor, and a smooth needs numbers. Write "
                f'{node.text} as a plain term, s({node.text}, bs = "re") for random effects, or '
                f"s(x, by = {node.text}) for a curve at each level."
            )
        if isinstance(value, Matrix):
            raise DataError(f"In {term.source}, {node.text} must be one column.")


@dataclass(frozen=True)
class _Builder:
    term: SmoothTerm
    request: Request
    frame: Frame
    memory: Memory
    knots: Mapping[str, Any]

    def learned(self) -> Learned:
        term, count = self.term, len(self.term.covariates)
        if count > MAX_VARIABLES:
            raise FormulaError(
                f"{term.source} has {count} variables, and may have {MAX_VARIABLES}."
            )
        is_tensor = term.function != "s"
        places = [slice(i, i + 1) for i in range(count)] if is_tensor else [slice(0, count)]
        kinds = self._option("bs", len(places), "cr" if is_tensor else "tp")
        sizes = self._sizes(kinds, places)
        margins = [self._basis(*each) for each in zip(kinds, sizes, places)]
        maps = [self._coefficients(*each) for each in zip(margins, places)]
        # A number in `by` multiplies the whole function, whose level is then identified.
        is_multiplied = term.by and not isinstance(self.frame.values[term.by.text], Factor)
        if term.function == "ti" or is_multiplied:
            return diagonalised(margins, maps, None)
        return diagonalised(margins, maps, self._means([x.functions for x in margins], slice(None)))

    # What was asked for

    def _option(self, name: str, count: int, default: Any) -> list[Any]:
        """An argument's value for each margin."""
        if name not in self.term.options:
            return [default] * count
        value = Scope(self.frame.data, self.memory).evaluate(self.term.options[name])
        values = value.labels() if isinstance(value, Factor) else np.ravel(value).tolist()
        if len(values) not in (1, count):
            raise FormulaError(
                f"In {self.term.source}, {name} has {len(values)} values, not {count}."
            )
        return list(values) * (count // len(values))

    def _sizes(self, kinds: list[str], places: list[slice]) -> list[int]:
        source, sizes = self.term.source, []
        for kind, place, given in zip(kinds, places, self._option("k", len(places), -1)):
            if kind not in LEAST_SIZES:
                raise FormulaError(
                    f"In {source}, rglm has no basis {kind!r}. Write bs = one of "
                    f'{listing(LEAST_SIZES)}, or in s() "re"; select=True does the work of a '
                    "shrinkage basis."
                )
            dimension = place.stop - place.start
            if dimension > 1 and kind != "tp":
                raise FormulaError(f'In {source}, bs = "{kind}" takes one variable. Write te().')
            least = len(bases.powers(dimension)) + 1 if kind == "tp" else LEAST_SIZES[kind]
            default = (
                least - 1 + THIN_PLATE_SIZES[min(dimension, 3) - 1]
                if kind == "tp"
                else DEFAULT_SIZE
            )
            size = given if given != -1 else default if self.term.function == "s" else MARGIN_SIZE
            if isinstance(size, str) or not (size >= least and size % 1 == 0):
                raise FormulaError(f"In {source}, k must be a whole number of at least {least}.")
            sizes.append(int(size))
        if np.prod(sizes, dtype=float) > MAX_SIZE:
            raise FormulaError(f"{source} has over {MAX_SIZE:,} functions, the limit. Lower k.")
        return sizes

    # The bases

    def _basis(self, kind: str, size: int, place: slice) -> Basis:
        points = self._over_rows(lambda x: _distinct(x[place]), _union)
        name = ", ".join(x.text for x in self.term.covariates[place])
        if points.shape[1] < size:
            least = LEAST_SIZES[kind] if len(points) == 1 else len(bases.powers(len(points))) + 1
            fewer = (
                f"Write k = {points.shape[1]} or less"
                if points.shape[1] >= least
                else "Make it a plain term"
            )
            raise DataError(
                f"{self.term.source} has k = {size} functions, but {name} has only "
                f"{points.shape[1]} distinct values. {fewer}, or use factor()."
            )
        given = self._given_knots(name, kind, size, points)
        if kind == "tp":
            if np.linalg.matrix_rank(
                np.diff(points) / np.ptp(points, axis=1).clip(1e-300)[:, None]
            ) < len(points):
                raise DataError(
                    f"In {self.term.source}, one variable is constant or follows from the others."
                )
            centre = self._mean(lambda x: x[place].sum(axis=1))
            squares = self._mean(
                lambda x: (bases.polynomials_of(x[place] - centre[:, None]) ** 2).sum(axis=1)
            )
            return bases.thin_plate(bases.chosen_knots(points), centre, np.sqrt(squares), size)
        values = np.union1d(points[0], given) if len(given) else points[0]
        if kind == "ps":
            return bases.p_spline(values[0], values[-1], size)
        even = np.interp(np.linspace(0, len(values) - 1, size), np.arange(len(values)), values)
        return bases.cubic(given if len(given) == size else even, kind == "cc")

    def _given_knots(self, name: str, kind: str, size: int, points: Array) -> Array:
        if not any(
            x.text in self.knots for x in self.term.covariates if x.text in name.split(", ")
        ):
            return np.zeros(0)
        if kind == "tp":
            raise GLMError(f'knots are for bs = "cr", "cc" or "ps", not for {self.term.source}.')
        counts = {"cr": [size], "cc": [2, size], "ps": [2]}[kind]
        given = np.unique(np.asarray(self.knots[name]))
        if (
            given.dtype.kind not in "fiu"
            or len(given) not in counts
            or not np.isfinite(given).all()
        ):
            wanted = " or ".join(map(str, counts))
            raise GLMError(
                f"For {self.term.source}, knots[{name!r}] needs {wanted} distinct numbers."
            )
        if len(given) == 2 and not given[0] <= points[0, 0] <= points[0, -1] <= given[1]:
            raise DataError(
                f"{name} runs from {points[0, 0]:g} to {points[0, -1]:g}, which is beyond the ends "
                f"that knots gives, {given[0]:g} and {given[1]:g}."
            )
        return given.astype(float)

    def _coefficients(self, basis: Basis, place: slice) -> Array:
        """The combinations of a basis's functions that mgcv takes for its coefficients."""
        combinations = self._centred(np.eye(basis.root.shape[1]), basis, place)
        if self.term.function == "s" or basis.is_cardinal:
            return combinations
        # In a product they are the values at even points, so that its penalties mean the same.
        low, high = self._over_rows(lambda x: _distinct(x[place]), _union)[0, [0, -1]]
        points = np.linspace(low, high, len(combinations.T))[None]
        values = bases.evaluate(basis.functions, points).T @ combinations
        if np.linalg.cond(values) < MAX_CONDITION:
            return combinations @ np.linalg.inv(values)
        # In a wide gap of the data, one cubic holds more of those points than it has coefficients.
        # So they cannot fix a function, and each function is only scaled to a mean square of one.
        squares = self._mean(lambda x: (bases.evaluate(basis.functions, x[place]) ** 2).sum(axis=1))
        return self._centred(np.diag(squares**-0.5), basis, place)

    def _centred(self, combinations: Array, basis: Basis, place: slice) -> Array:
        """In ti each margin is centred, which leaves their interaction."""
        if self.term.function != "ti":
            return combinations
        means = self._means([basis.functions], place) @ combinations
        return combinations @ linalg.null_space(means[None])

    # Sums over the rows

    def _means(self, margins: list[Functions], place: slice) -> Array:
        return self._mean(lambda x: summed(margins, x[place]))

    def _mean(self, total: Callable[[Array], Array]) -> Array:
        return np.divide(*self._over_rows(lambda x: (total(x), x.shape[1]), add))

    def _over_rows[T](self, summarise: Callable[[Array], T], merge: Callable[[T, T], T]) -> T:
        """A summary of the covariates in the rows used, which it gets in the shape (d, n)."""
        names, request, memory = [x.text for x in self.term.covariates], self.request, self.memory

        def of_frame(frame: Frame) -> T:
            x = np.array([numeric(frame.values[name]) for name in names], float)
            return summarise(x if frame.rows is None else x[:, frame.rows])

        def of_part(part: Data) -> T:
            return of_frame(evaluate_frame(request, part, memory))

        if isinstance(data := self.frame.data, Partitions):
            return data.reduce(of_part, merge, request.names)
        return of_frame(self.frame)


def _distinct(x: Array) -> Array:
    return np.unique(x)[None] if len(x) == 1 else np.unique(x, axis=1)


def _union(a: Array, b: Array) -> Array:
    return _distinct(np.hstack([a, b]))
