"""Most messages are not for the bot, and cost it little."""

from contextlib import asynccontextmanager

from tests.support.slack_events import bot_message, message


@asynccontextmanager
async def commands_of(bot):
    """Afterwards, the list has the Redis commands on the bot's keys, those inside scripts too."""
    seen = []
    async with bot.redis.monitor() as monitor:
        yield seen
        await bot.redis.echo(end := f"end of {bot.namespace}")
        while end not in (line := (await monitor.next_command())["command"]):
            seen += [line] if bot.namespace in line else []
    assert any(line.startswith("XACK") for line in seen)


def journal_writes(commands):
    return [line for line in commands if line.startswith("HSET") and ":journal:" in line]


async def test_a_message_that_starts_a_thread_needs_no_journal_and_no_lookup(office):
    async with commands_of(office.bot) as commands:
        await office.send(message("lunch?"))
        await office.idle()
    assert not journal_writes(commands)
    assert not [line for line in commands if ":slack:transcript:" in line or ":slack:role:" in line]


async def test_a_reply_that_no_handler_wants_needs_no_journal_and_no_names(office, slack):
    async with commands_of(office.bot) as commands:
        await office.send(bot_message("<@U0STRANGER> built it", thread_ts="1700000000.000100"))
        await office.idle()
    assert not journal_writes(commands)
    # The gateway asks once whether the sender is a bot, unless an earlier test has made it do so.
    assert [call.arguments["user"] for call in slack.calls["users.info"]] in ([], ["U0OTHERBOT"])
