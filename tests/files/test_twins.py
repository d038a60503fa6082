"""An `app_mention` can lack the files of its `message` twin."""

from tests.support.slack_events import SlackSender, mention, twin


def a_pair(slack, text="why?"):
    bare = mention(text)
    whole = twin(bare)
    whole["event"]["files"] = [slack.host("api.log", "the content")]
    return bare, slack.add(whole)


async def deliver(office, *payloads):
    for payload in payloads:
        assert (await SlackSender(office.process.url).send(payload)).status == 200


async def names_seen_by_handlers(office, payload):
    await office.idle()
    (run,) = await office.bot.stored(f"files:{payload['event']['ts']}")
    return [file["name"] for file in run["files"]]


async def test_once_twins_are_known_to_come_a_mention_waits_for_its_own(office, slack, model):
    for order in (reversed, list):
        pair = a_pair(slack)
        await deliver(office, *order(pair))
        assert await names_seen_by_handlers(office, pair[0]) == ["api.log"]
        assert "the content" in model.requests[-1].prompt
    assert len(model.requests) == 2 and not slack.calls["conversations.replies"]


async def test_a_twin_that_comes_after_the_handler_began_still_reaches_the_model(office, slack, model):
    bare, whole = a_pair(slack)
    thinking = slack.hold("chat.postMessage")
    await deliver(office, bare)
    await thinking.reached.wait()
    await deliver(office, whole)
    thinking.release()
    await office.idle()
    assert len(model.requests) == 1 and "the content" in model.requests[0].prompt


async def test_slack_is_asked_about_a_mention_without_words_whose_twin_does_not_come(office, slack):
    bare, _ = a_pair(slack, "")
    await deliver(office, bare)
    assert await names_seen_by_handlers(office, bare) == ["api.log"]


async def test_one_lost_twin_ends_the_waiting(office, slack, ask):
    await deliver(office, a_pair(slack)[1])
    assert await names_seen_by_handlers(office, await ask()) == []
    assert "slack:twins" not in await office.bot.keys()
