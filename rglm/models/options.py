"""The options that every fitter takes, declared once."""

import inspect
from collections.abc import Callable, Mapping
from typing import (
    Annotated,
    Any,
    Literal,
    TypedDict,
    cast,
    get_args,
    get_type_hints,
)

import numpy as np
from numpy.typing import ArrayLike

from rglm.engine.stopping import Control
from rglm.errors import GLMError, choice, suggestion

NaAction = Literal["omit", "exclude", "fail"]
Method = Literal["ml", "firth"]
NA_ACTIONS, METHODS = get_args(NaAction), get_args(Method)
R_NAMES = {"REML": "reml", "nAGQ": "n_agq", "control": "epsilon, maxit or trace"}
PER_ROW: tuple[Literal["weights", "offset", "subset"], ...] = ("weights", "offset", "subset")


class RowOptions(TypedDict, total=False):
    """The options of every fitter, which `Options` describes."""

    # Each with its type and its default.
    weights: Annotated[str | ArrayLike | None, None]
    offset: Annotated[str | ArrayLike | None, None]
    subset: Annotated[str | ArrayLike | None, None]
    na_action: Annotated[NaAction, "omit"]
    contrasts: Annotated[Mapping[str, str | ArrayLike] | None, None]
    start: Annotated[ArrayLike | None, None]
    epsilon: Annotated[float, Control.epsilon]
    maxit: Annotated[int, Control.maxit]
    trace: Annotated[bool, False]
    vcov: Annotated[str | None, None]


class Options(RowOptions, total=False):
    """The keyword arguments of `glm`, `lm`, `glm_nb`, `multinom` and `update`. R: those of `glm`.

    Attributes:
        weights: Prior weights: an array, or text evaluated in `data`.
        offset: A known part of the linear predictor, given in the same way.
        subset: The rows to use: a condition or R's positions as text, a boolean array, or an array
            of positions from 0.
        na_action: "omit", "exclude" (per-row results are padded with NaN) or "fail".
        contrasts: For factors by name: "contr.treatment", "contr.sum", "contr.helmert",
            "contr.poly", "contr.SAS", or a matrix.
        start: Starting coefficients. They are seldom needed.
        method: "ml", or "firth" for Firth's bias-reduced logit or Poisson fit.
        epsilon: The tolerance for the relative change in deviance.
        maxit: The most iterations.
        trace: Whether to print the deviance at each iteration.
        vcov: A covariance for the fit to carry: "HC0" to "HC4", or clusters as in "~ firm + year".

    Examples:
        >>> nobs(lm("mpg ~ wt", mtcars, subset="cyl > 4", vcov="HC3"))
        21
    """

    method: Annotated[Method, "ml"]


_DECLARED = {name: get_args(x) for name, x in get_type_hints(Options, include_extras=True).items()}
DEFAULTS = cast(Options, {name: default for name, (_, default) in _DECLARED.items()})


def with_defaults(given: Options, earlier: Options = DEFAULTS) -> Options:
    """All the options, once those given have been checked."""
    for name in given:
        if name not in DEFAULTS:
            hint = (
                f" R's is {R_NAMES[name]} here." if name in R_NAMES else suggestion(name, DEFAULTS)
            )
            raise GLMError(f"There is no argument {name!r}.{hint}")
    options = earlier | given
    choice("na_action", options["na_action"], NA_ACTIONS)
    choice("method", options["method"], METHODS)
    epsilon, maxit, vcov = options["epsilon"], options["maxit"], options["vcov"]
    if not (isinstance(epsilon, int | float) and epsilon > 0):
        raise GLMError(f"epsilon must be a positive number, not {epsilon!r}.")
    if not (isinstance(maxit, int | np.integer) and maxit > 0):
        raise GLMError(f"maxit must be a positive whole number, not {maxit!r}.")
    if not isinstance(options["contrasts"], Mapping | None):
        raise GLMError('contrasts must be a dict, such as {"clinic": "contr.sum"}.')
    if not isinstance(vcov, str | None):
        raise GLMError('A fit carries its vcov by name, such as "HC3" or "~ id", not as a matrix.')
    return options


def showing_options[F: Callable[..., Any]](fitter: F) -> F:
    """Write `**options` out in the signature that help() and notebooks show."""
    signature = inspect.signature(fitter)
    own = [x for x in signature.parameters.values() if x.kind is not x.VAR_KEYWORD]
    declared = get_args(signature.parameters["options"].annotation)[0].__annotations__
    options = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in DEFAULTS.items()
        if name in declared
    ]
    fitter.__signature__ = signature.replace(parameters=own + options)  # type: ignore[attr-defined]
    return fitter
