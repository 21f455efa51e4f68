"""What `cluster` may be, and covariances that are not positive."""

import dask.dataframe as dd
import numpy as np
import pytest
from helpers import simulated
from numpy.testing import assert_allclose

from rglm import GLMError, GLMWarning, lm

DATA = simulated(400).assign(site=lambda d: d.index // 10, wave=lambda d: d.index % 10)


@pytest.mark.parametrize(
    "cluster", ["cut(z, 6)", "site + g", "g:w", "a^w + site", "I(z > mean(z)):g", "site %/% size"]
)
def test_dask_clusters_are_those_of_the_whole_column(cluster):
    size = 3  # noqa: F841
    lazy = dd.from_pandas(DATA.sort_values("z", ignore_index=True), 5)
    assert_allclose(lm("real ~ x", lazy).vcov_cl(cluster), lm("real ~ x", DATA).vcov_cl(cluster))


def test_a_clustering_within_another_adds_nothing():
    fit = lm("real ~ x", DATA)
    assert_allclose(fit.vcov_cl("g / w"), fit.vcov_cl("g"))
    assert_allclose(fit.vcov_cl(["g", DATA.site]), fit.vcov_cl("site + g"))


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        ("site - wave", r"write I\(site - wave\)"),
        ("site * 100 + wave", r"arithmetic inside I\(\)"),
        ("sight", "Did you mean 'site'|no column 'sight'"),
        ("poly(x, 2)", "one column"),
        ("I(x * NA):g", "missing in row 0"),
        ("I(x > 99):I(z > 99)", "only one value"),
        (np.arange(30), "30 values"),
        ("~ 1", "from 1 to 9"),
    ],
)
def test_a_cluster_that_cannot_be_read_is_named(cluster, message):
    with pytest.raises(GLMError, match=message):
        lm("real ~ x", DATA).vcov_cl(cluster)


def test_a_negative_variance_is_explained_wherever_it_shows():
    # On a chessboard the residuals cancel in each rank and file, but not in each square.
    rank, file = np.divmod(np.arange(64), 8)
    data = {"y": (-1.0) ** (rank + file), "x": np.sin(np.arange(64)), "rank": rank, "file": file}
    fit = lm("y ~ x", data)
    with pytest.warns(GLMWarning, match=r"'\(Intercept\)'.* is negative.*several ways"):
        matrix = fit.vcov_cl("rank + file")
    for errors in (
        lambda: fit.tidy(vcov=matrix).std_error,
        lambda: fit.predict({"x": [0]}, se_fit=True, vcov=matrix).se_fit,
        lambda: fit.emmeans("1", vcov=matrix).SE,
    ):
        with pytest.warns(GLMWarning, match="negative variances"):
            assert np.isnan(errors().iloc[0])
    with pytest.raises(GLMError, match="zero or less"):
        fit.linear_hypothesis("(Intercept)", vcov=matrix)


def test_more_hypotheses_than_clusters_are_refused():
    fit = lm("real ~ x + z + w", DATA)
    with pytest.raises(GLMError, match="fewer clusters"):
        fit.linear_hypothesis(["x", "z", "w"], vcov=fit.vcov_cl("a"))
