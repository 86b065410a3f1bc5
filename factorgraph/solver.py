"""The bases of solvers: frozen settings with a `solve` method."""

from abc import ABC, abstractmethod
from typing import Any

import attrs
import numpy as np

from factorgraph.arrays import Array
from factorgraph.errors import InputError, UnsupportedError
from factorgraph.frozen import Frozen, check_number, number
from factorgraph.graph import FactorGraph
from factorgraph.limits import require_memory
from factorgraph.results import Result


def seeded(seed: int | None) -> tuple[int, np.random.Generator]:
    """A generator, and the seed that makes it again: the given one, or a fresh one for None."""
    if seed is None:
        seed = int(np.random.default_rng().integers(2**63))
    check_number("seed", seed, 0, whole=True)
    return seed, np.random.default_rng(seed)


class Solver(Frozen, ABC):
    """An algorithm with its settings. With a `seed`, every run gives the same result."""

    seed: int | None = attrs.field(default=None, validator=number(0, whole=True))

    @abstractmethod
    def solve(self, subject: Any, /) -> Result:
        """Run on a graph or on a model. It never changes either."""

    def _require_graph(self, graph: Any) -> None:
        if not isinstance(graph, FactorGraph):
            advice = (
                "pass its .graph"
                if hasattr(graph, "graph")
                else "draw one with draw_instance(model, n).graph"
            )
            raise InputError(
                f"{type(self).__name__} works on a FactorGraph, not on {type(graph).__name__}: {advice}"
            )


class Sampler(Solver):
    """A solver that can draw configurations from a graph's measure."""

    def sample(self, graph: FactorGraph, size: int | None = None) -> Array:
        """One configuration (n,) of values, or `size` of them (size, n)."""
        self._require_graph(graph)
        count = 1 if size is None else size
        check_number("size", count, 1, whole=True)
        require_memory(12.0 * count * graph.n, f"{count:,} samples of {graph.n:,} variables")
        values = graph.domain.to_values(self.draw_states(graph, count))
        return values[0] if size is None else values

    @abstractmethod
    def draw_states(self, graph: FactorGraph, count: int) -> Array:
        """`count` configurations (count, n), as states."""


class Gauge(Sampler):
    """Stands for a uniform draw from a linear code by the codeword whose spins are all `value`.

    That is exact for every overlap and free entropy if the channels treat the two values alike.
    """

    value: float = 1

    def solve(self, graph: FactorGraph) -> Result:
        raise UnsupportedError("a Gauge only samples: solve the graph with BeliefPropagation or Exact")

    def draw_states(self, graph: FactorGraph, count: int) -> Array:
        if graph.log_weight(word := np.full(graph.n, self.value)) == -np.inf:
            raise InputError(f"the configuration in which every variable is {self.value} breaks a constraint")
        return np.tile(graph.to_states(word), (count, 1))
