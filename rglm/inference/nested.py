"""Analysis of deviance for several nested fits."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.errors import GLMError
from rglm.formula.syntax import wrap
from rglm.inference.refit import rao, restricted_firth
from rglm.inference.tests import chi_square, chosen_test, differences, f_test
from rglm.models.model import Model
from rglm.models.same_rows import refuse_different_rows
from rglm.models.wald import reference_df
from rglm.printing.grids import frame_grid
from rglm.printing.table import Table


def compare(fits: Sequence[Model], test: Any) -> Table:
    """Test each fit against the one before it."""
    _check_comparable(fits)
    largest = min(fits, key=lambda fit: fit.df_residual)
    test = chosen_test(test, default_test(largest))
    if largest._estimate.theta_error is not None or (largest._classes and test == "Chisq"):
        if test not in ("Chisq", "none"):
            raise GLMError("Fits that each estimate theta are compared by test='Chisq' only.")
        return _likelihood_ratios(sorted(fits, key=lambda fit: -fit.df_residual))
    df_left = np.array([fit.df_residual for fit in fits])
    deviances = np.array([_deviance(fit, largest) for fit in fits])
    df, change, scores = differences(df_left), differences(deviances), [np.nan]
    for a, b in pairwise(fits) if test == "Rao" else ():
        null, alternative = sorted((a, b), key=lambda fit: fit.rank)
        scores.append(math.copysign(rao(a, null._estimate, alternative._estimate), b.rank - a.rank))
    names = (
        ("Res.Df", "RSS", "Df", "Sum of Sq")
        if largest._is_lm
        else ("Resid. Df", "Resid. Dev", "Df", "Deviance")
    )
    columns = dict(zip(names, (df_left, deviances, df, change)))
    title = f"Analysis of {'Variance' if largest._is_lm else 'Deviance'} Table\n"
    listed = (f"Model {i}: " + "\n".join(wrap(fit.formula)) for i, fit in enumerate(fits, 1))
    columns |= test_columns(largest, test, change, df, scores)
    return Table.of(columns, _numbers(fits), "\n".join([title, *listed]))


def default_test(fit: Model) -> str:
    """F where the dispersion is estimated, as in R."""
    return "F" if fit.family.estimates_dispersion else "Chisq"


def test_columns(
    fit: Model, test: str, change: Array, df: Array, scores: list[float]
) -> dict[str, Any]:
    """The columns that a test adds to a table of changes in deviance."""
    if test == "F":
        return dict(zip(("F", "Pr(>F)"), f_test(change, df, fit.dispersion, reference_df(fit))))
    if test == "Rao":
        return {"Rao": scores, "Pr(>Chi)": chi_square(np.array(scores) / fit.dispersion, df)}
    return {"Pr(>Chi)": chi_square(change / fit.dispersion, df)} if test == "Chisq" else {}


def _deviance(fit: Model, largest: Model) -> float:
    if fit._call.method != "firth" or fit is largest:
        return fit.deviance + fit._estimate.penalty
    if not fit._names.isin(largest._names).all():
        raise GLMError(
            "Firth fits are compared under the larger model's penalty, so each coefficient of the "
            "smaller must also be one of the larger's."
        )
    return restricted_firth(largest._estimate, largest._names.isin(fit._names)).deviance


def _likelihood_ratios(fits: Sequence[Model]) -> Table:
    """The layout of MASS and nnet."""
    first = fits[0]
    twice = np.array([2 * fit._log_likelihood for fit in fits])
    df_left = [fit.df_residual for fit in fits]
    df, change = differences(df_left), differences(-twice)
    columns: dict[str, Any] = {"Model": [fit.formula.partition(" ~ ")[2] for fit in fits]}
    if first._classes:
        columns |= {"Resid. df": df_left, "Resid. Dev": -twice}
    else:
        columns |= {
            "theta": [fit.theta for fit in fits],
            "Resid. df": df_left,
            "   2 x log-lik.": twice,
        }
    columns["Test"] = ["", *(f"{i} vs {i + 1}" for i in range(1, len(fits)))]
    columns |= {"   Df" if first._classes else "   df": df, "LR stat.": change}
    columns["Pr(Chi)"] = chi_square(change, df)
    kind = "Multinomial" if first._classes else "Negative Binomial"
    heading = f"Likelihood ratio tests of {kind} Models\n\nResponse: {first._response}"
    return Table.of(columns, _numbers(fits), heading, rounding=partial(frame_grid, missing=""))


def _numbers(fits: Sequence[Model]) -> list[str]:
    return [str(i + 1) for i in range(len(fits))]


def _check_comparable(fits: Sequence[Model]) -> None:
    if not all(isinstance(fit, Model) for fit in fits):
        raise GLMError('anova compares fitted models. Give a test by name: test="Chisq".')
    first = fits[0]
    for fit in fits[1:]:
        pair = (first, fit)
        families = [f"{x._call.family!r}{' by Firth' * x._call.control.firth}" for x in pair]
        if families[0] != families[1]:
            raise GLMError(
                f"The fits have different families, {' and '.join(families)}, so their deviances "
                "cannot be compared. Use AIC()."
            )
        refuse_different_rows(pair)
        if not np.allclose(_fingerprint(first), _fingerprint(fit), rtol=1e-10, atol=0):
            responses = [x._response for x in pair]
            if responses[0] != responses[1]:
                raise GLMError(f"The fits have different responses: {' and '.join(responses)}.")
            raise GLMError("The fits have different responses or weights in their rows.")


def _fingerprint(fit: Model) -> Array:
    """Sums that change with the response or the weights."""

    def of_block(block: Block) -> Array:
        y = block.y if block.y.ndim == 1 else np.arange(len(block.y)) @ block.y
        return block.weighted_sum(np.array([np.ones(block.size), np.abs(y), y * y, block.prior]))

    return fit._design.total(of_block)
