import numpy as np
import pytest
from references import PLANTED_RS
from scipy import stats
from support import assert_follows, ising_tables

import factorgraph as fg
from factorgraph.models import Ising, PlantedSpinGlass
from factorgraph.solvers import BeliefPropagation, DecimationSampler, Exact, draw_instance

BP = BeliefPropagation(seed=0)


def measured(row, n, seeds):
    model, figures = PlantedSpinGlass(kappa=row.kappa, beta=row.beta, graphs=fg.RandomRegular(row.degree)), []
    for seed in seeds:
        instance = draw_instance(model, n, seed=seed)
        result = BeliefPropagation(seed=seed).solve(instance.graph)
        prior = BeliefPropagation(seed=seed).solve(instance.prior)
        figures.append(
            [
                instance.overlap(result),
                instance.q(result),
                instance.q_planted(result),
                instance.overlap(prior),
                result.free_entropy,
            ]
        )
    return np.mean(figures, axis=0)


def expected(row):
    return [row.overlap, row.q, row.q, row.prior_overlap, row.free_entropy]


@pytest.mark.parametrize("row", PLANTED_RS)
def test_one_instance_is_near_the_cavity_solution(row):
    assert measured(row, 100_000, [0]) == pytest.approx(expected(row), abs=0.06)  # one scatters by up to 0.02


@pytest.mark.slow
@pytest.mark.parametrize("row", PLANTED_RS)
def test_64_instances_give_the_cavity_solution(row):
    figures = measured(row, 100_000, range(64))
    print(row, figures - expected(row))
    assert figures == pytest.approx(expected(row), abs=0.01)


def test_the_posterior_is_the_spin_glass_of_the_paper():
    instance = draw_instance(PlantedSpinGlass(kappa=0.4, beta=0.9), 10, seed=0)
    edges, signs = instance.observations["sign"]
    weights = ising_tables(10, edges, 0.4 + 0.9 * signs, np.zeros(10)).weights
    assert Exact().solve(instance.graph).log_partition == pytest.approx(np.log(weights.sum()))


def test_observations_lie_at_the_declared_rate():
    instance = draw_instance(PlantedSpinGlass(kappa=0.2, beta=0.5), 20_000, seed=0)
    edges, signs = instance.observations["sign"]
    assert (signs * instance.signal[edges].prod(axis=1)).mean() == pytest.approx(
        np.tanh(0.5), abs=4 / np.sqrt(30_000)
    )


def test_signals_follow_the_prior():
    edges = [[0, 1], [1, 2], [2, 0], [2, 3]]
    model = PlantedSpinGlass(kappa=-0.6, beta=1, graphs=fg.FixedGraph(edges))
    signals = np.array([draw_instance(model, seed=seed).signal for seed in range(800)])
    assert_follows((signals + 1) // 2, ising_tables(4, edges, [-0.6] * 4, [0] * 4).weights)


def test_a_users_own_observations_give_the_same_posterior():
    model = PlantedSpinGlass(kappa=0.4, beta=1.2)
    instance = draw_instance(model, 1000, seed=0)
    edges, signs = instance.observations["sign"]
    own = model.posterior({"sign": (edges.tolist(), signs.tolist())})
    assert np.array_equal(BP.solve(own).marginals, BP.solve(instance.graph).marginals)
    with pytest.raises(fg.InputError, match="observation 0 is one that the channel never gives"):
        model.posterior({"sign": (edges, (signs + 1) // 2)})
    with pytest.raises(fg.InputError, match="has only"):
        model.posterior({"signs": (edges, signs)})


def test_mismatched_inference_sees_the_same_data_and_breaks_the_nishimori_identity():
    model = PlantedSpinGlass(kappa=0.4, beta=1.2)
    matched, timid = (
        draw_instance(model, 50_000, seed=0, inference=m) for m in (None, model.replace(beta=0.8))
    )
    assert np.array_equal(matched.observations["sign"].values, timid.observations["sign"].values)
    right, wrong = BP.solve(matched.graph), BP.solve(timid.graph)
    assert matched.q(right) == pytest.approx(matched.q_planted(right), abs=0.02)
    assert timid.q(wrong) < timid.q_planted(wrong) - 0.05


def test_a_sampler_can_be_chosen_and_a_seed_repeats():
    model = PlantedSpinGlass(kappa=0.3, beta=1)
    first = draw_instance(model, 500, sampler=DecimationSampler())
    assert np.array_equal(
        first.signal, draw_instance(model, 500, seed=first.seed, sampler=DecimationSampler()).signal
    )
    assert not np.array_equal(first.signal, draw_instance(model, 500, seed=first.seed).signal)


class SemiSupervised(fg.PlantedModel):
    revealed: float

    def prior(self):
        return Ising(coupling=0.2, graphs=fg.ErdosRenyi(3))

    def observations(self):
        return {
            "sign": fg.Observe("bond", lambda s, t: fg.Choice([-1, 1], log_weight=lambda y: 0.9 * y * s * t)),
            "label": fg.Observe(fg.Sites(fraction=self.revealed), fg.Reveal()),
        }


def test_an_overlap_is_maximised_over_real_symmetries_only():
    blind, told = (draw_instance(SemiSupervised(revealed=share), 2000, seed=0) for share in (0, 0.3))
    assert blind.overlap(-blind.signal) == 1
    assert told.overlap(-told.signal) == -1


def test_an_overlap_leaves_revealed_variables_out():
    instance = draw_instance(SemiSupervised(revealed=0.5), 2000, seed=0)
    sites, guess = instance.observations["label"].scopes.ravel(), np.full((2000, 2), 0.5)
    guess[sites] = instance.signal[sites, None] == [-1, 1]
    assert instance.overlap(guess) == pytest.approx(0)


class Clock(fg.Model):
    chirality: float
    domain = fg.Finite(0, 1, 2, 3)

    def terms(self):
        return {
            "bond": fg.Term(fg.ErdosRenyi(2), lambda s, t: 0.2 * np.cos((s - t + self.chirality) * np.pi / 2))
        }


class Unobserved(fg.PlantedModel):
    model: fg.Model

    def prior(self):
        return self.model

    def observations(self):
        return {}


def test_symmetries_are_derived_from_the_tables():
    plain, chiral = (draw_instance(Unobserved(model=Clock(chirality=c)), 400, seed=0) for c in (0, 0.3))
    assert plain.overlap((plain.signal + 1) % 4) == plain.overlap(-plain.signal % 4) == 1
    assert plain.overlap(np.array([1, 0, 2, 3])[plain.signal]) < 0.5
    assert chiral.overlap((chiral.signal + 1) % 4) == 1
    assert chiral.overlap(-chiral.signal % 4) < 0.5


class Denoising(fg.PlantedModel):
    def prior(self):
        return Ising(coupling=0, field=stats.norm())

    def observations(self):
        return {"noisy": fg.Observe(fg.Sites(), lambda s: stats.norm(s, 2))}


def test_a_continuous_channel_on_a_disordered_prior():
    instance = draw_instance(Denoising(), 1000, seed=0)
    fields, seen = instance.observations["field"].values["h"], instance.observations["noisy"].values
    assert BP.solve(instance.graph).magnetisations == pytest.approx(np.tanh(fields + seen / 4))
