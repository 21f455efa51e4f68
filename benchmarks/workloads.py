"""Seeded modelling jobs, each a data frame and a formula, for racing GLM packages."""

from dataclasses import dataclass, field
from string import ascii_lowercase

import numpy as np
import pandas as pd
from scipy.special import expit, softmax


@dataclass(frozen=True)
class Workload:
    """A model of main effects, which every peer can express, and how a shape varies it."""

    family: (
        str  # gaussian, binomial, poisson, gamma, negbin, multinomial, tweedie, inverse.gaussian
    )
    rows: int
    numerics: int
    levels: tuple[int, ...] = field(default=())  # one entry per factor
    exposure: bool = False
    seed: int = 0
    extra: str = ""  # more terms, in syntax that R and formulaic share
    link: str | None = None
    storage: str = "categorical"  # or text, polars, arrow
    missing: float = 0.0  # the share of rows that lack x1
    weighted: bool = False
    subset: bool = False  # only the rows where w > 1
    firth: bool = False
    classes: int = 5
    rarity: float = 1.0  # events, or their odds, are so many times rarer
    skew: float = 0.5  # the share of a factor's k-th level falls as this power of k

    @property
    def numeric_names(self) -> list[str]:
        return [f"x{j}" for j in range(self.numerics)]

    @property
    def factor_names(self) -> list[str]:
        return [f"f{j}" for j in range(len(self.levels))]

    @property
    def formula(self) -> str:
        terms = [*self.numeric_names, *self.factor_names, self.extra]
        return "y ~ " + " + ".join(
            x for x in terms if x and not (x == "x1" and "bs(" in self.extra)
        )

    @property
    def absorbed_formula(self) -> str:
        """The same model as fixest is given it, with the factors after a bar."""
        terms = self.formula.removeprefix("y ~ ").split(" + ")
        absorbed = ["f0^f1"] if "f0:f1" in terms else self.factor_names[:2]
        absorbed += self.factor_names[2:]
        written = " + ".join(term for term in terms if not term.startswith("f"))
        return f"y ~ {written}" + f" | {' + '.join(absorbed)}" * bool(absorbed)

    def frame(self) -> pd.DataFrame:
        rng = np.random.default_rng(self.seed)
        n, (columns, eta) = self.rows, self._predictors(rng)
        frame = pd.DataFrame({"y": self._response(rng, eta), **columns})
        if "**3" in self.extra:  # calendar years, whose powers are nearly collinear
            frame["x1"] = rng.integers(1990, 2025, n).astype(float)
        if self.missing:
            frame.loc[rng.random(n) < self.missing, "x1"] = np.nan
        if self.weighted or self.subset:
            frame["w"] = rng.integers(1, 4, n).astype(float)
        return (
            frame.astype(dict.fromkeys(self.factor_names, str)) if self.storage == "text" else frame
        )

    def _predictors(self, rng: np.random.Generator) -> tuple[dict, np.ndarray]:
        """The columns, and the linear predictors that they give."""
        n, outputs = self.rows, self.classes - 1 if self.family == "multinomial" else 1
        size = 0.8 / np.sqrt(self.numerics + len(self.levels))
        columns, eta = {}, np.zeros((n, outputs))
        common = rng.normal(size=n)
        for name in self.numeric_names:
            z = 0.5 * common + rng.normal(size=n)
            columns[name] = rng.uniform(-20, 60) + rng.uniform(0.5, 15) * z
            eta += np.outer(z, rng.normal(0, size, outputs))
        for name, k in zip(self.factor_names, self.levels):
            share = 1 / np.arange(2, k + 2) ** self.skew
            codes = rng.choice(k, n, p=share / share.sum())
            columns[name] = pd.Categorical.from_codes(codes, [f"l{i:04d}" for i in range(k)])
            eta += rng.normal(0, size, (k, outputs))[codes]
        if self.exposure:
            columns["log_exposure"] = np.log(rng.uniform(0.05, 1, n))
            eta += columns["log_exposure"][:, None] - 1.5
        return columns, eta

    def _response(self, rng: np.random.Generator, eta: np.ndarray) -> np.ndarray | pd.Categorical:
        if self.family == "multinomial":
            shares = softmax(np.column_stack([np.zeros(len(eta)), eta]), axis=1)
            codes = (shares.cumsum(axis=1)[:, :-1] < rng.random((len(eta), 1))).sum(axis=1)
            return pd.Categorical.from_codes(codes, list(ascii_lowercase[: self.classes]))
        eta = eta[:, 0] - np.log(self.rarity)
        draws = {
            "gaussian": lambda: rng.normal(eta),
            "binomial": lambda: rng.binomial(1, expit(eta - 0.7)),
            "poisson": lambda: rng.poisson(np.exp(eta)),
            "gamma": lambda: rng.gamma(2, np.exp(eta + 6) / 2),
            "tweedie": lambda: rng.gamma(rng.poisson(np.exp(eta / 2)), np.exp(eta / 2)),
            "inverse.gaussian": lambda: rng.wald(np.exp(eta / 2), 4),
            "negbin": lambda: rng.poisson(rng.gamma(1.5, np.exp(eta + 0.5) / 1.5)),
        }
        return draws[self.family]().astype(float)


WORKLOADS = {
    "tiny": Workload("poisson", 200, 2, (4,)),
    "study": Workload("binomial", 10_000, 8, (3, 5, 12)),
    "linear": Workload("gaussian", 1_000_000, 20, (6,)),
    "logistic": Workload("binomial", 1_000_000, 50),
    "frequency": Workload("poisson", 1_000_000, 3, (2, 6, 6, 7, 11, 14, 22), exposure=True),
    "severity": Workload("gamma", 300_000, 5, (4, 9, 30)),
    "clinics": Workload("poisson", 1_000_000, 4, (3, 1000)),
    "negbin": Workload("negbin", 300_000, 8, (5, 12)),
    "multinomial": Workload("multinomial", 100_000, 12, (6,)),
}
