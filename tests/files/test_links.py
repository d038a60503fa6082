"""Linked and forwarded Slack messages."""

import pytest

from tests.support.slack_events import CHANNEL, DM_CHANNEL, mention, message, reply


def link_to(payload, *, names_thread=True):
    event = payload["event"]
    link = f"https://example.slack.com/archives/{event['channel']}/p{event['ts'].replace('.', '')}"
    return (
        f"{link}?thread_ts={event['thread_ts']}&amp;cid=C1" if names_thread and "thread_ts" in event else link
    )


def a_thread(slack, channel, **fields):
    slack.channel_names[channel.lower()] = channel
    root = slack.add(message("the root", channel=channel))
    linked = slack.add(reply(root, "the pool is full", user="U0BOB", **fields))
    slack.add(reply(root, "the fix"))
    return linked


@pytest.mark.parametrize("names_thread", [True, False])
async def test_a_message_in_a_public_channel_is_read_with_its_thread_and_files(
    slack, model, ask, names_thread
):
    linked = a_thread(slack, "C0DB", files=[slack.host("pool.log", "97 of 100")])
    await ask(f"see <{link_to(linked, names_thread=names_thread)}|this>.")
    prompt = model.requests[0].prompt
    assert "Alice: the root\nBob (the linked message): the pool is full" in prompt
    assert "Alice: the fix" in prompt and "97 of 100" in prompt


async def test_a_link_earlier_in_the_thread_to_this_private_channel_is_read_once(slack, model, ask):
    slack.private_channels.add(CHANNEL)
    root = slack.add(message(f"<{link_to(a_thread(slack, CHANNEL))}>"))
    await ask(under=root)
    await ask(under=root)
    assert "".join(model.requests[-1].texts("user")).count("the pool is full") == 1


async def test_in_a_direct_message_a_public_link_is_read(office, slack, model):
    await office.send(message(f"<{link_to(a_thread(slack, 'C0DB'))}>", channel=DM_CHANNEL))
    await office.idle()
    assert "the pool is full" in model.requests[0].prompt


@pytest.mark.parametrize("why", ["private", "unlisted", "direct", "shared", "shared by the event"])
async def test_the_model_is_told_what_it_may_not_read(office, slack, model, why):
    linked = a_thread(slack, "D0BOB" if why == "direct" else "C0DB")
    payload = mention(f"<{link_to(linked)}>")
    if why == "private":
        slack.private_channels.add("C0DB")
    elif why == "unlisted":
        del slack.channel_names["c0db"]
    elif why == "shared":
        slack.shared_channels.add(CHANNEL)
    payload["is_ext_shared_channel"] = why == "shared by the event"
    await office.send(payload)
    await office.idle()
    assert (
        "You may not read the linked" in model.requests[0].prompt and "pool" not in model.requests[0].prompt
    )
    assert not slack.calls["conversations.replies"]


async def test_a_link_that_cannot_be_read_says_why(slack, model, ask):
    closed, missing = a_thread(slack, "C0DB"), message("never posted")
    slack.closed_channels.add("C0DB")
    await ask(f"<{link_to(closed)}> <{link_to(missing)}>")
    assert "invite the bot" in model.requests[0].prompt and "was deleted" in model.requests[0].prompt


async def test_a_long_linked_thread_keeps_its_root_and_the_linked_message(slack, model, ask):
    root = slack.add(message("the root"))
    replies = [slack.add(reply(root, f"reply {number} {'x' * 100}")) for number in range(1200)]
    await ask(f"<{link_to(replies[1100])}>")
    prompt = model.requests[0].prompt
    assert "the root" in prompt and "(the linked message): reply 1100" in prompt and len(prompt) < 22_000


async def test_a_forward_from_a_private_channel_is_quoted_with_its_file_but_not_its_thread(
    office, slack, model, ask
):
    original, file = a_thread(slack, "C0DB"), slack.host("pool.log", "97 of 100")
    slack.private_channels.add("C0DB")
    forward = {"is_share": True, "author_name": "Bob", "text": "the pool is full", "files": [file]}
    asked = await ask(attachments=[forward | {"from_url": link_to(original, names_thread=False)}])
    prompt = model.requests[0].prompt
    assert "quoted from Bob https://" in prompt and "> the pool is full" in prompt
    assert "97 of 100" in prompt and "the fix" not in prompt
    expected = {"id": file["id"], "name": "pool.log", "type": "text/plain", "size": 9}
    assert await office.bot.stored(f"files:{asked['event']['ts']}") == [{"files": [expected]}]
