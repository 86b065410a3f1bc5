"""At extreme parameters a solver is right, says that it is not, or refuses."""

import warnings
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import assert_agrees

import factorgraph as fg
from factorgraph import models
from factorgraph.solvers import (
    AMP,
    BeliefPropagation,
    DecimationSampler,
    DensityEvolution,
    Exact,
    MaximumLikelihood,
    MonteCarlo,
    PopulationDynamics,
    StateEvolution,
    draw_instance,
    find_dynamical,
)

BETAS = st.sampled_from([0.0, 1e-9, 0.3, 5.0, 50.0]) | st.floats(0.01, 50)
KAPPAS = st.sampled_from([-10.0, 0.0, 10.0])
PARISI = st.sampled_from([1e-6, 1e-3, 1 - 1e-9, 1.0])
CHAINS = st.sampled_from([1, 2])
SEEDS = st.integers(0, 1000)

BP = BeliefPropagation(seed=0, check_stability=True)
GRID = DensityEvolution(max_sweeps=200)
TEN = PopulationDynamics(size=10, seed=0, max_sweeps=600)


def trusted(solve, *arguments, **options):
    """The result, or None if it is flagged or refused. No figure of any result may be NaN."""
    with warnings.catch_warnings(), suppress(fg.FactorGraphError):
        warnings.simplefilter("ignore", fg.ConvergenceWarning)
        warnings.simplefilter("ignore", fg.StabilityWarning)
        result = solve(*arguments, **options)
        for name, figure in result.summary().items():
            if isinstance(figure, float | fg.Estimate):
                assert not np.isnan([float(figure), getattr(figure, "error", 0.0)]).any(), name
        assert np.isfinite(getattr(result, "marginals", 0.0)).all()
        return result if result.converged and not result.doubts() else None
    return None


def log_cosh(x):
    return np.logaddexp(x, -x) - np.log(2)


def small_models(beta, degree):
    graphs = fg.RandomRegular(degree)
    return [
        models.Ising(coupling=-1.0, field=0.5, beta=beta, graphs=graphs),
        models.RandomFieldIsing(beta=beta, disorder=1.0, graphs=graphs),
    ]


@given(BETAS, KAPPAS, SEEDS)
@settings(max_examples=20)
def test_propagation_is_exact_on_pairs(beta, kappa, seed):
    planted = models.PlantedSpinGlass(kappa=kappa, beta=beta, graphs=fg.RandomRegular(1))
    for model in *small_models(beta, 1), planted:
        graph = draw_instance(model, 8, seed=seed).graph
        exact, bethe = Exact().solve(graph), BP.solve(graph)
        assert bethe.free_entropy == pytest.approx(exact.free_entropy, abs=1e-9)
        assert bethe.marginals == pytest.approx(exact.marginals, abs=1e-9)


@given(BETAS, PARISI)
@settings(max_examples=10)
def test_surveys_are_exact_on_pairs(beta, x):
    graph = models.RandomFieldIsing(beta=beta, disorder=1.0, graphs=fg.RandomRegular(1)).draw(8, 0)
    surveys = BeliefPropagation(seed=0).solve(graph, fg.OneRSB(x=x))
    assert surveys.free_entropy == pytest.approx(Exact().solve(graph).free_entropy, abs=1e-6)


@given(BETAS, SEEDS)
@settings(max_examples=15)
def test_propagation_on_rings_misses_at_most_their_two_states(beta, seed):
    graph = models.Ising(beta=beta, graphs=fg.RandomRegular(2)).draw(12, seed)
    gap = Exact().solve(graph).log_partition - BeliefPropagation(seed=0).run(graph).log_partition
    assert -1e-6 <= gap <= 4 * np.log(2) + 1e-6


@given(BETAS, st.sampled_from([1, 2, 3]), SEEDS)
@example(50.0, 1, 0)
@example(50.0, 3, 0)
@example(50.0, 2, 31)
@example(5.0, 1, 0)
@example(5.0, 3, 0)
@settings(max_examples=8)
def test_monte_carlo_is_not_fooled_by_stuck_chains(beta, degree, seed):
    for model in small_models(beta, degree):
        graph = draw_instance(model, 10 if degree == 3 else 8, seed=seed).graph
        result = trusted(MonteCarlo(seed=0, max_burn_in=1024, sweeps=30_000).solve, graph)
        assert result or beta > 1
        if result:
            assert np.abs(result.marginals - Exact().solve(graph).marginals).max() < 0.15


def test_stuck_chains_are_flagged_without_tempering():
    graph = draw_instance(small_models(50.0, 3)[0], 10, seed=0).graph
    with pytest.warns(fg.ConvergenceWarning, match="by chance"):
        assert not MonteCarlo(seed=0, tempering=False).solve(graph).converged


