"""Parallel tempering: replicas at many temperatures, which trade places so that each can melt and freeze again.

A replica on rung r has the weight Π_i φ_i Π_a ψ_a^{t_r}, with t = 1 on the last rung. A broken constraint
has a finite cost, and only configurations that break none count as samples.
"""

from collections.abc import Iterator
from math import ceil

import numpy as np

from factorgraph.arrays import Array, aligned
from factorgraph.errors import SolverError
from factorgraph.graph import FactorGraph
from factorgraph.kernels.lanes import WIDTH
from factorgraph.kernels.local import Weights
from factorgraph.kernels.random import new_key
from factorgraph.layout import Layout
from factorgraph.limits import require_memory
from factorgraph.pairs import suits_pairs
from factorgraph.solvers.chains import STRONG_SPAN
from factorgraph.solvers.tempering_kernels import Couplings, Replicas, temper
from factorgraph.threads import in_threads

RUNG = 1.1
"""The most that neighbouring rungs differ, in standard deviations of the log-weight."""

PILOT = 32
"""The lowest rung forgets its configuration within this many sweeps."""

SWEEPS_PER_RUNG = 128
"""No run is started whose budget is shorter than this."""

STRONGEST_SITE = 12.0
"""A site with a wider gap between its log-weights pins its variable on every rung, so that nothing melts."""

UPDATES_PER_CALL = 50_000_000


def _softened(layout: Layout) -> Weights:
    """Log-weights in which a broken constraint costs enough to be rare on the last rung."""
    cost = 4 + np.log(layout.n) + layout.site_span + layout.span * (1 + layout.degrees.mean())
    tables = [
        np.maximum(block.bank.log_weights - block.bank.largest.clip(-1e300)[:, np.newaxis], -cost)
        for block in layout.blocks
    ]
    return Weights(np.concatenate([np.empty(0), *(table.ravel() for table in tables)]), layout.relative_sites)


