"""Monte Carlo on one graph, with a check that it has equilibrated."""

from itertools import islice
from typing import Any

import attrs
import numpy as np

from factorgraph.arrays import Array, log
from factorgraph.errors import SolverError
from factorgraph.estimates import Estimate, mean_of
from factorgraph.frozen import number, switch
from factorgraph.graph import FactorGraph
from factorgraph.instance import above_chance
from factorgraph.messages import Categorical
from factorgraph.results import MarginalResult, energy_of
from factorgraph.solver import Sampler, seeded
from factorgraph.solvers.chains import RECORDS, Chains
from factorgraph.solvers.tempering import Tempering
from factorgraph.threads import thread_count


class MonteCarloResult(MarginalResult, by_value=False):
    """Averages over `sweeps` sweeps, after `burn_in` sweeps, and the last `configuration`.

    Where the measure splits into states related by an exact symmetry, heat-bath gives the marginals of one
    state, and tempering those of the whole measure.
    """

    burn_in: int
    sweeps: int
    configuration: Array
    term_means: dict[str, Estimate]
    """Each term's mean log-weight, per variable."""
    mean_log_weight: Estimate
    round_trips: int | None = None
    """Of tempering, in the later half of its burn-in."""
    overlaps: Array | None = None
    """Of tempering: the overlaps between the samples of two independent ladders, whose law is P(q)."""

    shown = ("burn_in", "sweeps", "round_trips", "mean_log_weight")

    @property
    def energy(self) -> Estimate:
        """Per variable: minus the mean log-weight, over the inverse temperature."""
        return self.mean_log_weight * energy_of(1.0, self.graph.inverse_temperature)


class MonteCarlo(Sampler):
    """Heat-bath Monte Carlo on any finite graph, with parallel `tempering` if that is True or turns out needed.

    Independent `chains` burn in, for twice as long at each try, until they agree with each other and have
    forgotten their past, or `max_burn_in` sweeps are spent. Tempering burns in until its replicas have each
    made a round trip between hot and cold, for at most 32 times as many sweeps and `max_updates` updates.
    Then `solve` measures for `sweeps` sweeps, by default as long as the burn-in and at least 1024, and flags
    a run that failed its test; `sample` raises.
    """

    tempering: bool | None = attrs.field(default=None, validator=switch)
    max_updates: float = attrs.field(default=4e10, validator=number(1))
    sweeps: int | None = attrs.field(default=None, validator=number(1, whole=True))
    max_burn_in: int = attrs.field(default=2**16, validator=number(4 * RECORDS, whole=True))
    chains: int = attrs.field(default=2, validator=number(2, 256, whole=True))
    threads: int | None = attrs.field(default=None, validator=number(1, 256, whole=True), eq=False)

    def solve(self, graph: FactorGraph) -> MonteCarloResult:
        self._require_graph(graph)
        seed, rng = seeded(self.seed)
        run, trouble = self._equilibrated(graph, rng)
        burn_in = run.sweeps
        sweeps = self.sweeps or max(1024, burn_in)
        if isinstance(run, Tempering):
            sweeps = self.sweeps or max(burn_in, min(1024 * run.stride, 2**25 // graph.n))
            series, found = _measure_ladders(run, sweeps)
        else:
            series, found = run.measure(sweeps)
        means = dict(zip(graph.blocks, map(mean_of, series.T / graph.n), strict=True))
        return MonteCarloResult(
            solver=self,
            seed=seed,
            graph=graph,
            trouble=trouble,
            burn_in=burn_in,
            sweeps=sweeps,
            term_means=dict.fromkeys(graph.groups, Estimate(0, 0)) | means,
            mean_log_weight=mean_of(series.sum(axis=1) / graph.n),
            **found,
        ).warn()

    def draw_states(self, graph: FactorGraph, count: int) -> Array:
        run, trouble = self._equilibrated(graph, seeded(self.seed)[1])
        if trouble:
            raise SolverError(trouble)
        stream = (states for batch in run.samples(run.stride) for states in batch)
        return np.array(list(islice(stream, count)), np.int32)

    def _equilibrated(
        self, graph: FactorGraph, rng: np.random.Generator
    ) -> tuple["Chains | Tempering", str | None]:
        """The run to go on with, and why it is not in equilibrium."""
        chains, trouble, threads = None, None, thread_count(self.threads)
        if not self.tempering:
            chains = Chains(graph, self.chains, threads, rng)
            if not (trouble := chains.equilibrate(self.max_burn_in)):
                return chains, None
        if self.tempering is not False:
            ladders = Tempering(graph, 32 * self.max_burn_in, self.max_updates, threads, rng)
            if not (second := ladders.equilibrate()) or (chains is None and ladders.sweeps):
                return ladders, second
            trouble = f"{trouble}. Besides, {second}" if trouble else second
        if chains is None or not chains.is_allowed:
            raise SolverError(trouble)
        return chains, trouble


def _measure_ladders(run: Tempering, sweeps: int) -> tuple[Array, dict[str, Any]]:
    """Each term's log-weight (records, terms), and the other fields of a result."""
    graph, records = run.graph, min(sweeps, 2048)
    counts, series, overlaps, q = np.zeros(graph.states.total), [], [], int(graph.cardinalities.max())
    for pair in islice(run.samples(sweeps // records), records):
        series.append([sum(map(block.log_weight, pair)) / 2 for block in graph.blocks.values()])
        overlaps.append(above_chance((pair[0] == pair[1]).mean(), q))
        for states in pair:
            counts[graph.states.starts[:-1] + states] += 1
    return np.array(series), {
        "beliefs": Categorical(log(counts), graph.states),
        "configuration": graph.domain.to_values(pair[0]),
        "round_trips": run.round_trips,
        "overlaps": np.array(overlaps),
    }
