"""The algorithms. None of them names a concrete model."""

from factorgraph.solvers.belief_propagation import AMP, BeliefPropagation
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
from factorgraph.solvers.landscape import (
    find_ground_state_energy,
    find_threshold_energy,
    find_threshold_states,
)
from factorgraph.solvers.learning import MaximumLikelihood
from factorgraph.solvers.monte_carlo import MonteCarlo
from factorgraph.solvers.phases import Phase, find_phase
from factorgraph.solvers.population_dynamics import PopulationDynamics
from factorgraph.solvers.search import DecimationSearch
from factorgraph.solvers.state_evolution import StateEvolution
from factorgraph.solvers.thresholds import find_threshold

__all__ = [
    "AMP",
    "BeliefPropagation",
    "Branches",
    "ComplexityCurve",
    "DecimationSampler",
    "DecimationSearch",
    "DensityEvolution",
    "Exact",
    "MaximumLikelihood",
    "MonteCarlo",
    "Phase",
    "PopulationDynamics",
    "StateEvolution",
    "complexity_curve",
    "draw_instance",
    "find_branches",
    "find_condensation",
    "find_crossing",
    "find_dynamical",
    "find_ground_state_energy",
    "find_phase",
    "find_spinodal",
    "find_threshold",
    "find_threshold_energy",
    "find_threshold_states",
]
