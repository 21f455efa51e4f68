"""Saved models: one JSON file with no training rows. `docs/saving.md` describes the format."""

import hashlib
import json
import math
import os
import uuid
from datetime import tzinfo
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rglm.design.basis import Basis
from rglm.design.design import Design
from rglm.design.layout import Bordered
from rglm.design.rows import NoRows
from rglm.engine.estimate import Estimate
from rglm.engine.information import BorderedInformation, factored
from rglm.errors import GLMError, listing
from rglm.families import BUILT_IN, Family, Multinomial, Tweedie
from rglm.families.links import LINKS
from rglm.formula.contrasts import Contrast
from rglm.formula.data import Data
from rglm.formula.expansion import Variable
from rglm.formula.request import Request
from rglm.formula.scope import Memory
from rglm.formula.syntax import Name, parse
from rglm.formula.terms import read_formula
from rglm.formula.types import ColumnType
from rglm.formula.values import Factor, Matrix, Time, is_long
from rglm.models.call import ModelCall
from rglm.models.model import Model
from rglm.models.recipe import Recipe

M = TypeVar("M", bound=Model)
FORMAT = 1
# What a model computes from its rows on demand, by its name in the file.
MEASURES = {
    "null_deviance": "null_deviance",
    "dispersion": "dispersion",
    "total_weight": "_total_weight",
    "log_likelihood": "_log_likelihood",
    "column_means": "_column_means",
    "infinite": "_infinite",
    "residual_summary": "_residual_summary",
}


