"""Sampling by decimation guided by belief propagation."""

from collections.abc import Iterator

import attrs
import numpy as np

from factorgraph.ansatz.bethe import BeliefResult
from factorgraph.ansatz.decoding import STALLS, UPDATES, Decimation, fix_all
from factorgraph.arrays import Array
from factorgraph.errors import SolverError
from factorgraph.frozen import number
from factorgraph.graph import FactorGraph
from factorgraph.kernels.random import new_key
from factorgraph.results import GraphResult
from factorgraph.rings import fastest_ring
from factorgraph.solver import Sampler, seeded
from factorgraph.solvers.belief_propagation import BeliefPropagation


class DecimationResult(GraphResult, by_value=False):
    """One `configuration`, the variable `updates` that it took, and the number of `stalls`.

    A stall is a variable fixed before the messages had settled from the one before.
    """

    states: Array
    updates: int
    stalls: int

    shown = ("updates", "stalls")

    @property
    def configuration(self) -> Array:
        return self.graph.domain.to_values(self.states)


class DecimationSampler(Sampler):
    """Fixes the variables in a random order, each from its BP marginal (appendix A.2 of the planted paper).

    After each one, changes above `tolerance` spread outwards from it, for at most `max_updates` updates.
    A run that meets a contradiction starts again, up to `restarts` times. It is exact on trees, and
    elsewhere as good as BP's marginals: not valid in a glassy phase.
    """

    tolerance: float = attrs.field(default=1e-4, validator=number(0, 1, strict=True))
    max_updates: int = attrs.field(default=100_000, validator=number(0, whole=True))
    restarts: int = attrs.field(default=10, validator=number(0, whole=True))

    def solve(self, graph: FactorGraph) -> DecimationResult:
        """One sample, with an account of the work that it took."""
        self._require_graph(graph)
        return next(self._results(graph)).warn()

    def draw_states(self, graph: FactorGraph, count: int) -> Array:
        states, doubtful = np.empty((count, graph.n), np.int32), None
        for row, result in zip(states, self._results(graph), strict=False):
            row[:] = result.states
            doubtful = doubtful if result.converged else result
        if doubtful:
            doubtful.warn()
        return states

    def _results(self, graph: FactorGraph) -> Iterator[DecimationResult]:
        seed, rng = seeded(self.seed)
        guide = None
        while True:
            if guide is None or not graph.layout.is_forest:  # each sample picks its own pure state
                guide = BeliefPropagation(seed=new_key(rng), tolerance=min(1e-6, self.tolerance)).run(graph)
            run = self._decimate(guide, rng)
            updates, stalls = run.counters[[UPDATES, STALLS]].tolist()
            trouble = None
            if not guide.converged:
                trouble = "belief propagation does not converge on this graph, so the sample is biased: use MonteCarlo"
            elif stalls:
                trouble = (
                    f"{stalls} variables were fixed before the messages had settled, so the sample is biased: "
                    "raise max_updates, or use MonteCarlo"
                )
            yield DecimationResult(
                solver=self,
                seed=seed,
                graph=graph,
                trouble=trouble,
                states=run.states,
                updates=updates,
                stalls=stalls,
            )

    def _decimate(self, guide: BeliefResult, rng: np.random.Generator) -> Decimation:
        layout, messages = guide.graph.layout, guide.messages
        ring = fastest_ring(layout, messages)
        for _ in range(self.restarts + 1):
            if layout.is_forest:
                run = fix_all(ring, layout, messages, layout.outward_order, new_key(rng))
            else:
                order = rng.permutation(layout.n)
                run = fix_all(ring, layout, messages, order, new_key(rng), self.tolerance, self.max_updates)
            if run is not None:
                return run
        raise SolverError(
            f"decimation met a contradiction in each of {self.restarts + 1} runs. The constraints may still "
            "have solutions: raise restarts, or use Exact on a small graph"
        )
