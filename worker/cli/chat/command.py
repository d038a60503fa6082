"""Runs a worker beside the session, until the person leaves."""

import asyncio
import signal
import sys
from collections.abc import MutableMapping
from typing import Any

import structlog

from worker.bus.queue.private import private_queue
from worker.cli.chat.session import CHANNEL, FIRST_USER, Console, Session
from worker.cli.chat.shared_queue import SharedQueue
from worker.cli.process import GRACE_SECONDS, INTERRUPTED, until_stopped
from worker.cli.warm_up import warm_up
from worker.core import data
from worker.core.config.settings import Settings
from worker.operations.connect import open_bus
from worker.runtime.features import agent_of, create_features
from worker.runtime.worker import Worker

_HINT = "Ctrl-C stops an answer, Ctrl-D leaves. /help lists the commands."
_RIGHTS = (
    f"The rules in [rights] apply here too. You are {FIRST_USER} in {CHANNEL}, and in no group; "
    "/as USER [GROUP…] and /in CHANNEL change that."
)


async def chat(settings: Settings) -> int:
    is_interactive = sys.stdin.isatty() and sys.stdout.isatty()
    console = _console(is_interactive)
    if is_interactive and "log_level" not in settings.model_fields_set:
        _log_as_notes(console)
    stop = asyncio.Event()
    async with open_bus(settings, may_start=True) as shared, private_queue(shared) as bus:
        session = Session(bus, console)
        features = create_features(settings, bus, session.terminal)
        worker = Worker(bus, features, session.on_dead)
        others = SharedQueue(shared, worker.releases.own, session.on_dead)
        exit_code = INTERRUPTED

        async def all_drained() -> None:
            await others.drained()
            await worker.drained()

        async def talk() -> None:
            nonlocal exit_code
            await warm_up(agent_of(features))
            if is_interactive:
                console.note(_HINT)
            if settings.config.values.get("rights"):
                console.note(_RIGHTS)
            await session.converse(worker.drained)
            if not is_interactive:
                await session.wind_up(all_drained)
            exit_code = int(session.failed and not is_interactive)

        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
        services = [worker.serve(stop, GRACE_SECONDS), others.serve(stop)]
        await until_stopped(stop, services, _interrupts(session, is_interactive), talk())
    return exit_code


async def _interrupts(session: Session, is_interactive: bool) -> None:
    """Returns at a Ctrl-C that has no answer to stop."""
    pressed: asyncio.Queue[None] = asyncio.Queue()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, pressed.put_nowait, None)
    await pressed.get()
    while is_interactive and await session.stop():
        await pressed.get()


def _log_as_notes(console: Console) -> None:
    """What handlers print is shown bare, since whole log lines would bury the conversation."""

    def divert(_logger: object, level: str, line: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
        if level != "info":
            return line
        if not line.get("audit"):  # the card shows its own verdict
            console.note(line["event"] + (f" {data.dumps(line['fields'])}" if "fields" in line else ""))
        raise structlog.DropEvent

    structlog.configure(processors=[divert, *structlog.get_config()["processors"]])


def _console(is_interactive: bool) -> Console:
    if is_interactive:
        from worker.cli.chat.interactive import Interactive  # rich and prompt-toolkit are slow to import

        return Interactive()
    from worker.cli.chat.piped import Piped

    return Piped()
