"""1RSB on the ensemble and on one graph, against values computed independently and against exact limits."""

import numpy as np
import pytest
from references import GLASSY_POSTERIOR, GLASSY_PRIOR, INFORMATIVE_POSTERIOR
from support import assert_agrees

import factorgraph as fg
from factorgraph.models import Ising, PlantedSpinGlass
from factorgraph.solvers import (
    BeliefPropagation,
    DensityEvolution,
    PopulationDynamics,
    complexity_curve,
    find_branches,
    find_condensation,
    find_crossing,
    find_dynamical,
)

GRID, SAMPLED = DensityEvolution(), PopulationDynamics(size=20_000, seed=0)
PRIOR, PLANTED = Ising(coupling=-1.2), PlantedSpinGlass(kappa=-1.2, beta=0.2)
FIVE_STARTS = {
    "informed": "informed",
    "polarised": fg.Polarised(1),
    "near the prior": fg.Informed(0.001, otherwise="prior"),
    "near noise": fg.Informed(0.001, otherwise="random"),
    "uniform": fg.Noisy(0.0),
}


@pytest.mark.parametrize("row", GLASSY_PRIOR, ids=lambda row: str(row.kappa))
def test_the_glassy_prior(row):
    model = Ising(coupling=row.kappa, graphs=fg.RandomRegular(row.degree))
    glass = GRID.solve(model, fg.OneRSB())
    assert glass.kind == "factorised"
    assert float(glass.x) == pytest.approx(row.x, abs=1e-5)
    assert float(glass.q1) == pytest.approx(row.q1, abs=2e-6)
    assert float(glass.q0) == pytest.approx(0, abs=1e-9)
    assert float(glass.free_entropy) == pytest.approx(row.free_entropy, abs=1e-8)
    assert float(glass.term_means["bond"]) / (row.kappa * row.degree / 2) == pytest.approx(row.link, abs=1e-7)


@pytest.mark.parametrize(
    "row", [pytest.param(row, marks=[pytest.mark.slow] * (row.kappa != -1.2)) for row in GLASSY_PRIOR[:5]]
)
def test_where_the_informative_branch_crosses_the_glassy_one_at_x_one(row):
    crossing = find_crossing(PLANTED.replace(kappa=row.kappa), "beta", (0.05, 1.2), ("informed", "uniform"))
    assert float(crossing) == pytest.approx(row.beta_rsb, abs=1e-4)


def test_the_complexity_curve_has_two_branches_and_slope_minus_x():
    curve = complexity_curve(PRIOR, [0.05, 0.1, 0.199, 0.2, 0.201, 1.0])
    assert curve.complexity[[0, 1, 3, 5]] == pytest.approx(
        [1.26877e-6, 2.53730e-6, -1.65281e-5, -0.02656929], 1e-5
    )
    assert curve.physical.tolist() == [False, *[True] * 5]
    rise, run = (np.diff(values[[2, 4]])[0] for values in (curve.complexity, curve.internal_free_entropy))
    assert rise / run == pytest.approx(-0.2, rel=1e-3)


@pytest.mark.parametrize("x", [0.3, 0.7])
def test_accepting_and_rejecting_agrees_with_the_grid(x):
    exact, sampled = (solver.solve(PRIOR, fg.OneRSB(x=x)) for solver in (GRID, SAMPLED))
    for name in "free_entropy", "q1", "complexity", "energy":
        assert_agrees(getattr(sampled, name), getattr(exact, name))


