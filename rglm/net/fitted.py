"""A fitted path, with all that its verbs may use. `PenalisedPath` adds them as methods."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.design.rows import Floats, NoRows, Source
from rglm.engine.net.path import Problem, Solutions
from rglm.errors import ConvergenceWarning, FormulaError, GLMError, SeparationWarning, warn
from rglm.families import Distribution
from rglm.models.call import ModelCall
from rglm.models.fitted import Fitted
from rglm.models.prepare import prepare
from rglm.models.recipe import Recipe
from rglm.net.cross_validation import Curve, cross_validate
from rglm.net.settings import (
    Folding,
    PathStyle,
    Settings,
    check_family,
    printed,
    strengths,
    with_indicators,
)
from rglm.net.single import Single, failure

SAME = 1e-10  # values of λ that differ by a smaller share are one
CHOSEN = ("lambda_min", "lambda_1se")


@dataclass(frozen=True, eq=False, repr=False)
class FittedPath:
    """Penalised fits at several values of λ. It never changes.

    Attributes:
        call: What was asked for, but for the penalty and the folds.
        settings: The penalty.
        recipe: How any table becomes the model's rows.
        family: The family, with any classes.
        design: The plain columns, on the rows of positive weight.
        rows: All complete rows.
        dropped: The number of rows left out for missing values.
        solutions: What the engine found.
        folding: The folds, if it was cross-validated and still has its rows.
        curve: What they measured.
    """

    call: ModelCall
    settings: Settings
    recipe: Recipe
    family: Distribution
    design: Design
    rows: Source
    dropped: int
    solutions: Solutions
    folding: Folding | None = None
    curve: Curve | None = None

    @classmethod
    def from_call(cls, call: ModelCall, settings: Settings, folding: Folding | None = None) -> Self:
        """Prepare the model, fit the path, cross-validate it if asked, and warn of any problem."""
        call = replace(call, style=PathStyle("cv_glmnet" if folding else "glmnet"))
        check_family(call)
        with call.data.counting_passes(call.control.trace), call.data.unedited():
            options, call = call.options, with_indicators(printed(call, settings, folding))
            call, recipe, model, rows, dropped = prepare(call)
            call = replace(call, options=options)
            if recipe.formula.absorbed:
                raise FormulaError(
                    "A penalised path absorbs no factors. Write those after the | as terms, and "
                    "give them a penalty_factor of 0."
                )
            design, family, net = model.design, model.distribution, settings.net(recipe.expansion)

            def fit() -> Solutions:
                problem = Problem(design, family, net, call.control)
                if settings.lambdas is None:
                    found = problem.default_path(settings.nlambda, settings.lambda_min_ratio)
                else:
                    found = problem.path(settings.lambdas)
                if not len(found.lambdas):
                    raise GLMError(failure(family, found))
                return found

            path = cls(call, settings, recipe, family, design, rows, dropped, fit(), folding)
            if folding:
                curve = cross_validate(path.single(path.lambdas[0]), path.lambdas, net, folding)
                path = replace(path, curve=curve)
        for message, category in path.problems:
            warn(message, category)
        return path

    @property
    def formula(self) -> str:
        """The formula, with any dot written out."""
        return self.recipe.formula.text

    @property
    def alpha(self) -> float:
        """The lasso's share of the penalty."""
        return self.settings.alpha

    @property
    def lambdas(self) -> Array:
        """The values of λ, in falling order."""
        return self.solutions.lambdas.copy()

    @property
    def df(self) -> Array:
        """At each λ, the number of columns besides the intercept that are not zero in any class."""
        return self._is_nonzero.any(axis=1).sum(axis=1)

    @property
    def deviance(self) -> Floats:
        """The deviance at each λ, without the penalty."""
        return pd.Series(self.solutions.deviances, pd.Index(self.lambdas, name="lambda"), copy=True)

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset."""
        return self.solutions.null_deviance

    @property
    def dev_ratio(self) -> Array:
        """At each λ, the share of that which is explained."""
        return 1 - self.solutions.deviances / self.null_deviance

    @property
    def converged(self) -> bool:
        """Whether a solution was found at every λ that was tried."""
        return self.solutions.failed_at is None

    @property
    def problems(self) -> list[tuple[str, type[Warning]]]:
        """What the fit warned of, and its printed form repeats."""
        return _problems(self.family, self.solutions)

    @property
    def _is_nonzero(self) -> Array:
        values = self.solutions.coefficients.reshape(len(self.lambdas), -1, self.design.width)
        return values[..., int(self.recipe.expansion.intercept) :] != 0

    # Cross-validation

    def require_curve(self, what: str) -> Curve:
        """What the folds measured, or a refusal if there were none."""
        if not self.curve:
            raise GLMError(f"{what} comes from cross-validation. Fit with cv_glmnet().")
        return self.curve

    @property
    def lambda_min(self) -> float:
        """The λ that predicts held-out rows best."""
        return float(self.lambdas[self.require_curve("lambda_min").best])

    @property
    def lambda_1se(self) -> float:
        """The largest λ that predicts them within one standard error of that."""
        return float(self.lambdas[self.require_curve("lambda_1se").simplest])

    @property
    def cvm(self) -> Array:
        """At each λ, the measure in held-out rows."""
        return self.require_curve("cvm").means.copy()

    @property
    def cvsd(self) -> Array:
        """Its standard error."""
        return self.require_curve("cvsd").errors.copy()

    @property
    def cvlo(self) -> Array:
        """The measure less one standard error."""
        return self.cvm - self.cvsd

    @property
    def cvup(self) -> Array:
        """The measure plus one standard error."""
        return self.cvm + self.cvsd

    @property
    def nzero(self) -> Array:
        """As `df`, but for several classes the median of their own counts, rounded up."""
        return np.ceil(np.median(self._is_nonzero.sum(axis=2), axis=1)).astype(int)

    @property
    def glmnet_fit(self) -> Self:
        """The path without its cross-validation."""
        call = printed(replace(self.call, style=PathStyle("glmnet")), self.settings)
        return replace(self, call=call, folding=None, curve=None)

    # Solutions at any λ

    def chosen(self, s: Any) -> tuple[Array, bool]:
        """The values of λ that a verb's `s` names, and whether it names just one."""
        if s is None and not self.curve:
            return self.lambdas, len(self.lambdas) == 1
        s = "lambda_1se" if s is None else s
        given = np.asarray(s, object)
        values = [self._named(x) if isinstance(x, str) else x for x in np.atleast_1d(given)]
        return strengths("s", values if given.ndim else values[0]), not given.ndim

    def _named(self, name: str) -> float:
        if name.replace(".", "_") not in CHOSEN:
            raise GLMError(f's must be a number, "lambda_min" or "lambda_1se", not {name!r}.')
        return getattr(self, name.replace(".", "_"))

    def at(self, lambdas: Array) -> Array:
        """The coefficients at each λ. Any that is not on the path is solved for."""
        known, gaps = self.solutions, np.abs(self.lambdas - lambdas[:, None])
        values = known.coefficients[gaps.argmin(axis=1)]
        is_off = gaps.min(axis=1) > SAME * lambdas
        if not is_off.any():
            return values
        if isinstance(self.rows, NoRows):
            nearest = float(known.lambdas[gaps[is_off][0].argmin()])
            raise GLMError(
                f"s={float(lambdas[is_off][0])!r} is not on the path, and a saved model has no "
                f"rows to solve for it. Use one of its lambdas, of which {nearest!r} is nearest, "
                "or fit again with it in lambda_."
            )
        rising, place = np.unique(lambdas[is_off], return_inverse=True)
        net = self.settings.net(self.recipe.expansion)
        with self.call.data.unedited():
            problem = Problem(
                self.design, self.family, net, replace(self.call.control, trace=False)
            )
            found = problem.path(rising[::-1], values[is_off][place.argmax()])
        if found.failed_at is not None:
            raise GLMError(failure(self.family, found))
        for message, category in _problems(self.family, found):
            warn(message, category)
        values[is_off] = found.coefficients[::-1][place]
        return values

    def single(self, s: Any) -> Fitted[Any]:
        """The fit at one λ, for the verbs of `glm` that need only its predictions."""
        lambdas, _ = self.chosen(s)
        if len(lambdas) > 1:
            raise GLMError(
                "This needs one value of lambda. Give s, such as one of fit.lambdas, or let "
                "cv_glmnet() choose it."
            )
        net = self.settings.net(self.recipe.expansion)
        found = Single.estimate_of(self.design, self.family, self.at(lambdas)[0])
        return Single(
            self.call, self.recipe, found, self.rows, self.dropped, net=net, strength=lambdas[0]
        )


def _problems(family: Distribution, found: Solutions) -> list[tuple[str, type[Warning]]]:
    problems: list[tuple[str, type[Warning]]] = []
    if found.failed_at is not None:
        problems.append((f"{failure(family, found)} The path ends before it.", ConvergenceWarning))
    if found.is_separated:
        message = (
            "Columns that have no penalty separate the responses, so some of their estimates are "
            "infinite, and show only where the iteration stopped. Keep lambda and their "
            "penalty_factor above zero."
        )
        problems.append((message, SeparationWarning))
    return problems
