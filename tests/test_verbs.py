"""Every verb on every kind of fit gives what the textbook's formulas give, or says why it cannot.

Each checker takes a verb's result and `m`, the same model as `textbook.py` fits it.
"""

from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from fits import DATA, FITS, QUASI, fitted
from numpy.testing import assert_allclose
from scipy import special, stats
from textbook import (
    BINOMIAL,
    LEVELS,
    LOG,
    NORMAL,
    ROWS,
    TERMS,
    TOLERANCE,
    USED,
    N,
    assert_close,
    model,
)

from rglm import GLMError

# Clustering on a, which is also a predictor, makes some two-way variances negative.
pytestmark = pytest.mark.filterwarnings("ignore:The variance of")
NAN = np.nan
Z = stats.norm.ppf(0.975)


def assert_columns(table, *columns):
    """These are all the table's columns of numbers. P-values are compared as 1 − log p."""
    numbers = pd.DataFrame(table).select_dtypes("number")
    assert numbers.shape[1] == len(columns), list(numbers)
    for (name, got), want in zip(numbers.items(), columns):
        if str(name).startswith(("Pr(", "p_value", "p.value")):
            assert_allclose(1 - np.log(got), 1 - np.log(want), rtol=2 * TOLERANCE, err_msg=name)
        elif name == "df":
            assert (got == want).all()
        else:
            assert_close(got, np.broadcast_to(want, len(got)))


def assert_per_row(result, want):
    assert result.index.equals(ROWS.index)
    assert_close(result, want)


def padded(values, m):
    """With NaN in the place of each predictor's aliased coefficient."""
    return np.insert(values, 5 * np.arange(1, m.k + 1), NAN, axis=0)


def first_blank(values):
    return np.r_[NAN, values]


def reference(df):
    return stats.t(df) if np.isfinite(df) else stats.norm


def wald_test(estimate, error, df=np.inf, null=0):
    statistic = (estimate - null) / error
    return statistic, 2 * reference(df).sf(np.abs(statistic))


def wald_ends(estimate, error, df=np.inf):
    reach = reference(df).ppf(0.975) * error
    return estimate - reach, estimate + reach


def f_test(change, df, scale, df_scale):
    value = change / np.where(df > 0, df, NAN) / scale
    return value, stats.f.sf(value, df, df_scale)


def model_df(m):
    return m.df if m.estimates_dispersion else np.inf


def robust_df(m):
    return m.df if m.kind == "lm" else np.inf


# Coefficients and their covariances


def coefficient_table(m, vcov, df):
    estimate, error = padded(m.beta, m), padded(np.sqrt(np.diag(vcov)), m)
    return estimate, error, *wald_test(estimate, error, df)


def check_summary(table, m):
    assert_columns(table, *coefficient_table(m, m.vcov, model_df(m)))


def check_robust_summary(table, m):
    assert_columns(table, *coefficient_table(m, m.hc0 * N / (N - 5), robust_df(m)))


def check_vcov(matrix, m):
    assert_close(matrix, padded(padded(m.vcov, m).T, m))


def check_hc3(matrix, m):
    assert_close(matrix, m.sandwich(m.scores / (1 - m.hat[:, None])))


def check_two_way_clusters(matrix, m):
    def clustered(*keys):
        totals = (
            pd.DataFrame(m.scores, ROWS.index)[USED]
            .groupby([ROWS[k] for k in keys], observed=True)
            .sum()
        )
        return m.sandwich(totals.to_numpy()) * len(totals) / (len(totals) - 1)

    correction = (N - 1) / m.df if m.kind == "lm" else 1
    assert_close(matrix, correction * (clustered("g") + clustered("a") - clustered("g", "a")))


def check_profile_ends(ends, m):
    """With a coefficient held at either end, the signed root of the rise in deviance is ±z."""
    ends, kept = np.asarray(ends), np.isfinite(padded(m.beta, m))
    assert np.isnan(ends[~kept]).all() and np.isfinite(ends[kept]).all()
    critical = reference(robust_df(m)).ppf(0.975)
    for j, pair in enumerate(ends[kept]):
        rises = np.array([replace(m, held=(j, end)).objective - m.objective for end in pair])
        roots = np.sign(pair - m.beta[j]) * np.sqrt(rises / m.dispersion)
        assert_close(roots, [-critical, critical])


