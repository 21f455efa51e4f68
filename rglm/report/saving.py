"""Saved models: one JSON file with no training rows. `docs/saving.md` describes the format."""

import hashlib
import json
import math
import os
import stat
import uuid
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from scipy import sparse

from rglm.arrays import Array
from rglm.design.absorbed import Factors
from rglm.design.basis import Basis
from rglm.design.design import Design
from rglm.design.layout import Bordered
from rglm.design.random import Effects
from rglm.design.rows import NoRows
from rglm.engine.absorbed.result import Absorbed
from rglm.engine.estimate import Estimate
from rglm.engine.information import factored
from rglm.engine.mixed.result import Mixed
from rglm.engine.smooth.result import Smoothing, Smoothness
from rglm.errors import GLMError, listing
from rglm.families.names import describe_family, rebuild_family
from rglm.formula.contrasts import Contrast
from rglm.formula.data import Data
from rglm.formula.expansion import Variable
from rglm.formula.reading import read_formula
from rglm.formula.request import Request
from rglm.formula.scope import Memory
from rglm.formula.syntax import parse
from rglm.formula.terms import Formula
from rglm.formula.types import ColumnType
from rglm.models.call import ModelCall
from rglm.models.covariance import Covariance, Meat, Sandwich
from rglm.models.detached import without_rows
from rglm.models.fitted import Fitted
from rglm.models.options import with_defaults
from rglm.models.recipe import Recipe
from rglm.models.sandwich import sandwich
from rglm.models.styles import STYLES
from rglm.report.encoding import decode, encode
from rglm.report.migration import from_format_1, measures_of_format_1

FORMAT = 2


def save(fit: Fitted, path: str | os.PathLike[str]) -> None:
    """Write a fit to one JSON file, atomically and without its rows. R: `saveRDS`.

    The file holds the label and the effects of every group, whether random or absorbed. A `gam`'s
    knots are values of its covariates: for a thin-plate basis, up to 2,000.
    A fit that uses a function, family or link of your own cannot be saved; pickle it instead.

    Examples:
        >>> path = getfixture("tmp_path") / "fit.json"
        >>> save(lm("mpg ~ log(wt)", mtcars), path)
        >>> load(path).formula
        'mpg ~ log(wt)'
    """
    write(_describe(without_rows(fit, keep_functions=False)), path)


