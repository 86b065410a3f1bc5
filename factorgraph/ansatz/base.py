"""What a solver may ask of an ansatz."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from factorgraph.arrays import Array, Ragged
from factorgraph.cavity.method import Method, Solution
from factorgraph.cavity.problem import Problem
from factorgraph.errors import InputError, UnsupportedError
from factorgraph.frozen import Frozen
from factorgraph.graph import FactorGraph
from factorgraph.messages import Categorical, Message
from factorgraph.results import GraphResult, Result


class Sweeper(ABC):
    """The messages of one run on one graph, in whatever form updates them fastest."""

    exact = False
    """Whether one sweep reaches the only fixed point, from any start."""

    @abstractmethod
    def sweep(self, damping: float = 0.0, synchronous: bool = False) -> float:
        """Update every message once, and return the largest change before damping.

        Updates see the newest messages, unless the sweep is `synchronous`.
        """

    def kick(self, size: float, rng: np.random.Generator) -> None:  # noqa: B027  (not every form needs it)
        """Disturb the messages, so that they leave a fixed point that only symmetry holds them in."""

    @abstractmethod
    def messages(self) -> Message:
        """A copy of the messages."""

    @abstractmethod
    def marginals(self) -> Array | Ragged:
        """A copy of the variables' marginals."""

    @abstractmethod
    def result(self, **report: Any) -> "SweptResult":
        """The measurements, in a result that also carries the solver's `report`. The run ends here."""


class CategoricalSweeper(Sweeper):
    @abstractmethod
    def beliefs(self) -> Categorical: ...

    def marginals(self) -> Array | Ragged:
        return self.beliefs().probabilities


class SweptResult(GraphResult, by_value=False):
    """The end of a run of message passing: its number of `sweeps`, and the `change` in the last one."""

    ansatz: "Ansatz"
    sweeps: int
    change: float
    changes: tuple[float, ...] = ()
    """That of every sweep."""
    sweeper: Sweeper

    @cached_property
    def messages(self) -> Message:
        return self.sweeper.messages()

    def continuation(self) -> dict[str, Any]:
        return {"messages": self.messages}


Iterate = Callable[["Ansatz", Any], SweptResult]
"""A solver's run on one graph, under an ansatz and from a start."""


class Ansatz(Frozen):
    """An approximation: its type of message, and how to start, sweep and measure a batch of them."""

    def on_graph(
        self,
        graph: FactorGraph,
        start: Any,
        rng: np.random.Generator,
        *,
        maximise: bool = False,
        threads: int = 1,
    ) -> Sweeper:
        """Messages on one graph. `start` is "uniform", a batch of messages, or another of the ansatz's starts."""
        raise UnsupportedError(f"{self} does not work on one graph: use fg.RS()")

    def on_sites(
        self, graph: FactorGraph, start: Any, rng: np.random.Generator, *, threads: int = 1
    ) -> Sweeper:
        """Like `on_graph`, with the messages expanded away so that the state is one row per variable."""
        raise UnsupportedError(f"AMP needs fg.GaussianDense(): solve {self} with BeliefPropagation")

    def tuned(self, iterate: Iterate, start: Any) -> SweptResult:
        """The result on one graph. An ansatz with a free parameter iterates at several values of it."""
        return iterate(self, start)

    def on_ensemble(self, problem: Problem, method: Method, start: Any, prior: Solution | None) -> Result:
        """The solution as N → ∞, above the solution of the `prior` if the model is planted."""
        raise UnsupportedError(f"{self} does not work with this solver: use fg.RS() or fg.OneRSB()")


def checked_ansatz(ansatz: Any) -> Ansatz:
    if not isinstance(ansatz, Ansatz):
        raise InputError(f"an ansatz is an object such as fg.RS(), not {ansatz!r:.60}")
    return ansatz
