import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorgraph as fg
from factorgraph.solvers import BeliefPropagation, Exact, MonteCarlo

SPINS = fg.Finite(-1, 1)


def both_forms(factor, scopes, n, fields, **parameters):
    """A structured factor, and the same log-weight as a plain function."""
    site = fg.FactorGroup(fg.Product(), np.arange(n), h=fields)
    for form in factor, lambda *values, **given: factor.log_weight(*values, **given):
        yield fg.FactorGraph(n, SPINS, {"term": fg.FactorGroup(form, scopes, **parameters), "site": site})


@given(st.integers(3, 6), st.integers(0, 1000), st.booleans())
def test_a_product_equals_its_table(arity, seed, max_product):
    rng, scopes = np.random.default_rng(seed), fg.ErdosRenyi(2, arity).draw(12, seed)
    graphs = list(
        both_forms(fg.Product(0.4), scopes, 12, rng.normal(size=12), J=rng.normal(size=len(scopes)))
    )
    solver = BeliefPropagation(seed=0, max_sweeps=8, max_product=max_product)
    fast, table = (solver.run(graph, start="random") for graph in graphs)
    assert fast.beliefs.relative == pytest.approx(table.beliefs.relative, abs=1e-10)
    if not max_product:
        assert fast.log_partition == pytest.approx(table.log_partition, abs=1e-10)
        assert fast.energy == pytest.approx(table.energy, abs=1e-10)
        assert fast.factor_marginals("term") == pytest.approx(table.factor_marginals("term"), abs=1e-10)
    assert Exact().solve(graphs[0]).log_partition == pytest.approx(Exact().solve(graphs[1]).log_partition)


def test_a_product_and_its_table_drive_the_same_chain():
    graphs = both_forms(fg.Product(0.3), fg.RandomRegular(3, 4).draw(40, 0), 40, 0.1)
    assert np.array_equal(*(MonteCarlo(seed=0).sample(graph, 3) for graph in graphs))


@pytest.mark.parametrize("arity", [100, 2000])
def test_a_long_product_never_builds_its_table(arity):
    result = BeliefPropagation().solve(fg.FactorGraph.ising([np.arange(arity)], 0.5, 4.0))
    mean = np.tanh(4.0) ** arity
    assert result.log_partition == pytest.approx(
        arity * np.log(2 * np.cosh(4)) + np.log(np.cosh(0.5) + mean * np.sinh(0.5))
    )
    assert result.term_means["bond"] * arity == pytest.approx(
        0.5 * (np.tanh(0.5) + mean) / (1 + mean * np.tanh(0.5))
    )


def test_a_table_gives_its_entries():
    tables = np.arange(12.0).reshape(2, 2, 3)
    assert fg.Table().log_weight(np.array(1), np.array(2), log_table=tables).tolist() == [5, 11]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda s, t: 1.0 if s == t else 0.0, "np.where in place of `if`"),
        (lambda s: s, "must take just those"),
        (lambda s, t: s == t, "True or False"),
        (lambda s, t: np.zeros(7), "elementwise"),
        (lambda s, t: np.log(s * t), r"factor 0 of 'bond' \(on variables \[0, 1\]\).*NaN"),
        (lambda s, t: None, "real numbers"),
    ],
)
def test_a_faulty_log_weight_is_explained(function, cause):
    with pytest.raises(fg.InputError, match=cause):
        fg.FactorGraph(2, SPINS, {"bond": fg.FactorGroup(function, [[0, 1]])})
