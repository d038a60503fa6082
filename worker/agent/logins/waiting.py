"""A run's wait for its asker to log in. The link is made and sent within one entry, and is in none."""

from dataclasses import dataclass
from functools import partial

from worker.agent.logins.account import Account
from worker.agent.logins.outcomes import Outcome
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.logins import Link, LoginNotes
from worker.core.run import Scope

MAX_LINKS = 50
"""For one person and server. A link counts until an hour after it has expired."""


@dataclass(frozen=True, slots=True)
class LoginWait:
    account: Account
    user: str
    notes: LoginNotes
    target: Json
    queue: str | None
    in_public: bool
    """Whether the thread is told what the run waits for, and how that ended."""

    async def run(self, scope: Scope, challenge: dict[str, str]) -> Outcome:
        vault, server = self.account.vault, self.account.server
        seconds, wait = server.table.login_timeout, scope.child("answer")
        mine = {"run": scope.key.partition("/")[0], "seconds": seconds}
        await wait.expect("mcp.login", server.name, seconds)
        joining = vault.action("join", wait=wait.key, most_links=MAX_LINKS, **mine)
        joined = await scope.child("join").commit(joining)
        if "too_many" in joined:
            return Outcome("failed", f"this person was sent {MAX_LINKS} links lately; try again in an hour")
        if "answer" in joined:
            return Outcome.of(data.loads(joined["answer"]))
        if not joined["is_first"]:
            return Outcome.of(await wait.wait())

        announced, link = None, scope.child("link")
        try:
            await link.once("mcp.link", server.name, partial(self._send_link, link, challenge))
        except Failure as failure:
            outcome = Outcome("failed", failure.message)
        else:
            if self.in_public:
                text = f"I am waiting for you to log in to {server.name}, and have sent you a private link."
                text += f" It is good for {_span(seconds)}."
                announced = await self.notes.announce(
                    scope.child("told"), self.target, self.user, text, wait.key, seconds
                )
            outcome = Outcome.of(await wait.wait())
        ending = {"answer": outcome.as_answer(), "failed": outcome.how != "done"}
        await scope.child("leave").commit(vault.action("leave", **mine, **ending))
        await self.notes.conclude(scope.child("closed"), announced, self.user, outcome.sentence(server.name))
        return outcome

    async def _send_link(self, scope: Scope, challenge: dict[str, str]) -> None:
        name, seconds = self.account.server.name, self.account.server.table.login_timeout
        url, _ = await self.account.authorization.begin(Link(name, self.user, self.queue), challenge)
        text = (
            f"[Log in to {name}](<{url}>) so that I can use it in your name. The link works once, within"
            f" {_span(seconds)}. Keep it to yourself. `/bot logout {name}` ends the login."
        )
        try:
            await self.notes.whisper(scope, self.target, self.user, text)
        except Failure as failure:
            problem = f"the link could not be sent here ({failure.code})"
            raise Failure(f"{problem}; use `/bot login {name}`, then ask again") from None


def _span(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:g} seconds"
