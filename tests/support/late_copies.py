"""A network between moonbus and a real Redis that delays and repeats writes."""

import asyncio
from collections import Counter
from contextlib import suppress

import hiredis

from tests.support.relay import Relay

_WRITES = (b"EVALSHA", b"EVAL", b"SET")


class UnreliableNetwork(Relay):
    """`fate(command)` gives None, "repeat" or "hold" for each write.

    A held write breaks its connection, as a timeout would. Both kinds wait in `copies` for `deliver`.
    """

    def __init__(self, port, fate, writes=_WRITES):
        self.copies = []
        self.counts = Counter()
        self._port = port
        self._fate = fate
        self._writes = writes

    async def deliver(self, commands):
        """Send them to Redis on a connection of their own, and wait until it has answered."""
        with suppress(OSError):
            reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
            try:
                writer.write(b"".join(map(hiredis.pack_command, [*commands, (b"QUIT",)])))
                await reader.read()
            finally:
                writer.close()

    async def keep_delivering(self, dice, *, most_kept):
        """Deliver copies in any order, some of them many times, until cancelled."""
        while True:
            await asyncio.sleep(0.02)
            if self.copies:
                await self.deliver(dice.choices(self.copies, k=2))
                self.counts["late copies"] += 2
            while len(self.copies) > most_kept:
                self.copies.pop(dice.randrange(len(self.copies)))

    async def _serve(self, from_client, to_client):
        self._links.add(link := asyncio.current_task())
        with suppress(OSError, asyncio.CancelledError):
            from_redis, to_redis = await asyncio.open_connection("127.0.0.1", self._port)
            pumps = [
                asyncio.create_task(self._pass_commands(from_client, to_redis)),
                asyncio.create_task(_pass_replies(from_redis, to_client)),
            ]
            try:
                await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
            finally:
                to_redis.close()
                for pump in pumps:
                    pump.cancel()
                await asyncio.gather(*pumps, return_exceptions=True)
        to_client.close()
        self._links.discard(link)

    async def _pass_commands(self, from_client, to_redis):
        parser = hiredis.Reader()
        while chunk := await from_client.read(65536):
            parser.feed(chunk)
            while (command := parser.gets()) is not False:
                if fate := command[0] in self._writes and self._fate(command):
                    self.copies.append(tuple(command))
                    self.counts[fate] += 1
                if fate == "hold":
                    return
                to_redis.write(hiredis.pack_command(tuple(command)))


async def _pass_replies(from_redis, to_client):
    while chunk := await from_redis.read(65536):
        to_client.write(chunk)
