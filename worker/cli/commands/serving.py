"""The commands that run the bot."""

from typing import Annotated

import typer

from worker.cli.commands.declaring import perform

app = typer.Typer()


@app.command()
def chat() -> None:
    """Talk to the bot in the terminal, with no Slack."""
    perform("chat.command.chat")


@app.command()
def console(port: Annotated[int, typer.Option(min=1, max=65535, help="Where it listens.")] = 9470) -> None:
    """Serve the web pages that show what the bot did."""
    perform("console.console", port)


@app.command()
def dev() -> None:
    """Gateway, worker, console and playground in one process, reloading on save."""
    perform("dev.dev")


@app.command()
def gateway() -> None:
    """Receive Slack events and webhooks, and publish them."""
    perform("serve.gateway")


@app.command()
def worker(
    burst: Annotated[bool, typer.Option("--burst", help="Exit once no event is left.")] = False,
) -> None:
    """Consume events and run their handlers."""
    perform("serve.worker", burst)
