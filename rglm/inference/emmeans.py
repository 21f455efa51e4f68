"""Estimated marginal means over a reference grid, and their pairwise comparisons."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from rglm.errors import GLMError, choice
from rglm.families.targets import MeanTarget, Scale
from rglm.formula.misread import NUMBER
from rglm.inference.grid import ReferenceGrid
from rglm.inference.multiplicity import ADJUSTMENTS, adjusted
from rglm.inference.predictors import (
    describe,
    known,
    names_in,
    term_names,
)
from rglm.models.covariance import Covariance
from rglm.models.estimand import Estimand, Wald
from rglm.models.fitted import Fitted
from rglm.models.scales import transform_of
from rglm.models.vcov_argument import VcovArgument, carried_note
from rglm.printing.grids import means_grid
from rglm.printing.table import GroupedTable, Table


def emmeans(
    fit: Fitted,
    specs: str | Sequence[str],
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    type: MeanTarget = "link",
    level: float = 0.95,
    vcov: VcovArgument = None,
) -> "MarginalMeans":
    """Means of the predictions over a grid of the predictors. R: `emmeans::emmeans`.

    Factors that are not named are averaged over with equal weights, and numbers are held at their
    means. A multinomial fit gives each class's probability.

    Args:
        fit: A fitted model.
        specs: The predictors whose means are wanted: a name, a list, or text like "~ a * b | c".
        by: Predictors within whose levels the means are shown and compared.
        at: Values for predictors, such as `{"age": [30, 60]}`.
        type: "link", or "response" to transform back.
        level: The coverage of the intervals.
        vcov: A covariance matrix, a name such as "HC3", or clusters such as "~ id".

    Examples:
        >>> means = emmeans(lm("breaks ~ wool + tension", warpbreaks), "tension")
        >>> means["emmean"].round(1).tolist()
        [36.4, 26.4, 21.7]
        >>> means.pairs()["p.value"].round(4).tolist()
        [0.0336, 0.0011, 0.4474]
    """
    choice("type", type, ("link", "response"))
    names = names_in(fit, fit.recipe.formula.offsets)
    names = list(dict.fromkeys(term_names(fit) + names))
    if isinstance(specs, str) and specs not in names:
        specs, _, given = specs.rpartition("~")[2].partition("|")
        specs, by = _split(specs), by or _split(given)
    allowed = names + [fit.response] * bool(fit.family.classes)
    by = [known(name, allowed) for name in _listed(by)]
    specs = [known(name, allowed) for name in _listed(specs) if name not in by]
    grid = ReferenceGrid(
        fit, describe(fit, names), {known(k, names): v for k, v in (at or {}).items()}
    )
    cells, means = grid.means([name for name in specs + by if name in names])
    if classes := fit.family.classes:
        by += [] if fit.response in specs + by else [fit.response]
        cells = cells.loc[cells.index.repeat(len(classes))].reset_index(drop=True)
        cells[fit.response] = pd.Categorical(np.resize(classes, len(cells)), classes)
        order = np.lexsort([pd.factorize(cells[name])[0] for name in specs + by])
        cells, means = cells.iloc[order][specs + by].reset_index(drop=True), means[order]
    if not specs:
        cells.insert(0, "1", "overall")
    averaged = [x for x in names if x not in specs + by and len(grid.values[x]) > 1]
    link = fit.family.link if fit.has_leverages else Scale().link
    link = transform.after(link) if (transform := transform_of(fit)) else link
    low, high = fit.family.eta_range if fit.has_leverages else Scale().limits
    means = means.on(Scale(link, (max(low, link.floor), high)))
    return _Means(fit, cells, means, by, averaged, type == "response", fit.covariance(vcov)).table(
        level
    )


def _split(text: str) -> list[str]:
    return [name.strip(" `") for name in re.split(r"[*+:]", text) if name.strip(" 1")]


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or [])


@dataclass(frozen=True)
class _Means:
    fit: Fitted
    cells: pd.DataFrame
    means: Estimand
    by: list[str]
    averaged: list[str]
    transform_back: bool
    covariance: Covariance

    def wald(self, estimand: Estimand) -> Wald:
        return estimand.wald(self.covariance)._replace(df=self.fit.style.means_df(self.fit))

    def notes(self, scale: str, note: str, units: str) -> str:
        averaged = f"Results are averaged over the levels of: {', '.join(self.averaged)} "
        plain = f"Results are given on the {units} (not the response) scale. "
        lines = [
            averaged * bool(self.averaged),
            "" if self.means.scale.link.is_identity or scale else plain,
        ]
        return "\n" + "\n".join(
            filter(None, [*lines, note, scale, carried_note(self.fit, self.covariance)])
        )

    def table(self, level: float) -> "MarginalMeans":
        wald, link = self.wald(self.means), self.means.scale.link
        name, scale = "prob" if self.fit.family.has_classes else "emmean", ""
        if self.transform_back and not link.is_identity:
            name = self.fit.style.mean_column(self.fit, link)
            scale = f"Intervals are back-transformed from the {link.name} scale "
        else:
            wald = wald._replace(scale=Scale())
        estimate, error, *ends = wald.mapped_back(level)
        limits = ("asymp.LCL", "asymp.UCL") if wald.df == math.inf else ("lower.CL", "upper.CL")
        columns = self.cells.assign(
            **{name: estimate, "SE": error, "df": wald.df + 0 * error}, **dict(zip(limits, ends))
        )
        footer = self.notes(scale, f"Confidence level used: {level:g} ", link.name)
        table = MarginalMeans.of(columns.reset_index(drop=True), footer=footer, rounding=means_grid)
        table.grouped_by, table.means = self.by, self
        return table

    def pairs(self, adjust: str) -> Table:
        cells = self.cells.reset_index(drop=True)
        specs = [name for name in cells if name not in self.by]
        texts = [_labels(name, cells[name]) for name in specs]
        names = [" ".join(parts) for parts in zip(*texts)]
        size = len(set(names))
        if size < 2:
            raise GLMError("There is only one mean in each group, so nothing to compare.")
        first, second = np.array(
            [
                [start + i, start + j]
                for start in range(0, len(cells), size)
                for i, j in combinations(range(size), 2)
            ]
        ).T
        wald = self.wald(self.means[first] - self.means[second])
        statistic, p = wald.test()
        count = size * (size - 1) // 2
        p, note = adjusted(
            statistic,
            p.reshape(-1, count),
            ~np.isnan(wald.estimate),
            adjust if count > 1 else "none",
            wald.df,
        )
        link = self.means.scale.link
        ratios = link.ratio if self.transform_back else None
        bracketed = [f"({name})" if re.search(r"[-+*/]", name) else name for name in names]
        contrasts = [
            f"{bracketed[i]} {'/' if ratios else '-'} {bracketed[j]}" for i, j in zip(first, second)
        ]
        columns: dict[str, Any] = {"contrast": contrasts} | {
            name: cells[name].array[first] for name in self.by
        }
        if ratios:
            ratio = np.exp(ratios.per_unit * wald.estimate)
            columns |= {
                ratios.column: ratio,
                "SE": ratio * ratios.per_unit * wald.error,
                "df": wald.df + 0 * wald.error,
                "null": 1.0,
            }
        else:
            columns |= {"estimate": wald.estimate, "SE": wald.error, "df": wald.df + 0 * wald.error}
        columns |= {f"{wald.letter}.ratio": statistic, "p.value": p.ravel()}
        units = link.ratio.scale if link.ratio else link.name
        footer = self.notes(
            f"Tests are performed on the {units} scale " if ratios else "", note, units
        )
        table = GroupedTable.of(columns, footer=footer, rounding=means_grid)
        table.grouped_by = self.by
        return table


def _labels(name: str, values: pd.Series) -> list[str]:
    """Numbers are named after their variable, as in cyl4."""
    texts = [x if isinstance(x, str) else f"{x:.7g}" for x in values]
    return [name + x for x in texts] if all(map(NUMBER.fullmatch, texts)) else texts


class MarginalMeans(GroupedTable):
    """The table that `emmeans` returns."""

    _metadata: ClassVar[list[str]] = [*GroupedTable._metadata, "means"]
    means: _Means

    def pairs(self, adjust: str = "tukey") -> Table:
        """Compare all pairs, adjusting by "tukey", "bonferroni", "holm" or "none". R: `pairs`."""
        return self.means.pairs(choice("adjust", adjust, ADJUSTMENTS))
