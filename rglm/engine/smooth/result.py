"""What is asked of an additive model's penalties, and what a fit finds of them."""

from dataclasses import dataclass
from typing import NamedTuple

from rglm.arrays import Array


class Smoothness(NamedTuple):
    """How to choose it.

    Attributes:
        reml: Whether by the restricted likelihood, or else the marginal one.
        select: Whether each smooth may shrink to nothing, not only to a line.
    """

    reml: bool = True
    select: bool = False


@dataclass(frozen=True, eq=False)
class Smoothing:
    """The fitted smoothness. The estimate's information includes the penalties S.

    Attributes:
        criterion: Minus the log of the likelihood that was maximised, as mgcv prints it.
        theta: For each penalty, λ^−½.
        precisions: The diagonal of S.
        gram: X′WX, with the expected weights.
        edf: Each coefficient's effective degrees of freedom: the diagonal of F = (X′WX + S)⁻¹X′WX.
        test_df: That of 2F − F², which allows for the bias of smoothing.
        corrected_df: The model's, allowing for the error of θ (Wood, Pya and Säfken, 2016).
        dispersion: φ, as it is reported.
    """

    method: Smoothness
    criterion: float
    theta: Array
    precisions: Array
    gram: Array
    edf: Array
    test_df: Array
    corrected_df: float
    dispersion: float
