import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from support import Tables, loopy_graphs

import factorgraph as fg
from factorgraph.solvers import Exact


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
