"""The one restricted refit behind `anova`, `drop1`, `add1` and `step`."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.absorbed import Factors
from rglm.design.basis import PLAIN
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.engine.estimate import Estimate
from rglm.engine.information import factored
from rglm.engine.mixed.result import Random
from rglm.errors import ConvergenceWarning, GLMError, warn
from rglm.families import Distribution
from rglm.families.composite import Composite
from rglm.models.fitted import Fitted
from rglm.models.measures import empty_deviance
from rglm.models.model import Model
from rglm.models.working import on_blocks

OTHER_PEAK = 1e-3  # a gain in deviance that is not rounding


class Refit(NamedTuple):
    """The fit of a submodel.

    Attributes:
        deviance: What it minimised, with any penalty.
        rank: The number of its coefficients that are not aliased.
        estimate: The whole estimate, unless the deviance could be had without one.
    """

    deviance: float
    rank: int
    estimate: Estimate | None = None

    @classmethod
    def of(cls, found: Estimate) -> Refit:
        return cls(found.deviance + found.penalty, found.rank, found)

    @classmethod
    def held(cls, model: Model) -> Refit:
        """That of a model with some combinations of its coefficients held at zero."""
        assert model.held is not None
        return cls(model.least_held_deviance(), model.design.width - len(model.held))


@dataclass
class Refits:
    """The models within a design, each named by the numbers of its terms.

    Attributes:
        fit: The parent, which gives the distribution, the control and a start.
        design: The terms to choose among, which may be more than the parent's.
        for_scores: Whether the fits are for Rao's test, which needs each whole estimate.
        recoded: Whether a column's name may mean another column than it does in the parent.
        distribution: That of the wider model, if it is not the parent's.
        random: Its random part, which numbers the variables as it does.
        absorbed: Likewise its absorbed factors.
        known: The fits made so far.
    """

    fit: Fitted
    design: Design
    for_scores: bool = False
    recoded: bool = False
    distribution: Distribution | None = None
    random: Random | None = None
    absorbed: Factors | None = None
    known: dict[frozenset[int], Refit] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.for_scores:
            self.fit.require_independence("Rao's test", 'Use test="Chisq".')

    @classmethod
    def within(cls, fit: Fitted, for_scores: bool = False) -> Refits:
        """The models within a fit."""
        refits = cls(fit, fit.design, for_scores)
        refits.known[refits.everything] = Refit.of(fit.estimate)
        return refits

    @classmethod
    def around(cls, fit: Fitted, wider: Model, own: frozenset[int], for_scores: bool) -> Refits:
        """The models within a wider one, of whose terms the fit has its `own`."""
        refits = cls(fit, wider.design, for_scores, random=wider.random, absorbed=wider.absorbed)
        if isinstance(wider.distribution, Composite):  # terms can change a link, as a precision's
            refits.distribution = wider.distribution
        elif not fit.model.penalty:  # which would be that of the wider design
            refits.known[own] = Refit.of(fit.estimate)
        return refits

    @property
    def everything(self) -> frozenset[int]:
        """The numbers of all the terms."""
        return frozenset(range(len(self.design.expansion.terms)))

    def __getitem__(self, terms: Iterable[int]) -> Refit:
        key = frozenset(terms)
        if key not in self.known:
            with self.fit.data.unedited():
                self.known[key] = self._refit(key)
        return self.known[key]

    def _refit(self, terms: frozenset[int]) -> Refit:
        fit = self.fit
        # Where R stops shows in a score test, and in the deviance under a link that is not
        # canonical. Otherwise the parent's estimate is the better start.
        small = fit.call.control.follows_r(self.design.count)
        like_r = self.for_scores or (small and not fit.family.canonical)
        whole = replace(
            fit.model, design=self.design, distribution=self.distribution or fit.model.distribution
        )
        whole = replace(
            whole,
            control=replace(whole.control, like_r=like_r),
            random=self.random or whole.random,
            absorbed=self.absorbed or whole.absorbed,
        )
        if whole.penalty and terms != self.everything:
            widest = self[self.everything].estimate
            assert widest
            return Refit.held(replace(whole, design=widest.design).restricted(terms))

        model = whole if whole.penalty else whole.restricted(terms)
        if not (model.design.width or self.for_scores or model.random or model.absorbed):
            return Refit(empty_deviance(model.design, fit.family), 0)
        start = None if like_r or model.random else self._start(model.design)
        if start is not None and fit.family.linear and self.design is fit.design:
            # In least squares the deviance is a quadratic in β, so this needs no pass.
            change = fit.estimate.beta.copy()
            change[np.isin(self.design.expansion.assign, list(terms))] -= start
            rise = change @ (fit.estimate.information.stored @ change)
            return Refit(fit.deviance + rise, fit.rank - len(change) + len(start))
        found = model.fit(start)
        if found.design.count != fit.design.count:
            raise GLMError(
                "A model to compare with is separated in other rows than this one, and those are "
                "dropped beside absorbed factors. Fit the widest model, and use drop1 on that."
            )
        if not (found.converged or found.separation):
            labels = " + ".join(term.label for term in model.design.expansion.terms)
            warn(f"The refit with the terms {labels} did not converge.", ConvergenceWarning)
        is_within = self.design is fit.design and fit.family.has_several_peaks
        if is_within and found.deviance < fit.deviance - OTHER_PEAK:
            warn(
                "A smaller model has a higher likelihood than this fit, which is therefore not at "
                "its highest peak, so the tests are unreliable. Simplify the zero part.",
                ConvergenceWarning,
            )
        return Refit.of(found)

    def _start(self, design: Design) -> Array | None:
        """The parent's estimate, moved to make up for the dropped columns.

        This minimises the quadratic approximation to the parent's deviance with their
        coefficients at zero (Lawless and Singhal, 1978).
        """
        parent, copies = self.fit.estimate, design.copies
        is_ordinary = parent.design.basis is PLAIN and parent.converged and not parent.on_boundary
        if self.recoded or self.distribution or not is_ordinary:
            return None
        position = parent.design.expansion.names.get_indexer_for(design.expansion.names)
        if len(position) != design.width:  # names that repeat
            return None
        shared = np.tile(position >= 0, copies)
        first_of_predictor = parent.design.width * np.arange(copies)[:, None]
        in_parent = (first_of_predictor + position).ravel()[shared]
        start = np.zeros(len(shared))
        if len(in_parent) == len(parent.beta):
            start[shared] = parent.beta[in_parent]
        else:
            pull = parent.information.stored @ parent.beta
            start[shared] = parent.information.select(in_parent).solve(pull[in_parent])
        return start

    def before_absorbing(self) -> list[Refit]:
        """The fits before that of all absorbed factors: an intercept, and then each in turn."""
        fit = self.fit
        if not fit.absorbed:
            return []
        model, written = fit.model.restricted([]), fit.absorbed.factors.written
        fewer = (replace(model, absorbed=Factors(written[:k])) for k in range(1, len(written)))
        return [Refit(fit.null_deviance, 1), *(Refit.of(x.fit()) for x in fewer)]

    def score_test(self, smaller: Iterable[int], larger: Iterable[int]) -> float:
        """Rao's statistic for the terms that the larger model adds."""
        return rao(self.fit, self[smaller].estimate, self[larger].estimate)


