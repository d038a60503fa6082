"""Finds the node of a Redis Cluster that serves a namespace.

All keys of a namespace are in one slot, so a plain client that talks to that slot's primary is enough.

It never follows an ASK, as a general cluster client would. While a slot moves, its keys are on two nodes, and
a script would stop halfway at the first one that is elsewhere. Every script declares the namespace's prefix,
which is never a key, so the old node answers ASK before running it, and the work waits until the move ends.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from typing import Any

from redis.asyncio.connection import AbstractConnection, Connection
from redis.crc import key_slot
from redis.exceptions import AuthenticationError, MovedError, RedisError, ResponseError
from redis.exceptions import ConnectionError as RedisConnectionError

from worker.bus.redis_client.primary import Primary, PrimaryMoved
from worker.bus.redis_client.when_full import Client

Address = tuple[str, int]

_ASK_SECONDS = 1


class SlotPrimary(Primary):
    def __init__(
        self, home: str, seeds: Sequence[Address], dial: Callable[..., Connection], *, tls: bool
    ) -> None:
        """`dial(host=…, port=…)` makes a connection with the URL's credentials."""
        super().__init__()
        self.address: Address | None = None
        self._slot = key_slot(home.encode())
        self._seeds = seeds
        self._nodes = deque(seeds)
        self._dial = dial
        self._port_field = "tls-port" if tls else "port"
        self._is_sure = False
        self._looking = asyncio.Lock()

    def leave(self) -> None:
        super().leave()
        self.doubt()

    def doubt(self) -> None:
        self._is_sure = False

    async def check(self, connection: AbstractConnection) -> None:
        if self._is_sure:
            with suppress(RedisError):
                if (await self._ask_for_owner())[0] != self.address:
                    self.leave()

    async def aim(self, connection: AbstractConnection) -> None:
        assert isinstance(connection, Connection)
        async with self._looking:
            if not (self._is_sure and self.address):
                owner = await self._locate()
                if owner != self.address:
                    self.leave()
                self.address, self._is_sure = owner, True
            connection.host, connection.port = self.address

    def explain(self, refusal: ResponseError) -> str | None:
        if isinstance(refusal, MovedError):
            return "the namespace's slot has gone to another node"
        return super().explain(refusal)

    async def _locate(self) -> Address:
        self._nodes.rotate(-1)  # the node that was asked last may be cut off from the rest
        owner, informant = await self._ask_for_owner()
        shards = await self._ask(informant, "CLUSTER", "SHARDS")
        nodes = {
            _address(node.get("endpoint"), node.get(self._port_field) or node["port"], informant): node
            for shard in shards
            for node in map(_fields, _fields(shard)["nodes"])
        }
        known = [address for address in self._nodes if address in nodes or address in self._seeds]
        self._nodes = deque(dict.fromkeys([*known, *nodes]))
        others = [
            address
            for address, node in nodes.items()
            if address != owner and node["role"] == "master" and node["health"] == "online"
        ]
        # A replica that takes over in mid-move knows nothing of the move, and would serve half the keys.
        if any(await asyncio.gather(*map(self._count_keys, others))):
            raise PrimaryMoved(
                f"the keys of slot {self._slot} are on two nodes; if no resharding is under way,"
                " finish the last one with `redis-cli --cluster fix`"
            )
        return owner

    async def _ask_for_owner(self) -> tuple[Address, Address]:
        """The slot's primary, and the node that named it."""
        fault: RedisError = RedisConnectionError(f"no node of the cluster serves slot {self._slot}")
        for _ in range(len(self._nodes)):
            node = self._nodes[0]
            self._nodes.rotate(-1)  # beforehand, since our caller may give up on a silent node before we do
            try:
                ranges = await self._ask(node, "CLUSTER", "SLOTS")
            except (AuthenticationError, ResponseError):
                raise
            except RedisError as error:
                fault = error
                continue
            for first, last, (host, port, *_), *_ in ranges:
                if first <= self._slot <= last:
                    self._nodes.rotate(1)
                    return _address(host, port, node), node
        raise fault

    async def _count_keys(self, node: Address) -> int:
        try:
            return int(await self._ask(node, "CLUSTER", "COUNTKEYSINSLOT", self._slot))
        except ResponseError:
            raise
        except RedisError:
            return 0  # the loss of another shard must not stop this one

    async def _ask(self, node: Address, *command: str | int) -> Any:
        connection = self._dial(host=node[0], port=node[1])
        try:
            async with asyncio.timeout(_ASK_SECONDS):
                await connection.send_command(*command)
                return await connection.read_response()
        except TimeoutError:
            raise RedisConnectionError(f"{node[0]}:{node[1]} does not answer") from None
        finally:
            await connection.disconnect(nowait=True)


class SlotClient(Client):
    primary: SlotPrimary

    async def scan_iter(self, *arguments: Any, **options: Any) -> AsyncIterator[Any]:  # type: ignore[override]
        """SCAN names no key, so a node that has only some of the slot's keys, or none, would answer it."""
        await self.exists(self.home)
        generation = self.primary.generation
        async for key in super().scan_iter(*arguments, **options):
            yield key
        await self.exists(self.home)
        if generation != self.primary.generation:
            raise PrimaryMoved("the namespace's slot moved during a scan")


def _fields(pairs: list[Any]) -> dict[str, Any]:
    return dict(zip(pairs[::2], pairs[1::2], strict=True))


def _address(host: str | None, port: int, informant: Address) -> Address:
    """A node that is named without a host is at the same one as the node that named it."""
    return host if host and host != "?" else informant[0], port
