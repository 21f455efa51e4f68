"""A short report of what is wrong with a model, and what to try next."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from rglm.arrays import TINY, Array
from rglm.diagnostics.collinearity import inflation
from rglm.diagnostics.influence import Influence, on_influence
from rglm.errors import listing
from rglm.inference.proportional import proportional_score
from rglm.models.fitted import Fitted
from rglm.models.tails import chi_square
from rglm.models.working import Working
from rglm.printing.console import WIDTH
from rglm.printing.document import Part, Printable
from rglm.printing.numbers import p_value_clause

ALARM = 0.005  # the p-value below which a test reports a fault: a true model seldom gets any
MAX_INFLATION = 10
MAX_FREED = 3000  # coefficients, if each threshold had its own: the test takes their cube in time
# In large data a test finds departures too small to matter.
MAX_DISPERSION = 1.1
MAX_EXCESS = 0.05  # of the zeros expected


class Finding(NamedTuple):
    """One check's verdict, its figure in words, and the remedy if it failed."""

    name: str
    failed: bool
    figure: str
    advice: str = ""


@dataclass(frozen=True, repr=False)
class Check(Printable):
    """The result of `check`. `problems` names the checks that failed."""

    formula: str
    findings: tuple[Finding, ...]

    @property
    def problems(self) -> list[str]:
        return [finding.name for finding in self.findings if finding.failed]

    def _parts(self) -> Sequence[Part]:
        lines = [f"Checks of {self.formula}", ""]
        for name, failed, figure, advice in self.findings:
            lines += _indented("PROBLEM" if failed else "ok", f"{name.capitalize()}: {figure}.")
            lines += _indented("", advice) * failed
        lines += ["No check applies to this fit."] * (not self.findings)
        if any("p = " in x.figure or "p < " in x.figure for x in self.findings):
            lines += ["", f"A test fails at p < {ALARM}, so that a true model seldom fails any."]
        return ["\n".join(lines)]


def _indented(verdict: str, text: str) -> list[str]:
    whole = re.sub(r"\b([pz]) ([=<]) ", "\\1\0\\2\0", text)  # so that no line ends inside one
    lines = textwrap.wrap(whole, WIDTH - 9, break_long_words=False, break_on_hyphens=False)
    return [f"{verdict * (i == 0):9}" + x.replace("\0", " ") for i, x in enumerate(lines)]


def check(fit: Fitted) -> Check:
    """Look for separation, overdispersion, excess zeros, collinearity, influence and a wrong link.

    An ordinal fit is tested for proportional odds. Each check that applies to the family gives its
    figure and, if it fails, the call to try next. R has no single equivalent; see its package
    performance.

    Examples:
        >>> check(glm("breaks ~ wool * tension", warpbreaks, Poisson())).problems
        ['overdispersion']
    """
    checks = [_separation, _overdispersion, _zeros, _proportional]
    if fit.has_leverages:
        checks += [_collinearity, _influence]
    if not fit.family.has_classes:
        checks.append(_link)
    return Check(fit.formula, tuple(filter(None, (one(fit) for one in checks))))


def _p(value: float) -> str:
    return p_value_clause(value, 2)


def _separation(fit: Fitted) -> Finding | None:
    if not fit.family.attains_bounds:
        return None
    figure = (
        f"the estimates of {listing(fit.infinite)} are infinite"
        if fit.infinite
        else "every estimate is finite"
    )
    advice = fit.model.remedy_for_separation(fit.measures.empty_levels)
    return Finding("separation", bool(fit.infinite), figure, advice)


def _overdispersion(fit: Fitted) -> Finding | None:
    advice = fit.family.remedies.get("overdispersion")
    if not advice or fit.df_residual < 1:
        return None

    def sums(row: Working) -> Array:
        scores = row.family.extra_variance(row.y, row.eta, row.block.prior)
        assert scores
        # Responses that are all 0 or 1 of a proportion show nothing of their variance.
        informative = not row.family.mean_is_probability or row.y @ (1 - row.y) > 0
        return np.array([*np.sum(scores, axis=1), np.sum(row.pearson_residuals**2), informative])

    score, spread, pearson, informative = fit.sum_rows(sums)
    if not informative or spread <= 0:
        return None
    p, ratio = special.ndtr(-score / np.sqrt(spread)), pearson / fit.df_residual
    figure = (
        f"the score test for extra variance has {_p(p)}. Pearson's χ² is {ratio:.2f} times its "
        f"degrees of freedom, and up to {MAX_DISPERSION} is let pass"
    )
    return Finding("overdispersion", bool(p < ALARM and ratio > MAX_DISPERSION), figure, advice)


def _zeros(fit: Fitted) -> Finding | None:
    if not fit.family.is_count:
        return None

    def sums(row: Working) -> Array:
        chance = row.family.distribution_function(0 * row.y, row.eta, 1.0)
        return row.block.weighted_sum(np.array([row.y == 0, chance, chance * (1 - chance)]))

    observed, expected, variance = fit.sum_rows(sums)
    p = special.ndtr((expected - observed + 0.5) / np.sqrt(variance + TINY))
    advice = fit.family.remedies.get("excess zeros", "")
    allowed = (1 + MAX_EXCESS) * expected + 2
    figure = (
        f"{observed:,.0f} observed and {expected:,.0f} expected; a one-sided z test of that count "
        f"has {_p(p)}"
    )
    figure += f", but up to {allowed:,.0f} are let pass" * bool(p < ALARM and observed <= allowed)
    return Finding("excess zeros", bool(p < ALARM and observed > allowed), figure, advice)


