"""What a whole process sees: importing, the first fit, growth with rows, and sharing the cores.

    python benchmarks/process.py

PEER_PYTHON names the interpreter that holds the peers. Linux only.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from workloads import WORKLOADS

HERE = Path(__file__).parent
PEER = os.environ.get("PEER_PYTHON", sys.executable)
FIRST_FIT = """
import time, warnings; warnings.simplefilter("ignore")
from workloads import WORKLOADS; from entrants import ENTRANTS
w = WORKLOADS["study"]; frame = w.frame(); start = time.perf_counter()
job = ENTRANTS["{}"](w, frame); loaded = time.perf_counter(); job()
print(f"import {{loaded - start:.2f}} s, first fit {{1e3 * (time.perf_counter() - loaded):.0f}} ms")
"""


def python(entrant: str) -> str:
    return sys.executable if entrant == "rglm" else PEER


def start(entrant: str, name: str, prefix: tuple[str, ...] = (), **changes) -> subprocess.Popen:
    spec = json.dumps(vars(replace(WORKLOADS[name], **changes)))
    command = [*prefix, python(entrant), HERE / "race.py", "--child", entrant, "--spec", spec]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def result(process: subprocess.Popen) -> dict:
    return json.loads(process.communicate()[0].splitlines()[-1])


def import_seconds(module: str) -> float:
    times = []
    for _ in range(5):
        begun = time.perf_counter()
        subprocess.run([python(module), "-c", f"import {module}"], check=True)
        times.append(time.perf_counter() - begun)
    return min(times)


if __name__ == "__main__":
    for module in ("rglm", "statsmodels.formula.api"):
        print(f"import {module}: {import_seconds(module):.2f} s")
    for entrant in ("rglm", "rustystats", "glum", "statsmodels"):
        shown = subprocess.check_output(
            [python(entrant), "-c", FIRST_FIT.format(entrant)], cwd=HERE, text=True
        )
        print(f"fresh process, {entrant}: {shown.strip()}")
    for rows in (10**6, 10**7):
        found = result(start("rglm", "frequency", rows=rows))
        print(f"frequency, {rows:,} rows: {found['seconds']:.2f} s, {found['mib']:.0f} MiB")
    for entrant in ("rglm", "rustystats", "glum"):
        alone = result(start(entrant, "severity", ("taskset", "-c", "0")))["seconds"]
        together = max(result(p)["seconds"] for p in [start(entrant, "severity") for _ in range(4)])
        print(f"severity, {entrant}: one core {alone:.3f} s, four at once {together:.3f} s")
