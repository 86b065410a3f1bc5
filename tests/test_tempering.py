"""Parallel tempering, against exact weights."""

import numpy as np
import pytest
from support import Tables, assert_agrees, assert_follows, ising_tables

import factorgraph as fg
from factorgraph.models import Ising, PlantedSpinGlass
from factorgraph.solvers import DecimationSampler, Exact, MonteCarlo, draw_instance

TEMPERED = MonteCarlo(seed=0, tempering=True)
CLIQUE = [(i, j) for i in range(6) for j in range(i)]


def colourings():
    """Single updates can't get from one 3-colouring of a triangle to another."""
    different = 1 - np.eye(3)
    edges = [(0, 1), (1, 2), (2, 0), (2, 3)]
    return Tables([3] * 4, [*((edge, different) for edge in edges), ([0], np.array([1.0, 2.0, 4.0]))])


def mixed():
    rng = np.random.default_rng(0)
    scopes, sizes = [(0, 1, 2), (3, 1), (2, 3), (0,)], [2, 3, 4, 2]
    return Tables(sizes, [(s, np.exp(3 * rng.normal(size=[sizes[i] for i in s]))) for s in scopes])


@pytest.mark.parametrize(
    "tables",
    [ising_tables(6, CLIQUE, np.random.default_rng(1).normal(0, 2, 15), [0.2] * 6), colourings(), mixed()],
    ids=["glass", "colourings", "mixed"],
)
def test_samples_follow_the_weights(tables):
    graph = tables.graph
    assert_follows(TEMPERED.sample(graph, 4000), tables.weights)


def test_a_glass_has_the_exact_energy_and_overlaps():
    graph = Ising(coupling=-1.5).draw(60, 0)
    exact, result = Exact().solve(graph), TEMPERED.solve(graph)
    assert_agrees(result.energy, exact.energy)
    assert result.round_trips >= 64
    pairs = Exact(seed=0).sample(graph, 8000).reshape(2, -1, 60)
    squares = (pairs[0] * pairs[1]).mean(axis=1) ** 2, result.overlaps**2
    assert_agrees(*(fg.Estimate(each.mean(), each.std() / np.sqrt(len(each) / 2)) for each in squares))


def test_the_result_does_not_depend_on_threads():
    graph = Ising(coupling=-1.2).draw(100, 0)
    assert np.array_equal(*(TEMPERED.replace(threads=count).sample(graph) for count in (1, 2)))


def test_a_glassy_prior_is_tempered_and_refused_when_too_large():
    model = PlantedSpinGlass(kappa=-1.2, beta=0.5)
    instance = draw_instance(model, 400, seed=0)
    satisfied = instance.prior.log_weight(instance.signal) / (1.8 * 400)
    assert satisfied == pytest.approx(
        0.7946, abs=0.06
    )  # a sample scatters by 0.015, and so small an N lies lower
    with pytest.raises(fg.SolverError, match="tempering can't equilibrate 400,000 variables"):
        draw_instance(model, 400_000, seed=0)


def test_decimation_stays_available_for_a_glassy_prior():
    with pytest.warns(fg.ConvergenceWarning, match="biased"):
        draw_instance(
            PlantedSpinGlass(kappa=-1.2, beta=0.5), 300, seed=0, sampler=DecimationSampler(max_updates=500)
        )


@pytest.mark.slow
def test_two_thousand_spins_equilibrate_to_one_law_of_overlaps():
    graph = Ising(coupling=-1.2).draw(2000, 0)
    one, other = (MonteCarlo(seed=seed, tempering=True, sweeps=100_000).solve(graph) for seed in (0, 1))
    assert_agrees(one.energy, other.energy)
    assert np.mean(one.overlaps**2) == pytest.approx(np.mean(other.overlaps**2), rel=0.25)
