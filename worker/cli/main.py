"""The command line. Each command's module is imported when it runs, so that `--help` is instant."""

import gc
import importlib
import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from worker import __version__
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

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Limit = Annotated[int, typer.Option(min=1, help="At most this many.")]


def _group(name: str, summary: str) -> typer.Typer:
    group = typer.Typer(help=summary, no_args_is_help=True, rich_markup_mode=None)
    app.add_typer(group, name=name)
    return group


def _perform(command: str, *arguments: object) -> None:
    """Run `async def FUNCTION(settings, *arguments) -> exit code or None`, given as `MODULE.FUNCTION`."""
    from worker.cli.process import perform

    module, _, function = command.rpartition(".")
    raise typer.Exit(perform(getattr(importlib.import_module(f"worker.cli.{module}"), function), arguments))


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


@app.command()
def chat() -> None:
    """Talk to the bot in the terminal, with no Slack."""
    _perform("chat.command.chat")


@app.command()
def dev() -> None:
    """Gateway and worker in one process, reloading on save."""
    _perform("serve.dev")


@app.command()
def gateway() -> None:
    """Receive Slack events and webhooks, and publish them."""
    _perform("serve.gateway")


@app.command()
def worker(
    burst: Annotated[bool, typer.Option("--burst", help="Exit once no event is left.")] = False,
) -> None:
    """Consume events and run their handlers."""
    _perform("serve.worker", burst)


@app.command()
def run(file: Annotated[Path, typer.Argument(metavar="FILE.lua")]) -> None:
    """Run one Lua script, which may use effects at its top level."""
    _perform("authoring.run.run", file)


@app.command()
def emit(
    event_type: Annotated[str, typer.Argument(metavar="TYPE")],
    thread: Annotated[str | None, typer.Option(help="The ordering key.")] = None,
    data: Annotated[
        str, typer.Option(metavar="JSON", help="The payload, or - to read it from stdin.")
    ] = "{}",
    text: Annotated[str | None, typer.Option(help="Becomes event.text.")] = None,
    event_id: Annotated[str | None, typer.Option("--id", help="A repeat within 25 hours is dropped.")] = None,
) -> None:
    """Publish an event."""
    _perform("operations.emit.emit", event_type, thread, data, text, event_id)


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path()) -> None:
    """Write a starter project. Overwrites nothing."""
    from worker.cli.authoring.init import write_project

    write_project(folder)


@app.command()
def check() -> None:
    """Load the handlers and the config, and report each fault with its line."""
    from worker.cli.authoring.check import check

    if code := check():
        raise typer.Exit(code)
    _perform("authoring.check.tell_of_parked_runs")


@app.command()
def test(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...")] = None,
    match: Annotated[str, typer.Option("--match", "-k", help="Only tests with this in their name.")] = "",
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show what passing tests print.")] = False,
) -> None:
    """Run handlers/tests/*_test.lua, with stand-ins for Slack, the model and HTTP."""
    _perform("authoring.test.test", paths or [], match, verbose)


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

    _perform(
        "incidents.summarize.summarize", path, Selection(channel, thread, since, until), report, workspace
    )


@app.command()
def demo() -> None:
    """Play a sample incident in the terminal, from alert to postmortem."""
    _perform("incidents.demo.demo")


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Try Redis, Slack, the models and the MCP servers, and say how to mend each fault."""
    _perform("operations.doctor.doctor", as_json)


@app.command()
def login(server: Annotated[str, typer.Argument(metavar="SERVER")]) -> None:
    """Log in to an MCP server that has oauth = "shared"."""
    _perform("operations.logins.login", server)


@app.command()
def logout(server: Annotated[str, typer.Argument(metavar="SERVER")]) -> None:
    """End such a login, and have the server revoke its tokens."""
    _perform("operations.logins.logout", server)


@app.command()
def feedback(
    down: Annotated[bool, typer.Option("--down", help="Only thumbs down.")] = False,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """List people's votes on answers, newest first, each with its run and link."""
    _perform("operations.feedback.list_all", down, limit, as_json)


@app.command()
def status(as_json: AsJson = False) -> None:
    """Show the workers, the backlog, parked runs and dead letters."""
    _perform("operations.status.status", as_json)


@app.command()
def audit(limit: Limit = 100, as_json: AsJson = False) -> None:
    """List approvals, and the tool calls that a rule allowed or refused, newest first."""
    _perform("operations.audit.list_all", limit, as_json)


@app.command()
def forget(
    user: Annotated[str, typer.Option(metavar="ID", help="The person's id, such as U0123ABCD.")],
    as_json: AsJson = False,
) -> None:
    """Remove what the bot keeps of one person, and list what could not be reached."""
    _perform("operations.forget.forget", user, as_json)


@app.command()
def deploy(folder: Annotated[Path | None, typer.Argument(metavar="[DIR]")] = None) -> None:
    """Check and test the handlers, then make them the release that all workers begin new runs on."""
    _perform("operations.releases.deploy", folder)


