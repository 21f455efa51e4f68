"""What becomes of a new row whose level the fit never saw."""

from dataclasses import replace
from typing import Literal

import numpy as np

from rglm.arrays import Array
from rglm.errors import DataError, listing
from rglm.formula.values import Factor

Policy = Literal["error", "nan", "reference"]


def settle_unseen(
    x: Factor, name: str, policy: str, rows: Array | None = None, reference: int = 0
) -> Factor:
    """Refuse such levels among these rows, make them missing, or put the reference for them."""
    if not x.unseen:
        return x
    known = len(x.levels) - x.unseen
    if policy == "error" and (counts := x.counts(rows)[known:]).any():
        new = [level for level, count in zip(x.levels[known:], counts) if count]
        raise DataError(
            f"{name} has the level {listing(new)}, which the fit never saw. Its known levels are "
            f'{listing(x.levels[:known])}. To score the other rows, give predict unseen="nan".'
        )
    codes = np.where(x.codes < known, x.codes, reference if policy == "reference" else -1)
    return replace(x, codes=codes, levels=x.levels[:known], unseen=0)