@pytest.mark.parametrize(("beta", "q", "overlap", "free_entropy", "at_one"), INFORMATIVE_POSTERIOR)
def test_the_posterior_above_a_glassy_prior(beta, q, overlap, free_entropy, at_one):
    model = PLANTED.replace(beta=beta)
    informative = GRID.solve(model)
    assert float(informative.prior_ansatz.x) == pytest.approx(0.142324, abs=1e-5)
    assert [float(informative.q), float(informative.q_planted)] == pytest.approx([q, q], abs=1e-6)
    assert float(informative.overlap) == pytest.approx(overlap, abs=1e-3)
    assert float(informative.free_entropy) == pytest.approx(free_entropy, abs=1e-6)
    assert informative.stability.stable
    glassy = GRID.solve(model, fg.OneRSB(x=1), start="uniform")
    assert float(glassy.free_entropy) == pytest.approx(at_one, abs=1e-6)
    expected = {0.2: [0.7741416, -0.0285515], 0.5: [0.8383843, -0.0404802]}.get(beta)
    assert not expected or [float(glassy.q1), float(glassy.complexity)] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * name.startswith(("near", "pol"))) for name in FIVE_STARTS],
)
def test_a_population_from_each_start_agrees_with_the_grid(name):
    sampled = SAMPLED.solve(PLANTED, fg.OneRSB(x=1), start=FIVE_STARTS[name])
    exact = GRID.solve(PLANTED, fg.OneRSB(x=1), start="uniform" if name == "uniform" else "informed")
    assert sampled.kind == exact.kind == ("x = 1" if name == "uniform" else "replica-symmetric")
    for figure in "free_entropy", "q0", "q1", "complexity", "q_planted":
        assert_agrees(getattr(sampled, figure), getattr(exact, figure), 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(("beta", "x", "free_entropy"), GLASSY_POSTERIOR)
def test_the_glassy_posterior_at_its_own_x(beta, x, free_entropy):
    glassy = PopulationDynamics(seed=0).solve(PLANTED.replace(beta=beta), fg.OneRSB(), start="uniform")
    assert glassy.kind == "symmetric surveys"
    assert float(glassy.x) == pytest.approx(x, abs=0.01)
    assert float(glassy.free_entropy) == pytest.approx(free_entropy, abs=1e-4)


def test_at_x_one_the_free_entropy_is_the_replica_symmetric_one():
    glass = GRID.solve(PRIOR, fg.OneRSB(x=1))
    assert glass.is_glassy
    assert float(glass.free_entropy) == pytest.approx(np.log(2) + 1.5 * np.log(np.cosh(1.2)), abs=1e-9)
    assert float(glass.replicated_free_entropy) == pytest.approx(
        float(glass.internal_free_entropy + glass.complexity)
    )


@pytest.mark.parametrize("x", [0.1, 0.6])
def test_surveys_that_are_points_are_belief_propagation(x):
    graph = Ising(coupling=fg.Choice([0.5, -0.4]), field=fg.Choice([0.3, -0.2])).draw(200, 0)
    plain = BeliefPropagation(seed=0, tolerance=1e-10).solve(graph)
    for ansatz in fg.OneRSB(x=x), fg.OneRSB(x=x, inner=8):
        surveys = BeliefPropagation(seed=0, tolerance=1e-8).solve(graph, ansatz, start=plain.messages)
        assert surveys.marginals == pytest.approx(plain.marginals, abs=2e-5)
        assert surveys.free_entropy == pytest.approx(plain.free_entropy, abs=2e-5)
        assert [surveys.complexity, surveys.q1 - surveys.q0] == pytest.approx([0, 0], abs=2e-5)


def test_surveys_on_one_regular_graph_are_the_factorised_solution():
    exact = GRID.solve(PRIOR, fg.OneRSB(x=0.4))
    surveys = BeliefPropagation(seed=0).solve(PRIOR.draw(100, 0), fg.OneRSB(x=0.4), start="uniform")
    for name in "free_entropy", "q0", "q1", "complexity", "energy":
        assert getattr(surveys, name) == pytest.approx(float(getattr(exact, name)), abs=2e-5)
    physical = BeliefPropagation(seed=0).solve(PRIOR.draw(20, 0), fg.OneRSB(), start="uniform")
    assert physical.x == pytest.approx(0.142324, abs=2e-3)


def test_random_signs_change_nothing_for_symmetric_surveys():
    exact = GRID.solve(PRIOR, fg.OneRSB(x=0.4))
    signs, few = Ising(coupling=fg.Choice([-1.2, 1.2])), PopulationDynamics(size=1000, seed=0)
    surveys = few.solve(signs, fg.OneRSB(x=0.4), start="uniform")
    assert surveys.kind == "symmetric surveys"
    assert_agrees(surveys.complexity, exact.complexity, 1e-6)
    assert_agrees(surveys.free_entropy, exact.free_entropy)


def test_inner_populations_agree_with_the_factorised_solution():
    factorised, inner = GRID.solve(PRIOR, fg.OneRSB(x=0.5)), SAMPLED.solve(PRIOR, fg.OneRSB(x=0.5, inner=128))
    assert (factorised.kind, inner.kind) == ("factorised", "symmetric surveys")
    for name in "free_entropy", "q1", "complexity":
        assert_agrees(getattr(inner, name), getattr(factorised, name))


@pytest.mark.parametrize("x", [0.4, 1.0])
def test_without_observations_the_posterior_is_the_prior(x):
    prior = GRID.solve(PRIOR, fg.OneRSB(x=x))
    posterior = PopulationDynamics(size=4000, seed=0).solve(
        PLANTED.replace(beta=0.0), fg.OneRSB(x=x), start="uniform"
    )
    assert_agrees(posterior.free_entropy, prior.free_entropy, 1e-6)
    assert_agrees(posterior.complexity, prior.complexity, 1e-6)


@pytest.mark.parametrize(("kappa", "beta"), [(0.4, 0.5), (0.4, 1.2), (0.6, 0.9)])
def test_the_dominant_solution_above_an_ergodic_prior_is_replica_symmetric(kappa, beta):
    model = PlantedSpinGlass(kappa=kappa, beta=beta)
    starts = {name: FIVE_STARTS[name] for name in ("informed", "uniform")}
    best = find_branches(model, starts, solver=SAMPLED, ansatz=fg.OneRSB(x=1)).dominant
    assert not best.is_glassy
    assert_agrees(best.free_entropy, GRID.solve(model).free_entropy)


def link_overlaps():
    """The prior, and its link overlaps between and within states, from a population written out here."""
    glass = GRID.solve(PRIOR, fg.OneRSB())
    x, rng = float(glass.x), np.random.default_rng(0)
    t, m = np.tanh(-1.2), rng.choice([-1.0, 1.0], 400_000)
    for _ in range(60):
        first, second = t * m, t * rng.permutation(m) * rng.choice([-1, 1], len(m))
        weights = (1 + first * second) ** x
        m = rng.choice((first + second) / (1 + first * second), len(m), p=weights / weights.sum())
    products = m * rng.permutation(m)
    weights, links = (1 + t * products) ** x, (t + products) / (1 + t * products)
    return glass, np.average(links, weights=weights) ** 2, np.average(links**2, weights=weights)


@pytest.mark.slow
def test_the_expansions_at_small_beta():
    glass, between, within = link_overlaps()
    beta, x, model = 0.04, float(glass.x), PLANTED.replace(beta=0.04)
    limit = GRID.solve(PLANTED.replace(beta=0.0), start="informed")
    # The prior's states are unstable, so the branch ends a little inside one, where links overlap 1% more than Q1.
    assert float(glass.q1) < float(limit.q) < 1.1 * float(glass.q1)
    assert 0 < float(limit.free_entropy - glass.free_entropy) < 1e-5
    informative = (GRID.solve(model, start="informed").free_entropy - limit.free_entropy) / (0.75 * beta**2)
    assert 0 < float(informative) - (1 + within) < 0.01
    surveys = PopulationDynamics(seed=0).solve(model, fg.OneRSB(x=x), start="uniform")
    glassy = (surveys.free_entropy - glass.free_entropy) / (0.75 * beta**2)
    assert_agrees(glassy, 1 + between - (1 - x) * (within - between), 0.003)
    assert (informative - glassy).sign() > 0


def test_a_continuous_glass_appears_and_condenses_where_replica_symmetry_turns_unstable():
    for find in find_dynamical, find_condensation:
        found = find(PRIOR, "coupling", (-1.2, -0.6))
        assert float(found) == pytest.approx(-np.arctanh(2**-0.5), abs=0.005)
    with pytest.raises(fg.InputError, match="at both ends"):
        find_dynamical(PRIOR, "coupling", (-0.5, -0.2))


def test_what_a_grid_cannot_hold_points_to_population_dynamics():
    with pytest.raises(fg.UnsupportedError, match="PopulationDynamics"):
        GRID.solve(PLANTED, fg.OneRSB(x=0.3), start="uniform")
