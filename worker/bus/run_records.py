"""Reads run records, which `runtime/timeline.py` writes through `scripts/lib/records.lua`."""

from typing import cast

from worker.bus.client import Bus
from worker.bus.job import check_format
from worker.core import data
from worker.core.data import Json

BEGAN, ENDED = "+", "="
"""Before an effect's path, these name its fields. One that was never seen under way has only the second."""


def subject_of_user(user: str) -> str:
    return f"user:{user}"


class RunRecords:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus

    async def ids(self, subject: str | None = None) -> list[str]:
        """Last active first. A subject is a thread, or another name that an effect gave the run."""
        return list(await self._bus.script("records", {"subject": subject} if subject else {}))

    async def summaries(self, ids: list[str]) -> list[dict[str, Json]]:
        async with self._bus.redis.pipeline(transaction=False) as pipeline:
            for id in ids:
                pipeline.hmget(self._bus.key("run", id), ["about", "started", "outcome"])
            found = await pipeline.execute()
        return [_summary(id, *fields) for id, fields in zip(ids, found, strict=True) if fields[0]]

    async def get(self, id: str) -> dict[str, Json] | None:
        """The summary, with `effects` in the order in which they began."""
        fields = cast(dict[str, str], await self._bus.redis.hgetall(self._bus.key("run", id)))
        if not fields:
            return None
        record = _summary(id, fields["about"], fields["started"], fields.get("outcome"))
        effects = [
            _effect(path, fields) for path in {name[1:] for name in fields if name[0] in (BEGAN, ENDED)}
        ]
        effects.sort(key=lambda effect: (effect["started"], effect["path"]))
        return record | {"cut": "cut" in fields, "effects": effects}


def _summary(id: str, text: str, started: str, outcome: str | None) -> dict[str, Json]:
    about = data.loads(text)
    check_format(about, f"the record of run {id}")
    del about["v"]
    seconds = round(about.pop("updated") - float(started), 6)
    about["state"] = outcome or about["state"]
    return {"id": id, "started": float(started), "seconds": seconds, "release": None, **about}


def _effect(path: str, fields: dict[str, str]) -> dict[str, Json]:
    began, ended = (data.loads(fields.get(kind + path, "{}")) for kind in (BEGAN, ENDED))
    effect = {"path": path, **ended, **began}  # it may have begun in an earlier attempt than it ended in
    seconds = round(max(effect.pop("ended") - effect["started"], 0), 6) if ended else None
    return effect | {"seconds": seconds}
