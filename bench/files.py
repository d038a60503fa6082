"""50 turns at once with files of 20 MB: the worker's memory, and the longest stall of its event loop."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from bench.rig import Rig, fresh, verdict
from tests.support import sample_files as samples
from tests.support.model import Answer, Seen, call
from tests.support.redis_server import RedisServer
from tests.support.slack_events import SlackSender, mention

TURNS = 50
MEGABYTE = 2**20
STALLS = '''
import asyncio, json, time
import worker

worst, tasks = {}, []

async def watch():
    while True:
        wall, cpu = time.perf_counter(), time.thread_time()
        await asyncio.sleep(0.002)
        worst["wall"] = max(worst.get("wall", 0), time.perf_counter() - wall)
        worst["cpu"] = max(worst.get("cpu", 0), time.thread_time() - cpu)

@worker.tool(read_only=True)
async def stalls() -> str:
    """The longest turn of the event loop since the last call."""
    if not tasks:
        tasks.append(asyncio.create_task(watch()))
    found = json.dumps(worst)
    worst.clear()
    return found
'''

Files = Callable[[int], list[tuple[str, bytes]]]
"""The names and contents of one turn's files."""


async def measure(server: RedisServer) -> None:
    log = samples.log(20 * MEGABYTE - 100)
    images = [samples.noise((3000, 2300), seed) for seed in range(8)]
    page = "\n".join(log[:6000].decode().splitlines())
    cases: dict[str, Files] = {
        "a log each, all different": lambda turn: [("a.log", f"turn {turn} 🔥\n".encode() + log)],
        "a PNG each, all different": lambda turn: [("a.png", images[0] + bytes([turn]))],
        "a PDF of 200 pages each, all different": lambda turn: [
            ("a.pdf", samples.pdf(f"turn {turn}", *[page] * 99, samples.ERROR_LINE, *[page] * 99))
        ],
        "the same 8 PNGs each": lambda _: [("a.png", image) for image in images],
    }
    for name, files in cases.items():
        async with fresh(server) as rig:
            print(f"  {name}: {await _burst(rig, files)}", flush=True)


def _answer(seen: Seen) -> Answer | str:
    if seen.results:
        return seen.results[0]
    if seen.prompt.endswith("stalls"):
        return call("stalls")
    return f"{len(seen.images)} images" if seen.images else call("search_attachments", pattern="error|fatal")


async def _burst(rig: Rig, files: Files) -> str:
    rig.bot.ship("thread_reply.lua", "redact.lua")
    rig.bot.write("stalls.py", STALLS)
    rig.bot.write("moonbus.toml", '[tools]\npython = ["stalls"]')
    rig.model.default = _answer
    worker, sender = await rig.bot.start("worker"), SlackSender((await rig.bot.start("gateway")).url)

    async def stalls() -> dict[str, float]:
        await sender.send(mention("stalls"))
        await rig.bot.idle()
        return dict(json.loads(rig.model.requests[-1].results[0]))

    await stalls()
    await stalls()  # the first has imported the model's SDK
    asked = [
        mention("why?", channel=f"C{turn:04}", files=[rig.slack.host(*file) for file in files(turn)])
        for turn in range(TURNS)
    ]
    process = psutil.Process(worker.pid)
    readings, began = [_resident(process)], time.perf_counter()
    watching = asyncio.create_task(_watch(process, readings))
    for payload in asked:
        await sender.send(payload)
    await rig.bot.idle(patience=1800)
    watching.cancel()
    seconds, worst = time.perf_counter() - began, await stalls()
    for payload in asked:
        answer, count = rig.slack.replies_to(payload)[-1].text, len(payload["event"]["files"])
        assert "too many clients" in answer or answer == f"{count} images", answer
    added = (max(readings) - readings[0]) / MEGABYTE
    stored = (await rig.server.client.info("memory"))["used_memory"] / MEGABYTE
    return (
        f"{seconds:.0f} s; {added:.0f} MB more, with the worker's children; Redis has {stored:.0f} MB; "
        f"longest stall {worst['wall'] * 1000:.0f} ms, or {worst['cpu'] * 1000:.0f} ms of CPU "
        + verdict(added < 500 and worst["wall"] < 0.1, "under 500 MB and 100 ms")
    )


async def _watch(process: psutil.Process, readings: list[int]) -> None:
    while True:
        readings.append(await asyncio.to_thread(_resident, process))
        await asyncio.sleep(0.02)


def _resident(process: psutil.Process) -> int:
    """A child that has not yet started its own program only shares the worker's memory."""
    total = process.memory_info().rss
    for child in process.children():
        with suppress(psutil.Error):
            total += child.memory_info().rss if child.cmdline() != process.cmdline() else 0
    return total
