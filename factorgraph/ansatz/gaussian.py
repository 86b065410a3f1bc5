"""The ansatz for dense graphs."""

from typing import Any

import attrs
import numpy as np

from factorgraph.ansatz.base import Ansatz, Iterate, Sweeper, SweptResult
from factorgraph.ansatz.one_rsb import OneRSB, at_physical_x
from factorgraph.ansatz.rs import RS
from factorgraph.cavity.method import Method, Solution
from factorgraph.cavity.problem import Problem
from factorgraph.dense.cavities import GaussianSweeper
from factorgraph.dense.mixture import Mixture
from factorgraph.dense.onsager import OnsagerSweeper
from factorgraph.dense.phases import Iteration, Phases, StateResult
from factorgraph.errors import InputError, UnsupportedError
from factorgraph.graph import FactorGraph
from factorgraph.results import Result


class GaussianDense(Ansatz):
    """Each variable is in many weak factors, so that the field on it is Gaussian.

    It takes real variables on a sphere or spins, with terms that are couplings times products of variables.
    `replicas` is `RS()` or `OneRSB(...)`.
    """

    replicas: RS | OneRSB = attrs.field(default=RS(), kw_only=False)

    def __init__(self, replicas: RS | OneRSB = RS()) -> None:  # noqa: B008  (it is frozen)
        if not isinstance(replicas, RS | OneRSB):
            raise InputError(f"GaussianDense takes fg.RS() or fg.OneRSB(), not {replicas!r:.60}")
        object.__setattr__(self, "replicas", replicas)

    @property
    def breaks(self) -> bool:
        return isinstance(self.replicas, OneRSB)

    @property
    def x(self) -> float | None:
        return getattr(self.replicas, "x", None)

    def on_graph(
        self,
        graph: FactorGraph,
        start: Any,
        rng: np.random.Generator,
        *,
        maximise: bool = False,
        threads: int = 1,
    ) -> Sweeper:
        if maximise:
            raise UnsupportedError("Gaussian messages have no max-product form: for spins use fg.RS()")
        return GaussianSweeper(graph, self.x, start, rng, threads)

    def on_sites(
        self, graph: FactorGraph, start: Any, rng: np.random.Generator, *, threads: int = 1
    ) -> Sweeper:
        return OnsagerSweeper(graph, self.x, start, rng, threads)

    def tuned(self, iterate: Iterate, start: Any) -> SweptResult:
        if not self.breaks or self.x is not None:
            return iterate(self, start)
        return at_physical_x(lambda x, earlier: iterate(GaussianDense(OneRSB(x=x)), earlier or start))

    def in_dense_limit(self, problem: Problem, iterate: Iteration, start: Any) -> StateResult:
        """The solution on the ensemble: from a `start`, or the dominant one."""
        phases = Phases(self, Mixture(problem), iterate)
        return phases.dominant() if start is None else phases.solve(start)

    def on_ensemble(self, problem: Problem, method: Method, start: Any, prior: Solution | None) -> Result:
        raise UnsupportedError(f"{self} is solved on the ensemble by StateEvolution")
