"""The shipped bot while its model is down."""

import asyncio

import pytest

from tests.support import slack_events
from tests.support.model import Fault


@pytest.mark.slow
async def test_after_20_seconds_of_503_every_mention_is_answered_and_the_first_look_comes(default_team):
    team, slack = default_team, default_team.slack
    team.model.default = Fault(503, "Service unavailable.")
    outage = asyncio.create_task(asyncio.sleep(20))
    incident = await team.fire()
    mentions = [slack.add(slack_events.mention(f"question {number}")) for number in range(10)]
    for mention in mentions:
        await slack_events.SlackSender(team.process.url).send(mention)

    def all_say(words):
        return all(any(words in post.text for post in slack.replies_to(each)) for each in mentions)

    await slack.until(lambda: all_say("I am waiting"), 30)
    await outage
    assert len(slack.calls["chat.update"]) == 10
    team.model.default = team.scribe
    await slack.until(lambda: all_say("Nothing stands out."))
    assert (await team.shows("The model's reading")).thread_ts == incident.ts
    assert not any("Sorry" in post.text for post in slack.posts)
