"""The spherical 3-spin on a complete graph."""

import numpy as np

import factorgraph as fg
from benchmarks import loops
from benchmarks.harness import benchmark, best, fresh, report
from factorgraph.models import SphericalPSpin
from factorgraph.threads import thread_count

MODEL = SphericalPSpin(p=3, beta=1.25, field=0.6)

THOUSAND = """
import json, time
from benchmarks.dense import MODEL
from benchmarks.harness import peak_megabytes
from factorgraph.solvers import AMP
start = time.perf_counter()
sweeps = AMP(seed=0).solve(MODEL.draw(1000, 0)).sweeps
print(json.dumps(dict(seconds=time.perf_counter() - start, sweeps=sweeps, megabytes=peak_megabytes())))
"""


@benchmark
def spheres():
    """One sweep of belief propagation and of AMP"""
    rng, threads, graph = np.random.default_rng(0), thread_count(None), MODEL.draw(200, 0)
    scopes, couplings = graph.groups["bond"].scopes, MODEL.beta * graph.groups["bond"].parameters["J"]
    means, variances = rng.normal(0, 0.5, scopes.shape), np.full(scopes.shape, 0.75)
    loop = best(lambda: loops.spherical_sweep_numpy(means, variances, scopes, couplings, 4.0))
    ours = best(fg.GaussianDense().on_graph(graph, "random", rng, threads=threads).sweep, 10)
    report("belief propagation, N = 200", 1e3 * ours, "ms", numpy_loop=1e3 * loop)
    for n in 200, 1000:
        graph = MODEL.draw(n, 0)
        ours = best(fg.GaussianDense().on_sites(graph, "random", rng, threads=threads).sweep, 10)
        report(
            f"AMP, N = {n}",
            1e3 * ours,
            "ms",
            numpy_sum=1e3 * best(graph.groups["bond"].parameters["J"].sum, 10),
        )
    whole = fresh(THOUSAND)[1]
    report(f"drawing N = 1000, and {whole['sweeps']} sweeps of AMP", whole["seconds"], "s")
    report("its peak memory", whole["megabytes"], "MB")
