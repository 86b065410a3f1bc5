"""A factor graph as flat arrays, and the walks over it that don't depend on its weights."""

from typing import Any, NamedTuple

import numpy as np

from factorgraph.arrays import Array
from factorgraph.kernels.jit import inline, kernel, known_or, view, window
from factorgraph.kernels.random import random_bits

PORT = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("rule", "arity", "entries", "width"),  # of the block; `width` is Σ states over its axes
            *("first_half_edge", "first_message", "first_weight"),  # where the block starts in each array
            *("axis", "states", "offset"),  # of the axis; `offset` is Σ states over the axes before it
        )
    ]
)
"""One axis of one block of factors. A block's ports are consecutive."""

SLOT = np.dtype([("port", np.uint32), ("factor", np.uint32), ("row", np.uint32)])
"""One half-edge as its variable sees it: the factor's number in its block, and its row of weights."""


class Wiring(NamedTuple):
    """Who touches whom. Half-edges, and the messages on them, go by block, then factor, then axis."""

    first_slot: Array  # (n + 1,) variable i owns slots[first_slot[i]:first_slot[i + 1]]
    slots: Array  # (half-edges,) SLOT
    ports: Array  # PORT
    shapes: Array  # the states of each port again, so that a block's shape is a slice
    variables: Array  # (half-edges,) the variable on each half-edge
    first_state: Array  # (n + 1,) where each variable's states start in an array over all states


class Known(NamedTuple):
    """What the compiler may know of a graph. Each field is 0, or a tuple whose length is the number.

    With these constants it unrolls the loops, drops the other rules, and keeps a message in registers.
    """

    states: Any = 0  # of every variable, or True if they differ and are few
    arity: Any = 0  # of the only block
    rule: Any = 0  # of the only block, plus one


class Port(NamedTuple):
    """The fields of PORT that message passing reads."""

    rule: int
    arity: int
    axis: int
    start: int  # of the slot's factor in the messages
    width: int
    offset: int
    states: int
    first_weight: int  # of the slot's factor
    entries: int


@inline
def port_of(known: Known, wiring: Wiring, slot: Any) -> Port:
    q, k, factor, row = (
        known_or(known.states, 0),
        known_or(known.arity, 0),
        np.int64(slot.factor),
        np.int64(slot.row),
    )
    if k:
        rule, axis, entries = known_or(known.rule, 0) - 1, np.int64(slot.port), wiring.ports[0].entries
        return Port(rule, k, axis, factor * q * k, q * k, axis * q, q, row * entries, entries)  # type: ignore[arg-type]
    own = wiring.ports[slot.port]
    start, first = own.first_message + factor * own.width, own.first_weight + row * own.entries
    return Port(own.rule, own.arity, own.axis, start, own.width, own.offset, own.states, first, own.entries)


@view
def slots_of(wiring: Wiring, variable: int) -> Any:
    ends = window(wiring.first_slot, variable, 2)
    return window(wiring.slots, ends[0], ends[1] - ends[0])


@inline
def count_states(known: Known, wiring: Wiring, variable: int) -> Any:
    ends = window(wiring.first_state, variable, 2)
    return known_or(known.states, ends[1] - ends[0])


@view
def states_of(wiring: Wiring, variable: int, per_state: Array) -> Any:
    """The variable's part of an array over all states."""
    ends = window(wiring.first_state, variable, 2)
    return window(per_state, ends[0], ends[1] - ends[0])


@view
def scope_of(wiring: Wiring, slot: Any) -> Any:
    port = wiring.ports[slot.port]
    return window(wiring.variables, port.first_half_edge + slot.factor * port.arity, port.arity)


@view
def shape_of(wiring: Wiring, slot: Any) -> Any:
    port = wiring.ports[slot.port]
    return window(wiring.shapes, slot.port - port.axis, port.arity)


@view
def weights_of(wiring: Wiring, slot: Any, weights: Array) -> Any:
    """The entries of the slot's factor."""
    port = wiring.ports[slot.port]
    return window(weights, port.first_weight + slot.row * port.entries, port.entries)


@view
def message_of(wiring: Wiring, slot: Any, messages: Array) -> Any:
    """The message from the slot's variable to its factor."""
    port = wiring.ports[slot.port]
    return window(messages, port.first_message + slot.factor * port.width + port.offset, port.states)


@kernel
def fill_slots(scopes: Array, rows: Array, first_port: int, free: Array, slots: Array) -> None:
    """Enter one block's half-edges. `free[i]` is variable i's next unused slot."""
    for factor in range(len(scopes)):
        for axis in range(scopes.shape[1]):
            variable = scopes[factor, axis]
            slot = slots[free[variable]]
            slot.port, slot.factor, slot.row = first_port + axis, factor, rows[factor]
            free[variable] += 1


@kernel
def hash_scopes(scopes: Array, keys: Array) -> None:
    """One key per scope, the same for any order of its variables."""
    for factor in range(len(scopes)):
        key = np.uint64(0)
        for axis in range(scopes.shape[1]):
            key += random_bits(1, scopes[factor, axis])
        keys[factor] = key


@kernel
def colour_greedily(wiring: Wiring, taken_by: Array, colours: Array) -> None:
    """Give each variable the lowest colour that no earlier one in a common factor has.

    `taken_by` is scratch of -1s, one per variable.
    """
    for variable in range(len(colours)):
        for slot in slots_of(wiring, variable):
            for other in scope_of(wiring, slot):
                if other < variable:
                    taken_by[colours[other]] = variable
        colour = 0
        while taken_by[colour] == variable:
            colour += 1
        colours[variable] = colour


@kernel
def search_breadth_first(wiring: Wiring, seen: Array, order: Array) -> int:
    """List the variables outwards from one root per component, and return the number of components."""
    found = done = components = 0
    for root in range(len(order)):
        if not seen[root]:
            seen[root], order[found] = True, root
            found, components = found + 1, components + 1
        while done < found:
            for slot in slots_of(wiring, order[done]):
                for other in scope_of(wiring, slot):
                    if not seen[other]:
                        seen[other], order[found] = True, other
                        found += 1
            done += 1
    return components
