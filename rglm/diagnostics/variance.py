"""Tests that a Gaussian fit's errors have one variance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from rglm.arrays import Array, add
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.rows import Rows, Source
from rglm.diagnostics.basis_size import QUANTILES, cosines, distinct_values
from rglm.diagnostics.curves import curves_of
from rglm.diagnostics.findings import ALARM, Finding, p_clause
from rglm.diagnostics.mixed import MAX_TREND
from rglm.diagnostics.omitted import Omitted
from rglm.errors import DataError, GLMError
from rglm.formula.editing import updated, with_terms
from rglm.formula.expansion import Expansion, Variable, expand
from rglm.models.fitted import Fitted
from rglm.models.prepare import prepare
from rglm.printing.document import Part, Printable
from rglm.printing.numbers import format_number, p_value_clause

WAVES = 2  # in each variable: a trend and a hump
ROUNDING = 1e-20  # of the null deviance: residuals with less have no pattern that matters


@dataclass(frozen=True, repr=False)
class VarianceTest(Printable):
    """The result of `bptest`."""

    statistic: float
    df: int
    p_value: float
    formula: str
    studentized: bool

    def _parts(self) -> Sequence[Part]:
        return [
            f"\n\t{'studentized ' * self.studentized}Breusch-Pagan test\n\ndata:  {self.formula}\n"
            f"BP = {format_number(self.statistic, 5)}, df = {self.df}, "
            f"{p_value_clause(self.p_value, 4, 'p-value')}\n"
        ]


def bptest(fit: Fitted, varformula: str | None = None, studentize: bool = True) -> VarianceTest:
    """Breusch and Pagan's test that the variance depends on some terms. R: `lmtest::bptest`.

    `varformula` names them, as in "~ x + I(x^2)"; the default is the fit's own. `studentize` gives
    Koenker's test, which does not need normal errors. A weighted fit's residuals are weighted.
    A gam's terms are the columns of its bases, with no penalty, and not its random effects.
    The result has `statistic`, `df` and `p_value`.

    Examples:
        >>> test = bptest(lm("breaks ~ wool + tension", warpbreaks))
        >>> round(test.statistic, 3), test.df
        (11.288, 3)
    """
    fit.require_independence("bptest", "check(fit) has a test that allows for them.")
    if not fit.family.linear:
        raise GLMError(
            f"bptest is for a least-squares fit, and this family is {fit.family!r}. See check(fit)."
        )
    fit.require_rows()
    if not (fit.df_residual and fit.deviance > 0):
        raise GLMError("The fit has no residual variation to test.")
    n, recipe, source = fit.design.count, fit.recipe, fit.design.source
    beta = np.nan_to_num(fit.parameters.from_engine(fit.estimate.beta))
    terms, shared = recipe.expansion, recipe.variables
    if varformula is not None and fit.absorbed:
        raise GLMError("With absorbed factors, bptest takes only the fit's own terms and factors.")
    if varformula is not None or not terms.has_constant:
        source, shared, terms = _with_terms(fit, varformula or "~ .")
    terms = terms.select(i for i, term in enumerate(terms.terms) if not term.is_random)
    squared = partial(_squared_residuals, shared, recipe.expansion, terms, beta, fit.deviance / n)
    squares = Design(source.derive(squared), terms)
    found = replace(fit.model, design=squares, smoothness=None).fit()
    if found.rank < 2:
        raise GLMError("There is no term for the variance to depend on. Give varformula.")
    total = squares.source.reduce(lambda rows: rows.y @ rows.y, add)  # other rows hold zero
    explained = max(total - found.deviance, 0)
    statistic = float(n * explained / total if studentize else explained / 2)
    df = found.rank - 1
    return VarianceTest(
        statistic, df, float(special.chdtrc(df, statistic)), fit.formula, studentize
    )


def _with_terms(fit: Fitted, text: str) -> tuple[Source, tuple[Variable, ...], Expansion]:
    """The fit's rows with the variables of some other terms too, and those terms' columns."""
    formula = fit.recipe.formula
    other = updated(formula, f". ~ 1 + ({text.rpartition('~')[2]}) + 1")
    _, both, model, *_ = prepare(fit.call, with_terms(formula, other, other.keys))
    if model.design.count != fit.design.count:
        raise DataError(f"{text} is missing in some rows that the fit used.")
    known = {variable.label: variable for variable in both.variables}
    variables = tuple(known.get(x.text, Variable(x.text)) for x in other.variables)
    return model.design.source, both.variables, expand(other, variables)


def _squared_residuals(
    shared: tuple[Variable, ...],
    own: Expansion,
    terms: Expansion,
    beta: Array,
    mean: float,
    rows: Rows,
) -> Rows:
    """Rows for `terms` whose response is each squared residual over their mean, less one."""
    by_label = {variable.label: x for variable, x in zip(shared, rows.values)}
    first, second = (tuple(by_label.get(x.label) for x in e.variables) for e in (own, terms))
    design = Design(replace(rows, values=first), own)
    squares = design.array(lambda block: block.weighted((block.y - block.predictor(beta)) ** 2))
    y = np.zeros(len(rows.y))
    y[slice(None) if rows.used is None else rows.used] = squares / mean - 1
    return replace(rows, values=second, y=y, weights=None, offset=None)


def variance_finding(omitted: Omitted) -> Finding | None:
    """For a Gaussian gam, Koenker's test on slow waves in the mean and in each smooth's covariates.

    These are few whatever k is, so it has more power than `bptest` has on all the columns.
    """
    fit = omitted.fit
    if not (fit.family.linear and fit.deviance > ROUNDING * fit.null_deviance):
        return None
    n, beta = fit.design.count, fit.estimate.beta
    mean = fit.deviance / n
    curves = [x for x in curves_of(fit, "check") if not x.term.is_random]

    def variables(block: Block) -> Array:
        return np.vstack([block.predictor(beta), *(x.covariates(block) for x in curves)])

    marks = [np.quantile(x, QUANTILES) for x in distinct_values(omitted.design, variables)]

    def products(block: Block) -> Array:
        squares = block.weighted((block.y - block.predictor(beta)) ** 2)
        waves = (cosines(x, own, WAVES)[1:] for x, own in zip(variables(block), marks))
        columns = np.vstack([squares / mean - 1, np.ones(block.size), *waves])
        return columns * (block.prior > 0) @ columns.T

    sums = omitted.design.total(products)
    slopes, _, rank, _ = np.linalg.lstsq(sums[1:, 1:], sums[0, 1:], rcond=1e-10)
    explained, total, df = slopes @ sums[0, 1:], sums[0, 0], rank - 1
    if not (0 < df < fit.df_residual and total > 0):
        return None
    p = float(special.chdtrc(df, n * explained / total))
    spread = np.sqrt(max(explained - df * total / n, 0) / n)  # beyond what chance would give
    figure = f"the test for a change with the mean or a smooth's variable has {p_clause(p)}"
    if p < ALARM:
        figure += f". The variance varies by {spread:.0%} of its mean (limit {MAX_TREND:.0%})"
    advice = 'See plot(fit, 3). Try weights, a transformed response, or Gamma(link="log").'
    return Finding("constant variance", bool(p < ALARM and spread > MAX_TREND), figure, advice)
