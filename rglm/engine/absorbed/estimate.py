"""The whole fit with absorbed factors: drop the rows that say nothing, and maximise on the rest."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.absorbed import CentredDesign, Factors, only
from rglm.design.design import Design
from rglm.design.random import without_effects
from rglm.design.rows import NoRows, Rows
from rglm.engine import strategies
from rglm.engine.absorbed import aliases
from rglm.engine.absorbed.cells import without_perfect_groups
from rglm.engine.absorbed.columns import AbsorbingDesign
from rglm.engine.absorbed.likelihood import (
    AbsorbingInformation,
    AbsorbingLikelihood,
    Progress,
    has_no_units,
)
from rglm.engine.absorbed.rank import NullSpace, connected_sets, null_space
from rglm.engine.absorbed.result import Absorbed
from rglm.engine.absorbed.starts import first_iterate
from rglm.engine.absorbed.stopping import LEAVING, AbsorbingRule, leaving
from rglm.engine.estimate import Estimate, total_deviance
from rglm.engine.irls import Run
from rglm.engine.likelihood import Iterate
from rglm.engine.starts import IllConditioned
from rglm.engine.stopping import EXACT, R_ROWS, Control
from rglm.engine.theta import estimate_theta
from rglm.errors import DataError
from rglm.families import Distribution
from rglm.threads import single_threaded_blas

MAX_ENTRIES = 100_000_000  # levels times columns: the solver holds a few such arrays, of 800 MB
NULL_NOISE = 1e-6  # of a null vector's entries, which are near 1


@np.errstate(all="ignore")  # a wild step is judged by its deviance
def estimate_absorbed(
    design: Design, family: Distribution, factors: Factors, control: Control, start: Array | None
) -> Estimate:
    """The estimate, whose design is centred and whose rows carry the effects."""
    design = Design(design.source.derive(without_effects), design.expansion)
    if factors.levels.count * design.width > MAX_ENTRIES:
        raise DataError(
            f"The model has {design.width:,} coefficients and {factors.levels.count:,} absorbed "
            f"levels, whose product may be at most {MAX_ENTRIES:,}. Absorb its other factors too."
        )
    with single_threaded_blas():
        search = Search(Problem.of(design, family, factors), start)
        if family.estimates_theta:
            found = estimate_theta(search.problem.design, family.link, control, fit_at=search.fit)
        else:
            found = search.fit(search.problem.design, family, control)
        return search.problem.reported(found)


class Problem(NamedTuple):
    """The rows and columns that are left to fit.

    Attributes:
        design: On the rows kept.
        codes: Those of their cells.
        null: That of the factors, counting the levels that have no rows.
        known: What will be reported, but for the effects and their rank.
        is_conditioned: Whether the aliased columns are known.
    """

    design: AbsorbingDesign
    codes: Array
    null: NullSpace
    known: Absorbed
    is_conditioned: bool = False

    @classmethod
    def of(cls, design: Design, family: Distribution, factors: Factors) -> Problem:
        """Without the groups that are fitted perfectly."""
        source, codes, filters = without_perfect_groups(design.source, factors, family)
        known = Absorbed(factors, np.zeros(0), 0, design.count - source.count, filters=filters)
        both = AbsorbingDesign(design.on(source), factors)
        return cls(both, codes, null_space(codes, factors.levels), known)

    @property
    def rank(self) -> int:
        return self.design.shape[0] - self.null.dimension

    def conditioned(self) -> Problem:
        """Without the aliased columns."""
        factors, known = self.design.factors, self.known
        columns, slopes, effects = aliases.condition(self.design, factors)
        if slopes.any():
            known = replace(known, open_slopes=slopes, open_effects=effects)
        return Problem(AbsorbingDesign(columns, factors), self.codes, self.null, known, True)

    def reported(self, found: Estimate) -> Estimate:
        """With the slopes alone as its coefficients."""
        design, information, known = self.design, found.information, self.known
        assert isinstance(information, AbsorbingInformation)
        factors, centres = design.factors, information.centres
        slopes, effects = np.split(found.beta, [design.width])
        if isinstance(design.columns, CentredDesign):
            effects = effects - design.columns.centres @ slopes
            centres = centres + design.columns.centres

        has_rows = factors.levels.sums(None, self.codes) > 0
        rank = factors.levels.count - self.null.dimension
        known = replace(known, values=np.where(has_rows, effects, np.nan), rank=rank)
        _set_references(known, self.codes)
        if known.unidentified:
            open_effects = self.null.vector / NULL_NOISE
            open_effects += 0 if known.open_effects is None else known.open_effects
            known = replace(known, open_effects=open_effects)

        source = design.source.derive(known.effects.added_to)
        return replace(
            found,
            design=CentredDesign(source, design.expansion, design.basis, factors, centres),
            beta=slopes,
            information=information.within,
            information_at=slopes,
            route=("absorbed factors", *found.route),
            absorbed=known,
        )


@dataclass
class Search:
    """Fits a problem, and moves on to a smaller one when it finds separation or an alias.

    Attributes:
        problem: The present one.
        given: The user's starting slopes, while the problem is the first.
        progress: What its last solution hands on.
    """

    problem: Problem
    given: Array | None = None
    progress: Progress = field(default_factory=Progress)

    def fit(
        self, design: Design, family: Distribution, control: Control, start: Array | None = None
    ) -> Estimate:
        """The estimate of slopes and effects together, in the place of `engine.estimate`."""
        start = start if design is self.problem.design else None
        run, route = self._maximise(family, control, start, seeks_separation=True)
        if family.attains_bounds and _is_moving(run):
            if found := self._without_separated(run.iterate, family, control):
                return replace(found, iterations=run.iterations + found.iterations)
            run, _ = self._maximise(family, control, run.iterate.beta, seeks_separation=False)
        elif family.bounds[0] == -math.inf and has_no_units(family) and _is_moving(run):
            run = run._replace(converged=False)  # negative responses take a mean towards zero

        last = run.iterate
        beta, deviance, information = last.beta, last.deviance, last.information
        if run.converged and not run.on_boundary:
            beta, deviance = beta + last.step, max(deviance - last.newton_decrement, 0)
        if not (family.canonical and run.converged and not run.on_boundary):
            information = self._likelihood(family).at(beta).information
        if not family.loss_is_deviance:
            deviance = total_deviance(self.problem.design, family, beta)
        return Estimate(
            self.problem.design,
            family,
            beta,
            deviance,
            information,
            information_at=beta,
            iterations=run.iterations,
            converged=run.converged,
            on_boundary=run.on_boundary,
            route=route,
        )

    def _likelihood(self, family: Distribution) -> AbsorbingLikelihood:
        return AbsorbingLikelihood(self.problem.design, family, progress=self.progress)

    def _maximise(
        self, family: Distribution, control: Control, start: Array | None, seeks_separation: bool
    ) -> tuple[Run, tuple[str, ...]]:
        # Small data is compared to every printed digit, and scoring converges only linearly.
        tolerance = control.epsilon * (EXACT if self.problem.design.count <= R_ROWS else 1)
        tolerance *= 1 if family.canonical else EXACT
        likelihood = replace(
            self._likelihood(family),
            observed=True,
            final_share=tolerance * (len(self.problem.codes) + 1),
            checks_rank=not self.problem.is_conditioned,
        )
        rule = AbsorbingRule(likelihood, control, tolerance, seeks_separation)
        try:
            first = first_iterate(likelihood, start, self.given)
            run, route = strategies.follow(strategies.FIT, Run(rule, first, first))
        except IllConditioned:
            self.problem, self.given, self.progress = self.problem.conditioned(), None, Progress()
            run, route = self._maximise(family, control, None, seeks_separation)
            return run, ("QR whitening", *route)
        return run, route

    def _without_separated(
        self, last: Iterate, family: Distribution, control: Control
    ) -> Estimate | None:
        """The fit without the rows that are leaving, if the model then has a parameter to spare."""
        problem, design = self.problem, self.problem.design
        keep = partial(_staying, design.on(NoRows(0)), family, last.beta, last.step)
        source = only(design.source, keep)
        if source.count == design.count:
            return None
        rest = None
        with suppress(DataError):
            if source.count:
                rest = Problem.of(Design(source, design.expansion), family, design.factors)
        if rest is None:
            raise DataError(
                "Separation: the predictors and the absorbed factors fit every response perfectly, "
                "so the estimates are infinite. Simplify the model."
            )
        # Γ starts afresh: what is left of the old one could hide that a column is now all zeros.
        search = Search(rest, progress=Progress(is_slow=self.progress.is_slow))
        start = None if problem.is_conditioned else last.beta  # which is in the same coordinates
        found = search.fit(rest.design, family, control, start)
        rest = search.problem
        if rest.rank >= problem.rank:
            return None
        known = replace(
            rest.known,
            dropped=problem.known.dropped,
            separated=problem.known.separated + design.count - rest.design.count,
            separating=tuple(sorted(rest.design.basis.aliased - design.basis.aliased)),
            filters=(*problem.known.filters, keep, *rest.known.filters),
        )
        self.problem, self.given, self.progress = rest._replace(known=known), None, search.progress
        return replace(found, route=("separated rows dropped", *found.route))


def _staying(
    design: AbsorbingDesign, family: Distribution, beta: Array, step: Array, rows: Rows
) -> Array:
    return ~design.on(rows).array(partial(leaving, family, beta, step))


def _is_moving(run: Run) -> bool:
    return (
        run.converged
        and not run.on_boundary
        and run.rule.likelihood.largest_eta_change(run.iterate) > LEAVING
    )


def _set_references(absorbed: Absorbed, codes: Array) -> None:
    """Make each later factor's first effect zero, in each set that the first factor connects."""
    factors = absorbed.factors
    first, *later = factors.apart(absorbed.values)
    by_first, *by_later = (codes[factors.groupings.index(x)] for x in factors.written)
    for effects, own in zip(later, by_later):
        sets = [np.zeros(len(x), int) for x in (first, effects)]
        if absorbed.unidentified:
            sets = connected_sets(by_first, own, (len(first), len(effects)))
        shifts, kept = np.zeros(len(first) + len(effects)), np.flatnonzero(np.isfinite(effects))
        labels, places = np.unique(sets[1][kept], return_index=True)
        shifts[labels] = effects[kept[places]]
        first += shifts[sets[0]]
        effects -= shifts[sets[1]]
