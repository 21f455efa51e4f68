"""How well a fit predicts: its discrimination, calibration and error."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.diagnostics.scored import Scored
from rglm.errors import warn
from rglm.models.auxiliary import regress
from rglm.models.estimand import critical_value
from rglm.models.fitted import Fitted
from rglm.printing.grids import measures_grid
from rglm.printing.readers import Wording
from rglm.printing.table import Table

POOLED = (
    "The AUC and Gini compare predictions from different fits, which makes them too\n"
    "low, and far too low for a weak model. With cv=10 each fold is ranked by itself."
)


class Measure(NamedTuple):
    """An estimate, its standard error, and the range that its interval must keep to."""

    estimate: float
    error: float
    low: float = -np.inf
    high: float = np.inf

    def with_interval(self, level: float) -> Array:
        reach = critical_value(level) * self.error
        return np.clip(self.estimate + np.array([0, -reach, reach]), self.low, self.high)


def performance(
    fit: Fitted,
    newdata: Any = None,
    cv: Any = None,
    *,
    level: float = 0.95,
    weights: Any = None,
    seed: Any = None,
) -> Table:
    """Measures of how well a fit predicts, with intervals. R: `pROC::ci.auc`, `boot::cv.glm`.

    A binary outcome has the AUC and the Brier score, a count or an amount the RMSE, and each its
    calibration, deviance and Gini index. Rows count by their prior weights.

    A mixed model predicts with the random effects of each level that it has seen, and with zero for
    a new one. So random folds show how it predicts more rows of known groups, and `cv="g"` how it
    predicts new levels of g. A gam chooses its smoothness afresh in each fold. Only its bases,
    which do not depend on the response, are those of all the rows.

    Args:
        fit: A fitted model.
        newdata: Rows that hold the response too. The default is the fit's own, which flatter it.
        cv: Or predict each of those from a fit without its fold. This is a number of random folds,
            "loo" for one in each row, or a column or array that gives each row's fold.
        level: The coverage of the intervals.
        weights: Those of the new rows, if the fit's own cannot be computed in them.
        seed: For random folds, which are otherwise the same every time.

    Examples:
        >>> fit = glm("low ~ smoke * race + lwt + age", birthwt, Binomial())
        >>> performance(fit).loc["AUC"].round(3).tolist()
        [0.685, 0.607, 0.762]
    """
    critical_value(level)
    scored, family = Scored.of(fit, newdata, cv, weights, seed).trials(), fit.family
    low, high = family.bounds
    if outside := np.count_nonzero((scored.mu < low) | (scored.mu > high)):
        warn(f"{outside:,} predictions are not {family.describe_range()}, so some measures are NA.")
    with np.errstate(all="ignore"):
        rows = _measures(scored, level)
    method = "The intervals take the predictions as fixed, and the rows as independent."
    has_groups = bool(fit.mixed) or any(x.is_random for x in fit.recipe.expansion.smooths)
    method += "\nSo they are too narrow where rows share a group's error." * has_groups
    notes = ["The fit has seen these rows, so they flatter it. See newdata and cv."]
    notes = [*notes * (newdata is None and cv is None), *scored.notes, method]
    if cv is not None and "Gini" in rows and len(scored.comparable()) == 1:
        notes.insert(-1, POOLED)
    return Table.of(
        pd.DataFrame.from_dict(rows, "index", columns=["estimate", "conf_low", "conf_high"]),
        heading=f"Performance in {scored.origin}, with {100 * level:g}% intervals",
        footer="\n".join(["", *notes]),
        rounding=measures_grid,
        wording=Wording(
            level, "That of the AUC is DeLong's. " * ("AUC" in rows) + "All are Wald intervals."
        ),
    )


def _measures(scored: Scored, level: float) -> dict[str, Array]:
    family, y, mu = scored.fit.family, scored.y, scored.mu
    rows: dict[str, Array] = {}

    def mean(values: Array, high: float = np.inf) -> Array:
        return (
            _ratio(scored, values, np.ones(len(values)))
            ._replace(low=0, high=high)
            .with_interval(level)
        )

    if family.has_classes:
        rows["Accuracy"] = mean(1.0 * (mu.argmax(axis=0) == y), 1)
        rows["Brier"] = mean(((family.as_mean(y) - mu) ** 2).sum(axis=0), 2)
    elif family.weights_are_counts:
        rows["AUC"] = auc(scored).with_interval(level)
        rows["Gini"] = 2 * rows["AUC"] - 1
        rows["Brier"] = mean((y - mu) ** 2, 1)
    else:
        rows["RMSE"], rows["MAE"] = np.sqrt(mean((y - mu) ** 2)), mean(np.abs(y - mu))
        if y.min() >= 0:
            rows["Gini"] = _within_folds(_gini, scored).with_interval(level)
    deviances = scored.deviances
    rows["Mean deviance"] = _ratio(scored, deviances, np.ones(len(y))).with_interval(level)
    if family.loss_is_deviance or (scored.fit.has_one_predictor and deviances.min() > -1e-9):
        rows["Mean deviance"] = rows["Mean deviance"].clip(0)
        rows["Deviance explained"] = deviance_explained(scored).with_interval(level)
    if not family.has_classes and family.bounds[0] == 0:
        ratio = _ratio(scored, y, mu)
        log = Measure(np.log(ratio.estimate), ratio.error / ratio.estimate)
        rows["Observed/expected"] = np.exp(log.with_interval(level))
    if scored.fit.has_one_predictor:
        intercept, slope = _calibration(scored)
        rows["Calibration intercept"] = intercept.with_interval(level)
        rows["Calibration slope"] = slope.with_interval(level)
    return rows


def _error(scored: Scored, influence: Array) -> float:
    """That of an estimate which each row moves by so much, per unit of its weight."""
    w = scored.weights
    if scored.fit.family.weights_are_counts:
        return np.sqrt(w @ influence**2 * w.sum() / (w.sum() - 1))
    return np.sqrt(w**2 @ influence**2 * len(w) / np.float64(len(w) - 1))


def _ratio(scored: Scored, top: Array, bottom: Array) -> Measure:
    """That of two weighted sums."""
    total = scored.weights @ bottom
    ratio = scored.weights @ top / total
    return Measure(ratio, _error(scored, (top - ratio * bottom) / total))


def _below(totals: Array) -> Array:
    """At each rank, the share of the total that lies below it. A tie counts as half."""
    return (np.cumsum(totals) - totals / 2) / totals.sum()


@np.errstate(all="ignore")
def auc(trials: Scored) -> Measure:
    """The chance that a success is ranked above a failure, with DeLong's (1988) error."""
    return _within_folds(_auc, trials)


