"""`bus.schedule`, `bus.unschedule` and `bus.schedules`."""

from worker.bus.client import Bus
from worker.bus.schedules import Schedules, StoredSchedule
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure, Misuse
from worker.core.event import SCRIPT
from worker.core.run import Action
from worker.core.wall_clock import CronLine, seconds_of, zone_named
from worker.effects.bus_arguments import event_in, name_in, refuse_loop
from worker.effects.call import Call

MAX_RECORD_BYTES = 64 * 1024
MAX_LISTED = 10_000
MAX_LISTED_BYTES = 8 * 1024 * 1024
_FURTHEST_SECONDS = 10 * 366 * 86400
_EARLIEST = 1_000_000_000
"""In 2001. A smaller number is far more likely a duration than a time."""


async def schedule(bus: Bus, call: Call, arguments: dict[str, Json]) -> Json:
    id = name_in(arguments, "id")
    # By a clock that lags, a scheduled event's handler could make its own tick come again.
    now = max(bus.now(), call.scope.now)
    try:
        due = _first_time(arguments, now, call.scope.now)
    except ValueError as error:
        raise Misuse(str(error)) from None
    is_cron = "cron" in arguments
    event = event_in(arguments, call, now, due - now)
    when = {name: arguments.get(name) for name in ("at", "cron", "tz")}
    hops = 0 if is_cron else event.hops
    record = StoredSchedule(
        id, event.type, event.data, event.thread, event.fields, **when, due=due, hops=hops
    )
    if fault := event.fault():
        raise Misuse(fault)
    if (size := len(record.encode().encode())) > MAX_RECORD_BYTES:
        raise Misuse(f"the schedule has {size:,} bytes; the limit is {MAX_RECORD_BYTES:,}")
    if not (is_cron or call.scope.is_recorded):  # on a replay, the time may have come
        refuse_loop(event)
    terms = {"id": id, "record": record.encode(), "due": data.dumps(due), "most": bus.settings.max_backlog}
    return await call.scope.commit(Action("bus.schedule", terms | {"queue": _owner(bus, call).queue}), id)


async def unschedule(bus: Bus, call: Call, arguments: dict[str, Json]) -> Json:
    id = name_in(arguments, "id")
    return await call.scope.commit(Action("bus.unschedule", {"id": id, "queue": _owner(bus, call).queue}), id)


async def listing(bus: Bus, call: Call, arguments: dict[str, Json]) -> Json:
    prefix, stored = arguments.get("prefix", ""), Schedules(_owner(bus, call))

    async def read() -> Json:
        if await stored.count(prefix) > MAX_LISTED:
            raise Failure(f"more than {MAX_LISTED:,} schedules match; use a longer prefix", "too_large")
        found, size = [], 0
        async for each in stored.starting_with(prefix):
            found.append({name: value for name, value in each.as_table().items() if value is not None})
            if (size := size + len(data.dumps(found[-1]))) > MAX_LISTED_BYTES:
                raise Failure("the schedules that match have over 8 MB; use a longer prefix", "too_large")
        return found

    return await call.scope.once("bus.schedules", prefix, read)


def _owner(bus: Bus, call: Call) -> Bus:
    """A script's own queue ends with it, and its schedules are for the bot."""
    return bus.with_queue(None) if call.scope.event.type == SCRIPT else bus


def _first_time(arguments: dict[str, Json], now: float, journal_time: float) -> float:
    """Raises ValueError. That goes by the journal's time, so that a replay is refused if the run was."""
    if ("at" in arguments) == ("cron" in arguments):
        raise ValueError('give either "at" or "cron"')
    if "cron" in arguments:
        return int(CronLine.parse(arguments["cron"], arguments.get("tz"), journal_time).after(now))
    at, zone = arguments["at"], zone_named(arguments.get("tz"))
    due = seconds_of(at, zone) if isinstance(at, str) else at
    if not isinstance(at, str) and at < _EARLIEST:
        raise ValueError(f"at is {at:g}, which is no Unix time; for a delay, add it to os.time()")
    if due > journal_time + _FURTHEST_SECONDS:
        raise ValueError(f"at is {at}, more than ten years from now; a number is in Unix seconds")
    due = max(due, now)
    return int(due) if due == int(due) else float(due)
