"""`moonbus chat` between pipes."""

import asyncio
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import chain

from worker.slack.terminal.screen import Output, printable


class Piped:
    """Only replies go to stdout, as the Markdown that they were written in."""

    def __init__(self) -> None:
        self._lines: asyncio.Queue[str | None] | None = None

    def show(self, output: Output) -> None:
        if not output.pending:
            is_reply = not (output.is_remark or output.wait)
            with suppress(BrokenPipeError):  # `moonbus chat | head -1` is no fault of the handler
                print(output.text, file=sys.stdout if is_reply else sys.stderr, flush=True)

    def note(self, text: str) -> None:
        print(printable(text), file=sys.stderr, flush=True)

    async def read(self, label: Callable[[], str]) -> str | None:
        if self._lines is None:
            self._lines = asyncio.Queue()
            # A daemon, because nothing can interrupt a read from a pipe that stays open.
            arguments = asyncio.get_running_loop(), self._lines
            threading.Thread(target=_read_stdin, args=arguments, daemon=True).start()
        return await self._lines.get()

    def answering(self) -> AbstractContextManager[None]:
        return nullcontext()


def _read_stdin(loop: asyncio.AbstractEventLoop, lines: asyncio.Queue[str | None]) -> None:
    # Not sys.stdin, whose lock this thread would still hold when the interpreter exits.
    with open(0, encoding="utf-8-sig", errors="replace", closefd=False) as stdin, suppress(RuntimeError):
        for line in chain(stdin, [None]):
            loop.call_soon_threadsafe(lines.put_nowait, line)  # raises once the loop has closed
