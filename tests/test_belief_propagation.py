import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from support import Tables, forests, ising_tables, loopy_graphs

import factorgraph as fg
from factorgraph import models
from factorgraph.models import Ising, PlantedSpinGlass
from factorgraph.solvers import BeliefPropagation, Exact, draw_instance

BP = BeliefPropagation(seed=0, tolerance=1e-13)


def flat(marginals):
    return np.concatenate(list(marginals))


def assert_same(result, exact, tolerance=1e-10):
    assert flat(result.marginals) == pytest.approx(flat(exact.marginals), abs=tolerance)
    assert result.log_partition == pytest.approx(exact.log_partition, abs=tolerance)
    assert result.energy == pytest.approx(exact.energy, abs=10 * tolerance)
    assert result.entropy == pytest.approx(exact.entropy, abs=10 * tolerance)
    for mine, theirs in zip(result.factor_marginals(), exact.factor_marginals(), strict=True):
        assert mine == pytest.approx(theirs, abs=tolerance)


@given(forests())
def test_exact_on_forests(tables):
    assert_same(BP.solve(tables.graph), Exact().solve(tables.graph))


@given(forests())
def test_max_product_finds_the_maximum_of_a_forest(tables):
    result = BP.replace(max_product=True).solve(tables.graph)
    assert result.log_weight == pytest.approx(
        tables.graph.log_weight(Exact().solve(tables.graph).map), abs=1e-10
    )
    weights = tables.weights
    assert result.max_marginals[0] == pytest.approx(
        weights.reshape(len(weights), -1).max(axis=1) / weights.max()
    )


@given(forests(), st.sampled_from([0.0, 0.4]))
def test_iteration_is_exact_on_a_forest_beside_a_trivial_loop(tables, damping):
    """The loop turns the forest's schedule off, so that the general sweeps are tested."""
    n = len(tables.cardinalities)
    loop = [([n + i, n + (i + 1) % 3], np.ones((2, 2))) for i in range(3)]
    graph = Tables([*tables.cardinalities, 2, 2, 2], tables.factors + loop).graph
    assert_same(BP.replace(damping=damping).solve(graph), Exact().solve(graph), 1e-9)


def plain_belief_propagation(tables, sweeps=400):
    """The textbook equations, one message at a time."""
    incoming = {
        (a, i): np.ones(tables.cardinalities[i]) for a, (scope, _) in enumerate(tables.factors) for i in scope
    }

    def product(i, without=None):
        weights = np.prod([m for (a, j), m in incoming.items() if j == i and a != without], axis=0)
        return np.broadcast_to(weights, tables.cardinalities[i]) / np.sum(weights)

    for _ in range(sweeps):
        for a, i in incoming:
            scope, table = tables.factors[a]
            others = [item for j in scope if j != i for item in (product(j, a), [j])]
            incoming[a, i] = np.einsum(table, scope, *others, [i])
    return [product(i) / product(i).sum() for i in range(len(tables.cardinalities))]


@pytest.mark.parametrize("states", [[2] * 5, [2, 3, 4, 2, 3]])
@pytest.mark.parametrize("triple", [[], [[4, 0, 2]]])
def test_a_loopy_fixed_point_equals_the_textbook_iteration(states, triple):
    rng = np.random.default_rng(0)
    scopes = [[0, 1], [2, 1], [2, 3], [3, 0], [1, 3], [4, 3], [4, 1], [2], *triple]
    tables = Tables(states, [(scope, rng.uniform(0.3, 2, [states[i] for i in scope])) for scope in scopes])
    assert flat(BP.solve(tables.graph).marginals) == pytest.approx(
        flat(plain_belief_propagation(tables, 60)), abs=1e-11
    )


def softened(tables):
    """Weak enough for one fixed point."""
    return Tables(
        tables.cardinalities, [(scope, (1 + 0.3 * table / (1 + table))) for scope, table in tables.factors]
    )


