"""The time to `moonbus --help`, to a new worker's first event, and to its first answer once it is ready."""

import statistics
import time

from bench.mentions import ANSWER, QUESTION
from bench.rig import NO_EFFECTS, Rig, fresh, verdict
from tests.support.bot import ROOT
from tests.support.redis_server import RedisServer
from tests.support.slack_events import SlackSender, mention

ROUNDS, ANSWER_ROUNDS = 7, 3


async def measure(server: RedisServer) -> None:
    helps, starts = [], []
    async with fresh(server) as rig:
        shipped = ROOT / "handlers"
        rig.bot.ship(*(path.relative_to(shipped) for path in shipped.rglob("*.lua")))
        rig.bot.write("handlers/tick.lua", NO_EFFECTS)
        for _ in range(ROUNDS):
            began = time.perf_counter()
            await rig.bot.moonbus("--help")
            helps.append(time.perf_counter() - began)
            await rig.bot.send("tick", {"number": 1})
            began = time.perf_counter()
            worker = await rig.bot.start("worker", wait=False)
            await rig.bot.idle()
            starts.append(time.perf_counter() - began)
            await worker.kill()
        first, later = await _first_and_later_answers(rig)
    for what, seconds, bar in (("moonbus --help", helps, 0.3), ("a worker's first event", starts, 2)):
        median = statistics.median(seconds)
        print(f"{what:22} {median:.2f} s {verdict(median < bar, f'under {bar} s')}")
    print(
        f"a ready worker's first answer {first * 1000:.0f} ms, a later one {later * 1000:.0f} ms",
        verdict(first - later < 0.1, "within 100 ms"),
    )


async def _first_and_later_answers(rig: Rig) -> list[float]:
    rig.model.default = ANSWER
    sender = SlackSender((await rig.bot.start("gateway")).url)

    async def answer() -> float:
        began = time.perf_counter()
        await sender.send(rig.slack.add(mention(QUESTION)))
        await rig.bot.idle()
        return time.perf_counter() - began

    rounds = []
    for _ in range(ANSWER_ROUNDS):
        worker = await rig.bot.start("worker")
        rounds.append((await answer(), statistics.median([await answer() for _ in range(3)])))
        await worker.stop()
    return [statistics.median(each) for each in zip(*rounds, strict=True)]
