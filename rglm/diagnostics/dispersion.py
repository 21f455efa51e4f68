"""A test for overdispersion in a Poisson model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from rglm.arrays import TINY, Array
from rglm.errors import GLMError
from rglm.models.fitted import Fitted
from rglm.models.working import Working
from rglm.printing.console import Vector
from rglm.printing.document import Part, Printable
from rglm.printing.numbers import format_number, p_value_clause


@dataclass(frozen=True, repr=False)
class DispersionTest(Printable):
    """The result of `dispersion_test`."""

    statistic: float
    p_value: float
    estimate: float
    formula: str

    def _parts(self) -> Sequence[Part]:
        p = p_value_clause(self.p_value, 4, "p-value")
        return [
            f"\n\tOverdispersion test\n\ndata:  {self.formula}\n"
            f"z = {format_number(self.statistic, 5)}, {p}\n"
            "alternative hypothesis: true dispersion is greater than 1\nsample estimates:",
            Vector(["dispersion"], [format_number(self.estimate)]),
            "",
        ]


def dispersion_test(fit: Fitted) -> DispersionTest:
    """Cameron and Trivedi's test that the variance exceeds the mean. R: `AER::dispersiontest`.

    The result has `statistic`, `p_value` and `estimate`. Prior weights count as frequencies. As in
    R it ignores the degrees of freedom that the fit used, so it errs low where they
    are many, as a gam's may be.

    Examples:
        >>> test = dispersion_test(glm("breaks ~ wool * tension", warpbreaks, Poisson()))
        >>> round(test.statistic, 4), round(test.estimate, 4)
        (4.8506, 3.3457)
    """
    fit.require_independence("dispersion_test", "check(fit) has a test that allows for them.")
    if not fit.family.variance_is_mean:
        raise GLMError(
            f"dispersion_test is for counts whose variance is their mean, as in a Poisson fit, "
            f"and this family is {fit.family.name}. See check(fit)."
        )

    def moments(row: Working) -> Array:
        mu = row.mu
        excess = ((row.y - mu) ** 2 - row.y) / (mu + TINY)
        return row.block.weighted_sum(np.array([np.ones_like(mu), excess, excess * excess]))

    n, total, squares = fit.sum_rows(moments)
    with np.errstate(all="ignore"):
        statistic = float(total / np.sqrt(n * (squares - total**2 / n) / (n - 1)))
    p_value = float(special.ndtr(-statistic)) if math.isfinite(statistic) else math.nan
    return DispersionTest(statistic, p_value, float(1 + total / n), fit.formula)
