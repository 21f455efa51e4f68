"""Draws of a mixed model's random effects, given its responses.

The conditional modes are fitted to the responses, so residuals from them are too small and are
correlated, and the modes themselves are shrunken. A draw from the effects' conditional distribution
has no such fault. If the model is true, the draw and the responses have just the joint distribution
that the true effects and the responses have (Waagepetersen, 2006). So the drawn effects are a
normal sample, and given them the rows are independent.

The draws come from a Markov chain that starts at the modes. Given the other factors, one factor's
levels are independent, so a pass over the rows takes a Metropolis–Hastings step for them all. The
proposal is a Newton step plus normal noise, which for a linear model is always accepted.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array, by_level
from rglm.design.block import Block
from rglm.design.random import Effects, Grouping
from rglm.engine.information import Information, factored
from rglm.models.fitted import Fitted
from rglm.models.working import Working, on_blocks

WARM_UP = 10  # sweeps before the first draw. The proposal is nearly exact, so few are needed.
# Added to a seed, so that the chain shares no numbers with data that were simulated from that seed.
STREAM = 0x6D69786564


def with_effects[M: Fitted](fit: M, effects: Effects | None) -> M:
    """The fit whose rows carry other random effects, or none. Its parameters are unchanged."""
    carrying = partial(replace, effects=effects)
    found = replace(fit.estimate, design=fit.design.on(fit.design.source.derive(carrying)))
    if effects and found.mixed:
        found = replace(found, mixed=replace(found.mixed, effects=effects))
    recipe = replace(fit.recipe, effects=effects)
    return replace(fit, recipe=recipe, estimate=found, rows=fit.rows.derive(carrying))


def at_drawn_effects[M: Fitted](fit: M, count: int = 1, seed: Any = 0) -> list[M]:
    """The fit at each of some draws. One without random effects is its own only draw."""
    if not fit.mixed:
        return [fit]
    fit.require_rows()
    rng = np.random.default_rng([STREAM, int(np.random.default_rng(seed).integers(2**62))])
    effects, draws = fit.mixed.effects, []
    factors = [_Factor.of(fit, k) for k in range(len(effects.groupings))]
    states = [x.start(fit) for x in factors]
    for sweep in range(WARM_UP + count):
        for k, factor in enumerate(factors):
            if len(factors) > 1:  # the others have moved
                states[k] = factor.state(fit, effects, states[k].u)
            states[k] = factor.step(fit, effects, states[k], rng)
            effects = factor.placed(effects, states[k].u)
        if sweep >= WARM_UP:
            draws.append(with_effects(fit, effects))
    return draws


def conditional_information(fit: Fitted) -> Information:
    """X′WX, which is the information for β if the random effects are known."""
    if not fit.mixed:
        return fit.estimate.information
    return factored(fit.design.assemble(fit.sum_rows(lambda row: row.block.cross(row.weights))))


class _State(NamedTuple):
    """One factor's levels.

    Attributes:
        u: Their effects Λ⁻¹b, of shape (q, J).
        loss: For each, −2 times the log of its conditional density, up to a constant.
        target: Where a Newton step from there leads.
    """

    u: Array
    loss: Array
    target: Array


class _Factor(NamedTuple):
    """The proposal for one factor.

    Attributes:
        number: Its place among the fit's.
        root: Λ.
        axes: For each level, the eigenvectors of I + Λ′Z′WZΛ at the modes, of shape (J, q, q).
        precisions: The eigenvalues, of shape (q, J).
    """

    number: int
    root: Array
    axes: Array
    precisions: Array

    @classmethod
    def of(cls, fit: Fitted, number: int) -> _Factor:
        assert fit.mixed
        grouping, root = fit.mixed.groupings[number], fit.mixed.roots[number]

        def cross(row: Working) -> Array:
            z, codes = _columns(grouping, root, row.block)
            weights = row.block.along_shift(row.block.weights_along_shift(row.weights))
            return np.array([by_level(z * (x * weights), codes, grouping.count) for x in z])

        values, axes = np.linalg.eigh(fit.design.whole(on_blocks(fit.estimate, cross)).T)
        # A likelihood that is not concave can have negative weights.
        return cls(number, root, axes, 1 + np.maximum(values.T, 0) / fit.dispersion)

    def placed(self, effects: Effects, u: Array) -> Effects:
        values = list(effects.values)
        values[self.number] = self.root @ u
        return replace(effects, values=tuple(values))

    def start(self, fit: Fitted) -> _State:
        assert fit.mixed
        effects = fit.mixed.effects
        # Each column of Λ is scaled to its own variable, whose units must not decide the rank.
        sizes = np.linalg.norm(self.root, axis=1, keepdims=True)
        sizes[sizes == 0] = 1
        u = np.linalg.pinv(self.root / sizes) @ (effects.values[self.number] / sizes)
        return self.state(fit, effects, u)

    def state(self, fit: Fitted, effects: Effects, u: Array) -> _State:
        """One pass. A level at which some mean is out of range gets a loss of NaN."""
        grouping, root = effects.groupings[self.number], self.root

        def sums(row: Working) -> Array:
            z, codes = _columns(grouping, root, row.block)
            loss, scores, _ = row.family.working(row.y, row.eta)
            low, high = row.family.eta_range
            is_valid = np.atleast_2d((low < row.eta) & (row.eta < high)).all(axis=0)
            values = np.vstack(
                [np.where(is_valid, loss, np.nan), z * row.block.along_shift(scores)]
            )
            return by_level(row.block.weighted(values), codes, grouping.count)

        moved = with_effects(fit, self.placed(effects, u))
        totals = moved.design.whole(on_blocks(moved.estimate, sums)) / fit.dispersion
        with np.errstate(all="ignore"):
            step = self._from_axes(self._to_axes(totals[1:] - u) / self.precisions)
            return _State(u, totals[0] + (u * u).sum(axis=0), u + step)

    def step(self, fit: Fitted, effects: Effects, old: _State, rng: np.random.Generator) -> _State:
        noise = rng.standard_normal(old.u.shape)
        with np.errstate(all="ignore"):
            u = old.target + self._from_axes(noise / np.sqrt(self.precisions))
            new = self.state(fit, effects, u)
            back = self._to_axes(old.u - new.target) ** 2 * self.precisions
            rise = new.loss - old.loss + (back - noise**2).sum(axis=0)
            is_taken = rise < 2 * rng.standard_exponential(len(rise))
        return _State(*(np.where(is_taken, *both) for both in zip(new, old)))

    def _to_axes(self, vectors: Array) -> Array:
        return np.asarray(np.einsum("jab,aj->bj", self.axes, vectors))

    def _from_axes(self, vectors: Array) -> Array:
        return np.asarray(np.einsum("jab,bj->aj", self.axes, vectors))


def _columns(grouping: Grouping, root: Array, block: Block) -> tuple[Array, Array]:
    """Λ′Z′, and each row's level."""
    place = block.rows, block.start, block.stop
    return root.T @ grouping.columns(*place), grouping.codes(*place)
