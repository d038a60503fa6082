"""A program of its own: `redis_keeper.py LOCK COMMAND…` runs the command until nobody else holds the lock."""

import fcntl
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO


def stop_when_unused(lock: IO[str], server: subprocess.Popen[bytes]) -> None:
    fcntl.flock(lock, fcntl.LOCK_EX)
    server.terminate()


if __name__ == "__main__":
    with Path(sys.argv[1]).open() as users, subprocess.Popen(sys.argv[2:]) as process:
        threading.Thread(target=stop_when_unused, args=(users, process), daemon=True).start()
