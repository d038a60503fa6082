"""Records that an earlier release left in Redis are still read."""

import json
from pathlib import Path

from tests.support.slack import Fault
from tests.support.slack_events import CHANNEL, USER, click, message

GOLDEN = json.loads((Path(__file__).parents[1] / "golden" / "slack_v1.json").read_text())


async def test_a_threads_role_and_transcript(office, slack, model):
    bot, root = office.bot, "1700000000.000100"
    transcript = bot.key(f"slack:transcript:slack:{CHANNEL}:{root}")
    await bot.redis.hset(transcript, mapping=GOLDEN["transcript"])
    await bot.redis.expire(transcript, 600)
    await bot.redis.set(bot.key(f"slack:role:slack:{CHANNEL}:{root}"), GOLDEN["role"], ex=600)
    slack.fail("conversations.replies", Fault("missing_scope"))
    model.script("Noted.")
    await office.send(message("and now?", thread_ts=root))
    assert "Bob: db1 is down" in (await model.received(1))[0].prompt


async def test_the_terms_of_an_approval(office, slack):
    journal = office.bot.key("journal:golden")
    await office.bot.redis.hset(
        journal, "1/~wait", json.dumps({"v": 1, "t": 0, "r": GOLDEN["approval_terms"]})
    )
    for user in (USER, "U0CAROL"):
        await office.send(
            click("moonbus.approve", "golden/1", {"ts": "1.2"}, user=user, response_url=slack.response_url())
        )
    await office.idle()
    assert json.loads(await office.bot.redis.hget(journal, "1"))["r"] == {"approved": True, "user": "U0CAROL"}
    await office.bot.redis.delete(journal)
