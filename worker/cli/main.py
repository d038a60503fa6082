"""The command line's entry point."""

import gc
import io
import sys
from typing import Annotated

import typer

from worker import __version__
from worker.cli.commands import authoring, incidents, operating, releases, serving
from worker.core.errors import SetupError
from worker.core.secrets import mask

app = typer.Typer(
    name="moonbus",
    help="An event-bus worker for chat-ops bots: Redis streams, Lua handlers and an LLM agent.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _part in (serving, authoring, incidents, releases, operating):
    app.add_typer(_part.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"moonbus {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit."),
    ] = False,
) -> None:
    pass


def main() -> None:
    # At the default of 700, collecting takes a fifth of a start and of a busy worker.
    gc.set_threshold(20_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a locale without UTF-8 is no reason to fail
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="moonbus")
    except SetupError as error:
        print(f"moonbus: {mask(str(error))}", file=sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()  # Python would search all that it has imported for garbage before it exits
