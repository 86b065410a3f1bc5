import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import factorgraph as fg


def edge_set(scopes):
    return frozenset(map(frozenset, scopes.tolist()))


@pytest.mark.parametrize(
    ("graphs", "n", "count"),
    [
        (fg.RandomRegular(3), 6, 70),
        (fg.RandomRegular(2), 6, 70),
        (fg.ErdosRenyi(1.2), 5, 120),
        (fg.ErdosRenyi(0.5), 8, 378),
    ],
)
def test_small_graphs_are_uniform(graphs, n, count):
    rng = np.random.default_rng(0)
    seen = Counter(edge_set(graphs.draw(n, rng)) for _ in range(20 * count))
    assert len(seen) == count
    assert stats.chisquare(list(seen.values())).pvalue > 1e-3


def test_large_regular_graphs_have_the_triangles_of_the_uniform_law():
    import igraph

    triangles = [
        len(igraph.Graph(fg.RandomRegular(3).draw(4000, seed).tolist()).list_triangles())
        for seed in range(300)
    ]
    assert np.mean(triangles) == pytest.approx(4 / 3, abs=4 * np.sqrt(4 / 3 / 300))  # Poisson, (d - 1)³ / 6


@pytest.mark.parametrize(
    ("degree", "arity", "n"),
    [(3, 2, 50), (3, 2, 20_000), (9, 2, 10), (8, 2, 10), (30, 2, 200), (4, 3, 9), (3, 6, 6000), (0, 2, 3)],
)
def test_regular_graphs_are_regular_and_simple(degree, arity, n):
    scopes = fg.RandomRegular(degree, arity).draw(n, 0)
    assert (np.bincount(scopes.ravel(), minlength=n) == degree).all()
    assert all(len(scope) == arity for scope in edge_set(scopes))
    assert arity > 2 or len(edge_set(scopes)) == len(scopes)


@pytest.mark.parametrize("arity", [2, 3])
def test_degrees_follow_their_law(arity):
    n, law = 30_000, stats.poisson(3)
    for graphs in fg.ErdosRenyi(3, arity), fg.DegreeLaw(law, arity):
        counts = np.bincount(np.bincount(graphs.draw(n, 0).ravel(), minlength=n).clip(max=9))
        assert stats.chisquare(counts, n * np.append(law.pmf(range(9)), law.sf(8))).pvalue > 1e-3


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda: fg.RandomRegular(3).draw(5), "multiple of 2"),
        (lambda: fg.RandomRegular(4).draw(4), "at least 5"),
        (lambda: fg.ErdosRenyi(10).draw(5), "too few"),
        (lambda: fg.DegreeLaw({3: 1}).draw(5), "no graph"),
        (lambda: fg.DegreeLaw([0.5, -0.5]), "probabilities"),
        (lambda: fg.RandomRegular(2.5), "whole number"),
    ],
)
def test_impossible_graphs_are_refused(draw, cause):
    with pytest.raises(fg.InputError, match=cause):
        draw()


def test_a_seed_repeats_and_leaves_global_state_alone():
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    graphs = fg.RandomRegular(3)
    assert np.array_equal(graphs.draw(50, 7), graphs.draw(50, 7))
    assert not np.array_equal(graphs.draw(50), graphs.draw(50))
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002
