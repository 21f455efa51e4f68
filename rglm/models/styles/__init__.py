"""The conventions of R for each class of fit: its printed layouts, default tests and labels."""

from rglm.models.styles.additive import AdditiveStyle
from rglm.models.styles.generalized import Columns, Deviances, Style
from rglm.models.styles.least_squares import LeastSquaresStyle
from rglm.models.styles.likelihood_ratios import MultinomialStyle, NegativeBinomialStyle
from rglm.models.styles.mixed import LinearMixedStyle, MixedStyle, NegativeBinomialMixedStyle
from rglm.models.styles.several_parts import BetaStyle, HurdleStyle, OrdinalStyle, ZeroInflatedStyle

__all__ = ["STYLES", "Columns", "Deviances", "Style"]

STYLES = {
    style.function: style
    for style in (
        *(Style(), LeastSquaresStyle(), NegativeBinomialStyle(), MultinomialStyle()),
        *(OrdinalStyle(), HurdleStyle(), ZeroInflatedStyle(), BetaStyle()),
        *(MixedStyle(), LinearMixedStyle(), NegativeBinomialMixedStyle(), AdditiveStyle()),
    )
}
