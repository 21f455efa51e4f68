"""Reads a `vcov` argument: a name, clusters, or a matrix."""

from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import GLMError, choice, listing
from rglm.models.clusters import read_clusters
from rglm.models.covariance import Covariance, Given
from rglm.models.sandwich import HC_TYPES, ClusterType, clustered, heteroskedastic, sandwich

if TYPE_CHECKING:
    from rglm.models.fitted import Fitted

type VcovArgument = str | Array | pd.DataFrame | None
MODELS_CLUSTERS = 'Its own errors allow for them. Or fit without them, and give vcov="~ id".'
ADDITIVE_CLUSTERS = (
    "A sandwich would leave out the bias of smoothing. For overdispersion use a quasi family or "
    "NegativeBinomial(), and for clusters add (1 | id)."
)


def covariance_for(fit: Fitted, vcov: VcovArgument) -> Covariance:
    """A covariance other than the model's own."""
    if not isinstance(vcov, str):
        df, values = fit.style.robust_df(fit), _in_coordinates(fit, vcov)
        return Given(values, df=df, label="the covariance supplied", is_definite=False)
    if vcov.lstrip().startswith("~"):
        return cluster_robust(fit, vcov, None)
    if vcov not in HC_TYPES:
        raise GLMError(
            f"The type of robust covariance must be one of {listing(HC_TYPES)}, not {vcov!r}. "
            'For clustered errors, write vcov="~ id".'
        )
    fit.require_no_smoothing("A robust covariance", ADDITIVE_CLUSTERS)
    fit.require_independence("A robust covariance", MODELS_CLUSTERS)
    of_levels = None
    if vcov not in ("HC0", "HC1"):
        fit.require_leverages(vcov, "Use HC0 or HC1.")
        of_levels = fit.measures.level_variances
    meat = heteroskedastic(fit.estimate, vcov, of_levels)
    return sandwich(fit.estimate, meat, fit.style.robust_df(fit), vcov)


def cluster_robust(fit: Fitted, cluster: Any, type: str | None) -> Covariance:
    """The clustered covariance, with R's correction for this class of fit unless one is given."""
    type = choice(
        "The type of clustered covariance", type or fit.style.cluster_type, get_args(ClusterType)
    )
    fit.require_no_smoothing("A clustered covariance", ADDITIVE_CLUSTERS)
    fit.require_independence("A clustered covariance", MODELS_CLUSTERS)
    fit.require_rows()
    if type not in ("HC0", "HC1"):
        fit.require_leverages(type, "Use HC0 or HC1.")
        fit.require_written_out(f"A clustered {type}", "Use HC0 or HC1, or")
    clusterings = read_clusters(fit.rows, cluster)
    names = (":".join(column.label for column in clustering) for clustering in clusterings)
    return sandwich(
        fit.estimate,
        clustered(fit.estimate, clusterings, type),
        df=fit.style.robust_df(fit),
        label=f"clustering by {' and '.join(names)}",
        is_definite=len(clusterings) == 1,
    )


def _in_coordinates(fit: Fitted, given: Any) -> Array:
    shown, design = fit.parameters.in_covariance, fit.design
    names, kept = fit.parameters.names[shown], fit.parameters.kept[shown[fit.parameters.kept]]
    labelled = isinstance(given, pd.DataFrame) and not isinstance(given.index, pd.RangeIndex)
    if labelled and not given.index.equals(names):
        if set(given.index) not in (set(names), set(names[kept])):
            raise GLMError(f"vcov is for {listing(given.index)}, not for {listing(names)}.")
        given = given.loc[names[kept], names[kept]]
    matrix = np.asarray(given)
    if matrix.shape == (len(names),) * 2 and len(kept) < len(names):
        matrix = matrix[np.ix_(kept, kept)]
    if matrix.shape != (len(kept),) * 2 or matrix.dtype.kind not in "fiu":
        raise GLMError(f'vcov must be a name such as "HC3", or a {len(kept)} x {len(kept)} matrix.')
    if not shown.all():  # log theta keeps its own relation to the coefficients
        own = fit.estimate.information.inverse
        own = fit.parameters.matrix_from_engine(own)[
            np.ix_(fit.parameters.kept, fit.parameters.kept)
        ]
        slopes = np.linalg.solve(own[:-1, :-1], own[:-1, -1])
        widening = np.vstack([np.eye(len(kept)), slopes])
        matrix = widening @ matrix @ widening.T
        matrix[-1, -1] += own[-1, -1] - own[-1, :-1] @ slopes

    def on_rows(matrix: Array) -> Array:
        return design.basis.coordinates(matrix.reshape(-1, design.width)).reshape(matrix.shape)

    return on_rows(on_rows(matrix.astype(float)).T)


def errors_note(covariance: Covariance) -> str:
    """A line for a table whose errors are not the model's own."""
    return f"Standard errors are from {covariance.label}." if covariance.label else ""
