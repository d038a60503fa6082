"""What the declarations of all commands share."""

import importlib
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Limit = Annotated[int, typer.Option(min=1, help="At most this many.")]


def group(parent: typer.Typer, name: str, summary: str) -> typer.Typer:
    commands = typer.Typer(help=summary, no_args_is_help=True, rich_markup_mode=None)
    parent.add_typer(commands, name=name)
    return commands


def perform(command: str, *arguments: object) -> None:
    """Run `async def FUNCTION(settings, *arguments) -> exit code or None`, given as `MODULE.FUNCTION`."""
    from worker.cli import process

    module, _, name = command.rpartition(".")
    function = getattr(importlib.import_module(f"worker.cli.{module}"), name)
    raise typer.Exit(process.perform(function, arguments))
