"""A progress bar for work that lasts."""

import sys
from collections.abc import Iterable
from typing import Any

DELAY = 2.0  # seconds of work before a bar appears


def progress(label: str, steps: Iterable[Any] | None = None, unit: str = "step") -> Any:
    """A tqdm bar that appears only on a terminal or in a notebook, and only after DELAY."""
    from tqdm import tqdm

    watched = "ipykernel" in sys.modules or sys.stderr.isatty()
    return tqdm(steps, desc=label, unit=unit, delay=DELAY, leave=False, disable=not watched)