def check_tidy(table, m):
    estimate, *tests = coefficient_table(m, m.vcov, model_df(m))
    assert_columns(table.iloc[:, :-2], np.exp(estimate), *tests)
    check_profile_ends(np.log(table[["conf_low", "conf_high"]]), m)


def check_ratios(table, m):
    def laid_out(values, baseline):
        """With no intercept, and with a row for a's first level."""
        return np.insert(values.reshape(m.k, -1)[:, 1:], 1, baseline, axis=1).ravel()

    estimate, error, _, p = coefficient_table(m, m.vcov, model_df(m))
    others = (*np.exp(wald_ends(estimate, error)), p)
    ratios = laid_out(np.exp(estimate), 1)
    assert_columns(table.iloc[:, -4:], ratios, *(laid_out(x, NAN) for x in others))
    assert_close(table.base["estimate"], np.exp(m.beta[::5]))
    levels, among = table[table.term == "a"], np.equal.outer(LEVELS, ROWS.a.to_numpy()) & USED
    assert_close(levels["rows"], np.tile(among.sum(axis=1), m.k))
    assert_close(
        levels.iloc[:, -5], np.tile(among @ (m.w * np.exp(m.offset * (m.link is LOG))), m.k)
    )
    if "events" in table:
        assert_close(levels["events"], (m.w * m.y.T @ among.T).ravel()[-3 * m.k :])


def check_glance(table, m):
    null = replace(m, terms=("1",), penalised_by=())
    parameters = m.rank + (m.estimates_dispersion or m.kind == "glm_nb")
    size = m.w.sum() if m.k > 1 else N  # nnet counts a multinomial fit's weights
    aic, bic = (penalty * parameters - 2 * m.loglik for penalty in (2, np.log(size)))
    first = [null.deviance, null.df]
    if m.kind == "lm":
        left, (f, p) = (
            m.deviance / null.deviance,
            f_test(null.deviance - m.deviance, 4, m.dispersion, m.df),
        )
        first = [1 - left, 1 - left * null.df / m.df, np.sqrt(m.dispersion), f, p, 4]
    assert_columns(table, *first, m.loglik, aic, bic, m.deviance, m.df, N)


def check_linear_hypothesis(table, m):
    chi_square = (m.beta[1] - 1) ** 2 / m.vcov[1, 1]
    df = [m.df + 1, m.df]
    if m.kind == "lm":
        held = replace(m, held=(1, 1)).deviance
        last = map(first_blank, (1, held - m.deviance, chi_square, stats.f.sf(chi_square, 1, m.df)))
        assert_columns(table, df, [held, m.deviance], *last)
    else:
        assert_columns(table, df, *map(first_blank, (1, chi_square, stats.chi2.sf(chi_square, 1))))


def wald_statistics(m, vcov):
    """For x, a and z."""
    columns = [np.flatnonzero(np.isin(np.arange(m.rank) % 5, own)) for own in ([1], [2, 3], [4])]
    return np.array([m.beta[j] @ np.linalg.solve(vcov[np.ix_(j, j)], m.beta[j]) for j in columns])


def check_wald_terms(table, m):
    """z and its double each stand in for the other."""
    chi_square, df = np.r_[wald_statistics(m, m.hc0)[:2], NAN, NAN], m.k * np.array([1, 2, 0, 0])
    assert_columns(table, df, chi_square, stats.chi2.sf(chi_square, df))


def check_waldtest(table, m):
    df = 2 * m.k
    tests = f_test(wald_statistics(m, m.hc0)[1], np.array(df), 1, m.df)
    assert_columns(table, [m.df, m.df + df], *map(first_blank, (-df, *tests)))


def check_lrtest(table, m):
    fits, extra = (
        (m, m.without("a").with_best_theta()),
        m.estimates_dispersion or m.kind == "glm_nb",
    )
    change = 2 * (fits[0].loglik - fits[1].loglik)
    tests = map(first_blank, (-2 * m.k, change, stats.chi2.sf(change, 2 * m.k)))
    assert_columns(table, [x.rank + extra for x in fits], [x.loglik for x in fits], *tests)


