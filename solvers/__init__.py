"""The algorithms. None of them names a concrete model."""

from factorgraph.solvers.belief_propagation import BeliefPropagation
from factorgraph.solvers.decimation import DecimationSampler
from factorgraph.solvers.exact import Exact
from factorgraph.solvers.instances import draw_instance
from factorgraph.solvers.monte_carlo import MonteCarlo

__all__ = ["BeliefPropagation", "DecimationSampler", "Exact", "MonteCarlo", "draw_instance"]
