"""Turn a race's output into the manual's table, and optionally the README's chart.

python benchmarks/race.py > race.log && python benchmarks/chart.py race.log [docs/race.png]
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure
from tabulate import tabulate

rows = []
for name, results in json.loads(Path(sys.argv[1]).read_text().splitlines()[-1]).items():
    own = results.pop("rglm")
    peer = min(results, key=lambda entrant: results[entrant]["seconds"])
    seconds = results[peer]["seconds"]
    rows.append(
        [name, 1e3 * own["seconds"], peer, 1e3 * seconds, seconds / own["seconds"], own["mib"]]
    )
rows.sort(key=lambda row: row[4])
headers = ["workload", "rglm, ms", "fastest peer", "its ms", "ratio", "rglm, MiB"]
print(tabulate(rows, headers, "github", floatfmt=("", ".2f", "", ".2f", ".1f", ".0f")))

if len(sys.argv) > 2:
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    ax = figure.add_subplot()
    bars = ax.barh([row[0] for row in rows], [row[4] for row in rows], color="#1f4e79")
    ax.bar_label(bars, [f" {row[4]:.1f}× {row[2]}" for row in rows], fontsize=9)
    ax.axvline(1, color="#c0392b", linestyle=":")
    ax.set(
        xlabel="Speed of rglm relative to the fastest of eight peers", xlim=(0, 1.3 * rows[-1][4])
    )
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(sys.argv[2], dpi=110)
