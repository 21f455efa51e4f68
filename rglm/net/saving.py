"""A path without its rows, in memory and in a file. `docs/saving.md` describes the format."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from rglm.design.design import Design
from rglm.design.rows import NoRows
from rglm.engine.net.loss import predictors_of
from rglm.engine.net.path import Solutions
from rglm.families.names import rebuild_family
from rglm.formula.data import Data
from rglm.formula.reading import read_formula
from rglm.formula.syntax import parse
from rglm.models.call import ModelCall
from rglm.models.minimal import minimal_memory
from rglm.models.options import DEFAULTS
from rglm.net.cross_validation import Curve
from rglm.net.fitted import FittedPath
from rglm.net.settings import PathStyle, Settings
from rglm.report.saving import describe_model, restore_recipe, write


def without_rows[P: FittedPath](fit: P) -> P:
    """A path that prints and predicts at its own values of λ, and holds nothing else."""
    recipe, rows = fit.recipe, NoRows(fit.design.count)
    weights = recipe.request.weights and parse("`(weights)`")  # only that there were some
    return replace(
        fit,
        call=ModelCall(
            fit.call.style, fit.formula, Data({}), fit.family, DEFAULTS, text=str(fit.call)
        ),
        recipe=replace(
            recipe,
            request=replace(recipe.request, weights=weights, subset=None),
            memory=minimal_memory(recipe, list(recipe.for_prediction.nodes)),
        ),
        design=fit.design.on(rows),
        rows=rows,
        folding=None,
    )


def save(fit: FittedPath, path: str | os.PathLike[str]) -> None:
    """Write a path to one JSON file, without its rows. R: `saveRDS`.

    Once loaded it answers at its own values of λ, and refuses any other `s`.

    Examples:
        >>> path = getfixture("tmp_path") / "path.json"
        >>> save(glmnet("mpg ~ wt + hp", mtcars, lambda_=[2, 1]), path)
        >>> load(path).lambdas
        array([2., 1.])
    """
    fit = without_rows(fit)
    net = fit.settings.net(fit.recipe.expansion)
    own = {
        "rows": {"used": fit.design.count, "dropped": fit.dropped},
        "path": {
            "penalty": net._asdict(),
            "solutions": vars(fit.solutions),
            "curve": fit.curve and fit.curve._asdict(),
        },
    }
    write(describe_model(fit.call, fit.recipe, fit.family) | own, path)


def restore[P: FittedPath](cls: type[P], saved: dict[str, Any]) -> P:
    """From what `save` wrote."""
    family, own = rebuild_family(saved["family"]), saved["path"]
    recipe = restore_recipe(saved, read_formula(saved["formula"], (), family.parts))
    rows, penalty = NoRows(saved["rows"]["used"]), own["penalty"]
    design = Design(rows, recipe.expansion, outputs=family.outputs)
    solutions, curve = Solutions(**own["solutions"]), own["curve"] and Curve(**own["curve"])
    count = len(solutions.lambdas)
    shape = (count, *[predictors_of(family)] * family.has_classes, design.width)
    lengths = map(np.shape, (solutions.deviances, *(curve[1:] if curve else ())))
    if np.shape(solutions.coefficients) != shape or set(lengths) != {(count,)}:
        raise ValueError("its coefficients do not fit its formula and its path")
    factors = penalty["factors"][int(recipe.expansion.intercept) :]
    settings = Settings(penalty["alpha"], None, factors, penalty["standardize"])
    style, text = PathStyle(saved["call"]["function"]), saved["call"]["text"]
    call = ModelCall(style, recipe.formula.text, Data({}), family, DEFAULTS, text=text)
    dropped = saved["rows"]["dropped"]
    return cls(call, settings, recipe, family, design, rows, dropped, solutions, None, curve)
