"""The built-in models, their structured factors, learning and search."""

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import Tables, assert_agrees, assert_follows

import factorgraph as fg
from factorgraph import models
from factorgraph.ansatz.cavities import CavitySweeper
from factorgraph.ansatz.tile_sweeps import TileSweeper
from factorgraph.solvers import (
    BeliefPropagation,
    DecimationSearch,
    Exact,
    MaximumLikelihood,
    MonteCarlo,
    PopulationDynamics,
    draw_instance,
    find_threshold,
)
from factorgraph.studies import check_model, strategies
from factorgraph.studies.papers.thresholds import ENTRIES

GLASS = models.PlantedSpinGlass(kappa=0.3, beta=1.0)
MODELS = [
    models.Potts(q=4, coupling=fg.Normal(0, 0.3)),
    models.Colouring(q=4, graphs=fg.ErdosRenyi(4)),
    models.PlantedPotts(q=3, degree=6.0, coupling=2.0),
    models.PlantedColouring(q=3, degree=6.0),
    models.StochasticBlockModel(q=2, c_in=8.0, c_out=1.0),
    models.DilutedPSpin(beta=0.8),
    models.XORSAT(k=3, alpha=0.6),
    models.KSAT(k=3, alpha=2.5),
    models.LDPC(noise=0.35, channel="erasure"),
    models.LDPC(noise=0.06),
    models.LDPC(noise=0.75, channel="gaussian"),
    models.RandomFieldIsing(beta=0.4, disorder=1.0),
    models.HardCoreGas(fugacity=2.0),
    models.IsingBlockModel(kappa=0.4, c_in=5.0, c_out=1.0),
    models.SphericalPSpin(p=3, beta=1.0, field=0.5),
    models.SpikedTensor(p=2, snr=3.0),
    GLASS.replace(observed=fg.ErdosRenyi(4)),
    GLASS.replace(observed=fg.RandomRegular(5, arity=3)),
    GLASS.replace(beta=0.6, revealed=0.1),
    GLASS.replace(graphs=fg.ErdosRenyi(3)),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_built_in_model_passes_its_checks(model):
    report = check_model(model, n=None if model.__module__.endswith("dense") else 3000)
    assert report, report
    skipped = {check.name for check in report.checks if check.verdict == "skipped"}
    assert "ensemble" not in skipped or isinstance(model, models.IsingBlockModel), report
    assert ("nishimori" in skipped) == isinstance(model, fg.Model)


@attrs.frozen
class WrongRule(fg.Factor):
    def log_weight(self, s, t):
        return 0.5 * (s == t)

    def bank(self, axes, parameters):
        return fg.Bank.potts(len(axes[0]), same=0.0, different=0.5)


class Lying(fg.Normal):
    def sample(self, size, rng):
        return rng.normal(self.mean, 3, size)


class Overconfident(fg.PlantedModel):
    def prior(self):
        return fg.Uniform()

    def observations(self):
        return {"y": fg.Observe(fg.Sites(), lambda s: Lying(s, 1.0))}


@pytest.mark.parametrize(
    ("factor", "check", "words"),
    [
        (lambda s, t: np.ones(3), "declaration", "elementwise"),
        (lambda s, t: np.log(s - t), "declaration", "NaN"),
        (lambda s: s, "declaration", "failed on 2 arrays"),
        (lambda s, t: s * undefined, "declaration", "NameError"),  # noqa: F821
        (WrongRule(), "rules", r"bank() gives the values [0, 0] the log-weight 0"),
    ],
)
def test_a_seeded_mistake_is_caught_and_explained(factor, check, words):
    class Mistaken(fg.Model):
        domain = fg.Finite(0, 1, 2)

        def terms(self):
            return {"bond": fg.Term(fg.RandomRegular(3), factor)}

    report = check_model(Mistaken(), n=500)
    assert not report
    assert report.failures[0].name == check
    assert words in report.failures[0].detail


def test_data_that_do_not_follow_their_channel_break_nishimori():
    assert "nishimori" in [check.name for check in check_model(Overconfident()).failures]


SIGNS = fg.PerVariable(fg.Choice([-1, 1]))
PENALTIES = st.sampled_from([np.inf, 0.7, -0.7])


@st.composite
def structured(draw):
    """A structured term on a tree, with a random field, and the same as plain tables."""
    arity, q, laws = draw(st.integers(2, 5)), 2, {"J": fg.Choice([-1, 1])}
    match draw(st.sampled_from(["clause", "parity", "potts"])):
        case "clause":
            factor, laws = fg.Clause(draw(st.sampled_from([np.inf, 0.7, -0.7]))), {"signs": SIGNS}
        case "parity":
            factor = fg.Parity(draw(PENALTIES))
        case _:
            factor, arity, q, laws = (
                fg.Potts(-draw(PENALTIES)),
                2,
                draw(st.integers(2, 5)),
                {"J": fg.Choice([0.5, 1])},
            )
    tree, rng = draw(strategies.trees(arity, most=2)), np.random.default_rng(draw(st.integers(0, 99)))
    values = np.array([-1, 1]) if q == 2 else np.arange(q)
    drawn = {name: law.on(arity, 1).sample(len(tree.scopes), rng) for name, law in laws.items()}
    fields = rng.normal(size=(tree.n, q))
    groups = {
        "term": fg.FactorGroup(factor, tree.scopes, **drawn),
        "field": fg.FactorGroup(fg.Table(), range(tree.n), log_table=fields),
    }
    tables = [([i], np.exp(field)) for i, field in enumerate(fields)]
    for number, scope in enumerate(tree.scopes.tolist()):
        own = {name: each[number] for name, each in drawn.items()}
        tables.append(
            (scope, np.exp(factor.log_weight(*np.meshgrid(*[values] * arity, indexing="ij"), **own)))
        )
    return fg.FactorGraph(tree.n, fg.Finite(*values), groups), Tables([q] * tree.n, tables)


@given(structured())
def test_a_structured_factor_equals_its_table(pair):
    graph, tables = pair
    weights = tables.weights
    for each in graph, tables.graph:
        result = BeliefPropagation().solve(each)
        assert result.log_partition == pytest.approx(np.log(weights.sum()))
        assert result.marginals[0] == pytest.approx(tables.marginal([0]))
        assert result.entropy * graph.n == pytest.approx(stats.entropy(weights.ravel()))
        assert BeliefPropagation(max_product=True).solve(each).log_weight == pytest.approx(
            np.log(weights.max())
        )


@pytest.mark.parametrize("tempering", [False, True])
@pytest.mark.parametrize(
    "model", [models.KSAT(k=3, alpha=1.5, penalty=1.5), models.Potts(q=3, graphs=fg.ErdosRenyi(2))]
)
def test_chains_follow_structured_factors(model, tempering):
    graph = model.draw(5, 0)
    states = np.indices(graph.cardinalities).reshape(5, -1).T
    weights = np.exp([graph.log_weight(graph.domain.to_values(each)) for each in states]).reshape(
        graph.cardinalities
    )
    assert weights.sum() == pytest.approx(np.exp(Exact().solve(graph).log_partition))
    assert_follows(MonteCarlo(seed=0, tempering=tempering).draw_states(graph, 2000), weights)


class Several(fg.Model):
    q: int

    @property
    def domain(self):
        return fg.Finite(*range(self.q))

    def terms(self):
        return {
            "pair": fg.Term(fg.ErdosRenyi(3), lambda s, t, J: J * np.sin(s + 2 * t), J=fg.Normal(0, 0.2)),
            "triple": fg.Term(fg.RandomRegular(2, 3), lambda s, t, u: np.log((s + 2 * t + 3 * u) % 5 > 0)),
            "site": fg.Term(fg.Sites(0.3), lambda s: np.log(s > 0)),
        }


@pytest.mark.parametrize(
    "model",
    [
        models.KSAT(k=4, alpha=5.0),
        Several(q=3),
        Several(q=4),
        models.Potts(q=11, coupling=2.5, graphs=fg.ErdosRenyi(18)),
    ],
)
def test_vector_sweeps_equal_plain_ones_for_any_thread_count(model):
    graph, rng = model.draw(3000, 0), np.random.default_rng(0)
    start = fg.Categorical(rng.normal(size=graph.layout.messages.total), graph.layout.messages)
    sweepers = [fg.RS().on_graph(graph, start, rng, threads=threads) for threads in (1, 3)]
    assert isinstance(sweepers[0], TileSweeper)
    sweepers.append(CavitySweeper(graph, start, 1, maximise=False))
    changes = [[sweeper.sweep(damping) for damping in (0.0, 0.3)] for sweeper in sweepers]
    assert changes[0] == changes[1]
    assert np.array_equal(sweepers[0].marginals(), sweepers[1].marginals())
    assert sweepers[0].messages().probabilities == pytest.approx(
        sweepers[2].messages().probabilities, abs=1e-12
    )


def test_a_contradiction_in_a_large_graph_is_named():
    graph = models.Colouring(q=3, graphs=fg.ErdosRenyi(3)).draw(3000, 0)
    with pytest.raises(fg.ContradictionError, match="no value for variable"):
        BeliefPropagation().solve(graph.condition(dict.fromkeys(graph.groups["bond"].scopes[0].tolist(), 1)))


def test_a_mean_field_is_the_complete_graph_that_it_stands_for():
    instance = draw_instance(models.StochasticBlockModel(q=3, c_in=14.0, c_out=2.0), 300, seed=0)
    graph, solver = instance.graph, BeliefPropagation(seed=0, damping=0.3)
    listed = {name: fg.FactorGroup(group.factor, group.scopes) for name, group in graph.groups.items()}
    field, pairs = (
        solver.solve(each, start=instance.informed_start())
        for each in (graph, attrs.evolve(graph, groups=listed))
    )
    assert np.abs(field.marginals - pairs.marginals).mean() < 0.01
    assert field.free_entropy == pytest.approx(pairs.free_entropy, abs=0.03)


@pytest.mark.parametrize(("q", "degree"), [(2, 3.0), (4, 16.0)])
def test_the_block_model_is_detectable_beyond_q_root_c(q, degree):
    def line(gap):
        return models.StochasticBlockModel(q=q, c_in=degree + gap * (q - 1) / q, c_out=degree - gap / q)

    assert float(find_threshold(None, line, (0.1, q * degree))) == pytest.approx(q * degree**0.5, abs=1e-8)


def test_colourings_below_their_clustering_threshold_have_one_state():
    """At this degree, renewing half of the population at a time makes the colours take turns."""
    solver = PopulationDynamics(size=5000, seed=0)
    below, above = (
        solver.run(models.Colouring(q=5, graphs=fg.ErdosRenyi(c)), fg.OneRSB(x=1)) for c in (12.3, 13.1)
    )
    assert (below.is_glassy, above.is_glassy) == (False, True)


def test_the_complexity_of_xorsat_is_that_of_its_core():
    fixed = 1.0
    for _ in range(500):
        fixed = 1 - np.exp(-3 * 0.88 * fixed**2)
    core = fixed - 3 * 0.88 * fixed**2 * (1 - fixed) - 0.88 * fixed**3
    result = PopulationDynamics(size=20_000, seed=0).solve(models.XORSAT(k=3, alpha=0.88), fg.OneRSB(x=1))
    assert_agrees(result.q1, fixed)
    assert_agrees(result.complexity, core * np.log(2))


PUBLISHED = {
    "F": (-1.858, 0.004), "U": (-1.799, 0.002), "q1": (0.779, 0.012), "x": (0.24, 0.04),
    "T_d": (0.7528, 0.0075), "T_K": (0.6545, 0.0065), "alpha_s": (0.9179353, 0.009), "alpha_c": (9.547, 0.047),
    "c_d": (12.837, 0.128), "c_c": (13.23, 0.132), "erasure": (0.4294398, 0.0042), "bit flip": (0.0840, 0.00084),
    "c_in - c_out": (9, 1e-8), "3-XORSAT": (0.8184692, 0.008), "4-SAT": (9.38, 0.046), "q0": (0.3, 0.2),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize(("title", "size", "compute"), ENTRIES, ids=[entry[0] for entry in ENTRIES])
def test_a_published_threshold(title, size, compute):
    for name, value in compute(PopulationDynamics(size=size, seed=0)).items():
        if name == "verdict":
            assert value == "hard"
        else:
            expected, tolerance = PUBLISHED[title if name == "alpha_d" else name]
            assert float(value) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("guess", [(0.0, 0.3), (0.8, 2.5)])
@pytest.mark.parametrize("n", [5000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_the_parameters_are_learned_from_a_wrong_start(n, guess):
    instance = draw_instance(models.PlantedSpinGlass(kappa=0.4, beta=1.2), n, seed=0)
    first = models.PlantedSpinGlass(kappa=guess[0], beta=guess[1])
    learned = MaximumLikelihood(seed=0).solve(first, instance.observations, ["kappa", "beta"])
    for name, truth in ("kappa", 0.4), ("beta", 1.2):
        assert_agrees(learned.parameters[name], truth)
        assert n < 10**5 or float(learned.parameters[name]) == pytest.approx(truth, abs=0.02)
    assert instance.overlap(learned.posterior) > 0.84


def test_learning_finds_the_rates_of_a_block_model():
    instance = draw_instance(models.StochasticBlockModel(q=2, c_in=9.0, c_out=1.5), 2000, seed=0)
    learned = MaximumLikelihood(seed=0).solve(
        instance.model.replace(c_in=4.0, c_out=3.0), instance.observations
    )
    assert_agrees(learned.parameters["c_in"], 9.0)
    assert_agrees(learned.parameters["c_out"], 1.5)


def test_learning_says_when_the_signal_is_too_weak():
    instance = draw_instance(models.PlantedSpinGlass(kappa=0.2, beta=0.3), 2000, seed=0)
    with pytest.warns(fg.StabilityWarning, match="don't fix"):
        MaximumLikelihood(seed=0).solve(instance.model, instance.observations, ["kappa", "beta"])


@pytest.mark.parametrize(("n", "count"), [(2000, 2), pytest.param(10_000, 10, marks=pytest.mark.slow)])
def test_decimation_solves_random_formulas(n, count):
    for seed in range(count):
        graph = models.KSAT(k=3, alpha=3.8).draw(n, seed)
        clauses, solution = graph.groups["clause"], DecimationSearch(seed=seed).solve(graph).solution
        assert (solution[clauses.scopes] == clauses.parameters["signs"]).any(axis=1).all()


def test_a_failed_search_claims_nothing():
    with pytest.warns(fg.ConvergenceWarning, match="may still be one"):
        result = DecimationSearch(seed=0, restarts=2).solve(
            models.Colouring(q=3, graphs=fg.RandomRegular(3)).draw(4, 0)
        )
    assert (result.found, result.solution, result.attempts) == (False, None, 3)


def test_sharing_cavities_between_factors_changes_no_average():
    """A population of 4,000 is written in runs of one block, and so shares none."""
    model = models.KSAT(k=4, alpha=7.0)
    alone, shared = (PopulationDynamics(size=size, seed=0).solve(model) for size in (4000, 25_000))
    assert_agrees(shared.q, alone.q)
    assert_agrees(shared.free_entropy, alone.free_entropy)


class Weighted(fg.Model):
    weights: np.ndarray

    def terms(self):
        return {
            "bond": fg.Term(fg.RandomRegular(3), fg.Product(self.weights[0])),
            "site": fg.Term(fg.Sites(), fg.Product(self.weights[1])),
        }


class PlantedInWeighted(fg.PlantedModel):
    kappa: float
    beta: float

    def prior(self):
        return Weighted(weights=np.array([self.kappa, 0.1]))

    def observations(self):
        return {
            "sign": fg.Observe(
                "bond", lambda s, t: fg.Choice([-1, 1], log_weight=lambda y: self.beta * y * s * t)
            )
        }


def test_a_prior_may_have_an_array_as_its_parameter():
    model = PlantedInWeighted(kappa=0.3, beta=1.2)
    assert model.prior() == model.prior() != model.replace(kappa=0.2).prior()
    instance = draw_instance(model, 400, seed=0, signal_of=draw_instance(model, 400, seed=1))
    assert_agrees(MaximumLikelihood(seed=0).solve(model, instance.observations).parameters["kappa"], 0.3)


def test_learning_goes_on_converging_a_prior_that_it_does_not_change():
    class InRandomFields(PlantedInWeighted):
        def prior(self):
            return models.Ising(coupling=self.kappa, field=fg.Normal(0, 0.3))

    model = InRandomFields(kappa=0.9, beta=1.0)
    data, hasty = (
        draw_instance(model, 400, seed=0).observations,
        BeliefPropagation(tolerance=1e-5, max_sweeps=8),
    )
    assert (
        MaximumLikelihood(seed=0, starts=1, propagation=hasty)
        .solve(model.replace(beta=0.5), data, ["beta"])
        .converged
    )