def check_bptest(test, m):
    """n R² of the squared weighted residuals."""
    squares, x = m.pearson_residuals[USED] ** 2, m.x[USED]
    statistic = N * np.var(x @ np.linalg.lstsq(x, squares)[0]) / np.var(squares)
    assert_close(
        [test.statistic, test.df, test.p_value], [statistic, 4, stats.chi2.sf(statistic, 4)]
    )


def check_jackknife(matrix, m):
    weights = m.working(m.eta)[1].ravel()
    changes = []
    for own in (ROWS.g == g for g in set(ROWS.g)):
        rest = m.x[~own].T * weights[~own] @ m.x[~own]
        changes.append(np.linalg.solve(rest, m.scores[own].sum(axis=0)))
    assert_close(matrix, np.transpose(changes) @ changes)


def check_delta_method(table, m):
    estimate, error = m.delta(lambda beta: np.exp(beta[1]), m.vcov)
    assert_columns(table, estimate, error, *wald_ends(estimate, error))


def check_vif(table, m):
    """Fox and Monette's ratio of determinants."""

    def volume(columns):
        return np.linalg.det(m.vcov[np.ix_(columns, columns)])

    slopes, df = [1, 2, 3, 4], np.array([1, 2, 1])
    gvif = [
        volume(own) * volume(np.setdiff1d(slopes, own)) / volume(slopes)
        for own in ([1], [2, 3], [4])
    ]
    assert_columns(table, gvif, df, gvif ** (0.5 / df))


# Predictions, residuals and influence


def check_model_matrix(matrix, m):
    assert_per_row(matrix, np.c_[m.x, 2 * ROWS.z])


def check_fitted(values, m):
    assert_per_row(values, m.mu)


def check_terms(table, m):
    parts = (m.x - m.x.mean(axis=0)) * m.beta
    assert_per_row(table, np.c_[parts[:, 1], parts[:, 2] + parts[:, 3], parts[:, 4], 0 * m.y])


def check_confidence_interval(table, m):
    """Symmetric on the scale of the link, or of each class's log odds."""
    eta = m.predictor(DATA[:3])
    mean, error = m.delta(lambda beta: m.link.mean(eta(beta)), m.hc0)
    if m.k == 1:
        ends = m.link.mean(np.array(wald_ends(*m.delta(eta, m.hc0), robust_df(m))))
    else:
        log_odds = m.delta(lambda beta: special.logit(m.link.mean(eta(beta))), m.hc0)
        ends = special.expit(wald_ends(*log_odds))
    assert_close(table, np.hstack([x.reshape(3, -1) for x in (mean, error, *ends)]))


def check_prediction_interval(table, m):
    mean, error = m.delta(m.predictor(DATA[:3]), m.vcov)
    spread = np.sqrt(error**2 + m.dispersion / DATA.w[:3])
    assert_columns(table, mean, error, *wald_ends(mean, spread, m.df))


def check_pearson_residuals(values, m):
    assert_per_row(values, m.pearson_residuals)


def check_deviance_residuals(values, m):
    assert_per_row(values, m.deviance_residuals)


def check_hatvalues(values, m):
    assert_per_row(values, m.hat)
    assert_allclose(values.sum(), m.rank)


def check_cooks_distance(values, m):
    assert_per_row(values, m.cooks)


def check_rstandard(values, m):
    assert_per_row(values, m.standardised)


def check_rstudent(values, m):
    """Williams's approximation. R scales it for all but the binomial and Poisson families."""
    size = np.sqrt(m.deviance_residuals**2 + m.hat * m.pearson_residuals**2 / (1 - m.hat))
    scaled = m.kind not in ("binomial", "trials", "firth", "poisson")
    assert_per_row(values, np.sign(m.y - m.mu) * size / (m.sigma if scaled else 1))


def check_dffits(values, m):
    assert_per_row(values, m.deviance_residuals * np.sqrt(m.hat) / (m.sigma * (1 - m.hat)))


def check_dfbeta(table, m):
    assert_per_row(table, m.dfbeta)


def check_dfbetas(table, m):
    assert_per_row(table, m.dfbeta / np.outer(m.sigma, np.sqrt(np.diag(m.bread))))


