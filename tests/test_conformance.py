"""Holds rglm to R's stored results. `tests/README.md` says how they are made."""

import contextlib
import io
import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_matches

import rglm

pytestmark = pytest.mark.filterwarnings("ignore:treat has levels that differ only by case")
HERE = Path(__file__).parent
PUBLIC = {name: getattr(rglm, name) for name in rglm.__all__} | {"np": np, "pd": pd}
CORPUS = [
    case | {"data": (folder, case["data"])}
    for folder in ("conformance", "extensions")
    for case in json.loads((HERE / folder / "cases.json").read_text("utf-8"))
]
VERBS = json.loads((HERE / "reference/verbs.json").read_text("utf-8"))


def corpus_data(folder, name):
    meta = json.loads((HERE / folder / "data/index.json").read_text("utf-8"))[name]
    types = {k: pd.CategoricalDtype(f["levels"], f["ordered"]) for k, f in meta["factors"].items()}
    types |= dict.fromkeys(meta["logical"], bool)
    path = HERE / folder / f"data/{name}.csv"
    return pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])


def printed(action):
    with contextlib.redirect_stdout(io.StringIO()) as text:
        action()
    return text.getvalue()


@cache
def fitted_scope(model, data=None):
    names = PUBLIC | {"printed": printed}
    if data:
        names["d"] = corpus_data(*data)
    else:
        names |= {name: rglm.datasets.load(name) for name in rglm.datasets.names()}
    return names | {"fit": eval(model, names)}


@pytest.mark.filterwarnings("ignore:The fit is singular")  # `is_singular` is checked instead
@pytest.mark.parametrize(
    ("case", "check"),
    [
        pytest.param(case, check, id=f"{check['group']}-{case['name']}-{check['python']}")
        for case in CORPUS
        for check in case["checks"]
    ],
)
def test_corpus(case, check):
    result = eval(check["python"], fitted_scope(case["python"], case["data"]))
    assert_matches(result, check["expect"], check["rtol"])


@pytest.mark.filterwarnings("ignore:The variance of")  # R's three-way covariance has one too
@pytest.mark.parametrize("case", VERBS, ids=lambda case: f"{case['model'][:30]}-{case['python']}")
def test_more_verbs(case):
    assert_matches(eval(case["python"], fitted_scope(case["model"])), case["expect"], case["rtol"])
