"""Where a term sits: ensembles of graphs and hypergraphs, sites, or one fixed graph."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from factorgraph.arrays import Array, integers, log, numbers
from factorgraph.complete import AllScopes, Scopes
from factorgraph.errors import InputError, UnsupportedError
from factorgraph.frozen import check_number, number
from factorgraph.generation import distinct_scopes, is_realisable, scopes_with_degrees
from factorgraph.limits import require_memory, require_room
from factorgraph.scopes import as_scopes, read_edges


class Graphs(ABC):
    """A law of the scopes of factors, each on `arity` variables."""

    arity: int

    @abstractmethod
    def _draw(self, n: int, rng: np.random.Generator) -> Array: ...

    def degree_law(self) -> Array:
        """The probability that a variable is in 0, 1, 2, ... factors, as n grows without bound."""
        raise UnsupportedError(
            f"{self} is no ensemble: solve model.draw() with BeliefPropagation, or give the model a fg.DegreeLaw"
        )

    def draw(self, n: int, seed: int | np.random.Generator | None = None) -> Array:
        """The scopes (M, arity) of one graph on n variables."""
        check_number("n", n, 1, whole=True)
        require_room(n)
        return as_scopes(self._draw(int(n), np.random.default_rng(seed)), self.arity)

    def place(self, n: int, rng: np.random.Generator) -> Scopes:
        """`draw`, except that a complete graph is not listed."""
        return self.draw(n, rng)


@attrs.frozen
class Sites(Graphs):
    """Single variables: all of them, or each with probability `fraction`."""

    fraction: float = attrs.field(default=1.0, validator=number(0, 1))
    arity = 1

    def degree_law(self) -> Array:
        return np.array([1 - self.fraction, self.fraction])

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return np.flatnonzero(rng.random(n) < self.fraction)


@attrs.frozen
class RandomRegular(Graphs):
    """Uniform among the graphs in which every variable is in `degree` factors."""

    degree: int = attrs.field(validator=number(0, whole=True))
    arity: int = attrs.field(default=2, validator=number(2, whole=True))

    def degree_law(self) -> Array:
        require_memory(8.0 * self.degree, f"the degree {self.degree}")
        return np.bincount([self.degree]).astype(float)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        require_room(n, n * self.degree)
        if n * self.degree % self.arity:
            raise InputError(f"{self} needs n · degree to be a multiple of {self.arity}, and n is {n}")
        if self.degree and n < (least := self.degree + 1 if self.arity == 2 else self.arity):
            raise InputError(f"{self} needs at least {least} variables, and n is {n}")
        return scopes_with_degrees(np.full(n, self.degree), self.arity, rng)


@attrs.frozen
class ErdosRenyi(Graphs):
    """Uniform among the graphs with round(n · degree / arity) factors: Poisson degrees of mean `degree`."""

    degree: float = attrs.field(validator=number(0, 1e9))
    arity: int = attrs.field(default=2, validator=number(2, whole=True))

    def degree_law(self) -> Array:
        require_memory(40 * self.degree, f"the degree {self.degree}")
        degrees = np.arange(1, self.degree + 10 * self.degree**0.5 + 20)
        law = np.exp(np.append(0, np.cumsum(log(self.degree / degrees))) - self.degree)
        law = law[: np.flatnonzero(law > 1e-15)[-1] + 1]
        return np.asarray(law / law.sum())

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        require_room(n, n * self.degree)
        return distinct_scopes(n, round(n * self.degree / self.arity), self.arity, rng)


def _degree_probabilities(law: Any) -> tuple[float, ...]:
    if hasattr(law, "pmf"):
        last = float(min(law.support()[1], law.isf(1e-14)))
        require_memory(40 * last, f"a degree law that reaches {last:.3g}")
        law = law.pmf(np.arange(last + 1))
    elif isinstance(law, Mapping):
        degrees = integers(list(law), "degrees")
        check_number("a degree", int(degrees.min(initial=0)), 0)
        require_memory(40.0 * degrees.max(initial=0), f"a degree law that reaches {degrees.max(initial=0)}")
        law = np.bincount(degrees, numbers(list(law.values()), "the probabilities of degrees"))
    weights = numbers(law, "a degree law")
    if weights.ndim != 1 or (weights < 0).any() or not 0 < weights.sum() < np.inf:
        raise InputError(f"a degree law needs finite probabilities, 0 or more and not all 0, not {law!r:.60}")
    return tuple((np.trim_zeros(weights, "b") / weights.sum()).tolist())


@attrs.frozen
class DegreeLaw(Graphs):
    """Independent degrees from a law, and then a uniform graph with those degrees.

    The law is a mapping {degree: weight}, the weights of degrees 0, 1, 2, ..., or a discrete scipy.stats law.
    """

    probabilities: tuple[float, ...] = attrs.field(
        converter=_degree_probabilities, repr=lambda p: f"{p!r:.80}"
    )
    arity: int = attrs.field(default=2, validator=number(2, whole=True))

    def degree_law(self) -> Array:
        return np.array(self.probabilities)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        law = self.degree_law()
        require_room(n, n * float(law @ np.arange(len(law))))
        for _ in range(200 * self.arity):
            counts = rng.multinomial(n, law)
            if counts @ np.arange(len(law)) % self.arity == 0:
                degrees = np.repeat(np.arange(len(law)), counts)
                if is_realisable(degrees, self.arity):
                    return scopes_with_degrees(rng.permutation(degrees), self.arity, rng)
        raise InputError(
            f"no graph on {n} variables was found for {self}: the degrees must sum to a multiple of "
            f"{self.arity}, and be small enough for n"
        )


@attrs.frozen
class Complete(Graphs):
    """A factor on every set of `arity` variables. Its scopes are implied, and take no memory."""

    arity: int = attrs.field(default=2, validator=number(2, whole=True))

    def degree_law(self) -> Array:
        raise UnsupportedError(f"{self} has no finite degree: solve a dense model with StateEvolution")

    def place(self, n: int, rng: np.random.Generator) -> Scopes:
        check_number("n", n, self.arity, whole=True)
        return AllScopes(int(n), self.arity)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return AllScopes(n, self.arity).listed


class FixedGraph(Graphs):
    """One graph: an (M, k) array of scopes, an igraph.Graph, or a scipy.sparse adjacency matrix.

    Give `n` with an array whose last variables are in no factor. `weights` holds the source's edge weights.
    """

    def __init__(self, graph: Any, n: int | None = None) -> None:
        self.scopes, known, self.weights = read_edges(graph)
        self.n, self.arity = known if n is None else n, self.scopes.shape[1]
        check_number("n", self.n, known, whole=True)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        if n < self.n:
            raise InputError(f"n is {n}, but the fixed graph has {self.n} variables")
        return self.scopes

    def __repr__(self) -> str:
        return f"FixedGraph({self.n:,} variables, {len(self.scopes):,} factors)"
