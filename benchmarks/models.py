"""Workloads and Python entrants for the models beyond `glm`, as in workloads.py and entrants.py.

A path of penalties has no standard errors. Its job returns x0's last coefficient, and in place of
an error 1/√n, which is about the size of one.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from entrants import Job, pyfixest
from scipy.special import expit
from workloads import Workload

LAMBDAS = np.geomspace(0.1, 0.0005, 40)


@dataclass(frozen=True)
class ModelWorkload(Workload):
    """A workload for the fitter `kind`, where "absorbed" is `glm` with factors after a bar."""

    kind: str = ""
    groups: tuple[int, ...] = ()  # the levels of each random or absorbed factor
    slope: bool = False  # whether x0's effect varies over the first of those
    smooths: int = 0

    @property
    def group_names(self) -> list[str]:
        return [f"g{j}" for j in range(len(self.groups))]

    @property
    def formula(self) -> str:
        terms = [super().formula, *(f"s(z{j})" for j in range(self.smooths))]
        if self.kind == "absorbed":
            return f"{terms[0]} | {' + '.join(self.group_names)}"
        terms += [f"({'x0' if self.slope and g == 'g0' else 1} | {g})" for g in self.group_names]
        return " + ".join(terms) + " | x1" * (self.kind in ("zeroinfl", "betareg"))

    @property
    def absorbed_formula(self) -> str:
        return self.formula

    def frame(self) -> pd.DataFrame:
        rng, n = np.random.default_rng(self.seed), self.rows
        columns, eta = self._predictors(rng)
        d, eta = pd.DataFrame(columns), eta[:, 0]
        for name in self.numeric_names:  # several peers fail on columns of uneven scale
            d[name] = (d[name] - d[name].mean()) / d[name].std()
        for name, k in zip(self.group_names, self.groups):
            codes = rng.permutation(np.append(np.arange(k), rng.integers(k, size=n - k)))
            d[name] = pd.Categorical.from_codes(codes, [f"l{i:06d}" for i in range(k)])
            eta += rng.normal(0, 0.5, k)[codes]
            if self.slope and name == "g0":
                eta += rng.normal(0, 0.3, k)[codes] * d.x0.to_numpy()
        for j in range(self.smooths):
            d[f"z{j}"] = z = rng.random(n)
            eta += rng.uniform(0.2, 0.7) * np.sin(rng.uniform(2, 10) * z)
        return d.assign(y=self._outcome(rng, eta, d.x1.to_numpy()))

    def _outcome(self, rng: np.random.Generator, eta: np.ndarray, x1: np.ndarray):
        if self.kind == "polr":
            latent = rng.logistic(eta)
            cuts = np.quantile(latent, np.arange(1, self.classes) / self.classes)
            return pd.Categorical(np.digitize(latent, cuts).astype(str), ordered=True)
        if self.kind == "betareg":
            mean, precision = expit(eta / 2), np.exp(3 + 0.3 * x1)
            return rng.beta(mean * precision, (1 - mean) * precision).clip(1e-6, 1 - 1e-6)
        if self.kind == "zeroinfl":
            return self._response(rng, eta[:, None] + 1) * (rng.logistic(0.6 * x1 - 0.8) < 0)
        return self._response(rng, eta[:, None])


def rglm(w: ModelWorkload, df: pd.DataFrame) -> Job:
    import rglm as r

    if w.kind == "glmnet":

        def path():
            fit = r.glmnet(w.formula, df, w.family, lambda_=LAMBDAS)
            return r.coef(fit, s=LAMBDAS[-1])["x0"], w.rows**-0.5

        return path
    fitter = getattr(r, w.kind.replace("absorbed", "glm"))
    family = [] if w.kind in ("polr", "betareg", "lmer") else [w.family]

    def job():
        table = fitter(w.formula, df, *family).tidy().set_index("term")
        row = table.loc["count_x0" if "count_x0" in table.index else "x0"]
        return row["estimate"], row["std_error"]

    return job


def _matrix(w: ModelWorkload, df: pd.DataFrame) -> np.ndarray:
    """With x0 first, and the intercept last."""
    x = pd.get_dummies(df[w.numeric_names + w.factor_names], drop_first=True, dtype=float)
    return np.column_stack([x, np.ones(len(x))])


def statsmodels(w: ModelWorkload, df: pd.DataFrame) -> Job:
    import statsmodels.api as sm
    from statsmodels.miscmodels.ordinal_model import OrderedModel
    from statsmodels.othermod.betareg import BetaModel

    counts = sm.ZeroInflatedPoisson if w.family == "poisson" else sm.ZeroInflatedNegativeBinomialP

    def job():
        x, z = _matrix(w, df), np.column_stack([np.ones(w.rows), df.x1])
        if w.kind == "polr":
            model = OrderedModel(df.y.cat.codes.to_numpy(), x[:, :-1], distr="logit")
        elif w.kind == "betareg":
            model = BetaModel(df.y.to_numpy(), x, exog_precision=z)
        else:
            model = counts(df.y.to_numpy(), x, exog_infl=z)
        fit = model.fit(method="bfgs", maxiter=500, disp=0)
        at = z.shape[1] if w.kind == "zeroinfl" else 0  # its zero part comes first
        return fit.params[at], fit.bse[at]

    return job


def glmm(w: ModelWorkload, df: pd.DataFrame) -> Job:
    import glmm

    def job():
        fit = glmm.fit(df, w.formula, w.family)
        at = list(fit.names).index("x0")
        return fit.beta[at], fit.se[at]

    return job


def gpboost(w: ModelWorkload, df: pd.DataFrame) -> Job | None:
    from gpboost import GPModel

    if w.slope:  # it cannot correlate a slope with the intercept
        return None

    def job():
        model = GPModel(
            group_data=np.column_stack([df[name].cat.codes for name in w.group_names]),
            likelihood={"binomial": "bernoulli_logit"}.get(w.family, w.family),
            matrix_inversion_method="cholesky",
        )
        model.fit(y=df.y.to_numpy(), X=_matrix(w, df))
        return model.get_coef(std_err=True).iloc[:, 0]

    return job


def glum(w: ModelWorkload, df: pd.DataFrame) -> Job:
    from glum import GeneralizedLinearRegressor

    def job():
        model = GeneralizedLinearRegressor(
            family=w.family,
            alpha=list(LAMBDAS),
            alpha_search=True,
            l1_ratio=1,
            drop_first=True,
            scale_predictors=True,
        ).fit(df[w.numeric_names + w.factor_names], df.y)
        return model.coef_path_[-1][0], w.rows**-0.5

    return job


MODEL_ENTRANTS = {f.__name__: f for f in (rglm, statsmodels, glmm, gpboost, glum, pyfixest)}
