"""Chooses the arithmetic in which a graph's messages are exact, and converts to and from it."""

import numpy as np

from factorgraph.arrays import Array, log
from factorgraph.kernels.local import Weights
from factorgraph.kernels.rules import TABLE
from factorgraph.kernels.semiring import Linear, Log, Max, Ring
from factorgraph.layout import Layout
from factorgraph.messages import Categorical

SMALLEST_LOG = np.log(1e-280)
"""No product may fall below this in the linear ring."""


def log_ring(layout: Layout, maximise: bool = False) -> Ring:
    negligible = -max(layout.span, layout.site_span) if layout.has_constraints else -np.inf
    return Max(negligible) if maximise else Log(negligible)


def fastest_ring(layout: Layout, messages: Categorical | None) -> Ring:
    """The linear ring if the weights and `messages` fit it, and the logarithmic one otherwise.

    A term of a factor's message multiplies one weight and k - 1 messages, which sets the floor of each.
    """
    logarithmic = log_ring(layout)
    arity = max([2] + [block.arity for block in layout.blocks if block.bank.rule == TABLE])
    floor = SMALLEST_LOG / arity
    smallest = messages.relative.min(initial=0.0, where=messages.relative > -np.inf) if messages else 0.0
    if min(smallest, -layout.span, -layout.site_span) < floor:
        return logarithmic
    return Linear(float(np.exp(logarithmic.negligible)), float(np.exp(floor)))


def weights_in(ring: Ring, layout: Layout) -> Weights:
    return layout.linear_weights if isinstance(ring, Linear) else layout.log_weights


def to_ring(ring: Ring, log_weights: Array) -> Array:
    """A new array."""
    return np.asarray(np.exp(log_weights)) if isinstance(ring, Linear) else log_weights.copy()


def messages_in(ring: Ring, messages: Categorical) -> Array:
    """A new array, normalised as the kernels leave it."""
    return (messages.flat_probabilities if isinstance(ring, Linear) else messages.relative).copy()


def from_ring(ring: Ring, weights: Array) -> Array:
    """A new array of log-weights."""
    return log(weights) if isinstance(ring, Linear) else weights.copy()
