"""What waits and what is dead, a page at a time, also if an earlier version stored it."""

import json
import signal

import pytest

from tests.compatibility import snapshot
from tests.support.bot import ROOT, eventually
from tests.support.redis_acl import LOGIN, add_user, denials
from tests.support.slack_events import command
from worker.core.config.settings import Settings
from worker.operations import (
    audit,
    conversations,
    dead_groups,
    forgetting,
    overview,
    releases,
    run_search,
    runs,
    usage,
    waiting,
)
from worker.operations.connect import open_bus
from worker.operations.errors import Missing
from worker.operations.failing_line import failing_line
from worker.operations.status import status_of

pytestmark = pytest.mark.slow


async def every_row(ask, *arguments, **query):
    rows, after = [], None
    while True:
        page = await ask(*arguments, after=after, **query)
        rows += page["rows"]
        if not (after := page["next"]):
            return rows


async def nonzero_counts(bus):
    return {kind: count for kind, count in (await waiting.counts(bus)).items() if count}


async def last_action(bus):
    [entry] = (await audit.page(bus, limit=1))["rows"]
    return entry["action"], entry["via"]


async def test_parked_runs_are_listed_by_what_they_wait_for_until_they_end(bureau):
    bus = bureau.bus
    await bureau.say(command("/bot restart"))
    for event_type in ("hold", "hold", "hold", "listen"):
        await bureau.handle(event_type, {"key": "green"})
    assert await nonzero_counts(bus) == {"approvals": 1, "locks": 2, "signals": 1, "sleeps": 1}
    [approval], [holder], locked = [
        await every_row(waiting.page, bus, kind, limit=1) for kind in ("approvals", "sleeps", "locks")
    ]
    assert {"name": "slack.confirm", "subject": "Restart api?"} in approval["waits"]
    assert approval["started"] < approval["since"] < approval["wakes"]
    assert [(run["holder"], run["waiters"]) for run in locked] == [(holder["id"], 2)] * 2

    parked = await every_row(releases.runs_on, bus, approval["release"], limit=2)
    assert len(parked) == (await status_of(bus))["parked"] == 5
    for run in [*locked, *(run for run in parked if run["id"] not in {each["id"] for each in locked})]:
        await runs.cancel(bus, run["id"], via="console")
    await bureau.idle()
    assert (await nonzero_counts(bus), await last_action(bus)) == ({}, ("run.cancel", "console"))


async def test_letters_are_grouped_by_error_with_their_line_and_a_group_is_retried_once(bureau):
    bus, bot = bureau.bus, bureau.bot
    for order in range(7):
        fate = "lost" if order == 6 else "refused"
        await bot.send("charge", {"order": 10**order, "shop": "x" * order, "fate": fate}, thread="shop")
    await bureau.idle()
    refused, lost = await every_row(dead_groups.page, bus, limit=1)
    assert (refused["count"], lost["count"], refused["private"]) == (6, 1, False)
    assert len({row["id"] for row in await every_row(dead_groups.letters, bus, refused["id"], limit=4)}) == 6
    verdict = await overview.verdict(bus, await status_of(bus))
    assert (verdict["level"], [reason["about"] for reason in verdict["reasons"]]) == ("warning", ["dead"])

    before = (await status_of(bus))["release"]
    bot.write("handlers/main.lua", "-- a new first line\n" + (bot.folder / "handlers/main.lua").read_text())
    bureau.worker.signal(signal.SIGHUP)

    async def has_switched():
        return (await status_of(bus))["release"] != before

    await eventually(has_switched)
    [change] = (await releases.changes(bus, (await status_of(bus))["release"]))["files"]
    assert (change["name"], change["change"], "+-- a new first line" in change["diff"]) == (
        "main.lua",
        "changed",
        True,
    )
    source = (await dead_groups.get(bus, refused["id"]))["source"]
    assert (source["release"], "error(" in dict(source["lines"])[source["line"]]) == (before, True)

    await releases.rollback(bus, before, via="console")
    assert await last_action(bus) == ("release.rollback", "console")
    assert await dead_groups.retry(bus, refused["id"], until=refused["last"], via="console") == {
        "done": 6,
        "left": 0,
    }
    await bureau.idle()
    assert (await dead_groups.get(bus, refused["id"]))["count"] == 6, "they have failed again"
    assert (await dead_groups.retry(bus, refused["id"], until=refused["last"], via="console"))["done"] == 0

    await dead_groups.drop(bus, lost["id"], until=lost["last"], via="console")
    with pytest.raises(Missing):
        await dead_groups.get(bus, lost["id"])
    await bot.moonbus("dead", "drop", "--all")
    assert await last_action(bus) == ("dead.drop", "command")
    assert await every_row(audit.page, bus, limit=2) == (await audit.page(bus))["rows"]
    await bureau.idle()
    assert await overview.verdict(bus, await status_of(bus)) == {"level": "ok", "reasons": []}
    assert [key for key in await bot.keys() if key.startswith(("dead", "timers"))] == []


