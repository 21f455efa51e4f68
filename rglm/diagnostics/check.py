"""A short report of what is wrong with a model, and what to try next."""

import numpy as np
from scipy import special

from rglm.arrays import TINY, Array
from rglm.diagnostics import mixed
from rglm.diagnostics.basis_size import basis_finding
from rglm.diagnostics.collinearity import inflation
from rglm.diagnostics.concurvity import concurvity_finding
from rglm.diagnostics.findings import ALARM, Check, Draws, Finding, mean_sums, p_clause
from rglm.diagnostics.influence import Influence, model_df, on_influence
from rglm.diagnostics.omitted import Omitted
from rglm.diagnostics.variance import variance_finding
from rglm.errors import listing
from rglm.inference.proportional import proportional_score
from rglm.models.conditional import at_drawn_effects, conditional_information
from rglm.models.fitted import Fitted
from rglm.models.tails import chi_square
from rglm.models.working import Working

# Of the random effects. More draws only add power, which large data has to spare.
MANY_DRAWS, FEW_DRAWS, MANY_ROWS = 20, 2, 20_000
MAX_INFLATION = 10
MAX_FREED = 3000  # coefficients, if each threshold had its own: the test takes their cube in time
# In large data a test finds departures too small to matter.
MAX_DISPERSION = 1.1
LEAST_DISPERSION = 0.9
MAX_EXCESS = 0.05  # of the zeros expected


def check(fit: Fitted) -> Check:
    """Look for separation, overdispersion, excess zeros, collinearity, influence and a wrong link.

    An ordinal fit is tested for proportional odds. Each check that applies to the family gives its
    figure and, if it fails, the call to try next. R has no single equivalent; see its packages
    performance and DHARMa.

    A mixed model is checked by simulation, which gives the same result every time. Its random
    effects are drawn from their distribution given the data. If the model is true they are then a
    normal sample, and leave the rows independent. In place of influence, it
    is checked for convergence, underdispersion, the shape and spread of a continuous response's
    residuals, and random effects that are not normal or lie far out. A singular fit, and a factor
    with under five levels, get a note.

    A gam is also checked for convergence, concurvity and a basis that is too small. That is a score
    test for finer detail in each smooth, which has more power than `k_check`. A Gaussian one is
    tested for unequal variance.

    Examples:
        >>> check(glm("breaks ~ wool * tension", warpbreaks, Poisson())).problems
        ['overdispersion']
        >>> check(lmer("Reaction ~ Days + (Days | Subject)", sleepstudy)).problems
        ['distribution']
        >>> "basis size" in check(gam("accel ~ s(times, k = 5)", mcycle)).problems
        True
    """
    count = MANY_DRAWS if fit.design.count <= MANY_ROWS else FEW_DRAWS
    draws = at_drawn_effects(fit, count)
    found = [_separation(fit)]
    if fit.mixed:
        found += [mixed.convergence(fit), mixed.variances(fit), mixed.few_levels(fit)]
    omitted = Omitted.of(fit) if fit.recipe.expansion.smooths else None
    basis = basis_finding(omitted) if omitted else None
    if omitted:
        found += [mixed.convergence(fit), basis, concurvity_finding(fit)]
    found += [_dispersion(draws), _zeros(draws), _proportional(fit)]
    if fit.mixed:
        found += mixed.residual_checks(draws)
        found += [mixed.effects_shape(draws), mixed.outlying_levels(fit)]
    if fit.has_one_predictor:
        found.append(_collinearity(fit))
    if fit.has_leverages:
        found.append(_influence(fit))
    if omitted:  # a basis that is too small would pass for these faults too
        if not (basis and basis.failed):
            found += [variance_finding(omitted), _link_of_smooths(omitted)]
    elif not fit.family.has_classes:
        found.append(_link([x.with_effects_as_coefficients() for x in draws]))
    method = (
        f"Residuals and random effects are from {count} draws of those effects, given the data."
    )
    return Check(fit.formula, tuple(filter(None, found)), method * bool(fit.mixed))


