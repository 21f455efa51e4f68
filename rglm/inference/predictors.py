"""The columns behind a model's terms: their values over the rows used, and values of one's own."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.rows import Rows
from rglm.errors import DataError, FormulaError, GLMError, listing, suggestion
from rglm.formula.columns import read_pandas
from rglm.formula.labels import clean, label
from rglm.formula.syntax import Call, Name, Node
from rglm.formula.types import ColumnType
from rglm.formula.values import DAY, Factor, Time, numeric
from rglm.models.fitted import Fitted

FACTOR_FUNCTIONS = {"factor", "as.factor", "ordered", "as.ordered", "C", "relevel", "interaction"}
MAX_VALUES = 1_000_000  # the distinct numbers that are listed for one column


class Predictor(NamedTuple):
    """One column of the data, over the rows used. A time counts as the number that models see.

    Attributes:
        values: Its levels, or its distinct numbers if they are listed or are only two.
        is_factor: Whether the model takes each value as a level.
        spread: Its standard deviation.
        bands: If each value stands for a band of numbers, their labels.
    """

    name: str
    type: ColumnType
    values: list[Any]
    is_factor: bool
    mean: float = np.nan
    spread: float = np.nan
    low: float = np.nan
    high: float = np.nan
    bands: tuple[str, ...] = ()

    def read(self, given: Any) -> list[Any]:
        """The user's values, as labels or numbers like its own."""
        items = list(given) if pd.api.types.is_list_like(given) else [given]
        if not items or any(np.ndim(x) or pd.isna(x) for x in items):
            raise DataError(f"{self.name} needs one value or more, none missing, not {given!r}.")
        if self.type.levels:
            values: list[Any] = [clean(label(x)) for x in items]
        else:
            values = self._numbers(items).tolist()
        unknown = set(values).difference(self.values) if self.is_factor else ()
        if unknown:
            first = next(label(x) for x, value in zip(items, values) if value in unknown)
            raise DataError(
                f"{self.name} has no level {first!r}; it has {listing(self.labels(self.values))}."
            )
        return values

    def _numbers(self, items: list[Any]) -> Array:
        try:
            if self.type.kind != "time" or all(isinstance(x, int | float) for x in items):
                return np.asarray_chkfinite(items, float)
            column = pd.Series([pd.Timestamp(x) if isinstance(x, str) else x for x in items])
        except (TypeError, ValueError) as error:
            kind = "dates" if self.type.kind == "time" else "finite numbers"
            raise DataError(f"{self.name} takes {kind}, not {listing(items)}.") from error
        return numeric(self.type.conform(read_pandas(column, self.name), self.name))

    def column(self, values: Any) -> Any:
        """Such values as a column of its type."""
        if self.type.levels:
            position = {level: i for i, level in enumerate(self.type.levels)}
            return Factor(np.array([position[x] for x in values]), self.type.levels, self.type.kind)
        numbers = np.asarray(values, float)
        return self.type.time(numbers) if self.type.kind == "time" else numbers

    def shown(self, values: Any) -> Any:
        """Such values for a table: levels as a categorical, and times as times."""
        if self.bands:
            return pd.Categorical.from_codes(list(map(self.values.index, values)), self.bands)
        column = self.column(values)
        if isinstance(column, Time):
            return as_times(column)
        if not self.is_factor:
            return column
        labels = list(map(label, values))
        return pd.Categorical(labels, list(dict.fromkeys(labels)))

    def labels(self, values: Any) -> list[str]:
        """Such values as text."""
        return list(map(label, self.shown(values)))

    @property
    def unit(self) -> str:
        """For a time, a sentence on what counts as 1."""
        if self.type.kind != "time":
            return ""
        seconds = float(self.column(1).seconds)
        words = {DAY: "a day", 1: "a second"}.get(seconds, f"{seconds:g} seconds")
        return f"The unit of {self.name} is {words}."

    def observed(self, rows: Rows) -> Any:
        """Its value in every row of the table."""
        assert rows.data
        return self.type.conform(rows.data.column(self.name), self.name)


def as_times(times: Time) -> Any:
    """As pandas holds them, to the millisecond."""
    durations = pd.to_timedelta(np.round(1000 * times.seconds), "ms")
    if times.is_duration:
        return durations
    moments = pd.Timestamp(0) + durations
    return moments if times.zone is None else moments.tz_localize("UTC").tz_convert(times.zone)


def names_in(fit: Fitted, nodes: Iterable[Node]) -> list[str]:
    """The columns of the data that some expressions use."""
    return list(dict.fromkeys(name for node in nodes for name in fit.recipe.memory.columns(node)))


def term_names(fit: Fitted) -> list[str]:
    """The columns of the data that the model's terms use, other than random effects."""
    return names_in(fit, (fit.recipe.formula.variables[i] for i in fit.recipe.fixed.used))


