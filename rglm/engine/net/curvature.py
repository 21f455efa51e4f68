"""H = X′WX, in the forms that suit long and wide data. Only its active part is ever factored."""

from collections.abc import Callable

import numpy as np

from rglm.arrays import TINY, Array
from rglm.design.layout import Bordered, diagonal_of
from rglm.engine.information import Information, factored

Solver = Callable[[Array], Array]
# Active columns may depend on each other, so this share of H's diagonal is added to it. That
# shortens a step but cannot move the solution, where the step is zero.
DAMPING = 1e-11
BY_ROWS = 1.5  # active columns for each row, beyond which a matrix of the rows costs less
CURVED = 1e-3  # a step that met less than this share of the expected curvature teaches nothing
MOST_FOR_SECANTS = 500  # coefficients. With more, changing H costs as much as a pass.


class Curvature:
    """What the search for a quadratic's minimum asks of H."""

    _last: tuple[Array, Array, Solver] | None = None

    def times(self, step: Array) -> Array:
        """H times a flat vector."""
        raise NotImplementedError

    def solver(self, active: Array, ridge: Array) -> Solver:
        """b ↦ (H + diag(ridge))⁻¹b, among the coefficients at the positions `active`.

        The last steps at each λ have the same ones, and so share one factorisation.
        """
        last = self._last
        if not (last and np.array_equal(last[0], active) and np.array_equal(last[1], ridge)):
            last = self._last = active, ridge, self._solver(active, ridge)
        return last[2]

    def _solver(self, active: Array, ridge: Array) -> Solver:
        raise NotImplementedError

    def corrected(self, step: Array, fall: Array) -> Curvature:
        """H after a step has lowered the score by so much, if it can learn from that."""
        return self


class Gram(Curvature):
    """H itself, which is a sum over rows. A large factor's diagonal block is held as a vector."""

    def __init__(self, matrix: Array | Bordered) -> None:
        self.matrix = matrix

    def times(self, step: Array) -> Array:
        return self.matrix @ step

    def _solver(self, active: Array, ridge: Array) -> Solver:
        added = ridge + DAMPING * diagonal_of(self.matrix)[active]
        if not isinstance(self.matrix, Bordered):
            return factor(self.matrix.take(active, 0).take(active, 1), added).solve
        own = self.matrix.select(active)
        own.rows[np.arange(len(own.others)), own.others] += added[own.others]
        return factored(own._replace(diagonal=own.diagonal + added[own.columns])).solve

    def corrected(self, step: Array, fall: Array) -> Gram:
        """The update of BFGS (Nocedal and Wright, 2006), which saves most passes for a new H."""
        if isinstance(self.matrix, Bordered) or len(step) > MOST_FOR_SECANTS:
            return self
        expected = self.times(step)
        found, predicted = fall @ step, expected @ step
        if not found > CURVED * predicted > 0:
            return self
        change = fall[:, None] * (fall / found) - expected[:, None] * (expected / predicted)
        return Gram(self.matrix + change)


class Wide(Curvature):
    """H as Z′Z, where Z = √W X has fewer rows than columns.

    Attributes:
        matrix: X′, of shape (p, n).
        root: A square root of each row's weights, of shape (K, K, n).
    """

    def __init__(self, matrix: Array, weights: Array) -> None:
        self.matrix = matrix
        if weights.ndim == 1:
            self.root = np.sqrt(weights)[None, None]
        else:
            values, vectors = np.linalg.eigh(weights.T)
            self.root = (vectors * np.sqrt(values.clip(0))[:, None]).transpose(1, 2, 0)
        self._forget()

    def _forget(self) -> None:
        self._place = np.full(len(self.root) * len(self.matrix), -1)  # of each, among the known
        self._z, self._known = np.empty((0, self.root[0].size)), np.empty((0, 0))

    def times(self, step: Array) -> Array:
        eta = step.reshape(len(self.root), -1) @ self.matrix
        half = np.einsum("kmi,ki->mi", self.root, eta)
        return (np.einsum("kmi,mi->ki", self.root, half) @ self.matrix.T).ravel()

    def _solver(self, active: Array, ridge: Array) -> Solver:
        if np.count_nonzero(ridge) > BY_ROWS * len(self.root) * self.matrix.shape[1]:
            z = self._columns(active)
            return _by_rows(z, ridge + DAMPING * np.einsum("ij,ij->i", z, z), ridge > 0)
        matrix = self._among(active)
        return factor(matrix, ridge + DAMPING * matrix.diagonal()).solve

    def _columns(self, positions: Array) -> Array:
        """Those of Z, as the rows of a new array."""
        predictors, columns = np.divmod(positions, len(self.matrix))
        z = self.matrix[columns]
        if len(self.root) == 1:
            return np.multiply(z, self.root[0], out=z)
        return (z[:, None] * self.root[predictors]).reshape(len(z), self.root[0].size)

    def _among(self, active: Array) -> Array:
        """Their part of H. Active sets overlap, so each product of two columns is kept."""
        if len(self._z) > 2 * len(active):  # most have left, and only take up room
            self._forget()
        if len(new := active[self._place[active] < 0]):
            self._place[new] = len(self._z) + np.arange(len(new))
            z = self._columns(new)
            across = z @ self._z.T
            self._known = np.block([[self._known, across.T], [across, z @ z.T]])
            self._z = np.vstack([self._z, z])
        return self._known.take(self._place[active], 0).take(self._place[active], 1)


def factor(matrix: Array, added: Array) -> Information:
    """A matrix plus a diagonal, factored. It overwrites the matrix."""
    matrix.flat[:: len(matrix) + 1] += added
    return Information(matrix)


def _by_rows(z: Array, added: Array, has_ridge: Array) -> Solver:
    """Solve with zz′ + diag(added) through an n × n matrix, by Woodbury's identity.

    The few coefficients that have no ridge are found first, from their Schur complement. It
    overwrites z.
    """
    free, scale = z[~has_ridge], has_ridge / np.sqrt(added + TINY)
    z *= scale[:, None]
    rows = factor(z.T @ z, np.ones(z.shape[1]))
    through = rows.solve(free.T)
    corner = factor(free @ through, added[~has_ridge])

    def solve(b: Array) -> Array:
        fitted = rows.solve(b * scale @ z)
        own = corner.solve(b[~has_ridge] - free @ fitted)
        x = (b * scale - z @ (fitted + through @ own)) * scale
        x[~has_ridge] = own
        return x

    return solve
