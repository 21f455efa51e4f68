"""Saved models: exact round trips, refusals, and the committed files of each format."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_matches, simulated
from test_verbs import FITS, fitted

import rglm
from rglm import GLMError, glm, lm, load

SAMPLES = Path(__file__).parent / "saved"
DATA = simulated(3000).assign(
    day=pd.date_range("2020-01-01", periods=3000),
    id=lambda d: d.index % 250,
    flag=lambda d: d.z > 2,
)


def assert_round_trip(fit, path):
    fit.save(path)
    loaded = load(path)
    assert (str(loaded), str(loaded.summary())) == (str(fit), str(fit.summary()))
    assert loaded.glance().equals(fit.glance()) and loaded.vcov().equals(fit.vcov())
    for options in [{}, {"type": "response", "se_fit": True}]:
        assert loaded.predict(DATA[:9], **options).equals(fit.predict(DATA[:9], **options))
    loaded.save(again := path.with_name("again.json"))
    assert again.read_text() == path.read_text()


@pytest.mark.parametrize("kind", FITS)
def test_every_family_survives(kind, tmp_path):
    assert_round_trip(fitted(kind), tmp_path / "fit.json")


@pytest.mark.parametrize(
    "terms",
    [
        "poly(x, 3) + I(scale(z)^2) + day + flag",
        "ns(x, 4) + bs(z, knots = knots) + cut(w, 2)",
        "C(a, matrix) + relevel(factor(g), base) + ordered(w)",
        "interaction(a, flag) + I(g %in% some) + cut(x, c(-Inf, 0, Inf))",
        "factor(id) + x",
        "I(1e9 + z) * a + I(x - median(x)) + x",
        "0",
    ],
)
def test_every_transform_survives(terms, tmp_path):
    knots, matrix, base, some = [1.5, 2], np.array([[1.0], [0], [-1]]), "g03", ("g01", "g02")
    fit = lm(f"real ~ {terms}", DATA)
    del knots, matrix, base, some
    assert_round_trip(fit, tmp_path / "fit.json")
    assert (
        load(tmp_path / "fit.json")
        .predict(DATA[:9], "terms")
        .equals(fit.predict(DATA[:9], "terms"))
    )


def test_separation_is_remembered(tmp_path):
    with pytest.warns(rglm.SeparationWarning):
        fit = glm("I(binary * (a != 'hi')) ~ a", DATA, "binomial")
    assert_round_trip(fit, tmp_path / "fit.json")
    assert load(tmp_path / "fit.json").infinite == ["ahi"]


def test_no_rows_are_saved_and_verbs_that_need_them_say_so(tmp_path):
    data = DATA.assign(name=[f"person{i}" for i in range(3000)])
    glm(
        "count ~ x + a + I(name > 'q') - name",
        data,
        "poisson",
        weights=data.w,
        subset="name != 'x'",
    ).save(path := tmp_path / "fit.json")
    assert path.stat().st_size < 3000 and "person" not in path.read_text()
    for verb in [
        *(
            "residuals()",
            "fitted()",
            "predict()",
            "confint()",
            "anova()",
            "drop1()",
            "add1('z')",
            "step()",
        ),
        *(
            "update(data=DATA)",
            "vcov_hc()",
            "vcov_cl('g')",
            "hatvalues()",
            "model_matrix()",
            "emmeans('a')",
        ),
        *("avg_slopes()", "simulate()", "augment()", "check()", "plot()", "dispersion_test()"),
    ]:
        with pytest.raises(GLMError, match="saved model"):
            eval(f"load(path).{verb}", {"load": load, "path": path, "DATA": DATA})
    assert load(path).augment(data[:2]).shape[0] == 2


def test_a_loaded_fit_looks_up_nothing(tmp_path):
    x = DATA.x
    lm("real ~ x", DATA).save(tmp_path / "fit.json")
    with pytest.raises(GLMError, match="no column 'x'"):
        load(tmp_path / "fit.json").predict({"z": x})


def test_the_callers_code_is_refused_by_name(tmp_path):
    class Mine(rglm.Poisson):
        pass

    class Bent(type(rglm.Poisson().link)):
        pass

    def half(v):
        return v / 2

    for fit, name in [
        (lm("real ~ half(x)", DATA), "half"),
        (glm("count ~ x", DATA, Mine()), "Mine"),
        (glm("count ~ x", DATA, rglm.Poisson(Bent())), "Bent"),
    ]:
        with pytest.raises(GLMError, match=name):
            fit.save(tmp_path / "fit.json")
    assert not list(tmp_path.iterdir())


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "fit.json").write_text("old")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        lm("real ~ x", DATA).save(path)
    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: text.replace('"dropped": 0', '"dropped": 1'), "checksum"),
        (lambda text: "[]", "damaged"),
        (lambda text: "{}", "damaged"),
        (lambda text: text.replace('"rglm_format": 1', '"rglm_format": 2'), "newer"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, damage, message):
    lm("real ~ x", DATA).save(path := tmp_path / "fit.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(GLMError, match=message):
        load(path)


@pytest.mark.parametrize(
    "case", json.loads((SAMPLES / "expected.json").read_text()), ids=lambda case: case["file"]
)
def test_files_of_format_1_still_open_and_agree_with_r(case):
    fit, new = load(SAMPLES / "format1" / case["file"]), rglm.datasets.load(case["data"])[:8]
    assert_matches(np.asarray(fit.predict(new, "response")), case["predictions"], 1e-5)
    assert_matches(fit.summary(), case["summary"], 0)
