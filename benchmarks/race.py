"""Race rglm against its peers, from a data frame to estimates with standard errors.

    python benchmarks/race.py [WORKLOAD ...] [--only ENTRANT,ENTRANT] [--spec JSON]

Every entrant runs in a process of its own, on all cores, with the frame already in
memory; the figure is its best of several runs. Set PEER_PYTHON and RSCRIPT to the
interpreters that hold the peers (see README.md here). The last line is JSON.
"""

import argparse
import gc
import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import pandas as pd
from entrants import ENTRANTS
from models import MODEL_ENTRANTS, ModelWorkload
from workloads import WORKLOADS, Workload

HERE = Path(__file__).parent
R_ENTRANTS = ["R", "speedglm", "fastglm", "fixest"]
MEMORY_CAP = 10 * 2**30  # some peers would otherwise exhaust the machine
BUDGET = 2.0  # seconds of repeats
TIME_LIMIT = 200.0  # seconds for all of an entrant's runs
COMMANDS = {
    "rglm": [sys.executable, __file__, "--serve"],
    "peers": [os.environ.get("PEER_PYTHON", sys.executable), __file__, "--serve"],
    "R": [os.environ.get("RSCRIPT", "Rscript"), HERE / "entrants.R"],
}


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


def resident_mib(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def best_time(job: Callable, rows: int, budget: float, hopeless: float) -> dict:
    """Repeat a job for `budget` seconds, unless its first run takes longer than `hopeless`."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, seconds = resident_mib("VmRSS"), []
    while len(seconds) < 2 or (len(seconds) < 200 and sum(seconds[1:]) < budget):
        if rows > 50_000:
            gc.collect()
        start = time.perf_counter()
        answer = job()
        seconds.append(time.perf_counter() - start)
        if seconds[0] > hopeless:
            break
    return {
        "seconds": min(seconds),
        "answer": list(map(float, answer)),
        "mib": resident_mib("VmHWM") - before,
    }


@lru_cache(maxsize=1)
def frame_of(spec: str) -> tuple[Workload, pd.DataFrame]:
    fields = json.loads(spec)
    w = (ModelWorkload if "kind" in fields else Workload)(**fields)
    return w, w.frame()


def time_here(
    entrant: str, spec: str, budget: float = BUDGET, hopeless: float = TIME_LIMIT
) -> dict | None:
    warnings.simplefilter("ignore")
    w, frame = frame_of(spec)
    job = (MODEL_ENTRANTS if isinstance(w, ModelWorkload) else ENTRANTS)[entrant](w, frame)
    return job and best_time(job, w.rows, budget, hopeless)


def serve() -> None:
    """Answer each line of JSON with one, as entrants.R does."""
    for line in sys.stdin:
        try:
            result = time_here(**json.loads(line))
        except Exception as error:
            result = {"error": repr(error)}
        print("\nresult", json.dumps(result), flush=True)


def export(w: Workload, folder: Path) -> None:
    columns = {}
    for name, column in replace(w, storage="categorical").frame().items():
        is_factor = isinstance(column.dtype, pd.CategoricalDtype)
        columns[name] = list(column.cat.categories) if is_factor else []
        (column.cat.codes if is_factor else column).to_numpy(float).tofile(folder / name)
    formulas = {"formula": w.formula, "absorbed_formula": w.absorbed_formula}
    (folder / "workload.json").write_text(json.dumps({**vars(w), **formulas, "columns": columns}))


class Processes:
    """One process for rglm, one for Python's peers and one for R's, each started when needed."""

    def __init__(self) -> None:
        self.running: dict[str, subprocess.Popen] = {}
        self.loaded: set[tuple[str, str, str]] = set()

    def time(
        self,
        entrant: str,
        w: Workload,
        folder: Path,
        budget: float = BUDGET,
        hopeless: float = TIME_LIMIT,
        limit: float = TIME_LIMIT,
    ) -> dict | None:
        """An entrant's time and answer, or its error. None if it cannot fit this model."""
        code = (entrant, w.family, getattr(w, "kind", ""))
        if code not in self.loaded:  # a first run that loads or compiles code shows nothing
            hopeless = limit
            self.loaded.add(code)
        request = {"entrant": entrant, "budget": budget, "hopeless": hopeless}
        if entrant in ENTRANTS | MODEL_ENTRANTS:
            request["spec"] = json.dumps(vars(w))
            return self._ask("rglm" if entrant == "rglm" else "peers", request, limit)
        if not (folder / "workload.json").exists():
            export(w, folder)
        return self._ask("R", request | {"folder": str(folder)}, limit)

    def close(self) -> None:
        while self.running:
            self.running.popitem()[1].communicate()

    def _ask(self, name: str, request: dict, limit: float) -> dict | None:
        if name not in self.running:
            self.running[name] = subprocess.Popen(
                COMMANDS[name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
                preexec_fn=cap_memory,
            )
        process = self.running[name]
        print(json.dumps(request), file=process.stdin, flush=True)
        timer = threading.Timer(limit, process.kill)
        timer.start()
        line = next((line for line in process.stdout if line.startswith("result ")), None)
        timer.cancel()
        if line:
            return json.loads(line.removeprefix("result "))
        self.running.pop(name).communicate()
        self.loaded.clear()
        return {"error": f"it crashed, or took over {limit:.0f} s"}


def show(entrant: str, result: dict) -> None:
    if "error" in result:
        print(f"  {entrant:12} failed: {' '.join(result['error'].split())[:160]}", flush=True)
        return
    memory = f"{result['mib']:7.0f} MiB" if "mib" in result else " " * 11
    answer = "x0 = {:.8g} (SE {:.6g})".format(*result["answer"])
    print(f"  {entrant:12}{1e3 * result['seconds']:11.2f} ms {memory}   {answer}", flush=True)


def race(name: str, w: Workload, entrants: list[str]) -> dict[str, dict]:
    print(f"{name}: {w}", flush=True)
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for entrant in entrants:
            with closing(Processes()) as fresh:
                result = fresh.time(entrant, w, Path(folder))
            if result:
                show(entrant, result)
            if result and "error" not in result:
                results[entrant] = result
    peers = {k: v["seconds"] for k, v in results.items() if k != "rglm"}
    if "rglm" in results and peers:
        fastest = min(peers, key=peers.get)
        ratio = peers[fastest] / results["rglm"]["seconds"]
        print(f"  rglm is {ratio:.2f}x the fastest peer, {fastest}")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--only", default=",".join([*ENTRANTS, *R_ENTRANTS]))
    parser.add_argument(
        "--spec", type=lambda text: Workload(**json.loads(text)), help="a Workload's fields"
    )
    parser.add_argument("--child", help=argparse.SUPPRESS)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        serve()
        return
    if args.child:
        print(json.dumps(time_here(args.child, json.dumps(vars(args.spec)))))
        return
    names = args.workloads or WORKLOADS
    chosen = {"custom": args.spec} if args.spec else {name: WORKLOADS[name] for name in names}
    print(json.dumps({name: race(name, w, args.only.split(",")) for name, w in chosen.items()}))


if __name__ == "__main__":
    main()
