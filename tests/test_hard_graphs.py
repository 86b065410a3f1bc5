"""Zeros, huge weights, hubs and degenerate shapes."""

import numpy as np
import pytest
from support import Tables

import factorgraph as fg
from factorgraph.solvers import BeliefPropagation, DecimationSampler, Exact, MonteCarlo

BP = BeliefPropagation(seed=0, tolerance=1e-12)
SOLVERS = [BP, Exact(), MonteCarlo(seed=0), DecimationSampler(seed=0)]
EITHER = pytest.mark.parametrize("solver", [BP, Exact()])
LOOP = pytest.mark.parametrize("loop", [False, True])


def chain(n):
    return np.stack([np.arange(n - 1), np.arange(1, n)], axis=1)


def ising(edges, couplings, fields, loop):
    """With `loop`, three free spins on a triangle of zero couplings stand beside the graph."""
    n = len(fields)
    couplings = np.broadcast_to(couplings, len(edges))
    if loop:
        edges = np.concatenate([edges, n + np.array([[0, 1], [1, 2], [2, 0]])])
        couplings = np.append(couplings, np.zeros(3))
    return fg.FactorGraph.ising(edges, couplings, np.append(fields, np.zeros(3)))


@EITHER
def test_a_zero_on_a_chain_is_exact(solver):
    bond = np.array([[2.0, 1], [1, 2]])
    result = solver.solve(Tables([2] * 3, [([0], [0, 1]), ([0, 1], bond), ([1, 2], bond)]).graph)
    assert result.marginals[0].tolist() == [0, 1]
    assert result.marginals[2] == pytest.approx([4 / 9, 5 / 9])
    assert 3 * result.entropy == pytest.approx(2 * (np.log(3) - 2 / 3 * np.log(2)))


def test_evidence_on_a_loopy_graph_cuts_the_loop():
    graph = fg.FactorGraph.ising([[0, 1], [1, 2], [2, 3], [3, 0]], [0.9, -0.5, 0.7, 1.1], 0.2).condition(
        {2: -1}
    )
    result, exact = BP.solve(graph), Exact().solve(graph)
    assert result.marginals[2].tolist() == [1, 0]
    assert result.marginals == pytest.approx(exact.marginals, abs=1e-10)
    assert (result.log_partition, result.entropy) == pytest.approx((exact.log_partition, exact.entropy))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("factors", "cause"),
    [
        ([([1], [1, 0]), ([1], [0, 1])], "variable 1"),
        ([([], 0.0)], "factor 0"),
        ([([0], [1, 1]), ([0, 1], np.zeros(4))], "factor 1"),
    ],
)
def test_a_contradiction_is_named(solver, factors, cause):
    with pytest.raises(fg.ContradictionError, match=cause):
        solver.solve(fg.FactorGraph.from_tables([2, 2], factors))


@EITHER
def test_impossible_evidence_is_a_contradiction(solver):
    graph = Tables([2] * 3, [([0, 1], np.eye(2)), ([1, 2], np.eye(2))]).graph.condition({0: 0, 2: 1})
    with pytest.raises(fg.ContradictionError, match="variable"):
        solver.solve(graph)


@EITHER
@LOOP
@pytest.mark.parametrize("size", [50, 1000])
def test_huge_couplings_on_a_chain(solver, size, loop):
    couplings = size * np.array([1.0, -1, 1, 1, -1])
    result = solver.solve(ising(chain(6), couplings, [0.3, 0, 0, 0, 0, 0], loop))
    assert result.magnetisations[:6] == pytest.approx(
        np.tanh(0.3) * np.array([1, 1, -1, -1, -1, 1]), abs=1e-9
    )
    assert result.log_partition == pytest.approx(5 * size + np.log(16 * np.cosh(0.3)), abs=1e-9)


@LOOP
@pytest.mark.parametrize("size", [20, 50, 1000])
def test_huge_fields_that_cancel_across_a_huge_coupling(size, loop):
    graph = ising(chain(3), 2.0 * size, [size, 0.25, -size], loop)
    assert BP.solve(graph).magnetisations[:3] == pytest.approx(np.tanh(0.25), abs=1e-9)


