"""Tests of the terms of mixed models, against R and against fits made apart."""

import numpy as np
import pytest
from mixed import FITTERS, assert_near, from_r, grouped

import rglm
from rglm import GLMError

pytestmark = pytest.mark.filterwarnings("ignore::rglm.SingularWarning")
R = from_r()
DATA = R["data"]
LINEAR = {
    "crossed": ("y ~ f * arm + x + (x | g)", {}),
    "slopes": ("y ~ f * x + arm + (1 | g) + (1 | h)", {}),
    "weights": ("y ~ f * arm + (1 | g)", {"weights": "w"}),
    "ml": ("y ~ poly(x, 2) + arm + (1 | top/g)", {"reml": False}),
    "origin": ("y ~ 0 + arm + x + (1 | g)", {}),
    "aliased": ("y ~ x + x2 + arm + (1 | g)", {}),
    "empty": ("y ~ f * arm + (1 | g)", {"subset": "!(f == 'c' & arm == 'r')"}),
}
# lmerTest drops an aliased column first, and fills in an empty cell.
OTHERWISE = {
    **{("aliased", kind): ["x2"] + ["x"] * (kind > 1) for kind in (1, 2, 3)},
    ("empty", 3): ["f", "arm"],
}


@pytest.mark.parametrize("kind", [1, 2, 3])
@pytest.mark.parametrize("name", LINEAR)
def test_f_tests_match_lmertest(name, kind):
    formula, options = LINEAR[name]
    table, want = rglm.lmer(formula, DATA, **options).anova(type=kind), R["anova"][name][kind - 1]
    assert sorted(table.index) == sorted(want["rows"])
    same = [i for i, x in enumerate(want["rows"]) if x not in OTHERWISE.get((name, kind), ())]
    assert_near(table.loc[want["rows"]].iloc[same], np.array(want["values"], float)[same], 1e-3)


