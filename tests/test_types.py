"""What an editor and a type checker know of a user's script."""

import inspect
from pathlib import Path

import pytest

import rglm

# A line with `type: ignore` must be an error, since mypy --strict reports an unused one.
SCRIPT = """
from typing import Any, assert_type

import numpy as np
import pandas as pd

import rglm
from rglm import Fitted, Multinomial, Poisson

df = pd.DataFrame()
fit = rglm.glm("y ~ x", df, Poisson(), weights="w", vcov="HC1")
classes = rglm.multinom("y ~ x", df)

assert_type(fit.coef(), "pd.Series[float]")
assert_type(rglm.coef(fit), "pd.Series[float]")
assert_type(fit.update(". ~ . + z").step().coefficients, "pd.Series[float]")
assert_type(classes.coef(), pd.DataFrame)
assert_type(rglm.glm("y ~ x", df, Multinomial()).coef(), pd.DataFrame)

assert_type(fit.predict(df), "pd.Series[Any]")
assert_type(fit.predict(df, type="response"), "pd.Series[float]")
assert_type(rglm.predict(fit, df, "response", se_fit=True), pd.DataFrame)
assert_type(fit.predict(interval="confidence"), pd.DataFrame)
assert_type(fit.predict(type="terms"), pd.DataFrame)
assert_type(classes.predict(df, type="probs"), pd.DataFrame)
assert_type(fit.residuals("pearson"), "pd.Series[float]")
assert_type(fit.vcov(), pd.DataFrame)
assert_type(fit.deviance, float)

fit.predict(df, type="respnse")  # type: ignore[call-overload]
fit.residuals("person")  # type: ignore[arg-type]
fit.drop1(test="chisq")  # type: ignore[arg-type]
fit.emmeans("x", type="respnse")  # type: ignore[arg-type]
fit.summary(vcv="HC1")  # type: ignore[call-arg]
rglm.lm("y ~ x", df, wieghts="w")  # type: ignore[call-arg]
fit.deviance = 0.0  # type: ignore[misc]


def largest_residual(fit: Fitted[Any]) -> float:
    return fit.sum_rows(lambda rows: float(np.abs(rows.pearson_residuals).max()), max)


assert_type(fit.per_row(lambda rows: rows.mu), "pd.Series[float]")
largest_residual(fit)
"""


def test_mypy_knows_what_the_verbs_take_and_return(tmp_path, monkeypatch):
    mypy = pytest.importorskip("mypy.api")
    monkeypatch.setenv("MYPYPATH", str(Path(rglm.__file__).parents[1]))
    monkeypatch.chdir(tmp_path)
    report, errors, status = mypy.run(["--strict", "--follow-imports=silent", "-c", SCRIPT])
    assert status == 0, report + errors


@pytest.mark.parametrize("fitter", [rglm.glm, rglm.lm, rglm.glm_nb, rglm.multinom])
def test_each_fitter_shows_every_option_in_its_signature(fitter):
    parameters = inspect.signature(fitter).parameters
    assert set(rglm.Options.__annotations__) <= set(parameters)
    assert parameters["weights"].default is None
    assert all(p.kind is not p.VAR_KEYWORD for p in parameters.values())


@pytest.mark.parametrize("name", rglm.__all__)
def test_every_public_function_and_method_has_a_signature(name):
    value = getattr(rglm, name)
    members = inspect.getmembers_static(value) if inspect.isclass(value) else [("", value)]
    for own, member in members:
        if inspect.isfunction(member) and member.__module__.startswith("rglm") and own[:1] != "_":
            assert inspect.signature(member).return_annotation is not inspect.Signature.empty
