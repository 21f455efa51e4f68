"""Progress bars show on a terminal, and disturb nothing."""

import io
import subprocess
import sys

import pytest
from helpers import simulated

from rglm import glm

DATA = simulated(300)


@pytest.mark.parametrize("terminal", [True, False])
def test_long_work_shows_a_progress_bar_only_on_a_terminal(terminal, monkeypatch, capsys):
    monkeypatch.setattr("rglm.progress.DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    glm("count ~ x", DATA, "poisson").confint()
    assert ("confint" in capsys.readouterr().err) == terminal


@pytest.mark.parametrize("stream", [None, object(), "closed"])
def test_long_work_needs_no_stderr(stream, monkeypatch):
    if stream == "closed":
        (stream := io.StringIO()).close()
    monkeypatch.setattr("rglm.progress.DELAY", 0)
    monkeypatch.setattr(sys, "stderr", stream)
    assert glm("count ~ x", DATA, "poisson").confint().notna().all(axis=None)


def test_a_progress_bar_leaves_the_process_as_it_was():
    code = (
        "import multiprocessing, threading, rglm;"
        "rglm.lm('y ~ x', {'y': [1, 3, 2], 'x': [1, 2, 3]}).drop1();"
        "print(multiprocessing.get_start_method(allow_none=True), threading.active_count())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "None 1"
