"""The functions that fit, and the fit that they return, which has each verb as a method."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from operator import attrgetter
from typing import Any, Literal, Unpack, cast, overload

import pandas as pd
from numpy.typing import ArrayLike

from rglm.basics import accessors, predict, random, residuals, update, vcov
from rglm.design.rows import Floats, Labelled
from rglm.diagnostics import (
    check,
    collinearity,
    concurvity,
    dispersion,
    influence,
    neighbours,
    performance,
    variance,
)
from rglm.errors import GLMError
from rglm.families import Distribution, Gaussian, Link, Multinomial, NegativeBinomial
from rglm.families.beta import Beta
from rglm.families.names import FamilyArgument, as_family
from rglm.families.ordinal import Ordinal, OrdinalMethod
from rglm.families.zeros import CountDistribution, Hurdle, ZeroInflated
from rglm.formula.editing import with_nominal
from rglm.formula.partitions import as_data
from rglm.inference import (
    anova,
    bootstrap,
    hypotheses,
    intervals,
    lmtest,
    margins,
    proportional,
    ranova,
    selection,
)
from rglm.models.call import ModelCall, held, names_of_tables, smoothness_of
from rglm.models.fitted import Fitted
from rglm.models.options import Options, RowOptions, showing_options, with_defaults
from rglm.models.styles import STYLES
from rglm.net.result import restore_path
from rglm.printing.document import Part, Printable
from rglm.report import means, plots, ratios, saving, side_by_side, summary, tidy
from rglm.report.summary import fit_parts

type PlainFit = Fit[Floats]


class Fit[Shape: Labelled](Fitted[Shape], Printable):
    """A fitted model. It never changes, and prints as in R. R: classes `glm` and `lm`.

    Every verb is also a method: `summary(fit)` is `fit.summary()`. The other members are those of
    `Fitted`, and are all that the verbs use, so you can write a verb of your own.

    Examples:
        >>> fit = lm("mpg ~ wt", mtcars)
        >>> fit.rank, fit.df_residual, round(fit.r_squared, 4)
        (2, 30, 0.7528)
    """

    def _parts(self) -> Sequence[Part]:
        return fit_parts(self)

    summary = summary.summary
    coef = accessors.coef
    fixef = random.fixef
    ranef = random.ranef
    var_corr = random.var_corr
    is_singular = random.is_singular
    fitted = accessors.fitted
    nobs = accessors.nobs
    model_matrix = accessors.model_matrix
    loglik = accessors.loglik
    AIC = accessors.AIC
    BIC = accessors.BIC
    vcov_hc = vcov.vcov_hc
    vcov_cl = vcov.vcov_cl
    vcov = vcov.vcov
    simulate = residuals.simulate
    residuals = residuals.residuals
    predict = predict.predict
    update = update.update
    confint = intervals.confint
    anova = anova.anova
    lrtest = lmtest.lrtest
    waldtest = lmtest.waldtest
    nominal_test = proportional.nominal_test
    ranova = ranova.ranova
    boot_mer = bootstrap.boot_mer
    drop1 = selection.drop1
    add1 = selection.add1
    step = selection.step
    linear_hypothesis = hypotheses.linear_hypothesis
    delta_method = hypotheses.delta_method
    emmeans = means.emmeans
    emtrends = means.emtrends
    avg_predictions = margins.avg_predictions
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
    concurvity = concurvity.concurvity
    k_check = neighbours.k_check
    dispersion_test = dispersion.dispersion_test
    bptest = variance.bptest
    performance = performance.performance
    check = check.check
    glance = tidy.glance
    augment = tidy.augment
    tidy = tidy.tidy
    ratios = ratios.ratios
    plot = plots.plot
    save = saving.save

    __maketables_coef_table__ = property(side_by_side.coefficient_table)
    __maketables_depvar__ = property(attrgetter("response"))
    __maketables_fixef_string__ = property(side_by_side.absorbed_factors)
    __maketables_default_stat_keys__ = property(side_by_side.default_statistics)
    __maketables_stat__ = side_by_side.statistic


def model_call(
    formula: str,
    data: Any,
    family: FamilyArgument,
    options: Options,
    function: str | None = None,
    reml: bool = False,
    n_agq: int = 1,
) -> ModelCall:
    """A fitter's arguments. `function` is its name, if the family does not settle that."""
    distribution = as_family(family)
    return ModelCall(
        STYLES[function or distribution.style],
        formula,
        as_data(data),
        distribution,
        with_defaults(held(options)),
        names_of_tables(data, options),
        reml=reml,
        n_agq=n_agq,
    )


