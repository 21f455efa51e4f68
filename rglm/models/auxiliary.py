"""A small regression on arrays that a verb has at hand, such as a fit's own predictions."""

from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.design.rows import Rows
from rglm.engine.estimate import estimate
from rglm.engine.stopping import Control
from rglm.errors import GLMError
from rglm.families import Binomial, Distribution
from rglm.formula.expansion import INTERCEPT, Expansion, Part, Term, Variable
from rglm.models.covariance import ModelBased
from rglm.models.parameters import Parameters
from rglm.models.sandwich import heteroskedastic, sandwich


class Regression(NamedTuple):
    """The intercept and slopes, and their covariance. All are NaN if there is no finite maximum."""

    coefficients: Array
    covariance: Array


def regress(
    family: Distribution, y: Array, weights: Array, offset: Array | None, columns: Array
) -> Regression:
    """On an intercept and some columns, of shape (d, n).

    A model of proportions becomes the logistic one. Any other has robust errors.
    """
    suffixes = tuple(map(str, range(len(columns))))
    terms = [Term(INTERCEPT, ()), *[Term("x", (Part(0, suffixes, None),))] * bool(suffixes)]
    expansion = Expansion((Variable("x", suffixes=suffixes),), tuple(terms))
    design = Design(Rows(None, len(y), (columns,), y, weights, offset), expansion)
    is_binary, size = family.weights_are_counts, 1 + len(columns)
    failed = Regression(np.full(size, np.nan), np.full((size, size), np.nan))
    if not (np.isfinite(columns).all() and (offset is None or np.isfinite(offset).all())):
        return failed
    try:
        found = estimate(design, Binomial() if is_binary else family, Control(like_r=False))
    except GLMError:
        return failed
    if not found.converged:
        return failed
    if is_binary:
        matrix = ModelBased(found.information, 1.0, df=np.inf).matrix
    else:
        matrix = sandwich(found, heteroskedastic(found, "HC0"), np.inf, "HC0").matrix
    parameters = Parameters(found.design, [])
    return Regression(parameters.from_engine(found.beta), parameters.matrix_from_engine(matrix))
