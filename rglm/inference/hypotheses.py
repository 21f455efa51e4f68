"""Tests and estimates for expressions in the coefficients."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import GLMError, listing, suggestion
from rglm.formula.data import Data
from rglm.formula.scope import CONSTANTS, Memory, Scope
from rglm.formula.syntax import Node, parse, wrap
from rglm.formula.values import numeric
from rglm.inference.satterthwaite import BY_SATTERTHWAITE, error_df
from rglm.inference.wald import finite_combination, wald_statistic
from rglm.models.estimand import interval_labels
from rglm.models.fitted import Fitted
from rglm.models.tails import chi_square, chosen_test, f_test
from rglm.models.vcov_argument import VcovArgument
from rglm.printing.grids import estimate_grid
from rglm.printing.table import Table

STEP = 1e-4  # standard errors, for a central difference: its error is near the square of that
LEAST_ERROR = 1e-8  # of an estimate, so that a step is not lost in its rounding


def linear_hypothesis(
    fit: Fitted,
    hypotheses: str | Sequence[str],
    vcov: VcovArgument = None,
    test: Literal["Chisq", "F"] | None = None,
) -> Table:
    """A Wald test of linear equations in the coefficients. R: `car::linearHypothesis`.

    An expression with no `=` is set to zero. `test` is "Chisq", or "F" (the default for `lm`).
    For an `lmer`, F has Satterthwaite's degrees of freedom, as from `lmerTest::contest`.

    Examples:
        >>> table = linear_hypothesis(lm("mpg ~ wt + qsec + drat", mtcars), ["wt = qsec"])
        >>> round(float(table["F"].iloc[1]), 3)
        60.434
    """
    name = chosen_test(test, fit.style.hypothesis_test, ("Chisq", "F"))
    equations = [hypotheses] if isinstance(hypotheses, str) else list(hypotheses)
    if not equations or not all(isinstance(x, str) for x in equations):
        raise GLMError('hypotheses must be equations as text, such as ["a = b"].')
    rows = np.array([_linear(fit, equation) for equation in equations])
    weights, targets, df = rows[:, :-1], rows[:, -1], len(rows)
    if np.linalg.matrix_rank(weights / np.abs(weights).max(axis=1, keepdims=True)) < df:
        raise GLMError("The hypotheses are not independent: one follows from the others.")
    estimand, covariance = finite_combination(fit, weights, "The hypothesis"), fit.covariance(vcov)
    statistic = wald_statistic(replace(estimand, value=estimand.value - targets), covariance)

    columns = fit.style.hypothesis_columns(fit, df, None if covariance.label else statistic)
    value: Any
    value, p = statistic, chi_square(statistic, df)
    if name == "F":
        left = error_df(fit, weights, covariance)
        value, p = f_test(statistic, df, 1, left)
        columns = {"Res.Df": [left + df, left]} | columns
    columns |= {name: [np.nan, float(value)], f"Pr(>{name})": [np.nan, float(p)]}
    lines = ["", "Linear hypothesis test:", *(_equation(fit, row) for row in rows), ""]
    lines += ["Model 1: restricted model", "Model 2: " + "\n".join(wrap(fit.formula)), ""]
    lines += ["Note: Coefficient covariance matrix supplied.", ""] if covariance.label else []
    footer = BY_SATTERTHWAITE if fit.mixed and name == "F" else ""
    return Table.of(columns, ["1", "2"], "\n".join(lines), footer)


def delta_method(
    fit: Fitted, expression: str, vcov: VcovArgument = None, level: float = 0.95
) -> Table:
    """A function of the coefficients, with its error and interval. R: `car::deltaMethod`.

    Examples:
        >>> fit = glm("cbind(Menarche, Total - Menarche) ~ Age", menarche, Binomial("probit"))
        >>> delta_method(fit, "-(Intercept)/Age")
                          Estimate        SE     2.5 % 97.5 %
        -(Intercept)/Age 13.018993  0.038552 12.943432 13.095
    """
    node, used = _read(fit, expression)
    estimates = fit.parameters.from_engine(fit.estimate.beta)[used]
    errors = fit.coefficient_estimand().wald(fit.covariance("model")).error[used]
    steps = STEP * np.fmax(np.nan_to_num(errors, nan=1), LEAST_ERROR * np.abs(estimates))
    shifts = np.hstack([np.zeros((len(used), 1)), np.diag(steps), -np.diag(steps)])
    values = _evaluate(node, used, estimates[:, None] + shifts)
    gradient = np.zeros((1, len(fit.parameters.names)))
    gradient[0, used] = np.subtract(*values[1:].reshape(2, -1)) / (2 * steps)
    estimand = replace(finite_combination(fit, gradient, expression), value=values[:1])
    wald = estimand.wald(fit.covariance(vcov))._replace(df=math.inf)  # as in car
    ends = interval_labels(level)
    columns = dict(
        zip(["Estimate", "SE", *ends], [wald.estimate, wald.error, *wald.interval(level)])
    )
    return Table.of(columns, [expression], rounding=estimate_grid)


def _read(fit: Fitted, text: str) -> tuple[Node, list[int]]:
    """An expression with each coefficient's name, however odd, replaced by its position."""
    position = {name: j for j, name in enumerate(fit.parameters.names)}
    if not position:
        raise GLMError("The fit has no coefficients.")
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
                f"There is no coefficient {name!r}.{suggestion(name, fit.parameters.names)} "
                f"The fit has {listing(fit.parameters.names)}."
            )
    used = [int(name[1:]) for name in node.names() if name[0] == "#"]
    if not used or not np.isin(used, fit.parameters.kept).all():
        aliased = listing(fit.parameters.names[np.setdiff1d(used, fit.parameters.kept).astype(int)])
        raise GLMError(
            f"{aliased} is aliased, so it has no estimate." if used else "Name a coefficient."
        )
    return node, used


def _evaluate(node: Node, used: list[int], values: Array) -> Array:
    """The expression at each column of coefficients."""
    memory = Memory(constants={f"#{j}": row for j, row in zip(used, values)})
    return numeric(Scope(Data(pd.DataFrame()), memory).evaluate(node))


def _linear(fit: Fitted, equation: str) -> Array:
    """An equation as its weight for each coefficient, then its right-hand side."""
    node, used = _read(fit, equation)
    trial = np.arange(len(used)) + 2.5
    values = _evaluate(node, used, np.column_stack([np.eye(len(used)), 0 * trial, trial]))
    row = np.zeros(len(fit.parameters.names) + 1)
    with np.errstate(invalid="ignore"):
        row[used], row[-1] = values[:-2] - values[-2], 0.0 - values[-2]
        linear = row[used].any() and np.isclose(row[used] @ trial - row[-1], values[-1])
    if not linear:
        raise GLMError(
            f"{equation!r} is not a linear equation in the coefficients. See delta_method()."
        )
    return row


def _equation(fit: Fitted, row: Array) -> str:
    terms = [
        ("- " if weight < 0 else "+ ") + ("" if abs(weight) == 1 else f"{abs(weight):.12g} ") + name
        for name, weight in zip(fit.parameters.names, row)
        if weight
    ]
    return f"{' '.join(terms).removeprefix('+ ')} = {row[-1]:.12g}"
