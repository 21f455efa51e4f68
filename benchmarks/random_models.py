"""What the comparisons with R on random models share: their arguments, R's cache and the report."""

import argparse
import json
import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pandas as pd
from tabulate import tabulate


def arguments(description: str, kinds: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="for the data and R's results")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--case", type=int, help="fit this model alone, and show both sides")
    parser.add_argument("--dump", type=int, help="show this model and R's results, without rglm")
    args = parser.parse_args()
    args.one = args.dump if args.case is None else args.case
    return args


def fitted_in_r(
    args: argparse.Namespace, rotation: Sequence[str], draw: Callable, script: Path
) -> Iterator[Path]:
    """The stem of each chosen model's files. R fits those that the folder lacks."""
    numbers = [k for k in range(args.count) if rotation[k % len(rotation)] in args.kinds]
    folder = args.folder.resolve()
    paths = {
        k: folder / f"{args.seed}-{k:03d}" for k in (numbers if args.one is None else [args.one])
    }
    missing = {k: path for k, path in paths.items() if not path.with_suffix(".r.json").exists()}
    folder.mkdir(parents=True, exist_ok=True)
    for number, path in missing.items():
        model = draw(args.seed, number)
        model.data.to_csv(path.with_suffix(".csv"), index=False)
        path.with_suffix(".json").write_text(json.dumps(vars(model) | {"data": None}))
    if missing:
        command = [os.environ.get("RSCRIPT", "Rscript"), script.name, *missing.values()]
        subprocess.run(command, check=True, cwd=script.parent)
    yield from paths.values()


def report(
    args: argparse.Namespace,
    results: list[dict],
    flags: Callable,
    worst: Callable,
    harmless: list[str],
) -> None:
    """A column for each kind of model, and then the numbers of those that rglm should explain."""
    if not results:
        return
    rows, table = pd.DataFrame(results), {}
    rows.to_csv(args.folder / f"results-{args.seed}.csv", index=False)
    for kind, x in [*rows.groupby("kind", sort=False), ("all", rows)]:
        speed = (x.r_seconds / x.seconds).dropna()
        table[kind] = {"fits": len(x), **flags(x).sum()}
        table[kind] |= {f"worst {name}": f"{value:.1e}" for name, value in worst(x).items()}
        table[kind]["R's time / rglm's, median"] = f"{speed.median():.1f}"
        table[kind]["R's time / rglm's, least"] = f"{speed.min():.1f}"
    print(tabulate(pd.DataFrame(table), "keys", "github", disable_numparse=True), end="\n\n")
    for name, found in flags(rows).drop(columns=harmless).items():
        if found.any() and not name.startswith("R"):
            print(f"{name}:", *rows.number[found])
