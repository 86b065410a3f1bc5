"""Exact inference on graphs of small width."""

from functools import cached_property

import attrs
import numpy as np

from factorgraph.arrays import Array, log
from factorgraph.frozen import number
from factorgraph.graph import FactorGraph
from factorgraph.messages import Categorical
from factorgraph.results import ThermodynamicResult
from factorgraph.solver import Sampler, seeded
from factorgraph.solvers.elimination import Elimination, Potential


class ExactResult(ThermodynamicResult, by_value=False):
    """The exact figures of a graph."""

    elimination: Elimination
    laws: list[Potential]
    log_z: float

    shown = ("width", "log_partition")

    @cached_property
    def log_partition(self) -> float:
        return self.log_z

    @property
    def width(self) -> int:
        """The most neighbours that a variable had when it was eliminated: 1 on a tree of pair factors."""
        return max(map(len, self.elimination.cliques), default=1) - 1

    @cached_property
    def map(self) -> Array:
        """The jointly likeliest configuration."""
        _, best = self.elimination.eliminate(maximise=True)
        return self.graph.domain.to_values(self.elimination.descend(best, 1, lambda states: states)[0])

    def _joint_marginals(self, term: str) -> Array:
        scopes = self.graph.groups[term].scopes.tolist()
        return np.array([self.elimination.marginal(self.laws, scope) for scope in scopes])


class Exact(Sampler):
    """Variable elimination: ln Z, all marginals, the MAP configuration, and independent exact samples.

    Time and memory grow exponentially with the graph's width. A graph whose tables would hold more than
    `max_entries` numbers in all, at about 20 bytes each, is refused before any is built.
    """

    max_entries: int = attrs.field(default=2**27, validator=number(2, whole=True))

    def solve(self, graph: FactorGraph) -> ExactResult:
        self._require_graph(graph)
        elimination = Elimination(graph, self.max_entries)
        log_z, conditionals = elimination.eliminate(maximise=False)
        laws = elimination.joint_laws(conditionals)
        marginals = np.concatenate([elimination.marginal(laws, [variable]) for variable in range(graph.n)])
        beliefs = Categorical(log(marginals), graph.states)
        return ExactResult(
            solver=self, graph=graph, beliefs=beliefs, elimination=elimination, laws=laws, log_z=log_z
        )

    def draw_states(self, graph: FactorGraph, count: int) -> Array:
        elimination, rng = Elimination(graph, self.max_entries), seeded(self.seed)[1]

        def draw(laws: Array) -> Array:
            cumulative = laws.reshape(len(laws), -1).cumsum(axis=0)
            return np.asarray((cumulative <= rng.random(count) * cumulative[-1]).sum(axis=0))

        return elimination.descend(elimination.eliminate(maximise=False)[1], count, draw)
