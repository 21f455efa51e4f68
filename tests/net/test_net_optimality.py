"""Each solution meets the conditions of Karush, Kuhn and Tucker, computed here on a dense X."""

import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import rglm
from rglm import Binomial, ConvergenceWarning, Multinomial, Poisson, SeparationWarning, glm, glmnet

DATA = simulated(400)
TERMS = "x * a + z + g"
LINKS = {  # the mean, and its slope
    "identity": (lambda x: x, np.ones_like),
    "log": (np.exp, np.exp),
    "logit": (special.expit, stats.logistic.pdf),
    "probit": (stats.norm.cdf, stats.norm.pdf),
    "cauchit": (stats.cauchy.cdf, stats.cauchy.pdf),
    "cloglog": (lambda x: -np.expm1(-np.exp(x)), lambda x: np.exp(x - np.exp(x))),
    "inverse": (lambda x: 1 / x, lambda x: -1 / x**2),
    "sqrt": (np.square, lambda x: 2 * x),
}
TAILS = {  # the slopes of log μ and of −log(1 − μ)
    "probit": lambda x: np.exp(stats.norm.logpdf(x) - special.log_ndtr([x, -x])),
    "cloglog": lambda x: (1 / special.exprel(np.exp(x)), np.exp(x)),
}


def scores(family, y, eta):
    if family.has_classes:
        return pd.get_dummies(y).to_numpy(float) - special.softmax(eta, axis=1)
    y, name = np.asarray(y, float)[:, None], family.link.name
    mu, slope = (f(eta) for f in LINKS[name])
    if name in TAILS:  # where μ(1 − μ) can round to zero
        up, down = TAILS[name](eta)
        return np.where(y == 1, up, -down)
    return y - mu if name == "logit" else (y - mu) * slope / family.variance(mu)


def assert_optimal(fit, y, w=None, offset=0.0, factors=None, standardize=True, every=7):
    table = fit.model_matrix()
    x, has_penalty = table.to_numpy(), table.columns != "(Intercept)"
    w = np.ones(len(x)) / len(x) if w is None else np.asarray(w / w.sum())
    sd = np.sqrt(w @ (x - w @ x) ** 2).round(12)
    f = np.zeros(len(sd))
    f[has_penalty] = 1 if factors is None else np.array(factors) / np.mean(factors)
    scale, spread = sd if standardize else np.ones(len(sd)), 1
    if fit.family.linear:
        rest = np.asarray(y - offset)
        spread = np.sqrt(w @ (rest - (w @ rest) * (not has_penalty.all())) ** 2)
    for strength in fit.lambdas[::-every]:
        beta = np.atleast_2d(fit.coef(strength))
        eta = x @ beta.T + np.reshape(np.asarray(offset), (-1, 1))
        pull = (scores(fit.family, y, eta).T * w) @ x
        pull -= strength * (1 - fit.alpha) * f * scale**2 * beta / spread
        bound = strength * fit.alpha * f * scale
        excess = np.where(beta == 0, np.abs(pull) - bound, np.abs(pull - bound * np.sign(beta)))
        assert (excess / np.where(sd > 0, sd, 1)).max() < 1e-7


@pytest.mark.parametrize("alpha", [1, 0.4, 0])
@pytest.mark.parametrize(
    ("y", "family"),
    [
        ("real", rglm.Gaussian()),
        ("positive", rglm.Gaussian("log")),
        *(("binary", Binomial(link)) for link in ("logit", "probit", "cloglog", "cauchit")),
        ("binary", rglm.QuasiBinomial()),
        ("count", Poisson()),
        ("positive", rglm.QuasiPoisson("sqrt")),
        ("spread", rglm.NegativeBinomial(2)),
        ("spread", rglm.Tweedie(1.5)),
        ("positive", rglm.Gamma()),
        ("positive", rglm.Gamma("log")),
        ("positive", rglm.Gamma("identity")),
        ("positive", rglm.InverseGaussian("log")),
        ("positive", rglm.Quasi("log", "mu^2")),
        ("kind", Multinomial()),
    ],
    ids=str,
)
def test_every_family(y, family, alpha):
    offset = None if family.has_classes else "z / 20"
    factors = [1, 2, 2, 0, *[0.5] * 11, 1, 1]
    options = {"penalty_factor": factors, "weights": "w", "offset": offset, "nlambda": 30}
    fit = glmnet(f"{y} ~ {TERMS}", DATA, family, alpha, **options)
    assert_optimal(fit, DATA[y], DATA.w, DATA.z / 20 if offset else 0.0, factors, every=3)


KINDS = [("real", "gaussian"), ("binary", "binomial"), ("kind", "multinomial")]


@pytest.mark.parametrize(("y", "family"), KINDS)
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    "terms",
    [
        "x + I(x + 0) + I(-2 * x) + z + I(x + z) + I(0 * x + 3) + I(0 * x)",
        "g + I(g < 'g05') + a:g",
        "0 + a + x + z",
        "0 + x + I(0 * x + 3)",
        "x:g + C(a, contr.sum) + poly(z, 3)",
    ],
)
def test_awkward_columns(terms, standardize, y, family):
    fit = glmnet(f"{y} ~ {terms}", DATA, family, standardize=standardize, nlambda=25)
    assert_optimal(fit, DATA[y], standardize=standardize, every=3)