def _couplings(layout: Layout, weights: Weights) -> Couplings:
    if not suits_pairs(layout):
        return Couplings(np.empty(0, np.uint32), np.empty(0), np.empty(0))
    slots = layout.wiring.slots
    ports = layout.wiring.ports[slots["port"]]
    tables = weights.factors.reshape(-1, 2, 2)[ports["first_weight"] // 4 + slots["row"]]
    ratios = np.where(
        ports["axis"][:, np.newaxis], tables[:, :, 1] - tables[:, :, 0], tables[:, 1] - tables[:, 0]
    )
    others = layout.wiring.variables[ports["first_half_edge"] + 2 * slots["factor"] + 1 - ports["axis"]]
    offsets = np.bincount(np.repeat(np.arange(layout.n), layout.degrees), ratios[:, 0], layout.n)
    return Couplings(others.astype(np.uint32), ratios[:, 1] - ratios[:, 0], offsets.astype(float))


class Tempering:
    """Two independent ladders on one graph. Each may make `max_sweeps` sweeps, and `max_updates` updates."""

    def __init__(
        self, graph: FactorGraph, max_sweeps: int, max_updates: float, threads: int, rng: np.random.Generator
    ) -> None:
        self.graph, self.layout, self.threads, self.rng = graph, graph.layout, threads, rng
        self.max_sweeps, self.max_updates = max_sweeps, max_updates
        self.weights = _softened(self.layout)
        self.pairs = _couplings(self.layout, self.weights)
        self.ladders: list[Replicas] = []
        self.sweeps = self.round_trips = self.stride = 0

    def _budget(self, rungs: int) -> int:
        """In sweeps. An update of a general variable counts by the work that it takes."""
        effort = (
            1
            if len(self.pairs.offsets)
            else (1 + self.layout.degrees) @ self.layout.states.sizes / self.graph.n / 2
        )
        return int(min(self.max_sweeps, self.max_updates / (rungs * self.graph.n * effort)))

    def _start(self, ladder: Array) -> None:
        """All replicas of a ladder start alike, so that their log-weights need only be followed, not computed."""
        graph, rungs = self.graph, len(ladder)
        require_memory(16.0 * rungs * graph.n, f"{2 * rungs} replicas of {graph.n:,} variables")
        self.ladders, self.sweeps, self.key = [], 0, new_key(self.rng)
        for _ in range(2):
            states = aligned(rungs * graph.n).reshape(-1, graph.n * WIDTH)
            states[:] = np.repeat(
                graph.states.argmax(self.layout.sites + self.rng.gumbel(size=graph.states.total)), WIDTH
            )
            counters = np.arange(rungs), np.zeros(rungs, np.int64), np.zeros(rungs, np.int64)
            self.ladders.append(Replicas(states, np.zeros(rungs), ladder.copy(), ladder, *counters))

    def advance(self, sweeps: int, trading: bool = True) -> None:
        fixed, size = (self.layout.wiring, self.weights, self.pairs), self.ladders[0].states.size

        def work(each: int) -> None:
            scratch = np.empty(2 * WIDTH * int(self.graph.cardinalities.max()))
            temper(
                *fixed, self.ladders[each], self.key ^ (each + 1) << 40, self.sweeps, step, trading, scratch
            )

        for done in range(0, sweeps, per_call := max(1, UPDATES_PER_CALL // size)):
            step = min(per_call, sweeps - done)
            in_threads(work, range(2), self.threads if step * size > 100_000 else 1)
            self.sweeps += step

    def _fitted_ladder(self) -> Array:
        """From a pilot run: it starts where a replica forgets quickly, and its rungs are equally hard to cross."""
        self._start(powers := np.linspace(0, 1, WIDTH))
        self.advance(2 * PILOT, trading=False)
        before, records = [ladder.states.reshape(-1, WIDTH).copy() for ladder in self.ladders], []
        for _ in range(PILOT):
            self.advance(1, trading=False)
            records.append([ladder.log_weights.copy() for ladder in self.ladders])
        same = np.array(
            [
                [(ladder.states.reshape(-1, WIDTH) == old).mean(axis=0) for old in before]
                for ladder in self.ladders
            ]
        )
        memory = np.abs(same[0, 0] + same[1, 1] - same[0, 1] - same[1, 0]) / 2
        lowest = (
            0.9
            * powers[np.append(memory > 0.05, True).argmax() - 1]
            * (memory[0] <= 0.05)
            * (self.graph.n > 200)
        )
        spread = np.convolve(
            np.pad(np.var(records, axis=0).mean(axis=0) ** 0.5, 2, "edge"), np.full(5, 0.2), "valid"
        )
        fine = np.linspace(lowest, 1, 1000)
        length = np.cumsum(np.interp(fine, powers, spread + 0.3 * spread.mean() + 1e-9)) * (1 - lowest) / 1000
        rungs = WIDTH * ceil(length[-1] / 1.3 / (RUNG * WIDTH))
        return np.asarray(np.interp(np.linspace(length[0], length[-1], rungs), length, fine))

    def equilibrate(self) -> str | None:
        """Burn in, until each ladder has made a round trip per replica in the later half of its run.

        The answer is None, or why that can't be reached.
        """
        if self.layout.site_span > STRONGEST_SITE and self.layout.span > STRONG_SPAN:
            return (
                "parallel tempering weakens only the factors between variables, and here the fields are too "
                "strong for a replica to melt. Use Exact"
            )
        rungs = WIDTH
        if self._budget(rungs) >= SWEEPS_PER_RUNG * rungs:
            rungs = len(ladder := self._fitted_ladder())
            self.sweeps = 0
            if self._budget(rungs) >= SWEEPS_PER_RUNG * rungs and self._makes_round_trips(ladder):
                return None
        progress = (
            f"its {2 * rungs} replicas made {self.round_trips} round trips in the later half of "
            f"{self.sweeps:,} sweeps, and each needs one"
            if self.sweeps
            else f"max_updates allows {self._budget(rungs):,} sweeps, too few for {rungs} temperatures"
        )
        return (
            f"parallel tempering can't equilibrate {self.graph.n:,} variables: {progress}. "
            "Use a smaller graph, or raise max_updates and max_burn_in"
        )

    def _makes_round_trips(self, ladder: Array) -> bool:
        """It gives up as soon as the trips are too slow to get there within the budget."""
        self._start(ladder)
        rungs, budget, fewest = len(ladder), self._budget(len(ladder)), 0
        marks = {0: np.zeros((2, rungs), np.int64)}
        while self.sweeps < budget and (fewest + 3) * budget >= rungs * self.sweeps:
            self.advance(min(max(4 * rungs, self.sweeps // 5), budget - self.sweeps))
            marks[self.sweeps] = np.array([each.trips for each in self.ladders])
            half = min(sweeps for sweeps in marks if 2 * sweeps >= self.sweeps)
            trips = (marks[self.sweeps] - marks[half]).sum(axis=1)
            self.round_trips, fewest = int(trips.sum()), int(trips.min())
            if fewest >= rungs and (marks[self.sweeps] > 0).mean() >= 0.9:
                self.stride = ceil(4 * (self.sweeps - half) / fewest)
                return True
        return False

    def samples(self, stride: int) -> Iterator[list[Array]]:
        """For ever: the states on the last rung of both ladders, every `stride` sweeps, if they break no constraint."""
        misses = 0
        while misses < 1000:
            self.advance(stride)
            places = [divmod(ladder.holders[-1], WIDTH) for ladder in self.ladders]
            pair = [
                ladder.states[block, lane::WIDTH].astype(np.int32)
                for ladder, (block, lane) in zip(self.ladders, places, strict=True)
            ]
            blocks = self.layout.blocks * self.layout.has_constraints
            misses = (
                misses + 1
                if any(block.log_weight(states) == -np.inf for block in blocks for states in pair)
                else 0
            )
            if not misses:
                yield pair
        raise SolverError(
            "parallel tempering found no configuration that the constraints allow. There may still be one"
        )
