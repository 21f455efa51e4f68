"""The whole fit: a start, the iteration, and the safeguards around it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine import rank
from rglm.engine.ascent import ascend
from rglm.engine.firth import FirthLikelihood
from rglm.engine.information import Information
from rglm.engine.likelihood import Likelihood, working_weights
from rglm.engine.separation import Separation
from rglm.engine.starts import IllConditioned, cold_start
from rglm.engine.stopping import Control
from rglm.engine.warm import warm_start
from rglm.families import Family

EXACT_ROWS = 20_000  # up to here, a fit with no steps of R to follow goes on to every printed digit


@dataclass(frozen=True, eq=False)
class Estimate:
    design: Design  # in the coordinates that the fit used
    family: Family
    beta: Array
    deviance: float
    information: Information  # expected, from the working weights at `weighted_at`
    weighted_at: Array | None  # R's are those of its last solve; None for its starting means
    iterations: int
    converged: bool
    on_boundary: bool = False
    separation: Separation | None = None
    penalty: float = 0.0  # what the fit minimised, less the deviance: Firth's penalty, for one
    theta_error: float | None = None


@np.errstate(all="ignore")  # a wild step is judged by its deviance
def estimate(
    design: Design, family: Family, control: Control, start: Array | None = None
) -> Estimate:
    """Maximise the likelihood. `start` is in the design's coordinates."""
    if control.firth or design.outputs > 1:
        exact = control.like_r and design.count <= EXACT_ROWS
        control = replace(control, epsilon=control.epsilon * (1e-4 if exact else 1), like_r=False)
    try:
        found = _maximise(design, family, control, start, check=True)
    except IllConditioned:
        better = rank.condition(design)
        found = _maximise(better, family, control, _moved(start, design, better), check=False)

    interior = found.converged and not found.on_boundary
    if interior and design.outputs == 1 and not found.information.well_conditioned:
        # Here it is the weights that are so uneven that X′WX has lost digits.
        better = rank.whiten(found.design, partial(working_weights, family=family, beta=found.beta))
        start, quiet = _moved(found.beta, found.design, better), replace(control, trace=False)
        polished = _maximise(better, family, quiet, start, check=False)
        return replace(polished, iterations=found.iterations)
    return found


def _maximise(
    design: Design, family: Family, control: Control, given: Array | None, check: bool
) -> Estimate:
    likelihood = (FirthLikelihood if control.firth else Likelihood)(design, family)
    start = None if given is not None or control.follows_r(design.count) else warm_start(likelihood)
    start = start or cold_start(likelihood, given, check)
    summit = ascend(likelihood, start, control)

    solved, deviance, penalty = summit.solved, summit.deviance, 0.0
    if control.firth:
        solved = Likelihood(design, family).at(summit.beta)
        deviance, penalty = solved.deviance, -solved.information.log_determinant
    elif not family.loss_is_deviance:
        deviance = _deviance(design, family, summit.beta)
        penalty = summit.deviance - deviance
    return Estimate(
        design,
        family,
        summit.beta,
        deviance,
        solved.information,
        weighted_at=None if solved.means_only and design.width else solved.beta,
        iterations=summit.iterations if design.width else 0,
        converged=summit.converged and not summit.separation,
        on_boundary=summit.on_boundary,
        separation=summit.separation,
        penalty=penalty,
    )


def _deviance(design: Design, family: Family, beta: Array) -> float:
    def of_block(block: Block) -> float:
        return block.total(
            family.unit_deviance(block.y, family.link.inverse(block.predictor(beta)))
        )

    return float(design.total(of_block))


def _moved(beta: Array | None, old: Design, new: Design) -> Array | None:
    """The same linear predictors in other coordinates."""
    if beta is None:
        return None
    full = np.zeros((old.outputs, len(old.expansion.assign)))
    full[:, old.basis.kept(full.shape[1])] = old.basis.coefficients(beta.reshape(old.outputs, -1))
    return new.basis.working(new.basis.absorb(full)).ravel()