def check_augment(table, m):
    pd.testing.assert_frame_equal(table[list(ROWS)], ROWS)
    added = table.drop(columns=list(ROWS))
    if m.k > 1:
        assert list(added[".fitted"]) == ["ABC"[i] for i in m.mu.argmax(axis=1)]
        assert_columns(added, *m.mu.T)
    else:
        residuals = m.y - m.mu if m.kind == "lm" else m.deviance_residuals
        assert_columns(added, m.eta, residuals, m.hat, m.sigma, m.cooks, m.standardised)


# Tables of deviance, against explicit refits


def gains(smaller, larger):
    """How far the deviance falls from each smaller model to its larger one, and on what df."""
    pairs = [(a.objective - b.objective, b.rank - a.rank) for a, b in zip(smaller, larger)]
    change, df = np.transpose(pairs)
    return np.where(df == 0, 0, change), df


def default_test(change, df, m):
    if m.estimates_dispersion:
        return f_test(change, df, m.dispersion, m.df)
    return (stats.chi2.sf(change, df),)


def check_anova_of_lm(table, m):
    fits = [m.on(TERMS[:size]) for size in range(1, 5)]
    change, df = gains(fits[:-1], fits[1:])
    tests = (np.r_[x, NAN] for x in f_test(change, df, m.dispersion, m.df))
    squares, df = np.r_[change, m.deviance], np.r_[df, m.df]
    assert_columns(table, df, squares, squares / df, *tests)


def check_sequential(table, m, rao=False):
    if m.kind == "lm":
        return check_anova_of_lm(table, m)
    fits = [m.on(TERMS[:size]) for size in range(1, 6)]
    change, df = map(first_blank, gains(fits[:-1], fits[1:]))
    tests = default_test(change, df, m)
    if rao:
        scores = first_blank([larger.rao(smaller) for smaller, larger in pairwise(fits)])
        tests = scores, stats.chi2.sf(scores / m.dispersion, df)
    assert_columns(table, df, change, [x.df for x in fits], [x.objective for x in fits], *tests)


def check_rao(table, m):
    check_sequential(table, m, rao=True)


def deletions(m, intercept=False):
    terms = m.terms if intercept else m.terms[1:]
    return gains([m.without(term) for term in terms], [m] * len(terms))


def assert_f_table(table, change, df, m):
    tests = (np.r_[x, NAN] for x in f_test(change, df, m.pearson / m.df, m.df))
    assert_columns(table, np.r_[np.where(df, change, NAN), m.pearson], np.r_[df, m.df], *tests)


def check_type_two(table, m):
    change, df = deletions(m)
    if m.kind == "lm":
        return assert_f_table(table, change, df, m)
    statistic = np.where(df, change, NAN) / m.dispersion
    assert_columns(table, statistic, df, stats.chi2.sf(statistic, df))


def check_type_three(table, m):
    """For lm there is a test of the intercept too, with a's effects summing to zero."""
    summing = m.on("C(a, sum)" if term == "a" else term for term in m.terms)
    assert_f_table(table, *deletions(summing, intercept=m.kind == "lm"), m)


def check_two_fits(table, m):
    fits = m.without("a").with_best_theta(), m
    left, deviances = [x.df for x in fits], [x.objective for x in fits]
    change, df = map(first_blank, gains(fits[:1], fits[1:]))
    if m.kind == "glm_nb":
        twice = [2 * x.loglik for x in fits]
        change, first = first_blank(np.diff(twice)), ([x.theta for x in fits], left, twice)
    else:
        first = left, deviances
    assert_columns(table, *first, df, change, *default_test(change, df, m))


def misfit(other, m):
    """−2 log L but for a constant, at m's dispersion; under the normal law, at the best one."""
    return N * np.log(other.deviance / N) if m.law is NORMAL else other.objective / m.dispersion


def single_term_columns(fits, change, df, m):
    """Df, the deviances and, where there is one, R's `extractAIC`."""
    deviances = [x.objective for x in fits]
    aic = np.array([misfit(x, m) + 2 * x.rank for x in fits])
    if m.kind == "lm":
        return df, change, deviances, aic
    if m.kind == "firth" or np.isnan(m.loglik):
        return df, deviances
    return df, deviances, aic - misfit(m, m) - 2 * m.loglik + 2 * m.estimates_dispersion


