import copy

import igraph
import numpy as np
import pytest
from scipy import sparse

import factorgraph as fg
from factorgraph.models import Ising
from factorgraph.solvers import BeliefPropagation, DecimationSampler, Exact, MonteCarlo

EDGES, COUPLINGS = np.array([[0, 1], [0, 3], [1, 2], [2, 3]]), np.array([0.5, -0.2, 0.8, 0.3])
UPPER = sparse.coo_array((COUPLINGS, EDGES.T), shape=(5, 5))


@pytest.mark.parametrize(
    "source",
    [igraph.Graph(5, EDGES.tolist(), edge_attrs={"weight": COUPLINGS}), UPPER, UPPER.T, UPPER + UPPER.T],
)
def test_igraph_and_sparse_matrices_equal_arrays(source):
    expected = Exact().solve(fg.FactorGraph.ising(EDGES, COUPLINGS, 0.1, n=5)).marginals
    assert Exact().solve(fg.FactorGraph.ising(source, fields=0.1)).marginals == pytest.approx(expected)
    model = Ising(coupling=COUPLINGS, field=0.1, graphs=fg.FixedGraph(source))
    assert Exact().solve(model.draw()).marginals == pytest.approx(expected)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (
            lambda: fg.FactorGraph.ising(EDGES, [0, 0, np.nan, 0]),
            r"factor 2 of 'bond' \(on variables \[1, 2\]\)",
        ),
        (lambda: fg.FactorGraph.ising(EDGES, 1, [0, np.inf, 0, 0]), "factor 1 of 'field'"),
        (lambda: fg.FactorGraph.ising(EDGES, [1, 2]), "2 values for 4 factors"),
        (lambda: fg.FactorGraph.ising(EDGES, n=3), "outside the graph"),
        (lambda: fg.FactorGraph.ising([[0, 1], [2, 2]]), "factor 1 .* a variable twice"),
        (lambda: fg.FactorGraph.ising([[0, -1]]), "numbered from 0"),
        (lambda: fg.FactorGraph.ising([[0, 1.5]]), "whole numbers"),
        (lambda: fg.FactorGraph.ising(UPPER + 2 * UPPER.T), "not symmetric"),
        (lambda: fg.FactorGraph.from_tables([2, 2], [([0], [1, 1]), ([1], [1, np.nan])]), "factor 1 .* NaN"),
        (lambda: fg.FactorGraph.from_tables([2], [([0], [1, -1])]), "factor 0 has a negative"),
        (
            lambda: fg.FactorGraph.from_tables([2, 3], [([0, 1], np.ones((3, 2)))]),
            "factor 0 has a table of shape",
        ),
        (lambda: fg.FactorGraph.from_tables([2], [([0, 0], np.ones(4))]), "a variable twice"),
        (lambda: fg.FactorGraph.ising(EDGES).condition({1: 0}), "variable 1 is given the value 0"),
        (lambda: fg.FactorGraph.ising(EDGES).condition({9: 1}), "variable 9"),
        (lambda: BeliefPropagation(damping=1.0), "damping"),
        (lambda: BeliefPropagation().solve(Ising()), "draw_instance"),
    ],
)
def test_bad_input_names_its_cause(build, cause):
    with pytest.raises(fg.InputError, match=cause):
        build()


@pytest.mark.parametrize(
    "build",
    [
        lambda: fg.FactorGraph.ising([[0, 10**12]]),
        lambda: fg.FactorGraph.from_tables([10**12], []),
        lambda: Ising().draw(10**12),
        lambda: fg.FactorGraph(60, fg.Finite(0, 1), {"wide": fg.FactorGroup(lambda *s: sum(s), [range(60)])}),
    ],
)
def test_what_cannot_fit_is_refused(build):
    with pytest.raises(fg.TooLargeError):
        build()


def test_a_graph_keeps_its_own_arrays():
    edges, couplings = EDGES.astype(np.int32), COUPLINGS.copy()
    graph = fg.FactorGraph.ising(edges, couplings)
    edges[:], couplings[:] = 0, 9
    assert graph.log_weight([1, 1, 1, 1]) == pytest.approx(COUPLINGS.sum())


def test_solvers_never_change_the_graph():
    graph, solver = Ising(coupling=0.3, field=0.2).draw(20, 0), BeliefPropagation(seed=0)
    before = solver.solve(graph).marginals
    for other in DecimationSampler(seed=0), MonteCarlo(seed=0), Exact():
        other.solve(graph)
    graph.condition({0: 1})
    assert np.array_equal(solver.solve(graph).marginals, before)
    assert np.array_equal(solver.solve(copy.deepcopy(graph)).marginals, before)
