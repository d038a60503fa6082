"""Puts private words, markup and a secret into each place of the sample bot that a page shows."""

from pathlib import Path

from tests.console.sample_bot import ask, save_handler, vote
from tests.support.model import call
from tests.support.slack_events import command, direct_message, mention

PRIVATE = "hush"
MARKUP = "<marquee onstart=\"alert('x')\">"
SECRET = "shop-key-5f2c91"


async def add_awkward_content(office):
    await save_handler(office, "awkward.lua", Path(__file__).with_suffix(".lua").read_bytes())
    public = f"{MARKUP} {SECRET}"
    for words, channel in ((public, "C0OPS"), (PRIVATE, "C0LEADS"), (PRIVATE, "D0ALICE")):
        file = office.slack.host(f"{words}.txt", words)
        say = direct_message if channel.startswith("D") else mention
        asked = say(f"Note {words}", channel=channel, files=[file])
        await ask(office, asked, call("note", words=words), call("remember", fact=words), f"I noted {words}")
        await vote(office, "negative", "U0ALICE")
        for verb in ("restart", "fail"):
            line = f"/bot {verb} {words.split()[0]}"
            await office.send(
                command(line, channel=channel, response_url=office.slack.response_url(verb + channel))
            )
        await office.idle()
    await office.bot.send(
        "forge", {"words": public, "password": "opensesame", "private": True}, thread=MARKUP
    )
    await office.bot.redis.xadd(office.bot.key("inbox"), {"not an event": MARKUP})
    await office.idle()
