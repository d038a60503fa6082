"""Runs one allowed program, with no shell in between and none of our environment."""

import asyncio
import contextlib
import os
import signal
from pathlib import Path

from pydantic import Field

from worker.core.config.file import ConfigTable
from worker.core.errors import Failure


class ShellConfig(ConfigTable):
    allowed_commands: list[str] = Field(default_factory=list)
    timeout_seconds: float = Field(default=30, gt=0, le=3600)
    max_output_bytes: int = Field(default=256 * 1024, ge=1, le=4 * 1024 * 1024)


async def run_command(config: ShellConfig, folder: Path, command: str, arguments: list[str]) -> str:
    """The program's output, stderr included. Any exit status but 0 is a `Failure`."""
    if command not in config.allowed_commands:
        allowed = ", ".join(config.allowed_commands) or "none"
        raise Failure(f'"{command}" is not in shell_config.allowed_commands ({allowed})', "denied")
    try:
        transport, output = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Output(config.max_output_bytes),
            command,
            *arguments,
            cwd=folder,
            env={"PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8"},
            stdin=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise Failure(f"{command} cannot be started: {error}") from None
    try:
        await asyncio.wait([output.ended], timeout=config.timeout_seconds)
        in_time = output.ended.done()
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(transport.get_pid(), signal.SIGKILL)  # also what it started
        await asyncio.wait([output.exited], timeout=2)
        transport.close()
    text = output.content[: config.max_output_bytes].decode(errors="replace")
    if not in_time:
        raise Failure(f"{command} was stopped after {config.timeout_seconds:g} s\n{text}".rstrip(), "timeout")
    if len(output.content) > config.max_output_bytes:
        return f"{text}\n[cut at {config.max_output_bytes:,} bytes, where {command} was stopped]"
    if status := transport.get_returncode():
        raise Failure(f"{command} exited with status {status}\n{text}".rstrip())
    return text


class _Output(asyncio.SubprocessProtocol):
    """Collects output until the program is done or has written too much."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.content = bytearray()
        self.ended: asyncio.Future[None] = asyncio.Future()
        self.exited: asyncio.Future[None] = asyncio.Future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if len(self.content) <= self._limit:
            self.content += data
        if len(self.content) > self._limit:
            self.connection_lost(None)

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.ended.done():
            self.ended.set_result(None)
