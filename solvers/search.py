"""Decimation as a search for a configuration that breaks no constraint."""

import attrs
import numpy as np

from factorgraph.ansatz.decoding import fix_all
from factorgraph.arrays import Array
from factorgraph.errors import UnsupportedError
from factorgraph.frozen import number
from factorgraph.graph import FactorGraph
from factorgraph.kernels.random import new_key
from factorgraph.results import GraphResult
from factorgraph.rings import fastest_ring
from factorgraph.solver import Solver, seeded
from factorgraph.solvers.belief_propagation import BeliefPropagation


class SearchResult(GraphResult, by_value=False):
    """A verified `solution`, or None after all `attempts`. That never means that there is none."""

    solution: Array | None
    attempts: int
    shown = ("found", "attempts")

    @property
    def found(self) -> bool:
        return self.solution is not None


class DecimationSearch(Solver):
    """Fixes the variables that belief propagation is surest of, each to its likeliest value.

    After each one, changes above `tolerance` spread outwards from it, for at most `max_updates` updates. At a dead
    end it starts again, up to `restarts` times, and every third attempt samples as `DecimationSampler` does.
    """

    tolerance: float = attrs.field(default=0.02, validator=number(0, 1, strict=True))
    max_updates: int = attrs.field(default=2000, validator=number(0, whole=True))
    restarts: int = attrs.field(default=10, validator=number(0, whole=True))

    def solve(self, graph: FactorGraph) -> SearchResult:
        """It raises `ContradictionError` only where the constraints refute themselves before anything is fixed."""
        self._require_graph(graph)
        if graph.blocks and not any(bank.has_zeros for bank in graph.banks.values()):
            raise UnsupportedError(
                "this graph has no constraint, so any configuration would do: for the likeliest one use Exact, or "
                "BeliefPropagation with max_product"
            )
        seed, rng = seeded(self.seed)
        layout, solution = graph.layout, None
        for attempt in range(self.restarts + 1):
            guide = BeliefPropagation(seed=new_key(rng), tolerance=1e-3, max_sweeps=200, damping=0.3).run(
                graph
            )
            beliefs, ring = guide.beliefs, fastest_ring(layout, guide.messages)
            certainty = (
                None if attempt % 3 == 2 else beliefs.rows.reduce(np.maximum, beliefs.flat_probabilities)
            )
            settings = new_key(rng), self.tolerance * rng.uniform(0.5, 1), self.max_updates, certainty
            run = fix_all(ring, layout, guide.messages, rng.permutation(graph.n), *settings)
            if run is not None and graph.log_weight(values := graph.domain.to_values(run.states)) > -np.inf:
                solution = values
                break
        failure = (
            f"{attempt + 1} attempts found no solution. There may still be one: raise restarts, or use Exact"
        )
        return SearchResult(
            solver=self,
            seed=seed,
            graph=graph,
            solution=solution,
            attempts=attempt + 1,
            trouble=failure if solution is None else None,
        ).warn()