def data_second[F: Callable[..., Any]](fitter: F) -> F:
    """R has the family second. Python's own complaint about that would not say what to write."""

    @wraps(fitter)
    def checked(*args: Any, **options: Any) -> Any:
        second = args[1] if len(args) > 1 else None
        kind = second if isinstance(second, type) else type(second)
        if issubclass(kind, Distribution) or (kind is str and (len(args) > 2 or "data" in options)):
            family = second.__name__ + "()" if isinstance(second, type) else repr(second)
            raise GLMError(
                "Unlike in R, data comes before family. "
                f"Write {fitter.__name__}(formula, data, {family})."
            )
        return fitter(*args, **options)

    return cast(F, checked)


@overload
def glm(
    formula: str, data: Any, family: Multinomial | type[Multinomial], **options: Unpack[Options]
) -> Fit[pd.DataFrame]: ...
@overload
def glm(
    formula: str, data: Any, family: FamilyArgument = ..., **options: Unpack[Options]
) -> PlainFit: ...
@data_second
@showing_options
def glm(
    formula: str, data: Any, family: FamilyArgument = Gaussian, **options: Unpack[Options]
) -> Fit[Any]:
    """Fit a generalized linear model. R: `glm`, but `data` comes before `family`.

    Args:
        formula: An R formula, as text. As in fixest, "y ~ x | firm + industry^year" absorbs the
            factors after the bar: they are fitted, but have no rows in any table. See `fixef`.
        data: A pandas, polars or Dask frame, an Arrow table, or a dict of columns.
        family: An instance such as `Gamma(link="log")`, a class, or R's name as text.
        **options: `weights`, `offset`, `subset` and the rest: see `Options`.

    Examples:
        >>> glm("breaks ~ wool + tension", warpbreaks, Poisson()).coefficients.round(4).to_dict()
        {'(Intercept)': 3.692, 'woolB': -0.206, 'tensionM': -0.3213, 'tensionH': -0.5185}
    """
    return Fit.from_call(model_call(formula, data, family, options))


@showing_options
def lm(formula: str, data: Any, **options: Unpack[Options]) -> PlainFit:
    """Fit by least squares. Every verb then follows R's method for `lm`. R: `lm`.

    It takes the options of `glm`.

    Examples:
        >>> round(lm("mpg ~ wt", mtcars).sigma, 3)
        3.046
    """
    return Fit.from_call(model_call(formula, data, Gaussian, options, "lm"))


@showing_options
def glm_nb(
    formula: str, data: Any, link: str | Link = "log", **options: Unpack[Options]
) -> PlainFit:
    """Fit a negative binomial model, estimating theta. R: `MASS::glm.nb`.

    It takes the options of `glm`. With no overdispersion it warns, and gives the Poisson fit.

    Examples:
        >>> fit = glm_nb("Days ~ Eth + Age", quine)
        >>> round(fit.theta, 3), round(fit.se_theta, 3)
        (1.249, 0.157)
    """
    return Fit.from_call(model_call(formula, data, NegativeBinomial(link=link), options))


@showing_options
def multinom(formula: str, data: Any, **options: Unpack[Options]) -> Fit[pd.DataFrame]:
    """Fit a multinomial (softmax) model, with the first class as reference. R: `nnet::multinom`.

    It takes the options of `glm`, except an offset.

    Examples:
        >>> multinom("Sat ~ Cont", housing, weights="Freq").coefficients.shape
        (2, 2)
    """
    return Fit.from_call(model_call(formula, data, Multinomial(), options))