@given(BETAS, KAPPAS, CHAINS, SEEDS)
@settings(max_examples=20)
def test_signals_and_decimated_samples_are_typical(beta, kappa, degree, seed):
    model = models.PlantedSpinGlass(kappa=kappa, beta=beta, graphs=fg.RandomRegular(degree))
    instance = draw_instance(model, 10, seed=seed)
    graph = instance.graph
    lowest = Exact().solve(graph).log_partition - 20
    assert graph.log_weight(instance.signal) > lowest
    if degree == 1:
        assert graph.log_weight(DecimationSampler(seed=0).sample(graph)) > lowest


@given(BETAS, st.sampled_from([-1.0, 1.0]), CHAINS, st.sampled_from([None, "random", fg.Polarised(1)]))
@example(50.0, 1.0, 2, fg.Polarised(1))
@settings(max_examples=15)
def test_a_chain_forgets_its_start(beta, coupling, degree, start):
    model = models.Ising(coupling=coupling, beta=beta, graphs=fg.RandomRegular(degree))
    for solver in GRID, TEN:
        result = solver.solve(model, start=start)
        assert_agrees(result.free_entropy, np.log(2) + degree / 2 * log_cosh(beta), 1e-9)
        assert_agrees(result.q, 0.0, 1e-9)


@given(BETAS, CHAINS, PARISI | st.none())
@example(10.0, 2, None)
@settings(max_examples=12)
def test_a_chain_is_no_glass(beta, degree, x):
    model = models.Ising(coupling=-1.0, beta=beta, graphs=fg.RandomRegular(degree))
    for solver in GRID, TEN:
        result = solver.solve(model, fg.OneRSB(x=x))
        assert not result.is_glassy
        assert_agrees(result.free_entropy, np.log(2) + degree / 2 * log_cosh(beta), 1e-9)


@given(BETAS, KAPPAS, CHAINS, st.sampled_from(["informed", "uninformed"]))
@example(5.0, 10.0, 1, "uninformed")
@example(50.0, 0.0, 2, "informed")
@settings(max_examples=15)
def test_a_planted_chain_hides_its_signal(beta, kappa, degree, start):
    """Each bond is on its own, and the rare sign that contradicts the prior counts in the errors."""
    model = models.PlantedSpinGlass(kappa=kappa, beta=beta, graphs=fg.RandomRegular(degree))
    bias = np.tanh(kappa) * np.tanh(beta)
    bond = sum((1 + sign * bias) / 2 * log_cosh(kappa + sign * beta) for sign in (-1, 1))
    for solver in GRID, TEN:
        result = solver.run(model, start=start)
        assert_agrees(result.q_planted, 0.0, 1e-9)
        if result.converged:
            assert_agrees(result.free_entropy, np.log(2) + degree / 2 * bond, 1e-7)


@given(st.floats(0.01, 50))
@example(50.0)
@settings(max_examples=3)
def test_strong_disorder_is_resolved(beta):
    """Lone spins in normal fields, against a fine sum."""
    model = models.RandomFieldIsing(beta=beta, disorder=1.0, graphs=fg.ErdosRenyi(0.0))
    fields = np.linspace(-8, 8, 100_001)
    q = np.average(np.tanh(beta * fields) ** 2, weights=np.exp(-(fields**2) / 2))
    assert_agrees(GRID.solve(model).q, q, 1e-4)


@given(st.floats(0.01, 8), CHAINS)
@settings(max_examples=3)
def test_grid_and_population_agree_on_chains_in_random_fields(beta, degree):
    model = models.RandomFieldIsing(beta=beta, disorder=1.0, graphs=fg.RandomRegular(degree))
    exact, sampled = GRID.solve(model), PopulationDynamics(size=1000, seed=0).solve(model)
    assert_agrees(sampled.q, exact.q, 1e-4)
    assert_agrees(sampled.free_entropy, exact.free_entropy, 1e-4)


@given(st.floats(1, 50))
@example(5.0)
@settings(max_examples=5)
def test_a_cold_ferromagnet_of_degree_fifty_is_in_its_ground_state(beta):
    model = models.Ising(beta=beta, graphs=fg.RandomRegular(50))
    assert_agrees(TEN.solve(model).free_entropy, 25 * beta, 1e-9)
    assert BP.solve(model.draw(52, 0)).free_entropy == pytest.approx(25 * beta)
    if result := trusted(GRID.run, model):
        assert_agrees(result.free_entropy, 25 * beta, 1e-7)


@given(st.sampled_from([3, 4, 50]))
def test_exactly_on_a_threshold_nothing_is_ordered(degree):
    graphs, glassy = fg.RandomRegular(degree), np.arctanh((degree - 1) ** -0.5)
    for beta, model in [
        (critical := np.arctanh(1 / (degree - 1)), models.Ising(beta=critical, graphs=graphs)),
        (glassy, models.DilutedPSpin(beta=glassy, graphs=graphs)),
    ]:
        for solver in GRID, TEN:
            result = solver.run(model)
            assert_agrees(result.free_entropy, np.log(2) + degree / 2 * log_cosh(beta), 1e-9)
            assert_agrees(result.q, 0.0, 1e-6)