@given(loopy_graphs(zeros=False) | loopy_graphs(zeros=False, states=(2, 2), arity=2), st.randoms())
def test_relabelling_variables_states_and_factors_changes_nothing(tables, random):
    sizes, factors = tables = softened(tables)
    names = random.sample(range(len(sizes)), len(sizes))
    states = [random.sample(range(size), size) for size in sizes]
    moved = [
        ([names[i] for i in s[::-1]], np.asarray(t)[np.ix_(*(states[i] for i in s))].T)
        for s, t in factors[::-1]
    ]
    before = BP.solve(tables.graph)
    after = BP.solve(Tables([sizes[i] for i in np.argsort(names)], moved).graph)
    assert after.log_partition == pytest.approx(before.log_partition, abs=1e-10)
    for i, name in enumerate(names):
        assert after.marginals[name] == pytest.approx(before.marginals[i][states[i]], abs=1e-10)


@given(st.integers(0, 1000))
def test_a_gauge_transformation_flips_the_magnetisations(seed):
    rng, edges = np.random.default_rng(seed), fg.ErdosRenyi(3).draw(200, seed)
    couplings, fields, gauge = 0.3 * rng.normal(size=300), rng.normal(size=200), rng.choice([-1, 1], 200)
    before = BP.solve(fg.FactorGraph.ising(edges, couplings, fields))
    after = BP.solve(fg.FactorGraph.ising(edges, couplings * gauge[edges].prod(axis=1), fields * gauge))
    assert after.magnetisations == pytest.approx(gauge * before.magnetisations, abs=1e-10)
    assert after.log_partition == pytest.approx(before.log_partition, abs=1e-9)


@pytest.mark.parametrize("damping", [0, 0.5])
@pytest.mark.parametrize(("coupling", "field"), [(0.8, 0.0), (0.8, 1e-4), (0.3, -0.2), (-0.7, 0.1)])
def test_a_regular_graph_has_the_bethe_lattice_solution(coupling, field, damping):
    def bias(h):
        return np.arctanh(np.tanh(coupling) * np.tanh(h))

    h = optimize.brentq(
        lambda h: field + 2 * bias(h) - h, *((0.01, 9) if coupling > 0.6 else (-9, 9)), xtol=1e-15
    )
    site = 2 * np.cosh(field + 3 * bias(h)) * (np.cosh(coupling) / np.cosh(bias(h))) ** 3
    bond = np.cosh(coupling) + np.sinh(coupling) * np.tanh(h) ** 2
    result = BP.replace(damping=damping).solve(Ising(coupling=coupling, field=field).draw(2000, 0))
    sign = np.sign(result.magnetisations[0]) if field == 0 else 1
    assert sign * result.magnetisations == pytest.approx(np.tanh(field + 3 * bias(h)), abs=1e-9)
    assert result.free_entropy == pytest.approx(np.log(site) - 1.5 * np.log(bond), abs=1e-12)


def test_the_energy_is_the_derivative_of_the_free_entropy():
    model = Ising(coupling=stats.norm(), field=stats.norm(0.2), beta=0.4, graphs=fg.ErdosRenyi(3))
    up, down = (BP.solve(model.replace(beta=0.4 + step).draw(500, 0)).free_entropy for step in (1e-5, -1e-5))
    assert BP.solve(model.draw(500, 0)).energy == pytest.approx(-(up - down) / 2e-5, abs=1e-8)


class Potts(fg.Model):
    coupling: float
    domain = fg.Finite(0, 1, 2)

    def terms(self):
        return {"bond": fg.Term(fg.RandomRegular(4), lambda s, t: self.coupling * (s == t))}


def test_the_default_start_leaves_a_symmetric_fixed_point():
    graph = Potts(coupling=1.3).draw(1000, 0)
    assert BeliefPropagation(seed=0).solve(graph, start="uniform").marginals == pytest.approx(1 / 3)
    assert BeliefPropagation(seed=0).solve(graph).marginals.mean(axis=0).max() > 0.9


