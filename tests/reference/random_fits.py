"""Compare random formulas and fits with R: python tests/reference/random_fits.py [COUNT] [SEED].

It needs R, named by RSCRIPT, so CI does not run it. It prints each difference, then a tally.
"""

import difflib
import json
import os
import random
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import rglm

sys.path.insert(0, str(Path(__file__).parents[1]))
from helpers import lines

ORDER = ["low", "mid", "high", "top"]
PLAIN = ["x", "z", "k", "a", "b", "g", "o", "l", "m"]
CALLS = """log(z); sqrt(z); I(x^2); I(x/z); poly(x, 2); poly(z, 3, raw = TRUE); ns(x, 3)
ns(k, df = 4); bs(z, df = 4); bs(x, knots = 0, degree = 2); scale(m); cut(x, 3); factor(k > 2)
cut(z, c(0, 1, 2, Inf), right = FALSE); factor(k %% 3); ordered(k %/% 3); C(o, helmert); (k > 2)
relevel(factor(a), "Bee"); C(factor(b), sum); interaction(b, l); ifelse(x > 0, z, 0); is.na(m)
ifelse(m > 0, "up", "down"); I(a == "Bee" | m > 1); as.numeric(o); pmin(z, 1.5); exp(-z)
I(x - mean(x)); I(g %in% c("u", "w")); I(o > "mid")"""
CALLS = [call.strip() for call in CALLS.replace("\n", ";").split(";")]
FAMILIES = [
    ("real", "lm", "lm"),
    ("real", "gaussian()", "Gaussian()"),
    ("positive", "gaussian('log')", "Gaussian('log')"),
    ("positive", "Gamma('log')", "Gamma('log')"),
    ("positive", "Gamma()", "Gamma()"),
    ("positive", "inverse.gaussian('log')", "InverseGaussian('log')"),
    ("count", "poisson()", "Poisson()"),
    ("count", "poisson('sqrt')", "Poisson('sqrt')"),
    ("count", "quasipoisson()", "QuasiPoisson()"),
    ("binary", "binomial()", "Binomial()"),
    ("binary", "binomial('probit')", "Binomial('probit')"),
    ("cbind(s, 12 - s)", "binomial('cloglog')", "Binomial('cloglog')"),
    ("cbind(s, 12 - s)", "quasibinomial()", "QuasiBinomial()"),
]


def frame(rng, n):
    x, z = rng.normal(size=n), rng.gamma(3, 0.5, n)
    eta = 0.4 * x - 0.2 * z
    columns = {"x": x, "z": z, "k": rng.poisson(3, n), "l": rng.random(n) < 0.5}
    for name, levels in [
        ("a", ["ant", "Bee", "_cat"]),
        ("b", ["p", "q"]),
        ("g", list("uvwx")),
        ("o", ORDER),
    ]:
        columns[name] = rng.choice(levels, n)
    columns["m"] = np.where(rng.random(n) < 0.05, np.nan, rng.normal(size=n))
    columns["w"], columns["s"] = rng.integers(1, 4, n), rng.binomial(12, 1 / (1 + np.exp(-eta)))
    columns["real"] = 10.0 ** rng.integers(-3, 6) * (eta + rng.normal(size=n))
    columns["positive"], columns["count"] = rng.gamma(8, np.exp(eta)), rng.poisson(np.exp(2 + eta))
    return pd.DataFrame(columns | {"binary": 1 * (rng.logistic(size=n) < eta)})


def terms(rng, depth):
    if not depth or rng.random() < 0.25:
        return rng.choice(PLAIN if rng.random() < 0.7 else CALLS)
    operator = rng.choice([" + "] * 7 + [":", ":", " * ", " * ", "/", " - ", " %in% "])
    text = terms(rng, depth - 1) + operator + terms(rng, depth - 1)
    return rng.choice([text] * 5 + [f"({text})"] * 2 + [f"({text})^2"])


def case(rng, data):
    response, r_family, family = rng.choice(FAMILIES)
    formula = f"{response} ~ {terms(rng, rng.choice([1, 2, 2, 3]))}"
    formula += rng.choice(
        [""] * 8 + [" - 1", " + 0", " + offset(z/100)"] * ("Gamma()" not in family)
    )
    options = rng.choice([{}] * 4 + [{"weights": "w"}, {"subset": "g != 'u' & z < 3"}])
    call = "lm(" if family == "lm" else f"glm(family = {r_family}, "
    r = call + ", ".join([formula, "data = d", *(f"{k} = {v}" for k, v in options.items())]) + ")"
    test = rng.choice(["Chisq", "F"])
    return {
        "data": data,
        "r": r,
        "formula": formula,
        "family": family,
        "options": options,
        "test": test,
    }


def verdict(case, data, r):
    """The kind of outcome, and any difference."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            if case["family"] == "lm":
                fit = rglm.lm(case["formula"], data, **case["options"])
            else:
                fit = rglm.glm(
                    case["formula"], data, eval(case["family"], vars(rglm)), **case["options"]
                )
    except rglm.GLMError as error:
        return ("both refuse", "") if "error" in r else ("only rglm refuses", str(error))
    if "error" in r:
        return "only R refuses", r["error"]
    if list(fit.coefficients.index) != r["names"]:
        return "names differ", f"{r['names']}\n{list(fit.coefficients.index)}"
    if caught or r["warned"]:
        return "hard fit: names agree", ""
    if not np.allclose(fit.coefficients, np.array(r["coef"], float), 1e-6, 1e-10, equal_nan=True):
        gap = (fit.coefficients - np.array(r["coef"], float)) / fit.tidy()["std_error"].to_numpy()
        return "estimates differ", f"by {gap.abs().max():.2g} errors, after {fit.iter} iterations"
    verbs = {"summary": fit.summary, "print": lambda: fit, "anova": fit.anova}
    for name, verb in (verbs | {"drop1": lambda: fit.drop1(test=case["test"])}).items():
        if not r[name]:
            continue
        with warnings.catch_warnings(action="ignore"):
            ours = lines(str(verb()))
        if ours != lines(r[name]):
            return f"{name} differs", "\n".join(
                list(difflib.unified_diff(lines(r[name]), ours, n=0))[2:12]
            )
    return "identical", ""


def main(count=1000, seed=0):
    rng, tally = random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as name:
        folder, frames = Path(name), {}
        for i in range(20):
            frame(np.random.default_rng([seed, i]), rng.choice([80, 300, 1500])).to_csv(
                folder / f"{i}.csv", index=False
            )
            frames[f"{i}.csv"] = pd.read_csv(
                folder / f"{i}.csv", dtype={"o": pd.CategoricalDtype(ORDER, True)}
            )
            text = (
                (folder / f"{i}.csv").read_text().replace("True", "TRUE").replace("False", "FALSE")
            )
            (folder / f"{i}.csv").write_text(text)
        cases = [case(rng, rng.choice(list(frames))) for _ in range(count)]
        (folder / "cases.json").write_text(json.dumps(cases))
        subprocess.run(
            [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_suffix(".R"), folder],
            check=True,
        )
        results = json.loads((folder / "results.json").read_text())
    for one, result in zip(cases, results):
        kind, detail = verdict(one, frames[one["data"]], result)
        tally[kind] += 1
        if detail:
            print(f"== {kind}: {one['r']} [{one['data']}]\n{detail}")
    print(dict(tally))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
