"""Covariances beside a large factor, which need no p × p matrix, and one that a fit carries."""

import dask.dataframe as dd
import maketables
import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, glm, lm
from rglm.design.layout import Bordered
from rglm.engine.information import BorderedInformation

rng = np.random.default_rng(0)
DATA = simulated(6000).assign(
    town=pd.Categorical(np.arange(6000) % 320),
    county=lambda d: d.index % 40,  # each town lies in one
    year=rng.integers(25, size=6000),
    y=lambda d: d["count"] + 1,
)
NEW = DATA[:50]


@pytest.fixture
def no_full_matrix(monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("a p × p matrix was formed")

    def forbid():
        monkeypatch.setattr(Bordered, "__array__", refuse)
        monkeypatch.setattr(BorderedInformation, "inverse", property(refuse))

    return forbid


def dense_covariance(fit, vcov):
    x, mu = fit.model_matrix().to_numpy(), fit.fitted().to_numpy()
    bread, scores = np.linalg.inv(x.T @ (x * mu[:, None])), x * (DATA.y.to_numpy() - mu)[:, None]

    def clustered(*names):
        sums = pd.DataFrame(scores).groupby([DATA[name] for name in names]).sum().to_numpy()
        return sums.T @ sums * len(sums) / (len(sums) - 1)

    meats = {
        None: lambda: np.linalg.inv(bread),
        "HC1": lambda: scores.T @ scores * len(x) / fit.df_residual,
        "HC3": lambda: (s := scores / (1 - mu * ((x @ bread) * x).sum(1))[:, None]).T @ s,
        "~ year": lambda: clustered("year"),
        "~ county:year": lambda: clustered("county", "year"),
        "~ g + year": lambda: clustered("g") + clustered("year") - clustered("g", "year"),
    }
    return x, bread @ meats[vcov]() @ bread


@pytest.mark.filterwarnings("ignore:vcov gives some negative")
@pytest.mark.parametrize("vcov", [None, "HC1", "HC3", "~ year", "~ county:year", "~ g + year"])
@pytest.mark.parametrize("table", ["memory", "dask", "loaded"])
def test_errors_beside_a_large_factor_are_those_of_the_full_matrix(
    vcov, table, no_full_matrix, tmp_path
):
    formula = "y ~ x + town + a + ns(z, knots = 2)"
    x, full = dense_covariance(glm(formula, DATA, "poisson", epsilon=1e-13), vcov)
    no_full_matrix()
    data = dd.from_pandas(DATA, 3) if table == "dask" else DATA
    fit = glm(formula, data, "poisson", epsilon=1e-13, vcov=vcov)
    if table == "loaded":
        fit.save(tmp_path / "fit.json")
        fit = rglm.load(tmp_path / "fit.json")

    def errors(weights):
        variances = ((weights @ full) * weights).sum(axis=1)
        return np.sqrt(np.where(variances < 0, np.nan, variances))

    assert_allclose(fit.tidy().std_error, errors(np.eye(len(full))), rtol=1e-5)
    assert_allclose(fit.predict(NEW, se_fit=True).se_fit, errors(x[:50]), rtol=1e-5)
    town = fit.coef().index.str.startswith("town")
    by_term = fit.predict(NEW, "terms", se_fit=True)["se_fit"]
    assert_allclose(by_term["town"], errors((x[:50] - x.mean(axis=0)) * town), rtol=1e-5)
    assert_allclose(fit.delta_method("x")["SE"], np.sqrt(full[1, 1]), rtol=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_other_verbs_form_no_full_matrix_either(family, no_full_matrix):
    fit = glm("y ~ x + town + a", DATA, family)
    columns = fit.model_matrix().filter(like="town")
    written_out = glm("y ~ x + columns + a", DATA, family)
    assert not isinstance(written_out.estimate.information.stored, Bordered) and len(columns)
    verbs = [
        lambda f: f.drop1()["Deviance"],
        lambda f: f.anova()["Deviance"],
        lambda f: f.hatvalues(),
        lambda f: f.confint("x"),
        lambda f: f.vif()["GVIF"],
        lambda f: f.avg_slopes("x")["std_error"],
    ]
    expected = [verb(written_out) for verb in verbs]
    no_full_matrix()
    for verb, known in zip(verbs, expected):
        assert_allclose(verb(fit), known, rtol=1e-5)
    assert fit.emmeans("a")["SE"].gt(0).all() and "Collinearity" in str(fit.check())


def test_a_fit_uses_the_covariance_that_it_carries_in_every_table():
    plain, fit = (lm("real ~ x + a", DATA, vcov=vcov) for vcov in (None, "~ county"))
    matrix = plain.vcov_cl("county")
    assert_allclose(fit.vcov(), matrix)
    for verb in [
        lambda f, **v: f.tidy(conf_int=True, **v).iloc[:, 1:],
        lambda f, **v: f.confint(**v),
        lambda f, **v: f.predict(NEW, interval="confidence", **v),
        lambda f, **v: f.linear_hypothesis(["amid", "ahi"], **v),
        lambda f, **v: f.emmeans("a", **v).pairs()["SE"],
        lambda f, **v: f.avg_slopes(**v)["std_error"],
    ]:
        assert_allclose(verb(fit), verb(plain, vcov=matrix))
        assert_allclose(verb(plain, vcov="~ county"), verb(plain, vcov=matrix))
        assert_allclose(verb(fit, vcov="model"), verb(plain))
    assert "clustering by county" in str(fit.summary()) and "vcov = '~ county'" in str(fit)
    assert "take no account of clustering by county" in str(fit.anova()) + str(fit.drop1())
    assert_allclose(fit.update(". ~ x").vcov(), plain.update(". ~ x").vcov_cl("county"))
    assert f"({np.sqrt(matrix.iloc[1, 1]):.3f})" in str(maketables.ETable([fit]).df.to_numpy())
    assert_allclose(fit.cooks_distance(), plain.cooks_distance())


@pytest.mark.parametrize(
    ("vcov", "message"),
    [
        ("county", 'vcov="~ id"'),
        ("", "not ''"),
        ("~ shire", "no column 'shire'"),
        (np.eye(2), "by name"),
    ],
)
def test_a_covariance_that_a_fit_cannot_carry_is_named(vcov, message):
    with pytest.raises(GLMError, match=message):
        lm("real ~ x", DATA, vcov=vcov)


def test_nothing_quietly_ignores_a_carried_covariance():
    fit = glm("y ~ x + a", DATA, "poisson", vcov="~ county")
    for verb in (fit.confint, fit.ratios):
        with pytest.raises(GLMError, match="uses the likelihood, not vcov"):
            verb(method="profile")
    for table in (fit.ratios(), fit.emmeans("a"), fit.emmeans("a").pairs(), fit.avg_slopes()):
        assert "clustering by county" in str(table)
    assert "clustering by county" in str(maketables.ETable([fit]).df.to_numpy())
    assert "clustering" not in str(fit.ratios(vcov="model"))
    row = lm("real ~ x", DATA, vcov="HC1").glance()
    assert row[["statistic", "p_value"]].isna().all(axis=None)
    with pytest.warns(rglm.GLMWarning, match="vcov has no effect"):
        fit.predict(vcov="HC1")


def test_a_fit_can_go_back_to_its_own_covariance(tmp_path):
    plain, fit = (lm("real ~ x", DATA, vcov=vcov) for vcov in (None, "HC1"))
    fit.update(vcov="model").save(tmp_path / "fit.json")
    assert_allclose(rglm.load(tmp_path / "fit.json").vcov(), plain.vcov())
    assert_allclose(fit.vcov("model"), plain.vcov())
    assert str(fit.update(vcov="model").drop1()) == str(plain.drop1())


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_clustered_variance_that_is_only_rounding_gives_no_test(family):
    panel = DATA[:200].assign(
        unit=lambda d: pd.Categorical(d.index % 10), t=lambda d: d.index // 10
    )
    for units in (1, 1e-9):
        data = panel.assign(y=panel.y * units)
        fit = glm("y ~ t + unit", data, "gaussian", vcov="~ unit")
        with pytest.warns(rglm.GLMWarning, match="no variance"):
            errors = fit.tidy().set_index("term")["std_error"]
        assert errors.filter(like="unit").isna().all() and errors["t"] > 0
    with pytest.raises(GLMError, match="variance of zero"):
        glm("y ~ unit", panel, family, vcov="~ unit").linear_hypothesis("unit1 = 0")
