"""Carries an edit or a deletion in Slack into the conversations that took the message in."""

from worker.agent.history import amendments, transcript
from worker.agent.history.amendments import Amendment
from worker.agent.history.conversation import Conversation
from worker.agent.history.quotes import quotes_in
from worker.bus.client import Bus
from worker.core import data
from worker.core.errors import Retry
from worker.core.event import Event
from worker.core.foreign_json import items, string
from worker.core.run import Action
from worker.effects.call import Call

EVENT_TYPES = ("slack.edit", "slack.delete")

_LONGEST_BYTES = 40_000  # what Slack takes in one message


async def carry_over(bus: Bus, call: Call) -> None:
    """Each write here is harmless to repeat, so nothing is journalled: a journal would be one more copy."""
    event = call.scope.event
    if not event.thread or not (ts := string(event.fields.get("ts"))):
        return
    amendment = Amendment(ts=ts, time=event.time)
    if event.type == "slack.edit":
        amendment["text"] = transcript.clip(string(event.fields.get("text")), _LONGEST_BYTES)
    noting = {"thread": event.thread, "ts": ts, "time": repr(event.time), "amendment": data.dumps(amendment)}
    for id in items(await bus.act(Action("history.amend", noting))):
        conversation = Conversation.from_record(id, await bus.act(Action("history.read", {"id": id})))
        if not await bus.act(_rewriting(conversation, event, ts)):
            raise Retry("the conversation changed while an edit was written into it")


def _rewriting(conversation: Conversation, event: Event, ts: str) -> Action:
    is_deleted, summary = event.type == "slack.delete", None
    before = string(event.fields.get("text" if is_deleted else "previous_text"))
    asked = [turn["ts"] for turn in conversation.turns if "ts" in turn]
    for turn in conversation.turns:
        if "user" not in turn and all(quote["ts"] != ts for _, quote in quotes_in(turn["messages"])):
            amendments.add_missing_quote(turn["messages"], ts, before, is_own_turn=turn.get("ts") == ts)
    if (
        is_deleted
        and conversation.summary
        and ts not in conversation.taken_in
        and ts < min(asked, default="~")
    ):
        summary = conversation.summary
        conversation.summary = amendments.remove_from_summarised(
            summary, conversation.stored_messages, before
        )
    conversation.amend()
    return conversation.rewriting(summary)