def check_drop1(table, m):
    fits = [m, *(m.without(term) for term in m.terms[1:])]
    change, df = map(first_blank, deletions(m))
    statistic = first_blank([misfit(x, m) - misfit(m, m) for x in fits[1:]])
    tests = [statistic] * (m.kind != "lm") + [stats.chi2.sf(statistic, df)]
    assert_columns(table, *single_term_columns(fits, change, df, m), *tests)


def check_add1(table, m):
    """Firth fits are compared under the penalty of all the terms."""
    base = replace(m, penalised_by=m.penalised_by and (*TERMS, "g", "x:a"))
    larger = [base.on([*TERMS, term]) for term in ("g", "x:a")]
    change, df = map(first_blank, gains([base, base], larger))
    tests = f_test(change, df, (m.deviance - change) / (m.df - df), m.df - df)
    assert_columns(table, *single_term_columns([base, *larger], change, df, m), *tests)


def check_step(coefficients, m):
    """Backward elimination, which drops the aliased term first."""
    m = m.without("I(2 * z)")
    while True:
        best = min([m, *map(m.without, m.terms[1:])], key=lambda x: misfit(x, m) + 2 * x.rank)
        if best is m:
            return assert_close(np.ravel(coefficients), m.beta)
        m = best.with_best_theta()


# Marginal means and margins, from predictions and numerical gradients


def at_each_level(m):
    """The means that emmeans compares, as a function of β: η, or each class's probability."""
    eta = m.predictor(pd.DataFrame({"a": LEVELS, **ROWS[USED][["x", "z"]].mean()}))
    return eta if m.k == 1 else lambda beta: m.link.mean(eta(beta)).T


def emmeans_df(m):
    """R's choice: t for the normal and gamma families, and on the rank for a multinomial fit."""
    return {"lm": m.df, "gaussian": m.df, "gamma": m.df, "multinom": m.rank}.get(m.kind, np.inf)


def check_emmeans(table, m):
    means, df, back = at_each_level(m), emmeans_df(m), m.link.mean if m.k == 1 else np.asarray
    ends = map(back, wald_ends(*m.delta(means, m.vcov), df))
    assert_columns(table, *m.delta(lambda beta: back(means(beta)), m.vcov), df, *ends)


def check_pairs(table, m):
    means, df = at_each_level(m), emmeans_df(m)
    contrasts = np.transpose([a - b for a, b in combinations(np.eye(3), 2)])
    estimate, error = m.delta(lambda beta: means(beta) @ contrasts, m.hc0)
    statistic, p = wald_test(estimate, error, df)
    for group in p.reshape(-1, 3):  # Holm's adjustment, within each class
        order = np.argsort(group)
        group[order] = np.maximum.accumulate(group[order] * [3, 2, 1]).clip(max=1)
    assert_columns(table, estimate, error, df, statistic, p)


def check_trends(table, m):
    centre = ROWS[USED][["x", "z"]].mean()
    ahead, behind = (
        m.predictor(pd.DataFrame({"a": LEVELS, "z": centre.z, "x": centre.x + h}))
        for h in (1e-3, -1e-3)
    )
    scale = np.asarray if m.k == 1 else lambda eta: m.link.mean(eta).T
    slopes = m.delta(lambda beta: (scale(ahead(beta)) - scale(behind(beta))) / 2e-3, m.vcov)
    assert_columns(table, *slopes, emmeans_df(m), *wald_ends(*slopes, emmeans_df(m)))


def average(m, among=True, **changes):
    """The mean prediction over the rows used, after these changes, as a function of β."""
    rows = USED & among
    eta = m.predictor(ROWS[rows].assign(**changes))
    weights = m.w[rows] if m.law is BINOMIAL or m.k > 1 else None
    return lambda beta: np.average(m.link.mean(eta(beta)), axis=0, weights=weights)


def assert_margins(table, function, m):
    estimate, error = m.delta(function, m.vcov)
    assert_columns(table, estimate, error, *wald_test(estimate, error), *wald_ends(estimate, error))


def check_average_predictions(table, m):
    cells = [average(m, (ROWS.z > 2).to_numpy() == high, a=a) for a in LEVELS for high in (0, 1)]
    assert_margins(table, lambda beta: np.array([f(beta) for f in cells]), m)


