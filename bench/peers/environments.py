"""Installs what a peer needs, under .venv/peers."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.bot import ROOT

_HOME = ROOT / ".venv/peers"
_SERVERS = ("postgresql=18.6", "temporalio-cli=1.7.0")


def python_with(peer: str) -> Path:
    """Each peer gets an environment of its own, since they disagree about redis-py."""
    pins, home = ROOT / "bench/peers" / f"{peer}.txt", _HOME / peer
    installed = home / pins.name
    if not installed.exists() or installed.read_text() != pins.read_text():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run(
            [home / "bin/pip", "install", "-q", "--disable-pip-version-check", "-r", pins], check=True
        )
        shutil.copy(pins, installed)
    return home / "bin/python"


def server_program(name: str) -> Path:
    """One of PostgreSQL's or Temporal's programs, from conda-forge. This needs micromamba."""
    home = _HOME / "servers"
    if not (home / "bin" / name).exists():
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", home, "-c", "conda-forge", *_SERVERS], check=True
        )
    return home / "bin" / name
