"""The `factorgraph` command."""

from factorgraph.cli.main import main

__all__ = ["main"]
