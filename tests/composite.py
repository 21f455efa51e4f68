"""Data for the models with several linear predictors, and one fit of each."""

import functools

import numpy as np
import pandas as pd
from scipy import special

from rglm import betareg, hurdle, polr, zeroinfl


def drawn(n, seed=0):
    rng = np.random.default_rng(seed)
    x, z, g = rng.normal(size=n), rng.uniform(1, 3, n), rng.integers(3, size=n)
    eta = 0.5 * x + 0.3 * g
    mean, precision = special.expit(eta - 0.5), np.exp(1 + z)
    counts = rng.poisson(rng.gamma(3, np.exp(1 + eta) / 3))
    rating = np.digitize(eta + rng.logistic(size=n), [-1, 0.2, 1.5])
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "g": np.array(list("abc"))[g],
            "w": rng.integers(1, 4, n),
            "id": rng.integers(25, size=n),
            "count": counts * (rng.logistic(size=n) < 3 - z),
            "tight": rng.binomial(6, special.expit(0.3 * x - 0.8)),  # less variance than Poisson's
            "share": rng.beta(mean * precision, (1 - mean) * precision),
            "rating": pd.Categorical.from_codes(rating, ["poor", "fair", "good", "top"], True),
        }
    )


DATA = drawn(500)
MODELS = {
    "polr": (polr, "rating ~ x + g + z", {}),
    "probit": (polr, "rating ~ x + g | z", {"method": "probit"}),
    "hurdle": (hurdle, "count ~ x + g | z + x", {}),
    "hurdle negbin": (hurdle, "count ~ x + g | z", {"dist": "negbin", "link": "cloglog"}),
    "zeroinfl": (zeroinfl, "count ~ x + g | z", {"dist": "geometric", "link": "probit"}),
    "zeroinfl negbin": (zeroinfl, "count ~ x + g | z", {"dist": "negbin"}),
    "betareg": (betareg, "share ~ x + g", {"link": "loglog"}),
    "betareg precision": (betareg, "share ~ x + g | z", {}),
}


def fit_to(kind, data, **options):
    fitter, formula, own = MODELS[kind]
    return fitter(formula, data, **own, **options)


@functools.cache
def fitted(kind):
    return fit_to(kind, DATA)
