"""The verbs of emmeans, and the tables that they return."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import pandas as pd

from rglm.errors import GLMError, choice, listing
from rglm.families.targets import MeanTarget
from rglm.inference.contrasts import Method, adjusted, contrasted
from rglm.inference.emmeans import GridOptions, Specs, marginal_means, read_specs
from rglm.inference.means import Means, View
from rglm.inference.predictors import listed
from rglm.inference.weighting import Scheme
from rglm.models.estimand import critical_value
from rglm.models.fitted import Fitted
from rglm.models.vcov_argument import VcovArgument
from rglm.printing.document import Part
from rglm.printing.grids import means_grid
from rglm.printing.readers import Wording
from rglm.printing.table import Frame, GroupedTable
from rglm.report.plots.means import draw_means

type Names = str | Iterable[str]
BROOM = {"SE": "std_error", "z.ratio": "statistic", "t.ratio": "statistic", "p.value": "p_value"}
BROOM |= {"asymp.LCL": "conf_low", "lower.CL": "conf_low"}
BROOM |= {"asymp.UCL": "conf_high", "upper.CL": "conf_high"}


def emmeans(
    fit: Fitted,
    specs: Names,
    by: Names | None = None,
    at: Mapping[str, Any] | None = None,
    type: MeanTarget = "link",
    level: float = 0.95,
    vcov: VcovArgument = None,
    *,
    weights: Scheme | Sequence[float] = "equal",
    offset: float | None = None,
    mode: str | None = None,
    nesting: bool = True,
    adjust: str | None = None,
) -> MarginalMeans:
    """Means of the predictions over a grid of the predictors. R: `emmeans::emmeans`.

    Factors that are not named are averaged over, and numbers are held at their means. Random
    effects are zero, and an `lmer` has Satterthwaite's degrees of freedom for each row.

    Args:
        fit: A fitted model.
        specs: The predictors whose means are wanted: a name, a list, or text like "~ a * b | c".
            A factor such as "cut(age, 3)" may be named as it is in the formula.
            With a method of `contrast` on the left, as in "pairwise ~ a", the result prints both
            `.emmeans` and `.contrasts`.
        by: Predictors within whose levels the means are shown and compared.
        at: Values for predictors, such as `{"age": [30, 60]}`.
        type: "link", or "response" to undo the link and any transform of the response.
        level: The coverage of the intervals.
        vcov: A covariance matrix, a name such as "HC3", or clusters such as "~ id".
        weights: For the cells that are averaged over: "equal"; their counts in all the data
            ("proportional"), factor by factor ("outer"), or within each mean's own rows ("cells");
            equal for those that have rows ("flat"); or a number for each.
        offset: What stands in for the model's offset. 0 gives rates per unit of exposure.
        mode: What is averaged: "link", or a `type` of `predict`. The default is "link" where there
            is one linear predictor. A multinomial fit has "prob" (its default) and "latent".
        nesting: Whether a factor that lies within another is averaged within it.
        adjust: The adjustment for multiplicity, as in `contrast`: of the contrasts if there are
            any, and otherwise of the intervals.

    Examples:
        >>> means = emmeans(lm("breaks ~ wool + tension", warpbreaks), "tension")
        >>> means["emmean"].round(1).tolist()
        [36.4, 26.4, 21.7]
        >>> means.pairs()["p.value"].round(4).tolist()
        [0.0336, 0.0011, 0.4474]
    """
    asked, options = read_specs(fit, specs, by), GridOptions(at, weights, offset, mode, nesting)
    view = View(level, _is_response(type))
    return _result(marginal_means(fit, asked, options, view, vcov, None), asked, adjust)


def emtrends(
    fit: Fitted,
    specs: Names,
    var: str,
    by: Names | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    vcov: VcovArgument = None,
    *,
    weights: Scheme | Sequence[float] = "equal",
    mode: str | None = None,
    nesting: bool = True,
    adjust: str | None = None,
) -> MarginalMeans:
    """The slopes of marginal means in a predictor. R: `emmeans::emtrends`.

    `var` is its name, or an expression such as "log(dose)". The slopes are of the linear predictor,
    or with `mode="response"` of the mean. The other arguments are those of `emmeans`.

    Examples:
        >>> emtrends(lm("mpg ~ factor(am) * wt", mtcars), "am", "wt")["wt.trend"].round(2).tolist()
        [-3.79, -9.08]
    """
    asked, options = read_specs(fit, specs, by), GridOptions(at, weights, None, mode, nesting)
    return _result(
        marginal_means(fit, asked, options, View(level, False), vcov, var), asked, adjust
    )


def _is_response(type: str) -> bool:
    return choice("type", type, ("link", "response")) == "response"


def _result(means: Means, specs: Specs, adjust: str | None) -> MarginalMeans:
    if not specs.method:
        return MarginalMeans.showing(means if adjust is None else adjusted(means, adjust))
    table = MarginalMeans.showing(means)
    table.attached = [contrast(table, specs.method, adjust=adjust)]
    return table


def contrast(
    means: MarginalMeans,
    method: Method | None = None,
    ref: str | int | None = None,
    adjust: str | None = None,
    interaction: Any = None,
    *,
    by: Names | None = None,
    simple: Names | None = None,
    reverse: bool = False,
) -> MarginalMeans:
    """Contrasts among marginal means, within each of their groups. R: `emmeans::contrast`.

    Args:
        means: From `emmeans`, `emtrends` or an earlier `contrast`.
        method: "pairwise", "revpairwise", "trt.vs.ctrl", "trt.vs.ctrlk", "consec", "poly", "eff"
            (the default) or "del.eff"; or a dict of weights, such as `{"ends": [1, 0, -1]}`.
        ref: The control for "trt.vs.ctrl": its label, or as in R its position from 1.
        adjust: "tukey", "dunnett" (or "mvt"), "scheffe", "sidak", "bonferroni", "holm",
            "hochberg", "fdr", "BY" or "none". Each method has R's default.
        interaction: A method, or a list with one for each factor, for contrasts of contrasts.
        by: The columns that make the groups, in place of those of `means`; `[]` for none.
        simple: Or the columns that do not.
        reverse: Whether each difference is taken the other way.

    Examples:
        >>> means = emmeans(lm("breaks ~ wool + tension", warpbreaks), "tension")
        >>> contrast(means, "trt.vs.ctrl")["p.value"].round(4).tolist()
        [0.024, 0.0008]
    """
    own = _means_of(means, "contrast")
    if by is not None and simple is not None:
        raise GLMError("Give by or simple, not both.")
    named = _columns(own, simple if by is None else by)
    groups = named if by is not None else own.by
    if simple is not None:
        groups = [name for name in own.cells if name not in named]
    return MarginalMeans.showing(contrasted(own, method, ref, adjust, interaction, groups, reverse))


def pairs(
    means: MarginalMeans,
    adjust: str = "tukey",
    *,
    reverse: bool = False,
    by: Names | None = None,
    simple: Names | None = None,
) -> MarginalMeans:
    """Compare all pairs of means. The arguments are those of `contrast`. R: `emmeans::pairs`.

    Examples:
        >>> means = emmeans(lm("breaks ~ wool + tension", warpbreaks), "tension")
        >>> pairs(means, reverse=True)["contrast"].tolist()
        ['M - L', 'H - L', 'H - M']
    """
    return contrast(means, "pairwise", adjust=adjust, by=by, simple=simple, reverse=reverse)


def regrid(means: MarginalMeans) -> MarginalMeans:
    """The means transformed back, so that contrasts are their differences. R: `emmeans::regrid`.

    Examples:
        >>> means = emmeans(glm("breaks ~ wool", warpbreaks, Poisson()), "wool")
        >>> pairs(regrid(means))["estimate"].round(2).tolist()
        [5.78]
    """
    return MarginalMeans.showing(_means_of(means, "regrid").regridded())


def _means_of(table: Any, verb: str) -> Means:
    if not isinstance(table, MarginalMeans):
        raise GLMError(
            f"{verb} takes the table of emmeans() or emtrends() as it came, not a "
            f"{type(table).__name__}. To choose some of the means, give at=."
        )
    return table.estimates


def _columns(means: Means, names: Names | None) -> list[str]:
    if unknown := [name for name in listed(names) if name not in means.cells]:
        raise GLMError(f"The table has no column {unknown[0]!r}; it has {listing(means.cells)}.")
    return listed(names)


class MarginalMeans(GroupedTable):
    """A table of marginal means, trends or contrasts. R: class `emmGrid`.

    `summary`, `confint`, `tidy` and `plot` work on it, as functions or as methods.

    Examples:
        >>> both = emmeans(lm("breaks ~ wool + tension", warpbreaks), "pairwise ~ wool")
        >>> confint(both.contrasts)[["lower.CL", "upper.CL"]].round(2).values.tolist()
        [[-0.57, 12.13]]
    """

    _metadata: ClassVar[list[str]] = [*GroupedTable._metadata, "estimates", "attached"]
    estimates: Means
    attached: Sequence[MarginalMeans] = ()  # the contrasts that `specs` asked for

    @classmethod
    def showing(cls, means: Means) -> MarginalMeans:
        """The table of some estimates."""
        columns, view = means.labelled(means.numbers()), means.view
        made = " and ".join(["intervals"] * view.intervals + ["tests"] * view.tests)
        wording = Wording(view.level, made and f"Wald {means.wald.letter} {made}.")
        footer = "\n" + "\n".join(means.footer())
        rounding = partial(means_grid, numbers=means.numbered)
        table = cls.of(columns, footer=footer, rounding=rounding, wording=wording)
        table.grouped_by = [new for new, old in zip(columns, means.cells) if old in means.by]
        table.estimates = means
        return table

    @property
    def emmeans(self) -> MarginalMeans:
        """The means alone."""
        return self.showing(self.estimates)

    emtrends = emmeans

    @property
    def contrasts(self) -> MarginalMeans:
        """The contrasts that the left side of `specs` asked for."""
        if not self.attached:
            raise GLMError('There are none. Ask for them as in "pairwise ~ a", or use contrast().')
        return self.attached[0]

    @property
    def contrast(self) -> Any:
        """The verb `contrast` as a method; or in a table that has that column, the column."""
        return self["contrast"] if "contrast" in self else partial(contrast, self)

    pairs = pairs
    regrid = regrid

    def summary(
        self,
        infer: bool | tuple[bool, bool] | None = None,
        level: float | None = None,
        adjust: str | None = None,
        *,
        type: MeanTarget | None = None,
        null: float | None = None,
        by: Names | None = None,
    ) -> MarginalMeans:
        """The same estimates, shown otherwise. What is not given stays as it is.

        Args:
            infer: Whether to show intervals and tests, or a pair that says so for each.
            level: The coverage of the intervals.
            adjust: As in `contrast`.
            type: "link" or "response".
            null: What the tests are against, on the scale of the link.
            by: The columns that make the families; `[]` makes one of all the estimates.
        """
        means, view = self.estimates, self.estimates.view
        if infer is not None:
            flags = listed(infer)
            if len(flags) not in (1, 2):
                raise GLMError("infer must be True, False, or a pair of those.")
            view = view._replace(intervals=bool(flags[0]), tests=bool(flags[-1]))
        if level is not None:
            critical_value(level)
            view = view._replace(level=level, intervals=view.intervals or infer is None)
        if null is not None:
            view = view._replace(null=float(null), tests=view.tests or infer is None)
        if type is not None:
            view = view._replace(transforms_back=_is_response(type))
        if by is not None and set(groups := _columns(means, by)) != set(means.by):
            means = replace(means, by=groups, are_pairs=False)
            adjust = adjust or view.adjust
        means = replace(means, view=view)
        own_adjust = adjust is not None and not self.attached
        table = self.showing(adjusted(means, adjust) if adjust and own_adjust else means)
        table.attached = [
            x.summary(infer, level, adjust, type=type, null=null, by=by) for x in self.attached
        ]
        return table

    def confint(
        self,
        level: float | None = None,
        adjust: str | None = None,
        *,
        type: MeanTarget | None = None,
    ) -> MarginalMeans:
        """With intervals in place of tests. Those of contrasts are adjusted as the tests were."""
        return self.summary((True, False), level, adjust, type=type)

    def tidy(self, conf_int: bool = False, conf_level: float | None = None) -> pd.DataFrame:
        """A plain frame with the tests, and the column names that `tidy` gives a fit."""
        conf_int = conf_int or conf_level is not None
        means = self.emmeans.summary((conf_int, True), conf_level).estimates
        names = BROOM | {means.name: "estimate"}
        numbers = {names.get(name, name): x for name, x in means.numbers().items()}
        ends = {name: numbers.pop(name) for name in ("conf_low", "conf_high") if conf_int}
        return Frame(means.labelled(numbers | ends))

    def plot(self, level: float | None = None) -> Any:
        """The estimates with their intervals, as a matplotlib Figure."""
        return draw_means(self.emmeans.confint(level).estimates)

    def _parts(self) -> Sequence[Part]:
        own = super()._parts()
        if not self.attached:
            return own
        title = "$emtrends" if self.estimates.name.endswith(".trend") else "$emmeans"
        return [title, *own, "\n$contrasts", *super(MarginalMeans, self.contrasts)._parts()]

    def _parts_for_readers(self) -> Sequence[Part]:
        titles = {"$emmeans": "Means", "$emtrends": "Trends", "\n$contrasts": "Contrasts"}
        parts = super()._parts_for_readers()
        return [titles.get(x, x) if isinstance(x, str) else x for x in parts]
