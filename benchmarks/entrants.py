"""Python entrants. Each takes a workload and its frame and returns the job to time.

A job goes from a data frame to estimates and standard errors, and returns those of x0
(for a multinomial model, of x0 in class b against class a). None: cannot fit this model.
"""

from collections.abc import Callable

import pandas as pd
from workloads import Workload

Job = Callable[[], tuple[float, float]]


def rglm(w: Workload, df: pd.DataFrame) -> Job | None:
    import rglm as r

    formula = w.formula + " + offset(log_exposure)" * w.exposure
    options = {"weights": "w"} if w.weighted else {"subset": "w > 1"} if w.subset else {}
    options |= {"method": "firth"} if w.firth else {}
    data = _stored(w, df)
    family = {
        "binomial": r.Binomial(w.link),
        "gamma": r.Gamma("log"),
        "inverse.gaussian": r.InverseGaussian("log"),
        "tweedie": r.Tweedie(1.5),
        "negbin": r.NegativeBinomial,
    }.get(w.family, w.family)

    def job():
        table = r.glm(formula, data, family, **options).tidy()
        return table["estimate"].iloc[1], table["std_error"].iloc[1]

    return job


def _stored(w: Workload, df: pd.DataFrame):
    if w.storage == "polars":
        import polars

        return polars.from_pandas(df)
    if w.storage == "arrow":
        import pyarrow

        return pyarrow.table(df)
    return df


def _used(w: Workload, df: pd.DataFrame) -> pd.DataFrame:
    """For a peer that cannot itself leave out rows."""
    return df.dropna() if w.missing else df[df.w > 1] if w.subset else df


def statsmodels(w: Workload, df: pd.DataFrame) -> Job | None:
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    if sum(w.levels) > 500 or w.firth:
        return None  # the dense model matrix and its copies exceed 24 GiB
    if w.family == "multinomial":
        df = df.assign(y=df.y.cat.codes)
    f = sm.families
    family = {
        "gaussian": f.Gaussian(),
        "poisson": f.Poisson(),
        "binomial": f.Binomial(
            {"probit": f.links.Probit(), "cloglog": f.links.CLogLog()}.get(w.link)
        ),
        "tweedie": f.Tweedie(var_power=1.5),
        "inverse.gaussian": f.InverseGaussian(f.links.Log()),
        "gamma": f.Gamma(f.links.Log()),
    }.get(w.family)

    def job():
        if w.family == "multinomial":
            fit = smf.mnlogit(w.formula, df).fit(disp=0)
            return fit.params.loc["x0"].iloc[0], fit.bse.loc["x0"].iloc[0]
        if w.family == "negbin":
            fit = smf.negativebinomial(w.formula, df).fit(method="newton", disp=0)
        else:
            rows, weights = _used(w, df), df.w if w.weighted else None
            fit = smf.glm(
                w.formula,
                rows,
                family=family,
                offset=rows.get("log_exposure"),
                var_weights=weights,
            ).fit()
        return fit.params["x0"], fit.bse["x0"]

    return job


def glum(w: Workload, df: pd.DataFrame) -> Job | None:
    from glum import GeneralizedLinearRegressor

    if w.family in ("negbin", "multinomial") or w.firth or w.link == "probit":
        return None
    family = {"tweedie": "tweedie (1.5)"}.get(w.family, w.family)
    link = "log" if w.family == "inverse.gaussian" else w.link or "auto"
    formula = w.formula.removeprefix("y ~ ") if w.extra else None
    predictors = df[w.numeric_names + w.factor_names]

    def job():
        rows = _used(w, df)
        x = predictors if rows is df else rows[predictors.columns]
        x = x.astype(dict.fromkeys(w.factor_names, "category")) if w.storage == "text" else x
        given = {
            "offset": rows.get("log_exposure"),
            "sample_weight": rows.w if w.weighted else None,
        }
        model = GeneralizedLinearRegressor(
            family=family,
            link=link,
            formula=formula,
            alpha=0,
            drop_first=True,
            robust=False,
            expected_information=True,
        ).fit(x, rows.y, **given)
        dispersion = 1.0 if w.family in ("binomial", "poisson") else None
        return model.coef_[0], model.std_errors(x, rows.y, dispersion=dispersion, **given)[1]

    return job


def rustystats(w: Workload, df: pd.DataFrame) -> Job | None:
    import polars as pl
    import rustystats as rs

    if (
        sum(w.levels) > 500
        or w.firth
        or w.link
        or "**" in w.extra
        or w.family == "inverse.gaussian"
    ):
        return None
    table = pl.from_pandas(df)
    terms = {x: {"type": "linear"} for x in w.numeric_names}
    terms |= {f: {"type": "categorical"} for f in w.factor_names}
    terms |= {"x1": {"type": "bs", "df": 7}} if "bs(" in w.extra else {}
    crossed = [{name: terms[name] for name in w.extra.split(":")}] if ":" in w.extra else None

    def job():
        if w.family == "multinomial":
            fit = rs.multinomial_dict("y", terms=terms, data=table, reference="a").fit()
            row = fit.coef_table().filter((pl.col("class") == "b") & (pl.col("feature") == "x0"))
            return row["estimate"][0], row["std_error"][0]
        rows = (
            table.drop_nulls()
            if w.missing
            else table.filter(pl.col("w") > 1)
            if w.subset
            else table
        )
        fit = rs.glm_dict(
            "y",
            terms,
            rows,
            interactions=crossed,
            weights="w" if w.weighted else None,
            family=w.family.replace("negbin", "negbinomial"),
            theta="estimate" if w.family == "negbin" else None,
            offset="log_exposure" if w.exposure else None,
        ).fit()
        at = list(fit.feature_names).index("x0")
        return fit.params[at], fit.bse()[at]

    return job


def pyfixest(w: Workload, df: pd.DataFrame) -> Job | None:
    """Absorbs the factors, so it reports no coefficients for them: a smaller job."""
    import pyfixest as pf

    varied = w.extra or w.link or w.weighted or w.subset or w.firth
    if varied or w.family not in ("gaussian", "binomial", "poisson"):
        return None
    formula = w.absorbed_formula
    common = {"data": df, "vcov": "iid", "copy_data": False, "store_data": False}

    def job():
        if w.family == "gaussian":
            fit = pf.feols(formula, **common)
        elif w.family == "poisson":
            fit = pf.fepois(formula, offset="log_exposure" if w.exposure else None, **common)
        else:
            fit = pf.feglm(formula, family="logit", **common)
        return fit.coef()["x0"], fit.se()["x0"]

    return job


ENTRANTS = {f.__name__: f for f in (rglm, statsmodels, glum, rustystats, pyfixest)}