@pytest.mark.parametrize(("solver", "loop"), [(BP, False), (BP, True), (Exact(), False)])
def test_a_star_with_100000_leaves(solver, loop):
    leaves = 100_000
    edges = np.stack([np.zeros(leaves, int), np.arange(1, leaves + 1)], axis=1)
    result = solver.solve(ising(edges, 0.5, np.append(0, np.full(leaves, 0.1)), loop))
    assert result.magnetisations[:2] == pytest.approx([1, np.tanh(0.6)])
    assert result.log_partition == pytest.approx(leaves * np.log(2 * np.cosh(0.6)) + np.log(8), rel=1e-11)


@pytest.mark.parametrize("states", [2, 3])
def test_a_hub_whose_partial_products_overflow(states):
    """A thousand strong pulls one way, and then a thousand the other."""
    pull, factors = np.exp(4 * np.eye(states)), []
    for leaf in range(1, 2001):
        factors += [([0, leaf], pull), ([leaf], np.exp(3.0 * (np.arange(states) == (leaf > 1000))))]
    factors += [([2001 + i, 2001 + (i + 1) % 3], np.ones((states, states))) for i in range(3)]
    result = BP.replace(tolerance=1e-9).solve(Tables([states] * 2004, factors).graph)
    assert result.marginals[0][:2] == pytest.approx([0.5, 0.5], abs=1e-8)
    assert np.isfinite(result.messages.log_weights).all()


@pytest.mark.parametrize("coupling", [[-50] * 6, [50, 50, 50, 50, 50, -50], [50, -50, 50, -50, -50, -50]])
@pytest.mark.parametrize("seed", range(5))
def test_a_frustrated_clique_is_flagged(coupling, seed):
    graph = fg.FactorGraph.ising(np.transpose(np.triu_indices(4, 1)), coupling)
    with pytest.warns(fg.ConvergenceWarning, match="MonteCarlo or Exact"):
        BeliefPropagation(seed=seed).solve(graph)


def test_a_pair_coupled_twice_is_one_factor():
    result = BP.solve(fg.FactorGraph.ising([[0, 1], [1, 0]], [0.7, 0.5], [0.4, 0]))
    assert result.magnetisations[1] == pytest.approx(np.tanh(1.2) * np.tanh(0.4))
    assert result.log_partition == pytest.approx(np.log(4 * np.cosh(1.2) * np.cosh(0.4)))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "tables",
    [
        Tables([2, 3], []),
        Tables([1], []),
        Tables([1, 1, 2], [([0, 1], np.full((1, 1), 3.0)), ([1, 2], np.array([[1.0, 2]]))]),
        Tables([2] * 5, [([0, 1], 1 + np.eye(2)), ([4, 3], 1 + np.eye(2))]),
        Tables([350, 350], [([0, 1], 1 + np.eye(350))]),
    ],
)
def test_degenerate_graphs(solver, tables):
    result = solver.solve(tables.graph)
    if hasattr(result, "log_partition"):
        assert result.log_partition == pytest.approx(np.log(tables.weights.sum()))
    else:
        assert (result.configuration < tables.cardinalities).all()


@pytest.mark.parametrize("sizes", [(2, 3), (3, 4), (2, 8), (2, 12)], ids=str)
@pytest.mark.parametrize("spread", [1.0, 100.0])
def test_a_large_tree_is_exact_in_each_specialised_kernel(sizes, spread):
    """Beside a triangle of ones, so that it is swept as a loopy graph."""
    rng, n = np.random.default_rng(0), 2600
    states = rng.integers(*sizes, n + 3)
    edges = [[rng.integers(child), child] for child in range(1, n)]
    factors = [(edge, spread * rng.normal(size=states[edge])) for edge in edges]
    factors += [(edge, np.zeros(states[edge])) for edge in ([n, n + 1], [n + 1, n + 2], [n + 2, n])]
    graph = fg.FactorGraph.from_tables(states, factors, logarithms=True)
    result, exact = BP.replace(tolerance=1e-10).solve(graph), Exact().solve(graph)
    assert result.log_partition == pytest.approx(exact.log_partition, rel=1e-11)
    assert result.beliefs.flat_probabilities == pytest.approx(exact.beliefs.flat_probabilities, abs=1e-8)
