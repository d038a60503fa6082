"""Stands between a worker and a real Redis, and shows a test each fenced write on its way."""

import asyncio
import json

import hiredis

from tests.support.relay import Relay


class RedisProxy(Relay):
    """`await admit(write)` says whether Redis gets it, and whether the worker hears "lost"."""

    def __init__(self, port, admit):
        self._port = port
        self._admit = admit

    async def _serve(self, from_worker, to_worker):
        self._links.add(asyncio.current_task())
        from_redis, to_redis = await asyncio.open_connection("127.0.0.1", self._port)
        commands, replies = hiredis.Reader(), hiredis.Reader()
        try:
            while True:
                command, _ = await _next(from_worker, commands)
                verdicts = await self._filter(command)
                to_redis.write(hiredis.pack_command(tuple(command)))
                reply, raw = await _next(from_redis, replies)
                if verdicts and isinstance(reply, list):
                    results = iter(reply)
                    told = [(next(results) if applied else None, lost) for applied, lost in verdicts]
                    raw = hiredis.pack_command(tuple(b"lost" if lost else result for result, lost in told))
                to_worker.write(raw)
        except (ConnectionError, asyncio.CancelledError):
            pass
        finally:
            to_redis.close()
            to_worker.close()

    async def _filter(self, command):
        if command[0] != b"EVALSHA" or b'"writes":' not in command[-1]:
            return None
        batch = json.loads(command[-1])
        verdicts = [await self._admit(write) for write in batch["writes"]]
        batch["writes"] = [write for write, (kept, _) in zip(batch["writes"], verdicts, strict=True) if kept]
        command[-1] = json.dumps(batch).encode()
        return verdicts


async def _next(stream, parser):
    raw = b""
    while (message := parser.gets()) is False:
        if not (chunk := await stream.read(65536)):
            raise ConnectionError
        raw += chunk
        parser.feed(chunk)
    return message, raw
