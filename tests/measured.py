"""Mixed models of the bundled data, with R's measures of them."""

import json
from functools import cache
from pathlib import Path

import numpy as np

import rglm


@cache
def measured(name):
    """The fits of `reference/mixed_measures.R`."""
    sleep, cbpp, epil = map(rglm.datasets.load, ("sleepstudy", "cbpp", "epil"))
    sleep = sleep.assign(w=1 + sleep.Days % 3, slow=1 * (sleep.Reaction > 300))
    sleep["grade"], cbpp["row"] = np.digitize(sleep.Reaction, [260, 300, 340]), range(len(cbpp))
    cases = "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"
    right, lmer, glmer = "lbase + (1 | subject)", rglm.lmer, rglm.glmer
    return {
        "slopes": lambda: lmer("Reaction ~ Days + (Days | Subject)", sleep),
        "weighted": lambda: lmer("Reaction ~ Days + (1 | Subject)", sleep, weights="w"),
        "crossed": lambda: lmer(
            "log(y + 1) ~ lbase + trt + lage + (1 | subject) + (1 | period)", epil
        ),
        "probit": lambda: glmer("slow ~ Days + (1 | Subject)", sleep, rglm.Binomial("probit")),
        "trials": lambda: glmer(cases, cbpp, "binomial"),
        "level_per_row": lambda: glmer(cases + " + (1 | row)", cbpp, "binomial"),
        "poisson": lambda: glmer("y ~ lbase * trt + lage + (1 | subject)", epil, "poisson"),
        "sqrt": lambda: glmer(f"y ~ {right}", epil, rglm.Poisson("sqrt")),
        "negbin": lambda: rglm.glmer_nb(f"y ~ {right}", epil),
        "gamma": lambda: glmer(f"I(y + 1) ~ {right}", epil, rglm.Gamma("log")),
        "ordinal": lambda: rglm.polr("grade ~ Days + (1 | Subject)", sleep),
    }[name]()


MEASURES = json.loads((Path(__file__).parent / "reference/mixed_measures.json").read_text())
