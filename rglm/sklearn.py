"""Formula models as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from rglm.errors import GLMError, require
from rglm.families import Binomial, Multinomial
from rglm.fit import Fit, glm
from rglm.formula.data import Data
from rglm.formula.syntax import Name, quote
from rglm.formula.terms import read_formula
from rglm.models.detached import without_rows

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d  # noqa: E402

__all__ = ["GLMClassifier", "GLMRegressor"]


class _Estimator(BaseEstimator):
    formula: str
    fit_: Fit

    def _fit(self, X: Any, y: Any, family: Any, **options: Any) -> Self:
        table = _table(X)
        check_consistent_length(table, y)
        response = read_formula(self.formula, list(map(str, table.columns))).response
        if response and not isinstance(response, Name):
            raise GLMError(f'The response is y, so leave {response.text} out: write "~ x1 + x2".')
        name = response.name if isinstance(response, Name) else ".y"
        formula = self.formula if response else f"{quote(name)} {self.formula}"
        self.fit_ = glm(formula, table.assign(**{name: y}), family, **options)
        self.n_features_in_ = table.shape[1]
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickled estimator is deployed and shared, so it holds no training rows."""
        state = dict(super().__getstate__())
        return state | {"fit_": without_rows(self.fit_)} if "fit_" in state else state

    def _predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if isinstance(X, np.ndarray) and X.shape[1:] != (self.n_features_in_,):
            raise GLMError(
                f"X has the shape {X.shape}, but the fit had {self.n_features_in_} columns."
            )
        return self.fit_.predict(_table(X), type="response").to_numpy()


class GLMRegressor(RegressorMixin, _Estimator):
    """A GLM that predicts the mean. The rglm fit is `fit_`. R: `parsnip::linear_reg`.

    The columns of an array are named x0, x1, and so on.

    Examples:
        >>> model = GLMRegressor("~ wool + tension", family="poisson")
        >>> model.fit(warpbreaks, warpbreaks["breaks"]).predict(warpbreaks[:1]).round(2)
        array([40.12])
    """

    def __init__(
        self, formula: str = "~ .", family: Any = "gaussian", offset: str | None = None
    ) -> None:
        self.formula, self.family, self.offset = formula, family, offset

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(
            X, column_or_1d(y), self.family, offset=self.offset, weights=_array(sample_weight)
        )

    def predict(self, X: Any) -> np.ndarray:
        return self._predict(X)


class GLMClassifier(ClassifierMixin, _Estimator):
    """A binomial model for two classes, and a multinomial one for more. R: `parsnip::logistic_reg`.

    Examples:
        >>> GLMClassifier("~ wt").fit(mtcars, mtcars["am"]).score(mtcars, mtcars["am"])
        0.90625
    """

    def __init__(self, formula: str = "~ .", link: str = "logit", method: str = "ml") -> None:
        self.formula, self.link, self.method = formula, link, method

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        codes, classes = pd.factorize(column_or_1d(y), sort=True)
        if len(classes) > 2 and self.link != "logit":
            raise GLMError(f"The {self.link} link is for two classes, and y has {len(classes)}.")
        family = Binomial(self.link) if len(classes) <= 2 else Multinomial()
        response = pd.Categorical.from_codes(codes, range(len(classes)))
        self._fit(X, response, family, method=self.method, weights=_array(sample_weight))
        self.classes_ = classes[list(map(int, self.fit_.recipe.classes))]  # those with used rows
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        p = self._predict(X)
        return p if p.ndim == 2 else np.column_stack([1 - p, p])

    def predict(self, X: Any) -> np.ndarray:
        p = self.predict_proba(X)
        if np.isnan(p).any():
            raise GLMError(
                f"Row {np.isnan(p[:, 0]).argmax()} has a missing value, so it has no class."
            )
        return self.classes_[p.argmax(axis=1)]


def _table(X: Any) -> pd.DataFrame:
    X = X.toarray() if sparse.issparse(X) else X
    return (
        pd.DataFrame(X).add_prefix("x") if isinstance(X, np.ndarray | list) else Data(X).to_pandas()
    )


def _array(values: Any) -> Any:
    """scikit-learn matches rows by position."""
    return None if values is None else np.asarray(values)
