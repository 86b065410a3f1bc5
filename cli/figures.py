"""The commands that draw: `phase-diagram` and `reproduce`."""

from pathlib import Path
from time import perf_counter
from typing import Any

import click

from factorgraph.cli import options

full = click.option(
    "--full/--quick", default=False, help="The full setting has larger sizes and more points."
)
folder = click.option(
    "-o",
    "--output",
    default="figures",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to.",
)


def _save(studies: dict[str, Any], output: Path, full: bool, as_json: bool) -> None:
    output.mkdir(parents=True, exist_ok=True)
    written = {}
    for name, study in studies.items():
        click.echo(f"Computing {name} ...", err=True)
        started = perf_counter()
        study.save(output / name, full)
        written[name] = " ".join(
            f"{output / name}.{ending}" for ending in ["png"] * bool(study.draw) + ["csv"]
        )
        click.echo(f"... took {perf_counter() - started:.0f} s", err=True)
    options.show(written, as_json)


@click.command("phase-diagram")
@click.option("--degree", default=3, help="Degree of the random regular graphs.")
@full
@folder
@options.json_flag
def phase_diagram(degree: int, full: bool, output: Path, as_json: bool) -> None:
    """Compute and draw the phase diagram of the planted spin glass with an Ising prior, with its numbers as CSV."""
    from factorgraph.studies import papers

    _save({f"phase-diagram-{degree}": papers.phase_diagram(degree)}, output, full, as_json)


@click.command()
@click.argument("names", nargs=-1)
@full
@folder
@options.json_flag
def reproduce(names: list[str], full: bool, output: Path, as_json: bool) -> None:
    """Make the papers' figures, each as a picture and as CSV.

    NAMES are figure-2 to figure-7, p-spin and p-spin-instances, which are the default together with the same panels
    at other values of kappa; and glassy-inference and thresholds, which take longer.
    """
    from factorgraph.studies import papers

    if unknown := [name for name in names if name not in papers.STUDIES]:
        raise click.UsageError(f"there is no {unknown[0]!r}, but only {', '.join(papers.STUDIES)}")
    _save({name: papers.STUDIES[name] for name in names or papers.FIGURES}, output, full, as_json)
