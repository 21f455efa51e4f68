"""Compare likelihoods with R's on random models: python benchmarks/random_parts.py [FITTER ...].

Both sides' estimates are scored by the densities here, since a reported figure can be wrong.
R fails if it stops or its estimates are outside the model. An rglm fit is unconfirmed if its
estimates do not give its likelihood, as at a theta of zero.
"""

import argparse
import json
import os
import subprocess
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats
from tabulate import tabulate

import rglm

FITTERS = ("polr", "hurdle", "zeroinfl", "betareg")
LOWER, HIGHER = 1e-6, 1e-4
ZERO_LINKS = {"logit": 0.35, "probit": 0.2, "cloglog": 0.2, "cauchit": 0.2, "log": 0.05}  # pscl's
LATENT = {
    "logit": stats.logistic,
    "probit": stats.norm,
    "cloglog": stats.gumbel_l,
    "loglog": stats.gumbel_r,
    "cauchit": stats.cauchy,
}


@dataclass
class Model:
    name: str
    fitter: str
    formula: str
    options: dict[str, str]
    data: pd.DataFrame

    def call(self) -> str:
        options = "".join(f", {key}={value!r}" for key, value in self.options.items())
        return f"rglm.{self.fitter}({self.formula!r}, d, weights='w'{options})"


# Drawing


