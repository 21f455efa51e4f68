"""Compare likelihoods with R's on random mixed models: python benchmarks/random_mixed.py FOLDER.

FOLDER keeps the data and R's results by seed and number, so R fits each model once. R fits it by
default, which is timed, and tightly with rescaled predictors. The better of the two is the mark.

A reported Laplace likelihood can be wrong, so R's estimates are scored here, and so are rglm's
where the two sides differ. Those of `lmer` are in closed form, and are taken as reported.
R fails if it stops, runs out of time, or has estimates outside the model.
"""

import json
import re
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from random_models import arguments, fitted_in_r, report
from random_parts import LATENT, Predictors, log_tails
from scipy import linalg, sparse, special, stats
from tabulate import tabulate

import rglm

# For each kind: rglm's fitter, its family, and the links to draw from.
KINDS = {
    "reml": ("lmer", "", ["identity"]),
    "ml": ("lmer", "", ["identity"]),
    "binomial": ("glmer", "Binomial", 3 * ["logit"] + 2 * ["probit", "cloglog"] + ["log"]),
    "poisson": ("glmer", "Poisson", 4 * ["log"] + ["sqrt", "identity"]),
    "negbin": ("glmer_nb", "", ["log"]),
    "gamma": ("glmer", "Gamma", ["log", "log", "inverse", "identity"]),
    "zeroinfl": ("zeroinfl", "", ["log"]),
    "hurdle": ("hurdle", "", ["log"]),
    "betareg": ("betareg", "", ["logit", "logit", "probit", "cloglog"]),
    "polr": ("polr", "", ["logit", "logit", *LATENT]),
}
ROTATION = [*KINDS, "reml", "binomial"]
# x stands for a number, and g for a factor of two levels.
STRUCTURES = {
    "(1 | a)": 5,
    "(x | a)": 3,
    "(x || a)": 2,
    "(0 + x | a)": 0.5,
    "(x1 + x2 | a)": 1,
    "(0 + g | a)": 1,
    "(g | a)": 0.5,
    "(1 | a/b)": 2,
    "(x | a) + (1 | a:b)": 1,
    "(x | a/b)": 0.5,
    "(1 | a) + (1 | c)": 2,
    "(x | a) + (1 | c)": 1,
    "(1 | a) + (1 | c) + (1 | e)": 1,
}
MEANS = {"log": np.exp, "identity": np.positive, "sqrt": np.square, "inverse": np.reciprocal}
TOLERANCE, ERRORS_TOLERANCE = 1e-6, 5e-3


@dataclass
class Model:
    number: int
    kind: str
    link: str
    bounded: bool  # whether the link leaves part of the line outside the model
    first: str  # the formula, up to its second part
    second: str
    options: dict
    data: pd.DataFrame

    def call(self) -> str:
        fitter, family, _ = KINDS[self.kind]
        arguments = [repr(" | ".join(filter(None, [self.first, self.second]))), "d"]
        if family:
            arguments.append(f"rglm.{family}({self.link!r})")
        if (self.data.w != 1).any():
            arguments.append("weights='w'")
        arguments += [f"{key}={value!r}" for key, value in self.options.items()]
        return f"rglm.{fitter}({', '.join(arguments)})"


# Drawing


def log_uniform(rng, low: float, high: float) -> int:
    return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))


def draw_groups(rng, rows: int, levels: int) -> np.ndarray:
    if rng.random() < 0.3:
        return rng.permutation(rows) % levels
    codes = rng.choice(levels, rows, p=rng.dirichlet(np.full(levels, rng.choice([0.7, 5]))))
    codes[rng.choice(rows, levels, replace=False)] = range(levels)
    return codes


