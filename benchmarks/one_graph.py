"""Belief propagation and the samplers, on one graph."""

import tempfile

import numpy as np

import factorgraph as fg
from benchmarks import loops
from benchmarks.harness import benchmark, best, fresh, peer, report
from factorgraph.models import Ising
from factorgraph.solvers import BeliefPropagation, DecimationSampler, MonteCarlo

COUPLINGS = fg.Choice([1.3, -0.5], [0.64, 0.36])
"""Those of a planted posterior. Unplanted, they make a glass, on which no run ends early."""


class OwnIsing(fg.Model):
    def terms(self):
        return {"bond": fg.Term(fg.RandomRegular(3), lambda s, t, J: np.where(s == t, J, -J), J=COUPLINGS)}


def ising_arrays(graph):
    return graph.groups["bond"].scopes, np.broadcast_to(
        graph.groups["bond"].parameters["J"], len(graph.groups["bond"])
    )


def per_message(graph, threads=None, work=6e7):
    """Nanoseconds per message of a whole call: its start, every sweep's convergence check, and its result."""
    messages = len(graph.layout.wiring.variables)
    solver = BeliefPropagation(
        seed=0, tolerance=0, max_sweeps=max(100, int(work / messages)), threads=threads
    )
    return 1e9 * best(lambda: solver.run(graph), 3) / (solver.run(graph).sweeps * messages)


@benchmark
def sweeps():
    """Ising belief propagation on 3-regular graphs, per message"""
    for n in 10**4, 10**5, 10**6:
        graph = Ising(coupling=COUPLINGS, field=0.01).draw(n, 0)
        edges, couplings = ising_arrays(graph)
        count, tables = 10**7 // n, np.multiply.outer(couplings, [[1, -1], [-1, 1]])
        arrays = np.random.default_rng(0).uniform(0.5, 2, 3 * n), *loops.cubic_wiring(edges, couplings), count
        loop = 1e9 * best(lambda arrays=arrays: loops.cubic_ising_sweeps(*arrays)) / (3 * n * count)
        pgmax = peer("pgmax", "pgmax_pairs", edges=edges, tables=tables, sweeps=count)
        other = peer("graph_tool", "graph_tool_sweeps", edges=edges, couplings=couplings)
        report(
            f"N = {n:,}",
            per_message(graph),
            "ns",
            PGMax=pgmax.get("message"),
            graph_tool=other.get("message"),
        )
        report(f"N = {n:,}, one thread", per_message(graph, 1), "ns", single_model_loop=loop)
        if n == 10**6:
            ours = first_sweep(edges, couplings)
            report("arrays to the first sweep", ours["first"], "s", PGMax=pgmax.get("first"))
            report("its peak memory", ours["megabytes"], "MB", PGMax=pgmax.get("megabytes"))


def first_sweep(edges, couplings):
    code = """
import json, time, numpy as np, factorgraph as fg
from benchmarks.harness import peak_megabytes
from factorgraph.solvers import BeliefPropagation
edges, couplings = np.load({!r}).values()
start = time.perf_counter()
BeliefPropagation(max_sweeps=1).run(fg.FactorGraph.ising(edges, couplings))
print(json.dumps(dict(first=time.perf_counter() - start, megabytes=peak_megabytes())))
"""
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, edges, couplings)
        return min((fresh(code.format(file.name))[1] for _ in range(2)), key=lambda figures: figures["first"])


@benchmark
def ten_million():
    """Ising belief propagation at N = 10,000,000"""
    ours = first_sweep(*ising_arrays(Ising(coupling=COUPLINGS).draw(10**7, 0)))
    report("arrays to the first sweep", ours["first"], "s")
    report("its peak memory", ours["megabytes"], "MB")


@benchmark
def generality():
    """Other degree laws, and a user's own subclass, per message"""
    heavy = fg.DegreeLaw({degree: degree**-2.5 for degree in range(2, 300)})
    for n in 10**4, 10**5, 10**6:
        graphs = {
            "Erdős_Rényi": Ising(coupling=COUPLINGS, field=0.01, graphs=fg.ErdosRenyi(3)).draw(n, 0),
            "heavy_tailed": Ising(coupling=COUPLINGS, field=0.01, graphs=heavy).draw(n, 0),
        }
        regular = per_message(Ising(coupling=COUPLINGS, field=0.01).draw(n, 0))
        report(
            f"3-regular, N = {n:,}",
            regular,
            "ns",
            **{name: per_message(graph) for name, graph in graphs.items()},
        )
    built_in, own = Ising(coupling=COUPLINGS).draw(10**4, 0), OwnIsing().draw(10**4, 0)
    solver = BeliefPropagation(seed=0, tolerance=0)
    times = [[best(lambda g=g: solver.run(g, start="random"), 1) for g in (built_in, own)] for _ in range(5)]
    report(
        "built-in Ising, 1000 sweeps", np.min(times, axis=0)[0], "s", own_subclass=np.min(times, axis=0)[1]
    )


@benchmark
def samplers():
    """Decimation and Monte Carlo on the Ising prior at κ = 0.4"""
    graph, sampler = Ising(coupling=0.4).draw(2000, 0), DecimationSampler(seed=0)
    edges, couplings = ising_arrays(graph)
    other = peer("graph_tool", "graph_tool_sample", edges=edges, couplings=couplings)
    report("decimation, N = 2,000", best(lambda: sampler.sample(graph)), "s", graph_tool=other.get("seconds"))
    for n in 10**4, 10**5:
        graph = Ising(coupling=0.4).draw(n, 0)
        report(f"decimation, N = {n:,}", sampler.solve(graph).updates / n, "updates/spin")
    edges, couplings = ising_arrays(graph)
    short, long = (best(lambda s=s: MonteCarlo(seed=0, sweeps=s).solve(graph), 2) for s in (1024, 5120))
    other = peer("dwave", "dwave_sweeps", edges=edges, couplings=couplings, sweeps=200)
    report(
        "Monte Carlo, N = 100,000, one chain",
        1e9 * (long - short) / (4096 * n),
        "ns/update",
        dwave=other.get("update"),
    )


@benchmark
def start_up():
    """A new process, with an empty cache of compiled code and then with a full one"""
    small = """
from factorgraph.models import Ising
from factorgraph.solvers import BeliefPropagation
BeliefPropagation().solve(Ising(coupling=0.3, field=0.1).draw(100)).free_entropy
"""
    given = small.replace(
        "Ising(coupling=0.3, field=0.1).draw(100)", "fg.FactorGraph.ising([[0, 1], [1, 2], [2, 0]], 0.3, 0.1)"
    )
    cases = ("a small graph from arrays", "import factorgraph as fg" + given), ("a small drawn graph", small)
    for label, code in *cases, ("factorgraph demo", DEMO):
        with tempfile.TemporaryDirectory() as cache:
            report(f"{label}, first run", fresh(code, NUMBA_CACHE_DIR=cache)[0], "s")
            report(f"{label}, later runs", min(fresh(code, NUMBA_CACHE_DIR=cache)[0] for _ in range(3)), "s")


DEMO = """
from click.testing import CliRunner
from factorgraph.cli import main
assert CliRunner().invoke(main, ["demo"]).exit_code == 0
"""
