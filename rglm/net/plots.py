"""Pictures of a path: its coefficients, and its cross-validation."""

from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.errors import GLMError, choice
from rglm.net.fitted import FittedPath
from rglm.report import plots
from rglm.report.plots.canvas import ACCENT, FAINT, MAX_KEYS, MAX_PANELS, as_text, canvas, legend

OF_PREDICTIONS = ("roc", "calibration", "lift", "actual")
AXES = {"lambda": "log(λ)", "norm": "L1 norm", "dev": "Fraction of deviance explained"}
NAMED = min(10, MAX_KEYS)  # curves: as many as matplotlib has colours
COUNTS = 8  # of coefficients that are not zero, along the top


def plot(fit: FittedPath, which: str | None = None, **options: Any) -> Any:
    """Draw a path, and return the matplotlib Figure. R: `plot.glmnet`, `plot.cv.glmnet`.

    Args:
        fit: A fitted path.
        which: "path" has the coefficients against `xvar`: "lambda", "norm" or "dev". It names the
            ten that enter first. "cv", the default after `cv_glmnet`, has the held-out measure
            with one standard error to each side. "roc", "calibration", "lift" and "actual" are as
            for any fit, at the one λ in `s`.
        **options: Those above.

    Examples:
        >>> plot(cv_glmnet("mpg ~ wt + hp + qsec", mtcars)).axes[0].get_ylabel()
        'Mean-Squared Error'
    """
    name = choice(
        "which", which or ("cv" if fit.curve else "path"), ("path", "cv", *OF_PREDICTIONS)
    )
    if name in OF_PREDICTIONS:
        return plots.plot(fit.single(options.pop("s", None)), name, **options)
    xvar = choice("xvar", options.pop("xvar", "lambda"), AXES) if name == "path" else "lambda"
    if options:
        takes = "'xvar'" if name == "path" else "none"
        raise GLMError(
            f"The plot {name!r} has no option {next(iter(options))!r}. It takes {takes}."
        )
    shown = (fit.lambdas > 0) | (xvar != "lambda")  # zero has no place on a log scale
    if np.count_nonzero(shown) < 2:
        raise GLMError("This plot needs two values of lambda above zero. Fit without lambda_.")
    return as_text(_path(fit, shown, xvar) if name == "path" else _curve(fit, shown))


def _path(fit: FittedPath, shown: Array, xvar: str) -> Any:
    first, classes = int(fit.recipe.expansion.intercept), fit.family.classes or [""]
    if len(classes) > MAX_PANELS:
        raise GLMError(f"This plot has a panel for each class, and at most {MAX_PANELS}.")
    values = fit.solutions.coefficients.reshape(len(shown), len(classes), -1)[shown, :, first:]
    names = fit.recipe.expansion.names[first:]
    if xvar == "lambda":
        x = np.log(fit.lambdas[shown])
    else:
        x = fit.dev_ratio if xvar == "dev" else np.abs(values).sum(axis=(1, 2))
    figure, axes = canvas(len(classes), 6, 4.4)
    for ax, label, own in zip(axes, classes, values.transpose(1, 2, 0)):
        order = np.lexsort((-np.abs(own[:, -1]), (own != 0).argmax(axis=1)))
        order = order[own[order].any(axis=1)]
        rest = np.c_[own[order[NAMED:]], np.full(len(order[NAMED:]), np.nan)]
        ax.plot(np.tile(np.r_[x, np.nan], len(rest)), rest.ravel(), color="0.8", linewidth=0.6)
        lines = [ax.plot(x, own[j], linewidth=1.3)[0] for j in order[:NAMED]]
        if lines:
            legend(ax, lines, list(names[order[:NAMED]]), "", inside=True)
            ax.get_legend().set_loc("best")
        ax.axhline(0, color=FAINT, linewidth=0.6)
        ax.set(xlabel=AXES[xvar], ylabel="Coefficients" + f": {label}" * bool(label))
        _mark(fit, ax, x, np.count_nonzero(own, axis=0))
    return figure


def _curve(fit: FittedPath, shown: Array) -> Any:
    curve, x = fit.require_curve("This plot"), np.log(fit.lambdas[shown])
    means, errors = curve.means[shown], curve.errors[shown]
    figure, (ax,) = canvas(1, 6, 4.4)
    ax.vlines(x, means - errors, means + errors, color="0.7", linewidth=1)
    ax.plot(x, means, "o", color=ACCENT, markersize=3.5)
    ax.set(xlabel=AXES["lambda"], ylabel=curve.name)
    _mark(fit, ax, x, fit.nzero[shown])
    return figure


def _mark(fit: FittedPath, ax: Any, x: Array, counts: Array) -> None:
    """The numbers of coefficients along the top, and a line at each λ that the folds chose."""
    places = np.unique([np.abs(x - at).argmin() for at in np.linspace(x[0], x[-1], COUNTS)])
    top = ax.secondary_xaxis("top")
    top.set_xticks(x[places], list(map(str, counts[places])))
    top.set_xlabel("Nonzero coefficients", fontsize=9)
    for i in (fit.curve.best, fit.curve.simplest) if fit.curve else ():
        if i < len(x):
            ax.axvline(x[i], color=FAINT, linestyle=":")
