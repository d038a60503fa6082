"""The commands that choose which handlers run."""

from pathlib import Path
from typing import Annotated

import typer

from worker.cli.commands.declaring import AsJson, Limit, group, perform

app = typer.Typer()


@app.command()
def deploy(folder: Annotated[Path | None, typer.Argument(metavar="[DIR]")] = None) -> None:
    """Check and test the handlers, then make them the release that all workers begin new runs on."""
    perform("operations.releases.deploy", folder)


@app.command()
def rollback(release: Annotated[str | None, typer.Argument(metavar="[ID]")] = None) -> None:
    """Pin the release that was current before this one, or the one named."""
    perform("operations.releases.rollback", release)


releases = group(app, "releases", "The sets of handler files that Redis holds.")
ReleaseId = Annotated[str, typer.Argument(metavar="ID")]


@releases.command("list")
def releases_list(limit: Limit = 100, as_json: AsJson = False) -> None:
    """List them, newest first, with the runs that each still has."""
    perform("operations.releases.list_all", limit, as_json)


@releases.command("show")
def releases_show(release: ReleaseId, as_json: AsJson = False) -> None:
    """Show one's files, and how it differs from the current release."""
    perform("operations.releases.show", release, as_json)


@releases.command("revoke")
def releases_revoke(release: ReleaseId) -> None:
    """Stop running one. Its runs go on with the current release, if their journals fit it."""
    perform("operations.releases.revoke", release)


@releases.command("unpin")
def releases_unpin() -> None:
    """Let the newest files that a live worker has on disk be current again."""
    perform("operations.releases.unpin")
