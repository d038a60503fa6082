"""Fires the sample alert, and plays the sample incident around it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from redis.exceptions import RedisError

from worker.bus.client import Bus
from worker.console.playground.directory import BOT_NAME
from worker.console.playground.people import People
from worker.console.playground.workspace import Workspace
from worker.core.errors import Failure
from worker.core.event import Event
from worker.core.foreign_json import Table
from worker.core.serving.refusals import Refusal, publishing
from worker.core.telemetry.logs import log
from worker.gateway.webhooks.alert import FIRING, RESOLVED
from worker.operations.sample_incident import script
from worker.runtime.worker import Worker
from worker.slack.terminal.archive import is_reply
from worker.slack.terminal.terminal import BOT

_LINE_SECONDS = 1.2
_ROOT_SECONDS = 10
_PAUSE_SECONDS = 22
"""The shipped bot sums up after a pause of 20."""
_MODEL_SECONDS = 120


class Sample:
    """It sends only what the outside world would, so it works with any handlers that take alerts."""

    def __init__(self, workspace: Workspace, people: People, bus: Bus, worker: Worker) -> None:
        self.scene: str | None = None
        """What is going on in the play, while it lasts."""
        self._workspace = workspace
        self._people = people
        self._bus = bus
        self._worker = worker
        self._began: float | None = None
        self._play: asyncio.Task[None] | None = None

    def state(self) -> Table:
        return {"is_firing": self._began is not None, "is_playing": self.scene is not None}

    async def fire(self) -> Table:
        """Returns the message that the bot posts about the alert."""
        await self.resolve()
        archive = self._workspace.archive
        before, began = archive.new_ts(), script.beginning()

        def root() -> Table | None:
            posts = (each for each in archive if each["user"] == BOT and not is_reply(each))
            return next((each for each in posts if each["ts"] > before), None)

        await self._publish(script.deploy(began))
        await self._publish(script.alert(FIRING, began))
        self._began = began
        self._workspace.announce()
        await self._wait_for(root, _ROOT_SECONDS)
        if found := root():
            return found
        raise Failure(
            f"the alert was sent, but no handler has posted about it in {_ROOT_SECONDS} seconds;"
            " the incidents.lua that `moonbus init` writes would"
        )

    async def resolve(self) -> None:
        await self.stop()
        await self._resolve()

    async def play(self) -> Table:
        """Returns as `fire` does, and the play goes on."""
        root = await self.fire()
        await self.stop()  # another page may have begun one meanwhile
        self._play = asyncio.create_task(self._perform(root))
        return root

    async def stop(self) -> None:
        if play := self._play:
            play.cancel()
            await asyncio.wait([play])

    async def _perform(self, root: Table) -> None:
        cast = {person.name: person for person in self._workspace.directory.people.values()}

        async def say(name: str, text: str) -> None:
            await asyncio.sleep(_LINE_SECONDS)
            await self._people.say(cast[name], root["channel"], root["ts"], text, [])

        try:
            self._show("An alert fires after a deploy, and people talk in its thread.")
            for name, text in script.chat():
                await say(name, text)
            self._show("They pause, so that the bot can sum up what is known.")
            await self._let_the_bot_speak()
            self._show("The alert resolves, and Ada asks for a postmortem.")
            await asyncio.sleep(_LINE_SECONDS)
            await self._resolve()
            await say("Ada", f"@{BOT_NAME} postmortem")
        except (Failure, Refusal) as problem:
            log.warning(f"the sample incident ends early: {problem}")
        finally:
            self._show(None)

    async def _let_the_bot_speak(self) -> None:
        answers = self._workspace.answers
        await self._wait_for(lambda: self._workspace.answers > answers, _PAUSE_SECONDS)
        with suppress(TimeoutError, RedisError):
            await asyncio.wait_for(self._worker.drained(), _MODEL_SECONDS)

    async def _resolve(self) -> None:
        if self._began is not None:
            await self._publish(script.alert(RESOLVED, self._began))
            self._began = None
            self._workspace.announce()

    async def _publish(self, event: Event) -> None:
        async with publishing("playground"):
            await self._bus.publish(event)

    async def _wait_for(self, is_so: Callable[[], object], seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not is_so():
                    await self._workspace.changed.wait()

    def _show(self, scene: str | None) -> None:
        self.scene = scene
        self._workspace.announce()
