"""Each term's part of the linear predictor: `predict(type="terms")`."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.basis import Basis
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.rows import Source
from rglm.formula.expansion import Term
from rglm.models.covariance import Covariance
from rglm.models.estimand import OfCoefficients, Wald
from rglm.models.fitted import Fitted

COLUMNS = ["fit", "se_fit", "lwr", "upr"]


def predict_terms(
    fit: Fitted, rows: Source, covariance: Covariance | None, level: float
) -> pd.DataFrame:
    """As in R, each column is centred at its training mean if there is an intercept."""
    expansion, parameters = fit.recipe.expansion, fit.parameters
    design = Design(rows, expansion, Basis(fit.design.basis.aliased))
    numbers = [i for i, term in enumerate(expansion.terms) if term.parts]
    masks = parameters.terms[parameters.kept] == np.array(numbers, int)[:, None]
    betas = masks * parameters.from_engine(fit.estimate.beta)[parameters.kept]
    centre = fit.measures.column_means[parameters.kept] * expansion.intercept
    labels = [expansion.terms[i].label for i in numbers]

    def values(block: Block) -> Array:
        return block.times(betas) - (betas @ centre)[:, None]

    if covariance is None:
        return design.per_row(values, labels)
    variances = [
        _variance(fit, covariance, expansion.terms[i], mask, centre)
        for i, mask in zip(numbers, masks)
    ]

    def of_block(block: Block) -> Array:
        parts = values(block)
        errors = covariance.errors(np.reshape([of(block) for of in variances], parts.shape))
        return np.vstack(list(Wald(parts, errors, covariance.df).mapped_back(level)))

    return design.per_row(of_block, pd.MultiIndex.from_product([COLUMNS, labels]))


def _variance(
    fit: Fitted, covariance: Covariance, term: Term, mask: Array, centre: Array
) -> Callable[[Block], Array]:
    """(x − c)′V(x − c) in each row, over the kept columns of one term."""
    parameters, columns = fit.parameters, np.flatnonzero(mask)

    def gradients(weights: Array) -> Array:
        full = np.zeros((len(weights), len(parameters.names)))
        full[:, parameters.kept] = weights
        return parameters.gradients(full)

    coding = term.parts[0].coding if len(term.parts) == 1 else None
    if coding and coding.indicated is not None:
        # A row has at most one indicator, so x′Vx is linear in x and needs only V's diagonal.
        own = OfCoefficients(parameters)
        at_centre = gradients((centre * mask)[None])
        pull = parameters.from_engine(covariance.times(at_centre.T)[:, 0])
        slopes = (own.variances(covariance) - 2 * pull)[parameters.kept] * mask
        constant = covariance.variances(at_centre)[0]
        return lambda block: block.times(slopes) + constant

    selection = np.equal.outer(columns, np.arange(len(mask))).astype(float)
    among = covariance.of(gradients(selection))

    def quadratic(block: Block) -> Array:
        x = block.times(selection) - centre[columns, None]
        return np.einsum("ij,ij->j", among @ x, x)

    return quadratic
