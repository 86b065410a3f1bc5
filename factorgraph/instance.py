"""One draw of a model, and the overlaps of an estimate with its planted signal."""

from functools import cached_property
from typing import Any

import numpy as np

from factorgraph.arrays import Array
from factorgraph.errors import InputError
from factorgraph.frozen import Frozen
from factorgraph.graph import FactorGraph
from factorgraph.planted import Data
from factorgraph.starts import Informed
from factorgraph.symmetry import Symmetry

TIE = 1e-12
"""Marginals this close count as equal."""


class Instance(Frozen, by_value=False):
    """One graph of a model, with the seed that draws it again."""

    model: Any
    seed: int
    graph: FactorGraph

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model}, n={self.graph.n}, seed={self.seed})"


class PlantedInstance(Instance, by_value=False):
    """A `signal` drawn from the graph `prior`, its `observations`, and the posterior `graph`.

    An estimate is a solver's result, an (n, q) array of marginals, or a configuration. Overlaps are 0 for a
    blind guess and 1 for a perfect one. They leave out the variables that the posterior pins, and are
    maximised over the posterior's symmetries.
    """

    prior: FactorGraph
    signal: Array
    observations: Data

    def overlap(self, estimate: Any) -> float:
        """The overlap of the signal with each variable's likeliest value: eq. 6 with eq. 8, for spins.

        A result on `prior` gives the prior-only estimator of eq. 9. Tied values share the guess.
        """
        marginals = self._marginals(estimate)
        likeliest = marginals >= marginals.max(axis=1, keepdims=True) - TIE
        return self._agreement(likeliest / likeliest.sum(axis=1, keepdims=True))

    def q_planted(self, estimate: Any) -> float:
        """The mean overlap of the signal with a sample from the marginals (eq. 53)."""
        return self._agreement(self._marginals(estimate))

    def q(self, estimate: Any) -> float:
        """The mean overlap of two samples from the marginals (eq. 52)."""
        marginals = self._marginals(estimate)
        return float(above_chance((marginals**2).sum() / len(marginals), marginals.shape[1]))

    def informed_start(self, fraction: float = 1.0, otherwise: Any = "uniform") -> Informed:
        """The start of eq. 12, or of eq. 15 if `otherwise` is a result of belief propagation on `prior`."""
        return Informed(fraction, signal=self.signal, otherwise=otherwise)

    @cached_property
    def symmetry(self) -> Symmetry:
        return Symmetry(int(self.graph.cardinalities[0]), self.graph.banks.values())

    @cached_property
    def _hidden(self) -> Array:
        possible = self.graph.states.reduce(np.add, np.isfinite(self.graph.site_log_weights).astype(np.int32))
        if not (possible > 1).any():
            raise InputError("every variable is revealed, so none is left to measure an overlap on")
        return np.flatnonzero(possible > 1)

    def _marginals(self, estimate: Any) -> Array:
        """(hidden variables, q)."""
        shape = (self.graph.n, self.symmetry.q)
        array = np.asarray(
            estimate.marginals if hasattr(estimate, "marginals") else getattr(estimate, "map", estimate)
        )
        if array.ndim == 1:
            array = self.graph.to_states(array)[:, np.newaxis] == np.arange(shape[1])
        if array.shape != shape:
            raise InputError(
                f"an estimate must be a result, a configuration or {shape} marginals, not {estimate!r:.60}"
            )
        return np.asarray(array[self._hidden], float)

    def _agreement(self, guesses: Array) -> float:
        truth, q = self.graph.to_states(self.signal)[self._hidden], self.symmetry.q
        score = np.array([np.bincount(truth, column, q) for column in guesses.T]) / len(truth)
        return float(above_chance(score[np.arange(q), self.symmetry.best_relabelling(score)].sum(), q))


def above_chance(agreement: Any, q: int) -> Any:
    """The overlap that belongs to a probability of agreeing, among q states: 2·agreement - 1 for spins."""
    return (q * agreement - 1) / max(q - 1, 1)


class SphericalInstance(PlantedInstance, by_value=False):
    """A signal on the sphere. An estimate is a result or a vector, and `overlap` is its cosine with the signal."""

    def overlap(self, estimate: Any) -> float:
        return self.q_planted(estimate) / (self.q(estimate) ** 0.5 or 1.0)

    def q_planted(self, estimate: Any) -> float:
        overlap = float(self._means(estimate) @ self.signal) / self.graph.n
        even = all(group.arity % 2 == 0 for group in self.graph.groups.values() if len(group))
        return abs(overlap) if even else overlap

    def q(self, estimate: Any) -> float:
        return float((self._means(estimate) ** 2).mean())

    def _means(self, estimate: Any) -> Array:
        means = np.asarray(getattr(estimate, "magnetisations", estimate), float)
        if means.shape != (self.graph.n,):
            raise InputError(f"an estimate must be a result or {self.graph.n} numbers, not {estimate!r:.60}")
        return means
