"""The minimiser, on functions whose minima and Hessians are known."""

import numpy as np
import pytest
from scipy import optimize

from rglm.engine.descent import Criterion, Point, minimise
from rglm.engine.stopping import Control


class Known(Criterion):
    def __init__(self, value, gradient):
        self.value, self.gradient = value, gradient

    def at(self, x, near=None, tolerance=0.0):
        return Point(x, self.value(x), self.gradient(x))

    def curvature(self, point):
        return np.eye(len(point.x))

    def reach(self, point):
        return np.full(len(point.x), 100.0)

    def nudge(self, point):
        return 1e-7


def search(value, gradient, start, **control):
    criterion = Known(value, gradient)
    return minimise(criterion, criterion.at(np.array(start, float)), Control(**control))


def test_follows_a_curved_valley_and_gives_the_hessian_at_its_end():
    found = search(optimize.rosen, optimize.rosen_der, [-1.2, 1])
    assert found.converged
    assert found.point.x == pytest.approx([1, 1], abs=1e-4)
    assert found.hessian == pytest.approx(optimize.rosen_hess(np.ones(2)), rel=1e-3)


def test_leaves_a_saddle_at_which_every_slope_is_zero():
    def gradient(x):
        return np.array([2 * x[0], 4 * x[1] * (x[1] ** 2 - 1)])

    found = search(lambda x: x[0] ** 2 + (x[1] ** 2 - 1) ** 2, gradient, [1, 0])
    assert found.converged
    assert np.abs(found.point.x) == pytest.approx([0, 1], abs=1e-4)


def test_names_a_direction_with_no_curvature():
    found = search(lambda x: x.sum() ** 2, lambda x: np.full(2, 2 * x.sum()), [1, 2])
    assert found.converged
    assert found.flat.shape == (1, 2)
    assert found.flat.sum() == pytest.approx(0, abs=1e-6)


def test_says_so_if_it_is_cut_short():
    assert not search(optimize.rosen, optimize.rosen_der, [-1.2, 1], maxit=2).converged
