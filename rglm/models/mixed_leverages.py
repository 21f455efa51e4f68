"""A linear mixed model's leverages: how far each fitted value follows its own response.

With the variances held, and A = ΛH⁻¹Λ′, a row's is w(z′Az + x̃′Vx̃/σ²). There x̃ is what the random
effects leave of its columns, x − X′WZAz (Demidenko and Stukel, 2005).
"""

import numpy as np
from scipy import linalg

from rglm.arrays import Array
from rglm.design.rows import Rows
from rglm.engine.mixed.rows import MixedDesign, Part
from rglm.engine.mixed.structure import congruent
from rglm.models.fitted import Fitted


def mixed_leverages(fit: Fitted) -> Array:
    """For each row of the whole table, with zero in those that the fit did not use."""
    fit.require_rows(in_memory=True)
    rows = fit.design.source
    assert fit.mixed and isinstance(rows, Rows)
    mixed = MixedDesign(fit.design, fit.mixed.groupings)
    structure = mixed.structure
    root = linalg.block_diag(*map(np.linalg.solve, mixed.whitenings, fit.mixed.roots)) / fit.sigma
    # Directions of β in which V/σ² is the identity. One at a time, they take no n × p matrix.
    directions = np.linalg.inv(fit.estimate.information.root).T if fit.rank else ()

    def of_part(part: Part) -> Array:
        weights = part.block.prior
        factored = structure.factor(root, part.cross(weights))
        total = part.quadratic(congruent(root.T, factored.inverse_by_cell()))
        for direction in directions:
            column = part.block.times(direction)
            sums = structure.rotated(root.T, structure.collect(part.transposed(weights * column)))
            effects = structure.rotated(root, factored.solve(sums))
            total += (column - part.times(structure.spread(effects))) ** 2
        return weights * total

    leverages = np.zeros(len(rows.y))
    leverages[slice(None) if rows.used is None else rows.used] = mixed.seen(lambda x: x).total(
        of_part
    )
    return leverages
