import numpy as np
import pytest
from support import Tables, assert_follows, ising_tables

import factorgraph as fg
from factorgraph.models import Ising
from factorgraph.solvers import BeliefPropagation, DecimationSampler, Exact, MonteCarlo

RNG = np.random.default_rng(0)
TREE = Tables(
    [2, 3, 2, 2, 3],
    [
        ([1, 0], np.array([[1, 0], [2, 1], [0.5, 3]])),
        ([3, 1, 2], RNG.uniform(0.2, 2, (2, 3, 2))),
        ([4, 3], RNG.uniform(0.2, 2, (3, 2))),
        ([4], np.array([1, 0, 2])),
    ],
)
LOOPY = Tables(TREE.cardinalities, [*TREE.factors, ([0, 4], RNG.uniform(0.2, 2, (2, 3)))])
SPINS = ising_tables(
    5, [[0, 1], [1, 2], [2, 0], [2, 3], [3, 4], [4, 1]], RNG.normal(0, 0.6, 6), RNG.normal(0, 0.4, 5)
)


@pytest.mark.parametrize(
    ("sampler", "tables"),
    [(DecimationSampler, TREE), (Exact, LOOPY), (Exact, SPINS), (MonteCarlo, LOOPY), (MonteCarlo, SPINS)],
)
def test_samples_follow_the_measure(sampler, tables):
    assert_follows(sampler(seed=1).sample(tables.graph, 6000), tables.weights)


def test_decimation_that_reconverges_is_exact_on_a_tree_beside_a_trivial_loop():
    loop = [([5 + i, 5 + (i + 1) % 3], np.ones((2, 2))) for i in range(3)]
    graph = Tables([*TREE.cardinalities, 2, 2, 2], TREE.factors + loop).graph
    assert_follows(DecimationSampler(seed=1).sample(graph, 3000)[:, :5], TREE.weights)


@pytest.mark.parametrize("sampler", [DecimationSampler(seed=0), MonteCarlo(seed=0)])
@pytest.mark.parametrize("coupling", [0.4, 0.7, -0.5])
def test_a_large_sample_has_the_bethe_energy(sampler, coupling):
    graph = Ising(coupling=coupling).draw(10_000, 0)
    expected = BeliefPropagation(seed=0).solve(graph).term_means["bond"]
    # The variance of the log-weight is below 4 K² per edge at these couplings.
    tolerance = 4 * np.sqrt(4 * coupling**2 * 1.5 / graph.n)
    assert graph.log_weight(sampler.sample(graph)) / graph.n == pytest.approx(expected, abs=tolerance)


def test_decimation_works_no_harder_per_spin_on_a_larger_graph():
    small, large = (
        DecimationSampler(seed=0).solve(Ising(coupling=0.3).draw(n, 0)).updates / n for n in (4000, 16_000)
    )
    assert large < 1.1 * small


def test_decimation_flags_a_run_that_its_bound_cut_short():
    with pytest.warns(fg.ConvergenceWarning, match="raise max_updates"):
        result = DecimationSampler(seed=0, max_updates=5).solve(Ising(coupling=0.4).draw(500, 0))
    assert result.updates <= 5 * 500


def test_decimation_never_calls_a_failed_search_a_contradiction():
    triangle = Tables([2] * 3, [([i, (i + 1) % 3], 1 - np.eye(2)) for i in range(3)]).graph
    with pytest.raises(fg.SolverError, match="may still have solutions"):
        DecimationSampler(seed=0).sample(triangle)


@pytest.mark.parametrize("tables", [LOOPY, SPINS])
def test_monte_carlo_averages_are_exact_within_their_errors(tables):
    exact, result = Exact().solve(tables.graph), MonteCarlo(seed=0, sweeps=200_000).solve(tables.graph)
    assert abs(result.energy.value - exact.energy) < 4 * result.energy.error
    for mine, theirs in zip(result.marginals, exact.marginals, strict=True):
        assert mine == pytest.approx(
            theirs, abs=4 * np.sqrt(0.25 * 10 / 200_000)
        )  # autocorrelation time below 10


def test_monte_carlo_refuses_to_sample_a_glass():
    graph, sampler = Ising(coupling=-2.0).draw(5000, 0), MonteCarlo(seed=0, max_burn_in=2048)
    with pytest.raises(fg.SolverError, match="not equilibrated"):
        sampler.sample(graph)
    with pytest.warns(fg.ConvergenceWarning):
        assert not sampler.solve(graph).converged


def test_monte_carlo_lets_a_weak_field_choose_the_ordered_state():
    graph = Ising(coupling=0.8, field=0.01).draw(2000, 0)
    assert all(MonteCarlo(seed=seed).sample(graph).mean() > 0.9 for seed in range(6))


def test_monte_carlo_gives_one_result_for_any_number_of_threads():
    graph = Ising(coupling=0.3).draw(3000, 0)
    assert np.array_equal(*(MonteCarlo(seed=0, threads=threads).sample(graph, 3) for threads in (1, 2)))


@pytest.mark.parametrize("solver", [BeliefPropagation, DecimationSampler, Exact, MonteCarlo])
def test_a_positive_field_gives_a_positive_magnetisation(solver):
    graph = Ising(coupling=0.1, field=2.0).draw(20, 0)
    if solver is not DecimationSampler:
        assert solver(seed=0).solve(graph).magnetisations.min() > 0.9
    if solver is not BeliefPropagation:
        assert solver(seed=0).sample(graph, 20).mean() > 0.9
