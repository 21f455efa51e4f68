"""Intervals of mixed models, against R and against the definition of a profile."""

import numpy as np
import pytest
from mixed import FITTERS, assert_near, from_r, grouped
from scipy import optimize, stats

import rglm
from rglm import GLMError

pytestmark = pytest.mark.filterwarnings("ignore::rglm.SingularWarning")
R = from_r()
DATA, LIMIT = R["data"], stats.chi2.ppf(0.95, 1)


@pytest.mark.parametrize("want", R["profiles"], ids=lambda x: x["formula"])
def test_profiles_match_lme4(want):
    ends = rglm.lmer(want["formula"], DATA).confint()
    assert sorted(ends.index) == sorted(want["rows"])
    assert_near(ends.loc[want["rows"]], want["values"], 1e-3, 1e-3)


@pytest.mark.parametrize(
    ("kind", "fitter", "formula"),
    [
        ("negbin", rglm.glmer_nb, "spread ~ x + (1 | g)"),
        ("zeroinfl", rglm.zeroinfl, "inflated ~ x + (1 | g) | 1"),
        ("betareg", rglm.betareg, "share ~ x + (1 | g)"),
    ],
)
def test_profiles_match_glmmtmb(kind, fitter, formula):
    log_sd, slope = R["part_profiles"][kind]
    assert_near(fitter(formula, DATA).confint([0, 2]), [np.exp(log_sd), slope], 2e-3)


def test_an_ordinal_profile_matches_clmm2():
    ends = rglm.polr("grade ~ x + (1 | g)", DATA).confint("theta_")
    assert_near(ends, R["part_profiles"]["polr"], 2e-3)


@pytest.mark.parametrize("kind", FITTERS)
def test_holding_a_coefficient_at_an_end_costs_the_limit(kind):
    data = grouped()
    fit = FITTERS[kind]("x + f + (x | g)", data).by_maximum_likelihood()
    name = fit.family.parts[0].prefix + "x"
    for end in fit.confint(name).iloc[0]:
        held = FITTERS[kind]("f + offset(held) + (x | g)", data.assign(held=end * data.x))
        assert_near(2 * (fit.loglik() - held.by_maximum_likelihood().loglik()), LIMIT, 1e-3)


def least_deviance(data, columns, start, held, value):
    """That of y ~ x with one factor, by dense algebra, with one sd or correlation held.

    The parameters are the sds, the correlations of the first column, a partial one, and σ.
    """
    x, q = np.column_stack([np.ones(len(data)), data.x]), len(columns)
    z, same = np.array(columns).T, np.equal.outer(*[data.g.to_numpy(object)] * 2)

    def deviance(free):
        theta = np.insert(free, held, value)
        r, correlation = theta[q:-1], np.eye(q)
        correlation[0, 1:] = correlation[1:, 0] = r[: q - 1]
        if q == 3:
            rest = np.sqrt((1 - r[0] ** 2) * (1 - r[1] ** 2))
            correlation[1, 2] = correlation[2, 1] = r[0] * r[1] + r[2] * rest
        scaled = z * theta[:q]
        root = np.linalg.cholesky(
            scaled @ correlation @ scaled.T * same + theta[-1] ** 2 * np.eye(len(x))
        )
        white = np.linalg.solve(root, np.column_stack([x, data.y]))
        squares = np.linalg.lstsq(white[:, :2], white[:, 2])[1][0]
        return squares + 2 * np.log(root.diagonal()).sum() + len(x) * np.log(2 * np.pi)

    bounds = [(0, None)] * q + [(-1, 1)] * (len(start) - q - 1) + [(0.1, None)]
    del bounds[held]
    return optimize.minimize(deviance, np.delete(start, held), method="SLSQP", bounds=bounds).fun


