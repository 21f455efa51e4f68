"""Variance inflation by collinearity."""

from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array, upper_triangle
from rglm.errors import GLMError, warn
from rglm.models.model import Model
from rglm.printing.grids import frame_grid
from rglm.printing.table import Table


def vif(fit: Model) -> Any:
    """Variance inflation factors. R: `car::vif`.

    If any term has several columns, the result is Fox and Monette's table of generalised factors.
    Aliased columns are left out.

    Examples:
        >>> vif(lm("mpg ~ wt + hp", mtcars)).round(3).to_dict()
        {'wt': 1.767, 'hp': 1.767}
    """
    fit._refuse_classes(
        "vif", "each class has its own variances. Use it on lm() with the same terms"
    )
    expansion = fit._recipe.expansion
    assign = expansion.assign[fit._kept]
    groups = {term.label: assign == i for i, term in enumerate(expansion.terms) if term.parts}
    groups = {name: columns for name, columns in groups.items() if columns.any()}
    if len(groups) < 2:
        raise GLMError("vif needs a model with at least two terms.")
    if not expansion.intercept:
        warn("The model has no intercept, so variance inflation factors may not be sensible.")
    factors, df = inflation(fit, groups)
    if (df == 1).all():
        return factors
    columns = {"GVIF": factors, "Df": df, "GVIF^(1/(2*Df))": factors ** (0.5 / df)}
    return Table.of(columns, rounding=frame_grid)


def inflation(fit: Model, groups: dict[str, Array]) -> tuple[pd.Series, pd.Series]:
    """The generalised factor of each group of kept columns against the others, and its size."""
    design, information = fit._design, fit._estimate.information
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
    factors = [np.exp(log_volume(centred[:, x]) + log_volume(inverse[x].T)) for x in own]
    return pd.Series(factors, list(groups)), pd.Series([x.sum() for x in own], list(groups))
