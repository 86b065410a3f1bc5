"""Replica-symmetric sweeps on a sparse graph beside weak factors on all sets of k variables, such as non-edges.

Those act through the mean marginal n alone: each variable feels h(s) = Σ_axes (M / N) ⟨ln ψ(s, others)⟩_n.
"""

from typing import Any

import attrs
import numpy as np

from factorgraph.ansatz.bethe import BeliefResult
from factorgraph.ansatz.cavities import GRAIN, CavitySweeper
from factorgraph.ansatz.decoding import MaxProductResult
from factorgraph.arrays import Array
from factorgraph.factors import Table
from factorgraph.graph import FactorGraph, FactorGroup
from factorgraph.kernels.local import Scratch, Weights
from factorgraph.kernels.semiring import Linear
from factorgraph.messages import Categorical
from factorgraph.rings import to_ring, weights_in
from factorgraph.threads import share_out


def _field(table: Array, mean: Array) -> Array:
    field = np.zeros(len(mean))
    for axis in range(table.ndim):
        summed = np.moveaxis(table, axis, 0)
        while summed.ndim > 1:
            summed = summed @ mean
        field += summed
    return field


class MeanFieldSweeper(CavitySweeper):
    """It updates the field many times in a sweep. Once per sweep, a strong one would overshoot and oscillate."""

    exact_on_forests = False

    def __init__(self, graph: FactorGraph, messages: Categorical | None, threads: int) -> None:
        self.tables = {
            name: graph.banks[name].tables[0] * len(graph.groups[name]) / graph.n
            for name in graph.mean_fields
        }
        super().__init__(graph.without_mean_fields, messages, threads, maximise=False)
        layout, q = self.graph.layout, int(graph.cardinalities[0])
        self._counted = np.full((graph.n, q), 1 / q)
        if messages is not None:
            self._counted[layout.wiring.variables] = messages.probabilities
        self._total, self._stale = self._counted.sum(axis=0), np.empty(0, np.int64)
        self._sites = np.empty((graph.n, q))

    def _share_out(self, stages: Array, cost: Array, threads: int) -> list[list[tuple[int, int]]]:
        strength = sum(table.ndim * np.ptp(table) for table in self.tables.values())
        cuts = np.union1d(stages, np.linspace(0, self.graph.n, int(min(8 + strength, 256))).astype(int))
        return [share_out(cuts[each : each + 2], cost, threads, GRAIN)[0] for each in range(len(cuts) - 1)]

    def _mean(self) -> Array:
        beliefs = self._beliefs.reshape(self._counted.shape).take(self._stale, axis=0)
        if not isinstance(self.ring, Linear):
            beliefs = np.exp(beliefs)
            beliefs /= beliefs.sum(axis=1, keepdims=True)
        self._total += np.einsum("ns->s", beliefs - self._counted.take(self._stale, axis=0))
        self._counted[self._stale] = beliefs
        return np.asarray(self._total / self._total.sum())

    def _weights(self, jobs: list[tuple[Array, Scratch]]) -> Weights:
        mean, weights = self._mean(), weights_in(self.ring, self.graph.layout)
        field = np.sum([_field(table, mean) for table in self.tables.values()], axis=0)
        self._stale, linear = (
            np.concatenate([variables for variables, _ in jobs]),
            isinstance(self.ring, Linear),
        )
        own = weights.sites.reshape(self._sites.shape).take(self._stale, axis=0)
        field = to_ring(self.ring, np.maximum(field - field.max(), -400 if linear else -np.inf))
        self._sites[self._stale] = own * field if linear else own + field
        return weights._replace(sites=self._sites.ravel())

    def result(self, **report: Any) -> BeliefResult | MaxProductResult:
        """On a graph that has each mean field as a site term, less what the sites count more than once."""
        mean, groups = self._mean(), dict(self.graph.groups)
        for name, table in self.tables.items():
            field = _field(table, mean)
            field -= (1 - 1 / table.ndim) * (field @ mean)
            groups[name] = FactorGroup(Table(), np.arange(self.graph.n), log_table=field[np.newaxis])
        graph = attrs.evolve(self.graph, groups=groups)
        return BeliefResult(graph=graph, beliefs=self.beliefs(), sweeper=self, **report)
