"""Time each verb beside R on one Poisson fit: python benchmarks/verbs.py [ROWS ...] [WORD ...].

Words choose the verbs whose code has one of them.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate
from workloads import Workload

import rglm

VERBS = {
    "anova(fit)": "anova(fit)",
    "anova(fit, type=2)": "Anova(fit)",
    "anova(fit, test='Rao')": "anova(fit, test = 'Rao')",
    "drop1(fit, test='Chisq')": "drop1(fit, test = 'Chisq')",
    "add1(fit, '~ . + x3 + x4 + f0:x0')": "add1(fit, ~ . + x3 + x4 + f0:x0)",
    "step(small, '~ . + x3 + f1', trace=0)": "step(small, ~ . + x3 + f1, trace = 0)",
    "confint(fit)": "confint(fit)",
    "update(fit, '. ~ . + x3')": "update(fit, . ~ . + x3)",
    "update(fit, data=resample).coef()": "coef(update(fit, data = resample))",
    "str(summary(fit))": "capture.output(summary(fit))",
    "predict(fit, one, 'response')": "predict(fit, d[1, ], 'response')",
    "predict(fit, d, 'response')": "predict(fit, d, 'response')",
    "predict(fit, d, se_fit=True)": "predict(fit, d, se.fit = TRUE)",
    "residuals(fit)": "residuals(fit)",
    "residuals(fit, 'quantile')": "statmod::qresid(fit)",
    "vcov_hc(fit)": "vcovHC(fit)",
    "vcov_cl(fit, 'cluster')": "vcovCL(fit, d$cluster)",
    "linear_hypothesis(fit, 'x0 = x1')": "linearHypothesis(fit, 'x0 = x1')",
    "delta_method(fit, 'x0/x1')": "deltaMethod(fit, 'x0/x1')",
    "emmeans(fit, 'f0').pairs()": "summary(pairs(emmeans(fit, 'f0')))",
    "emmeans(fit, 'f0', weights='proportional')": "summary(emmeans(fit, 'f0', weights = 'prop'))",
    "contrast(emmeans(fit, 'f1'), 'poly')": "summary(contrast(emmeans(fit, 'f1'), 'poly'))",
    "confint(contrast(emmeans(fit, 'f1'), 'trt.vs.ctrl'))": (
        "confint(contrast(emmeans(fit, 'f1'), 'trt.vs.ctrl'))"
    ),
    "emtrends(fit, 'f0', 'x0')": "summary(emtrends(fit, 'f0', var = 'x0'))",
    "avg_predictions(fit, by='f1')": "avg_predictions(fit, by = 'f1', type = 'response')",
    "lrtest(small, fit)": "lrtest(small, fit)",
    "waldtest(small, fit, vcov='HC3')": "waldtest(small, fit, vcov = vcovHC)",
    "anova(fit, type=2, vcov='HC3')": "Anova(fit, vcov. = vcovHC(fit), test.statistic = 'Wald')",
    "bptest(linear)": "bptest(linear)",
    "vcov_cl(fit, 'cluster', 'HC3')": "vcovCL(fit, d$cluster, 'HC3')",
    "performance(binary, d)": "validated(binary, d)",
    "performance(fit, cv=10)": "boot::cv.glm(d, fit, K = 10)",
    "avg_slopes(fit)": "avg_slopes(fit)",
    "avg_comparisons(fit, 'f0')": "avg_comparisons(fit, variables = 'f0')",
    "hatvalues(fit)": "hatvalues(fit)",
    "cooks_distance(fit)": "cooks.distance(fit)",
    "rstandard(fit)": "rstandard(fit)",
    "rstudent(fit)": "rstudent(fit)",
    "dffits(fit)": "dffits(fit)",
    "dfbeta(fit)": "dfbeta(fit)",
    "dfbetas(fit)": "dfbetas(fit)",
    "vif(fit)": "vif(fit)",
    "dispersion_test(fit)": "AER::dispersiontest(fit)",
    "simulate(fit)": "simulate(fit)",
    "glance(fit)": "broom::glance(fit)",
    "augment(fit)": "broom::augment(fit)",
}


def best(code: str, names: dict) -> float:
    job, times = compile(code, "verb", "eval"), []
    while len(times) < 100 and sum(times) < 1:
        start = time.perf_counter()
        eval(job, names)
        times.append(time.perf_counter() - start)
    return min(times)


def timings(rows: int, chosen: dict[str, str]) -> dict[str, tuple[float, float]]:
    d = Workload("poisson", rows, 5, (4, 8)).frame().assign(cluster=lambda x: x.index // 20)
    with tempfile.TemporaryDirectory() as folder:
        d.to_csv(data := Path(folder, "d.csv"), index=False)
        (verbs := Path(folder, "verbs.json")).write_text(json.dumps(chosen))
        command = [
            os.environ.get("RSCRIPT", "Rscript"),
            Path(__file__).with_suffix(".R"),
            data,
            verbs,
        ]
        in_r = json.loads(subprocess.check_output(command, text=True).strip().splitlines()[-1])
    fit = rglm.glm("y ~ x0 + x1 + x2 + f0 + f1", d, "poisson")
    names = vars(rglm) | {"d": d, "one": d[:1], "fit": fit, "small": fit.update(". ~ . - f1")}
    names["resample"] = d.sample(frac=1, replace=True, random_state=0)
    names["linear"] = rglm.lm(fit.formula, d)
    names["binary"] = fit.update("I(y > 0) ~ .", family="binomial")
    return {code: (best(code, names), in_r[code]) for code in chosen}


if __name__ == "__main__":
    sizes = [int(x) for x in sys.argv[1:] if x.isdigit()] or [1000, 200_000]
    words = [x for x in sys.argv[1:] if not x.isdigit()] or [""]
    chosen = {code: r for code, r in VERBS.items() if any(word in code for word in words)}
    results = [timings(rows, chosen) for rows in sizes]
    table = [
        [f"`{code}`", *(x for r in results for x in (1e3 * r[code][0], r[code][1] / r[code][0]))]
        for code in chosen
    ]
    headers = ["verb", *(x for rows in sizes for x in (f"ms, {rows:,} rows", "times R"))]
    print(tabulate(table, headers, "github", floatfmt=".1f"))
