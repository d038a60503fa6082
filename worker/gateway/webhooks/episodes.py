"""Episodes: which notifications of a group belong to one incident, and which are mere copies."""

import time
from dataclasses import asdict, dataclass
from typing import Self

from worker.bus.client import Bus
from worker.core import data
from worker.core.event import new_id
from worker.core.serving.refusals import Refusal
from worker.gateway.webhooks.alert import FIRING, RESOLVED, Notification

FORMAT = 1
COPY_SECONDS = 300
SILENCE_SECONDS = 26 * 3600
"""A group that fires after this much silence starts a new episode. It outlasts a daily repeat_interval."""
KEEP_SECONDS = {FIRING: 30 * 24 * 3600, RESOLVED: SILENCE_SECONDS}


@dataclass(frozen=True, slots=True)
class Group:
    """What is remembered of a group: its latest published notification."""

    episode: str
    status: str
    identity: str
    heard_at: float
    started_at: float | None

    @classmethod
    def decode(cls, record: str) -> Self:
        fields = data.loads(record)
        if fields["v"] > FORMAT:
            raise Refusal(503, f"the group's record has format {fields['v']}, which needs a newer moonbus")
        return cls(**{name: fields[name] for name in cls.__dataclass_fields__})

    def encode(self) -> str:
        return data.dumps({"v": FORMAT, **asdict(self)})

    def is_continued_by(self, notification: Notification, now: float) -> bool:
        if self.status == RESOLVED:
            return notification.identity == self.identity  # the same resolve, sent again
        return notification.status == RESOLVED or now - self.heard_at < SILENCE_SECONDS


async def publish_alert(bus: Bus, notification: Notification, dedupe: str | None) -> bool:
    """Publish the notification in its episode. False if it is a copy."""
    key = bus.key(notification.thread)
    identity = notification.identity
    while True:
        record = await bus.redis.get(key)
        last = Group.decode(str(record)) if record else None
        now = time.time()
        if last and last.identity == identity and now - last.heard_at < COPY_SECONDS:
            return False
        episode, started_at = new_id(), notification.started_at
        if last and last.is_continued_by(notification, now):
            # The member that began an episode may have left the group since.
            episode, started_at = last.episode, last.started_at or started_at
        elif notification.status == FIRING:
            started_at = started_at or now
        group = Group(episode, notification.status, identity, now, started_at)
        published = await bus.publish_and_swap(
            notification.as_event(episode, started_at),
            dedupe,
            key=key,
            old=str(record or ""),
            new=group.encode(),
            seconds=KEEP_SECONDS[group.status],
        )
        if published is not None:
            return published
