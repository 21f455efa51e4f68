"""Ratios and rootograms of the models with several linear predictors."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from composite import DATA, drawn, fit_to, fitted
from mixed import grouped
from numpy.testing import assert_allclose

from rglm import GLMError, betareg, hurdle, polr


@pytest.mark.parametrize("kind", ["polr", "hurdle", "zeroinfl negbin", "betareg precision"])
def test_ratios_are_the_exponentials_of_every_parts_slopes(kind):
    fit = fitted(kind)
    table, slopes = fit.ratios().dropna(subset="conf_low"), fit.coef().filter(regex="[^)]$")
    assert list(table.term + table.level) == list(slopes.index)
    assert_allclose(table.ratio, np.exp(slopes))
    ends = np.exp(fit.confint().loc[slopes.index])
    assert_allclose(table[["conf_low", "conf_high"]], ends, rtol=1e-5)


def test_a_part_whose_link_gives_no_ratios_is_left_out_by_name():
    table = fitted("hurdle negbin").ratios()
    assert set(table.term) == {"count_x", "count_g"} and "ratio: zero_z" in str(table)
    assert set(polr("rating ~ x + z", DATA, nominal="~ z").ratios().term) == {"x"}
    with pytest.raises(GLMError, match="probit"):
        fitted("probit").ratios()


@pytest.mark.parametrize("kind", ["hurdle", "zeroinfl negbin"])
def test_a_rootogram_expects_the_sum_of_each_rows_probabilities(kind):
    fit = fit_to(kind, drawn(9000))
    figure = fit.plot("rootogram")
    expected = figure.axes[0].lines[0].get_ydata() ** 2
    plt.close(figure)
    assert_allclose(expected[:10], fit.predict(type="prob").sum()[:10])


@pytest.mark.parametrize("kind", ["betareg", "hurdle negbin"])
def test_tidy_exponentiates_neither_phi_nor_log_theta(kind):
    plain, ratios = (
        fitted(kind).tidy(True, x, conf_method="wald")[["estimate", "conf_low", "conf_high"]]
        for x in (False, True)
    )
    assert_allclose(ratios[:-1], np.exp(plain[:-1]))
    assert_allclose(ratios[-1:], plain[-1:])


@pytest.mark.parametrize("random", ["", "+ (1 | g)"])
@pytest.mark.parametrize(("fitter", "y"), [(polr, "grade"), (hurdle, "count"), (betareg, "share")])
def test_a_summary_counts_the_incomplete_rows_once(fitter, y, random):
    data = grouped()
    data.loc[:2, "x"] = np.nan
    assert str(fitter(f"{y} ~ x {random}", data).summary()).count("3 observations deleted") == 1


def test_a_mixed_pseudo_r_squared_says_that_it_counts_the_random_effects():
    data = grouped()
    fit = betareg("share ~ x + (1 | g)", data)
    share = np.corrcoef(fit.predict(type="link"), np.log(data.share / (1 - data.share)))[0, 1] ** 2
    assert f"Pseudo R-squared: {share:.4g}, with the fitted random effects" in str(fit.summary())


def test_in_an_interaction_a_class_keeps_its_colour_and_no_two_lines_look_alike():
    figure = polr("rating ~ x * g", DATA).plot("effects")
    looks = [(x.get_color(), x.get_linestyle()) for x in figure.axes[0].lines]
    plt.close(figure)
    assert len(set(looks)) == 12 and len({colour for colour, _ in looks[::4]}) == 1
