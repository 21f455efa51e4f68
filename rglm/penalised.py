"""The functions that fit the elastic net."""

from typing import Any, Unpack, cast

from numpy.typing import ArrayLike

from rglm.families import Gaussian
from rglm.families.names import FamilyArgument
from rglm.fit import data_second, model_call
from rglm.models.options import Options, showing_options
from rglm.net.result import PenalisedPath
from rglm.net.settings import (
    Folding,
    PathOptions,
    PenaltyFactor,
    Settings,
    TypeMeasure,
    refuse_absent,
)


@data_second
@showing_options
def glmnet(
    formula: str,
    data: Any,
    family: FamilyArgument = Gaussian,
    alpha: float = 1,
    lambda_: ArrayLike | None = None,
    penalty_factor: PenaltyFactor = None,
    standardize: bool = True,
    *,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    **options: Unpack[PathOptions],
) -> PenalisedPath:
    """Fit the lasso, ridge or elastic net along a path of penalties. R: `glmnet::glmnet`.

    It minimises half the mean deviance plus λ Σ fⱼ [α |βⱼ| + (1 − α) βⱼ²/2], on R's model matrix.
    As in glmnet, least squares divides the ridge part by the response's standard deviation.

    Args:
        formula: As for `glm`. The intercept has no penalty.
        data: As for `glm`.
        family: As for `glm`. A negative binomial needs its theta. A multinomial fit has
            coefficients for every class.
        alpha: α: 1 is the lasso, and 0 is ridge regression.
        lambda_: One or several values of λ. The default path starts where the first column enters,
            and ends early once the deviance levels off.
        penalty_factor: f: a list with one for each column but the intercept, or a dict by term or
            column in which the rest have 1. Zero is no penalty, and infinity leaves a column out.
            They are scaled to a mean of 1.
        standardize: Whether the penalty is on the coefficients of standardised columns. Results
            are on the scale of the data either way.
        nlambda: The most values in the default path.
        lambda_min_ratio: Its last over its first: 1e-4, or with more columns than rows 0.01.
        **options: Those of `glm`, without `start`, `method` and `vcov`. `epsilon` is the tolerance
            of the optimality conditions, and `maxit` the most iterations at each λ. In `contrasts`,
            "indicators" gives every level a column, so that none is the reference.

    Examples:
        >>> fit = glmnet("type ~ .", Pima, Binomial(), penalty_factor={"age": 0})
        >>> tidy(fit, s=0.1)["term"].tolist()
        ['(Intercept)', 'glu', 'age']
    """
    settings = Settings(alpha, lambda_, penalty_factor, standardize, nlambda, lambda_min_ratio)
    return _fit(formula, data, family, options, settings)


@data_second
@showing_options
def cv_glmnet(
    formula: str,
    data: Any,
    family: FamilyArgument = Gaussian,
    alpha: float = 1,
    lambda_: ArrayLike | None = None,
    penalty_factor: PenaltyFactor = None,
    standardize: bool = True,
    *,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    nfolds: int = 10,
    foldid: str | ArrayLike | None = None,
    seed: Any = None,
    type_measure: TypeMeasure = "deviance",
    **options: Unpack[PathOptions],
) -> PenalisedPath:
    """Fit as `glmnet` does, and choose λ by cross-validation. R: `glmnet::cv.glmnet`.

    The result has `lambda_min`, which predicts held-out rows best, and `lambda_1se`, the largest
    within one standard error of that. Verbs use `lambda_1se` unless they are given `s`.

    `nfolds` is the number of random folds, which are the same every time unless `seed` is given.
    Or `foldid` gives each row's fold: an array, or text evaluated in `data`. `type_measure` is
    "deviance", "mse" or "mae"; for classes also "class", and for a binomial outcome "auc".

    Examples:
        >>> fit = cv_glmnet("mpg ~ .", mtcars, foldid=np.arange(32) % 4)
        >>> round(fit.lambda_min, 4), round(fit.lambda_1se, 4)
        (0.6057, 1.3993)
    """
    settings = Settings(alpha, lambda_, penalty_factor, standardize, nlambda, lambda_min_ratio)
    return _fit(
        formula,
        data,
        family,
        options,
        settings,
        Folding(nfolds, foldid, seed, type_measure),
    )


def _fit(
    formula: str,
    data: Any,
    family: FamilyArgument,
    options: PathOptions,
    settings: Settings,
    folding: Folding | None = None,
) -> PenalisedPath:
    refuse_absent(options)
    call = model_call(formula, data, family, cast(Options, options))
    return PenalisedPath.from_call(call, settings, folding)
