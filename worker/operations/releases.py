"""Releases: what is stored, and choosing the one that new runs begin on."""

import asyncio
import difflib
import time
from typing import NamedTuple

from worker.bus.client import Bus
from worker.bus.queue.census import count_parked
from worker.bus.releases import Release, ReleaseStore
from worker.bus.unfinished import UnfinishedRuns
from worker.core.audit import AuditEntry
from worker.core.data import Json
from worker.core.errors import SetupError
from worker.operations import audit, run_rows
from worker.operations.errors import Missing
from worker.operations.pages import ROWS, Page

_SHORTEST_PREFIX = 4
_SWITCH_SECONDS = 5
_POLL_SECONDS = 0.05


class Switch(NamedTuple):
    """How the workers took a release that was pinned."""

    id: str
    before: str | None
    switched: int
    silent: list[str]
    """Workers that did not tell in time, such as one that was killed a moment ago."""
    refusals: dict[str, str]
    """The reason of each worker that cannot run it, and takes no jobs for that."""


class Parked(NamedTuple):
    on_other_releases: int
    unstamped: int
    """Those that version 0.1.0 parked. They go on with whichever release is current."""


async def listing(bus: Bus) -> list[dict[str, Json]]:
    """The newest first. `runs` counts the parked and the running ones."""
    survey = await ReleaseStore(bus).run("survey")
    return [
        {
            "id": each["id"],
            "current": each["id"] == survey.get("current"),
            "pinned": each["id"] == survey.get("pinned"),
            "revoked": each["revoked"],
            "time": float(each["time"]),
            "runs": each["jobs"]["parked"] + each["jobs"]["active"],
            "parked": each["jobs"]["parked"],
            "dead_letters": each["jobs"]["dead"],
            "on_disk": sum(worker.get("on_disk") == each["id"] for worker in survey["workers"]),
            "workers": sorted(one["name"] for one in survey["workers"] if one.get("release") == each["id"]),
        }
        for each in survey["releases"]
    ]


async def with_diff(bus: Bus, prefix: str) -> dict[str, Json]:
    """Its row of the listing, its files, and the changes that lead from the current release to it."""
    row, store = await _named(bus, prefix), ReleaseStore(bus)
    current = await store.current()
    new = await _fetch(store, row["id"])
    changed = _changed_files(await _fetch(store, current) if current else Release({}), new)
    return row | {
        "files": sorted(new.files),
        "against": current,
        "diff": "\n".join(each["diff"] for each in changed),
    }


async def changes(bus: Bus, prefix: str) -> dict[str, Json]:
    """Its row of the listing, and the `files` that differ from those of the release before it."""
    row, store = await _named(bus, prefix), ReleaseStore(bus)
    before = next((each["id"] for each in await listing(bus) if each["time"] < row["time"]), None)
    old = await _fetch(store, before) if before else Release({})
    return row | {"against": before, "files": _changed_files(old, await _fetch(store, row["id"]))}


async def runs_on(bus: Bus, prefix: str, after: str | None = None, limit: int = ROWS) -> Page:
    """Rows of the runs that are under way on it, then of the parked ones, then of the dead."""
    jobs = await ReleaseStore(bus).jobs_on((await _named(bus, prefix))["id"], after, limit)
    ids = await UnfinishedRuns(bus).of_jobs([*jobs.scores])
    rows = await run_rows.of_ids(bus, ids, even_unrecorded=True)
    return Page(rows=rows, next=jobs.next, total=jobs.total, indexing=False)


async def stored(bus: Bus, name: str) -> Release:
    """The release whose id starts with `name`, or the one that is "current"."""
    store = ReleaseStore(bus)
    if name.strip().lower() != "current":
        return await _fetch(store, (await _named(bus, name))["id"])
    if not (id := await store.current()):
        raise SetupError("no release is current; start a worker, or run `moonbus deploy`")
    return await _fetch(store, id)


async def deploy(bus: Bus, release: Release, *, via: str) -> Switch:
    release.check_size()
    switch = await _pin(ReleaseStore(bus), release.id, release)
    await _audit(bus, "deploy", via, release=switch.id, before=switch.before)
    return switch


