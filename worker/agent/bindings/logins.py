"""The handlers behind logins to MCP servers: the browser's return, and `/bot login` and `/bot logout`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from worker.agent.logins.outcomes import Outcome
from worker.agent.logins.tools import Logins, ServerLogin
from worker.agent.turn.logins import with_login
from worker.bus.client import Bus
from worker.core.asker import Asker
from worker.core.audit import AuditEntry
from worker.core.data import Json
from worker.core.errors import Failure, did_you_mean
from worker.core.foreign_json import string
from worker.core.logins import EVENT_TYPE, Link, link_key
from worker.core.run import Scope, WithAction
from worker.core.telemetry.logs import log
from worker.effects.call import Call
from worker.effects.feature import Builtin

_AFTER_LOGOUT = {
    None: "You were not logged in to {name}.",
    True: "You are logged out of {name}.",
    False: "You are logged out of {name}. It did not confirm that, so remove my access there too.",
}


@dataclass(frozen=True, slots=True)
class LoginHandlers:
    logins: Logins
    bus: Bus

    def builtins(self) -> Mapping[str, Builtin]:
        """None without such a server, so `logout` is then free for a handler's own command."""
        return (
            {EVENT_TYPE: self._came_back, "slack.command": self._command} if self.logins.servers.all else {}
        )

    async def _came_back(self, call: Call) -> None:
        """It has no thread, so a busy one cannot keep the code waiting until it expires."""
        scope = call.scope
        ended = await scope.child("token").once(
            "mcp.token", None, partial(self._finish, scope.event.data["link"])
        )
        if ended and ended["user"]:  # `moonbus login` writes its own entry
            await scope.child("audit").commit(AuditEntry("login", **ended).adding("decision"))

    async def _finish(self, id: str) -> Json:
        record = await self.bus.redis.get(self.bus.key(link_key(id)))
        link = Link.decode(str(record)) if record else None
        if link is None or link.server not in self.logins.servers.all:
            return None  # they have logged out meanwhile, or the server was removed
        account = self.logins.servers.account(link.server, link.user)
        state = await account.vault.read("link", id)
        if state and (query := link.query(state)):
            outcome = await account.authorization.finish(query)
        else:
            outcome = Outcome("failed", "its link was made with another MOONBUS_SECRET_KEY")
        log.info("a login has ended", audit=True, server=link.server, user=link.user, outcome=outcome.how)
        ended = {"outcome": outcome.how, "user": link.user, "detail": link.server}
        return WithAction(ended, account.vault.action("wake", answer=outcome.as_answer()))

    async def _command(self, call: Call) -> bool:
        scope, fields, servers = call.scope, call.scope.event.fields, self.logins.servers.all
        user, target = Asker.of(scope.event).user, scope.event.as_table()
        words = string(fields.get("text")).replace("`", "").split()
        verb, asked = "".join(words[:1]).lower(), " ".join(words[1:])
        name = next((each for each in servers if each.lower() == asked.lower()), None)
        # An app may call its command something else, or have several.
        is_ours = verb in ("login", "logout") and (name or fields.get("command") == "/bot")
        if not (is_ours and user and self.logins.notes.can_reach(target)):
            return False
        try:
            if name is None:
                known = ", ".join(f"`{each}`" for each in servers)
                text = f"Use `/bot {verb} NAME` with one of {known}{did_you_mean(asked[:80], servers)}."
            elif servers[name].table.oauth == "shared":
                text = f"Everybody shares one login to {name}. An operator can run `moonbus {verb} {name}`."
            else:
                login = ServerLogin(self.logins, name, in_public=False)
                text = await (_log_in if verb == "login" else _log_out)(scope.child(verb), login, target)
        except Failure as failure:
            text = failure.message
        with suppress(Failure):
            await self.logins.notes.whisper(scope.child("note"), target, user, text)
        return True


async def _log_in(scope: Scope, login: ServerLogin, target: Json) -> str:
    tool = login.connecting_tool("connect", is_needed=True)

    async def connect(place: Scope) -> None:
        work = partial(place.child("connect").once, "mcp.connect", login.name, partial(tool.run, {}, place))
        await place.limit_time(tool.timeout, work, parked=False)

    await with_login(scope, tool, target, connect)
    return Outcome("done").sentence(login.name)


async def _log_out(scope: Scope, login: ServerLogin, _: Json) -> str:
    async def log_out() -> Json:
        account = login.account(scope)
        revoked = await account.log_out()
        log.info("logged out", audit=True, server=login.name, user=account.user, revoked=bool(revoked))
        text = _AFTER_LOGOUT[revoked].format(name=login.name)
        entry = AuditEntry("logout", "done", account.user, detail=login.name)
        return text if revoked is None else WithAction(text, entry.adding("decision"))

    return str(await scope.once("mcp.logout", login.name, log_out))
