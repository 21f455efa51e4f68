"""Errors and warnings, and the helpers that word them."""

import difflib
import importlib
import os
import sys
import warnings
from collections.abc import Collection, Iterable
from types import FrameType, ModuleType

PACKAGE = os.path.dirname(__file__) + os.sep
GO_BETWEENS = {"sklearn", "joblib", "threading", "multiprocessing", "concurrent", "runpy"}


class GLMError(ValueError):
    """The root of every error that rglm raises for bad input. R: `stop()`.

    Examples:
        >>> lm("mpg ~ Wt", mtcars)
        Traceback (most recent call last):
        rglm.errors.DataError: The data has no column 'Wt'. Did you mean 'wt'? ...
    """


class FormulaError(GLMError):
    """A formula or an expression cannot be read or evaluated."""


class DataError(GLMError):
    """The data does not suit the model."""


class GLMWarning(UserWarning):
    """The root of every warning that rglm gives. R: `warning()`.

    Examples:
        >>> issubclass(SeparationWarning, GLMWarning)
        True
    """


class ConvergenceWarning(GLMWarning):
    """The fit did not converge, or ended on a boundary. R: a warning of `glm.fit`.

    Examples:
        >>> with pytest.warns(ConvergenceWarning):
        ...     glm("am ~ wt", mtcars, Binomial(), maxit=1).converged
        False
    """


class SeparationWarning(GLMWarning):
    """Some estimates are infinite. R has no exact equivalent; see its package detectseparation.

    Examples:
        >>> with pytest.warns(SeparationWarning):
        ...     glm("am ~ factor(gear)", mtcars, Binomial()).infinite
        ['(Intercept)', 'factor(gear)4', 'factor(gear)5']
    """


class SingularWarning(GLMWarning):
    """A random effect's variance is zero, or a correlation is ±1. R: lme4's "singular fit".

    Examples:
        >>> with pytest.warns(SingularWarning):
        ...     is_singular(lmer("breaks ~ tension + (1 | wool:tension) + (1 | wool)", warpbreaks))
        True
    """


def caller() -> tuple[FrameType, int]:
    """The nearest frame of the user's, and how far above this function's caller it is."""
    frame, depth = sys._getframe(1), 0  # noqa: SLF001 (it is documented)
    while frame.f_back and not is_users(frame):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def is_users(frame: FrameType) -> bool:
    """Whether a frame is neither rglm's nor one of those through which a pipeline calls it."""
    if frame.f_code.co_filename.startswith(PACKAGE):
        return False
    spec = frame.f_globals.get("__spec__")
    return getattr(spec, "name", "").partition(".")[0] not in GO_BETWEENS


def warn(message: str, category: type[Warning] = GLMWarning) -> None:
    """Warn, pointing at the user's line."""
    warnings.warn(message, category, stacklevel=caller()[1] + 1)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message."""
    quoted = [repr(item) for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    near = difflib.get_close_matches(str(name), list(known), n=1)
    return f" Did you mean {near[0]!r}?" if near else ""


def choice[T](argument: str, value: T, allowed: Collection[object]) -> T:
    """Return `value`, or refuse it if it is not one of the allowed options."""
    if not isinstance(value, str | int | None) or value not in allowed:
        raise GLMError(f"{argument} must be one of {listing(allowed, 20)}, not {value!r}.")
    return value


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'This needs {module}. In a clone of rglm, run: pip install ".[{extra}]"'
        ) from error
