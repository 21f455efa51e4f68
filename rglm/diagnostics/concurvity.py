"""How much of each smooth the other terms could stand in for."""

from collections.abc import Iterator
from typing import Literal, overload

import numpy as np
import pandas as pd
from scipy import linalg

from rglm.arrays import Array
from rglm.diagnostics.curves import Curve, curves_of
from rglm.diagnostics.findings import Finding
from rglm.inference.predictors import names_in
from rglm.models.fitted import Fitted
from rglm.printing.table import Frame

MEASURES = ["worst", "observed", "estimate"]
DEPENDENT = 1e-6  # a singular value of columns of length 1: the root of X′X's rounding is less
MAX_CONCURVITY = 0.9  # which is a variance inflation of 10
LEAST_SPARE_ROWS = 10  # beyond the other terms' rank: with fewer, they explain anything by chance


@overload
def concurvity(fit: Fitted, full: Literal[True] = True) -> pd.DataFrame: ...
@overload
def concurvity(fit: Fitted, full: Literal[False]) -> dict[str, pd.DataFrame]: ...
def concurvity(fit: Fitted, full: bool = True) -> pd.DataFrame | dict[str, pd.DataFrame]:
    """The share of each smooth that other terms can reproduce, from 0 to 1. R: `mgcv::concurvity`.

    It is a share of a sum of squares over the rows, with no weights and no penalty. "worst" is the
    largest for any function in the smooth's basis, "observed" is that of the fitted function, and
    "estimate" is that of all the basis functions together. The last depends on how they are
    scaled, so it differs from mgcv's for a thin-plate basis, and for "ps" in a tensor product.

    As in mgcv, `para` is only the first parametric column, which is usually the intercept.

    Args:
        fit: A gam.
        full: Whether to set each term against all the others. If not, the result has a table for
            each measure, with the share of each column's term that the row's can reproduce.

    Examples:
        >>> fit = gam("log(Ozone) ~ Solar.R + s(Temp) + s(log(Wind), bs = 'cr')", airquality)
        >>> concurvity(fit).loc["worst"].round(2).to_dict()
        {'para': 0.84, 's(Temp)': 0.48, 's(log(Wind))': 0.45}
    """
    curves = curves_of(fit, "concurvity", "For other terms, see vif(fit).")
    root = _root(fit)
    terms = [(x.label, x.smooth.columns, _as_in_mgcv(x), x.beta) for x in curves]
    if fit.parameters.are_parametric[0]:
        terms.insert(0, ("para", slice(0, 1), np.eye(1), np.ones(1)))
    labels = [label for label, *_ in terms]
    if full:
        shares = [
            _shares(root[:, own], _span(np.delete(root, own, axis=1)), *rest)
            for _, own, *rest in terms
        ]
        return Frame(np.transpose(shares), MEASURES, labels)
    spans = [_span(root[:, own]) for _, own, *_ in terms]
    pairs = np.array([[_shares(root[:, own], x, *rest) for _, own, *rest in terms] for x in spans])
    return {name: Frame(pairs[..., i], labels, labels) for i, name in enumerate(MEASURES)}


def _root(fit: Fitted) -> Array:
    """R, such that R′R = X′X, with zeros for aliased columns. It stands in for X's many rows."""
    fit.require_rows()
    gram = fit.design.gram(lambda block: None)  # in the engine's coordinates, which lose no digits
    sizes = np.sqrt(gram.diagonal()).clip(1e-150)
    values, vectors = linalg.eigh(gram / sizes / sizes[:, None])
    root = (vectors * np.sqrt(values.clip(0))).T * np.sqrt(gram.diagonal())
    to_engine = fit.design.basis.coordinates(np.eye(len(gram)))
    return np.nan_to_num(fit.parameters.padded(root @ to_engine.T))


def _span(columns: Array) -> Array:
    """Orthonormal columns that span the same."""
    sizes = np.linalg.norm(columns, axis=0)
    vectors, values, _ = np.linalg.svd(columns / sizes.clip(1e-150), full_matrices=False)
    return vectors[:, values > DEPENDENT]


def _as_in_mgcv(curve: Curve) -> Array:
    """The combinations of a smooth's columns that are orthonormal in its margins' functions."""
    if curve.term.is_random:
        return np.eye(len(curve.beta))
    return np.linalg.inv(np.linalg.qr(curve.basis["mixing"], "r"))


@np.errstate(invalid="ignore")  # a function that is zero has no share
def _shares(own: Array, others: Array, functions: Array, beta: Array) -> list[float]:
    def share(values: Array) -> float:
        return np.sum((others.T @ values) ** 2) / np.sum(values**2)

    cosines = np.linalg.svd(others.T @ _span(own), compute_uv=False)
    return [cosines.max(initial=0) ** 2, share(own @ beta), share(own @ functions)]


def concurvity_finding(fit: Fitted) -> Finding | None:
    """For `check`: the fitted smooth that terms in other variables reproduce best."""
    shares = list(_beyond_chance(fit))
    if not shares:
        return None
    share, label = max(shares)
    figure = (
        f"terms in other variables can reproduce {share:.0%} of {label} beyond chance, the most of "
        f"any smooth (limit {MAX_CONCURVITY:.0%})"
    )
    advice = (
        "The data then say little of which term has the effect. See concurvity(fit, full=False), "
        "and drop or combine predictors that say the same."
    )
    return Finding("concurvity", share > MAX_CONCURVITY, figure, advice)


def _beyond_chance(fit: Fitted) -> Iterator[tuple[float, str]]:
    """Random effects, and terms in a smooth's own variables, overlap with it by design."""
    root, expansion, nodes = _root(fit), fit.recipe.expansion, fit.recipe.formula.variables
    names = [set(names_in(fit, (nodes[x.variable] for x in t.parts))) for t in expansion.terms]
    for curve in curves_of(fit, "check"):
        own = set(names_in(fit, curve.term.covariates))
        by = set(names_in(fit, filter(None, [curve.term.by])))
        rivals = [
            i
            for i, term in enumerate(expansion.terms)
            if not (term.is_random or names[i] & own or names[i] <= by)
        ]
        values = root[:, curve.smooth.columns] @ curve.beta
        if curve.term.is_random or not rivals or not values.any():
            continue
        others = _span(root[:, np.isin(expansion.assign, [*expansion.intercepts, *rivals])])
        if (spare := fit.design.count - others.shape[1]) >= LEAST_SPARE_ROWS:
            left = 1 - np.sum((others.T @ values) ** 2) / (values @ values)
            yield max(0.0, float(1 - left * fit.design.count / spare)), curve.label
