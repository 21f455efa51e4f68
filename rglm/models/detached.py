"""A fit without its rows, as it is saved or deployed."""

from dataclasses import replace

from rglm.design.design import Design
from rglm.design.rows import NoRows
from rglm.formula.data import Data
from rglm.formula.request import Request
from rglm.formula.syntax import parse
from rglm.models.call import ModelCall
from rglm.models.fitted import Fitted
from rglm.models.minimal import minimal_memory
from rglm.models.options import with_defaults


def without_rows[M: Fitted](fit: M, keep_functions: bool = True) -> M:
    """A fit that prints, predicts and gives Wald tests as this one does, and holds nothing else."""
    call, recipe, found = fit.call, fit.recipe, fit.estimate
    weights = recipe.request.weights
    if weights:  # only prediction intervals use them, and can be given them instead
        own = not keep_functions and set(Request((weights,)).functions) & set(
            recipe.memory.functions
        )
        weights = (
            weights if fit.family.linear and not fit.mixed and not own else parse("`(weights)`")
        )
    request = replace(recipe.request, weights=weights, subset=None)
    roots = [*recipe.for_prediction.nodes, *filter(None, [weights])]
    rows, design = NoRows(found.design.count), found.design
    options = with_defaults({"method": call.options["method"]})
    bare = ModelCall(call.style, fit.formula, Data({}), call.family, options, text=str(call))
    detached = type(fit)(
        replace(
            bare, printed=call.shown, reml=call.reml, n_agq=call.n_agq, smoothness=call.smoothness
        ),
        replace(recipe, request=request, memory=minimal_memory(recipe, roots)),
        replace(
            found,
            design=Design(rows, design.expansion, design.basis, design.outputs),
            information_at=None,
            separation=None,
            absorbed=found.absorbed and replace(found.absorbed, filters=()),
        ),
        rows,
        fit.dropped,
        fit.carried and fit.carried.summarised(),
    )
    detached.measures.remember(fit.measures.all())
    return detached