def test_equal_columns_share_their_coefficient_and_a_constant_has_none():
    values = glmnet("real ~ x + I(x + 0) + I(0 * x + 0.1)", DATA, lambda_=0.1).coef()
    alone = glmnet("real ~ x + I(0 * x)", DATA, lambda_=0.1).coef()["x"]
    assert_allclose(values.iloc[1:], [alone / 2, alone / 2, 0], rtol=1e-4)


@pytest.mark.parametrize(("y", "family"), KINDS)
@pytest.mark.parametrize("alpha", [1, 0.05, 0])
def test_more_columns_than_rows(y, family, alpha):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(40, 300))).add_prefix("n")
    data = DATA[[y, "x", "a"]][:40].join(noise)
    factors = [0, *[1] * 302]
    for strengths in ({"nlambda": 20}, {"lambda_": 1e-4}):
        fit = glmnet(f"{y} ~ .", data, family, alpha, penalty_factor=factors, **strengths)
        assert_optimal(fit, data[y], factors=factors)


@pytest.mark.parametrize("alpha", [1, 0])
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("count ~ x + f", "poisson"),
        ("real ~ x + f + h", "gaussian"),
        ("count ~ x + f + parent + x:h", "poisson"),
        ("kind ~ x + h", "multinomial"),
    ],
)
def test_large_factors(formula, family, alpha):
    data, rng = simulated(2500), np.random.default_rng(2)
    f, h = rng.integers(700, size=2500), rng.integers(600, size=2500)
    data = data.assign(f=pd.Categorical(f), h=pd.Categorical(h), parent=pd.Categorical(f // 7))
    fit = glmnet(formula, data, family, alpha, nlambda=8, lambda_min_ratio=0.003)
    assert_optimal(fit, data[formula.split()[0]], every=2)


@given(
    st.integers(0, 999),
    st.integers(12, 60),
    st.sampled_from([0, 0.3, 1]),
    st.sampled_from([("real", "gaussian"), ("count", "poisson"), ("positive", rglm.Gamma("log"))]),
    st.floats(-4, 0),
)
def test_small_random_problems(seed, rows, alpha, kind, power):
    data = simulated(rows, seed)
    fit = glmnet(f"{kind[0]} ~ x * g + z", data, kind[1], alpha, 10**power, weights="w")
    assert_optimal(fit, data[kind[0]], data.w)


@given(st.integers(0, 999), st.sampled_from([0, 0.5, 1]), st.sampled_from(KINDS))
def test_order_units_and_repeats_do_not_matter(seed, alpha, kind):
    data, formula = simulated(60, seed), f"{kind[0]} ~ x + z + a"

    def means(rows, at, **options):
        fit = glmnet(formula, rows, kind[1], alpha, nlambda=4, lambda_min_ratio=0.05, **options)
        return np.r_[fit.lambdas, np.ravel(fit.predict(at, "response"))]

    known, moved = means(data, data, weights="w"), data.assign(x=1e6 + data.x, z=data.z / 1e9)
    repeated = data.loc[data.index.repeat(data.w)].sample(frac=1, random_state=seed)
    assert_allclose(means(repeated, data), known, atol=1e-6)
    assert_allclose(means(moved, moved, weights="w * 1000"), known, atol=1e-6)


@pytest.mark.parametrize(("shift", "unit"), [(0, 1e-9), (0, 1e9), (1e8, 1)])
def test_the_units_of_a_gaussian_response_do_not_matter(shift, unit):
    known = glmnet(f"real ~ {TERMS}", DATA, alpha=0.5)
    fit = glmnet(f"real ~ {TERMS}", DATA.assign(real=shift + unit * DATA.real), alpha=0.5)
    assert_allclose(fit.coef()[1:] / unit, known.coef()[1:], atol=1e-4)


def test_counts_of_trials_are_repeated_rows():
    counts = DATA.groupby(["a", "g"], as_index=False).binary.agg(["sum", "size"])
    fit = glmnet("cbind(sum, size - sum) ~ a + g", counts, Binomial, lambda_=0.01)
    known = glmnet("binary ~ a + g", DATA, Binomial, lambda_=0.01)
    assert_allclose(fit.coef(), known.coef(), atol=1e-6)


@pytest.mark.parametrize(("y", "family"), [*KINDS, ("count", "poisson")])
def test_no_penalty_is_the_plain_fit(y, family):
    fit = glmnet(f"{y} ~ {TERMS}", DATA, family, nlambda=3, lambda_min_ratio=0.1)
    assert_allclose(fit.fitted(0), glm(f"{y} ~ {TERMS}", DATA, family).fitted(), atol=1e-6)


def test_a_penalty_keeps_separated_estimates_finite():
    data = DATA.assign(binary=1 * (DATA.x > 0))
    fit = glmnet("binary ~ x + z", data, Binomial, lambda_=[1e-3, 1e-6, 1e-9])
    assert_optimal(fit, data.binary, every=1)
    assert (np.diff(fit.coef().loc["x"]) > 1).all()
    for options in ({"lambda_": 0}, {"lambda_": 0.1, "penalty_factor": [0, 1]}):
        with pytest.warns(SeparationWarning, match="no penalty"):
            assert "separate" in str(glmnet("binary ~ x + z", data, Binomial, **options))


def test_a_path_ends_where_its_means_stop_being_valid():
    with pytest.warns(ConvergenceWarning, match="log link stops giving valid means"):
        fit = glmnet("binary ~ x + z", DATA.assign(binary=1 * (DATA.x > 0)), Binomial("log"))
    assert not fit.converged
    assert_optimal(fit, 1 * (DATA.x > 0), every=1)
    with pytest.raises(rglm.GLMError, match="No solution"):
        fit.coef(1e-5)
