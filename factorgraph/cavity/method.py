"""What an ansatz may ask of a solver on the ensemble: to solve a tower of measures.

The *root* of a tower is a model's own measure, or a prior. A *layer* plants: for each value s of the
variable, it holds the message of a second measure, when states are drawn down the tree from s under the
measure below. An *observed* layer also draws observations, and so is the posterior (eq. 45 of the planted
paper). A layer that reuses the factors below gives the 1RSB equations at x = 1 (eq. 98).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import attrs

from factorgraph.cavity.marginal_law import MarginalLaw
from factorgraph.cavity.points import Point
from factorgraph.cavity.problem import Problem
from factorgraph.errors import InputError, UnsupportedError
from factorgraph.estimates import Estimate
from factorgraph.results import Stability
from factorgraph.starts import Mixture

Means = Mapping[str, Any]
"""The averages of one measurement:

    bethe       (measures,) the Bethe free entropy of the root and of each layer
    q           (measures,) the overlap of two samples from each one's marginals
    terms       {name: mean log-weight per variable} under the top measure
    marginal    (q,) the mean marginal
    complexity  of a reweighted root
    sampled, guessed, prior_guessed
                (q, q) the joint law of the signal and of a sample, the likeliest value, the prior's likeliest
    observables {name: mean} of the user's functions

For surveys, `bethe` holds their Φ alone, `q` holds q0 and q1, and the complexity is theirs.
"""


class Surveys(NamedTuple):
    """A top measure of surveys at `x`, which are kept `symmetric` or not. `inner` is as in `OneRSB`."""

    x: float
    inner: int | None
    symmetric: bool


@attrs.frozen(eq=False)
class Tower:
    """`points` has an entry for the root and for each layer: its messages if they are all the same, or None.

    The first layer is `observed` or not. The root's messages are reweighted by z^`parisi_x` (eq. 78).
    """

    problem: Problem
    points: tuple[Point | None, ...] = (None,)
    observed: bool = False
    parisi_x: float = 0.0
    surveys: Surveys | None = None

    @property
    def layers(self) -> int:
        return len(self.points) - 1

    def columns(self, layer: int) -> slice:
        """Where a layer's messages lie, the root being layer 0."""
        sizes = [self.problem.ensemble.q**each for each in range(layer + 1)]
        return slice(sum(sizes[:-1]), sum(sizes))

    def without_top_point(self) -> "Tower":
        return attrs.evolve(self, points=(*self.points[:-1], None))

    def with_layer(self, point: Point | None = None, *, observed: bool = False) -> "Tower":
        return attrs.evolve(self, points=(*self.points, point), observed=self.observed or observed)


class Remains:
    """What a later run needs of a solution: its families' `names`, its `points`, and the `arrays` of its method."""

    def __init__(
        self, names: Sequence[str], points: tuple[Point | None, ...], arrays: Mapping[str, Any]
    ) -> None:
        self.names, self.points, self.arrays = list(names), points, arrays

    def own(self, name: str, solver: str) -> Any:
        if name not in self.arrays:
            raise InputError(f"{solver} continues only from its own results under the same kind of ansatz")
        return self.arrays[name]


class Solution(ABC):
    """A solved `tower`. `trouble` says why it has not converged in its `sweeps`."""

    tower: Tower

    @property
    @abstractmethod
    def sweeps(self) -> int: ...

    @property
    @abstractmethod
    def trouble(self) -> str | None: ...

    @abstractmethod
    def mean(self, name: str) -> Any:
        """One of the averages."""

    @abstractmethod
    def estimate(self, function: Callable[[Means], Any]) -> Estimate:
        """A function of the averages, with its error."""

    @abstractmethod
    def stability(self) -> Stability | None:
        """Of the top measure."""

    @abstractmethod
    def marginal_law(self) -> MarginalLaw: ...

    @abstractmethod
    def arrays(self) -> dict[str, Any]:
        """The law of the messages."""

    def remains(self) -> Remains:
        names = [family.name for family in self.tower.problem.ensemble.families]
        return Remains(names, self.tower.points, self.arrays())

    @property
    def history(self) -> Mapping[str, Any]:
        """The "sweeps" at which it was measured on the way, and the "q" and "free_entropy" found there."""
        raise UnsupportedError("only a population has a history: a grid takes Newton's steps")


class Method(ABC):
    """One run of a solver."""

    def noise_free(self) -> "Method":
        """A method without sampling noise, for those problems that it supports."""
        return self

    @abstractmethod
    def solve(
        self, tower: Tower, start: Mixture | Remains, below: Solution | None = None, *, final: bool = True
    ) -> Solution:
        """Start the top measure afresh, or continue an earlier solution.

        `below` solves the tower without its top layer; for a root, it may be a solution to draw "prior"
        messages from; for surveys, it is the RS solution of the same tower.
        A solution that is not `final` need only have converged.
        """
