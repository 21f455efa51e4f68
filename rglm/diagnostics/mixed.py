"""The checks that only a mixed model has."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from rglm.arrays import Array
from rglm.basics.random import random_part
from rglm.design.random import Grouping
from rglm.diagnostics.findings import ALARM, Draws, Finding, mean_sums, p_clause
from rglm.diagnostics.shape import LEAST_SIZE, MAX_KURTOSIS, MAX_SKEWNESS, Shape, powers
from rglm.errors import ConvergenceWarning, GLMError, SeparationWarning, listing
from rglm.inference.proportional import nominal_test
from rglm.models.fitted import Fitted
from rglm.models.problems import singularities
from rglm.models.tails import normal_quantile
from rglm.models.working import Working

FEW_LEVELS = 5  # with fewer, a standard deviation's 95% interval spans a factor of over 6
MAX_REFITTED = 60  # coefficients of an ordinal fit, each term of which takes a refit
MAX_TREND = 0.15  # in the variance, as a share of its mean, per standard deviation of η
MAX_RESIDUAL = 8.0  # beyond which a normal quantile has no digits left in its upper tail
LET_PASS = f"; up to ±{MAX_SKEWNESS:g} and ±{MAX_KURTOSIS:g} are let pass"


def convergence(fit: Fitted) -> Finding | None:
    if fit.infinite:  # then there is no maximum to reach
        return None
    figure = f"the search {'reached a' if fit.converged else 'found no'} maximum"
    return Finding("convergence", not fit.converged, figure, _warning(fit, ConvergenceWarning))


def _warning(fit: Fitted, category: type[Warning]) -> str:
    return next((text for text, own in fit.problems if own is category), "")


def variances(fit: Fitted) -> Finding:
    """A true model with small variances is often singular, so that is only a note."""
    mixed = random_part(fit, "check")
    if not fit.infinite and (advice := _warning(fit, SeparationWarning)):
        return Finding("variances", True, "they are too large to estimate", advice)
    if causes := singularities(mixed):
        advice = (
            "That is the maximum, and no failure. confint(fit) shows what the data allow, and a "
            "simpler random term would fit about as well."
        )
        return Finding("singular fit", False, "; ".join(causes), advice, is_note=True)
    if mixed.is_identified:
        return Finding("singular fit", False, "no variance is 0, and no correlation is ±1")
    advice = "Drop a random slope that is constant in its groups, or a factor that repeats another."
    return Finding("variances", True, "the data cannot tell some of them apart", advice)


def few_levels(fit: Fitted) -> Finding | None:
    few = [x for x in random_part(fit, "check").groupings if x.count < FEW_LEVELS]
    if not few:
        return None
    figure = " and ".join(f"{x.name} has only {x.count}" for x in few)
    advice = (
        "So few say little of a variance, and tests of what varies between them are rough. "
        f"Consider a fixed effect for {listing(x.name for x in few)}."
    )
    return Finding("few levels", False, figure, advice, is_note=True)


def residual_checks(draws: Draws) -> Iterator[Finding]:
    """The shape and the spread of a continuous response's quantile residuals."""
    fit = draws[0]
    if fit.family.discrete or fit.design.count < LEAST_SIZE:
        return
    dispersion, are_precisions = fit.dispersion, fit.family.likelihood_size(0, 1) == 0

    def counts(row: Working) -> Array:
        return np.ones(row.block.size) if are_precisions else row.block.prior

    def first(row: Working) -> Array:
        return np.atleast_2d(row.eta)[0]

    size, total = fit.sum_rows(lambda row: (counts(row).sum(), counts(row) @ first(row)))

    def sums(row: Working) -> Array:
        own = dispersion / row.block.prior if are_precisions else dispersion
        chance = row.family.distribution_function(row.y, row.eta, own)
        z = powers(normal_quantile(chance).clip(-MAX_RESIDUAL, MAX_RESIDUAL))
        x = first(row) - total / size
        return np.vstack([z, x, x * x, x * z[2]]) @ counts(row)

    if size < LEAST_SIZE:
        return
    totals = mean_sums(draws, sums)
    yield _residual_shape(fit, Shape.of(totals[:5]))
    if trend := _constant_variance(fit, totals):
        yield trend


def _residual_shape(fit: Fitted, shape: Shape) -> Finding:
    is_rare = shape.p_value < ALARM
    figure = f"the {'' if fit.family.linear else 'quantile '}residuals have {shape.words()}"
    figure += LET_PASS * (is_rare and not shape.matters)
    other = "a transformed response" if fit.family.linear else "another family"
    advice = f'Look for outliers in plot(fit, "qq"), or try {other}.'
    return Finding("distribution", is_rare and shape.matters, figure, advice)


def _constant_variance(fit: Fitted, totals: Array) -> Finding | None:
    """Koenker's (1981) test, for a trend of the squared residuals in η."""
    _, _, squares, _, fourth, x, xx, both = totals / totals[0]
    if not (spread := xx - x * x) > 0:
        return None
    slope = (both - x * squares) / np.sqrt(spread)
    z, trend = slope * np.sqrt(totals[0] / (fourth - squares**2)), slope / squares
    p = 2 * special.ndtr(-abs(z))
    figure = (
        f"the residuals' variance changes by {trend:+.0%} for each standard deviation of the "
        f"linear predictor, {p_clause(p)}"
    )
    figure += f"; up to ±{MAX_TREND:.0%} is let pass" * bool(p < ALARM and abs(trend) <= MAX_TREND)
    advice = "Try another family, or a transformed response."
    if fit.family.linear:
        advice = 'Try weights, the logarithm of the response, or glmer() with Gamma(link="log").'
    elif not fit.has_one_predictor:
        advice = f"Try terms for the {fit.family.parts[1].name}, after a bar in the formula."
    return Finding("constant variance", bool(p < ALARM and abs(trend) > MAX_TREND), figure, advice)


