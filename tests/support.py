"""Independent answers to test against, and random graphs to ask about."""

import os
import subprocess
import sys
from itertools import product
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

import factorgraph as fg
from factorgraph.studies import strategies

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


def forests(**options):
    return strategies.forests(**options).map(lambda tables: Tables(*tables))


def loopy_graphs(**options):
    return strategies.loopy_graphs(**options).map(lambda tables: Tables(*tables))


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
