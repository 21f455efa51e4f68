"""Brings a model that was saved in format 1 up to date."""

import re
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import GLMError
from rglm.formula.columns import moment
from rglm.formula.dates import ORDERS, looks_like_date
from rglm.formula.reading import read_formula
from rglm.formula.registry import look_up
from rglm.formula.syntax import Call, Chain, Literal, Node, parse
from rglm.models.fitted import Fitted


def from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    """The keys that format 2 added, as far as the file's text tells them."""
    formula = read_formula(saved["formula"])
    roots = [*formula.variables, *map(parse, saved["offsets"])]
    calls = [node for root in roots for node in root.walk() if isinstance(node, Call)]
    dates = {node.text: (ORDERS,) for node in calls if node.function.endswith("as.Date")}
    return saved | {
        "weights": _weights(saved["call"]["text"]),
        "columns": {name: kind | {"verbatim": True} for name, kind in saved["columns"].items()},
        "constants": saved["constants"] | _moments(saved, roots),
        "learned": dates | saved["learned"],
        "mixed": {},
        "covariance": None,
    }


def measures_of_format_1(fit: Fitted) -> dict[str, Any]:
    """The measures that format 2 added, from the information matrix in place of the rows."""
    values = fit.parameters.from_engine(fit.estimate.beta)
    infinite = fit.parameters.names.isin(fit.infinite)
    return {
        "column_spreads": None if fit.design.basis.null is None else _column_spreads(fit),
        "heading": np.where(infinite, values, 0),
        "drift": _drift(fit, infinite),
        "empty_levels": (),
    }


def _weights(call: str) -> str | None:
    """The weights as the printed call has them, if they can be computed for new rows."""
    match = re.search(r"\bdata = \w+,\s+weights = (.*)", call, re.DOTALL)
    if not match:
        return None
    for end in re.finditer("[,)]", match[1]):
        try:
            node = parse(match[1][: end.start()])
        except GLMError:
            continue
        functions = [look_up(x.function) for x in node.walk() if isinstance(x, Call)]
        if all(known and not known.takes_context for known in functions):  # nothing was learned
            return node.text
        break
    return "`(weights)`"


def _moments(saved: dict[str, Any], roots: list[Node]) -> dict[str, Any]:
    """Text that is compared with times, as it was read then: 01/06/2021 had the month first."""
    found = {}
    for node in (x for root in roots for x in root.walk() if isinstance(x, Chain)):
        kinds = [saved["columns"].get(name, {}).get("kind") for name in node.names()]
        for text in (x for x in node.args if isinstance(x, Literal) and "time" in kinds):
            if isinstance(text.value, str) and looks_like_date(text.value):
                found[text.text] = moment(pd.Timestamp(text.value))
    return found


def _column_spreads(fit: Fitted) -> Array:
    design, information = fit.design, fit.estimate.information
    squares = information.diagonal[: design.width]
    if design.basis.whitening is not None:
        undo = np.linalg.inv(design.basis.whitening)
        squares = np.diag(undo.T @ information.matrix[: design.width, : design.width] @ undo)
    spreads = np.zeros(len(design.expansion.assign))
    weight = squares[0] if design.expansion.intercept else design.count
    spreads[design.basis.kept(len(spreads))] = np.sqrt(squares / weight)
    return spreads


def _drift(fit: Fitted, infinite: Array) -> Array:
    """The covariance is huge along the separating directions, and so picks them out.

    A row times this is about its standard error if that is huge, and otherwise far below 1.
    """
    if not infinite.any():
        return np.zeros(len(infinite))
    covariance = fit.parameters.matrix_from_engine(fit.estimate.information.inverse)
    covariance = covariance[np.ix_(infinite, infinite)]
    drift = np.zeros(len(infinite))
    weights = np.random.default_rng(0).uniform(1, 2, len(covariance))
    drift[infinite] = covariance @ (weights / np.sqrt(covariance.diagonal()))
    return drift
