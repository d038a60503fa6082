"""The playground's own worker, and what it tells the page of reloads and failures."""

import asyncio
import time
from collections.abc import Awaitable, Sequence
from contextlib import suppress

from redis.exceptions import RedisError

from worker.bus.client import Bus
from worker.bus.dead_letters import DeadLetter
from worker.console.playground.directory import INCIDENTS, Person
from worker.console.playground.people import People
from worker.console.playground.sample import Sample
from worker.console.playground.web_api import PlaygroundApi
from worker.console.playground.workspace import Workspace
from worker.core.config.settings import Settings
from worker.core.errors import Misuse, SetupError
from worker.core.files import read_text
from worker.core.foreign_json import Table, table
from worker.core.run import current_run
from worker.effects.feature import Feature
from worker.operations.failing_line import failing_line
from worker.runtime.features import agent_of, create_features
from worker.runtime.worker import Worker, log_dead_letter
from worker.slack.place import Place

_GRACE_SECONDS = 0.2
"""Its runs end with it anyway."""


class Playground:
    """Its events are on a private queue, so no worker that has a Slack token can take one."""

    def __init__(self, queue: Bus, workspace: Workspace, beside: Sequence[Feature]) -> None:
        """`beside` are the features of the process's other worker. Raises `SetupError`."""
        self.settings = _with_an_incident_channel(queue.settings)
        self.bus = Bus(queue.redis, self.settings, queue.private)
        self.workspace = workspace
        self.people = People(workspace, self.bus)
        self.load_fault: Table | None = None
        self.reloaded_at = 0.0
        features = create_features(self.settings, self.bus, PlaygroundApi(workspace))
        agent_of(features).borrow_from(agent_of(beside))
        self._worker = Worker(self.bus, features, self.on_dead)
        self.sample = Sample(workspace, self.people, self.bus, self._worker)
        self._listening: asyncio.Task[None] | None = None
        workspace.directory.learn_from(self.settings.config.values)

    async def serve(self, stop: asyncio.Event) -> None:
        try:
            await self._worker.serve(stop, _GRACE_SECONDS)
        finally:
            await self.sample.stop()
            if self._listening:
                self._listening.cancel()

    def on_reload(self, error: SetupError | None) -> None:
        """Follows the other worker's reload."""
        if not error:
            try:
                self._worker.load_again()
            except SetupError as own:
                error = own
        self.load_fault, self.reloaded_at = self._fault(str(error)) if error else None, time.time()
        self.workspace.directory.learn_from(self.settings.config.values)
        self.workspace.announce()

    def on_dead(self, letter: DeadLetter) -> None:
        log_dead_letter(letter)
        place = None
        with suppress(Misuse):
            place = Place.find(letter.event.origin) if letter.event else None
        where = (
            place.address()
            if place and place.channel in self.workspace.directory.names
            else {"channel": None}
        )
        about = self._fault(letter.error) | {"letter": letter.id, "type": letter.event and letter.event.type}
        self.workspace.answers += 1
        self.workspace.note(
            where | {"kind": "failure", "about": about, "run": letter.handler and current_run.get()}
        )

    async def expecting_an_answer(self, deed: Awaitable[None], person: Person, place: Place) -> None:
        """If the handlers then do nothing, the person is told so."""
        answers = self.workspace.answers
        await deed

        async def listen() -> None:
            with suppress(RedisError):  # the worker reports it
                await self._worker.drained()
                if self.workspace.answers == answers:
                    self.workspace.note(
                        place.address() | {"kind": "silence", "only_for": person.id, "about": {}}
                    )

        if self._listening:
            self._listening.cancel()
        self._listening = asyncio.create_task(listen())

    def _fault(self, error: str) -> Table:
        """With the lines on disk, since a file that did not load is in no release."""
        folder, texts = self.settings.handlers_folder, {}
        for path in folder.rglob("*.[lL][uU][aA]"):
            if path.name in error:
                with suppress(SetupError):
                    texts[path.relative_to(folder).as_posix()] = read_text(path)
        return {"error": error, "source": failing_line(error, texts)}


def _with_an_incident_channel(settings: Settings) -> Settings:
    """A copy under which the shipped bot takes alerts, so that the sample needs no configuration."""
    channel = None if table(settings.config.values.get("handlers")).get("incident_channel") else INCIDENTS
    copy = settings.model_copy(update={"incident_channel": settings.incident_channel or channel})
    with copy.rereading_config():
        return copy
