"""`moonbus deploy`, `moonbus rollback` and `moonbus releases …`."""

import asyncio
import os
import sys
from pathlib import Path

from worker.cli.output import counted, moment, print_json, print_table, print_text
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.lua.sources import lua_files
from worker.operations import releases
from worker.operations.connect import open_used_bus
from worker.runtime.handlers import release_on_disk
from worker.testing.cases import files_in


async def deploy(settings: Settings, folder: Path | None) -> int:
    folder = _handlers_in(folder or settings.handlers or Path("handlers"))
    settings = settings.model_copy(update={"handlers": folder})
    async with open_used_bus(settings) as bus:
        await _require_passing("check", folder)
        release = release_on_disk(settings)
        release.check_size()
        if files_in(folder / "tests", "test"):
            await _require_passing("test", folder)
        if release_on_disk(settings).id != release.id:
            raise SetupError(f"not deployed: {folder} changed while it was being tested")
        return _report(await releases.deploy(bus, release, via="command"))


async def rollback(settings: Settings, id: str | None) -> int:
    async with open_used_bus(settings) as bus:
        return _report(await releases.rollback(bus, id, via="command"))


async def list_all(settings: Settings, limit: int, as_json: bool) -> None:
    async with open_used_bus(settings) as bus:
        rows = (await releases.listing(bus))[:limit]
    if as_json:
        return print_json(rows)
    if not rows:
        return print_text("No releases. A worker stores one when it starts, and so does `moonbus deploy`.")
    for row in rows:
        state = ", ".join(name for name in ("current", "pinned", "revoked") if row[name])
        row |= {"time": moment(row["time"]), "state": state or None}
    return print_table(("id", "time", "runs", "dead_letters", "on_disk", "state"), rows)


async def show(settings: Settings, id: str, as_json: bool) -> None:
    async with open_used_bus(settings) as bus:
        release = await releases.with_diff(bus, id)
    if as_json:
        return print_json(release)
    print_text(f"{release['id']}  {moment(release['time'])}  {counted(release['runs'], 'run')}\n")
    print_text("\n".join(release["files"]) + "\n")
    return print_text("This is the current release." if release["current"] else release["diff"])


async def revoke(settings: Settings, id: str) -> None:
    async with open_used_bus(settings) as bus:
        release = await releases.revoke(bus, id, via="command")
    runs = counted(release["runs"], "run")
    print_text(f"Release {release['id']} is revoked. {runs} will go on with the current release instead.")


async def unpin(settings: Settings) -> None:
    async with open_used_bus(settings) as bus:
        current = await releases.unpin(bus, via="command")
    print_text("No release is pinned." + (f" Release {current} is current." if current else ""))


def _handlers_in(folder: Path) -> Path:
    """`folder` is a project, or its handlers folder."""
    folder = folder / "handlers" if (folder / "handlers").is_dir() else folder
    if not folder.is_dir():
        raise SetupError(f"not deployed: {folder} is not a folder")
    if not lua_files(folder):
        raise SetupError(f"not deployed: {folder} has no .lua file, so every event would go unhandled")
    return folder


async def _require_passing(command: str, folder: Path) -> None:
    """In a process of its own, because both commands put stand-ins into the environment and the config."""
    environment = os.environ | {"MOONBUS_HANDLERS": str(folder)}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", "worker", command, env=environment
    )
    if await process.wait():
        raise SetupError(f"not deployed: `moonbus {command}` failed, so the current release stays")


def _report(switch: releases.Switch) -> int:
    before = f", in place of {switch.before}" if switch.before not in (None, switch.id) else ""
    print_text(
        f"Release {switch.id} is current and pinned{before}. It runs on {counted(switch.switched, 'worker')}."
    )
    for name in switch.silent:
        print_text(f"The worker {name} has not confirmed it; see `moonbus status`.")
    for name, reason in switch.refusals.items():
        print_text(f"The worker {name} refuses it, and takes no jobs: {reason}")
    return int(bool(switch.refusals))
