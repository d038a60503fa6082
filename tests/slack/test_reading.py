"""Threads, channels and people, as handlers read them."""

import random

from tests.support.slack import Fault, rate_limit
from tests.support.slack_events import CHANNEL, USER, bot_message, message, reply, thread_of


def texts(messages):
    return [each["text"] for each in messages]


def a_thread(slack, replies):
    root = slack.add(message("root"))
    return root, [slack.add(reply(root, f"m{n}"))["event"]["ts"] for n in range(replies)]


async def test_a_thread_is_paged_in_order_through_a_pause(office, slack):
    root, _ = a_thread(slack, 25)
    slack.page_size = 10
    slack.fail("conversations.replies", None, rate_limit(1))
    messages, truncated = await office.call("thread", thread_of(root))
    assert (texts(messages), truncated) == (["root", *(f"m{n}" for n in range(25))], False)


async def test_a_span_and_a_limit_pick_part_of_a_thread(office, slack):
    root, ts = a_thread(slack, 6)
    span = {"after": ts[0], "before": ts[5]}
    messages, truncated = await office.call("thread", thread_of(root), span | {"limit": 4})
    assert (texts(messages), truncated) == (["m1", "m2", "m3", "m4"], False)
    messages, truncated = await office.call("thread", thread_of(root), span | {"limit": 3})
    assert (texts(messages), truncated) == (["m1", "m2", "m3"], True)


async def test_history_keeps_the_latest_messages_oldest_first(office, slack):
    slack.page_size = 2
    for n in range(7):
        slack.add(reply(slack.add(message(f"m{n}")), "a reply"))
    messages, truncated = await office.call("history", CHANNEL, {"limit": 5})
    assert (texts(messages), truncated) == (["m2", "m3", "m4", "m5", "m6"], True)


async def test_history_after_a_time_still_keeps_the_latest_messages(office, slack):
    ts = [slack.add(message(f"m{n}"))["event"]["ts"] for n in range(3000)]
    for after in (ts[10], 0, "0.000000"):
        messages, truncated = await office.call("history", CHANNEL, {"after": after, "limit": 50})
        assert (texts(messages), truncated) == ([f"m{n}" for n in range(2950, 3000)], True)
    assert len(slack.calls["conversations.history"]) == 3


async def test_pages_of_a_channel_with_its_threads_hold_every_message_once_and_in_order(office, slack):
    chance, roots = random.Random(1), []
    for number in range(30):
        if roots and chance.random() < 0.75:
            slack.add(reply(chance.choice(roots), str(number)))
        else:
            roots.append(slack.add(message(str(number))))
    for limit in (1, 2, 7, 1000):
        found, more = await office.call("messages", CHANNEL, {"limit": limit})
        while more:
            page, more = await office.call("messages", CHANNEL, {"limit": limit, "after": found[-1]["ts"]})
            assert len(page) <= limit
            found += page
        assert texts(found) == [str(number) for number in range(30)]


async def test_messages_say_who_wrote_what_and_where(office, slack):
    blocks = [{"type": "section", "text": {"type": "mrkdwn", "text": "disk &gt; 90%"}}]
    root = slack.add(bot_message("", username="Monitor", attachments=[{"blocks": blocks}]))
    ts = slack.add(reply(root, "<@U0BOB> see <#C0OPS> and <@U0GONE>"))["event"]["ts"]
    await office.call("reply", thread_of(root), "on it")
    messages, _ = await office.call("thread", thread_of(root))
    assert [(each["name"], each["text"], each["is_bot"], each["is_self"]) for each in messages] == [
        ("Monitor", "disk > 90%", True, False),
        ("Alice", "@Bob see #ops and <@U0GONE>", False, False),
        ("moonbus", "on it", True, True),
    ]
    path = f"archives/{CHANNEL}/p{ts.replace('.', '')}?thread_ts={root['event']['ts']}&cid={CHANNEL}"
    assert messages[1]["permalink"] == f"https://example.slack.com/{path}"


async def test_a_read_that_keeps_failing_is_returned_to_lua(office, slack):
    slack.interfere = lambda call: Fault(status=503) if call.method == "conversations.history" else None
    result, _, code = await office.call("history", CHANNEL)
    assert (result, code, len(slack.calls["conversations.history"])) == (None, "unavailable", 3)


async def test_people_are_cached_and_groups_are_not(office, slack):
    slack.users["U0DAN"] = "Dan"
    for members in ([USER], []):
        slack.groups["S0OPS"] = members
        assert await office.call("in_group", USER, "S0OPS") == [bool(members)]
        assert await office.call("user", "U0DAN") == [
            {"id": "U0DAN", "name": "Dan", "tz": "Europe/Lisbon", "is_bot": False}
        ]
    assert len(slack.calls["users.info"]) == 1
    assert (await office.call("in_group", USER, "S0NONE"))[2] == "no_such_subteam"
    assert (await office.call("user", "U0NONE"))[2] == "user_not_found"
