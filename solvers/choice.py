"""Picks the solver for an ensemble where the user names none."""

from contextlib import suppress
from typing import Any

from factorgraph.ansatz import Ansatz
from factorgraph.cavity.problem import Problem
from factorgraph.cavity.results import EnsembleResult
from factorgraph.errors import InputError, UnsupportedError
from factorgraph.results import Stored
from factorgraph.solvers.density_evolution import DensityEvolution
from factorgraph.solvers.ensemble_solver import EnsembleSolver
from factorgraph.solvers.population_dynamics import PopulationDynamics
from factorgraph.solvers.state_evolution import StateEvolution


def run_on_ensemble(
    solver: EnsembleSolver | None, model: Any, ansatz: Ansatz | None = None, *, seed: int = 0, **options: Any
) -> Any:
    """`solver.run`. The default is that of a result to continue from, or a noise-free one if the model allows."""
    start = options.get("start")
    if solver is None and isinstance(start, EnsembleResult):
        solver = start.solver
    if solver is None and isinstance(start, Stored) and start.solver.startswith(PopulationDynamics.__name__):
        solver = PopulationDynamics(seed=seed)
    if solver is None and Problem(model).is_dense:
        solver = StateEvolution()
    if solver is None:
        with suppress(UnsupportedError):
            return DensityEvolution().run(model, ansatz, **options)
        solver = PopulationDynamics(seed=seed)
    if not isinstance(solver, EnsembleSolver):
        raise InputError(
            f"this needs a solver on the ensemble, such as PopulationDynamics(), not {solver!r:.60}"
        )
    return solver.run(model, ansatz, **options)
