"""Dask frames give the in-memory fit, on the local scheduler and on worker processes."""

import inspect
import os
import pickle
import signal
import threading
import warnings
from functools import partial

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import simulated
from numpy.testing import assert_allclose

import rglm
from rglm import GLMError, glm
from rglm.formula import quantiles

DATA = simulated(3000).sort_values("g", ignore_index=True)
DATA.loc[::50, "x"] = np.nan
DATA.loc[::70, "w"] = 0
DATA["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(DATA.index % 90, "D")
OPTIONS = {"weights": "w", "subset": "z > 1.1", "epsilon": 1e-14}
MODELS = [
    ("real ~ x + g + day", rglm.Gaussian()),
    ("count ~ x * a + g + offset(log(z))", rglm.Poisson()),
    ("I(kind == 'A') ~ scale(x) + poly(z, 3)", rglm.Binomial("probit")),
    (
        "cbind(count, w + 1) ~ I(x - mean(x, na.rm = TRUE)) + factor(spread > 1)",
        rglm.QuasiBinomial(),
    ),
    (
        "positive ~ bs(z, knots = 2) + I((w - min(z))/(max(z) + sd(z))) + relevel(g, 'g05')",
        rglm.Gamma("log"),
    ),
    ("positive ~ cut(z, 3) + as.numeric(factor(g))", rglm.InverseGaussian("log")),
    ("count ~ x + interaction(a, binary)", rglm.Tweedie(1.5)),
    ("spread ~ x + a", rglm.NegativeBinomial()),
    ("kind ~ x + a", rglm.Multinomial()),
]


@pytest.fixture(scope="module")
def lazy(tmp_path_factory):
    """Parquet files sorted by a factor, one of them empty."""
    folder = tmp_path_factory.mktemp("parts")
    data = DATA.set_axis(list(DATA.index)).rename_axis("row")
    for i, rows in enumerate([data[:700], data[:0], data[700:1900], data[1900:]]):
        rows.to_parquet(folder / f"{i}.parquet")
    return dd.read_parquet(folder)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def assert_same(fit, known):
    pd.testing.assert_frame_equal(fit.tidy(), known.tidy(), rtol=1e-8, atol=1e-8)
    assert_allclose(fit.glance(), known.glance(), rtol=1e-8)


@pytest.mark.parametrize(("formula", "family"), MODELS)
def test_every_family_and_transform(lazy, formula, family):
    assert_same(glm(formula, lazy, family, **OPTIONS), glm(formula, DATA, family, **OPTIONS))


@pytest.mark.filterwarnings("ignore:The variance of")
def test_verbs(lazy):
    fit, known = (glm("count ~ x + a", data, "poisson", **OPTIONS) for data in (lazy, DATA))
    for verb in [
        *(
            "anova()",
            "drop1(test='Chisq')",
            "add1('~ . + g')",
            "confint('x')",
            "vcov_hc()",
            "vif()",
        ),
        *("vcov_cl(['g', 'binary'])", "emmeans('a').iloc[:, 1:]", "avg_slopes().iloc[:, 2:]"),
    ]:
        assert_allclose(
            *(eval(f"f.{verb}", {"f": f}) for f in (fit, known)), rtol=1e-6, err_msg=verb
        )
    assert str(fit.check()) == str(known.check())
    for verb in ("augment()", "plot()", "anova(test='Rao')"):
        with pytest.raises(GLMError, match="does not collect"):
            eval(f"fit.{verb}")


def test_per_row_results_are_lazy(lazy):
    fit, known = (glm("count ~ x + g", data, "poisson", **OPTIONS) for data in (lazy, DATA))
    classes = rglm.multinom("kind ~ x", DATA)
    for result, expected in [
        (fit.residuals(), known.residuals()),
        (fit.cooks_distance(), known.cooks_distance()),
        (
            known.predict(lazy, "response", se_fit=True),
            known.predict(DATA, "response", se_fit=True),
        ),
    ]:
        assert dask.is_dask_collection(result)
        assert_allclose(result.compute().loc[expected.index], expected, rtol=1e-6, atol=1e-12)
    assert (
        classes.predict(lazy).compute().astype(str).tolist()
        == classes.predict(DATA).astype(str).tolist()
    )


def test_aliasing_separation_and_the_warm_start(capsys):
    data = simulated(150_000).assign(y=lambda d: d.binary * (d.g != "g04"))
    with pytest.warns(rglm.SeparationWarning):
        fit = glm("y ~ x + I(2 * x) + g", dd.from_pandas(data, 5), "binomial")
    assert fit.infinite == ["gg04"] and np.isnan(fit.coefficients["I(2 * x)"])
    healthy = glm("count ~ x + g", dd.from_pandas(data, 5), "poisson", trace=True)
    assert int(capsys.readouterr().out.split("Passes over the data: ")[1]) <= 6
    assert_allclose(
        healthy.coefficients, glm("count ~ x + g", data, "poisson").coefficients, atol=1e-6
    )


def test_only_the_columns_used_are_read():
    asked = set()

    def read(part, columns=None):
        asked.update(columns or DATA.columns)
        return DATA[part::2][columns or DATA.columns]

    glm("count ~ x", dd.from_map(read, [0, 1], meta=DATA[:0]), "poisson", weights="w")
    assert asked == {"count", "x", "w"}


def test_the_callers_values_and_functions_categories_and_pickling(tmp_path):
    def shout(labels):
        return np.array([label.upper() for label in labels])

    halve, some = np.vectorize(lambda v: v / 2), [1.0, 2, 4]  # noqa: F841
    data = DATA.assign(
        code=np.repeat(["2", "9", "10"], 1000),
        flag=(DATA.z > 2).astype(object).mask(DATA.index < 3),
    )
    data.to_csv(path := tmp_path / "data.csv", index=False)
    lazy, memory = (
        reader(path, dtype={"code": "category"})
        for reader in (partial(dd.read_csv, blocksize=1e5), pd.read_csv)
    )
    formula = "real ~ I(halve(z) / sum(some)) + shout(a) + code + flag"
    assert_same(rglm.lm(formula, lazy), rglm.lm(formula, memory))
    fit = rglm.lm("real ~ z", lazy, weights="w")
    assert pickle.loads(pickle.dumps(fit)).vcov_hc().equals(fit.vcov_hc())


@pytest.mark.parametrize(
    "terms",
    [
        "ns(x, df = 4) + bs(log(z), df = 6)",
        "ns(pmax(x, 0), df = 3) + bs(w, df = 4)",
        "ns(z, df = 3, Boundary.knots = c(1.5, 3)) + ns(day, df = 3)",
        "cut(z, quantile(z), include.lowest = TRUE) + I(x > median(x, na.rm = TRUE))",
        "I(z / IQR(z)) + I(day > median(day))",
    ],
)
@pytest.mark.parametrize("bins", [quantiles.MAX_BINS, 1])
def test_knots_and_quantiles_are_exactly_those_in_memory(lazy, terms, bins, monkeypatch):
    monkeypatch.setattr(quantiles, "MAX_BINS", bins)
    fit, expected = (rglm.lm(f"real ~ {terms}", table, **OPTIONS) for table in (lazy, DATA))
    assert fit.recipe.memory.learned == expected.recipe.memory.learned
    assert_same(fit, expected)


def test_what_cannot_be_exact_is_refused(lazy):
    def centred(v):
        return v - v.mean()

    def running(v):
        return np.cumsum(v)

    for formula, message in [
        ("real ~ centred(z)", "other rows"),
        ("real ~ running(z)", "other rows"),
    ]:
        with pytest.raises(GLMError, match=message):
            rglm.lm(formula, lazy)
    with pytest.raises(GLMError, match="column's name"):
        rglm.lm("real ~ z", lazy, weights=DATA.w.to_numpy())


@pytest.mark.parametrize(
    "own",
    [
        lambda v: v / v.max(),
        lambda v: v - v.min(),
        lambda v: np.minimum(v, np.quantile(v, 0.7)),
        lambda v: pd.factorize(v)[0],
        lambda v: v > v.mean(),
        lambda v: v / len(v),
    ],
)
@pytest.mark.parametrize("column", ["z", "count", "part"])
def test_a_function_of_the_whole_column_is_refused_whatever_each_partition_holds(own, column):
    lazy = dd.from_pandas(DATA.assign(part=1 + DATA.index // 750), 4)
    with pytest.raises(GLMError, match="other rows"):
        rglm.lm(f"real ~ own({column})", lazy)


def test_a_fit_leaves_the_filters_of_warnings_alone(lazy, monkeypatch):
    def upper(labels):
        return np.array([labels[0][:0] + label.upper() for label in labels])

    def entered(self):
        assert "rglm" not in inspect.currentframe().f_back.f_globals["__name__"], (
            "it is not safe in threads"
        )
        return enter(self)

    enter = warnings.catch_warnings.__enter__
    monkeypatch.setattr(warnings.catch_warnings, "__enter__", entered)
    fit = rglm.lm("real ~ upper(g)", lazy)
    assert_allclose(fit.predict(lazy).compute(), rglm.lm("real ~ g", DATA).fitted())


@pytest.mark.parametrize("gaps", [0, 5])
@pytest.mark.parametrize("condition", ["flag != 'True'", "flag == FALSE", "flag %in% c('False')"])
def test_text_that_spells_true_selects_the_same_rows(gaps, condition):
    data = DATA.assign(flag=pd.Series(np.where(DATA.z > 2, "True", "False"))[gaps:])
    for table in (data, dd.from_pandas(data, 3)):
        assert rglm.lm("real ~ z", table, subset=condition).nobs() == (data.flag == "False").sum()
    assert gaps or rglm.lm("real ~ flag", table).coef().index[1] == "flagTrue"


@pytest.mark.parametrize("columns", [None, ["g"]])
def test_a_categorized_frame(columns):
    lazy = dd.from_pandas(DATA, 3).categorize(columns)
    fit, known = (rglm.lm("real ~ scale(z) + g", data) for data in (lazy, DATA))
    assert_same(fit, known)
    assert_allclose(fit.residuals().compute(), known.residuals())


@pytest.mark.parametrize(
    "change",
    [
        lambda part: part.sample(500),
        lambda part: part[np.random.random(len(part)) < 0.5],
        lambda part: part.assign(count=np.random.permutation(part["count"])),
        lambda part: part.assign(a=part.a.sample(frac=1).array),
        lambda part: part.assign(x=part.x + np.random.normal(0, 1e-3, len(part))),
    ],
)
def test_rows_that_change_between_passes_are_noticed(change):
    lazy = dd.from_pandas(DATA, 3).map_partitions(change, meta=DATA[:0])
    with pytest.raises(GLMError, match=r"changed between two passes.*persist\(\)"):
        glm("count ~ x + a", lazy, "poisson")
    fixed = lazy.persist()
    assert_same(
        glm("count ~ x + a", fixed, "poisson"), glm("count ~ x + a", fixed.compute(), "poisson")
    )


def test_rows_may_come_in_any_order():
    lazy = dd.from_pandas(DATA, 3).map_partitions(lambda part: part.sample(frac=1), meta=DATA[:0])
    assert_same(glm("count ~ x + a", lazy, "poisson"), glm("count ~ x + a", DATA, "poisson"))


@pytest.mark.parametrize(("formula", "family"), [MODELS[1], *MODELS[-2:]])
def test_a_cluster_agrees_with_memory(client, lazy, formula, family):
    assert_same(glm(formula, lazy, family, **OPTIONS), glm(formula, DATA, family, **OPTIONS))


def with_accident(lazy, folder, accident):
    """The frame, but its tenth read of a partition, in the middle of a fit, has an accident."""

    def read(part):
        for i in range(10):
            try:
                (folder / str(i)).touch(exist_ok=False)
            except FileExistsError:
                continue
            if i == 9:
                accident()
            break
        return part

    return lazy.map_partitions(read, meta=lazy)


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_an_interrupt_leaves_the_cluster_usable(client, lazy, tmp_path):
    formula, family, here = *MODELS[1], os.getpid()

    def interrupt():
        os.kill(here, signal.SIGINT)
        threading.Event().wait(0.3)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        glm(formula, with_accident(lazy, tmp_path, interrupt), family)
    signal.signal(signal.SIGINT, previous)
    assert_same(glm(formula, lazy, family, **OPTIONS), glm(formula, DATA, family, **OPTIONS))


def test_a_worker_that_ends_in_mid_fit_changes_nothing(client, lazy, tmp_path):
    formula, family = MODELS[1]
    before = set(client.run(os.getpid).values())
    fit = glm(formula, with_accident(lazy, tmp_path, lambda: os._exit(1)), family, **OPTIONS)
    assert_same(fit, glm(formula, DATA, family, **OPTIONS))
    client.wait_for_workers(2, timeout=60)
    assert len(before - set(client.run(os.getpid).values())) == 1
