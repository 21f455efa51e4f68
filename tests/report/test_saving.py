"""Saved models: exact round trips, refusals, and the committed files of each format."""

import json
import os
import pickle
import re
from datetime import timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fits import FITS, fitted
from helpers import assert_matches, simulated
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, glm, lm, load
from rglm.sklearn import GLMClassifier, GLMRegressor

SAMPLES = Path(__file__).parents[1] / "saved"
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
        "factor(a, exclude = 'hi') + I(a == 'hi'):x + addNA(flag)",
        "as.numeric(a) + I(ordered(g) > 'g05') + factor(w, labels = c('p', 'q', 'r'))",
        "relevel(a, 2) + C(factor(g), base = 'g07') + I(interaction(a, flag) == 'lo.TRUE')",
        "I(x - knots[2]) + c(3, 1, 2)[a] + as.Date(as.character(day))",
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


@pytest.mark.filterwarnings("ignore:The predictions for")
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
        (lambda text: text.replace('"rglm_format": 2', '"rglm_format": 3'), "newer"),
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
@pytest.mark.parametrize("format", ["format1", "format2"])
def test_files_of_each_format_still_open_and_agree_with_r(case, format):
    fit, new = load(SAMPLES / format / case["file"]), rglm.datasets.load(case["data"])[:8]
    assert_matches(np.asarray(fit.predict(new, "response")), case["predictions"], 1e-5)
    assert_matches(fit.summary(), case["summary"], 0)


def format_1(name):
    return load(SAMPLES / "format1" / f"{name}.json")


def test_a_file_of_format_2_keeps_its_covariance_and_route():
    fit, cars = load(SAMPLES / "format2/clustered.json"), rglm.datasets.load("mtcars")
    assert_allclose(fit.vcov(), lm("mpg ~ wt", cars).vcov_cl("cyl"))
    assert fit.route == ("start at the responses", "Fisher scoring")


@pytest.mark.parametrize("format", ["format1", "format2"])
def test_a_separated_file_knows_which_rows_rest_on_its_infinite_estimates(format):
    fit, quine = load(SAMPLES / format / "separated.json"), rglm.datasets.load("quine")
    assert fit.tidy()["estimate"].drop(1).tolist() == [-np.inf, np.inf, np.inf, np.inf]
    rest = quine[quine.Age != "F0"]
    assert_allclose(
        fit.predict(rest), glm("Days ~ Eth + Age", rest, "poisson").predict(), rtol=1e-6
    )
    with pytest.warns(rglm.SeparationWarning, match=f"for {len(quine) - len(rest)} of the new"):
        fit.predict(quine)


def test_an_aliased_fit_of_format_1_warns_only_of_the_empty_cell():
    fit, quine = format_1("aliased"), rglm.datasets.load("quine")
    assert fit.predict(quine).notna().all()
    with pytest.warns(rglm.GLMWarning, match="for 1 of the new"):
        fit.predict({"Age": ["F3", "F3"], "Lrn": ["AL", "SL"]})


def test_levels_of_format_1_that_differ_by_spaces_stay_apart(tmp_path):
    breaks = rglm.datasets.load("warpbreaks")
    tension = breaks.tension.astype(str).replace({"H": "M "})
    padded = breaks.assign(wool=" " + breaks.wool.astype(str), tension=tension)
    format_1("padded").save(tmp_path / "again.json")
    for fit in (format_1("padded"), load(tmp_path / "again.json")):
        assert_allclose(fit.predict(padded), lm("breaks ~ wool + tension", breaks).fitted())


def test_dates_and_constants_of_format_1(tmp_path):
    cars = rglm.datasets.load("mtcars")
    days = pd.Timestamp("2021-01-04") + pd.to_timedelta(cars.hp, "D")
    format_1("dated").save(path := tmp_path / "again.json")
    for fit in (format_1("dated"), load(path)):
        predicted = fit.predict(cars.assign(day=days.dt.strftime("%Y-%m-%d")))
        assert_allclose(predicted, lm("mpg ~ hp + wt", cars).fitted())
    assert "1.125" not in path.read_text()


PEOPLE = DATA[:60].assign(
    name=lambda d: pd.Categorical([f"Patient{i:02d}" for i in range(20)] * 3),
    text=lambda d: d.name.astype(str),
    number=lambda d: 7700 + d.index % 20,
)


