"""Time mixed models and their verbs beside R: python benchmarks/mixed.py [ROWS ...] [WORD ...].

Words choose the lines that have one of them. R's time is that of its faster package.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from tabulate import tabulate
from verbs import best

import rglm

X = "x0 + x1 + f"
SLOPES, INTERCEPTS = f"normal ~ {X} + (x0 | g)", f"binary ~ {X} + (1 | g)"
MOST_FOR_SLOW_R = 5000  # rows. With more, R takes many minutes over `clmm` and the slow verbs.
# For each line: rglm's code, and R's.
FITS = {
    "lmer, slopes": (f"lmer('{SLOPES}', d)", f"lme4::lmer({SLOPES}, d)"),
    "lmer, nested": (
        f"lmer('normal ~ {X} + (1 | top/g)', d)",
        f"lme4::lmer(normal ~ {X} + (1 | top/g), d)",
    ),
    "lmer, crossed": (
        f"lmer('normal ~ {X} + (1 | g) + (1 | h)', d)",
        f"lme4::lmer(normal ~ {X} + (1 | g) + (1 | h), d)",
    ),
    "glmer, logit": (
        f"glmer('{INTERCEPTS}', d, Binomial())",
        f"lme4::glmer({INTERCEPTS}, d, binomial)",
        f"glmmTMB({INTERCEPTS}, d, binomial)",
    ),
    "glmer, 9 nodes": (
        f"glmer('{INTERCEPTS}', d, Binomial(), n_agq=9)",
        f"lme4::glmer({INTERCEPTS}, d, binomial, nAGQ = 9)",
    ),
    "glmer, Poisson slopes": (
        f"glmer('count ~ {X} + (x0 | g)', d, Poisson())",
        f"glmmTMB(count ~ {X} + (x0 | g), d, poisson)",
    ),
    "glmer, Gamma": (
        f"glmer('size ~ {X} + (1 | g)', d, Gamma('log'))",
        f"glmmTMB(size ~ {X} + (1 | g), d, Gamma('log'))",
    ),
    "glmer_nb": (
        f"glmer_nb('count ~ {X} + (1 | g)', d)",
        f"glmmTMB(count ~ {X} + (1 | g), d, nbinom2)",
    ),
    "zeroinfl": (
        f"zeroinfl('inflated ~ {X} + (1 | g) | x1', d, 'negbin')",
        f"glmmTMB(inflated ~ {X} + (1 | g), d, nbinom2, ziformula = ~ x1)",
    ),
    "hurdle": (
        f"hurdle('inflated ~ {X} + (1 | g) | x1', d, 'negbin')",
        f"glmmTMB(inflated ~ {X} + (1 | g), d, truncated_nbinom2, ziformula = ~ x1)",
    ),
    "betareg": (
        f"betareg('share ~ {X} + (1 | g)', d)",
        f"glmmTMB(share ~ {X} + (1 | g), d, beta_family)",
    ),
    "polr": (
        f"polr('rating ~ {X} + (1 | g)', d)",
        f"ordinal::clmm(ordered(rating) ~ {X} + (1 | g), data = d)",
    ),
}
VERBS = {
    "str(summary(linear))": "capture.output(summary(linear))",
    "anova(linear)": "anova(linear)",
    "ranova(linear)": "ranova(linear)",
    "drop1(logit, test='Chisq')": "drop1(logit, test = 'Chisq')",
    "pairs(emmeans(linear, 'f'))": "summary(pairs(emmeans(linear, 'f')))",
    "avg_comparisons(logit, 'f')": "avg_comparisons(logit, variables = 'f')",
    "predict(logit, d)": "predict(logit, d)",
    "ranef(linear, cond_sd=True)": "as.data.frame(ranef(linear))",
    "simulate(logit, 100)": "simulate(logit, 100)",
}
SLOW_VERBS = {
    "predict(linear, d, se_fit=True)": "predict(linear, d, se.fit = TRUE)",
    "confint(linear)": "confint(linear, quiet = TRUE)",
    "confint(logit)": "confint(logit, quiet = TRUE)",
    "boot_mer(logit, fixef, 20)": "bootMer(logit, fixef, 20)",
}
LINES = {name: (f"{code}.vcov()", *(f"vcov({x})" for x in r)) for name, (code, *r) in FITS.items()}
LINES |= {f"`{code}`": (code, r) for code, r in (VERBS | SLOW_VERBS).items()}


def frame(rows: int) -> pd.DataFrame:
    rng, groups = np.random.default_rng(5), rows // 15
    g, h, f = (rng.integers(k, size=rows) for k in (groups, round(rows**0.5), 4))
    x0, x1 = rng.normal(size=(2, rows))
    eta = 0.4 * x0 - 0.3 * x1 + 0.1 * f + rng.normal(0, 0.3, rows)[h]
    eta += rng.normal(0, 0.5, groups)[g] + rng.normal(0, 0.3, groups)[g] * x0
    eta += rng.normal(0, 0.4, groups)[g // 4]
    count, mean = rng.poisson(rng.gamma(3, np.exp(1 + eta) / 3)), expit(eta)
    factors = {"g": g, "top": g // 4, "h": h, "f": f}
    return pd.DataFrame(
        {k: pd.Categorical([f"{k}{i}" for i in x]) for k, x in factors.items()}
    ).assign(
        x0=x0,
        x1=x1,
        normal=eta + rng.normal(size=rows),
        binary=rng.binomial(1, mean),
        count=count,
        inflated=count * (rng.random(rows) > expit(0.6 * x1 - 0.8)),
        size=rng.gamma(4, np.exp(eta) / 4),
        share=rng.beta(15 * mean + 0.5, 15 * (1 - mean) + 0.5),
        rating=np.digitize(eta + rng.logistic(size=rows), [-1.5, -0.4, 0.5, 1.7]),
    )


def in_r(d: pd.DataFrame, codes: list[str], script: Path, *more: str) -> dict[str, float]:
    """The seconds that each piece of code takes, as a script that ends with jobs.R gives them."""
    with tempfile.TemporaryDirectory() as folder:
        d.to_csv(data := Path(folder, "d.csv"), index=False)
        (jobs := Path(folder, "jobs.json")).write_text(json.dumps(codes))
        command = [os.environ.get("RSCRIPT", "Rscript"), script, data, jobs, *more]
        output = subprocess.check_output(command, text=True, cwd=script.parent)
    return dict(zip(codes, json.loads(output.strip().splitlines()[-1])))


def timings(rows: int, lines: dict[str, tuple[str, ...]]) -> list[list[float]]:
    d, slow = frame(rows), [*SLOW_VERBS.values(), LINES["polr"][1]] * (rows > MOST_FOR_SLOW_R)
    jobs = [x for _, *codes in lines.values() for x in codes if x not in slow]
    theirs = in_r(d, jobs, Path(__file__).with_suffix(".R"), SLOPES, INTERCEPTS)
    names = vars(rglm) | {"d": d, "linear": rglm.lmer(SLOPES, d)}
    names["logit"] = rglm.glmer(INTERCEPTS, d, rglm.Binomial())
    table = []
    for code, *codes in lines.values():
        seconds = best(code, names)
        table.append([1e3 * seconds, min(theirs.get(x, np.nan) for x in codes) / seconds])
    return table


if __name__ == "__main__":
    warnings.simplefilter("ignore", rglm.SingularWarning)
    sizes = [int(x) for x in sys.argv[1:] if x.isdigit()] or [600, 30_000]
    words = [x for x in sys.argv[1:] if not x.isdigit()] or [""]
    chosen = {name: x for name, x in LINES.items() if any(word in name for word in words)}
    results = [timings(rows, chosen) for rows in sizes]
    table = [[name, *np.ravel(own)] for name, *own in zip(chosen, *results)]
    headers = [x for rows in sizes for x in (f"ms, {rows:,} rows", "times R")]
    print(tabulate(table, ["", *headers], "github", floatfmt=".1f").replace("nan", "   "))
