"""Draws random graphs and hypergraphs."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from factorgraph.arrays import Array
from factorgraph.errors import InputError
from factorgraph.scopes import later_twins, repeats_a_variable

RARE = 2000
"""Defects count as rare in a random matching if there are this many half-edges to each."""

MOST_DEFECTS_TO_REJECT = 7.0
"""Rejecting every matching with a defect takes exp(expected defects) tries."""

_igraph_lock = threading.Lock()


def distinct_scopes(n: int, count: int, arity: int, rng: np.random.Generator) -> Array:
    """`count` different sets of `arity` variables, uniformly."""
    possible = comb(n, arity)
    if count > possible:
        raise InputError(f"{n} variables have only {possible} sets of {arity}, too few for {count} factors")
    if possible <= 3 * count:
        every = np.array(list(combinations(range(n), arity)), np.int32).reshape(-1, arity)
        return rng.permuted(rng.choice(every, count, replace=False), axis=1)
    scopes, again = np.empty((count, arity), np.int32), np.arange(count)
    while len(again):
        scopes[again] = _subsets(n, len(again), arity, rng)
        again = later_twins(scopes)
    return scopes


def _subsets(n: int, count: int, arity: int, rng: np.random.Generator) -> Array:
    """Independent uniform sets, by Floyd's algorithm, each in a random order."""
    sets = np.empty((count, arity), np.int32)
    for axis in range(arity):
        top = n - arity + axis
        drawn = rng.integers(top + 1, size=count, dtype=np.int32)
        sets[:, axis] = np.where((sets[:, :axis] == drawn[:, np.newaxis]).any(axis=1), top, drawn)
    return rng.permuted(sets, axis=1)


def scopes_with_degrees(degrees: Array, arity: int, rng: np.random.Generator) -> Array:
    """A random simple graph with these degrees, or a hypergraph with no variable twice in a scope.

    Where a random matching of the half-edges has many defects for its size, igraph draws the graph:
    by rejection, which is exactly uniform, or else by a chain of edge switches. Elsewhere the rare
    defects are switched away, which is uniform as n grows, and many times faster.
    """
    half_edges = int(degrees.sum())
    branching = float(degrees @ (degrees - 1.0)) / max(half_edges, 1)
    defects = (arity - 1) * branching / 2 + (branching**2 / 4 if arity == 2 else 0)
    if not defects or half_edges >= RARE * max(defects, 1):
        return _matched(degrees, arity, rng)
    method = "configuration_simple" if defects <= MOST_DEFECTS_TO_REJECT else "edge_switching_simple"
    if degrees.max() > len(degrees) / 2 and len(degrees) > 8:
        method = "edge_switching_simple"  # so dense that rejection is slower than its estimate
    with _seeded_igraph(rng) as igraph:
        if arity == 2:
            edges = igraph.Graph.Degree_Sequence(degrees.tolist(), method=method).get_edgelist()
            return rng.permuted(np.array(edges, np.int32), axis=1)
        factors = half_edges // arity
        outgoing, incoming = [*degrees.tolist(), *[0] * factors], [*[0] * len(degrees), *[arity] * factors]
        arcs = np.array(igraph.Graph.Degree_Sequence(outgoing, incoming, method=method).get_edgelist())
    return rng.permuted(arcs[np.argsort(arcs[:, 1]), 0].reshape(factors, arity), axis=1)


def is_realisable(degrees: Array, arity: int) -> bool:
    """Whether `scopes_with_degrees` has anything to draw from."""
    half_edges, largest = int(degrees.sum()), int(degrees.max())
    if half_edges % arity or largest > half_edges // arity:
        return False
    if arity > 2 or (largest + 1) ** 2 <= half_edges:
        return True
    import igraph

    return bool(igraph.is_graphical(degrees.tolist()))


def _matched(degrees: Array, arity: int, rng: np.random.Generator) -> Array:
    ends = np.repeat(np.arange(len(degrees), dtype=np.int32), degrees)
    rng.shuffle(ends)
    scopes = ends.reshape(-1, arity)
    while True:
        defective = np.flatnonzero(repeats_a_variable(scopes))
        if arity == 2:
            defective = np.union1d(defective, later_twins(scopes))
        if not len(defective):
            return scopes
        for here in defective * arity + rng.integers(arity, size=len(defective)):
            there = rng.integers(len(ends))
            ends[here], ends[there] = ends[there], ends[here]


@contextmanager
def _seeded_igraph(rng: np.random.Generator) -> Iterator[Any]:
    """igraph, drawing from a private generator in place of the process-wide `random`."""
    import igraph

    with _igraph_lock:
        igraph.set_random_number_generator(random.Random(int(rng.integers(2**63))))
        try:
            yield igraph
        finally:
            igraph.set_random_number_generator(random)
