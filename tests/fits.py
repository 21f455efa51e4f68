"""One fit of every kind, to data with missing values and rows of zero weight."""

import functools

import numpy as np
from helpers import simulated

import rglm
from rglm import glm, lm

DATA = simulated(400)
DATA.loc[[3, 50], "x"] = np.nan
DATA.loc[[5, 60, 61], "w"] = 0
DATA["twice"] = 2 * DATA.z
FITS = {
    "lm": ("real", None, {}),
    "gaussian": ("positive", rglm.Gaussian("log"), {}),
    "binomial": ("binary", rglm.Binomial("probit"), {}),
    "trials": ("cbind(count, 3)", rglm.Binomial(), {}),
    "poisson": ("count", rglm.Poisson(), {}),
    "gamma": ("positive", rglm.Gamma("log"), {}),
    "inverse gaussian": ("positive", rglm.InverseGaussian("log"), {}),
    "quasipoisson": ("spread", rglm.QuasiPoisson(), {}),
    "quasibinomial": ("binary", rglm.QuasiBinomial(), {}),
    "quasi": ("positive", rglm.Quasi("log", "mu^2"), {}),
    "tweedie": ("count", rglm.Tweedie(1.5), {}),
    "fixed theta": ("spread", rglm.NegativeBinomial(2), {}),
    "glm_nb": ("spread", rglm.NegativeBinomial(), {}),
    "firth": ("binary", rglm.Binomial(), {"method": "firth"}),
    "multinom": ("kind", rglm.Multinomial(), {"offset": None}),
}
QUASI = {"quasipoisson", "quasibinomial", "quasi"}


@functools.cache
def fitted(kind, messy=True):
    """With weights and an offset; if `messy`, also an aliased column and unused rows."""
    response, family, options = FITS[kind]
    data = DATA if messy else DATA.dropna().query("w > 0")
    formula = f"{response} ~ x + a + z" + " + I(2 * z)" * messy
    options = {"weights": "w", "offset": "z / 5"} | options
    return lm(formula, data, **options) if family is None else glm(formula, data, family, **options)
