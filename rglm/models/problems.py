"""What a fit warns of."""

import math

from rglm.errors import ConvergenceWarning, SeparationWarning, listing
from rglm.families.composite import Composite
from rglm.models.measures import Measures


def problems(measures: Measures) -> list[tuple[str, type[Warning]]]:
    """Each message, with its category."""
    found = measures.estimate
    if measures.infinite and isinstance(found.family, Composite):
        return [(_at_limit(measures, found.family), SeparationWarning)]
    if measures.infinite:
        causes = "; ".join(measures.empty_levels)
        remedy = "Merge or drop the levels concerned" if causes else "Simplify the model"
        text = (
            f"Separation: {causes + '. So ' if causes else ''}the estimates of "
            f"{listing(measures.infinite)} are infinite, and have no Wald test. {remedy}, or use "
            'method="firth" (logit and Poisson models).'
        )
        return [(text, SeparationWarning)]
    notes = []
    if not found.converged:
        notes.append(
            f"The fit did not converge in {found.iterations} iterations. "
            "Try a larger maxit, or another link."
        )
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