class Predictors:
    """Columns as a fitter sees them, with the well scaled ones that make the truth."""

    def __init__(self, rng: np.random.Generator, rows: int | None = None) -> None:
        self.rng, self.rows = rng, rows or int(np.exp(rng.uniform(np.log(30), np.log(1501))))
        n, self.data, self.effects = self.rows, pd.DataFrame(), {}
        for name in ("x1", "x2", "x3"):
            x = [rng.normal(size=n), rng.uniform(-2, 2, n), rng.exponential(size=n) - 1]
            x = self.effects[name] = x[rng.integers(3)][:, None]
            scale, centre = 1.0, 0.0
            if rng.random() < 0.25:
                scale, centre = 10 ** rng.uniform(-4, 5), rng.choice([0, 5, 200])
            self.data[name] = scale * (x[:, 0] + centre)
        for name, levels in (("f", rng.integers(3, 7)), ("g", 2)):
            codes = rng.choice(levels, n, p=rng.dirichlet(np.full(levels, 5)))
            codes[:levels] = range(levels)
            self.data[name] = np.array(list("abcdef"))[codes]
            self.effects[name] = np.eye(levels)[codes] - 1 / levels
        weights = [np.ones(n), rng.integers(1, 6, n), rng.uniform(0.2, 3, n)]
        self.data["w"] = weights[rng.choice(3, p=[0.6, 0.2, 0.2])]

    def part(self, least: int, most: int, offset: str) -> tuple[str, np.ndarray]:
        rng = self.rng
        count = rng.integers(least, min(most, 1 + self.rows // 20) + 1)
        terms = sorted(map(str, rng.choice(list(self.effects), count, replace=False)))
        eta, size = np.zeros(self.rows), rng.choice([0.1, 0.4, 0.8])
        for term in terms:
            eta += self.effects[term] @ rng.normal(0, size, self.effects[term].shape[1])
        if offset and rng.random() < 0.25:
            self.data[offset] = rng.uniform(-0.5, 0.5, self.rows)
            eta += self.data[offset].to_numpy()
            terms.append(f"offset({offset})")
        return " + ".join(terms) or "1", eta


def draw_ordinal(rng, x):
    link, (terms, eta) = str(rng.choice(list(LATENT))), x.part(1, 5, "o1")
    latent = eta + LATENT[link].rvs(size=x.rows, random_state=rng)
    shares = rng.dirichlet(np.full(rng.integers(3, 8), 2)).cumsum()[:-1]
    options = {"method": link.replace("logit", "logistic")}
    if "g" not in terms and rng.random() < 0.3:
        options["nominal"] = "~ g"
    y = np.searchsorted(np.quantile(latent, shares), latent)
    return np.unique(y, return_inverse=True)[1] + 1, terms, options


def draw_counts(rng, x, fitter):
    dist = str(rng.choice(["poisson", "negbin", "negbin", "geometric"]))
    link = str(rng.choice(list(ZERO_LINKS), p=list(ZERO_LINKS.values())))
    (terms, eta), (zero_terms, zero) = x.part(1, 4, "o1"), x.part(0, 3, "o2")
    mu = np.exp(np.minimum(eta + rng.uniform(-1.5, 3), 7))
    theta = {"poisson": 1e9, "geometric": 1}.get(dist) or rng.choice([0.03, 0.3, 1, 4, 50, 1e9])
    zero += rng.choice([-6, -3, -1, 0, 1, 3] if fitter == "hurdle" else [-30, -4, -2, -1, 0, 1.5])
    p = np.exp(np.minimum(zero - 1, -0.05)) if link == "log" else LATENT[link].cdf(zero)
    event, counts = rng.random(x.rows) < p, stats.nbinom(theta, theta / (theta + mu))
    if fitter == "hurdle":
        y = event * np.maximum(1, counts.isf(rng.uniform(1e-6, 1, x.rows) * counts.sf(0)))
    else:
        y = ~event * counts.rvs(random_state=rng)
    return y.astype(int), f"{terms} | {zero_terms}", {"dist": dist, "link": link}


def draw_shares(rng, x):
    link, (terms, eta) = str(rng.choice([*LATENT, "log"])), x.part(1, 4, "o1")
    eta += rng.uniform(-2, 2)
    mu = np.exp(eta - eta.max() - 0.2) if link == "log" else LATENT[link].cdf(eta)
    mu, phi = mu.clip(1e-3, 1 - 1e-3), rng.choice([0.7, 3, 15, 100, 1e4])
    options = {"link": link, "link_phi": str(rng.choice(["identity", "log", "log", "sqrt"]))}
    if rng.random() < 0.6:
        more, spread = x.part(1, 2, "o2" if options["link_phi"] == "log" else "")
        terms, phi = f"{terms} | {more}", phi * np.exp(spread / 2)
    return rng.beta(mu * phi, (1 - mu) * phi).clip(1e-10, 1 - 1e-10), terms, options


def draw(fitter: str, seed: int, number: int) -> Model:
    rng = np.random.default_rng([seed, FITTERS.index(fitter), number])
    while True:
        x = Predictors(rng)
        if fitter == "polr":
            y, terms, options = draw_ordinal(rng, x)
            usable = y.max() >= 3
        elif fitter == "betareg":
            (y, terms, options), usable = draw_shares(rng, x), True
        else:
            y, terms, options = draw_counts(rng, x, fitter)
            usable = y.min() == 0 and (y > 0).sum() >= 5
        if usable:
            return Model(f"{fitter}-{number}", fitter, f"y ~ {terms}", options, x.data.assign(y=y))


# Likelihoods, from the definitions


def predictor(model: Model, coef: dict, prefix: str, offset: str = "") -> np.ndarray:
    columns = pd.get_dummies(model.data, prefix_sep="").assign(**{"(Intercept)": 1, "(phi)": 1})
    eta = np.zeros(len(columns))
    for name in columns:
        eta += (coef.get(prefix + name) or 0) * columns[name].to_numpy(float)
    return eta + columns[offset].to_numpy() if offset in columns else eta


def log_tails(link: str, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if link == "log":
        return np.where(eta <= 0, eta, np.nan), np.log(-np.expm1(eta))
    return LATENT[link].logcdf(eta), LATENT[link].logsf(eta)


def ordinal_density(model, coef, theta):
    y, eta = model.data.y.to_numpy(), predictor(model, coef, "", "o1")
    cuts = [
        coef.get(f"{k}|{k + 1}", 0) + predictor(model, coef, f"{k}|{k + 1}.")
        for k in range(1, y.max())
    ]
    cuts = np.array([eta - np.inf, *cuts, eta + np.inf]) - eta
    if (np.diff(cuts, axis=0) < 0).any():
        return eta * np.nan  # crossed thresholds give some class a negative chance
    low, high = cuts[y - 1, range(len(y))], cuts[y, range(len(y))]
    F = LATENT[model.options["method"].replace("logistic", "logit")]
    return np.log(np.where(low > 0, F.sf(low) - F.sf(high), F.cdf(high) - F.cdf(low)))


def count_density(model, coef, theta):
    y, eta = model.data.y.to_numpy(), predictor(model, coef, "count_", "o1")
    log_p, log_rest = log_tails(model.options["link"], predictor(model, coef, "zero_", "o2"))
    none, count = -np.exp(eta), y * eta - special.gammaln(y + 1)
    theta = {"poisson": np.inf, "geometric": 1}.get(model.options["dist"], theta)
    if theta < np.inf:
        shrink = np.logaddexp(0, eta - np.log(theta))
        # A sum, as a difference of log-gammas loses every digit at a large theta.
        rising = np.append(0, np.log1p(np.arange(y.max()) / theta).cumsum())
        none, count = -theta * shrink, count + rising[y] - y * shrink
    if model.fitter == "hurdle":
        return np.where(y > 0, log_p + count + none - np.log(-np.expm1(none)), log_rest)
    return np.where(y > 0, log_rest + count + none, np.logaddexp(log_p, log_rest + none))


def beta_density(model, coef, theta):
    mu, rest = np.exp(log_tails(model.options["link"], predictor(model, coef, "mean.", "o1")))
    eta = predictor(model, coef, "precision.", "o2")
    phi = {"identity": eta, "log": np.exp(eta), "sqrt": eta**2}[model.options["link_phi"]]
    if model.options["link_phi"] == "sqrt" and eta.min() <= 0:
        return eta * np.nan  # the square of a negative predictor is outside the model
    return stats.beta.logpdf(model.data.y.to_numpy(), mu * phi, rest * phi)


def score(model: Model, fit: dict) -> float:
    density = {"polr": ordinal_density, "betareg": beta_density}.get(model.fitter, count_density)
    with np.errstate(all="ignore"):
        theta = np.inf if fit["theta"] is None else fit["theta"]
        return float(model.data.w.to_numpy() @ density(model, fit["coef"], theta))


# Comparing


def fit_in_r(models: list[Model]) -> list[list[dict]]:
    with tempfile.TemporaryDirectory() as folder:
        for model in models:
            model.data.to_csv(Path(folder, f"{model.name}.csv"), index=False)
        calls = [vars(model) | {"data": None} for model in models]
        Path(folder, "models.json").write_text(json.dumps(calls))
        script = Path(__file__).with_suffix(".R")
        subprocess.run([os.environ.get("RSCRIPT", "Rscript"), script, folder], check=True)
        return [list(dict(x).values()) for x in json.loads(Path(folder, "r.json").read_text())]


def estimates(model: Model, fit) -> dict:
    """rglm's, under the names that R's have."""
    coef = fit.coef().fillna(0).to_dict()
    if model.fitter == "polr":
        coef |= fit.zeta.fillna(0).to_dict()
    if model.fitter == "betareg":
        coef = {
            ("precision." if "(phi)" in name else "mean.") + name.removeprefix("(phi)_"): value
            for name, value in coef.items()
        }
    return {"coef": coef, "theta": fit.theta if model.options.get("dist") == "negbin" else None}


def compare(model: Model, in_r: list[dict]) -> dict:
    scored = [(score(model, fit), fit["loglik"]) for fit in in_r]
    r, reported = max((x for x in scored if np.isfinite(x[0])), default=(np.nan, np.nan))
    row = {"name": model.name, "fitter": model.fitter, "call": model.call(), "r": r}
    row |= {
        "r_reported": reported,
        "rglm": np.nan,
        "scored": np.nan,
        "converged": True,
        "error": "",
    }
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            fitter = getattr(rglm, model.fitter)
            fit = fitter(model.formula, model.data, weights="w", **model.options)
        except Exception as error:
            row["error"] = f"{type(error).__name__}: {error}"
        else:
            row |= {"rglm": float(rglm.loglik(fit)), "converged": fit.converged}
            row["scored"] = score(model, estimates(model, fit))
    return row | {"warnings": " / ".join(str(x.message) for x in caught)}


def figures(rows: pd.DataFrame) -> dict:
    gap, limit = rows.rglm - rows.r, rows.warnings.str.contains("at a limit|is infinite")
    return {
        "fits": len(rows),
        "R fails": rows.r.isna().sum(),
        "rglm fails": rows.rglm.isna().sum(),
        "at a limit": (~rows.converged & limit).sum(),
        "not converged": (~rows.converged & ~limit).sum(),
        "rglm lower": (gap < -LOWER).sum(),
        "rglm higher": (gap > HIGHER).sum(),
        "worst gap": gap.min(),
        "R overstates": (rows.r_reported - rows.r > LOWER).sum(),
        "rglm unconfirmed": (rows.rglm.notna() & ~(rows.rglm - rows.scored < HIGHER)).sum(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fitters", nargs="*", default=FITTERS)
    parser.add_argument("--count", type=int, default=300, help="models for each fitter")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="a folder for the results and the faults' data")
    args = parser.parse_args()
    models = [draw(fitter, args.seed, k) for fitter in args.fitters for k in range(args.count)]
    rows = pd.DataFrame(map(compare, models, fit_in_r(models)))
    table = [{"fitter": name} | figures(x) for name, x in rows.groupby("fitter", sort=False)]
    print(tabulate(table, "keys", "github", floatfmt=".2g"))
    if args.save:
        args.save.mkdir(parents=True, exist_ok=True)
        rows.to_csv(args.save / "results.csv", index=False)
        doubtful = ~(rows.rglm - rows.scored < HIGHER) | (rows.rglm < rows.r - LOWER)
        for k in rows.index[doubtful | ~rows.converged]:
            models[k].data.to_csv(args.save / f"{models[k].name}.csv", index=False)


if __name__ == "__main__":
    main()
