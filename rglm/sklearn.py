"""Formula models as scikit-learn estimators."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, cast

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from rglm.basics.predict import predict
from rglm.basics.random import conditional
from rglm.diagnostics.performance import deviance_explained
from rglm.diagnostics.scored import Scored
from rglm.errors import GLMError, choice, require
from rglm.families import Binomial, FormulaPart, Multinomial
from rglm.families.names import as_family
from rglm.fit import Fit, model_call
from rglm.formula.data import Data
from rglm.formula.expansion import INTERCEPT
from rglm.formula.reading import read_formula
from rglm.formula.smooth.syntax import is_smooth
from rglm.formula.syntax import Call, Name, quote
from rglm.formula.terms import Formula
from rglm.models.call import ModelCall, caller_namespaces, smoothness_of
from rglm.models.detached import without_rows
from rglm.models.fitted import Fitted
from rglm.models.options import Options
from rglm.models.styles import STYLES
from rglm.net.fitted import CHOSEN
from rglm.net.result import PenalisedPath
from rglm.net.saving import without_rows as path_without_rows
from rglm.net.settings import Folding, Settings, strengths

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import validation  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402

__all__ = ["GLMClassifier", "GLMRegressor"]


class _Estimator(BaseEstimator):
    formula: str
    variables: Mapping[str, Any] | None
    penalty: float | str | None
    mixture: float
    penalty_factor: Any
    standardize: bool
    penalty_: float | None
    fit_: Any  # a `Fit`, or with a penalty a `PenalisedPath`

    def _fit(
        self, table: pd.DataFrame, y: Any, family: Any, sample_weight: Any, **options: Any
    ) -> None:
        validation.check_consistent_length(table, y)
        read = read_formula(self.formula, list(map(str, table.columns)), (FormulaPart("mean"),))
        response = read.response
        if response and not isinstance(response, Name):
            raise GLMError(f'The response is y, so leave {response.text} out: write "~ x1 + x2".')
        name = response.name if isinstance(response, Name) else ".y"
        formula = self.formula if response else f"{quote(name)} {self.formula}"
        if len(table) < 2:
            raise GLMError(f"A model needs more than {len(table)} sample.")
        options["weights"] = _weights(sample_weight, len(table))
        function = STYLES["glmer"].function_for(as_family(family)) if read.random else None
        smoothness = smoothness_of("REML", False) if self._has_smooths(read) else None
        if smoothness:
            function = "gam"
            if options.get("method", "ml") != "ml":
                raise GLMError(f"A model with smooths has no method={options['method']!r}.")
        data, reml = table.assign(**{name: y}), function == "lmer"
        call = model_call(formula, data, family, cast(Options, options), function, reml)
        call = replace(call, captured=dict(self.variables or {}), smoothness=smoothness)
        self._fit_call(call)
        names = self.fit_.recipe.expansion.names
        self.coef_names_ = names[names != INTERCEPT].to_numpy(object)

    def _fit_call(self, call: ModelCall) -> None:
        penalty, shape = self.penalty, (self.mixture, self.penalty_factor, self.standardize)
        if penalty is None:
            if self.mixture != 1 or self.penalty_factor is not None or not self.standardize:
                raise GLMError("mixture, penalty_factor and standardize need a penalty.")
            self.fit_, self.penalty_ = Fit.from_call(call), None
            return
        if call.penalty or call.smoothness or call.style.without_random:
            raise GLMError("A penalty does not combine with smooths, random terms or a method.")
        if is_chosen := isinstance(penalty, str):
            choice("penalty", penalty.replace(".", "_"), CHOSEN)
        elif len(strengths("penalty", penalty)) > 1:
            raise GLMError('penalty is one number, "lambda_min" or "lambda_1se".')
        settings = Settings(shape[0], None if is_chosen else penalty, *shape[1:])
        self.fit_ = PenalisedPath.from_call(call, settings, Folding() if is_chosen else None)
        self.penalty_ = float(self.fit_.chosen(penalty)[0][0])

    @property
    def _plain(self) -> Fitted:
        """The fit, or a path's at its one penalty."""
        return self.fit_ if self.penalty_ is None else self.fit_.single(self.penalty_)

    def _has_smooths(self, formula: Formula) -> bool:
        """A function of the user's own may be called s, and is then no smooth."""
        spaces = [self.variables or {}, *caller_namespaces()]
        names = (x.function for x in formula.variables if isinstance(x, Call) and is_smooth(x))
        return any(not any(callable(space.get(name)) for space in spaces) for name in names)

    def _table(self, X: Any, fitting: bool = False) -> pd.DataFrame:
        """A frame keeps its labels and types, and new rows need only the columns of the formula."""
        if not fitting:
            validation.check_is_fitted(self)
        X = X.toarray() if sparse.issparse(X) else X
        if not (isinstance(X, Mapping) or nw.dependencies.is_into_dataframe(X)):
            holds_text = np.asarray(X).dtype.kind in "OUSM"
            X = np.array(X, object) if holds_text and isinstance(X, list) else X
            options = {"dtype": None if holds_text else "numeric", "ensure_all_finite": "allow-nan"}
            X = validation.validate_data(self, X, reset=fitting, **options)
            names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
            return pd.DataFrame(X, columns=names).infer_objects()
        table = Data(X).to_pandas()
        if fitting:
            validation.validate_data(self, table, skip_check_array=True)
        return table

    def _means(self, X: Any) -> np.ndarray:
        """A fold often has groups that the fit never saw, so those get random effects of zero."""
        table, fit = self._table(X), self._plain
        means = predict(fit, table, "response", allow_new_levels=fit.has_random_effects)
        return means.to_numpy()

    def _slopes_and_intercepts(self) -> tuple[np.ndarray, np.ndarray]:
        """A row for each linear predictor. An aliased column has zero, as in the predictions."""
        own = self.fit_.coefficients if self.penalty_ is None else self.fit_.coef(self.penalty_)
        values = np.nan_to_num(np.atleast_2d(own))
        is_intercept = self.fit_.recipe.expansion.names == INTERCEPT
        return values[:, ~is_intercept], values[:, is_intercept].sum(axis=1)

    def __getstate__(self) -> dict[str, Any]:
        """A pickled estimator is deployed and shared, so it holds no training rows."""
        state = dict(super().__getstate__())
        if "fit_" in state:
            detach: Any = without_rows if self.penalty_ is None else path_without_rows
            state["fit_"] = detach(self.fit_)
        return state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = True
        return tags


