"""The local update of belief propagation, on any finite graph and in any ring.

The stored messages are the cavity marginals ν_{i→a}. Updating variable i first *gathers*

    m_{a→i}(s) = Σ_{others} ψ_a(s, others) Π_{j≠i} ν_{j→a}(s_j)        b_i(s) ∝ φ_i(s) Π_a m_{a→i}(s)

and then *scatters* ν_{i→a} ∝ φ_i Π_{b≠a} m_{b→i}. Running products from both ends replace a division,
so that zeros stay exact.
"""

from typing import Any, NamedTuple

from factorgraph.arrays import Array
from factorgraph.kernels.jit import inline, view
from factorgraph.kernels.rules import rule_message
from factorgraph.kernels.semiring import LINEAR, Ring, blend, kind, largest_change, normalise, times
from factorgraph.kernels.wiring import Wiring, message_of, shape_of, slots_of, states_of, weights_of

FINE, CONTRADICTION, OUT_OF_RANGE = range(3)


class Weights(NamedTuple):
    """A graph's weights in one ring."""

    factors: Array  # every block's rows of entries, end to end
    sites: Array  # φ, over all states


class Scratch(NamedTuple):
    """One thread's working space."""

    incoming: Array  # (degree, q) m_{a→i}
    products: Array  # (degree + 1, q) φ times the messages before each; the last is the belief
    running: Array  # (q,)
    work: Array  # as long as the largest factor's entries


@inline
def factor_message(
    ring: Ring, wiring: Wiring, weights: Array, slot: Any, messages: Array, work: Array
) -> None:
    """Leave m_{a→i} for one slot, not normalised, at the start of `work`."""
    port = wiring.ports[slot.port]
    start, entries = port.first_message + slot.factor * port.width, weights_of(wiring, slot, weights)
    rule_message(
        ring,
        port.rule,
        shape_of(wiring, slot),
        port.axis,
        entries,
        messages[start : start + port.width],
        work,
    )


@inline
def gather(
    ring: Ring, wiring: Wiring, weights: Weights, variable: int, messages: Array, scratch: Scratch
) -> int:
    """Fill `scratch` for one variable, and return FINE, CONTRADICTION or OUT_OF_RANGE.

    Every term of the belief is at most one, so the product of the non-zero ones bounds all that
    `scatter` will form: one test of it guards against underflow before anything is written.
    """
    site, slots = states_of(wiring, variable, weights.sites), slots_of(wiring, variable)
    states, nonzero, message = len(site), scratch.running, scratch.work[: len(site)]
    for state in range(states):
        scratch.products[state] = site[state]
        nonzero[state] = site[state] if site[state] != ring.zero else ring.one
    for number in range(len(slots)):
        factor_message(ring, wiring, weights.factors, slots[number], messages, scratch.work)
        if normalise(ring, message) == ring.zero:
            return CONTRADICTION
        incoming, before = scratch.incoming[number * states :], scratch.products[number * states :]
        after = before[states:]
        for state in range(states):
            incoming[state] = message[state]
            after[state] = times(ring, before[state], message[state])
            if kind(ring) == LINEAR:
                nonzero[state] *= message[state] if message[state] > 0 else 1.0
    for state in range(states):
        if nonzero[state] < ring.floor:
            return OUT_OF_RANGE
    return CONTRADICTION if normalise(ring, gathered_belief(wiring, variable, scratch)) == ring.zero else FINE


@view
def gathered_belief(wiring: Wiring, variable: int, scratch: Scratch) -> Array:
    """b_i, as `gather` left it."""
    states = wiring.first_state[variable + 1] - wiring.first_state[variable]
    start = states * (wiring.first_slot[variable + 1] - wiring.first_slot[variable])
    return scratch.products[start : start + states]


@inline
def store(ring: Ring, new: Array, damping: float, stored: Array, change: float) -> float:
    """Replace `stored`, and return the larger of `change` and the undamped change."""
    for state in range(len(stored)):
        change = largest_change(ring, new[state], stored[state], change)
        stored[state] = blend(ring, new[state], stored[state], damping) if damping else new[state]
    return change


@inline
def cavity_message(ring: Ring, number: int, last: bool, scratch: Scratch, cavity: Array) -> None:
    """ν_{i→a} for slot `number` of the gathered variable. Call it from the last slot down to the first."""
    before, incoming = scratch.products[number * len(cavity) :], scratch.incoming[number * len(cavity) :]
    for state in range(len(cavity)):
        later = ring.one if last else scratch.running[state]
        cavity[state] = times(ring, before[state], later)
        scratch.running[state] = times(ring, later, incoming[state])
    normalise(ring, cavity)


@inline
def scatter(
    ring: Ring,
    wiring: Wiring,
    variable: int,
    damping: float,
    messages: Array,
    scratch: Scratch,
    change: float,
) -> float:
    """Write all messages of the gathered variable, and return the larger of `change` and theirs."""
    slots = slots_of(wiring, variable)
    for number in range(len(slots) - 1, -1, -1):
        stored = message_of(wiring, slots[number], messages)
        cavity = scratch.work[: len(stored)]
        cavity_message(ring, number, number == len(slots) - 1, scratch, cavity)
        change = store(ring, cavity, damping, stored, change)
    return change
