"""A smooth's columns in the form that the fit takes, and the formula function that gives them.

They sum to zero over the rows, so that the intercept is identified. Those with no penalty come
first, and every penalty is diagonal in the rest: a tensor product's too, since each of
those acts on one margin.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy import linalg

from rglm.arrays import Array
from rglm.formula.registry import Context, function
from rglm.formula.smooth.bases import Basis, Functions, evaluate, totals
from rglm.formula.values import Matrix, length, numeric
from rglm.threads import in_order, workers

CHUNK_ROWS = 2**14  # whose functions stay in the cache while they are mixed

Learned = dict[str, Any]  # the margins' functions, the matrix that mixes them, and the penalties


@function(".basis")
def basis_columns(call: Context, *arguments: Any) -> Any:
    """They are the term's text and its covariates. Until the basis is settled, it gives zeros."""
    covariates, learned = arguments[1:], call.learn(lambda _: None)
    if learned is None:
        return np.zeros(length(covariates[0]))
    x = np.array([numeric(covariate) for covariate in covariates], float)
    infinite = np.isinf(x)
    values = combined(learned["margins"], np.where(infinite, np.nan, x), learned["mixing"])
    values[:, infinite.any(axis=0) & ~np.isnan(x).any(axis=0)] = np.inf  # the frame refuses these
    return Matrix(values, ("",) * len(values))


def combined(margins: Sequence[Functions], x: Array, mixing: Array) -> Array:
    """Combinations of the products of one function from each margin, of shape (columns, n)."""
    values = np.empty((mixing.shape[1], x.shape[1]))

    def fill(rows: slice) -> None:
        values[:, rows] = mixing.T @ products(margins, x[:, rows])

    _by_chunk(fill, x.shape[1])
    return values


def summed(margins: Sequence[Functions], x: Array) -> Array:
    """The sum of each of those products over the rows."""

    def of_chunk(rows: slice) -> Array:
        if len(margins) == 1:
            return totals(margins[0], x[:, rows])
        return products(margins, x[:, rows]).sum(axis=1)

    return np.sum(_by_chunk(of_chunk, x.shape[1]), axis=0)


def _by_chunk(function: Callable[[slice], Any], rows: int) -> list[Any]:
    if rows <= CHUNK_ROWS:
        return [function(slice(None))]
    chunks = [slice(start, start + CHUNK_ROWS) for start in range(0, rows, CHUNK_ROWS)]
    return list(in_order(function, chunks, workers()))


def products(margins: Sequence[Functions], x: Array) -> Array:
    """Each product of one function from each margin. The last margin varies fastest."""
    if len(margins) == 1:
        return evaluate(margins[0], x)
    each = (evaluate(margin, own[None]) for margin, own in zip(margins, x))
    return reduce(lambda a, b: (a[:, None] * b).reshape(len(a) * len(b), -1), each)


def diagonalised(margins: Sequence[Basis], maps: Sequence[Array], means: Array | None) -> Learned:
    """The final columns.

    Args:
        margins: Their bases.
        maps: For each, the combinations of its functions that mgcv takes for coefficients. Lengths
            in those decide the constant of the REML criterion, and what ML integrates out.
        means: The mean over the rows of each of the `products`, if the columns are to be centred.
    """
    roots, vectors = [], []
    for margin, own in zip(margins, maps):
        _, sizes, turned = linalg.svd(margin.root @ own)
        values, axes = np.zeros(len(turned)), turned[::-1].T  # the penalty's eigenvalues, rising
        values[-len(sizes) :] = sizes[::-1] ** 2
        values[: margin.free - (len(own) - len(own.T))] = 0
        roots.append(values / values[-1])
        vectors.append(own @ axes)
    mixing = reduce(np.kron, vectors)
    penalties = np.array(np.meshgrid(*roots, indexing="ij")).reshape(len(margins), -1)
    is_free = ~penalties.any(axis=0)
    free, rest, penalties = mixing[:, is_free], mixing[:, ~is_free], penalties[:, ~is_free]
    if means is not None:  # the shortest free combination that has a mean of one centres the rest
        along = means @ free
        rest = rest - np.outer(free @ along / (along @ along), means @ rest)
        free = free @ linalg.null_space(along[None])
    return {
        "margins": [margin.functions for margin in margins],
        "mixing": np.hstack([free, rest]),
        "penalties": np.hstack([np.zeros((len(margins), free.shape[1])), penalties]),
    }
