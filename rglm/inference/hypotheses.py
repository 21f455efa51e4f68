"""Tests and estimates for expressions in the coefficients."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import GLMError, listing, suggestion
from rglm.formula.data import Data
from rglm.formula.scope import CONSTANTS, Memory, Scope
from rglm.formula.syntax import Node, parse, wrap
from rglm.formula.values import numeric
from rglm.inference.tests import chi_square, chosen_test, f_test
from rglm.models.covariance import covariance, standard_errors
from rglm.models.estimability import refuse_infinite
from rglm.models.model import Model
from rglm.models.wald import delta, engine_gradient, interval_labels
from rglm.printing.grids import estimate_grid
from rglm.printing.table import Table


def linear_hypothesis(
    fit: Model, hypotheses: str | Sequence[str], vcov: Any = None, test: str | None = None
) -> Table:
    """A Wald test of linear equations in the coefficients. R: `car::linearHypothesis`.

    An expression with no `=` is set to zero. `test` is "Chisq", or "F" (the default for `lm`).

    Examples:
        >>> table = linear_hypothesis(lm("mpg ~ wt + qsec + drat", mtcars), ["wt = qsec"])
        >>> round(float(table["F"].iloc[1]), 3)
        60.434
    """
    test = chosen_test(test, "F" if fit._is_lm else "Chisq", ("Chisq", "F"))
    equations = [hypotheses] if isinstance(hypotheses, str) else list(hypotheses)
    if not equations or not all(isinstance(x, str) for x in equations):
        raise GLMError('hypotheses must be equations as text, such as ["a = b"].')
    rows = np.array([_linear(fit, equation) for equation in equations])
    weights, targets, df = rows[:, :-1], rows[:, -1], len(rows)
    if np.linalg.matrix_rank(weights / np.abs(weights).max(axis=1, keepdims=True)) < df:
        raise GLMError("The hypotheses are not independent: one follows from the others.")
    refuse_infinite(fit, weights, "The hypothesis")
    gradient = engine_gradient(fit, weights)
    gap = gradient @ fit._estimate.beta - targets
    among = gradient @ covariance(fit, vcov) @ gradient.T
    if vcov is not None and np.isfinite(among).all() and not _is_definite(among):
        raise GLMError(
            "vcov gives some combination of the hypotheses a variance of zero or less, so they "
            "have no Wald test. That happens with fewer clusters than hypotheses, and with "
            "clustering in several ways."
        )
    statistic = gap @ np.linalg.solve(among, gap)

    columns: dict[str, Any] = {
        "Res.Df": [fit.df_residual + df, fit.df_residual],
        "Df": [np.nan, df],
    }
    if fit._is_lm and vcov is None:
        squares = statistic * fit.dispersion
        columns = {
            "Res.Df": columns["Res.Df"],
            "RSS": [fit.deviance + squares, fit.deviance],
        } | columns
        columns["Sum of Sq"] = [np.nan, squares]
    value, p = (
        f_test(statistic, df, 1, fit.df_residual)
        if test == "F"
        else (statistic, chi_square(statistic, df))
    )
    columns |= {test: [np.nan, float(value)], f"Pr(>{test})": [np.nan, float(p)]}
    lines = ["", "Linear hypothesis test:", *(_equation(fit, row) for row in rows), ""]
    lines += ["Model 1: restricted model", "Model 2: " + "\n".join(wrap(fit.formula)), ""]
    lines += [] if vcov is None else ["Note: Coefficient covariance matrix supplied.", ""]
    return Table.of(columns, ["1", "2"], "\n".join(lines))


def delta_method(fit: Model, expression: str, vcov: Any = None, level: float = 0.95) -> Table:
    """A function of the coefficients, with its error and interval. R: `car::deltaMethod`.

    Examples:
        >>> fit = glm("cbind(Menarche, Total - Menarche) ~ Age", menarche, Binomial("probit"))
        >>> delta_method(fit, "-(Intercept)/Age")
                          Estimate        SE     2.5 % 97.5 %
        -(Intercept)/Age 13.018993  0.038552 12.943432 13.095
    """
    node, used = _read(fit, expression)
    estimates = fit._to_coefficients(fit._estimate.beta)[used]
    errors = np.where(np.isinf(fit._limits), 1, standard_errors(fit))[used]
    steps = 1e-4 * np.fmax(errors, 1e-8 * np.abs(estimates))
    shifts = np.hstack([np.zeros((len(used), 1)), np.diag(steps), -np.diag(steps)])
    values = _evaluate(node, used, estimates[:, None] + shifts)
    gradient = np.zeros((1, len(fit._names)))
    gradient[0, used] = np.subtract(*values[1:].reshape(2, -1)) / (2 * steps)
    refuse_infinite(fit, gradient, expression)
    wald = delta(fit, values[:1], engine_gradient(fit, gradient), vcov)
    ends = interval_labels(level)
    columns = dict(
        zip(["Estimate", "SE", *ends], [wald.estimate, wald.error, *wald.interval(level)])
    )
    return Table.of(columns, [expression], rounding=estimate_grid)


def _is_definite(matrix: Array) -> bool:
    if not (matrix.diagonal() > 0).all():
        return False
    errors = np.sqrt(matrix.diagonal())
    return bool(np.linalg.eigvalsh(matrix / errors / errors[:, None])[0] > 1e-13)


def _read(fit: Model, text: str) -> tuple[Node, list[int]]:
    """An expression with each coefficient's name, however odd, replaced by its position."""
    position = {name: j for j, name in enumerate(fit._names)}
    position |= {f"`{name}`": j for name, j in position.items() if f"`{name}`" not in position}
    if "(Intercept)" in position:
        position.setdefault("Intercept", position["(Intercept)"])
    names = "|".join(map(re.escape, sorted(position, key=len, reverse=True)))
    # car reads "2 x" as 2 * x.
    pattern = rf"(?<![\w.])(\d[\d.]*\s+)?({names})(?![\w.])"
    text = re.sub(pattern, lambda m: f"{m[1] + '*' if m[1] else ''}`#{position[m[2]]}`", text)
    left, equals, right = text.replace("==", "=").partition("=")
    node = parse(f"({left}) - ({right})" if equals else text)
    for name in node.names():
        if not re.fullmatch(r"#\d+", name) and name not in CONSTANTS:
            raise GLMError(
                f"There is no coefficient {name!r}.{suggestion(name, fit._names)} "
                f"The fit has {listing(fit._names)}."
            )
    used = [int(name[1:]) for name in node.names() if name[0] == "#"]
    if not used or not np.isin(used, fit._kept).all():
        aliased = listing(fit._names[np.setdiff1d(used, fit._kept).astype(int)])
        raise GLMError(
            f"{aliased} is aliased, so it has no estimate." if used else "Name a coefficient."
        )
    return node, used


