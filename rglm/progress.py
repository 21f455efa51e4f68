"""A progress bar for work that lasts."""

import sys
import threading
from collections.abc import Iterable
from functools import cache
from typing import Any

lazy from tqdm import tqdm

DELAY = 2.0  # seconds of work before a bar appears


def progress(label: str, steps: Iterable[Any] | None = None, unit: str = "step") -> Any:
    """A tqdm bar that appears only on a terminal or in a notebook, and only after DELAY."""
    return _bar()(steps, desc=label, unit=unit, delay=DELAY, leave=False, disable=not _watched())


def _watched() -> bool:
    stream = sys.stderr  # None in a program with no console, and anything at all in a host
    if not hasattr(stream, "isatty") or getattr(stream, "closed", False):
        return False
    return "ipykernel" in sys.modules or stream.isatty()


@cache
def _bar() -> Any:
    class Bar(tqdm):
        monitor_interval = 0  # no thread that outlives the work

    Bar.set_lock(threading.RLock())  # tqdm's own would fix the start method of multiprocessing
    return Bar
