"""Time absorbed factors beside fixest: python benchmarks/absorbed.py [WORD ...].

Words choose the lines that have one of them. fixest keeps its default tolerances, which are looser.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from mixed import in_r
from tabulate import tabulate
from verbs import best

import rglm

rng = np.random.default_rng(7)


def crossed(rows: int, *levels: int) -> list[np.ndarray]:
    return [rng.integers(count, size=rows) for count in levels]


def gravity(countries: int, years: int) -> list[np.ndarray]:
    i, j, t = np.indices((countries, countries, years)).reshape(3, -1)
    return [x[i != j] for x in (i * years + t, j * years + t, i * countries + j)]


def workers(count: int, years: int) -> list[np.ndarray]:
    """One in seven changes firm, and most firms are small."""
    worker, year = np.indices((count, years)).reshape(2, -1)
    first, second = (count / 10 * rng.random((2, count)) ** 3).astype(int)
    move = np.where(rng.random(count) < 1 / 7, rng.integers(1, years, count), years)
    return [worker, np.where(year < move[worker], first[worker], second[worker]), year]


def chain(rows: int) -> list[np.ndarray]:
    first = rng.integers(rows // 10, size=rows)
    return [first, first // 2 + rng.integers(3, size=rows)]


def lattice(rows: int, side: int) -> list[np.ndarray]:
    x, y, right, up = crossed(rows, side, side, 2, 2)
    return [x * side + y, (x + right) * (side + 1) + y + up]


SHAPES = {
    "50 × 10 levels": lambda: crossed(500, 50, 10),
    "2,000 × 15": lambda: crossed(20_000, 2000, 15),
    "exporter, importer and pair": lambda: gravity(120, 20),
    "100,000 workers and their firms": lambda: workers(100_000, 5),
    "a chain of 30,000": lambda: chain(200_000),
    "a map of 20,000": lambda: lattice(100_000, 100),
    "1,000,000 × 20": lambda: crossed(4_000_000, 1_000_000, 20),
}


def timings(codes: list[np.ndarray]) -> list[float]:
    d = pd.DataFrame({f"g{j}": own for j, own in enumerate(codes)})
    right = "x + z | " + " + ".join(d)
    effects = sum(rng.normal(0, 0.5, own.max() + 1)[own] for own in codes)
    d["x"], d["z"] = (rng.normal(size=(2, len(d))) + effects / 2).round(4)
    eta = 0.3 * d.x + effects
    d["normal"], d["count"] = rng.normal(eta).round(4), rng.poisson(np.exp(eta + 1))
    jobs = {
        f"lm('normal ~ {right}', d).vcov()": f"feols(normal ~ {right}, d)",
        f"glm('count ~ {right}', d, Poisson()).vcov()": f"fepois(count ~ {right}, d)",
    }
    theirs, line = in_r(d, list(jobs.values()), Path(__file__).with_suffix(".R")), [len(d)]
    for own, code in jobs.items():
        seconds = best(own, vars(rglm) | {"d": d})
        line += [1e3 * seconds, theirs[code] / seconds]
    return line


if __name__ == "__main__":
    warnings.simplefilter("ignore", rglm.SeparationWarning)
    chosen = [name for name in SHAPES if any(word in name for word in sys.argv[1:] or [""])]
    table = [[name, *timings(SHAPES[name]())] for name in chosen]
    headers = ["", "rows", "lm, ms", "times fixest", "Poisson, ms", "times fixest"]
    print(tabulate(table, headers, "github", floatfmt=".1f", intfmt=","))
