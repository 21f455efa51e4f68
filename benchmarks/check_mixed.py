"""How often `check` fails a true mixed model, and how often it finds a fault.

python benchmarks/check_mixed.py [data sets for each case]
"""

import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from scipy import special

import rglm

SIZES = {"pairs": (150, 2), "fives": (60, 5), "large groups": (12, 25)}


def rows(rng, levels, size):
    n = levels * size
    g, h, x = np.arange(n) // size, rng.integers(10, size=n), rng.normal(size=n)
    data = pd.DataFrame({"g": g, "h": h, "x": x, "z": rng.normal(size=levels)[g]})
    data["b"] = rng.normal(0, 0.7, levels)[g]
    data["eta"] = 0.5 * x + 0.3 * data.z + data.b
    return data


def fitter(function, left="y", random="(1 | g)", **options):
    return lambda data: function(f"{left} ~ x + z + {random}", data, **options)


def normal(rng, d):
    return d.eta + rng.normal(size=len(d))


def counts(rng, d, factor=1):
    return rng.poisson(np.exp(1 + d.eta) * factor)


def spread(rng, d):
    return counts(rng, d, rng.gamma(3, 1 / 3, len(d)))


def inflated(rng, d):
    return counts(rng, d) * (rng.random(len(d)) > 0.2)


def shares(rng, d):
    return rng.beta(20 * special.expit(d.eta), 20 * special.expit(-d.eta))


def grades(rng, d, scale=1):
    return np.digitize(d.eta + scale * rng.logistic(size=len(d)), [-1, 0, 1.2])


def by_level(values, d):
    return values[d.g]


LMER, POISSON = fitter(rglm.lmer), fitter(rglm.glmer, family="poisson")
TRIALS = fitter(rglm.glmer, "cbind(y, 10 - y)", family="binomial")
BINARY, NEGBIN = fitter(rglm.glmer, family="binomial"), fitter(rglm.glmer_nb)
TRUE = {
    "normal": (LMER, normal),
    "slopes": (
        fitter(rglm.lmer, random="(x || g)"),
        lambda r, d: normal(r, d) + by_level(r.normal(0, 0.4, len(d)), d) * d.x,
    ),
    "crossed": (
        fitter(rglm.glmer, random="(1 | g) + (1 | h)", family="poisson"),
        lambda r, d: counts(r, d, np.exp(r.normal(0, 0.4, 10)[d.h])),
    ),
    "binary": (BINARY, lambda r, d: r.binomial(1, special.expit(d.eta + d.b - 1))),
    "trials": (TRIALS, lambda r, d: r.binomial(10, special.expit(d.eta))),
    "poisson": (POISSON, counts),
    "rare counts": (POISSON, lambda r, d: counts(r, d, 0.1)),
    "negbin": (NEGBIN, spread),
    "gamma": (
        fitter(rglm.glmer, family=rglm.Gamma("log")),
        lambda r, d: r.gamma(4, np.exp(d.eta)),
    ),
    "zeroinfl": (fitter(rglm.zeroinfl, random="(1 | g) | 1"), inflated),
    "beta": (fitter(rglm.betareg), shares),
    "ordinal": (fitter(rglm.polr), grades),
}
# Each with the check that should find it.
FAULTY = {
    "counts with theta 3": (POISSON, spread, "overdispersion"),
    "trials with noise of sd 0.7": (
        TRIALS,
        lambda r, d: r.binomial(10, special.expit(d.eta + r.normal(0, 0.7, len(d)))),
        "overdispersion",
    ),
    "counts of half the variance": (
        POISSON,
        lambda r, d: r.binomial(np.rint(2 * np.exp(1 + d.eta)).astype(int), 0.5),
        "underdispersion",
    ),
    "a fifth of counts zeroed": (POISSON, inflated, "excess zeros"),
    "the same, as negbin": (NEGBIN, inflated, "excess zeros"),
    "t(3) errors": (LMER, lambda r, d: d.eta + r.standard_t(3, len(d)), "distribution"),
    "exponential errors": (LMER, lambda r, d: d.eta + r.exponential(size=len(d)), "distribution"),
    "sd grows with the mean": (
        LMER,
        lambda r, d: d.eta + np.exp(0.3 * d.eta) * r.normal(size=len(d)),
        "constant variance",
    ),
    "exponential effects": (
        LMER,
        lambda r, d: normal(r, d) - d.b + by_level(r.exponential(1.5, len(d)), d),
        "random effects",
    ),
    "two kinds of group": (LMER, lambda r, d: normal(r, d) + 5 * (d.g % 2), "random effects"),
    "one level 8 sd out": (LMER, lambda r, d: normal(r, d) + 5.6 * (d.g == 0), "outlying levels"),
    "a missing square": (POISSON, lambda r, d: counts(r, d, np.exp(-0.2 * d.x**2)), "link"),
    "unequal slopes": (
        fitter(rglm.polr),
        lambda r, d: grades(r, d, np.exp(0.5 * d.x)),
        "proportional odds",
    ),
}


def problems(fit, response, size, seed):
    rng = np.random.default_rng(seed)
    data = rows(rng, *size)
    return rglm.check(fit(data.assign(y=response(rng, data)))).problems


def main(count):
    warnings.simplefilter("ignore", UserWarning)
    seeds = iter(range(10**9))
    print(f"Of {count} data sets of 300 rows, in each of: {', '.join(SIZES)}")
    for name, (fit, response, *fault) in (TRUE | FAULTY).items():
        found = [
            [problems(fit, response, size, next(seeds)) for _ in range(count)]
            for size in SIZES.values()
        ]
        failed = [sum(map(bool, own)) for own in found]
        if fault:
            named = [sum(fault[0] in x for x in own) for own in found]
            print(f"{name}: {failed} fail, {named} for {fault[0]}", flush=True)
        else:
            causes = Counter(cause for own in found for x in own for cause in x)
            print(f"true {name}: {failed} fail {dict(causes)}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
