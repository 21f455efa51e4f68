"""Saved models: one JSON file with no training rows. `docs/saving.md` describes the format."""

import hashlib
import json
import math
import os
import stat
import uuid
from pathlib import Path
from typing import Any, TypeVar

from rglm.design.basis import Basis
from rglm.design.design import Design
from rglm.design.layout import Bordered
from rglm.design.rows import NoRows
from rglm.engine.estimate import Estimate
from rglm.engine.information import BorderedInformation, factored
from rglm.errors import GLMError, listing
from rglm.families import BUILT_IN, Distribution, Multinomial, Tweedie
from rglm.families.links import LINKS
from rglm.formula.contrasts import Contrast
from rglm.formula.data import Data
from rglm.formula.expansion import Variable
from rglm.formula.request import Request
from rglm.formula.scope import Memory
from rglm.formula.syntax import parse
from rglm.formula.terms import read_formula
from rglm.formula.types import ColumnType
from rglm.models.call import ModelCall
from rglm.models.detached import MEASURES, without_rows
from rglm.models.model import Model
from rglm.models.recipe import Recipe
from rglm.report.encoding import decode, encode
from rglm.report.migration import from_format_1, measures_of_format_1

M = TypeVar("M", bound=Model)
FORMAT = 2


def save(fit: Model, path: str | os.PathLike[str]) -> None:
    """Write a fit to one JSON file, atomically and without its rows. R: `saveRDS`.

    A fit that uses a function, family or link of your own cannot be saved; pickle it instead.

    Examples:
        >>> path = getfixture("tmp_path") / "fit.json"
        >>> save(lm("mpg ~ log(wt)", mtcars), path)
        >>> load(path).formula
        'mpg ~ log(wt)'
    """
    model = encode(_describe(without_rows(fit, keep_functions=False)))
    document = {"rglm_format": FORMAT, "sha256": _checksum(model), "model": model}
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        with draft.open("w", encoding="utf-8") as file:
            file.write(json.dumps(document, allow_nan=False) + "\n")
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            _copy_permissions(target, draft)
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    """Nobody may read the new file who could not read the old one."""
    before, after = old.stat(), new.stat()
    mode = stat.S_IMODE(before.st_mode)
    if (before.st_uid, before.st_gid) != (after.st_uid, after.st_gid):
        try:
            os.chown(new, before.st_uid if after.st_uid == 0 else -1, before.st_gid)
        except PermissionError:  # the file falls to another group, which gets no rights of its own
            mode &= ~stat.S_IRWXG
    new.chmod(mode)


def read(path: str | os.PathLike[str], cls: type[M]) -> M:
    """Read what `save` wrote. Only data is read: no code runs, and no name is looked up."""
    content = Path(path).expanduser().read_bytes()
    try:
        document = json.loads(content)
        version = document["rglm_format"]
        if version <= FORMAT:
            if version not in (1, FORMAT) or document["sha256"] != _checksum(document["model"]):
                raise ValueError("its checksum does not match")
            saved = decode(document["model"])
            if version == FORMAT:
                return _restore(saved, cls)
            fit = _restore(from_format_1(saved), cls)
            return _with_measures(fit, measures_of_format_1(fit))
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
    if memory.functions:
        raise GLMError(
            f"The model uses your own function {listing(memory.functions)}, which a file cannot "
            "hold. Compute its values as a column, and fit again."
        )
    return {
        "call": {"text": str(call), "function": call.function, "method": call.method},
        "formula": fit.formula,
        "offsets": [node.text for node in recipe.request.offsets],
        "weights": recipe.request.weights and recipe.request.weights.text,
        "family": _family(fit.family),
        "classes": recipe.classes,
        "variables": [
            v._asdict() | {"contrast": v.contrast and v.contrast._asdict()}
            for v in recipe.variables
        ],
        "constants": memory.constants,
        "columns": {name: column._asdict() for name, column in memory.types.items()},
        "learned": memory.learned,
        "mixed": memory.mixed,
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


def _family(family: Distribution) -> dict[str, Any]:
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
    offsets, weights = tuple(map(parse, saved["offsets"])), saved["weights"]
    request = Request(formula.variables, offsets, formula.response, weights and parse(weights))
    memory = Memory(
        constants=saved["constants"],
        types={name: ColumnType(**fields) for name, fields in saved["columns"].items()},
        learned={call: list(answers) for call, answers in saved["learned"].items()},
        mixed=saved["mixed"],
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
        information_at=None,
        **saved["estimate"],
    )
    if found.beta.shape != (math.prod(found.design.shape),):
        raise ValueError("its coefficients do not fit its formula")
    call = ModelCall(formula=formula.text, data=Data({}), family=family, **saved["call"])
    fit = cls(call, recipe, found, rows, saved["rows"]["dropped"])
    return _with_measures(fit, saved["measures"])


def _with_measures(fit: M, measures: dict[str, Any]) -> M:
    vars(fit).update({MEASURES[key]: value for key, value in measures.items()})
    return fit


def _checksum(model: Any) -> str:
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()
