"""Population dynamics and density evolution."""

from functools import cache

import numpy as np
from scipy import stats

import factorgraph as fg
from benchmarks import loops
from benchmarks.harness import benchmark, best, report, seconds
from factorgraph.cavity.layered import LayeredPopulation
from factorgraph.cavity.method import Tower
from factorgraph.cavity.problem import Problem
from factorgraph.models import Ising, PlantedSpinGlass
from factorgraph.solvers import DensityEvolution, PopulationDynamics, find_crossing
from factorgraph.threads import thread_count

PLANTED = PlantedSpinGlass(kappa=0.4, beta=0.9)


class OwnPlanted(fg.PlantedModel):
    def prior(self):
        return Ising(coupling=0.4)

    def observations(self):
        return {
            "y": fg.Observe("bond", lambda s, t: fg.Choice([0, 1], [0.14, 0.86] if s == t else [0.86, 0.14]))
        }


@cache
def numpy_loop(size):
    """Nanoseconds per message."""
    rng, sweeps = np.random.default_rng(0), 5 * 10**6 // size
    return (
        1e9
        * best(lambda: loops.planted_population_numpy(np.ones(size), 0.4, 0.9, sweeps, rng), 3)
        / (size * sweeps)
    )


def papers_run():
    """The seconds that the numpy loop takes for 100,000 members and 1000 sweeps."""
    return numpy_loop(10**5) * 0.1


def stored(population):
    return population.size * sum(
        population.q**layer for layer, point in enumerate(population.tower.points) if point is None
    )


def swept(population, share=1.0):
    """Nanoseconds per stored message."""
    return (
        1e9 * best(lambda: [population.renew(share) for _ in range(64)]) / (64 * share * stored(population))
    )


def per_stored_message(model, size, threads=None):
    """Nanoseconds for the sweeps alone, and for a whole call with its start, measurements and test of stability."""
    solver = PopulationDynamics(size=size, sweeps=512, seed=0, threads=threads)
    population = solver.run(model).solution.relaxation.population
    return swept(population), 1e9 * seconds(lambda: solver.run(model)) / (512 * stored(population))


@benchmark
def populations():
    """Population dynamics, per stored message. The loops only sweep, and measure nothing"""
    for size in 10**5, 10**6:
        sweeps = 2 * 10**7 // size
        loop = (
            1e9 * best(lambda s=size, t=sweeps: loops.planted_population_numba(np.ones(s), 0.4, 0.9, t)) / 2e7
        )
        for label, model in ("built-in", PLANTED), ("own subclass", OwnPlanted()):
            alone, whole = per_stored_message(model, size)
            report(f"{label}, {size:,}", alone, "ns", numpy_loop=numpy_loop(size), whole_call=whole)
            alone, whole = per_stored_message(model, size, 1)
            report(f"{label}, {size:,}, one thread", alone, "ns", numba_loop=loop, whole_call=whole)
        alone, whole = per_stored_message(Ising(coupling=stats.norm(), beta=1.5), size)
        report(f"Gaussian couplings, {size:,}", alone, "ns", numpy_loop=numpy_loop(size), whole_call=whole)


@benchmark
def grids():
    """A point of density evolution, beside the numpy loop's run of 100,000 members and 1000 sweeps"""
    for label, beta in ("beta = 1.2", 1.2), ("beta = 0.9", 0.9), ("1% above the threshold", 1.01 * 0.817573):
        ours = best(lambda beta=beta: DensityEvolution().solve(PLANTED.replace(beta=beta)))
        report(label, ours, "s", numpy_run=papers_run())


@benchmark
def glasses():
    """1RSB on the ensemble, beside the numpy loop's run and the RS population"""
    for kappa in -0.9, -1.2, -2.0:
        prior, model = Ising(coupling=kappa), PLANTED.replace(kappa=kappa)
        ours = best(lambda prior=prior: DensityEvolution().solve(prior, fg.OneRSB()))
        report(f"x0 at kappa = {kappa}", ours, "s", numpy_run=papers_run())
        ours = best(lambda model=model: find_crossing(model, "beta", (0.05, 1.2), ("informed", "uniform")), 1)
        report(f"beta_rsb at kappa = {kappa}", ours, "s", numpy_run=papers_run())
    glass = DensityEvolution().solve(Ising(coupling=-1.2), fg.OneRSB())
    tower = Tower(Problem(PlantedSpinGlass(kappa=-1.2, beta=0.4)), (None,) * 3, True, float(glass.x))
    seven = LayeredPopulation(tower, 10**5, np.random.default_rng(0), thread_count(None))
    seven.start({"signal": 1.0}, None)
    report(
        "RS population, per stored message",
        per_stored_message(PLANTED, 10**5)[0],
        "ns",
        seven_numbers=swept(seven, 0.5),
    )
