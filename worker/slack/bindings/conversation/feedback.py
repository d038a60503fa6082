"""People's votes on answers: one for each person and answer, and the latest wins."""

import time
from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass
from typing import cast

from worker.bus.client import Bus
from worker.core import data
from worker.core.chat import VOTED
from worker.core.event import Event
from worker.core.foreign_json import Table, string, table, tables
from worker.core.forgetting import Forgetting
from worker.core.run import Action, Scope
from worker.core.telemetry import metrics
from worker.slack.bindings.directory import Directory
from worker.slack.bindings.messages import permalink
from worker.slack.format.thumbs import choice_in
from worker.slack.place import TS, Place

FORMAT = 1
MOST_VOTES = 10_000
KEEP_SECONDS = 400 * 24 * 3600

_PAGE = 500


@dataclass(frozen=True, slots=True)
class Vote:
    vote: str
    """`up` or `down`."""
    time: float
    user: str
    channel: str
    ts: str
    """Of the message with the thumbs, which is the answer's last."""
    thread: str
    link: str
    run: str
    conversation: str | None
    v: int = FORMAT


async def take_vote(bus: Bus, directory: Directory, scope: Scope) -> None:
    """Handles a click on a thumb."""
    fields = scope.event.fields
    choice, user = choice_in(string(table(fields.get("action")).get("value"))), string(fields.get("user"))
    if not (choice and user):
        return
    place, ts = Place.of_message(fields), fields["ts"]
    link, clicked = permalink(await directory.address(), place, ts), _time_of_click(scope.event)
    vote = Vote(
        choice.vote, clicked, user, place.channel, ts, place.thread, link, choice.run, choice.conversation
    )
    about = {"score": int(vote.vote == "up"), "user": user, "channel": place.channel, "ts": ts}
    voted = Event(VOTED, data=about | {"conversation": vote.conversation or place.thread})
    arguments = {
        "name": f"{place.channel}:{ts}:{user}",
        "vote": vote.vote,
        "time": f"{clicked:.6f}",
        "record": data.dumps(asdict(vote)),
        "most": MOST_VOTES,
        "seconds": KEEP_SECONDS,
        "offer": bus.offer(voted),
    }
    scope = scope.child("vote")
    is_replay = scope.is_recorded
    if await scope.commit(Action("slack.vote", arguments)) and not is_replay:
        metrics.FEEDBACK.labels(vote.vote).inc()


async def latest_votes(bus: Bus) -> AsyncIterator[Table]:
    """Newest first, each with the fields of a `Vote`."""
    order, since = bus.key("slack", "votes", "order"), time.time() - KEEP_SECONDS
    names = cast(list[str], await bus.redis.zrevrangebyscore(order, "+inf", since))
    for start in range(0, len(names), _PAGE):
        for record in await bus.redis.hmget(bus.key("slack", "votes"), names[start : start + _PAGE]):
            if record:
                yield data.loads(record)


async def forget_user(forgetting: Forgetting) -> None:
    forget = Action("slack.forget_votes", {"user": forgetting.user})
    forgetting.removed["feedback"] += await forgetting.storage.act(forget)


def _time_of_click(event: Event) -> float:
    """By Slack's clock, since two quick clicks can reach two gateways and be handled in either order."""
    stamps = (string(action.get("action_ts")) for action in tables(table(event.data).get("actions")))
    return next((float(stamp) for stamp in stamps if TS.fullmatch(stamp)), event.time)
