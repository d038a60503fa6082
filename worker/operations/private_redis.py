"""The Redis that commands share in a folder with no `REDIS_URL`. It runs for as long as one of them does.

Each command holds a shared lock on one file. `redis_keeper.py` waits for that lock to come free, which
happens even if the commands are killed, and then stops the server.
"""

import asyncio
import fcntl
import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO
from urllib.parse import quote

from worker.core.errors import SetupError

FOLDER = Path(".moonbus")
_LONGEST_SOCKET_PATH = 100
_POLL_SECONDS = 0.01
_DURABLE = ("--appendonly", "yes", "--appendfsync", "everysec")
_NOT_SET = (
    "REDIS_URL is not set, and this folder's private Redis is not running;"
    " set it, such as to redis://localhost:6379, or start `moonbus dev`"
)


@asynccontextmanager
async def private_redis(*, may_start: bool) -> AsyncIterator[str]:
    """The server's URL."""
    if not may_start and not FOLDER.is_dir():
        raise SetupError(_NOT_SET)
    with _open_lock("users") as users, _open_lock("start") as start:
        address = _socket_path()
        await asyncio.to_thread(fcntl.flock, users, fcntl.LOCK_SH)
        await asyncio.to_thread(fcntl.flock, start, fcntl.LOCK_EX)
        keeper = None
        if not _answers(address):
            if not may_start:
                raise SetupError(_NOT_SET)
            keeper = await _start(FOLDER, address, users.name, _DURABLE)
        fcntl.flock(start, fcntl.LOCK_UN)
        try:
            yield f"unix://{quote(str(address))}"
        finally:
            await _leave(users, address)
            if keeper:
                keeper.poll()


@asynccontextmanager
async def throwaway_redis() -> AsyncIterator[str]:
    """The URL of a server that no other command finds, and that keeps nothing."""
    with tempfile.TemporaryDirectory(prefix="moonbus-", dir=_shallow_folder()) as folder:
        address = Path(folder, "redis.sock")
        with Path(folder, "users.lock").open("w") as users:
            fcntl.flock(users, fcntl.LOCK_SH)
            keeper = await _start(Path(folder), address, users.name, ())
            try:
                yield f"unix://{quote(str(address))}"
            finally:
                fcntl.flock(users, fcntl.LOCK_UN)
                keeper.wait()


def server_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def _open_lock(name: str) -> IO[str]:
    try:
        FOLDER.mkdir(mode=0o700, exist_ok=True)
        return (FOLDER.resolve() / f"{name}.lock").open("w")
    except OSError as error:
        raise SetupError(
            f"cannot write {FOLDER.resolve()} ({error.strerror}); set REDIS_URL instead"
        ) from None


def _socket_path() -> Path:
    path = FOLDER.resolve() / "redis.sock"
    if len(bytes(path)) <= _LONGEST_SOCKET_PATH:
        return path
    folder = _shallow_folder() / f"moonbus-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise SetupError(f"{folder} belongs to another user; set REDIS_URL instead")
    return folder / f"{hashlib.sha256(bytes(path)).hexdigest()[:16]}.sock"


def _shallow_folder() -> Path:
    """Not TMPDIR if that is deep, as the path of a socket has to be short."""
    folder = tempfile.gettempdir()
    return Path(folder if len(folder) < _LONGEST_SOCKET_PATH // 2 else "/tmp")


def _answers(address: Path) -> bool:
    """Whether a server is there and has loaded its data."""
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(str(address))
            probe.sendall(b"PING\r\n")
            return probe.recv(16).startswith(b"+PONG")
        except OSError:
            return False


async def _start(
    folder: Path, address: Path, users: str, persistence: Sequence[str]
) -> subprocess.Popen[bytes]:
    server = server_program()
    if server is None:
        raise SetupError(
            f"found no redis-server or valkey-server; run `{_install_command()}`, or set REDIS_URL"
        )
    options = ["--port", "0", "--unixsocket", str(address), "--unixsocketperm", "700", "--save", ""]
    options += persistence
    log_file = folder / "redis.log"
    with log_file.open("w") as output:
        keeper = subprocess.Popen(
            [sys.executable, "-IS", Path(__file__).with_name("redis_keeper.py"), users, server, *options],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Ctrl-C must not stop it before the worker has handed its runs back
        )
    while not _answers(address):
        if keeper.poll() is not None:
            last_words = log_file.read_text(errors="replace").strip().rpartition("\n")[2]
            raise SetupError(f"{server} did not start: {last_words} (see {log_file})")
        await asyncio.sleep(_POLL_SECONDS)
    return keeper


async def _leave(users: IO[str], address: Path) -> None:
    """Let go, and if nobody else uses the server, see it gone."""
    fcntl.flock(users, fcntl.LOCK_UN)
    # The lock is either free, or the keeper's while it stops the server, or shared by other commands.
    if _can_lock(users, fcntl.LOCK_EX) or not _can_lock(users, fcntl.LOCK_SH):
        for _ in range(300):
            if not address.exists() and _can_lock(users, fcntl.LOCK_SH):
                return
            await asyncio.sleep(_POLL_SECONDS)


def _can_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    fcntl.flock(file, fcntl.LOCK_UN)
    return True


def _install_command() -> str:
    if sys.platform == "darwin":
        return "brew install redis"
    if Path("/etc/debian_version").exists():
        return "sudo apt-get install redis-server"
    return "micromamba install -c conda-forge redis-server"
