"""`moonbus chat` on a terminal."""

import sys
import termios
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.formatted_text import FormattedText
from prompt_toolkit.patch_stdout import patch_stdout
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.segment import SegmentLines

from worker.cli.markdown import rendered
from worker.slack.terminal.screen import Output, printable


class Interactive:
    def __init__(self) -> None:
        self._console = Console(highlight=False)
        self._prompt: PromptSession[str] = PromptSession(refresh_interval=0.5)
        self._growing: dict[str, str] = {}
        self._live: Live | None = None

    def show(self, output: Output) -> None:
        self._growing.pop(output.ts, None)
        if output.pending:
            self._growing[output.ts] = output.text
        if self._live:
            self._live.refresh()
        if output.is_remark:
            self.note(output.text)
        elif not output.pending:
            self._console.print(rendered(output.text), "")

    def note(self, text: str) -> None:
        self._console.print(printable(text), style="dim", markup=False, emoji=False)

    async def read(self, label: Callable[[], str]) -> str | None:
        """None at Ctrl-D. Ctrl-C drops the line, as in a shell."""
        with patch_stdout(raw=True):  # a run that slept may post while the prompt is up
            while True:
                try:  # prompt-toolkit's own signal handler would take ours away with it
                    return await self._prompt.prompt_async(
                        lambda: FormattedText([("bold ansicyan", label())]), handle_sigint=False
                    )
                except KeyboardInterrupt:
                    self.note("Ctrl-D leaves.")
                except EOFError:
                    return None

    @contextmanager
    def answering(self) -> Iterator[None]:
        live = Live(
            console=self._console, get_renderable=self._in_progress, transient=True, auto_refresh=False
        )
        try:
            with _without_echo(), live as self._live:
                yield
        finally:
            self._live = None
            self._growing.clear()

    def _in_progress(self) -> RenderableType:
        """Only the last screenful, since a terminal cannot redraw what has scrolled away."""
        lines = self._console.render_lines(Group(*map(rendered, self._growing.values())), pad=False)
        return SegmentLines(lines[-max(self._console.height - 2, 1) :], new_lines=True)


@contextmanager
def _without_echo() -> Iterator[None]:
    """An echoed key, even "^C", moves the cursor during a redraw. Typing shows at the next prompt."""
    before = termios.tcgetattr(sys.stdin)
    quiet = list(before)
    quiet[tty.LFLAG] &= ~termios.ECHO
    termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        with suppress(termios.error):  # the window was closed
            termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
