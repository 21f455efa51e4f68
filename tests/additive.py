"""Data with curves in it, for the tests of additive models."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

import rglm


def curved(rows=300, seed=0):
    """x has a wave, z a line, and v no effect. There is a response for each family."""
    rng = np.random.default_rng(seed)
    x, z, v = rng.uniform(size=(3, rows))
    f, g = rng.choice(list("abc"), rows), rng.integers(12, size=rows)
    eta = np.sin(2 * np.pi * x) + z / 2 + 0.3 * (f == "b") + rng.normal(0, 0.4, 12)[g]
    mean = np.exp(0.7 + eta / 2)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "v": v,
            "f": f,
            "g": pd.Categorical(g),
            "w": rng.integers(1, 4, rows),
            "normal": eta + rng.normal(0, 0.5, rows),
            "binary": rng.binomial(1, special.expit(1.5 * eta)),
            "count": rng.poisson(mean),
            "spread": rng.poisson(2 * mean * rng.gamma(3, 1 / 3, rows)),
            "positive": rng.gamma(8, mean / 8),
        }
    )


# For each kind of model, its response and its family.
KINDS = {
    "gaussian": ("normal", rglm.Gaussian()),
    "logit": ("binary", rglm.Binomial()),
    "probit": ("binary", rglm.Binomial("probit")),
    "poisson": ("count", rglm.Poisson()),
    "quasipoisson": ("spread", rglm.QuasiPoisson()),
    "negbin": ("spread", rglm.NegativeBinomial()),
    "gamma": ("positive", rglm.Gamma("log")),
    "inverse_gaussian": ("positive", rglm.InverseGaussian("log")),
    "tweedie": ("positive", rglm.Tweedie(1.5, 0)),
}


@cache
def diagnosed():
    """The results of tests/reference/smooth_diagnostics.R."""
    return json.loads((Path(__file__).parent / "reference" / "smooth_diagnostics.json").read_text())


def air():
    """Its data."""
    data = rglm.datasets.load("airquality").dropna()
    return data.assign(late=data.Month > 7, day=pd.Categorical(data.Day), w=1 + data.Day % 3)


@cache
def air_fit(name):
    """One of its fits."""
    formula, family, weights = {
        "curves": ("log(Ozone) ~ Solar.R + s(Temp) + s(log(Wind), bs = 'cr')", "gaussian", None),
        "gamma": ("Ozone ~ s(Temp) + s(Wind, bs = 'ps')", rglm.Gamma("log"), "w"),
        "counts": ("Ozone ~ late + s(Wind, by = late, k = 5) + s(day, bs = 're')", "poisson", None),
        "surface": (
            "log(Ozone) ~ te(Temp, Wind, k = 4) + s(Day, by = Solar.R, k = 4)",
            "gaussian",
            None,
        ),
    }[name]
    return rglm.gam(formula, air(), family, weights=weights)


def fit_of(kind, right, data, **options):
    response, family = KINDS[kind]
    return rglm.gam(f"{response} ~ {right}", data, family, **options)


@cache
def edges():
    """The results of tests/reference/smooth_edges.R."""
    return json.loads((Path(__file__).parent / "reference" / "smooth_edges.json").read_text())