def _proportional(fit: Fitted) -> Finding | None:
    if not fit.family.is_ordered or fit.infinite:
        return None
    name = "proportional odds" if fit.family.link.ratio else "equal slopes"
    if fit.rank * fit.family.outputs > MAX_FREED:
        return Finding(name, False, "not tested, for the number of slopes; see nominal_test(fit)")
    score, df = proportional_score(fit)
    if not df:
        return None
    if np.isnan(score):
        return Finding(name, False, "not tested, since some classes are too rare")
    p = float(chi_square(score, df))
    figure = (
        f"the score test for a slope at each threshold has χ² = {score:.1f} on {df} df, {_p(p)}"
    )
    advice = 'See nominal_test(fit) for the terms at fault, and update(fit, nominal="~ x").'
    return Finding(name, p < ALARM, figure, advice)


def _collinearity(fit: Fitted) -> Finding | None:
    """Among main effects only, with a variable's powers together: the rest is by design."""
    expansion, nodes = fit.recipe.expansion, fit.recipe.formula.variables
    advice = "Drop or combine predictors that say the same; see vif(fit)."
    if fit.rank < len(fit.parameters.names):
        aliased = listing(fit.parameters.names.delete(fit.parameters.kept))
        return Finding("collinearity", True, f"{aliased} cannot be estimated", advice)
    groups: dict[str, Array] = {}
    for i, term in enumerate(expansion.terms):
        if len(term.parts) == 1:
            name = ", ".join(nodes[term.parts[0].variable].names())
            groups[name] = groups.get(name, False) | (expansion.assign == i)
    if len(groups) < 2 or not expansion.intercept or fit.infinite:
        return None
    factors, df = inflation(fit, groups)
    factors = factors ** (1 / df)
    figure = (
        f"among the main effects alone, the largest variance inflation per coefficient is "
        f"{factors.max():.1f}, for {factors.idxmax()} (limit {MAX_INFLATION})"
    )
    return Finding("collinearity", bool(factors.max() > MAX_INFLATION), figure, advice)


def _influence(fit: Fitted) -> Finding | None:
    if fit.df_residual < 2 or not fit.rank or fit.infinite:
        return None

    def worst(x: Influence) -> tuple[float, str]:
        block, distances = x.row.block, np.nan_to_num(x.cooks)
        if not block.size or not block.rows.data:
            return 0.0, ""
        return distances.max(), block.rows.name(block.start + distances.argmax())

    distance, row = fit.sum_rows(on_influence(fit, "check", worst), merge=max)
    # Cook's rule: leaving the row out moves the estimate to the edge of its 50% region.
    limit = max(special.fdtri(fit.rank, fit.df_residual, 0.5), 0.7)
    figure = f"the largest Cook's distance is {distance:.2g}, in {row} (limit {limit:.2g})"
    advice = "Look at cooks_distance(fit).nlargest(), and fit again without such rows."
    return Finding("influential rows", bool(distance > limit), figure, advice)


def _link(fit: Fitted) -> Finding | None:
    """Pregibon's test: the score for adding the square of the first linear predictor."""
    if fit.df_residual < 2 or fit.infinite or fit.boundary:
        return None
    beta, count = fit.estimate.beta, fit.family.outputs

    def weights(row: Working) -> Array:
        return row.weights.reshape(count, count, -1)

    def first(row: Working) -> Array:
        return np.atleast_2d(row.block.times(beta))[0]

    total, weight = fit.sum_rows(lambda x: (weights(x)[0, 0] @ first(x), weights(x)[0, 0].sum()))

    def square(row: Working) -> Array:
        return (first(row) - total / weight) ** 2

    def cross(row: Working) -> Array:
        return row.block.transposed((weights(row)[0] * square(row)).reshape(row.eta.shape))

    explained = fit.estimate.information.solve(fit.sum_rows(cross))

    def sums(row: Working) -> Array:
        new, w = -np.atleast_2d(row.block.times(explained)), weights(row)
        new[0] += square(row)
        u = (new * row.scores).sum(axis=0)
        information = np.einsum("in,ijn,jn", new, w, new)
        return np.array([u.sum(), information, u @ u, square(row) ** 2 @ w[0, 0]])

    score, information, robust, size = fit.sum_rows(sums)
    if not information > 1e-10 * size:  # every link fits such a model equally well
        return None
    # The larger variance keeps overdispersion from passing for a wrong link.
    scale = fit.dispersion if fit.family.estimates_dispersion else 1.0
    z = score / np.sqrt(max(information * scale, robust))
    p = 2 * special.ndtr(-abs(z))
    others = [name for name in fit.family.links if name != fit.family.link.name]
    advice = "Try a curve for a predictor, such as ns(x, df = 3)"
    if others and "link" in fit.family.fitter_arguments:
        advice += f', or another link, such as update(fit, link="{others[0]}")'
    elif others and "link" in fit.family.arguments():
        advice += f', or another link, such as {type(fit.family).__name__}(link="{others[0]}")'
    figure = f"the score test for adding the squared linear predictor has z = {z:.2f}, {_p(p)}"
    return Finding("link", bool(p < ALARM), figure, advice + ".")
