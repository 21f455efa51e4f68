"""Copies from the caller's variables what a formula mentions, and nothing else."""

from collections.abc import Callable, Mapping, Sequence, Set
from datetime import date, timedelta
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from rglm.errors import FormulaError, GLMError
from rglm.formula.binding import constant
from rglm.formula.columns import true_copy
from rglm.formula.data import Data
from rglm.formula.registry import look_up
from rglm.formula.syntax import EMPTY, Call, Name, Node
from rglm.formula.values import entries
from rglm.formula.vectors import named_positions

Namespaces = Sequence[Mapping[str, Any]]

# R's functions of a fitted model, as its methods here.
FIT_METHODS = {"resid": "residuals", "fitted.values": "fitted", "cooks.distance": "cooks_distance"}
FIT_METHODS |= {
    name: name
    for name in (*FIT_METHODS.values(), "predict", "coef", "hatvalues", "rstandard", "rstudent")
}
# R's members of one. Those residuals are the working ones.
FIT_MEMBERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["residuals", "resid", "res"], lambda fit: fit.residuals("working")),
    **dict.fromkeys(["fitted.values", "fitted", "fit"], lambda fit: fit.fitted()),
    **dict.fromkeys(["coefficients", "coef"], lambda fit: fit.coef()),
    "linear.predictors": lambda fit: fit.linear_predictors,
}


def capture(roots: Sequence[Node], data: Data, namespaces: Namespaces) -> dict[str, Any]:
    """What the data lacks, by name. A part of a table or of a fit goes by its expression's text."""
    search = _Search(data, namespaces)
    for root in roots:
        search.visit(root)
    return search.found


class _Search:
    def __init__(self, data: Data, namespaces: Namespaces) -> None:
        self.data, self.namespaces = data, namespaces
        self.found: dict[str, Any] = {}

    def find(self, name: str, suits: Callable[[Any], bool]) -> Any:
        return next((x[name] for x in self.namespaces if name in x and suits(x[name])), None)

    def visit(self, node: Node) -> None:
        value = self.outside(node)
        if value is not None:
            self.found[node.name if isinstance(node, Name) else node.text] = true_copy(value)
            return
        if isinstance(node, Call):
            known = look_up(node.function)
            if (not known or known.replaceable) and (own := self.find(node.function, callable)):
                self.found[node.function] = own
        for child in node.children:
            self.visit(child)

    def outside(self, node: Node) -> Any:
        """The value of one of the caller's variables, or of a part of one; otherwise None."""
        if isinstance(node, Name):
            if node.name in self.data:
                return None
            value = self.find(node.name, _is_value)
            return (
                self.member(*node.name.split("$", 1))
                if value is None and "$" in node.name
                else value
            )
        if not (
            isinstance(node, Call) and node.args and node.function in ("[", "nrow", *FIT_METHODS)
        ):
            return None
        if (earlier := self.find(node.text, _is_value)) is not None:
            return earlier
        try:
            if node.function == "nrow":
                table = self.find(node.args[0].text, _is_table)
                return None if table is None else len(table[_names(table)[0]])
            return self.picked(node) if node.function == "[" else self.of_fit(node)
        except GLMError:
            raise
        except (TypeError, ValueError) as error:
            raise FormulaError(f"Cannot compute {node.text}: {error}.") from error

    def member(self, owner: str, name: str) -> Any:
        """As in d$x or fit$residuals."""
        if name in FIT_MEMBERS and (fit := self.find(owner, _is_fit)):
            return self.padded(FIT_MEMBERS[name](fit), fit)
        table = self.find(owner, _is_table)
        return table[name] if table is not None and name in _names(table) else None

    def of_fit(self, node: Call) -> Any:
        """As in residuals(fit, type = "pearson")."""
        first = node.args[0]
        fit = self.find(first.name, _is_fit) if isinstance(first, Name) else None
        if fit is None:
            return None
        given = list(zip(node.keywords[1:], map(self.argument, node.args[1:])))
        positional = [value for key, value in given if key is None]
        named = {key: value for key, value in given if key}
        return self.padded(getattr(fit, FIT_METHODS[node.function])(*positional, **named), fit)

    def argument(self, node: Node) -> Any:
        table = self.find(node.name, _is_table) if isinstance(node, Name) else None
        return self.constant(node) if table is None else table

    def padded(self, result: Any, fit: Any) -> Any:
        """A fit to this same table has no value in the rows that it left out."""
        index = self.data.index
        if not (isinstance(result, pd.Series) and index.equals(fit.data.index)):
            return result
        for name in fit.recipe.request.response.names():
            if name in self.data.keys and name in fit.data.keys:
                then, now = (entries(table.column(name)) for table in (fit.data, self.data))
                if _same(np.sort(then), np.sort(now)) and not _same(then, now):
                    raise FormulaError(
                        "The formula uses a fit whose rows were in another order, though they had "
                        "the same labels. Fit both to the same table."
                    )
        is_per_row = index.is_unique and result.index.is_unique and result.index.isin(index).all()
        return result.reindex(index) if is_per_row else result

    def picked(self, node: Call) -> Any:
        """Columns of a table, as in d[["x"]] or d[, 2:3]. Other indexing is left to evaluation."""
        owner, *indices = node.args
        if not isinstance(owner, Name) or owner.name in self.data or not indices:
            return None
        table, index = self.find(owner.name, _is_table), indices[-1]
        by_row = any(name in self.data for name in index.names())
        if table is None or by_row or index is EMPTY or indices[:-1] not in ([], [EMPTY]):
            return None
        names = _names(table)
        chosen = [names[j] for j in named_positions(self.constant(index), tuple(map(str, names)))]
        if len(chosen) == 1:
            return table[chosen[0]]
        return pd.DataFrame({name: table[name] for name in chosen})

    def constant(self, node: Node) -> Any:
        return constant(node, capture([node], Data({}), self.namespaces))


def _same(a: Any, b: Any) -> bool:
    return np.array_equal(a.astype(float), b.astype(float), equal_nan=True)


def _is_value(value: Any) -> bool:
    plain = str | int | float | list | tuple | range | Set | dict | date | timedelta
    return isinstance(value, plain) or (hasattr(value, "__array__") and not callable(value))


def _is_fit(value: Any) -> bool:
    return hasattr(type(value), "fitted_values")


def _is_table(value: Any) -> bool:
    return isinstance(value, dict) or nw.dependencies.is_into_dataframe(value)


def _names(table: Any) -> list[Any]:
    return list(table) if isinstance(table, dict | pd.DataFrame) else nw.from_native(table).columns
