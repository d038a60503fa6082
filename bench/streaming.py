"""CPU for a reply that streams 200 pieces, 5 ms apart, into Slack, beside a client that only reads them."""

from bench.rig import fresh
from tests.support import slack_events
from tests.support.model import Answer
from tests.support.redis_server import RedisServer, free_port

REPLIES = 10  # Slack allows 50 updates a minute
ANSWER = Answer("a piece " * 199 + "the end.", chunk=8, pace=0.005)


async def measure(server: RedisServer) -> None:
    async with fresh(server) as rig:
        rig.model.default = ANSWER
        rig.bot.ship("thread_reply.lua")
        gateway, worker = await rig.bot.start("gateway"), await rig.bot.start("worker")
        port = free_port()

        async def through_moonbus() -> None:
            await slack_events.SlackSender(gateway.url).send(slack_events.mention("Well?"))
            await rig.bot.idle()
            assert rig.model.requests[-1].stream and rig.slack.posts[-1].text == ANSWER.text

        async def bare() -> None:
            assert (await slack_events.post(f"http://127.0.0.1:{port}/", b"", {})).text == ANSWER.text

        async with rig.peer("bare_stream", port) as floor:
            costs = []
            for reply, pids in ((through_moonbus, [gateway.pid, worker.pid]), (bare, [floor])):
                await reply()  # to warm up
                before = await rig.cpu_seconds(*pids)
                for _ in range(REPLIES):
                    await reply()
                # Redis's share here would be this benchmark's own polling.
                costs.append(sum((await rig.cpu_since(before, *pids))[:-1]) * 1000 / REPLIES)
    ours, least = costs
    print(f"moonbus {ours:.0f} ms; aiohttp and orjson alone {least:.0f} ms; {ours / least:.1f}× the floor")
