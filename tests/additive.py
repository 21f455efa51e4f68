"""Data with curves in it, for the tests of additive models."""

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


def fit_of(kind, right, data, **options):
    response, family = KINDS[kind]
    return rglm.gam(f"{response} ~ {right}", data, family, **options)
