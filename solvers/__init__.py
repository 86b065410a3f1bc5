"""The algorithms. None of them names a concrete model."""

from factorgraph.solvers.belief_propagation import BeliefPropagation
from factorgraph.solvers.decimation import DecimationSampler
from factorgraph.solvers.exact import Exact
from factorgraph.solvers.instances import draw_instance
from factorgraph.solvers.monte_carlo import MonteCarlo
from factorgraph.solvers.density_evolution import DensityEvolution
from factorgraph.solvers.population_dynamics import PopulationDynamics

__all__ = ["DensityEvolution", "PopulationDynamics", "BeliefPropagation", "DecimationSampler", "Exact", "MonteCarlo", "draw_instance"]
