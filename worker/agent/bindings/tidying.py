"""After a run has died or was cancelled: keeps what its turns changed, and sees to its child agents.

All is read from the run's journal, at the paths that `turn/` writes.
"""

import re
from itertools import count

from worker.agent.history.conversation import KEPT_SECONDS, Conversation
from worker.agent.history.quotes import message_of
from worker.agent.models.step import Message
from worker.agent.turn import children
from worker.agent.turn.catch_up import prompt_of
from worker.agent.turn.unfinished import last_word, may_have_changed, with_results
from worker.bus.client import Bus
from worker.bus.endings import Ending, Remains
from worker.bus.journal.entries import Entry, digest_of
from worker.bus.unfinished import UnfinishedRuns
from worker.core import data
from worker.core.chat import Chat
from worker.core.event import Event
from worker.core.foreign_json import string
from worker.core.run import Action, Scope

_REASONS = {
    "dead": "its run became a dead letter",
    "cancelled": "an operator cancelled it",
    "deleted": "its event was deleted",
}
_CHILD = re.compile(r"agent-[0-9a-f]{12}")
_STEP = re.compile(r"(.+/step\d+)(?:/overflow\d+)?/model")


async def tidy(scope: Scope, ending: Ending, bus: Bus, chat: Chat) -> None:
    event, reason = ending.event or Event("", ending.lane), _REASONS[ending.how]
    for remains in ending.runs:
        here = scope.child(remains.run)
        for number, (path, start) in enumerate(remains.named("history.open").items()):
            storing = _storing(remains, path.removesuffix("/start"), start, event, chat, reason)
            # An entry even if there is nothing to store: a later attempt may come after the next turn.
            await here.child(f"turn{number}").once("agent.keep", None, _nothing, also=storing)
        if ending.how == "dead":
            continue  # a retry may need its children, and `run.failed` tells its parent
        is_child = remains.handler.endswith(f":{children.EVENT_TYPE}")
        if is_child:
            prompt = {"thread": ending.lane, "id": ending.event and ending.event.id}
            await children.report(here.child("report"), prompt, {"error": reason})
        if ids := _children_named_in(remains):
            terms = {"ids": ids, "run": remains.run, "parent": ending.lane if is_child else None}
            if busy := await here.child("children").commit(Action("children.dismiss", terms)):
                await UnfinishedRuns(bus).cancel_threads(set(busy))


async def _nothing() -> None:
    return None


def _storing(remains: Remains, turn: str, start: Entry, event: Event, chat: Chat, why: str) -> Action | None:
    """Adds the turn at the path `turn` to its conversation, if it must be and has not been."""
    entries, draft = remains.entries, data.loads(start.result["plan"])
    timed = entries.get(f"{turn}/timed")
    id = draft["conversation"] if "conversation" in draft else _guess_conversation(start, event, chat)
    if id is None or f"{turn}/end" in entries or (timed and timed.failure):
        return None
    revised = entries.get(f"{turn}/hooks")
    prompt = message_of(prompt_of(((revised and revised.result) or draft)["prompt"], event))
    messages = [prompt, *_steps(remains, f"{turn}/timed" if remains.at_or_below(f"{turn}/timed") else turn)]
    tools = {name for group in draft["tools"].values() for name in group}
    if not may_have_changed(messages, tools.difference(draft.get("read_only", ()))):
        return None
    return Conversation.from_record(id, start.result).appending(
        f"{remains.run}/{turn}",
        event,
        [*messages, last_word(why)],
        {},
        draft.get("kept_seconds", KEPT_SECONDS),
        for_now=True,
    )


def _guess_conversation(start: Entry, event: Event, chat: Chat) -> str | None:
    """Version 0.1.0 journalled only a digest of the id, which is most often the event's thread."""
    names = (event.thread, string(event.fields.get("thread_ts")), string(event.fields.get("channel")))
    ids = (chat.conversation_of(name, event) for name in names if name)
    return next((id for id in ids if digest_of("history.open", id) == start.digest), None)


def _steps(remains: Remains, loop: str) -> list[Message]:
    """The steps that called tools. Of a call that did not end nothing is taken, since no filter saw it."""
    messages: list[Message] = []
    answers = {
        found[1]: entry.result
        for path, entry in remains.named("agent.step").items()
        if entry.result and (found := _STEP.fullmatch(path))
    }
    for step in (f"{loop}/step{number}" for number in count(1)):
        answer, after = answers.get(step), _steered(remains, f"{step}/after")
        messages += _steered(remains, f"{step}/before")
        is_whole = answer and answer["stop_reason"] in ("tool_calls", "end_turn")
        calls = answer["message"].get("calls") if answer and is_whole else None
        if not (calls or after):
            break
        if answer and calls:
            paths = {number: f"{step}/call{number}" for number in range(1, len(calls) + 1)}
            results = {n: entry.result for n, path in paths.items() if (entry := remains.entries.get(path))}
            not_run = [
                n for n, path in paths.items() if after or remains.stopped_at_a_wait(f"{path}/approval")
            ]
            messages += with_results(answer["message"], results, not_run)
        messages += after
    return messages


def _steered(remains: Remains, path: str) -> list[Message]:
    entry = remains.entries.get(path)
    return list(entry.result["messages"]) if entry and entry.result else []


def _children_named_in(remains: Remains) -> list[str]:
    """Every id that may be a child's. `children.dismiss` checks whose it is."""
    results = [*remains.named("tool.call").values(), *remains.named("agent.ask").values()]
    ids = {id for entry in results for id in _CHILD.findall(data.dumps(entry.result))}
    for path in remains.named("children.spawn"):  # its tool call did not end
        call = f"{remains.run}/{path.removesuffix('/spawn')}"
        ids.update(children.id_at(f"{call}/{index}") for index in range(children.MAX_CHILDREN))
    return sorted(ids)