def _separation(fit: Fitted) -> Finding | None:
    if not fit.family.attains_bounds:
        return None
    figure = (
        f"the estimates of {listing(fit.infinite)} are infinite"
        if fit.infinite
        else "every estimate is finite"
    )
    if fit.absorbed and fit.absorbed.separated:
        figure = f"{fit.absorbed.separated:,} rows are fitted perfectly, and so were dropped"
        return Finding("separation", True, figure, "Merge or drop the levels concerned.")
    advice = fit.model.remedy_for_separation(fit.measures.empty_levels)
    return Finding("separation", bool(fit.infinite), figure, advice)


def _dispersion(draws: Draws) -> Finding | None:
    fit = draws[0]
    advice = mixed.remedy(fit, "overdispersion")
    if not advice or fit.df_residual < 1:
        return None

    def sums(row: Working) -> Array:
        scores = row.family.extra_variance(row.y, row.eta, row.block.prior)
        assert scores
        # Responses that are all 0 or 1 of a proportion show nothing of their variance.
        informative = not row.family.mean_is_probability or row.y @ (1 - row.y) > 0
        return np.array([*np.sum(scores, axis=1), np.sum(row.pearson_residuals**2), informative])

    score, spread, pearson, informative = mean_sums(draws, sums)
    if not informative or spread <= 0:
        return None
    z = score / np.sqrt(spread)
    p, ratio = special.ndtr(-z), pearson / fit.df_residual
    if fit.mixed and special.ndtr(z) < ALARM and ratio < LEAST_DISPERSION:
        figure = (
            f"the score test for too little variance has {p_clause(special.ndtr(z))}. Pearson's χ² "
            f"is {ratio:.2f} times its degrees of freedom"
        )
        advice = "Tests are then too cautious. For counts with few values, try polr()."
        return Finding("underdispersion", True, figure, advice)
    figure = (
        f"the score test for extra variance has {p_clause(p)}. Pearson's χ² is {ratio:.2f} times "
        f"its degrees of freedom, and up to {MAX_DISPERSION} is let pass"
    )
    return Finding("overdispersion", bool(p < ALARM and ratio > MAX_DISPERSION), figure, advice)


def _zeros(draws: Draws) -> Finding | None:
    fit = draws[0]
    if not fit.family.is_count:
        return None

    def sums(row: Working) -> Array:
        chance = row.family.distribution_function(0 * row.y, row.eta, 1.0)
        return row.block.weighted_sum(np.array([row.y == 0, chance, chance * (1 - chance)]))

    observed, expected, variance = mean_sums(draws, sums)
    p = special.ndtr((expected - observed + 0.5) / np.sqrt(variance + TINY))
    advice = mixed.remedy(fit, "excess zeros")
    allowed = (1 + MAX_EXCESS) * expected + 2
    figure = (
        f"{observed:,.0f} observed and {expected:,.0f} expected; a one-sided z test of that count "
        f"has {p_clause(p)}"
    )
    figure += f", but up to {allowed:,.0f} are let pass" * bool(p < ALARM and observed <= allowed)
    return Finding("excess zeros", bool(p < ALARM and observed > allowed), figure, advice)


def _proportional(fit: Fitted) -> Finding | None:
    if not fit.family.is_ordered or fit.infinite:
        return None
    name = "proportional odds" if fit.family.link.ratio else "equal slopes"
    if fit.mixed:
        return mixed.proportional(fit, name)
    if fit.rank * fit.family.outputs > MAX_FREED:
        return Finding(name, False, "not tested, for the number of slopes; see nominal_test(fit)")
    score, df = proportional_score(fit)
    if not df:
        return None
    if np.isnan(score):
        return Finding(name, False, "not tested, since some classes are too rare")
    p = float(chi_square(score, df))
    figure = (
        f"the score test for a slope at each threshold has χ² = {score:.1f} on {df} df, "
        f"{p_clause(p)}"
    )
    advice = 'See nominal_test(fit) for the terms at fault, and update(fit, nominal="~ x").'
    return Finding(name, p < ALARM, figure, advice)