def draw_effects(rng, x: Predictors, levels: int, structure: str) -> tuple[str, np.ndarray]:
    """Add the grouping factors to the data; return the random terms and their sum by row."""
    sizes = {"a": levels, "b": rng.integers(2, 5)}
    sizes |= {name: log_uniform(rng, 4, min(40, x.rows // 4)) for name in "ce"}
    for name, size in sizes.items():
        x.data[name] = [f"{name}{code:03d}" for code in draw_groups(rng, x.rows, size)]
    terms, total = re.sub(r"\bx\b", "x1", structure), np.zeros(x.rows)
    for left, bar, right in re.findall(r"\((.*?) (\|+) (.*?)\)", terms):
        columns = [x.effects[name] for name in left.split(" + ") if name in x.effects]
        z = np.hstack(columns if left.startswith("0 + x") else [np.ones((x.rows, 1)), *columns])
        for group in ("a", "a:b") if right == "a/b" else (right,):
            codes = x.data.groupby(group.split(":")).ngroup().to_numpy()
            shared = 0 if bar == "||" else rng.choice([0, 0.3, 0.8, 1])
            b = np.sqrt(1 - shared) * rng.normal(size=(codes.max() + 1, z.shape[1]))
            b += np.sqrt(shared) * rng.normal(size=(len(b), 1)) * rng.choice([-1, 1], z.shape[1])
            spread = rng.choice([0, 0.1, 0.5, 1, 2], z.shape[1], p=[0.12, 0.13, 0.35, 0.3, 0.1])
            spread[1:] /= 2
            total += (z * spread * b[codes]).sum(axis=1)
    return terms, total


def draw_counts(rng, mu: np.ndarray, dist: str, positive: bool = False) -> np.ndarray:
    theta = rng.choice([0.5, 1, 4, 50]) if dist == "negbin" else 1e9
    counts = stats.nbinom(theta, theta / (theta + mu))
    if positive:
        return np.maximum(1, counts.isf(rng.uniform(1e-6, 1, len(mu)) * counts.sf(0))).astype(int)
    return counts.rvs(random_state=rng)


def draw_response(rng, x: Predictors, kind: str, link: str, eta: np.ndarray):
    """Return the response, the second part of the formula, and the fitter's options."""
    if kind in ("reml", "ml"):
        y = eta + rng.choice([0.02, 0.3, 1, 1, 3]) * rng.normal(size=x.rows) / np.sqrt(x.data.w)
        return y * rng.choice([1, 1, 1, 1e3]) + rng.choice([0, 100]), "", {"reml": kind == "reml"}
    if kind == "polr":
        latent = eta + LATENT[link].rvs(size=x.rows, random_state=rng)
        shares = rng.dirichlet(np.full(rng.integers(3, 7), 4)).cumsum()[:-1]
        y = np.unique(np.searchsorted(np.quantile(latent, shares), latent), return_inverse=True)[1]
        return y + 1, "", {"method": link.replace("logit", "logistic")}
    if kind == "betareg":
        mu = LATENT[link].cdf(eta / 2 + rng.uniform(-1, 1)).clip(0.01, 0.99)
        second, spread = x.part(1, 2, "") if rng.random() < 0.3 else ("1", 0)
        phi = rng.choice([3, 15, 100]) * np.exp(spread / 2)
        y = rng.beta(mu * phi, (1 - mu) * phi).clip(1e-8, 1 - 1e-8)
        return y, second, {"link": link, "link_phi": "log"}
    inside = eta / max(1, np.abs(eta).max())  # between -1 and 1, for the bounded links
    if kind == "binomial":
        p = np.exp(inside - 1.7) if link == "log" else LATENT[link].cdf(eta + rng.uniform(-2, 1))
        if rng.random() < 0.6:
            return rng.binomial(1, p), "", {}
        trials = rng.integers(1, 20, x.rows)
        y = rng.binomial(trials, p)
        x.data["failures"] = trials - y
        return y, "", {}
    if link == "log":
        mu = np.exp(np.minimum(eta + rng.uniform(-1, 2.5), 7))
    else:
        mu = MEANS[link]((inside + 1.7) * {"identity": 8, "sqrt": 2, "inverse": 1}[link])
    if kind == "gamma":
        shape = rng.choice([1, 4, 30])
        return rng.gamma(shape, mu / shape), "", {}
    if kind in ("poisson", "negbin"):
        return draw_counts(rng, mu, kind), "", {}
    dist, (second, zero) = str(rng.choice(["poisson", "negbin"])), x.part(0, 2, "")
    counted = rng.random(x.rows) > special.expit(zero + rng.choice([-2, -1, 0]))
    return counted * draw_counts(rng, mu, dist, kind == "hurdle"), second, {"dist": dist}


def draw(seed: int, number: int) -> Model:
    rng, kind = np.random.default_rng([seed, number]), ROTATION[number % len(ROTATION)]
    link = str(rng.choice(KINDS[kind][2]))
    bounded = link in {"binomial": ["log"], "poisson": ["sqrt", "identity"]}.get(kind, [])
    bounded |= kind == "gamma" and link != "log"
    chances = np.array(list(STRUCTURES.values()))
    structure = str(rng.choice(list(STRUCTURES), p=chances / chances.sum()))
    if kind == "polr":  # clmm has no double bar
        structure = structure.replace("(x || a)", "(1 | a) + (0 + x | a)")
    while True:
        levels = log_uniform(rng, 4, 200)
        fewest = 10 if "b" in structure else 3 if structure.startswith("(1") else 5
        most = 700 if kind == "polr" else 2000  # clmm is slow
        x = Predictors(rng, int(np.clip(levels * log_uniform(rng, fewest, 30), 50, most)))
        if kind == "gamma":  # to glmmTMB a weight is a frequency, and to glm a precision
            x.data["w"] = 1
        if kind == "binomial":
            x.data["w"] = np.ceil(x.data.w)
        fixed, eta = x.part(1, 4, "" if bounded else "o1")
        random, effects = draw_effects(rng, x, levels, structure)
        y, second, options = draw_response(rng, x, kind, link, eta + effects)
        zeros = (y == 0).sum()
        if kind in ("binomial", "zeroinfl", "hurdle") and zeros < 5:
            continue
        if x.rows - zeros >= 15 and (kind != "polr" or y.max() >= 3):
            response = "cbind(y, failures)" if "failures" in x.data else "y"
            first = f"{response} ~ {fixed} + {random}"
            return Model(number, kind, link, bounded, first, second, options, x.data.assign(y=y))


# The Laplace approximation, from its definition


def column(data: pd.DataFrame, name: str) -> np.ndarray:
    if name == "(Intercept)":
        return np.ones(len(data))
    if name in data:
        return data[name].to_numpy(float)
    return (data[name[0]] == name[1:]).to_numpy(float)


def predictor(data: pd.DataFrame, coef: dict, prefix: str) -> np.ndarray:
    names = [name for name in coef if re.fullmatch(re.escape(prefix) + r"[^_|]+", name)]
    terms = (coef[name] * column(data, name.removeprefix(prefix)) for name in names)
    return sum(terms, np.zeros(len(data)))


def count_density(y: np.ndarray, theta: float):
    """A function of the means: the log chances of zero, and of y."""
    # A sum, as a difference of log-gammas loses every digit at a large theta.
    rising = np.append(0, np.log1p(np.arange(y.max()) / theta).cumsum())
    constant = rising[y] - special.gammaln(y + 1)

    def chances(mu):
        shrink = np.log1p(mu / theta)
        none = -mu if theta == np.inf else -theta * shrink
        return none, none + y * (np.log(mu) - shrink) + constant

    return chances


def density(model: Model, coef: dict):
    """The log density of each row, as a function of the first linear predictor."""
    data, link, y = model.data, model.link, model.data.y.to_numpy()
    phi = np.exp(predictor(data, coef, "(phi)_"))  # a precision, a shape or theta
    if model.kind == "binomial":
        failures = data.failures.to_numpy() if "failures" in data else 1 - y
        ways = np.log(special.comb(y + failures, y))

        def binomial(eta):
            log_p, log_rest = log_tails(link, eta)
            return ways + y * log_p + failures * log_rest

        return binomial
    if model.kind == "polr":
        cuts = np.array([-np.inf, *(coef[f"{k}|{k + 1}"] for k in range(1, y.max())), np.inf])

        def ordinal(eta):
            low, high, F = cuts[y - 1] - eta, cuts[y] - eta, LATENT[link]
            return np.log(np.where(low > 0, F.sf(low) - F.sf(high), F.cdf(high) - F.cdf(low)))

        return ordinal
    if model.kind == "betareg":
        return lambda eta: stats.beta.logpdf(y, *(phi * np.exp(log_tails(link, eta))))

    def mean(eta):
        return MEANS[link](np.where(eta > 0, eta, np.nan) if model.bounded else eta)

    if model.kind == "gamma":
        return lambda eta: stats.gamma.logpdf(y, phi, scale=mean(eta) / phi)
    negbin = model.options.get("dist", model.kind) == "negbin"
    chances = count_density(y, phi[0] if negbin else np.inf)
    log_p, log_rest = log_tails("logit", predictor(data, coef, "zero_"))

    def counts(eta):
        none, count = chances(mean(eta))
        if model.kind == "hurdle":
            return np.where(y > 0, log_p + count - np.log(-np.expm1(none)), log_rest)
        if model.kind == "zeroinfl":
            return np.where(y > 0, log_rest + count, np.logaddexp(log_p, log_rest + none))
        return count

    return counts


def loadings(data: pd.DataFrame, blocks: list[dict]) -> sparse.csr_array:
    """The matrix that takes standard normal effects to the linear predictor."""
    parts = []
    for block in blocks:
        codes = data.groupby(re.findall("[a-z]", block["group"])).ngroup().to_numpy()
        covariance = np.array(block["covariance"], float)
        spread = np.sqrt(np.diag(covariance)) + 1e-150
        values, vectors = np.linalg.eigh(covariance / np.outer(spread, spread))
        z = np.column_stack([column(data, name) for name in block["columns"]])
        for loading in ((z * spread) @ (vectors * np.sqrt(values.clip(0)))).T:
            parts.append(sparse.csr_array((loading, (np.arange(len(data)), codes))))
    return sparse.hstack(parts, format="csr")


def laplace(log_density, eta: np.ndarray, weights: np.ndarray, z: sparse.csr_array) -> float:
    """Newton's method for the modes from zero, with derivatives by differences of order six."""
    h, u, identity = 0.01, np.zeros(z.shape[1]), np.eye(z.shape[1])
    stencils = np.array([[-1, 9, -45, 0, 45, -9, 1], [2, -27, 270, -490, 270, -27, 2]])
    stencils = stencils / [[60 * h], [-180 * h * h]]

    def joint(u):
        return weights @ log_density(eta + z @ u) - u @ u / 2

    for _ in range(100):
        around = np.array([log_density(eta + z @ u + k * h) for k in range(-3, 4)])
        slope, curvature = weights * (stencils @ (around - around[3]))
        try:
            factor = linalg.cho_factor(identity + (z.T @ z.multiply(curvature[:, None])).toarray())
            concave = True
        except linalg.LinAlgError:
            factor = linalg.cho_factor(identity + (z.T @ z.multiply(abs(curvature)[:, None])))
            concave = False
        step, value = linalg.cho_solve(factor, z.T @ slope - u), joint(u)
        if concave and abs(z @ step).max() < 1e-9:
            return value - np.log(np.diag(factor[0])).sum()
        while not joint(u + step) > value - 1e-9 and abs(step).max() > 1e-12:
            step /= 2
        u = u + step
    return np.nan


def score(model: Model, fit: dict) -> float:
    if KINDS[model.kind][0] == "lmer":
        return fit["loglik"]
    data, coef = model.data, {name: value or 0 for name, value in fit["coef"].items()}
    eta = predictor(data, coef, "count_" if "dist" in model.options else "")
    eta += data.o1.to_numpy() if "o1" in data else 0
    try:
        with np.errstate(all="ignore"):
            z = loadings(data, fit["blocks"])
            return float(laplace(density(model, coef), eta, data.w.to_numpy(), z))
    except ValueError:  # a derivative or a covariance is not finite
        return np.nan


# R's side, kept in the folder


def load(path: Path) -> Model:
    data = pd.read_csv(path.with_suffix(".csv"))
    return Model(**json.loads(path.with_suffix(".json").read_text()) | {"data": data})


def results_of_r(model: Model, path: Path) -> dict:
    fits = json.loads(path.with_suffix(".r.json").read_text())
    unscored = [fit for fit in fits.values() if "scored" not in fit]
    for fit in unscored:
        fit["scored"] = np.nan if fit.get("loglik") is None else score(model, fit)
    if unscored:
        path.with_suffix(".r.json").write_text(json.dumps(fits))
    return fits


# Comparing


def estimates(model: Model, fit) -> dict:
    """rglm's, in the form that R's have."""
    coef = rglm.fixef(fit).fillna(0).to_dict()
    if model.kind == "polr":
        coef |= fit.zeta.to_dict()
    elif "(phi)" in coef:
        coef["(phi)_(Intercept)"] = coef.pop("(phi)")
    elif model.kind == "gamma":
        coef["(phi)_(Intercept)"] = -np.log(fit.dispersion)
    elif model.options.get("dist", model.kind) == "negbin":
        coef["(phi)_(Intercept)"] = np.log(fit.theta)
    blocks = []
    for group, rows in rglm.var_corr(fit).query("grp != 'Residual'").groupby("grp", sort=False):
        rows = rows.assign(var2=rows.var2.fillna(rows.var1))
        columns = list(dict.fromkeys(rows.var1))
        covariance = np.zeros((len(columns), len(columns)))
        for row in rows.itertuples():
            i, j = columns.index(row.var1), columns.index(row.var2)
            covariance[i, j] = covariance[j, i] = row.vcov
        blocks.append({"group": group, "columns": columns, "covariance": covariance})
    return {"loglik": float(rglm.loglik(fit)), "coef": coef, "blocks": blocks}


def errors_gap(model: Model, fit, in_r: dict) -> float:
    """The largest relative difference in the first part's errors, where R's can be trusted."""
    used = [x for name, x in model.data.filter(regex="^x").items() if name in model.call()]
    far = any(abs(x.mean()) > 20 * x.std() for x in used)  # R's Hessians are by differences
    if not in_r["interior"] or not in_r["errors"] or (far and KINDS[model.kind][0] != "lmer"):
        return np.nan
    covariance, theirs = rglm.vcov(fit), pd.Series(in_r["errors"], dtype=float)
    ours = pd.Series(np.sqrt(np.diag(covariance)), covariance.index)[theirs.index]
    return (ours / theirs - 1).abs().fillna(np.inf).max()


def compare(model: Model, in_r: dict, verbose: bool = False) -> dict:
    valid = [fit for fit in in_r.values() if np.isfinite(fit["scored"])]
    best = max(valid, key=lambda fit: fit["scored"], default={})
    row = {"number": model.number, "kind": model.kind, "rows": len(model.data), "error": ""}
    row |= dict.fromkeys(["rglm", "scored", "errors_gap", "seconds"], np.nan)
    row |= {"r": best.get("scored", np.nan), "r_reported": best.get("loglik", np.nan)}
    row |= {"r_default": in_r["default"]["scored"]}
    row |= {"r_seconds": in_r["default"].get("seconds", np.nan), "call": model.call()}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            start = time.perf_counter()
            fit = eval(row["call"], {"rglm": rglm, "d": model.data})
            row |= {"seconds": time.perf_counter() - start, "rglm": float(rglm.loglik(fit))}
            if not abs(row["rglm"] - row["r"]) <= TOLERANCE:
                row["scored"] = score(model, estimates(model, fit))
            else:
                row["scored"] = row["rglm"]
            if abs(row["rglm"] - in_r["tight"]["scored"]) <= TOLERANCE:
                row["errors_gap"] = errors_gap(model, fit, in_r["tight"])
            if verbose:
                print(rglm.summary(fit))
        except Exception as error:
            if verbose:
                raise
            row["error"] = f"{type(error).__name__}: {error}"
    return row | {"warnings": " / ".join(str(x.message) for x in caught)}


def flags(rows: pd.DataFrame) -> pd.DataFrame:
    gap = rows.rglm - rows.r
    edge = rows.warnings.str.contains("is singular|at a limit|is infinite|Separation")
    stopped = rows.warnings.str.contains("not converge")
    return pd.DataFrame(
        {
            "R fails": rows.r.isna(),
            "R's default short": rows.r.notna() & ~(rows.r_default > rows.r - 1e-3),
            "R overstates": rows.r_reported - rows.r > TOLERANCE,
            "rglm fails": (rows.error != "") | rows.rglm.isna(),
            "rglm at a boundary": edge,
            "rglm not converged": stopped,
            "rglm warns otherwise": (rows.warnings != "") & ~edge & ~stopped,
            "rglm lower": gap < -TOLERANCE,
            "rglm higher": gap > TOLERANCE,
            "rglm unconfirmed": rows.rglm.notna() & ~(rows.rglm - rows.scored < 10 * TOLERANCE),
            "errors compared": rows.errors_gap.notna(),
            "errors differ": rows.errors_gap > ERRORS_TOLERANCE,
        }
    )


def worst(rows: pd.DataFrame) -> dict[str, float]:
    return {"errors": rows.errors_gap.max(), "gap": (rows.rglm - rows.r).min()}


def main() -> None:
    args, rows = arguments(__doc__, list(KINDS)), []
    for path in fitted_in_r(args, ROTATION, draw, Path(__file__).with_suffix(".R")):
        model = load(path)
        in_r = results_of_r(model, path)
        if args.one is None:
            rows.append(compare(model, in_r))
            continue
        print(f"d = pd.read_csv('{path}.csv')\n{model.call()}")
        for name, fit in in_r.items():
            print(f"\nR, {name}", *(f"  {key}: {value}" for key, value in fit.items()), sep="\n")
        if args.case is not None:
            print(tabulate(compare(model, in_r, verbose=True).items(), tablefmt="plain"))
    report(args, rows, flags, worst, ["rglm at a boundary", "rglm higher", "errors compared"])


if __name__ == "__main__":
    main()
