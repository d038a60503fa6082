"""The orchestration tools. A child is an event on the bus: any worker runs it, and its parent parks."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from hashlib import blake2b

from worker.agent.history.conversation import SCRATCH_SECONDS
from worker.agent.turn import patience
from worker.agent.turn.plan import Plan, TurnTool
from worker.agent.turn.request import MAX_DEPTH
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure, did_you_mean
from worker.core.event import Event
from worker.core.run import Action, Scope

EVENT_TYPE = "moonbus.child"
FORMAT = 1
MAX_CHILDREN = 16
"""The most child agents that one turn may start, counting their own children."""
MAX_PROMPTS = 64
"""The most prompts that one child may be sent."""
MAX_NOTES = 32
WAIT_SECONDS = 3600

_TEXT = {"type": "string", "minLength": 1, "maxLength": 100_000}
_ID = {"id": {"type": "string", "description": "As returned when the child was spawned."}}
_CHILD = {
    "prompt": {**_TEXT, "description": "The whole task. The child sees nothing of your conversation."},
    "system_prompt": _TEXT,
    "tools": {"type": "array", "items": {"type": "string"}, "description": "Some of yours; by default all."},
}
_SEVERAL = {
    "type": "array",
    "items": {"type": "object", "properties": _CHILD, "required": ["prompt"]},
    "minItems": 1,
    "maxItems": MAX_CHILDREN,
}
_SECONDS = {"type": "number", "exclusiveMinimum": 0, "maximum": 24 * WAIT_SECONDS}

_TOOLS: dict[str, tuple[str, dict[str, Json], list[str]]] = {
    "spawn_agent": ("Start a child agent on a task. Returns its id at once.", _CHILD, ["prompt"]),
    "spawn_agents": ("Start several child agents side by side.", {"agents": _SEVERAL}, ["agents"]),
    "send_prompt": ("Give a child a further prompt.", {**_ID, "prompt": _TEXT}, ["id", "prompt"]),
    "get_status": ("See how a child is doing and what it has sent you, without waiting.", _ID, ["id"]),
    "wait_for_done": (
        "Wait for a child and return its answer.",
        {**_ID, "timeout_seconds": _SECONDS},
        ["id"],
    ),
    "send_to_parent": (
        "Leave a message for the agent that spawned you. It gets your final answer anyway.",
        {"message": {**_TEXT, "maxLength": 8000}},
        ["message"],
    ),
}
NAMES = tuple(_TOOLS)

Offer = Callable[[Event], dict[str, Json]]
"""Makes an event ready for a Redis action to publish. Raises ValueError."""


@dataclass(frozen=True, slots=True)
class _Children:
    """Has a method for each of the tools."""

    parent: Plan
    offer: Offer

    async def spawn_agent(self, arguments: dict[str, Json], scope: Scope) -> Json:
        return (await self.spawn_agents({"agents": [arguments]}, scope))[0]

    async def spawn_agents(self, arguments: dict[str, Json], scope: Scope) -> Json:
        """All of them or none."""
        lineage = self.parent.heir
        if lineage.depth > MAX_DEPTH:
            raise Failure(f"agents may be nested only {MAX_DEPTH} deep; do the task yourself", "limit")
        children = [self._child(scope.child(index), each) for index, each in enumerate(arguments["agents"])]
        terms = {"family": lineage.family, "most": MAX_CHILDREN, "children": children, "v": FORMAT}
        await self._commit(scope.child("spawn"), "children.spawn", terms)
        return [{"id": child["id"], "status": "running"} for child in children]

    async def send_prompt(self, arguments: dict[str, Json], scope: Scope) -> Json:
        id = arguments["id"]
        orders = await self._commit(scope.child("orders"), "children.orders", {"id": id})
        prompt = self._prompt(scope, id, orders, arguments["prompt"])
        await self._commit(scope.child("send"), "children.prompt", {"id": id, "most": MAX_PROMPTS, **prompt})
        return {"id": id, "status": "running"}

    async def get_status(self, arguments: dict[str, Json], scope: Scope) -> Json:
        return await self._commit(scope, "children.status", {"id": arguments["id"]})

    async def wait_for_done(self, arguments: dict[str, Json], scope: Scope) -> Json:
        id, seconds = arguments["id"], arguments.get("timeout_seconds", WAIT_SECONDS)
        waiting = scope.child("wait")
        await waiting.expect("agent.child", id, seconds)
        await self._commit(scope.child("watch"), "children.watch", {"id": id, "key": waiting.key})
        status = await waiting.wait()
        if status is None:
            raise Failure(f"{id} is still running after {seconds:g} s; wait again or go on without it")
        notes = "".join(f"\n\n[{id} sent you] {note}" for note in status.get("messages", []))
        if status["status"] == "failed":
            raise Failure(f"{id} failed: {status['error']}{notes}")
        return status["answer"] + notes

    async def send_to_parent(self, arguments: dict[str, Json], scope: Scope) -> Json:
        if (id := self.parent.request.lineage.child_id) is None:
            raise Failure("you have no parent: you were not started by another agent")
        await scope.commit(
            Action("children.note", {"id": id, "text": arguments["message"], "most": MAX_NOTES})
        )
        return "sent"

    def _child(self, scope: Scope, wishes: dict[str, Json]) -> dict[str, Json]:
        id, parent = id_at(scope.key), self.parent
        lineage = replace(parent.heir, child_id=id)
        for name in wishes.get("tools", []):
            if name not in (lineage.tools or []):
                raise Failure(f'you have no tool "{name}" to give{did_you_mean(name, lineage.tools or [])}')
        if "tools" in wishes:
            given = {*wishes["tools"], "send_to_parent"}
            lineage = replace(lineage, tools=[name for name in lineage.tools or [] if name in given])
        orders = {
            "v": FORMAT,
            "profile": parent.request.profile_name,
            "model": parent.endpoint.model,
            "system": wishes.get("system_prompt", parent.request.options.system),
            "patience": patience.in_a_worker(parent.request.options),
            "lineage": asdict(lineage),
            "origin": scope.event.origin,
            "handler": handler_behind(scope),
        }
        return {"id": id, "orders": data.dumps(orders), **self._prompt(scope, id, orders, wishes["prompt"])}

    def _prompt(self, scope: Scope, id: str, orders: dict[str, Json], prompt: str) -> dict[str, Json]:
        # With these fields, the child's budgets and approvals are those of the person who asked.
        fields = {name: value for name, value in scope.event.fields.items() if name in ("user", "channel")}
        event = Event(
            EVENT_TYPE, id, {**orders, "prompt": prompt}, fields, _short(scope.key), hops=scope.event.hops
        )
        try:
            return {"prompt": event.id, "offer": self.offer(event)}
        except ValueError as error:
            raise Failure(f"the child could not be started: {error}", "too_large") from None

    async def _commit(self, scope: Scope, action: str, arguments: dict[str, Json]) -> Json:
        terms = {"parent": self.parent.session, "seconds": SCRATCH_SECONDS}
        return await scope.commit(Action(action, arguments | terms))


def child_tools(offer: Offer) -> list[TurnTool]:
    async def run(name: str, parent: Plan, arguments: dict[str, Json], scope: Scope) -> Json:
        return await getattr(_Children(parent, offer), name)(arguments, scope)

    return [
        TurnTool(
            name,
            description,
            {"type": "object", "properties": properties, "required": required},
            partial(run, name),
            "builtin",
            resumable=True,
        )
        for name, (description, properties, required) in _TOOLS.items()
    ]


async def report(scope: Scope, event: dict[str, Json], outcome: dict[str, str]) -> None:
    """Record the `answer` or `error` of the child's prompt `event`, and wake whoever waits for it."""
    await scope.commit(Action("children.finish", {"id": event["thread"], "prompt": event["id"], **outcome}))


async def is_dismissed(scope: Scope) -> bool:
    """Whether the run that sent the child its prompt `scope.event` was cancelled before its turn came."""
    terms = {"id": scope.event.thread, "prompt": scope.event.id}
    return bool(await scope.commit(Action("children.is_dismissed", terms)))


def handler_behind(scope: Scope) -> str:
    """The run's own handler, or for a child, the one whose turn began it all."""
    is_child = scope.event.type == EVENT_TYPE
    return str(scope.event.data.get("handler", scope.handler)) if is_child else scope.handler


def id_at(key: str) -> str:
    """The id of the child that is spawned at this place of a journal."""
    return f"agent-{_short(key)}"


def _short(key: str) -> str:
    return blake2b(key.encode(), digest_size=6).hexdigest()