def _evaluate(node: Node, used: list[int], values: Array) -> Array:
    """The expression at each column of coefficients."""
    memory = Memory(constants={f"#{j}": row for j, row in zip(used, values)})
    return numeric(Scope(Data(pd.DataFrame()), memory).evaluate(node))


def _linear(fit: Model, equation: str) -> Array:
    """An equation as its weight for each coefficient, then its right-hand side."""
    node, used = _read(fit, equation)
    trial = np.arange(len(used)) + 2.5
    values = _evaluate(node, used, np.column_stack([np.eye(len(used)), 0 * trial, trial]))
    row = np.zeros(len(fit._names) + 1)
    with np.errstate(invalid="ignore"):
        row[used], row[-1] = values[:-2] - values[-2], 0.0 - values[-2]
        linear = row[used].any() and np.isclose(row[used] @ trial - row[-1], values[-1])
    if not linear:
        raise GLMError(
            f"{equation!r} is not a linear equation in the coefficients. See delta_method()."
        )
    return row


def _equation(fit: Model, row: Array) -> str:
    terms = [
        ("- " if weight < 0 else "+ ") + ("" if abs(weight) == 1 else f"{abs(weight):.12g} ") + name
        for name, weight in zip(fit._names, row)
        if weight
    ]
    return f"{' '.join(terms).removeprefix('+ ')} = {row[-1]:.12g}"
