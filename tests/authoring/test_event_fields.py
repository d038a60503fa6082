"""The reference lists exactly the fields that events really have."""

from tests.support import slack_events as payloads
from tests.support import webhooks
from tests.support.bot import eventually
from tests.support.slack_office import Office
from worker.checking import api

RECORDER = """
local function note(prefix, fields)
  for name in pairs(fields or {}) do store.push("seen", prefix .. name) end
end
bus.on("*", function(event)
  note("Event.", event)
  note("Alert.", event.alert)
  note("Action.", event.type == "slack.action" and event.action or nil)
  for _, flag in ipairs({ "is_stop", "is_follow_up" }) do
    if event[flag] then store.push("true", flag .. ": " .. event.text) end
  end
end)
bus.on("slack.mention", { match = "^first" }, function(event)
  note("Event.", event)
  slack.reply(event, "Hello.")
  bus.schedule("now", { type = "scheduled", at = os.time() })
end)
"""


async def test_documented_and_real_fields_are_the_same(bot, slack, model):
    bot.write("handlers/record.lua", RECORDER)
    bot.env |= webhooks.CREDENTIALS | {"SLACK_SIGNING_SECRET": payloads.SIGNING_SECRET}
    office = Office(bot, slack, model, await bot.start("dev"))
    root, plain = await office.send(payloads.mention("first")), payloads.message("plain")
    await office.idle()
    (answer,) = slack.posts
    for payload in (
        payloads.reply(root, "and then?"),
        payloads.reply(root, "Stop!"),
        plain | {"is_ext_shared_channel": True},
        payloads.edit(plain, f"<@{payloads.BOT_USER}> plain"),
        payloads.delete(plain),
        payloads.bot_message("beep", username="Sentry"),
        payloads.reaction("eyes", answer.ts),
        payloads.command("/bot anything"),
        payloads.click("ack", "1", answer.raw),
    ):
        assert (await payloads.SlackSender(office.process.url).send(payload)).status == 200
    for route, payload, headers in (
        ("alertmanager?source=prod", webhooks.group(webhooks.member(status="resolved")), None),
        ("pagerduty", webhooks.incident("incident.acknowledged"), None),
        ("github", {"action": "opened", "repository": {"full_name": "a/b"}}, {"X-GitHub-Event": "issues"}),
    ):
        assert (await webhooks.send(office.process.url, route, payload, headers)).status == 200

    async def has_seen_the_schedule():
        return "Event.schedule" in await bot.stored("seen")

    await eventually(has_seen_the_schedule)
    await office.idle()
    documented = {f"{kind}.{name}" for kind in ("Event", "Alert", "Action") for name in api.fields_of(kind)}
    assert set(await bot.stored("seen")) == documented
    assert await bot.stored("true") == ["is_follow_up: and then?", "is_stop: Stop!", "is_follow_up: Stop!"]
