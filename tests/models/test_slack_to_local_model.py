"""The main job with only Slack stood in for: real gateway, Redis, worker, handlers and model."""

import pytest

from tests.support.slack_events import SIGNING_SECRET, SlackSender, mention

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

TOOL = """
agent.tool({
  name = "get_incident",
  description = "Look up an incident by its id.",
  parameters = { id = { type = "string" } },
  required = { "id" },
  run = function(args)
    return { status = args.id == "INC-7" and "mitigated" or "unknown" }
  end,
})
"""


async def test_a_signed_mention_is_answered_in_its_thread_from_a_tool_call(bot, slack):
    bot.ship("thread_reply.lua")
    bot.write("handlers/tool.lua", TOOL)
    bot.env |= {"MOONBUS_MODEL": "local:", "SLACK_SIGNING_SECRET": SIGNING_SECRET}
    gateway = await bot.start("gateway")
    await bot.start("worker", wait=False)  # it may first have to download the model
    asked = mention("Use get_incident for INC-7.")
    slack.add(asked)
    assert (await SlackSender(gateway.url).send(asked)).status == 200
    # Only the tool knows this word, and gives it only for the right id.
    await slack.until(lambda: any("mitigated" in post.text for post in slack.posts), timeout=800)
    assert [post.thread_ts for post in slack.posts] == [asked["event"]["ts"]]
    assert not slack.refused
