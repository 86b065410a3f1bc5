"""How each kind of factor stores its weights, and the message that it sends.

A factor has one weight per *entry*. Its rule maps a configuration of its variables to an entry:

    TABLE    every configuration is an entry, the last variable changing fastest
    PARITY   two entries: the sum of the states is even, or odd
"""

from math import inf
from typing import Any

import numpy as np

from factorgraph.arrays import Array
from factorgraph.kernels.jit import inline, kernel, window
from factorgraph.kernels.semiring import Log, Ring, add, times

TABLE, PARITY = range(2)


@inline
def next_entry(rule: int, entry: Any, size: int, state: Any) -> Any:
    """Read one more variable, which has `size` states. Starting from 0, this ends at the factor's entry."""
    return abs(entry - state) if rule == PARITY else entry * size + state


@kernel
def find_entries(rule: int, shape: Array, scopes: Array, states: Array, entries: Array) -> None:
    """The entry (M,) that `states` (n,) select in each factor of `scopes` (M, k)."""
    for factor in range(len(scopes)):
        entry = 0
        for axis in range(len(shape)):
            entry = next_entry(rule, entry, shape[axis], states[scopes[factor, axis]])
        entries[factor] = entry


@kernel
def weigh_entries(rule: int, shape: Array, cavities: Array, work: Array, result: Array) -> None:
    """result[a, e] = ln Σ_{s in entry e} Π_j ν_{j→a}(s_j), from ln ν in `cavities` (M, Σ shape)."""
    ring = Log(0.0, 0.0, 0.0, 0.0)
    for factor in range(len(cavities)):
        weights, used, offset = result[factor], 1, 0
        weights[0] = 0.0
        for size in shape:
            reached = min(used * size, len(weights))
            for entry in range(reached):
                work[entry], weights[entry] = weights[entry], -inf
            for entry in range(used):
                for state in range(size):
                    to = next_entry(rule, entry, size, state)
                    weights[to] = add(ring, weights[to], work[entry] + cavities[factor, offset + state])
            used, offset = reached, offset + size


@inline
def _table_message(ring: Ring, shape: Any, axis: int, table: Array, cavities: Array, work: Array) -> None:
    """Sum the table against the axes after `axis`, last first, and then against those before it."""
    size, first, last = len(table), 0, len(cavities)
    for step in range(len(shape) - 1):
        trailing = step < len(shape) - 1 - axis
        states = shape[len(shape) - 1 - step if trailing else step - (len(shape) - 1 - axis)]
        start, size = last - states if trailing else first, size // states
        first, last = (first, last - states) if trailing else (first + states, last)
        stride, jump = (states, 1) if trailing else (1, size)
        summed, cavity = work if step else table, window(cavities, start, states)
        for entry in range(size):
            total = times(ring, summed[np.uint64(entry * stride)], cavity[0])
            for state in range(1, states):
                total = add(
                    ring, total, times(ring, summed[np.uint64(entry * stride + state * jump)], cavity[state])
                )
            work[entry] = total
    for state in range(len(table) if len(shape) == 1 else 0):
        work[state] = table[state]


@inline
def _parity_message(ring: Ring, arity: int, axis: int, weights: Array, cavities: Array, work: Array) -> None:
    """Carry the weights of an even and of an odd remainder through the other variables."""
    even, odd = weights[0], weights[1]
    for other in range(arity):
        if other != axis:
            keep, flip = cavities[2 * other], cavities[2 * other + 1]
            even, odd = (
                add(ring, times(ring, even, keep), times(ring, odd, flip)),
                add(ring, times(ring, odd, keep), times(ring, even, flip)),
            )
    work[0], work[1] = even, odd


@inline
def rule_message(
    ring: Ring, rule: int, shape: Any, axis: int, weights: Array, cavities: Array, work: Array
) -> None:
    """m(s) = Σ_{others} ψ(s, others) Π_j ν_j(s_j), for the variable on `axis`, at the start of `work`.

    `shape` (k,) holds the factor's numbers of states, `weights` are its entries, `cavities` its k messages ν end
    to end, and `work` is scratch as long as `weights`.
    """
    if rule == PARITY:
        _parity_message(ring, len(shape), axis, weights, cavities, work)
    else:
        _table_message(ring, shape, axis, weights, cavities, work)