def deviance_within(fit: Fitted, largest: Fitted) -> float:
    """A fit's deviance as it is compared with that of a larger one: under the latter's penalty."""
    penalty, names = largest.model.penalty, largest.parameters.names
    if not penalty or fit is largest:
        return Refit.of(fit.estimate).deviance
    if not fit.parameters.names.isin(names).all():
        raise GLMError(
            f"{penalty.name} fits are compared under the larger model's penalty, so each "
            "coefficient of the smaller must also be one of the larger's."
        )
    return Refit.held(largest.model.with_columns(names.isin(fit.parameters.names))).deviance


def rao(fit: Fitted, null: Estimate | None, alternative: Estimate | None) -> float:
    """Rao's (1948) statistic u′X(X′WX)⁻¹X′u, with u and W of the null fit and X of the other."""
    if penalty := fit.model.penalty:
        raise GLMError(
            f"A {penalty.name} fit has no Rao test. Use its penalised likelihood ratio, "
            "test='Chisq'."
        )
    fit.require_rows(in_memory=True)
    assert null and alternative
    if null.absorbed or alternative.absorbed:
        raise GLMError("Rao's test is not available with absorbed factors. Use test='Chisq'.")
    scores = null.design.array(on_blocks(null, lambda row: row.scores))
    weights = null.design.array(on_blocks(null, lambda row: row.weights))

    def sums(block: Block) -> tuple[Array, list[Array]]:
        rows = slice(block.start, block.stop)
        return block.transposed(scores[..., rows]).ravel(), block.cross(weights[..., rows])

    score, cross = alternative.design.total(sums)
    return float(score @ factored(alternative.design.assemble(cross)).solve(score))
