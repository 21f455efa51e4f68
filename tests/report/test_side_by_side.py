"""Several fits in one table, through maketables."""

import maketables
from helpers import simulated

from rglm import glm, lm

DATA = simulated(300)


def test_maketables_sets_models_side_by_side():
    fits = [lm("real ~ x", DATA), glm("count ~ x + a", DATA, "poisson")]
    table = maketables.ETable(fits)
    cells = " ".join(table.df.astype(str).to_numpy().ravel())
    assert all(f"{fit.coefficients['x']:.3f}" in cells for fit in fits) and "300" in cells
    assert {"real", "count"} <= set(table.df.columns.get_level_values(0))
