"""The values that variables take.

Users give and get *values*, such as -1 and +1. Inside, a variable is in a *state* 0, 1, ..., q - 1.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from factorgraph.arrays import Array, integers, numbers, read_only
from factorgraph.errors import InputError, UnsupportedError
from factorgraph.limits import require_memory


class Domain(ABC):
    """The values of each variable of a graph."""

    @abstractmethod
    def cardinalities(self, n: int) -> Array:
        """The number of states of each of n variables."""

    @abstractmethod
    def axes(self, scopes: Array) -> Sequence[Array]:
        """The values along each axis of the tables on `scopes` (M, k)."""

    @abstractmethod
    def to_values(self, states: Array) -> Array:
        """The values that these states stand for."""

    @abstractmethod
    def to_states(self, values: ArrayLike, variables: Array) -> Array:
        """The states in which `variables` have these values."""


class Finite(Domain):
    """The same finite set of numbers for every variable, as in `Finite(-1, 1)`. Marginals follow its order."""

    def __init__(self, *values: float) -> None:
        self.values = read_only(numbers(values, "a domain's values"))
        if self.values.ndim != 1 or not len(values) or len(np.unique(self.values)) < len(values):
            raise InputError(f"Finite takes distinct numbers, as in Finite(-1, 1), not {values!r:.60}")

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"Finite({', '.join(map(str, self.values))})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Finite) and np.array_equal(self.values, other.values)

    def __hash__(self) -> int:
        return hash(tuple(self.values))

    def cardinalities(self, n: int) -> Array:
        return np.broadcast_to(np.int64(len(self)), n)

    def axes(self, scopes: Array) -> Sequence[Array]:
        return [self.values] * int(scopes.shape[1])

    def to_values(self, states: Array) -> Array:
        return np.asarray(self.values[states])

    def to_states(self, values: ArrayLike, variables: Array) -> Array:
        given, order = numbers(values, "values"), np.argsort(self.values)
        states = order[np.searchsorted(self.values[order], given).clip(max=len(self) - 1)]
        _refuse_foreign(self.values[states] != given, given, variables, f"the domain {self}")
        return np.asarray(states)


class Mixed(Domain):
    """Variable i takes the values 0, 1, ..., `cardinalities[i]` - 1."""

    def __init__(self, cardinalities: ArrayLike) -> None:
        self.sizes = read_only(integers(cardinalities, "cardinalities").astype(np.int64))
        if self.sizes.ndim != 1 or (self.sizes < 1).any():
            raise InputError("cardinalities must list a number of states, 1 or more, for each variable")
        states = self.sizes.sum(dtype=float)
        require_memory(40 * states, f"variables with {states:.3g} states in all")

    def __repr__(self) -> str:
        return f"Mixed({np.array2string(self.sizes, separator=', ', threshold=8)})"

    def cardinalities(self, n: int) -> Array:
        if n != len(self.sizes):
            raise InputError(f"{len(self.sizes)} cardinalities were given for {n} variables")
        return self.sizes

    def axes(self, scopes: Array) -> Sequence[Array]:
        shapes = self.sizes[scopes if np.ptp(self.sizes) else scopes[:1]]
        if (shapes != shapes[0]).any():
            raise InputError("the factors of one group must have the same cardinalities, axis by axis")
        return [np.arange(size) for size in shapes[0]]

    def to_values(self, states: Array) -> Array:
        return states.astype(np.int64)

    def to_states(self, values: ArrayLike, variables: Array) -> Array:
        states = integers(values, "values")
        _refuse_foreign((states < 0) | (states >= self.sizes[variables]), states, variables, "its states")
        return states


class Sphere(Domain):
    """Real variables whose squares add up to their number. The sphere has measure one."""

    def __repr__(self) -> str:
        return "Sphere()"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sphere)

    def __hash__(self) -> int:
        return hash(Sphere)

    def _refuse(self, *_: Any) -> NoReturn:
        raise UnsupportedError(
            "real variables have no list of states: solve a graph with BeliefPropagation or AMP under "
            "fg.GaussianDense(), and a model with StateEvolution"
        )

    def cardinalities(self, n: int) -> Array:
        self._refuse()

    def axes(self, scopes: Array) -> Sequence[Array]:
        self._refuse()

    def to_values(self, states: Array) -> Array:
        self._refuse()

    def to_states(self, values: ArrayLike, variables: Array) -> Array:
        self._refuse()


def _refuse_foreign(foreign: Array, values: Array, variables: Array, allowed: str) -> None:
    if foreign.any():
        at = foreign.argmax()
        raise InputError(f"variable {variables[at]} is given the value {values[at]}, outside {allowed}")


SPINS = Finite(-1, 1)
