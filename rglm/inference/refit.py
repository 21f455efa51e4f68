"""Fits to some of the terms of a design that is already built."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.basis import PLAIN
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.estimate import Estimate, estimate
from rglm.engine.firth import FirthLikelihood
from rglm.engine.information import Information, factored
from rglm.engine.stopping import Control
from rglm.engine.strategies import refit
from rglm.errors import ConvergenceWarning, GLMError, warn
from rglm.models.model import Model, empty_deviance
from rglm.models.working import Working

FIRTH = Control(firth=True, like_r=False)
FIRTH_TOLERANCE = 1e-12  # for the Newton decrement: beyond every printed digit of a deviance


class Refit(NamedTuple):
    """The fit of a submodel.

    Attributes:
        deviance: What it minimised, which for a Firth fit is the penalised deviance.
        rank: The number of its coefficients that are not aliased.
        estimate: The whole estimate, unless the deviance could be had without one.
    """

    deviance: float
    rank: int
    estimate: Estimate | None = None


@dataclass
class Submodels:
    """The models within a design, each named by the numbers of its terms.

    Attributes:
        fit: The parent, which gives the family, the control and a start.
        design: The terms to choose among, which may be more than the parent's.
        for_scores: Whether the fits are for Rao's test, which needs each whole estimate.
        known: The fits made so far.
    """

    fit: Model
    design: Design
    for_scores: bool = False
    known: dict[frozenset[int], Refit] = field(default_factory=dict)

    @classmethod
    def of(cls, fit: Model, for_scores: bool = False) -> "Submodels":
        """The models within a fit."""
        own = Refit(fit.deviance + fit._estimate.penalty, fit.rank, fit._estimate)
        submodels = cls(fit, fit._design, for_scores)
        submodels.known[submodels.everything] = own
        return submodels

    @property
    def like_r(self) -> bool:
        """Whether to take R's steps. Where R stops shows in a score test, and in the deviance
        under a link that is not canonical. Otherwise the parent's estimate is the better start."""
        small = self.fit._call.control.follows_r(self.design.count)
        return self.for_scores or (small and not self.fit.family.canonical)

    @property
    def everything(self) -> frozenset[int]:
        """The numbers of all the terms."""
        return frozenset(range(len(self.design.expansion.terms)))

    def __getitem__(self, terms: Iterable[int]) -> Refit:
        key = frozenset(terms)
        if key not in self.known:
            self.known[key] = self._refit(key)
        return self.known[key]

    def _refit(self, terms: frozenset[int]) -> Refit:
        fit, expansion = self.fit, self.design.expansion
        control = replace(fit._call.control, trace=False, like_r=self.like_r)
        members = np.isin(expansion.assign, list(terms))
        if control.firth and terms != self.everything:
            whole = self[self.everything].estimate
            assert whole
            return restricted_firth(whole, members)
        # R's refits see only proportions and weights, and start accordingly.
        source = self.design.source.derive(lambda rows: replace(rows, trials=None))
        design = Design(source, expansion.select(sorted(terms)), outputs=self.design.outputs)
        if not design.width and not self.for_scores:
            return Refit(empty_deviance(design, fit.family), 0)
        start = None if self.like_r else self._start(design)
        if start is not None and fit.family.linear and self.design is fit._design:
            # In least squares the deviance is a quadratic in β, so this needs no pass.
            change = fit._estimate.beta.copy()
            change[members] -= start
            rise = change @ fit._estimate.information.matrix @ change
            return Refit(fit.deviance + rise, len(start))
        found = estimate(design, fit.family, control, start)
        if not (found.converged or found.separation):
            labels = " + ".join(term.label for term in design.expansion.terms)
            warn(f"The refit with the terms {labels} did not converge.", ConvergenceWarning)
        return Refit(found.deviance + found.penalty, len(found.beta), found)

    def _start(self, design: Design) -> Array | None:
        """The parent's estimate, moved to make up for the dropped columns.

        This minimises the quadratic approximation to the parent's deviance with their
        coefficients at zero (Lawless and Singhal, 1978).
        """
        parent, outputs = self.fit._estimate, design.outputs
        if parent.design.basis is not PLAIN or not parent.converged or parent.on_boundary:
            return None
        position = parent.design.expansion.names.get_indexer_for(design.expansion.names)
        if len(position) != design.width:  # names that repeat
            return None
        shared = np.tile(position >= 0, outputs)
        first_of_predictor = parent.design.width * np.arange(outputs)[:, None]
        in_parent = (first_of_predictor + position).ravel()[shared]
        start = np.zeros(len(shared))
        if len(in_parent) == len(parent.beta):
            start[shared] = parent.beta[in_parent]
        else:
            matrix = parent.information.matrix[in_parent]
            start[shared] = Information(matrix[:, in_parent]).solve(matrix @ parent.beta)
        return start

    def score_test(self, smaller: Iterable[int], larger: Iterable[int]) -> float:
        """Rao's statistic for the terms that the larger model adds."""
        null, alternative = self[smaller].estimate, self[larger].estimate
        return rao(self.fit, null, alternative)


def rao(fit: Model, null: Estimate | None, alternative: Estimate | None) -> float:
    """Rao's (1948) statistic u′X(X′WX)⁻¹X′u, with u and W of the null fit and X of the other."""
    if fit._call.method == "firth":
        raise GLMError(
            "A Firth fit has no Rao test. Use its penalised likelihood ratio, test='Chisq'."
        )
    fit._require_rows_in_memory()
    assert null and alternative
    shape, earlier = null.design.shape, null.information_at

    def at_null(block: Block) -> Working:
        at = None if earlier is None else earlier.reshape(shape)
        return Working(block, null.family, null.beta.reshape(shape), at)

    scores = null.design.array(lambda block: at_null(block).scores)
    weights = null.design.array(lambda block: at_null(block).weights)

    def sums(block: Block) -> tuple[Array, list[Array]]:
        rows = slice(block.start, block.stop)
        return block.transposed(scores[..., rows]).ravel(), block.cross(weights[..., rows])

    score, cross = alternative.design.total(sums)
    return float(score @ factored(alternative.design.assemble(cross)).solve(score))


def restricted_firth(whole: Estimate, free: Array) -> Refit:
    """Hold the other columns' coefficients at zero, but keep the whole model's penalty.

    Penalties of different models are not comparable; this is the test of Heinze and Schemper
    (2002).
    """
    design = whole.design
    free = free[design.basis.kept(len(free))]
    held = design.basis.coefficients(np.eye(design.width)).T[~free]
    likelihood = FirthLikelihood(design, whole.family, constraints=held)
    null = Design(design.source, design.expansion.null)
    beta = np.zeros(design.width)
    if design.expansion.intercept and free[0]:
        beta[0] = estimate(null, whole.family, FIRTH).beta[0]
    best = refit(likelihood, likelihood.at(design.basis.coordinates(beta)), FIRTH_TOLERANCE)
    return Refit(best.deviance - best.newton_decrement, int(free.sum()))