@app.command()
def rollback(release: Annotated[str | None, typer.Argument(metavar="[ID]")] = None) -> None:
    """Pin the release that was current before this one, or the one named."""
    _perform("operations.releases.rollback", release)


releases = _group("releases", "The sets of handler files that Redis holds.")
ReleaseId = Annotated[str, typer.Argument(metavar="ID")]


@releases.command("list")
def releases_list(limit: Limit = 100, as_json: AsJson = False) -> None:
    """List them, newest first, with the runs that each still has."""
    _perform("operations.releases.list_all", limit, as_json)


@releases.command("show")
def releases_show(release: ReleaseId, as_json: AsJson = False) -> None:
    """Show one's files, and how it differs from the current release."""
    _perform("operations.releases.show", release, as_json)


@releases.command("revoke")
def releases_revoke(release: ReleaseId) -> None:
    """Stop running one. Its runs go on with the current release, if their journals fit it."""
    _perform("operations.releases.revoke", release)


@releases.command("unpin")
def releases_unpin() -> None:
    """Let the newest files that a live worker has on disk be current again."""
    _perform("operations.releases.unpin")


runs = _group("runs", "What recent runs did.")


@runs.command("list")
def runs_list(
    thread: Annotated[str | None, typer.Option(help="A thread, or a link to a Slack message.")] = None,
    state: Annotated[str | None, typer.Option(help="Such as parked, running or dead.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="By default 50, or all in a state.")] = None,
    as_json: AsJson = False,
) -> None:
    """List recent runs that used an effect, last active first, and unfinished ones however old."""
    _perform("operations.runs.list_all", thread, state, limit, as_json)


@runs.command("cancel")
def runs_cancel(run: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """End a parked, queued or running run and its child agents, and tell whoever asked."""
    _perform("operations.runs.cancel", run)


@runs.command("show")
def runs_show(
    name: Annotated[str, typer.Argument(metavar="ID|THREAD|SLACK_LINK")], as_json: AsJson = False
) -> None:
    """Show the effects, model steps and tool calls of one run, or of a thread's runs."""
    _perform("operations.runs.show", name, as_json)


dead = _group("dead", "Runs that failed for good.")
Ids = Annotated[list[str] | None, typer.Argument(metavar="ID...")]
Every = Annotated[bool, typer.Option("--all", help="Every dead letter.")]


@dead.command("list")
def dead_list(
    limit: Annotated[
        int | None, typer.Option(min=1, help="At most this many: 100, or all with --json.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the dead letters, oldest first."""
    _perform("operations.dead.list_all", limit, as_json)


@dead.command("show")
def dead_show(letter: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Show one with its event, traceback and journal."""
    _perform("operations.dead.show", letter, as_json)


@dead.command("retry")
def dead_retry(
    letters: Ids = None,
    every: Every = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Discard the journal, so effects happen again.")
    ] = False,
) -> None:
    """Queue dead letters again. They resume from their journals."""
    _perform("operations.dead.retry", letters or [], every, fresh)


@dead.command("drop")
def dead_drop(letters: Ids = None, every: Every = False) -> None:
    """Delete dead letters and their journals."""
    _perform("operations.dead.drop", letters or [], every)


schedules = _group("schedules", "The events that handlers have scheduled with bus.schedule.")


@schedules.command("list")
def schedules_list(
    prefix: Annotated[str, typer.Argument(metavar="[PREFIX]")] = "",
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """List them by id, with the time of their next event."""
    _perform("operations.schedules.list_all", prefix, limit, as_json)


@schedules.command("drop")
def schedules_drop(ids: Annotated[list[str], typer.Argument(metavar="ID...")]) -> None:
    """Delete schedules."""
    _perform("operations.schedules.drop", ids)


history = _group("history", "The agent's conversations.")
ConversationId = Annotated[str, typer.Argument(metavar="ID", help="Of a Slack thread: slack:CHANNEL:TS.")]


@history.command("list")
def history_list(limit: Limit = 100, as_json: AsJson = False) -> None:
    """List them, last used first."""
    _perform("operations.history.list_all", limit, as_json)


@history.command("show")
def history_show(conversation: ConversationId, as_json: AsJson = False) -> None:
    """Show a conversation, with its tool calls."""
    _perform("operations.history.show", conversation, as_json)


@history.command("forget")
def history_forget(conversation: ConversationId) -> None:
    """Delete a conversation."""
    _perform("operations.history.forget", conversation)


agents = _group("agents", "Scripted agents.")
AgentName = Annotated[str, typer.Argument(metavar="NAME")]


@agents.command("list")
def agents_list(as_json: AsJson = False) -> None:
    """List them with their arguments."""
    _perform("authoring.agents.list_all", as_json)


@agents.command("new")
def agents_new(name: AgentName) -> None:
    """Write a starter in handlers/agents/."""
    _perform("authoring.agents.new", name)


@agents.command("test")
def agents_test(
    name: AgentName, arg: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE")] = None
) -> None:
    """Print the prompt that one resolves to. No model is asked."""
    _perform("authoring.agents.test", name, arg or [])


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
