"""Dense models, against the replica solution, linear algebra, and the equations written out."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import brentq
from support import assert_agrees

import factorgraph as fg
from factorgraph.complete import AllScopes, contract
from factorgraph.models import (
    Ising,
    IsingPSpin,
    MixedPSpin,
    SherringtonKirkpatrick,
    SphericalPSpin,
    SpikedTensor,
)
from factorgraph.solvers import (
    AMP,
    BeliefPropagation,
    DensityEvolution,
    Exact,
    MonteCarlo,
    StateEvolution,
    draw_instance,
    find_condensation,
    find_dynamical,
    find_ground_state_energy,
    find_phase,
    find_threshold,
    find_threshold_energy,
)
from factorgraph.studies.papers.spherical import CASES, deviations

THEORY, BROKEN = StateEvolution(), fg.GaussianDense(fg.OneRSB())


def transitions(model):
    line = lambda temperature: model.replace(beta=1 / temperature)  # noqa: E731
    return find_dynamical(None, line, (0.5, 0.7)).value, find_condensation(None, line, (0.45, 0.7)).value


@pytest.mark.parametrize(
    ("p", "expected"),
    [
        (3, [0.612372436, 0.586053972, 0.645007451, -1.154700538, -1.171674779]),
        (4, [0.544331054, 0.503039352, 0.804521835, -1.224744871, -1.268609689]),
    ],
)
def test_the_transitions_and_energies_of_the_spherical_model(p, expected):
    model = SphericalPSpin(p=p, beta=1.0)
    dynamical, kauzmann = transitions(model)
    q = THEORY.solve(model.replace(beta=1 / kauzmann), BROKEN).q1
    found = [dynamical, kauzmann, q, find_threshold_energy(model), find_ground_state_energy(model)]
    assert list(map(float, found)) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("p", "temperature", "field", "expected"),
    [
        (3, 0.3, 0.0, [0, 0.840842173, 0.343921249, -0.684327104, -1.016614546]),
        (3, 0.3, 0.3, [0.175483534, 0.823655848, 0.253316427, -0.742264284, -1.071165401]),
        (2, 0.5, 0.0, [0.5, 0.5, 1, -0.451713205, -0.75]),
    ],
)
def test_the_replica_solution(p, temperature, field, expected):
    result = THEORY.solve(SphericalPSpin(p=p, beta=1 / temperature, field=field), BROKEN)
    found = [result.q0, result.q1, result.x, -temperature * result.free_entropy, result.energy]
    assert list(map(float, found)) == pytest.approx(expected, abs=1e-8)


@given(st.floats(0.2, 0.9), st.floats(0, 0.5), st.floats(0.25, 0.5))
def test_the_free_entropy_at_any_x_is_that_of_crisanti_and_sommers(x, field, temperature):
    beta = 1 / temperature
    result = THEORY.run(SphericalPSpin(p=3, beta=beta, field=field), fg.GaussianDense(fg.OneRSB(x=x)))
    q0, q1 = result.q0.value, result.q1.value
    chi = 1 - q1 + x * (q1 - q0)
    expected = (
        beta**2 / 4 * (1 - (1 - x) * q1**3 - x * q0**3) + (beta * field) ** 2 * chi / 2 + q0 / (2 * chi)
    )
    expected += np.log(1 - q1) / 2 + np.log(chi / (1 - q1)) / (2 * x)
    assert float(result.free_entropy) == pytest.approx(expected, abs=1e-9)


def test_ising_spins_need_only_another_domain():
    assert float(
        find_threshold(SherringtonKirkpatrick(beta=1.0), "beta", (0.5, 1.7), "spin_glass")
    ) == pytest.approx(1, 1e-7)
    assert transitions(SphericalPSpin(p=3, beta=1.0, domain=fg.Finite(-1, 1))) == pytest.approx(
        [0.681598, 0.651385], abs=1e-6
    )
    with pytest.warns(fg.StabilityWarning, match="spin_glass"):
        THEORY.solve(SherringtonKirkpatrick(beta=2.0), BROKEN)


def test_a_sparse_graph_of_growing_degree_tends_to_the_dense_solution():
    dense = THEORY.solve(SherringtonKirkpatrick(beta=0.8, field=0.5)).free_entropy
    gaps = [
        DensityEvolution().solve(SherringtonKirkpatrick(beta=0.8, field=0.5, degree=degree)).free_entropy
        - dense
        for degree in (8.0, 16.0)
    ]
    assert float(gaps[0]) / float(gaps[1]) == pytest.approx(2, abs=0.15)


def test_it_says_where_an_ansatz_is_not_enough():
    with pytest.warns(fg.StabilityWarning, match="OneRSB"):
        assert float(THEORY.solve(SphericalPSpin(p=3, beta=1 / 0.3)).free_entropy) == pytest.approx(1 / 0.36)
    assert THEORY.run(MixedPSpin(variances={2: 1.0, 4: 0.05}, beta=10.0), BROKEN).doubts()
    assert not THEORY.solve(MixedPSpin(variances={3: 1.0, 4: 1.0}, beta=10.0), BROKEN).doubts()
    two_steps = THEORY.run(MixedPSpin(variances={3: 0.7, 16: 0.3}, beta=10.0), BROKEN)
    assert two_steps.stability.stable
    assert "1RSB is not enough" in two_steps.doubts()[0]


def test_the_dominant_branch_changes_from_glass_to_ferromagnet():
    weak, strong = (
        THEORY.solve(SphericalPSpin(p=3, beta=1 / 0.3, ferromagnetic=j), BROKEN) for j in (2.5, 3.0)
    )
    assert [len(weak.branches), len(strong.branches)] == [2, 2]
    assert (weak.kind, float(weak.magnetisation)) == ("1RSB", 0)
    m, q = strong.magnetisation.value, strong.q.value
    assert m == pytest.approx(3 / 0.3 * m**2 * (1 - q))
    assert q == pytest.approx((1.5 * q**2 + 9 * m**4) / 0.09 * (1 - q) ** 2)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("sizes", [(30, 90), pytest.param((50, 100, 200), marks=pytest.mark.slow)])
def test_instances_approach_the_replica_values(case, sizes):
    model = CASES[case]
    seeds = (48 if model.field else 8) if sizes[-1] == 200 else 8
    first, *_, last = (deviations(model, n, seeds) for n in sizes)
    assert abs(last["free_entropy"].value) < abs(first["free_entropy"].value)
    for name, bound in ("q0", 0.015), ("q1", 0.015), ("free_entropy", 0.02):
        assert abs(last[name].value) < (
            bound if sizes[-1] == 200 else bound * 200 / sizes[-1] + 3 * last[name].error
        )


def test_diluted_graphs_approach_them_as_the_degree_grows():
    gaps = [deviations(SphericalPSpin(p=3, beta=2.0, degree=degree), 300, 2) for degree in (1500.0, 6000.0)]
    assert abs(gaps[1]["q1"].value) < min(abs(gaps[0]["q1"].value), 0.015)


def test_one_sweep_is_equation_61_written_out():
    graph, x = SphericalPSpin(p=3, beta=1.5, field=0.4).draw(20, 0), 0.4
    result = BeliefPropagation(seed=0, tolerance=1e-12).solve(graph, fg.GaussianDense(fg.OneRSB(x=x)))
    scopes, couplings = graph.groups["bond"].scopes, 1.5 * graph.groups["bond"].parameters["J"][:, np.newaxis]

    def cavity(sent):
        return np.bincount(scopes.ravel(), sent)[scopes] - sent.reshape(-1, 3)

    def others(moment):
        return np.roll(moment, 1, axis=1) * np.roll(moment, 2, axis=1)

    sent = result.messages
    d1, d0 = result.multiplier - cavity(sent.quadratic), cavity(sent.coupling)
    h, between, within = (0.6 + cavity(sent.linear)) / (d1 - x * d0), d0 / (d1 * (d1 - x * d0)), 1 / d1
    assert sent.linear == pytest.approx((couplings * others(h)).ravel(), abs=1e-10)
    second, first = others(between + within + h**2), others(between + h**2)
    assert sent.quadratic == pytest.approx((couplings**2 * (second - first)).ravel(), abs=1e-10)
    assert sent.coupling == pytest.approx((couplings**2 * (first - others(h**2))).ravel(), abs=1e-10)
    assert np.mean(result.variances + result.magnetisations**2) == pytest.approx(1, abs=1e-10)


def test_replicated_messages_without_spread_are_the_plain_ones():
    graph, solver = (
        SphericalPSpin(p=3, beta=1.2, field=0.5).draw(30, 0),
        BeliefPropagation(seed=0, tolerance=1e-11),
    )
    plain = solver.solve(graph)
    start = fg.ReplicatedGaussian(np.column_stack([plain.messages.numbers, np.zeros(len(plain.messages))]))
    replicated = solver.solve(graph, fg.GaussianDense(fg.OneRSB(x=0.3)), start=start)
    assert replicated.marginals == pytest.approx(plain.marginals, abs=1e-9)
    assert [replicated.free_entropy, replicated.complexity] == pytest.approx(
        [plain.free_entropy, 0], abs=1e-9
    )


@pytest.mark.parametrize("solver", [BeliefPropagation(seed=0), AMP(seed=0)])
def test_pairs_in_a_field_approach_the_linear_solve(solver):
    errors = []
    for n in 50, 800:
        graph, couplings = SphericalPSpin(p=2, beta=0.7, field=1.0).draw(n, 0), np.zeros((n, n))
        couplings[np.triu_indices(n, 1)] = 0.7 * graph.groups["bond"].parameters["J"]
        values, vectors = np.linalg.eigh(couplings + couplings.T)
        field = vectors.T @ np.full(n, 0.7)
        constraint = lambda lam: np.mean(1 / (lam - values) + (field / (lam - values)) ** 2) - 1  # noqa: B023, E731
        exact = vectors @ (field / (brentq(constraint, values[-1] + 1e-9, 99) - values))
        errors.append(np.sqrt(np.mean((solver.solve(graph).magnetisations - exact) ** 2)))
    assert errors[1] < min(errors[0] / 2, 0.01)


def test_dense_spins_agree_with_exact_enumeration_and_with_the_sparse_ansatz():
    graph = SherringtonKirkpatrick(beta=0.5, field=0.4).draw(18, 0)
    assert AMP(seed=0).solve(graph).free_entropy == pytest.approx(
        Exact().solve(graph).free_entropy, abs=0.003
    )
    graph = IsingPSpin(p=3, beta=0.7, field=stats.norm(0.3, 0.5)).draw(40, 0)
    dense, sparse = (
        BeliefPropagation(seed=0).solve(graph, ansatz) for ansatz in (fg.GaussianDense(), fg.RS())
    )
    assert dense.marginals == pytest.approx(sparse.marginals, abs=0.002)
    assert [dense.free_entropy, dense.energy] == pytest.approx(
        [sparse.free_entropy, sparse.energy], abs=0.001
    )


@pytest.mark.parametrize("solver", [BeliefPropagation(seed=0), AMP(seed=0)])
def test_the_physical_x_on_an_instance(solver):
    result = solver.solve(SphericalPSpin(p=3, beta=1 / 0.3).draw(80, 0), BROKEN)
    assert result.x == pytest.approx(0.3439, abs=0.02)
    assert result.complexity == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("domain", [fg.Sphere(), fg.Finite(-1, 1)])
def test_amp_on_the_spiked_tensor_follows_its_state_evolution(domain):
    model, runs = SpikedTensor(p=3, snr=5.0, side=0.15, domain=domain), []
    for seed in range(8):
        instance, path = draw_instance(model, 300, seed=seed), []
        means = (
            (lambda marginals: marginals[:, 0])
            if domain == fg.Sphere()
            else (lambda marginals: marginals @ [-1, 1])
        )
        watch = lambda step: path.append(means(step.marginals) @ instance.signal / 300)  # noqa: B023, E731
        AMP(seed=0, max_sweeps=8, tolerance=0).run(instance.graph, start="uniform", callback=watch)
        runs.append(path)
    for sweeps, found in enumerate(np.transpose(runs), 1):
        theory = StateEvolution(sweeps=sweeps).run(model, start="uniform").q_planted
        assert_agrees(fg.Estimate(found.mean(), stats.sem(found)), theory, 0.01)


def test_the_phases_of_the_spiked_tensor_and_matrix():
    assert [find_phase(SpikedTensor(p=3, snr=snr)).verdict for snr in (3.0, 6.0)] == ["impossible", "hard"]
    assert float(THEORY.solve(SpikedTensor(p=2, snr=2.5)).q_planted) == pytest.approx(1 - 1 / 2.5)
    instance = draw_instance(SpikedTensor(p=2, snr=2.5), 1500, seed=0)
    assert instance.overlap(AMP(seed=0).solve(instance.graph)) == pytest.approx(0.6**0.5, abs=0.05)


@given(st.integers(2, 5), st.integers(0, 6), st.integers(1, 3))
def test_implied_scopes_contract_like_listed_ones(arity, extra, threads):
    n, rng = arity + extra, np.random.default_rng(0)
    scopes, values = np.array(list(combinations(range(n), arity))), rng.uniform(1, 2, n)
    couplings = rng.normal(size=len(scopes))
    terms = (couplings * values[scopes].prod(axis=1))[:, np.newaxis] / values[scopes]
    assert np.array_equal(AllScopes(n, arity).listed, scopes)
    assert contract(AllScopes(n, arity), couplings, values, threads) == pytest.approx(
        np.bincount(scopes.ravel(), terms.ravel())
    )


@pytest.mark.parametrize("kind", [BeliefPropagation, AMP])
def test_threads_change_nothing(kind):
    graph = SphericalPSpin(p=3, beta=1.0, field=0.5).draw(150, 0)
    one, two = (kind(seed=0, threads=count, max_sweeps=5).run(graph).marginals for count in (1, 3))
    assert np.array_equal(one, two)


def test_what_cannot_work_says_why():
    with pytest.raises(fg.TooLargeError, match=r"would need about .* GB"):
        SphericalPSpin(p=3, beta=1.0).draw(100_000)
    with pytest.raises(fg.SolverError, match="too sparse"):
        BeliefPropagation().solve(SphericalPSpin(p=3, beta=3.0, degree=10.0).draw(300, 0))
    with pytest.raises(fg.SolverError, match="condenses on variable"):
        BeliefPropagation(seed=0).solve(SphericalPSpin(p=3, beta=1.25, field=0.6, degree=30.0).draw(500, 1))
    sphere = SphericalPSpin(p=2, beta=0.5)
    for refused in (
        lambda: MonteCarlo().solve(sphere.draw(10)),
        lambda: Exact().solve(sphere.draw(10)),
        lambda: BeliefPropagation().solve(sphere.draw(10), fg.RS()),
        lambda: DensityEvolution().solve(sphere),
    ):
        with pytest.raises(fg.UnsupportedError, match="StateEvolution"):
            refused()


def test_mirrored_fields_give_mirrored_solutions():
    one, other = (
        THEORY.solve(
            IsingPSpin(p=4, beta=0.5, ferromagnetic=7.45, field=fg.Choice([4.5 * sign] + [-0.5 * sign] * 9))
        )
        for sign in (1, -1)
    )
    assert float(one.magnetisation) == pytest.approx(-float(other.magnetisation))


def test_state_evolution_says_that_it_ignores_a_finite_degree():
    with pytest.raises(fg.SolverError, match="too sparse"):
        THEORY.solve(SphericalPSpin(p=3, beta=3.0, degree=3.0))
    assert "infinite degree" in THEORY.run(SphericalPSpin(p=3, beta=1.0, degree=30.0)).doubts()[0]


def test_a_small_complete_graph_is_no_mean_field():
    graph = Ising(coupling=0.04, graphs=fg.Complete(2)).draw(2)
    assert BeliefPropagation().solve(graph).log_partition == pytest.approx(np.log(4 * np.cosh(0.04)))
