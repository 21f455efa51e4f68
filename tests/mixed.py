"""Grouped data for the tests of mixed models, and their likelihood by dense algebra."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

import rglm


def grouped(rows=240, seed=0):
    """`g` is nested in `top`, and crossed with `h`. There is a response for each kind of model."""
    rng = np.random.default_rng(seed)
    g, h, x = rng.integers(20, size=rows), rng.integers(6, size=rows), rng.normal(size=rows)
    f = rng.choice(list("abc"), rows)
    eta = 0.4 * x + 0.3 * (f == "b") + rng.normal(0, 0.6, 20)[g] + rng.normal(0, 0.5, 6)[h]
    eta += rng.normal(0, 0.4, 20)[g] * x + rng.normal(0, 0.6, 5)[g // 4]
    mean, chance = np.exp(0.5 + eta), special.expit(eta)
    return pd.DataFrame(
        {
            "g": [f"g{i:02d}" for i in g],
            "top": g // 4,
            "h": pd.Categorical(h),
            "x": x,
            "f": f,
            "w": rng.integers(1, 4, rows),
            "normal": 3 + eta + rng.normal(0, 0.7, rows),
            "binary": rng.binomial(1, chance),
            "count": rng.poisson(mean),
            "spread": rng.poisson(mean * rng.gamma(2, 0.5, rows)),
            "inflated": rng.poisson(2 * mean) * rng.binomial(1, 0.7, rows),
            "positive": rng.gamma(6, (4 + eta).clip(0.5) / 6),
            "share": rng.beta(10 * chance + 0.2, 10 * (1 - chance) + 0.2).clip(1e-6, 1 - 1e-6),
            "grade": np.digitize(eta + rng.logistic(size=rows), [-1, 0.3, 1.5]),
        }
    )


@cache
def from_r():
    """The results of tests/reference/mixed_verbs.R, with its data as a frame."""
    results = json.loads((Path(__file__).parent / "reference" / "mixed_verbs.json").read_text())
    return results | {"data": pd.DataFrame(results["data"])}


def assert_near(got, want, rtol=1e-4, atol=1e-6):
    """R's null is NaN."""
    np.testing.assert_allclose(np.asarray(got, float), np.array(want, float), rtol, atol)


def generalized(response, family):
    return lambda right, data, **options: rglm.glmer(
        f"{response} ~ {right}", data, family, **options
    )


def by(fitter, response, second="", **own):
    return lambda right, data, **options: fitter(
        f"{response} ~ {right}{second}", data, **own, **options
    )


# Each takes the right side of a formula, and the data.
FITTERS = {
    "lmer": by(rglm.lmer, "normal"),
    "lmer_ml": by(rglm.lmer, "normal", reml=False),
    "logit": generalized("binary", rglm.Binomial()),
    "cloglog": generalized("binary", rglm.Binomial("cloglog")),
    "poisson": generalized("count", rglm.Poisson()),
    "gamma_log": generalized("positive", rglm.Gamma("log")),
    "gamma_inverse": generalized("positive", rglm.Gamma()),
    "gaussian_log": generalized("positive", rglm.Gaussian("log")),
    "negbin": by(rglm.glmer_nb, "spread"),
    "polr": by(rglm.polr, "grade"),
    "zeroinfl": by(rglm.zeroinfl, "inflated", " | 1"),
    "hurdle": by(rglm.hurdle, "spread", " | x", dist="negbin"),
    "betareg": by(rglm.betareg, "share"),
}
