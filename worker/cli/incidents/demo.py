"""`moonbus demo`: an invented incident from alert to postmortem, with the shipped bot and a real model."""

import shutil
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.panel import Panel

from worker.cli.incidents.rehearsal import Send, rehearse, shipped_bot
from worker.cli.markdown import rendered
from worker.core.config.settings import Settings
from worker.core.event import Event
from worker.gateway.webhooks.alert import FIRING, RESOLVED
from worker.operations.sample_incident import script
from worker.slack.place import thread_of
from worker.slack.terminal.screen import Output
from worker.slack.terminal.terminal import Terminal

_CHANNEL = "CINCIDENTS"
_GRAPH = "http://prometheus.example.com/graph?g0.expr=checkout:errors:ratio_rate5m+%3E+0.02"
_NEVER = 86400  # the play, not a timer, says when people pause


async def demo(settings: Settings) -> int:
    stage = _Stage()
    pauses = {"quiet_seconds": _NEVER, "max_wait_seconds": _NEVER}
    with shipped_bot(
        settings, {"incident_channel": _CHANNEL, "incidents": pauses, "prometheus": {}}
    ) as alone:
        shutil.copy(Path(__file__).with_name("demo_prometheus.lua"), alone.handlers_folder / "prometheus.lua")
        shutil.copytree(script.RUNBOOKS, alone.handlers_folder / "knowledge")
        return await rehearse(alone, stage.terminal, stage.play)


def _with_expression(alert: Event) -> Event:
    return replace(alert, fields=alert.fields | {"alert": alert.fields["alert"] | {"url": _GRAPH}})


class _Stage:
    """The terminal's screen."""

    attended = False

    def __init__(self) -> None:
        self.terminal = Terminal(self)
        self._console = Console(highlight=False)
        self._posted: list[str] = []

    def show(self, output: Output) -> None:
        if output.is_remark:
            return
        title = "moonbus edits its message" if output.ts and output.ts in self._posted else "moonbus"
        self._posted.append(output.ts)
        self._console.print(Panel(rendered(output.text), title=title, title_align="left"))

    async def play(self, send: Send) -> int:
        began = script.beginning()
        self._console.rule("A deploy, then an alert. The incident and its people are invented.")
        await send(script.deploy(began))
        await send(_with_expression(script.alert(FIRING, began)))
        self._console.rule("People talk in the thread")
        for user, text in script.chat():
            await send(self._say("slack.message", user, text))
        self._console.rule("They pause, and the model reads what is new")
        await send(Event("incident.refresh", "notes:INC-1", {"id": "INC-1"}))
        self._console.rule("The alert resolves")
        await send(script.alert(RESOLVED, began))
        await send(self._say("slack.mention", "Ada", "postmortem"))
        return 0

    def _say(self, kind: str, user: str, text: str) -> Event:
        root, ts = self._posted[0], self.terminal.new_ts()
        self._console.print(f"{user}: {'@moonbus ' if kind == 'slack.mention' else ''}{text}", markup=False)
        self.terminal.keep(_CHANNEL, root, ts, user, text)
        fields = {"channel": _CHANNEL, "ts": ts, "thread_ts": root, "user": user, "text": text}
        return Event(kind, thread_of(_CHANNEL, root), fields=fields)
