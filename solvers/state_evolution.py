"""State evolution: the cavity equations of a dense model on the ensemble."""

from typing import Any

import attrs
import numpy as np

from factorgraph.ansatz import GaussianDense
from factorgraph.arrays import Array
from factorgraph.cavity.krylov import Map, Settled, settle
from factorgraph.cavity.problem import Problem
from factorgraph.dense.phases import StateResult
from factorgraph.errors import UnsupportedError
from factorgraph.frozen import number
from factorgraph.solvers.ensemble_solver import EnsembleSolver


class StateEvolution(EnsembleSolver):
    """Solves for m, q0 and q1 under `GaussianDense`, in the limit of large degree.

    With no `start` it tries a weakly and a fully magnetised one, and returns the dominant solution, which lists
    the others as `branches`. It iterates to within `tolerance` of a fixed point, for at most `max_sweeps`
    updates. With `sweeps` it makes just that many plain updates, which are those of `AMP`.
    """

    tolerance: float = attrs.field(default=1e-12, validator=number(0, 1, strict=True))
    max_sweeps: int = attrs.field(default=5000, validator=number(1, whole=True))
    sweeps: int | None = attrs.field(default=None, validator=number(0, whole=True))

    def _solve(self, problem: Problem, ansatz: Any, start: Any, prior: Any) -> StateResult:
        if problem.observables:
            raise UnsupportedError(
                "StateEvolution takes no observables: its field is Gaussian, and known from m and q0"
            )
        dense = ansatz if isinstance(ansatz, GaussianDense) else GaussianDense(ansatz)
        return dense.in_dense_limit(problem, self._iterate, start).replace(solver=self, seed=self.seed)

    def _iterate(self, update: Map, state: Array) -> tuple[Settled, str | None]:
        if self.sweeps is None:
            settled = settle(update, state, self.tolerance, self.max_sweeps)
        else:
            for _ in range(self.sweeps):
                state = update(state)
            settled = Settled(state, float(np.linalg.norm(update(state) - state)), self.sweeps)
        if settled.distance <= self.tolerance:
            return settled, None
        return settled, (
            f"after {settled.updates} updates the state is still {settled.distance:.2g} from a fixed point: "
            f"raise {'max_sweeps' if self.sweeps is None else 'sweeps'}"
        )