def check_elasticity(table, m):
    ahead, behind = (
        m.predictor(ROWS[USED].assign(x=4, z=ROWS.z * k)) for k in np.exp([1e-3, -1e-3])
    )

    def elasticity(beta):
        rise = np.log(m.link.mean(ahead(beta)) / m.link.mean(behind(beta))) / 2e-3
        return np.average(rise, axis=0, weights=ROWS.z[USED])

    assert_margins(table, elasticity, m)


def check_slopes(table, m):
    (lo, mid, hi), h = (average(m, a=level) for level in LEVELS), 1e-3
    pairs = [(mid, lo, 1), (hi, lo, 1)]
    for name in "xz":
        pairs.append((*(average(m, **{name: ROWS[name] + move}) for move in (h, -h)), 2 * h))
    assert_margins(table, lambda beta: np.array([(f(beta) - g(beta)) / d for f, g, d in pairs]), m)


def check_ratios_of_means(table, m):
    lo, mid, hi = (average(m, a=level, x=2) for level in LEVELS)
    log, error = m.delta(lambda beta: np.log(np.array([mid(beta), hi(beta)]) / lo(beta)), m.vcov)
    ratio, ends = np.exp(log), np.exp(wald_ends(log, error))
    assert_columns(table, ratio, ratio * error, *wald_test(log, error), *ends)


def check_performance(table, m):
    """A binomial row is as many rows as it has trials."""
    w, y, mu, got = m.w[USED], m.y[USED], m.mu[USED], table["estimate"]
    if m.k > 1:
        squares, deviances = ((y - mu) ** 2).sum(axis=1), m.law.deviance(y, mu)
    elif m.law is BINOMIAL:
        squares = y * (1 - mu) ** 2 + (1 - y) * mu**2
        deviances = -2 * (y * np.log(mu) + (1 - y) * np.log(1 - mu))
        wins = np.heaviside(mu[:, None] - mu, 0.5)
        assert_close(got["AUC"], w * y @ wins @ (w * (1 - y)) / (w @ y) / (w @ (1 - y)))
    else:
        squares, deviances = (y - mu) ** 2, m.law.deviance(y, mu)
    assert_close(got.get("Brier", got.get("RMSE", NAN) ** 2), np.average(squares, weights=w))
    assert_close(got["Mean deviance"], np.average(deviances, weights=w))
    if m.k == 1 and m.kind not in ("binomial", "trials", "quasibinomial", "firth"):
        assert_close(got["Deviance explained"], 1 - m.deviance / m.on(["1"]).deviance)
        assert_close(1 + got[["Calibration intercept", "Calibration slope"]], [1, 2])
    assert ((table.conf_low < got) & (got < table.conf_high)).all()


# Random results, and tests of the distribution


def jump(m):
    """The chance of a response below each row's own, and of one at most its own."""
    y, mu, w = m.y[USED], m.mu[USED], m.w[USED]
    if m.law is BINOMIAL:
        return stats.binom.cdf([np.rint(y * w) - 1, np.rint(y * w)], w, mu)
    law = m.law.distribution(mu, m.dispersion / w)
    return law.cdf(y - 1e-9), law.cdf(y)


def check_quantile_residuals(table, m):
    """Each is the normal score of a chance drawn evenly from the jump at its response."""
    assert table[~USED].isna().all(axis=None)
    chances, (low, high) = stats.norm.cdf(table[USED].T), jump(m)
    assert_allclose(chances, chances.clip(low, high), atol=1e-4, equal_nan=False)
    if (wide := high - low > 0.01).any():
        places = (chances - low)[:, wide] / (high - low)[wide]
        assert stats.kstest(places.ravel(), "uniform").pvalue > 1e-4


def assert_moments(draws, mean, variance):
    """The draws have these means and variances, to within four standard errors overall."""
    z = (draws - mean[:, None]) / np.sqrt(variance[:, None])
    for gaps in (z, z**2 - 1):
        assert abs(gaps.mean()) < 4 * gaps.std() / np.sqrt(gaps.size)


