"""Least squares does no work twice."""

import numpy as np
from numpy.testing import assert_allclose

import rglm
from rglm.design.block import Block


def test_the_cross_product_is_formed_once(monkeypatch):
    cars, calls, cross = rglm.datasets.load("mtcars"), [], Block.cross
    monkeypatch.setattr(Block, "cross", lambda block, w: calls.append(w) or cross(block, w))
    fit = rglm.glm("mpg ~ wt", cars, weights="cyl")
    assert (len(calls), fit.iter) == (1, 2)
    x = np.c_[np.ones(32), cars.wt]
    assert_allclose(fit.vcov(), fit.dispersion * np.linalg.inv(x.T * cars.cyl.to_numpy() @ x))