@pytest.mark.parametrize(
    "terms",
    [
        "I(name == 'Patient03')",
        "I(name %in% few) + is.na(name):x",
        "name",
        "name + name:x + I(name == 'Patient03'):z",
        "C(name, sum)",
        "relevel(name, 'Patient02')",
        "factor(text)",
        "factor(number)",
        "addNA(name)",
        "interaction(name, flag)",
        "paste(name, flag)",
        "ifelse(x > 0, name, 'none')",
        "I(x - mean(ages)) + I(z > ages[2]) + cut(x, c(-9, median(ages) - 21, 9))",
        "I(x / sd(log(PEOPLE$z + ages[1])))",
    ],
)
def test_a_file_holds_only_the_labels_and_values_that_prediction_needs(terms, tmp_path):
    few, ages = PEOPLE.name[:2], 20.123456 + np.arange(60.0)[::-1] / 32  # noqa: F841
    fit = lm(f"real ~ {terms}", PEOPLE, subset="number < 7705")
    fit.save(path := tmp_path / "fit.json")
    assert not re.search(r'Patient(0[5-9]|1)|"77(0[5-9]|1)|20\.123456', path.read_text())
    assert_allclose(load(path).predict(PEOPLE[PEOPLE.number < 7705]), fit.fitted())


@pytest.mark.parametrize(
    "zone",
    [
        timezone(timedelta(hours=1), "CET"),
        timezone(timedelta(hours=-3.5)),
        "America/New_York",
        "dateutil/Europe/Paris",
        "UTC",
    ],
)
def test_a_time_zone_survives(zone, tmp_path):
    clock = DATA.assign(day=DATA.day + pd.Timedelta(hours=12))
    zoned = clock.assign(day=clock.day.dt.tz_localize(zone))
    fit = lm("real ~ day + I(day > '2022-07-01 11:30')", zoned)
    fit.save(tmp_path / "fit.json")
    for data in (zoned, clock):
        assert_allclose(load(tmp_path / "fit.json").predict(data), fit.fitted(), rtol=1e-12)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_saving_over_a_file_keeps_its_permissions(mode, tmp_path):
    (path := tmp_path / "fit.json").write_text("old")
    path.chmod(mode)
    lm("real ~ x", DATA).save(path)
    assert path.stat().st_mode & 0o777 == mode and load(path).rank == 2


def halved(v):
    return v / 2


@pytest.mark.parametrize("estimator", [GLMRegressor, GLMClassifier])
def test_a_pickled_estimator_holds_no_rows(estimator):
    X = DATA[["x", "a"]].assign(name=[f"Patient{i}" for i in range(3000)])
    model = estimator("~ poly(x, 2) + a").fit(X, DATA.binary, sample_weight=DATA.w)
    content = pickle.dumps(model)
    assert len(content) < 10_000 and b"Patient" not in content
    assert DATA.x.to_numpy()[7].tobytes() not in content
    assert (pickle.loads(content).predict(X) == model.predict(X)).all()
    assert str(pickle.loads(content).fit_.summary()) == str(model.fit_.summary())
    assert len(model.fit_.residuals()) == 3000


def test_a_pickled_estimator_keeps_the_callers_function():
    model = GLMRegressor("~ halved(x)").fit(DATA[["x"]], DATA.real)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(DATA), model.predict(DATA))


def test_the_weights_of_format_1_are_read_from_its_call():
    cars = rglm.datasets.load("mtcars")
    known = lm("mpg ~ wt", cars, weights="1/hp").predict(interval="prediction")
    assert_allclose(format_1("weighted").predict(cars, interval="prediction"), known)


@pytest.mark.parametrize(
    "term",
    ["I(x - mean(c(x, secret)))", "I(x / sd(secret - mean(x)))", "factor(w, , c('a', 'b', 'c'))"],
)
def test_a_summary_is_saved_without_its_arguments(term, tmp_path):
    rows = simulated(120)
    secret = 20.123456 + np.arange(7.0)  # noqa: F841
    fit = lm(f"real ~ {term}", rows)
    fit.save(path := tmp_path / "fit.json")
    assert "20.123456" not in path.read_text()
    assert_allclose(rglm.load(path).predict(rows[:5]), fit.fitted()[:5])


def test_comparisons_saved_in_format_1_mean_what_they_did(tmp_path):
    cars = rglm.datasets.load("mtcars")
    days = pd.Timestamp("2020-10-01") + pd.to_timedelta(cars.hp, "D")
    data = cars.assign(box=cars.am.map({0: "auto", 1: "auto "}), day=days)
    fit = format_1("compared")
    fit.save(tmp_path / "again.json")
    for model in (fit, rglm.load(tmp_path / "again.json")):
        assert_allclose(model.predict(data), lm("mpg ~ am + I(day > '2021-01-06')", data).fitted())
