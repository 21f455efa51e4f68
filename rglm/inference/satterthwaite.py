"""F tests of a linear mixed model's terms, with Satterthwaite's degrees of freedom."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import linalg, special

from rglm.arrays import Array
from rglm.design.basis import PLAIN
from rglm.errors import GLMError
from rglm.formula.expansion import Expansion, Term
from rglm.inference.recoding import recoding, with_contrast
from rglm.inference.wald import estimable_part, finite_combination
from rglm.models.covariance import Covariance
from rglm.models.estimand import Estimand
from rglm.models.fitted import Fitted
from rglm.models.model import DEPENDS
from rglm.printing.table import Table

BY_SATTERTHWAITE = "The denominator's degrees of freedom are Satterthwaite's."
COLUMNS = ["Sum Sq", "Mean Sq", "NumDF", "DenDF", "F value", "Pr(>F)"]


def denominator_df(estimand: Estimand, covariance: Covariance) -> float:
    """That of the F test that all its values are zero (Fai and Cornelius, 1996).

    F is a mean of squares of independent t statistics. This gives it the mean that theirs imply.
    """
    assert isinstance(estimand.jacobian, np.ndarray)
    independent = np.linalg.eigh(covariance.of(estimand.jacobian))[1].T @ estimand.jacobian
    each = np.asarray(covariance.degrees(lambda other: other.variances(independent)))
    if each.min() <= 2:  # which have no mean
        return float(min(each.mean(), 2))
    return float(2 + len(each) / np.sum(1 / (each - 2)))


def error_df(fit: Fitted, weights: Array, covariance: Covariance) -> float:
    """The denominator's degrees of freedom in any fit's Wald F test of some combinations."""
    if not fit.mixed:
        return fit.df_residual
    if not covariance.has_own_degrees:
        raise GLMError(
            "Among mixed models, only an lmer with its own errors has degrees of freedom for an F "
            'test. Use test="Chisq".'
        )
    return denominator_df(fit.combination(weights), covariance) if len(weights) else np.nan


def f_table(fit: Fitted, terms: Sequence[int], kind: int, heading: str) -> Table:
    """lmerTest's table for some terms, by their numbers, with tests of type I, II or III."""
    covariance, rows = fit.covariance(), list[list[Any]]()
    for weights in _hypotheses(fit, terms, kind):
        if not (count := len(weights)):
            rows.append([np.nan, np.nan, 0, np.nan, np.nan, np.nan])
            continue
        estimand = finite_combination(fit, weights, "The test")
        assert isinstance(estimand.jacobian, np.ndarray)
        value = estimand.value @ np.linalg.solve(covariance.of(estimand.jacobian), estimand.value)
        squares, df = value * fit.dispersion, denominator_df(estimand, covariance)
        p = special.fdtrc(count, df, value / count)
        rows.append([squares, squares / count, count, df, value / count, p])
    labels = [fit.recipe.expansion.terms[i].label for i in terms]
    columns = dict(zip(COLUMNS, np.reshape(rows, (-1, len(COLUMNS))).T))
    return Table.of(columns, labels, heading, "\n".join(_notes(fit, terms, kind)))


def _hypotheses(fit: Fitted, tested: Sequence[int], kind: int) -> list[Array]:
    """Each as that of least squares would be, in a form that does not depend on the contrasts.

    The denominator depends a little on which rows state a hypothesis. As in SAS, they are those
    that give each of the term's own treatment contrasts a weight of one. In a sequential test, each
    is adjusted only for those before it.
    """
    expansion, everything = fit.recipe.expansion, range(len(fit.recipe.variables))
    treated = with_contrast(fit, "treatment", everything)
    back = recoding(treated, expansion)
    if kind == 3:
        summing = with_contrast(fit, "sum", everything)
        change = recoding(expansion, summing)
        spans = [
            estimable_part(fit, change[np.flatnonzero(summing.assign == i)].toarray())
            for i in tested
        ]
    else:
        root = _root_of_gram(fit)
        spans = [_adjusted(root, expansion, i, _before(expansion, i, kind)) for i in tested]
    hypotheses = []
    for span, i in zip(spans, tested):
        is_contained = any(_contains(x, expansion.terms[i]) for x in expansion.terms)
        own = (back.T @ span.T).T[:, treated.assign == i]
        hypotheses.append(_restated(span, own, kind == 1 or (kind == 2 and is_contained)))
    return hypotheses


def _restated(span: Array, own: Array, is_sequential: bool) -> Array:
    """Rows whose weights on the term's `own` columns are the identity, or a unit triangle."""
    if not len(span):
        return span
    columns = list(range(own.shape[1]))
    if len(own) < len(columns):  # some are aliased
        sizes = np.linalg.norm(own, axis=0)
        scaled = own / np.where(sizes > DEPENDS * sizes.max(), sizes, np.inf)
        ranks = [np.linalg.matrix_rank(scaled[:, : j + 1], DEPENDS) for j in columns]
        columns = np.flatnonzero(np.diff(ranks, prepend=0)).tolist()
    square = own[:, columns]
    if np.linalg.matrix_rank(square) < len(span):
        return span
    if not is_sequential:
        return np.linalg.solve(square, span)
    turn, triangle = np.linalg.qr(square)
    return turn.T @ span / triangle.diagonal()[:, None]


def _before(expansion: Expansion, term: int, kind: int) -> list[int]:
    """The terms for which a test adjusts: earlier ones, or all that do not contain its term."""
    own = expansion.terms[term]
    if kind == 1:
        return list(range(term))
    return [i for i, x in enumerate(expansion.terms) if i != term and not _contains(x, own)]


def _contains(outer: Term, inner: Term) -> bool:
    """As in SAS and lmerTest, it must add only factors: f:x contains x, but not f."""
    added = set(_numbers(outer)) - set(_numbers(inner))
    return inner.key < outer.key and not added


def _numbers(term: Term) -> list[int]:
    return [part.variable for part in term.parts if not part.coding]


def _notes(fit: Fitted, tested: Sequence[int], kind: int) -> Iterator[str]:
    terms = fit.recipe.expansion.terms
    if fit.rank < len(fit.parameters.names):
        yield "With aliased columns or empty cells, only what the data can tell is tested."
    at_zero = [
        terms[i].label
        for i in tested
        if any(terms[i].key < x.key and not _contains(x, terms[i]) for x in terms)
    ]
    if at_zero and kind == 2:  # which anova of any other fit would not do
        yield f"Tested where the numbers that they interact with are zero: {', '.join(at_zero)}."


def _root_of_gram(fit: Fitted) -> Array:
    """A matrix with the columns of X, aliased ones too, and the same products X′X."""
    root = linalg.cholesky(fit.design.gram(lambda block: None))
    basis, width = fit.design.basis, len(fit.parameters.names)
    if basis is PLAIN:
        return root
    return root @ basis.coordinates(basis.absorb(np.eye(width))).T


def _adjusted(root: Array, expansion: Expansion, term: int, before: list[int]) -> Array:
    """The hypothesis that a term's columns explain nothing once some others have."""
    sizes = np.linalg.norm(root, axis=0)
    scaled = root / np.where(sizes > 0, sizes, 1)
    others = linalg.orth(scaled[:, np.isin(expansion.assign, before)])
    own = scaled[:, expansion.assign == term]
    left, values, _ = linalg.svd(own - others @ (others.T @ own), full_matrices=False)
    return left[:, values > 1e-10].T @ root
