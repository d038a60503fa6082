"""Private notes, which only one person sees."""

from collections.abc import Awaitable, Callable
from functools import partial

from worker.core.data import Json
from worker.core.errors import Failure, Misuse, Retry
from worker.core.foreign_json import string, table
from worker.core.run import Scope, outcome_unknown
from worker.slack.bindings.posts import Posts
from worker.slack.bindings.reading import logged
from worker.slack.client import ServerError
from worker.slack.format.compose import Draft, Piece
from worker.slack.format.fallbacks import MISFITS, in_mrkdwn
from worker.slack.place import Place

_Way = Callable[[Piece], Awaitable[object]]
_UNEXPLAINED = "failed"
"""A response URL may refuse blocks with no more than an HTTP status."""


async def whisper(posts: Posts, scope: Scope, event: Json, draft: Draft) -> None:
    """Nobody can read a private note back, so one that a crash left in doubt is not sent again."""
    place, user = Place.of(event), string(table(event).get("user"))
    if not user:
        raise Misuse("the target must be an event with a user, who is the one to see the note")
    scope, pieces = await posts.laid_out(scope, draft)
    for number, piece in enumerate(pieces):
        send = partial(_send, posts, place, user, string(event.get("response_url")), piece)
        here = scope.child(number) if number else scope
        await here.once("slack.whisper", [place.channel, user], send, recover=outcome_unknown)


async def _send(posts: Posts, place: Place, user: str, response_url: str, piece: Piece) -> None:
    # A note in a thread is easy to miss unless the thread is open, as it is for who just wrote there.
    address = place.address() if place.ts != place.thread_ts else {"channel": place.channel}
    ways: list[_Way] = [
        lambda piece: posts.transport.call("chat.postEphemeral", address | {"user": user} | piece)
    ]
    if response_url:  # it reaches channels that the bot is not in, but only five times, and no thread
        respond = partial(posts.transport.respond, response_url)
        ways = [*ways, respond] if "thread_ts" in address else [respond, *ways]
    for way in ways:
        try:
            await _say(way, piece)
            return
        except ServerError as fault:  # a note seen twice does less harm than one that is lost
            raise Retry(str(fault), unsent=True) from None
        except Failure as failure:
            if way is ways[-1]:
                raise logged(failure, address) from None


async def _say(way: _Way, piece: Piece) -> None:
    try:
        await way(piece)
    except Failure as failure:
        if failure.code not in (*MISFITS, _UNEXPLAINED) or not (plain := in_mrkdwn(piece)):
            raise
        for part in plain:
            await way(part)
