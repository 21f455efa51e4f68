"""Pictures of a fit. matplotlib is imported only when one is drawn."""

from typing import Any

from rglm.errors import choice
from rglm.models.fitted import Fitted
from rglm.printing.table import also_of_tables
from rglm.report.plots import distribution, effects, estimates, panels
from rglm.report.plots.canvas import as_text

PLOTS: dict[str, Any] = {
    "diagnostics": panels.diagnostics,
    "effects": effects.effects,
    "forest": estimates.forest,
    "ratios": estimates.forest_of_ratios,
    "rootogram": distribution.rootogram,
    "calibration": distribution.calibration,
    "qq": distribution.quantile_residuals,
}


@also_of_tables
def plot(fit: Fitted, which: Any = None, **options: Any) -> Any:
    """Draw a fit, and return the matplotlib Figure without showing it. R: `plot.lm`.

    Args:
        fit: A fitted model.
        which: "diagnostics" (the default) for R's four panels, or their numbers from 1 to 5;
            "effects" for each term's effect with its band (the default for a multinomial fit);
            "forest" for the coefficients; "ratios" for rate or odds ratios; "rootogram" for
            counts; "calibration" for binary outcomes; "qq" for quantile residuals.
        **options: `level` and `vcov` for effects and forests, `variables` for effects, and
            `level` and `seed` for "qq".

    Examples:
        >>> len(plot(lm("mpg ~ wt", mtcars)).axes)
        4
    """
    if which is None or isinstance(which, str):
        figure = PLOTS[choice("which", which or fit.style.default_plot, PLOTS)](fit, **options)
    else:
        figure = panels.diagnostics(
            fit, [which] if isinstance(which, int) else list(which), **options
        )
    return as_text(figure)
