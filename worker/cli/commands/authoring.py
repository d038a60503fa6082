"""The commands for writing and testing handlers."""

from pathlib import Path
from typing import Annotated

import typer

from worker.cli.authoring.eval_options import EvalOptions
from worker.cli.commands.declaring import AsJson, group, perform

app = typer.Typer()


@app.command()
def run(file: Annotated[Path, typer.Argument(metavar="FILE.lua")]) -> None:
    """Run one Lua script, which may use effects at its top level."""
    perform("authoring.run.run", file)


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
    perform("authoring.check.tell_of_parked_runs")


@app.command()
def test(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...")] = None,
    match: Annotated[str, typer.Option("--match", "-k", help="Only tests with this in their name.")] = "",
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show what passing tests print.")] = False,
) -> None:
    """Run handlers/tests/*_test.lua, with stand-ins for Slack, the model and HTTP."""
    perform("authoring.test.test", paths or [], match, verbose)


@app.command("eval")
def evaluate(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...")] = None,
    match: Annotated[str, typer.Option("--match", "-k", help="Only evals with this in their name.")] = "",
    repeats: Annotated[int, typer.Option("--repeats", "-n", min=1, max=1000, help="Of each eval.")] = 1,
    model: Annotated[str | None, typer.Option(metavar="M", help="Answers in the place of the bot's.")] = None,
    judge: Annotated[str | None, typer.Option(metavar="M", help="The model behind t.judge.")] = None,
    against: Annotated[
        str | None, typer.Option(metavar="RELEASE", help='Run them on this one too: an id, or "current".')
    ] = None,
    min_pass: Annotated[
        float, typer.Option(metavar="PERCENT", min=0, max=100, help="The pass rate that each eval needs.")
    ] = 100,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show what the evals print.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run handlers/evals/*_eval.lua on a real model, and report pass rates, tokens and time."""
    options = EvalOptions(match, repeats, model, judge, against, min_pass, verbose, as_json)
    perform("authoring.evals.evaluate", paths or [], options)


agents = group(app, "agents", "Scripted agents.")
AgentName = Annotated[str, typer.Argument(metavar="NAME")]


@agents.command("list")
def agents_list(as_json: AsJson = False) -> None:
    """List them with their arguments."""
    perform("authoring.agents.list_all", as_json)


@agents.command("new")
def agents_new(name: AgentName) -> None:
    """Write a starter in handlers/agents/."""
    perform("authoring.agents.new", name)


@agents.command("test")
def agents_test(
    name: AgentName, arg: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE")] = None
) -> None:
    """Print the prompt that one resolves to. No model is asked."""
    perform("authoring.agents.test", name, arg or [])