def all_names(fit: Fitted) -> list[str]:
    """Those, and the columns of any offset in the formula."""
    return list(dict.fromkeys(term_names(fit) + names_in(fit, fit.recipe.formula.offsets)))


def listed(names: Any) -> list[Any]:
    """A list from None, one name, or any collection of names."""
    if names is None:
        return []
    return list(names) if pd.api.types.is_list_like(names) else [names]


def known(name: Any, names: Collection[str]) -> str:
    """Return the name of a predictor, or refuse it."""
    if not isinstance(name, str) or name not in names:
        raise FormulaError(
            f"{name!r} is not among the predictors, {listing(names)}.{suggestion(name, names)}"
        )
    return name


class _Summary(NamedTuple):
    distinct: Any  # a set of labels, or sorted numbers
    most: int = 0  # how many of those numbers are kept
    weight: float = 0.0
    mean: float = 0.0
    squares: float = 0.0  # about the mean
    low: float = np.inf
    high: float = -np.inf

    @classmethod
    def of(cls, x: Array, weights: Array | None, most: int) -> _Summary:
        if np.isnan(x.sum()):  # as in is.na(x), a term can be defined where its column is not
            weights, x = None if weights is None else weights[~np.isnan(x)], x[~np.isnan(x)]
        distinct = np.unique(x[:100])
        if not len(x):
            return cls(distinct, most)
        if len(distinct) < most:
            distinct = np.sort(pd.unique(x)[:most])
        mean = float(np.average(x, weights=weights))
        gaps, weight = x - mean, len(x) if weights is None else weights.sum()
        squares = float(gaps @ (gaps if weights is None else weights * gaps))
        return cls(distinct, most, weight, mean, squares, x.min(), x.max())

    def merge(self, other: _Summary) -> _Summary:
        if isinstance(self.distinct, set):
            return _Summary(self.distinct | other.distinct)
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / (weight or 1)
        return _Summary(
            np.union1d(self.distinct, other.distinct)[: self.most],
            self.most,
            weight,
            self.mean + share * gap,
            self.squares + other.squares + self.weight * share * gap**2,
            min(self.low, other.low),
            max(self.high, other.high),
        )


def describe(
    fit: Fitted, names: list[str], in_full: Collection[str] = (), weighted: bool = False
) -> dict[str, Predictor]:
    """Summarise columns in one pass, listing the distinct numbers of those `in_full`."""
    types, nodes = fit.recipe.memory.types, fit.recipe.formula.variables
    # In year + (1 | year), the number is still a number.
    fixed, in_terms = fit.recipe.fixed.used, term_names(fit)
    formula, in_any = fit.recipe.formula, fit.recipe.expansion.used
    only_random = formula.groups.union(formula.random_slopes, in_any) - set(fixed)
    factors = {
        name
        for i, root in enumerate(nodes)
        for name in _made_factors(root)
        if not (i in only_random and name in in_terms)
    }
    in_full = factors.union(in_full)

    def of_column(rows: Rows, name: str) -> _Summary:
        assert rows.data
        value = types[name].conform(rows.data.column(name), name)
        if isinstance(value, Factor):
            return _Summary(value.occurring(rows.used))
        x = rows.take(numeric(value))
        if x.ndim > 1:
            raise FormulaError(f"{name} is a matrix. Make each of its columns a variable.")
        weights = rows.take(rows.weights) if weighted else None
        return _Summary.of(x, weights, MAX_VALUES + 1 if name in in_full else 3)

    summaries = fit.design.source.reduce(
        lambda rows: [of_column(rows, name) for name in names],
        lambda a, b: list(map(_Summary.merge, a, b)),
    )
    predictors = {}
    for name, (distinct, _, weight, mean, squares, low, high) in zip(names, summaries):
        if levels := types[name].levels:
            own = (
                v.levels for v, node in zip(fit.recipe.variables, nodes) if node.names() == [name]
            )
            order = next((x for x in own if set(x) == distinct), levels)  # relevel() changes it
            predictors[name] = Predictor(
                name, types[name], [x for x in order if x in distinct], True
            )
            continue
        if len(distinct) > MAX_VALUES:
            raise GLMError(f"{name} has over {MAX_VALUES:,} values. Choose some with at=.")
        values = distinct.tolist() if name in in_full or len(distinct) == 2 else []
        spread = np.sqrt(squares / (weight - 1 if weight > 1 else weight))
        predictors[name] = Predictor(
            name, types[name], values, name in factors, mean, spread, low, high
        )
    return predictors


def _made_factors(root: Node) -> list[str]:
    calls = (x for x in root.walk() if isinstance(x, Call) and x.function in FACTOR_FUNCTIONS)
    return [arg.name for call in calls for arg in call.args if isinstance(arg, Name)]
