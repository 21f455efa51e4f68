"""Time the fitters of several parts beside R's: python benchmarks/parts.py [ROWS ...].

Each time is from a frame to estimates with standard errors.
"""

import sys
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from mixed import in_r
from scipy.special import expit
from tabulate import tabulate
from verbs import best
from workloads import Workload

import rglm

X, Z = "x0 + x1 + x2 + x3 + f0", "x0 + x1"
JOBS = {  # the fitter, its formula, its `dist`, and R's fitters, of which the faster counts
    "polr": ("polr", f"rating ~ {X}", "", ["clm({}, data = d)", "polr({}, d, Hess = TRUE)"]),
    "hurdle, Poisson": ("hurdle", f"count ~ {X} | {Z}", "", ["hurdle({}, d)"]),
    "hurdle, negbin": (
        "hurdle",
        f"count ~ {X} | {Z}",
        "negbin",
        ["hurdle({}, d, dist = 'negbin')"],
    ),
    "zeroinfl, Poisson": ("zeroinfl", f"count ~ {X} | {Z}", "", ["zeroinfl({}, d)"]),
    "zeroinfl, negbin": (
        "zeroinfl",
        f"count ~ {X} | {Z}",
        "negbin",
        ["zeroinfl({}, d, dist = 'negbin')"],
    ),
    "zeroinfl, no excess zeros": (
        "zeroinfl",
        f"plain ~ {X} | {Z}",
        "negbin",
        ["zeroinfl({}, d, dist = 'negbin')"],
    ),
    "betareg": ("betareg", f"share ~ {X} | {Z}", "", ["betareg({}, d)"]),
}


def frame(rows: int) -> pd.DataFrame:
    d, rng = Workload("gaussian", rows, 4, (5,), seed=3).frame(), np.random.default_rng(4)
    a, b = ((x - x.mean()) / x.std() for x in (d.x0, d.x2))
    eta = 0.4 * a - 0.3 * b + 0.1 * d.f0.cat.codes
    plain, mean = rng.poisson(rng.gamma(2, np.exp(1 + eta) / 2)), expit(eta)
    return d.assign(
        rating=np.digitize(eta + rng.logistic(size=rows), [-1.5, -0.4, 0.5, 1.7]),
        plain=plain,
        count=plain * (rng.random(rows) > expit(0.6 * a - 0.8)),
        share=rng.beta(15 * mean, 15 * (1 - mean)),
    )


def fastest_in_r(d: pd.DataFrame) -> dict[str, float]:
    codes = {f"vcov({x.format(job[1])})": name for name, job in JOBS.items() for x in job[3]}
    seconds = pd.Series(in_r(d, list(codes), Path(__file__).with_suffix(".R")))
    return seconds.groupby(codes).min().to_dict()


def timings(rows: int) -> list[list[float]]:
    d = frame(rows)
    theirs, table = fastest_in_r(d), []
    for name, (fitter, formula, dist, _) in JOBS.items():
        code = f"{fitter}({formula!r}, d{f', {dist!r}' * bool(dist)}).vcov()"
        seconds = best(code, names := vars(rglm) | {"d": d})
        tracemalloc.start()
        eval(code, names)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        table.append([1e3 * seconds, theirs[name] / seconds, peak / 2**20])
    return table


if __name__ == "__main__":
    warnings.simplefilter("ignore", rglm.SeparationWarning)
    sizes = [int(x) for x in sys.argv[1:]] or [500, 100_000]
    results = [timings(rows) for rows in sizes]
    table = [[name, *np.ravel(own)] for name, *own in zip(JOBS, *results)]
    headers = [x for rows in sizes for x in (f"ms, {rows:,} rows", "times R", "MiB")]
    print(tabulate(table, ["model", *headers], "github", floatfmt=".1f"))
