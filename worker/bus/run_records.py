"""Reads run records, which `runtime/timeline.py` writes through `scripts/lib/records.lua`."""

from collections.abc import Sequence
from typing import cast

from worker.bus import indexes
from worker.bus.client import Bus
from worker.bus.job import check_format
from worker.bus.paging import Slice, slice_of
from worker.core import data
from worker.core.config.settings import Settings
from worker.core.data import Json

BEGAN, ENDED = "+", "="
"""Before an effect's path, these name its fields. One that was never seen under way has only the second."""
ATTEMPT = "@"
"""Before the time at which an attempt began, it names that attempt's field."""

USUAL_BYTES = 100_000_000
_OF_A_SUMMARY = ("about", "started", "outcome", "channels", "tokens")
_NOT_IN_EARLIER_VERSIONS = {"release": None, "channel": None, "lane": None}


def subject_of_user(user: str) -> str:
    return f"user:{user}"


def terms_of(settings: Settings) -> dict[str, Json]:
    """How many records Redis is to keep, and for how long."""
    return {
        "most": settings.run_records,
        "seconds": max(round(settings.run_record_days * 86400), 1),
        "bytes": int(settings.run_record_bytes or USUAL_BYTES),
        "fits_memory": not settings.run_record_bytes,
    }


class RunRecords:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._order = bus.key("runs")

    async def ids(self, subject: str | None = None) -> list[str]:
        """Last active first. A subject is a thread, or another name that an effect gave the run."""
        if not subject:
            return cast(list[str], await self._bus.redis.zrange(self._order, 0, -1, desc=True))
        await indexes.mend(self._bus, "records")
        times = await self.last_active(list(await self._bus.script("records", {"subject": subject})))
        return sorted(times, key=lambda id: (times[id], id), reverse=True)

    async def last_active(self, ids: list[str]) -> dict[str, float]:
        """Of those that have a record."""
        times = await self._bus.redis.zmscore(self._order, ids) if ids else []
        return {id: time for id, time in zip(ids, times, strict=True) if time is not None}

    async def slice(self, after: str | None, most: int, needles: Sequence[str]) -> Slice:
        """Last active first."""
        return await slice_of(self._bus, self._order, after, most, descending=True, needles=needles)

    async def summaries(self, ids: list[str]) -> list[dict[str, Json]]:
        async with self._bus.redis.pipeline(transaction=False) as pipeline:
            for id in ids:
                pipeline.hmget(self._bus.key("run", id), _OF_A_SUMMARY)
            found = await pipeline.execute()
        return [_summary(id, *fields) for id, fields in zip(ids, found, strict=True) if fields[0]]

    async def get(self, id: str) -> dict[str, Json] | None:
        """The `effects` and `attempts`, each in the order in which they began, and whether any were `cut`."""
        fields = cast(dict[str, str], await self._bus.redis.hgetall(self._bus.key("run", id)))
        if not fields:
            return None
        check_format(data.loads(fields["about"]), f"the record of run {id}")
        effects = [
            _effect(path, fields) for path in {name[1:] for name in fields if name[0] in (BEGAN, ENDED)}
        ]
        attempts = [data.loads(text) for name, text in fields.items() if name[0] == ATTEMPT]
        return {
            "cut": "cut" in fields,
            "effects": sorted(effects, key=lambda effect: (effect["started"], effect["path"])),
            "attempts": sorted(attempts, key=lambda attempt: attempt["started"]),
        }


def _summary(
    id: str, text: str, started: str, outcome: str | None, channels: str | None, tokens: str | None
) -> dict[str, Json]:
    about: dict[str, Json] = data.loads(text)
    check_format(about, f"the record of run {id}")
    del about["v"]
    seconds = round(about.pop("updated") - float(started), 6)
    about["state"] = outcome or about["state"]
    counted = {"channels": (channels or "").split(), "tokens": tokens and int(tokens)}
    return (
        {"id": id, "started": float(started), "seconds": seconds} | _NOT_IN_EARLIER_VERSIONS | about | counted
    )


def _effect(path: str, fields: dict[str, str]) -> dict[str, Json]:
    began, ended = (data.loads(fields.get(kind + path, "{}")) for kind in (BEGAN, ENDED))
    effect = {"path": path, **began, **ended}
    effect["started"] = (began or ended)[
        "started"
    ]  # it may have begun in an earlier attempt than it ended in
    seconds = round(max(effect.pop("ended") - effect["started"], 0), 6) if ended else None
    return effect | {"seconds": seconds}
