"""Messages: typed batches of arrays."""

from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from factorgraph.arrays import Array, Ragged, Segments, log, read_only
from factorgraph.errors import UnsupportedError
from factorgraph.symmetry import Symmetry


class Message(ABC):
    """A batch of messages of one type, with the little geometry that a stability check needs.

    A *direction* is a flat array: a small displacement of the whole batch.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def random_direction(self, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def moved(self, direction: Array) -> Self: ...

    @abstractmethod
    def direction_to(self, other: Self) -> Array: ...

    @abstractmethod
    def length(self, direction: Array) -> float:
        """How much a direction changes the laws that the messages stand for."""

    @abstractmethod
    def scaled(self, direction: Array, factors: Array) -> Array:
        """The direction with each message's part multiplied by its own factor."""


class Categorical(Message):
    """Laws on finitely many states, as log-weights end to end. They need not be normalised."""

    def __init__(self, log_weights: Array, rows: Segments) -> None:
        self.log_weights, self.rows = read_only(log_weights), rows

    @classmethod
    def certain(cls, states: Array, rows: Segments) -> "Categorical":
        """Each law concentrated on one state."""
        return cls(log(rows.columns() == rows.spread(states)), rows)

    def __len__(self) -> int:
        return len(self.rows.sizes)

    def __repr__(self) -> str:
        return f"Categorical({len(self):,} laws)"

    @cached_property
    def relative(self) -> Array:
        """The log-weights, each law's largest being 0."""
        return read_only(self.log_weights - self.rows.spread(self.rows.reduce(np.maximum, self.log_weights)))

    @cached_property
    def flat_probabilities(self) -> Array:
        weights = np.exp(self.relative)
        weights /= self.rows.spread(self.rows.reduce(np.add, weights))
        return read_only(weights)

    @property
    def probabilities(self) -> Array | Ragged:
        """One row per law."""
        return self.rows.rows(self.flat_probabilities)

    def take(self, laws: Array) -> "Categorical":
        return Categorical(self.log_weights[self.rows.entries(laws)], Segments(self.rows.sizes[laws]))

    def where(self, keep: Array, other: "Categorical") -> "Categorical":
        """These laws where `keep` holds, and the other's elsewhere."""
        return Categorical(np.where(self.rows.spread(keep), self.log_weights, other.log_weights), self.rows)

    def random_direction(self, rng: np.random.Generator) -> Array:
        return rng.standard_normal(self.rows.total)

    def moved(self, direction: Array) -> Self:
        return type(self)(self.relative + direction, self.rows)

    def direction_to(self, other: Self) -> Array:
        both = np.isfinite(self.relative) & np.isfinite(other.relative)
        return np.asarray(np.subtract(other.relative, self.relative, out=np.zeros(len(both)), where=both))

    def length(self, direction: Array) -> float:
        """In Fisher's metric: the root of the summed variances of the direction under each law."""
        weights = self.flat_probabilities
        centred = direction - self.rows.spread(self.rows.reduce(np.add, weights * direction))
        return float(np.sqrt((weights * centred**2).sum()))

    def scaled(self, direction: Array, factors: Array) -> Array:
        return np.asarray(direction * self.rows.spread(factors))


class Numeric(Message):
    """Messages that are each a row of `numbers`, with the plain Euclidean geometry."""

    def __init__(self, numbers: Array) -> None:
        self.numbers = read_only(numbers)

    def __len__(self) -> int:
        return len(self.numbers)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self):,} messages)"

    def random_direction(self, rng: np.random.Generator) -> Array:
        return rng.standard_normal(self.numbers.size)

    def moved(self, direction: Array) -> Self:
        moved = copy(self)
        moved.numbers = self.numbers + direction.reshape(self.numbers.shape)
        return moved

    def direction_to(self, other: Self) -> Array:
        return np.asarray(other.numbers - self.numbers).ravel()

    def length(self, direction: Array) -> float:
        return float(np.linalg.norm(direction))

    def scaled(self, direction: Array, factors: Array) -> Array:
        return np.asarray(direction.reshape(len(self), -1) * factors[:, np.newaxis]).ravel()


class Survey(Numeric):
    """Laws of a message over the pure states: weights on a grid if they are `smooth`, and samples if not.

    Sweeps keep them invariant under `symmetry`, unless that is None.
    """

    def __init__(self, numbers: Array, smooth: bool, symmetry: Symmetry | None = None) -> None:
        super().__init__(numbers)
        self.smooth, self.symmetry = smooth, symmetry

    def random_direction(self, rng: np.random.Generator) -> Array:
        if not self.smooth:
            raise UnsupportedError(
                "the noise of inner populations hides their stability: leave check_stability off"
            )
        return super().random_direction(rng)


class Gaussian(Numeric):
    """exp(`linear` · s + `quadratic` · s² / 2), from each factor to each of its variables."""

    @property
    def linear(self) -> Array:
        return self.numbers[:, 0]

    @property
    def quadratic(self) -> Array:
        return self.numbers[:, 1]


class ReplicatedGaussian(Gaussian):
    """A `Gaussian` for each of x replicas, times exp(`coupling` · (Σ_α s_α)² / 2)."""

    @property
    def coupling(self) -> Array:
        return self.numbers[:, 2]
