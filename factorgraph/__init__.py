"""The cavity method: declare a model once, and get every solver for it."""

import pkgutil

# In a checkout, `models`, `solvers`, `studies` and `cli` lie beside this folder; an installed copy supplies them.
__path__ = pkgutil.extend_path(__path__, __name__)

from factorgraph.ansatz import RS, Ansatz, GaussianDense, OneRSB, Sweeper
from factorgraph.ansatz.base import SweptResult
from factorgraph.banks import Bank
from factorgraph.cavity.marginal_law import MarginalLaw
from factorgraph.channels import Observe, Reveal, Spike
from factorgraph.domains import Finite, Mixed, Sphere
from factorgraph.edges import Edges
from factorgraph.ensembles import Complete, DegreeLaw, ErdosRenyi, FixedGraph, Graphs, RandomRegular, Sites
from factorgraph.errors import (
    ContradictionError,
    ConvergenceWarning,
    FactorGraphError,
    InputError,
    SolverError,
    StabilityWarning,
    TooLargeError,
    TooWideError,
    UnsupportedError,
)
from factorgraph.estimates import Estimate
from factorgraph.factors import Clause, Factor, Parity, Potts, Product, Table
from factorgraph.graph import FactorGraph, FactorGroup
from factorgraph.instance import Instance, PlantedInstance
from factorgraph.io import Network, load, read, read_labels, read_network, save, write
from factorgraph.laws import Choice, DenseNormal, Law, Normal, PerVariable
from factorgraph.messages import Categorical, Gaussian, Message, Numeric, ReplicatedGaussian, Survey
from factorgraph.model import Model, Term, Uniform
from factorgraph.planted import PlantedModel
from factorgraph.results import Result, Stability
from factorgraph.solver import Gauge, Sampler, Solver
from factorgraph.starts import Informed, Noisy, Polarised
from factorgraph.version import VERSION as __version__

__all__ = [
    "RS",
    "Ansatz",
    "Bank",
    "Categorical",
    "Choice",
    "Clause",
    "Complete",
    "ContradictionError",
    "ConvergenceWarning",
    "DegreeLaw",
    "DenseNormal",
    "Edges",
    "ErdosRenyi",
    "Estimate",
    "Factor",
    "FactorGraph",
    "FactorGraphError",
    "FactorGroup",
    "Finite",
    "FixedGraph",
    "Gauge",
    "Gaussian",
    "GaussianDense",
    "Graphs",
    "Informed",
    "InputError",
    "Instance",
    "Law",
    "MarginalLaw",
    "Message",
    "Mixed",
    "Model",
    "Network",
    "Noisy",
    "Normal",
    "Numeric",
    "Observe",
    "OneRSB",
    "Parity",
    "PerVariable",
    "PlantedInstance",
    "PlantedModel",
    "Polarised",
    "Potts",
    "Product",
    "RandomRegular",
    "ReplicatedGaussian",
    "Result",
    "Reveal",
    "Sampler",
    "Sites",
    "Solver",
    "SolverError",
    "Sphere",
    "Spike",
    "Stability",
    "StabilityWarning",
    "Survey",
    "Sweeper",
    "SweptResult",
    "Table",
    "Term",
    "TooLargeError",
    "TooWideError",
    "Uniform",
    "UnsupportedError",
    "__version__",
    "load",
    "read",
    "read_labels",
    "read_network",
    "save",
    "write",
]