@pytest.mark.parametrize(("name", "kind"), OTHERWISE)
def test_the_hypotheses_are_those_of_lm(name, kind):
    formula, options = LINEAR[name]
    data = DATA.assign(g=DATA.index // 2, h=DATA.index % 2)
    plain = rglm.lm(formula.partition(" + (")[0], data, **options)
    # With no variance between groups, the two models are the same.
    pairs = plain.residuals().groupby(data.g).transform("mean")
    data["y"] -= pairs + (plain.residuals() - pairs).groupby(data.h).transform("mean")
    fit = rglm.lmer(formula, data, **options)
    table, want = fit.anova(type=kind), plain.update(data=data).anova(type=kind)
    assert not any(fit.var_corr()["vcov"][:-1])
    assert_near(table["NumDF"], want["Df"].reindex(table.index, fill_value=0))
    assert_near(table["F value"], want["F value"].reindex(table.index))


@pytest.mark.parametrize("contrast", ["contr.sum", "contr.helmert", "contr.poly", "contr.SAS"])
@pytest.mark.parametrize("name", ["crossed", "slopes", "empty"])
def test_f_tests_do_not_depend_on_the_contrasts(name, contrast):
    formula, options = LINEAR[name]
    fit = rglm.lmer(formula, DATA, **options)
    other = fit.update(contrasts={"f": contrast, "arm": contrast})
    for kind in (1, 2, 3):
        assert_near(other.anova(type=kind), fit.anova(type=kind), 1e-3)


def test_type_two_says_which_terms_depend_on_an_origin():
    assert rglm.lmer(LINEAR["slopes"][0], DATA).anova(type=2).footer.endswith("are zero: f.")


def test_a_hypothesis_has_satterthwaites_denominator():
    fit = rglm.lmer("y ~ f + arm + x + (x + z | g)", DATA)
    row = fit.linear_hypothesis(["fb = 0.1", "armq = armr"], test="F").iloc[1]
    assert_near(row[["Df", "Res.Df", "F", "Pr(>F)"]], R["joint"][0], 1e-3)
    columns = ["DenDF", "Pr(>F)"]
    assert_near(fit.waldtest("arm", test="F").iloc[1][columns], fit.anova().loc["arm", columns])


def test_other_mixed_models_have_no_f_test():
    fit = rglm.glmer("count ~ f + x + (1 | g)", DATA, "poisson")
    for verb, first in (
        (fit.linear_hypothesis, ["x"]),
        (fit.waldtest, []),
        (fit.drop1, []),
        (fit.anova, []),
    ):
        with pytest.raises(GLMError, match="Chisq"):
            verb(*first, test="F")


def test_wald_tests_and_deletions_match_glmmtmb():
    fit = rglm.glmer("count ~ f + x + (x | g)", DATA, "poisson")
    assert_near(fit.anova(type=2)[["Chisq"]], R["counts"]["wald"], 1e-3)
    assert_near(fit.drop1(test="Chisq")[["AIC", "LRT"]], R["counts"]["drop1"])


@pytest.mark.parametrize("kind", FITTERS)
def test_every_likelihood_ratio_is_that_of_two_fits(kind):
    data = grouped()
    small, large = (FITTERS[kind](f"{x} + (1 | g)", data) for x in ("x", "x + f"))
    ml = [fit.by_maximum_likelihood() for fit in (small, large)]
    want, label = 2 * (ml[1].loglik() - ml[0].loglik()), large.recipe.formula.labels[1]
    deletions, additions = large.drop1(test="Chisq"), small.add1("~ . + f", test="Chisq")
    got = [
        rglm.anova(small, large)["Chisq"].iloc[1],
        rglm.lrtest(small, large)["Chisq"].iloc[1],
        deletions.loc[label, "LRT"],
        additions.loc[label, "LRT"],
        large.anova(type=2, test="LRT").loc[label, "LR Chisq"],
        large.anova(type=3, test="LRT").loc[label, "LR Chisq"],
    ]
    assert_near(got, [want] * len(got), atol=1e-4)
    assert_near(deletions.loc[[label, "<none>"], "AIC"], [x.aic for x in ml])
    assert_near(additions["AIC"], [x.aic for x in ml])
    assert ("refitted by ML" in deletions.footer) == (kind == "lmer")


@pytest.mark.parametrize("kind", ["lmer", "gamma_log", "negbin", "polr", "betareg"])
def test_sequential_tests_are_likelihood_ratios(kind):
    from scipy.stats import chi2

    small, large = (FITTERS[kind](f"{x} + (1 | g)", grouped()) for x in ("x", "x + f"))
    change = rglm.anova(small, large)["Chisq"].iloc[1]
    assert_near(large.anova(type=1, test="LRT").loc["f"].iloc[-1], chi2.sf(change, 2), 1e-3, 0)


def test_a_glm_is_compared_at_its_own_best_dispersion():
    data = grouped()
    plain = rglm.glm("positive ~ x", data, rglm.Gamma("log"))
    mixed = FITTERS["gamma_log"]("x + (1 | g)", data)
    table = rglm.lrtest(plain, mixed)
    assert_near(table["Chisq"].iloc[1], mixed.ranova()["LRT"].iloc[1], 1e-6)
    assert_near(table["Chisq"], rglm.anova(plain, mixed)["Chisq"], 1e-6)
    assert "boundary" in table.footer


def test_fits_that_cannot_be_compared_are_refused():
    data = grouped()
    gamma, normal = (FITTERS[x]("x + (1 | g)", data) for x in ("gamma_log", "gaussian_log"))
    with pytest.raises(GLMError, match="not nested"):
        rglm.anova(gamma, normal)
    counts = FITTERS["poisson"]("x + f + (1 | g)", data)
    for verb in (rglm.anova, rglm.lrtest):
        with pytest.raises(GLMError, match="n_agq"):
            verb(counts, counts.update(". ~ . - f", n_agq=5))
    with pytest.raises(GLMError, match="differ in their random terms"):
        counts.waldtest(". ~ x + (1 | h)")


def test_the_poisson_is_nested_in_the_negative_binomial():
    counts = rglm.glmer("spread ~ x + (1 | g)", DATA, "poisson")
    assert rglm.anova(counts, rglm.glmer_nb("spread ~ x + (1 | g)", DATA))["Df"].iloc[1] == 1


def test_step_searches_by_ml_and_returns_to_reml():
    fit = rglm.lmer("y ~ x + h + w + (1 | g)", DATA)
    chosen = fit.step(trace=False)
    assert chosen.call.reml and chosen.mixed
    assert chosen.drop1(test="Chisq")["AIC"].idxmin() == "<none>"
    with pytest.raises(GLMError, match="k is for AIC"):
        fit.drop1(k=5)
    with pytest.raises(GLMError, match="see ranova"):
        fit.drop1("~ (1 | g)")


def test_ranova_matches_lmertest():
    table = rglm.lmer("y ~ x + (x + z | g) + (1 | h)", DATA).ranova()
    assert list(table.index) == R["ranova"]["rows"]
    assert_near(table, R["ranova"]["values"])


@pytest.mark.parametrize(
    ("terms", "reduced"),
    [
        ("(x || g)", ["(0 + x | g)", "(1 | g)"]),
        ("(1 | g) + (0 + x | g)", ["(0 + x | g)", "(1 | g)"]),
        ("(0 + x | g) + (1 | h)", ["(1 | h)", "(0 + x | g)"]),
        ("(0 + f | g)", ["(1 | g)"]),
        ("(0 + f || g) + (1 | h)", ["(1 | h)", "(0 + f || g)"]),
        ("(1 | top/g)", ["(1 | top)", "(1 | g)"]),
    ],
)
def test_ranova_compares_only_models_within_the_fit(terms, reduced):
    fit, *others = (rglm.lmer(f"y ~ x + {x}", DATA) for x in (terms, *reduced))
    table = fit.ranova()
    assert_near(table["logLik"], [x.loglik() for x in (fit, *others)], 1e-7)
    assert table["npar"].tolist() == [x.n_parameters for x in (fit, *others)]


def test_nominal_tests_count_the_variances():
    fit = rglm.polr("grade ~ x + (1 | g)", DATA)
    assert_near(fit.nominal_test()["AIC"], [fit.aic, fit.update(nominal="~ x").aic])


def test_criteria_of_different_fixed_effects_are_by_ml():
    fits = [rglm.lmer(f"y ~ {x} + (1 | g)", DATA) for x in ("x", "x + f")]
    with pytest.warns(rglm.GLMWarning, match="refits by ML"):
        table = rglm.BIC(*fits)
    ml = [fit.update(reml=False) for fit in fits]
    assert_near(table["BIC"], [-2 * x.loglik() + np.log(200) * x.n_parameters for x in ml])


def test_other_contrasts_do_not_change_a_comparison_of_criteria():
    fits = [rglm.lmer("y ~ f + (1 | g)", DATA, contrasts={"f": x}) for x in ("sum", "helmert")]
    with pytest.warns(rglm.GLMWarning, match="refits by ML"):
        assert_near(*rglm.AIC(*fits)["AIC"], 1e-9)
    wider = fits[0].update(". ~ . + (1 | h)")
    assert_near(rglm.AIC(fits[0], wider)["AIC"], [fits[0].aic, wider.aic], 1e-12)
