import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Tables, loopy_graphs

import factorgraph as fg
from factorgraph.solvers import Exact
from factorgraph.solvers.elimination_order import _greedy


@given(loopy_graphs())
def test_equals_enumeration(tables):
    result, weights = Exact().solve(tables.graph), tables.weights
    assert result.log_partition == pytest.approx(np.log(weights.sum()), abs=1e-10)
    for variable in range(weights.ndim):
        assert result.marginals[variable] == pytest.approx(tables.marginal([variable]), abs=1e-12)
    for (scope, _), marginal in zip(tables.factors, result.factor_marginals(), strict=True):
        assert marginal == pytest.approx(tables.marginal(scope), abs=1e-12)
    assert weights[tuple(result.map)] == pytest.approx(weights.max(), rel=1e-10)
    law = weights[weights > 0] / weights.sum()
    assert result.entropy * weights.ndim == pytest.approx(-law @ np.log(law), abs=1e-9)


@given(loopy_graphs())
def test_evidence_restricts_the_sum(tables):
    weights = tables.weights
    value = int(np.unravel_index(weights.argmax(), weights.shape)[0])
    result = Exact().solve(tables.graph.condition({0: value}))
    assert result.log_partition == pytest.approx(np.log(weights[value].sum()), abs=1e-10)
    assert result.marginals[0][value] == 1


def test_the_joint_maximum_and_the_likeliest_values_have_two_names():
    result = Exact().solve(Tables([2, 2], [([0, 1], np.array([0, 3, 2, 2]))]).graph)
    assert result.map.tolist() == [0, 1]
    assert result.mmo.tolist() == [1, 1]


def test_a_ring_equals_its_transfer_matrix():
    n, coupling = 300, 0.7
    edges = np.stack([np.arange(n), np.roll(np.arange(n), 1)], axis=1)
    result = Exact().solve(fg.FactorGraph.ising(edges, coupling))
    assert result.width == 2
    assert result.log_partition == pytest.approx(
        n * np.log(2 * np.cosh(coupling)) + np.log1p(np.tanh(coupling) ** n)
    )


def test_a_wide_graph_is_refused_by_width_before_its_tables_exist():
    graph = fg.FactorGraph.ising(np.transpose(np.triu_indices(60, 1)))
    tracemalloc.start()
    with pytest.raises(fg.TooWideError, match="width 59") as error:
        Exact().solve(graph)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert error.value.width == 59
    assert peak < 1e7


@given(st.integers(2, 14), st.integers(0, 2**32), st.sampled_from([8, 2**40]))
def test_each_eliminated_variable_joins_the_fewest_new_pairs(n, seed, widest):
    rng = np.random.default_rng(seed)
    scopes = [rng.choice(n, min(n, rng.integers(2, 4)), replace=False).tolist() for _ in range(n + 3)]
    joined, left = {frozenset(pair) for scope in scopes for pair in combinations(scope, 2)}, set(range(n))
    for variable, *others in _greedy(dict.fromkeys(range(n), 2), scopes, widest):
        around = {one: {other for other in left if {one, other} in joined} for one in left}
        fills = {
            one: sum(set(pair) not in joined for pair in combinations(own, 2))
            for one, own in around.items()
            if 2 ** len(own) <= widest
        }
        assert set(others) == around[variable]
        assert not fills or fills[variable] == min(fills.values())
        joined |= set(map(frozenset, combinations(others, 2)))
        left.remove(variable)
    assert not left
