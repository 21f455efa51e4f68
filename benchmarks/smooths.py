"""Time additive models beside mgcv: python benchmarks/smooths.py [ROWS ...] [WORD ...].

Words choose the lines that have one of them. With few rows R's time is that of `gam`, and the
target is to match it. With many it is that of `bam(discrete = TRUE)`, which rounds the covariates,
and the target is twice its speed.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from mixed import in_r
from scipy.special import expit
from tabulate import tabulate
from verbs import best

import rglm

MANY_ROWS = 20_000


def three(basis: str) -> str:
    return " + ".join(["f", *(f"s(x{i}, bs = '{basis}')" for i in range(3))])


# For each line: the formula, rglm's family, and R's.
NORMAL = ("Gaussian()", "gaussian")
FITS = {
    **{basis: (f"normal ~ {three(basis)}", *NORMAL) for basis in ("tp", "cr", "cc", "ps")},
    "tp of two": ("normal ~ s(x0, x1)", *NORMAL),
    "te": ("normal ~ te(x0, x1)", *NORMAL),
    "by": ("normal ~ f + s(x0, by = f)", *NORMAL),
    "re": ("normal ~ s(x0) + s(g, bs = 're')", *NORMAL),
    "logit": (f"binary ~ {three('tp')}", "Binomial()", "binomial"),
    "Poisson": (f"count ~ {three('cr')}", "Poisson()", "poisson"),
    "Gamma": (f"size ~ {three('cr')}", "Gamma('log')", "Gamma('log')"),
    "negative binomial": (f"spread ~ {three('cr')}", "NegativeBinomial()", "nb()"),
}


def frame(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(5)
    (x0, x1, x2), f, g = rng.random((3, rows)), *(rng.integers(k, size=rows) for k in (4, 40))
    eta = np.sin(2 * np.pi * x0) / 2 + 3 * (x1 - 0.5) ** 2 + 0.3 * x2 + 0.1 * f
    eta += rng.normal(0, 0.2, 40)[g]
    factors = {k: pd.Categorical([f"{k}{i}" for i in x]) for k, x in {"f": f, "g": g}.items()}
    return pd.DataFrame(factors).assign(
        x0=x0,
        x1=x1,
        x2=x2,
        normal=eta + rng.normal(size=rows),
        binary=rng.binomial(1, expit(eta)),
        count=rng.poisson(np.exp(eta)),
        size=rng.gamma(4, np.exp(eta) / 4),
        spread=rng.poisson(rng.gamma(3, np.exp(eta) / 3)),
    )


def timings(rows: int, fits: dict[str, tuple[str, str, str]]) -> list[list[float]]:
    d = frame(rows)
    call = (
        "bam({}, {}, d, discrete = TRUE)"
        if rows >= MANY_ROWS
        else "gam({}, {}, d, method = 'REML')"
    )
    codes = [call.format(formula, family) for formula, _, family in fits.values()]
    theirs, table = in_r(d, codes, Path(__file__).with_suffix(".R")), []
    for (formula, family, _), code in zip(fits.values(), codes):
        seconds = best(f'gam("{formula}", d, {family}).vcov()', vars(rglm) | {"d": d})
        table.append([1e3 * seconds, theirs[code] / seconds])
    return table


if __name__ == "__main__":
    sizes = [int(x) for x in sys.argv[1:] if x.isdigit()] or [500, 200_000]
    words = [x for x in sys.argv[1:] if not x.isdigit()] or [""]
    chosen = {name: x for name, x in FITS.items() if any(word in name for word in words)}
    results = [timings(rows, chosen) for rows in sizes]
    table = [[name, *np.ravel(own)] for name, *own in zip(chosen, *results)]
    headers = [x for rows in sizes for x in (f"ms, {rows:,} rows", "times R")]
    print(tabulate(table, ["", *headers], "github", floatfmt=".1f"))