async def rollback(bus: Bus, prefix: str | None, *, via: str) -> Switch:
    """Pin the release that was current before this one, or the one named."""
    store = ReleaseStore(bus)
    if prefix:
        row = await _named(bus, prefix)
        if row["revoked"]:
            raise SetupError(f"release {row['id']} was revoked; deploy its files to bring it back")
        id, leaving = row["id"], None
    else:
        survey = await store.run("survey")
        if not (id := survey.get("previous")):
            raise SetupError("no earlier release was current; name one from `moonbus releases list`")
        leaving = survey.get("current")
    await _fetch(store, id)
    switch = await _pin(store, id, stepping_back=leaving)
    await _audit(bus, "rollback", via, release=id, before=switch.before)
    return switch


async def revoke(bus: Bus, prefix: str, *, via: str) -> dict[str, Json]:
    """Have its runs go on with the current release. Returns its row of the listing."""
    row = await _named(bus, prefix)
    await ReleaseStore(bus).run("revoke", id=row["id"])
    await _audit(bus, "revoke", via, release=row["id"])
    return row


async def unpin(bus: Bus, *, via: str) -> str | None:
    """Returns the release that is current then."""
    current = (await ReleaseStore(bus).run("unpin")).get("current")
    await _audit(bus, "unpin", via, current=current)
    return current


async def parked_apart_from(bus: Bus, id: str) -> Parked:
    rows = await listing(bus)
    unstamped = await count_parked(bus) - sum(row["parked"] for row in rows)
    return Parked(sum(row["parked"] for row in rows if row["id"] != id), max(unstamped, 0))


def _changed_files(old: Release, new: Release) -> list[dict[str, Json]]:
    found = []
    for name in sorted({*old.files, *new.files}):
        was, now = old.files.get(name), new.files.get(name)
        lines = difflib.unified_diff(
            (was or "").splitlines(keepends=True),
            (now or "").splitlines(keepends=True),
            "/dev/null" if was is None else f"{old.id}/{name}",
            "/dev/null" if now is None else f"{new.id}/{name}",
        )
        if was != now:
            change = "added" if was is None else "removed" if now is None else "changed"
            found.append(
                {"name": name, "change": change, "diff": "\n".join(line.removesuffix("\n") for line in lines)}
            )
    return found


async def _audit(bus: Bus, action: str, via: str, **detail: Json) -> None:
    await audit.record(bus, AuditEntry(f"release.{action}", "done", detail=detail), via)


async def _pin(
    store: ReleaseStore, id: str, files: Release | None = None, stepping_back: str | None = None
) -> Switch:
    """Pin it and wait for the workers' word. If all of them refuse it, things are put back as they were."""
    before = await store.run("survey")
    await store.run("pin", files, id=id, stepping_back=stepping_back)
    deadline = time.monotonic() + _SWITCH_SECONDS
    while True:
        survey = await store.run("survey")
        workers = list(survey["workers"])
        refusals = {each["name"]: each["refused"][id] for each in workers if id in each.get("refused", ())}
        silent = [
            each["name"] for each in workers if each.get("release") != id and each["name"] not in refusals
        ]
        if not silent or time.monotonic() > deadline:
            break
        await asyncio.sleep(_POLL_SECONDS)
    switched = len(workers) - len(silent) - len(refusals)
    if refusals and not switched:
        earlier = {"current": before.get("current"), "pinned": before.get("pinned")}
        await store.run("undo_pin", id=id, **earlier)
        stays = f"; release {before['current']} stays current" if "current" in before else ""
        raise SetupError(f"the workers refuse release {id}: {next(iter(refusals.values()))}{stays}")
    return Switch(id, before.get("current"), switched, silent, refusals)


async def _named(bus: Bus, prefix: str) -> dict[str, Json]:
    prefix = prefix.strip().lower()
    rows = [
        row for row in await listing(bus) if len(prefix) >= _SHORTEST_PREFIX and row["id"].startswith(prefix)
    ]
    if len(rows) > 1:
        raise SetupError(f'{len(rows)} release ids start with "{prefix}"; give more of it')
    if not rows:
        raise Missing(f'there is no release "{prefix}"; see `moonbus releases list`')
    return rows[0]


async def _fetch(store: ReleaseStore, id: str) -> Release:
    try:
        return await store.fetch(id)
    except SetupError as error:
        raise SetupError(f"release {id} is refused: {error}") from None
