"""Pictures of a mixed model."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from measured import measured
from mixed import FITTERS, grouped
from scipy import special

import rglm
from rglm import GLMError

pytestmark = pytest.mark.filterwarnings("ignore::rglm.errors.SingularWarning")
DATA = grouped()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def pairs(levels):
    rng, g = np.random.default_rng(0), np.arange(2 * levels) // 2
    y = rng.normal(size=levels)[g] + rng.normal(size=len(g))
    return rglm.lmer("y ~ (1 | g)", pd.DataFrame({"y": y, "g": g}))


def test_each_column_of_effects_is_sorted_with_its_intervals():
    fit = measured("slopes")
    axes, table = fit.plot("ranef", level=0.9).axes, fit.ranef(cond_sd=True)
    assert [ax.get_title() for ax in axes] == ["(Intercept) by Subject", "Days by Subject"]
    for ax, (_, own) in zip(axes, table.groupby("term")):
        own = own.sort_values("condval")
        assert [x.get_text() for x in ax.get_yticklabels()] == list(own.grp)
        ends = np.array(ax.collections[0].get_segments())[:, :, 0]
        expected = own.condval.to_numpy()[:, None] + np.outer(
            own.condsd, special.ndtri([0.05, 0.95])
        )
        np.testing.assert_allclose(ends, expected)


def test_many_levels_are_thinned_but_keep_their_extremes():
    fit = pairs(20_000)
    (ax,), effects = fit.plot("ranef").axes, fit.ranef()["g"]["(Intercept)"]
    assert [x.get_text() for x in ax.texts] == [effects.idxmin(), effects.idxmax()]
    assert len(ax.collections[0].get_segments()) == 400 and "400 of them" in ax.get_ylabel()
    assert ax.figure.get_figheight() < 5


def test_factors_can_be_chosen_and_labels_stay_text():
    data = DATA.assign(g=DATA.g + r"_$\oops$", many=[rf"$\oops{i // 2}$" for i in DATA.index])
    data = data.rename(columns={"g": r"$g^^$"})
    fit = rglm.lmer("normal ~ x + (1 | `$g^^$`) + (1 | many) + (1 | h)", data)
    for kind in ("ranef", "diagnostics"):
        fit.plot(kind).savefig(io.BytesIO(), dpi=20)
    assert len(fit.plot("ranef", groups="h").axes) == 1
    with pytest.raises(GLMError, match="groups"):
        fit.plot("ranef", groups="site")
    with pytest.raises(GLMError, match="random terms"):
        rglm.lm("normal ~ x", DATA).plot("ranef")


def test_a_true_models_residuals_are_standard_and_have_no_trend_even_in_pairs():
    fit = pairs(2000)
    eta, z = fit.plot(1).axes[0].collections[0].get_offsets().T
    assert np.corrcoef(fit.fitted_values, fit.residuals())[0, 1] > 0.3  # those of the modes
    assert abs(np.corrcoef(eta, z)[0, 1]) < 0.05 and z.std() == pytest.approx(1, abs=0.04)
    expected, seen = np.asarray(fit.plot("qq").axes[0].collections[1].get_offsets()).T
    assert np.median(np.abs(seen - expected)) < 0.06


@pytest.mark.parametrize("kind", ["logit", "gamma_inverse", "polr", "hurdle", "betareg"])
def test_every_kind_of_fit_has_panels(kind):
    data = DATA.assign(x=DATA.x.mask(DATA.index < 3))
    fit = FITTERS[kind]("x + (1 | g)", data, na_action="exclude")
    assert fit.plot("diagnostics").axes[3].get_title() == "Q-Q Random effects"
    with pytest.raises(GLMError, match="Cook's distance"):
        fit.plot(4)


def test_effects_are_at_random_effects_of_zero():
    fit = FITTERS["poisson"]("x + (x | g)", DATA)
    figure = fit.plot("effects")
    x, y = figure.axes[0].lines[0].get_data()
    np.testing.assert_allclose(y, np.exp(fit.fixef().iloc[0] + fit.fixef()["x"] * x))
    assert figure.get_supxlabel() == "At random effects of zero"


def test_plots_of_predictions_say_which_effects_they_have():
    fit = FITTERS["logit"]("x + (1 | g)", DATA)
    assert "random effects of known levels" in fit.plot("roc", cv=3).axes[0].get_title()
    assert "draw of the random" in measured("poisson").plot("rootogram").axes[0].get_title()
