"""The bases of smooths, against the definitions of their functions and penalties."""

import numpy as np
import pytest
from additive import curved, edges
from scipy import linalg

import rglm
from rglm.formula.smooth import bases

POINTS = np.sort(np.random.default_rng(0).uniform(3, 8, 400))
DATA = curved()


def thin_plate(points, size=8):
    centre = points.mean(axis=1)
    return bases.thin_plate(points, centre, np.ones(len(bases.powers(len(points)))), size)


ONE_VARIABLE = {
    "cr": bases.cubic(POINTS[::57], False),
    "cc": bases.cubic(POINTS[::57], True),
    "tp": thin_plate(POINTS[None]),
    "tp, few knots": thin_plate(POINTS[None, ::7]),
}


@pytest.mark.parametrize("name", ONE_VARIABLE)
def test_the_penalty_is_a_multiple_of_the_integrated_squared_curvature(name):
    basis, x = ONE_VARIABLE[name], np.linspace(POINTS[0], POINTS[-1], 8001)
    bends = np.diff(bases.evaluate(basis.functions, x[None]), 2)
    integral, penalty = bends @ bends.T, basis.root.T @ basis.root
    scaled = integral * np.trace(penalty) / np.trace(integral)
    np.testing.assert_allclose(scaled, penalty, atol=2e-3 * penalty.max())
    assert np.linalg.matrix_rank(penalty, 1e-9 * penalty.max()) == len(bends) - basis.free


@pytest.mark.parametrize("basis", [ONE_VARIABLE["cr"], ONE_VARIABLE["tp"], bases.p_spline(3, 8, 9)])
@pytest.mark.parametrize("x", [[-50, 0, 1, 2], [9, 10, 11, 60]])
def test_beyond_the_data_each_function_is_a_line(basis, x):
    slopes = np.diff(bases.evaluate(basis.functions, np.array([x], float))) / np.diff(x)
    np.testing.assert_allclose(slopes, slopes[:, :1] + 0 * slopes, atol=1e-9)


def test_a_cyclic_basis_repeats():
    period, functions = POINTS[-1] - POINTS[0], ONE_VARIABLE["cc"].functions
    values = (bases.evaluate(functions, POINTS[None] + turns * period) for turns in (0, -3))
    np.testing.assert_allclose(*values, atol=1e-12)


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_a_thin_plate_basis_spans_the_leading_eigenvectors_of_the_full_spline(dimension):
    points = np.sort(np.random.default_rng(1).uniform(0, 7, (1, 200)))
    points = np.vstack([points, np.random.default_rng(2).uniform(0, 7, (dimension - 1, 200))])
    distances = np.linalg.norm(points[:, :, None] - points[:, None], axis=0)
    full = distances**2 * np.log(distances + 1e-300) if dimension == 2 else distances**3
    values, vectors = np.linalg.eigh(full)
    leading, free = vectors[:, np.argsort(-np.abs(values))[:15]], bases.polynomials_of(points).T
    wanted = np.hstack([full @ leading @ linalg.null_space(free.T @ leading), free])
    found = bases.evaluate(thin_plate(points, 15).functions, points).T
    assert linalg.subspace_angles(wanted, found).max() < 1e-6


@pytest.mark.parametrize("dimension", [1, 2])
def test_past_the_limit_the_knots_are_a_fixed_spread_of_the_points(dimension):
    grid = np.indices([6000] if dimension == 1 else [100, 60]).reshape(dimension, -1) * 1.0
    knots = bases.chosen_knots(grid)
    assert np.unique(knots, axis=1).shape == (dimension, 2000)
    np.testing.assert_allclose(knots.mean(axis=1), grid.mean(axis=1), rtol=0.01)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("s(w)", "only 3 distinct values. Write k = 3 or less"),
        ("s(f)", r'f is a factor.*s\(f, bs = "re"\).*s\(x, by = f\)'),
        ("s(x, bs = 'gp')", "no basis 'gp'. Write bs = one of 'tp'"),
        ("s(x, z, bs = 'cr')", r"takes one variable. Write te\(\)"),
        ("s(x, k = 2)", "at least 3"),
        ("s(x, 5)", "k by name"),
        ("s(x, m = 1)", "no 'm'"),
        ("s(x):f", "cannot be in an interaction"),
        ("s(w, bs = 're')", r"s\(factor\(w\), bs"),
        ("te(x, z, k = c(4, 4, 4))", "k has 3 values, not 2"),
        ("te(x, z, v, k = 11)", "over 1,000 functions"),
        ("s(x, I(2 * x))", "follows from the others"),
        ("(x | g)", r"Write \(x \|\| g\)"),
    ],
)
def test_a_smooth_that_cannot_be_built_says_what_to_write(right, message):
    with pytest.raises(rglm.GLMError, match=message):
        rglm.gam(f"normal ~ {right}", DATA)


def test_glm_points_to_gam_unless_s_is_the_callers_own():
    with pytest.raises(rglm.GLMError, match=r"gam\(\)"):
        rglm.glm("normal ~ s(x)", DATA)

    def own():
        s = np.sqrt  # noqa: F841
        return rglm.lm("normal ~ s(x)", DATA)

    assert own().deviance == pytest.approx(rglm.lm("normal ~ sqrt(x)", DATA).deviance)


def test_knots_that_differ_only_by_rounding_leave_the_penalty_positive():
    data = DATA.assign(x=(6 * DATA.x).round() + 1e-13 * DATA.z)
    fit, means = (
        rglm.gam("normal ~ s(x, bs = 'cr')", data),
        rglm.lm("normal ~ factor(round(x))", data),
    )
    assert fit.deviance == pytest.approx(means.deviance, rel=0.05)


def test_the_totals_of_a_surface_are_the_sums_of_its_values():
    points = DATA[["x", "z"]].to_numpy().T
    functions = thin_plate(points).functions
    wanted = bases.evaluate(functions, points).sum(axis=1)
    np.testing.assert_allclose(bases.totals(functions, points), wanted, atol=1e-9)


@pytest.mark.parametrize("formula", edges()["gap_fits"])
@pytest.mark.parametrize("unit", [1, 7.1])
def test_a_thin_plate_margin_may_have_a_wide_gap(formula, unit):
    data, wanted = edges()["gap"], edges()["gap_fits"][formula]
    found = rglm.gam(formula, data | {"z": unit * np.array(data["z"])}).smoothing
    assert found.criterion == pytest.approx(wanted["criterion"], abs=1e-4)
    assert found.edf.sum() == pytest.approx(wanted["edf"], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("nb", "NegativeBinomial"), ("negbin(3)", "NegativeBinomial"), ("tw()", "Tweedie")],
)
def test_a_family_by_mgcvs_name_says_what_to_write(name, advice):
    with pytest.raises(rglm.GLMError, match=f"Write {advice}"):
        rglm.gam("count ~ s(x)", DATA, name)
