"""The arguments of `glmnet` and `cv_glmnet` beyond those of `glm`, checked."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, Literal, TypedDict, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rglm.arrays import Array
from rglm.engine.net.path import Net
from rglm.errors import GLMError, choice, listing, suggestion
from rglm.families import Family
from rglm.formula.columns import true_copy
from rglm.formula.contrasts import Contrast
from rglm.formula.expansion import INTERCEPT, Expansion
from rglm.models.call import ModelCall
from rglm.models.options import NaAction
from rglm.models.styles import Style

PenaltyFactor = ArrayLike | Mapping[str, float] | None
TypeMeasure = Literal["deviance", "mse", "mae", "class", "auc"]
NO_ERRORS = (
    "the penalty shrinks its estimates and the data chose its terms, so it has no valid standard "
    "errors. Those of a glm refitted to the chosen terms are too small, unless its rows are new."
)
ABSENT = {  # arguments that `glm` or R's glmnet has, and what to do without them
    "start": "Each solution starts from the one before.",
    "vcov": f"A path has no covariance: {NO_ERRORS}",
    "method": "The elastic net is its only penalty.",
    "intercept": "For a model without one, write 0 + in the formula.",
    "exclude": "Leave the terms out of the formula, or give them an infinite penalty_factor.",
    "thresh": "R's is epsilon here.",
    "lambda": "R's is lambda_ here.",
}


class PathOptions(TypedDict, total=False):
    """Those of `Options` that a path has."""

    weights: str | ArrayLike | None
    offset: str | ArrayLike | None
    subset: str | ArrayLike | None
    na_action: NaAction
    contrasts: Mapping[str, str | ArrayLike] | None
    epsilon: float
    maxit: int
    trace: bool


class PathStyle(Style):
    """Only what a call asks of a style. A path prints itself."""

    has_likelihood = False

    def __init__(self, function: str) -> None:
        self.function = function


@dataclass(frozen=True, eq=False)
class Settings:
    """The penalty and the values of λ, as `glmnet` describes them."""

    alpha: float = 1
    lambda_: ArrayLike | None = None
    penalty_factor: PenaltyFactor = None
    standardize: bool = True
    nlambda: int = 100
    lambda_min_ratio: float | None = None

    def __post_init__(self) -> None:
        for name in ("lambda_", "penalty_factor"):  # out of reach of the caller's later edits
            object.__setattr__(self, name, true_copy(getattr(self, name)))
        if not (_is_number(self.alpha) and 0 <= self.alpha <= 1):
            raise GLMError(
                f"alpha must be a number from 0 (ridge) to 1 (lasso), not {self.alpha!r}. The "
                "strength of the penalty is lambda_."
            )
        if not isinstance(self.standardize, bool | np.bool_):
            raise GLMError(f"standardize must be True or False, not {self.standardize!r}.")
        if not (pd.api.types.is_integer(self.nlambda) and self.nlambda > 0):
            raise GLMError(f"nlambda must be a positive whole number, not {self.nlambda!r}.")
        ratio = self.lambda_min_ratio
        if ratio is not None and not (_is_number(ratio) and 0 < ratio < 1):
            raise GLMError(f"lambda_min_ratio must be between 0 and 1, not {ratio!r}.")
        if self.lambdas is not None and (ratio is not None or self.nlambda != Settings.nlambda):
            raise GLMError("nlambda and lambda_min_ratio shape the default path: omit lambda_.")

    @property
    def lambdas(self) -> Array | None:
        """Those that were given, each once and in falling order."""
        return None if self.lambda_ is None else np.unique(strengths("lambda_", self.lambda_))[::-1]

    def net(self, expansion: Expansion) -> Net:
        """The penalty on these columns. As in glmnet, the factors are scaled to a mean of 1."""
        first = int(expansion.intercept)
        if len(expansion.assign) == first:
            raise GLMError("The formula has no term to penalise. Use glm().")
        given = _factors(self.penalty_factor, expansion)
        if not (given[np.isfinite(given)] > 0).any():
            raise GLMError("penalty_factor leaves no column with a penalty. Use glm().")
        mean = np.where(np.isfinite(given), given, 1).mean()
        return Net(float(self.alpha), np.r_[[0.0] * first, given / mean], bool(self.standardize))


@dataclass(frozen=True, eq=False)
class Folding:
    """The folds and the measure, as `cv_glmnet` describes them."""

    nfolds: int = 10
    foldid: Any = None
    seed: Any = None
    type_measure: TypeMeasure = "deviance"

    def __post_init__(self) -> None:
        object.__setattr__(self, "foldid", true_copy(self.foldid))
        choice("type_measure", self.type_measure, (*get_args(TypeMeasure), "default"))
        if self.foldid is not None and (self.seed is not None or self.nfolds != Folding.nfolds):
            raise GLMError("nfolds and seed are for random folds, so give them without foldid.")
        if not isinstance(self.foldid, str | None) and np.ndim(self.foldid) != 1:
            raise GLMError("foldid must be a column's name, or have a value for each row.")
        if not (pd.api.types.is_integer(self.nfolds) and self.nfolds >= 3):
            raise GLMError(f"nfolds must be a whole number, 3 or more, not {self.nfolds!r}.")


def strengths(argument: str, given: Any) -> Array:
    """One or several values of λ."""
    values = np.atleast_1d(np.asarray(given, object))
    if not (values.ndim == 1 and len(values) and all(_is_number(x) for x in values)):
        raise GLMError(f"{argument} must be a number, or a list of numbers, not {given!r}.")
    if wrong := [float(x) for x in values if not 0 <= x < np.inf]:
        raise GLMError(f"{argument} must be finite and not negative, but has {listing(wrong)}.")
    return values.astype(float)


def refuse_absent(options: Mapping[str, Any]) -> None:
    """Refuse an option that a path lacks."""
    known = [*PathOptions.__annotations__, *(x.name for x in fields(Settings))]
    for name in options:
        if name not in known:
            hint = f" {ABSENT[name]}" if name in ABSENT else suggestion(name, known)
            raise GLMError(f"A penalised path has no argument {name!r}.{hint}")


def check_family(call: ModelCall) -> None:
    """Refuse one whose deviance does not depend on the coefficients alone."""
    family = call.family
    if not isinstance(family, Family):
        raise GLMError(f"{call.style.function} takes the families of glm, not the {family.name}.")
    if family.estimates_theta:
        raise GLMError(
            "Deviances along a path compare only at one theta, so give it, as in "
            "NegativeBinomial(theta=2). glm_nb() estimates it for the main terms."
        )


def with_indicators(call: ModelCall) -> ModelCall:
    """With the contrast "indicators" resolved. Only a penalty can identify a column per level."""
    given: dict[str, Any] = dict(call.options["contrasts"] or {})
    own: dict[str, Any] = {k: Contrast(x) for k, x in given.items() if str(x) == "indicators"}
    options = call.options.copy()
    options["contrasts"] = given | own
    return replace(call, options=options)


def printed(call: ModelCall, *arguments: Settings | Folding | None) -> ModelCall:
    """The call, showing those of the arguments that are not at their defaults."""
    shown = dict(replace(call, printed={}).shown)
    for own in filter(None, arguments):
        for field in fields(own):
            value = getattr(own, field.name)
            if np.isscalar(value) and value != field.default:
                shown[field.name] = repr(np.asarray(value).item())
            elif not np.isscalar(value) and value is not None:
                is_short = isinstance(value, dict | list | tuple) and len(repr(value)) < 60
                shown[field.name] = repr(value) if is_short else f"<{type(value).__name__}>"
    return replace(call, printed=shown)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _factors(given: PenaltyFactor, expansion: Expansion) -> Array:
    """One for each column but the intercept."""
    first = int(expansion.intercept)
    names = expansion.names[first:]
    if isinstance(given, pd.Series) and not pd.api.types.is_numeric_dtype(given.index):
        given = given.to_dict()
    if given is None:
        return np.ones(len(names))
    values = np.asarray(list(given.values()) if isinstance(given, Mapping) else given, object)
    if values.ndim != 1 or not all(
        isinstance(x, Real | np.bool_) and float(x) >= 0 for x in values
    ):
        raise GLMError("penalty_factor must be a list or a dict of numbers, none of them negative.")
    if not isinstance(given, Mapping):
        if len(values) != len(names):
            raise GLMError(
                f"penalty_factor has {len(values):,} values, but there are {len(names):,} columns "
                f"besides any intercept: {listing(names)}. Or give a dict, by term or by column."
            )
        return values.astype(float)

    factors = np.ones(len(names))
    terms = {_plainly(term.label): i for i, term in enumerate(expansion.terms) if term.parts}
    for key in sorted(given, key=lambda key: key in names):  # a column overrides its term
        if key in names:
            factors[names == key] = given[key]
        elif _plainly(key) in terms:
            factors[expansion.assign[first:] == terms[_plainly(key)]] = given[key]
        elif key == INTERCEPT:
            raise GLMError("penalty_factor names the intercept, which never has a penalty.")
        else:
            hint = suggestion(key, [*(term.label for term in expansion.terms), *names])
            raise GLMError(f"penalty_factor names {key!r}, which is no term or column.{hint}")
    return factors


def _plainly(label: object) -> frozenset[str]:
    """A term's label, whatever its spaces and the order of its variables."""
    return frozenset(str(label).replace(" ", "").replace("`", "").split(":"))