@showing_options
def polr(
    formula: str,
    data: Any,
    method: OrdinalMethod = "logistic",
    nominal: str | None = None,
    **options: Unpack[RowOptions],
) -> Fit[Any]:
    """Fit a cumulative link model to an ordered response. R: `MASS::polr`, `ordinal::clm`.

    The chance of a class below threshold k is F(ζₖ − x′β). `coefficients` has β, and `zeta` ζ.

    Args:
        formula: Its response is a factor, in its own order, or numbers.
        data: As for `glm`.
        method: F: "logistic", "probit", "loglog", "cloglog" or "cauchit".
        nominal: Terms that shift each threshold by its own amount, as in "~ x". They may also
            follow a bar in the formula.
        **options: Those of `glm`. Weights are frequencies.

    Examples:
        >>> polr("Sat ~ Infl + Type + Cont", housing, weights="Freq").zeta.round(4).to_dict()
        {'Low|Medium': -0.4961, 'Medium|High': 0.6907}
    """
    return _fit_parts(with_nominal(formula, nominal), data, Ordinal(method), options)


@showing_options
def hurdle(
    formula: str,
    data: Any,
    dist: CountDistribution = "poisson",
    link: str = "logit",
    **options: Unpack[RowOptions],
) -> PlainFit:
    """Fit one model to whether a count is positive, and one to its size if so. R: `pscl::hurdle`.

    Args:
        formula: "y ~ count terms | zero terms". With no bar, both parts have the terms.
        data: As for `glm`.
        dist: That of the counts, before truncation: "poisson", "negbin" or "geometric".
        link: That of the chance of a positive count.
        **options: Those of `glm`. An `offset` is the count part's.

    Examples:
        >>> fit = hurdle("visits ~ chronic | insurance", NMES1988, "negbin")
        >>> list(fit.coef().index)
        ['count_(Intercept)', 'count_chronic', 'zero_(Intercept)', 'zero_insuranceyes']
    """
    return _fit_parts(formula, data, Hurdle(dist, link), options)


@showing_options
def zeroinfl(
    formula: str,
    data: Any,
    dist: CountDistribution = "poisson",
    link: str = "logit",
    **options: Unpack[RowOptions],
) -> PlainFit:
    """Fit counts mixed with excess zeros. R: `pscl::zeroinfl`.

    The arguments are those of `hurdle`, but the zero part is for the chance of an excess zero.

    Examples:
        >>> zeroinfl("visits ~ chronic | insurance", NMES1988).rank
        4
    """
    return _fit_parts(formula, data, ZeroInflated(dist, link), options)


@showing_options
def betareg(
    formula: str,
    data: Any,
    link: str | Link = "logit",
    link_phi: Literal["identity", "log", "sqrt"] | None = None,
    **options: Unpack[RowOptions],
) -> PlainFit:
    """Fit a beta regression to proportions strictly between 0 and 1. R: `betareg::betareg`.

    Args:
        formula: "y ~ mean terms | precision terms". With no bar the precision is constant.
        data: As for `glm`.
        link: That of the mean: "logit", "probit", "cloglog", "loglog", "cauchit" or "log".
        link_phi: That of the precision. As in R it is "identity" with no bar, and otherwise "log".
        **options: Those of `glm`. An `offset` is the mean's.

    Examples:
        >>> list(betareg("I(mpg/40) ~ wt", mtcars).coef().index)
        ['(Intercept)', 'wt', '(phi)']
    """
    return _fit_parts(formula, data, Beta(link, link_phi), options)


def _fit_parts(formula: str, data: Any, family: Distribution, options: RowOptions) -> Fit[Any]:
    return Fit.from_call(model_call(formula, data, family, cast(Options, options)))


@showing_options
def lmer(formula: str, data: Any, reml: bool = True, **options: Unpack[RowOptions]) -> PlainFit:
    """Fit a linear mixed model, with Satterthwaite's tests. R: `lmerTest::lmer`.

    Args:
        formula: With random terms such as (1 | g), (x | g), (x || g) or (1 | a/b).
        data: As for `glm`.
        reml: Whether the variances maximise the restricted likelihood, or else the likelihood.
        **options: Those of `glm`. Weights are precisions.

    Examples:
        >>> fixef(lmer("Reaction ~ Days + (Days | Subject)", sleepstudy)).round(2).to_dict()
        {'(Intercept)': 251.41, 'Days': 10.47}
    """
    call = model_call(formula, data, Gaussian, cast(Options, options), "lmer", reml)
    return Fit.from_call(call)


