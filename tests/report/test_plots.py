"""Pictures of a fit."""

import io

import numpy as np
import pandas as pd
import pytest
from fits import FITS, QUASI, fitted
from helpers import simulated
from matplotlib import pyplot
from matplotlib.collections import PathCollection
from matplotlib.text import Text
from scipy import stats
from textbook import LEVELS, LOG, ROWS, USED, N, assert_close, model

import rglm
from rglm import GLMError, glm, lm

DATA = simulated(300)
NASTY = "<b>&_%$"
COUNTS, BINARY = (
    {"poisson", "fixed theta", "glm_nb"},
    {"binomial", "trials", "quasibinomial", "firth"},
)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def nasty():
    data = DATA.assign(a=DATA.a.cat.rename_categories({"mid": NASTY, "hi": r"_$\oops$"}))
    return glm("count ~ x * a + z", data.set_axis([f"${i}^^$" for i in data.index]), "poisson")


def points(ax):
    """The scatter in a panel."""
    return next(x for x in ax.collections if isinstance(x, PathCollection)).get_offsets()


def marked(ax):
    """The first line in a panel that has markers."""
    return next(line for line in ax.lines if line.get_marker() != "None").get_xydata()


def drawn(ax):
    """Every coordinate of a panel's lines, points, bands and bars."""
    parts = [line.get_xydata() for line in ax.lines] + [
        bar.get_extents().extents for bar in ax.patches
    ]
    for collection in ax.collections:
        parts += [
            collection.get_offsets().data,
            *(path.vertices for path in collection.get_paths()),
        ]
    return np.concatenate([np.ravel(part) for part in parts])


def check_diagnostics(axes, fit, m):
    first = m.y - m.mu if m.kind == "lm" else m.pearson_residuals
    ordered = np.sort((m.standardised if m.kind == "lm" else np.abs(m.standardised))[USED])
    standardised = m.pearson_residuals / np.sqrt(m.dispersion * (1 - m.hat))
    assert_close(points(axes[0]), np.c_[m.eta, first][USED])
    assert_close(points(axes[1])[:, 1], ordered)
    assert_close(points(axes[2]) ** [1, 2], np.c_[m.eta, np.abs(standardised)][USED])
    assert_close(points(axes[3]), np.c_[m.hat, standardised][USED])


def check_effects(axes, fit, m):
    """Each point is the mean prediction with every row given that value."""
    assert [ax.get_xlabel() for ax in axes] == ["x", "a", "z"]
    assert len({ax.get_ylim() for ax in axes}) == 1
    weights = m.w[USED] if m.kind in BINARY or m.k > 1 else None
    for ax, name in zip(axes, "xaz"):
        values = LEVELS if name == "a" else ax.lines[0].get_xdata()
        means = [m.link.mean(m.predictor(ROWS[USED].assign(**{name: x}))(m.beta)) for x in values]
        want = np.average(means, axis=1, weights=weights)
        assert_close(np.column_stack([line.get_ydata() for line in ax.lines]), np.c_[want])


def check_forest(axes, fit, m, scale=np.asarray):
    slopes = np.arange(m.rank) % 5 > 0
    estimate, reach = m.beta[slopes], stats.norm.ppf(0.975) * np.sqrt(np.diag(m.vcov))[slopes]
    assert_close(marked(axes[0])[:, 0], scale(estimate))
    ends = np.array(axes[0].collections[0].get_segments())[:, :, 0]
    assert_close(ends, scale(np.c_[estimate - reach, estimate + reach]))


def check_ratios(axes, fit, m):
    check_forest(axes, fit, m, np.exp)


def check_rootogram(axes, fit, m):
    counts, expected = marked(axes[0]).T[:, :, None]
    assert_close(expected[:, 0] ** 2, m.law.distribution(m.mu, 1).pmf(counts) @ m.w)
    assert_close([bar.get_height() ** 2 for bar in axes[0].patches], (m.y == counts) @ m.w)


def assert_runs_in_order(points, fit, m):
    """Each point is the mean prediction and mean response of a run of rows in order of risk."""
    is_rate = m.link is LOG
    exposure = m.w * np.exp(m.offset * is_rate)
    order = np.argsort((m.w * m.mu)[USED] / exposure[USED])
    mu, y, exposure = (np.cumsum(x[USED][order]) for x in (m.w * m.mu, m.w * m.y, exposure))
    for point in points:
        last = np.abs(mu / exposure - point[0]).argmin()
        assert_close(point, np.array([mu[last], y[last]]) / exposure[last])
        mu, y, exposure = (x[last + 1 :] - x[last] for x in (mu, y, exposure))
    assert not len(mu)


def check_calibration(axes, fit, m):
    assert_runs_in_order(marked(axes[0]), fit, m)


def check_lift(axes, fit, m):
    actual, expected = (line.get_ydata() for line in axes[0].lines)
    assert len(actual) == 10
    assert_runs_in_order(np.c_[expected, actual], fit, m)


def check_actual(axes, fit, m):
    parts = {"y": m.w * m.y, "mu": m.w * m.mu, "exposure": m.w * np.exp(m.offset * (m.link is LOG))}
    totals = pd.DataFrame(parts, ROWS.index).groupby(ROWS.g).sum()
    assert [text.get_text() for text in axes[0].get_xticklabels()] == list(totals.index)
    for line, name in zip(axes[0].lines, ["y", "mu"]):
        assert_close(line.get_ydata(), totals[name] / totals.exposure)


def check_roc(axes, fit, m):
    x, y = axes[0].lines[0].get_data()
    assert_close(np.trapezoid(y, x), fit.performance().loc["AUC", "estimate"])
    above = m.mu > np.median(m.mu)
    point = [m.w * own @ above / (m.w @ own) for own in (1 - m.y, m.y)]
    assert np.hypot(x - point[0], y - point[1]).min() < 1e-9


def check_qq(axes, fit, m):
    expected = stats.norm.ppf((np.arange(N) + 0.5) / N)
    residuals = np.sort(fit.residuals("quantile", seed=0).dropna())
    assert_close(points(axes[0]), np.c_[expected, residuals])


# Each plot's checker, the fits that it draws, and a key word of its reason to refuse the others.
PLOTS = {
    "diagnostics": (check_diagnostics, set(FITS) - {"multinom"}, "multinomial"),
    "effects": (check_effects, set(FITS), None),
    "forest": (check_forest, set(FITS), None),
    "ratios": (check_ratios, set(FITS) - {"lm", "binomial"}, "logit"),
    "rootogram": (check_rootogram, COUNTS, "Poisson"),
    "calibration": (check_calibration, BINARY, "binomial"),
    "roc": (check_roc, BINARY, "binomial"),
    "lift": (check_lift, set(FITS) - {"multinom"}, "multinomial"),
    "actual": (check_actual, set(FITS) - {"multinom"}, "multinomial"),
    "qq": (check_qq, set(FITS) - QUASI - {"multinom"}, "distribution|multinomial"),
}


@pytest.mark.parametrize("kind", FITS)
@pytest.mark.parametrize("which", PLOTS)
def test_every_plot_draws_or_gives_its_reason(which, kind):
    check, kinds, reason = PLOTS[which]
    options = {"by": "g"} if which == "actual" else {}
    if kind in kinds:
        axes = fitted(kind).plot(which, **options).axes
        assert all(ax.has_data() and np.isfinite(drawn(ax)).all() for ax in axes)
        check(axes, fitted(kind), model(kind))
    else:
        with pytest.raises(GLMError, match=reason):
            fitted(kind).plot(which, **options)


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
