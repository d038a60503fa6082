"""The durable engines' own servers, on loopback, each syncing every commit to disk."""

import os
import shutil
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.peers.environments import server_program
from tests.support.bot import eventually
from tests.support.redis_server import free_port

_QUIETLY = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@asynccontextmanager
async def postgres() -> AsyncIterator[str]:
    """`fsync` and `synchronous_commit` are on by default."""
    user, port = "nobody" if os.geteuid() == 0 else None, str(free_port())  # it refuses to run as root
    with TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        create = [server_program("initdb"), "-U", "bench", "-A", "trust", "-E", "UTF8", folder]
        subprocess.run(create, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        serve = [server_program("postgres"), "-D", folder, "-k", folder, "-h", "127.0.0.1", "-p", port]
        probe = [server_program("pg_isready"), "-h", "127.0.0.1", "-p", port]
        async with _serving(serve, probe, user=user, cwd=folder):
            yield f"postgresql://bench@127.0.0.1:{port}/bench"


@asynccontextmanager
async def temporal() -> AsyncIterator[str]:
    """The development server, which keeps its state in SQLite."""
    program, port = server_program("temporal"), str(free_port())
    with TemporaryDirectory() as folder:
        serve = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]
        serve += ["--db-filename", Path(folder, "temporal.db")]
        serve += ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL"]
        probe = [program, "workflow", "list", "--address", f"127.0.0.1:{port}"]
        async with _serving(serve, probe, env=os.environ | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}):
            yield f"127.0.0.1:{port}"


@asynccontextmanager
async def _serving(serve: list, probe: list, **options: object) -> AsyncIterator[None]:
    with subprocess.Popen(serve, **_QUIETLY, **options) as server:
        try:
            await eventually(lambda: subprocess.run(probe, **_QUIETLY, **options).returncode == 0)
            yield
        finally:
            server.terminate()
