"""Takes one person out of the conversations: their turns, and their words in the turns of others."""

import re
import time
from collections.abc import Mapping, Sequence

from worker.agent.files.attachments import attachments_in
from worker.agent.history import quotes
from worker.agent.history.amendments import DELETED, add_missing_quote, amend
from worker.agent.history.conversation import Conversation, StoredTurn
from worker.agent.models.step import Message, Quote, UserMessage
from worker.core import data
from worker.core.data import Json
from worker.core.forgetting import Forgetting, Remnant, Said, Thread
from worker.core.run import Action

_TRIES = 3
"""A turn that ends meanwhile may compact or amend the conversation."""
_SET_ASIDE = re.compile(r"result-[0-9a-f]{10}")
_LABEL = re.compile(r"(?<=\n)\S[^\n]{0,99}: \Z")
"""The author's name before a message of the thread."""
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
    is_named = forgetting.is_named_in(data.dumps(conversation.turns))
    threads = await _threads_of(id, forgetting) if is_named or unsigned or conversation.summary else []
    said = [message for thread in threads for message in thread.messages]
    authors = {message.ts: message.user for message in said}
    for turn in unsigned:
        if asker := authors.get(turn.get("ts", "")):
            turn["user"] = asker
        elif _was_recorded(turn, id, forgetting):
            turn["user"] = user
    own = [turn for turn in conversation.turns if turn.get("user") == user]
    _add_missing_quotes(unsigned, [message for message in said if message.user == user])
    quoted = _remove_words(conversation, user, authors)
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


def _remove_words(conversation: Conversation, user: str, authors: Mapping[str, str]) -> int:
    """As if each of their messages had been deleted. Returns how many were in the turns of others."""

    def quoted_in(messages: list[Message]) -> list[tuple[UserMessage, Quote]]:
        return [
            (message, quote)
            for message, quote in quotes.quotes_in(messages)
            if quote["user"] == user
            or (authors.get(quote["ts"]) == user and quotes.text_of(message, quote) != DELETED)
        ]

    def ts_in(messages: list[Message]) -> set[str]:
        shared = {each.get("ts", "") for each in attachments_in(messages) if each.get("user") == user}
        return (shared - {""}) | {quote["ts"] for _, quote in quoted_in(messages)}

    others = (turn for turn in conversation.turns if turn.get("user") != user)
    count = len(ts_in([message for turn in others for message in turn["messages"]]))
    messages = conversation.stored_messages
    theirs, doomed = quoted_in(messages), ts_in(messages)
    for _, quote in theirs:
        quote.pop("amended", None)
    for ts in sorted(doomed):
        amend(messages, {"ts": ts, "time": time.time()})
    for message, quote in theirs:
        quote["user"] = ""
        if label := _LABEL.search(message["text"], 0, quote["start"]):
            quote["start"] = label.start()
            quotes.replace_text(message, quote, DELETED)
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
