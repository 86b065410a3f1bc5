"""How each kind of factor stores its weights, and the message that it sends.

A factor has one weight per *entry*. Its rule maps a configuration of its variables to an entry:

    TABLE    every configuration is an entry, the last variable changing fastest
    PARITY   two entries: the sum of the binary states is even, or odd
    POTTS    two entries: the two states are the same, or differ
    CLAUSE   two entries: every binary variable is in its false state, or some is not. A copy of one of them
             follows for each axis: of the first if its false state is 1, and of the second if that is 0.
             As copies, these marks survive any change of scale or of ring.
"""

from typing import Any

import numpy as np

from factorgraph.arrays import Array
from factorgraph.kernels.jit import inline, kernel, known_or, window
from factorgraph.kernels.lanes import either
from factorgraph.kernels.semiring import Ring, add, times

TABLE, PARITY, POTTS, CLAUSE = range(4)


@inline
def _false_state(weights: Array, axis: int) -> Any:
    return weights[np.uint64(2 + axis)] == weights[0]


@inline
def next_entry(rule: int, weights: Array, axis: int, entry: Any, size: int, state: Any) -> Any:
    """Read the variable on one more axis, which has `size` states. From 0, this ends at the factor's entry."""
    if rule == TABLE:
        return entry * size + state
    if rule == CLAUSE:
        return max(entry, abs(state - _false_state(weights, axis)))
    return min(abs(entry - state), 1) if axis else entry + state


@kernel
def sum_entries(rule: int, shape: Array, weights: Array, rows: Array, scopes: Array, states: Array) -> float:
    """The sum of the entries that `states` (n,) select in the factors on `scopes` (M, k), which have `weights[rows]`.

    It is taken in parts, which keeps the rounding small.
    """
    total = 0.0
    for first in range(0, len(scopes), 1024):
        part = 0.0
        for factor in range(np.uint64(first), np.uint64(min(first + 1024, len(scopes)))):
            entry, own, scope = 0, weights[np.uint32(rows[factor])], scopes[factor]
            if rule == TABLE and len(shape) == 2:  # the usual case, without a loop
                entry = states[np.uint32(scope[0])] * shape[1] + states[np.uint32(scope[1])]
            else:
                for axis in range(len(shape)):
                    entry = next_entry(rule, own, axis, entry, shape[axis], states[np.uint32(scope[axis])])
            part += own[np.uint64(entry)]
        total += part
    return total


@inline
def pair_message(
    ring: Ring, size: Any, rule: int, axis: int, weights: Array, cavity: Array, sent: Array
) -> None:
    """m(s) = Σ_t ψ(s, t) ν(t). For POTTS the other states are summed from both ends, so that zeros stay exact."""
    states, others = known_or(size, len(sent)), known_or(size, len(cavity))
    if rule == POTTS:
        same, different, before, after = weights[0], weights[1], cavity[0], cavity[states - 1]
        sent[0] = ring.zero
        for state in range(1, states):
            sent[state], before = before, add(ring, before, cavity[state])
        for state in range(states - 2, -1, -1):
            sent[state], after = add(ring, sent[state], after), add(ring, after, cavity[state])
        for state in range(states):
            sent[state] = add(ring, times(ring, same, cavity[state]), times(ring, different, sent[state]))
        return
    stride, jump = others + axis * (1 - others), 1 + axis * (states - 1)
    for state in range(states):
        total = times(ring, weights[np.uint64(state * stride)], cavity[0])
        for other in range(1, others):
            total = add(
                ring, total, times(ring, weights[np.uint64(state * stride + other * jump)], cavity[other])
            )
        sent[state] = total


@inline
def table_message(ring: Ring, shape: Any, axis: int, table: Array, cavities: Array, work: Array) -> None:
    """Sum the table against the axes after `axis`, last first, and then against those before it."""
    size, first, last = len(table), 0, len(cavities)
    for step in range(len(shape) - 1):
        trailing = step < len(shape) - 1 - axis
        states = shape[len(shape) - 1 - step if trailing else step - (len(shape) - 1 - axis)]
        start, size = last - states if trailing else first, size >> 1 if states == 2 else size // states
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
def _parity_message(ring: Ring, arity: Any, axis: int, weights: Array, cavities: Array) -> Any:
    """Carry the weights of an even and of an odd remainder through the other variables."""
    even, odd = weights[0], weights[1]
    for number in range(known_or(arity, len(cavities) // 2) - 1):
        cavity = window(cavities, 2 * (number + (number >= axis)), 2)
        even, odd = (
            add(ring, times(ring, even, cavity[0]), times(ring, odd, cavity[1])),
            add(ring, times(ring, odd, cavity[0]), times(ring, even, cavity[1])),
        )
    return even, odd


@inline
def _clause_message(ring: Ring, arity: Any, axis: int, weights: Array, cavities: Array) -> Any:
    """Carry the weights that `none` and that `some` of the other variables are true."""
    none, some = weights[0], weights[0]
    for number in range(known_or(arity, len(cavities) // 2) - 1):
        other = number + (number >= axis)
        cavity, flipped = window(cavities, 2 * other, 2), _false_state(weights, other)
        false, true = either(cavity, flipped), either(cavity, 1 - flipped)
        if number:
            some = add(ring, times(ring, some, add(ring, false, true)), times(ring, none, true))
            none = times(ring, none, false)
        else:
            none, some = false, true
    satisfied, alone = times(ring, weights[1], some), either(weights, _false_state(weights, axis))
    return add(ring, satisfied, times(ring, alone, none)), add(
        ring, satisfied, times(ring, weights[np.uint64(2 + axis)], none)
    )


@inline
def binary_message(ring: Ring, arity: Any, rule: int, axis: int, weights: Array, cavities: Array) -> Any:
    """The two weights that a PARITY or a CLAUSE sends."""
    if rule == PARITY:
        return _parity_message(ring, arity, axis, weights, cavities)
    return _clause_message(ring, arity, axis, weights, cavities)


@inline
def rule_message(
    ring: Ring, rule: int, shape: Any, axis: int, weights: Array, cavities: Array, work: Array
) -> None:
    """m(s) = Σ_{others} ψ(s, others) Π_j ν_j(s_j), for the variable on `axis`, at the start of `work`.

    `shape` (k,) holds the factor's numbers of states, `weights` are its entries, `cavities` its k messages ν end
    to end, and `work` is scratch as long as `weights` and as the message. Only a table may be on one variable,
    and only a table or a POTTS factor on two.
    """
    if len(shape) == 2:
        other = window(cavities, 0 if axis else shape[0], shape[1 - axis])
        pair_message(ring, shape, rule, axis, weights, other, window(work, 0, shape[axis]))
    elif rule == TABLE:
        table_message(ring, shape, axis, weights, cavities, work)
    else:
        work[0], work[1] = binary_message(ring, 0, rule, axis, weights, cavities)
