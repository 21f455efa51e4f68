"""Marginal means, or contrasts of them, with all that their table needs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.families.targets import Scale
from rglm.inference.groups import numbered
from rglm.inference.multiplicity import Family
from rglm.models.covariance import Covariance
from rglm.models.estimand import Estimand, Wald
from rglm.printing.table import with_users_columns

MINUS = "\x1f"  # in a label, for what is a minus or a slash as the estimates are shown
STILL = (
    "Note: contrasts are still on the {} scale. Consider using\n"
    "      regrid() if you want contrasts of back-transformed estimates. "
)
TYPICAL = "These are for a typical group, with random effects of zero, not for the population. "


class View(NamedTuple):
    """What a table of means shows, which `summary` can change.

    Attributes:
        transforms_back: Whether the estimates leave their scale.
        null: What the tests are against, on that scale.
    """

    level: float
    transforms_back: bool
    intervals: bool = True
    tests: bool = False
    adjust: str = "none"
    null: float = 0.0


@dataclass(frozen=True, eq=False)
class Means:
    """Estimates in families, one for each combination of the columns `by`.

    Attributes:
        cells: Their labels.
        df: Their degrees of freedom; None if the covariance gives each its own.
        names: The heading of the estimates on their scale, and transformed back.
        averaged: The predictors that were averaged over.
        notes: The last lines of the table.
        are_pairs: Whether each family is all the pairs of some means.
        stranded: The scale that they are on, if they cannot be transformed back from it.
        response: What a figure calls them, if they are means.
        numbered: The labels that are numbers made into a factor.
        are_contrasts: Whether their first columns name contrasts.
        has_random_effects: Whether some were set to zero, which only a linear mean is free of.
    """

    cells: pd.DataFrame
    by: list[str]
    estimand: Estimand
    covariance: Covariance
    df: float | None
    names: tuple[str, str]
    view: View
    averaged: list[str]
    notes: list[str]
    response: str
    numbered: list[str]
    are_contrasts: bool = False
    are_pairs: bool = False
    stranded: str = ""
    has_random_effects: bool = False

    @property
    def is_transformed_back(self) -> bool:
        return self.view.transforms_back and not self.estimand.scale.link.is_identity

    @property
    def name(self) -> str:
        """The heading of the estimates."""
        return self.names[self.is_transformed_back]

    @cached_property
    def labels(self) -> pd.DataFrame:
        """The cells as they are shown."""
        if not self.are_contrasts:
            return self.cells
        sign = " / " if self.is_transformed_back else " - "
        return pd.DataFrame({name: _signed(column, sign) for name, column in self.cells.items()})

    @cached_property
    def wald(self) -> Wald:
        wald = self.estimand.wald(self.covariance)
        wald = wald if self.df is None else wald._replace(df=self.df)
        return wald if self.is_transformed_back else wald._replace(scale=Scale())

    def members(self, by: list[str]) -> list[Array]:
        """The rows of each combination of these columns, the first varying fastest."""
        if not by:
            return [np.arange(len(self.cells))]
        groups = numbered([self.codes(name) for name in reversed(by)])
        return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])

    def codes(self, name: str) -> Array:
        """A column's values as numbers in the order of its levels."""
        column = self.cells[name]
        if isinstance(column.dtype, pd.CategoricalDtype):
            return column.cat.codes.to_numpy()
        return pd.factorize(column)[0]

    @cached_property
    def _families(self) -> list[tuple[Array, Family]]:
        if self.view.adjust == "none":
            return [(np.arange(len(self.cells)), Family("none", 1, self.wald.df))]
        estimable, has_error = self.estimand.is_estimable, self.wald.error > 0
        jacobian = self.estimand.jacobian
        assert isinstance(jacobian, np.ndarray)
        return [
            (rows, Family(self.view.adjust, int(estimable[rows].sum()), df, covariance))
            for rows in self.members(self.by)
            for df in [np.asarray(self.wald.df)[rows] if self.df is None else self.df]
            for covariance in [partial(self.covariance.of, jacobian[rows[has_error[rows]]])]
        ]

    @np.errstate(all="ignore")
    def numbers(self) -> dict[str, Any]:
        """The table's columns after its labels, under emmeans's names."""
        wald, view = self.wald, self.view
        critical, p = np.full((2, len(self.cells)), np.nan)
        statistic = wald.test(view.null)[0]
        for rows, family in self._families:
            critical[rows] = family.critical_value(view.level) if view.intervals else np.nan
            p[rows] = family.p_values(statistic[rows]) if view.tests else np.nan
        estimate, error, *ends = wald.mapped_back(view.level, critical)
        columns = {self.name: estimate, "SE": error, "df": wald.df + 0 * error}
        if view.intervals:
            limits = ("asymp.LCL", "asymp.UCL") if wald.letter == "z" else ("lower.CL", "upper.CL")
            columns |= zip(limits, ends)
        if view.tests and (view.null or self.is_transformed_back):
            columns["null"] = wald.scale.link.inverse(np.full(len(p), float(view.null)))
        if view.tests:
            columns |= {f"{wald.letter}.ratio": statistic, "p.value": p}
        return columns

    def labelled(self, numbers: dict[str, Any]) -> dict[str, Any]:
        """The labels, and then these columns."""
        labels = {name: column.array for name, column in self.labels.items()}
        return with_users_columns({}, labels, numbers) | numbers

    def footer(self) -> Iterator[str]:
        """The notes that emmeans prints."""
        view, link, back = self.view, self.estimand.scale.link, self.is_transformed_back
        if self.averaged:
            yield f"Results are averaged over the levels of: {', '.join(self.averaged)} "
        if self.df is None:
            yield "Degrees-of-freedom method: satterthwaite "
        if self.stranded:
            yield STILL.format(self.stranded)
        elif not (back or link.is_identity):
            yield f"Results are given on the {link.name} (not the response) scale. "
        if view.intervals:
            yield f"Confidence level used: {view.level:g} "
            yield from self._adjustment("Conf-level", True)
            yield from [f"Intervals are back-transformed from the {link.name} scale "] * back
        if view.tests:
            yield from self._adjustment("P value", False)
            yield from [f"Tests are performed on the {link.name} scale "] * back
        yield from self.notes_shown

    @property
    def notes_shown(self) -> list[str]:
        """With any that only estimates which are transformed back need."""
        is_typical = self.has_random_effects and self.is_transformed_back
        return list(dict.fromkeys(self.notes + [TYPICAL] * is_typical))

    def _adjustment(self, what: str, of_intervals: bool) -> Iterator[str]:
        families = [family for _, family in self._families]
        texts = {x.size: x.describe(of_intervals) for x in families if x.size > 1}
        if texts:
            varies = ", at most" * (len({x.size for x in families}) > 1)
            yield f"{what} adjustment: {texts[max(texts)]}{varies} "

    def regridded(self) -> Means:
        """The estimates transformed back, so that their contrasts are plain differences."""
        if self.estimand.scale.link.is_identity:
            return self
        back = replace(self, view=self.view._replace(transforms_back=True))
        null = float(self.are_contrasts)  # which are ratios
        return replace(
            back,
            cells=back.labels,
            notes=back.notes_shown,
            estimand=self.estimand.mapped_back(),
            names=(back.name, back.name),
            view=back.view._replace(null=null),
        )


def _signed(column: pd.Series, sign: str) -> Any:
    is_text = pd.api.types.is_string_dtype(column.dtype)  # as only the names of contrasts are
    return [x.replace(MINUS, sign) for x in column.tolist()] if is_text else column.array