async def test_a_search_meets_each_run_once_whether_or_not_it_has_a_record(furnished, bus):
    for number in range(30):
        await furnished.send("nap", {"seconds": 3600}, text=f'say "hi" a/b {number}', user=f"U{number % 2}")
        await furnished.send("charge", {"order": number, "shop": "s", "fate": "lost"})
    await furnished.burst(MOONBUS_RUN_RECORDS=10)

    async def count(**query):
        ids = [run["id"] for run in await every_row(run_search.search, bus, limit=7, **query)]
        assert len(ids) == len(set(ids))
        return len(ids)

    assert [await count(), await count(state="parked"), await count(state="dead")] == [60, 30, 30]
    assert [await count(text='"HI" a/b'), await count(text="was lost"), await count(text="absent")] == [
        30,
        30,
        0,
    ]
    assert [await count(user="U1"), await count(handler="main.lua:charge"), await count(type="na")] == [
        15,
        30,
        0,
    ]
    last = (await every_row(run_search.search, bus, state="parked"))[0]["id"]
    assert [await count(text=last), await count(text=last[:8])] == [1, 1]
    assert (await overview.verdict(bus, await status_of(bus)))["level"] == "trouble", "no worker runs"


async def test_the_least_rights_and_a_full_redis_are_enough_for_every_query(furnished, own_redis, model):
    bot, model.default = furnished, "Fine."
    await add_user(own_redis, bot.namespace)
    url = own_redis.url.replace("://", f"://{LOGIN}")
    for event_type in ("ask", "hold", "hold", "charge"):
        await bot.send(event_type, thread=event_type)
    await bot.burst(REDIS_URL=url)
    await bot.redis.config_set("maxmemory", 1)
    async with open_bus(Settings(REDIS_URL=url, MOONBUS_NAMESPACE=bot.namespace)) as bus:
        status = await status_of(bus)
        assert "redis" in [reason["about"] for reason in (await overview.verdict(bus, status))["reasons"]]
        assert (
            (await overview.series(bus, 10, 10))[0]["answers"]
            == (await usage.rows(bus, "day"))[0]["turns"]
            == 1
        )
        assert len(await every_row(run_search.search, bus, text="main.lua")) == 4
        assert (
            len(await every_row(waiting.page, bus, "locks"))
            == len(await every_row(conversations.page, bus))
            == 1
        )
        [group] = await every_row(dead_groups.page, bus)
        await dead_groups.drop(bus, group["id"], until=group["last"], via="console")
        assert await last_action(bus) == ("dead.drop", "console")
    await bot.redis.config_set("maxmemory", 0)
    assert await denials(own_redis) == []


async def test_records_that_an_earlier_version_swapped_one_for_one_are_found_and_forgotten(bot, bus):
    golden = json.loads((ROOT / "tests/golden/run-record-v1.json").read_text())
    for number, id in enumerate(("a" * 20, "b" * 20)):
        await bot.redis.delete(bot.key("runs"), bot.key("run:" + "a" * 20))
        await bot.redis.hset(bot.key(f"run:{id}"), mapping=golden)
        await bot.redis.zadd(bot.key("runs"), {id: number})
        assert [run["id"] for run in await runs.named(bus, "slack:C0OPS:1700000000.000100")] == [id]
    assert (await forgetting.forget_user(bus, "U0ALICE", "command"))["removed"]["run records"] == 1


async def test_what_version_0_1_0_stored_is_indexed_when_it_is_first_read(bot, bus):
    state = json.loads((ROOT / "tests/golden/release-1/state.json").read_text(encoding="utf-8"))
    await snapshot.load(bot, state["keys"], state["made_at"])

    async def whole(ask, *arguments):
        while (page := await ask(bus, *arguments))["indexing"]:
            pass
        return page["rows"]

    await whole(waiting.page, "approvals")
    assert await nonzero_counts(bus) == {"approvals": 8, "children": 1, "sleeps": 1}
    assert [group["count"] for group in await whole(dead_groups.page)] == [1]
    assert len(await whole(conversations.page)) == sum(name.startswith("history:") for name in state["keys"])
    await whole(run_search.search)
    ids = {run["id"] for run in await every_row(run_search.search, bus)}
    assert ids >= set(state["keys"]["runs"]["value"])
    for id in ids:
        run = await runs.whole(bus, id)
        assert run["began"] <= run["ended"]
        assert run["private"] or not run["type"].startswith("slack.")
    await bot.redis.unlink(*map(bot.key, await bot.keys()))


@pytest.mark.parametrize(
    ("error", "place"),
    [
        ("handlers/lib/a.lua:2: no", ("lib/a.lua", 2)),
        ("/srv/bot/handlers/a.lua:1: no", ("a.lua", 1)),
        ("no\nstack traceback:\n\tdata.lua:1: in f\n\ta.lua:2: in g", ("a.lua", 2)),
        ("a.lua:3: past its end", None),
    ],
)
def test_the_failing_line_is_the_first_that_is_in_the_release(error, place):
    found = failing_line(error, {"a.lua": "one\r\ntwo\r\n", "lib/a.lua": "one\ntwo"})
    assert (found and (found["file"], found["line"])) == place
