"""Firth's (1993) penalty, for the binomial and Poisson families under their canonical links.

The penalised log-likelihood is ℓ + ½ log |X′WX|. Its maximum has less bias than that of ℓ, and is
finite under separation (Heinze and Schemper, 2002).
"""

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.engine.information import Information, factored
from rglm.engine.likelihood import Iterate, Likelihood


class FirthLikelihood(Likelihood):
    """The penalised deviance D(β) − log |X′WX|.

    The penalty adds ½hV′(μ) to each row's score, where h = w x′(X′WX)⁻¹x is its leverage. The
    leverages need X′WX, so each evaluation takes two passes, and none can reuse an old matrix.
    """

    penalised = True

    def penalty(self, unpenalised: Iterate) -> float:
        return -unpenalised.information.log_determinant

    def at(self, beta: Array, reuse: Information | None = None) -> Iterate:
        design, family = self.design, self.family
        unpenalised = Likelihood(design, family).at(beta)
        tables = design.layout.tabulate(unpenalised.information.inverse_entries)

        def sums(block: Block) -> tuple[Array, list[Array] | None]:
            mu, slope = family.link.mean_and_slope(block.predictor(beta))
            weight = block.weighted(slope)  # under a canonical link, w = dμ/dη
            leverage = weight * block.quadratic(tables)
            if family.mean_is_probability:
                # The penalty acts as h more trials, half of them successes, which add weight too.
                score = leverage * (0.5 - mu)
                return block.transposed(score), block.cross(weight * (1 + leverage))
            # It acts as h/2 more events, which leave the weight as it is.
            return block.transposed(leverage * 0.5), None

        adjustment, cross = design.total(sums)
        information = unpenalised.information if cross is None else factored(design.assemble(cross))
        return self.with_step(
            beta,
            deviance=unpenalised.deviance + self.penalty(unpenalised),
            dispersion=1.0,
            score=unpenalised.score + adjustment,
            information=information,
            own_information=True,
        )
