"""Independent answers to test against, and random graphs to ask about."""

import os
import subprocess
import sys
from itertools import product
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from scipy import stats

import factorgraph as fg

ROOT = Path(__file__).parents[1]


class Tables(NamedTuple):
    """A graph as plain lists, solved by enumeration without any of the library's code."""

    cardinalities: list
    factors: list

    @property
    def graph(self):
        return fg.FactorGraph.from_tables(*self)

    @property
    def weights(self):
        weights = np.empty(self.cardinalities)
        for states in product(*map(range, self.cardinalities)):
            weights[states] = prod(table[tuple(states[i] for i in scope)] for scope, table in self.factors)
        return weights

    def marginal(self, scope):
        weights = self.weights
        return np.einsum(weights, range(weights.ndim), list(scope)) / weights.sum()


def ising_tables(n, edges, couplings, fields):
    spins = np.array([-1, 1])
    bonds = [(edge, np.exp(k * np.outer(spins, spins))) for edge, k in zip(edges, couplings, strict=True)]
    return Tables([2] * n, bonds + [([i], np.exp(h * spins)) for i, h in enumerate(fields)])


def _filled(draw, cardinalities, scopes, zeros):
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
def forests(draw, zeros=True, states=(1, 4), most=7):
    """Forests with factors of arity 1 to 4, some of them repeated in another order."""
    cardinalities = draw(st.lists(st.integers(*states), min_size=1, max_size=most))
    labels, scopes, placed = draw(st.permutations(range(len(cardinalities)))), [], 1
    while placed < len(labels):
        children = labels[placed : placed + draw(st.integers(1, 3))]
        parent = [labels[draw(st.integers(0, placed - 1))]] * draw(st.sampled_from([1, 1, 1, 0]))
        scopes += [draw(st.permutations(parent + children)) for _ in range(draw(st.sampled_from([1, 1, 2])))]
        placed += len(children)
    scopes += [[i] for i in draw(st.lists(st.sampled_from(labels), max_size=5))]
    return _filled(draw, cardinalities, scopes, zeros)


@st.composite
def loopy_graphs(draw, zeros=True, states=(1, 3), arity=4):
    cardinalities = draw(st.lists(st.integers(*states), min_size=1, max_size=6))
    scope = st.lists(st.integers(0, len(cardinalities) - 1), max_size=arity, unique=True)
    return _filled(draw, cardinalities, draw(st.lists(scope, max_size=9)), zeros)


def assert_follows(samples, weights):
    """A chi-square test of states (count, n) against a table of weights, at the level 1e-3."""
    counts = np.bincount(
        np.ravel_multi_index(tuple(np.transpose(samples)), weights.shape), minlength=weights.size
    )
    expected = weights.ravel() / weights.sum() * len(samples)
    assert not counts[expected == 0].any()
    rare = expected < 5
    pooled = [np.append(array[~rare], array[rare].sum()) for array in (counts, expected)]
    keep = pooled[1] > 0
    assert stats.chisquare(pooled[0][keep], pooled[1][keep]).pvalue > 1e-3


def run_python(code, cwd=None, timeout=300, **environment):
    """The standard output of a fresh interpreter."""
    command, environment = [sys.executable, "-c", code], os.environ | environment
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=timeout)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_agrees(estimate, expected, slack=0.0):
    """Within four errors, those of `expected` included if it has any."""
    difference = estimate - expected
    assert abs(difference.value) <= 4 * difference.error + slack, f"{estimate} is not {expected}"
