"""The command's entry point, which turns the library's errors and warnings into plain messages."""

import sys
import traceback
import warnings
from typing import Any

import click

import factorgraph as fg
from factorgraph.cli.demo import demo
from factorgraph.cli.ensembles import cavity, check, generate, sweep
from factorgraph.cli.figures import phase_diagram, reproduce
from factorgraph.cli.graphs import infer, sample, solve


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise
            except (fg.FactorGraphError, OSError, MemoryError) as error:
                raise click.ClickException(str(error) or "out of memory") from error
            except Exception as error:
                if place := _place_in_users_model(error):
                    raise click.ClickException(f"{place}: {type(error).__name__}: {error}") from error
                raise


def _place_in_users_model(error: Exception) -> str | None:
    source = getattr(sys.modules.get("users_model"), "__file__", None)
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == source]
    lines += [error.lineno] if isinstance(error, SyntaxError) and error.filename == source else []
    return f"{source}, line {lines[-1]}" if lines else None


@click.group(
    cls=_Commands,
    commands=[demo, solve, sample, infer, generate, cavity, sweep, check, phase_diagram, reproduce],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(fg.__version__, prog_name="factorgraph")
def main() -> None:
    """The cavity method, from the command line.

    The exit code is 0 for an answer, 1 for an error, 2 for a wrong command line, and 3 for an answer that has not
    converged, is in doubt or was not found.
    """
