"""A real Redis Cluster on loopback: three primaries, each with a replica."""

import asyncio
from contextlib import AsyncExitStack

from redis.crc import key_slot

from tests.support.bot import eventually
from tests.support.redis_server import VOLATILE, RedisServer, free_port

_RANGES = ((0, 5460), (5461, 10922), (10923, 16383))
_OPTIONS = (
    *VOLATILE,
    *("--cluster-enabled", "yes", "--cluster-node-timeout", "2000"),
    *("--cluster-allow-replica-migration", "no", "--repl-diskless-sync-delay", "0"),
)


class RedisCluster:
    def __init__(self, folder, authority=None):
        self.nodes, self._ports = [], []
        for number in range(6):
            bus_port, tls_port = free_port(), free_port()
            tls = (*authority.server_options(tls_port), "--tls-cluster", "yes") if authority else ()
            tls += ("--tls-replication", "yes") if authority else ()
            node = RedisServer(folder / f"node-{number}", *_OPTIONS, *tls, "--cluster-port", str(bus_port))
            self.nodes.append(node)
            self._ports.append((tls_port if authority else node.port, bus_port))
        self.primaries, self.replicas = self.nodes[:3], self.nodes[3:]
        self._authority = authority

    async def __aenter__(self):
        async with AsyncExitStack() as stack:
            for node in self.nodes:
                await stack.enter_async_context(node)
            await self._join()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    def url(self, *seeds, login=""):
        hosts = ",".join(f"127.0.0.1:{self._ports[self.nodes.index(seed)][0]}" for seed in seeds)
        if self._authority:
            return f"rediss+cluster://{login}{hosts}?ssl_ca_certs={self._authority.certificate}"
        return f"redis+cluster://{login}{hosts}"

    def shard_of(self, key):
        """The primary that the key's slot began on, and its replica."""
        slot = key_slot(key.encode())
        number = next(n for n, (first, last) in enumerate(_RANGES) if first <= slot <= last)
        return self.primaries[number], self.replicas[number]

    async def _join(self):
        for epoch, (primary, slots) in enumerate(zip(self.primaries, _RANGES, strict=True), 1):
            await cluster(primary, "ADDSLOTSRANGE", *slots)
            await cluster(primary, "SET-CONFIG-EPOCH", epoch)
        for number, node in enumerate(self.nodes):
            for ports in self._ports[:number]:
                await cluster(node, "MEET", "127.0.0.1", *ports)
        await self._until_all_see("master", 6)
        for primary, replica in zip(self.primaries, self.replicas, strict=True):
            await cluster(replica, "REPLICATE", await cluster(primary, "MYID"))
        await self._until_all_see("slave", 3)
        await asyncio.gather(*map(replicated, self.primaries))

    async def _until_all_see(self, role, count):
        async def is_so():
            views = [await cluster(node, "NODES") + await cluster(node, "INFO") for node in self.nodes]
            return all(view.count(role) == count and "cluster_state:ok" in view for view in views)

        await eventually(is_so)


class Move:
    """The steps in which `redis-cli --cluster reshard` moves one slot."""

    def __init__(self, key, source, target):
        self._slot, self._source, self._target = key_slot(key.encode()), source, target

    async def begin(self):
        await cluster(self._target, "SETSLOT", self._slot, "IMPORTING", await cluster(self._source, "MYID"))
        await cluster(self._source, "SETSLOT", self._slot, "MIGRATING", await cluster(self._target, "MYID"))

    async def carry(self, *keys):
        await self._source.client.migrate("127.0.0.1", self._target.port, keys, 0, 5000)

    async def finish(self):
        while keys := await cluster(self._source, "GETKEYSINSLOT", self._slot, 100):
            await self.carry(*keys)
        for node in (self._target, self._source):
            await cluster(node, "SETSLOT", self._slot, "NODE", await cluster(self._target, "MYID"))


async def cluster(node, *words):
    return await node.client.execute_command(
        "cluster", *words
    )  # in lower case, redis-py leaves the reply raw


async def replicated(primary):
    """Wait until a replica has all that `primary` has now."""
    offset = (await primary.client.info("replication"))["master_repl_offset"]

    async def has_caught_up():
        replica = (await primary.client.info("replication")).get("slave0")
        return replica and replica["state"] == "online" and replica["offset"] >= offset

    await eventually(has_caught_up)
