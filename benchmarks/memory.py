"""The memory that verbs take beside one very large factor, where a p × p matrix is 800 MB.

python benchmarks/memory.py
"""

import time
import tracemalloc

import numpy as np
import pandas as pd
from tabulate import tabulate

import rglm

ROWS, LEVELS, CLUSTERS = 200_000, 9_990, 500
VERBS = {
    "predict(fit, se_fit=True)": lambda fit: fit.predict(se_fit=True),
    "summary(fit, vcov='HC1')": lambda fit: str(fit.summary(vcov="HC1")),
    "summary(fit, vcov='~ id')": lambda fit: str(fit.summary(vcov="~ id")),
    "drop1(fit)": lambda fit: fit.drop1(),
}

if __name__ == "__main__":
    rng = np.random.default_rng(1)
    x = rng.normal(size=ROWS)
    data = pd.DataFrame(
        {
            "y": rng.poisson(np.exp(1.5 + 0.2 * x)),
            "x": x,
            "small": pd.Categorical(rng.integers(0, 4, ROWS)),
            "large": pd.Categorical(np.arange(ROWS) % LEVELS),
            "id": rng.integers(0, CLUSTERS, ROWS),
        }
    )
    lines = []
    for name, verb in VERBS.items():
        fit = rglm.glm("y ~ x + small + large", data, "poisson")
        start = time.perf_counter()
        verb(fit)
        seconds, fit = time.perf_counter() - start, fit.update()
        tracemalloc.start()  # which slows the verb, so it is timed apart
        verb(fit)
        lines.append([f"`{name}`", 1e3 * seconds, tracemalloc.get_traced_memory()[1] / 2**20])
        tracemalloc.stop()
    print(tabulate(lines, ["verb", "ms", "peak MiB"], "github", floatfmt=".0f"))
