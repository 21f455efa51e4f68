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


def test_maketables_has_the_fits_covariance_its_intervals_and_a_true_rmse():
    fits = [lm("real ~ x", DATA), glm("spread ~ x", DATA, "poisson", vcov="~ g")]
    table = maketables.ETable(
        fits, coef_fmt="b:.4f (se:.4f) [ci95l:.4f, ci95u:.4f]", model_stats=["rmse", "se_type"]
    )
    for fit, (_, column) in zip(fits, table.df.items()):
        low, high = fit.confint().loc["x"]
        cells = " ".join(column)
        assert f"({fit.vcov().loc['x', 'x'] ** 0.5:.4f}) [{low:.4f}, {high:.4f}]" in cells
        assert f"{(fit.residuals('response') ** 2).mean() ** 0.5:.3f}" in cells
    assert "clustering by g" in cells
