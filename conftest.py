"""What the tests and the docstring examples share."""

import matplotlib
import numpy as np
import pytest
from hypothesis import settings

import rglm

pytest.register_assert_rewrite("helpers")
matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def example_names(doctest_namespace):
    """An example may use every public name, numpy, and each bundled dataset by its name."""
    doctest_namespace.update({name: getattr(rglm, name) for name in rglm.__all__})
    doctest_namespace.update({name: rglm.datasets.load(name) for name in rglm.datasets.names()})
    doctest_namespace.update(np=np, pytest=pytest)