def _within_folds(measure: Callable[[Scored], Measure], scored: Scored) -> Measure:
    """The mean of a measure of ranks, over the parts that can be ranked and that have one."""
    parts = [x for x in map(measure, scored.comparable()) if np.isfinite(x.estimate)]
    if not parts:
        return Measure(np.nan, np.nan)
    estimates, errors, *_ = np.array(parts).T
    error = (
        np.sqrt(np.mean(errors[np.isfinite(errors)] ** 2) / len(parts))
        if np.isfinite(errors).any()
        else np.nan
    )
    return parts[0]._replace(estimate=estimates.mean(), error=error)


def _auc(trials: Scored) -> Measure:
    successes = trials.by_rank(trials.weights * trials.y)
    failures = trials.by_rank(trials.weights * (1 - trials.y))
    value = successes @ _below(failures) / successes.sum()
    variance = sum(
        counts @ (placements - value) ** 2 / (counts.sum() * (counts.sum() - 1))
        for counts, placements in ((successes, _below(failures)), (failures, 1 - _below(successes)))
    )
    return Measure(value, np.sqrt(variance), 0, 1)


def _gini(scored: Scored) -> Measure:
    """Twice the area under the diagonal of the ordered Lorenz curve (Frees and others, 2011)."""
    w, y, exposure = scored.weights, scored.y, scored.exposure
    exposure_below = _below(scored.by_rank(exposure))[scored.ranks]
    y_below = _below(scored.by_rank(w * y))[scored.ranks]
    value = (w * y) @ (2 * exposure_below - 1) / (w @ y)
    influence = y * (2 * exposure_below - 1 - value) / (w @ y)
    influence += exposure / w * (1 - 2 * y_below - value) / exposure.sum()
    return Measure(value, _error(scored, influence), -1, 1)


@np.errstate(all="ignore")
def deviance_explained(scored: Scored) -> Measure:
    """D²: the share of the deviance, from that of the best intercept for these rows."""
    left = _ratio(scored, scored.deviances, _null_deviances(scored))
    return Measure(1 - left.estimate, left.error, high=1)


def _null_deviances(scored: Scored) -> Array:
    family, y = scored.fit.family, scored.y
    if scored.offset is None or family.weights_are_counts:
        mean = family.as_mean(y) @ scored.weights / scored.weights.sum()
        return family.deviance_at_mean(y, np.asarray(mean)[..., None])
    found = regress(family, y, scored.weights, scored.offset, np.zeros((0, len(y))))
    return family.deviance(y, scored.offset + found.coefficients[0])


def _calibration(scored: Scored) -> tuple[Measure, Measure]:
    """Cox's (1958): the shift that the predictions need, and their slope. Ideally 0 and 1."""
    family, y, eta, offset = scored.fit.family, scored.y, scored.eta, scored.offset
    if family.weights_are_counts:
        eta, offset = log_odds(scored), None
    shift = regress(family, y, scored.weights, eta, np.zeros((0, len(y))))
    line = regress(
        family, y, scored.weights, offset, (eta - (0 if offset is None else offset))[None]
    )
    return (
        Measure(shift.coefficients[0], np.sqrt(shift.covariance[0, 0])),
        Measure(line.coefficients[1], np.sqrt(line.covariance[1, 1])),
    )


def log_odds(scored: Scored) -> Array:
    """Of a predicted probability, accurate where that has rounded to 1."""
    log_mu, log_rest, *_ = scored.fit.family.link.tails(scored.eta)
    return log_mu - log_rest
