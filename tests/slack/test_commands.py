"""Slash commands and buttons."""

import pytest

from tests.support.slack_events import CHANNEL, click, command


@pytest.mark.parametrize(
    ("line", "expected"),
    [("/bot say “two words” three", "two words|three"), ("/bot SAY loudly hi", "HI")],
)
async def test_the_longest_subcommand_runs_with_the_rest_as_arguments(office, slack, line, expected):
    await office.send(command(line, response_url=slack.response_url()))
    await office.idle()
    assert [whisper.text for whisper in slack.whispers] == [expected]
    assert len(slack.calls["respond"]) == 1


@pytest.mark.parametrize("line", ["/bot", "/bot help", "/bot sya <!here>"])
async def test_help_is_generated_and_private(office, slack, line):
    await office.send(command(line, response_url=slack.response_url()))
    await office.idle()
    (whisper,) = slack.whispers
    assert "• `/bot say WORDS`: Repeats them" in whisper.text
    assert ('Unknown command `sya` (did you mean "say"?)' in whisper.text) == ("sya" in line)
    assert not slack.posts


async def test_the_first_reply_to_a_command_starts_the_thread_of_the_others(office, slack):
    await office.send(command("/bot count", response_url=slack.response_url()))
    root, *rest = await slack.posted(3)
    assert (root.text, root.thread_ts) == ("1", None)
    assert slack.replies_to(root) == rest


async def test_whispers_go_on_after_the_response_url_is_used_up(office, slack):
    await office.send(command("/bot chatter", response_url=slack.response_url()))
    await office.idle()
    assert [whisper.text for whisper in slack.whispers] == list("1234567")


@pytest.mark.parametrize("host", ["hooks.slack.com", "hooks.slack-gov.com"])
async def test_a_response_url_is_masked_in_the_log(office, host):
    await office.bot.send("test.log", response_url=f"https://{host}/commands/T0HOME/123/s3cr3t-Key")
    await office.logged("the whole event", f"https://{host}/commands/[secret]")
    assert "s3cr3t" not in office.process.output


@pytest.mark.parametrize("at_once", [False, True])
async def test_a_click_reaches_its_handler_which_can_take_the_button_away(office, slack, at_once):
    button = {"text": "Ack", "id": "ack", "value": "db1", "at_once": at_once}
    await office.call("post", CHANNEL, "Disk full", {"buttons": [button]})
    (post,) = slack.posts
    await office.press(post, "Ack", "U0BOB")
    await office.idle()
    assert (post.text, post.buttons) == ("Bob took db1", {})


async def test_a_forged_approval_click_changes_nothing(office, slack):
    await office.send(
        click("moonbus.approve", "no/such/wait", {"ts": "1.2"}, response_url=slack.response_url())
    )
    await office.idle()
    assert [whisper.text for whisper in slack.whispers] == ["That request is no longer open."]


async def test_the_shipped_deploy_command_does_not_exist_until_it_is_configured(office, slack):
    await office.send(command("/bot deploy api 1.2", response_url=slack.response_url()))
    await office.idle()
    assert slack.whispers[0].text.startswith("Unknown command `deploy`")
