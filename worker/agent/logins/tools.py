"""The tools that a turn gets from the servers that need a login."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from worker.agent.logins.account import Account
from worker.agent.logins.servers import LoginServers
from worker.agent.logins.waiting import LoginWait
from worker.agent.tools.mcp import free_name, possible_names, spec_of
from worker.agent.tools.mcp_listing import Listed
from worker.agent.turn.logins import ConnectTool, LoginTool
from worker.core import data
from worker.core.asker import Asker
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.logins import LoginNotes
from worker.core.run import Scope
from worker.core.telemetry.logs import log
from worker.core.tool import Tool

_NO_ARGUMENTS = {"type": "object", "properties": {}}


@dataclass(frozen=True, slots=True)
class Logins:
    servers: LoginServers
    notes: LoginNotes
    queue: str | None

    async def tools(self, scope: Scope, taken: Collection[str]) -> list[Tool]:
        """What the asker's logins were last offered, and for each server a tool that connects to it."""
        found: list[Tool] = []
        names = set(taken)
        for name, server in self.servers.all.items():
            login = ServerLogin(self, name)
            try:
                known = await login.account(scope).known_tools()
            except Failure:  # its connecting tool says why
                known = None
            names.add(own := free_name(name, f"connect_{name}", names))
            found.append(login.connecting_tool(own, is_needed=known is None))
            for listed in known or ():
                plain = server.table.prefix + listed.name
                names.add(own := free_name(name, plain, names))
                # Which of its two names it has depends on the asker's other logins. Its rules must not.
                others = tuple(each for each in possible_names(name, plain)[:2] if each != own)
                spec = spec_of(own, server.table, listed)
                spec["other_names"] = others
                found.append(LoginTool(**spec, run=partial(login.call, listed), server=name, login=login))
        return found


@dataclass(frozen=True, slots=True)
class ServerLogin:
    """Implements `turn.logins.Login`. It holds no person: each method takes the asker from its own run."""

    logins: Logins
    name: str
    in_public: bool = True

    def account(self, scope: Scope) -> Account:
        return self.logins.servers.account(self.name, Asker.of(scope.event).user)

    def connecting_tool(self, name: str, *, is_needed: bool) -> ConnectTool:
        return ConnectTool(
            name,
            f"Connects to {self.name}, whose tools you get only after this call. Use it when the request"
            " needs that service, before you hand the work to another agent. If the person has to log in,"
            " they are sent a link, and this call waits for them.",
            _NO_ARGUMENTS,
            self.connect,
            self.name,
            self,
            is_needed,
            idempotent=True,
            timeout=self.logins.servers.all[self.name].table.timeout,
        )

    async def connect(self, _: dict[str, Json], scope: Scope) -> Json:
        await self.account(scope).connect()
        return f"Connected to {self.name}. From now on you have those of its tools that you may use."

    async def call(self, tool: Listed, arguments: dict[str, Json], scope: Scope) -> Json:
        return (await self.account(scope).call(tool, arguments)).for_the_model()

    async def refresh(self, scope: Scope) -> None:
        await self.account(scope).authorization.refresh_if_due()

    async def obtain(self, scope: Scope, target: Json, challenge: str) -> None:
        account, name, notes = self.account(scope), self.name, self.logins.notes
        if account.user is None:
            problem = f"the shared login to {name} is missing or has ended"
            log.warning(f"{problem}; run `moonbus login {name}`")
            raise Failure(f"{problem}; an operator must run `moonbus login {name}`", "denied")
        if not notes.can_reach(target):
            problem = f"{name} needs a login, and this run has no Slack channel to send the link to"
            raise Failure(f"{problem}; the person can use `/bot login {name}`", "denied")
        wait = LoginWait(account, account.user, notes, target, self.logins.queue, self.in_public)
        outcome = await wait.run(scope, data.loads(challenge))
        if outcome.how != "done":
            raise Failure(outcome.sentence(name), "denied")
