"""Options that several commands share, and the values that users type into them."""

import ast
import importlib.util
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs
import click

import factorgraph as fg
from factorgraph import models, solvers
from factorgraph.io.answers import as_json
from factorgraph.io.formats import format_of
from factorgraph.model import Declaration

DOUBTFUL = 3
"""The exit code of an answer that was given, but has not converged, is in doubt or was not found."""

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
SOLVERS: dict[str, Any] = {
    "bp": solvers.BeliefPropagation,
    "amp": solvers.AMP,
    "exact": solvers.Exact,
    "monte-carlo": solvers.MonteCarlo,
    "decimation": solvers.DecimationSampler,
    "search": solvers.DecimationSearch,
    "population": solvers.PopulationDynamics,
    "density": solvers.DensityEvolution,
    "state": solvers.StateEvolution,
}
_BUILDERS = "RandomRegular ErdosRenyi DegreeLaw Complete Choice Normal DenseNormal Finite Sphere"
_BUILDERS += " Informed Polarised Noisy"
_WORDS = {"inf": float("inf"), "true": True, "false": False, "yes": True, "no": False, "none": None}

Decorator = Callable[[Any], Any]


def together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


seed = click.option("--seed", default=0, type=click.IntRange(0), help="Seed of all random choices.")
json_flag = click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
settings = click.option(
    "-s",
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="A setting of the solver, as in -s damping=0.5.",
)
model = together(
    click.argument("model"),
    click.option(
        "-p",
        "--parameter",
        "parameters",
        multiple=True,
        metavar="NAME=VALUE",
        help="A parameter of the model, as in -p beta=1.2, -p graphs.degree=4 or -p 'graphs=ErdosRenyi(3)'.",
    ),
)
ansatz = together(
    click.option("--ansatz", type=click.Choice(["rs", "1rsb"], case_sensitive=False), help="[default: rs]"),
    click.option("--x", type=float, help="The Parisi parameter of 1RSB.  [default: the physical one]"),
)
edge_list = together(
    click.option("--format", "form", help="The file's format, if its ending does not tell."),
    click.option(
        "--header/--no-header", default=None, help="Whether an edge list has a header, if that is unclear."
    ),
    click.option(
        "--repeats", type=click.Choice(["sum", "once"]), help="What an edge that is listed again means."
    ),
)
MODELS = f"MODEL is file.py:Class, or one of {', '.join(models.__all__)}."


def value_of(text: str) -> Any:
    """A number, a list, a dict, a call such as RandomRegular(3), or else plain text. No code is run."""

    def built(node: ast.expr) -> Any:
        match node:
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                if name not in _BUILDERS.split():
                    raise fg.InputError(
                        f"{text!r} calls {name}, which is none of {_BUILDERS.replace(' ', ', ')}"
                    )
                return getattr(fg, name)(
                    *map(built, node.args), **{str(each.arg): built(each.value) for each in node.keywords}
                )
            case ast.Name(id=word):
                return _WORDS.get(word.lower(), word)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -built(operand)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return list(map(built, items))
        return ast.literal_eval(node)

    try:
        return built(ast.parse(text.strip(), mode="eval").body)
    except fg.InputError:
        raise
    except TypeError as error:
        raise fg.InputError(f"{text!r} makes no value: {error}") from None
    except (SyntaxError, ValueError):
        return text


def assignments(pairs: Iterable[str], read: Callable[[str], Any] = value_of) -> dict[str, Any]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise click.UsageError(f"{wrong[0]!r} should read NAME=VALUE")
    names = [pair.partition("=")[0].strip() for pair in pairs]
    if twice := [name for name in names if names.count(name) > 1]:
        raise click.UsageError(f"{twice[0]} is given twice")
    return {
        name.strip().replace("-", "_"): read(value) for name, value in (pair.split("=", 1) for pair in pairs)
    }


def build(kind: Any, values: Mapping[str, Any]) -> Any:
    """An instance of a model's or a solver's class."""
    fields = attrs.fields_dict(kind)
    if unknown := [name for name in values if name.partition(".")[0] not in fields]:
        raise fg.InputError(
            f"{kind.__name__} has no parameter {unknown[0]!r}: it has {', '.join(fields) or 'none'}"
        )
    if missing := [
        name for name, field in fields.items() if field.default is attrs.NOTHING and name not in values
    ]:
        raise fg.InputError(f"{kind.__name__} needs " + " ".join(f"-p {name}=..." for name in missing))
    plain = {name: value for name, value in values.items() if "." not in name}
    return kind(**plain).replace(**{name: value for name, value in values.items() if "." in name})


def source_of(model: str) -> Path | None:
    return Path(model.rpartition(":")[0]) if ":" in model else None


def model_class(model: str) -> Any:
    name, owner = model.rpartition(":")[2], models
    if (source := source_of(model)) is not None:
        import cloudpickle

        spec = importlib.util.spec_from_file_location("users_model", source)
        if not source.is_file() or spec is None or spec.loader is None:
            raise fg.InputError(f"there is no Python file {source}")
        sys.modules[spec.name] = owner = importlib.util.module_from_spec(spec)
        sys.path.append(str(source.resolve().parent))
        spec.loader.exec_module(owner)
        cloudpickle.register_pickle_by_value(owner)
    kinds = {
        key: kind
        for key, kind in vars(owner).items()
        if isinstance(kind, type) and issubclass(kind, Declaration)
    }
    matches = [kind for key, kind in kinds.items() if key.lower() == name.replace("-", "").lower()]
    if not (name in kinds or matches):
        raise fg.InputError(f"there is no model {name!r}, but only {', '.join(kinds) or 'other things'}")
    return kinds.get(name) or matches[0]


def solver_of(name: str, settings: Iterable[str], seed: int, **defaults: Any) -> Any:
    return build(SOLVERS[name], {"seed": seed} | defaults | assignments(settings))


def ansatz_of(name: str | None, x: float | None) -> Any:
    if name == "rs" and x is not None:
        raise click.UsageError("--x belongs to --ansatz 1rsb")
    return fg.OneRSB(x=x) if name == "1rsb" or x is not None else None


def check_output(output: Path | None, formats: Iterable[str], *inputs: Path | None) -> None:
    """Before any work is done: the output must be no input, and have a format that fits."""
    if output is None:
        return
    for source in filter(None, inputs):
        if output.resolve() == source.resolve() or (
            output.exists() and source.exists() and output.samefile(source)
        ):
            raise fg.InputError(f"{output} is also read or written by this command: choose another output")
    if formats := list(formats):
        format_of(output, None, formats)


def show(figures: Mapping[str, Any], in_json: bool) -> None:
    if in_json:
        click.echo(as_json(figures))
        return
    for name, value in figures.items():
        entries = (
            {f"{name}.{key}": each for key, each in value.items()}
            if isinstance(value, Mapping)
            else {name: value}
        )
        for key, each in entries.items():
            if each != "":
                click.echo(f"{key:<26}{each:.12g}" if isinstance(each, float) else f"{key:<26}{each}")


def finish(result: fg.Result) -> None:
    if not result.converged or (result.doubts() and result.claims_the_model):
        raise SystemExit(DOUBTFUL)
