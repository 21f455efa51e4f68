"""A fit without its rows, as it is saved or deployed."""

from dataclasses import replace
from typing import TypeVar

from rglm.design.design import Design
from rglm.design.rows import NoRows
from rglm.formula.data import Data
from rglm.formula.request import Request
from rglm.formula.syntax import parse
from rglm.models.call import ModelCall
from rglm.models.minimal import minimal_memory
from rglm.models.model import Model

M = TypeVar("M", bound=Model)

# What a model computes from its rows on demand, by its name in a saved file.
MEASURES = {
    "null_deviance": "null_deviance",
    "dispersion": "dispersion",
    "total_weight": "_total_weight",
    "log_likelihood": "_log_likelihood",
    "column_means": "_column_means",
    "column_spreads": "_column_spreads",
    "infinite": "_infinite",
    "limits": "_limits",
    "drift": "_drift",
    "empty_levels": "_empty_levels",
    "residual_summary": "_residual_summary",
}


def without_rows(fit: M, keep_functions: bool = True) -> M:
    """A fit that prints, predicts and gives Wald tests as this one does, and holds nothing else."""
    call, recipe, found = fit._call, fit._recipe, fit._estimate
    weights = recipe.request.weights
    if weights:  # only prediction intervals use them, and can be given them instead
        own = not keep_functions and set(Request((weights,)).functions) & set(
            recipe.memory.functions
        )
        weights = weights if fit.family.linear and not own else parse("`(weights)`")
    request = replace(recipe.request, weights=weights, subset=None)
    roots = [*recipe.for_prediction.nodes, *filter(None, [weights])]
    rows, design = NoRows(found.design.count), found.design
    detached = type(fit)(
        ModelCall(
            call.function, fit.formula, Data({}), call.family, method=call.method, text=str(call)
        ),
        replace(recipe, request=request, memory=minimal_memory(recipe, roots)),
        replace(
            found,
            design=Design(rows, design.expansion, design.basis, design.outputs),
            information_at=None,
            separation=None,
        ),
        rows,
        fit._dropped,
    )
    vars(detached).update({name: getattr(fit, name) for name in MEASURES.values()})
    return detached