@pytest.mark.parametrize("model", [Ising(coupling=stats.norm(0, 0.5), field=0.1), Potts(coupling=0.5)])
def test_one_result_for_any_number_of_threads(model):
    graph = model.draw(200_000 if isinstance(model, Ising) else 20_000, 0)
    solver = BeliefPropagation(seed=0, max_sweeps=5)
    one, two, five = (
        solver.replace(threads=threads).run(graph, start="random").marginals for threads in (1, 2, 5)
    )
    assert np.array_equal(one, two)
    assert np.array_equal(one, five)


def test_a_warm_start_has_nothing_left_to_do():
    for graph in Ising(coupling=0.7, field=0.1).draw(500, 0), Potts(coupling=1.3).draw(500, 0):
        first = BP.solve(graph)
        for start in first, first.messages:
            assert BeliefPropagation().solve(graph, start=start).sweeps <= 2
    with pytest.raises(fg.InputError, match="other variables"):
        BP.solve(Ising().draw(10, 0), start=first)


def test_informed_starts_pick_the_signal_over_its_mirror_image():
    instance = draw_instance(PlantedSpinGlass(kappa=0.6, beta=0.9), 5000, seed=1)
    prior = BP.solve(instance.prior, start=instance.informed_start())
    for start in (
        instance.informed_start(),
        instance.informed_start(0.1),
        instance.informed_start(0.001, prior),
    ):
        assert (
            BeliefPropagation(seed=0).solve(instance.graph, start=start).mmo * instance.signal
        ).mean() > 0.7


def test_a_callback_sees_every_sweep_and_can_stop_the_run():
    graph, seen = Ising(coupling=0.3, field=0.5).draw(100, 0), []
    result = BP.solve(graph, callback=lambda progress: seen.append((progress.sweeps, progress.marginals)))
    assert [sweeps for sweeps, _ in seen] == list(range(1, result.sweeps + 1))
    assert np.array_equal(seen[-1][1], result.marginals)
    with pytest.warns(fg.ConvergenceWarning, match="callback"):
        assert BP.solve(graph, callback=lambda progress: progress.sweeps == 3).sweeps == 3


def test_an_unconverged_run_says_what_to_change():
    with pytest.warns(fg.ConvergenceWarning, match="max_sweeps"):
        result = BP.replace(max_sweeps=3).solve(Ising(coupling=0.3, field=0.5).draw(100, 0))
    assert not result.converged
    assert "NOT CONVERGED" in repr(result)


@pytest.mark.parametrize("coupling", [0.4, -0.8, -1.0])
def test_the_spin_glass_mode_of_a_paramagnet(coupling):
    solver = BeliefPropagation(seed=0, check_stability=True)
    stability = solver.run(Ising(coupling=coupling).draw(20_000, 0), start="uniform").stability
    assert stability["spin_glass"] == pytest.approx(2 * np.tanh(coupling) ** 2, rel=0.01)
    assert ("spin_glass" in stability.unstable) == (coupling == -1)


def test_an_unstable_fixed_point_warns():
    solver, graph = BeliefPropagation(seed=0, check_stability=True), Ising(coupling=0.6).draw(2000, 0)
    with pytest.warns(fg.StabilityWarning):
        assert solver.solve(graph, start="uniform").stability.unstable == ["iteration"]
    assert solver.solve(graph).stability.stable
    assert BP.solve(graph).stability is None


def test_ising_arrays_equal_their_tables():
    edges, couplings, fields = [[0, 1], [1, 2], [2, 0], [2, 3]], [0.5, -0.3, 0.2, 1.0], [0.1, 0, -0.4, 0.3]
    arrays = BP.solve(fg.FactorGraph.ising(edges, couplings, fields))
    assert_same(arrays, BP.solve(ising_tables(4, edges, couplings, fields).graph))


def test_tiles_with_padding_give_the_same_bits_on_any_threads():
    graph = models.Potts(q=4, coupling=fg.Normal(), graphs=fg.ErdosRenyi(6)).draw(30_000, 0)
    one, *others = (
        BeliefPropagation(seed=0, max_sweeps=4, threads=threads).run(graph, start="random").marginals
        for threads in (1, 2, 3, 4)
    )
    assert all((one == other).all() for other in others)
