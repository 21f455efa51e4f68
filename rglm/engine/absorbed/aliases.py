"""Finds the columns that the factors explain, alone or with earlier columns."""

import numpy as np

from rglm.arrays import Array
from rglm.design.absorbed import CentredDesign, Factors
from rglm.design.basis import PLAIN, Basis
from rglm.design.design import Design
from rglm.engine.absorbed.columns import AbsorbingDesign
from rglm.engine.absorbed.solver import ROUNDING, LevelSystem
from rglm.engine.rank import from_qr

CENTRINGS = 3  # each of the later ones removes the error of the one before
SOLVER_ERROR = 1000  # times rounding error: what centring can leave of a column that is explained
BREACH = 1e-6  # of a column's size: a smaller breach of a dependency is noise


def condition(design: Design, factors: Factors) -> tuple[CentredDesign, Array, Array]:
    """Orthonormal columns within the factors, without the aliased ones.

    Also returns a random blend of the dependencies, in the slopes and in the effects. It is in
    units of what is only noise.
    """
    source, expansion, levels = design.source, design.expansion, factors.levels
    centres, norms = np.zeros((levels.count, len(expansion.assign))), []
    for _ in range(CENTRINGS):
        both = AbsorbingDesign(CentredDesign(source, expansion, PLAIN, factors, centres), factors)
        sums = both.sums(both.total(lambda block: block.cross(None)))
        system = LevelSystem(levels, sums.diagonal, sums.tables)
        norms.append(np.sqrt(sums.corner.diagonal()))
        centres = centres + system.solve(sums.border, 0 * centres, ROUNDING * norms[-1] ** 2)[0]

    centred = CentredDesign(source, expansion, PLAIN, factors, centres)
    basis = from_qr(centred, SOLVER_ERROR * norms[0], lambda y: None)
    blend = _blend(basis, norms[0] / np.sqrt(design.count))
    own = CentredDesign(source, expansion, basis, factors, basis.columns(centres))
    return own, blend, -centres @ blend


def _blend(basis: Basis, sizes: Array) -> Array:
    if basis.null is None:
        return np.zeros(len(sizes))
    tolerances = np.maximum(BREACH * np.abs(basis.null) @ sizes, 1e-100)
    return np.random.default_rng(0).uniform(1, 2, len(tolerances)) / tolerances @ basis.null
