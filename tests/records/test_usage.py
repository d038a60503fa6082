"""Usage: every step is counted once, for the right person, and at a price that is never made up."""

import json
import time

import pytest

from tests.support.bot import ROOT
from tests.support.model import Answer, Fault, Hold
from worker.core.errors import SetupError
from worker.core.run import Action
from worker.operations import forgetting, overview, usage
from worker.runtime.features import KINDS

pytestmark = pytest.mark.slow

CLAUDE = {"model": "anthropic:claude-sonnet-4-6"}
"""It costs $3 for a million tokens in, $0.30 if they are cached, and $15 for a million out."""


def step(*tools, **more):
    calls = [(name, {}) if isinstance(name, str) else name for name in tools]
    return Answer("" if tools else "Fine.", calls, **{"input_tokens": 1000, "output_tokens": 10, **more})


async def rows(bus, by, days=30):
    return {row["key"]: row for row in await usage.rows(bus, by, days)}


def counts(row):
    return row["turns"], row["input_tokens"], row["output_tokens"]


@pytest.fixture(autouse=True)
async def no_usage_yet(opened):
    bot = opened.bot
    if keys := [bot.key(name) for name in await bot.keys() if name.startswith(("usage:", "series:"))]:
        await bot.redis.delete(*keys)


async def test_a_turn_shows_by_day_user_channel_handler_and_model(bureau):
    bureau.model.script(step("lookup"), step(cached_tokens=800))
    await bureau.handle("ask", CLAUDE, user="U0ALICE", channel="C0OPS")
    cost = (1200 * 3 + 800 * 0.3 + 20 * 15) / 1e6
    [row] = (await bureau.bot.moonbus("usage", "--by", "user", "--days", 1, "--json")).json()
    assert (row["key"], *counts(row), row["cost"]) == ("U0ALICE", 1, 2000, 20, pytest.approx(cost))
    today = time.strftime("%Y-%m-%d", time.gmtime())
    keys = {"day": today, "channel": "C0OPS", "handler": "main.lua:ask", "model": "claude-sonnet-4-6"}
    for by, key in keys.items():
        assert await usage.rows(bureau.bus, by) == [row | {"key": key}]
    [minute] = await overview.series(bureau.bus, 5, 5)
    assert (minute["answers"], minute["tokens"], minute["failures"]) == (1, 2020, 0)
    assert minute["delay_seconds"] > 0


async def test_an_unknown_price_stays_unknown_until_the_config_gives_one(bureau):
    bureau.model.default = step(cached_tokens=500)
    await bureau.handle("ask", user="U0ALICE")
    await bureau.handle("ask", CLAUDE, user="U0ALICE")
    await bureau.handle("ask", user="U0BOB")
    alice, bob = (await rows(bureau.bus, "user")).values()
    assert (alice["cost"], alice["known_cost"], alice["unpriced_tokens"]) == (None, 0.0018, 1010)
    assert (bob["cost"], bob["known_cost"]) == (None, 0)
    shown = await bureau.bot.moonbus("usage", "--by", "user")
    assert [line.rpartition("  ")[2] for line in shown.lines[1:]] == [
        "at least $0.0018",
        "unknown",
        "at least $0.0018",
    ]
    assert "2,020 tokens have no known price" in shown.stderr

    bureau.bot.write("prices.toml", '[prices."Stand-*"]\ninput = 2\noutput = 100\ncache_read = 1')
    priced = await bureau.bot.moonbus("usage", "--by", "user", "--json", MOONBUS_CONFIG="prices.toml")
    assert [row["cost"] for row in priced.json()] == pytest.approx([0.0043, 0.0025])


async def test_subagents_and_children_count_for_the_person_and_handler_that_began_it(bureau):
    def answer(seen):
        is_first = "Begin." in json.dumps(seen.messages) and not seen.results
        return step("delegate", ("spawn_agent", {"prompt": "Go."})) if is_first else step()

    bureau.model.default = answer
    await bureau.handle("ask", text="Begin.", user="U0ALICE")
    assert len(bureau.model.requests) == 4
    for by, key in (("user", "U0ALICE"), ("handler", "main.lua:ask"), ("channel", "(no channel)")):
        assert {key: counts(row) for key, row in (await rows(bureau.bus, by)).items()} == {key: (3, 4000, 40)}
    assert (await overview.series(bureau.bus, 5, 5))[0]["answers"] == 1


