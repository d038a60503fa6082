"""Publishing an event together with the state that it was derived from."""

from worker.bus.client import Bus
from worker.core.event import Event


async def publish_and_swap(
    bus: Bus, event: Event, dedupe: str | None, *, key: str, old: str, new: str, seconds: int
) -> bool | None:
    """Publish `event` and change `key` from `old` ("" for absent) to `new`: both or neither.

    Returns as `Bus.publish` does, or None if `key` has changed, and the caller must decide again.
    `new` must be unique to this call, since it is how a resent script knows its own work.
    """
    arguments = {"offer": bus.offer(event, dedupe), "key": key, "old": old, "new": new, "seconds": seconds}
    outcome = await bus.script("guarded", arguments)
    return None if outcome == "changed" else bus.published(outcome)
