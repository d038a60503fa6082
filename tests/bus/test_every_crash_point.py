"""Stops a run just before and just after each of its writes and outside calls, and checks how it ends.

Each point has a thread of its own. A proxy cuts the thread's writes off when it reaches its point, or a
stand-in keeps its call; then one SIGKILL ends them all, and another worker picks them up.
"""

import asyncio
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.support import model as models
from tests.support import slack as slacks
from tests.support.bot import eventually
from tests.support.redis_proxy import RedisProxy
from tests.support.slack_events import message

pytestmark = pytest.mark.slow

PYTHON_TOOL = """
    import urllib.request
    import worker

    @worker.tool()
    def in_python(name: str) -> str:
        "Changes something behind the journal's back."
        return urllib.request.urlopen(f"http://{address}/{{name}}/python").read().decode()
"""
UNDISTURBED = "C0"


class Points:
    """Counts what each thread does. Thread `C<n>` stops at step n // 2, before it if n is even."""

    def __init__(self, bot):
        self._bot = bot
        self._threads = {}
        self._polled = set()
        self.steps = Counter()
        self.stopped = {}
        self.unrecorded_model_steps = Counter()
        self.armed = True

    def reaches(self, text, what):
        """None, or whether the step that the thread stops at takes effect."""
        name = re.search(r"C\d+", text)
        if not (self.armed and name):
            return None
        self.steps[name[0]] += 1
        step, after = divmod(int(name[0][1:]), 2)
        if self.steps[name[0]] != step or name[0] in self.stopped:
            return None
        self.stopped[name[0]] = what
        return bool(after)

    async def admit(self, write):
        if write["kind"] == "renew":
            return True, False
        if write["entry"] not in self._threads:
            ((_, fields),) = await self._bot.redis.xrange(
                self._bot.key("events"), write["entry"], write["entry"]
            )
            self._threads[write["entry"]] = re.findall(r"^slack:(C\d+)|$", fields["lane"])[0]
        name = self._threads[write["entry"]]
        if write["kind"] == "settle" and name not in self.stopped:  # how often a wait is polled varies
            if (name, write["path"]) in self._polled:
                return True, False
            self._polled.add((name, write["path"]))
        applied = (
            False if name in self.stopped else self.reaches(name, f"{write['kind']} {write.get('digest')}")
        )
        if applied is False and "stop_reason" in write.get("body", "") and "usage" not in write["body"]:
            self.unrecorded_model_steps[name] += 1
        return applied is not False, applied is not None


async def test_a_run_ends_the_same_wherever_it_is_stopped(bot, redis_of_bot, slack, model, service):
    points = Points(bot)
    _set_up(bot, slack, model, service, points)

    async def begin(name):
        root = slack.add(message("hello", channel=name))["event"]["ts"]
        await bot.send(
            "go", thread=f"slack:{name}:{root}", channel=name, ts=root, thread_ts=root, user="U0ALICE"
        )

    async with RedisProxy(redis_of_bot.port, points.admit) as proxy:
        doomed = await bot.start("worker", REDIS_URL=proxy.url, MOONBUS_LEASE_SECONDS=600)
        await begin(UNDISTURBED)
        await eventually(lambda: bot.stored(f"{UNDISTURBED}:outcome"))
        await bot.idle()
        names = [f"C{n}" for n in range(2, 2 * points.steps[UNDISTURBED] + 2)]
        for name in names:
            await begin(name)
        await eventually(lambda: _all_stopped_or_finished(bot, points, names))
        await doomed.kill()

    points.armed = False
    await bot.start("worker", MOONBUS_LEASE_SECONDS=3)
    for name in names:
        await eventually(lambda name=name: bot.stored(f"{name}:outcome"))
    await bot.idle()

    kinds = {what.split()[0] for what in points.stopped.values()}
    assert kinds >= {
        "record",
        "apply",
        "close",
        "park",
        "settle",
        "finish",
        "model",
        "http",
        "chat.postMessage",
    }
    assert len(points.stopped) > 100
    assert (await bot.dead(), await bot.parked()) == ([], 0)
    for name in names:
        print(name, points.stopped.get(name))
        await _check(name, bot, slack, model, service, points)


async def _all_stopped_or_finished(bot, points, names):
    """Interim updates of a stream come and go, so the last few points may not exist in a given run."""
    heads = " ".join(await bot.redis.hkeys(bot.key("heads")))
    going = [name for name in names if name not in points.stopped]
    return all([f":{name}:" not in heads and await bot.stored(f"{name}:outcome") for name in going])


def _set_up(bot, slack, model, service, points):
    service.handlers(bot, Path(__file__).with_name("every_effect.lua").read_text())
    with (bot.folder / "moonbus.toml").open("a") as config:
        config.write('[tools]\npython = ["tools"]\n[handlers]\nmood = "calm"\n')
    bot.write("tools.py", PYTHON_TOOL.format(address=service.address))
    bot.write("handlers/knowledge/disk.md", "# Disk\nFree the disk.")
    slack.updates_per_minute = 10_000

    def at_slack(call):
        after = points.reaches(str(call.arguments.get("channel")), call.method)
        return None if after is None else slacks.Hold(took_effect=after)

    def at_model(seen):
        if points.reaches(seen.prompt, "model") is not None:
            points.unrecorded_model_steps[seen.prompt] += 1
            return models.Hold()
        return (
            "answered"
            if seen.results
            else models.Answer(calls=[("in_lua", {}), ("in_python", {"name": seen.prompt})])
        )

    slack.interfere, model.default = at_slack, at_model
    service.gate_for = lambda name: None if points.reaches(name, "http") is None else asyncio.Event()


async def _check(name, bot, slack, model, service, points):
    (outcome,) = await bot.stored(f"{name}:outcome")
    post = outcome.pop("post")
    waiting = {"heard": ["early", "U0ALICE"], "rounds": 2, "schedules": 1, "unscheduled": True}
    assert outcome == {"get": 200, "same_roll": True, "answer": "answered", "history": 5, **waiting}
    assert (await bot.stored(f"{name}:inside"), await bot.stored(f"{name}:due")) == (["holder", "rival"], 1)
    counts = [await bot.stored(f"{name}:{key}") for key in ("first handler", "tool", "emitted")]
    assert counts == [1, 1, [1]]

    updated, answer, card = [each for each in slack.posts if each.channel == name]
    assert (updated.text, len(updated.reactions), answer.text) == ("updated", 1, "answered")
    assert "Sure?" in card.text
    assert not card.buttons

    requests = [seen for seen in model.requests if seen.prompt == name]
    assert len(requests) == 2 + points.unrecorded_model_steps[name]
    sent = {what: service.visits.count(f"{name}/{what}") for what in ("post", "tool", "python")}
    assert max(sent.values()) == 1
    assert post == "outcome_unknown" or (post, sent["post"]) == ("ok", 1)
    assert sent["python"] == 1 or "may or may not" in requests[-1].results[1]
