"""Race rglm against its fastest peers on shapes drawn from a seed.

    python benchmarks/shapes.py SEED [--models] [--pick 3,17] [--rows 5000 100000] [--alone]

It prints a Markdown table, and then the median and the worst ratio in each band of sizes. Every
entrant goes from a frame to estimates with standard errors, as in race.py. The exit status is 1
if no peer agrees with rglm on some shape.
"""

import argparse
import math
import sys
import tempfile
import warnings
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from entrants import ENTRANTS
from models import MODEL_ENTRANTS, ModelWorkload
from race import TIME_LIMIT, Processes, best_time, show
from tabulate import tabulate
from workloads import Workload

from rglm.design.design import Design

SHAPES = 40
ROWS = 200, 2_000_000
FAMILIES = {  # and how often each is drawn
    "binomial": 0.3,
    "poisson": 0.25,
    "gaussian": 0.12,
    "gamma": 0.1,
    "negbin": 0.08,
    "multinomial": 0.07,
    "tweedie": 0.05,
    "inverse.gaussian": 0.03,
}
MOST_NUMBERS = 40_000_000  # in a frame, so that a peer's copies of it fit in memory
ROWS_PER_COEFFICIENT = 30  # at least
EVENTS_PER_COEFFICIENT = 10  # at least, roughly, where events are made rarer

SHAPES_PER_MODEL = 4
MODEL_ROWS = 300, 200_000
LARGE_MODEL = 10_000  # rows, from which a model's own goal applies. Below, the goal is 1.


class Kind(NamedTuple):
    families: list[str]
    goal: int
    rivals: list[str]  # the likeliest winner first
    slow_rivals: list[str]  # which can win only on small data


COMMON = ["gaussian", "binomial", "poisson"]
KINDS = {
    "polr": Kind(["logit"], 5, ["clm", "statsmodels"], ["polr"]),
    "zeroinfl": Kind(["poisson", "negbin"], 5, ["statsmodels"], ["pscl"]),
    "betareg": Kind(["logit"], 5, ["statsmodels"], ["betareg"]),
    "lmer": Kind(["gaussian"], 2, ["glmm", "lme4"], []),
    "glmer": Kind(COMMON[1:], 5, ["glmm", "gpboost"], ["glmmTMB", "lme4"]),
    "gam": Kind(COMMON, 2, ["bam"], ["gam"]),
    "absorbed": Kind(COMMON, 2, ["fixest", "pyfixest"], []),
    "glmnet": Kind(COMMON, 2, ["glmnet", "glum"], []),
}

BUDGET = 0.4  # seconds of repeats
MOST_SECONDS = 60  # for one entrant. A shape that no peer finishes has no ratio.
# Peers stop at looser tolerances, and some take their errors from the observed information.
SAME_ESTIMATE = 0.05  # standard errors
SAME_ERROR = 0.1  # as a share of it


class Result(NamedTuple):
    shape: Workload
    seconds: float
    peer: str
    ratio: float
    agreeing: list[str]
    differing: list[str]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> int:
    return round(math.exp(rng.uniform(math.log(low), math.log(max(low, high)))))


def draw_glm(rng: np.random.Generator, rows: int) -> Workload:
    family = str(rng.choice(list(FAMILIES), p=list(FAMILIES.values())))
    classes = int(rng.integers(3, 8))
    outputs = classes - 1 if family == "multinomial" else 1
    room = rows / ROWS_PER_COEFFICIENT / outputs
    numerics = log_uniform(rng, 2, min(60, room / 2, MOST_NUMBERS / rows / outputs))
    factors = min(rng.integers(7), int(room / 6), 2 if outputs > 1 else 6)
    levels = [log_uniform(rng, 2, min(30 / outputs, room / 2 / factors)) for _ in range(factors)]
    if levels and outputs == 1 and room > 200 and rng.random() < 0.25:
        levels[-1] = log_uniform(rng, 50, min(3000, room / 4))

    fields = {"seed": int(rng.integers(2**31)), "classes": classes}
    fields["skew"] = round(rng.uniform(0, 1), 1)
    fields["exposure"] = family == "poisson" and rng.random() < 0.5
    if family in ("binomial", "poisson") and rng.random() < 0.5:
        events = rows * (0.12 if fields["exposure"] else 0.4)
        most = events / EVENTS_PER_COEFFICIENT / (numerics + sum(levels))
        fields["rarity"] = log_uniform(rng, 1, min(100, most))
    if outputs == 1 and rng.random() < 0.5:
        awkward = [{"weighted": True}, {"subset": True}, {"missing": 0.05}]
        awkward *= family != "negbin"  # its peers take no weights
        awkward += [{"extra": "bs(x1, df=6)"}]
        if levels:
            awkward += [{"storage": "text"}, {"storage": "polars"}]
        if levels and levels[0] <= 30:
            awkward += [{"extra": "x1:f0"}]
        if len(levels) > 1 and levels[0] * levels[1] < min(room / 4, 300):
            awkward += [{"extra": "f0:f1"}]
        if family == "binomial":
            awkward += [{"link": "probit"}, {"link": "cloglog"}]
        fields |= awkward[rng.integers(len(awkward))]
    return Workload(family, rows, numerics, tuple(levels), **fields)