def check_simulate(table, m):
    draws, mu, w = table[USED].to_numpy(), m.mu[USED], m.w[USED]
    if m.k > 1:
        for label, p in zip("ABC", mu.T):
            assert_moments(draws == label, p, p * (1 - p))
    elif m.estimates_dispersion:
        assert_moments(draws, mu, m.dispersion * m.law.variance(mu) / w)
    else:  # counts, which for binary data are shown as shares of the weight
        trials = w if m.law is BINOMIAL and m.kind != "trials" else m.trials[USED]
        counts = draws * (trials / m.trials[USED])[:, None]
        assert_allclose(counts, np.rint(counts), equal_nan=False)
        assert_moments(counts, trials * mu, trials * m.law.variance(mu))


def check_dispersion_test(test, m):
    """A t statistic for the mean of ((y − μ)² − y)/μ, with each row repeated by its weight."""
    excess = np.repeat(((m.y - m.mu) ** 2 - m.y) / m.mu, ROWS.w)
    z = excess.mean() / stats.sem(excess)
    got = {"z": test.statistic, "p_value": test.p_value, "dispersion": test.estimate}
    assert_columns([got], z, stats.norm.sf(z), 1 + excess.mean())


def check_findings(report, m):
    """The figures are text, so they are held only to the digits that they show."""
    figures = {finding.name: finding.figure for finding in report.findings}
    assert "separation" not in report.problems
    if m.k > 1:
        assert list(figures) == ["separation"]
        return
    assert "collinearity" in report.problems and "I(2 * z)" in figures["collinearity"]
    assert f"{m.cooks.max():.2g}" in figures["influential rows"]
    assert str(ROWS.index[m.cooks.argmax()]) in figures["influential rows"]
    if m.kind in ("poisson", "trials"):
        assert f"{m.pearson / m.df:.2f}" in figures["overdispersion"]
    if m.kind in ("poisson", "fixed theta", "glm_nb"):
        for zeros in (m.y == 0, m.law.distribution(m.mu, 1).pmf(0)):
            assert f"{m.w @ zeros:.0f}" in figures["excess zeros"]


def refused(reason, *kinds):
    return dict.fromkeys(kinds, reason)


MULTINOMIAL = refused("multinomial", "multinom")
# Each verb's checker, and the fits for which it must refuse, with a key word of the reason.
VERBS = {
    "summary().coefficients": (check_summary, {}),
    "summary(vcov='HC1').coefficients": (check_robust_summary, {}),
    "vcov()": (check_vcov, {}),
    "fitted()": (check_fitted, {}),
    "model_matrix()": (check_model_matrix, {}),
    "glance()": (check_glance, {}),
    "tidy(conf_int=True, exponentiate=True)": (check_tidy, {}),
    "augment()": (check_augment, {}),
    "residuals('pearson')": (check_pearson_residuals, {}),
    "residuals('deviance')": (check_deviance_residuals, MULTINOMIAL),
    "predict(DATA[:3], 'response', interval='confidence', vcov='HC0')": (
        check_confidence_interval,
        {},
    ),
    "predict(type='terms')": (check_terms, refused("terms", "multinom")),
    "predict(DATA[:3], interval='prediction')": (
        check_prediction_interval,
        refused("prediction interval", *set(FITS) - {"lm"}),
    ),
    "confint()": (check_profile_ends, {}),
    "anova()": (check_sequential, {}),
    "anova(test='Rao')": (check_rao, refused("Firth", "firth")),
    "anova(type=2)": (check_type_two, {}),
    "anova(type=3, test='F')": (check_type_three, {}),
    "update('. ~ . - a').anova(fit)": (check_two_fits, {}),
    "drop1(test='Chisq')": (check_drop1, {}),
    "add1('~ . + g + x:a', test='F')": (check_add1, {}),
    "step(trace=False).coefficients": (check_step, refused("AIC", *QUASI, "tweedie", "firth")),
    "vcov_hc()": (check_hc3, MULTINOMIAL),
    "vcov_cl(['g', 'a'])": (check_two_way_clusters, {}),
    "vcov_cl('g', 'CR3')": (check_jackknife, MULTINOMIAL),
    "anova(type=2, vcov='HC0', test='Chisq')": (check_wald_terms, {}),
    "waldtest('a', vcov='HC0', test='F')": (check_waldtest, {}),
    "lrtest('a')": (check_lrtest, refused("likelihood", *QUASI, "tweedie", "firth")),
    "linear_hypothesis(f'{name} = 1')": (check_linear_hypothesis, {}),
    "delta_method(f'exp({name})')": (check_delta_method, {}),
    "emmeans('a', type='response')": (check_emmeans, {}),
    "emmeans('a', vcov='HC0').pairs('holm')": (check_pairs, {}),
    "emtrends('a', 'x')": (check_trends, {}),
    "avg_slopes()": (check_slopes, {}),
    "avg_slopes('z', slope='eyex', wts='z', newdata=DATA.dropna().query('w > 0').assign(x=4))": (
        check_elasticity,
        {},
    ),
    "avg_predictions('a', by='z > 2')": (check_average_predictions, {}),
    "avg_comparisons('a', 'ratio', newdata=DATA.dropna().query('w > 0').assign(x=2))": (
        check_ratios_of_means,
        {},
    ),
    "ratios(method='wald')": (check_ratios, refused("logit", "lm", "binomial")),
    "hatvalues()": (check_hatvalues, MULTINOMIAL),
    "cooks_distance()": (check_cooks_distance, MULTINOMIAL),
    "rstandard()": (check_rstandard, MULTINOMIAL),
    "rstudent()": (check_rstudent, MULTINOMIAL),
    "dffits()": (check_dffits, MULTINOMIAL),
    "dfbeta()": (check_dfbeta, MULTINOMIAL),
    "dfbetas()": (check_dfbetas, MULTINOMIAL),
    "vif()": (check_vif, MULTINOMIAL),
}
RANDOM = {
    "residuals('quantile', seed=seed)": (
        check_quantile_residuals,
        refused("distribution|variance", *QUASI) | MULTINOMIAL,
    ),
    "simulate(1000, seed=1)": (check_simulate, refused("distribution|variance", *QUASI)),
    "dispersion_test()": (
        check_dispersion_test,
        refused("Poisson", *set(FITS) - {"poisson", "quasipoisson"}),
    ),
    "bptest()": (check_bptest, refused("least-squares", *set(FITS) - {"lm"})),
    "performance()": (check_performance, {}),
    "check()": (check_findings, {}),
}
DELETIONS = ["anova(type=2)", "anova(type=3, test='F')", "drop1(test='Chisq')"]


