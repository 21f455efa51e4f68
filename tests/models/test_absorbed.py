"""A fit with absorbed factors is that with the factors written out, on the rows kept."""

import json
import pickle
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import rglm
from rglm import (
    Binomial,
    Gamma,
    GLMError,
    GLMWarning,
    InverseGaussian,
    Poisson,
    QuasiPoisson,
    SeparationWarning,
    fixef,
    glm,
    glm_nb,
    lm,
)
from rglm.models import measures

TESTS = Path(__file__).parents[1]
FIXEST = json.loads((TESTS / "reference/absorbed.json").read_text())["cases"]


def panel(seed=0, rows=600):
    rng = np.random.default_rng(seed)
    firm, year = rng.integers(rows // 7, size=rows), rng.integers(5, size=rows)
    data = pd.DataFrame({"firm": firm, "year": year, "k": rng.choice(list("abc"), rows)})
    data["town"] = [f"t{x}" for x in (firm // 8 + rng.integers(2, size=rows))]
    data["x"], data["z"] = rng.normal(size=(2, rows)) + np.sin(firm)
    data["w"], data["o"] = rng.integers(4, size=rows), rng.normal(0, 0.2, rows)
    eta = 0.4 * data.x + np.cos(firm) + 0.1 * year
    data["normal"], data["positive"] = rng.normal(eta), rng.gamma(8, np.exp(eta) / 8)
    data["count"], data["wins"] = (
        rng.poisson(rng.gamma(1, np.exp(eta))),
        rng.binomial(6, expit(eta)),
    )
    data["binary"] = rng.binomial(1, expit(eta))
    return data


DATA = panel()
MODELS = {
    "lm": (lm, "normal", {}),
    "weighted lm": (lm, "normal", {"weights": "w", "offset": "o", "subset": "z < 2"}),
    "poisson": (glm, "count", {"family": Poisson(), "offset": "o"}),
    "quasi": (glm, "count", {"family": QuasiPoisson(), "weights": "w"}),
    "logit": (glm, "binary", {"family": Binomial()}),
    "probit": (glm, "cbind(wins, 6 - wins)", {"family": Binomial(link="probit")}),
    "gamma": (glm, "positive", {"family": Gamma()}),
    "inverse gaussian": (glm, "positive", {"family": InverseGaussian(link="log")}),
    "negbin": (glm_nb, "count", {}),
}


def both(name, terms="x + z + k", factors=("firm", "year", "town"), data=DATA):
    fitter, response, options = MODELS[name]
    fit = fitter(f"{response} ~ {terms} | {' + '.join(factors)}", data, **options)
    written = " + ".join([*(f"factor({x})" for x in factors), terms])
    kept = data.loc[fit.fitted().index]
    kept = kept[kept.w > 0] if "weights" in options else kept
    return fit, fitter(f"{response} ~ {written}", kept, epsilon=1e-14, **options), kept


def assert_same(got, want, rtol=1e-5):
    if isinstance(got, pd.Series | pd.DataFrame):
        want = want.loc[got.index]
    if isinstance(got, pd.DataFrame):
        want = want[got.columns]
    assert_allclose(np.asarray(got, float), np.asarray(want, float), rtol=rtol, atol=1e-9)


def assert_same_fit(fit, written):
    assert fit.converged
    assert (fit.df_residual, fit.df_null, fit.nobs()) == (
        written.df_residual,
        written.df_null,
        written.nobs(),
    )
    assert_same(fit.summary().coefficients.iloc[:, :2], written.summary().coefficients)
    assert_same(fit.glance().drop(columns="within_r_squared", errors="ignore"), written.glance())
    assert_same(written.fitted(), fit.fitted())


@pytest.mark.parametrize("name", MODELS)
def test_the_fit_and_its_verbs_are_those_written_out(name):
    fit, written, kept = both(name)
    assert_same_fit(fit, written)
    for verb in ("residuals", "hatvalues", "cooks_distance", "rstudent"):
        assert_same(getattr(written, verb)(), getattr(fit, verb)(), 1e-4)
    assert_same(fit.dfbetas().loc[kept.index], written.dfbetas(), 1e-3)
    assert_same(fit.predict(kept, "response", se_fit=True), written.predict(kept, "response", True))
    assert_same(fit.vcov_hc("HC1"), written.vcov_hc("HC1"), 1e-4)
    assert_same(fit.vcov_cl("firm"), written.vcov_cl("firm"), 1e-4)
    assert_same(fit.confint(), written.confint(fit.coef().index), 1e-4)
    assert_same(fit.drop1(test="Chisq"), written.drop1(test="Chisq"), 1e-4)
    assert_same(fit.anova().to_numpy(), written.anova().to_numpy(), 1e-4)
    assert_same(fit.linear_hypothesis("x = z"), written.linear_hypothesis("x = z"), 1e-4)


@pytest.mark.filterwarnings("ignore:The variance of")
@pytest.mark.parametrize("name", ["lm", "poisson"])
def test_other_verbs(name):
    fit, written, _ = both(name, "x * k + z", ("firm", "year"))
    assert_same(fit.vcov_hc(), written.vcov_hc(), 1e-4)
    assert_same(fit.vcov_cl("~ town + year"), written.vcov_cl("~ town + year"), 1e-4)
    for options in ({"type": 2}, {"type": 3}, {"type": 3, "vcov": "HC1"}):
        assert_same(fit.anova(**options), written.anova(**options), 1e-4)
    assert_same(fit.add1("~ . + z:k", test="Chisq"), written.add1("~ . + z:k", test="Chisq"))
    assert_same(fit.add1("~ . + o + w"), written.add1("~ . + o + w"))
    assert_same(fit.waldtest("z"), written.waldtest("z"))
    assert_same(fit.lrtest("z"), written.lrtest("z"))
    assert_same(fit.predict(type="terms"), written.predict(type="terms"))
    slopes = [x.avg_slopes(["x", "k"], type="link", vcov="~ firm") for x in (fit, written)]
    assert_same(*(x[["estimate", "std_error"]] for x in slopes))
    assert fit.check().problems == written.check().problems
    links = [str(x.check()).partition("squared linear predictor")[2][:25] for x in (fit, written)]
    assert links[0] == links[1] != ""
    assert fit.step("~ . + o", trace=False).formula.endswith("| firm + year")
    assert_same(fit.simulate(seed=1), written.simulate(seed=1))


def test_tests_of_a_least_squares_fit():
    fit, written, kept = both("lm", "x + z", ("firm", "year"))
    assert fit.bptest().statistic == pytest.approx(written.bptest().statistic)
    x, z = (lm(f"{name} ~ 1 | firm + year", kept).residuals() for name in "xz")
    assert_allclose(fit.vif(), 1 / (1 - x.corr(z) ** 2))
    alone = lm("normal ~ 1 | firm + year", kept)
    assert fit.glance().within_r_squared.item() == pytest.approx(1 - fit.deviance / alone.deviance)
    fewer = rglm.anova(fit.update(". ~ . | . - year", data=kept), fit)
    assert_same(fewer, rglm.anova(written.update(". ~ . - factor(year)"), written))


@pytest.fixture(scope="module")
def trade():
    return pd.read_csv(TESTS / "reference/trade.csv.xz")


@pytest.mark.filterwarnings("ignore:Separation. the absorbed factors together")
@pytest.mark.parametrize("case", FIXEST, ids=lambda case: f"{case['family']} {case['formula']}")
def test_fixest_agrees_on_its_trade_data(case, trade):
    formula, family = case["formula"], case["family"]
    if family in ("lm", "negbin"):
        fit = (lm if family == "lm" else glm_nb)(formula, trade)
    else:
        fit = glm(formula, trade, Gamma(link="log") if family == "gamma" else family)
    assert fit.nobs() + fit.absorbed.separated == case["nobs"]
    assert list(fit.coef().index) == case["names"]
    results = {
        "estimates": fit.coef,
        "first": lambda: fit.fitted().head(6),
        "deviance": lambda: fit.deviance,
        "errors": lambda: fit.tidy().std_error,
        "clustered": lambda: fit.tidy(vcov="~ Origin + Product").std_error,
        "years": lambda: np.diff(fixef(fit)["Year"]),
        "within": lambda: fit.glance().within_r_squared.item(),
        "theta": lambda: fit.theta,
        "loglik": fit.loglik,
    }
    for name in results.keys() & case.keys():
        assert_allclose(results[name](), case[name], rtol=1e-5, err_msg=name)


@st.composite
def connections(draw):
    """Factors that are crossed at random, nested, in a chain or in separate blocks."""
    data, rng = DATA.head(150).copy(), np.random.default_rng(draw(st.integers(0, 2**32)))
    place, names = rng.random(len(data)), [f"g{j}" for j in range(draw(st.integers(1, 4)))]
    for name in names:
        size, width = draw(st.integers(3, 30)), draw(st.sampled_from([0, 1.2, 3, 100]))
        data[name] = (place * size + width * rng.random(len(data))).astype(int) % size
    return data, names


@pytest.mark.filterwarnings("ignore::rglm.SeparationWarning")
@settings(max_examples=40)
@given(connections(), st.sampled_from(["lm", "poisson", "probit"]))
def test_however_the_factors_are_connected(case, name):
    data, names = case
    fit, written, _ = both(name, "x + z", names, data)
    assume(fit.df_residual > 5)
    assert_same_fit(fit, written)


@pytest.mark.parametrize("name", ["lm", "poisson"])
def test_what_the_factors_explain_is_aliased(name):
    data = DATA.assign(size=1e3 * np.sin(DATA.firm) + DATA.year, far=DATA.z + 1e8)
    fit, written, kept = both(name, "x + size + far + I(2 * x + year)", data=data)
    assert list(fit.coef().isna()) == [False, True, False, True]
    assert_same_fit(fit, written)
    assert_same(fit.vcov_cl("firm").dropna(), written.vcov_cl("firm"), 1e-4)
    assert_same(fit.predict(kept), written.predict())
    with pytest.warns(GLMWarning, match="for 1 of the new rows are arbitrary"):
        fit.predict(kept.head(2).assign(size=kept["size"].head(2) + np.arange(2)))


def test_results_depend_on_neither_units_nor_order_nor_aggregation():
    fit = glm("count ~ x | firm + year", DATA, QuasiPoisson(), weights="w")
    changed = DATA.assign(count=DATA["count"] * 1e9, x=DATA.x * 1e-6).sample(frac=1, random_state=1)
    other = glm("count ~ x | year + firm", changed, QuasiPoisson(), weights="w")
    assert_same(other.tidy().iloc[:, 1:3] * 1e-6, fit.tidy(), 1e-8)
    repeated = fit.update(data=DATA.loc[DATA.index.repeat(DATA.w)], weights=None)
    assert_same(repeated.coef(), fit.coef(), 1e-8)
    assert_same(fit.update(start=[5.0]).coef(), fit.coef(), 1e-8)


def test_groups_that_are_fitted_perfectly_are_dropped_and_counted():
    data = pd.DataFrame(
        {"g": list("aabbbccddde"), "h": list("uvuvuuwuvwv"), "x": np.arange(11.0) ** 2}
    )
    data["y"] = [0, 0, 1, 2, 0, 3, 1, 2, 5, 1, 4]
    fit = glm("y ~ x | g + h", data, Poisson(), na_action="exclude")
    assert list(fit.fitted().isna()) == [True] * 2 + [False] * 8 + [True]
    assert list(fit.update(na_action="omit").residuals().index) == list(range(2, 10))
    assert list(fixef(fit)["g"].index) == list("bcd")
    for shown in (str(fit), str(fit.summary())):
        assert "(3 observations deleted due to groups fitted perfectly)" in shown
        assert "Fixed-effects: g: 3 (2 dropped),  h: 3" in shown
    with pytest.warns(GLMWarning, match="3 of the new rows are in groups that were dropped"):
        assert_same(fit.predict(data, "response"), fit.fitted())
    with pytest.raises(GLMError, match="absorbing drops"):
        rglm.anova(glm("y ~ x", data, Poisson()), fit)
    with pytest.raises(GLMError, match="No rows are left: absorbing x"):
        lm("y ~ 1 | x", data)


@pytest.mark.parametrize("hidden", ["0", "sin(firm) + year", "z"])
@pytest.mark.parametrize("order", range(5))
def test_rows_that_a_predictor_separates_are_dropped(hidden, order):
    data = DATA.assign(ban=1.0 * ((DATA["count"] == 0) & (DATA.k == "a")))
    data = data.sample(frac=1, random_state=order)
    with pytest.warns(SeparationWarning, match=r"infinite estimates of .*ban \+"):
        fit = glm(f"count ~ x + z + I(ban + {hidden}) | firm + year", data, Poisson())
    rest = glm("count ~ x + z | firm + year", data[data.ban == 0], Poisson())
    assert fit.fitted().index.equals(rest.fitted().index)
    assert_same(rest.summary().coefficients, fit.summary().coefficients)
    assert fit.check().problems[0] == "separation"


def test_rows_that_the_factors_separate_together_are_dropped():
    cells = [(g, h, 1 + g + h) for g in range(4) for h in range(4) if g // 2 == h // 2]
    data = pd.DataFrame([*cells * 2, (0, 3, 0), (1, 2, 0)], columns=["g", "h", "y"])
    data["x"] = np.sin(data.index)
    with pytest.warns(SeparationWarning, match="together fit 2 more rows"):
        fit = glm("y ~ x | g + h", data, Poisson())
    assert (fit.nobs(), fit.rank) == (16, 7)
    for table in (DATA, dd.from_pandas(DATA.head(100), 2)):
        with pytest.raises(GLMError, match="fit every response perfectly"):
            glm("I(x > 0) ~ x | year", table, Binomial())


def test_a_maximum_on_the_boundary_is_found():
    data = DATA.head(60).assign(x=np.tanh(DATA.x))
    with pytest.warns(rglm.ConvergenceWarning, match="boundary"):
        fit = glm("binary ~ x | year", data, Binomial(link="log"))
    with pytest.warns(rglm.ConvergenceWarning, match="boundary"):
        assert fit.deviance == pytest.approx(fit.update(". ~ . + factor(year) | 0").deviance)


def test_fixef_gives_the_coefficients_written_out():
    fit, written, _ = both("poisson", "x", ("year", "firm"))
    effects, coefficients = fixef(fit), written.update(". ~ . - 1").coef()
    assert_allclose(effects["year"], coefficients.filter(like="year"), rtol=1e-6)
    assert_allclose(effects["firm"], [0, *coefficients.filter(like="firm")], atol=1e-6)
    combined = fixef(lm("normal ~ x | year^k", DATA))
    assert list(combined["year^k"].index[:4]) == ["0_a", "0_b", "0_c", "1_a"]
    assert str(combined).startswith("$year^k\n")
    with pytest.raises(KeyError, match="no grouping factor 'frim'"):
        effects["frim"]


def test_disconnected_levels_are_not_compared():
    data = DATA.assign(site=DATA.firm % 2 * 10 + DATA.year)
    fit = lm("normal ~ x | firm + site", data)
    assert fixef(fit)["site"][["0", "10"]].tolist() == [0, 0]
    assert "leave 1 more" in str(fixef(fit))
    with pytest.warns(GLMWarning, match="for 1 of the new rows are arbitrary"):
        fit.predict({"x": [0, 0], "firm": [2, 2], "site": [3, 13]})


@pytest.mark.parametrize("frame", [pd.DataFrame, lambda data: dd.from_pandas(data, 2)])
def test_a_level_that_only_dropped_rows_have_is_no_reference(frame):
    data = DATA.assign(k=DATA.k.where(DATA.firm != 3, "0"), count=DATA["count"] * (DATA.firm != 3))
    _, written, _ = both("poisson", "x + k", ("firm",), data)
    fit = glm("count ~ x + k | firm", frame(data), Poisson(), offset="o")
    assert list(fit.coef().index) == ["x", "kb", "kc"]
    assert_same(fit.summary().coefficients, written.summary().coefficients)


def test_new_rows_in_dropped_groups_are_not_scored():
    fit, _, kept = both("logit", "x", ("firm",))
    with pytest.warns(GLMWarning, match="groups that were dropped"):
        assert_same(fit.performance(DATA), fit.performance(kept))


def test_identifiers_too_long_for_floats_are_refused():
    with pytest.raises(GLMError, match="too long for floats"):
        lm("normal ~ x | firm", DATA.assign(firm=1e17 + 16.0 * DATA.firm))


def test_a_gaussian_mean_that_falls_to_zero():
    family, data = rglm.Gaussian(link="log"), DATA.assign(y=DATA.positive * (DATA.year > 0))
    assert glm("y ~ x | year", data, family).nobs() == (DATA.year > 0).sum()
    with pytest.warns(rglm.ConvergenceWarning):
        glm("I(y - 0.1) ~ x | year", data, family)


def test_a_fit_with_no_coefficients():
    from maketables import ETable

    fit = lm("normal ~ 1 | firm", DATA)
    assert fit.deviance == pytest.approx(lm("normal ~ factor(firm)", DATA).deviance)
    assert ETable([fit, fit.update(". ~ x")]).df.shape[1] == 2
    for verb in (lambda: fit.plot("forest"), lambda: fit.linear_hypothesis("x = 0")):
        with pytest.raises(GLMError, match="no coefficients"):
            verb()


def test_in_a_scikit_learn_estimator():
    from rglm.sklearn import GLMRegressor

    model = pickle.loads(pickle.dumps(GLMRegressor("~ x | town").fit(DATA, DATA.normal)))
    assert_allclose(model.predict(DATA), lm("normal ~ x + town", DATA).fitted())


def test_new_levels():
    fit, new = lm("normal ~ x | town + year^k", DATA), DATA.head(2).assign(year=[0, 9])
    with pytest.raises(GLMError, match=r"year\^k has the level '9_.'.*unseen="):
        fit.predict(new)
    assert list(fit.predict(new, unseen="nan").isna()) == [False, True]
    with pytest.raises(GLMError, match="no column 'town', which the absorbed"):
        fit.predict(new.drop(columns="town"))


def test_cross_validation_estimates_the_effects_again():
    fit, written, kept = both("lm", "x", ("town", "year"))
    folds = np.arange(len(kept)) % 4
    assert_same(fit.performance(cv=folds), written.performance(cv=folds))


@pytest.mark.filterwarnings("ignore:Separation. the absorbed factors together")
@pytest.mark.parametrize("name", ["weighted lm", "logit", "negbin"])
def test_on_dask(name):
    fitter, response, options = MODELS[name]
    data, formula = panel(1, 4000), f"{response} ~ x + k | firm + town^year"
    fit = fitter(formula, data, vcov="~ town", **options)
    parts = fitter(formula, dd.from_pandas(data, 3), vcov="~ town", **options)
    assert_same(parts.summary().coefficients, fit.summary().coefficients, 1e-6)
    assert_same(parts.glance(), fit.glance(), 1e-6)
    assert_same(parts.hatvalues().compute(), fit.hatvalues(), 1e-6)


def test_a_saved_fit_prints_and_predicts_as_before(tmp_path):
    data = DATA.assign(size=np.sin(DATA.firm))
    fit = glm("count ~ x + size | firm + year^k", data, Poisson(), vcov="~ firm")
    fit.save(tmp_path / "fit.json")
    kept = data.loc[fit.fitted().index]
    for again in (rglm.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert str(again.summary()) == str(fit.summary())
        assert str(fixef(again)) == str(fixef(fit))
        assert_same(again.predict(kept), fit.predict())
        with pytest.warns(GLMWarning, match="arbitrary"):
            again.predict(kept.assign(size=5.0))
    with pytest.raises(GLMError, match="saved model"):
        rglm.load(tmp_path / "fit.json").predict(kept, se_fit=True, vcov="model")


def test_the_committed_file_opens():
    fit, cars = rglm.load(TESTS / "saved/format2/absorbed.json"), rglm.datasets.load("mtcars")
    written = lm("mpg ~ wt + factor(gear) + interaction(cyl, am)", cars)
    assert_same(fit.predict(cars), written.fitted())


def test_tables_side_by_side_mark_the_factors():
    from maketables import ETable

    table = ETable([lm("normal ~ x | year", DATA), lm("normal ~ x | year + town", DATA)]).df
    assert table.xs("town", level=1).iloc[0].tolist() == ["-", "x"]


@pytest.mark.parametrize(
    ("change", "formula"),
    [
        (". ~ . + z", "normal ~ x + z | firm + year"),
        (". ~ . - x", "normal ~ 1 | firm + year"),
        (". ~ . | . + town:k", "normal ~ x | firm + year + town^k"),
        (". ~ z | . - firm", "normal ~ z | year"),
        (". ~ . | 0", "normal ~ x"),
    ],
)
def test_update(change, formula):
    assert lm("normal ~ x | firm + year", DATA).update(change).formula == formula


def test_a_dot_leaves_the_factors_out_and_no_intercept_changes_nothing():
    fit = lm("normal ~ 0 + . | year", DATA[["normal", "k", "year"]])
    assert list(fit.coef().index) == ["kb", "kc"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lm("normal ~ x | firm[z]", DATA), r"factor\(firm\):z before the bar"),
        (lambda: lm("normal ~ x | firm * year", DATA), "cannot follow the bar"),
        (lambda: lm("normal ~ x | firm^2", DATA), "cannot follow the bar"),
        (lambda: lm("normal ~ x | .", DATA), "dot cannot follow"),
        (lambda: lm("normal ~ x | firm | z", DATA), "more than one bar"),
        (lambda: lm("normal ~ x | firm", DATA.assign(firm=np.nan)), r"missing in firm \("),
        (lambda: lm("normal ~ x | frim", DATA), "frim"),
        (lambda: rglm.lmer("normal ~ x | firm", DATA), "mixed model absorbs no"),
        (lambda: rglm.gam("normal ~ s(x) | firm", DATA), "Only lm"),
        (lambda: rglm.multinom("k ~ x | firm", DATA), "absorbs no factors"),
        (lambda: glm("binary ~ x | year", DATA, Binomial(), method="firth"), "cannot absorb"),
    ],
)
def test_formulas_that_are_refused(call, message):
    with pytest.raises(GLMError, match=message):
        call()


@pytest.mark.parametrize(
    ("verb", "message"),
    [
        (lambda fit: fit.emmeans("k"), "write the factors as terms"),
        (lambda fit: fit.avg_predictions(), "write the factors as terms"),
        (lambda fit: fit.avg_slopes(), 'type="link"'),
        (lambda fit: fit.avg_comparisons("year", type="link"), "A change in year"),
        (lambda fit: fit.predict(se_fit=True, vcov="HC1"), 'vcov="model"'),
        (lambda fit: fit.vcov_cl("town", "HC3"), "Use HC0 or HC1"),
        (lambda fit: fit.drop1(test="Rao"), "Rao"),
        (lambda fit: fit.add1("~ . + z | . + town"), "other absorbed factors"),
        (lambda fit: fit.waldtest(". ~ . | 0"), "absorbed factors"),
    ],
)
def test_verbs_that_say_why_not(verb, message):
    with pytest.raises(GLMError, match=message):
        verb(glm("count ~ x + k | year", DATA, Poisson()))


def test_leverages_have_a_limit(monkeypatch):
    monkeypatch.setattr(measures, "MAX_LEVELS", 3)
    fit = lm("normal ~ x | firm + year", DATA)
    with pytest.raises(GLMError, match="at most 3 levels"):
        fit.hatvalues()
    assert list(fit.augment().columns[-2:]) == [".fitted", ".resid"]
    assert "not tested" in str(fit.check())


def test_the_limit_on_coefficients_points_here():
    data = pd.DataFrame({"id": np.arange(30_000) // 2, "x": np.sin(np.arange(30_000))})
    with pytest.raises(GLMError, match="absorb the factor after a bar"):
        lm("I(2 * x + id) ~ x + factor(id)", data)
    assert lm("I(2 * x + id) ~ x | id", data).coef()["x"] == pytest.approx(2)


def test_many_rows_and_levels_take_the_sparse_route_to_the_same_fit():
    data = panel(2, 12_000).assign(
        town=lambda d: np.random.default_rng(0).integers(300, size=len(d))
    )
    fit, written, _ = both("poisson", "x + z", ("firm", "town", "year"), data)
    assert_same_fit(fit, written)
    assert_same(
        fit.tidy(vcov="~ town").set_index("term"),
        written.tidy(vcov="~ town").set_index("term"),
        1e-4,
    )
    assert_same(fit.hatvalues(), written.hatvalues())
