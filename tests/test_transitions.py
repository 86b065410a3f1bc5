"""Thresholds, branches and phases, against closed forms."""

import numpy as np
import pytest
from scipy.optimize import brentq, minimize_scalar
from support import assert_agrees
from zoo import HardCore, NoisyParities

import factorgraph as fg
from factorgraph.models import Ising, PlantedSpinGlass
from factorgraph.solvers import (
    DensityEvolution,
    PopulationDynamics,
    find_branches,
    find_crossing,
    find_phase,
    find_spinodal,
    find_threshold,
)

SAMPLED = PopulationDynamics(size=20_000, seed=0)


@pytest.mark.parametrize("degree", [3, 4, 5, 6])
def test_the_thresholds_of_the_planted_spin_glass(degree):
    graphs = fg.RandomRegular(degree)
    ferro, glass = np.arctanh(1 / (degree - 1)), -np.arctanh((degree - 1) ** -0.5)
    assert float(find_threshold(Ising(graphs=graphs), "coupling", (0, 2), "ferromagnetic")) == pytest.approx(
        ferro, abs=1e-8
    )
    assert float(find_threshold(Ising(graphs=graphs), "coupling", (-2, 0), "spin_glass")) == pytest.approx(
        glass, abs=1e-8
    )
    for kappa in 0.0, 0.7 * ferro, 0.9 * glass:

        def excess(beta, kappa=kappa):
            couplings = np.array([kappa + beta, kappa - beta])
            return (degree - 1) * (np.tanh(couplings) @ np.sinh(couplings)) / (
                2 * np.cosh(kappa) * np.cosh(beta)
            ) - 1

        found = find_threshold(
            PlantedSpinGlass(kappa=kappa, beta=1.0, graphs=graphs), "beta", (0.01, 2), "kesten_stigum"
        )
        assert float(found) == pytest.approx(brentq(excess, 0.01, 2, xtol=1e-12), abs=1e-8)


def test_the_hard_core_gas_has_two_instabilities():
    model = HardCore(fugacity=1.0)
    assert float(find_threshold(model, "fugacity", (1, 100), "modulation")) == pytest.approx(4, abs=1e-8)
    assert float(find_threshold(model, "fugacity", (1, 100), "spin_glass")) == pytest.approx(28.14, abs=0.005)
    assert SAMPLED.solve(model.replace(fugacity=10.0)).stability.unstable == ["modulation"]
    with pytest.warns(fg.StabilityWarning):
        assert SAMPLED.solve(model.replace(fugacity=40.0)).stability.unstable == ["modulation", "spin_glass"]


def test_a_threshold_along_a_nested_parameter_or_a_function():
    model = Ising(coupling=0.3, graphs=fg.ErdosRenyi(2))
    assert float(find_threshold(model, "graphs.degree", (1, 9))) == pytest.approx(1 / np.tanh(0.3), abs=1e-8)
    temperature = find_threshold(None, lambda t: Ising(beta=1 / t), (1, 3))
    assert float(temperature) == pytest.approx(1 / np.arctanh(0.5), abs=1e-8)


def test_a_sampled_threshold_agrees_with_the_noise_free_one():
    model = Ising(coupling=fg.Choice([-1, 1]), field=0.3)
    exact, sampled = (
        find_threshold(model, "beta", (0.8, 2.5), "spin_glass", solver=solver) for solver in (None, SAMPLED)
    )
    assert exact.error < 1e-4 < sampled.error < 0.05
    assert_agrees(sampled, exact)


def test_a_search_that_cannot_work_says_why():
    with pytest.raises(fg.InputError, match="keeps its sign"):
        find_threshold(Ising(), "coupling", (0.1, 0.2))
    with pytest.raises(fg.InputError, match="no parameter 'kappa': it has coupling"):
        find_threshold(Ising(), "kappa", (0.1, 2))
    with pytest.raises(fg.InputError, match="has the modes"):
        find_threshold(Ising(), "coupling", (0.1, 2), "replicon")


def test_a_ferromagnetic_prior_is_beaten_only_beyond_beta_equal_kappa():
    gains = [
        float(DensityEvolution().solve(PlantedSpinGlass(kappa=0.6, beta=beta)).gain)
        for beta in (0.2, 0.59, 0.6, 0.65, 0.9)
    ]
    assert gains[:3] == pytest.approx([0, 0, 0], abs=1e-5)
    assert 1e-4 < gains[3] < gains[4]


def test_the_branches_of_a_ferromagnet_in_a_field():
    model, starts = Ising(coupling=0.9, field=-0.05), (fg.Polarised(-1), fg.Polarised(1))
    branches = find_branches(model)
    assert branches.distinct == [["uniform", "lowest"], ["highest"]]
    assert float(branches.dominant.magnetisation) < -0.9
    assert "dominant" in repr(branches)
    assert float(find_crossing(model, "field", (-0.1, 0.17), starts)) == pytest.approx(0, abs=1e-6)
    end = minimize_scalar(lambda h: h - 2 * np.arctanh(np.tanh(0.9) * np.tanh(h)), bounds=(0, 3)).fun
    spinodal = find_spinodal(model, "field", (-1, -0.01), starts)
    assert abs(float(spinodal) - end) <= spinodal.error < 0.002


@pytest.mark.parametrize(
    ("kappa", "beta", "verdict"),
    [
        (0.4, 0.5, "impossible"),
        (0.4, 1.0, "easy"),
        (0.6, 0.4, "no better than the prior"),
        (0.6, 0.9, "easy"),
    ],
)
@pytest.mark.parametrize("solver", [None, SAMPLED], ids=["grid", "sampled"])
def test_the_phases_of_the_planted_spin_glass(kappa, beta, verdict, solver):
    assert find_phase(PlantedSpinGlass(kappa=kappa, beta=beta), solver=solver).verdict == verdict


def test_noisy_parities_are_impossible_and_then_hard():
    """The informed branch appears at the 3-spin's T_d = 0.753, and dominates below its T_K = 0.654."""
    phases = [
        find_phase(NoisyParities(beta=1 / temperature), solver=SAMPLED) for temperature in (0.9, 0.72, 0.5)
    ]
    assert [phase.verdict for phase in phases] == ["impossible", "impossible", "hard"]
    assert [len(phase.branches.distinct) for phase in phases] == [1, 2, 2]
