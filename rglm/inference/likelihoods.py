"""Likelihood-ratio tests between mixed models."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rglm.basics.accessors import BIC, names_of
from rglm.errors import GLMError
from rglm.formula.syntax import wrap
from rglm.inference.nested import refuse_different_responses
from rglm.models.fitted import Fitted
from rglm.models.reduced import least_deviance
from rglm.models.tails import chi_square, chosen_test, differences
from rglm.printing.table import Table

ON_BOUNDARY = (
    "A variance of zero is on a boundary, so its p-value is too large, by up to a factor of 2."
)
ROUNDING = 1e-6  # in −2ℓ


def likelihood_test(test: Any, default: str) -> Any:
    """The name of a test between mixed models, which have no residual sum of squares for F."""
    name = chosen_test(test, default, ("Chisq", "LRT", "LR", "none"))
    return "Chisq" if name == "LR" else name


def compare_likelihoods(fits: Sequence[Fitted], test: Any) -> Table:
    """lme4's table: the fits by their numbers of parameters, each tested against the last."""
    name = likelihood_test(test, "Chisq")
    if not all(isinstance(fit, Fitted) for fit in fits):
        raise GLMError('anova compares fitted models. Give a test by name: test="Chisq".')
    refuse_different_responses(fits)
    for fit in fits:
        if not fit.family.has_likelihood or fit.call.penalty:
            raise GLMError(f"The fit of {fit.formula} does not maximise a likelihood.")
    if len(set(map(_widest_family, fits))) > 1:
        families = " and ".join(dict.fromkeys(repr(fit.call.family) for fit in fits))
        raise GLMError(f"Fits of {families} are not nested. Use AIC().")
    refuse_different_nodes(fits)

    named = sorted(zip(names_of(fits), fits), key=lambda pair: pair[1].n_parameters)
    refits = [fit.by_maximum_likelihood() for _, fit in named]
    sizes = np.array([fit.n_parameters for fit in refits])
    deviances = np.array([least_deviance(fit.estimate) for fit in refits])
    penalties = np.array([BIC(fit) + 2 * fit.measures.log_likelihood for fit in refits])
    change, df = np.maximum(differences(deviances), 0), -differences(sizes)
    columns = {"npar": sizes, "AIC": deviances + 2 * sizes, "BIC": deviances + penalties}
    columns |= {"logLik": -deviances / 2, "-2*log(L)": deviances, "Chisq": change, "Df": df}
    if name != "none":
        columns["Pr(>Chisq)"] = chi_square(change, df)
    differ = len({repr(fit.call.family) for fit in fits}) > 1
    listed = (
        f"{name}: " + "\n".join(wrap(fit.formula)) + f", {fit.call.family!r}" * differ
        for name, fit in named
    )
    heading = "\n".join([f"Data: {fits[0].call.names.get('data', 'data')}", "Models:", *listed])
    notes = notes_on_theta(fits) + notes_on_mixed(fits)
    if (differences(deviances)[df > 0] < -ROUNDING * (1 + abs(deviances[0]))).any():
        notes.append("A larger model has the lower likelihood, so these are not nested: use AIC.")
    return Table.of(columns, [name for name, _ in named], heading, "\n".join(notes))


def _widest_family(fit: Fitted) -> tuple[str, str]:
    """What nested fits share. The Poisson is a limit of the negative binomial."""
    family = fit.family
    is_count = family.is_count and fit.has_one_predictor
    return "counts" if is_count else family.name, family.link.name


def refuse_different_nodes(fits: Sequence[Fitted]) -> None:
    """Refuse likelihoods that are approximated in different ways. A linear model's is exact."""
    if len({fit.call.n_agq for fit in fits if fit.mixed and not fit.family.linear}) > 1:
        raise GLMError("The fits differ in n_agq, so their likelihoods are not comparable.")


def noting_refit(table: Table, fit: Fitted) -> Table:
    """Say so under a table of likelihoods, if the fit was by REML."""
    table.footer = "\n".join(filter(None, [table.footer, *notes_on_mixed([fit])]))
    return table


def notes_on_theta(fits: Sequence[Fitted]) -> list[str]:
    """What a test of Poisson counts against the negative binomial must say."""
    families = [fit.call.family for fit in fits]
    dists = [x.arguments().get("dist") for x in families]  # of a hurdle or zero-inflated fit
    has_poisson = "poisson" in dists or any(x.variance_is_mean for x in families)
    has_theta = "negbin" in dists or any(x.estimates_theta for x in families)
    note = "An infinite theta is on a boundary: to test that alone, halve the p-value."
    return [note] * (has_poisson and has_theta)


def notes_on_mixed(fits: Sequence[Fitted]) -> list[str]:
    """What a table of their likelihood ratios must say."""
    notes = ["The fits by REML were refitted by ML."] * any(fit.call.reml for fit in fits)
    return notes + [ON_BOUNDARY] * (len({x.mixed.count if x.mixed else 0 for x in fits}) > 1)
