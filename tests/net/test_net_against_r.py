"""Paths and their cross-validation, held to glmnet's: see `tests/reference/net.R`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import lines
from numpy.testing import assert_allclose

import rglm

TESTS = Path(__file__).parents[1]
R = json.loads((TESTS / "reference/net.json").read_text("utf-8"))
NAMES = vars(rglm) | {"np": np, "d": pd.DataFrame(R["d"]), "wide": pd.DataFrame(R["wide"])}


@pytest.mark.parametrize("name", R["paths"])
def test_path(name):
    known = R["paths"][name]
    fit = eval(f"glmnet({known['python']})", NAMES)
    assert_allclose(fit.lambdas, known["lambdas"], 1e-6)
    assert fit.null_deviance == pytest.approx(known["null_deviance"])
    first = int(fit.alpha == 0)  # R's first row of a ridge is really at an infinite lambda
    assert_allclose(fit.dev_ratio[first:], known["dev_ratio"][first:], atol=1e-6)
    values = fit.coef().to_numpy()[:, np.array(known["steps"]) - 1]
    assert_allclose(values, known["coef"][-len(values) :], atol=1e-5)
    shown = slice(1 + first, 40)  # further down, a few halves are rounded the other way
    assert lines(str(fit))[shown] == lines(known["printed"])[shown]


@pytest.mark.parametrize("name", R["curves"])
def test_cross_validation(name):
    known = R["curves"][name]
    fit = eval(f"cv_glmnet({known['python']})", NAMES)
    assert_allclose(fit.cvm, known["cvm"], 1e-5)
    assert_allclose(fit.cvsd, known["cvsd"], 1e-4)
    assert_allclose([fit.lambda_min, fit.lambda_1se], known["chosen"], 1e-6)
    assert lines(str(fit)) == lines(known["printed"])
