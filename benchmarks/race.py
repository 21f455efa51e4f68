"""Race rglm against its peers, from a data frame to estimates with standard errors.

    python benchmarks/race.py [WORKLOAD ...] [--corners] [--only ENTRANT,ENTRANT] [--spec JSON]

Every entrant runs in a process of its own, on all cores, with the frame already in
memory; the figure is its best of several runs. Set PEER_PYTHON and RSCRIPT to the
interpreters that hold the peers (see README.md here). The last line is JSON.
"""

from __future__ import annotations

import argparse
import gc
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd
from entrants import ENTRANTS
from workloads import CORNERS, WORKLOADS, Workload

HERE = Path(__file__).parent
R_ENTRANTS = ["R", "speedglm", "fastglm", "fixest"]
MEMORY_CAP = 10 * 2**30  # some peers would otherwise exhaust the machine


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


def resident_mib(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def time_here(entrant: str, w: Workload) -> dict | None:
    warnings.simplefilter("ignore")
    job = ENTRANTS[entrant](w, w.frame())
    if job is None:
        return None
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, seconds = resident_mib("VmRSS"), []
    while len(seconds) < 2 or (len(seconds) < 200 and sum(seconds[1:]) < 2):
        if w.rows > 50_000:
            gc.collect()
        start = time.perf_counter()
        answer = job()
        seconds.append(time.perf_counter() - start)
    return {
        "seconds": min(seconds),
        "answer": list(map(float, answer)),
        "mib": resident_mib("VmHWM") - before,
    }


def export(w: Workload, folder: Path) -> None:
    columns = {}
    for name, column in replace(w, storage="categorical").frame().items():
        is_factor = isinstance(column.dtype, pd.CategoricalDtype)
        columns[name] = list(column.cat.categories) if is_factor else []
        (column.cat.codes if is_factor else column).to_numpy(float).tofile(folder / name)
    (folder / "workload.json").write_text(
        json.dumps({**vars(w), "formula": w.formula, "columns": columns})
    )


def time_apart(entrant: str, w: Workload, folder: Path) -> dict | None:
    if entrant in R_ENTRANTS:
        if not (folder / "workload.json").exists():
            export(w, folder)
        command = [
            os.environ.get("RSCRIPT", "Rscript"),
            str(HERE / "entrants.R"),
            entrant,
            str(folder),
        ]
    else:
        python = (
            sys.executable if entrant == "rglm" else os.environ.get("PEER_PYTHON", sys.executable)
        )
        command = [python, __file__, "--child", entrant, "--spec", json.dumps(vars(w))]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=200, preexec_fn=cap_memory
        )
    except subprocess.TimeoutExpired:
        return {"error": "over 200 s"}
    if done.returncode:
        return {"error": " ".join(done.stderr.strip().splitlines()[-2:])[-160:] or "killed"}
    return json.loads(done.stdout.strip().splitlines()[-1])


def race(name: str, w: Workload, entrants: list[str]) -> dict[str, dict]:
    print(f"{name}: {w}", flush=True)
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for entrant in entrants:
            result = time_apart(entrant, w, Path(folder))
            if result and "error" in result:
                print(f"  {entrant:12} failed: {result['error']}", flush=True)
            elif result:
                results[entrant] = result
                memory = f"{result['mib']:7.0f} MiB" if "mib" in result else " " * 11
                print(
                    "  {:12}{:11.2f} ms {}   x0 = {:.8g} (SE {:.6g})".format(
                        entrant, 1e3 * result["seconds"], memory, *result["answer"]
                    ),
                    flush=True,
                )
    peers = {k: v["seconds"] for k, v in results.items() if k != "rglm"}
    if "rglm" in results and peers:
        fastest = min(peers, key=peers.get)
        ratio = peers[fastest] / results["rglm"]["seconds"]
        print(f"  rglm is {ratio:.2f}x the fastest peer, {fastest}")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*")
    parser.add_argument(
        "--corners", action="store_true", help="the corners, not the main workloads"
    )
    parser.add_argument("--only", default=",".join([*ENTRANTS, *R_ENTRANTS]))
    parser.add_argument(
        "--spec", type=lambda text: Workload(**json.loads(text)), help="a Workload's fields"
    )
    parser.add_argument("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(json.dumps(time_here(args.child, args.spec)))
        return
    names = args.workloads or (CORNERS if args.corners else WORKLOADS)
    chosen = (
        {"custom": args.spec}
        if args.spec
        else {name: (WORKLOADS | CORNERS)[name] for name in names}
    )
    print(json.dumps({name: race(name, w, args.only.split(",")) for name, w in chosen.items()}))


if __name__ == "__main__":
    main()
