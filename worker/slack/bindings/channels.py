"""Reads a channel together with its threads, as one run of messages."""

from dataclasses import replace

from worker.core.errors import Failure
from worker.core.foreign_json import Table, string
from worker.slack.bindings.messages import MAX_CHARACTERS, MAX_MESSAGES, Messages, TimeRange
from worker.slack.place import Place, order_of

LOOK_BACK_SECONDS = 7 * 86400
"""Slack finds replies only by their root. Too low misses replies to old threads; too high costs calls."""


async def with_replies(messages: Messages, place: Place, span: TimeRange) -> tuple[list[Table], bool]:
    """The earliest messages of the span, oldest first, and whether there are later ones."""
    roots = await _roots(messages, place, span)
    found = [root for root in roots if span.holds(root["ts"])]
    truncated = _cut(found, span)
    for root in roots:
        if truncated and order_of(root["ts"]) >= order_of(found[-1]["ts"]):
            break  # its replies are later still
        if _may_have_news(root, span):
            replies, more = await _replies(messages, Place(place.channel, root["ts"]), span)
            found = list({each["ts"]: each for each in (*replies, *found)}.values())  # broadcasts come twice
            truncated = _cut(found, span) or more or truncated
            if truncated:  # so that no thread's later replies get ahead of what was left unread
                last = min(found[-1]["ts"], (replies if more else found)[-1]["ts"], key=order_of)
                found = [each for each in found if order_of(each["ts"]) <= order_of(last)]
                span = replace(span, before=f"{float(last) + 0.000001:.6f}")
    return found, truncated


async def _roots(messages: Messages, place: Place, span: TimeRange) -> list[Table]:
    start = f"{max(float(span.after or 0) - LOOK_BACK_SECONDS, 0):.6f}"
    roots, has_earlier = await messages.fetch(place, TimeRange(start, span.before))
    if has_earlier and span.holds(roots[0]["ts"]):
        limits = f"{MAX_MESSAGES:,} messages or {MAX_CHARACTERS:,} characters outside threads"
        raise Failure(f"that span of the channel has over {limits}; choose a shorter one", "too_large")
    return roots


async def _replies(messages: Messages, thread: Place, span: TimeRange) -> tuple[list[Table], bool]:
    try:
        return await messages.fetch(thread, span)
    except Failure as failure:
        if failure.code != "thread_not_found":
            raise
        return [], False  # deleted a moment ago


def _may_have_news(root: Table, span: TimeRange) -> bool:
    latest = string(root.get("latest_reply"))
    return bool(root.get("reply_count")) and (not latest or TimeRange(span.after).holds(latest))


def _cut(found: list[Table], span: TimeRange) -> bool:
    """Sort, keep what is within the limits, and say whether anything went."""
    found.sort(key=lambda message: order_of(message["ts"]))
    characters = 0
    for count, message in enumerate(found):
        if count >= span.limit or characters >= MAX_CHARACTERS:
            del found[count:]
            return True
        characters += len(message["text"])
    return False
