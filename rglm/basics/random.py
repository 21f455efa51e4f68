"""Verbs that read the fixed and the random part of a mixed model, and absorbed effects."""

from collections.abc import Collection, Sequence, Sized
from dataclasses import replace
from typing import Literal, cast, overload

import numpy as np
import pandas as pd

from rglm.basics.excluding import Labels, excluding, right_side
from rglm.design.random import Effects
from rglm.design.rows import Floats, Labelled
from rglm.engine.mixed.result import Mixed
from rglm.errors import FormulaError, GLMError, listing, suggestion
from rglm.formula.reading import read_formula
from rglm.models.fitted import Fitted
from rglm.models.groupings import groupings_of
from rglm.models.recipe import Recipe
from rglm.models.variances import variance_frame
from rglm.printing.console import Vector
from rglm.printing.document import Part, Printable
from rglm.printing.grids import frame_grid
from rglm.printing.numbers import format_numbers
from rglm.printing.table import Frame, Table
from rglm.printing.variances import variance_grid

MAX_SHOWN = 60  # levels of a factor, in print


class ByGroup(Printable, dict[str, pd.DataFrame]):
    """For each grouping factor, a frame with a row for each level."""

    def __missing__(self, name: str) -> pd.DataFrame:
        raise _no_factor(name, self)

    def _parts(self) -> Sequence[Part]:
        parts: list[Part] = []
        for name, frame in self.items():
            parts += [f"${name}", frame_grid(frame.head(MAX_SHOWN)), _more(frame)]
        return parts


class ByFactor(Printable, dict[str, Floats]):
    """For each absorbed factor, the effect of each level."""

    note = ""

    def __missing__(self, name: str) -> Floats:
        raise _no_factor(name, self)

    def _parts(self) -> Sequence[Part]:
        parts: list[Part] = []
        for name, effects in self.items():
            shown = effects.head(MAX_SHOWN)
            parts += [
                f"${name}",
                Vector(list(shown.index), format_numbers(shown, 7)),
                _more(effects),
            ]
        return parts + [self.note] * bool(self.note)


def _no_factor(name: str, known: Collection[str]) -> KeyError:
    return KeyError(
        f"There is no grouping factor {name!r}.{suggestion(name, known)} "
        f"The fit has {listing(known)}."
    )


def _more(levels: Sized) -> str:
    return f"... and {len(levels) - MAX_SHOWN:,} more levels\n" * (len(levels) > MAX_SHOWN)


def fixef[Shape: Labelled](fit: Fitted[Shape]) -> Shape:
    """The fixed effects: a mixed model's, or those of absorbed factors. R: `fixef`.

    For absorbed factors it is a dict, with a Series for each. The first factor holds the intercept,
    and each other's first level is zero. Of any other fit it gives what `coef` does.

    Examples:
        >>> round(float(fixef(lmer("Reaction ~ Days + (1 | Subject)", sleepstudy))["Days"]), 3)
        10.467
        >>> fixef(lm("mpg ~ wt | cyl + am", mtcars))["am"].round(3).to_dict()
        {'0': 0.0, '1': 0.15}
    """
    if not (absorbed := fit.absorbed):
        return fit.coefficients
    effects = ByFactor(
        (x.name, pd.Series(values, x.labels.copy(), name=x.name).dropna().copy())
        for x, values in zip(absorbed.factors.written, absorbed.factors.apart(absorbed.values))
    )
    if absorbed.unidentified:
        effects.note = (
            f"The rows leave {absorbed.unidentified:,} more combinations of these open, as between "
            "sets of levels that they\ndo not connect. Not every difference has a meaning."
        )
    return cast(Shape, effects)


@overload
def ranef(fit: Fitted, cond_sd: Literal[False] = False) -> ByGroup: ...
@overload
def ranef(fit: Fitted, cond_sd: Literal[True]) -> pd.DataFrame: ...
def ranef(fit: Fitted, cond_sd: bool = False) -> ByGroup | pd.DataFrame:
    """The conditional modes of the random effects, by grouping factor. R: `lme4::ranef`.

    With `cond_sd` it is one long frame, as from R's `as.data.frame(ranef(fit))`. That has each
    effect's standard deviation given the data, if the parameters were known.

    Examples:
        >>> fit = lmer("Reaction ~ Days + (Days | Subject)", sleepstudy)
        >>> ranef(fit)["Subject"].head(2).round(2)
             (Intercept)  Days
        308         2.26  9.20
        309       -40.40 -8.62
    """
    mixed = random_part(fit, "ranef")
    each = list(zip(mixed.groupings, mixed.effects.values, mixed.errors))
    if not cond_sd:
        return ByGroup(
            {
                x.name: Frame(b.T, x.labels.copy(), x.expansion.names.copy(), copy=True)
                for x, b, _ in each
            }
        )
    frames = (
        Frame({"grpvar": x.name, "term": term, "grp": x.labels, "condval": b, "condsd": sd})
        for x, values, errors in each
        for term, b, sd in zip(x.expansion.names, values, errors)
    )
    return pd.concat(frames, ignore_index=True)


