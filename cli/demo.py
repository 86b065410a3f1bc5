"""`factorgraph demo`."""

from time import perf_counter

import click

import factorgraph as fg
from factorgraph.cli.options import finish
from factorgraph.models import PlantedSpinGlass
from factorgraph.solvers import BeliefPropagation, draw_instance


@click.command()
@click.option("-n", "--spins", default=100_000, help="Number of spins.")
@click.option("--kappa", default=0.4, help="Coupling of the Ising prior.")
@click.option("--beta", default=1.2, help="Strength of the observations.")
@click.option("--degree", default=3, help="Degree of the random regular graph.")
@click.option("--seed", default=0, help="Seed of the instance and of the solver.")
def demo(spins: int, kappa: float, beta: float, degree: int, seed: int) -> None:
    """Plant a signal in a spin glass, and recover it by belief propagation."""
    model = PlantedSpinGlass(kappa=kappa, beta=beta, graphs=fg.RandomRegular(degree))
    click.echo(f"Planting a signal on {spins:,} spins: kappa = {kappa}, beta = {beta}, degree {degree}")
    click.echo("(the first run also compiles the kernels)", err=True)
    started = perf_counter()
    instance = draw_instance(model, n=spins, seed=seed)
    planted = perf_counter()
    result = BeliefPropagation(seed=seed).solve(instance.graph)
    solved = perf_counter()
    click.echo(f"overlap       {instance.overlap(result):.4f}  (0 is a blind guess, 1 is perfect)")
    click.echo(f"free entropy  {result.free_entropy:.6f}")
    click.echo(
        f"time          {planted - started:.2f} s to plant, {solved - planted:.2f} s for {result.sweeps} sweeps"
    )
    finish(result)