@pytest.mark.parametrize("case", ["three", "singular"])
def test_holding_a_variance_at_an_end_costs_the_limit(case):
    data = DATA.iloc[:120]
    columns, terms = [np.ones(120), data.x, data.z], "x + z"
    if case == "singular":  # whose slopes follow its intercepts
        rng = np.random.default_rng(1)
        effects = rng.normal(size=20)[data.g.factorize()[0]]
        data = data.assign(y=effects * (1 + 0.7 * data.x) + rng.normal(0, 0.6, 120))
        columns, terms = columns[:2], "x"
    fit = rglm.lmer(f"y ~ x + ({terms} | g)", data, reml=False)
    assert fit.is_singular() or case == "three"
    ends, q = fit.confint("theta_").to_numpy(), len(columns)
    start = fit.var_corr()["sdcor"].to_numpy().copy()
    start[q:-1] *= 0.8
    for held in set(range(len(start))) - {5}:  # the partial correlation is not one of the fit's
        for end in ends[held]:
            rise = least_deviance(data, columns, start, held, end) - fit.deviance
            assert rise < LIMIT + 5e-3 if end in (0, 1, -1) else abs(rise - LIMIT) < 5e-3


def test_a_variance_of_zero_has_an_interval_from_zero():
    data = DATA.assign(y=DATA.y - DATA.groupby("g").y.transform("mean"))
    ends = rglm.lmer("y ~ 1 + (1 | g)", data).confint()
    assert ends.iloc[0, 0] == 0 < ends.iloc[0, 1] and np.isfinite(ends).all(axis=None)


@pytest.mark.filterwarnings("ignore::rglm.SeparationWarning")
def test_a_separated_coefficient_has_one_finite_end():
    data = grouped()
    data = data.assign(binary=data.binary * (data.f != "c"), c=1.0 * (data.f == "c"))
    fit = FITTERS["logit"]("x + c + (1 | g)", data)
    low, high = fit.confint("c").iloc[0]
    held = FITTERS["logit"]("x + offset(held) + (1 | g)", data.assign(held=high * data.c))
    assert low == -np.inf
    assert_near(2 * (fit.loglik() - held.loglik()), LIMIT, 1e-3)
    with pytest.warns(rglm.GLMWarning, match="no bootstrap interval"):
        assert fit.confint("c", method="boot", nsim=3, seed=1).isna().all(axis=None)
    rest = FITTERS["logit"]("x + (1 | g)", data, subset="c == 0")
    assert_near(fit.confint([0, 1, 2]), rest.confint(), 1e-3)


def test_wald_intervals_agree_with_the_summary():
    fit = rglm.lmer("y ~ x + (1 | g)", DATA)
    table, ends = fit.summary().coefficients, fit.confint(method="wald")
    reach = stats.t.ppf(0.975, table["df"]) * table["Std. Error"]
    assert_near(ends.iloc[2:, 1], table["Estimate"] + reach)
    assert ends.iloc[:2].isna().all(axis=None)


def test_the_bootstrap_has_the_spread_of_the_estimates():
    fit = rglm.lmer("y ~ x + (1 | g)", DATA)
    errors = fit.summary().coefficients["Std. Error"]
    assert_near(fit.boot_mer(rglm.fixef, 150, seed=1).std(), errors, 0.2)
    kept = fit.boot_mer(rglm.fixef, 30, seed=1, re_form=None)
    assert kept["(Intercept)"].std() < errors.iloc[0] / 2


@pytest.mark.parametrize("kind", ["logit", "negbin", "polr", "hurdle", "betareg"])
def test_a_bootstrap_interval_is_repeatable_and_surrounds_the_estimate(kind):
    fit = FITTERS[kind]("x + (1 | g)", grouped())
    first, second = (fit.confint("beta_", method="boot", nsim=12, seed=2) for _ in range(2))
    assert first.equals(second)
    assert ((first.iloc[:, 0] < fit.fixef()) & (fit.fixef() < first.iloc[:, 1])).all()


def test_a_refit_to_draws_never_returns_to_the_real_responses():
    fit = rglm.lmer("y ~ x + (1 | g)", DATA)
    for function in (lambda x: x.update(". ~ . - x").deviance, lambda x: x.add1("~ . + f")["AIC"]):
        with pytest.raises(GLMError, match="boot_mer drew"):
            fit.boot_mer(function, 2)
    assert fit.boot_mer(lambda x: x.drop1(test="Chisq")["LRT"].iloc[1], 3, 1)[0].nunique() == 3
    with pytest.raises(GLMError, match="must return numbers"):
        fit.boot_mer(rglm.ranef, 2)