class GLMRegressor(RegressorMixin, _Estimator):
    """A GLM that predicts the mean. The rglm fit is `fit_`. R: `parsnip::linear_reg`.

    The columns of an array are named x0, x1, and so on. `coef_` has a value for each column of the
    model matrix but the intercept; `coef_names_` names them. The formula finds your own variables
    and functions, but under `n_jobs` it runs apart from them: give them in the dict `variables`.

    With a random term such as (1 | g) the fit is that of `lmer` or `glmer`. `coef_` then has the
    fixed effects, and a new group is predicted with random effects of zero. With a smooth such as
    s(x) it is that of `gam`, by REML, and `coef_` includes the coefficients of the bases.

    With a `penalty` it is that of `glmnet`. The penalty is λ, or "lambda_min" or "lambda_1se" to
    let `cv_glmnet` choose it, and `penalty_` has its value. As in parsnip, `mixture` is glmnet's α.
    `penalty_factor` and `standardize` are glmnet's too.

    Examples:
        >>> model = GLMRegressor("~ wool + tension", family="poisson")
        >>> model.fit(warpbreaks, warpbreaks["breaks"]).predict(warpbreaks[:1]).round(2)
        array([40.12])
    """

    def __init__(
        self,
        formula: str = "~ .",
        family: Any = "gaussian",
        offset: str | None = None,
        variables: Mapping[str, Any] | None = None,
        penalty: float | str | None = None,
        mixture: float = 1,
        penalty_factor: Any = None,
        standardize: bool = True,
    ) -> None:
        self.formula, self.family, self.offset, self.variables = formula, family, offset, variables
        self.penalty, self.mixture = penalty, mixture
        self.penalty_factor, self.standardize = penalty_factor, standardize

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        table = self._table(X, fitting=True)
        self._fit(table, _response(y), self.family, sample_weight, offset=self.offset)
        (self.coef_,), (self.intercept_,) = self._slopes_and_intercepts()
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._means(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """D², the share of the deviance that is explained. For the Gaussian family it is R²."""
        table, y = self._table(X), _response(y)
        validation.check_consistent_length(table, y)
        assert self.fit_.recipe.formula.response
        table = table.assign(**{self.fit_.recipe.formula.response.names()[0]: y})
        weights = _weights(sample_weight, len(table))
        fit, recipe = conditional(self._plain, None, self._plain.has_random_effects)
        if fit.mixed:
            fit = replace(fit, recipe=recipe)
        scored = Scored.of(fit, table, weights=1 if weights is None else weights)
        if lost := (len(table) if weights is None else np.count_nonzero(weights)) - len(scored.y):
            raise GLMError(f"{lost:,} rows have a missing value, so they cannot be scored.")
        return float(deviance_explained(scored).estimate)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.positive_only = as_family(self.family).bounds[0] >= 0
        return tags


class GLMClassifier(ClassifierMixin, _Estimator):
    """A binomial model for two classes, and a multinomial one for more. R: `parsnip::logistic_reg`.

    It is otherwise as `GLMRegressor`. With more than two classes `coef_` has a row for each, of
    which the first is zero unless there is a `penalty`. As for any classifier, `score` is the
    accuracy.

    Examples:
        >>> GLMClassifier("~ wt").fit(mtcars, mtcars["am"]).score(mtcars, mtcars["am"])
        0.90625
    """

    def __init__(
        self,
        formula: str = "~ .",
        link: str = "logit",
        method: str = "ml",
        variables: Mapping[str, Any] | None = None,
        penalty: float | str | None = None,
        mixture: float = 1,
        penalty_factor: Any = None,
        standardize: bool = True,
    ) -> None:
        self.formula, self.link, self.method, self.variables = formula, link, method, variables
        self.penalty, self.mixture = penalty, mixture
        self.penalty_factor, self.standardize = penalty_factor, standardize

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        table = self._table(X, fitting=True)
        codes, classes = pd.factorize(_response(y), sort=True)
        validation.assert_all_finite(classes, input_name="y")
        check_classification_targets(classes)
        if len(classes) < 2:
            raise GLMError(f"y has {len(classes)} class, and a classifier needs two.")
        if len(classes) > 2 and self.link != "logit":
            raise GLMError(f"The {self.link} link is for two classes, and y has {len(classes)}.")
        family = Binomial(self.link) if len(classes) <= 2 else Multinomial()
        response = pd.Categorical.from_codes(codes, range(len(classes)))
        self._fit(table, response, family, sample_weight, method=self.method)
        self.classes_ = classes[list(map(int, self.fit_.recipe.classes))]  # those with used rows
        self.coef_, self.intercept_ = (
            np.insert(x, 0, 0, axis=0) if 1 < len(x) < len(self.classes_) else x
            for x in self._slopes_and_intercepts()
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        p = self._means(X)
        return p if p.ndim == 2 else np.column_stack([1 - p, p])

    def predict(self, X: Any) -> np.ndarray:
        p = self.predict_proba(X)
        if np.isnan(p).any():
            raise GLMError(
                f"Row {np.isnan(p[:, 0]).argmax()} has a missing value, so it has no class."
            )
        return self.classes_[p.argmax(axis=1)]


def _response(y: Any) -> np.ndarray:
    if y is None:
        raise GLMError("The estimator requires y to be passed, but the target y is None.")
    return validation.column_or_1d(y, warn=True)


def _weights(given: Any, rows: int) -> np.ndarray | None:
    """scikit-learn matches rows by position."""
    if given is None:
        return None
    weights = np.full(rows, given, float) if np.isscalar(given) else np.asarray(given, float)
    if weights.shape != (rows,):
        raise GLMError(f"sample_weight has the shape {weights.shape}, but X has {rows} rows.")
    return weights
