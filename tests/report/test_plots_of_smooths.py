"""The pictures of additive models."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import interpolate

import rglm
from rglm.report.plots import coverage, smooths
from tests.additive import air, air_fit, curved, diagnosed, fit_of

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("agg")


@pytest.fixture(autouse=True)
def closed():
    from matplotlib import pyplot

    yield
    pyplot.close("all")


@pytest.fixture
def surfaces(monkeypatch):
    """The grids that maps are drawn from."""
    from matplotlib.axes import Axes

    drawn, draw = [], Axes.contourf
    monkeypatch.setattr(Axes, "contourf", lambda *x, **k: (drawn.append(x[1:4]), draw(*x, **k)))
    return drawn


def curve_in(ax):
    """Its places, its values and its band's upper edge."""
    x, y = ax.lines[0].get_data()
    corners = pd.DataFrame(ax.collections[0].get_paths()[0].vertices)
    return x, y, corners.groupby(0)[1].max().to_numpy()


@pytest.mark.parametrize(
    ("name", "panel"),
    [("curves", 0), ("curves", 1), ("gamma", 0), ("gamma", 1), ("counts", 1), ("surface", 1)],
)
def test_curves_and_bands_are_mgcvs(name, panel):
    ax = air_fit(name).plot().axes[panel]
    expected = pd.DataFrame({k: diagnosed()[name]["panels"][panel][k] for k in ("x", "fit", "se")})
    x, y, top = curve_in(ax)
    x = np.log(x) if ax.get_xscale() == "log" else x
    expected = expected[expected.x.between(x[0] - 1e-5, x[-1] + 1e-5)]
    assert len(expected) > 6
    assert_allclose(np.interp(expected.x, x, y), expected.fit, atol=3e-3 * np.ptp(y))
    assert_allclose(np.interp(expected.x, x, top - y), expected.se, atol=5e-3 * expected.se.max())


def test_partial_residuals_and_labels():
    first, second = air_fit("curves").plot(residuals=True).axes
    points = first.collections[-1].get_offsets()
    assert_allclose(points[:, 0], air().Temp)
    assert_allclose(points[:, 1], diagnosed()["curves"]["panels"][0]["partial"], atol=1e-3)
    assert (first.get_ylabel(), second.get_ylabel()) == ("s(Temp,1.56)", "s(log(Wind),1)")
    assert second.get_xlabel() == "Wind (log scale)"


def test_each_level_has_its_own_rows_and_random_effects_a_normal_plot():
    early, _, effects = air_fit("counts").plot().axes
    assert early.get_ylabel() == "s(Wind,3.74):lateFALSE"
    assert len(early.collections[1].get_segments()) == (~air().late).sum()
    expected = np.sort(diagnosed()["counts"]["panels"][2]["fit"])
    assert_allclose(effects.collections[0].get_offsets()[:, 1], expected, atol=1e-3)


def test_a_map_is_mgcvs_and_blank_far_from_the_data(surfaces):
    air_fit("surface").plot(terms="Temp")
    ((x, y, z),), expected = surfaces, diagnosed()["surface"]["panels"][0]
    values = interpolate.RectBivariateSpline(y, x, z.data)(expected["y"], expected["x"])
    assert_allclose(values.ravel(), expected["fit"], atol=2e-3)
    across, up = (
        (x[:, None] - air().Temp.values) / np.ptp(x),
        (y[:, None] - air().Wind.values) / np.ptp(y),
    )
    distance = np.hypot(across, up[:, None]).min(axis=2)
    assert z.mask[distance > 0.115].all()
    assert not z.mask[distance < 0.085].any()


def test_three_variables_are_drawn_in_slices(surfaces):
    fit = fit_of("gaussian", "te(x, z, v, k = 3)", data := curved())
    assert "at v = 0.49" in fit.plot().axes[1].get_title()
    x, y, z = surfaces[1]
    new = pd.DataFrame({"x": x, "z": y[9], "v": (data.v.min() + data.v.max()) / 2})
    assert_allclose(z.data[9], fit.predict(new) - fit.coefficients.iloc[0], atol=1e-9)


@pytest.mark.parametrize("basis", ["tp", "cr", "cc", "ps"])
def test_a_loaded_fit_has_its_curves_but_no_data(basis, tmp_path):
    fit = fit_of("poisson", f"s(x, bs = '{basis}') + s(z, v, k = 8) + (1 | g)", curved())
    rglm.save(fit, tmp_path / "fit.json")
    loaded = rglm.load(tmp_path / "fit.json")
    figure = loaded.plot()
    assert_allclose(curve_in(figure.axes[0]), curve_in(fit.plot().axes[0]), atol=5e-3)
    assert figure.get_supxlabel() == smooths.NO_ROWS
    with pytest.raises(rglm.GLMError):
        loaded.plot(residuals=True)


def test_dask_gives_the_same_pictures_and_checks(surfaces):
    dask = pytest.importorskip("dask.dataframe")
    data, right = curved().sort_values("f"), "f + s(x, by = f, k = 5) + te(z, v, k = 3)"
    fits = [fit_of("poisson", right, x) for x in (data, dask.from_pandas(data, 3, sort=False))]
    assert_allclose(*(curve_in(x.plot(residuals=True).axes[0]) for x in fits), atol=1e-3)
    assert (surfaces[0][2].mask == surfaces[1][2].mask).all()
    assert_allclose(*(x.concurvity() for x in fits), atol=1e-3)
    assert fits[0].check().findings[2] == fits[1].check().findings[2]


def test_the_rug_is_thinned(monkeypatch):
    monkeypatch.setattr(coverage, "MAX_SHOWN", 40)
    assert 20 < len(air_fit("curves").plot().axes[0].collections[1].get_segments()) <= 40


def test_dates_are_dates_and_names_are_text():
    data = curved().rename(columns={"z": "$a^$"})
    data["day"] = pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(data.x * 700, "D")
    figure = fit_of("gaussian", "s(day) + s(`$a^$`) + ti(v, day, k = 3)", data).plot()
    figure.canvas.draw()
    assert figure.axes[0].lines[0].get_xdata().dtype.kind == "M"
    assert figure.axes[1].get_xlabel() == "$a^$"


def test_terms_are_chosen_by_label_or_variable():
    fit = air_fit("counts")
    for terms, count in [("s(Wind):lateTRUE", 1), ("s(Wind)", 2), (["Wind", "s(day)"], 3)]:
        assert len(fit.plot(terms=terms).axes) == count
    with pytest.raises(rglm.GLMError, match="not among the smooths"):
        fit.plot(terms="late")


def test_other_plots_leave_out_the_coefficients_of_smooths():
    fit = fit_of("poisson", "z + s(x)", curved())
    for which in ("forest", "ratios"):
        assert [x.get_text() for x in fit.plot(which).axes[0].get_yticklabels()] == ["z"]
        with pytest.raises(rglm.GLMError):
            fit.plot(which, terms="x")
    with pytest.raises(rglm.GLMError, match="among its smooths"):
        fit.plot("ranef")
    with pytest.raises(rglm.GLMError, match="for a gam"):
        rglm.lm("Ozone ~ Wind", air()).plot("smooths")
    assert len(fit_of("poisson", "z", curved()).plot().axes) == 4


def test_the_labels_along_x_stand_apart():
    figure = rglm.gam("log(Ozone) ~ s(Wind) + ti(Wind, Temp)", air()).plot()
    figure.canvas.draw()
    for ax in figure.axes:
        boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
        assert all(b.x0 - a.x1 > a.width for a, b in pairwise(boxes))
