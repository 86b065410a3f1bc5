"""Where a figure that has an error changes sign, and where a property ceases to hold."""

from collections.abc import Callable
from functools import cache
from math import hypot

import numpy as np

from factorgraph.errors import InputError
from factorgraph.estimates import Estimate


def find_zero(
    function: Callable[[float], Estimate], low: float, high: float, tolerance: float, what: str
) -> Estimate:
    """Brent's search, which stops early at a value within its error of zero. `what` names the function."""
    from scipy.optimize import brentq

    seen = {end: function(end) for end in (low, high)}
    if seen[low].value * seen[high].value > 0:
        raise InputError(
            f"{what} keeps its sign from {low:g} to {high:g}: it is {seen[low]}, and then {seen[high]}"
        )

    def value(at: float) -> float:
        if at not in seen:
            seen[at] = function(at)
        return 0.0 if abs(seen[at].value) <= seen[at].error and at not in (low, high) else seen[at].value

    root = float(brentq(value, low, high, xtol=tolerance))
    clear = [at for at in seen if seen[at].sign() and at != root]
    left, right = (
        max((at for at in clear if at < root), default=low),
        min((at for at in clear if at > root), default=high),
    )
    slope = (seen[right].value - seen[left].value) / (right - left)
    near = [at for at in seen if left < at < right] or [root]
    error = np.linalg.norm([seen[at].error for at in near]) / len(near) / abs(slope)
    return Estimate(
        np.clip(np.mean([at - seen[at].value / slope for at in near]), left, right), hypot(error, tolerance)
    )


def find_edge(holds: Callable[[float], bool], inside: float, outside: float, tolerance: float) -> Estimate:
    """Bisects between a value where a property `holds` and one where it does not."""
    while abs(outside - inside) > 2 * tolerance:
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return Estimate((inside + outside) / 2, abs(outside - inside) / 2)


def find_end_of_positive(
    function: Callable[[float], Estimate | None], inside: float, outside: float, tolerance: float, what: str
) -> Estimate:
    """Where a figure turns negative on the way to `outside`. Towards `inside` it may cease to exist, and be None.

    If it is nowhere positive, the answer is where it starts to exist.
    """
    function = cache(function)
    while (found := function(inside)) is None or found.value <= 0:
        if abs(outside - inside) <= 2 * tolerance:
            return Estimate(outside, abs(outside - inside))
        middle = function(halfway := (inside + outside) / 2)
        inside, outside = (halfway, outside) if middle is None or middle.value > 0 else (inside, halfway)
    return find_zero(
        lambda at: function(at) or found, min(inside, outside), max(inside, outside), tolerance, what
    )