@given(st.sampled_from([3, 4, 50]), st.sampled_from([5.0, 50.0]), st.sampled_from([10, 300]))
@settings(max_examples=12)
def test_a_cold_glass_does_not_pass_for_replica_symmetric(degree, beta, size):
    result = TEN.replace(size=size).run(models.DilutedPSpin(beta=beta, graphs=fg.RandomRegular(degree)))
    assert result.doubts() or not result.converged


@pytest.mark.parametrize("x", [1e-6, None])
def test_ten_members_agree_with_the_grid_on_a_cold_glass(x):
    model = models.Ising(coupling=-10.0)
    exact, sampled = (solver.run(model, fg.OneRSB(x=x)) for solver in (GRID, TEN))
    assert exact.converged
    assert_agrees(sampled.free_entropy, exact.free_entropy)
    assert_agrees(sampled.q1, exact.q1)


@given(BETAS, PARISI | st.none())
@example(1.0, None)
@settings(max_examples=15)
def test_state_evolution_of_the_spherical_pair_model(beta, x):
    model = models.SphericalPSpin(p=2, beta=beta)
    expected = beta**2 / 4 if beta <= 1 else beta - 0.75 - np.log(beta) / 2
    assert_agrees(StateEvolution().solve(model).free_entropy, expected, 1e-8)
    if result := trusted(StateEvolution(max_sweeps=300).run, model, fg.OneRSB(x=x)):
        assert_agrees(result.free_entropy, expected, 1e-6)


@given(st.sampled_from([0.0, 1.0, 2500.0]) | st.floats(0, 2500))
@settings(max_examples=15)
def test_state_evolution_of_a_spiked_matrix(snr):
    result = StateEvolution().solve(models.SpikedTensor(p=2, snr=snr))
    assert_agrees(result.q, 1 - 1 / max(snr, 1), 1e-6)


@given(BETAS, st.sampled_from([AMP, BeliefPropagation]), st.sampled_from([fg.RS(), fg.OneRSB(x=1e-6)]))
@settings(max_examples=12)
def test_gaussian_messages_lie_between_the_bounds(beta, solver, replicas):
    """Φ is at least that of the fields alone, and at most the annealed one."""
    graph = models.SherringtonKirkpatrick(beta=beta, field=0.5).draw(100, 0)
    result = trusted(solver(seed=0, max_sweeps=100).run, graph, fg.GaussianDense(replicas))
    assert result or beta > 0.5
    if result:
        excess = result.free_entropy - np.log(2) - log_cosh(beta / 2)
        assert -0.05 * beta - 1e-9 <= excess <= beta**2 / 4 + 0.05 * beta + 1e-9


@given(st.sampled_from([0.0, 50.0]), st.sampled_from([-10.0, 10.0]), CHAINS)
@settings(max_examples=4)
def test_learning_admits_that_saturated_parameters_are_unknown(beta, kappa, degree):
    model = models.PlantedSpinGlass(kappa=kappa, beta=beta, graphs=fg.RandomRegular(degree))
    data, solver = draw_instance(model, 40, seed=0).observations, MaximumLikelihood(seed=0, starts=2)
    with pytest.warns((fg.StabilityWarning, fg.ConvergenceWarning)):
        result = solver.solve(model, data, ["kappa", "beta"])
    assert np.isfinite(result.log_evidence)
    assert result.doubts() or not result.converged


def test_the_noise_of_inner_populations_is_told_and_flagged_when_large():
    """The scatter of 12 runs has a relative error of 0.21, and the estimate is good to a factor of about 1.5."""
    graph, ansatz = models.Ising(coupling=-1.2).draw(30, 0), fg.OneRSB(x=0.2, inner=256)
    runs = [BeliefPropagation(seed=seed).solve(graph, ansatz, start="uniform") for seed in range(12)]
    scatter = np.std([run.free_entropy for run in runs], ddof=1)
    assert 0.4 < scatter / runs[0].free_entropy_noise < 2.5
    frozen = models.Potts(q=3, coupling=50.0, graphs=fg.RandomRegular(2)).draw(12, 0)
    for x in 0.3, None:
        with pytest.warns(fg.ConvergenceWarning, match="raise OneRSB's inner"):
            BeliefPropagation(seed=0).solve(frozen, fg.OneRSB(x=x))


@pytest.mark.parametrize(
    ("size", "between"), [(1000, (0.6, 0.9)), pytest.param(4096, (0.745, 0.78), marks=pytest.mark.slow)]
)
def test_the_error_of_a_sampled_bisection_covers_the_bias_of_a_small_population(size, between):
    """The bias is ten times the last interval or more. The reference is an independent computation."""
    solver = PopulationDynamics(size=size, seed=0)
    found = find_dynamical(None, lambda t: models.DilutedPSpin(beta=1 / t), between, solver=solver)
    assert abs(found.value - 0.7528) < 2 * found.error < 0.05
