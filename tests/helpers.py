"""Simulated data, and comparisons with R's stored results and between fits."""

import re

import numpy as np
import pandas as pd

STRAIGHT = str.maketrans("‘’“”", "''\"\"")


def lines(text):
    """Printed lines without the call, which is Python's, blank lines or trailing spaces."""
    text = "".join(line.rstrip() + "\n" for line in text.translate(STRAIGHT).splitlines())
    return [line for line in re.sub(r"(?m)^Call:.*\n(.+\n)*", "", text).splitlines() if line]


def skeleton(text):
    """The words of each line, with '#' for a number, and no stars or name of the data."""
    number = r"(< ?)?-?\d+\.?\d*(e[-+]\d+)?( +(\*+|\.)$)?"
    kept = [line for line in lines(text) if not line.lstrip().startswith("Data:")]
    return [" ".join(re.sub(number, " # ", line).replace('"', "'").split()) for line in kept]


def assert_matches(got, expect, rtol):
    """Text must match exactly. A number's tolerance also allows for the largest in its column."""
    if "text" in expect:
        text = lines(expect["text"])
        assert lines(str(got))[: len(text)] == text
        return
    if "layout" in expect:  # R's optimisers stop early, so other checks hold the digits
        text = skeleton(expect["layout"])
        assert skeleton(str(got))[: len(text)] == text
        return
    for key, axis in (("rows", "index"), ("columns", "columns")):
        if key in expect:
            assert [str(label) for label in getattr(got, axis)] == expect[key]
    if isinstance(expect["values"], list) and any(isinstance(x, str) for x in expect["values"]):
        assert [str(x) for x in got] == expect["values"]
        return
    want, have = np.array(expect["values"], dtype=float), np.asarray(got, dtype=object)
    assert have.shape == want.shape
    want, have = np.atleast_1d(want, np.where(pd.isna(have), np.nan, have).astype(float))
    size = np.nan_to_num(np.abs(want))
    largest = size.max(axis=0)
    allowed = rtol * (size + 1e-3 * np.where(largest > 0, largest, size.max()))
    for j, label in enumerate(expect.get("columns", [])):
        if label.startswith("Pr(") or label == "p_value":
            # A relative error in a statistic grows about 2 |log p| times in its p-value.
            p = np.maximum(size[:, j], 1e-300)
            allowed[:, j] = rtol * (p * (4 - 4 * np.log(p)) + 1e-3 * p.max()) + 1e-300
    close = (np.abs(have - want) <= allowed) | (np.isnan(have) & np.isnan(want))
    assert close.all(), f"R has {want[~close]}, rglm {have[~close]}"


def simulated(n, seed=0):
    """A frame with numbers, factors of several sizes, and a response for each kind of family."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=n), rng.uniform(1, 3, n)
    a, g = rng.integers(3, size=n), rng.integers(12, size=n)
    eta = 0.5 * x - 0.2 * z + 0.3 * a + 0.03 * g
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "a": pd.Categorical.from_codes(a, ["lo", "mid", "hi"]),
            "g": np.array([f"g{i:02d}" for i in range(12)])[g],
            "w": rng.integers(1, 4, n),
            "real": rng.normal(eta),
            "count": rng.poisson(np.exp(eta)),
            "spread": rng.poisson(rng.gamma(2, np.exp(eta) / 2)),
            "binary": 1 * (rng.logistic(size=n) < eta),
            "positive": rng.gamma(4, np.exp(eta) / 4),
            "kind": np.array(list("ABC"))[
                np.argmax(rng.gumbel(size=(3, n)) + [[0], [1], [-1]] * eta, 0)
            ],
        }
    )


def with_flags_and_dates():
    """A frame whose values every kind of storage can hold exactly."""
    data = simulated(150).drop(columns="a")
    days = pd.Timestamp("2024-03-01") + pd.to_timedelta(data.w * 7 + data.index % 11, "D")
    return data.assign(x=(data.x * 8).round() / 8, flag=data.z > 2, day=days)


def assert_same_fit(fit, known):
    pd.testing.assert_frame_equal(
        fit.summary().coefficients, known.summary().coefficients, rtol=1e-8
    )
