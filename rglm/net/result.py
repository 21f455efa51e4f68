"""The path that users hold, and the one place where each verb is handed to it or refused."""

import inspect
import textwrap
from collections.abc import Callable, Sequence
from functools import partial, wraps
from itertools import chain
from typing import Any, NoReturn, cast

import pandas as pd

from rglm.errors import GLMError, suggestion
from rglm.models.fitted import Fitted
from rglm.net import plots, saving, verbs
from rglm.net.fitted import FittedPath
from rglm.net.settings import NO_ERRORS
from rglm.printing.console import WIDTH
from rglm.printing.document import Part, Printable
from rglm.printing.grids import anova_grid
from rglm.printing.numbers import signif

DIGITS = 4
FOR_ERRORS = ("se_fit", "interval", "level", "vcov", "conf_int", "conf_level", "conf_method")
REASONS = {  # why a verb is refused, and the verbs
    f"{NO_ERRORS} See print(fit), coef(fit, s=...) and performance().": (
        "summary confint vcov vcov_hc vcov_cl linear_hypothesis delta_method waldtest emmeans "
        "emtrends contrast pairs regrid avg_predictions avg_slopes avg_comparisons ratios vif"
    ),
    "it does not maximise the likelihood, so the usual tests and criteria do not hold. Compare "
    "models by cv_glmnet() or performance().": (
        "anova lrtest drop1 add1 step loglik AIC BIC aic criterion df_residual"
    ),
    "it has no random effects, smooths, thresholds or absorbed factors. See coef(fit, s=...).": (
        "fixef ranef var_corr is_singular ranova boot_mer concurvity k_check nominal_test"
    ),
    "it rests on the leverages or the dispersion of a fit that has no penalty. See residuals(), "
    "performance() and plot().": (
        "hatvalues cooks_distance rstandard rstudent dffits dfbeta dfbetas check simulate "
        "dispersion_test bptest dispersion sigma"
    ),
}
REFUSED = {verb: reason for reason, names in REASONS.items() for verb in names.split()}
OTHERWISE = "it belongs to one fit that has no penalty."


def _checked[F: Callable[..., Any]](verb: F) -> F:
    """The verb, refusing an argument that only the plain fit's version has."""
    known = list(inspect.signature(verb).parameters)

    @wraps(verb)
    def checked(*args: Any, **options: Any) -> Any:
        for name in options:
            if name not in known:
                hint = f": {NO_ERRORS}" if name in FOR_ERRORS else f".{suggestion(name, known)}"
                raise GLMError(f"For a penalised path, {verb.__name__} has no {name}{hint}")
        return verb(*args, **options)

    return cast(F, checked)


class PenalisedPath(FittedPath, Printable):
    """Penalised fits along a path of λ. It prints as in R. R: classes `glmnet` and `cv.glmnet`.

    It has `lambdas`, `df`, `dev_ratio`, `deviance` and `null_deviance`; and after `cv_glmnet`
    also `lambda_min`, `lambda_1se`, `cvm`, `cvsd`, `nzero` and `glmnet_fit`. Its methods are the
    verbs that need no standard error. Their `s` is a λ, several, "lambda_min" or "lambda_1se". By
    default it is the whole path, or after `cv_glmnet` "lambda_1se".

    Examples:
        >>> glmnet("mpg ~ wt + hp + qsec", mtcars, nlambda=3)
        <BLANKLINE>
        Call:  glmnet(...)
        <BLANKLINE>
          Df  %Dev Lambda
        1  0  0.00 5.1470
        2  3 83.46 0.0515
        3  3 83.48 0.0005
    """

    coef = _checked(verbs.coef)
    predict = _checked(verbs.predict)
    fitted = _checked(verbs.fitted)
    residuals = _checked(verbs.residuals)
    nobs = verbs.nobs
    model_matrix = verbs.model_matrix
    tidy = _checked(verbs.tidy)
    glance = verbs.glance
    augment = _checked(verbs.augment)
    performance = _checked(verbs.performance)
    update = verbs.update
    plot = plots.plot
    save = saving.save

    coefficients = property(verbs.coef, doc="`coef` at the default `s`.")
    fitted_values = property(verbs.fitted, doc="`fitted` at the default `s`.")
    linear_predictors = property(verbs.predict, doc="`predict` at the default `s`.")

    def __getattr__(self, name: str) -> Any:
        """What only a plain fit has is refused with a reason."""
        if name in REFUSED and not hasattr(Fitted, name):
            return partial(_refuse, name)
        is_member = hasattr(Fitted, name) or name in Fitted.__dataclass_fields__
        if is_member and not name.startswith("_"):
            _refuse(name)
        raise AttributeError(f"A penalised path has no attribute {name!r}.")

    def _parts(self) -> Sequence[Part]:
        notes = ["\n" + textwrap.fill(message, WIDTH) for message, _ in self.problems]
        call = f"\nCall:  {self.call} \n"
        if not self.curve:
            table = {
                "Df": self.df,
                "%Dev": (100 * self.dev_ratio).round(2),
                "Lambda": [signif(x, DIGITS) for x in self.lambdas],
            }
            steps = range(1, len(self.lambdas) + 1)
            return [call, anova_grid(pd.DataFrame(table, steps)), *notes]
        rows = [
            (self.lambdas[i], i + 1, self.cvm[i], self.cvsd[i], self.nzero[i])
            for i in (self.curve.best, self.curve.simplest)
        ]
        chosen = pd.DataFrame(rows, ["min", "1se"], ["Lambda", "Index", "Measure", "SE", "Nonzero"])
        return [call, f"Measure: {self.curve.name} \n", anova_grid(chosen, DIGITS), *notes]


def _refuse(name: str, *_: Any, **__: Any) -> NoReturn:
    raise GLMError(f"{name} is not available for a penalised path: {REFUSED.get(name, OTHERWISE)}")


def also_of_paths[F: Callable[..., Any]](verb: F) -> F:
    """The verb, handing a path to its method of the same name, or refusing if it has none."""
    name = verb.__name__

    @wraps(verb)
    def dispatched(*args: Any, **options: Any) -> Any:
        if not any(isinstance(x, PenalisedPath) for x in chain(args, options.values())):
            return verb(*args, **options)
        own = getattr(PenalisedPath, name, partial(_refuse, name))
        return getattr(own, "fget", own)(*args, **options)  # `deviance` is a property

    dispatched.__module__ = "rglm"  # where pickle will look for it
    return cast(F, dispatched)


restore_path = partial(saving.restore, PenalisedPath)
