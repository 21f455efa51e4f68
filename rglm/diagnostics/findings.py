"""The verdicts of `check`, and how they print."""

import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rglm.models.fitted import Fitted
from rglm.models.working import Working
from rglm.printing.console import WIDTH
from rglm.printing.document import Part, Printable
from rglm.printing.numbers import p_value_clause

ALARM = 0.005  # the p-value below which a test reports a fault: a true model seldom gets any

Draws = Sequence[Fitted]  # a mixed fit at draws of its random effects, or any other fit alone


class Finding(NamedTuple):
    """One check's verdict, its figure in words, and the remedy if it failed.

    A note is no fault of the model, but its reader should know of it.
    """

    name: str
    failed: bool
    figure: str
    advice: str = ""
    is_note: bool = False


@dataclass(frozen=True, repr=False)
class Check(Printable):
    """The result of `check`. `problems` names the checks that failed, and `notes` its remarks."""

    formula: str
    findings: tuple[Finding, ...]
    method: str = ""

    @property
    def problems(self) -> list[str]:
        return [finding.name for finding in self.findings if finding.failed]

    @property
    def notes(self) -> list[str]:
        return [finding.name for finding in self.findings if finding.is_note]

    def _parts(self) -> Sequence[Part]:
        lines = [f"Checks of {self.formula}", ""]
        for name, failed, figure, advice, is_note in self.findings:
            verdict = "PROBLEM" if failed else "note" if is_note else "ok"
            lines += _indented(verdict, f"{name.capitalize()}: {figure}.")
            lines += _indented("", advice) * (failed or is_note)
        lines += ["No check applies to this fit."] * (not self.findings)
        if any("p = " in x.figure or "p < " in x.figure for x in self.findings):
            lines += ["", f"A test fails at p < {ALARM}, so that a true model seldom fails any."]
            lines += textwrap.wrap(self.method, WIDTH)
        return ["\n".join(lines)]


def _indented(verdict: str, text: str) -> list[str]:
    whole = re.sub(r"\b([pz]) ([=<]) ", "\\1\0\\2\0", text)  # so that no line ends inside one
    lines = textwrap.wrap(whole, WIDTH - 9, break_long_words=False, break_on_hyphens=False)
    return [f"{verdict * (i == 0):9}" + x.replace("\0", " ") for i, x in enumerate(lines)]


def p_clause(value: float) -> str:
    return p_value_clause(value, 2)


def mean_sums(draws: Draws, function: Callable[[Working], Any]) -> Any:
    """`sum_rows`, averaged over the draws.

    A score has its usual distribution at any one draw. Its mean over several varies less, so a
    test that keeps the usual variance errs towards passing, and depends little on the seed.
    """
    return np.mean([fit.sum_rows(function) for fit in draws], axis=0)