def draw_model(rng: np.random.Generator, rows: int, kind: str) -> ModelWorkload:
    family, room = str(rng.choice(KINDS[kind].families)), rows / ROWS_PER_COEFFICIENT
    numerics = log_uniform(rng, 2, min(100 if kind == "glmnet" else 12, room / 2))
    levels = tuple(log_uniform(rng, 2, min(12, room / 4)) for _ in range(rng.integers(3)))
    fields = {"seed": int(rng.integers(2**31)), "classes": int(rng.integers(3, 8)), "kind": kind}
    if kind in ("lmer", "glmer", "absorbed"):
        others = rng.integers(3 if kind == "absorbed" else 2)
        crossed = [log_uniform(rng, 8, rows**0.5) for _ in range(others)]
        fields["groups"] = (rows // log_uniform(rng, 6, min(100, room * 2)), *crossed)
        fields["slope"] = kind != "absorbed" and not crossed and rng.random() < 0.5
    if kind == "gam":
        fields["smooths"] = int(rng.integers(1, 5))
    return ModelWorkload(family, rows, numerics, levels * (kind != "absorbed"), **fields)


def draw_rows(rng: np.random.Generator, least: int, most: int, count: int) -> list[int]:
    """One size from each of equal stretches of log rows, so that every seed fills each band."""
    return [log_uniform(rng, *ends) for ends in pairwise(np.geomspace(least, most, count + 1))]


def draw(seed: int, models: bool = False) -> list[Workload]:
    rng = np.random.default_rng(seed)
    if not models:
        return [draw_glm(rng, rows) for rows in draw_rows(rng, *ROWS, SHAPES)]
    sizes = {kind: draw_rows(rng, *MODEL_ROWS, SHAPES_PER_MODEL) for kind in KINDS}
    return [draw_model(rng, rows, kind) for kind in KINDS for rows in sizes[kind]]


def rivals(w: Workload) -> list[str]:
    """The peers that could win, the likeliest first. Only small data gets the slow ones."""
    if isinstance(w, ModelWorkload):
        return KINDS[w.kind].rivals + KINDS[w.kind].slow_rivals * (w.rows < LARGE_MODEL / 2)
    small, columns = w.rows < 20_000, w.numerics + sum(w.levels)
    if w.family == "multinomial":
        return ["statsmodels"] + ["rustystats", "R"] * small
    absorbing = ["fixest", "pyfixest", "glum"]
    dense = ["rustystats", "fastglm"] + ["speedglm", "R", "statsmodels"] * small
    dense *= w.rows * columns < 2 * MOST_NUMBERS or sum(w.levels) < 30
    if w.family == "negbin":  # which fixest is slow at
        return dense + ["fixest"] * (small or not dense or sum(w.levels) > 100)
    return dense + absorbing if sum(w.levels) < 30 else absorbing + dense


def band(w: Workload) -> str:
    if isinstance(w, ModelWorkload) and w.rows < LARGE_MODEL:
        return f"any model, under {LARGE_MODEL:,} rows (goal: 1)"
    if isinstance(w, ModelWorkload):
        return f"{w.kind}, from {LARGE_MODEL:,} rows (goal: {KINDS[w.kind].goal})"
    if w.rows >= 100_000:
        return "from 100,000 rows (goal: median 10, worst 5)"
    return "from 5,000 rows (goal: worst 2)" if w.rows >= 5000 else "fewer rows (goal: worst 1)"


def agree(ours: list[float], theirs: list[float]) -> bool:
    (estimate, error), (their_estimate, their_error) = ours, theirs
    same_estimate = abs(estimate - their_estimate) <= SAME_ESTIMATE * error
    return same_estimate and abs(error - their_error) <= SAME_ERROR * error


def race(w: Workload, processes: Processes, verbose: bool) -> Result:
    results, fastest = {}, TIME_LIMIT
    with tempfile.TemporaryDirectory() as folder:
        for entrant in ["rglm", *rivals(w)]:
            hopeless, limit = 2 * fastest + 0.2, min(MOST_SECONDS, 15 + 4 * fastest)
            result = processes.time(entrant, w, Path(folder), BUDGET, hopeless, limit)
            if result and (verbose or "error" in result):
                show(entrant, result)
            if result and "error" not in result:
                results[entrant] = result
                fastest = fastest if entrant == "rglm" else min(fastest, result["seconds"])
    ours = results.pop("rglm", None)
    if not (ours and results):
        return Result(w, ours["seconds"] if ours else math.nan, "none", math.nan, [], [])
    peer = min(results, key=lambda entrant: results[entrant]["seconds"])
    agreeing = [name for name, x in results.items() if agree(ours["answer"], x["answer"])]
    differing = [name for name in results if name not in agreeing]
    return Result(w, ours["seconds"], peer, fastest / ours["seconds"], agreeing, differing)


def alone(w: Workload) -> tuple[float, int]:
    """rglm's milliseconds, and its passes over all rows."""
    entrants = MODEL_ENTRANTS if isinstance(w, ModelWorkload) else ENTRANTS
    job, total, sizes = entrants["rglm"](w, w.frame()), Design.total, []

    def counted(design: Design, *arguments):
        sizes.append(design.count)
        return total(design, *arguments)

    with patch.object(Design, "total", counted):
        job()
    seconds = best_time(job, w.rows, BUDGET, TIME_LIMIT)["seconds"]
    return 1e3 * seconds, sizes.count(max(sizes, default=0))


def describe(w: Workload) -> list:
    features = {
        f"{w.classes} classes": w.family == "multinomial",
        f"{w.rarity:g} times rarer": w.rarity > 1,
        "exposure": w.exposure,
        "weights": w.weighted,
        "subset": w.subset,
        "missing values": w.missing,
        w.link: w.link,
        f"`{w.extra}`": w.extra,
        w.storage: w.storage != "categorical",
    }
    model = w.family
    if isinstance(w, ModelWorkload):
        model = f"{w.kind}, {w.family}"
        features |= {
            f"{w.classes} classes": w.kind == "polr",
            f"{' × '.join(map(str, w.groups))} groups": w.groups,
            "slopes": w.slope,
            f"smooths: {w.smooths}": w.smooths,
        }
    notes = ", ".join(name for name, has in features.items() if has)
    return [model, w.rows, w.numerics, " ".join(map(str, w.levels)), notes]


def markdown(rows: list[list], headers: list[str]) -> None:
    print(tabulate(rows, headers, "github", floatfmt=".2f", intfmt=","), end="\n\n")


def report(results: dict[int, Result], headers: list[str]) -> None:
    rows, bands = [], {}
    for i, x in results.items():
        answers = f"{len(x.agreeing)} agree" + "".join(f"; not {name}" for name in x.differing)
        rows.append([i, *describe(x.shape), 1e3 * x.seconds, x.peer, x.ratio, answers])
        if x.peer != "none":
            bands.setdefault(band(x.shape), []).append(x.ratio)
    markdown(rows, [*headers, "rglm, ms", "fastest peer", "ratio", "answers"])
    summary = [[name, len(x), np.median(x), np.min(x)] for name, x in bands.items()]
    markdown(summary, ["", "shapes", "median ratio", "worst ratio"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--models", action="store_true", help="the models beyond glm")
    parser.add_argument("--pick", help="only the shapes with these numbers, as in 3,17")
    parser.add_argument("--rows", type=int, nargs=2, default=(0, math.inf), help="least and most")
    parser.add_argument("--alone", action="store_true", help="only rglm, with its passes")
    parser.add_argument("--verbose", action="store_true", help="every entrant's time and answer")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    shapes = {
        i: w
        for i, w in enumerate(draw(args.seed, args.models))
        if args.rows[0] <= w.rows <= args.rows[1]
        and (not args.pick or str(i) in args.pick.split(","))
    }
    headers = ["", "model", "rows", "numbers", "levels", "features"]
    if args.alone:
        rows = [[i, *describe(w), *alone(w)] for i, w in shapes.items()]
        markdown(rows, [*headers, "rglm, ms", "passes"])
        return
    results = {}
    with closing(Processes()) as processes:
        for i, w in shapes.items():
            print(i, *describe(w), file=sys.stderr, flush=True)
            results[i] = race(w, processes, args.verbose)
    report(results, headers)
    sys.exit(not all(x.agreeing for x in results.values()))


if __name__ == "__main__":
    main()
