"""`make bench`, or `python -m bench NAME...` for some parts. docs/performance.md has the figures."""

import argparse
import os
import platform
from pathlib import Path
from tempfile import TemporaryDirectory

import uvloop

from bench import (
    bounds,
    console,
    durable,
    files,
    growth,
    one_redis,
    people_first,
    records,
    releases,
    replies,
    soak,
    start_up,
    storm,
    streaming,
    throughput,
    waiting,
    workers,
)
from bench.rig import AS_IN_PRODUCTION
from tests.support.redis_server import RedisServer
from worker.cli.process import allow_many_sockets

PARTS = {
    part.__name__.removeprefix("bench."): part
    for part in (
        durable,
        throughput,
        one_redis,
        replies,
        waiting,
        streaming,
        workers,
        growth,
        soak,
        start_up,
        records,
        releases,
        bounds,
        people_first,
        storm,
        files,
        console,
    )
}


async def measure(names: list[str], folder: Path) -> None:
    async with RedisServer(folder, *AS_IN_PRODUCTION) as server:
        redis = (await server.client.info("server"))["redis_version"]
        machine = f"{os.cpu_count()} cores ({platform.machine()})"
        print(f"{machine}, Python {platform.python_version()}, Redis {redis}")
        for name in names:
            print(f"\n{name}: {PARTS[name].__doc__}")
            await PARTS[name].measure(server)


parser = argparse.ArgumentParser(prog="python -m bench")
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PARTS))
chosen = parser.parse_args().names
if unknown := set(chosen) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)} (there are {', '.join(PARTS)})")
allow_many_sockets()
with TemporaryDirectory() as temporary:
    uvloop.run(measure(chosen or list(PARTS), Path(temporary)))
