"""Firth's penalty, half the log determinant of the information, for canonical links."""

from typing import Any

from rglm.arrays import Array
from rglm.design.block import Block
from rglm.engine.information import Information, factored
from rglm.engine.likelihood import Iterate, Likelihood


class FirthLikelihood(Likelihood):
    """Its deviance is penalised. Each evaluation takes two passes: the leverages need X′WX."""

    penalised = True

    def at(self, beta: Array, reuse: Information | None = None) -> Iterate:
        design, family = self.design, self.family
        plain = Likelihood(design, family).at(beta)
        tables = design.layout.spread(plain.information.inverse)
        binary = float(family.bounds[1] == 1)  # V(μ) = μ − binary·μ²

        def sums(block: Block) -> tuple[Array, Any]:
            mu, slope = family.link.mean_and_slope(block.predictor(beta))
            weight = block.weighted(slope)
            leverage = weight * block.quadratic(tables)
            # The penalty acts as `leverage` more trials, half of them successes.
            curvature = block.cross(weight * (1 + leverage)) if binary else None
            return block.transposed(leverage * (0.5 - binary * mu)), curvature

        adjustment, cross = design.total(sums)
        information = factored(design.assemble(cross)) if binary else plain.information
        deviance = plain.deviance - plain.information.log_determinant
        return self.with_step(beta, deviance, 1.0, plain.score + adjustment, information, True)
