"""The cavity method: declare a model once, and get every solver for it."""

import pkgutil

# In a checkout, `models`, `solvers`, `studies` and `cli` lie beside this folder; an installed copy supplies them.
__path__ = pkgutil.extend_path(__path__, __name__)

from factorgraph.ansatz import RS, Ansatz, OneRSB, Sweeper
from factorgraph.cavity.marginal_law import MarginalLaw
from factorgraph.channels import Observe, Reveal
from factorgraph.domains import Finite, Mixed
from factorgraph.ensembles import DegreeLaw, ErdosRenyi, FixedGraph, Graphs, RandomRegular, Sites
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
from factorgraph.factors import Factor, Product, Table
from factorgraph.graph import FactorGraph, FactorGroup
from factorgraph.instance import Instance, PlantedInstance
from factorgraph.laws import Choice, Law
from factorgraph.messages import Categorical, Message, Survey
from factorgraph.model import Model, Term
from factorgraph.planted import PlantedModel
from factorgraph.results import Result, Stability
from factorgraph.solver import Sampler, Solver
from factorgraph.starts import Informed, Noisy, Polarised
from factorgraph.version import VERSION as __version__

__all__ = [
    "RS",
    "Ansatz",
    "Categorical",
    "Choice",
    "ContradictionError",
    "ConvergenceWarning",
    "DegreeLaw",
    "ErdosRenyi",
    "Estimate",
    "Factor",
    "FactorGraph",
    "FactorGraphError",
    "FactorGroup",
    "Finite",
    "FixedGraph",
    "Graphs",
    "Informed",
    "InputError",
    "Instance",
    "Law",
    "MarginalLaw",
    "Message",
    "Mixed",
    "Model",
    "Noisy",
    "Observe",
    "OneRSB",
    "PlantedInstance",
    "PlantedModel",
    "Polarised",
    "Product",
    "RandomRegular",
    "Result",
    "Reveal",
    "Sampler",
    "Sites",
    "Solver",
    "SolverError",
    "Stability",
    "StabilityWarning",
    "Survey",
    "Sweeper",
    "Table",
    "Term",
    "TooLargeError",
    "TooWideError",
    "UnsupportedError",
    "__version__",
]
