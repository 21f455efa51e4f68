"""The parametric bootstrap of a mixed model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from rglm.basics.random import chosen_effects, random_part
from rglm.basics.residuals import check_nsim
from rglm.errors import ConvergenceWarning, GLMError, warn
from rglm.models.fitted import Fitted
from rglm.models.simulation import refits_to_draws
from rglm.printing.table import Frame
from rglm.progress import progress


def boot_mer[M: Fitted](
    fit: M,
    function: Callable[[M], Any],
    nsim: int = 500,
    seed: Any = None,
    re_form: str | None = "~0",
) -> pd.DataFrame:
    """A function of refits to responses that are drawn from a mixed model. R: `lme4::bootMer`.

    It gives a row for each draw, which is NaN if the refit failed, and a column for each number
    that the function returns. `re_form` names the random effects to keep, as for `simulate`.

    Examples:
        >>> fit = lmer("Reaction ~ Days + (1 | Subject)", sleepstudy)
        >>> boot_mer(fit, fixef, nsim=20, seed=1).shape
        (20, 2)
    """
    random_part(fit, "boot_mer")
    check_nsim(nsim)
    own = function(fit)
    if np.asarray(own).dtype.kind not in "fiub":
        raise GLMError(f"function must return numbers, as fixef does, not a {type(own).__name__}.")
    labels = own.index if isinstance(own, pd.Series) else range(np.size(own))
    values, failed = np.full((nsim, len(labels)), np.nan), 0
    with fit.data.unedited():
        refits = refits_to_draws(fit, nsim, seed, chosen_effects(fit, re_form))
        for i, refit in zip(progress("bootstrap", range(nsim), "fit"), refits):
            if refit is None:
                failed += 1
            else:
                values[i] = np.ravel(function(refit))
    if failed:
        warn(f"{failed:,} of the {nsim:,} refits failed, and are NaN.", ConvergenceWarning)
    return Frame(values, columns=labels)
