"""A made-up shop's bot with something for every page of the console, put there by real processes."""

import asyncio
import signal
from contextlib import asynccontextmanager
from pathlib import Path

from tests.support.bot import Bot, eventually
from tests.support.model import Answer, ModelServer, call
from tests.support.slack import SlackServer
from tests.support.slack_events import SIGNING_SECRET, click, command, mention, reply
from tests.support.slack_office import Office, card_in

HANDLERS = Path(__file__).with_name("sample")
TROUBLE = "Why is checkout failing?"

_QUESTIONS = {
    "Who is on call this week?": "Bob is on call until Monday, and Carol is his backup.",
    "How do I rotate the payment keys?": "Run `make rotate-keys`, then restart the payments service.",
    "Is the search index up to date?": "Yes. It was last rebuilt 40 minutes ago, with 1.2 million products.",
    "What does error PAY-402 mean?": "The card's issuer declined the payment. Nothing is wrong on our side.",
    "Summarise last night's alerts": "Two disk warnings on db-2, both resolved within ten minutes.",
}


@asynccontextmanager
async def sample_office(folder, redis_server, **env):
    async with SlackServer() as slack, ModelServer() as model, Bot(folder, redis_server, quiet=True) as bot:
        bot.env |= slack.env() | model.env("anthropic") | {"SLACK_SIGNING_SECRET": SIGNING_SECRET} | env
        bot.namespace = bot.env["MOONBUS_NAMESPACE"]
        slack.channel_names |= {"payments": "C0PAYMENTS", "leads": "C0LEADS"}
        slack.private_channels.add("C0LEADS")
        slack.updates_per_minute = 10_000
        bot.ship("memory.lua")
        for file in HANDLERS.iterdir():
            bot.write(f"handlers/{file.name}", file.read_bytes())
        worker = await bot.start("worker", wait=False)
        gateway = await bot.start("gateway")
        await eventually(worker.ready)
        yield Office(bot, slack, model, gateway)


async def fill(office):
    await roll_checkout_back(office)
    await _ask_around(office)
    await _leave_things_waiting(office)
    for number in range(3):
        await office.bot.send("invoice.paid", {"invoice": f"INV-{2041 + number}", "total": 129.5})
    await office.bot.send("backup.finished", {"database": "orders", "bytes": 0})
    await office.idle()


async def roll_checkout_back(office, pace=0.0, thinking_seconds=0.0):
    """A turn of three steps, with an approval in it. `pace` is the seconds between a model's pieces."""
    looks = [("error_rate", {"service": "checkout"}), ("recent_deploys", {"service": "checkout"})]
    cause = "7.4% of requests fail since v2.31.0, which shrank the connection pool from 40 to 4."
    back = [("roll_back", {"service": "checkout"})]
    end = "I rolled checkout back to v2.30.2. The pool was too small for the traffic."
    office.model.script(
        Answer("Let me look.", looks, input_tokens=1840, output_tokens=96, pace=pace),
        Answer(cause, back, input_tokens=2075, output_tokens=131, pace=pace),
        Answer(end, input_tokens=2260, output_tokens=54, pace=pace),
    )
    asked = await office.send(mention(TROUBLE))
    card = await card_in(office.slack)
    await asyncio.sleep(thinking_seconds)
    await office.press(card, "Approve", "U0BOB")
    await office.slack.until(lambda: any(end in post.text for post in office.slack.replies_to(asked)))
    await office.idle()
    return asked


async def save_handler(office, name, source):
    """Has the worker switch to a release with this file."""

    def current():
        return office.bot.redis.get(office.bot.key("releases:current"))

    async def has_switched():
        return await current() != before

    before = await current()
    office.bot.write(f"handlers/{name}", source)
    worker = office.bot.processes[0]
    worker.signal(signal.SIGHUP)
    await eventually(has_switched)


async def ask(office, payload, *steps):
    office.model.script(*steps)
    await office.send(payload)
    await office.idle()
    return payload


async def vote(office, side, user):
    """On the latest answer."""
    post = next(post for post in reversed(office.slack.posts) if "context_actions" in str(post.raw))
    thumbs = post.raw["blocks"][-1]["elements"][0]
    value = thumbs[f"{side}_button"]["value"]
    payload = click(thumbs["action_id"], value, post.raw, user=user, channel=post.channel)
    payload["actions"][0]["type"] = "feedback_buttons"
    await office.send(payload)


async def _ask_around(office):
    for number, (question, answer) in enumerate(_QUESTIONS.items()):
        user, channel = ("U0ALICE", "U0BOB", "U0CAROL")[number % 3], ("C0OPS", "C0PAYMENTS")[number % 2]
        step = Answer(answer, input_tokens=1500 + 317 * number, output_tokens=40 + 23 * number)
        await ask(office, mention(question, user=user, channel=channel), step)
        await vote(office, "negative" if number == 1 else "positive", user)
    log = office.slack.host("checkout.log", "12:01:07 ERROR pool exhausted, 4 of 4 in use\n" * 40)
    asked = await ask(office, mention("What is in this log?", files=[log]), "The connection pool ran dry.")
    noted = call("remember", fact="Checkout needs a pool of at least 30 connections.")
    await ask(office, reply(asked, "Remember the least size of the pool", user="U0BOB"), noted, "Noted.")


async def _leave_things_waiting(office):
    bot = office.bot
    await office.send(
        command("/bot restart search", user="U0CAROL", response_url=office.slack.response_url())
    )
    await office.send(command("/bot scale", channel="C0PAYMENTS", response_url=office.slack.response_url()))
    for name in ("add-coupons", "split-addresses"):
        await bot.send("migration.requested", {"name": name})
    await bot.send("report.wanted", {"id": "weekly-sales"})
