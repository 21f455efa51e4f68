"""A fit's options follow it through `update`."""

import composite
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, lm


def test_a_factor_with_a_contrast_may_leave_the_model_and_come_back():
    cars = rglm.datasets.load("mtcars")
    fit = lm("qsec ~ wt + hp + factor(gear)", cars, contrasts={"factor(gear)": "contr.sum"})
    smaller = fit.update(". ~ . - factor(gear)")
    assert_allclose(smaller.update(". ~ . + factor(gear)").coef(), fit.coef())
    assert fit.step(k=12, trace=False).formula == "qsec ~ hp"
    with pytest.raises(GLMError, match="no factor"):
        smaller.update(contrasts={"factor(gears)": "contr.sum"})


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("polr", {"method": "cloglog"}),
        ("polr", {"nominal": "~ z"}),
        ("hurdle", {"dist": "negbin"}),
        ("zeroinfl negbin", {"link": "probit"}),
        ("betareg", {"link_phi": "sqrt"}),
    ],
)
def test_a_fitters_own_arguments_can_be_changed(kind, changes):
    fitter, formula, own = composite.MODELS[kind]
    direct = fitter(formula, composite.DATA, **own | changes)
    changed = composite.fitted(kind).update(**changes)
    assert changed.coef().equals(direct.coef()) and repr(changed.family) == repr(direct.family)


@pytest.mark.parametrize(
    ("kind", "change", "formula"),
    [
        ("hurdle", ". ~ . - g", "count ~ x | z + x"),
        ("hurdle", ". ~ . | . - x + g", "count ~ x + g | z + g"),
        ("betareg", ". ~ . | z", "share ~ x + g | z"),
    ],
)
def test_either_part_can_be_changed(kind, change, formula):
    fitter, _, own = composite.MODELS[kind]
    changed = composite.fitted(kind).update(change)
    assert changed.coef().equals(fitter(formula, composite.DATA, **own).coef())


@pytest.mark.parametrize("changes", [{"dist": "negbin"}, {"nominal": "~ x"}, {"method": "probit"}])
def test_an_argument_of_another_fitter_is_refused(changes):
    with pytest.raises(GLMError, match=next(iter(changes))):
        composite.fitted("betareg").update(**changes)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x + g", "gaussian"),
        ("y ~ ns(x, df = 3) + g + k", "poisson"),
        ("I(y > 2) ~ scale(x) + k", "binomial"),
    ],
)
def test_new_data_gives_exactly_a_fresh_fit(formula, family, seed):
    rng = np.random.default_rng(seed)
    cases = pd.DataFrame({"y": rng.poisson(3, 200), "x": rng.normal(size=200)})
    cases = cases.assign(g=rng.choice(list("abcd"), 200), k=rng.integers(3, size=200))
    fit = rglm.glm(formula, cases[cases.g != "a"], family)

    resample = cases.sample(frac=1, replace=True, random_state=seed)  # which has a new level
    if seed % 2:
        resample = resample[resample.g != "b"].astype({"g": "category", "k": "category"})
    if seed % 3:
        resample = resample.assign(x=resample.x.where(resample.x < 1.5))
    updated, fresh = fit.update(data=resample), rglm.glm(formula, resample, family)
    assert updated.tidy().equals(fresh.tidy())
    assert str(updated.summary()) == str(fresh.summary())  # with the call and the iterations
    rows = resample.dropna()
    assert updated.predict(rows).equals(fresh.predict(rows))


def test_none_removes_the_nominal_terms():
    fit = rglm.polr("rating ~ x", composite.DATA, nominal="~ g")
    assert_allclose(fit.update(nominal=None).zeta, rglm.polr("rating ~ x", composite.DATA).zeta)
    assert_allclose(fit.update().zeta, fit.zeta)
