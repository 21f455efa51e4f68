"""How a mixed model divides the variance on the scale of its link.

The definitions are those of Nakagawa and Schielzeth (2013), with Johnson's (2014) mean over the
rows for random slopes, and the distributions' own variances of Nakagawa and others (2017).
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.estimate import Estimate
from rglm.engine.stopping import Control
from rglm.errors import GLMError
from rglm.families import Family, Gamma
from rglm.families.beta import Beta
from rglm.formula.expansion import INTERCEPT, Expansion, Term
from rglm.models.model import Model
from rglm.models.working import Working, on_blocks

# That of the error of a latent response, which a threshold cuts into classes. Cauchy's has none.
LATENT = {"logit": math.pi**2 / 3, "probit": 1.0}
LATENT |= dict.fromkeys(("cloglog", "loglog"), math.pi**2 / 6)


class Explained(NamedTuple):
    """The shares of the variance, under their names in `glance`."""

    icc: float
    r_squared_marginal: float
    r_squared_conditional: float


class _Spread(NamedTuple):
    """What the rows give.

    Attributes:
        fixed: The variance of Xβ.
        random: For each factor, the mean of z′Σz.
        centre: The mean of Xβ and the offset, for each linear predictor.
        trials: The mean number in a row.
    """

    fixed: float
    random: Array
    centre: Array
    trials: float


def explained(found: Estimate, control: Control) -> Explained:
    """Each is NaN where the distribution has no variance on the scale of its link."""
    assert found.mixed
    spread = _spread(found)
    # A level for each row ties no rows together, so it belongs to the noise.
    is_noise = np.array([x.count == found.design.count for x in found.mixed.groupings])
    between = spread.random[~is_noise].sum()
    noise = spread.random[is_noise].sum() + _of_distribution(found, spread, control)
    fixed = math.nan if found.separation else spread.fixed
    total = fixed + between + noise
    shares = between / (between + noise), fixed / total, (fixed + between) / total
    return Explained(*map(float, shares))


def _spread(found: Estimate) -> _Spread:
    assert found.mixed
    family, design, beta = found.family, found.design, found.beta.reshape(found.design.shape)
    effects, roots = found.mixed.effects, found.mixed.roots
    has_trials = family.weights_are_counts and not family.has_classes
    has_trials = has_trials and bool(design.total(_shows_trials))
    are_frequencies = not has_trials and family.likelihood_size(0, 1) != 0

    def counts(block: Block) -> Array:
        return block.prior if are_frequencies else np.ones(block.size)

    def means(row: Working) -> list[Array]:
        block, w = row.block, counts(row.block)
        place = block.rows, block.start, block.stop
        own = [((root.T @ x.columns(*place)) ** 2) @ w for x, root in zip(effects.groupings, roots)]
        typical = block.shifted(row.eta, -effects.at(*place))
        return [
            np.array([w.sum(), block.prior.sum()]),
            np.array([x.sum() for x in own]),
            np.atleast_2d(typical) @ w,
            np.atleast_2d(block.times(beta)) @ w,
        ]

    (size, weight), *sums = design.total(on_blocks(found, means))
    random, centre, mean = (x / size for x in sums)
    squares = design.total(lambda b: (b.times(beta) - mean[:, None]) ** 2 @ counts(b))
    # The divisor is R's n − 1, where weights below one cannot take away a whole row.
    variances = squares / (size - min(1, size / design.count))
    # With nominal terms, each threshold has a fixed part of its own.
    is_one = not family.is_ordered or np.allclose(variances, variances[0])
    trials = weight / size if has_trials else 1.0
    return _Spread(variances[0] if is_one else math.nan, random, centre, trials)


def _shows_trials(block: Block) -> int:
    """Weights on responses of 0 and 1 alone are frequencies."""
    return int(block.rows.trials is not None or block.y @ (1 - block.y) > 0)


def _of_distribution(found: Estimate, spread: _Spread, control: Control) -> float:
    assert found.mixed
    family, link, dispersion = found.family, found.family.link.name, found.mixed.dispersion
    if family.linear:
        return dispersion
    if family.weights_are_counts:
        return LATENT.get(link, math.nan) / spread.trials
    if isinstance(family, Beta):  # by the delta method
        eta = spread.centre[:, None]
        return (family.response_variance(eta) / family.link.derivative(eta[0]) ** 2).item()
    if isinstance(family, Gamma) and link == "log":
        return math.log1p(dispersion)
    if not (isinstance(family, Family) and family.is_count and link in ("log", "sqrt")):
        return math.nan
    if link == "sqrt":  # which makes a Poisson variance constant
        return 0.25 if family.variance_is_mean else math.nan
    mean = _mean_count(found, control)
    return math.log1p(family.variance(np.array(mean)) / mean**2)  # as if it were lognormal


def _mean_count(found: Estimate, control: Control) -> float:
    """That of the model with only an intercept, the offset and the random terms."""
    assert found.mixed
    design, family = found.design, found.family
    if found.theta_error is not None:
        family = type(family)(link=family.link)  # whose theta is estimated afresh
    null = Design(design.source, Expansion(design.expansion.variables, (Term(INTERCEPT, ()),)))
    try:
        fit = Model(
            null, family, None, replace(control, trace=False), random=found.mixed.random
        ).fit()
    except GLMError:
        return math.nan
    spread = _spread(fit)
    return float(np.exp(spread.centre[0] + spread.random.sum() / 2))
