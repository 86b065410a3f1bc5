"""The algebra of surveys, which serves one graph and the ensemble alike (eqs. 73 and 75 of the planted paper).

A batch of *messages* holds surveys from factors to variables. A batch of *cavities* holds products of them,
which keep their normalisation z, so that a factor reweights once, by the whole of z^x.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from factorgraph.arrays import Array
from factorgraph.instance import above_chance
from factorgraph.symmetry import Symmetry


class Node(NamedTuple):
    """At a batch of variables or factors: ln Z = ln ⟨z^x⟩, and the divergence x ⟨ln z⟩_x - ln Z that z^x causes.

    The replicated free entropy is a sum of ln Z, and the complexity is minus the same sum of divergences.
    """

    log_z: Array
    divergence: Array


class Marginals(NamedTuple):
    node: Node
    mean: Array  # (n, q) averaged over the pure states
    agreement: Array  # (n,) the probability that two samples from one state agree

    def table(self) -> Array:
        """(n, 3 + q): ln Z, the divergence, the agreement, and the mean."""
        return np.column_stack([*self.node, self.agreement, self.mean])


class Form(ABC):
    """A way to hold surveys at the Parisi parameter `x`."""

    x: float
    shape: tuple[int, ...]
    """Of one message."""
    noise: float = 0.0
    """The sampling error of a survey's mean."""
    bias: float = 1e-6
    """The relative error that this form leaves in an average."""
    footprint: int
    """The numbers in one cavity."""

    def overlaps(self, table: Array, chances: Array) -> Array:
        """q0 and q1, from `Marginals.table` for variables of these weights. Sampling inflates a mean's square."""
        between, within = chances @ (table[:, 3:] ** 2).sum(axis=1), chances @ table[:, 2]
        between -= self.noise**2 * (within - between)
        return np.asarray(above_chance(np.array([between, within]), table.shape[1] - 3))

    def using(self, rng: np.random.Generator) -> Self:
        """The same form with its own random numbers, if it draws any."""
        return self

    @abstractmethod
    def factors(self, tables: Array, terms: Mapping[str, Array]) -> Any:
        """Prepare log-weights (cases, q, ..., q) that send along their first axis, and the `terms` to average."""

    @abstractmethod
    def mixtures(self, log_weights: Array, chances: Array) -> Array:
        """Cavities that are the messages `log_weights` (n, parts, q) with the probabilities `chances` (n, parts)."""

    @abstractmethod
    def multiply(self, messages: Array, inputs: Array, extra: Array | None = None) -> Array:
        """A cavity for each row of `inputs`, which lists messages and is padded with -1, and of `extra` messages."""

    @abstractmethod
    def send(self, factors: Any, cases: Array, cavities: Sequence[Array]) -> Array:
        """The message of each case, from the cavities on its other axes."""

    @abstractmethod
    def at_variables(self, cavities: Array) -> Marginals: ...

    @abstractmethod
    def at_factors(
        self, factors: Any, cases: Array, cavities: Sequence[Array]
    ) -> tuple[Node, dict[str, Array]]:
        """From the cavities on all axes. It also gives each term's mean."""

    @abstractmethod
    def symmetrised(self, messages: Array, symmetry: Symmetry) -> Array: ...

    @abstractmethod
    def blend(self, new: Array, old: Array, damping: float) -> Array: ...

    @abstractmethod
    def moments(self, messages: Array) -> Array:
        """(n, a few) numbers between 0 and 1, by which a change is judged."""
