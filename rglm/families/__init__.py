"""Links and families: pure mathematics on arrays."""

from rglm.families.binomial import Binomial, QuasiBinomial
from rglm.families.continuous import Gamma, Gaussian, InverseGaussian
from rglm.families.counts import NegativeBinomial, Poisson, QuasiPoisson
from rglm.families.distribution import Distribution, FormulaPart
from rglm.families.family import Family
from rglm.families.links import Link
from rglm.families.multinomial import Multinomial
from rglm.families.quasi import Quasi, Tweedie

__all__ = [
    "Binomial",
    "Distribution",
    "Family",
    "FormulaPart",
    "Gamma",
    "Gaussian",
    "InverseGaussian",
    "Link",
    "Multinomial",
    "NegativeBinomial",
    "Poisson",
    "Quasi",
    "QuasiBinomial",
    "QuasiPoisson",
    "Tweedie",
]
