"""Takes one person out of the conversations: their turns, and their words in the turns of others."""

import re
import time
from collections.abc import Sequence

from worker.agent.files.attachments import attachments_in
from worker.agent.history import quotes
from worker.agent.history.amendments import add_missing_quote, amend
from worker.agent.history.conversation import Conversation, StoredTurn
from worker.core import data
from worker.core.data import Json
from worker.core.forgetting import Forgetting, Remnant, Said, Thread
from worker.core.run import Action

_TRIES = 3
"""A turn that ends meanwhile may compact or amend the conversation."""
_SET_ASIDE = re.compile(r"result-[0-9a-f]{10}")
_WHOLE = "`moonbus history forget ID` deletes the whole conversation."


async def forget_turns(forgetting: Forgetting) -> None:
    storage = forgetting.storage
    forgetting.removed["turns"] += 0
    for id in sorted({id async for id in storage.names_after("conversation:")}):
        for _ in range(_TRIES):
            if await _forget_in(id, forgetting):
                break
        else:
            forgetting.left.append(Remnant("conversation", id, "It kept changing; run this command again."))
    async for id in storage.names_after("child:"):
        removal = Action("children.forget_user", {"id": id, "user": forgetting.user})
        forgetting.removed["child agents"] += await storage.act(removal)


async def _forget_in(id: str, forgetting: Forgetting) -> bool:
    """False if somebody else changed the conversation meanwhile."""
    user, storage = forgetting.user, forgetting.storage
    conversation = Conversation.from_record(id, await storage.act(Action("history.read", {"id": id})))
    unsigned = [turn for turn in conversation.turns if "user" not in turn]
    threads = await _threads_of(id, forgetting) if unsigned or conversation.summary else []
    said = [message for thread in threads for message in thread.messages]
    authors = {message.ts: message.user for message in said}
    for turn in unsigned:
        # Kept, since the cached thread and the run records that tell it are about to go.
        if asker := authors.get(turn.get("ts", "")) or (
            user if _was_recorded(turn, id, forgetting) else None
        ):
            turn["user"] = asker
    own = [turn for turn in conversation.turns if turn.get("user") == user]
    _add_missing_quotes(unsigned, [message for message in said if message.user == user])
    quoted = _remove_words(conversation, user)
    if (own or quoted) and not await storage.act(conversation.rewriting()):
        return False
    forgetting.removed["quoted messages"] += quoted
    forgetting.removed["turns"] += await storage.act(_removal(conversation, own, user))

    is_unread = not threads or not all(thread.is_whole for thread in threads)
    was_here = own or quoted or user in authors.values() or id in forgetting.prompts
    if conversation.summary and (was_here or is_unread or forgetting.is_named_in(conversation.summary)):
        forgetting.left.append(Remnant("summary", id, f"A summary does not say whose words it has. {_WHOLE}"))
    if any("user" not in turn for turn in unsigned):
        why = "It has turns from an earlier version, and nothing tells who asked them."
        forgetting.left.append(Remnant("conversation", id, f"{why} {_WHOLE}"))
    elif forgetting.is_named_in(data.dumps([turn for turn in conversation.turns if turn not in own])):
        forgetting.left.append(
            Remnant("conversation", id, f"Somebody else's turn names the person. {_WHOLE}")
        )
    return True


async def _threads_of(id: str, forgetting: Forgetting) -> list[Thread]:
    taken_in = await forgetting.storage.act(Action("history.threads", {"id": id}))
    return [await forgetting.read_thread(name) for name in taken_in or [id]]


def _was_recorded(turn: StoredTurn, id: str, forgetting: Forgetting) -> bool:
    """Whether its prompt, which follows whatever was put before it, is in a record of the person's runs."""
    text = next((f"\n\n{each['text']}" for each in reversed(turn["messages"]) if each["role"] == "user"), "")
    return any(
        text.endswith(f"\n\n{start}") or (len(start) > 100 and f"\n\n{start}" in text)
        for start in forgetting.prompts.get(id, ())
    )


def _add_missing_quotes(turns: list[StoredTurn], said: Sequence[Said]) -> None:
    for turn in turns:
        for message in said:
            if all(quote["ts"] != message.ts for _, quote in quotes.quotes_in(turn["messages"])):
                add_missing_quote(turn["messages"], message.ts, message.text, is_own_turn=False)
    authors = {message.ts: message.user for message in said}
    for _, quote in quotes.quotes_in(message for turn in turns for message in turn["messages"]):
        quote["user"] = authors.get(quote["ts"], quote["user"])


def _remove_words(conversation: Conversation, user: str) -> int:
    """As if they had deleted each of their messages. Returns how many of those are in the turns of others."""
    messages = conversation.stored_messages
    theirs = [each for each in quotes.quotes_in(messages) if each[1]["user"] == user]
    others = [
        message for turn in conversation.turns if turn.get("user") != user for message in turn["messages"]
    ]
    count = sum(quote["user"] == user for _, quote in quotes.quotes_in(others))
    count += sum(each.get("user") == user for each in attachments_in(others))
    shared = [each["ts"] for each in attachments_in(messages) if each.get("user") == user and "ts" in each]
    for _, quote in theirs:
        quote.pop("amended", None)
    for ts in dict.fromkeys([*(quote["ts"] for _, quote in theirs), *shared]):
        amend(messages, {"ts": ts, "time": time.time()})
    for _, quote in theirs:
        quote["user"] = ""
    return count


def _removal(conversation: Conversation, own: list[StoredTurn], user: str) -> Action:
    texts = [data.dumps(turn) for turn in own]
    kept = (turn for turn in (*conversation.turns, *conversation.parked) if turn.get("user") != user)
    in_use = quotes.quotes_in(message for turn in kept for message in turn["messages"])
    terms: dict[str, Json] = {
        "id": conversation.id,
        "user": user,
        "turns": texts,
        "results": _SET_ASIDE.findall(" ".join(texts)),
        "others": {quote["ts"]: True for _, quote in in_use if quote["user"] not in ("", user)},
    }
    return Action("history.forget_turns", terms)
