"""Residuals, and responses drawn from the fitted distribution."""

import zlib
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.basics.excluding import random_left_out
from rglm.basics.random import chosen_effects
from rglm.design.random import Effects
from rglm.design.rows import Labelled
from rglm.errors import GLMError, choice
from rglm.models.fitted import Fitted
from rglm.models.simulation import changes_of_effects, draw, row_dispersions
from rglm.models.tails import normal_quantile
from rglm.models.variances import random_spreads
from rglm.models.working import Working

ResidualType = Literal["deviance", "pearson", "working", "response", "quantile"]


def residuals[Shape: Labelled](
    fit: Fitted[Shape], type: ResidualType | None = None, seed: Any = None
) -> Shape:
    """Residuals: "deviance", "pearson", "working", "response" or "quantile". R: `residuals`.

    As in R, the default is "deviance", but "response" for `lm` and multinomial fits. Quantile
    residuals (R: `statmod::qresid`) are standard normal under the model; for discrete responses
    they are randomised, and `seed` makes them repeatable.

    Examples:
        >>> fit = glm("breaks ~ wool * tension", warpbreaks, Poisson())
        >>> round(float((residuals(fit) ** 2).sum()), 2)
        182.31
    """
    kind = choice("type", type or fit.style.residuals, get_args(ResidualType))
    allowed = ("response", "pearson", *["quantile"] * fit.family.is_ordered)
    if fit.family.has_classes and kind not in allowed:
        raise GLMError(
            f"A {kind} residual has no meaning for this {fit.family.name} fit: use 'response' or "
            "'pearson', one per class."
        )
    if kind == "deviance" and not fit.family.loss_is_deviance and not fit.has_one_predictor:
        raise GLMError(f"The {fit.family.name} family has no deviance residuals. Use 'pearson'.")
    if kind != "quantile":
        return fit.per_row(attrgetter(f"{kind}_residuals"), fit.family.classes or None)
    family, dispersions, entropy = fit.family, row_dispersions(fit), _entropy(seed)

    def quantile(row: Working) -> Array:
        own = dispersions(row)
        low = family.distribution_function(family.previous(row.y, own), row.eta, own)
        high = family.distribution_function(row.y, row.eta, own)
        chance = low + (high - low) * _generator(entropy, row).random(row.block.size)
        return np.where(row.block.prior > 0, normal_quantile(chance), np.nan)

    return fit.per_row(quantile)


def simulate(
    fit: Fitted, nsim: int = 1, seed: Any = None, re_form: str | None = "~0"
) -> pd.DataFrame:
    """Responses drawn from the fitted model, as columns `sim_1`, `sim_2`, ... R: `simulate`.

    A factor response gives its labels, and `cbind(successes, failures)` the successes. A mixed
    model draws new random effects too, but for those that `re_form` names; None keeps them all.
    So does a `gam`, unlike in mgcv. Its smooths stay as they were fitted.

    Examples:
        >>> simulate(glm("breaks ~ wool", warpbreaks, Poisson()), nsim=3, seed=1).shape
        (54, 3)
    """
    check_nsim(nsim)
    family, dispersions, entropy = fit.family, row_dispersions(fit), _entropy(seed)
    changes = _changes(fit, re_form, nsim, np.random.default_rng(entropy))
    classes = fit.recipe.classes
    counted = fit.response.startswith("cbind(")
    if family.has_classes and counted:
        raise GLMError(
            "simulate draws one class per row, so it needs a factor response, not cbind()."
        )

    def of_block(row: Working) -> Array:
        rng, trials = _generator(entropy, row), row.block.floats(row.block.rows.trials)
        own = 1.0 if classes else dispersions(row)
        if trials is not None and family.discrete:
            own = family.row_dispersion(1.0, np.maximum(trials, 1))
        draws = np.array([draw(row, rng, own, change) for change in changes], float)
        return draws if trials is None else np.rint(draws * trials)

    draws = fit.per_row(of_block, [f"sim_{i + 1}" for i in range(nsim)])
    if family.has_classes or len(classes) == 2:
        return draws.assign(**{name: as_labels(draws[name], classes) for name in draws.columns})
    return draws


def _changes(
    fit: Fitted, re_form: str | None, count: int, rng: np.random.Generator
) -> Sequence[Effects | Array | None]:
    """For each simulation, what turns the fitted random effects into new ones."""
    if not fit.recipe.has_random_smooths:
        kept = None if re_form == "~0" else chosen_effects(fit, re_form)
        return [changes_of_effects(fit, rng, kept) for _ in range(count)]
    parameters, drawn = fit.parameters, random_left_out(fit, re_form)
    is_drawn = np.zeros(len(parameters.names), bool)
    for smooth in fit.recipe.expansion.smooths:
        is_drawn[smooth.columns] = smooth.label in drawn
    new = random_spreads(fit) * rng.standard_normal((count, len(is_drawn)))
    changes = (new - parameters.from_engine(fit.estimate.beta)) * is_drawn
    return list(fit.design.basis.coordinates(changes[:, parameters.kept]))


def as_labels(numbers: Any, classes: Any) -> Any:
    """A Series of class numbers, in memory or lazy, as a categorical one of the classes' names."""
    if not isinstance(numbers, pd.Series):
        return numbers.map_partitions(as_labels, classes)
    codes = np.nan_to_num(numbers.to_numpy(), nan=-1).astype(int)
    return pd.Series(pd.Categorical.from_codes(codes, classes), numbers.index, name=numbers.name)


def check_nsim(nsim: Any) -> None:
    """Refuse a number of draws that is none."""
    if not (isinstance(nsim, int | np.integer) and nsim > 0):
        raise GLMError(f"nsim must be a positive whole number, not {nsim!r}.")


def _entropy(seed: Any) -> int:
    return int(np.random.default_rng(seed).integers(2**62))


def _generator(entropy: int, row: Working) -> np.random.Generator:
    """A stream of its own for each block, whichever thread or partition it falls to."""
    data = row.block.rows.data
    place = repr(data.index[:1].tolist()).encode() if data else b""
    return np.random.default_rng([entropy, row.block.start, zlib.crc32(place + row.y.tobytes())])
