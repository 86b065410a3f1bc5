"""Populations: samples from the law of the messages."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from itertools import takewhile
from typing import Any, Self

import numpy as np

from factorgraph.arrays import Array, log_sum_exp
from factorgraph.cavity.disorder import Sample
from factorgraph.cavity.marginal_law import MarginalLaw
from factorgraph.cavity.method import Means, Tower
from factorgraph.cavity.plan import Packing, ring_for
from factorgraph.cavity.population_kernels import Scratch, renew, sample_variables
from factorgraph.errors import SolverError
from factorgraph.kernels.lanes import WIDTH
from factorgraph.kernels.random import new_key
from factorgraph.limits import require_memory
from factorgraph.rings import to_ring
from factorgraph.threads import in_parallel

GRAIN = 100_000
"""The numbers to write that pay for waking a thread."""

SWEEPS_PER_SAMPLE = 64
"""Continuous disorder is sampled afresh this often."""

_NOTHING: Array = np.empty(0)


class Population(ABC):
    """What `PopulationDynamics` iterates."""

    size: int
    bias = 1e-14
    """The relative error that no number of members removes."""

    @abstractmethod
    def renew(self, share: float) -> None:
        """Replace this share of the members."""

    @abstractmethod
    def measure(self) -> Means:
        """Averages over a fresh sample. Those that are monitored for equilibrium are "bethe", "q" and "marginal"."""

    @abstractmethod
    def centre(self) -> Array:
        """A few means over the members, of order one, in which an oscillation would show."""

    def spread(self) -> float:
        """How far a member lies from the centre."""
        return 1.0

    def trouble(self) -> str | None:
        """Why its averages can't be trusted, however long it runs."""
        return None

    def safe_share(self) -> float:
        """The most that may be renewed at a time, as far as can be foreseen, without an oscillation."""
        return 1.0

    @abstractmethod
    def marginal_law(self) -> MarginalLaw: ...

    @abstractmethod
    def arrays(self) -> dict[str, Any]:
        """All that it holds."""

    @abstractmethod
    def restore(self, arrays: Mapping[str, Any]) -> None:
        """Become the population of the same build that gave these `arrays`."""


