"""Cron lines, time zones and local times. Each function raises ValueError with words for the author."""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from worker.core.errors import did_you_mean

_LONGEST_LINE = 512
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_LOCAL_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?", re.ASCII)


def zone_named(name: str | None) -> ZoneInfo:
    try:
        return ZoneInfo(name or "UTC")
    except (KeyError, ValueError, OSError):
        shown = str(name)[:80]
        raise ValueError(f'unknown time zone "{shown}"{did_you_mean(shown, available_timezones())}') from None


def seconds_of(local_time: str, zone: ZoneInfo) -> float:
    """A time that comes twice is the first. One that the clocks skip is read by the old offset."""
    problem = f'"{local_time[:80]}" is not a time such as "2027-01-04T09:00"'
    if not _LOCAL_TIME.fullmatch(local_time):
        raise ValueError(problem)
    try:
        moment = datetime.fromisoformat(local_time)
    except ValueError as error:
        raise ValueError(f"{problem}: {error}") from None
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


@dataclass(frozen=True, slots=True)
class CronLine:
    spec: str
    zone: ZoneInfo

    @classmethod
    def parse(cls, text: str, zone: str | None, now: float) -> Self:
        text = text.strip()
        line = cls(_SHORTHANDS.get(text.lower(), text), zone_named(zone))
        try:
            if len(text) > _LONGEST_LINE:
                raise ValueError(f"it has more than {_LONGEST_LINE} characters")
            line.after(now)
        except (CronSimError, ValueError) as error:
            raise ValueError(f'"{text[:80]}" is not a schedule: {error}') from None
        return line

    def after(self, moment: float) -> float:
        return self._nearest(math.floor(moment), reverse=False)

    def at_or_before(self, moment: float) -> float:
        return self._nearest(math.floor(moment) + 1, reverse=True)

    def _nearest(self, moment: float, *, reverse: bool) -> float:
        for tick in CronSim(self.spec, datetime.fromtimestamp(moment, self.zone), reverse=reverse):
            # In the hour that comes twice, a later time of day may be an earlier moment.
            if tick.timestamp() < moment if reverse else tick.timestamp() > moment:
                return tick.timestamp()
        raise ValueError("it never comes")
