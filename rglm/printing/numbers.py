"""Numbers as R's console shows them."""

import math
import sys
from collections.abc import Iterable

EPSILON = sys.float_info.epsilon


def format_numbers(values: Iterable[float], digits: int = 7, missing: str = "NA") -> list[str]:
    """One format for all values, as R's `format`, but without padding.

    It shows each value to `digits` significant digits with as few decimals as will do, in fixed
    notation unless scientific notation is narrower.
    """
    numbers = [float(x) + 0.0 for x in values]  # adding zero removes the sign of -0
    finite = [x for x in numbers if math.isfinite(x)]
    decimals = figures = whole = 0
    exponent_width = 4
    for x in finite:
        mantissa, _, exponent = f"{abs(x):.{digits - 1}e}".partition("e")
        needed, power = max(len(mantissa.replace(".", "").rstrip("0")), 1), int(exponent)
        figures = max(figures, needed)
        decimals = max(decimals, needed - power - 1)
        # 99999.4 rounds up to 1e+05 at three digits, but not when written in full.
        places = len(f"{abs(x):.0f}") if power >= digits else max(power + 1, 1)
        whole = max(whole, places + (x < 0))
        exponent_width = max(exponent_width, len(exponent) + 1)
    fixed = whole + decimals + (decimals > 0)
    scientific = any(x < 0 for x in finite) + figures + (figures > 1) + exponent_width
    style = f".{decimals}f" if fixed <= scientific else f".{figures - 1}e"
    special = {"inf": "Inf", "-inf": "-Inf", "nan": missing}
    return [format(x, style) if math.isfinite(x) else special[str(x)] for x in numbers]


def format_number(value: float, digits: int = 7, missing: str = "NA") -> str:
    """One number to `digits` significant digits."""
    return format_numbers([value], digits, missing)[0]


def signif(value: float, digits: int) -> float:
    """Round to significant digits."""
    return float(f"{value:.{digits - 1}e}")


def zap_small(values: Iterable[float], digits: int) -> list[float]:
    """Round so that the largest value keeps about `digits` digits, as R's `zapsmall`."""
    numbers = [float(x) for x in values]
    largest = max((abs(x) for x in numbers if not math.isnan(x)), default=0.0)
    places = max(0.0, digits - math.log10(largest)) if largest > 0 else digits
    return [round(x, math.floor(places + 0.5)) for x in numbers]


def format_p_values(values: Iterable[float], digits: int, missing: str = "NA") -> list[str]:
    """P-values as R's `format.pval`: large and small ones apart, and the tiniest as a bound."""
    p = [float(x) for x in values]
    text = [missing] * len(p)
    smallest_fixed = 1e-4 if digits > 1 else 1e-3
    for low, high in ((smallest_fixed, math.inf), (EPSILON, smallest_fixed)):
        members = [i for i, x in enumerate(p) if low <= x < high]
        for i, shown in zip(members, format_numbers([p[i] for i in members], digits)):
            text[i] = shown
    # The bound is written as wide as its neighbours allow.
    width = max((len(shown) for shown, x in zip(text, p) if x >= EPSILON), default=None)
    digits = max(1, digits - 2)
    if width is not None and digits > 1 and digits + 6 > width:
        digits = max(1, width - 7)
    gap = "" if digits == 1 and (width is None or width <= 6) else " "
    bound = f"<{gap}{format_number(EPSILON, digits)}"
    return [bound if x < EPSILON else shown for shown, x in zip(text, p)]


def p_value_clause(p: float, digits: int, name: str = "p") -> str:
    """Such as p = 0.03, or p < 2e-16."""
    text = format_p_values([p], digits)[0]
    return f"{name} < {text[1:].strip()}" if text[0] == "<" else f"{name} = {text}"


def stars(p: float) -> str:
    """R's significance code for a p-value."""
    codes = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
    return next((code for limit, code in codes if p <= limit), "")
