"""The package's public names, optional dependencies and datasets."""

import subprocess
import sys

import pytest
from helpers import simulated

import rglm
from rglm import lm


def test_every_verb_is_a_method_with_a_documented_r_equivalent():
    functions = {name for name in rglm.__all__ if name[0].islower() or name in ("AIC", "BIC")}
    of_means = {"contrast", "pairs", "regrid"}
    assert all(hasattr(rglm.MarginalMeans, name) for name in of_means)
    others = {"datasets", "deviance", "glm", "glm_nb", "lm", "load", "multinom"}
    others |= {"polr", "hurdle", "zeroinfl", "betareg", "lmer", "glmer", "glmer_nb", "gam"}
    others |= {"glmnet", "cv_glmnet"}
    for name in functions - of_means - others:
        assert getattr(rglm.Fit, name) is getattr(rglm, name).__wrapped__
    for name in set(rglm.__all__) - {"datasets"}:
        text = getattr(rglm, name).__doc__
        assert ">>>" in text and ("R:" in text or "R has no" in text), name


DATA = simulated(300)


def test_importing_rglm_loads_no_optional_dependency():
    code = "import sys, rglm; print({'matplotlib', 'dask', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_missing_extra_gives_the_line_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        lm("real ~ x", DATA).plot()


@pytest.mark.parametrize("name", rglm.datasets.names())
def test_each_dataset_states_its_licence(name):
    assert "(licence: GPL" in rglm.datasets.credit(name)