def by_level(fit: Fitted) -> ByGroup:
    """Each level's coefficients. A column that is only random comes first, as in lme4."""
    effects, fixed = ranef(fit), fit.coefficients.to_dict()
    prefix = fit.family.parts[0].prefix
    only = [prefix + x for frame in effects.values() for x in frame if prefix + x not in fixed]
    fixed = dict.fromkeys(only, 0.0) | fixed
    return ByGroup(
        {
            name: frame.add_prefix(prefix).reindex(columns=list(fixed), fill_value=0.0)
            + np.array(list(fixed.values()))
            for name, frame in effects.items()
        }
    )


def var_corr(fit: Fitted) -> Table:
    """The variances and correlations of the random effects. R: `lme4::VarCorr`.

    It prints as in R, and has the columns of R's `as.data.frame` of that: `grp`, `var1`, `var2`,
    `vcov` and `sdcor`. For a `gam`, `grp` has the labels of its summary.

    Examples:
        >>> var_corr(lmer("Reaction ~ Days + (1 | Subject)", sleepstudy))
         Groups   Name        Std.Dev.
         Subject  (Intercept) 37.124
         Residual             30.991
    """
    if not fit.recipe.has_random_smooths:
        random_part(fit, "var_corr")
    return Table.of(variance_frame(fit), rounding=variance_grid)


def is_singular(fit: Fitted) -> bool:
    """Whether some random effect, or combination of them, has no variance. R: `lme4::isSingular`.

    Examples:
        >>> is_singular(lmer("Reaction ~ Days + (Days | Subject)", sleepstudy))
        False
    """
    return any(random_part(fit, "is_singular").singular)


def random_part(fit: Fitted, verb: str) -> Mixed:
    """That of a fit, for a verb that needs one."""
    if fit.recipe.has_random_smooths:
        label = next(x.label for x in fit.recipe.expansion.smooths if x.is_random)
        raise GLMError(
            f"{verb} is for a mixed model. A gam's random effects are among its coefficients, in "
            f'the order of their levels: see coef(fit).filter(like="{label}"), predict(fit, '
            'type="terms"), var_corr(fit) and summary(fit).smooths. Or use lmer() or glmer().'
        )
    if not fit.mixed:
        raise GLMError(f"{verb} is for a fit with random terms, such as (1 | g).")
    return fit.mixed


def conditional[M: Fitted](
    fit: M, re_form: str | None, allow_new_levels: bool, exclude: Labels = None
) -> tuple[M, Recipe]:
    """The fit to predict from, and the recipe for rows with the terms that are asked for."""
    if exclude is not None and not fit.smoothing:
        raise GLMError('exclude is for a gam. See type="terms", or for random effects re_form.')
    if allow_new_levels and not fit.has_random_effects:
        raise GLMError('allow_new_levels is for random effects. For a factor, see unseen="nan".')
    effects = None if fit.recipe.has_random_smooths else chosen_effects(fit, re_form)
    if fit.smoothing:
        fit = excluding(fit, exclude, re_form, allow_new_levels)
    if not fit.mixed:
        return fit, fit.recipe
    return fit, replace(fit.recipe, effects=effects, allows_new_levels=allow_new_levels)


def chosen_effects(fit: Fitted, re_form: str | None) -> Effects | None:
    """The random effects that an argument `re_form` names."""
    if re_form is None:
        return fit.mixed.effects if fit.mixed else None
    effects, recipe = random_part(fit, "re_form").effects, fit.recipe
    wanted = read_formula(right_side(re_form))
    unknown = FormulaError(
        f're_form must be "~0", or some of the fit\'s random terms: '
        f"{' + '.join(term.text() for term in recipe.formula.random)}."
    )
    if wanted.terms or not wanted.positions.keys() <= recipe.formula.positions.keys():
        raise unknown
    known = {frozenset(x.factors): (x, b) for x, b in zip(effects.groupings, effects.values)}
    groupings, values = [], []
    for part in groupings_of(wanted.random, recipe.formula.positions, recipe.variables, {}):
        whole, b = known.get(frozenset(part.factors), (None, None))
        if whole is None or b is None or not part.expansion.names.isin(whole.expansion.names).all():
            raise unknown
        groupings.append(whole.with_columns(part))
        values.append(b[whole.expansion.names.get_indexer(part.expansion.names)])
    return Effects(tuple(groupings), tuple(values)) if groupings else None
