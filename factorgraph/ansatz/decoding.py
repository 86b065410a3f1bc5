"""Fixes variables one at a time from their beliefs: to sample (appendix A.2), or to decode a maximum."""

from functools import cached_property
from math import exp
from typing import NamedTuple

import numpy as np

from factorgraph.ansatz.base import SweptResult
from factorgraph.arrays import Array, Ragged
from factorgraph.errors import SolverError
from factorgraph.kernels.jit import inline, kernel
from factorgraph.kernels.local import (
    CONTRADICTION,
    FINE,
    OUT_OF_RANGE,
    Scratch,
    Weights,
    cavity_message,
    gather,
    gathered_belief,
    store,
)
from factorgraph.kernels.random import pick, random_uniform
from factorgraph.kernels.semiring import LOG, MAX, Ring, kind
from factorgraph.kernels.wiring import Wiring, message_of, scope_of, slots_of
from factorgraph.layout import Layout
from factorgraph.messages import Categorical
from factorgraph.rings import log_ring, to_ring, weights_in

FREE, QUEUED = -1, -2
FIXED, HEAD, TAIL, ALLOWANCE, UPDATES, STALLS = range(6)
UPDATES_PER_CALL = 500_000
"""The kernel returns to Python this often, so that Ctrl-C is heard."""


class Decimation(NamedTuple):
    """A run that can be resumed."""

    order: Array  # (n,) the variables, in the order in which they are fixed
    messages: Array
    states: Array  # (n,) a fixed variable's state, or FREE, or QUEUED
    queue: Array  # (n,) a ring buffer of the variables whose incoming messages have changed
    counters: Array  # FIXED, HEAD, TAIL, ALLOWANCE, UPDATES, STALLS


@inline
def _choose(ring: Ring, belief: Array, uniform: float) -> int:
    best = 0
    for state in range(len(belief)):
        best = state if belief[state] > belief[best] else best
    if kind(ring) == LOG:
        for state in range(len(belief)):
            belief[state] = exp(belief[state])
    return best if kind(ring) == MAX else pick(belief, uniform)


@kernel
def decimate(
    ring: Ring,
    wiring: Wiring,
    weights: Weights,
    run: Decimation,
    key: int,
    tolerance: float,
    most_updates: int,
    scratch: Scratch,
) -> int:
    """Update queued variables while there are any, at most `most_updates` in a row, and else fix the next.

    A message that moves by more than `tolerance` queues the free variables of its factor.
    """
    counters, n = run.counters, len(run.order)
    for _ in range(UPDATES_PER_CALL):
        if counters[FIXED] == n:
            break
        waiting = counters[HEAD] < counters[TAIL]
        fixing = not waiting or counters[ALLOWANCE] == 0
        variable = run.order[counters[FIXED]] if fixing else run.queue[counters[HEAD] % n]
        if not fixing:
            counters[HEAD] += 1
            if run.states[variable] != QUEUED:  # fixed while it waited
                continue
        status = gather(ring, wiring, weights, variable, run.messages, scratch)
        if status != FINE:
            return status
        belief, slots = gathered_belief(wiring, variable, scratch), slots_of(wiring, variable)
        if fixing:
            run.states[variable] = _choose(ring, belief, random_uniform(key, counters[FIXED]))
            for state in range(len(belief)):
                belief[state] = ring.one if state == run.states[variable] else ring.zero
            counters[FIXED] += 1
            counters[STALLS] += waiting
            counters[ALLOWANCE] = most_updates
        else:
            run.states[variable] = FREE
            counters[UPDATES] += 1
            counters[ALLOWANCE] -= 1
        for number in range(len(slots) - 1, -1, -1):
            new = belief if fixing else scratch.work[: len(belief)]
            if not fixing:
                cavity_message(ring, number, number == len(slots) - 1, scratch, new)
            if store(ring, new, 0.0, message_of(wiring, slots[number], run.messages), tolerance) > tolerance:
                for other in scope_of(wiring, slots[number]):
                    if other != variable and run.states[other] == FREE:
                        run.states[other], run.queue[counters[TAIL] % n] = QUEUED, other
                        counters[TAIL] += 1
    return FINE


def fix_all(
    ring: Ring,
    layout: Layout,
    messages: Categorical,
    order: Array,
    key: int = 0,
    tolerance: float = np.inf,
    most_updates: int = 0,
) -> Decimation | None:
    """Decimate from a fixed point, or return None at a dead end.

    By default nothing is re-converged. On a forest, in `layout.outward_order`, that is exact (eq. 25).
    """
    states, queue, counters = (
        np.full(layout.n, FREE, np.int32),
        np.empty(layout.n, np.int32),
        np.zeros(6, np.int64),
    )
    run = Decimation(order, to_ring(ring, messages.relative), states, queue, counters)
    weights, scratch = weights_in(ring, layout), layout.scratch()
    while counters[FIXED] < layout.n:
        status = decimate(ring, layout.wiring, weights, run, key, tolerance, most_updates, scratch)
        if status == CONTRADICTION:
            return None
        if status == OUT_OF_RANGE:
            return fix_all(log_ring(layout), layout, messages, order, key, tolerance, most_updates)
    return run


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
