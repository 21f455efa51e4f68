"""What a fit says of its absorbed factors."""

import numpy as np

from rglm.engine.absorbed.result import Absorbed
from rglm.errors import listing
from rglm.models.measures import Measures

SHARE = 1e-6  # of a dependency among columns: a smaller part in it is rounding


def dropped_rows(absorbed: Absorbed) -> str:
    """Lines in the manner of R's about incomplete rows."""
    causes = {"groups fitted perfectly": absorbed.dropped, "separation": absorbed.separated}
    return "".join(
        f"  ({count} observation{'s' * (count > 1)} deleted due to {cause})\n"
        for cause, count in causes.items()
        if count
    )


def levels_line(absorbed: Absorbed) -> str:
    """fixest's line, with the number of each factor's levels that were dropped."""
    counts = []
    for grouping, kept in zip(absorbed.factors.written, absorbed.kept_levels):
        dropped = f" ({grouping.count - kept:,} dropped)" * (kept < grouping.count)
        counts.append(f"{grouping.name}: {kept:,}{dropped}")
    return "Fixed-effects: " + ",  ".join(counts)


def separation(measures: Measures, absorbed: Absorbed) -> str:
    """The warning that rows were separated."""
    rows = f"{absorbed.separated:,} more row{'s' * (absorbed.separated > 1)}"
    if not absorbed.separating:
        return (
            f"Separation: the absorbed factors together fit {rows} perfectly, as they do a group "
            "with no events. The fit is to the other rows."
        )
    basis, names = measures.estimate.design.basis, measures.parameters.names
    assert basis.null is not None and measures.column_spreads is not None
    null = basis.null[np.isin(sorted(basis.aliased), absorbed.separating)]
    sizes = np.abs(null) * np.hypot(measures.column_spreads, measures.column_means)
    is_involved = (sizes > SHARE * sizes.max(axis=1, keepdims=True)).any(axis=0)
    is_involved[list(absorbed.separating)] = True
    aliased, involved = listing(names[list(absorbed.separating)]), listing(names[is_involved])
    others = ", and the others of them are relative to that" * (aliased != involved)
    return (
        f"Separation: the predictors fit {rows} perfectly, with infinite estimates of {involved}. "
        f"The fit is to the other rows, which leave {aliased} undefined{others}."
    )
