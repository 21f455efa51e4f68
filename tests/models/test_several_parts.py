"""polr, hurdle, zeroinfl and betareg: their mathematics, their invariances and their refusals."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from composite import DATA, MODELS, drawn, fit_to, fitted
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import rglm
from rglm import GLMError, GLMWarning, betareg, hurdle, polr, zeroinfl
from rglm.families.beta import Beta
from rglm.families.ordinal import METHODS, Ordinal
from rglm.families.zeros import ZERO_LINKS, Hurdle, ZeroInflated

every_model = pytest.mark.parametrize("kind", MODELS)
DISTS = ("poisson", "negbin", "geometric")
FAMILIES = [
    *(kind(x, link) for kind in (Hurdle, ZeroInflated) for x in DISTS for link in ZERO_LINKS),
    *(Beta(link, "log") for link in Beta.links[:-1]),
    Beta("logit", "sqrt"),
    *(Ordinal(method, list("abcd")) for method in METHODS),
]


def table(fit):
    return fit.tidy()[["estimate", "std_error"]].to_numpy()


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_the_scores_and_weights_are_the_derivatives_of_the_loss(family):
    rng, size = np.random.default_rng(0), family.outputs
    eta = rng.uniform(0.2, 0.9, (size, 60)) - np.arange(size)[:, None] * family.is_ordered
    y = family.draw(rng, eta, 1.0)
    y = y if family.discrete else y.clip(0.01, 0.99)
    _, score, weights = family.working(y, eta)
    if family.is_ordered:
        beside = np.eye(size, k=1)[..., None] * weights[1, :, None]
        weights = np.eye(size)[..., None] * weights[0] + beside + beside.swapaxes(0, 1)
    weights = family.observed_weights(eta, score, weights)
    for k, step in enumerate(1e-5 * np.eye(size)[..., None]):
        ahead, behind = family.working(y, eta + step), family.working(y, eta - step)
        assert_allclose(score[k], (behind[0] - ahead[0]) / 4e-5, atol=1e-6)
        assert_allclose(weights[k], (behind[1] - ahead[1]) / 2e-5, atol=1e-6)


@pytest.mark.parametrize("log_theta", [-3, 0.5, 25])
def test_one_theta_for_all_rows_gives_what_a_theta_for_each_does(log_theta):
    family, rng = ZeroInflated("negbin", "logit"), np.random.default_rng(0)
    y, eta = 1.0 * rng.poisson(3, 1000), rng.normal(size=(3, 1000))
    eta[2, 1:] = log_theta
    for shared, each in zip(family.working(y[1:], eta[:, 1:]), family.working(y, eta)):
        assert_allclose(shared, each[..., 1:], rtol=1e-9, atol=1e-12)


@every_model
def test_weights_are_frequencies(kind):
    repeated = DATA.loc[DATA.index.repeat(DATA.w)].reset_index(drop=True)
    weighted, written_out = fit_to(kind, DATA, weights="w"), fit_to(kind, repeated)
    assert_allclose(table(weighted), table(written_out), rtol=1e-5)
    assert_allclose(weighted.loglik(), written_out.loglik())


@every_model
@settings(max_examples=5, deadline=None, derandomize=True)
@given(power=st.integers(-8, 8), centre=st.sampled_from([0, 2000]), seed=st.integers(0, 99))
def test_units_row_order_and_coding_change_no_prediction(kind, power, centre, seed):
    data = DATA.assign(x=(DATA.x + centre) * 10.0**power).sample(frac=1, random_state=seed)
    own = fit_to(kind, data, contrasts={"g": "contr.sum"}).predict(type="response", se_fit=True)
    assert_allclose(own.sort_index(), fitted(kind).predict(type="response", se_fit=True), rtol=1e-5)


@every_model
def test_a_dask_frame_gives_the_same_fit(kind):
    assert_allclose(table(fit_to(kind, dd.from_pandas(DATA, 3))), table(fitted(kind)), rtol=1e-5)


@every_model
def test_a_saved_fit_prints_and_predicts_as_before(kind, tmp_path):
    fit = fitted(kind)
    fit.save(tmp_path / "fit.json")
    again = rglm.load(tmp_path / "fit.json")
    assert str(again.summary()) == str(fit.summary())
    assert_allclose(*(x.predict(DATA, type="response", se_fit=True) for x in (again, fit)))


@every_model
def test_under_the_model_quantile_residuals_are_normal(kind):
    response = MODELS[kind][1].split()[0]
    data = DATA.assign(**{response: fitted(kind).simulate(seed=1).sim_1})
    assert stats.kstest(fit_to(kind, data).residuals("quantile", seed=2), "norm").pvalue > 0.01


@pytest.mark.parametrize("kind", ["polr", "hurdle negbin", "zeroinfl negbin", "betareg"])
def test_dropping_a_term_is_refitting_without_it(kind):
    fit = fitted(kind)
    ratio = 2 * (fit.loglik() - fit.update(". ~ . - x").loglik())
    assert fit.drop1(test="Chisq")["LRT"].iloc[1] == pytest.approx(ratio)


@pytest.mark.parametrize("fitter", [hurdle, zeroinfl])
def test_step_drops_terms_from_either_part(fitter):
    data = pd.concat([DATA.assign(noise=-1), DATA.assign(noise=1)], ignore_index=True)
    chosen = fitter("count ~ x + noise | z + noise", data).step(trace=False)
    assert chosen.formula == "count ~ x | z"


def test_a_hurdle_models_zero_part_is_a_logistic_regression():
    binary = rglm.glm("I(count > 0) ~ z + x", DATA, "binomial", epsilon=1e-14)
    assert_allclose(table(fitted("hurdle"))[-3:], table(binary), rtol=1e-5)


def test_thresholds_that_cross_in_a_new_row_give_no_class():
    fit = polr("rating ~ x", DATA, nominal="~ z")
    with pytest.warns(GLMWarning, match="cross in 2 of the new rows"):
        classes = fit.predict({"x": [0, 0, 0], "z": [2, 1e4, -1e4]})
    assert classes.isna().tolist() == [False, True, True]


def with_a_step(seed):
    """The two rows of largest z are zeros, which such a step fits at no cost."""
    rng = np.random.default_rng(seed)
    z = np.append(np.sort(rng.normal(size=148)), [3.5, 4])
    y = np.append(rng.poisson(3, 147), [1, 0, 0]) * np.where(
        np.arange(150) < 75, rng.random(150) > 0.1, 1
    )
    return y, z


@pytest.mark.filterwarnings("ignore::rglm.SeparationWarning")
@pytest.mark.parametrize("seed", range(6))
def test_a_zero_part_that_is_a_step_is_found(seed):
    y, z = with_a_step(seed)
    without = stats.poisson.logpmf(y[:-2], y[:-2].mean()).sum()
    assert zeroinfl("y ~ 1 | z", {"y": y, "z": z}).loglik() > without - 1e-6


@pytest.mark.parametrize("verb", [rglm.drop1, lambda fit: fit.anova(type=2)])
def test_a_smaller_model_that_beats_the_fit_gives_a_warning(verb, monkeypatch):
    y, z = with_a_step(3)
    with monkeypatch.context() as patch:  # so that the fit misses the step, and its refits do not
        patch.setattr("rglm.engine.peaks.steep_starts", lambda *_: [])
        fit = zeroinfl("y ~ x | z", {"y": y, "z": z, "x": np.arange(150) % 2})
    assert fit.loglik() < stats.poisson.logpmf(y[:-2], y[:-2].mean()).sum()
    with pytest.warns(rglm.ConvergenceWarning, match="smaller model has a higher likelihood"):
        verb(fit)


def test_a_profile_is_unbounded_where_a_level_of_zeros_says_nothing_of_the_count():
    data = DATA.assign(count=DATA["count"].where(DATA.g != "c", 0))
    with pytest.warns(rglm.SeparationWarning):
        fit = zeroinfl("count ~ x + g | g", data)
    assert fit.confint("count_gc").to_numpy().tolist() == [[-np.inf, np.inf]]


def test_a_log_link_with_an_offset_needs_no_start():
    data = drawn(300).assign(o=np.random.default_rng(1).uniform(-2, 0, 300))
    mean = 0.9 * np.exp(data.o)
    data["y"] = np.random.default_rng(2).beta(50 * mean, 50 * (1 - mean))
    fit = betareg("y ~ offset(o)", data, link="log")
    assert fit.coef().iloc[0] == pytest.approx(np.log(0.9), abs=0.03)


def test_check_finds_a_missing_curve():
    data = drawn(1500)
    mean = special.expit(data.x - 0.4 * data.x**2).clip(0.02)
    data["y"] = np.random.default_rng(0).beta(40 * mean, 40 * (1 - mean))
    assert betareg("y ~ x", data).check().problems == ["link"]
    assert betareg("share ~ x + g | z", data).check().problems == []


@pytest.mark.parametrize(
    ("fitter", "formula", "words"),
    [
        (hurdle, "I(count - 1) ~ x", "is -1 in row"),
        (zeroinfl, "I(count / 2) ~ x", "whole numbers"),
        (zeroinfl, "I(count + 1) ~ x", "no zeros"),
        (hurdle, "I(0 * count) ~ x", "0 in every row"),
        (hurdle, "count ~ x | z | g", "3 parts"),
        (betareg, "share ~ x | z | g", "3 parts"),
        (betareg, "round(share) ~ x", "QuasiBinomial"),
        (betareg, "g ~ x", "'g' holds labels"),
        (betareg, "share ~ x + I(x == max(x)) | I(x == max(x))", "no maximum.*row"),
        (polr, "g ~ x", "order of .* is unknown"),
        (polr, "I(0 * count) ~ x", "only the class"),
    ],
)
def test_bad_input_is_refused_with_its_cause(fitter, formula, words):
    with pytest.raises(GLMError, match=words):
        fitter(formula, DATA)


VERBS = {
    "anova": lambda fit: fit.anova().iloc[1:, -1],
    "anova 2": lambda fit: fit.anova(type=2).iloc[:, -1],
    "anova 3": lambda fit: fit.anova(type=3).iloc[:, -1],
    "add1": lambda fit: fit.add1(". ~ . + w", test="Rao").iloc[1:, -1],
    "confint": lambda fit: fit.confint(),
    "clusters": lambda fit: fit.tidy(vcov="~ id").std_error,
    "emmeans": lambda fit: fit.emmeans("g").pairs().tidy().std_error,
    "slopes": lambda fit: fit.avg_slopes("x").std_error,
    "comparisons": lambda fit: fit.avg_comparisons("g").std_error,
    "performance": lambda fit: fit.performance(DATA).estimate,
}


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("kind", ["probit", "hurdle negbin", "zeroinfl", "betareg precision"])
def test_no_verb_depends_on_the_order_of_the_rows(kind, verb):
    own, known = (VERBS[verb](x) for x in (fit_to(kind, DATA[::-1]), fitted(kind)))
    assert np.isfinite(known).all(axis=None)
    assert_allclose(own, known, rtol=1e-4)


def test_the_pseudo_r_squared_counts_rows_by_their_weights():
    fit = fit_to("betareg precision", DATA, weights="w")
    pairs = np.array([fit.predict(type="link"), special.logit(DATA.share)]).repeat(DATA.w, axis=1)
    assert fit.pseudo_r_squared == pytest.approx(np.corrcoef(pairs)[0, 1] ** 2)
