"""Closes the card of an approval or a form, also when its run has gone on without the answer.

That happens when a timeout around the wait, such as that of `bus.parallel`, ends it.
"""

import sys
from contextlib import suppress
from dataclasses import asdict, dataclass

from worker.bus.client import Bus
from worker.core import data
from worker.core.errors import Failure, TooNew
from worker.core.event import INTERNAL, Event
from worker.core.run import Action, Scope
from worker.effects.call import Call
from worker.slack.bindings.edit_queue import EditQueue
from worker.slack.bindings.posts import Posts, Sent
from worker.slack.format import cards
from worker.slack.format.compose import Piece
from worker.slack.place import Place

FORMAT = 1
EVENT_TYPE = f"{INTERNAL}slack.card_abandoned"
VOID = {"approved": False, "void": True}
"""The answer to a card that nobody waits for. A retry of a dead run asks again, with a new card."""


def voiding(wait_key: str) -> Action:
    """Sees that no click on the card with this wait ever counts."""
    return Action("wait.answer", {"key": wait_key, "value": data.dumps(VOID)})


@dataclass(frozen=True, slots=True)
class CardClosing:
    """Each `scope` is that of the asking call."""

    bus: Bus
    posts: Posts
    edits: EditQueue

    async def close(self, scope: Scope, card: Sent, verdict: str) -> None:
        await self._edit(scope, Place.of(card.message), cards.closed(card.piece, verdict))

    async def close_if_abandoned(self, scope: Scope, card: Sent) -> None:
        piece = cards.closed(card.piece, "This request is closed, because it ran out of time.")
        event = Event(EVENT_TYPE, data={"v": FORMAT, "place": asdict(Place.of(card.message)), "piece": piece})
        offer = self.bus.offer(event, event.id) | {"max_backlog": sys.maxsize}
        await scope.if_abandoned(
            Action("slack.card_abandoned", {"closing": scope.child("closed").key, "offer": offer})
        )

    async def abandoned(self, call: Call) -> None:
        """Handles the event that `close_if_abandoned` has arranged."""
        about = call.scope.event.data
        if about["v"] > FORMAT:
            raise TooNew("the closing of a card", about["v"])
        await self._edit(call.scope, Place(**about["place"]), about["piece"])

    async def _edit(self, scope: Scope, place: Place, piece: Piece) -> None:
        with suppress(Failure):  # a deleted card does not undo the answer
            await self.posts.update(scope.child("closed"), place, [piece], self.edits.queue)
