"""The algorithms. None of them names a concrete model."""

from factorgraph.solvers.belief_propagation import BeliefPropagation
from factorgraph.solvers.branches import Branches, find_branches, find_crossing, find_spinodal
from factorgraph.solvers.decimation import DecimationSampler
from factorgraph.solvers.density_evolution import DensityEvolution
from factorgraph.solvers.exact import Exact
from factorgraph.solvers.glass_transitions import (
    ComplexityCurve,
    complexity_curve,
    find_condensation,
    find_dynamical,
)
from factorgraph.solvers.instances import draw_instance
from factorgraph.solvers.monte_carlo import MonteCarlo
from factorgraph.solvers.phases import Phase, find_phase
from factorgraph.solvers.population_dynamics import PopulationDynamics
from factorgraph.solvers.thresholds import find_threshold

__all__ = [
    "BeliefPropagation",
    "Branches",
    "ComplexityCurve",
    "DecimationSampler",
    "DensityEvolution",
    "Exact",
    "MonteCarlo",
    "Phase",
    "PopulationDynamics",
    "complexity_curve",
    "draw_instance",
    "find_branches",
    "find_condensation",
    "find_crossing",
    "find_dynamical",
    "find_phase",
    "find_spinodal",
    "find_threshold",
]
