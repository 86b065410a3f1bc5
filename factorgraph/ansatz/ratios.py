"""Replica-symmetric sweeps on binary pair models, with each message stored as the ratio ν(1) / ν(0)."""

from typing import Any

import numpy as np

from factorgraph.ansatz.base import CategoricalSweeper
from factorgraph.ansatz.bethe import BeliefResult
from factorgraph.arrays import Array, log
from factorgraph.graph import FactorGraph
from factorgraph.kernels.jit import inline, kernel, prefetch
from factorgraph.messages import Categorical
from factorgraph.pairs import LOOKAHEAD, SATURATION, multiply_tile, pair_layout
from factorgraph.threads import in_parallel, share_out

GRAIN = 100_000
"""The number of messages that pays for waking a thread."""


@kernel
def sweep_tiles(
    tiles: Any,
    sources: Array,
    rows: Array,
    maps: Array,
    sites: Array,
    damping: float,
    seen: Array,
    ratios: Array,
    beliefs: Array,
    scratch: Array,
) -> float:
    """Eq. 16 of the planted paper for the variables of `tiles`, returning the largest relative change.

        m_{j→i} = (a + b r_{j→i}) / (1 + c r_{j→i})      belief_i = site_i Π_j m_{j→i}      r_{i→j} = belief_i / m_{j→i}

    It reads r from `seen` and writes it to `ratios`, which are one array in a sweep in place.
    """
    incoming, totals, change = scratch[0], scratch[1], 0.0
    for tile in tiles:
        far, ahead, row = sources[tile.slot :], sources[tile.slot + LOOKAHEAD :], rows[tile.slot :]
        for slot in range(tile.count * tile.degree):
            prefetch(seen, ahead[slot])
            ratio, index = seen[far[slot]], row[slot]
            incoming[slot] = (maps[index, 0] + maps[index, 1] * ratio) / (1 + maps[index, 2] * ratio)
        belief = beliefs[tile.variable :]
        multiply_tile(tile, sites[tile.variable :], incoming, belief)
        for member in range(tile.count):
            totals[member] = min(max(belief[member], 1 / SATURATION), SATURATION)
        runs, length = tile.degree, tile.count
        if tile.count == 1:
            runs, length, total = 1, tile.degree, totals[0]
            for slot in range(length):
                totals[slot] = total
        for run in range(runs):
            stored = ratios[tile.slot + run * length :][:length]
            change = _store(totals, incoming[run * length :], damping, stored, change)
    return change


@inline
def _store(totals: Array, incoming: Array, damping: float, stored: Array, change: float) -> float:
    """Write totals / incoming, and return the larger of `change` and theirs. `incoming` gets the old messages.

    Few runs set a record, and the test for one needs no division.
    """
    record = False
    for slot in range(len(stored)):
        new, old = totals[slot] / incoming[slot], stored[slot]
        record |= abs(new - old) > change * (new + old)
        stored[slot], incoming[slot] = new, old
    for slot in range(len(stored) if record else 0):
        change = max(change, abs(stored[slot] - incoming[slot]) / (stored[slot] + incoming[slot]))
    for slot in range(len(stored) if damping else 0):  # a mixture of the two probabilities
        new, old = stored[slot], incoming[slot]
        fresh, kept = (1 - damping) * (1 + old), damping * (1 + new)
        stored[slot] = (fresh * new + kept * old) / (fresh + kept)
    return change


class RatioSweeper(CategoricalSweeper):
    def __init__(self, graph: FactorGraph, messages: Categorical | None, threads: int) -> None:
        self.graph = graph
        self.pairs = pairs = pair_layout(graph.layout)
        self.ratios, self._beliefs = np.ones(len(pairs.slot_of)), np.ones(graph.n)
        if messages is not None:
            fields = messages.log_weights[1::2] - messages.log_weights[::2]
            self.ratios[pairs.slot_of] = np.exp(fields.clip(-np.log(SATURATION), np.log(SATURATION)))
        cost = np.append(pairs.tiles["slot"], len(self.ratios))
        rounds = share_out(pairs.stages, cost, threads, GRAIN)
        scratch = np.empty((max(map(len, rounds)), 2, pairs.largest_tile + 16))
        self._rounds = [
            [(pairs.tiles[first:last], scratch[thread]) for thread, (first, last) in enumerate(ranges)]
            for ranges in rounds
        ]

    def sweep(self, damping: float = 0.0, synchronous: bool = False) -> float:
        pairs, seen = self.pairs, self.ratios.copy() if synchronous else self.ratios
        shared = pairs.sources, pairs.rows, pairs.maps, pairs.sites, damping, seen, self.ratios, self._beliefs

        def work(job: tuple[Array, Array]) -> float:
            return sweep_tiles(job[0], *shared, job[1])

        return max(max(in_parallel(work, jobs)) for jobs in self._rounds)

    def kick(self, size: float, rng: np.random.Generator) -> None:
        factors = rng.random(len(self.ratios), np.float32)
        factors *= 2 * size
        factors += 1 - size
        self.ratios *= factors
        self.ratios *= (1 + size / 2) ** rng.choice([-1, 1])

    def messages(self) -> Categorical:
        layout = self.graph.layout
        log_weights = np.zeros((len(self.ratios), 2))
        np.log(self.ratios[self.pairs.slot_of], out=log_weights[:, 1])
        if (forbidden := layout.sites.reshape(-1, 2) == -np.inf).any():  # saturation stood in for these zeros
            log_weights[forbidden[layout.wiring.variables]] = -np.inf
        return Categorical(log_weights.ravel(), layout.messages)

    def beliefs(self) -> Categorical:
        fields = log(self.pairs.by_variable(self._beliefs))
        return Categorical(np.minimum(0, np.stack([-fields, fields], axis=1)).ravel(), self.graph.states)

    def result(self, **report: Any) -> BeliefResult:
        return BeliefResult(graph=self.graph, beliefs=self.beliefs(), sweeper=self, **report)
