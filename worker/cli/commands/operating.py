"""The commands for looking into a running bot, and for mending it."""

from typing import Annotated

import typer

from worker.cli.commands.declaring import AsJson, Limit, group, perform

app = typer.Typer()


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
    perform("operations.emit.emit", event_type, thread, data, text, event_id)


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Try Redis, Slack, the models and the MCP servers, and say how to mend each fault."""
    perform("operations.doctor.doctor", as_json)


@app.command()
def login(server: Annotated[str, typer.Argument(metavar="SERVER")]) -> None:
    """Log in to an MCP server that has oauth = "shared"."""
    perform("operations.logins.login", server)


@app.command()
def logout(server: Annotated[str, typer.Argument(metavar="SERVER")]) -> None:
    """End such a login, and have the server revoke its tokens."""
    perform("operations.logins.logout", server)


@app.command()
def feedback(
    down: Annotated[bool, typer.Option("--down", help="Only thumbs down.")] = False,
    limit: Limit = 100,
    as_json: AsJson = False,
    write_eval: Annotated[
        str | None, typer.Option(metavar="RUN", help="Write this run's thumbs-down as a starter eval.")
    ] = None,
) -> None:
    """List people's votes on answers, newest first, each with its run and link."""
    if write_eval is not None:
        perform("authoring.starter_eval.write", write_eval)
    perform("operations.feedback.list_all", down, limit, as_json)


@app.command()
def usage(
    by: Annotated[str, typer.Option(help="day, user, channel, handler or model.")] = "day",
    days: Annotated[int, typer.Option(help="How many days, with today. Up to 400.")] = 30,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many rows.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the turns, tokens and cost of the agent."""
    perform("operations.usage.list_all", by, days, limit, as_json)


@app.command()
def status(as_json: AsJson = False) -> None:
    """Show the workers, the backlog, parked runs and dead letters."""
    perform("operations.status.status", as_json)


@app.command()
def audit(limit: Limit = 100, as_json: AsJson = False) -> None:
    """List approvals, operators' actions and the tool calls that a rule judged, newest first."""
    perform("operations.audit.list_all", limit, as_json)


@app.command()
def forget(
    user: Annotated[str, typer.Option(metavar="ID", help="The person's id, such as U0123ABCD.")],
    as_json: AsJson = False,
) -> None:
    """Remove what the bot keeps of one person, and list what could not be reached."""
    perform("operations.forget.forget", user, as_json)


runs = group(app, "runs", "What recent runs did.")


@runs.command("list")
def runs_list(
    thread: Annotated[str | None, typer.Option(help="A thread, or a link to a Slack message.")] = None,
    state: Annotated[str | None, typer.Option(help="Such as parked, running or dead.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="By default 50, or all in a state.")] = None,
    as_json: AsJson = False,
) -> None:
    """List recent runs that used an effect, last active first, and unfinished ones however old."""
    perform("operations.runs.list_all", thread, state, limit, as_json)


@runs.command("cancel")
def runs_cancel(run: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """End a parked, queued or running run and its child agents, and tell whoever asked."""
    perform("operations.runs.cancel", run)


@runs.command("show")
def runs_show(
    name: Annotated[str, typer.Argument(metavar="ID|THREAD|SLACK_LINK")], as_json: AsJson = False
) -> None:
    """Show the effects, model steps and tool calls of one run, or of a thread's runs."""
    perform("operations.runs.show", name, as_json)


dead = group(app, "dead", "Runs that failed for good.")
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
    perform("operations.dead.list_all", limit, as_json)


@dead.command("show")
def dead_show(letter: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Show one with its event, traceback and journal."""
    perform("operations.dead.show", letter, as_json)


@dead.command("retry")
def dead_retry(
    letters: Ids = None,
    every: Every = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Discard the journal, so effects happen again.")
    ] = False,
) -> None:
    """Queue dead letters again. They resume from their journals."""
    perform("operations.dead.retry", letters or [], every, fresh)


@dead.command("drop")
def dead_drop(letters: Ids = None, every: Every = False) -> None:
    """Delete dead letters and their journals."""
    perform("operations.dead.drop", letters or [], every)


schedules = group(app, "schedules", "The events that handlers have scheduled with bus.schedule.")


@schedules.command("list")
def schedules_list(
    prefix: Annotated[str, typer.Argument(metavar="[PREFIX]")] = "",
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """List them by id, with the time of their next event."""
    perform("operations.schedules.list_all", prefix, limit, as_json)


@schedules.command("drop")
def schedules_drop(ids: Annotated[list[str], typer.Argument(metavar="ID...")]) -> None:
    """Delete schedules."""
    perform("operations.schedules.drop", ids)


history = group(app, "history", "The agent's conversations.")
ConversationId = Annotated[str, typer.Argument(metavar="ID", help="Of a Slack thread: slack:CHANNEL:TS.")]


@history.command("list")
def history_list(limit: Limit = 100, as_json: AsJson = False) -> None:
    """List them, last used first."""
    perform("operations.history.list_all", limit, as_json)


@history.command("show")
def history_show(conversation: ConversationId, as_json: AsJson = False) -> None:
    """Show a conversation, with its tool calls."""
    perform("operations.history.show", conversation, as_json)


@history.command("forget")
def history_forget(conversation: ConversationId) -> None:
    """Delete a conversation."""
    perform("operations.history.forget", conversation)
