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
from rglm.models.variances import random_spreads

COLUMNS = ["fit", "se_fit", "lwr", "upr"]


def predict_terms(
    fit: Fitted, rows: Source, covariance: Covariance | None, level: float
) -> pd.DataFrame:
    """As in R, each column is centred at its training mean if there is an intercept.

    As in mgcv, an additive model's are left as they are, and each curve has its own.
    """
    expansion, parameters, omissions = fit.design.expansion, fit.parameters, fit.recipe.omissions
    design = Design(rows, expansion, Basis(fit.design.basis.aliased))
    labels, numbers, columns = _shown(fit)
    masks = columns[:, parameters.kept]
    betas = masks * parameters.from_engine(fit.estimate.beta)[parameters.kept]
    centre = np.zeros(len(parameters.kept))
    if expansion.has_constant and not fit.smoothing:
        centre = fit.measures.column_means[parameters.kept]

    def values(block: Block) -> Array:
        return block.times(betas) - (betas @ centre)[:, None]

    if covariance is None:
        return design.per_row(values, labels)
    variances = [
        _variance(fit, covariance, expansion.terms[i], mask, centre)
        for i, mask in zip(numbers, masks)
    ]
    spreads = columns * random_spreads(fit) if omissions else None

    def of_block(block: Block) -> Array:
        parts = values(block)
        own = np.reshape([of(block) for of in variances], parts.shape)
        if omissions and spreads is not None:
            own = own + omissions.variance_of_new_levels(block, spreads)
        errors = covariance.errors(own)
        return np.vstack(list(Wald(parts, errors, covariance.df).mapped_back(level)))

    return design.per_row(of_block, pd.MultiIndex.from_product([COLUMNS, labels]))


def _shown(fit: Fitted) -> tuple[list[str], list[int], Array]:
    """Each result's label, the number of its term, and which of the coefficients are its own."""
    expansion, omissions = fit.recipe.expansion, fit.recipe.omissions
    labels, numbers, masks = [], [], []
    for i, term in enumerate(expansion.terms):
        names = term.curves or (term.label,)
        for label, own in zip(names, np.split(np.flatnonzero(expansion.assign == i), len(names))):
            if term.parts and not (omissions and label in omissions.labels):
                labels.append(label)
                numbers.append(i)
                masks.append(np.bincount(own, minlength=len(expansion.assign)) > 0)
    return labels, numbers, np.array(masks, bool).reshape(len(labels), len(expansion.assign))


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