class Column(NamedTuple):
    """One column of a factor's random effects, with their conditional errors and fitted spread."""

    name: str
    grouping: Grouping
    values: Array
    errors: Array
    sd: float


def varying_columns(fit: Fitted) -> list[Column]:
    """Those whose variance is not zero."""
    mixed = random_part(fit, "check")
    return [
        Column(f"{name} by {x.name}", x, values, errors, sd)
        for x, b, e, root in zip(mixed.groupings, mixed.effects.values, mixed.errors, mixed.roots)
        for name, values, errors, sd in zip(x.expansion.names, b, e, np.linalg.norm(root, axis=1))
        if sd
    ]


def effects_shape(draws: Draws) -> Finding | None:
    """Whether each column of the drawn effects is a normal sample. It reports the worst."""
    shapes = {
        same[0].name: Shape.of(np.mean([powers(x.values / x.sd).sum(axis=1) for x in same], axis=0))
        for same in zip(*map(varying_columns, draws))
        if same[0].grouping.count >= LEAST_SIZE
    }
    if not shapes:
        return None
    tests = len(shapes)
    is_rare = {name: tests * x.p_value < ALARM for name, x in shapes.items()}
    fails = {name: is_rare[name] and x.matters for name, x in shapes.items()}
    name = min(shapes, key=lambda x: (not fails[x], shapes[x].p_value))
    figure = (
        f"those of {name}{', the least normal,' * (tests > 1)} have {shapes[name].words(tests)}"
    )
    figure += LET_PASS * (is_rare[name] and not fails[name])
    advice = (
        'See plot(fit, "ranef"). A predictor that tells the groups apart may be missing. The fixed '
        "effects suffer less from this than predictions for groups do."
    )
    return Finding("random effects", fails[name], figure, advice)


def outlying_levels(fit: Fitted) -> Finding | None:
    """Each column's furthest mode, against the spread of the others, which it cannot inflate."""
    columns = [x for x in varying_columns(fit) if x.grouping.count >= LEAST_SIZE]
    if not columns:
        return None

    def furthest(x: Column) -> tuple[float, float, float, str]:
        level, count = np.abs(x.values).argmax(), x.grouping.count
        others, errors = np.delete([x.values, x.errors], level, axis=1)
        variance = others.var(ddof=1) + np.mean(errors**2)  # as expected, given the data
        distance = abs(x.values[level] - others.mean()) / np.sqrt(variance)
        quantile = -special.stdtrit(count - 2, ALARM / (2 * count * len(columns)))
        limit = quantile * np.sqrt(count / (count - 1))
        return distance / limit, distance, limit, f"{x.name} at {x.grouping.labels[level]!r}"

    _, distance, limit, where = max(map(furthest, columns))
    figure = (
        f"the furthest effect, of {where}, is {distance:.1f} of the others' standard deviations "
        f"from their mean (limit {limit:.1f})"
    )
    advice = 'See plot(fit, "ranef"), look at that level\'s rows, and fit again without them.'
    return Finding("outlying levels", bool(distance > limit), figure, advice)


def proportional(fit: Fitted, name: str) -> Finding | None:
    """By the least p-value among the terms' likelihood-ratio tests, with Bonferroni's factor."""
    if fit.family.outputs < 2 or not fit.recipe.formula.sides[0].labels:
        return None
    if fit.rank > MAX_REFITTED:
        return Finding(name, False, "not tested, for the number of slopes; see nominal_test(fit)")
    try:
        tests = nominal_test(fit)["Pr(>Chi)"].dropna()
    except GLMError:
        tests = None
    if tests is None or tests.empty:
        why = "no term gives a valid fit with a slope at each threshold, as when a class is rare"
        return Finding(name, False, f"not tested, since {why}")
    p = min(1.0, float(tests.min()) * len(tests))
    figure = (
        f"the likelihood-ratio test for a slope at each threshold is strongest for "
        f"{tests.idxmin()}; allowing for the number of terms, {p_clause(p)}"
    )
    advice = 'See nominal_test(fit) for the terms at fault, and update(fit, nominal="~ x").'
    return Finding(name, p < ALARM, figure, advice)


def remedy(fit: Fitted, fault: str) -> str:
    """For overdispersion or excess zeros. A mixed model has no quasi-likelihood to turn to."""
    advice = fit.family.remedies.get(fault, "")
    if advice and fit.smoothing and fit.family.is_count:  # other fitters take no smooths
        if fit.family.variance_is_mean:
            return "Try update(fit, family=NegativeBinomial())."
        return "Try hurdle() or zeroinfl(), with ns(x, df = 4) in place of s(x)."
    if not (advice and fit.mixed and fit.has_one_predictor):
        return advice
    if fault == "overdispersion":
        first = "Try glmer_nb(), or give" if fit.family.is_count else "Give"
        return f"{first} each row a level of its own: number them in a column, and add (1 | row)."
    call = f'zeroinfl("{fit.formula} | 1", data'
    if fit.family.variance_is_mean:
        return f"Try glmer_nb(), which may account for them, or else {call})."
    return f'Try {call}, dist="negbin").'
