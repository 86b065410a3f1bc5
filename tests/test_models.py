import numpy as np
import pytest
from scipy import stats

import factorgraph as fg
from factorgraph.ansatz.ratios import RatioSweeper
from factorgraph.models import Ising, PlantedSpinGlass
from factorgraph.solvers import BeliefPropagation, Exact, draw_instance


class BlumeCapelGlass(fg.Model):
    beta: float
    crystal: float
    graphs: fg.Graphs = fg.RandomRegular(3)
    domain = fg.Finite(-1, 0, 1)

    def terms(self):
        return {
            "bond": fg.Term(self.graphs, lambda s, t, J: self.beta * J * s * t, J=stats.norm()),
            "site": fg.Term(fg.Sites(), lambda s, D: -self.beta * D * s**2, D=fg.Choice([0, self.crystal])),
        }


def test_a_declared_model_has_its_hamiltonian():
    graph = BlumeCapelGlass(beta=0.7, crystal=1.5).draw(6, 0)
    bonds, sites = graph.groups["bond"], graph.groups["site"]
    spins = np.indices([3] * 6).reshape(6, -1).T - 1
    energies = spins**2 @ sites.parameters["D"] - spins[:, bonds.scopes].prod(axis=2) @ bonds.parameters["J"]
    weights, result = np.exp(-0.7 * energies), Exact().solve(graph)
    assert result.log_partition == pytest.approx(np.log(weights.sum()))
    assert result.energy == pytest.approx(np.average(energies, weights=weights) / 6)
    assert result.magnetisations == pytest.approx(np.average(spins, weights=weights, axis=0))


def test_disorder_follows_its_law():
    graph = BlumeCapelGlass(beta=1, crystal=2).draw(4000, 0)
    assert stats.kstest(graph.groups["bond"].parameters["J"], "norm").pvalue > 1e-3
    assert graph.groups["site"].parameters["D"].mean() == pytest.approx(1, abs=4 / np.sqrt(4000))


def make_model(coupling):
    class Local(fg.Model):
        def terms(self):
            return {"bond": fg.Term(fg.RandomRegular(3), lambda s, t: np.where(s == t, coupling, -coupling))}

    return Local()


def test_two_models_from_one_factory_get_their_own_answers_on_the_fast_kernel():
    for coupling in 0.1, 0.3:
        result = BeliefPropagation(seed=0).solve(make_model(coupling).draw(100, 0))
        assert result.free_entropy == pytest.approx(np.log(2) + 1.5 * np.log(np.cosh(coupling)))
        assert isinstance(result.sweeper, RatioSweeper)


def test_a_result_carries_what_made_it():
    model, solver = Ising(coupling=0.2), BeliefPropagation()
    result = solver.solve(draw_instance(model, 10).graph)
    assert (result.model, result.solver, result.version) == (model, solver, fg.__version__)
    assert np.array_equal(solver.replace(seed=result.seed).solve(result.graph).marginals, result.marginals)


def test_models_are_frozen_and_checked():
    with pytest.raises(AttributeError):
        Ising().beta = 2
    with pytest.raises(fg.InputError, match="kappa must be a number, not nan"):
        PlantedSpinGlass(kappa=np.nan, beta=1)
    with pytest.raises(fg.InputError, match="must define terms"):
        type("Empty", (fg.Model,), {})().draw(10)
    with pytest.raises(fg.InputError, match="give n"):
        Ising().draw()
