"""Fit the frequency model to Parquet files on two Dask workers.

    python benchmarks/scale.py [MILLIONS ...] [--bigglm]

Each size gets a fresh cluster. 100 million rows take 4 GB of temporary disk. Linux only.
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import dask.dataframe as dd
import numpy as np
from distributed import Client, LocalCluster
from race import export
from tabulate import tabulate
from workloads import WORKLOADS

import rglm

WORKLOAD = WORKLOADS["frequency"]
FORMULA = WORKLOAD.formula + " + offset(log_exposure)"


def write(folder: Path, millions: int) -> list[str]:
    """A file per million rows: the workload's predictors, with responses drawn afresh."""
    frame = WORKLOAD.frame()
    mean = rglm.glm(FORMULA, frame, "poisson").fitted()
    paths = [str(folder / f"{i:03d}.parquet") for i in range(millions)]
    for i, path in enumerate(paths):
        frame.assign(y=np.random.default_rng(i).poisson(mean).astype(float)).to_parquet(path)
    return paths


def peak_mib() -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def measure(paths: list[str]) -> list[float]:
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "memory_limit": "2GiB",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        rglm.glm(FORMULA, dd.read_parquet(paths[:2]), "poisson")  # the workers' imports
        Path("/proc/self/clear_refs").write_text("5")
        data, start = dd.read_parquet(paths), time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()) as trace:
            rglm.glm(FORMULA, data, "poisson", trace=True).tidy()
        seconds, passes = time.perf_counter() - start, int(trace.getvalue().split()[-1])
        memory = max(peak_mib(), *client.run(peak_mib).values())
        start = time.perf_counter()
        data.map_partitions(lambda part: part[:1], meta=data).compute()
        reading = time.perf_counter() - start
    return [len(paths), seconds, seconds / len(paths), memory, passes, seconds / (passes * reading)]


def bigglm(folder: Path) -> str:
    export(replace(WORKLOAD, rows=10**7), folder)
    script = Path(__file__).with_suffix(".R")
    return subprocess.check_output(
        [os.environ.get("RSCRIPT", "Rscript"), script, folder], text=True
    )


if __name__ == "__main__":
    sizes = [int(x) for x in sys.argv[1:] if x.isdigit()] or [10, 30, 100]
    with tempfile.TemporaryDirectory() as name:
        files = write(Path(name), max(sizes))
        headers = ["million rows", "seconds", "per million", "peak MiB", "passes", "times reading"]
        print(
            tabulate([measure(files[:size]) for size in sizes], headers, "github", floatfmt=".2f"),
            flush=True,
        )
        if "--bigglm" in sys.argv:
            print("bigglm at 10 million rows:", bigglm(Path(name)))
