"""Compare `gam` with mgcv on random additive models: python benchmarks/random_smooths.py FOLDER.

FOLDER keeps the data and R's results by seed and number, so R fits each model once. R fits it by
default, which is timed, and tightly. The lower of the two criteria is the mark.

The other results are compared where the criteria agree. REML's value depends on the scale of the
unpenalised columns, so criteria that differ at equal fits point to a basis, not to the optimiser.
"""

import json
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from random_models import arguments, fitted_in_r, report
from scipy import special, stats
from tabulate import tabulate

import rglm

# For each kind: rglm's family, R's, and the links to draw from.
KINDS = {
    "gaussian": ("Gaussian", "gaussian", 5 * ["identity"] + ["log"]),
    "binomial": ("Binomial", "binomial", 3 * ["logit"] + 2 * ["probit", "cloglog"] + ["cauchit"]),
    "poisson": ("Poisson", "poisson", 4 * ["log"] + ["sqrt", "identity"]),
    "gamma": ("Gamma", "Gamma", ["log", "log", "inverse", "identity"]),
    "invgauss": ("InverseGaussian", "inverse.gaussian", ["log", "log", "inverse", "1/mu^2"]),
    "quasipois": ("QuasiPoisson", "quasipoisson", ["log"]),
    "quasibin": ("QuasiBinomial", "quasibinomial", ["logit", "logit", "probit"]),
    "negbin": ("NegativeBinomial", "negbin", ["log"]),
    "nb": ("NegativeBinomial", "nb", ["log"]),
}
ROTATION = [*KINDS, "gaussian", "gaussian", "binomial"]
MEANS = {
    "identity": np.positive,
    "log": np.exp,
    "sqrt": np.square,
    "inverse": np.reciprocal,
    "1/mu^2": lambda eta: eta**-0.5,
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
    "cauchit": stats.cauchy.cdf,
}
# Each form's chance, and the number of covariates that it uses.
FORMS = {
    "s": (10, 1),
    "by factor": (1.5, 1),
    "by ordered": (1, 1),
    "by number": (1, 1),
    "surface": (1.2, 2),
    "volume": (0.6, 3),
    "te": (1.5, 2),
    "ti": (1, 2),
}
# As rglm and as mgcv write them.
RANDOM = [
    ("s(g, bs='re')", "s(g, bs='re')"),
    ("(1 | g)", "s(g, bs='re')"),
    ("s(g, bs='re') + s(g, z, bs='re')", "s(g, bs='re') + s(g, z, bs='re')"),
    ("(z || g)", "s(g, bs='re') + s(g, z, bs='re')"),
]
COVARIATES = ["x1", "x2", "x3", "x4", "x5"]
TOLERANCE = 1e-5
SMALLEST_P = 1e-4  # mgcv's tail areas have an absolute error near 1e-5
# Past these a difference is listed. `differences` has their units.
LIMITS = {
    "edf": 0.01,
    "Ref.df": 0.02,
    "fitted": 1e-3,
    "errors": 0.01,
    "dispersion": 1e-3,
    "theta": 0.01,
    "AIC's df": 0.05,
    "AIC": 0.1,
    "log p": 0.1,
}


@dataclass
class Model:
    number: int
    kind: str
    python: str
    r: str
    data: pd.DataFrame


# Drawing


def log_uniform(rng, low: float, high: float) -> int:
    return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))


