"""Margins and marginal means of mixed models, against R and against plain predictions."""

import numpy as np
import pytest
from mixed import FITTERS, assert_near, from_r, grouped

import rglm
from rglm import GLMError

pytestmark = pytest.mark.filterwarnings("ignore::rglm.SingularWarning")
R = from_r()
DATA, NUMBERS = R["data"], ["estimate", "std_error"]


@pytest.fixture(scope="module")
def linear():
    return rglm.lmer("y ~ f + arm + x + (x + z | g)", DATA)


@pytest.fixture(scope="module")
def counts():
    return rglm.glmer("count ~ f + x + (x | g)", DATA, "poisson")


def test_linear_margins_match_marginaleffects(linear):
    want = R["margins"]
    assert_near(linear.avg_slopes("x")[NUMBERS], want["slopes"], 1e-3)
    assert_near(linear.avg_slopes("x", re_form="~0")[NUMBERS], want["typical"], 1e-3)
    assert_near(linear.avg_predictions(by="g")[NUMBERS], want["by_group"])
    assert_near(linear.avg_comparisons(["f", "x"])[NUMBERS], want["comparisons"])


def test_count_margins_match_marginaleffects(counts):
    want = R["counts"]
    assert_near(counts.avg_slopes("x")["estimate"], want["slopes"], 1e-3)
    assert_near(counts.avg_predictions("f")["estimate"], want["predictions"])
    assert_near(counts.avg_predictions("f", re_form="~0")[NUMBERS], want["typical"], 1e-3)


@pytest.mark.parametrize("re_form", [None, "~0", "~ (1 | h)", "~ (x | g)"])
@pytest.mark.parametrize("kind", ["lmer", "logit", "gamma_log", "polr", "zeroinfl", "betareg"])
def test_slopes_are_those_of_the_predictions(kind, re_form):
    data = grouped()
    fit = FITTERS[kind]("x + f + (x | g) + (1 | h)", data)

    def mean(shift):
        return np.ravel(
            fit.predict(data.assign(x=data.x + shift), "response", re_form=re_form).mean()
        )

    slope = (mean(1e-5) - mean(-1e-5)) / 2e-5
    assert_near(fit.avg_slopes("x", re_form=re_form)["estimate"], slope)
    assert_near(fit.avg_slopes("x", re_form=re_form, newdata=data)["estimate"], slope)
    assert_near(fit.avg_comparisons("x", re_form=re_form)["estimate"], mean(1) - mean(0))


def test_slopes_follow_curves_and_interactions_in_a_random_term():
    fit = rglm.lmer("y ~ z + (log(z) + z:x || g)", DATA)
    high, low = (fit.predict(DATA.assign(z=DATA.z + step)) for step in (1e-5, -1e-5))
    slopes = (high - low) / 2e-5
    assert_near(fit.avg_slopes("z", by="g")["estimate"], slopes.groupby(DATA.g).mean())
    assert_near(fit.avg_slopes("z", slope="dyex")["estimate"], (slopes * DATA.z).mean())


def test_the_footer_says_what_the_random_effects_were(counts):
    assert "Conditional on the fitted random effects of g" in counts.avg_slopes("x").footer
    assert "typical group" in counts.avg_slopes("x", re_form="~0").footer


def test_a_variable_that_is_only_random_has_no_error(linear):
    table = linear.avg_slopes("z")
    assert_near(table["estimate"], R["margins"]["only_random"], 1e-3)
    assert table[["std_error", "p_value", "conf_low"]].isna().all(axis=None)
    assert "only in a random term" in table.footer
    assert "z" not in set(linear.avg_slopes()["term"])
    with pytest.raises(GLMError, match="not among the predictors"):
        linear.avg_slopes("z", re_form="~0")


def test_every_row_can_be_put_in_a_group(counts):
    table = counts.avg_predictions({"g": ["g03"]})
    assert_near(table["estimate"], counts.predict(DATA.assign(g="g03"), "response").mean())


