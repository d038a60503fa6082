"""The console's listener, with its sections behind the guard."""

import errno
import os
import socket
from collections import ChainMap
from pathlib import Path
from typing import Self

from aiohttp import web

from worker.bus.client import Bus
from worker.console import queues, streams
from worker.console.guard import Guard, add_safety_headers
from worker.console.pages import conversations, dead_letters, overview, releases, runs, usage, waiting
from worker.console.problems import explain_problems
from worker.console.rendering import BUS, MADE_UP, TEMPLATES, load_templates
from worker.console.section import Section
from worker.core.errors import SetupError
from worker.core.serving.listener import Listener

PORT = 9470

_SECTIONS = tuple(
    each.SECTION for each in (overview, runs, waiting, dead_letters, conversations, releases, usage)
)
_MAX_CONNECTIONS = 256
_MAX_UNANSWERED_BYTES = 48 * 1024 * 1024
_DRAIN_SECONDS = 0.5
"""A stream never ends by itself, so each stop with a page open takes this long."""


class PortTaken(SetupError):
    """The address is fine, but another program listens there."""


class Console:
    """Listens during an `async with` block."""

    def __init__(self, bus: Bus, port: int = PORT, *more: Section) -> None:
        """Port 0 stands for any free one."""
        self._settings, self._port = bus.settings, port
        self._guard = Guard(bus.settings)
        sections = (*_SECTIONS, *more)
        self._listener = Listener(
            [*(route for section in sections for route in section.routes), *_static_routes(sections)],
            max_connections=_MAX_CONNECTIONS,
            max_bytes=_MAX_UNANSWERED_BYTES,
            drain_seconds=_DRAIN_SECONDS,
        )
        application = self._listener.application
        application.middlewares.extend([self._guard.admit, explain_problems])
        application.on_response_prepare.append(add_safety_headers)
        application[BUS] = bus
        application[queues.PRIVATE] = [section.queue for section in sections if section.queue]
        application[MADE_UP] = ChainMap(*(section.made_up for section in sections))
        application[TEMPLATES] = load_templates(bus.settings, sections)
        application[streams.OPEN] = set()

    def link(self, path: str = "/") -> str:
        """It carries the token only if that was made up, since a token that was set must reach no log."""
        host = self._settings.console_host
        host = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        address = (self._settings.console_url or f"http://{host}:{self._port}").rstrip("/")
        return address + path + ("" if self._settings.console_token else f"?token={self._guard.token}")

    async def __aenter__(self) -> Self:
        try:
            await self._listen()
        except SetupError:
            await self._listener.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._listener.close()

    async def _listen(self) -> None:
        host = self._settings.console_host
        try:
            self._port = await self._listener.open(host, self._port)
        except (socket.gaierror, UnicodeError):
            raise SetupError(f"MOONBUS_CONSOLE_HOST: {host} is not an address or a known name") from None
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else "no such address here"
            raise (PortTaken if error.errno == errno.EADDRINUSE else SetupError)(
                f"the console cannot listen on {host}:{self._port}: {reason};"
                " change --port or MOONBUS_CONSOLE_HOST"
            ) from None


def _static_routes(sections: tuple[Section, ...]) -> list[web.StaticDef]:
    brought = [web.static(f"/static/{each.name}", each.folder / "static") for each in sections if each.folder]
    return [*brought, web.static("/static", Path(__file__).with_name("static"))]
