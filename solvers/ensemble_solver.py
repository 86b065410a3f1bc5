"""What the solvers on the ensemble share."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from factorgraph.ansatz import RS, Ansatz
from factorgraph.ansatz.base import checked_ansatz
from factorgraph.ansatz.priors import solve_prior
from factorgraph.cavity.method import Method
from factorgraph.cavity.problem import Problem
from factorgraph.errors import InputError
from factorgraph.solver import Solver, seeded


class EnsembleSolver(Solver):
    """A solver of models as N → ∞."""

    def solve(
        self,
        model: Any,
        ansatz: Ansatz | None = None,
        *,
        start: Any = None,
        prior: Any = None,
        inference: Any = None,
        observables: Mapping[str, Callable[..., Any]] | None = None,
    ) -> Any:
        """The solution of `model` as N → ∞ under `ansatz`, by default `RS()`.

        `start` is "informed", "uninformed", "uniform", "random", "prior", `Informed`, `Polarised`, `Noisy`, or
        an earlier result to continue from. A planted model starts uninformed by default. Its prior gets the
        ansatz that it needs, unless `prior` gives an ansatz or an earlier result. `inference` is the model
        that its posterior assumes. Each of `observables` maps a `MarginalLaw` to one number per marginal.
        """
        return self.run(
            model, ansatz, start=start, prior=prior, inference=inference, observables=observables
        ).warn()

    def run(
        self,
        model: Any,
        ansatz: Ansatz | None = None,
        *,
        start: Any = None,
        prior: Any = None,
        inference: Any = None,
        observables: Mapping[str, Callable[..., Any]] | None = None,
        brief: bool = False,
    ) -> Any:
        """`solve` without its warnings, for a caller that looks at `converged` and `stability` itself.

        A `brief` result saves time by leaving out the stability and the overlaps of likeliest values.
        """
        problem = Problem(model, inference, observables)
        problem.brief = brief
        if prior is not None and not problem.planted:
            raise InputError("only a planted model has a prior")
        return self._solve(problem, checked_ansatz(RS() if ansatz is None else ansatz), start, prior)

    def resized(self) -> "Sequence[tuple[EnsembleSolver, float]]":
        """If it samples: solvers of other sizes, cheapest first, each with its bias at a spinodal over our own."""
        return []

    @abstractmethod
    def _solve(self, problem: Problem, ansatz: Ansatz, start: Any, prior: Any) -> Any: ...


class SparseSolver(EnsembleSolver):
    """One that holds the law of the messages on a sparse graph, by some `method`."""

    @abstractmethod
    def method(self, rng: np.random.Generator) -> Method:
        """One run."""

    def _solve(self, problem: Problem, ansatz: Ansatz, start: Any, prior: Any) -> Any:
        seed, rng = seeded(self.seed)
        method = self.method(rng)
        if not problem.planted:
            return ansatz.on_ensemble(problem, method, start, None).replace(solver=self, seed=seed)
        below = solve_prior(problem, method, prior)
        result = ansatz.on_ensemble(problem, method, start, below.solution)
        return result.replace(solver=self, seed=seed, prior_ansatz=below.ansatz, prior_doubts=below.doubts)