def _collinearity(fit: Fitted) -> Finding | None:
    """Among main effects only, with a variable's powers together: the rest is by design."""
    expansion, nodes = fit.recipe.expansion, fit.recipe.formula.variables
    advice = "Drop or combine predictors that say the same"
    advice += "." if expansion.smooths else "; see vif(fit)."
    if fit.design.basis.aliased:
        aliased = listing(fit.parameters.names.delete(fit.parameters.kept))
        return Finding("collinearity", True, f"{aliased} cannot be estimated", advice)
    groups: dict[str, Array] = {}
    for i, term in enumerate(expansion.terms):
        if len(term.parts) == 1 and not term.curves:
            name = ", ".join(nodes[term.parts[0].variable].names())
            groups[name] = groups.get(name, False) | (expansion.assign == i)
    if len(groups) < 2 or not expansion.has_constant or fit.infinite:
        return None
    factors, df = inflation(fit, groups)
    factors = (factors ** (1 / df)).round(8)  # so that rounding error settles no tie
    figure = (
        f"among the main effects alone, the largest variance inflation per coefficient is "
        f"{factors.max():.1f}, for {factors.idxmax()} (limit {MAX_INFLATION})"
    )
    return Finding("collinearity", bool(factors.max() > MAX_INFLATION), figure, advice)


def _influence(fit: Fitted) -> Finding | None:
    if fit.df_residual < 2 or not fit.rank or fit.infinite:
        return None
    if not fit.measures.has_level_variances:
        return Finding("influential rows", False, "not tested, for the number of absorbed levels")

    def worst(x: Influence) -> tuple[float, str]:
        block, distances = x.row.block, np.nan_to_num(x.cooks)
        if not block.size or not block.rows.data:
            return 0.0, ""
        return distances.max(), block.rows.name(block.start + distances.argmax())

    distance, row = fit.sum_rows(on_influence(fit, "check", worst), merge=max)
    # Cook's rule: leaving the row out moves the estimate to the edge of its 50% region.
    limit = max(special.fdtri(model_df(fit), fit.df_residual, 0.5), 0.7)
    figure = f"the largest Cook's distance is {distance:.2g}, in {row} (limit {limit:.2g})"
    advice = "Look at cooks_distance(fit).nlargest(), and fit again without such rows."
    return Finding("influential rows", bool(distance > limit), figure, advice)


def _link(draws: Draws) -> Finding | None:
    """Pregibon's test: the score for adding the square of the first linear predictor."""
    fit = draws[0]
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

    explained = conditional_information(fit).solve(fit.sum_rows(cross))

    def sums(row: Working) -> Array:
        new, w = -np.atleast_2d(row.block.times(explained)), weights(row)
        new[0] += square(row)
        u = (new * row.scores).sum(axis=0)
        information = np.einsum("in,ijn,jn", new, w, new)
        return np.array([u.sum(), information, u @ u, square(row) ** 2 @ w[0, 0]])

    score, information, robust, size = mean_sums(draws, sums)
    if not information > 1e-10 * size:  # every link fits such a model equally well
        return None
    # The larger variance keeps overdispersion from passing for a wrong link.
    scale = fit.dispersion if fit.family.estimates_dispersion else 1.0
    z = score / np.sqrt(max(information * scale, robust))
    p = 2 * special.ndtr(-abs(z))
    return _link_finding(fit, f"z = {z:.2f}", p, "a curve for a predictor, such as ns(x, df = 3)")


def _link_of_smooths(omitted: Omitted) -> Finding | None:
    """The same test, on the part of the square that no choice of the smooths could fit."""
    fit = omitted.fit
    # Predicted random effects go with the residuals even in a true model, so they are left out.
    beta = np.where(omitted.precisions > 0, 0, fit.estimate.beta)
    if fit.df_residual < 2 or fit.infinite:
        return None
    total, weight = fit.sum_rows(lambda x: (x.weights @ x.block.times(beta), x.weights.sum()))
    score = omitted.test(lambda row: (row.block.times(beta)[None] - total / weight) ** 2)
    if not score:
        return None
    remedy = "an interaction, such as ti(x, z), a smooth for a plain term"
    return _link_finding(fit, f"χ² = {score.statistic:.2f}", score.p_value, remedy)


def _link_finding(fit: Fitted, statistic: str, p: float, remedy: str) -> Finding:
    others = [name for name in fit.family.links if name != fit.family.link.name]
    advice = f"Try {remedy}"
    if others and "link" in fit.family.fitter_arguments:
        advice += f', or another link, such as update(fit, link="{others[0]}")'
    elif others and "link" in fit.family.arguments():
        advice += f', or another link, such as {type(fit.family).__name__}(link="{others[0]}")'
    figure = (
        f"the score test for adding the squared linear predictor has {statistic}, {p_clause(p)}"
    )
    return Finding("link", bool(p < ALARM), figure, advice + ".")
