"""Times `glmnet` and `cv_glmnet` on several shapes, beside R's glmnet if `RSCRIPT` names R.

    python benchmarks/net.py [NAME ...]

R is timed on a model matrix that is already built, and sparse if the factors are large. It keeps
its default tolerance, which is looser. The last column compares the deviance explained.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import rglm


class Shape(NamedTuple):
    family: str
    rows: int
    numbers: int
    levels: tuple[int, ...] = ()
    alpha: float = 1
    cv: bool = False


SHAPES = {
    "small": Shape("binomial", 300, 10, (4,)),
    "small cv": Shape("binomial", 300, 10, (4,), cv=True),
    "linear": Shape("gaussian", 500_000, 30, (12,)),
    "logistic": Shape("binomial", 100_000, 60, (8, 30)),
    "medium cv": Shape("poisson", 20_000, 20, (10, 50), cv=True),
    "classes": Shape("multinomial", 20_000, 20, (6,)),
    "square": Shape("binomial", 3000, 800),
    "wide": Shape("gaussian", 200, 5000),
    "wide logistic": Shape("binomial", 500, 3000, alpha=0.5),
    "wide ridge": Shape("binomial", 200, 5000, alpha=0),
    "wide classes": Shape("multinomial", 150, 1500),
    "many levels": Shape("poisson", 200_000, 5, (6, 5000)),
    "many levels ridge": Shape("poisson", 200_000, 5, (6, 5000), alpha=0),
    "two large factors": Shape("poisson", 100_000, 3, (2000, 1500)),
    "classes by levels": Shape("multinomial", 30_000, 3, (1000,)),
}


def simulate(shape):
    rng, n = np.random.default_rng(0), shape.rows
    x = rng.normal(size=(shape.numbers, n)) + 0.5 * rng.normal(size=n)
    columns, outputs = {f"x{j}": own for j, own in enumerate(x)}, 1 + 2 * (shape.family[0] == "m")
    eta = rng.normal(0, 0.3, (outputs, len(x[:15]))) @ x[:15]
    for j, count in enumerate(shape.levels):
        codes = rng.integers(count, size=n)
        columns[f"f{j}"] = pd.Categorical.from_codes(codes, [f"l{i:05d}" for i in range(count)])
        eta += rng.normal(0, 0.3, (outputs, count))[:, codes]
    y = {
        "gaussian": lambda: rng.normal(eta[0]),
        "binomial": lambda: 1 * (rng.logistic(eta[0]) > 0),
        "poisson": lambda: rng.poisson(np.exp(eta[0] - 1)),
        "multinomial": lambda: rng.gumbel(eta).argmax(axis=0),
    }[shape.family]()
    return pd.DataFrame({"y": y, **columns})


def in_r(shape, data):
    """Its seconds, its number of lambdas, and the last share of the deviance explained."""
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder) / "data.csv", index=False)
        arguments = [path, shape.family, shape.alpha, int(shape.cv)]
        command = [os.environ["RSCRIPT"], Path(__file__).with_suffix(".R"), *arguments]
        return map(float, subprocess.check_output(list(map(str, command))).split())


if __name__ == "__main__":
    for name in sys.argv[1:] or SHAPES:
        shape = SHAPES[name]
        data, fitter = simulate(shape), rglm.cv_glmnet if shape.cv else rglm.glmnet
        wall, cpu = time.perf_counter(), time.process_time()
        fit = fitter("y ~ .", data, shape.family, shape.alpha)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        line = f"{name:18} rglm {wall:7.2f} s (CPU {cpu:6.2f}) {len(fit.lambdas):4} lambdas"
        if "RSCRIPT" in os.environ:
            seconds, count, explained = in_r(shape, data)
            line += f"   R {seconds:7.2f} s {count:4.0f} lambdas"
            line += f"   {fit.dev_ratio[-1] - explained:+.0e}"
        print(line, flush=True)
