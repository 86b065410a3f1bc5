"""Population dynamics and density evolution."""

from functools import cache

import numpy as np
from scipy import stats

import factorgraph as fg
from benchmarks import loops
from benchmarks.harness import benchmark, best, report
from factorgraph.cavity.layered import LayeredPopulation
from factorgraph.models import Ising, PlantedSpinGlass
from factorgraph.solvers import DensityEvolution, PopulationDynamics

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


def per_stored_message(model, size, threads=None, ansatz=None):
    """Nanoseconds for the sweeps alone, and for a whole call with its start, measurements and test of stability."""
    solver = PopulationDynamics(size=size, sweeps=512, seed=0, threads=threads)
    population = solver.run(model, ansatz).solution.relaxation.population
    assert isinstance(population, LayeredPopulation)
    members, tower = population.members, population.tower
    stored = sum(members.q**layer for layer, point in enumerate(tower.points) if point is None) * members.size
    sweeps = best(lambda: [population.renew(1.0) for _ in range(64)]) / 64
    return 1e9 * sweeps / stored, 1e9 * best(lambda: solver.run(model, ansatz), 1) / (512 * stored)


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
