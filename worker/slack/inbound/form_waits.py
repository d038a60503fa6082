"""The open forms in Redis, for whoever fills one in: the gateway, `moonbus chat` or a test."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from worker.bus.client import Bus
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.event import new_id
from worker.core.foreign_json import Table, items, table
from worker.core.run import Action
from worker.slack.client import ApiError
from worker.slack.forms.fields import Form

FORMAT = 1
REDIS_ACTIONS = Path(__file__).with_name("form_waits.redis.lua")

Ask = Callable[[str, Table], Awaitable[Table]]
"""Calls a method of Slack's Web API."""


def terms_of(form: Form, users: list[str] | None, seconds: float) -> Table:
    """What is stored with a form's wait. With `users` None, it is for anybody."""
    return {"v": FORMAT, "form": form.as_table(), "users": users, "seconds": seconds}


@dataclass(frozen=True, slots=True)
class FormWaits:
    """A refusal is a `Failure` whose message is for the person."""

    bus: Bus
    ask: Ask
    everybody: frozenset[str] | None = None
    """Who may fill in a form that is for anybody, if the bot serves only some people."""

    def __post_init__(self) -> None:
        self.bus.scripts.add_actions([REDIS_ACTIONS])

    async def open_for(self, key: str, user: str) -> Form:
        found = await self.bus.act(Action("slack.form_look", {"key": key}))
        if "opening" not in found:
            raise _closed(table(found["receipt"]), user)
        terms = found["opening"]["r"]
        if terms["v"] > FORMAT:
            raise Failure("The bot is being upgraded. Try again in a minute.")
        await self._check(user, terms["users"])
        return Form.from_table(terms["form"])

    async def submit(self, key: str, user: str, entered: Mapping[str, Json]) -> None:
        """Returns only once the values are in the run's journal. Also raises `Invalid`."""
        values = (await self.open_for(key, user)).accept(entered)
        receipt = {"v": FORMAT, "id": new_id(), "user": user}
        answer = {"value": data.dumps({"user": user, "values": values}), "receipt": data.dumps(receipt)}
        found = await self.bus.act(Action("slack.form_submit", {"key": key, **answer}))
        if found["receipt"] != receipt:
            raise _closed(table(found["receipt"]), user)

    async def _check(self, user: str, users: list[str] | None) -> None:
        allowed = self.everybody if users is None else users
        if allowed is None or user in allowed:
            return
        problem = "You are not one of the people who may fill in this form."
        for group in (id for id in allowed if id.startswith("S")):
            try:
                if user in items(
                    (await self.ask("usergroups.users.list", {"usergroup": group})).get("users")
                ):
                    return
            except ApiError as error:
                problem = f"I could not look up who may fill in this form ({error.code}). Try again."
        raise Failure(problem, "denied")


def _closed(receipt: Table, user: str) -> Failure:
    if not receipt:
        return Failure("This form is no longer open.", "closed")
    if receipt["user"] == user:
        return Failure("You have filled in this form already, and those answers count.", "closed")
    return Failure("Somebody else has filled in this form already.", "closed")
