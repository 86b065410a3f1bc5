"""Hypothesis strategies for small graphs and trees. They need the extra "hypothesis"."""

from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from factorgraph.arrays import Array
from factorgraph.ensembles import FixedGraph
from factorgraph.graph import FactorGraph


class Tables(NamedTuple):
    """A graph as plain lists, as `FactorGraph.from_tables` takes them."""

    cardinalities: list[int]
    factors: list[tuple[list[int], Array]]

    @property
    def graph(self) -> FactorGraph:
        return FactorGraph.from_tables(*self)


def _filled(draw: Any, cardinalities: list[int], scopes: list[list[int]], zeros: bool) -> Tables:
    """Random tables, with zeros that spare one configuration."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    sparsity, spread = draw(st.sampled_from([0, 0.3, 0.7])) * zeros, draw(st.sampled_from([0.0, 1.0, 8.0]))
    spared, factors = [rng.integers(size) for size in cardinalities], []
    for scope in scopes:
        shape = [cardinalities[i] for i in scope]
        allowed = np.asarray(rng.random(shape) >= sparsity)
        allowed[tuple(spared[i] for i in scope)] = True
        factors.append((scope, np.exp(spread * rng.normal(size=shape)) * allowed))
    return Tables(cardinalities, factors)


@st.composite
def forests(draw: st.DrawFn, zeros: bool = True, states: tuple[int, int] = (1, 4), most: int = 7) -> Tables:
    """Forests of up to `most` variables, with factors of arity 1 to 4, some of them repeated in another order."""
    cardinalities = draw(st.lists(st.integers(*states), min_size=1, max_size=most))
    labels, placed = draw(st.permutations(range(len(cardinalities)))), 1
    scopes: list[list[int]] = []
    while placed < len(labels):
        children = labels[placed : placed + draw(st.integers(1, 3))]
        parent = [labels[draw(st.integers(0, placed - 1))]] * draw(st.sampled_from([1, 1, 1, 0]))
        scopes += [draw(st.permutations(parent + children)) for _ in range(draw(st.sampled_from([1, 1, 2])))]
        placed += len(children)
    scopes += [[i] for i in draw(st.lists(st.sampled_from(labels), max_size=5))]
    return _filled(draw, cardinalities, scopes, zeros)


@st.composite
def loopy_graphs(
    draw: st.DrawFn, zeros: bool = True, states: tuple[int, int] = (1, 3), arity: int = 4
) -> Tables:
    """Up to six variables, and up to nine factors anywhere."""
    cardinalities = draw(st.lists(st.integers(*states), min_size=1, max_size=6))
    scope = st.lists(st.integers(0, len(cardinalities) - 1), max_size=arity, unique=True)
    return _filled(draw, cardinalities, draw(st.lists(scope, max_size=9)), zeros)


@st.composite
def trees(draw: st.DrawFn, arity: int = 2, most: int = 6) -> FixedGraph:
    """Trees of up to `most` factors, to pass as a model's `graphs`."""
    scopes = []
    for factor in range(draw(st.integers(1, most))):
        placed = 1 + factor * (arity - 1)
        scopes.append(
            draw(st.permutations([draw(st.integers(0, placed - 1)), *range(placed, placed + arity - 1)]))
        )
    return FixedGraph(scopes)
