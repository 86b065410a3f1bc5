"""Replica-symmetric sweeps on a sparse graph beside weak factors on all sets of k variables, such as non-edges.

Those act through the mean marginal n alone: each variable feels h(s) = Σ_axes (M / N) ⟨ln ψ(s, others)⟩_n.
"""

from functools import reduce
from math import exp
from typing import Any

import attrs
import numpy as np

from factorgraph.ansatz.bethe import BeliefResult
from factorgraph.ansatz.cavities import CavitySweeper, sweep_variables
from factorgraph.ansatz.decoding import MaxProductResult
from factorgraph.arrays import Array
from factorgraph.factors import Table
from factorgraph.graph import FactorGraph, FactorGroup
from factorgraph.kernels.jit import kernel
from factorgraph.kernels.local import Scratch, Weights
from factorgraph.kernels.semiring import LINEAR, Ring, kind, plain, times
from factorgraph.kernels.wiring import Known, Wiring
from factorgraph.messages import Categorical
from factorgraph.rings import weights_in

STEPS = 1024
"""The field is updated about this often in a sweep."""


@kernel
def _sweep_in_field(
    ring: Ring,
    known: Known,
    wiring: Wiring,
    weights: Weights,
    own_sites: Array,
    table: Array,
    totals: Array,
    counted: Array,
    work: Array,
    order: Array,
    damping: float,
    seen: Array,
    messages: Array,
    beliefs: Array,
    scratch: Scratch,
) -> tuple[float, bool, int]:
    """`sweep_variables` on a few variables at a time, whose `weights.sites` get the field of the latest marginals.

    `table` contracts with the mean marginal to the field. `totals` sums the marginals `counted`.
    """
    change, skipped, contradiction, n, q = 0.0, False, -1, len(order), len(totals)
    for first in range(0, n, 1 + n // STEPS):
        variables, size = order[first : first + 1 + n // STEPS], len(table)
        while size > q:
            source, size = table if size == len(table) else work, size // q
            for entry in range(size):
                total = 0.0
                for state in range(q):
                    total += source[entry * q + state] * totals[state]
                work[entry] = total / n
        top = -np.inf
        for state in range(q):
            top = max(top, work[state])
        for state in range(q):
            field = exp(max(work[state] - top, -400.0)) if kind(ring) == LINEAR else work[state] - top
            for variable in variables:
                weights.sites[variable * q + state] = times(ring, own_sites[variable * q + state], field)
        outcome = sweep_variables(
            ring,
            known,
            wiring,
            weights,
            order[first:],
            len(variables),
            damping,
            seen,
            messages,
            beliefs,
            scratch,
        )
        change, skipped, contradiction = (
            max(change, outcome[0]),
            skipped or outcome[1],
            max(contradiction, outcome[2]),
        )
        for variable in variables:
            total = 0.0
            for state in range(q):
                total += plain(ring, beliefs[variable * q + state])
            for state in range(q):
                belief = plain(ring, beliefs[variable * q + state]) / total
                totals[state] += belief - counted[variable, state]
                counted[variable, state] = belief
    return change, skipped, contradiction


def _tables(graph: FactorGraph) -> dict[str, Array]:
    """For each mean field, the table that contracts with the mean marginal to it."""
    tables = {}
    for name in graph.mean_fields:
        table = graph.banks[name].tables[0] * len(graph.groups[name]) / graph.n
        tables[name] = np.sum([np.moveaxis(table, axis, 0) for axis in range(table.ndim)], axis=0)
    return tables


def with_site_fields(graph: FactorGraph, mean: Array) -> FactorGraph:
    """Each mean field as a site term, at this `mean` marginal, less what the sites count more than once."""
    groups = dict(graph.groups)
    for name, table in _tables(graph).items():
        field = reduce(np.matmul, [mean] * (table.ndim - 1), table)
        field -= (1 - 1 / table.ndim) * (field @ mean)
        groups[name] = FactorGroup(Table(), np.arange(graph.n), log_table=field[np.newaxis])
    return attrs.evolve(graph, groups=groups)


class MeanFieldSweeper(CavitySweeper):
    """It updates the field all through a sweep. Once per sweep, a strong one would overshoot and oscillate."""

    exact_on_forests = False

    def __init__(self, graph: FactorGraph, messages: Categorical | None) -> None:
        super().__init__(graph.without_mean_fields, messages, threads=1, maximise=False)
        self.whole, tables, q = graph, _tables(graph).values(), int(graph.cardinalities[0])
        arity = max(table.ndim for table in tables)
        lifted = [table.reshape(*table.shape, *[1] * (arity - table.ndim)) for table in tables]
        self._table = sum(lifted, np.zeros([q] * arity)).ravel()
        self._counted, self._order = np.full((graph.n, q), 1 / q), np.arange(graph.n)
        if messages is not None:
            self._counted[self.graph.layout.wiring.variables] = messages.probabilities

    def _pass(self, damping: float, seen: Array) -> list[tuple[float, bool, int]]:
        layout, weights = self.graph.layout, weights_in(self.ring, self.graph.layout)
        fixed = (
            self.ring,
            layout.known,
            layout.wiring,
            weights._replace(sites=weights.sites.copy()),
            weights.sites,
        )
        field = self._table, np.einsum("ns->s", self._counted), self._counted, np.empty(len(self._table))
        moving = damping, seen, self._messages, self._beliefs, layout.scratch()
        arguments: Any = *fixed, *field, self._order, *moving
        return [_sweep_in_field(*arguments)]

    def result(self, **report: Any) -> BeliefResult | MaxProductResult:
        graph = with_site_fields(self.whole, self._counted.mean(axis=0))
        return BeliefResult(graph=graph, beliefs=self.beliefs(), sweeper=self, **report)
