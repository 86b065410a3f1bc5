"""Replica-symmetric sweeps on the tiles of `factorgraph.tiles`: the update of `kernels.local`, in lanes."""

from typing import Any, NamedTuple

import numpy as np

from factorgraph.ansatz.base import CategoricalSweeper
from factorgraph.ansatz.bethe import BeliefResult
from factorgraph.ansatz.cavities import CavitySweeper, kick_factors
from factorgraph.arrays import Array, Segments, aligned, log
from factorgraph.graph import FactorGraph
from factorgraph.kernels.jit import inline, kernel, known_or, prefetch, window
from factorgraph.kernels.lanes import (
    WIDTH,
    any_lane,
    as_floats,
    as_lanes,
    from_bits,
    lanes_at,
    where,
)
from factorgraph.kernels.local import HUB
from factorgraph.kernels.rules import TABLE, binary_message, pair_message, table_message
from factorgraph.kernels.semiring import Linear, normalise, relative_change
from factorgraph.messages import Categorical
from factorgraph.threads import in_parallel, share_out
from factorgraph.tiles import LOOKAHEAD, TileLayout, Tiles

GRAIN = 15_000
"""The number of messages that pays for waking a thread."""


class Scratch(NamedTuple):
    """One thread's working space, in lanes."""

    cavities: Array  # (k, q)
    weights: Array  # (entries,)
    work: Array  # (entries,)
    incoming: Array  # (steps, q)
    products: Array  # (steps + 1, q)
    running: Array  # (q,)
    turned: Array  # (WIDTH, q) floats
    changes: Array  # (1,) the largest change so far


@inline
def _fetch_lanes(array: Array, start: int) -> None:
    """Ask for WIDTH elements. Amid so many scattered reads, the processor does not foresee even a plain run."""
    for line in range(0, WIDTH, 8):
        prefetch(array, start + line)


@inline
def _factor_message(
    ring: Linear, size: Any, tiles: Tiles, number: int, seen: Array, scratch: Scratch, sent: Any
) -> None:
    step, q = tiles.steps[np.uint64(number)], known_or(size, len(sent))
    for axis in range(1, step.arity):
        sources = window(tiles.sources, step.source + (axis - 1) * WIDTH, WIDTH + LOOKAHEAD)
        _fetch_lanes(sources, 4 * LOOKAHEAD)
        cavity = window(scratch.cavities, axis * q * WIDTH, q * WIDTH)
        for lane in range(WIDTH):
            ahead, message = (
                q * np.int64(sources[lane + LOOKAHEAD]),
                window(seen, q * np.int64(sources[lane]), q),
            )
            prefetch(seen, ahead)
            if 8 % q:
                prefetch(seen, ahead + q - 1)
            for state in range(q):
                cavity[np.uint64(state * WIDTH + lane)] = message[state]
    weights = as_lanes(window(tiles.weights, step.weights, step.entries * WIDTH))
    if step.packed:
        packed, weights = (
            window(tiles.weights, step.weights, 2 * step.entries),
            window(as_lanes(scratch.weights), 0, step.entries),
        )
        for entry in range(step.entries):
            weights[entry] = where(from_bits(np.uint32(packed[2 * entry + 1])), 1.0, packed[2 * entry])
    cavities, work = window(as_lanes(scratch.cavities), 0, step.arity * q), as_lanes(scratch.work)
    if step.arity == 2:
        pair_message(ring, size, step.rule, 0, weights, window(cavities, q, q), sent)
    elif step.rule != TABLE and q == 2:
        sent[0], sent[1] = binary_message(ring, 0, step.rule, 0, weights, cavities)
    else:
        table_message(ring, window(tiles.shape, 0, step.arity), 0, weights, cavities, work)
        for state in range(q):
            sent[state] = work[state]


@inline
def _store(ring: Linear, size: Any, new: Any, damping: float, stored: Array, scratch: Scratch) -> None:
    """Messages are stored whole, one after the other, so that fetching one reads few lines of memory."""
    q, floats, turned, changes = (
        known_or(size, len(new)),
        as_floats(new),
        scratch.turned,
        as_lanes(scratch.changes),
    )
    for lane in range(WIDTH):
        for state in range(q):
            turned[np.uint64(lane * q + state)] = floats[np.uint64(state * WIDTH + lane)]
    for part in range(q):
        fresh, old = as_lanes(turned)[part], lanes_at(stored, part * WIDTH)[0]
        changes[0] = max(changes[0], relative_change(ring, fresh, old))
        if damping:
            fresh = where(fresh * old == 0, fresh, fresh + damping * (old - fresh))
        lanes_at(stored, part * WIDTH)[0] = fresh


