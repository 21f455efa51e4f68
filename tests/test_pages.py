"""The README, the manual and the vignettes show what the code prints today."""

import runpy
from pathlib import Path

import pytest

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
