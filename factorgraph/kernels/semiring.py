"""Three arithmetics for one set of message-passing kernels.

A kernel takes a ring as its first argument, and numba compiles it once for each ring's type.
The arithmetic branches only on what holds in every lane, so that it serves lanes too.
"""

from math import exp, inf, log, log1p
from typing import Any, NamedTuple, TypeAlias

from numba.extending import overload

from factorgraph.arrays import Array
from factorgraph.kernels.jit import inline, known_or
from factorgraph.kernels.lanes import any_lane, where

LINEAR, LOG, MAX = range(3)

LOWEST_LOG = -1e100
"""Where a log-weight that falls for ever comes to rest, so that it never turns into a true zero."""

UNFELT = -40.0
"""A term that is smaller by this logarithm is lost in the rounding of a sum."""


class Linear(NamedTuple):
    """Sum-product on weights. It is fast, and exact while every non-zero weight stays above `floor`."""

    negligible: float
    floor: float
    zero: float = 0.0
    one: float = 1.0


class Log(NamedTuple):
    """Sum-product on log-weights, which holds any range."""

    negligible: float = -inf
    floor: float = -inf
    zero: float = -inf
    one: float = 0.0


class Max(NamedTuple):
    """Max-product on log-weights."""

    negligible: float = -inf
    floor: float = -inf
    zero: float = -inf
    one: float = 0.0


Ring: TypeAlias = Linear | Log | Max
_KINDS = {Linear: LINEAR, Log: LOG, Max: MAX}


def kind(ring: Ring) -> int:
    """LINEAR, LOG or MAX: in compiled code a constant, so that branches on it vanish."""
    return _KINDS[type(ring)]


def _compiled_kind(ring):  # type: ignore[no-untyped-def]  # numba compares the two signatures
    constant = _KINDS[ring.instance_class]
    return lambda ring: constant


overload(kind, jit_options={"forceinline": True})(_compiled_kind)


@inline
def add(ring: Ring, a: Any, b: Any) -> Any:
    if kind(ring) == LINEAR:
        return a + b
    high, low = max(a, b), min(a, b)
    if kind(ring) == MAX or not any_lane(low - high > UNFELT):
        return high
    return where(low == -inf, high, high + log1p(exp(low - high)))


@inline
def times(ring: Ring, a: Any, b: Any) -> Any:
    return a * b if kind(ring) == LINEAR else a + b


@inline
def logarithm(ring: Ring, weight: Any) -> Any:
    return log(weight) if kind(ring) == LINEAR else weight


@inline
def plain(ring: Ring, weight: Any) -> Any:
    """A weight as an ordinary number."""
    return weight if kind(ring) == LINEAR else exp(weight)


@inline
def normalise(ring: Ring, size: Any, weights: Array, by_sum: bool) -> Any:
    """Divide `weights` by the largest, or in the linear ring `by_sum`, and return that. Zeros stay zeros."""
    total, states = weights[0], known_or(size, len(weights))
    for state in range(1, states):
        total = total + weights[state] if by_sum and kind(ring) == LINEAR else max(total, weights[state])
    scale = 1 / max(total, 1e-300) if kind(ring) == LINEAR else where(total == ring.zero, 0.0, 0 - total)
    for state in range(states):
        weight = times(ring, weights[state], scale)
        weights[state] = weight if kind(ring) == LINEAR else raised_to(ring, weight, LOWEST_LOG)
    return total


@inline
def raised_to(ring: Ring, weight: Any, floor: float) -> Any:
    """At least `floor`, unless it is a true zero."""
    return where(weight == ring.zero, weight, max(weight, floor))


@inline
def relative_change(ring: Ring, new: Any, old: Any) -> Any:
    """Of a weight in the linear ring."""
    return abs(new - old) / max(new + old, ring.negligible + 1e-300)


@inline
def largest_change(ring: Ring, new: Any, old: Any, so_far: Any) -> Any:
    """The larger of `so_far` and the relative change |new - old| / (new + old).

    Below the ring's negligible weight the change counts in proportion to the weight, because hard
    constraints can drive a weight towards zero for ever.
    """
    if kind(ring) == LINEAR:
        return max(so_far, relative_change(ring, new, old))
    if new == old:
        return so_far
    change, size = min(1.0, abs(new - old) / 2), max(new, old) - ring.negligible
    return max(so_far, change * exp(size) if size < 0 else change)


@inline
def blend(ring: Ring, new: float, old: float, damping: float) -> Any:
    """The damped value. A true zero takes effect at once, and an old zero does not stick."""
    if new == ring.zero or old == ring.zero:
        return new
    return new + damping * (old - new)
