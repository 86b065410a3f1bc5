"""The local update of belief propagation, on any finite graph and in any ring.

The stored messages are the cavity marginals ν_{i→a}. Updating variable i first *gathers*

    m_{a→i}(s) = Σ_{others} ψ_a(s, others) Π_{j≠i} ν_{j→a}(s_j)        b_i(s) ∝ φ_i(s) Π_a m_{a→i}(s)

and then *scatters* ν_{i→a} ∝ φ_i Π_{b≠a} m_{b→i}. Running products from both ends replace a division,
so that zeros stay exact.
"""

from typing import Any, NamedTuple

import numpy as np

from factorgraph.arrays import Array
from factorgraph.kernels.jit import inline, known_or, prefetch, registers, view, window
from factorgraph.kernels.rules import TABLE, binary_message, pair_message, table_message
from factorgraph.kernels.semiring import LINEAR, Ring, blend, kind, largest_change, normalise, times
from factorgraph.kernels.wiring import (
    SLOT,
    Known,
    Wiring,
    count_states,
    port_of,
    shape_of,
    slots_of,
)

HUB = 16
"""A variable in more factors normalises what they send, so that the product stays in range."""

CACHED, AHEAD = 2**16, 4
"""Arrays of more numbers than the cache holds are fetched some variables ahead."""

SLOTS_PER_LINE = 64 // SLOT.itemsize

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
    nonzero: Array  # (q,)
    message: Array  # (q,)
    work: Array  # as long as the largest factor's entries


@inline
def factor_message(
    ring: Ring,
    known: Known,
    wiring: Wiring,
    weights: Array,
    slot: Any,
    messages: Array,
    work: Array,
    sent: Array,
) -> None:
    """Write m_{a→i} for one slot to `sent`, not normalised."""
    port = port_of(known, wiring, slot)
    entries, cavities = (
        window(weights, port.first_weight, port.entries),
        window(messages, port.start, port.width),
    )
    if port.arity == 2:
        other = window(
            cavities, (1 - port.axis) * len(sent), known_or(known.states, port.width - port.states)
        )
        pair_message(ring, known.states, port.rule, port.axis, entries, other, sent)
    elif port.rule != TABLE and len(sent) == 2:
        sent[0], sent[1] = binary_message(ring, known.arity, port.rule, port.axis, entries, cavities)
    else:
        table_message(ring, shape_of(wiring, slot), port.axis, entries, cavities, work)
        for state in range(known_or(known.states, len(sent))):
            sent[state] = work[state]


@inline
def fetch_slots(wiring: Wiring, variable: int) -> None:
    """Ask the processor for what `fetch_factors` reads."""
    ends = window(wiring.first_slot, variable, 2)
    for slot in range(ends[0], ends[1] + SLOTS_PER_LINE - 1, SLOTS_PER_LINE):
        prefetch(wiring.slots, slot)


@inline
def fetch_factors(known: Known, wiring: Wiring, weights: Array, variable: int, messages: Array) -> None:
    """Ask the processor for what the variable's factors hold."""
    slots = slots_of(wiring, variable)
    for number in range(len(slots)):
        port = port_of(known, wiring, slots[np.uint64(number)])
        prefetch(messages, port.start)
        prefetch(messages, port.start + port.width - 1)
        if len(weights) > CACHED:
            for quarter in range(4):
                prefetch(weights, port.first_weight + (quarter * 86 * (port.entries - 1) >> 8))


@inline
def gather(
    ring: Ring,
    known: Known,
    wiring: Wiring,
    weights: Weights,
    variable: int,
    messages: Array,
    scratch: Scratch,
) -> int:
    """Fill `scratch` for one variable, and return FINE, CONTRADICTION or OUT_OF_RANGE.

    Every term of the belief is at most one, so the product of the non-zero ones bounds all that
    `scatter` will form: one test of it guards against underflow before anything is written.
    """
    states, slots = count_states(known, wiring, variable), slots_of(wiring, variable)
    site = window(weights.sites, wiring.first_state[variable], states)
    product, nonzero = (
        registers(known.states, scratch.running, states),
        registers(known.states, scratch.nonzero, states),
    )
    message = registers(known.states, scratch.message, states)
    for state in range(states):
        product[state] = site[state]
        nonzero[state] = site[state] if site[state] != ring.zero else ring.one
    for number in range(len(slots)):
        factor_message(
            ring, known, wiring, weights.factors, slots[np.uint64(number)], messages, scratch.work, message
        )
        if len(slots) > HUB or kind(ring) != LINEAR:
            normalise(ring, known.states, message, False)
        incoming = window(scratch.incoming, number * states, states)
        before = window(scratch.products, number * states, states)
        for state in range(states):
            incoming[state], before[state] = message[state], product[state]
            product[state] = times(ring, product[state], message[state])
            if kind(ring) == LINEAR:
                nonzero[state] *= message[state] + (message[state] == 0)
    smallest, total = nonzero[0], normalise(ring, known.states, product, True)
    belief = gathered_belief(known, wiring, variable, scratch)
    for state in range(states):
        belief[state], smallest = product[state], min(smallest, nonzero[state])
    return OUT_OF_RANGE if smallest < ring.floor else CONTRADICTION if total == ring.zero else FINE


@view
def gathered_belief(known: Known, wiring: Wiring, variable: int, scratch: Scratch) -> Any:
    """b_i, as `gather` left it."""
    states = count_states(known, wiring, variable)
    return window(scratch.products, states * len(slots_of(wiring, variable)), states)


@inline
def store(ring: Ring, known: Known, new: Array, damping: float, stored: Array, change: float) -> float:
    """Replace `stored`, and return the larger of `change` and the undamped change.

    Few messages set a record, and the test for one needs no division.
    """
    states, record = known_or(known.states, len(new)), kind(ring) != LINEAR
    for state in range(states):
        record |= abs(new[state] - stored[state]) > change * max(new[state] + stored[state], ring.negligible)
    if record or damping:
        for state in range(states):
            change = largest_change(ring, new[state], stored[state], change)
            new[state] = blend(ring, new[state], stored[state], damping) if damping else new[state]
    for state in range(states):
        stored[state] = new[state]
    return change


@inline
def cavity_message(
    ring: Ring, known: Known, number: int, scratch: Scratch, later: Array, cavity: Array
) -> None:
    """ν_{i→a} for slot `number` of the gathered variable.

    Call it from the last slot down to the first. `later` starts as ones, and collects the messages passed.
    """
    states = known_or(known.states, len(cavity))
    before, incoming = (
        window(scratch.products, number * states, states),
        window(scratch.incoming, number * states, states),
    )
    for state in range(states):
        cavity[state] = times(ring, before[state], later[state])
        later[state] = times(ring, later[state], incoming[state])
    normalise(ring, known.states, cavity, True)


@inline
def scatter(
    ring: Ring,
    known: Known,
    wiring: Wiring,
    variable: int,
    damping: float,
    messages: Array,
    scratch: Scratch,
    change: float,
) -> float:
    """Write all messages of the gathered variable, and return the larger of `change` and theirs."""
    states, slots = count_states(known, wiring, variable), slots_of(wiring, variable)
    later, cavity = (
        registers(known.states, scratch.running, states),
        registers(known.states, scratch.message, states),
    )
    for state in range(states):
        later[state] = ring.one
    for number in range(len(slots) - 1, -1, -1):
        cavity_message(ring, known, number, scratch, later, cavity)
        port = port_of(known, wiring, slots[np.uint64(number)])
        change = store(
            ring, known, cavity, damping, window(messages, port.start + port.offset, states), change
        )
    return change
