"""The README, the manual and the vignettes show what the code prints today."""

import runpy
from pathlib import Path

import pytest

import rglm

VIGNETTES = Path(__file__).parents[1] / "vignettes"
RENDER = runpy.run_path(str(VIGNETTES / "render.py"))


@pytest.mark.parametrize("page", RENDER["PAGES"], ids=lambda page: page.name)
def test_a_page_is_not_stale(page):
    assert RENDER["render"](page) == page.read_text("utf-8"), "run: python vignettes/render.py"


def test_the_quickstart_prints_rs_numbers(capsys):
    runpy.run_path(str(VIGNETTES / "quickstart.py"))
    printed = capsys.readouterr().out
    assert "quasipoisson family taken to be 7.098678" in printed
    assert printed.count("Residual deviance: 24213  on 4398  degrees of freedom") == 2


def test_the_reference_has_every_public_name():
    text = (VIGNETTES.parent / "docs/reference.md").read_text("utf-8")
    assert not [name for name in rglm.__all__ if f"::: rglm.{name}\n" not in text]
