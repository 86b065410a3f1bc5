"""Population dynamics and density evolution under the RS ansatz."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from references import PLANTED_RS
from scipy import stats
from support import assert_agrees
from zoo import GaussianChannels, HardCore, Labelled, Lopsided, PlantedThreeStates, ThreeStates

import factorgraph as fg
from factorgraph.models import Ising, PlantedSpinGlass
from factorgraph.solvers import BeliefPropagation, DensityEvolution, PopulationDynamics, draw_instance

GRID, SAMPLED = DensityEvolution(), PopulationDynamics(size=20_000, seed=0)
PLANTED = PlantedSpinGlass(kappa=0.4, beta=1.2)
GLASS = Ising(coupling=fg.Choice([-1, 1]), beta=1 / 0.8, graphs=fg.RandomRegular(6))
FIGURES = (
    "free_entropy",
    "energy",
    "entropy",
    "q",
    "overlap",
    "q_planted",
    "prior_overlap",
    "mutual_information",
)


def planted(row):
    return PlantedSpinGlass(kappa=row.kappa, beta=row.beta, graphs=fg.RandomRegular(row.degree))


@pytest.mark.parametrize("start", ["uninformed", "informed"])
@pytest.mark.parametrize("row", PLANTED_RS, ids=str)
def test_density_evolution_gives_the_reference_values(row, start):
    result = GRID.solve(planted(row), fg.RS(), start=start)
    smooth = [float(each) for each in (result.q, result.q_planted, result.free_entropy)]
    assert smooth == pytest.approx([row.q, row.q, row.free_entropy], abs=1e-7)
    assert [float(result.overlap), float(result.prior_overlap)] == pytest.approx(
        [row.overlap, row.prior_overlap], abs=1e-4
    )


@pytest.mark.parametrize("row", PLANTED_RS, ids=str)
def test_population_dynamics_gives_them_within_its_errors(row):
    result = SAMPLED.solve(planted(row))
    for name in "q", "overlap", "prior_overlap", "free_entropy":
        assert_agrees(getattr(result, name), getattr(row, name), slack=1e-5)
        assert getattr(result, name).error < 0.01
    assert_agrees(result.q_planted, row.q)


def test_the_rs_glass_is_solved_and_reported_unstable():
    with pytest.warns(fg.StabilityWarning, match="spin_glass"):
        result = GRID.solve(GLASS)
    found = [-0.8 * float(result.free_entropy), float(result.energy), float(result.q)]
    assert found == pytest.approx([-1.863812, -1.816348, 0.686431], abs=2e-6)
    assert "NOT VALID" in repr(result)
    sampled = SAMPLED.run(GLASS).stability
    assert sampled.unstable == result.stability.unstable == ["spin_glass"]
    assert sampled["spin_glass"] == pytest.approx(
        result.stability["spin_glass"], abs=4 * sampled.errors["spin_glass"]
    )


@pytest.mark.parametrize(
    ("model", "inference"),
    [
        (Ising(coupling=stats.norm(), field=stats.norm(0.1, 0.5), beta=0.7), None),
        (Ising(coupling=0.6, graphs=fg.ErdosRenyi(3)), None),
        (Lopsided(), None),
        (Labelled(kappa=0.2, beta=0.5), None),
        (GaussianChannels(), None),
        (PLANTED, PLANTED.replace(kappa=0.1, beta=1.0)),
    ],
    ids=lambda each: type(each).__name__,
)
def test_the_two_solvers_agree(model, inference):
    exact, sampled = (solver.solve(model, inference=inference) for solver in (GRID, SAMPLED))
    for name in FIGURES:
        if getattr(exact, name) is not None:
            assert_agrees(getattr(sampled, name), getattr(exact, name), slack=1e-9)
    for name, mean in exact.term_means.items():
        assert_agrees(sampled.term_means[name], mean)


@pytest.mark.parametrize(
    "model",
    [
        ThreeStates(),
        HardCore(fugacity=2.0, graphs=fg.ErdosRenyi(3)),
        PlantedSpinGlass(kappa=0.5, beta=0.7, graphs=fg.ErdosRenyi(3)),
        Labelled(kappa=0.5, beta=0.7),
        PlantedThreeStates(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_belief_propagation_on_large_instances_agrees_with_the_ensemble(model):
    theory, rows = SAMPLED.solve(model), []
    for seed in range(8):
        instance = draw_instance(model, 10_000, seed=seed)
        result = BeliefPropagation(seed=seed).solve(instance.graph)
        rows.append({"free_entropy": result.free_entropy, "energy": result.energy})
        if theory.overlap is not None:
            rows[-1] |= {"overlap": instance.overlap(result), "q": instance.q(result)}
    for name in rows[0]:
        values = [row[name] for row in rows]
        assert_agrees(getattr(theory, name), fg.Estimate(np.mean(values), stats.sem(values)))


@settings(max_examples=15)
@given(st.floats(-0.8, 0.9), st.floats(0.05, 2.0), st.integers(3, 4))
def test_nishimori_holds_when_matched(kappa, beta, degree):
    result = GRID.run(
        PlantedSpinGlass(kappa=kappa * 2 / (degree - 1), beta=beta, graphs=fg.RandomRegular(degree))
    )
    assert float(result.q) == pytest.approx(float(result.q_planted), abs=1e-6)


def test_nishimori_fails_when_mismatched():
    result = GRID.solve(PLANTED, inference=PLANTED.replace(beta=1.0))
    assert float(result.q_planted) > float(result.q) + 0.01
    assert result.mutual_information is None


@settings(max_examples=10)
@given(st.floats(0.2, 1.2))
def test_the_derivative_of_the_free_entropy_is_the_mean_of_the_term(strength):
    low, middle, high = (GRID.solve(Lopsided(strength=strength * np.exp(step))) for step in (-1e-4, 0, 1e-4))
    assert float(high.free_entropy - low.free_entropy) / 2e-4 == pytest.approx(
        float(middle.term_means["bond"]), abs=1e-6
    )


def test_the_derivative_holds_for_an_assumed_channel_too():
    low, middle, high = (
        GRID.solve(PLANTED, inference=PLANTED.replace(beta=1.2 * np.exp(step))) for step in (-1e-4, 0, 1e-4)
    )
    assert float(high.free_entropy - low.free_entropy) / 2e-4 == pytest.approx(
        float(middle.term_means["sign"]), abs=1e-6
    )


def test_below_the_threshold_the_information_is_that_of_independent_edges():
    result = GRID.solve(PlantedSpinGlass(kappa=0.0, beta=0.5))
    assert float(result.mutual_information) == pytest.approx(
        1.5 * (0.5 * np.tanh(0.5) - np.log(np.cosh(0.5))), abs=1e-10
    )
    assert float(result.log_evidence) == pytest.approx(-1.5 * np.log(2), abs=1e-10)


@pytest.mark.parametrize("solver", [GRID, SAMPLED], ids=["grid", "sampled"])
def test_a_users_observable_and_the_law_of_the_marginals(solver):
    result = solver.solve(PLANTED, observables={"agreement": lambda law: law.magnetisations * law.signal})
    assert_agrees(result.observables["agreement"], PLANTED_RS[2].q, slack=1e-5)
    law = result.marginal_law
    assert law.weights @ law.magnetisations**2 == pytest.approx(PLANTED_RS[2].q, abs=0.01)


def test_the_grids_error_covers_its_distance_from_a_finer_grid():
    coarse, fine = (DensityEvolution(spacing=spacing).solve(PLANTED) for spacing in (0.3, 0.05))
    assert 1e-9 < abs(float(coarse.q - fine.q)) < coarse.q.error < 1e-3


def test_a_run_stops_at_a_sweep_count_or_an_error_and_can_go_on():
    with pytest.warns(fg.ConvergenceWarning, match="raise sweeps"):
        short = SAMPLED.replace(sweeps=20).solve(planted(PLANTED_RS[1]))
    assert short.sweeps == 20
    longer = SAMPLED.replace(error=3e-4).solve(PLANTED, start=short)
    assert longer.q.error < 5e-4
    assert_agrees(longer.q, PLANTED_RS[2].q)
    assert_agrees(
        GRID.solve(PLANTED, start=GRID.solve(PLANTED.replace(beta=1.0))).q, PLANTED_RS[2].q, slack=1e-8
    )


def test_a_seed_gives_one_result_for_any_number_of_threads():
    one, two = (
        PopulationDynamics(size=100_000, sweeps=16, seed=3, threads=count).run(PLANTED) for count in (1, 2)
    )
    assert (one.q, one.free_entropy) == (two.q, two.free_entropy)


def test_progress_goes_to_standard_error(capsys):
    SAMPLED.replace(progress=True).solve(PLANTED)
    assert "sweeps" in capsys.readouterr().err


@pytest.mark.parametrize(
    "model", [HardCore(fugacity=1.0), ThreeStates(), Labelled(kappa=0.5, beta=0.7)], ids=str
)
def test_density_evolution_names_the_solver_that_can(model):
    with pytest.raises(fg.UnsupportedError, match="PopulationDynamics"):
        GRID.solve(model)


@pytest.mark.slow
def test_huge_couplings_are_solved_in_logarithms():
    result = SAMPLED.solve(Ising(field=fg.Choice([-0.5, 1.0]), beta=50.0))
    assert_agrees(result.energy, -1.75)


@pytest.mark.slow
@pytest.mark.parametrize("beta", [1.1 * 0.817572923, 1.5], ids=["near", "far"])
def test_errors_are_calibrated(beta):
    model = PLANTED.replace(beta=beta)
    exact, runs = GRID.solve(model), [PopulationDynamics(seed=seed).solve(model) for seed in range(100)]
    for name in "free_entropy", "q", "q_planted", "overlap", "energy":
        misses = np.array([float(getattr(run, name) - getattr(exact, name)) for run in runs])
        errors = np.array([getattr(run, name).error for run in runs])
        print(name, (np.abs(misses) < 2 * errors).sum(), errors.mean() / np.sqrt((misses**2).mean()))
        assert (np.abs(misses) < 2 * errors).sum() >= 88
        assert errors.mean() < 2 * np.sqrt((misses**2).mean())
