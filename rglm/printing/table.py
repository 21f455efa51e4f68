"""A DataFrame that prints as R does."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from typing import Any, ClassVar, Self, cast

import pandas as pd

from rglm.errors import GLMError
from rglm.printing.console import Grid
from rglm.printing.document import Part, Printable, escape_markdown
from rglm.printing.grids import LEGEND, anova_grid, frame_grid, has_stars
from rglm.printing.readers import Wording


class Frame(pd.DataFrame):
    """A plain DataFrame whose labels, such as 2.5 % or sd_x|g, stay text in LaTeX and Markdown."""

    @property
    def _constructor(self) -> type[Frame]:
        return Frame

    @staticmethod
    def _constructor_sliced(data: Any = None, *args: Any, **options: Any) -> pd.Series:
        # pandas hands a subclass each column that it has just made. A copy would double the cost.
        is_ready = isinstance(data, pd.Series) and not args and not options
        return data if is_ready else pd.Series(data, *args, **options)

    def to_latex(self, *args: Any, escape: bool = True, **options: Any) -> str | None:
        return super().to_latex(*args, escape=escape, **options)

    def to_markdown(self, *args: Any, **options: Any) -> str | None:
        def as_text(value: Any) -> Any:
            return escape_markdown(value) if isinstance(value, str) else value

        plain = pd.DataFrame(self).rename(index=as_text, columns=as_text)
        return plain.map(as_text).to_markdown(*args, **options)


class Table(Printable, pd.DataFrame):
    """A DataFrame with R's labels that prints as R does, heading included. R: class `anova`.

    It exports with `to_html()`, `to_markdown()` and `to_latex()`. Anything derived from it, such
    as a slice, is a plain DataFrame.

    Examples:
        >>> table = anova(lm("mpg ~ wt", mtcars))
        >>> round(float(table.loc["wt", "F value"]), 2)
        91.38
    """

    _metadata: ClassVar[list[str]] = ["heading", "footer", "rounding", "wording"]
    heading: str = ""
    footer: str = ""
    wording: Wording | None = None

    @classmethod
    def of(
        cls,
        columns: Any,
        index: Any = None,
        heading: str = "",
        footer: str = "",
        rounding: Callable[[pd.DataFrame], Grid] = anova_grid,
        wording: Wording | None = None,
    ) -> Self:
        """Make a table from anything that makes a DataFrame."""
        table = cls(columns, index=index)
        table.heading, table.footer, table.rounding = heading, footer, rounding
        table.wording = wording
        return table

    def _parts(self) -> Sequence[Part]:
        grid = self.rounding(self)
        parts: list[Part] = [self.heading, grid, LEGEND * has_stars(grid), self.footer]
        return [part for part in parts if part]

    def _parts_for_readers(self) -> Sequence[Part]:
        if not (wording := self.wording):
            return self._parts()
        parts = [wording.reworded(x) if isinstance(x, Grid) else x for x in self._parts()]
        return [*parts, wording.method]


class GroupedTable(Table):
    """Prints a panel for each combination of the columns in `grouped_by`."""

    _metadata: ClassVar[list[str]] = [*Table._metadata, "grouped_by"]
    grouped_by: Sequence[str] = ()

    def _parts(self) -> Sequence[Part]:
        by = list(self.grouped_by)
        grid, parts = self.rounding(self.drop(columns=by)), list[Part]()
        if not by:
            return [grid, self.footer]
        for rows in sorted(self.groupby(by, observed=True).indices.values(), key=min):
            values = frame_grid(self[by].iloc[rows[:1]]).columns
            title = ", ".join(f"{name} = {cells[0]}" for name, cells in zip(by, values))
            parts += ["\n" * bool(parts) + title + ":", grid.select(rows)]
        return [*parts, self.footer]


def with_users_columns(
    ours: Mapping[str, Any], theirs: Mapping[str, Any], later: Collection[str] = ()
) -> dict[str, Any]:
    """A table's own columns, then the user's. One whose name is taken gets an underscore."""
    return {
        **ours,
        **{name + "_" * (name in ours or name in later): x for name, x in theirs.items()},
    }


def also_of_tables[F: Callable[..., Any]](
    verb: F, otherwise: Callable[..., Any] | None = None
) -> F:
    """A verb of fits that hands a table to the table's own method of that name, or `otherwise`."""

    @wraps(verb)
    def dispatched(fit: Any, *args: Any, **options: Any) -> Any:
        if not isinstance(fit, pd.DataFrame):
            return verb(fit, *args, **options)
        own = vars(type(fit)) if isinstance(fit, Table) else {}  # not pandas's `plot`
        if method := own.get(verb.__name__, otherwise):
            return method(fit, *args, **options)
        raise GLMError(f"{verb.__name__} takes a fit, or a table of means as it came.")

    return cast(F, dispatched)