@data_second
@showing_options
def glmer(
    formula: str,
    data: Any,
    family: FamilyArgument = Gaussian,
    n_agq: int = 1,
    **options: Unpack[RowOptions],
) -> PlainFit:
    """Fit a generalized linear mixed model by maximum likelihood. R: `lme4::glmer`, `glmmTMB`.

    Args:
        formula: With random terms, as for `lmer`.
        data: As for `glm`.
        family: One that has a likelihood. A Gaussian identity gives `lmer(..., reml=False)`.
        n_agq: 1 is Laplace's approximation. More is adaptive quadrature, for one scalar term.
        **options: Those of `glm`.

    Examples:
        >>> fit = glmer("cbind(incidence, size - incidence) ~ period + (1 | herd)", cbpp, Binomial)
        >>> round(fit.aic, 2)
        194.05
    """
    distribution = as_family(family)
    function = STYLES["glmer"].function_for(distribution)
    call = model_call(formula, data, distribution, cast(Options, options), function, n_agq=n_agq)
    return Fit.from_call(call)


@showing_options
def glmer_nb(
    formula: str,
    data: Any,
    link: str | Link = "log",
    n_agq: int = 1,
    **options: Unpack[RowOptions],
) -> PlainFit:
    """Fit a negative binomial mixed model, estimating theta. R: `lme4::glmer.nb`, `glmmTMB`.

    The arguments are those of `glmer` and `glm_nb`.

    Examples:
        >>> round(glmer_nb("y ~ trt + lbase + (1 | subject)", epil).theta, 1)
        7.2
    """
    return glmer(formula, data, NegativeBinomial(link=link), n_agq, **options)


@data_second
@showing_options
def gam(
    formula: str,
    data: Any,
    family: FamilyArgument = Gaussian,
    method: Literal["REML", "ML"] = "REML",
    select: bool = False,
    knots: Mapping[str, ArrayLike] | None = None,
    **options: Unpack[RowOptions],
) -> PlainFit:
    """Fit a generalized additive model, choosing how smooth each term is. R: `mgcv::gam`.

    Args:
        formula: With smooths such as s(x), s(x, z), s(x, k = 20, bs = "cr", by = f), te(x, z) or
            ti(x, z). The bases are "tp", "cr", "cc", "ps" and "re"; (1 | g) is the last.
        data: As for `glm`.
        family: As for `glm`. `NegativeBinomial()` estimates theta, as mgcv's `nb()` does.
        method: What chooses the smoothness. Unlike in mgcv, the default is "REML".
        select: Whether a smooth may shrink to nothing, not only to a line.
        knots: By variable: all k of a "cr" or "cc" basis, or the two ends of a "cc" or "ps" one.
        **options: Those of `glm`.

    Examples:
        >>> summary(gam("mpg ~ s(wt)", mtcars)).smooths["edf"].round(2).to_dict()
        {'s(wt)': 2.4}
    """
    call = model_call(formula, data, family, cast(Options, options), "gam")
    given = {} if knots is None else copy.deepcopy(knots)
    return Fit.from_call(replace(call, smoothness=smoothness_of(method, select), knots=given))


def load(path: str | os.PathLike[str]) -> Fit[Any]:
    """Read a fit that `save` wrote. It predicts and prints as before. R: `readRDS`.

    No code in the file runs, and nothing is looked up among your variables. A verb that needs the
    training rows says so.

    Examples:
        >>> path = getfixture("tmp_path") / "fit.json"
        >>> lm("mpg ~ wt", mtcars).save(path)
        >>> load(path).predict({"wt": [3]}).round(2).tolist()
        [21.25]
    """
    return saving.read(path, Fit, {"path": restore_path})