@kernel
def sweep_tiles(
    ring: Linear,
    size: Any,
    tiles: Tiles,
    first: int,
    last: int,
    damping: float,
    seen: Array,
    messages: Array,
    beliefs: Array,
    scratch: Scratch,
) -> bool:
    """Update tiles `first` to `last`. It skips any that would leave the ring's range, and then returns False."""
    q, fine = known_or(size, tiles.sites.shape[1]), True
    incoming, products = as_lanes(scratch.incoming), as_lanes(scratch.products)
    running = window(as_lanes(scratch.running), 0, q)
    for tile in range(first, last):
        start, steps = tiles.first_step[tile], tiles.first_step[tile + 1] - tiles.first_step[tile]
        for state in range(q):
            _fetch_lanes(beliefs, (tile * q + state) * WIDTH)
            site = lanes_at(tiles.sites[tile, state], 0)[0]
            products[state], running[state] = site, where(site == 0, 1.0, site)
        for step in range(steps):
            message, before = window(incoming, step * q, q), window(products, step * q, 2 * q)
            _factor_message(ring, size, tiles, start + step, seen, scratch, message)
            if steps > HUB:
                normalise(ring, size, message, False)
            for state in range(q):
                _fetch_lanes(messages, ((start + step) * q + state) * WIDTH)
                before[np.uint64(q + state)] = before[state] * message[state]
                running[state] *= where(message[state] == 0, 1.0, message[state])
        belief = window(products, steps * q, q)
        broken = normalise(ring, size, belief, True) == 0
        for state in range(q):
            broken, running[state] = broken + (running[state] < ring.floor), 1.0
        if any_lane(broken):
            fine = False
            continue
        _store(ring, size, belief, 0.0, window(beliefs, tile * q * WIDTH, q * WIDTH), scratch)
        for step in range(steps - 1, -1, -1):
            message, cavity = window(incoming, step * q, q), window(products, step * q, q)
            for state in range(q):
                cavity[state], running[state] = (
                    cavity[state] * running[state],
                    running[state] * message[state],
                )
            normalise(ring, size, cavity, True)
            _store(
                ring, size, cavity, damping, window(messages, (start + step) * q * WIDTH, q * WIDTH), scratch
            )
    return fine


class TileSweeper(CategoricalSweeper):
    """If a weight leaves the range of the linear ring, or a contradiction shows, a `CavitySweeper` takes over."""

    def __init__(
        self, graph: FactorGraph, tiled: TileLayout, ring: Linear, messages: Categorical | None, threads: int
    ) -> None:
        self.graph, self.tiled, self.ring, self.threads = graph, tiled, ring, threads
        tiles, self.q, self._from_scratch = tiled.tiles, tiled.tiles.sites.shape[1], messages is None
        self._messages, self._beliefs = aligned((tiled.size + 1) * self.q), aligned(tiles.sites.size)
        self._messages[:] = self._beliefs[:] = 1 / self.q
        if messages is not None:
            self._messages.reshape(-1, self.q)[tiled.places] = messages.probabilities
        self._rounds = share_out(tiled.stages, WIDTH * tiles.first_step, threads, GRAIN)
        q, entries, steps = self.q, max(self.q, tiles.steps["entries"].max()), np.diff(tiles.first_step).max()
        sizes = WIDTH * np.array(
            [len(tiles.shape) * q, entries, entries, steps * q, (steps + 1) * q, q, q, 1]
        )
        self._scratch = [
            Scratch(*np.split(aligned(sizes.sum()), np.cumsum(sizes))[:-1])
            for _ in range(max(map(len, self._rounds)))
        ]
        self._successor: CavitySweeper | None = None

    def sweep(self, damping: float = 0.0, synchronous: bool = False) -> float:
        if self._successor:
            return self._successor.sweep(damping, synchronous)
        seen, size = (
            self._messages.copy() if synchronous else self._messages,
            (0,) * self.q if self.q <= 8 else 0,
        )

        def work(job: tuple[tuple[int, int], Scratch]) -> bool:
            moving = seen, self._messages, self._beliefs, job[1]
            return sweep_tiles(self.ring, size, self.tiled.tiles, job[0][0], job[0][1], damping, *moving)

        for scratch in self._scratch:
            scratch.changes[:] = 0
        outcomes = [
            in_parallel(work, list(zip(ranges, self._scratch, strict=False))) for ranges in self._rounds
        ]
        if all(map(all, outcomes)):
            return float(max(scratch.changes.max() for scratch in self._scratch))
        self._messages = seen
        self._successor = CavitySweeper(self.graph, self.messages(), self.threads, maximise=False)
        self._successor.from_scratch = self._from_scratch
        return self.sweep(damping, synchronous)

    def kick(self, size: float, rng: np.random.Generator) -> None:
        if self._successor:
            self._successor.kick(size, rng)
        else:
            self._messages *= kick_factors(size, Segments.even(self.tiled.size + 1, self.q), rng)

    def messages(self) -> Categorical:
        if self._successor:
            return self._successor.messages()
        weights = self._messages.reshape(-1, self.q).take(self.tiled.places, axis=0)
        return Categorical(log(weights).ravel(), self.graph.layout.messages)

    def beliefs(self) -> Categorical:
        if self._successor:
            return self._successor.beliefs()
        weights = self._beliefs.reshape(-1, self.q).take(self.tiled.lanes, axis=0)
        return Categorical(log(weights).ravel(), self.graph.states)

    def result(self, **report: Any) -> BeliefResult:
        return BeliefResult(graph=self.graph, beliefs=self.beliefs(), sweeper=self, **report)
