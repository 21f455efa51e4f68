"""Pictures of a fit."""

import io
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from fits import FITS, QUASI, fitted
from helpers import simulated
from matplotlib import pyplot
from matplotlib.collections import PathCollection
from matplotlib.text import Text
from scipy import special, stats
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


def check_forest(axes, fit, m):
    slopes = np.arange(m.rank) % 5 > 0
    estimate, reach = m.beta[slopes], stats.norm.ppf(0.975) * np.sqrt(np.diag(m.vcov))[slopes]
    assert_close(marked(axes[0])[:, 0], estimate)
    ends = np.array(axes[0].collections[0].get_segments())[:, :, 0]
    assert_close(ends, np.c_[estimate - reach, estimate + reach])


def check_ratios(axes, fit, m):
    """The intervals are those of the table, which is checked with the verbs."""
    table = fit.ratios().dropna(subset="conf_low")
    assert_close(marked(axes[0])[:, 0], np.exp(m.beta[np.arange(m.rank) % 5 > 0]))
    ends = np.array(axes[0].collections[0].get_segments())[:, :, 0]
    assert_close(ends, table[["conf_low", "conf_high"]])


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


@pytest.mark.parametrize(
    "call",
    [
        *(f"plot('{which}')" for which in ["diagnostics", "effects", "forest", "ratios"]),
        "plot('actual', by='a')",
        "emmeans('x', by='a').plot()",
        "emmeans('a').pairs().plot()",
    ],
)
def test_names_stay_text_in_plots(nasty, call):
    figure = eval(f"nasty.{call}")
    figure.savefig(io.BytesIO(), dpi=30)  # as mathematics, these names would fail here
    assert "diagnostics" in call or any(NASTY in text.get_text() for text in figure.findobj(Text))


@pytest.mark.parametrize("which", ["diagnostics", "effects", "ratios"])
def test_the_users_own_titles_and_numeric_ticks_can_hold_mathematics(nasty, which):
    ax = nasty.plot(which).axes[-1]
    ax.set(xscale="log", xlim=(1, 1e3), xlabel=r"$\beta$", title=r"$\mu$")
    ax.figure.canvas.draw()
    assert all(x.get_parse_math() for x in [ax.title, ax.xaxis.label, *ax.get_xticklabels()])


def test_a_notebook_shows_a_plot_once():
    script = """
from IPython.core.interactiveshell import InteractiveShell
import rglm

shown, shell = [], InteractiveShell.instance()
shell.enable_gui = lambda gui: None
shell.enable_matplotlib("inline")
shell.display_pub.publish = lambda data, **_: shown.append(data)
shell.displayhook.write_format_data = lambda data, _: shown.append(data)
shell.user_ns["fit"] = rglm.lm("mpg ~ wt", rglm.datasets.load("mtcars"))
for cell in ["fit.plot(1)", "figure = fit.plot(1)", "figure"]:
    shell.run_cell(cell)
    assert sum("image/png" in data for data in shown) == 1, cell
    shown.clear()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_effect_is_drawn_at_the_level_of_the_data_however_rare_a_level_is():
    data = DATA.assign(rare=DATA.index < 9, y=DATA.binary * (DATA.index >= 9))
    with pytest.warns(rglm.SeparationWarning):
        curve = glm("y ~ z + rare", data, "binomial").plot("effects").axes[0].lines[0]
    assert abs(np.interp(data.z, *curve.get_data()).mean() - data.y.mean()) < 0.005


def test_effects_show_dates_as_dates_and_a_transformed_response_as_it_was():
    data = DATA.assign(day=pd.Timestamp("2021-01-01") + pd.to_timedelta(DATA.index, "D"))
    ax = lm("log(positive) ~ day", data).plot("effects", observations=True).axes[0]
    assert list(ax.lines[0].get_xdata()[[0, -1]]) == list(data.day.iloc[[0, -1]])
    assert_close(points(ax)[:, 1], data.positive)


def test_the_ratios_plot_keeps_every_label_and_only_the_terms_chosen():
    fit = glm(
        "positive ~ ns(x, 3) + id + a",
        DATA.assign(id=[f"n{i % 99}" for i in DATA.index]),
        "quasipoisson",
    )
    labels = [
        [
            text.get_text()
            for text in fit.plot("ratios", method="wald", terms=terms).axes[0].get_yticklabels()
        ]
        for terms in (None, "a")
    ]
    assert labels[1] == ["a", *LEVELS] and len(labels[0]) == 104


def test_contrasts_are_drawn_with_their_adjusted_intervals():
    table = glm("count ~ a + x", DATA, "poisson").emmeans("a", type="response").pairs()
    ax = rglm.plot(table, level=0.9).axes[0]
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert_close(ends, table.confint(0.9).iloc[:, -2:])
    assert ax.get_xscale() == "log" and "90% simultaneous" in ax.get_xlabel()


def test_the_calibration_curve_shows_how_new_rows_differ():
    rng = np.random.default_rng(0)
    x = rng.normal(size=40_000)
    old, new = ({"x": x, "y": rng.logistic(size=len(x)) < eta} for eta in (x, x / 2 - 1))
    predicted, observed = (
        glm("y ~ x", old, "binomial").plot("calibration", newdata=new).axes[0].lines[1].get_data()
    )
    assert np.abs(observed - special.expit(special.logit(predicted) / 2 - 1)).max() < 0.03


def test_actual_against_expected_bands_a_number_and_keeps_its_gaps():
    fit = glm("count ~ x", DATA.assign(z=DATA.z.mask(DATA.index < 5)), "poisson")
    ax = fit.plot("actual", by="z", bins=5).axes[0]
    bands = DATA["count"][5:].groupby(pd.qcut(DATA.z[5:], 5), observed=True).mean()
    assert_close(ax.lines[0].get_ydata(), [*bands, DATA["count"][:5].mean()])
    assert ax.get_xticklabels()[-1].get_text() == "NA"


def test_an_option_that_a_plot_lacks_is_refused_with_those_that_it_has(nasty):
    for which in ("effects", "lift", 2):
        with pytest.raises(GLMError, match=r"no option 'ax'\. It takes"):
            nasty.plot(which, ax=None)


def test_large_numbers_on_an_axis_do_not_overlap():
    data = {"income": np.linspace(2500, 200_000, 30), "y": np.sin(np.arange(30))}
    figure = lm("y ~ income", data).plot("effects")
    figure.draw_without_rendering()
    boxes = [x.get_window_extent() for x in figure.axes[0].get_xticklabels()]
    assert all(b.x0 - a.x1 > 3 for a, b in pairwise(boxes))
