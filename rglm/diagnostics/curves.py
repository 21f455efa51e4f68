"""Each smooth of a fit as a function of its covariates, and those covariates in the fit's rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.design.design import Design
from rglm.design.rows import Rows
from rglm.errors import GLMError
from rglm.formula.expansion import Part, Smooth
from rglm.formula.frame import evaluate_frame
from rglm.formula.request import Request
from rglm.formula.scope import Memory
from rglm.formula.smooth.learned import Learned, combined
from rglm.formula.smooth.syntax import SmoothTerm
from rglm.formula.syntax import Node
from rglm.formula.values import numeric
from rglm.models.fitted import Fitted


@dataclass(frozen=True, eq=False)
class Curve:
    """One smooth. It holds no rows, so it may travel to Dask's workers.

    Attributes:
        term: As it was written. The levels of a factor in `by` share it.
        places: The numbers of its covariates among the formula's variables.
        by: The part that multiplies it, if any.
        basis: What its columns are made from, unless they are random effects.
        beta: Its coefficients, with zero for any that is aliased.
    """

    smooth: Smooth
    term: SmoothTerm
    places: tuple[int, ...]
    by: Part | None
    basis: Learned
    beta: Array
    edf: float

    @property
    def label(self) -> str:
        return self.smooth.label

    @property
    def is_slope(self) -> bool:
        """Whether a number multiplies it."""
        return bool(self.by and not self.by.coding)

    def columns(self, x: Array) -> Array:
        """Its basis functions at covariates of shape (d, n)."""
        return combined(self.basis["margins"], x, self.basis["mixing"])

    def covariates(self, block: Block) -> Array:
        """Of shape (d, n), in a block of the design `with_covariates`."""
        return np.array([block.take(block.rows.values[i]) for i in self.places], float)

    def multiplier(self, block: Block) -> Array:
        """The number in `by`, or else 1 in the rows that it applies to and 0 in the others."""
        if not self.by:
            return np.ones(block.size)
        values = block.take(block.rows.values[self.by.variable])
        coding = self.by.coding
        return np.asarray(coding.column(self.smooth.curve, values) if coding else values, float)


def curves_of(fit: Fitted, verb: str, advice: str = "") -> list[Curve]:
    """The fit's smooths, in order. A fit with none refuses the verb."""
    formula, expansion = fit.recipe.formula, fit.recipe.expansion
    if not (fit.smoothing and formula.smooths):
        raise GLMError(f"{verb} is for a gam() with a smooth term, such as s(x). {advice}".strip())
    beta = np.nan_to_num(fit.parameters.from_engine(fit.estimate.beta))
    edf = np.nan_to_num(fit.parameters.padded(fit.smoothing.edf))
    first, curves = len(expansion.terms) - len(formula.smooths), []
    for smooth in expansion.smooths:
        term = formula.smooths[smooth.term - first]
        curves.append(
            Curve(
                smooth,
                term,
                tuple(formula.positions[x.text] for x in term.covariates),
                expansion.terms[smooth.term].parts[-1] if term.by else None,
                {} if term.is_random else fit.recipe.memory.learned[term.basis.text][0],
                beta[smooth.columns],
                float(edf[smooth.columns].sum()),
            )
        )
    return curves


def with_covariates(fit: Fitted) -> Design:
    """The fit's design, on rows that hold each smooth's covariates beside its columns."""
    fit.require_rows()
    formula = fit.recipe.formula
    terms = (term for term in formula.smooths or () if not term.is_random)
    nodes = {formula.positions[x.text]: x for term in terms for x in term.covariates}
    return fit.design.on(fit.design.source.derive(partial(_evaluated, nodes, fit.recipe.memory)))


def _evaluated(nodes: dict[int, Node], memory: Memory, rows: Rows) -> Rows:
    assert rows.data
    frame = evaluate_frame(Request(tuple(nodes.values())), rows.data, memory, rows.used)
    values = list(rows.values)
    for i, node in nodes.items():
        values[i] = numeric(frame.values[node.text])
    return replace(rows, values=tuple(values))