def write(description: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Write what describes a model, with its format and checksum."""
    model = encode(description)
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


def read[M: Fitted](
    path: str | os.PathLike[str], cls: type[M], others: dict[str, Callable[[Any], Any]]
) -> M:
    """Read what `save` wrote. Only data is read: no code runs, and no name is looked up.

    `others` restore models of other kinds, each by a key that only its files have.
    """
    content = Path(path).expanduser().read_bytes()
    try:
        document = json.loads(content)
        version = document["rglm_format"]
        if version <= FORMAT:
            if version not in (1, FORMAT) or document["sha256"] != _checksum(document["model"]):
                raise ValueError("its checksum does not match")
            saved = decode(document["model"])
            for key, restore in others.items():
                if key in saved:
                    return restore(saved)
            if version == FORMAT:
                return _restore(saved, cls)
            fit = _restore(from_format_1(saved), cls)
            fit.measures.remember(measures_of_format_1(fit))
            return fit
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise GLMError(
            f"{path} is damaged, or is not a model that rglm saved: {reason}."
        ) from error
    raise GLMError(
        f"{path} has format {version}, which is newer than this rglm reads. Upgrade rglm."
    )


def describe_model(call: ModelCall, recipe: Recipe, family: Any) -> dict[str, Any]:
    """What was fitted, and how a table becomes its rows."""
    memory = recipe.memory
    if memory.functions:
        raise GLMError(
            f"The model uses your own function {listing(memory.functions)}, which a file cannot "
            "hold. Compute its values as a column, and fit again."
        )
    return {
        "call": {
            "text": str(call),
            "function": call.style.function,
            "method": call.options["method"],
        },
        "formula": recipe.formula.text,
        "offsets": [node.text for node in recipe.request.offsets],
        "weights": recipe.request.weights and recipe.request.weights.text,
        "family": describe_family(family),
        "classes": recipe.classes,
        "variables": [_describe_variable(variable) for variable in recipe.variables],
        "constants": memory.constants,
        "columns": {name: column._asdict() for name, column in memory.types.items()},
        "learned": memory.learned,
        "mixed": memory.mixed,
    }


def _describe(fit: Fitted) -> dict[str, Any]:
    found = fit.estimate
    basis, information = found.design.basis.of_blocks, found.information
    return {
        **describe_model(fit.call, fit.recipe, fit.family),
        "basis": {
            "aliased": sorted(basis.aliased),
            "null": basis.null,
            "shift": basis.shift,
            "whitening": basis.whitening,
            **({} if basis.intercepts == (0,) else {"intercepts": basis.intercepts}),
        },
        "information": _plain(information.stored),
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
                "route",
            )
        },
        "rows": {"used": found.design.count, "dropped": fit.dropped},
        "measures": fit.measures.all(),
        "covariance": fit.carried and _describe_covariance(fit.carried),
        **({"random": _describe_random(fit, fit.mixed)} if fit.mixed else {}),
        **({"smoothing": vars(fit.smoothing)} if fit.smoothing else {}),
        **({"absorbed": _describe_absorbed(fit, fit.absorbed)} if fit.absorbed else {}),
    }


def _describe_variable(variable: Variable) -> dict[str, Any]:
    fields = variable._asdict() | {"contrast": variable.contrast and variable.contrast._asdict()}
    return {name: x for name, x in fields.items() if x or name != "penalties"}


def _describe_random(fit: Fitted, mixed: Mixed) -> dict[str, Any]:
    own = {name: value for name, value in vars(mixed).items() if name != "effects"}
    return {
        "estimate": own,
        "effects": mixed.effects.values,
        "combinations": list(fit.recipe.combinations.items()),
        "call": list(fit.call.shown.items()),
    }


def _restore_random(saved: dict[str, Any], recipe: Recipe) -> Mixed:
    shapes = [(x.width, x.count) for x in recipe.groupings]
    mixed = Mixed(Effects(recipe.groupings, saved["effects"]), **saved["estimate"])
    found = [x.shape for x in (*mixed.effects.values, *mixed.errors, *mixed.roots)]
    sets = sum(len(x.widths) for x in recipe.groupings)
    if found != 2 * shapes + [(q, q) for q, _ in shapes] or len(mixed.singular) != sets:
        raise ValueError("its random effects do not fit its formula")
    return mixed


def _describe_absorbed(fit: Fitted, absorbed: Absorbed) -> dict[str, Any]:
    own = {name: x for name, x in vars(absorbed).items() if name not in ("factors", "filters")}
    return {"estimate": own, "combinations": list(fit.recipe.combinations.items())}


def _restore_absorbed(saved: dict[str, Any], factors: Factors) -> Absorbed:
    absorbed = Absorbed(factors, **saved["estimate"])
    if absorbed.values.shape != (factors.levels.count,):
        raise ValueError("its absorbed effects do not fit its formula")
    return absorbed


def _check_smoothing(smoothing: Smoothing, recipe: Recipe, rank: int) -> None:
    shapes = [x.shape for x in (smoothing.precisions, smoothing.edf, smoothing.test_df)]
    if shapes != [(rank,)] * 3 or smoothing.gram.shape != (rank, rank):
        raise ValueError("its penalties do not fit its formula")
    for smooth in recipe.formula.smooths or ():
        if not smooth.is_random:
            (basis,) = recipe.memory.learned.get(smooth.basis.text) or [None]
            width = len(recipe.variables[recipe.formula.positions[smooth.basis.text]].suffixes)
            if basis is None or basis["mixing"].shape[1:] != (width,):
                raise ValueError(f"it lacks the basis of {smooth.source}")


def _describe_covariance(carried: Covariance) -> dict[str, Any]:
    assert isinstance(carried, Sandwich)
    among = carried.meat.among_levels
    return {
        "label": carried.label,
        "df": carried.df,
        "is_definite": carried.is_definite,
        "meat": _plain(carried.meat.main),
        "among_levels": None if among is None else (among.data, among.indices, among.indptr),
    }


def _restore_covariance(saved: dict[str, Any], found: Estimate) -> Covariance:
    among = saved["among_levels"]
    if among is not None:
        among = sparse.csr_array(among, (len(among[2]) - 1,) * 2)
        among.check_format(full_check=True)
    fields = {name: saved[name] for name in ("label", "df", "is_definite")}
    return sandwich(found, Meat(_matrix(saved["meat"]), [], among), **fields)


def _plain(matrix: Array | Bordered) -> Array | dict[str, Array]:
    return matrix._asdict() if isinstance(matrix, Bordered) else matrix


def _matrix(saved: Array | dict[str, Array]) -> Array | Bordered:
    return Bordered(**saved) if isinstance(saved, dict) else saved


def restore_recipe(saved: dict[str, Any], formula: Formula) -> Recipe:
    """From what `describe_model` gave."""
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
    combinations = dict((saved.get("random") or saved.get("absorbed", {})).get("combinations", ()))
    return Recipe(formula, request, memory, variables, saved["classes"], combinations)


def _restore[M: Fitted](saved: dict[str, Any], cls: type[M]) -> M:
    family, smoothing = rebuild_family(saved["family"]), None
    if own := saved.get("smoothing"):
        smoothing = Smoothing(**own | {"method": Smoothness(*own["method"])})
    formula = read_formula(saved["formula"], (), family.parts, smoothing is not None)
    recipe, random = restore_recipe(saved, formula), saved.get("random", {})
    basis = Basis(**saved["basis"] | {"aliased": frozenset(saved["basis"]["aliased"])})
    rows = NoRows(saved["rows"]["used"])
    found = Estimate(
        design=Design(rows, recipe.expansion, basis, family.outputs),
        family=family,
        information=factored(_matrix(saved["information"])),
        information_at=None,
        mixed=_restore_random(saved["random"], recipe) if random or formula.random else None,
        smoothing=smoothing,
        absorbed=_restore_absorbed(saved["absorbed"], recipe.absorbed) if recipe.absorbed else None,
        **saved["estimate"],
    )
    if found.beta.shape != (math.prod(found.design.shape),):
        raise ValueError("its coefficients do not fit its formula")
    if smoothing:
        _check_smoothing(smoothing, recipe, len(found.beta))
    style, options = (
        STYLES[saved["call"]["function"]],
        with_defaults({"method": saved["call"]["method"]}),
    )
    call = ModelCall(style, formula.text, Data({}), family, options, text=saved["call"]["text"])
    if smoothing:
        call = replace(call, smoothness=smoothing.method)
    if found.mixed:
        call = replace(
            call, printed=dict(random["call"]), reml=found.mixed.reml, n_agq=found.mixed.nodes
        )
    carried = saved["covariance"] and _restore_covariance(saved["covariance"], found)
    fit = replace(cls.of(call, recipe, found, rows, saved["rows"]["dropped"]), carried=carried)
    fit.measures.remember(saved["measures"])
    return fit


def _checksum(model: Any) -> str:
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()