def call(verb, fit):
    """The verb's result. One that leaves its seed open gives a column for each of 30 seeds."""
    names = {"fit": fit, "DATA": DATA, "name": fit.vcov().index[1]}
    if "seed=seed" in verb:
        return pd.concat([eval(f"fit.{verb}", names | {"seed": i}) for i in range(30)], axis=1)
    return eval(f"fit.{verb}", names)


@pytest.mark.parametrize("kind", FITS)
@pytest.mark.parametrize("verb", VERBS | RANDOM)
def test_every_verb_works_or_gives_its_reason(verb, kind):
    check, refusals = (VERBS | RANDOM)[verb]
    if kind in refusals:
        with pytest.raises(GLMError, match=refusals[kind]):
            call(verb, fitted(kind))
        return
    result = call(verb, fitted(kind))
    check(result, model(kind))
    assert str(result) == str(call(verb, fitted(kind)))
    if hasattr(result, "_repr_html_"):
        assert "<div" in result._repr_html_()


@pytest.mark.parametrize("verb", DELETIONS)
def test_a_firth_fit_with_no_aliased_term_tests_each_under_the_whole_penalty(verb):
    check, _ = VERBS[verb]
    check(call(verb, fitted("firth", messy=False)), model("firth").without("I(2 * z)"))


@pytest.mark.parametrize("kind", FITS)
def test_aliased_columns_and_rows_that_count_for_nothing_change_nothing(kind):
    differ = (
        "terms",
        "type=2",
        "type=3",
        "drop1",
        "step",
        "augment",
        "tidy",
        "ratios",
        "model_matrix",
    )
    for verb in (
        v for v in VERBS if kind not in VERBS[v][1] and not any(word in v for word in differ)
    ):
        messy, clean = (
            pd.DataFrame(call(verb, fitted(kind, m))).select_dtypes("number") for m in (True, False)
        )
        clean = clean.drop(index="z", errors="ignore") if "vif" in verb else clean
        assert_allclose(
            messy.loc[clean.index, clean.columns], clean, rtol=2e-4, atol=1e-7, err_msg=verb
        )
