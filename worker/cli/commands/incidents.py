"""The commands that show the incident bot without Slack."""

from pathlib import Path
from typing import Annotated

import typer

from worker.cli.commands.declaring import perform

app = typer.Typer()


@app.command()
def summarize(
    path: Annotated[Path, typer.Argument(help="The zip, a channel's folder or one day's JSON.")],
    channel: Annotated[str | None, typer.Option(help="Its name; or the id of a lone folder or day.")] = None,
    thread: Annotated[str | None, typer.Option(help="Only this thread: a link or a ts.")] = None,
    since: Annotated[str | None, typer.Option(help="Such as 2025-03-01 or 2025-03-01T14:00 (UTC).")] = None,
    until: Annotated[str | None, typer.Option(help="Likewise. A date means the start of that day.")] = None,
    report: Annotated[str, typer.Option(help="summary, timeline or postmortem.")] = "summary",
    workspace: Annotated[str, typer.Option(help="For the links, such as acme.slack.com.")] = "slack.com",
) -> None:
    """Print a Markdown report on an incident in a Slack export."""
    from worker.cli.incidents.summarize import Selection

    perform(
        "incidents.summarize.summarize", path, Selection(channel, thread, since, until), report, workspace
    )


@app.command()
def demo() -> None:
    """Play a sample incident in the terminal, from alert to postmortem."""
    perform("incidents.demo.demo")
