"""Families of contrasts among marginal means."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, pairwise, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rglm.arrays import Array
from rglm.errors import GLMError, choice, listing, warn
from rglm.families.targets import Scale
from rglm.formula.labels import label
from rglm.formula.misread import NUMBER
from rglm.inference.groups import numbered
from rglm.inference.means import MINUS, Means
from rglm.inference.multiplicity import adjustment
from rglm.inference.predictors import listed
from rglm.models.averages import refuse_too_many
from rglm.models.scales import scale_of_ratios

# Each method, and how it is adjusted by default.
METHODS = {
    **{"pairwise": "tukey", "revpairwise": "tukey", "consec": "mvt", "poly": "none"},
    **{"trt.vs.ctrl": "dunnett", "trt.vs.ctrl1": "dunnett", "trt.vs.ctrlk": "dunnett"},
    **{"eff": "fdr", "del.eff": "fdr"},
}
DEGREES = ("linear", "quadratic", "cubic", "quartic", "degree 5", "degree 6")

Method = str | Mapping[str, Any]


class Contrasts(NamedTuple):
    """Those of one family: a list of labels for each column, and a row of weights for each."""

    labels: list[list[str]]
    weights: sparse.csr_array


def contrasted(
    means: Means,
    method: Method | None,
    ref: Any,
    adjust: str | None,
    interaction: Any,
    by: list[str],
    reverse: bool,
) -> Means:
    """The contrasts within each combination of `by`."""
    factors = [name for name in means.cells if name not in by]
    methods = _methods(method, interaction, factors)
    if ref is not None and "trt.vs.ctrl" not in methods:
        raise GLMError('ref is the control of method="trt.vs.ctrl".')
    texts = {name: np.array(_texts(name, means.labels[name]), object) for name in factors}
    codes = [means.codes(name) for name in factors]
    parts, members = [], []
    for rows in means.members(by):
        if interaction:
            parts.append(_crossed(texts, [x[rows] for x in codes], rows, methods, ref, reverse))
        else:
            names = [" ".join(cell) for cell in zip(*(x[rows] for x in texts.values()))]
            parts.append(_weights(names or ["overall"], methods[0], ref, reverse))
        members.append(rows)
    counts = [part.weights.shape[0] for part in parts]
    if not sum(counts):
        raise GLMError("There is only one mean in each group, so nothing to compare.")
    refuse_too_many(sum(counts), means.estimand.columns.shape[1])
    weights = sparse.block_diag([part.weights for part in parts], "csr")
    estimand = means.estimand[np.concatenate(members)].combined(weights)

    link = means.estimand.scale.link
    balanced = np.abs(weights.sum(axis=1)).max() <= 1e-6 * np.abs(weights.data).max()
    ratio = link.ratio if balanced else None
    headings = ["contrast"]
    if interaction:
        headings = [
            f"{x}_{m if isinstance(m, str) else 'custom'}" for x, m in zip(factors, methods)
        ]
    cells = {
        heading: [x for part in parts for x in part.labels[j]] for j, heading in enumerate(headings)
    }
    first = np.repeat([rows[0] for rows in members], counts)
    groups = {name + "_" * (name in cells): means.labels[name].array[first] for name in by}
    only = methods[0] if isinstance(methods[0], str) and not interaction else ""
    result = replace(
        means,
        cells=pd.DataFrame(cells | groups),
        by=list(groups),
        estimand=estimand.on(scale_of_ratios(ratio) if ratio else Scale()),
        names=("estimate", ratio.column if ratio else "estimate"),
        view=means.view._replace(intervals=False, tests=True, null=0.0),
        are_contrasts=True,
        are_pairs=only.endswith("pairwise"),
        stranded=means.stranded if ratio or link.is_identity else link.name,
    )
    return adjusted(result, METHODS.get(only, "none") if adjust is None else adjust)


def adjusted(means: Means, adjust: str) -> Means:
    """With this adjustment for multiplicity."""
    if (adjust := adjustment(adjust)) == "tukey" and not means.are_pairs:
        warn("Tukey's method is for all the pairs of some means, so these get Šidák's.")
        adjust = "sidak"
    return replace(means, view=means.view._replace(adjust=adjust))


def _methods(method: Method | None, interaction: Any, factors: list[str]) -> list[Method]:
    """The one method, or for an interaction one for each factor."""
    default = "eff" if method is None else method
    if not interaction or interaction is True:
        return [default] * (len(factors) if interaction else 1)
    if method is not None:
        raise GLMError("Give the methods in interaction, or give method with interaction=True.")
    if isinstance(interaction, Mapping) and set(interaction) == set(factors):
        return [interaction[name] for name in factors]
    methods = [] if isinstance(interaction, Mapping) else listed(interaction)
    if len(methods) not in (1, len(factors)):
        raise GLMError(f"interaction needs one method, or one for each of {listing(factors)}.")
    return methods * (len(factors) // len(methods))


def _texts(name: str, values: pd.Series) -> list[str]:
    """Numbers are named after their variable, as in cyl4."""
    texts = [f"{x:.7g}" if isinstance(x, float) else label(x) for x in values]
    if len(set(texts)) < values.nunique():
        texts = list(map(label, values))
    return [name + x for x in texts] if all(map(NUMBER.fullmatch, texts)) else texts


def _crossed(
    texts: dict[str, Array],
    codes: list[Array],
    rows: Array,
    methods: list[Method],
    ref: Any,
    reverse: bool,
) -> Contrasts:
    """Every product of one contrast of each factor. The first factor varies fastest."""
    parts = []
    for own, keys, method in zip(texts.values(), codes, methods):
        levels = own[rows][np.unique(keys, return_index=True)[1]].tolist()
        parts.append(_weights(levels, method, ref if method == "trt.vs.ctrl" else None, reverse))
    if math.prod(part.weights.shape[1] for part in parts) != len(rows):
        raise GLMError(f"An interaction needs every combination of {listing(texts)}, unnested.")
    refuse_too_many(math.prod(part.weights.shape[0] for part in parts), len(rows))
    weights = parts[0].weights
    for part in parts[1:]:
        weights = sparse.kron(part.weights, weights, "csr")
    cells = list(product(*(part.labels[0] for part in reversed(parts))))
    labels = [[cell[-1 - j] for cell in cells] for j in range(len(parts))]
    return Contrasts(labels, weights[:, numbered(codes[::-1])])


def _weights(names: list[str], method: Method, ref: Any, reverse: bool) -> Contrasts:
    count = len(names)
    if isinstance(method, Mapping):
        labels, matrix = _custom(names, method)
    elif choice("method", method, METHODS) == "poly":
        labels, matrix = list(DEGREES[: count - 1]), _polynomials(count)
    elif method.endswith("eff"):
        labels, matrix = [f"{name} effect" for name in names], np.eye(count) - 1 / count
        if count == 1:
            labels, matrix = [], matrix[:0]
        elif method == "del.eff":
            matrix *= count / (count - 1)
    else:
        return _differences(names, _pairs(names, method, ref, reverse))
    if reverse:
        raise GLMError("reverse is for differences between two means.")
    return Contrasts([labels], sparse.csr_array(matrix))


def _pairs(names: list[str], method: str, ref: Any, reverse: bool) -> list[tuple[int, int]]:
    """The positions of the mean that is added and of the mean that is taken away."""
    count = len(names)
    if method.endswith("pairwise"):
        refuse_too_many(count * (count - 1) // 2, count)
        if reverse == (method == "revpairwise"):
            return list(combinations(range(count), 2))
        return [(i, j) for i in range(count) for j in range(i)]
    if method == "consec":
        pairs = [(j, i) for i, j in pairwise(range(count))]
    else:
        control = count - 1 if method == "trt.vs.ctrlk" else _control(names, ref)
        pairs = [(i, control) for i in range(count) if i != control]
    return [(j, i) for i, j in pairs] if reverse else pairs


def _control(names: list[str], ref: Any) -> int:
    """By its label, or as in R by its position from 1. A number that could be either is refused."""
    if ref is None:
        return 0
    text = label(ref)
    found = [i for i, x in enumerate(names) if x == text]
    if not found and NUMBER.fullmatch(text):  # the label of a number starts with its variable
        found = [i for i, x in enumerate(names) if re.fullmatch(rf"[^\d.-]+{re.escape(text)}", x)]
    if pd.api.types.is_integer(ref) and 1 <= ref <= len(names):
        if found and found != [ref - 1]:
            raise GLMError(
                f"ref={ref} could be {names[found[0]]!r}, or position {ref}, {names[ref - 1]!r}. "
                "Give the label as text."
            )
        return ref - 1
    if len(found) != 1:
        raise GLMError(f"ref must be one of {listing(names)}, or a position from 1, not {ref!r}.")
    return found[0]


def _differences(names: list[str], pairs: Sequence[tuple[int, int]]) -> Contrasts:
    names = [f"({name})" if re.search(r"[-+*/]", name) else name for name in names]
    count, columns = len(pairs), np.array(pairs, int).ravel()
    entries = np.tile([1.0, -1.0], count), columns, 2 * np.arange(count + 1)
    labels = [names[i] + MINUS + names[j] for i, j in pairs]
    return Contrasts([labels], sparse.csr_array(entries, shape=(count, len(names))))


def _polynomials(count: int) -> Array:
    """Orthogonal over equally spaced levels, each in the smallest whole numbers."""
    x = [Fraction(2 * i - count + 1, 2) for i in range(count)]
    before, last, rows = [Fraction(0)] * count, [Fraction(1)] * count, []
    for k in range(min(count - 1, len(DEGREES))):  # the recurrence of Chebyshev's polynomials
        weight = Fraction(k * k * (count * count - k * k), 4 * (4 * k * k - 1))
        before, last = last, [a * b - weight * c for a, b, c in zip(x, last, before)]
        whole = [int(a * math.lcm(*(b.denominator for b in last))) for a in last]
        rows.append(np.array(whole, float) / math.gcd(*whole))
    return np.reshape(rows, (-1, count))


def _custom(names: list[str], method: Mapping[str, Any]) -> tuple[list[str], Array]:
    rows = []
    for name, given in method.items():
        if isinstance(given, Mapping | pd.Series) and set(given.keys()) <= set(names):
            given = [given.get(x, 0) for x in names]
        elif isinstance(given, pd.Series) and not isinstance(given.index, pd.RangeIndex):
            given = given.to_dict()  # whose labels are wrong, and not to be passed over
        row = np.asarray(given)
        is_valid = row.shape == (len(names),) and row.dtype.kind in "fiu"
        if not (is_valid and np.isfinite(row).all() and row.any()):
            raise GLMError(
                f"The contrast {name!r} needs {len(names)} numbers, not all zero, or a dict of "
                f"them by label: one for each of {listing(names)}."
            )
        rows.append(row)
    if not rows:
        raise GLMError("method is an empty dict.")
    return list(map(str, method)), np.array(rows, float)
