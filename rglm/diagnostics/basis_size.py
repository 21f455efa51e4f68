"""The check that each smooth's basis is large enough: a score test for finer waves."""

import json
import math
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.diagnostics.curves import Curve, curves_of
from rglm.diagnostics.findings import ALARM, Finding, p_clause
from rglm.diagnostics.omitted import Omitted
from rglm.formula.smooth.bases import evaluate
from rglm.models.smooth_bases import MAX_SIZE
from rglm.models.working import Working

LEAST_EXTRA = 10  # waves, beyond the size of the basis, which is otherwise doubled
QUANTILES = np.linspace(0, 1, 33)  # between which a covariate's rank is taken to be linear
# In large data a test finds departures too small to matter.
MAX_MISSED = 0.01  # of the smooth's own sum of squares, or of the residuals' if that is less


class Tested(NamedTuple):
    """One smooth's result. `distinct` has the distinct values of each of its covariates."""

    curve: Curve
    p_value: float
    matters: bool
    distinct: list[Array]


def basis_finding(omitted: Omitted) -> Finding | None:
    """The smooth with the strongest evidence, with Bonferroni's factor for their number."""
    curves = [x for x in curves_of(omitted.fit, "check") if not x.term.is_random]
    tests = list(filter(None, (_tested(omitted, curve) for curve in curves)))
    if not tests:
        return None
    failed = [x for x in tests if len(tests) * x.p_value < ALARM and x.matters]
    worst = min(failed or tests, key=lambda x: x.p_value)
    curve, p = worst.curve, min(1.0, len(tests) * worst.p_value)
    figure = (
        f"{curve.label} uses {curve.edf:.1f} of its {len(curve.beta)} degrees of freedom, and the "
        f"score test for finer detail has {p_clause(p)}"
    )
    figure += f", the least of {len(tests)} smooths and allowing for that" * (len(tests) > 1)
    figure += f", but under {MAX_MISSED:.0%} of it is missed" * (p < ALARM and not failed)
    larger = {x.curve.term.source: _larger(x) for x in failed}
    changes = "".join(f" - {old} + {new}" for old, new in larger.items() if new)
    advice = (
        f"Try update(fit, {json.dumps('. ~ .' + changes, ensure_ascii=False)})."
        if changes
        else f"{curve.label} can have no larger k. Try factor(), or another basis."
    )
    advice += " Residuals that are correlated in time or space give the same sign."
    return Finding("basis size", bool(failed), figure, advice)


def _tested(omitted: Omitted, curve: Curve) -> Tested | None:
    fit = omitted.fit
    distinct = distinct_values(
        omitted.design, lambda block: curve.covariates(block)[:, curve.multiplier(block) != 0]
    )
    if min(map(len, distinct)) < 2:
        return None
    marks = [np.quantile(x, QUANTILES) for x in distinct]
    score = omitted.test(partial(_waves, curve, marks, _frequencies(curve)))
    if not score:
        return None
    assert fit.smoothing
    beta = np.zeros(len(fit.parameters.names))
    beta[curve.smooth.columns] = curve.beta
    own = fit.design.basis.coordinates(beta[fit.parameters.kept])
    size = min(own @ fit.smoothing.gram @ own, fit.dispersion * fit.df_residual)
    return Tested(curve, score.p_value, bool(score.missed > MAX_MISSED * size), distinct)


def _frequencies(curve: Curve) -> Array:
    """The lowest, of shape (m, d). An interaction's waves vary in every covariate."""
    size, dimension = len(curve.beta), len(curve.places)
    count, least = size + max(size, LEAST_EXTRA), int(curve.term.function == "ti")
    reach = math.ceil(2 * count ** (1 / dimension))
    every = product(range(least, least + reach), repeat=dimension)
    return np.array(sorted(filter(any, every), key=lambda x: np.dot(x, x))[:count])


def _waves(curve: Curve, marks: list[Array], frequencies: Array, row: Working) -> Array:
    """Products of cosines in the ranks of the covariates, which are finest where the data are."""
    waves = curve.multiplier(row.block)
    for x, own, each in zip(curve.covariates(row.block), marks, frequencies.T):
        waves = waves * cosines(x, own, each.max())[each]
    return waves


def distinct_values(design: Design, variables: Callable[[Block], Array]) -> list[Array]:
    """Those of each of some variables, which a block gives in the shape (d, n)."""
    return design.total(
        lambda block: [*map(np.unique, variables(block))], lambda a, b: list(map(np.union1d, a, b))
    )


def cosines(x: Array, marks: Array, most: int) -> Array:
    """Those with from 0 to `most` half turns in the rank of x, whose `QUANTILES` are the marks."""
    return np.cos(np.arange(most + 1)[:, None] * np.pi * np.interp(x, marks, QUANTILES))


def _larger(tested: Tested) -> str | None:
    """The term with twice the k, or as near as its data allow; None if they allow no more."""
    term, margins = tested.curve.term, tested.curve.basis["margins"]
    point = np.zeros((len(tested.distinct) // len(margins), 1))
    sizes = np.array([len(evaluate(x, point)) + x.get("is_cyclic", False) for x in margins])
    most = np.array([len(x) for x in tested.distinct])
    if term.function == "s":
        most = most.max(keepdims=True)
    growth = min(2, (MAX_SIZE / sizes.prod()) ** (1 / len(sizes)))
    larger = np.maximum(np.minimum((growth * sizes).astype(int), most), sizes).tolist()
    if larger == sizes.tolist():
        return None
    k = str(larger[0]) if len(set(larger)) == 1 else f"c({', '.join(map(str, larger))})"
    options = {name: node.text for name, node in term.options.items()} | {"k": k}
    arguments = [x.text for x in term.covariates] + [f"{a} = {b}" for a, b in options.items()]
    return f"{term.function}({', '.join(arguments)})"