def save(fit: Model, path: str | os.PathLike[str]) -> None:
    """Write a fit to one JSON file, atomically and without its rows. R: `saveRDS`.

    A fit that uses a function, family or link of your own cannot be saved; pickle it instead.

    Examples:
        >>> path = getfixture("tmp_path") / "fit.json"
        >>> save(lm("mpg ~ log(wt)", mtcars), path)
        >>> load(path).formula
        'mpg ~ log(wt)'
    """
    model = _encode(_describe(fit))
    document = {"rglm_format": FORMAT, "sha256": _checksum(model), "model": model}
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("x", encoding="utf-8") as file:
            file.write(json.dumps(document, allow_nan=False) + "\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str], cls: type[M]) -> M:
    """Read what `save` wrote. Only data is read: no code runs, and no name is looked up."""
    content = Path(path).expanduser().read_bytes()
    try:
        document = json.loads(content)
        version = document["rglm_format"]
        if version <= FORMAT:
            if version != FORMAT or document["sha256"] != _checksum(document["model"]):
                raise ValueError("its checksum does not match")
            return _restore(_decode(document["model"]), cls)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise GLMError(
            f"{path} is damaged, or is not a model that rglm saved: {reason}."
        ) from error
    raise GLMError(
        f"{path} has format {version}, which is newer than this rglm reads. Upgrade rglm."
    )


def _describe(fit: Model) -> dict[str, Any]:
    call, recipe, found = fit._call, fit._recipe, fit._estimate
    memory, basis, information = recipe.memory, found.design.basis, found.information
    needed = recipe.for_prediction
    if own := [name for name in needed.functions if name in memory.functions]:
        raise GLMError(
            f"The model uses your own function {listing(own)}, which a file cannot "
            "hold. Compute its values as a column, and fit again."
        )
    calls = {node.text for root in needed.nodes for node in root.walk()}
    return {
        "call": {"text": str(call), "function": call.function, "method": call.method},
        "formula": fit.formula,
        "offsets": [node.text for node in recipe.request.offsets],
        "family": _family(fit.family),
        "classes": recipe.classes,
        "variables": [
            v._asdict() | {"contrast": v.contrast and v.contrast._asdict()}
            for v in recipe.variables
        ],
        "constants": {k: v for k, v in memory.constants.items() if k in calls or k in needed.names},
        "columns": {k: _column(recipe, k) for k in needed.names if k in memory.types},
        "learned": {k: v for k, v in memory.learned.items() if k in calls},
        "basis": {
            "aliased": sorted(basis.aliased),
            "null": basis.null,
            "shift": basis.shift,
            "whitening": basis.whitening,
        },
        "information": information.bordered._asdict()
        if isinstance(information, BorderedInformation)
        else information.matrix,
        "estimate": {
            name: getattr(found, name)
            for name in (
                "beta",
                "deviance",
                "iterations",
                "converged",
                "on_boundary",
                "penalty",
                "theta_error",
            )
        },
        "rows": {"used": found.design.count, "dropped": fit._dropped},
        "measures": {key: getattr(fit, name) for key, name in MEASURES.items()},
    }


def _column(recipe: Recipe, name: str) -> dict[str, Any]:
    """A column's type, without labels that prediction does not need: they may identify people."""
    found = recipe.memory.types[name]
    users = [node for node in recipe.for_prediction.nodes if name in node.names()]
    if found.kind == "text":
        found = found._replace(levels=())
    elif len(users) == 1 and isinstance(users[0], Name) and found.levels:
        found = found._replace(
            levels=next(v.levels for v in recipe.variables if v.label == users[0].text)
        )
    return found._asdict()


def _family(family: Family) -> dict[str, Any]:
    name = type(family).__name__
    if BUILT_IN.get(name.lower()) is not type(family):
        raise GLMError(f"The model uses your own family {name}, which a file cannot hold.")
    if family.link is not LINKS.get(family.link.name) and not isinstance(
        family, Tweedie | Multinomial
    ):
        link = f"{type(family.link).__name__} ({family.link.name})"
        raise GLMError(f"The model uses your own link {link}, which a file cannot hold.")
    return {"name": name, "arguments": family.arguments()}


def _restore(saved: dict[str, Any], cls: type[M]) -> M:
    family = BUILT_IN[saved["family"]["name"].lower()](**saved["family"]["arguments"])
    formula = read_formula(saved["formula"])
    request = Request(formula.variables, tuple(map(parse, saved["offsets"])), formula.response)
    types = {name: ColumnType(**fields) for name, fields in saved["columns"].items()}
    memory = Memory(
        saved["constants"], {}, types, {k: list(v) for k, v in saved["learned"].items()}
    )
    variables = tuple(
        Variable(**v | {"contrast": v["contrast"] and Contrast(**v["contrast"])})
        for v in saved["variables"]
    )
    recipe = Recipe(formula, request, memory, variables, saved["classes"])
    basis = Basis(**saved["basis"] | {"aliased": frozenset(saved["basis"]["aliased"])})
    rows = NoRows(saved["rows"]["used"])
    matrix = saved["information"]
    found = Estimate(
        design=Design(rows, recipe.expansion, basis, family.outputs),
        family=family,
        information=factored(Bordered(**matrix) if isinstance(matrix, dict) else matrix),
        weighted_at=None,
        **saved["estimate"],
    )
    if found.beta.shape != (math.prod(found.design.shape),):
        raise ValueError("its coefficients do not fit its formula")
    call = ModelCall(formula=formula.text, data=Data({}), family=family, **saved["call"])
    model = cls(call, recipe, found, rows, saved["rows"]["dropped"])
    vars(model).update({name: saved["measures"][key] for key, name in MEASURES.items()})
    return model


def _encode(value: Any) -> Any:
    """Strict JSON. What it lacks becomes an object with one key, which starts with a backtick."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray) and is_long(value):
        return {"`integers": _encode([value.shape, value.ravel().tolist()])}
    if isinstance(value, np.ndarray):
        entries = value.ravel().tolist()
        return {
            "`array": [
                value.shape,
                value.dtype.kind != "f",
                entries if np.isfinite(value).all() else _encode(entries),
            ]
        }
    if isinstance(value, Factor):
        return {"`factor": _encode([value.codes, value.levels, value.kind])}
    if isinstance(value, Time):
        return {"`time": _encode([value.seconds, value.unit, value.zone])}
    if isinstance(value, tzinfo):
        return str(value)
    if isinstance(value, Matrix):
        return {"`matrix": _encode([value.values, value.names])}
    if isinstance(value, dict):
        return {key: _encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"`float": str(value)}
    if not isinstance(value, str | int | float | None):
        raise GLMError(f"The model uses a value that a file cannot hold: {value!r}.")
    return value


def _decode(value: Any) -> Any:
    match value:
        case {"`array": [shape, whole, entries]}:
            return np.array(_decode(entries), int if whole else float).reshape(shape)
        case {"`integers": [shape, entries]}:
            return np.array(_decode(entries), object).reshape(shape)
        case {"`factor": fields}:
            return Factor(*_decode(fields))
        case {"`time": fields}:
            return Time(*_decode(fields))
        case {"`matrix": fields}:
            return Matrix(*_decode(fields))
        case {"`float": text}:
            return float(text)
        case dict():
            return {key: _decode(item) for key, item in value.items()}
        case list():
            return tuple(map(_decode, value))
    return value


def _checksum(model: Any) -> str:
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()
