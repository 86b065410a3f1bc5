"""Belief propagation with many states, and with factors on many variables."""

import numpy as np

import factorgraph as fg
from benchmarks.harness import benchmark, peer, report
from benchmarks.one_graph import per_message
from factorgraph.models import KSAT, Potts

N = 10**5


def random_tables(n, q=5):
    edges = fg.ErdosRenyi(8).draw(n, 0)
    tables = np.random.default_rng(0).normal(0, 2, (len(edges), q, q))
    return fg.FactorGraph(
        n, fg.Finite(*range(q)), {"pair": fg.FactorGroup(fg.Table(), edges, log_table=tables)}
    )


def potts(n, q):
    """A weak random field keeps the messages from resting at uniform."""
    graph = Potts(q=q, coupling=-1.0, graphs=fg.ErdosRenyi(8)).draw(n, 0)
    field = fg.FactorGroup(fg.Table(), np.arange(n), log_table=np.random.default_rng(0).normal(size=(n, q)))
    return fg.FactorGraph(n, graph.domain, {**graph.groups, "field": field})


@benchmark
def rules():
    """Potts, clauses and plain tables at N = 100,000, per message"""
    graph = potts(N, 5)
    other = peer("pgmax", "pgmax_pairs", edges=graph.groups["bond"].scopes, tables=-np.eye(5), sweeps=10)
    report("Potts, q = 5, mean degree 8", per_message(graph), "ns", PGMax=other.get("message"))
    graph = KSAT(k=3, alpha=3.5).draw(N, 0)
    clauses = graph.groups["clause"]
    other = peer(
        "pgmax", "pgmax_clauses", scopes=clauses.scopes, signs=clauses.parameters["signs"], sweeps=10
    )
    report("3-SAT, alpha = 3.5", per_message(graph), "ns", PGMax=other.get("message"))
    graph = random_tables(N)
    pairs = graph.groups["pair"]
    other = peer("pgmax", "pgmax_pairs", edges=pairs.scopes, tables=pairs.parameters["log_table"], sweeps=10)
    report("random 5-state tables", per_message(graph), "ns", PGMax=other.get("message"))


@benchmark
def growth():
    """The cost of a message, per state or per variable of its factor"""
    for q in 5, 20, 80:
        report(f"Potts, q = {q}", per_message(potts(2000, q), work=0) / q, "ns/state")
    for factor, law in (fg.Clause(2.0), {"signs": fg.PerVariable(fg.Choice([-1, 1]))}), (fg.Parity(2.0), {}):
        for arity in 4, 16, 64:

            class Checks(fg.Model):
                def terms(self, factor=factor, law=law, arity=arity):
                    return {
                        "check": fg.Term(fg.RandomRegular(4, arity), factor, **law),
                        "field": fg.Term(fg.Sites(), fg.Product(), h=fg.Normal(3, 1)),
                    }

            cost = per_message(Checks().draw(12_800, 0), work=0) / arity
            report(f"{type(factor).__name__}, arity {arity}", cost, "ns/variable")
