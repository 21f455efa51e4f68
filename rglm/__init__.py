"""Generalized linear models with R's formulas, numbers and printed tables."""

from rglm import datasets
from rglm.basics.accessors import AIC, BIC, coef, deviance, fitted, loglik, model_matrix, nobs
from rglm.basics.predict import predict
from rglm.basics.random import fixef, is_singular, ranef, var_corr
from rglm.basics.residuals import residuals, simulate
from rglm.basics.update import update
from rglm.basics.vcov import vcov, vcov_cl, vcov_hc
from rglm.diagnostics.check import check
from rglm.diagnostics.collinearity import vif
from rglm.diagnostics.concurvity import concurvity
from rglm.diagnostics.dispersion import dispersion_test
from rglm.diagnostics.influence import (
    cooks_distance,
    dfbeta,
    dfbetas,
    dffits,
    hatvalues,
    rstandard,
    rstudent,
)
from rglm.diagnostics.neighbours import k_check
from rglm.diagnostics.performance import performance
from rglm.diagnostics.variance import bptest
from rglm.errors import ConvergenceWarning, GLMError, GLMWarning, SeparationWarning, SingularWarning
from rglm.families import (
    Binomial,
    Distribution,
    Family,
    FormulaPart,
    Gamma,
    Gaussian,
    InverseGaussian,
    Link,
    Multinomial,
    NegativeBinomial,
    Poisson,
    Quasi,
    QuasiBinomial,
    QuasiPoisson,
    Tweedie,
)
from rglm.fit import (
    Fit,
    betareg,
    gam,
    glm,
    glm_nb,
    glmer,
    glmer_nb,
    hurdle,
    lm,
    lmer,
    load,
    multinom,
    polr,
    zeroinfl,
)
from rglm.inference.anova import anova
from rglm.inference.bootstrap import boot_mer
from rglm.inference.hypotheses import delta_method, linear_hypothesis
from rglm.inference.intervals import confint
from rglm.inference.lmtest import lrtest, waldtest
from rglm.inference.margins import avg_comparisons, avg_predictions, avg_slopes
from rglm.inference.proportional import nominal_test
from rglm.inference.ranova import ranova
from rglm.inference.selection import add1, drop1, step
from rglm.models.fitted import Fitted
from rglm.models.options import Options
from rglm.net.result import PenalisedPath, also_of_paths
from rglm.penalised import cv_glmnet, glmnet
from rglm.printing.table import Table
from rglm.report.means import MarginalMeans, contrast, emmeans, emtrends, pairs, regrid
from rglm.report.plots import plot
from rglm.report.ratios import ratios
from rglm.report.saving import save
from rglm.report.summary import summary
from rglm.report.tidy import augment, glance, tidy

__version__ = "0.2.0"

__all__ = [
    "AIC",
    "BIC",
    "Binomial",
    "ConvergenceWarning",
    "Distribution",
    "Family",
    "Fit",
    "Fitted",
    "FormulaPart",
    "GLMError",
    "GLMWarning",
    "Gamma",
    "Gaussian",
    "InverseGaussian",
    "Link",
    "MarginalMeans",
    "Multinomial",
    "NegativeBinomial",
    "Options",
    "PenalisedPath",
    "Poisson",
    "Quasi",
    "QuasiBinomial",
    "QuasiPoisson",
    "SeparationWarning",
    "SingularWarning",
    "Table",
    "Tweedie",
    "add1",
    "anova",
    "augment",
    "avg_comparisons",
    "avg_predictions",
    "avg_slopes",
    "betareg",
    "boot_mer",
    "bptest",
    "check",
    "coef",
    "concurvity",
    "confint",
    "contrast",
    "cooks_distance",
    "cv_glmnet",
    "datasets",
    "delta_method",
    "deviance",
    "dfbeta",
    "dfbetas",
    "dffits",
    "dispersion_test",
    "drop1",
    "emmeans",
    "emtrends",
    "fitted",
    "fixef",
    "gam",
    "glance",
    "glm",
    "glm_nb",
    "glmer",
    "glmer_nb",
    "glmnet",
    "hatvalues",
    "hurdle",
    "is_singular",
    "k_check",
    "linear_hypothesis",
    "lm",
    "lmer",
    "load",
    "loglik",
    "lrtest",
    "model_matrix",
    "multinom",
    "nobs",
    "nominal_test",
    "pairs",
    "performance",
    "plot",
    "polr",
    "predict",
    "ranef",
    "ranova",
    "ratios",
    "regrid",
    "residuals",
    "rstandard",
    "rstudent",
    "save",
    "simulate",
    "step",
    "summary",
    "tidy",
    "update",
    "var_corr",
    "vcov",
    "vcov_cl",
    "vcov_hc",
    "vif",
    "waldtest",
    "zeroinfl",
]

# A verb hands a penalised path to the path's own version, or says why there is none.
_VERBS = {*vars(Fit), "deviance", "contrast", "pairs", "regrid"}.intersection(__all__)
globals().update({name: also_of_paths(globals()[name]) for name in _VERBS})
