"""A model before it is fitted: linear predictors, a distribution, and any penalty."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from rglm.arrays import Array
from rglm.design.absorbed import Factors
from rglm.design.design import Design
from rglm.design.random import without_effects
from rglm.engine.absorbed.columns import AbsorbingDesign
from rglm.engine.absorbed.estimate import estimate_absorbed
from rglm.engine.absorbed.likelihood import AbsorbingLikelihood
from rglm.engine.estimate import Estimate, estimate
from rglm.engine.firth import FirthLikelihood
from rglm.engine.likelihood import Likelihood
from rglm.engine.mixed.estimate import estimate_mixed
from rglm.engine.mixed.result import Random
from rglm.engine.smooth.estimate import estimate_additive
from rglm.engine.smooth.result import Smoothness
from rglm.engine.stopping import Control
from rglm.engine.strategies import refit
from rglm.engine.theta import estimate_theta
from rglm.families import Binomial, Distribution, Poisson
from rglm.families.composite import Composite
from rglm.formula.expansion import Term

HELD_TOLERANCE = 1e-12  # for the Newton decrement: beyond every printed digit of a deviance
DEPENDS = 1e-7  # of a dependency among columns: a smaller share in it is rounding


class Penalty(NamedTuple):
    """Something added to the deviance, which the fit then minimises.

    Attributes:
        name: As in "a Firth fit".
        objective: The penalised likelihood.
        suits: Whether a distribution can take it.
        needs: In words, those that can.
        note: What a summary says of it.
    """

    name: str
    objective: type[Likelihood]
    suits: Callable[[Distribution], bool]
    needs: str
    note: str


def _suits_firth(distribution: Distribution) -> bool:
    return isinstance(distribution, Binomial | Poisson) and distribution.canonical


FIRTH = Penalty(
    "Firth",
    FirthLikelihood,
    _suits_firth,
    "Binomial with the logit link and Poisson with the log link",
    "Estimates are Firth's; the deviance and AIC are not penalised.",
)
PENALTIES = {"ml": None, "firth": FIRTH}  # by the value of the option `method`


class LinearPredictor(NamedTuple):
    """One η: its name, and the terms whose columns it combines."""

    name: str
    terms: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Model:
    """All that defines a fit, with no estimate.

    Attributes:
        design: The rows, and the columns and offsets of every linear predictor.
        distribution: That of the response, given the predictors.
        penalty: What is added to its deviance, if anything.
        control: When the iteration stops.
        held: Of shape (m, p): combinations of the engine's coordinates that no step may change.
        random: The random part, which the likelihood integrates out.
        smoothness: How to choose that of any terms with a penalty.
        absorbed: The factors whose effects are estimated, but are not among the coefficients.
    """

    design: Design
    distribution: Distribution
    penalty: Penalty | None
    control: Control
    held: Array | None = None
    random: Random | None = None
    smoothness: Smoothness | None = None
    absorbed: Factors | None = None

    @property
    def predictors(self) -> list[LinearPredictor]:
        """The K linear predictors."""
        terms = self.design.expansion.terms
        thresholds = next((x.copies for x in terms if x.copies), ())
        if names := [*self.distribution.groups, *thresholds]:
            return [LinearPredictor(name, terms) for name in names]
        return [
            LinearPredictor(part.name, tuple(term for term in terms if term.owner == k))
            for k, part in enumerate(self.distribution.parts)
        ]

    def objective(self) -> Likelihood:
        """What a fit minimises, as a function of β and then of any absorbed effects."""
        if self.absorbed:
            design = self.design.on(self.design.source.derive(without_effects))
            both = AbsorbingDesign(design, self.absorbed)
            return AbsorbingLikelihood(both, self.distribution, constraints=self.held)
        kind = self.penalty.objective if self.penalty else Likelihood
        return kind(self.design, self.distribution, constraints=self.held)

    def fit(self, start: Array | None = None) -> Estimate:
        """The estimate. `start` is in the design's coordinates."""
        if self.smoothness:

            def fit_plain(design: Design, columns: Array) -> Estimate:
                return (
                    replace(self, design=design)
                    .plain()
                    .fit(None if start is None else start[columns])
                )

            return estimate_additive(
                self.design, self.distribution, self.smoothness, self.control, fit_plain
            )
        if self.absorbed:
            return estimate_absorbed(
                self.design, self.distribution, self.absorbed, self.control, start
            )
        if self.random:
            return estimate_mixed(
                self.plain().fit(start), self.distribution, self.random, self.control
            )
        if self.distribution.estimates_theta:
            return estimate_theta(self.design, self.distribution.link, self.control, start)
        return estimate(self.design, self.distribution, self.control, start, type(self.objective()))

    # Restrictions

    def plain(self) -> Model:
        """The model without its random part, or any smoothing."""
        design = self.design.on(self.design.source.derive(without_effects))
        return Model(design, self.distribution, None, Control(like_r=False))

    def restricted(self, keep: Collection[int] | None = None, hold: Array | None = None) -> Model:
        """The model with only some of its terms, or with some combinations of β held still."""
        if keep is None:
            return replace(self, held=hold)
        expansion = self.design.expansion
        if self.penalty:
            return self.with_columns(np.isin(expansion.assign, list(keep)))
        source = self.design.source
        if not (
            self.random or self.smoothness
        ):  # R's refits see only proportions and weights, and start accordingly
            source = source.derive(lambda rows: replace(rows, trials=None))
        design = Design(source, expansion.select(sorted(keep)), outputs=self.design.outputs)
        return replace(self, design=design)

    def with_columns(self, free: Array) -> Model:
        """The model with the other columns' coefficients held at zero, under the whole penalty.

        Penalties of different models are not comparable (Heinze and Schemper, 2002).
        """
        basis = self.design.basis
        kept = basis.kept(len(free))
        held = np.equal.outer(np.flatnonzero(~free[kept]), np.arange(len(kept))).astype(float)
        if basis.null is not None and (stand_ins := basis.null[free[sorted(basis.aliased)]]).size:
            # A free column that is aliased can stand in for those that it depends on.
            sizes = np.sqrt(self.design.gram(lambda block: None).diagonal())
            scaled = stand_ins[:, kept] * sizes
            scaled /= np.linalg.norm(scaled, axis=1, keepdims=True).clip(np.finfo(float).tiny)
            _, values, vectors = linalg.svd(scaled @ held.T)
            held = vectors[np.count_nonzero(values > DEPENDS) :] @ held * sizes
        gradients = np.zeros((len(held), len(free)))
        gradients[:, kept] = held
        return replace(self, held=basis.columns(gradients))

    def least_held_deviance(self) -> float:
        """The least of the objective among the β whose held combinations are zero."""
        design, objective = self.design, self.objective()
        assert self.held is not None
        beta = np.zeros(design.width)
        if design.expansion.intercept and not self.held[:, 0].any():
            null = replace(self, design=Design(design.source, design.expansion.null), held=None)
            beta[0] = null.fit().beta[0]
        best = refit(objective, objective.at(design.basis.coordinates(beta)), HELD_TOLERANCE)
        return best.deviance - best.newton_decrement

    def remedy_for_separation(self, causes: Sequence[str]) -> str:
        """What `check` advises, given the words for where the fit is separated."""
        if isinstance(self.distribution, Composite):
            return self.distribution.remedy_for_limits(causes)
        if FIRTH.suits(self.distribution) and not (self.random or self.smoothness or self.absorbed):
            return 'Try update(fit, method="firth").'
        return "Merge or drop the levels concerned."