def draw_covariates(rng, rows: int) -> tuple[pd.DataFrame, dict]:
    """Return the data, and each covariate on the unit interval, where the truth is defined."""
    data, unit = pd.DataFrame(index=range(rows)), {}
    common, shared = rng.normal(size=rows), rng.choice([0, 0, 0, 0.5, 0.9, 0.98])
    rescaled = rng.random() < 0.35
    for name in COVARIATES:
        normal = np.sqrt(shared) * common + np.sqrt(1 - shared) * rng.normal(size=rows)
        even = special.ndtr(normal)
        shapes = [even, normal, np.exp(normal), np.floor(even * rng.integers(12, 40))]
        x = shapes[rng.choice(4, p=[0.45, 0.2, 0.15, 0.2])]
        unit[name] = (x - x.min()) / np.ptp(x)
        if rescaled:
            x = (x + rng.choice([0, 0, 2000])) * rng.choice([1e-3, 1, 1e4])
        data[name] = x
    data["z"] = rng.normal(rng.choice([0, 1]), 1, rows)
    sizes = {"f": rng.integers(2, 4), "o": rng.integers(2, 4), "g": log_uniform(rng, 4, 25)}
    for name, size in sizes.items():
        size = min(size, rows // 6)
        data[name] = [f"{name}{code:02d}" for code in rng.permutation(rows) % size]
    return data, unit


def curve(rng, u: np.ndarray) -> np.ndarray:
    """A null, linear, smooth or rough function of unit spread."""
    phase, peak = rng.uniform(0, 2 * np.pi), np.quantile(u, rng.uniform(0.2, 0.8))
    smooth = [np.sin(2 * np.pi * u + phase), np.exp(3 * u), (u - 0.4) ** 2]
    rough = [np.sin(20 * u + phase), np.exp(-200 * (u - peak) ** 2), 1.0 * (u >= peak)]
    shape = rng.choice(4, p=[0.17, 0.17, 0.46, 0.2])
    f = [0 * u, u, smooth[rng.integers(3)], rough[rng.integers(3)]][shape]
    return ((f - f.mean()) / (f.std() or 1)).clip(-3, 3)


def codes(column: pd.Series) -> np.ndarray:
    return pd.factorize(column, sort=True)[0]


def draw_smooth(rng, data, unit: dict, form: str, names: list[str]) -> tuple[str, np.ndarray, int]:
    """Return the terms, their true sum, and about how many columns they have."""
    x, listed = names[0], ", ".join(names)
    curves = [curve(rng, unit[name]) for name in names]
    if len(names) > 1:
        truth = curves[0] + rng.choice([0, 0.5]) * np.prod(curves, axis=0) + curves[-1] / 2
        if form in ("surface", "volume"):
            k = rng.choice([12, 20, 30]) if form == "surface" else rng.choice([20, 35])
            default = form == "surface" and k == 30
            return f"s({listed})" if default else f"s({listed}, k={k})", truth, k
        options = rng.choice(["", "", ", k=4", ", k=c(4, 6)"])
        options += rng.choice(["", "", ", bs='tp'", ", bs='ps'", ", bs=c('cc', 'cr')"])
        term = f"{form}({listed}{options})"
        if form == "te":
            return term, truth, 25
        main = rng.choice(["s", "ti"])
        return f"{main}({x}) + {main}({names[1]}) + {term}", truth, 35
    basis = rng.choice(["tp", "cr", "cc", "ps"], p=[0.4, 0.25, 0.13, 0.22])
    k = rng.choice([5, 7, 10, 10, 10, 15, 25] if form == "s" else [5, 7, 10])
    k = min(k, data[x].nunique())
    inside = x + ("" if k == 10 else f", k={k}") + ("" if basis == "tp" else f", bs='{basis}'")
    if form == "s":
        return f"s({inside})", curves[0], k
    if form == "by number":
        return f"s({inside}, by=z)", curves[0] * data.z.to_numpy() / 1.5, k
    by = "f" if form == "by factor" else "o"
    level = codes(data[by])
    truth = np.choose(level, [curve(rng, unit[x]) + rng.normal(0, 0.5) for _ in set(level)])
    first = by if by == "f" else f"o + s({inside})"
    return f"{first} + s({inside}, by={by})", truth, k * (level.max() + 1)


def draw_terms(rng, data: pd.DataFrame, unit: dict) -> tuple[list[str], np.ndarray, int]:
    terms, eta, columns, free = [], np.zeros(len(data)), 1, list(COVARIATES)
    chances, used = np.array([chance for chance, _ in FORMS.values()]), set()
    for _ in range(rng.choice([1, 2, 3, 4], p=[0.3, 0.35, 0.25, 0.1])):
        form = str(rng.choice(list(FORMS), p=chances / chances.sum()))
        needed = FORMS[form][1]
        if needed <= len(free) and form not in used:
            term, truth, size = draw_smooth(rng, data, unit, form, free[:needed])
            terms, free, columns = [*terms, term], free[needed:], columns + size
            eta += truth * rng.choice([0.3, 0.6, 1])
            used |= {form} - {"s"}
    if free and rng.random() < 0.3:
        terms.insert(0, free[0])
        eta += unit[free[0]] - 0.5
    if "by factor" not in used and rng.random() < 0.25:
        terms.insert(0, "f")
        eta += 0.4 * codes(data.f)
    return terms, eta, columns


def draw_response(rng, data: pd.DataFrame, kind: str, link: str, eta: np.ndarray, theta: float):
    rows, w = len(data), data.w.to_numpy()
    if kind == "gaussian" and link == "identity":
        y = eta + rng.choice([0.02, 0.3, 1, 1, 3]) * rng.normal(size=rows) / np.sqrt(w)
        return y * rng.choice([1, 1, 1, 1e3, 1e-3]) + rng.choice([0, 100])
    if kind in ("binomial", "quasibin"):
        p = MEANS[link](0.8 * eta + rng.uniform(-1, 0.5)).clip(1e-3, 1 - 1e-3)
        if kind == "binomial" and rng.random() < 0.6:
            return rng.binomial(1, p)
        trials = rng.integers(1, 20, rows)
        y = rng.binomial(trials, p if kind == "binomial" else rng.beta(8 * p, 8 * (1 - p)))
        data["failures"] = trials - y
        return y
    if link == "log":
        mu = np.exp(np.minimum(0.6 * eta + rng.uniform(0, 2.5), 6))
    else:  # these links need a positive predictor
        inside = eta / max(1, np.abs(eta).max()) + 1.7
        mu = MEANS[link](inside * {"identity": 8, "sqrt": 2}.get(link, 1))
    if kind == "gaussian":
        return np.abs(mu + rng.choice([0.1, 0.3]) * np.median(mu) * rng.normal(size=rows))
    if kind == "poisson":
        return rng.poisson(mu)
    shape = rng.choice([2, 5, 30]) * w
    if kind == "gamma":
        return rng.gamma(shape, mu / shape)
    if kind == "invgauss":
        return rng.wald(mu, 2 * shape * mu.mean())
    return rng.negative_binomial(theta, theta / (theta + mu))


def draw(seed: int, number: int) -> Model:
    rng, kind = np.random.default_rng([seed, number]), ROTATION[number % len(ROTATION)]
    family, r_family, links = KINDS[kind]
    link, theta = str(rng.choice(links)), float(rng.choice([0.7, 2, 5, 30]))
    while True:
        rows = log_uniform(rng, 50, 1500)
        data, unit = draw_covariates(rng, rows)
        terms, eta, columns = draw_terms(rng, data, unit)
        if columns <= min(70, rows / (5 if kind == "binomial" else 3)):
            break
    options = [f"method='{rng.choice(['REML', 'REML', 'ML'])}'"]
    r_options = list(options)

    def option(python: str, r: str) -> None:
        options.append(python)
        r_options.append(r)

    data["w"] = 1
    if rng.random() < 0.25:
        whole = kind == "binomial" or rng.random() < 0.5
        data["w"] = rng.integers(1, 4, rows) if whole else rng.uniform(0.3, 3, rows)
        option("weights='w'", "weights=w")
    if link in ("log", "logit") and rng.random() < 0.3:
        data["exposure"] = rng.normal(0, 0.3, rows)
        eta += data.exposure.to_numpy()
        if rng.random() < 0.6:
            terms.append("offset(exposure)")
        else:
            option("offset='exposure'", "offset=exposure")
    if rng.random() < 0.2:
        option("select=True", "select=TRUE")
    if terms[-1].startswith("s(x1") and "'cc'" in terms[-1] and rng.random() < 0.6:
        ends = [float(data.x1.min() - data.x1.std() / 5), float(data.x1.max() + data.x1.std() / 5)]
        option(f"knots={{'x1': {ends}}}", f"knots=list(x1=c{tuple(ends)})")
    r_terms = list(terms)
    if rng.random() < 0.25:
        python, r = RANDOM[rng.integers(len(RANDOM))]
        terms.append(python)
        r_terms.append(r)
        level = codes(data.g)
        effects = rng.normal(size=(2, level.max() + 1)) * rng.choice([0, 0.3, 0.8], (2, 1))
        eta += effects[0, level] + ("z" in r) * effects[1, level] * data.z.to_numpy() / 2
    data["y"] = draw_response(rng, data, kind, link, eta, theta)
    if rng.random() < 0.15:
        for name in ("x1", "y"):
            data[name] = data[name].mask(rng.random(rows) < 0.03)
    response = "cbind(y, failures)" if "failures" in data else "y"
    settings = f"({theta}, link='{link}')" if kind == "negbin" else f"(link='{link}')"
    python = [f'"{response} ~ {" + ".join(terms)}"', "d", f"rglm.{family}{settings}", *options]
    r = [f"{response} ~ {' + '.join(r_terms)}", r_family + settings, "d", *r_options]
    return Model(number, kind, f"rglm.gam({', '.join(python)})", f"gam({', '.join(r)})", data)


# R's side, kept in the folder


def load(path: Path) -> Model:
    types = {"o": pd.CategoricalDtype(ordered=True)}
    data = pd.read_csv(path.with_suffix(".csv"), dtype=types)
    return Model(**json.loads(path.with_suffix(".json").read_text()) | {"data": data})


# Comparing


def results(model: Model, fit) -> dict:
    """rglm's, in the form that R's have."""
    smooths = rglm.summary(fit).smooths
    found = dict(zip(["edf", "ref_df", "statistic", "p"], smooths.to_numpy().T, strict=True))
    if model.kind.startswith("quasi"):
        found |= {"aic_df": np.nan, "aic": np.nan}
    else:
        found |= {"aic_df": rglm.loglik(fit).df, "aic": rglm.AIC(fit)}
    return found | {
        "labels": list(smooths.index),
        "dispersion": fit.dispersion,
        "theta": fit.theta if model.kind == "nb" else np.nan,
        "fitted": rglm.fitted(fit),
        "errors": rglm.predict(fit, type="link", se_fit=True)["se_fit"],
    }


def differences(ours: dict, theirs: dict) -> dict:
    """The largest of each: absolute, but for fitted values (in R's spreads), errors and scale."""

    def gap(key: str, scale=np.positive) -> float:
        a, b = (scale(np.array(side[key], float, ndmin=1)) for side in (ours, theirs))
        if a.shape != b.shape:
            return np.inf
        gaps = np.nan_to_num(abs(a - b), nan=np.inf, posinf=np.inf)[np.isfinite(b)]
        return gaps.max() if gaps.size else np.nan

    spread = max(
        np.std(theirs["fitted"]), 0.1 * np.sqrt(theirs["deviance"] / len(theirs["fitted"]))
    )
    quasi = theirs["aic"] is None
    return {
        "edf": gap("edf"),
        "Ref.df": gap("ref_df"),
        "fitted": gap("fitted") / spread,
        "errors": gap("errors", np.log),
        "dispersion": gap("dispersion", np.log),
        "theta": gap("theta", lambda theta: np.log(np.minimum(theta, 1e3))),
        "AIC's df": np.nan if quasi else gap("aic_df"),
        "AIC": gap("aic"),
        "log p": gap("p", lambda p: np.log(np.maximum(p, SMALLEST_P))),
    }


def compare(model: Model, in_r: dict, verbose: bool = False) -> dict:
    valid = [fit for fit in in_r.values() if fit.get("criterion") is not None]
    best = min(valid, key=lambda fit: fit["criterion"], default={})
    row = {"number": model.number, "kind": model.kind, "rows": len(model.data), "error": ""}
    row |= dict.fromkeys(["rglm", "seconds", *LIMITS], np.nan) | {"labels differ": False}
    row |= {"r": best.get("criterion", np.nan), "r_default": in_r["default"].get("criterion")}
    row |= {"r_seconds": in_r["default"].get("seconds", np.nan), "call": model.python}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            start = time.perf_counter()
            fit = eval(model.python, {"rglm": rglm, "d": model.data})
            row |= {"seconds": time.perf_counter() - start, "rglm": fit.smoothing.criterion}
            if verbose:
                print(rglm.summary(fit))
            ours = results(model, fit)
            if best:
                row |= differences(ours, best) | {"labels differ": ours["labels"] != best["labels"]}
        except Exception as error:
            if verbose:
                raise
            row["error"] = f"{type(error).__name__}: {error}"
    return row | {"warnings": " / ".join(str(x.message) for x in caught)}


def excess(rows: pd.DataFrame, column: str = "rglm") -> pd.Series:
    return (rows[column].astype(float) - rows.r) / (1 + rows.r.abs() / 1000)


def flags(rows: pd.DataFrame) -> pd.DataFrame:
    gap = excess(rows)
    agree = gap.abs() <= TOLERANCE
    found = {
        "R fails": rows.r.isna(),
        "R's default short": rows.r.notna() & ~(excess(rows, "r_default") < 1e-3),
        "rglm fails": (rows.error != "") | rows.rglm.isna(),
        "rglm warns": rows.warnings != "",
        "rglm worse": gap > TOLERANCE,
        "rglm better": gap < -TOLERANCE,
        "of these, at an equal fit": (gap.abs() > 1e-2) & (rows.edf < 1e-3) & (rows.fitted < 1e-3),
        "criteria agree": agree,
        "labels differ": rows["labels differ"],
    }
    found |= {f"differ in {name}": agree & (rows[name] > most) for name, most in LIMITS.items()}
    return pd.DataFrame(found)


def worst(rows: pd.DataFrame) -> dict[str, float]:
    agree = rows[flags(rows)["criteria agree"]]
    return {"criterion": excess(rows).max()} | {name: agree[name].max() for name in LIMITS}


def main() -> None:
    args, rows = arguments(__doc__, list(KINDS)), []
    for path in fitted_in_r(args, ROTATION, draw, Path(__file__).with_suffix(".R")):
        model, in_r = load(path), json.loads(path.with_suffix(".r.json").read_text())
        if args.one is None:
            rows.append(compare(model, in_r))
            continue
        print(f"d = random_smooths.load(Path('{path}')).data", model.python, model.r, sep="\n")
        for name, fit in in_r.items():
            short = fit | {key: fit[key][:4] for key in ("fitted", "errors") if key in fit}
            print(f"\nR, {name}", *(f"  {key}: {value}" for key, value in short.items()), sep="\n")
        if args.case is not None:
            print(tabulate(compare(model, in_r, verbose=True).items(), tablefmt="plain"))
    report(args, rows, flags, worst, ["criteria agree"])


if __name__ == "__main__":
    main()
