"""Heat-bath Markov chains: each update redraws one variable from its law given all the others."""

from abc import ABC, abstractmethod
from math import exp, inf
from typing import Any

import numpy as np

from factorgraph.arrays import Array
from factorgraph.graph import FactorGraph
from factorgraph.kernels.jit import kernel
from factorgraph.kernels.local import Weights
from factorgraph.kernels.random import pick, random_uniform
from factorgraph.kernels.rules import next_entry
from factorgraph.kernels.wiring import Wiring, scope_of, slots_of, states_of, weights_of
from factorgraph.pairs import multiply_tile, pair_layout, suits_pairs

VIOLATION_COST = 3.0
"""The log-weight that a broken constraint costs while a chain still looks for an allowed configuration."""


@kernel
def sweep_any(
    wiring: Wiring,
    weights: Weights,
    key: int,
    first: int,
    sweeps: int,
    states: Array,
    counts: Array,
    scratch: Array,
) -> None:
    """P(s_i | the others) ∝ φ_i(s_i) Π_a ψ_a(s_a), on log-weights. `counts` tallies the states, if not empty.

    A variable that breaks a constraint treats constraints as soft. No other one ever breaks any.
    """
    for draw in range(first * len(states), (first + sweeps) * len(states), len(states)):
        for variable in range(len(states)):
            site = states_of(wiring, variable, weights.sites)
            fields, broken = scratch[0, : len(site)], scratch[1]
            for state in range(len(site)):
                fields[state], broken[state] = site[state], 0
            for slot in slots_of(wiring, variable):
                port, scope = wiring.ports[slot.port], scope_of(wiring, slot)
                ports, entries = (
                    wiring.ports[slot.port - port.axis :],
                    weights_of(wiring, slot, weights.factors),
                )
                for state in range(len(site)):
                    entry = 0
                    for axis in range(len(scope)):
                        value = state if axis == port.axis else states[scope[axis]]
                        entry = next_entry(port.rule, entries, axis, entry, ports[axis].states, value)
                    if entries[entry] > -inf:
                        fields[state] += entries[entry]
                    else:
                        broken[state] += 1
            searching, top = broken[states[variable]] > 0, -inf
            for state in range(len(site)):
                if searching:
                    fields[state] = -VIOLATION_COST * broken[state] if site[state] > -inf else -inf
                elif broken[state]:
                    fields[state] = -inf
                top = max(top, fields[state])
            for state in range(len(site)):
                fields[state] = exp(fields[state] - top)
            states[variable] = pick(fields, random_uniform(key, draw + variable))
            if len(counts):
                counts[wiring.first_state[variable] + states[variable]] += 1


@kernel
def sweep_pairs(
    tiles: Any,
    neighbours: Array,
    rows: Array,
    ratios: Array,
    sites: Array,
    key: int,
    first: int,
    sweeps: int,
    states: Array,
    counts: Array,
    scratch: Array,
) -> None:
    """P(1) / P(0) = site_i Π_j ratios[row, s_j], a tile at a time. `counts` tallies state 1, if not empty."""
    incoming, odds = scratch[0], scratch[1]
    for draw in range(first * len(states), (first + sweeps) * len(states), len(states)):
        for tile in tiles:
            far, row, own = neighbours[tile.slot :], rows[tile.slot :], states[tile.variable :]
            for slot in range(tile.count * tile.degree):
                incoming[slot] = ratios[2 * np.uint64(row[slot]) + states[far[slot]]]
            multiply_tile(tile, sites[tile.variable :], incoming, odds)
            for member in range(tile.count):
                uniform = random_uniform(key, draw + tile.variable + member)
                own[member] = uniform < odds[member] * (1 - uniform)
        for variable in range(len(counts)):
            counts[variable] += states[variable]


class Chain(ABC):
    """One chain. Its random numbers depend only on its key and on how many sweeps it has made."""

    def __init__(self, graph: FactorGraph, key: int) -> None:
        self.graph, self.key, self.sweeps = graph, key, 0

    @property
    @abstractmethod
    def states(self) -> Array:
        """A copy of the configuration."""

    @abstractmethod
    def move_to(self, states: Array) -> None: ...

    @abstractmethod
    def advance(self, sweeps: int, tally: bool) -> None:
        """Make some sweeps, and if `tally`, count the states after each."""

    @abstractmethod
    def counts(self, sweeps: int) -> Array:
        """How often each state was seen in the `sweeps` that were tallied."""


class AnyChain(Chain):
    def __init__(self, graph: FactorGraph, key: int) -> None:
        super().__init__(graph, key)
        self._counts = np.zeros(graph.states.total, np.int64)
        self._scratch = np.empty((2, int(graph.cardinalities.max()) + 32))
        self._weights = graph.layout.log_weights

    @property
    def states(self) -> Array:
        return self._states.copy()

    def move_to(self, states: Array) -> None:
        self._states = states.astype(np.int32)

    def advance(self, sweeps: int, tally: bool) -> None:
        moving = self._states, self._counts if tally else self._counts[:0], self._scratch
        sweep_any(self.graph.layout.wiring, self._weights, self.key, self.sweeps, sweeps, *moving)
        self.sweeps += sweeps

    def counts(self, sweeps: int) -> Array:
        return self._counts


class PairChain(Chain):
    def __init__(self, graph: FactorGraph, key: int) -> None:
        super().__init__(graph, key)
        self._pairs = pair_layout(graph.layout)
        self._fixed = (
            self._pairs.tiles,
            self._pairs.neighbours,
            self._pairs.rows,
            self._pairs.ratios,
            self._pairs.sites,
        )
        self._counts, self._scratch = (
            np.zeros(graph.n, np.int64),
            np.empty((2, self._pairs.largest_tile + 32)),
        )

    @property
    def states(self) -> Array:
        return self._pairs.by_variable(self._states).astype(np.int32)

    def move_to(self, states: Array) -> None:
        self._states = states[self._pairs.order].astype(np.uint8)

    def advance(self, sweeps: int, tally: bool) -> None:
        moving = self._states, self._counts if tally else self._counts[:0], self._scratch
        sweep_pairs(*self._fixed, self.key, self.sweeps, sweeps, *moving)
        self.sweeps += sweeps

    def counts(self, sweeps: int) -> Array:
        ones = self._pairs.by_variable(self._counts)
        return np.stack([sweeps - ones, ones], axis=1).ravel()


def start_chain(graph: FactorGraph, rng: np.random.Generator) -> Chain:
    """The fastest kind of chain for the graph, at a configuration drawn from its site factors alone."""
    layout = graph.layout
    chain = (PairChain if suits_pairs(layout) else AnyChain)(graph, int(rng.integers(2**63)))
    chain.move_to(graph.states.argmax(layout.sites + rng.gumbel(size=len(layout.sites))))
    return chain
