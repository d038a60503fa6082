"""Other bots' alerts, in the shapes that their senders document, become incidents."""

import pytest

from tests.support import slack_events

pytestmark = pytest.mark.slow

CHANNEL = "C0ALERTS"


def section(text):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text}}


def message_by(name, text="", **fields):
    return slack_events.bot_message(text, channel=CHANNEL, bot_profile={"name": name}, **fields)


def sentry():
    headline = ":red_circle: <https://sentry.example.com/issues/7/?referrer=slack|*TypeError*>"
    return message_by("Sentry", blocks=[section(headline), section("```cart is undefined <!channel>```")])


def datadog(state, event):
    link = f"https://datadog.example.com/monitors/12?event={event}"
    attachment = {"title": f"{state}: High CPU on host:db1", "title_link": link, "text": "Above 90%"}
    return message_by("Datadog", attachments=[attachment])


def cloudwatch(emoji):
    headline = f"*<https://aws.example.com/alarm|:{emoji}: CloudWatch Alarm | queue-depth | eu-west-1>*"
    return message_by(
        "AWS Chatbot", attachments=[{"blocks": [section(headline), section("Threshold Crossed")]}]
    )


def resolved_in_sentry(first):
    blocks = [*first["event"]["blocks"], section("*Issue resolved by Ada*")]
    return slack_events.change(first, blocks=blocks)


@pytest.mark.parametrize(
    ("alert", "title", "ending"),
    [
        (sentry, "TypeError", resolved_in_sentry),
        (
            lambda: datadog("Triggered", 1),
            "Triggered: High CPU on host:db1",
            lambda _: datadog("Recovered", 2),
        ),
        (
            lambda: cloudwatch("rotating_light"),
            "CloudWatch Alarm | queue-depth | eu-west-1",
            lambda _: cloudwatch("white_check_mark"),
        ),
    ],
    ids=["sentry", "datadog", "cloudwatch"],
)
async def test_a_message_gets_a_card_in_its_thread_which_its_senders_resolve_ends(team, alert, title, ending):
    first = await team.send(team.slack.add(alert()))
    card, facts, _reading = team.slack.replies_to(first)
    assert card.text.splitlines()[0].endswith(f" {title}") and "First look" in facts.text
    await team.send(team.click(card, "Acknowledge"))
    assert "acknowledged by Alice" in card.text

    await team.send(ending(first))
    assert "Resolved" in card.text and not team.slack.refused
    assert {post.thread_ts for post in team.slack.posts} == {first["event"]["ts"]}


async def test_a_monitor_that_changes_its_state_stays_one_incident_and_a_deleted_card_comes_back(team):
    first = await team.send(team.slack.add(datadog("Warn", 1)))
    await team.send(team.slack.add(datadog("Triggered", 2)))
    team.slack.remove(team.slack.posts[0])
    await team.send(team.slack.add(datadog("Recovered", 3)))
    assert team.slack.replies_to(first) == team.slack.posts[1:]
    assert sum("Resolved:" in post.text for post in team.slack.posts) == 1