async def test_a_summary_of_the_history_is_paid_for_but_is_no_turn(bureau):
    bureau.model.default = step()
    for _ in range(3):
        await bureau.handle("ask", {"profile": "cramped"}, thread="long", text="word " * 500)
    assert (steps := len(bureau.model.requests)) > 3
    assert counts((await rows(bureau.bus, "user"))["(nobody)"]) == (3, 1000 * steps, 10 * steps)


async def test_a_turn_that_falls_back_and_then_fails_counts_for_both_models(bureau):
    bureau.model.script(step("lookup"), Fault(401), step("lookup"), Fault(401))
    await bureau.handle("ask", {"profile": "spare"})
    by_model = {key: counts(row) for key, row in (await rows(bureau.bus, "model")).items()}
    assert by_model == {"stand-in": (1, 1000, 10), "claude-sonnet-4-6": (1, 1000, 10)}
    assert counts(usage.total(await usage.rows(bureau.bus, "day"))) == (1, 2000, 20)
    [minute] = await overview.series(bureau.bus, 5, 5)
    assert (minute["answers"], minute["failures"]) == (0, 1)


async def test_a_forgotten_persons_usage_loses_its_name_and_stays_in_the_total(bureau):
    bureau.model.default = step()
    for user in ("U0GONE", "U0GONE2"):
        await bureau.handle("ask", user=user)
    report = await forgetting.forget_user(bureau.bus, "U0GONE", "command")
    assert report["removed"]["days of usage"] == 1
    by_user = {key: counts(row) for key, row in (await rows(bureau.bus, "user")).items()}
    assert by_user == {"(forgotten)": (1, 1000, 10), "U0GONE2": (1, 1000, 10)}


async def test_a_day_has_room_for_2000_people_and_expires_after_400(bot, bus):
    bus.scripts.add_actions(file for kind in KINDS for file in kind.redis_actions)
    terms = {"counts": [1, 5, 1, 0, 0, 0, 6], "series": {"tokens": 6}, "days": 400}
    steps = [Action("usage.add", terms | {"keys": {"user": f"U{n}", "model": "m"}}) for n in range(2100)]
    await bus.act(Action("together", {"actions": [each.for_script() for each in steps]}))
    by_user = await rows(bus, "user")
    assert (len(by_user), by_user["(others)"]["turns"]) == (2001, 100)
    [key] = await bot.redis.keys(bot.key("usage:*:user"))
    assert 399 * 86400 <= await bot.redis.ttl(key) <= 400 * 86400


async def test_the_golden_day_is_read_and_only_within_the_days_asked_for(bot, bus):
    key = bot.key(f"usage:{int(time.time() // 86400) - 399}:user")
    await bot.redis.hset(key, mapping=json.loads((ROOT / "tests/golden/usage-v1.json").read_text()))
    await bot.redis.expire(key, 600)
    assert await rows(bus, "user", 399) == {}
    [row] = await usage.rows(bus, "user", 400)
    assert (*counts(row), row["cached_tokens"], row["known_cost"], row["cost"]) == (
        3,
        900,
        30,
        400,
        0.25,
        None,
    )


@pytest.mark.parametrize(("by", "days", "said"), [("usr", 30, 'mean "user"'), ("user", 401, "400 days")])
async def test_a_wrong_question_is_refused(bus, by, days, said):
    with pytest.raises(SetupError, match=said):
        await usage.rows(bus, by, days)


async def test_a_turn_that_was_taken_over_counts_each_step_once(furnished, bus, model):
    furnished.env["MOONBUS_LEASE_SECONDS"] = 2
    model.script(step("lookup"), slow := Hold(), step())
    worker = await furnished.start("worker")
    await furnished.send("ask", user="U0ALICE")
    await slow.reached()
    await worker.kill()
    await furnished.burst()
    assert counts((await rows(bus, "user"))["U0ALICE"]) == (1, 2000, 20)
