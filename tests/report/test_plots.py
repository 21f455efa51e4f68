"""Pictures of a fit."""

import io

import pytest
from fits import FITS, QUASI, fitted
from helpers import simulated
from matplotlib import pyplot
from matplotlib.text import Text

import rglm
from rglm import GLMError, glm, lm

DATA = simulated(300)
NASTY = "<b>&_%$"
COUNTS, BINARY = (
    {"poisson", "fixed theta", "glm_nb"},
    {"binomial", "trials", "quasibinomial", "firth"},
)
PLOTS = {
    "diagnostics": set(FITS) - {"multinom"},
    "effects": set(FITS),
    "forest": set(FITS),
    "ratios": set(FITS) - {"lm", "binomial"},
    "rootogram": COUNTS,
    "calibration": BINARY,
    "qq": set(FITS) - QUASI - {"multinom"},
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def nasty():
    data = DATA.assign(a=DATA.a.cat.rename_categories({"mid": NASTY, "hi": r"_$\oops$"}))
    return glm("count ~ x * a + z", data.set_axis([f"${i}^^$" for i in data.index]), "poisson")


@pytest.mark.parametrize("kind", FITS)
@pytest.mark.parametrize("which", PLOTS)
def test_every_plot_draws_or_gives_its_reason(which, kind):
    if kind in PLOTS[which]:
        assert all(ax.has_data() for ax in fitted(kind).plot(which).axes)
    else:
        with pytest.raises(GLMError):
            fitted(kind).plot(which)


def test_a_fit_still_plots_after_many_others():
    fit = glm("binary ~ x + a", DATA, "binomial")
    for i in range(300):
        lm(f"real ~ I(x + {i})", DATA[:9])
    assert all(ax.has_data() for ax in fit.plot().axes)


def test_the_panels_are_rs_and_label_the_extreme_rows():
    axes = lm("mpg ~ wt", rglm.datasets.load("mtcars")).plot().axes
    assert [ax.get_title() for ax in axes] == [
        "Residuals vs Fitted",
        "Q-Q Residuals",
        "Scale-Location",
        "Residuals vs Leverage",
    ]
    assert {text.get_text() for text in axes[0].texts} == {
        "Fiat 128",
        "Toyota Corolla",
        "Chrysler Imperial",
    }


@pytest.mark.parametrize("which", ["diagnostics", "effects", "forest", "ratios"])
def test_names_stay_text_in_plots(nasty, which):
    figure = nasty.plot(which)
    figure.savefig(io.BytesIO(), dpi=30)  # as mathematics, these names would fail here
    assert which == "diagnostics" or any(NASTY in text.get_text() for text in figure.findobj(Text))
