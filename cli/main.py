"""The command's entry point, which turns the library's errors and warnings into plain messages."""

import warnings
from typing import Any

import click

import factorgraph as fg
from factorgraph.cli.demo import demo


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
            try:
                return super().invoke(ctx)
            except fg.FactorGraphError as error:
                raise click.ClickException(str(error)) from error


@click.group(
    cls=_Commands,
    commands=[demo],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(fg.__version__, prog_name="factorgraph")
def main() -> None:
    """The cavity method, from the command line."""
