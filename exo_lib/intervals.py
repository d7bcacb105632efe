"""A value and its interval as text."""

import math


def format_interval(low: float, middle: float, high: float) -> str:
    """Write ``9.93 +0.12 -0.08``, to two figures of the smaller side."""
    side = min(middle - low, high - middle) or (high - low) or abs(middle) or 1.0
    places = 1 - math.floor(math.log10(side))
    style = f".{max(places, 0)}f" if -4 < places < 7 else ".3g"
    return f"{middle:{style}} +{high - middle:{style}} -{middle - low:{style}}"
