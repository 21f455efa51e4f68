"""The functions that fit, and the fit that they return, which has each verb as a method."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec

from rglm.diagnostics import check, collinearity, dispersion, influence
from rglm.engine.stopping import Control
from rglm.errors import GLMError
from rglm.families import Distribution, Gaussian, Multinomial, NegativeBinomial
from rglm.inference import anova, emmeans, hypotheses, intervals, margins, selection
from rglm.models import accessors, covariance, predict, residuals, update
from rglm.models.update import new_call
from rglm.printing.document import Part, Printable
from rglm.report import plots, ratios, saving, summary, tidy
from rglm.report.side_by_side import SideBySide
from rglm.report.summary import fit_parts

P = ParamSpec("P")


class Fit(SideBySide, Printable):
    """A fitted model. It never changes, and prints as in R. R: classes `glm` and `lm`.

    Every verb is also a method: `summary(fit)` is `fit.summary()`.

    Examples:
        >>> fit = lm("mpg ~ wt", mtcars)
        >>> fit.rank, fit.df_residual, round(fit.r_squared, 4)
        (2, 30, 0.7528)
    """

    def _parts(self) -> Sequence[Part]:
        return fit_parts(self)

    summary = summary.summary
    coef = accessors.coef
    fitted = accessors.fitted
    nobs = accessors.nobs
    model_matrix = accessors.model_matrix
    loglik = accessors.loglik
    AIC = accessors.AIC
    BIC = accessors.BIC
    vcov = covariance.vcov
    vcov_hc = covariance.vcov_hc
    vcov_cl = covariance.vcov_cl
    simulate = residuals.simulate
    residuals = residuals.residuals
    predict = predict.predict
    update = update.update
    confint = intervals.confint
    anova = anova.anova
    drop1 = selection.drop1
    add1 = selection.add1
    step = selection.step
    linear_hypothesis = hypotheses.linear_hypothesis
    delta_method = hypotheses.delta_method
    emmeans = emmeans.emmeans
    avg_slopes = margins.avg_slopes
    avg_comparisons = margins.avg_comparisons
    hatvalues = influence.hatvalues
    cooks_distance = influence.cooks_distance
    rstandard = influence.rstandard
    rstudent = influence.rstudent
    dffits = influence.dffits
    dfbeta = influence.dfbeta
    dfbetas = influence.dfbetas
    vif = collinearity.vif
    dispersion_test = dispersion.dispersion_test
    check = check.check
    glance = tidy.glance
    augment = tidy.augment
    tidy = tidy.tidy
    ratios = ratios.ratios
    plot = plots.plot
    save = saving.save


def _data_second(fitter: Callable[P, Fit]) -> Callable[P, Fit]:
    """R has the family second. Python's own complaint about that would not say what to write."""

    @wraps(fitter)
    def checked(*args: P.args, **options: P.kwargs) -> Fit:
        second = args[1] if len(args) > 1 else None
        kind = second if isinstance(second, type) else type(second)
        if issubclass(kind, Distribution) or (kind is str and (len(args) > 2 or "data" in options)):
            family = second.__name__ + "()" if isinstance(second, type) else repr(second)
            raise GLMError(
                f"Unlike in R, data comes before family. Write glm(formula, data, {family})."
            )
        return fitter(*args, **options)

    return checked


@_data_second
def glm(
    formula: str,
    data: Any,
    family: Distribution | type[Distribution] | str = Gaussian,
    *,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    start: Any = None,
    method: str = "ml",
    epsilon: float = Control.epsilon,
    maxit: int = Control.maxit,
    trace: bool = False,
) -> Fit:
    """Fit a generalized linear model. R: `glm`, but `data` comes before `family`.

    Args:
        formula: An R formula, as text.
        data: A pandas, polars or Dask frame, an Arrow table, or a dict of columns.
        family: An instance such as `Gamma(link="log")`, a class, or R's name as text.
        weights: Prior weights: an array, or text evaluated in `data`.
        offset: A known part of the linear predictor, given in the same way.
        subset: The rows to use: a condition as text, a boolean array, or positions from 0.
        na_action: "omit", "exclude" (per-row results are padded with NaN) or "fail".
        contrasts: For factors by name: "contr.treatment", "contr.sum", "contr.helmert",
            "contr.poly", "contr.SAS", or a matrix.
        start: Starting coefficients. They are seldom needed.
        method: "ml", or "firth" for Firth's bias-reduced logit or Poisson fit.
        epsilon: The tolerance for the relative change in deviance.
        maxit: The most iterations.
        trace: Whether to print the deviance at each iteration.

    Examples:
        >>> glm("breaks ~ wool + tension", warpbreaks, Poisson()).coefficients.round(4).to_dict()
        {'(Intercept)': 3.692, 'woolB': -0.206, 'tensionM': -0.3213, 'tensionH': -0.5185}
    """
    arguments = dict(locals())
    return Fit._fit(new_call(arguments.pop("formula"), arguments))


def lm(formula: str, data: Any, **options: Any) -> Fit:
    """Fit by least squares. Every verb then follows R's method for `lm`. R: `lm`.

    It takes the options of `glm`.

    Examples:
        >>> round(lm("mpg ~ wt", mtcars).sigma, 3)
        3.046
    """
    return Fit._fit(
        new_call(formula, dict(data=data, family=Gaussian, **options), least_squares=True)
    )


def glm_nb(formula: str, data: Any, link: Any = "log", **options: Any) -> Fit:
    """Fit a negative binomial model, estimating theta. R: `MASS::glm.nb`.

    It takes the options of `glm`. With no overdispersion it warns, and gives the Poisson fit.

    Examples:
        >>> fit = glm_nb("Days ~ Eth + Age", quine)
        >>> round(fit.theta, 3), round(fit.se_theta, 3)
        (1.249, 0.157)
    """
    return glm(formula, data, NegativeBinomial(link=link), **options)


def multinom(formula: str, data: Any, **options: Any) -> Fit:
    """Fit a multinomial (softmax) model, with the first class as reference. R: `nnet::multinom`.

    It takes the options of `glm`, except an offset.

    Examples:
        >>> multinom("Sat ~ Cont", housing, weights="Freq").coefficients.shape
        (2, 2)
    """
    return glm(formula, data, Multinomial(), **options)


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that `save` wrote. It predicts and prints as before. R: `readRDS`.

    No code in the file runs, and nothing is looked up among your variables. A verb that needs the
    training rows says so.

    Examples:
        >>> path = getfixture("tmp_path") / "fit.json"
        >>> lm("mpg ~ wt", mtcars).save(path)
        >>> load(path).predict({"wt": [3]}).round(2).tolist()
        [21.25]
    """
    return saving.read(path, Fit)
