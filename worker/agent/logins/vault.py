"""What Redis holds of one login. `logins.redis.lua` describes the records."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from worker.agent.models.pace import Act
from worker.core import logins
from worker.core.data import Json
from worker.core.errors import TooNew
from worker.core.run import Action
from worker.core.sealing import seal, unseal

if TYPE_CHECKING:
    from mcp.client.oauth import StoreKey


def owner_of(user: str | None) -> str:
    return f"user:{user}" if user else "shared"


@dataclass(frozen=True, slots=True)
class Vault:
    """It is also the SDK's `OAuthStore`. What another key has sealed counts as absent."""

    act: Act
    secret: str = field(repr=False)
    owner: str
    server: str

    def action(self, name: str, **arguments: Json) -> Action:
        return Action(f"logins.{name}", {"owner": self.owner, "server": self.server, **arguments})

    async def read(self, kind: str, id: str) -> str | None:
        return self._open(kind, id, await self._sealed(kind, id))

    async def keep_tools(self, id: str, listing: str) -> None:
        await self.act(self.action("listed", id=id, value=self._seal("tools", id, listing)))

    async def keep_link(self, state: str, link: logins.Link, seconds: float) -> None:
        id = logins.link_id(state)
        times = {"open_seconds": math.ceil(seconds), "seconds": seconds + logins.USED_SECONDS}
        sealed = self._seal("link", id, state)
        await self.act(self.action("link", id=id, link=link.encode(), state=sealed, **times))

    async def get(self, key: "StoreKey", /) -> str | None:
        return await self.read(key.kind, str(key))

    async def compare_and_set(
        self, key: "StoreKey", expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        kind, id = key.kind, str(key)
        old = await self._sealed(kind, id)
        if self._open(kind, id, old) != expected:
            return False
        new = None if value is None else self._seal(kind, id, value)
        return bool(await self.act(self.action("swap", kind=kind, id=id, old=old, new=new, seconds=ttl)))

    async def _sealed(self, kind: str, id: str) -> str | None:
        record = await self.act(self.action("read", kind=kind, id=id))
        if record and record["v"] > logins.FORMAT:
            raise TooNew("a login", record["v"])
        return str(record["value"]) if record else None

    def _seal(self, kind: str, id: str, text: str) -> str:
        return seal(self.secret, self._label(kind, id), text)

    def _open(self, kind: str, id: str, sealed: str | None) -> str | None:
        return sealed and unseal(self.secret, self._label(kind, id), sealed)

    def _label(self, kind: str, id: str) -> str:
        return "\n".join((self.owner, self.server, kind, id))
