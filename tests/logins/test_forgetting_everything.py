"""`moonbus forget --user` across every feature. It is in this package for the service to log in to."""

import json

import pytest

from tests.compatibility import snapshot
from tests.logins.conftest import obedient, open_desk
from tests.support.bot import ROOT
from tests.support.model import call
from tests.support.slack_events import click, mention, reply

pytestmark = pytest.mark.slow

CONFIG = '[mcp.tracker]\nurl = "{url}"\noauth = "user"'
SHIPPED = ("memory.lua", "reminders.lua")


def model(seen):
    """Each person's words start with a mark of their own."""
    order, _, words = seen.prompt.rpartition("\n")[2].partition(" ")
    if order == "use":
        return obedient(seen)
    calls = {"remember": call("remember", fact=words), "remind": call("remind", what=words, in_seconds=3600)}
    return calls[order] if order in calls and not seen.results else "Fine."


async def leave_traces(desk, user, mark, root):
    """A turn with a file, a fact, a reminder and a vote, and a remark that the next turn takes in."""
    under, file = (
        {"thread_ts": root["event"]["ts"], "user": user},
        desk.slack.host(f"{mark}.log", mark.encode()),
    )
    for payload in (
        mention(f"read {mark}-question", files=[file], **under),
        mention(f"remember {mark}-fact", **under),
        mention(f"remind {mark}-reminder", **under),
        reply(root, f"<@U0CAROL> {mark}-remark", user=user),
    ):
        await desk.send(payload)
        await desk.bot.idle()
    post, block = next(
        (post, block)
        for post in desk.slack.replies_to(root)
        for block in post.raw.get("blocks", ())
        if block["type"] == "context_actions"
    )
    thumbs = block["elements"][0]
    await desk.send(click(thumbs["action_id"], thumbs["negative_button"]["value"], post.raw, user=user))
    await desk.bot.idle()


async def test_one_person_is_gone_from_every_feature_and_the_other_is_whole(tmp_path, redis_server):
    (tmp_path / "handlers").mkdir()
    for name in SHIPPED:
        (tmp_path / "handlers" / name).write_bytes((ROOT / "handlers" / name).read_bytes())
    async with open_desk(tmp_path, redis_server, CONFIG) as desk:
        bot, desk.model.default = desk.bot, model

        async def keys_holding(text):
            return {
                key
                for key, content in (await snapshot.dump(bot)).items()
                if text in key + json.dumps(content)
            }

        async def listed(*command):
            return (await bot.moonbus(*command, "--json")).json()

        leaver, stayer = await desk.logged_in("leaver"), await desk.logged_in("stayer")
        root = await desk.ask(stayer, "hello")
        await bot.idle()
        await leave_traces(desk, leaver, "zebra", root)
        await leave_traces(desk, stayer, "otter", root)
        await desk.worker.stop()
        contents = len(await keys_holding("files:content:"))

        report = await listed("forget", "--user", leaver)
        assert [each["kind"] for each in report["left"]] == ["audit trail"]  # it has the login
        removed = report["removed"]
        assert all(removed.pop(kind) for kind in ("run records", "cached messages", "quoted messages"))
        ones = ("files", "list items", "schedules", "logins", "feedback", "days of usage")
        assert {kind: count for kind, count in removed.items() if count} == {"turns": 4} | dict.fromkeys(
            ones, 1
        )
        assert await keys_holding("zebra") == set()
        assert len(await keys_holding("files:content:")) == contents - 1
        assert [each["user"] for each in await listed("feedback")] == [stayer]
        assert [each["user"] for each in await listed("schedules", "list")] == [stayer]

        await bot.start("worker")
        await desk.send(mention("again", thread_ts=root["event"]["ts"], user=stayer))
        await bot.idle()
        sent = json.dumps(desk.model.requests[-1].messages)
        assert "zebra" not in sent and all(f"otter-{each}" in sent for each in ("question", "fact", "remark"))
        assert await desk.answer(stayer, "use whoami") == "RESULT stayer"
