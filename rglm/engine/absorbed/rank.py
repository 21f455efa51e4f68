"""The rank of the factors' indicator columns Z, which is what they cost in degrees of freedom.

A null vector gives each level a value so that every row's values add up to zero. With two factors
there is one for each connected set of levels. With more there can be others, as for age, period and
cohort. Two exact reductions nearly always leave nothing, and what they do leave is probed.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from rglm.arrays import Array, combined, distinct_columns
from rglm.design.absorbed import Levels
from rglm.engine.absorbed.solver import LevelSystem
from rglm.errors import DataError

FIRST_LINKS = 4  # for each level: so many random links connect nearly all that the rest would
LEAST_PROGRESS = 0.02  # the share of the levels that a reduction must remove to be tried again
SPARE_PROBES = 2  # with these, a null vector is all but sure to show in a singular value near 1
NULL = 1e-4  # a singular value above this is not the solver's error
PROBE_TOLERANCE = 1e-17  # the share of its energy that a projection may leave
PROJECTIONS = 4  # at most. Each removes the error of the one before.
MAX_PROBE_ENTRIES = 2**24  # 128 MB


class NullSpace(NamedTuple):
    """Its dimension, and a random vector in it. Only an estimable z′α has z′v = 0."""

    dimension: int
    vector: Array


def null_space(codes: Array, levels: Levels) -> NullSpace:
    """That of Z, for rows with these codes. A level with no rows counts towards it."""
    codes, classes, merged = _merge(codes, levels)
    numbers = merged.numbered(codes[:, distinct_columns(codes)[1]])
    # A row with a level to itself constrains only that level.
    is_private = np.bincount(numbers.ravel(), None, merged.count)[numbers] == 1
    is_lone = is_private.any(axis=0)
    is_used = np.bincount(numbers[:, ~is_lone].ravel(), None, merged.count) > 0

    vector = np.random.default_rng(merged.count).standard_normal(merged.count)
    dimension = merged.count - np.count_nonzero(is_used) - np.count_nonzero(is_lone)
    if is_used.any():
        core = Levels(tuple(int(is_used[place].sum()) for place in merged.places))
        codes = (np.cumsum(is_used) - 1)[numbers[:, ~is_lone]]
        codes -= [[place.start] for place in core.places]
        has_shrunk = core.count < (1 - LEAST_PROGRESS) * levels.count
        more, vector[is_used] = (null_space if has_shrunk else _probed)(codes, core)
        dimension += more
    lone = numbers[:, is_lone]
    own = np.take_along_axis(lone, is_private[:, is_lone].argmax(axis=0)[None], 0)[0]
    vector[own] -= vector[lone].sum(axis=0)
    return NullSpace(int(dimension), vector[classes])


def _merge(codes: Array, levels: Levels) -> tuple[Array, Array, Levels]:
    """Levels whose rows agree in all other factors have equal values (Weeks and Williams, 1964).

    Returns the rows' codes of such classes, each level's class, and the numbering of the classes.
    """
    columns, classes, sizes = list(codes), list[Array](), list[int]()
    for k, size in enumerate(levels.sizes):
        varying = [x for j, x in enumerate(columns) if j > k or (j < k and sizes[j] > 1)]
        others, count = combined(varying or [0 * columns[k]])
        example = np.empty(count, np.intp)
        example[others] = columns[k]
        own = components(columns[k], example.take(others), size)
        columns[k] = own.take(columns[k])
        classes.append(own + sum(sizes))
        sizes.append(int(own.max()) + 1)
    rows = slice(1 if max(sizes) == 1 else None)  # in one class of each factor, all rows are alike
    return np.array([x[rows] for x in columns]), np.concatenate(classes), Levels(tuple(sizes))


def components(a: Array, b: Array, count: int) -> Array:
    """A number for each connected set of so many nodes, given the two ends of every link."""
    labels = np.arange(count)
    for stride in (1 + len(a) // (FIRST_LINKS * count), 1):  # a sample leaves few to look at
        if not labels.any():
            break
        ends = labels.take(a[::stride]), labels.take(b[::stride])
        is_new = ends[0] != ends[1]
        if is_new.any():
            links = np.ones(np.count_nonzero(is_new), bool), (ends[0][is_new], ends[1][is_new])
            graph = sparse.coo_array(links, (int(labels.max()) + 1,) * 2)
            labels = csgraph.connected_components(graph, directed=False)[1].astype(np.intp)[labels]
    return labels


def connected_sets(first: Array, second: Array, sizes: tuple[int, int]) -> list[Array]:
    """For two factors, the connected set that each level of each is in."""
    return np.split(components(first, second + sizes[0], sum(sizes)), sizes[:1])


def _probed(codes: Array, levels: Levels) -> NullSpace:
    """Project random vectors on the null space: they span it once there are enough of them."""
    order = np.argsort([-size for size in levels.sizes], kind="stable")
    places = np.concatenate([np.arange(levels.count)[levels.places[k]] for k in order])
    codes, levels = codes[order], Levels(tuple(levels.sizes[k] for k in order))
    is_free, probes = ~_references(codes, levels), SPARE_PROBES
    while probes == SPARE_PROBES or probes * levels.count <= MAX_PROBE_ENTRIES:
        values = np.linalg.svd(_projected(codes, levels, is_free, probes), compute_uv=False)
        if (hidden := np.count_nonzero(values > NULL)) <= probes - SPARE_PROBES:
            vector = np.zeros(levels.count)
            vector[places] = _projected(codes, levels, np.ones_like(is_free), 1)[:, 0]
            return NullSpace(int(hidden + np.count_nonzero(~is_free)), vector)
        probes *= 3
    raise DataError(
        f"The absorbed factors depend on one another in more than {hidden - 1:,} ways that no two "
        "of them show, so their degrees of freedom cannot be counted. Absorb fewer of them."
    )


def _projected(codes: Array, levels: Levels, is_free: Array, count: int) -> Array:
    """Random null vectors that are zero but for the free levels."""
    system = LevelSystem.of_cells(levels, codes, is_free)
    vectors = np.random.default_rng(count).standard_normal((levels.count, count)) * is_free[:, None]
    for _ in range(PROJECTIONS):
        image = np.array([levels.sums(levels.spread(v, codes), codes) for v in vectors.T]).T
        image *= is_free[:, None]
        errors = system.solve(image, 0 * vectors, PROBE_TOLERANCE * system.energy(image))[0]
        vectors -= errors
        if min(np.linalg.norm(vectors), np.linalg.norm(errors)) < NULL:
            break
    return vectors


def _references(codes: Array, levels: Levels) -> Array:
    """Levels to hold at zero: one for each independent null vector that a pair of factors shows.

    An earlier factor splits a later one's levels into connected sets, each with a null vector. Two
    such splits are themselves two factors, with the levels as rows, so a spanning forest
    is a basis.
    """
    is_reference = np.zeros(levels.count, bool)
    for k, size in list(enumerate(levels.sizes))[1:]:
        splits = [connected_sets(codes[j], codes[k], (levels.sizes[j], size))[1] for j in range(k)]
        a, b = (sorted(splits, key=lambda labels: -labels.max()) * 2)[:2]
        own, offset = distinct_columns(np.array([a, b]))[1], a.max() + 1
        graph = sparse.coo_array(
            (own + 1.0, (a[own], b[own] + offset)), (offset + b.max() + 1,) * 2
        )
        forest = csgraph.minimum_spanning_tree(graph)
        is_reference[levels.places[k].start + forest.data.astype(int) - 1] = True
    return is_reference
