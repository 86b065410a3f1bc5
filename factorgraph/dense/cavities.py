"""Belief propagation with Gaussian messages: eqs. 13 and 61 of the spherical paper."""

from typing import Any

import numpy as np

from factorgraph.arrays import Array
from factorgraph.complete import parts_of
from factorgraph.dense.fields import DenseResult, FieldSweeper, Links
from factorgraph.dense.sites import Site, respond
from factorgraph.errors import InputError
from factorgraph.graph import FactorGraph
from factorgraph.kernels.jit import inline, kernel, window
from factorgraph.limits import require_memory
from factorgraph.messages import Gaussian, ReplicatedGaussian
from factorgraph.threads import in_threads

TILE = 128
"""The factors that are updated together, as vector code."""


@inline
def _hear(site: Site, variables: Array, sent: Array, first: int, fields: Array, cavities: Array) -> None:
    """The moments (3, TILE) of the cavities on one axis: the whole field, less what each factor had `sent`."""
    count = len(variables)
    for kind in range(3):
        own, whole = cavities[kind], fields[kind]
        if kind < len(sent):
            old = window(sent[kind], first, count)
            for each in range(count):
                own[each] = whole[np.uint32(variables[each])] - old[each]
        else:
            for each in range(count):
                own[each] = 0.0
    respond(site, count, cavities[0], cavities[1], cavities[2])


@inline
def _multiply(cavities: Array, axis: int, scale: float, couplings: Array, new: Array) -> None:
    """Â = J Π h, B̂ = J² (Π ⟨s²⟩ - Π q) and D̂ = J² (Π q - Π h²) over the other axes, where q = h² + Δ⁽⁰⁾."""
    a, b, d, count = new[0], new[1], new[2], len(couplings)
    for each in range(count):
        a[each] = scale * couplings[each]
        b[each] = d[each] = a[each] * a[each]
    for other in range(len(cavities)):
        for kind in range(3 if other != axis else 0):
            product, moment = new[kind], cavities[other, kind]
            for each in range(count):
                product[each] *= moment[each]
    for each in range(count):
        b[each], d[each] = b[each] - d[each], max(d[each] - a[each] * a[each], 0.0)


@inline
def _add(variables: Array, values: Array, sums: Array) -> None:
    """A run of one variable, as complete graphs have, is summed before it is stored."""
    current, total = variables[0], 0.0
    for each in range(len(variables)):
        if variables[each] != current:
            sums[np.uint32(current)] += total
            current, total = variables[each], 0.0
        total += values[each]
    sums[np.uint32(current)] += total


@kernel
def sweep_factors(
    site: Site,
    scopes: Array,
    scale: float,
    couplings: Array,
    start: int,
    stop: int,
    fields: Array,
    damping: float,
    sent: Array,
    sums: Array,
    links: Array,
    scratch: Array,
) -> None:
    """Update what factors `start` to `stop` of `scopes` (k, M) have `sent` (k, 2 or 3, M), and add it to `sums` (3, n).

    If `links` is not empty, it only adds to the three sums of `Links`.
    """
    arity = len(scopes)
    cavities, new = scratch[:arity], scratch[arity]
    for first in range(start, stop, TILE):
        count = min(TILE, stop - first)
        for axis in range(arity):
            _hear(site, window(scopes[axis], first, count), sent[axis], first, fields, cavities[axis])
        for axis in range(0 if len(links) else arity):
            _multiply(cavities, axis, scale, window(couplings, first, count), new)
            for kind in range(sent.shape[1]):
                stored, fresh = window(sent[axis, kind], first, count), new[kind]
                for each in range(count):
                    stored[each] = fresh[each] + damping * (stored[each] - fresh[each])
                _add(window(scopes[axis], first, count), stored, sums[kind])
        if len(links):
            _multiply(cavities, -1, scale, window(couplings, first, count), new)
            for kind in range(3):
                for each in range(count):
                    links[kind] += new[kind, each]


class GaussianSweeper(FieldSweeper):
    """All factors are updated at once, which oscillates unless each keeps half of its old message."""

    def __init__(
        self, graph: FactorGraph, x: float | None, start: Any, rng: np.random.Generator, threads: int
    ) -> None:
        super().__init__(graph, x, threads)
        half_edges, self.kinds = (
            sum(len(term.values) * term.arity for term in self.terms.values()),
            2 + self.breaks,
        )
        require_memory(
            (12.0 + 8 * self.kinds) * half_edges, f"{half_edges:.3g} Gaussian messages (AMP stores none)"
        )
        self.scopes = {name: np.ascontiguousarray(graph.groups[name].scopes.T) for name in self.terms}
        self.sent = {
            name: np.zeros((len(each), self.kinds, each.shape[1])) for name, each in self.scopes.items()
        }
        warm = isinstance(start, DenseResult) and start.graph is graph and start.is_glassy == self.breaks
        if warm and isinstance(start.sweeper, GaussianSweeper) and start.sweeper.kinds == self.kinds:
            start = start.sweeper.messages()
        self._fresh = not isinstance(start, Gaussian)
        self.begin(start if self._fresh else "uniform", rng)
        if not self._fresh:
            self._take(start.numbers, half_edges)

    def _take(self, numbers: Array, half_edges: int) -> None:
        if numbers.shape != (half_edges, self.kinds):
            raise InputError("this warm start comes from another graph or another ansatz")
        fields, first = self.external.copy(), 0
        for name, sent in self.sent.items():
            scopes = self.scopes[name]
            sent[:] = (
                numbers[first : (first := first + scopes.size)]
                .reshape(-1, *sent.shape[:2])
                .transpose(1, 2, 0)
            )
            for kind in range(self.kinds):
                fields[kind] += np.bincount(scopes.ravel(), sent[:, kind].ravel(), self.graph.n)
        self.move_to(fields)

    def _visit(self, name: str, damping: float, measuring: bool) -> tuple[Array, Array]:
        term, parts = self.terms[name], parts_of(len(self.terms[name].values))
        sums, links = np.zeros((len(parts), 3, self.graph.n + 8)), np.zeros((len(parts), 16 * measuring))

        def work(each: int) -> None:
            fixed = self.site, self.scopes[name], term.scale, term.values, parts[each].start, parts[each].stop
            scratch = np.empty((term.arity + 1, 3, TILE))
            sweep_factors(*fixed, self.fields, damping, self.sent[name], sums[each], links[each], scratch)

        in_threads(work, range(len(parts)), self.threads)
        return sums[..., : self.graph.n].sum(axis=0), links.sum(axis=0)[:3]

    def sweep(self, damping: float = 0.0, synchronous: bool = False) -> float:
        kept, fresh = damping if synchronous else (1 + damping) / 2, self._fresh
        kept, self._fresh = 0.0 if fresh else kept, False
        return self.move_to(self.external + sum(self._visit(name, kept, False)[0] for name in self.terms)) / (
            1 - kept
        )

    def links(self) -> dict[str, Links]:
        return {name: Links(*self._visit(name, 0.0, True)[1].tolist()) for name in self.terms}

    def messages(self) -> Gaussian:
        rows = [sent.transpose(2, 0, 1).reshape(-1, self.kinds) for sent in self.sent.values()]
        return (ReplicatedGaussian if self.breaks else Gaussian)(
            np.concatenate([np.empty((0, self.kinds)), *rows])
        )
