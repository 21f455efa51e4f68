"""Pictures, markup, tables of ratios, maketables and scikit-learn."""

import io
import subprocess
import sys

import maketables
import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from matplotlib import pyplot
from matplotlib.text import Text
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from test_verbs import FITS, QUASI, fitted

import rglm
from rglm import GLMError, glm, lm
from rglm.sklearn import GLMClassifier, GLMRegressor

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


def test_names_stay_text_in_markup(nasty):
    for result in (
        nasty,
        nasty.summary(),
        nasty.ratios(),
        nasty.emmeans("a"),
        nasty.emmeans("z", by="a"),
        nasty.avg_slopes(),
    ):
        assert "&lt;b&gt;&amp;_%$" in result._repr_html_() and "<b>" not in result._repr_html_()
        assert r"\<b\>\&\_%\$" in result.to_markdown()
        assert r"\textless{}b\textgreater{}\&\_\%\$" in result.to_latex()


def test_names_stay_text_in_the_latex_of_plain_tables(nasty):
    intervals = nasty.confint()
    assert r"2.5 \%" in intervals.to_latex()
    for table in (
        intervals,
        np.exp(intervals).round(2),
        nasty.tidy(),
        nasty.vcov(),
        nasty.summary().coefficients,
    ):
        assert r"\&\_\%\$" in table.to_latex(float_format="%.2f")
    assert "2.5 %" in intervals.to_latex(escape=False)


def test_ratios_have_a_row_for_each_reference_level():
    fit = glm("binary ~ x + relevel(a, 'mid')", DATA, "binomial")
    table = fit.ratios()
    assert table["level"].tolist() == ["", "mid", "lo", "hi"]
    assert_allclose(table["ratio"], np.exp(np.insert(fit.coefficients.to_numpy()[1:], 1, 0)))
    assert_allclose(table[["conf_low", "conf_high"]].dropna(), np.exp(fit.confint()[1:]))


def test_maketables_sets_models_side_by_side():
    fits = [lm("real ~ x", DATA), glm("count ~ x + a", DATA, "poisson")]
    table = maketables.ETable(fits)
    cells = " ".join(table.df.astype(str).to_numpy().ravel())
    assert all(f"{fit.coefficients['x']:.3f}" in cells for fit in fits) and "300" in cells
    assert {"real", "count"} <= set(table.df.columns.get_level_values(0))


def test_the_regressor_works_with_clone_pipeline_and_cross_validation():
    model = clone(GLMRegressor("~ x + z", family=rglm.Poisson()))
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model)
    X, y = DATA[["x", "z"]], DATA["count"]
    assert_allclose(
        pipeline.fit(X, y).predict(X), glm("count ~ x + z", DATA, "poisson").fitted(), rtol=1e-6
    )
    assert_allclose(
        GLMRegressor().fit(X.to_numpy(), y).predict(X.to_numpy()),
        lm("count ~ x + z", DATA).fitted(),
    )
    assert cross_val_score(pipeline, X, y, scoring="neg_mean_poisson_deviance").mean() > -2


@pytest.mark.parametrize("response", ["binary", "kind"])
def test_the_classifier_gives_probabilities_in_the_order_of_its_classes(response):
    X, y = DATA[["x", "a"]], DATA[response]
    model = clone(GLMClassifier("~ x + a")).fit(X, y)
    assert_allclose(
        model.predict_proba(X), rglm.multinom(f"{response} ~ x + a", DATA).fitted(), rtol=1e-5
    )
    assert list(model.classes_) == sorted(set(y))
    assert cross_val_score(make_pipeline(model), X, y, scoring="neg_log_loss").mean() > -np.log(
        len(set(y))
    )


def test_importing_rglm_loads_no_optional_dependency():
    code = "import sys, rglm; print({'matplotlib', 'dask', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_missing_extra_gives_the_line_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        lm("real ~ x", DATA).plot()


def test_a_table_is_a_dataframe():
    table = lm("real ~ x + a", DATA).anova()
    assert type(table[["Df"]]) is pd.DataFrame
    assert table.to_csv().startswith(",Df,Sum Sq")


@pytest.mark.parametrize("terminal", [True, False])
def test_long_work_shows_a_progress_bar_only_on_a_terminal(terminal, monkeypatch, capsys):
    monkeypatch.setattr("rglm.progress.DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    glm("count ~ x", DATA, "poisson").confint()
    assert ("confint" in capsys.readouterr().err) == terminal


@pytest.mark.parametrize("stream", [None, object(), "closed"])
def test_long_work_needs_no_stderr(stream, monkeypatch):
    if stream == "closed":
        (stream := io.StringIO()).close()
    monkeypatch.setattr("rglm.progress.DELAY", 0)
    monkeypatch.setattr(sys, "stderr", stream)
    assert glm("count ~ x", DATA, "poisson").confint().notna().all(axis=None)


def test_a_progress_bar_leaves_the_process_as_it_was():
    code = (
        "import multiprocessing, threading, rglm;"
        "rglm.lm('y ~ x', {'y': [1, 3, 2], 'x': [1, 2, 3]}).drop1();"
        "print(multiprocessing.get_start_method(allow_none=True), threading.active_count())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "None 1"


def test_a_class_with_no_complete_row_is_not_among_the_classifiers():
    X = DATA[["x"]].mask(DATA.kind == "A")
    model = GLMClassifier().fit(X, DATA.kind)
    assert list(model.classes_) == ["B", "C"]
    assert model.predict(pd.DataFrame({"x": [5, -5]})).tolist() == ["B", "C"]


@pytest.mark.parametrize("name", rglm.datasets.names())
def test_each_dataset_states_its_licence(name):
    assert "(licence: GPL" in rglm.datasets.credit(name)
