"""The commands on files: `solve`, `sample` and `infer`."""

from pathlib import Path
from typing import Any

import click

import factorgraph as fg
from factorgraph.cli import options
from factorgraph.io.answers import flat, per_variable, variable_names, write_csv
from factorgraph.io.sheet_writing import write_sheet
from factorgraph.progress import progress_bar
from factorgraph.studies import infer_groups

graph_file = options.together(
    click.argument("file", type=options.INPUT),
    click.option("--evidence", type=options.INPUT, help="A UAI evidence file."),
    click.option("--colours", "--colors", type=int, help="Colour a network with this many colours."),
    click.option("--beta", default=1.0, help="The inverse temperature of a network's Ising model."),
    options.edge_list,
)


def _echo(parts: Any) -> None:
    click.echo(b"".join(parts).decode(), nl=False)


@click.command()
@graph_file
@click.option("--solver", type=click.Choice(["bp", "exact", "monte-carlo", "search", "amp"]), default="bp")
@click.option(
    "--task", type=click.Choice(["marginals", "partition", "map"]), default="marginals", help="What to find."
)
@options.ansatz
@options.settings
@options.seed
@click.option(
    "-o", "--output", type=options.OUTPUT, help="Write the answer as .csv, .tsv, .json, .MAR or .PR."
)
@options.json_flag
def solve(
    file: Path,
    form: str | None,
    solver: str,
    task: str,
    ansatz: str | None,
    x: float | None,
    settings: list[str],
    seed: int,
    output: Path | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Find the marginals, ln Z or the likeliest configuration of the model in FILE.

    FILE is UAI, libDAI .fg, DIMACS .cnf or .col, Gset, an edge list, GML, GraphML or Pajek. The solver "search" looks
    for a configuration that breaks no constraint.
    """
    uai: list[str] = [] if task == "map" or solver == "search" else ["pr"] + ["mar"] * (task == "marginals")
    formats = ["csv", "tsv", "json", *uai]
    options.check_output(output, formats, file, reading["evidence"])
    chosen, passing = options.ansatz_of(ansatz, x), solver in ("bp", "amp")
    if (task == "map" and solver not in ("bp", "exact")) or (
        task == "partition" and not (passing or solver == "exact")
    ):
        raise click.UsageError(f"--task {task} needs --solver bp or exact")
    if chosen and not passing:
        raise click.UsageError("an ansatz belongs to --solver bp or amp")
    algorithm = options.solver_of(
        solver, settings, seed, **({"max_product": True} if passing and task == "map" else {})
    )
    graph = fg.read(file, format=form, **reading)
    with progress_bar(None if passing else False, unit=" sweeps") as bar:
        chosen = fg.GaussianDense(chosen or fg.RS()) if solver == "amp" else chosen
        result = (
            algorithm.solve(graph, chosen, callback=lambda _: [bar(1)]) if passing else algorithm.solve(graph)
        )
    figures, columns = result.summary(), {"variable": variable_names(graph)}
    if task == "map":
        columns["map"], figures["log_weight"] = result.map, graph.log_weight(result.map)
    ending = output and output.suffix.lower()
    if output and task == "map":
        fg.write(output, figures | columns if ending == ".json" else columns)
    elif output and task == "partition" and ending in (".csv", ".tsv"):
        fg.write(output, {name: [value] for name, value in flat(figures).items()})
    elif output:
        fg.write(output, result)
    listed = task != "partition" and not output
    arrays = {"variables": columns["variable"]} | (
        {"map": result.map} if task == "map" else per_variable(result)
    )
    options.show(figures | (arrays if listed and as_json else {}), as_json)
    if listed and not as_json and len(arrays) > 1:
        click.echo()
        _echo(write_sheet(columns) if task == "map" else write_csv(result, ","))
    options.finish(result)


@click.command()
@graph_file
@click.option("--sampler", type=click.Choice(["monte-carlo", "exact", "decimation"]), default="monte-carlo")
@click.option("-n", "--count", default=1, type=click.IntRange(1), help="Number of samples.")
@options.settings
@options.seed
@click.option("-o", "--output", type=options.OUTPUT, help="Write the samples as .csv, .tsv or .json.")
@options.json_flag
def sample(
    file: Path,
    form: str | None,
    sampler: str,
    count: int,
    settings: list[str],
    seed: int,
    output: Path | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Draw configurations of the model in FILE: a row for each variable, and a column for each sample."""
    options.check_output(output, ["csv", "tsv", "json"], file, reading["evidence"])
    algorithm, graph = options.solver_of(sampler, settings, seed), fg.read(file, format=form, **reading)
    samples = algorithm.sample(graph, count)
    table = {"variable": variable_names(graph)} | {
        f"sample_{number}": each for number, each in enumerate(samples, 1)
    }
    if output:
        fg.write(output, table)
    elif as_json:
        options.show({"variables": table["variable"], "samples": samples}, True)
    else:
        _echo(write_sheet(table))


@click.command()
@click.argument("edges", type=options.INPUT)
@options.edge_list
@click.option(
    "--kappa", type=float, help="How strongly neighbours tend to share a group.  [default: learned]"
)
@click.option("--beta", type=float, help="How reliable the signs are.  [default: learned]")
@click.option("--labels", type=options.INPUT, help="A table of nodes whose group is known, and their labels.")
@options.seed
@click.option("-o", "--output", type=options.OUTPUT, help="Write the groups as .csv, .tsv or .json.")
@options.json_flag
def infer(
    edges: Path,
    form: str | None,
    header: bool | None,
    repeats: str | None,
    labels: Path | None,
    output: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Recover two groups from EDGES: rows of two nodes and a sign, +1 for the same group and -1 for different ones."""
    options.check_output(output, ["csv", "tsv", "json"], edges, labels)
    network = fg.read_network(edges, format=form, header=header, repeats=repeats)
    groups = infer_groups(network, labels=fg.read_labels(labels, network) if labels else None, **given)
    figures: dict[str, Any] = dict(groups.parameters)
    figures |= {
        "expected_accuracy": float(groups.table["probability"].mean()),
        "converged": groups.result.converged,
    }
    if output:
        fg.write(output, groups.table)
    options.show(figures | (groups.table if as_json and not output else {}), as_json)
    if not (output or as_json):
        click.echo()
        _echo(write_sheet(groups.table))
    options.finish(groups.result)
