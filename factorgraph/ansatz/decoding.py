"""Fixes variables one at a time from their beliefs: to sample (appendix A.2), or to decode a maximum."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from factorgraph.ansatz.base import SweptResult
from factorgraph.arrays import Array, Ragged
from factorgraph.errors import SolverError
from factorgraph.kernels.jit import inline, kernel, prefetch, registers
from factorgraph.kernels.local import (
    CACHED,
    CONTRADICTION,
    FINE,
    OUT_OF_RANGE,
    Scratch,
    Weights,
    cavity_message,
    fetch_factors,
    fetch_slots,
    gather,
    gathered_belief,
    store,
)
from factorgraph.kernels.random import pick, random_uniform
from factorgraph.kernels.semiring import MAX, Ring, kind, plain
from factorgraph.kernels.wiring import Known, Wiring, message_of, scope_of, slots_of
from factorgraph.layout import Layout
from factorgraph.messages import Categorical
from factorgraph.rings import log_ring, messages_in, weights_in

FREE, QUEUED = -1, -2
FIXED, HEAD, TAIL, ALLOWANCE, UPDATES, STALLS = range(6)
ROUNDS = 200
"""A search ranks the free variables this often."""

UPDATES_PER_CALL = 500_000
"""The kernel returns to Python this often, so that Ctrl-C is heard."""


class Decimation(NamedTuple):
    """A run that can be resumed."""

    order: Array  # (n,) the variables, in the order in which they are fixed
    messages: Array
    states: Array  # (n,) a fixed variable's state, or FREE, or QUEUED
    queue: Array  # (n,) a ring buffer of the variables whose incoming messages have changed
    certainty: Array  # (n,) the weight of the likeliest state, when each variable was last updated
    counters: Array  # FIXED, HEAD, TAIL, ALLOWANCE, UPDATES, STALLS


@inline
def _choose(ring: Ring, belief: Array, greedy: bool, uniform: float) -> int:
    """A draw from the belief, or if `greedy` from its likeliest states."""
    best, largest = 0, belief[0]
    for state in range(len(belief)):
        best, largest = (state, belief[state]) if belief[state] > largest else (best, largest)
    for state in range(len(belief)):
        belief[state] = belief[state] == largest if greedy else plain(ring, belief[state])
    return best if kind(ring) == MAX else pick(belief, uniform)


@inline
def _fetch_waiting(known: Known, wiring: Wiring, weights: Weights, run: Decimation) -> None:
    """Ask the processor for what the next two variables in the queue will read."""
    soon, later = (
        run.queue[run.counters[HEAD] % len(run.queue)],
        run.queue[(run.counters[HEAD] + 1) % len(run.queue)],
    )
    fetch_slots(wiring, later)
    prefetch(wiring.first_state, later)
    fetch_factors(known, wiring, weights.factors, soon, run.messages)
    prefetch(weights.sites, wiring.first_state[soon])
    for slot in slots_of(wiring, soon):
        prefetch(scope_of(wiring, slot), 0)


@kernel
def decimate(
    ring: Ring,
    known: Known,
    wiring: Wiring,
    weights: Weights,
    run: Decimation,
    key: int,
    tolerance: float,
    most_updates: int,
    until: int,
    scratch: Scratch,
) -> int:
    """Update queued variables while there are any, at most `most_updates` in a row, and else fix the next.

    A message that moves by more than `tolerance` queues the free variables of its factor. It stops before it
    fixes more than `until` variables. With a negative `key` each takes its likeliest state.
    """
    counters, n = run.counters, len(run.order)
    for _ in range(UPDATES_PER_CALL):
        waiting = counters[HEAD] < counters[TAIL]
        fixing = not waiting or counters[ALLOWANCE] == 0
        if counters[FIXED] == n or (fixing and counters[FIXED] == until):
            break
        variable = run.order[counters[FIXED]] if fixing else run.queue[counters[HEAD] % n]
        if not fixing:
            counters[HEAD] += 1
            if run.states[variable] != QUEUED:  # fixed while it waited
                continue
            if len(run.messages) > CACHED and counters[HEAD] + 1 < counters[TAIL]:
                _fetch_waiting(known, wiring, weights, run)
        status = gather(ring, known, wiring, weights, variable, run.messages, scratch)
        if status != FINE:
            return status
        belief, slots = gathered_belief(known, wiring, variable, scratch), slots_of(wiring, variable)
        if fixing:
            run.states[variable] = _choose(ring, belief, key < 0, random_uniform(key, counters[FIXED]))
            for state in range(len(belief)):
                belief[state] = ring.one if state == run.states[variable] else ring.zero
            counters[FIXED] += 1
            counters[STALLS] += waiting
            counters[ALLOWANCE] = most_updates
        else:
            run.states[variable] = FREE
            counters[UPDATES] += 1
            counters[ALLOWANCE] -= 1
        later, new = (
            registers(known.states, scratch.running, len(belief)),
            registers(known.states, scratch.message, len(belief)),
        )
        largest, total = 0.0, 0.0
        for state in range(len(belief)):
            later[state], new[state] = ring.one, belief[state]
            largest, total = max(largest, plain(ring, new[state])), total + plain(ring, new[state])
        run.certainty[variable] = largest / total
        for number in range(len(slots) - 1, -1, -1):
            if not fixing:
                cavity_message(ring, known, number, scratch, later, new)
            if (
                store(ring, known, new, 0.0, message_of(wiring, slots[number], run.messages), tolerance)
                > tolerance
            ):
                for other in scope_of(wiring, slots[number]):
                    if other != variable and run.states[other] == FREE:
                        run.states[other], run.queue[counters[TAIL] % n] = QUEUED, other
                        counters[TAIL] += 1
                        prefetch(wiring.first_slot, other)
    return FINE


def fix_all(
    ring: Ring,
    layout: Layout,
    messages: Categorical,
    order: Array,
    key: int = 0,
    tolerance: float = np.inf,
    most_updates: int = 0,
    certainty: Array | None = None,
) -> Decimation | None:
    """Decimate from a fixed point, or return None at a dead end.

    By default nothing is re-converged. On a forest, in `layout.outward_order`, that is exact (eq. 25).
    Given the variables' `certainty`, the surest go first, each to its likeliest state, and `order` breaks ties.
    """
    n, greedy, counters = layout.n, certainty is not None, np.zeros(6, np.int64)
    states, queue = np.full(n, FREE, np.int32), np.empty(n, np.int32)
    sureness = np.zeros(n) if certainty is None else certainty.copy()
    run = Decimation(order.copy(), messages_in(ring, messages), states, queue, sureness, counters)
    fixed, scratch = (ring, layout.known, layout.wiring, weights_in(ring, layout), run), layout.scratch()
    while (done := int(counters[FIXED])) < n:
        until = min(n, done + 1 + n // ROUNDS) if greedy else n
        if greedy:
            _surest_first(run.order[done:], sureness, until - done)
        status = decimate(*fixed, ~key if greedy else key, tolerance, most_updates, until, scratch)
        if status == CONTRADICTION:
            return None
        if status == OUT_OF_RANGE:
            return fix_all(log_ring(layout), layout, messages, order, key, tolerance, most_updates, certainty)
    return run


def _surest_first(order: Array, certainty: Array, count: int) -> None:
    """Sort the `count` surest variables to the front. Equals keep their order."""
    doubts = -certainty[order].round(6)
    leads = doubts <= np.partition(doubts, count - 1)[count - 1]
    order[:] = np.append(order[leads][np.argsort(doubts[leads], kind="stable")], order[~leads])


class MaxProductResult(SweptResult, by_value=False):
    """A run of max-product belief propagation, which is exact on a tree."""

    beliefs: Categorical

    shown = ("sweeps",)

    @property
    def max_marginals(self) -> Array | Ragged:
        """For each variable and value, the largest weight of a configuration with it, the best being 1."""
        return self.beliefs.rows.rows(np.exp(self.beliefs.relative))

    @cached_property
    def map(self) -> Array:
        """The jointly likeliest configuration. Ties are broken consistently, outwards from a root."""
        layout = self.graph.layout
        assert isinstance(self.messages, Categorical)
        run = fix_all(log_ring(layout, maximise=True), layout, self.messages, layout.outward_order)
        if run is None:
            raise SolverError("decoding these messages ran into a constraint: try DecimationSampler or Exact")
        return self.graph.domain.to_values(run.states)

    @property
    def log_weight(self) -> float:
        """The log-weight of `map`."""
        return self.graph.log_weight(self.map)
