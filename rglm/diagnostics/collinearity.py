"""Variance inflation by collinearity."""

from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array, upper_triangle
from rglm.design.layout import Bordered
from rglm.errors import GLMError, warn
from rglm.models.fitted import Fitted
from rglm.printing.grids import frame_grid
from rglm.printing.table import Table


def vif(fit: Fitted) -> Any:
    """Variance inflation factors. R: `car::vif`.

    If any term has several columns, the result is Fox and Monette's table of generalised factors.
    Aliased columns are left out. A mixed model's are from the covariance of its fixed effects,
    and those beside absorbed factors are of the columns centred within them.

    Examples:
        >>> vif(lm("mpg ~ wt + hp", mtcars)).round(3).to_dict()
        {'wt': 1.767, 'hp': 1.767}
    """
    if fit.recipe.expansion.smooths:
        raise GLMError(
            "vif is not defined for smooths, whose penalties hide how far their columns overlap. "
            "Use concurvity(fit), or vif on glm() with the parametric terms."
        )
    if not fit.has_one_predictor:
        raise GLMError(
            f"vif is not defined for this {fit.family.name} fit: a row has several linear "
            "predictors or residuals. Use it on lm() with the same fixed terms."
        )
    expansion = fit.recipe.expansion
    assign = expansion.assign[fit.parameters.kept]
    groups = {term.label: assign == i for i, term in enumerate(expansion.terms) if term.parts}
    groups = {name: columns for name, columns in groups.items() if columns.any()}
    if len(groups) < 2:
        raise GLMError("vif needs a model with at least two terms.")
    if not expansion.has_constant:
        warn("The model has no intercept, so variance inflation factors may not be sensible.")
    factors, df = inflation(fit, groups)
    if (df == 1).all():
        return factors
    columns = {"GVIF": factors, "Df": df, "GVIF^(1/(2*Df))": factors ** (0.5 / df)}
    return Table.of(columns, rounding=frame_grid)


def inflation(fit: Fitted, groups: dict[str, Array]) -> tuple[pd.Series, pd.Series]:
    """The generalised factor of each group of kept columns against the others, and its size."""
    if isinstance(fit.estimate.information.stored, Bordered):
        factors = [_from_determinants(fit, columns, groups) for columns in groups.values()]
    else:
        factors = _from_square_root(fit, groups)
    sizes = [columns.sum() for columns in groups.values()]
    return pd.Series(factors, list(groups)), pd.Series(sizes, list(groups))


def _from_determinants(fit: Fitted, own: Array, groups: dict[str, Array]) -> float:
    """Fox and Monette's (1992) ratio, which beside a large factor needs no p × p matrix."""
    constant = np.arange(fit.rank) < fit.design.expansion.intercept
    included = np.any(list(groups.values()), axis=0)

    def log_determinant(columns: Array) -> float:
        return fit.estimate.information.select(np.flatnonzero(constant | columns)).log_determinant

    parts = log_determinant(own) + log_determinant(included & ~own)
    return np.exp(parts - log_determinant(included) - log_determinant(constant))


def _from_square_root(fit: Fitted, groups: dict[str, Array]) -> list[float]:
    design, information = fit.design, fit.estimate.information
    # Work from a square root of the information, whose condition is the root of its own.
    root = np.linalg.cholesky(information.matrix).T if information.definite else information.root
    root = root @ design.basis.coordinates(np.eye(design.width)).T
    intercept = int(design.expansion.intercept)
    included = np.any(list(groups.values()), axis=0)
    centred = upper_triangle(root[:, np.r_[:intercept, np.flatnonzero(included)]])[
        intercept:, intercept:
    ]
    inverse = np.linalg.inv(centred)

    def log_volume(vectors: Array) -> float:
        single = vectors.shape[1] == 1
        sides = np.linalg.norm(vectors) if single else upper_triangle(vectors).diagonal()
        return 2 * np.log(np.abs(sides)).sum()

    own = [columns[included] for columns in groups.values()]
    return [np.exp(log_volume(centred[:, x]) + log_volume(inverse[x].T)) for x in own]
