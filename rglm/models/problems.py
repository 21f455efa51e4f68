"""What a fit warns of."""

import math

import numpy as np

from rglm.engine.mixed.result import Mixed
from rglm.errors import ConvergenceWarning, SeparationWarning, SingularWarning, listing
from rglm.families import Distribution
from rglm.families.composite import Composite
from rglm.models.absorption import separation
from rglm.models.measures import Measures

SEPARATING_SPREAD = 10  # of η: then three groups in four have chances beyond 0.05 or 0.95
NO_DEVIANCE = 1e-3  # at a known dispersion, every response is then all but certain
PERFECT = 1 - 1e-10  # a correlation that is 1 but for rounding


def problems(measures: Measures) -> list[tuple[str, type[Warning]]]:
    """Each message, with its category."""
    mixed, absorbed = measures.estimate.mixed, measures.estimate.absorbed
    family = measures.estimate.family
    if absorbed and absorbed.separated:
        return [(separation(measures, absorbed), SeparationWarning), *_of_coefficients(measures)]
    return _of_coefficients(measures) + (_of_variances(mixed, family) if mixed else [])


def _of_coefficients(measures: Measures) -> list[tuple[str, type[Warning]]]:
    found = measures.estimate
    if measures.infinite and isinstance(found.family, Composite):
        return [(_at_limit(measures, found.family), SeparationWarning)]
    if measures.infinite:
        causes = "; ".join(measures.empty_levels)
        remedy = "Merge or drop the levels concerned" if causes else "Simplify the model"
        is_plain = not (found.mixed or found.smoothing)
        firth = ', or use method="firth" (logit and Poisson models)' * is_plain
        text = (
            f"Separation: {causes + '. So ' if causes else ''}the estimates of "
            f"{listing(measures.infinite)} are infinite, and have no Wald test. {remedy}{firth}."
        )
        return [(text, SeparationWarning)]
    is_stuck_at_zero = not found.converged and found.deviance < NO_DEVIANCE
    if found.smoothing and not found.family.estimates_dispersion and is_stuck_at_zero:
        text = (
            "Separation: the smooths predict every response exactly, so their sizes and tests "
            "mean nothing. Use fewer smooths, or a lower k."
        )
        return [(text, SeparationWarning)]
    notes = []
    if found.mixed and not found.converged and found.iterations < measures.control.maxit:
        notes.append(_breakdown(found.family))
    elif not found.converged:
        count = f"{found.iterations} iteration{'s' * (found.iterations != 1)}"
        notes.append(f"The fit did not converge in {count}. Try a larger maxit, or another link.")
    if found.on_boundary:
        notes.append(
            "The maximum lies on the boundary: some fitted means are at the limit of their "
            "range, so standard errors and Wald tests are unreliable."
        )
    if found.theta_error is not None and found.family.arguments()["theta"] == math.inf:
        notes.append("theta is infinite: there is no overdispersion, so this is the Poisson fit.")
    return [(note, ConvergenceWarning) for note in notes]


def _at_limit(measures: Measures, family: Composite) -> str:
    causes = measures.empty_levels
    cause = f": {'; '.join(causes)}. So" if causes else ", where"
    return (
        f"The likelihood is highest at a limit{cause} the estimates of "
        f"{listing(measures.infinite)} are infinite, and have no Wald test. "
        f"{family.remedy_for_limits(causes)}"
    )


def _breakdown(family: Distribution) -> str:
    """Why a mixed fit stopped where no step could improve it."""
    if any(map(math.isfinite, family.eta_range)):
        return (
            f"The fit did not converge: under the {family.link.name} link, the random effects take "
            "some means to the end of their range. Choose a link that has none, such as "
            f"{'logit' if family.mean_is_probability else 'log'}."
        )
    return (
        "The fit did not converge: Laplace's approximation breaks down where a level's likelihood "
        "is flat or has two peaks, as when its zeros may be excess ones or not. The estimates are "
        "unreliable. Simplify the random terms, or try hurdle() or another link."
    )


def _of_variances(mixed: Mixed, family: Distribution) -> list[tuple[str, type[Warning]]]:
    if family.weights_are_counts and mixed.spread > SEPARATING_SPREAD:
        text = (
            f"The random effects have a standard deviation of {mixed.spread:.3g}, so large that "
            "they all but separate the responses: in nearly every group all rows have the same "
            "outcome. The likelihood is then poorly approximated, and the true maximum may be "
            "infinite. Analyse one row for each group, or cluster the errors of a plain fit."
        )
        return [(text, SeparationWarning)]
    if causes := singularities(mixed):
        text = (
            f"The fit is singular: {'; '.join(causes)}. That is the maximum, and no failure: the "
            "groups differ no more in that respect than chance would make them. confint(fit) shows "
            "what the data allow. A simpler random term would fit about as well."
        )
        return [(text, SingularWarning)]
    if mixed.is_identified:
        return []
    text = (
        "The data cannot tell some of the variances and correlations apart, so these are one of "
        "many sets that fit equally well. Does each random slope vary within its groups, do the "
        "grouping factors differ, and is none of them also a fixed term?"
    )
    return [(text, SingularWarning)]


def singularities(mixed: Mixed) -> list[str]:
    """In words, each way in which a covariance has less than full rank."""
    causes: list[str] = []
    for own in (x for x in mixed.sets if x.is_singular):
        names, correlation, before = own.names, own.correlation, len(causes)
        if zero := [name for name, sd in zip(names, own.sd) if not sd]:
            causes.append(f"the variance of {' and '.join(zero)} by {own.factor} is 0")
        for i, j in zip(*np.nonzero(np.triu(np.abs(correlation) > PERFECT, 1))):
            causes.append(
                f"the correlation of {names[i]} and {names[j]} by {own.factor} is "
                f"{correlation[i, j]:.0f}"
            )
        if len(causes) == before:
            causes.append(f"one of {', '.join(names)} by {own.factor} follows from the others")
    return causes