class Members:
    """A tower's messages (families, columns · q, size) in a `ring`, and the compiled update that they share."""

    def __init__(self, tower: Tower, size: int, rng: np.random.Generator, threads: int) -> None:
        self.tower, self.rng, self.ensemble = tower, rng, tower.problem.ensemble
        self.q, self.ring = self.ensemble.q, ring_for(self.ensemble, tower.observed)
        self.size = WIDTH * (max(8, -(-size // WIDTH)) | 1)  # odd, so that rows spread over the cache
        self.length = WIDTH * min(32, max(1, self.size // (128 * WIDTH)))
        shape = len(self.ensemble.families), tower.columns(tower.layers).stop * self.q, self.size
        require_memory(40.0 * np.prod(shape, dtype=float), f"a population of {size:,}")
        self.array, self._spare = np.empty(shape), np.empty(shape)
        self.first = sum(self.q**layer for layer, _ in enumerate(takewhile(bool, tower.points)))
        self.sweeps, self.references = 0.0, np.zeros(shape[0])
        self._pack()
        self._scratch = [self.packing.scratch() for _ in range(threads)]

    def _pack(self) -> None:
        if not self.ensemble.exact:
            self.ensemble = self.tower.problem.tabulate(Sample(self.rng))
        self.packing, self._packed_at = Packing(self.tower, self.ensemble, self.ring), self.sweeps

    def rows(self, layer: int) -> slice:
        columns = self.tower.columns(layer)
        return slice(columns.start * self.q, columns.stop * self.q)

    def begin(self, cavities: Array) -> None:
        """Fill the population with the messages that factors send when they hear these, given as log-weights."""
        self.array = to_ring(self.ring, cavities)
        only_own = np.zeros_like(self.packing.plan.degrees)
        only_own[range(len(cavities)), range(len(cavities)), :2] = 1
        self.renew(1.0, plan=self.packing.plan._replace(degrees=only_own))
        self.pin()

    def pin(self, arrays: list[Array] | None = None, after: int = 0) -> None:
        """Write the layers that are points, from column `after` on."""
        for layer, point in enumerate(self.tower.points):
            if point is not None and self.tower.columns(layer).start >= after:
                message = to_ring(
                    self.ring, point.incoming - log_sum_exp(point.incoming)[:, np.newaxis] + np.log(self.q)
                )
                for array in arrays or (self.array, self._spare):
                    array[:, self.rows(layer)] = np.tile(message, self.q**layer)[..., np.newaxis]

    def renew(self, share: float, plan: Any = None) -> None:
        self.sweeps += share
        if self.sweeps >= self._packed_at + SWEEPS_PER_SAMPLE and not self.ensemble.exact:
            self._pack()
        if self.first * self.q == self.array.shape[1]:
            return
        runs = np.arange(-(-self.size // self.length))
        if share < 1:
            runs = np.roll(runs, self.rng.integers(len(runs)))[: max(1, round(share * len(runs)))]
        for family in range(len(self.array)):
            self._write(plan or self.packing.plan, family, runs)
        self.pin([self._spare], after=self.first)
        if share < 1:
            ranges = self.length * np.flatnonzero(np.diff(np.bincount(runs), prepend=0, append=0)).reshape(
                -1, 2
            )
            parts = max(1, min(len(self._scratch), int(share * self.array.size) // (4 * GRAIN)))

            def keep(part: int) -> None:
                for start, stop in ranges:
                    moving = np.s_[:, self.first * self.q + part :: parts, start:stop]
                    self.array[moving] = self._spare[moving]

            in_parallel(keep, range(parts))
        else:
            self.array, self._spare = self._spare, self.array

    def _write(self, plan: Any, family: int, runs: Array) -> None:
        """Accept and reject against the largest z of the last sweep, or a lower one if that would accept too few."""
        x, outputs = self.tower.parisi_x, (self._spare[family], np.empty((0, 0)), np.empty((0, 0, 0)))
        for _ in range(100):
            reweighting = np.array([x, self.references[family]]) if x else _NOTHING
            outcomes = self._in_threads(plan, family, self.first, runs, reweighting, outputs)
            if not x:
                return
            mean = max(sum(each[0] for each in outcomes) / sum(abs(each[2]) for each in outcomes), 1e-300)
            # Rounding keeps the bound from depending on how threads added up the mean.
            self.references[family] += (
                round(np.log(min(max(max(each[1] for each in outcomes), 1e-300), 8 * mean, 1e300)), 2) / x
            )
            if min(each[2] for each in outcomes) > 0 and mean < 1.5:
                return
        raise SolverError(f"the reweighting at x = {x} accepts no message")

    def _in_threads(
        self,
        plan: Any,
        family: int,
        first: int,
        runs: Array,
        reweighting: Array,
        outputs: tuple[Array, Array, Array],
    ) -> list[tuple[float, float, int]]:
        shared = self.ring, plan, family, self.packing.shapes[family], first, self.array, new_key(self.rng)
        count = max(1, min(len(self._scratch), len(runs) * self.length * self.array.shape[1] // GRAIN))
        jobs = [
            (runs[len(runs) * job // count : len(runs) * (job + 1) // count], self._scratch[job])
            for job in range(count)
        ]

        def work(job: tuple[Array, Scratch]) -> tuple[float, float, int]:
            return renew(*shared, job[0], self.length, reweighting, *outputs, job[1])

        return in_parallel(work, jobs)

    def sample_factors(self, family: int, count: int) -> tuple[Array, Array, Array]:
        """Fresh messages (columns, q, count), their logarithms of z, and the top layer's means of the terms."""
        columns, terms = self.packing.plan.columns, self.packing.plan.families[family]["terms"]
        messages, logs = np.empty((columns * self.q, count)), np.empty((columns + 1, count))
        means = np.empty((terms, self.q ** (self.tower.layers + 1), count))
        runs = np.arange(-(-count // self.length))
        self._in_threads(self.packing.plan, family, 0, runs, _NOTHING, (messages, logs, means))
        return messages.reshape(columns, self.q, count), logs, means

    def sample_variables(
        self, degrees: Array, count: int, key: int | None = None
    ) -> tuple[Array, Array, Array]:
        """Products (columns, q, count) of mean one, the logarithms of their scales, and the mean degrees drawn."""
        columns, tally = self.packing.plan.columns, np.zeros((len(degrees), WIDTH))
        products, logs = np.empty((columns * self.q, count)), np.empty((columns, count))
        fixed = self.ring, self.packing.plan, degrees, self.array, new_key(self.rng) if key is None else key
        sample_variables(*fixed, self.length, products, logs, tally.ravel(), self._scratch[0])
        return products.reshape(columns, self.q, count), logs, degrees[:, 0] + tally.sum(axis=1) / count

    def twin(self, size: int, seed: int) -> Self:
        """A copy of the first members. Twins with one seed make the same draws."""
        twin = copy(self)
        twin.size, twin.rng, twin.references = (
            min(size, self.size),
            np.random.default_rng(seed),
            self.references.copy(),
        )
        twin.length = WIDTH
        twin.array, twin._spare = (self.array[..., : twin.size].copy() for _ in range(2))
        return twin
