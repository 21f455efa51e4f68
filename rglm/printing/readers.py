"""A table's wording for the readers of a paper, who have never seen R's column names."""

from collections.abc import Mapping
from typing import NamedTuple

from rglm.printing.console import Grid

HEADINGS = {
    **{x: x.capitalize() for x in ("term", "level", "contrast", "estimate", "ratio", "null")},
    **{x: x.capitalize() for x in ("rows", "events", "trials", "exposure", "weight", "rate")},
    **{"y_level": "Outcome", "std_error": "SE", "statistic": "z", "z.ratio": "z", "t.ratio": "t"},
    **{"p_value": "p-value", "p.value": "p-value", "odds.ratio": "Odds ratio"},
    **{"emmean": "Mean", "response": "Mean", "prob": "Probability"},
}
LOWER_ENDS = ("conf_low", "lower.CL", "asymp.LCL")  # each is followed by its upper end


class Wording(NamedTuple):
    """What HTML, Markdown and LaTeX show in place of, or beside, the console's table.

    Attributes:
        level: The coverage of its intervals.
        method: How those and its tests were made, if its footer does not say.
        headings: Any that are particular to it.
    """

    level: float
    method: str = ""
    headings: Mapping[str, str] = {}

    def reworded(self, grid: Grid) -> Grid:
        """With readers' headings, and the two ends of an interval in one column."""
        names = {**HEADINGS, **self.headings}
        headers = [names.get(header.strip(), header.strip()) for header in grid.headers]
        columns = list(grid.columns)
        for j in (j for j, header in enumerate(grid.headers) if header in LOWER_ENDS):
            ends = zip(*columns[j : j + 2])
            columns[j : j + 2] = [[_interval(low.strip(), high.strip()) for low, high in ends]]
            headers[j : j + 2] = [f"{100 * self.level:g}% CI"]
        return Grid(grid.labels, headers, columns)


def _interval(low: str, high: str) -> str:
    return "" if {low, high} <= {"", "NA"} else f"{low} to {high}"
