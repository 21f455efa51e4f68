"""The criterion of an additive model, against mixed models, GLMs and its own differences."""

import numpy as np
import pytest
from additive import KINDS, curved, fit_of
from scipy import stats

import rglm
from rglm.engine.mixed.response import Response
from rglm.engine.smooth import search
from rglm.engine.smooth.criterion import Exact, Quadratic, Working
from rglm.engine.smooth.dispersion import Dispersion
from rglm.engine.smooth.penalties import Penalties, penalty_weights

DATA = curved()


@pytest.mark.parametrize("method", ["REML", "ML"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_gradient_is_exact(kind, method):
    fit = fit_of(kind, "f + s(x) + te(z, v, k = 4) + (1 | g)", DATA, method=method, weights="w")
    family, reml = fit.model.distribution, method == "REML"
    penalties, extras = (
        Penalties(penalty_weights(fit.design.expansion, False)),
        np.ones(int(family.estimates_theta)),
    )
    quadratic = Quadratic.at(fit.design, Response.at(family, extras), fit.estimate.beta)
    dispersion = Dispersion.of(fit.design, family, reml * int(np.sum(~penalties.penalised)))
    working = Working(quadratic, penalties, dispersion, reml)
    theta = 3 * penalties.units(quadratic.gram.diagonal())
    exact, near, x = Exact(fit.design, family, working), working.at(theta), np.append(theta, extras)
    slopes = [
        np.subtract(*(exact.at(x + side * step, near, 0.0).value for side in (1, -1))) / 2e-4
        for step in np.diag(1e-4 * x)
    ]
    np.testing.assert_allclose(exact.at(x, near, 0.0).gradient * x, slopes, rtol=1e-5, atol=1e-5)


def test_random_effects_alone_give_the_linear_mixed_model():
    fit, mixed = (
        fitter("normal ~ x + (1 | g)", DATA, weights="w") for fitter in (rglm.gam, rglm.lmer)
    )
    assert fit.smoothing.criterion == pytest.approx(-mixed.loglik())
    np.testing.assert_allclose(fit.fitted(), mixed.fitted(), atol=1e-6)
    np.testing.assert_allclose(*(x.summary().coefficients.iloc[:, :2] for x in (fit, mixed)), 1e-5)


@pytest.mark.parametrize("kind", ["gaussian", "logit", "poisson"])
def test_a_smooth_that_is_a_line_is_exactly_the_glm(kind):
    z, place = np.divmod(np.arange(150), 30)  # the mean at each z is on the line
    swing, successes = (-1) ** place, np.array([6, 10, 15, 20, 24])[z]
    data = {"z": z, "normal": z / 9 + swing, "binary": place < successes, "count": 2**z + swing}
    response, family = KINDS[kind]
    fit, plain = (
        rglm.gam(f"{response} ~ s(z, k = 4)", data, family),
        rglm.glm(f"{response} ~ z", data, family),
    )
    assert fit.smoothing.theta == [0]
    assert fit.summary().smooths["edf"].item() == 1
    assert (fit.deviance, fit.aic) == pytest.approx((plain.deviance, plain.aic))
    wanted = plain.summary().coefficients.iloc[1, 3]
    assert fit.summary().smooths["p-value"].item() == pytest.approx(wanted, rel=1e-2)


@pytest.mark.parametrize("kind", ["logit", "gamma"])
def test_the_short_route_for_many_rows_ends_where_the_long_one_does(kind, monkeypatch):
    data, right = curved(search.MANY_ROWS), "s(x, bs = 'cr') + s(z, bs = 'cr')"
    short = fit_of(kind, right, data)
    monkeypatch.setattr(search, "MANY_ROWS", np.inf)
    long = fit_of(kind, right, data)
    assert short.smoothing.criterion == pytest.approx(long.smoothing.criterion, abs=1e-5)
    tables = [x.predict(data[:50], se_fit=True) for x in (short, long)]
    np.testing.assert_allclose(tables[0].fit, tables[1].fit, atol=1e-3 * tables[1].se_fit.min())
    np.testing.assert_allclose(tables[0].se_fit, tables[1].se_fit, rtol=1e-3)


def test_a_separated_level_is_named_and_leaves_the_smooth_finite():
    data = DATA.assign(binary=DATA.binary.where(DATA.f != "c", 0))
    with pytest.warns(rglm.SeparationWarning, match="no events where f is 'c'"):
        fit = fit_of("logit", "f + s(x)", data)
    assert fit.infinite == ["fc"]
    assert fit.summary().smooths["p-value"].item() < 1e-3


def test_a_line_that_is_also_a_term_is_aliased_and_changes_no_prediction():
    fits = [
        fit_of("poisson", right, DATA.assign(year=DATA.x + 1e5))
        for right in ("s(x)", "year + s(x)")
    ]
    np.testing.assert_allclose(fits[0].fitted(), fits[1].fitted(), rtol=1e-5)
    assert fits[1].coef().isna().sum() == 1


def test_the_corrected_df_ignore_units_row_order_and_the_coding_of_plain_terms():
    other = DATA[::-1].assign(
        x=5 - 1e3 * DATA.x, normal=DATA.normal / 50, f=DATA.f.replace("a", "d"), v=DATA.v + 9
    )
    first, second = (
        fit_of("gaussian", "f + v + s(x, bs = 'cr') + (1 | g)", data).smoothing
        for data in (DATA, other)
    )
    assert first.edf.sum() < first.corrected_df < first.test_df.sum()
    assert second.corrected_df == pytest.approx(first.corrected_df, rel=1e-5)


def test_a_smooth_that_separates_the_responses_says_so():
    with pytest.warns(rglm.SeparationWarning, match="smooths predict every response exactly"):
        fit_of("logit", "s(x) + s(z)", DATA.assign(binary=abs(DATA.x - 0.5) < 0.2))


def test_a_mode_beyond_the_range_of_the_means_is_refused():
    with pytest.raises(rglm.GLMError, match="end of their range"):
        rglm.gam("binary ~ s(x) + s(z)", DATA, rglm.Binomial("log"))


@pytest.mark.filterwarnings("error")
def test_a_level_with_one_row_has_no_test():
    data = DATA.assign(f=DATA.f.where(DATA.index > 0, "d"))
    p = fit_of("gaussian", "f + s(x, by = f)", data).summary().smooths["p-value"]
    assert p.isna().tolist() == [False, False, False, True]


def test_beside_another_random_effect_a_null_one_has_uniform_p_values():
    rng, p = np.random.default_rng(1), []
    for _ in range(150):
        y = rng.normal(size=12)[DATA.g.astype(int)] + rng.normal(size=len(DATA))
        fit = fit_of("gaussian", "z + (z || g)", DATA.assign(normal=y))
        p.append(fit.summary().smooths["p-value"].iloc[1])
    assert stats.kstest(p, "uniform").pvalue > 0.001


@pytest.mark.parametrize("family", [rglm.Gaussian(), rglm.Gamma("log"), rglm.QuasiPoisson()])
def test_a_constant_response_is_refused(family):
    with pytest.raises(rglm.GLMError, match="every response exactly"):
        rglm.gam("y ~ s(x)", DATA.assign(y=3.0), family)


@pytest.mark.parametrize("seed", range(12))
def test_a_far_out_row_that_a_line_misses_does_not_stop_the_search(seed):
    rng = np.random.default_rng(seed)
    x = np.append(rng.lognormal(size=300), 150)
    eta = 2 * np.tanh(x - 1) * (-1) ** (seed // 2)
    data = {
        "x": x,
        "wins": rng.binomial(10, 1 / (1 + np.exp(-eta))),
        "y": rng.poisson(np.exp(eta + 2)),
    }
    response, family = [("y", "poisson"), ("cbind(wins, 10 - wins)", "binomial")][seed % 2]
    fit = rglm.gam(f"{response} ~ s(x)", data, family)
    assert fit.converged
    assert np.median(np.abs(fit.predict() - eta - 2 * (family == "poisson"))) < 0.25