def test_new_levels_need_permission(counts):
    new = DATA.assign(g="other")
    with pytest.raises(GLMError, match="allow_new_levels"):
        counts.avg_slopes("x", newdata=new)
    typical = counts.avg_slopes("x", re_form="~0")[NUMBERS]
    assert_near(counts.avg_slopes("x", newdata=new, allow_new_levels=True)[NUMBERS], typical)
    assert_near(counts.avg_slopes("x", newdata=DATA[["f", "x"]], re_form="~0")[NUMBERS], typical)


def test_a_change_cannot_make_new_groups_unasked():
    fit = rglm.lmer("y ~ arm + (1 | g:arm)", DATA)
    with pytest.raises(GLMError, match="With arm changed, g:arm has a level"):
        fit.avg_comparisons("arm")
    assert_near(fit.avg_comparisons("arm", re_form="~0")["estimate"], fit.fixef()[1:])


def test_a_number_that_is_also_a_grouping_factor_keeps_its_slope():
    fit = rglm.lmer("normal ~ top + f + (1 | top)", grouped())
    assert_near(fit.avg_slopes("top")["estimate"], fit.fixef()["top"])
    assert_near(fit.emtrends("1", "top")["top.trend"], fit.fixef()["top"])
    assert "averaged" not in fit.emmeans("f").footer


@pytest.mark.parametrize("option", [{"re_form": "~0"}, {"allow_new_levels": True}])
def test_a_plain_fit_refuses_the_arguments_for_random_effects(option):
    with pytest.raises(GLMError, match="random"):
        rglm.lm("y ~ x", DATA).avg_slopes(**option)


def test_means_and_trends_have_satterthwaites_degrees_of_freedom(linear):
    assert_near(linear.emmeans("arm").iloc[:, 1:], R["means"], 1e-3)
    trends = rglm.lmer("y ~ arm * x + (x | g)", DATA).emtrends("arm", "x")
    assert_near(trends.iloc[:, 1:], R["trends"], 1e-3)


@pytest.mark.parametrize("adjust", R["adjusted"])
def test_each_contrast_is_adjusted_at_its_own_degrees_of_freedom(linear, adjust):
    table = linear.emmeans("arm").pairs(adjust).summary(infer=True)
    assert_near(table.iloc[:, 1:], R["adjusted"][adjust], 1e-3)


@pytest.mark.parametrize("adjust", ["tukey", "dunnett", "scheffe"])
def test_a_contrast_that_is_always_zero_has_no_test(adjust):
    fit = rglm.lmer("y ~ arm * x + f + (1 | g)", DATA)
    table = fit.emtrends(["arm", "f"], "x").pairs(adjust).summary(infer=True)
    assert table["p.value"].notna().sum() == 27  # all but the 9 pairs within an arm


def test_a_mean_that_is_not_linear_says_that_it_is_a_typical_groups(counts, linear):
    means = counts.emmeans("f")
    back = means.summary(type="response")
    assert_near(back.drop(columns=["f", "df"]), R["counts"]["means"], 1e-3)
    for table in (
        back,
        means.regrid(),
        means.regrid().pairs(),
        counts.emmeans("f", mode="response"),
    ):
        assert table.footer.count("typical group") == 1
    for table in (means, linear.emmeans("f", type="response"), counts.emtrends("f", "x")):
        assert "typical group" not in table.footer


def test_a_grouping_factor_has_no_marginal_means(linear):
    for name in ("g", "as.factor(g)"):
        with pytest.raises(GLMError, match="not among the predictors"):
            linear.emmeans(name)


def test_the_mean_class_has_rs_heading():
    assert "mean.class" in rglm.polr("grade ~ f", DATA).emmeans("f", mode="mean.class")


def test_ratios_say_that_they_are_conditional(counts):
    assert "hold the random effects fixed" in counts.ratios(method="wald").footer
