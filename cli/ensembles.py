"""The commands on models: `generate`, `cavity`, `sweep` and `check`."""

from pathlib import Path
from typing import Any

import attrs
import click
import numpy as np

import factorgraph as fg
from factorgraph import studies
from factorgraph.cli import options
from factorgraph.io.answers import as_json as json_text
from factorgraph.io.formats import LISTS, NETWORKS, WRITERS
from factorgraph.io.sheet_writing import write_sheet
from factorgraph.solvers import draw_instance
from factorgraph.solvers.choice import run_on_ensemble

START = "informed, uninformed, uniform, random, or a call such as 'Polarised(1)'"


@click.command(epilog=options.MODELS)
@options.model
@click.option("-n", "--variables", type=int, help="Number of variables.")
@options.seed
@click.option(
    "-o", "--output", type=options.OUTPUT, required=True, help="The file to write, such as graph.uai."
)
@click.option(
    "--signal", type=options.OUTPUT, help="Also write a planted model's signal, as .csv, .tsv or .json."
)
@options.json_flag
def generate(
    model: str,
    parameters: list[str],
    variables: int | None,
    seed: int,
    output: Path,
    signal: Path | None,
    as_json: bool,
) -> None:
    """Draw an instance of MODEL, and write it.

    Of a planted model, an edge list holds the observations on pairs, and any other format the posterior.
    """
    options.check_output(output, [*WRITERS, *NETWORKS], options.source_of(model))
    options.check_output(signal, ["csv", "tsv", "json"], options.source_of(model), output)
    declared = options.build(options.model_class(model), options.assignments(parameters))
    if signal and not isinstance(declared, fg.PlantedModel):
        raise click.UsageError(f"{model} plants no signal")
    instance: Any = draw_instance(declared, variables, seed=seed)
    written = instance.graph
    if isinstance(declared, fg.PlantedModel) and output.suffix.lower()[1:] in LISTS:
        seen = [
            each
            for name, each in instance.observations.items()
            if name in declared.observations() and len(each.scopes)
        ]
        if len(seen) != 1 or seen[0].scopes.shape[1] != 2:
            raise fg.InputError(
                "an edge list holds one observation on pairs, and this model has others: write .uai"
            )
        written = fg.Network(
            range(written.n), getattr(seen[0].scopes, "listed", seen[0].scopes), seen[0].values
        )
    fg.write(output, written)
    if signal:
        fg.write(signal, {"node": np.arange(instance.graph.n), "label": instance.signal})
    options.show({"file": str(output), "graph": repr(instance.graph), "seed": seed}, as_json)


def _solver(name: str | None, settings: list[str], seed: int) -> Any:
    if settings and name is None:
        raise click.UsageError("say which --solver the settings belong to")
    return name and options.solver_of(name, settings, seed)


@click.command(epilog=options.MODELS)
@options.model
@click.option(
    "--solver",
    type=click.Choice(["population", "density", "state"]),
    help="[default: noise-free if possible]",
)
@options.ansatz
@click.option("--start", help=f"{START}, or a saved result.")
@options.settings
@options.seed
@click.option(
    "-o", "--output", type=options.OUTPUT, help="Write .csv or .json, or .npz to keep the population too."
)
@options.json_flag
def cavity(
    model: str,
    parameters: list[str],
    solver: str | None,
    ansatz: str | None,
    x: float | None,
    start: str | None,
    settings: list[str],
    seed: int,
    output: Path | None,
    as_json: bool,
) -> None:
    """Solve MODEL on its ensemble of graphs, as N grows without bound."""
    saved = Path(start) if start and start.lower().endswith(".npz") else None
    options.check_output(output, ["csv", "tsv", "json", "npz"], options.source_of(model), saved)
    declared = options.build(options.model_class(model), options.assignments(parameters))
    first = fg.load(saved) if saved else start and options.value_of(start)
    chosen = _solver(solver, settings, seed), declared, options.ansatz_of(ansatz, x)
    result = run_on_ensemble(*chosen, seed=seed, start=first).warn()
    options.show(result.origin() | result.summary(), as_json)
    if output:
        (fg.save if output.suffix.lower() == ".npz" else fg.write)(output, result)
    options.finish(result)


def _values(text: str) -> list[Any]:
    """FIRST:LAST:COUNT, or a list."""
    if text.count(":") == 2 and "{" not in text:
        first, last, count = map(options.value_of, text.split(":"))
        if not (isinstance(count, int) and 0 < count <= 10**6 and {type(first), type(last)} <= {int, float}):
            raise click.UsageError(f"{text!r} should read FIRST:LAST:COUNT, with a count up to a million")
        values = np.linspace(first, last, count).round(12)
        whole = isinstance(first + last, int) and (values == values.round()).all()
        return list(values.astype(int if whole else float).tolist())
    listed = options.value_of(text)
    return listed if isinstance(listed, list) else [listed]


@click.command(epilog=options.MODELS)
@options.model
@click.option(
    "--over",
    multiple=True,
    required=True,
    metavar="NAME=VALUES",
    help="An axis, as in beta=0.1:1.5:15 or n=100,1000.",
)
@click.option(
    "--solver",
    type=click.Choice(list(options.SOLVERS)),
    help="[default: noise-free if possible; with -n, bp]",
)
@click.option("-n", "--variables", type=int, help="Solve instances of this size in place of the ensemble.")
@options.ansatz
@click.option("--start", "starts", multiple=True, help=f"{START}. It may be repeated.")
@click.option("--seeds", type=click.IntRange(1), help="Number of seeds, from 0.  [default: the solver's own]")
@click.option("--along", help="The axis along which each point continues from the one before.")
@click.option(
    "--store", type=click.Path(file_okay=False, path_type=Path), help="A folder that keeps finished points."
)
@click.option("--workers", type=click.IntRange(1), help="Number of processes.  [default: one per core]")
@options.settings
@click.option("-o", "--output", type=options.OUTPUT, help="Write the table as .csv, .tsv or .json.")
@options.json_flag
def sweep(
    model: str,
    parameters: list[str],
    over: list[str],
    solver: str | None,
    variables: int | None,
    ansatz: str | None,
    x: float | None,
    starts: list[str],
    settings: list[str],
    output: Path | None,
    as_json: bool,
    **passed: Any,
) -> None:
    """Solve MODEL over a grid of parameters, and print the table."""
    options.check_output(output, ["csv", "tsv", "json"], options.source_of(model))
    kind, grid = options.model_class(model), options.assignments(over, _values)
    first = {name: values[0] for name, values in grid.items() if name in attrs.fields_dict(kind)}
    table = studies.sweep(
        options.build(kind, first | options.assignments(parameters)),
        grid,
        solver=_solver(solver, settings, 0),
        ansatz=options.ansatz_of(ansatz, x),
        n=variables,
        starts={start: options.value_of(start) for start in starts} or None,
        **passed,
    )
    if output:
        fg.write(output, table)
    else:
        click.echo(
            json_text(table.to_dict("records")) if as_json else b"".join(write_sheet(table)).decode().rstrip()
        )
    if not table.converged.all():
        raise SystemExit(options.DOUBTFUL)


@click.command(epilog=options.MODELS)
@options.model
@options.seed
@options.json_flag
def check(model: str, parameters: list[str], seed: int, as_json: bool) -> None:
    """Check MODEL against exact answers, its ensemble and the Nishimori identity."""
    report = studies.check_model(
        options.build(options.model_class(model), options.assignments(parameters)), seed=seed
    )
    click.echo(json_text([each._asdict() for each in report.checks]) if as_json else report)
    if not report:
        raise SystemExit(1)
