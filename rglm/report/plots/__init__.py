"""Pictures of a fit. matplotlib is imported only when one is drawn."""

import inspect
from typing import Any

from rglm.errors import GLMError, choice, listing
from rglm.inference.predictors import listed
from rglm.models.fitted import Fitted
from rglm.printing.table import also_of_tables
from rglm.report.plots import distribution, effects, estimates, panels, random, smooths, validation
from rglm.report.plots.canvas import as_text

ROW_OPTIONS = ("newdata", "cv", "weights", "seed")
PLOTS: dict[str, Any] = {
    "diagnostics": panels.diagnostics,
    "smooths": smooths.smooths,
    "effects": effects.effects,
    "forest": estimates.forest,
    "ratios": estimates.forest_of_ratios,
    "rootogram": distribution.rootogram,
    "calibration": validation.calibration,
    "roc": validation.roc,
    "lift": validation.lift,
    "actual": validation.actual,
    "qq": distribution.quantile_residuals,
    "ranef": random.caterpillar,
}


@also_of_tables
def plot(fit: Fitted, which: Any = None, **options: Any) -> Any:
    """Draw a fit, and return the matplotlib Figure without showing it. R: `plot.lm`, `plot.gam`.

    Args:
        fit: A fitted model.
        which: One of these, or the numbers of R's panels from 1 to 5.
            "diagnostics": R's four panels; the default, except for a multinomial fit or a gam.
            "smooths": a gam's default. A curve has its pointwise Bayesian band, a rug and, with
            `residuals=True`, its partial residuals, unless a number multiplies it. A surface is a
            map, blank where the data are further than `too_far` of its side, and in slices for a
            third variable. Random effects get a normal plot. `terms` chooses smooths, by label or
            by variable, and `vcov` the bands' covariance. A loaded fit shows no data.
            "effects": mean predictions over the data along each term. It takes `variables`, `vcov`,
            `wts` and `observations=True`.
            "forest", "ratios": the coefficients, or the table of `ratios`. They take `terms`,
            `vcov` and `method`, and leave out a gam's smooths.
            "roc", "calibration": for a binary outcome. "lift": actual and expected means in `bins`
            of the predictions. "actual": the same by the column `by`. These four take the `newdata`
            or `cv` of `performance`.
            "rootogram": for counts. "qq": quantile residuals, from a `seed`.
            "ranef": a mixed model's random effects, sorted, with intervals from their conditional
            errors (R: `lattice::dotplot(ranef(fit))`). `groups` chooses among the factors.
            A mixed model's "effects" are at random effects of zero. Its "diagnostics", "qq" and
            "rootogram" are at one draw of them given the data, as in `check`. It has the panels 1
            to 3 and 6, a normal plot of those effects, and they take a `seed`.
        **options: Those above, and `level` wherever there are intervals.

    Examples:
        >>> len(plot(lm("mpg ~ wt", mtcars)).axes)
        4
    """
    if not isinstance(which, str | None):
        which, options = "diagnostics", {"which": listed(which), **options}
    default = "smooths" if fit.recipe.expansion.smooths else fit.style.default_plot
    draw = PLOTS[name := choice("which", which or default, PLOTS)]
    parameters = list(inspect.signature(draw).parameters)[1:]
    allowed = [x for x in parameters if x != "rows"] + list(ROW_OPTIONS) * ("rows" in parameters)
    if unknown := [x for x in options if x not in allowed]:
        takes = listing([x for x in allowed if x != "which"]) or "none"
        raise GLMError(f"The plot {name!r} has no option {unknown[0]!r}. It takes {takes}.")
    return as_text(draw(fit, **options))
